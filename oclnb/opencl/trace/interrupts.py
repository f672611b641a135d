"""Keeps Ctrl-C working while a driver is talking.

A signal that arrives during an OpenCL call is handled by the next Python code to run. With
diagnostics on, that is the context's callback, which cannot raise: ctypes reports the exception as
unraisable and carries on. No `try` helps, as it is raised on entry to the function.
"""

from __future__ import annotations

import _thread
import sys
import threading
from collections.abc import Callable
from typing import Any

from oclnb.opencl import context

_DELAY = 0.01  # Seconds, for the callback to return. If it is hit again, we come back here.


class _Hook:
    def __init__(self, previous: Callable[[Any], object]) -> None:
        self._previous = previous

    def __call__(self, lost: Any) -> None:
        frames = lost.exc_traceback
        in_callback = frames is not None and frames.tb_frame.f_globals is vars(context)
        if in_callback and lost.exc_type is KeyboardInterrupt:
            threading.Timer(_DELAY, _thread.interrupt_main).start()
        else:
            self._previous(lost)


def pass_on_interrupts() -> None:
    if not isinstance(sys.unraisablehook, _Hook):
        sys.unraisablehook = _Hook(sys.unraisablehook)
