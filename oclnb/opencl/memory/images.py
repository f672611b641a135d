"""Named images, whose every transfer goes into the runtime's trace."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike
from pyopencl import _cl

from oclnb.errors import InputError, UnsupportedError
from oclnb.hints.estimates import MemorySpec, TransferSpec
from oclnb.opencl.memory.alignment import (
    Shape,
    address_of,
    aligned_empty,
    as_dtype,
    as_shape,
    check_host_array,
)
from oclnb.opencl.memory.allocation import Memory, Queue, Scheduling, memory_flags
from oclnb.opencl.memory.rectangles import check_block
from oclnb.opencl.trace.operation import Operation, WaitFor, events_of

if TYPE_CHECKING:
    from oclnb.opencl.runtime import Runtime

_ORDERS = {1: cl.channel_order.R, 2: cl.channel_order.RG, 4: cl.channel_order.RGBA}
_TYPES = {
    "float32": cl.channel_type.FLOAT,
    "float16": cl.channel_type.HALF_FLOAT,
    "int8": cl.channel_type.SIGNED_INT8,
    "int16": cl.channel_type.SIGNED_INT16,
    "int32": cl.channel_type.SIGNED_INT32,
    "uint8": cl.channel_type.UNSIGNED_INT8,
    "uint16": cl.channel_type.UNSIGNED_INT16,
    "uint32": cl.channel_type.UNSIGNED_INT32,
}


class Image(Memory):
    """An image of one to three dimensions, made by `rt.image`.

    Args:
        rt: the runtime that owns it.
        name: what hints and the trace call it.
        shape: in pixels and in NumPy's order, so (height, width).
        dtype: the type of one channel.
        channels: 1, 2 or 4. With 2 or 4, host arrays have one more axis, the last.
        data, host, access: as for `Buffer`.
    """

    def __init__(
        self,
        rt: Runtime,
        name: str,
        shape: Shape,
        dtype: DTypeLike = np.float32,
        *,
        channels: int = 1,
        data: np.ndarray | None = None,
        host: np.ndarray | None = None,
        access: str = "rw",
    ) -> None:
        if not rt.device.cl.image_support:
            raise UnsupportedError(f"{rt.device.name} has no images")
        self.name, self.channels = name, channels
        self.shape, self.dtype = as_shape(shape), as_dtype(dtype)
        if not 1 <= len(self.shape) <= 3 or channels not in _ORDERS:
            raise InputError(f"image {name!r} needs 1 to 3 dimensions, and 1, 2 or 4 channels")
        if str(self.dtype) not in _TYPES:
            raise UnsupportedError(f"images hold {', '.join(_TYPES)}, not {self.dtype}")
        flags, backing, array = memory_flags(name, data, host, False, access)
        if array is not None and self._region(array) != self.shape:
            raise InputError(f"image {name!r} has shape {self.shape}, but its array {array.shape}")
        spec = MemorySpec(name, self._bytes(self.shape), "image", backing, access=access)
        spec.shape, spec.dtype, spec.channels = self.shape, str(self.dtype), channels
        spec.address = None if host is None else address_of(host)
        pixel = cl.ImageFormat(_ORDERS[channels], _TYPES[spec.dtype])
        sides = self.shape[::-1]
        super().__init__(
            rt, spec, lambda: cl.create_image(rt.context, flags, pixel, sides, hostbuf=array), host
        )

    def upload(
        self,
        array: np.ndarray,
        *,
        origin: Sequence[int] | None = None,
        blocking: bool = True,
        queue: Queue = None,
        wait_for: WaitFor = None,
    ) -> Operation:
        """Write the whole of `array` into the image, with its corner at `origin`.

        Args:
            array: a C-contiguous array of the image's type.
            origin: in pixels and in NumPy's order; by default the image's corner.
            blocking: whether to wait for the copy. If not, leave the array alone until it ends.
            queue: the queue to use; by default the runtime's main one.
            wait_for: operations or events that must end first.
        """
        return self._move("write", array, origin, Scheduling(bool(blocking), queue, wait_for))

    def download(
        self,
        out: np.ndarray,
        *,
        origin: Sequence[int] | None = None,
        blocking: bool = True,
        queue: Queue = None,
        wait_for: WaitFor = None,
    ) -> Operation:
        """Fill `out` from the block of the image whose corner is at `origin`.

        Args:
            out: a writable, C-contiguous array of the image's type.
            origin: in pixels and in NumPy's order; by default the image's corner.
            blocking: whether to wait for the copy. If not, leave the array alone until it ends.
            queue: the queue to use; by default the runtime's main one.
            wait_for: operations or events that must end first.
        """
        return self._move("read", out, origin, Scheduling(bool(blocking), queue, wait_for))

    def read(self) -> np.ndarray:
        """The whole image as a new array."""
        out = aligned_empty(self.array_shape(self.shape), self.dtype, alignment=64)
        self.download(out)
        return out

    def mapped(
        self, mode: str = "rw", *, queue: Queue = None, wait_for: WaitFor = None
    ) -> AbstractContextManager[np.ndarray]:
        """The pixels as an array that is valid inside the `with` block only.

        Args:
            mode: what the host will do with it: "r", "w" or "rw".
            queue: the queue to use; by default the runtime's main one.
            wait_for: operations or events that must end first.
        """

        def enter(on: Any, flags: Any) -> Any:
            whole, events = _xyz(self.shape, 1), events_of(wait_for)
            first: Any
            first, event, row, plane = cl.enqueue_map_image(
                on, self.cl, flags, (0, 0, 0), whole, (1,), self.dtype, wait_for=events
            )
            # The driver may pad rows and planes, and says so only once it has mapped them.
            item = self.dtype.itemsize
            strides = (plane, row, item * self.channels)[-len(self.shape) :]
            strides += (item,) if self.channels > 1 else ()
            pixels = np.lib.stride_tricks.as_strided(first, self.array_shape(self.shape), strides)
            return pixels, event, first.base.release

        return self._mapped(TransferSpec(self.spec, self.nbytes, mode=mode), queue, enter)

    def array_shape(self, region: tuple[int, ...]) -> tuple[int, ...]:
        """The shape of a host array that holds a block of this image.

        Args:
            region: the block's sides in pixels, in NumPy's order.
        """
        return (*region, self.channels) if self.channels > 1 else region

    def _move(
        self, kind: str, array: np.ndarray, origin: Sequence[int] | None, when: Scheduling
    ) -> Operation:
        region = self._region(check_host_array(array, self.name, written=kind == "read"))
        corner = (0,) * len(region) if origin is None else as_shape(origin, "origin")
        check_block(f"image {self.name!r}", self.shape, corner, region)
        move = _cl._enqueue_read_image if kind == "read" else _cl._enqueue_write_image

        def command(on: Any, events: Any) -> Any:
            block = _xyz(corner, 0), _xyz(region, 1)
            return move(on, self.cl, *block, array, 0, 0, events, when.blocking)

        offset = self._bytes((int(np.ravel_multi_index(corner, self.shape)),))
        spec = TransferSpec(self.spec, array.nbytes, offset, region=region)
        return self._transfer(kind, array, command, when, spec)

    def _region(self, array: np.ndarray) -> tuple[int, ...]:
        region = array.shape[: len(self.shape)]
        fits = len(region) == len(self.shape) and array.shape == self.array_shape(region)
        if array.dtype != self.dtype or not fits:
            raise InputError(
                f"image {self.name!r} takes {self.dtype} arrays laid out like "
                f"{self.array_shape(self.shape)}, not {array.dtype} of shape {array.shape}"
            )
        return region

    def _bytes(self, region: tuple[int, ...]) -> int:
        return math.prod(region) * self.channels * self.dtype.itemsize


def _xyz(sizes: tuple[int, ...], padding: int) -> tuple[int, ...]:
    return (*reversed(sizes), padding, padding)[:3]
