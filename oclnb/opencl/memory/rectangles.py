"""Blocks of NumPy arrays, as OpenCL's rectangle transfers describe them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oclnb.errors import InputError
from oclnb.hints.estimates import Rectangle
from oclnb.opencl.memory.alignment import as_shape


def rectangle_of(
    array: np.ndarray,
    buffer_shape: Sequence[int],
    *,
    origin: Sequence[int] | None = None,
    host_origin: Sequence[int] | None = None,
    region: Sequence[int] | None = None,
) -> Rectangle:
    """The block of `region` elements at `host_origin` in `array` and at `origin` in the buffer."""
    shape = as_shape(buffer_shape)
    if not 1 <= array.ndim <= 3:
        raise InputError(f"a rectangle has one to three dimensions, not {array.ndim}")
    corner = (0,) * array.ndim
    start = corner if origin is None else as_shape(origin, "origin")
    host_start = corner if host_origin is None else as_shape(host_origin, "host origin")
    rest = tuple(side - at for side, at in zip(array.shape, host_start, strict=False))
    size = rest if region is None else as_shape(region, "region")
    check_block("the host array", array.shape, host_start, size)
    check_block("the buffer", shape, start, size)

    def in_bytes(elements: tuple[int, ...], padding: int) -> tuple[int, ...]:
        x, *others = reversed(elements)
        return (x * array.itemsize, *others, padding, padding)[:3]

    def pitches(sides: tuple[int, ...]) -> tuple[int, int]:
        row, rows, _ = in_bytes(sides, 1)
        return row, row * rows

    return Rectangle(
        in_bytes(start, 0),
        in_bytes(host_start, 0),
        in_bytes(size, 1),
        pitches(shape),
        pitches(array.shape),
    )


def check_block(
    what: str, shape: tuple[int, ...], origin: tuple[int, ...], region: tuple[int, ...]
) -> None:
    if not len(shape) == len(origin) == len(region) or any(
        size < 1 or at + size > side for side, at, size in zip(shape, origin, region, strict=True)
    ):
        raise InputError(f"a block of {region} at {origin} is not within {what}, of shape {shape}")
