"""Limits how often a panel is redrawn. A Jupyter server drops messages that come in bursts."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable

INTERVAL = 0.1


class Throttle:
    """Calling it asks for `update()`, which then runs on a thread, at most ten times a second.

    The call is cheap, safe from any thread, and never lost: an update always follows the last one.
    No thread exists while nothing is asked for.
    """

    def __init__(self, update: Callable[[], object], *, interval: float = INTERVAL) -> None:
        self._update = update
        self._interval = interval
        self._state = threading.RLock()
        self._updating = threading.RLock()
        self._timer: threading.Timer | None = None
        self._earliest = 0.0
        self._wanted = False
        self._closed = False

    def __call__(self) -> None:
        with self._state:
            self._wanted = True
            if self._timer is None and not self._closed:
                self._timer = threading.Timer(self._earliest - time.monotonic(), self._fire)
                self._timer.daemon = True
                self._timer.start()

    def flush(self) -> None:
        """Update now, on this thread."""
        with self._updating:
            self._wanted = False
            try:
                if not self._closed:
                    self._update()
            finally:
                self._earliest = time.monotonic() + self._interval

    def close(self) -> None:
        with self._state:
            self._closed = True
            timer = self._timer
        if timer is not None:
            timer.cancel()
            if timer is not threading.current_thread():
                timer.join()

    def _fire(self) -> None:
        try:
            if self._wanted and time.monotonic() >= self._earliest:
                self.flush()
        finally:
            with self._state:
                self._timer = None
                if self._wanted:
                    self()
