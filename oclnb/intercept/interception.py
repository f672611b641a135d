"""Steers plain pyopencl onto a context that listens to its driver, for the length of a block."""

from __future__ import annotations

import copy
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import pyopencl as cl
from pyopencl import characterize

from oclnb.errors import InputError
from oclnb.hints import KINDS, Hint
from oclnb.hints.recording import Origin
from oclnb.intercept.callers import Callers
from oclnb.intercept.ledger import Ledger
from oclnb.intercept.patching import Handler, is_patched, patched
from oclnb.intercept.plain_calls import Call, PlainCalls
from oclnb.opencl.context import create_context
from oclnb.opencl.hardware.devices import Device
from oclnb.opencl.hardware.selection import select_device
from oclnb.opencl.runtime import Runtime
from oclnb.opencl.trace.operation import Operation
from oclnb.opencl.trace.recorder import Trace, observers, trace_of

_PROFILING = cl.command_queue_properties.PROFILING_ENABLE
_PATIENCE_S = 10.0  # For commands that are still running when the code has ended.


@contextmanager
def trace_plain_calls() -> Iterator[None]:
    """Within the block, plain pyopencl calls on a `Runtime`'s context go into its trace.

    They then have names, sizes, times and estimates, and `rt.second_opinion()` replays them.
    `%%hints` and `oclnb.diagnose` do the same by themselves.

    Example:
        with oclnb.trace_plain_calls():
            pyopencl.enqueue_copy(rt.queue, result, result_buffer)
        rt.second_opinion()
    """
    if is_patched():
        yield
        return
    namespace = sys._getframe(2).f_globals  # Past contextlib's frame.
    with patched(PlainCalls(trace_of, Callers("", "", namespace)).handlers(), namespace):
        yield


class Interception:
    """While `active()`, every device that pyopencl hands out is `device`, and calls are traced.

    The operations of every Runtime go into the ledger too, whichever device that is on.
    """

    def __init__(self, device: Device, callers: Callers) -> None:
        self._device, self._callers = device, callers
        self._rt = Runtime(device, diagnostics=True)
        self._contexts: set[cl.Context] = set()
        self._busiest: Counter[Trace] = Counter()
        self._forcing_profiling = False
        self.ledger = Ledger()
        self.used = False
        """Whether the code was handed the device."""
        self.outside: dict[cl.Device, Runtime] = {}
        """Holds the estimates for plain contexts that were made before the block."""

    @contextmanager
    def active(self, namespace: dict[str, Any]) -> Iterator[None]:
        if is_patched():
            raise InputError("hints are already being collected; this cannot be nested")
        # pyopencl's binary cache fails noisily on Intel's drivers, and hides a program's source.
        # `create_context` turns it off too, but a script's `queue.context` forgets that.
        no_cache = patch.object(characterize, "has_src_build_cache", lambda _: True)
        with no_cache, patched(self._handlers(), namespace):
            observers.append(self)
            try:
                yield
            finally:
                observers.remove(self)

    def saw(self, trace: Trace, operation: Operation) -> None:
        own = copy.copy(operation)  # Another Runtime's hints stay as they are without us.
        own.where = self._callers.where()
        self._busiest[trace] += 1
        self.ledger.add(own)

    def heard(self, hint: Hint) -> None:
        if not (self._forcing_profiling and hint.kind is KINDS["PROFILING_ENABLED"]):
            self.ledger.add_hint(replace(hint, where=self._callers.where()), time.perf_counter())

    def finish(self, *, wait: bool) -> Origin:
        """Close our runtimes, and name the device that did the most."""
        deadline = time.monotonic() + _PATIENCE_S
        for operation in self.ledger.running() if wait else ():
            with suppress(cl.Error):
                operation.event.command_queue.flush()
            while not operation.done and time.monotonic() < deadline:
                time.sleep(0.001)
        for rt in (self._rt, *self.outside.values()):
            rt.close()
        return max(self._busiest, key=self._busiest.__getitem__, default=self._rt.trace).origin

    @property
    def device_names(self) -> list[str]:
        """Every device that did something."""
        return list(dict.fromkeys(trace.device.name for trace in self._busiest))

    def _handlers(self) -> Iterator[Handler]:
        yield Handler(cl.Context, "properties", self._properties)
        yield Handler(cl, "Context", self._context)
        yield Handler(cl, "create_some_context", self._context)
        yield Handler(cl, "choose_devices", self._devices)
        yield Handler(cl, "get_platforms", self._platforms)
        yield Handler(cl.Platform, "get_devices", self._devices)
        yield Handler(cl, "CommandQueue", self._queue)
        yield from PlainCalls(self._trace_of, self._callers).handlers()

    def _context(self, call: Call, *_: Any, **__: Any) -> cl.Context:
        rt, self.used = self._rt, True
        context = create_context(rt.device, rt.trace, rt.levels if rt.diagnostics else ())
        self._contexts.add(context)
        return context

    def _queue(
        self, call: Call, context: cl.Context, device: Any = None, properties: Any = None
    ) -> cl.CommandQueue:
        """Turns profiling on, except on the dry run, which has no times."""
        if self._trace_of(context).device.dry_run:
            return call()
        if properties is None or isinstance(properties, int):
            if (properties or 0) & _PROFILING:
                return call()
            changed: Any = (properties or 0) | _PROFILING
        else:
            pairs = dict(zip(properties[::2], properties[1::2], strict=False))
            key = cl.queue_properties.PROPERTIES
            pairs[key] = pairs.get(key, 0) | _PROFILING
            changed = [number for pair in pairs.items() for number in pair]
        with patch.object(self, "_forcing_profiling", changed != properties):
            return call(context=context, device=device, properties=changed)

    def _properties(self, call: Call, context: cl.Context) -> Any:
        """pyopencl cannot read back a list that has the diagnostics key."""
        if context in self._contexts:
            return [(cl.context_properties.PLATFORM, self._device.cl.platform)]
        return call()

    def _devices(self, call: Call, *_: Any, **__: Any) -> list[cl.Device]:
        self.used = True
        return [self._device.cl]

    def _platforms(self, call: Call) -> list[cl.Platform]:
        """The real ones stay, so that code which picks one by number or name still finds it."""
        listed, self.used = [], True
        with suppress(cl.Error):
            listed = call()
        own = self._device.cl.platform
        return listed if own in listed else [*listed, own]

    def _trace_of(self, context: cl.Context) -> Trace:
        if context in self._contexts:
            return self._rt.trace
        if (trace := trace_of(context)) is not None:
            return trace
        device = context.devices[0]
        if device not in self.outside:
            self.outside[device] = Runtime(select_device(device), diagnostics=False)
        return self.outside[device].trace
