"""Sends a worker's hints and operations to its parent while a job is still running."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Self

import pyopencl as cl

from oclnb.hints import Hint
from oclnb.opencl import Runtime
from oclnb.opencl.trace.operation import Operation

_INTERVAL_S = 0.1
_PATIENCE_S = 1.0


class Forwarder:
    """Operations go once they have their times; one that drags on goes without, for its hints."""

    def __init__(self, rt: Runtime, send: Callable[..., None]) -> None:
        self._rt = rt
        self._send = send
        self._mark = rt.trace.mark()
        self._hints: deque[Hint] = deque()
        self._unsent: deque[Operation] = deque()
        self._unfinished: list[Operation] = []
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._rt.trace.listeners.append(self._hints.append)
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopped.set()
        self._thread.join()
        self._rt.trace.listeners.remove(self._hints.append)
        self.flush(patience=0)
        self._rt.trace.clear()

    def flush(self, *, patience: float = _PATIENCE_S) -> None:
        with self._lock:
            new = self._rt.trace.since(self._mark)
            self._mark += len(new)
            self._unsent += new
            self._unfinished = [op for op in self._unfinished + new if not op.done]
            ready, overdue = [], time.perf_counter() - patience
            while self._unsent and (self._unsent[0].done or self._unsent[0].issued <= overdue):
                ready.append(self._unsent.popleft())
            hints = [self._hints.popleft() for _ in range(len(self._hints))]
            if ready or hints:
                self._send("trace", self._rt.trace.export(ready), hints)

    def _run(self) -> None:
        while not self._stopped.wait(_INTERVAL_S):
            self.flush()
            if self._compiling():
                self._send("compiling")

    def _compiling(self) -> bool:
        """PoCL makes machine code at a kernel's first launch, before it marks it as running."""
        if self._rt.device.vendor != "pocl":
            return False
        states = {op.event.command_execution_status for op in self._unfinished if op.event}
        status = cl.command_execution_status
        return status.SUBMITTED in states and status.RUNNING not in states
