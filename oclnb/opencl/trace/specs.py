"""What a launch was given: enough to repeat it, without keeping memory alive."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from oclnb.hints.estimates import Backing, MemorySpec


class Scalar(NamedTuple):
    dtype: np.dtype
    data: bytes


class LocalBytes(NamedTuple):
    nbytes: int


class Opaque(NamedTuple):
    """An argument that cannot be made again, such as a plain pyopencl sampler."""

    type_name: str


class LaunchSpec(NamedTuple):
    """`request` is the program's `BuildRequest`."""

    request: Any
    kernel: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    arguments: tuple[object, ...]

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
    flags, kind = buffer.flags, cl.mem_flags
    backing: Backing = "driver"
    address = None
    if flags & kind.USE_HOST_PTR:
        backing, address = "host", buffer.get_host_array((1,), np.dtype(np.uint8)).ctypes.data
    elif flags & kind.COPY_HOST_PTR:
        backing = "copied"
    access = "r" if flags & kind.READ_ONLY else "w" if flags & kind.WRITE_ONLY else "rw"
    pinned = bool(flags & kind.ALLOC_HOST_PTR)
    return MemorySpec(name, buffer.size, "buffer", backing, pinned, access, address)
