"""Keeps host arrays alive until the non-blocking transfers that use them end."""

from __future__ import annotations

import threading
from collections import deque
from contextlib import suppress

from oclnb.opencl.errors import OpenCLError
from oclnb.opencl.trace.operation import Operation


class Holding(deque[tuple[Operation, object]]):
    """Append an operation with what it needs, from any thread."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.RLock()

    def let_go(self, limit: int) -> None:
        """Look at up to `limit` operations in turn, and drop those that have ended."""
        with self._lock:
            for _ in range(min(len(self), limit)):
                operation, _kept = held = self.popleft()
                if operation.done:
                    _wait(operation)  # Only this makes pyopencl's event let go too.
                else:
                    self.append(held)

    def wait(self) -> None:
        for operation, _ in list(self):
            _wait(operation)


def _wait(operation: Operation) -> None:
    with suppress(OpenCLError):  # A failure is for whoever waits for the result.
        operation.wait()
