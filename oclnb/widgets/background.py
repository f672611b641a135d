"""Work that goes on while other cells run, and that never outlives its panel's cell."""

from __future__ import annotations

import atexit
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from IPython.core.getipython import get_ipython


class BackgroundJob:
    """Runs one job at a time on a thread. A job returns soon after `stopping` is set.

    Each job runs inside `guard()`, such as a panel's `showing_errors`.
    """

    def __init__(self, guard: Callable[[], AbstractContextManager[None]] = nullcontext) -> None:
        self._guard = guard
        self.stopping = threading.Event()
        self._thread: threading.Thread | None = None

    @property
    def running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def start(self, job: Callable[[], object]) -> None:
        def work() -> None:
            try:
                with self._guard():
                    job()
            finally:
                atexit.unregister(self.stop)

        self.stop()
        self.stopping.clear()
        atexit.register(self.stop)  # A driver that is unloaded during a launch may crash.
        self._thread = threading.Thread(target=work, name="oclnb panel", daemon=True)
        self._thread.start()

    def wait(self) -> None:
        if self._thread is not None:
            self._thread.join()

    def stop(self) -> None:
        """Ask the job to end, and wait for it. The job itself may call this, and then goes on."""
        if self._thread not in (None, threading.current_thread()):
            self.stopping.set()
            self.wait()
            self._thread = None

    close = stop


class RerunWatch:
    """Calls `action` when the notebook cell that is running now is run again.

    The rerun takes a panel off the page, and with it the only way to pause it.
    """

    def __init__(self, action: Callable[[], object]) -> None:
        self._action = action
        shell: Any = get_ipython()
        request = shell.get_parent() if hasattr(shell, "get_parent") else {}
        self._cell_id = request.get("metadata", {}).get("cellId")
        self._code = request.get("content", {}).get("code")
        self._events = shell.events if self._code else None
        if self._events:
            self._events.register("pre_run_cell", self._before_cell)

    def _before_cell(self, info: Any) -> None:
        # Where a front end does not name its cells, the same text is the same cell.
        if info.cell_id == self._cell_id and (self._cell_id or info.raw_cell == self._code):
            self._action()

    def close(self) -> None:
        events, self._events = self._events, None
        if events:
            events.unregister("pre_run_cell", self._before_cell)
