"""Named buffers, whose every transfer goes into the runtime's trace."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike
from pyopencl import _cl

from oclnb.errors import InputError
from oclnb.hints.estimates import MemorySpec, Rectangle, TransferSpec
from oclnb.opencl.memory.alignment import (
    Shape,
    address_of,
    aligned_empty,
    as_count,
    as_dtype,
    as_shape,
    check_host_array,
    padded_bytes,
)
from oclnb.opencl.memory.allocation import Memory, Queue, Scheduling, memory_flags
from oclnb.opencl.memory.rectangles import rectangle_of
from oclnb.opencl.memory.windows import Windows, retired
from oclnb.opencl.trace.operation import Operation, WaitFor, events_of

if TYPE_CHECKING:
    from oclnb.opencl.runtime import Runtime


class Buffer(Memory):
    """A buffer, made by `rt.buffer`. Sizes and offsets are in bytes.

    Args:
        rt: the runtime that owns it.
        name: what hints and the trace call it.
        nbytes: its size, unless `data` or `host` gives that.
        data: an array to copy in.
        host: an array to use as the buffer's storage (CL_MEM_USE_HOST_PTR).
        pinned: let the driver allocate memory that the host can reach (CL_MEM_ALLOC_HOST_PTR).
        access: what kernels may do: "r", "w" or "rw".

    Example:
        x = rt.buffer("x", data=np.arange(256, dtype=np.float32))
        x.read(np.float32)
    """

    _windows: Windows | None = None

    def __init__(
        self,
        rt: Runtime,
        name: str,
        nbytes: int | None = None,
        *,
        data: np.ndarray | None = None,
        host: np.ndarray | None = None,
        pinned: bool = False,
        access: str = "rw",
    ) -> None:
        flags, backing, array = memory_flags(name, data, host, pinned, access)
        if array is None and nbytes is None:
            raise InputError(f"buffer {name!r} needs a size in bytes, or data=, or host=")
        size = as_count(nbytes, f"the size of {name!r}") if array is None else array.nbytes
        if nbytes is not None and nbytes != size:
            raise InputError(f"buffer {name!r} is to hold {nbytes} bytes, but its array has {size}")
        spec = MemorySpec(name, size, backing=backing, access=access, pinned=pinned)
        if host is not None:
            array = padded_bytes(host)
            spec.nbytes, spec.address = array.nbytes, address_of(array)
        retired.free()
        super().__init__(rt, spec, lambda: cl.Buffer(rt.context, flags, spec.nbytes, array), host)
        self.nbytes = size

    def upload(
        self,
        array: np.ndarray,
        *,
        offset: int = 0,
        blocking: bool = True,
        queue: Queue = None,
        wait_for: WaitFor = None,
    ) -> Operation:
        """Write the whole of `array` into the buffer at `offset`.

        Args:
            array: a C-contiguous array.
            offset: in bytes.
            blocking: whether to wait for the copy. If not, leave the array alone until it ends.
            queue: the queue to use; by default the runtime's main one.
            wait_for: operations or events that must end first.
        """
        return self._linear("write", array, offset, Scheduling(bool(blocking), queue, wait_for))

    def download(
        self,
        out: np.ndarray,
        *,
        offset: int = 0,
        blocking: bool = True,
        queue: Queue = None,
        wait_for: WaitFor = None,
    ) -> Operation:
        """Fill `out` from the buffer at `offset`.

        Args:
            out: a writable, C-contiguous array.
            offset: in bytes.
            blocking: whether to wait for the copy. If not, leave the array alone until it ends.
            queue: the queue to use; by default the runtime's main one.
            wait_for: operations or events that must end first.
        """
        return self._linear("read", out, offset, Scheduling(bool(blocking), queue, wait_for))

    def read(
        self, dtype: DTypeLike, shape: Shape | None = None, *, offset: int = 0, queue: Queue = None
    ) -> np.ndarray:
        """The contents as a new array.

        Args:
            dtype: the type of its elements.
            shape: its shape; by default all that follows `offset`, in one dimension.
            offset: in bytes.
            queue: the queue to use; by default the runtime's main one.
        """
        out = aligned_empty(self._shape(dtype, shape, offset), dtype, alignment=64)
        self.download(out, offset=offset, queue=queue)
        return out

    def upload_rect(
        self, array: np.ndarray, buffer_shape: Sequence[int], **where: Any
    ) -> Operation:
        """Write a block of an array into a block of the buffer.

        Args:
            array: a C-contiguous array of one to three dimensions.
            buffer_shape: the shape of the buffer, seen as an array of the same type.
            where: `origin` (in the buffer), `host_origin` and `region`, counted in elements and in
                NumPy's order. By default the whole array goes to the buffer's corner. Also
                `blocking`, `queue` and `wait_for`, as for `upload`.

        Example:
            grid.upload_rect(tile, (64, 64), origin=(8, 16))
        """
        return self._rectangular("write", array, buffer_shape, **where)

    def download_rect(
        self, out: np.ndarray, buffer_shape: Sequence[int], **where: Any
    ) -> Operation:
        """Read a block of the buffer into a block of an array.

        Args:
            out: a writable, C-contiguous array of one to three dimensions.
            buffer_shape, where: as for `upload_rect`.
        """
        return self._rectangular("read", out, buffer_shape, **where)

    def fill(
        self,
        value: np.generic | np.ndarray,
        *,
        offset: int = 0,
        nbytes: int | None = None,
        queue: Queue = None,
        wait_for: WaitFor = None,
    ) -> Operation:
        """Repeat a value over the buffer, without waiting.

        Args:
            value: 0, or a NumPy scalar or small vector whose size is a power of two up to 128
                bytes.
            offset, nbytes: the range in bytes; by default the whole buffer.
            queue: the queue to use; by default the runtime's main one.
            wait_for: operations or events that must end first.
        """
        pattern = np.uint8(0) if type(value) in (int, float) and value == 0 else value
        if not isinstance(pattern, np.generic | np.ndarray):
            raise InputError(f"give the fill value a type, as in numpy.float32({value!r})")
        size = self._span(offset, nbytes)
        step = pattern.nbytes
        if step.bit_count() != 1 or step > 128 or size % step or offset % step:
            raise InputError(
                f"cannot fill {size} bytes at offset {offset} of {self.name!r} with a value of "
                f"{step} bytes: that must be a power of two up to 128, and divide both"
            )

        def command(on: Any, events: Any) -> Any:
            return _cl._enqueue_fill_buffer(on, self.cl, pattern.tobytes(), offset, size, events)

        when = Scheduling(False, queue, wait_for)
        return self._enqueue("fill", self.name, command, when, nbytes=size)

    def copy_to(
        self,
        target: Buffer,
        *,
        nbytes: int | None = None,
        offset: int = 0,
        target_offset: int = 0,
        queue: Queue = None,
        wait_for: WaitFor = None,
    ) -> Operation:
        """Copy within the device, without waiting.

        Args:
            target: the buffer to write.
            nbytes: how many bytes; by default all that follow `offset`.
            offset, target_offset: where to start in this buffer and in the target, in bytes.
            queue: the queue to use; by default the runtime's main one.
            wait_for: operations or events that must end first.
        """
        if not isinstance(target, Buffer):
            raise InputError(f"copy_to needs a Buffer, not {type(target).__name__}")
        size = target._span(target_offset, self._span(offset, nbytes))

        def command(on: Any, events: Any) -> Any:
            return _cl._enqueue_copy_buffer(
                on, self.cl, target.cl, size, offset, target_offset, events
            )

        when = Scheduling(False, queue, wait_for)
        return self._enqueue("copy", f"{self.name} → {target.name}", command, when, nbytes=size)

    def mapped(
        self,
        dtype: DTypeLike,
        shape: Shape | None = None,
        mode: str = "rw",
        *,
        offset: int = 0,
        queue: Queue = None,
        wait_for: WaitFor = None,
    ) -> AbstractContextManager[np.ndarray]:
        """The contents as an array that is valid inside the `with` block only.

        Args:
            dtype, shape, offset: as for `read`.
            mode: what the host will do with it: "r", "w" or "rw".
            queue: the queue to use; by default the runtime's main one.
            wait_for: operations or events that must end first.

        Example:
            with x.mapped(np.float32) as values:
                values *= 2
        """
        sizes, element = self._shape(dtype, shape, offset), as_dtype(dtype)

        def enter(on: Any, flags: Any) -> Any:
            array, event = cl.enqueue_map_buffer(
                on, self.cl, flags, offset, sizes, element, wait_for=events_of(wait_for)
            )
            return array, event, array.base.release

        spec = TransferSpec(self.spec, math.prod(sizes) * element.itemsize, offset, mode=mode)
        return self._mapped(spec, queue, enter)

    def sub(self, offset: int, nbytes: int | None = None, *, name: str | None = None) -> Buffer:
        """A buffer that is a window on this one. It stays valid if this one is released.

        Args:
            offset: where it starts, in bytes; a multiple of the device's base alignment.
            nbytes: its size; by default all that follows.
            name: what the trace calls it; by default this buffer's name and the range.
        """
        size = self._span(offset, nbytes)
        alignment = self.rt.device.cl.mem_base_addr_align // 8
        if offset % alignment:
            raise InputError(
                f"a sub-buffer of {self.name!r} must start at a multiple of {alignment} bytes "
                f"on this device, not at {offset}"
            )
        if self.spec.parent is not None:
            raise InputError(f"{self.name!r} is a sub-buffer; take the window from its parent")
        parent = self.spec
        spec = MemorySpec(name or f"{self.name}[{offset}:{offset + size}]", size)
        spec.backing, spec.access = parent.backing, parent.access
        spec.parent, spec.origin = parent, offset
        window = Buffer.__new__(Buffer)
        Memory.__init__(window, self.rt, spec, lambda: self._region(offset, size))
        window._windows = self._windows
        if self.host is not None:
            spec.address = address_of(self.host) + offset
            window._share(self.host)
        return window

    def release(self) -> None:
        """Give the memory back once the commands that use it end. Releasing twice is harmless."""
        super().release()
        self._windows = None

    def _region(self, offset: int, size: int) -> Any:
        parent = self.cl
        if self.rt.device.vendor != "pocl":
            return parent.get_sub_region(offset, size)
        self._windows = self._windows or Windows()
        return self._windows.open(parent, offset, size)

    def _linear(self, kind: str, array: Any, offset: int, when: Scheduling) -> Operation:
        size = self._span(offset, check_host_array(array, self.name, written=kind == "read").nbytes)
        move = _cl._enqueue_read_buffer if kind == "read" else _cl._enqueue_write_buffer

        def command(on: Any, events: Any) -> Any:
            return move(on, self.cl, array, offset, events, when.blocking)

        return self._transfer(kind, array, command, when, TransferSpec(self.spec, size, offset))

    def _rectangular(
        self,
        kind: str,
        array: np.ndarray,
        buffer_shape: Sequence[int],
        *,
        blocking: bool = True,
        queue: Queue = None,
        wait_for: WaitFor = None,
        **where: Any,
    ) -> Operation:
        check_host_array(array, self.name, written=kind == "read")
        self._shape(array.dtype, buffer_shape, 0)
        block = rectangle_of(array, buffer_shape, **where)
        return self._move_rectangle(kind, array, block, Scheduling(bool(blocking), queue, wait_for))

    def _move_rectangle(
        self, kind: str, array: np.ndarray, block: Rectangle, when: Scheduling
    ) -> Operation:
        move = _cl._enqueue_read_buffer_rect if kind == "read" else _cl._enqueue_write_buffer_rect

        def command(on: Any, events: Any) -> Any:
            return move(on, self.cl, array, *block, events, when.blocking)

        spec = TransferSpec(self.spec, math.prod(block.region), rectangle=block)
        return self._transfer(kind, array, command, when, spec)

    def _span(self, offset: int, nbytes: int | None) -> int:
        """Check that a range lies in the buffer, and give its size. None runs to the end."""
        start = as_count(offset, "offset")
        size = self.nbytes - start if nbytes is None else as_count(nbytes, "nbytes")
        if size <= 0 or start + size > self.nbytes:
            raise InputError(
                f"{max(size, 0)} bytes at offset {start} are not a range within {self.name!r}, "
                f"which holds {self.nbytes}"
            )
        return size

    def _shape(self, dtype: DTypeLike, shape: Shape | None, offset: int) -> tuple[int, ...]:
        element = as_dtype(dtype)
        if shape is not None:
            self._span(offset, math.prod(as_shape(shape)) * element.itemsize)
            return as_shape(shape)
        count, rest = divmod(self._span(offset, None), element.itemsize)
        if rest:
            raise InputError(f"{self.name!r} does not hold a whole number of {element} values")
        return (count,)
