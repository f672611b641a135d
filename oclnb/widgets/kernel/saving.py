"""Writing a panel's edits to disk, without ever replacing a shipped file or someone else's work."""

from __future__ import annotations

import io
import os
import shutil
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

import oclnb
from oclnb import storage
from oclnb.errors import InputError
from oclnb.opencl.programs.draft import Draft
from oclnb.opencl.programs.sources import MAX_SOURCE_BYTES, read_source, save_new, unused_name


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
    """Knows from which text each edit started, and so whether its file has changed since.

    Attributes:
        bases: that text, by file. For a file without edits it is the text on show.
    """

    def __init__(self) -> None:
        self.bases: dict[str, str] = {}
        self._earlier_bases: dict[str, str] = {}
        self._copies: dict[str, tuple[Path, str]] = {}

    def follow(self, file: str, saved: str | None, *, is_edited: bool) -> None:
        """Take note of a file's `saved` text, which is None if it is gone."""
        base = self.bases.setdefault(file, saved or "")
        if not is_edited and saved is not None and saved != base:
            self._earlier_bases[file], self.bases[file] = base, saved

    def step_back(self, file: str) -> None:
        """The user has typed on in the text that was on show before the latest one."""
        if file in self._earlier_bases:
            self.bases[file] = self._earlier_bases.pop(file)

    def clashes(self, draft: Draft, file: str) -> bool:
        """Whether one of the user's files has changed both on disk and in the panel."""
        if file not in draft.edits or not draft.is_on_disk(file) or is_shipped(file):
            return False
        return draft.saved_text(file) not in (self.bases[file], draft.edits[file], None)

    def save(self, draft: Draft, file: str, *, replace: bool) -> SavedFile:
        """Write the edit of `file`. `replace` settles a clash in the panel's favour."""
        text, name = draft.edits[file], os.path.basename(file)
        if not draft.is_on_disk(file) or is_shipped(file):
            reason = "is installed with a package" if draft.is_on_disk(file) else "has no file"
            copy = self._write_copy(file, text, Path.cwd())
            return SavedFile(copy, f"Saved as {copy}, since {name} {reason}.")
        if self.clashes(draft, file) and not replace:
            copy = self._write_copy(file, text, Path(file).parent)
            return SavedFile(copy, f"Saved as {copy}. {name} is left as it is on disk.")
        if storage.is_read_only(file):
            copy = self._write_copy(file, text, Path.cwd())
            return SavedFile(copy, f"Saved as {copy}, since {name} is read-only.")
        words = f"Saved {file}."
        if self.clashes(draft, file):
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
