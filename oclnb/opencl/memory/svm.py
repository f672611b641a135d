"""Shared virtual memory: one address for host and device."""

from __future__ import annotations

import math
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike
from pyopencl import _cl

from oclnb.errors import InputError, UnsupportedError
from oclnb.hints.estimates import CACHE_LINE, MemorySpec, TransferSpec
from oclnb.opencl.memory.alignment import Shape, as_dtype, as_shape, check_host_array
from oclnb.opencl.memory.allocation import Memory, Queue, Scheduling
from oclnb.opencl.trace.operation import Operation, WaitFor, events_of

if TYPE_CHECKING:
    from oclnb.opencl.hardware.devices import Device
    from oclnb.opencl.runtime import Runtime


def has_svm(device: Device, *, fine_grained: bool = False) -> bool:
    kinds = cl.device_svm_capabilities
    try:
        wanted = kinds.FINE_GRAIN_BUFFER if fine_grained else kinds.COARSE_GRAIN_BUFFER
        return bool(device.cl.svm_capabilities & wanted)
    except (cl.Error, AttributeError):  # The driver, or pyopencl's build, predates OpenCL 2.0.
        return False


class SharedArray(Memory):
    """An array in shared virtual memory, made by `rt.svm`. Pass it to kernels like a buffer.

    Args:
        rt: the runtime that owns it.
        name: what hints and the trace call it.
        shape, dtype: as for a NumPy array.
        fine_grained: ask for memory that host and device may use at the same time.
    """

    def __init__(
        self,
        rt: Runtime,
        name: str,
        shape: Shape,
        dtype: DTypeLike = np.float32,
        *,
        fine_grained: bool = False,
    ) -> None:
        if not has_svm(rt.device, fine_grained=fine_grained):
            grain = "fine-grained " if fine_grained else ""
            raise UnsupportedError(f"{rt.device.name} has no {grain}shared virtual memory")
        self.shape, self.dtype = as_shape(shape), as_dtype(dtype)
        nbytes = math.prod(self.shape) * self.dtype.itemsize
        flags: Any = cl.svm_mem_flags.READ_WRITE
        flags |= cl.svm_mem_flags.SVM_FINE_GRAIN_BUFFER if fine_grained else 0

        def create() -> Any:
            block = cl.svm_empty(rt.context, flags, self.shape, self.dtype, alignment=CACHE_LINE)
            return cl.SVM(block)

        spec = MemorySpec(name, nbytes, "svm", fine_grained=fine_grained)
        super().__init__(rt, spec, create)
        self._share(self.cl.mem)  # Unlike a buffer, it would be freed under a running kernel.

    def upload(
        self,
        array: np.ndarray,
        *,
        blocking: bool = True,
        queue: Queue = None,
        wait_for: WaitFor = None,
    ) -> Operation:
        """Copy `array` to the start of the shared array.

        Args:
            array: a C-contiguous array that is no larger than this one.
            blocking: whether to wait for the copy. If not, leave the array alone until it ends.
            queue: the queue to use; by default the runtime's main one.
            wait_for: operations or events that must end first.
        """
        return self._move("write", array, Scheduling(bool(blocking), queue, wait_for))

    def download(
        self,
        out: np.ndarray,
        *,
        blocking: bool = True,
        queue: Queue = None,
        wait_for: WaitFor = None,
    ) -> Operation:
        """Fill `out` from the start of the shared array.

        Args:
            out: a writable, C-contiguous array that is no larger than this one.
            blocking: whether to wait for the copy. If not, leave the array alone until it ends.
            queue: the queue to use; by default the runtime's main one.
            wait_for: operations or events that must end first.
        """
        return self._move("read", out, Scheduling(bool(blocking), queue, wait_for))

    def read(self) -> np.ndarray:
        """The contents as a new array."""
        out = np.empty(self.shape, self.dtype)
        self.download(out)
        return out

    def mapped(
        self, mode: str = "rw", *, queue: Queue = None, wait_for: WaitFor = None
    ) -> AbstractContextManager[np.ndarray]:
        """The array itself, which the host may touch inside the `with` block only.

        Args:
            mode: what the host will do with it: "r", "w" or "rw".
            queue: the queue to use; by default the runtime's main one.
            wait_for: operations or events that must end first.
        """

        def enter(on: Any, flags: Any) -> Any:
            pointer = self.cl
            event = _cl._enqueue_svm_map(on, True, flags, pointer, events_of(wait_for))
            return pointer.mem.view(), event, lambda on: _cl._enqueue_svm_unmap(on, pointer)

        return self._mapped(TransferSpec(self.spec, self.nbytes, mode=mode), queue, enter)

    def _move(self, kind: str, array: np.ndarray, when: Scheduling) -> Operation:
        size = check_host_array(array, self.name, written=kind == "read").nbytes
        if size > self.nbytes:
            raise InputError(f"{size} bytes do not fit {self.name!r}, which holds {self.nbytes}")
        target, origin = (cl.SVM(array), self.cl) if kind == "read" else (self.cl, cl.SVM(array))

        def command(on: Any, events: Any) -> Any:
            return _cl._enqueue_svm_memcpy(on, when.blocking, target, origin, events, size)

        return self._transfer(kind, array, command, when, TransferSpec(self.spec, size))
