"""Creates contexts with a notify callback and Intel's diagnostics, which pyopencl cannot."""

from __future__ import annotations

import ctypes
import itertools
import sys
import weakref
from collections.abc import Iterable
from typing import Protocol

import pyopencl as cl

from oclnb.errors import InputError
from oclnb.opencl.errors import OpenCLError
from oclnb.opencl.hardware.devices import Device
from oclnb.opencl.hardware.loader import loader

_SHOW_DIAGNOSTICS = 0x4106  # CL_CONTEXT_SHOW_DIAGNOSTICS_INTEL
_LEVEL_BITS = {"good": 1, "bad": 2, "neutral": 4}
ALL_LEVELS = tuple(_LEVEL_BITS)

_Pointer = ctypes.c_void_p
_Notify = ctypes.CFUNCTYPE(None, ctypes.c_char_p, _Pointer, ctypes.c_size_t, _Pointer)


class Listener(Protocol):
    def on_message(self, text: str, level: int | None) -> None:
        """Called on any thread, inside an OpenCL call, so it must make none itself."""


_listeners: weakref.WeakValueDictionary[int, Listener] = weakref.WeakValueDictionary()
_tokens = itertools.count(1)


def _deliver(text: bytes | None, info: int | None, size: int, token: int) -> None:
    # The text and the level lie on the driver's stack, so both are copied at once.
    if sys.is_finalizing() or (listener := _listeners.get(token)) is None:
        return
    level = ctypes.c_uint32.from_address(info).value if info and size == 4 else None
    listener.on_message((text or b"").decode(errors="replace"), level)


# A driver may call back after its context is released. So all contexts share one callback, which
# is never freed, and which finds its listener, if that still lives, by a number.
_callback = _Notify(_deliver)
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_callback))


def level_names(levels: str | Iterable[str]) -> tuple[str, ...]:
    """Check a choice of hint levels, and put it in the standard order."""
    wanted = (
        list(levels) if isinstance(levels, Iterable) and not isinstance(levels, str) else [levels]
    )
    if not wanted or any(level not in ALL_LEVELS for level in wanted):
        raise InputError(f'levels must be one or more of "good", "bad", "neutral", not {levels!r}')
    return tuple(level for level in ALL_LEVELS if level in wanted)


def create_context(device: Device, listener: Listener, levels: Iterable[str] = ()) -> cl.Context:
    """A context whose messages go to `listener` for as long as that lives.

    `levels` turns on Intel's diagnostics; drivers without the extension refuse them.
    """
    properties = []
    if device.registered:  # The loader refuses a platform that it did not list.
        properties += [cl.context_properties.PLATFORM, device.cl.platform.int_ptr]
    if mask := sum(_LEVEL_BITS[level] for level in levels):
        properties += [_SHOW_DIAGNOSTICS, mask]
    token = next(_tokens)
    _listeners[token] = listener
    status = ctypes.c_int32()
    create = loader().clCreateContext
    create.argtypes = [_Pointer, ctypes.c_uint32, _Pointer, _Notify, _Pointer, _Pointer]
    create.restype = _Pointer
    handle = create(
        (ctypes.c_ssize_t * (len(properties) + 1))(*properties) if properties else None,
        1,
        ctypes.byref(ctypes.c_void_p(device.cl.int_ptr)),
        _callback,
        token,
        ctypes.byref(status),
    )
    if not handle:
        raise OpenCLError("clCreateContext", status.value, f"on {device.name}")
    context = cl.Context.from_int_ptr(handle, retain=False)
    if device.vendor == "intel":  # pyopencl's binary cache fails there, with a long warning.
        context.cache_dir = False  # type: ignore[attr-defined]
    return context
