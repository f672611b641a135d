"""Notices that files were saved, by polling: that works in containers and on network drives."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable

from oclnb.widgets.pacing import Ticker

INTERVAL = 0.2

_Stamps = dict[str, tuple[int, int] | None]


class SaveWatcher(Ticker):
    """Calls `saved()`, on its own thread, when `files()` or their folders may have changed.

    It waits until two looks agree, since editors save in several steps.
    """

    def __init__(self, files: Callable[[], Iterable[str]], saved: Callable[[], object]) -> None:
        super().__init__(self.poll, interval=INTERVAL)
        self._files = files
        self._saved = saved
        self._last: _Stamps = {}
        self._reported: _Stamps = {}

    def poll(self) -> None:
        files = [file for file in self._files() if os.path.isabs(file)]
        stamps = {path: _stamp(path) for path in [*files, *map(os.path.dirname, files)]}
        settled = all(self._last.get(file, ()) == stamps[file] for file in files)
        self._last = stamps
        if settled and stamps != self._reported:
            self._reported = stamps
            self._saved()


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
