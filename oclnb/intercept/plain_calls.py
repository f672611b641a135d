"""Traced forms of pyopencl's own calls, for code that knows nothing of oclnb.

Each takes the original call, with its arguments already bound, and then the same arguments.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pyopencl as cl

from oclnb.hints.estimates import MemorySpec, Rectangle, TransferSpec
from oclnb.opencl.errors import OpenCLError
from oclnb.opencl.memory.alignment import address_of
from oclnb.opencl.trace.recorder import Trace
from oclnb.opencl.trace.specs import LaunchSpec, describe_buffer

Call = Callable[[], Any]
Described = tuple[TransferSpec, Any]  # A transfer, and its host array.
Describe = Callable[..., Described]


class PlainCalls:
    """`trace_of(context)` says where a call is recorded, and `name()` what a new buffer is."""

    def __init__(self, trace_of: Callable[[cl.Context], Trace], name: Callable[[], str | None]):
        self._trace_of, self._name = trace_of, name
        self._specs: dict[int, MemorySpec] = {}
        self._maps: dict[int, tuple[Trace, TransferSpec, weakref.finalize]] = {}

    def create(self, call: Call, context: cl.Context, *_: Any, **__: Any) -> Any:
        spec = MemorySpec(self._name() or "buffer", 0)

        def create() -> Any:
            buffer = call()
            vars(spec).update(vars(describe_buffer(buffer, spec.name)))
            self._specs[buffer.int_ptr] = spec
            return buffer

        return _record(self._trace_of(context), "create", spec.name, create, None, spec)

    def transfer(
        self, kind: str, describe: Describe, call: Call, queue: Any, *args: Any, **named: Any
    ) -> Any:
        """A read or write. `describe` is `linear`, `rectangle` or `image`, as suits the call."""
        spec, hostbuf = describe(*args, **named)
        spec = spec.with_host_array(_host_range(hostbuf)[0], blocking=spec.blocking)
        return _record(self._trace_of(queue.context), kind, spec.memory.name, call, queue, spec)

    def linear(
        self,
        mem: Any,
        hostbuf: Any,
        offset: int = 0,
        wait_for: Any = None,
        is_blocking: bool = True,
        **named: int,
    ) -> Described:
        offset = named.get("src_offset", named.get("dst_offset", offset))
        nbytes = _host_range(hostbuf)[1]
        return TransferSpec(self._spec(mem), nbytes, offset, blocking=is_blocking), hostbuf

    def rectangle(
        self,
        mem: Any,
        hostbuf: Any,
        buffer_origin: Any,
        host_origin: Any,
        region: Any,
        buffer_pitches: Any = None,
        host_pitches: Any = None,
        wait_for: Any = None,
        is_blocking: bool = True,
    ) -> Described:
        size = (*region, 1, 1)[:3]
        origins = (*buffer_origin, 0, 0)[:3], (*host_origin, 0, 0)[:3]
        pitches = _pitches(buffer_pitches, size), _pitches(host_pitches, size)
        block = Rectangle(*origins, size, *pitches)
        spec = TransferSpec(self._spec(mem), math.prod(size), blocking=is_blocking, rectangle=block)
        return spec, hostbuf

    def image(
        self, mem: Any, origin: Any, region: Any, hostbuf: Any, *_: Any, **__: Any
    ) -> Described:
        sides = tuple(side for side in (mem.depth, mem.height, mem.width) if side)
        memory = MemorySpec("image", mem.size, "image", shape=sides)
        nbytes = math.prod(region) * mem.element_size
        return TransferSpec(memory, nbytes, region=tuple(region)), hostbuf

    def map(
        self,
        call: Call,
        queue: cl.CommandQueue,
        buf: Any,
        flags: int,
        offset: int,
        shape: Any,
        dtype: Any,
        *_: Any,
        **__: Any,
    ) -> Any:
        memory, trace = self._spec(buf), self._trace_of(queue.context)
        nbytes = int(np.prod(shape)) * np.dtype(dtype).itemsize
        spec = TransferSpec(
            memory, nbytes, offset, mode="r" if flags == cl.map_flags.READ else "rw"
        )
        array, _event = mapped = _record(trace, "map", memory.name, call, queue, spec)
        if memory.backing != "host":
            memory.address = address_of(array) - offset
        self._maps[id(array.base)] = (
            trace,
            spec,
            weakref.finalize(array, self._drop, id(array.base)),
        )
        return mapped

    def unmap(self, call: Call, mapping: Any, queue: Any = None, *_: Any, **__: Any) -> Any:
        if (known := self._maps.pop(id(mapping), None)) is None:
            return call()
        trace, spec, dropping = known
        dropping.detach()
        return _record(trace, "unmap", spec.memory.name, call, queue, spec)

    def launch(
        self,
        call: Call,
        queue: cl.CommandQueue,
        kernel: cl.Kernel,
        global_work_size: Any,
        local_work_size: Any,
        *_: Any,
        **__: Any,
    ) -> Any:
        spec = LaunchSpec(None, kernel.function_name, global_work_size, local_work_size, ())
        return _record(self._trace_of(queue.context), "launch", spec.kernel, call, queue, spec)

    def _drop(self, mapping: int) -> None:
        """pyopencl unmaps an array that is dropped, where only a driver can see it."""
        trace, spec, _ = self._maps.pop(mapping)
        if not trace.device.supports_diagnostics:
            _record(trace, "unmap", spec.memory.name, lambda: None, None, spec)

    def _spec(self, buffer: Any) -> MemorySpec:
        """Pools make buffers unseen, and drivers hand out the same handle again."""
        spec = self._specs.get(buffer.int_ptr)
        if spec is None or spec.nbytes != buffer.size:
            spec = self._specs[buffer.int_ptr] = describe_buffer(buffer, "buffer")
        return spec


def _record(trace: Trace, kind: str, name: str, call: Call, queue: Any, spec: Any) -> Any:
    """Make the call under the trace, and give back just what it returns or raises."""
    returned = []

    def enqueue() -> cl.Event | None:
        returned.append(call())
        event = returned[0][1] if kind == "map" else returned[0]
        # A handle of our own: dropping pyopencl's waits for the transfer, and code relies on it.
        return cl.Event.from_int_ptr(event.int_ptr) if isinstance(event, cl.Event) else None

    try:
        trace.record(kind, name, enqueue, queue=queue, nbytes=None, spec=spec)
    except OpenCLError as error:
        raise error.__context__ or error from None
    return returned[0]


def _host_range(hostbuf: Any) -> tuple[int, int]:
    """Address and size of an array, or of anything else that has the buffer protocol."""
    with suppress(TypeError, ValueError, BufferError):  # pyopencl will say what is wrong.
        array = hostbuf if isinstance(hostbuf, np.ndarray) else np.frombuffer(hostbuf, np.uint8)
        return address_of(array), array.nbytes
    return 0, 0


def _pitches(given: Any, region: tuple[int, ...]) -> tuple[int, int]:
    row, plane = (*(() if given is None else given), 0, 0)[:2]
    row = row or region[0]
    return row, plane or row * region[1]
