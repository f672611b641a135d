"""A kernel's files on disk: saving edits without replacing others' work, and noticing saves."""

from __future__ import annotations

import io
import os
import re
import shutil
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import oclnb
from oclnb import storage
from oclnb.errors import InputError
from oclnb.opencl.programs.sources import MAX_SOURCE_BYTES, read_source, save_new, unused_name
from oclnb.widgets.core.kernel import EditedKernel
from oclnb.workloads import KernelWorkload

_POLL_S = 0.2
_Stamps = dict[str, tuple[int, int] | None]


class SavedFile(NamedTuple):
    """Where a text went, and what to tell the user."""

    path: Path
    words: str


def is_shipped(file: str) -> bool:
    """Whether a file came with oclnb or another installed package."""
    package = Path(oclnb.__file__).parent
    folders = [package, package.parent / "kernels", Path(sysconfig.get_path("purelib"))]
    folders += [Path(sys.prefix, "share"), Path(sys.prefix, "include")]
    return any(Path(file).is_relative_to(os.path.realpath(folder)) for folder in folders)


class FileSaver:
    """Decides where each edit goes, and remembers the copies that it has made."""

    def __init__(self) -> None:
        self._copies: dict[str, tuple[Path, str]] = {}

    def save(self, kernel: EditedKernel, file: str, *, clashes: bool, replace: bool) -> SavedFile:
        """Write the edit of `file`. If it `clashes` with the disk, `replace` lets the edit win."""
        text, name = kernel.edits[file], os.path.basename(file)
        if kernel.is_new_file(file):
            return SavedFile(save_new(text, file, like=file), f"Saved {file}.")
        if not kernel.is_on_disk(file) or is_shipped(file):
            reason = "is installed with a package" if kernel.is_on_disk(file) else "has no file"
            copy = self._write_copy(file, text, Path.cwd())
            return SavedFile(copy, f"Saved as {copy}, since {name} {reason}.")
        if clashes and not replace:
            copy = self._write_copy(file, text, Path(file).parent)
            return SavedFile(copy, f"Saved as {copy}. {name} is left as it is on disk.")
        if storage.is_read_only(file):
            copy = self._write_copy(file, text, Path.cwd())
            return SavedFile(copy, f"Saved as {copy}, since {name} is read-only.")
        words = f"Saved {file}."
        if clashes:
            words += f" What it held before is kept as {_set_aside(file).name}."
        return SavedFile(_write_in_its_own_manner(file, text), words)

    def _write_copy(self, file: str, text: str, folder: Path) -> Path:
        """Saving again goes to the same copy, unless something else has changed that."""
        path, written = self._copies.get(file, (None, ""))
        if path is not None and path.is_file() and read_source(path) == written:
            _write_in_its_own_manner(str(path), text)
        else:
            path = save_new(text, unused_name(file, "edited", folder), like=file)
        self._copies[file] = path, text
        return path


class WorkloadSaver:
    """Writes NAME-edited.oclnb in the working folder, and replaces no file but its own last one."""

    def __init__(self, name: str) -> None:
        self._name = f"{re.sub(r'-edited(-[0-9]+)?$', '', name)}-edited.oclnb"
        self._last: tuple[Path, object] | None = None

    def save(self, workload: KernelWorkload) -> Path:
        if self._last and self._last[1] == _stamp(str(self._last[0])):
            path = self._last[0]
        else:
            path = storage.free_path(Path.cwd() / self._name)
        workload.save(path)
        self._last = path, _stamp(str(path))
        return path


def _set_aside(file: str) -> Path:
    try:
        return Path(shutil.copy2(file, unused_name(file, "old", Path(file).parent)))
    except OSError as error:
        raise InputError(
            f"cannot be copied, so it is left as it is: {error.strerror}", file
        ) from None


def _write_in_its_own_manner(file: str, text: str) -> Path:
    """A file keeps its line ends, and its encoding if that has all the characters."""
    before = storage.read_bytes(file, MAX_SOURCE_BYTES) if os.path.exists(file) else b""
    reader = storage.open_text(io.BytesIO(before))
    if reader.readline().endswith("\r\n"):
        text = text.replace("\n", "\r\n")
    try:
        data = text.encode(reader.encoding)
    except UnicodeEncodeError:
        data = text.encode(errors="replace")
    return storage.write_atomically(file, data)


class SaveWatcher:
    """Calls `saved()`, on its own thread, when `files()` or their folders may have changed.

    It polls, which works in containers and on network drives, and waits until two looks agree,
    since editors save in several steps.
    """

    def __init__(self, files: Callable[[], Iterable[str]], saved: Callable[[], object]) -> None:
        self._files, self._saved = files, saved
        self._watching: tuple[threading.Thread, threading.Event] | None = None

    def switch(self, on: bool) -> None:
        """Start or stop watching. `saved` itself may call this."""
        before, self._watching = self._watching, None
        if before is not None:
            thread, ended = before
            ended.set()
            if thread is not threading.current_thread():
                thread.join()
        if on:
            ended = threading.Event()
            thread = threading.Thread(target=self._watch, args=[ended], daemon=True)
            self._watching = thread, ended
            thread.start()

    def close(self) -> None:
        self.switch(False)

    def _watch(self, ended: threading.Event) -> None:
        last: _Stamps = {}
        reported: _Stamps = {}
        while not ended.wait(_POLL_S):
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
