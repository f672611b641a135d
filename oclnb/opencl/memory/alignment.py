"""NumPy arrays that a device can share with the host."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from oclnb.errors import InputError
from oclnb.hints.estimates import PAGE

Shape = int | Sequence[int]


class _Pages(np.ndarray):
    """The allocation behind an aligned array: its data ends at `end`, its padding at `limit`."""

    end = 0
    limit = 0


def aligned_empty(
    shape: Shape, dtype: DTypeLike = np.float32, *, alignment: int = PAGE, offset: int = 0
) -> np.ndarray:
    """Like `numpy.empty`, but aligned and padded so that a device can share it with the host.

    `rt.buffer(host=array)` hands the driver the padded size.

    Args:
        shape, dtype: as for `numpy.empty`.
        alignment: a power of two, in bytes. The address and the allocated size are multiples of it.
        offset: moves the start this many bytes past the boundary, to misalign on purpose.

    Example:
        x = rt.buffer("x", host=oclnb.aligned_empty(1000))
    """
    sizes, element = as_shape(shape), as_dtype(dtype)
    alignment, offset = as_count(alignment, "alignment"), as_count(offset, "offset")
    if alignment.bit_count() != 1:
        raise InputError(f"alignment must be a power of two, not {alignment}")
    if offset >= alignment:
        raise InputError(f"offset must be less than the alignment of {alignment}, not {offset}")
    nbytes = math.prod(sizes) * element.itemsize
    padded = -(-nbytes // alignment) * alignment
    try:
        pages = _Pages(padded + alignment + offset, np.uint8)
    except (MemoryError, ValueError):
        raise InputError(f"cannot allocate {padded:,} bytes of host memory") from None
    start = -address_of(pages) % alignment + offset
    pages.end, pages.limit = start + nbytes, start + padded
    pages[pages.end : pages.limit] = 0
    return np.ndarray(sizes, element, buffer=pages, offset=start)


def padded_bytes(array: np.ndarray) -> np.ndarray:
    """A contiguous array's bytes, with the padding that `aligned_empty` put behind them."""
    owner = array.base
    while isinstance(owner, np.ndarray) and not isinstance(owner, _Pages):
        owner = owner.base
    if isinstance(owner, _Pages):
        start = address_of(array) - address_of(owner)
        if start + array.nbytes == owner.end:
            return np.ndarray(owner.limit - start, np.uint8, buffer=owner, offset=start)
    return array.reshape(-1).view(np.uint8)


def address_of(array: np.ndarray) -> int:
    return array.ctypes.data


def as_count(value: object, what: str) -> int:
    """`value` as an int that is not negative."""
    try:
        count = operator.index(value)  # type: ignore[arg-type]
    except TypeError:
        count = -1
    if count < 0:
        raise InputError(f"{what} must be a whole number, 0 or more, not {value!r}")
    return count


def as_shape(shape: object, what: str = "shape") -> tuple[int, ...]:
    sizes = shape if isinstance(shape, tuple | list | np.ndarray) else (shape,)
    return tuple(as_count(size, f"each part of the {what}") for size in sizes)


def as_dtype(dtype: DTypeLike) -> np.dtype:
    try:
        element = np.dtype(dtype)
    except (TypeError, ValueError):
        raise InputError(f"{dtype!r} is not a NumPy dtype") from None
    if element.hasobject or not element.itemsize:
        raise InputError(f"a device cannot hold values of dtype {element}")
    return element


def check_host_array(array: object, name: str, *, written: bool) -> np.ndarray:
    """Refuse what a driver would misread. `written` says that the device will write into it."""
    if not isinstance(array, np.ndarray):
        problem = f"must be a NumPy array, not {type(array).__name__}"
    elif not array.flags.c_contiguous:
        problem = "is not C-contiguous; use numpy.ascontiguousarray"
    elif written and not array.flags.writeable:
        problem = "is read-only"
    elif array.dtype.hasobject:
        problem = "holds Python objects"
    elif not array.nbytes:
        problem = "is empty"
    else:
        return array
    raise InputError(f"the host array for {name!r} {problem}")
