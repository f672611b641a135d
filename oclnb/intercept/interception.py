"""Steers plain pyopencl onto a context that listens to its driver, for the length of a block."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import pyopencl as cl
from pyopencl import _cl, characterize

from oclnb.errors import InputError
from oclnb.hints import Recording
from oclnb.hints.groups import worst_first
from oclnb.intercept.callers import Callers
from oclnb.intercept.plain_calls import Call, Describe, PlainCalls
from oclnb.opencl.context import create_context
from oclnb.opencl.hardware.devices import Device
from oclnb.opencl.hardware.selection import select_device
from oclnb.opencl.runtime import Runtime
from oclnb.opencl.trace.recorder import Trace


class Interception:
    """While `active()`, every device that pyopencl hands out is `device`, and calls are traced."""

    def __init__(self, device: Device, callers: Callers) -> None:
        self._device, self._callers = device, callers
        self._rt = self._open(device, diagnostics=True)
        self._contexts: set[cl.Context] = set()
        self._on = False
        self.used = False
        """Whether the code was handed the device."""
        self.calls = PlainCalls(self._trace_of, callers.variable)
        self.outside: dict[cl.Device, Runtime] = {}
        """Holds the estimates for contexts that were made before the block."""

    @contextmanager
    def active(self, namespace: dict[str, Any]) -> Iterator[None]:
        """Names that `namespace` has already imported from pyopencl are steered too."""
        if isinstance(cl.Context, _StandIn):
            raise InputError("hints are already being collected; this cannot be nested")
        stand_ins: dict[Any, Any] = {}
        with ExitStack() as undo:
            for owner, name, handler in list(self._handlers()):
                original = getattr(owner, name)
                stand_in = stand_ins.setdefault(original, self._stand_in(original, handler))
                undo.enter_context(patch.object(owner, name, stand_in))
            # pyopencl's binary cache fails noisily on Intel's drivers, so leave caching to them.
            # `create_context` turns it off too, but a script's `queue.context` forgets that.
            undo.enter_context(patch.object(characterize, "has_src_build_cache", lambda _: True))
            _exchange(namespace, stand_ins)
            undo.callback(_exchange, namespace, {new: old for old, new in stand_ins.items()})
            undo.enter_context(patch.object(self, "_on", True))
            yield

    def finish(self) -> Recording:
        """Everything that was seen, on our context and on others."""
        runtimes = [self._rt, *self.outside.values()]
        for rt in runtimes:
            rt.close()
        parts = [rt.trace.recording() for rt in runtimes]
        return replace(
            next((part for part in parts if part.groups), parts[0]),
            observed=sum(part.observed for part in parts),
            groups=tuple(worst_first(group for part in parts for group in part.groups)),
            totals=tuple(total for part in parts for total in part.totals),
        )

    def _handlers(self) -> Iterator[tuple[Any, str, Callable[..., Any]]]:
        calls = self.calls
        yield cl.Context, "properties", self._properties
        yield cl, "Context", self._context
        yield cl, "create_some_context", self._context
        yield cl, "choose_devices", self._devices
        yield cl, "get_platforms", self._platforms
        yield cl.Platform, "get_devices", self._devices
        yield cl, "Buffer", calls.create
        yield cl, "enqueue_map_buffer", calls.map
        yield cl.MemoryMap, "release", calls.unmap
        yield cl, "enqueue_nd_range_kernel", calls.launch
        yield _cl, "enqueue_nd_range_kernel", calls.launch
        shapes: dict[str, Describe]
        shapes = {"buffer": calls.linear, "buffer_rect": calls.rectangle, "image": calls.image}
        for kind, shape in itertools.product(("read", "write"), shapes):
            yield _cl, f"_enqueue_{kind}_{shape}", partial(calls.transfer, kind, shapes[shape])

    def _stand_in(self, original: Any, handler: Callable[..., Any]) -> Any:
        if isinstance(original, property):
            return property(self._stand_in(original.fget, handler))

        def steered(*args: Any, **named: Any) -> Any:
            # oclnb's own calls have a trace already, and modules may keep a stand-in for ever.
            caller = str(sys._getframe(1).f_globals.get("__name__"))
            if not self._on or caller.startswith("oclnb."):
                return original(*args, **named)
            made = []

            def call() -> Any:
                made.append(True)
                return original(*args, **named)

            try:
                return handler(call, *args, **named)
            except (TypeError, AttributeError, ValueError):
                if made:
                    raise
            return call()  # The arguments make no sense, which is for pyopencl to say.

        return _StandIn(original, steered) if isinstance(original, type) else steered

    def _context(self, call: Call, *_: Any, **__: Any) -> cl.Context:
        rt, self.used = self._rt, True
        context = create_context(rt.device, rt.trace, rt.levels if rt.diagnostics else ())
        self._contexts.add(context)
        return context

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
        device = context.devices[0]
        if device not in self.outside:
            self.outside[device] = self._open(select_device(device), diagnostics=False)
        return self.outside[device].trace

    def _open(self, device: Device, *, diagnostics: bool) -> Runtime:
        rt = Runtime(device, diagnostics)
        rt.hints.clear()  # Those about our own queue.
        rt.trace.clear()
        rt.trace.locate = self._callers.where
        return rt


class _StandIn:
    """Takes the place of a class, whose constructor cannot be patched."""

    def __init__(self, original: type, construct: Callable[..., Any]) -> None:
        self._original = original
        self._construct = construct

    @property
    def __call__(self) -> Callable[..., Any]:
        return self._construct  # A property adds no frame between it and its caller.

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, self._original)

    def __subclasscheck__(self, other: type) -> bool:
        return issubclass(other, self._original)

    def __mro_entries__(self, bases: object) -> tuple[type]:
        return (self._original,)

    def __or__(self, other: Any) -> Any:
        return self._original | getattr(other, "_original", other)

    __ror__ = __or__


def _exchange(namespace: dict[str, Any], replacements: dict[Any, Any]) -> None:
    by_identity = {id(old): new for old, new in replacements.items()}
    for name, value in list(namespace.items()):
        if id(value) in by_identity:
            namespace[name] = by_identity[id(value)]
