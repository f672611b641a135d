"""What a launch was given: enough to repeat it, without keeping memory alive."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from oclnb.hints.estimates import Backing, MemorySpec

_PIXEL_FORMATS = {1: ("uint8", 1), 2: ("uint16", 1), 8: ("uint16", 4), 16: ("float32", 4)}


class Scalar(NamedTuple):
    dtype: np.dtype
    data: bytes


class LocalBytes(NamedTuple):
    nbytes: int


class Opaque(NamedTuple):
    """An argument that cannot be made again, such as a plain pyopencl sampler."""

    type_name: str


class LaunchSpec(NamedTuple):
    """`request` is the program's `BuildRequest`, or anything else that can `build(rt)`.

    `arguments` is None for a launch whose arguments were not seen. `size_is_required` says that the
    kernel has a `reqd_work_group_size`.
    """

    request: Any
    kernel: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    arguments: tuple[object, ...] | None
    size_is_required: bool = False

    @classmethod
    def of(
        cls,
        request: Any,
        kernel: str,
        global_size: Sequence[int],
        local_size: Sequence[int] | None,
        arguments: Iterable[object],
    ) -> LaunchSpec:
        local = None if local_size is None else tuple(local_size)
        return cls(request, kernel, tuple(global_size), local, tuple(map(_describe, arguments)))


def _describe(argument: object) -> object:
    if (spec := getattr(argument, "spec", None)) is not None:
        return spec
    if isinstance(argument, np.generic | np.ndarray):
        return Scalar(argument.dtype, argument.tobytes())
    if isinstance(argument, cl.LocalMemory):
        return LocalBytes(argument.size)
    if isinstance(argument, cl.MemoryObjectHolder) and argument.type == cl.mem_object_type.BUFFER:
        return describe_buffer(argument, "pyopencl buffer")
    return None if argument is None else Opaque(type(argument).__name__)


def describe_buffer(buffer: cl.MemoryObjectHolder, name: str) -> MemorySpec:
    """The spec of a buffer made with plain pyopencl."""
    address = 0
    if buffer.flags & cl.mem_flags.USE_HOST_PTR:
        address = buffer.get_host_array((1,), np.dtype(np.uint8)).ctypes.data
    return buffer_spec(name, buffer.size, buffer.flags, address)


def buffer_spec(name: str, nbytes: int, flags: int, host_address: int) -> MemorySpec:
    """The spec of a buffer, from the arguments of clCreateBuffer."""
    kind = cl.mem_flags
    backing: Backing = "driver"
    address = None
    if flags & kind.USE_HOST_PTR:
        backing, address = "host", host_address
    elif flags & kind.COPY_HOST_PTR:
        backing = "copied"
    access = "r" if flags & kind.READ_ONLY else "w" if flags & kind.WRITE_ONLY else "rw"
    pinned = bool(flags & kind.ALLOC_HOST_PTR)
    return MemorySpec(name, nbytes, "buffer", backing, pinned, access, address)


def image_spec(memory: MemorySpec, sides: Iterable[int], pixel_bytes: int) -> MemorySpec:
    """`memory` as an image with this depth, height and width, in some format of that pixel size."""
    dtype, channels = _PIXEL_FORMATS.get(pixel_bytes, ("uint8", 4))
    shape = tuple(side for side in sides if side)
    return replace(memory, type="image", shape=shape, dtype=dtype, channels=channels)


def image_region(image: MemorySpec, region: Sequence[int]) -> tuple[int, ...]:
    """A region as OpenCL gives it, in NumPy's order and with the image's own number of axes."""
    return (*region, 1, 1)[: len(image.shape) or 3][::-1]


def pitches(given: Sequence[int] | None, region: Sequence[int]) -> tuple[int, int]:
    """The bytes from row to row and from slice to slice, with OpenCL's defaults filled in."""
    row, plane = (*(() if given is None else given), 0, 0)[:2]
    row = row or region[0]
    return row, plane or row * region[1]


def size_is_required(kernel: cl.Kernel, device: cl.Device) -> bool:
    """Whether the kernel has a `reqd_work_group_size`."""
    query = cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE
    sizes: Any = kernel.get_work_group_info(query, device)
    return any(sizes)
