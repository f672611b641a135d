"""Keeps Ctrl-C working while a driver is talking, and while pyopencl makes a kernel.

A signal that arrives during an OpenCL call is handled by the next Python code to run. With
diagnostics on, that is the context's callback, which cannot raise: ctypes reports the exception as
unraisable and carries on. No `try` helps, as it is raised on entry to the function. The same goes
for the callback of a weak reference, which may run whenever buffers and launches are dropped.
"""

from __future__ import annotations

import _thread
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any

import pyopencl as cl

_DELAY = 0.01  # Seconds, for the callback to return. If it is hit again, we come back here.


class _Hook:
    def __init__(self, previous: Callable[[Any], object]) -> None:
        self._previous = previous

    def __call__(self, lost: Any) -> None:
        if lost.exc_type is KeyboardInterrupt:
            # A job in the background ignores Ctrl-C, so there it was a command's SIGTERM.
            heeded = callable(signal.getsignal(signal.SIGINT))
            number = signal.SIGINT if heeded else signal.SIGTERM
            threading.Thread(target=_interrupt_after_hook, args=[number]).start()
        else:
            self._previous(lost)


def _interrupt_after_hook(number: signal.Signals) -> None:
    """Wait for the main thread to leave the hook, where an interrupt would be lost for good."""
    while True:
        time.sleep(_DELAY)
        stack = traceback.walk_stack(sys._current_frames().get(threading.main_thread().ident or 0))
        if all(frame.f_code is not _Hook.__call__.__code__ for frame, _ in stack):
            break
    _thread.interrupt_main(number)


def pass_on_interrupts() -> None:
    if not isinstance(sys.unraisablehook, _Hook):
        sys.unraisablehook = _Hook(sys.unraisablehook)


def new_kernel(program: cl.Program, name: str) -> cl.Kernel:
    """`cl.Kernel(program, name)`, with Python's signal handlers held back until it is made.

    pyopencl's constructor calls from C++ into Python, and an exception there aborts the process.
    """
    if threading.current_thread() is not threading.main_thread():  # No handler runs here.
        return cl.Kernel(program, name)
    handlers: dict[int, Callable[..., object]]
    handlers = {n: h for n in signal.valid_signals() if callable(h := signal.getsignal(n))}
    held: list[tuple[int, Any]] = []
    holding = True

    def hold(number: int, frame: Any) -> None:
        if holding:
            held.append((number, frame))
        else:  # Another signal has cut short the restoring below.
            handlers[number](number, frame)

    try:
        for number in handlers:
            signal.signal(number, hold)
        return cl.Kernel(program, name)
    finally:
        holding = False
        for number in handlers:
            signal.signal(number, handlers[number])
        for number, frame in held:
            handlers[number](number, frame)
