"""Traced forms of pyopencl's own calls, for code that knows nothing of oclnb.

Each takes the original call, with its arguments already bound, and then the same arguments.
"""

from __future__ import annotations

import itertools
import math
import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl import _cl

from oclnb.errors import Error
from oclnb.hints.estimates import MemorySpec, Rectangle, TransferSpec
from oclnb.intercept.callers import Callers
from oclnb.intercept.foreign import ForeignProgram, Part
from oclnb.intercept.ledger import UNNAMED
from oclnb.intercept.patching import Handler
from oclnb.intercept.struct_layout import fill_in_layout
from oclnb.opencl.errors import OpenCLError
from oclnb.opencl.memory.alignment import address_of
from oclnb.opencl.memory.buffers import Memory
from oclnb.opencl.programs.signatures import source_name
from oclnb.opencl.trace.recorder import Trace
from oclnb.opencl.trace.specs import (
    LaunchSpec,
    describe_buffer,
    image_region,
    image_spec,
    pitches,
    size_is_required,
)

Call = Callable[..., Any]
Described = tuple[TransferSpec, Any]  # A transfer, and its host array.
Describe = Callable[..., Described]


class PlainCalls:
    """`trace_of(context)` says where a call is recorded, if anywhere."""

    def __init__(self, trace_of: Callable[[cl.Context], Trace | None], callers: Callers) -> None:
        self._trace_of, self._callers = trace_of, callers
        # These hold on to their keys, so a driver cannot hand out the same handle again.
        self._kernel = lru_cache(maxsize=256)(self._describe_kernel)
        self._program = lru_cache(maxsize=256)(_describe_program)
        self._specs: dict[int, MemorySpec] = {}
        self._maps: dict[int, tuple[Trace, TransferSpec, weakref.finalize]] = {}

    def handlers(self) -> Iterator[Handler]:
        """oclnb's own calls come through too, since its hot loops leave theirs untraced."""
        yield Handler(cl, "Buffer", self.create)
        yield Handler(cl, "enqueue_map_buffer", self.map)
        yield Handler(cl.MemoryMap, "release", self.unmap)
        yield Handler(cl, "enqueue_nd_range_kernel", self.launch, for_oclnb_too=True)
        yield Handler(_cl, "enqueue_nd_range_kernel", self.launch, for_oclnb_too=True)
        yield Handler(_cl, "_enqueue_copy_buffer", self.copy, for_oclnb_too=True)
        yield Handler(_cl, "_enqueue_fill_buffer", self.fill, for_oclnb_too=True)
        shapes: dict[str, Describe]
        shapes = {"buffer": self.linear, "buffer_rect": self.rectangle, "image": self.image}
        for kind, shape in itertools.product(("read", "write"), shapes):
            transfer = partial(self.transfer, kind, shapes[shape])
            yield Handler(_cl, f"_enqueue_{kind}_{shape}", transfer, for_oclnb_too=True)

    def create(self, call: Call, context: cl.Context, *_: Any, **__: Any) -> Any:
        if (trace := self._free_trace(context)) is None:
            return call()
        spec = MemorySpec(self._callers.variable() or UNNAMED, 0)

        def create() -> Any:
            buffer = call()
            vars(spec).update(vars(describe_buffer(buffer, spec.name)))
            self._specs[buffer.int_ptr] = spec
            return buffer

        return _record(trace, "create", spec.name, create, None, spec)

    def transfer(
        self, kind: str, describe: Describe, call: Call, queue: Any, *args: Any, **named: Any
    ) -> Any:
        """A read or write. `describe` is `linear`, `rectangle` or `image`, as suits the call."""
        if (trace := self._free_trace(queue.context)) is None:
            return call()
        spec, hostbuf = describe(*args, **named)
        spec = spec.with_host_array(_host_range(hostbuf)[0], blocking=spec.blocking)
        event = _record(trace, kind, spec.memory.name, call, queue, spec)
        if kind == "read" and trace.device.dry_run:
            fill_in_layout(hostbuf)
        return event

    def copy(
        self, call: Call, queue: Any, src: Any, dst: Any, byte_count: int = -1, *_: Any, **__: Any
    ) -> Any:
        if (trace := self._free_trace(queue.context)) is None:
            return call()
        name = f"{self._spec(src).name} → {self._spec(dst).name}"
        nbytes = min(src.size, dst.size) if byte_count < 0 else byte_count
        return _record(trace, "copy", name, call, queue, None, nbytes)

    def fill(
        self,
        call: Call,
        queue: Any,
        mem: Any,
        pattern: Any,
        offset: int,
        size: int,
        *_: Any,
        **__: Any,
    ) -> Any:
        if (trace := self._free_trace(queue.context)) is None:
            return call()
        return _record(trace, "fill", self._spec(mem).name, call, queue, None, size)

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
        steps = pitches(buffer_pitches, size), pitches(host_pitches, size)
        block = Rectangle(*origins, size, *steps)
        spec = TransferSpec(self._spec(mem), math.prod(size), blocking=is_blocking, rectangle=block)
        return spec, hostbuf

    def image(
        self, mem: Any, origin: Any, region: Any, hostbuf: Any, *_: Any, **__: Any
    ) -> Described:
        sides = mem.depth, mem.height, mem.width
        memory = image_spec(MemorySpec("image", mem.size), sides, mem.element_size)
        nbytes = math.prod(region) * mem.element_size
        return TransferSpec(memory, nbytes, region=image_region(memory, region)), hostbuf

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
        if (trace := self._free_trace(queue.context)) is None:
            return call()
        memory = self._spec(buf)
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
        global_work_offset: Any = None,
        wait_for: Any = None,
        g_times_l: bool = False,
        *_: Any,
        **__: Any,
    ) -> Any:
        if (trace := self._free_trace(queue.context)) is None:
            return call()
        whole = tuple(map(int, global_work_size))
        group = None if local_work_size is None else tuple(map(int, local_work_size))
        if g_times_l and group:
            whole = tuple(a * b for a, b in itertools.zip_longest(whole, group, fillvalue=1))
        program, name, required = self._kernel(kernel, queue.device)
        spec = LaunchSpec(program, name, whole, group, None, required)
        return _record(trace, "launch", name, call, queue, spec)

    def _describe_kernel(
        self, kernel: cl.Kernel, device: cl.Device
    ) -> tuple[ForeignProgram, str, bool]:
        program, required = ForeignProgram(()), False
        with suppress(cl.Error):  # The launch itself will say what is wrong.
            program = self._program(kernel.program, device)
            required = size_is_required(kernel, device)
        return program, source_name(kernel.function_name), required

    def _free_trace(self, context: cl.Context) -> Trace | None:
        """None also inside a call that the trace is recording already."""
        trace = self._trace_of(context)
        return None if trace is None or trace.busy else trace

    def _drop(self, mapping: int) -> None:
        """pyopencl unmaps an array that is dropped, where only a driver can see it."""
        trace, spec, _ = self._maps.pop(mapping)
        if not trace.device.supports_diagnostics:
            _record(trace, "unmap", spec.memory.name, lambda: None, None, spec)

    def _spec(self, buffer: Any) -> MemorySpec:
        """Pools make buffers unseen, and drivers hand out the same handle again."""
        spec = self._specs.get(buffer.int_ptr)
        if spec is None or spec.nbytes != buffer.size:
            spec = self._specs[buffer.int_ptr] = self._find(buffer)
        return spec

    def _find(self, buffer: Any) -> MemorySpec:
        """A buffer whose making was not seen is named after a variable that holds it."""
        names = []
        for name, value in self._callers.variables():
            held = value if isinstance(value, cl.MemoryObjectHolder) else None
            with suppress(Error):  # It has been released.
                if isinstance(value, Memory) and value.cl == buffer:
                    return value.spec
            if type(value).__module__ == "pyopencl.array":
                held = getattr(value, "base_data", None)
            if held is not None and held == buffer and not name.startswith("_"):
                names.append(name)
        return describe_buffer(buffer, names[0] if names else UNNAMED)


def _describe_program(program: Any, device: cl.Device) -> ForeignProgram:
    source = program.get_info(cl.program_info.SOURCE) or ""
    options = program.get_build_info(device, cl.program_build_info.OPTIONS) or ""
    return ForeignProgram((Part(source, options, os.getcwd()),))


def _record(
    trace: Trace, kind: str, name: str, call: Call, queue: Any, spec: Any, nbytes: int | None = None
) -> Any:
    """Make the call under the trace, and give back just what it returns or raises."""
    returned = []

    def enqueue() -> cl.Event | None:
        returned.append(call())
        event = returned[0][1] if kind == "map" else returned[0]
        # A handle of our own: dropping pyopencl's waits for the transfer, and code relies on it.
        return cl.Event.from_int_ptr(event.int_ptr) if isinstance(event, cl.Event) else None

    try:
        trace.record(kind, name, enqueue, queue=queue, nbytes=nbytes, spec=spec)
    except OpenCLError as error:
        raise error.__context__ or error from None
    return returned[0]


def _host_range(hostbuf: Any) -> tuple[int, int]:
    """Address and size of an array, or of anything else that has the buffer protocol."""
    with suppress(TypeError, ValueError, BufferError):  # pyopencl will say what is wrong.
        array = hostbuf if isinstance(hostbuf, np.ndarray) else np.frombuffer(hostbuf, np.uint8)
        return address_of(array), array.nbytes
    return 0, 0
