"""Notices that files were saved, by polling: that works in containers and on network drives."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable

from oclnb.widgets.background import BackgroundJob

INTERVAL = 0.2

_Stamps = dict[str, tuple[int, int] | None]


class SaveWatcher:
    """Calls `saved()`, on its own thread, when `files()` or their folders may have changed.

    It waits until two looks agree, since editors save in several steps.
    """

    def __init__(self, files: Callable[[], Iterable[str]], saved: Callable[[], object]) -> None:
        self._files = files
        self._saved = saved
        self._job = BackgroundJob()

    def start(self) -> None:
        self._job.start(self._watch)

    def close(self) -> None:
        """Stop watching, until the next `start`. `saved` itself may call this."""
        self._job.stopping.set()
        self._job.stop()

    def _watch(self) -> None:
        last: _Stamps = {}
        reported: _Stamps = {}
        while not self._job.stopping.wait(INTERVAL):
            files = [file for file in self._files() if os.path.isabs(file)]
            stamps = {path: _stamp(path) for path in [*files, *map(os.path.dirname, files)]}
            settled = all(last.get(file, ()) == stamps[file] for file in files)
            last = stamps
            if settled and stamps != reported:
                reported = stamps
                self._saved()


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
