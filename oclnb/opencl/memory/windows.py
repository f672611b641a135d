"""Keeps sub-buffers alive until PoCL can free them safely.

PoCL 7 aborts or corrupts the heap if a sub-buffer is freed while a command is enqueued on its
parent. It does the same if the parent is freed while a driver thread is tidying up after a command,
which goes on after the command is complete. So a buffer's windows live as long as it or any of them
is in use, and are then freed together, a while after their last command.
"""

from __future__ import annotations

import threading
import time
import weakref
from collections import deque

import pyopencl as cl

GRACE_SECONDS = 0.1
"""The driver does not tell when it has tidied up. That takes microseconds, once it is scheduled."""

_Handles = dict[tuple[int, int], cl.Buffer]


class Windows:
    """The sub-buffers of one buffer, by range. The buffer and its windows all hold this."""

    def __init__(self) -> None:
        self._handles: _Handles = {}
        weakref.finalize(self, retired.waiting.append, self._handles)

    def open(self, parent: cl.Buffer, offset: int, nbytes: int) -> cl.Buffer:
        """The sub-buffer for a range, which is made only once."""
        key = offset, nbytes
        if key not in self._handles:
            self._handles.setdefault(key, parent.get_sub_region(offset, nbytes))
        return self._handles[key]


class Retired:
    """The windows that nobody holds any more."""

    def __init__(self) -> None:
        self.waiting: deque[_Handles] = deque()
        self._idle: list[_Handles] = []
        self._looked = 0.0
        self._lock = threading.Lock()

    def free(self) -> None:
        """Free those that no command held at the last look, if that was long enough ago."""
        with self._lock:
            if time.monotonic() - self._looked < GRACE_SECONDS:
                return
            self._idle.clear()
            for _ in range(len(self.waiting)):
                handles = self.waiting[0]
                idle = all(handle.reference_count == 1 for handle in handles.values())
                (self._idle if idle else self.waiting).append(handles)
                self.waiting.popleft()
            self._looked = time.monotonic()


retired = Retired()
