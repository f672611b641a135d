"""What buffers, images and shared arrays have in common: a name, a lifetime and traced calls."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pyopencl as cl

from oclnb.display import format_bytes
from oclnb.errors import Error, InputError
from oclnb.hints.estimates import Backing, MemorySpec, TransferSpec
from oclnb.opencl.hardware.limits import check_allocation
from oclnb.opencl.memory.alignment import address_of, check_host_array
from oclnb.opencl.trace.operation import Operation, WaitFor, events_of

if TYPE_CHECKING:
    from oclnb.opencl.runtime import Runtime

Queue = cl.CommandQueue | None
Command = Callable[[Any, Any], Any]
"""Enqueues something, given the queue and the events to wait for."""

_FLAGS = cl.mem_flags
_ACCESS = {"rw": _FLAGS.READ_WRITE, "r": _FLAGS.READ_ONLY, "w": _FLAGS.WRITE_ONLY}
_MODES = {
    "r": cl.map_flags.READ,
    "w": cl.map_flags.WRITE,
    "rw": cl.map_flags.READ | cl.map_flags.WRITE,
}


class Scheduling(NamedTuple):
    """Whether the host waits for a command, on which queue it runs, and after what."""

    blocking: bool
    queue: Queue = None
    wait_for: WaitFor = None


class Memory:
    """Named device memory. Use it in a `with` block, or call `release`, to free it early."""

    def __init__(
        self,
        rt: Runtime,
        spec: MemorySpec,
        create: Callable[[], Any],
        host: np.ndarray | None = None,
    ) -> None:
        check_allocation(rt.device, spec.nbytes, spec.name)
        if not isinstance(spec.name, str) or not spec.name:
            raise InputError(f"device memory needs a name as its first argument, not {spec.name!r}")
        self.rt = rt
        self.spec = spec
        self.name = spec.name
        self.nbytes = spec.nbytes
        self._cl: Any = None
        self._maps = 0
        self._unshare: Callable[[], object] = lambda: None

        def allocate() -> None:
            self._cl = create()

        rt.trace.record("create", spec.name, allocate, nbytes=spec.nbytes, spec=spec)
        self.host = host
        if host is not None:
            self._share(host)

    @property
    def cl(self) -> Any:
        """The pyopencl object."""
        if self._cl is None:
            raise InputError(f"{self.name!r} has been released")
        return self._cl

    def release(self) -> None:
        """Give the memory back once the commands that use it end. Releasing twice is harmless."""
        if self._maps:
            raise InputError(f"{self.name!r} cannot be released while it is mapped")
        self._unshare()
        self._cl = None

    def _enqueue(
        self, kind: str, name: str, command: Command, when: Scheduling, **details: Any
    ) -> Operation:
        """Trace `command`. `details` are as for `Trace.record`."""
        queue = self.rt.queue if when.queue is None else when.queue
        call = partial(command, queue, events_of(when.wait_for))
        operation = self.rt.trace.record(kind, name, call, queue=queue, **details)
        return operation.wait() if when.blocking else operation  # Makes the event drop its array.

    def _transfer(
        self, kind: str, array: np.ndarray, command: Command, when: Scheduling, spec: TransferSpec
    ) -> Operation:
        """Trace `command`, a read or write of `array`."""
        spec = spec.with_host_array(address_of(array), blocking=when.blocking)
        keep = None if when.blocking else array
        return self._enqueue(
            kind, self.name, command, when, nbytes=spec.nbytes, spec=spec, keep=keep
        )

    @contextmanager
    def _mapped(
        self,
        spec: TransferSpec,
        queue: Queue,
        enter: Callable[[Any, int], tuple[np.ndarray, Any, Callable[[Any], Any]]],
    ) -> Iterator[np.ndarray]:
        """Trace a map and its unmap. `enter(queue, flags)` gives (array, event, unmap)."""
        if spec.mode not in _MODES:
            raise InputError(f'mode must be "r", "w" or "rw", not {spec.mode!r}')
        on = self.rt.queue if queue is None else queue
        made: list[Any] = []

        def start() -> Any:
            made.extend(enter(on, _MODES[spec.mode]))
            return made[1]

        record = self.rt.trace.record
        record("map", self.name, start, queue=on, nbytes=spec.nbytes, spec=spec)
        array, _, unmap = made
        if self.spec.backing != "host":
            self.spec.address = address_of(array) - spec.offset
        if spec.mode == "r":
            array.flags.writeable = False
        self._maps += 1
        try:
            yield array
        finally:
            self._maps -= 1
            array.flags.writeable = False
            record("unmap", self.name, lambda: unmap(on), queue=on, nbytes=spec.nbytes, spec=spec)

    def _share(self, host: np.ndarray) -> None:
        """Keep `host` until the device is done with it, even if this object is dropped first."""
        self._unshare = weakref.finalize(self, _finish, weakref.ref(self.rt), host)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def __repr__(self) -> str:
        state = ", released" if self._cl is None else ""
        return f"<{type(self).__name__} {self.name!r}, {format_bytes(self.nbytes)}{state}>"


def memory_flags(
    name: str, data: np.ndarray | None, host: np.ndarray | None, pinned: bool, access: str
) -> tuple[int, Backing, np.ndarray | None]:
    """OpenCL's flags for a buffer or image, what backs it, and the array to hand the driver."""
    if access not in _ACCESS:
        raise InputError(f'access must be "r", "w" or "rw", not {access!r}')
    flags = _ACCESS[access] | (_FLAGS.ALLOC_HOST_PTR if pinned else 0)
    if host is not None:
        if data is not None or pinned:
            raise InputError(f"host= is the storage of {name!r}, so it excludes data= and pinned=")
        array = check_host_array(host, name, written=True)
        return flags | _FLAGS.USE_HOST_PTR, "host", array
    if data is not None:
        return flags | _FLAGS.COPY_HOST_PTR, "copied", check_host_array(data, name, written=False)
    return flags, "driver", None


def _finish(runtime: weakref.ref[Runtime], host: np.ndarray) -> None:
    if (rt := runtime()) is not None:
        with suppress(Error):
            rt.finish()
