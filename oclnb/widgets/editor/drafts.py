"""Drafts: typed text that is kept on disk until it is saved or discarded."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import time
import uuid
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from oclnb import storage
from oclnb.errors import InputError
from oclnb.opencl.folders import fingerprint

VERSION = 1


def draft_folder() -> Path:
    """The folder that OCLNB_DRAFT_DIR names, or else one in the user's data folder."""
    if named := os.environ.get("OCLNB_DRAFT_DIR"):
        return Path(named)
    folder = platformdirs.user_data_path("oclnb") / "drafts"
    with contextlib.suppress(OSError):  # Writing a draft reports it.
        storage.make_private(folder)
    return folder


@dataclass(frozen=True)
class StoredDraft:
    """A text that was typed and not saved.

    Attributes:
        document: the full path of the file that it is a version of.
        text: what was typed.
        base: the text from which the typing started.
        time: of the last key, in seconds since 1970.
        path: the draft's own file.
        cell: the id of the notebook's cell whose panel it was typed in, if that is known.
    """

    document: str
    text: str = field(repr=False)
    base: str = field(repr=False)
    time: float
    path: Path = field(repr=False)
    cell: str = field(default="", repr=False)

    @classmethod
    def load(cls, path: Path) -> StoredDraft:
        """Read the draft at `path`. A damaged or later one raises `InputError`."""
        content = storage.load_json(path, "draft", VERSION)
        kinds = {"document": str, "text": str, "base": str, "time": (int, float)}
        for name, kind in kinds.items():
            if not isinstance(content.get(name), kind):  # type: ignore[arg-type]
                raise InputError(f"is a draft without a proper {name!r}", path)
        if not 0 <= content["time"] < 1e11:
            raise InputError("is a draft without a proper 'time'", path)
        cell = str(content.get("cell") or "")
        return cls(path=path, cell=cell, **{name: content[name] for name in kinds})

    def write(self) -> None:
        """Put the draft on disk."""
        try:
            storage.make_private(self.path.parent)
        except OSError as error:
            raise InputError(f"cannot hold drafts: {error.strerror}", self.path.parent) from None
        content = dataclasses.asdict(self)
        del content["path"]
        storage.save_json(self.path, "draft", VERSION, content)

    def delete(self) -> None:
        """Take the draft off the disk, unless its panel has since written a newer one there."""
        try:
            if self.path.exists() and self.load(self.path) == self:
                self.path.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"cannot be deleted: {error.strerror}", self.path) from None


class DraftStore:
    """One panel's way to the drafts. It writes files of its own, so panels cannot collide."""

    def __init__(self, cell: str = "") -> None:
        self.cell = cell
        self._folder = draft_folder().absolute()
        self._current: dict[str, StoredDraft] = {}
        self._released: list[StoredDraft] = []

    def keep(self, document: str, text: str, base: str) -> None:
        """Write what is being typed, in place of this panel's last draft of the document."""
        current = self._current.get(document)
        path = current.path if current else self._new_path(document)
        draft = StoredDraft(document, text, base, time.time(), path, self.cell)
        self._current[document] = draft
        draft.write()
        for earlier in list(self._released):
            if (earlier.document, earlier.text) == (document, text):  # Reset was undone.
                self._released.remove(earlier)
                earlier.delete()

    def add(self, document: str, text: str, base: str) -> None:
        """Write a draft that no panel is working on."""
        StoredDraft(document, text, base, time.time(), self._new_path(document), self.cell).write()

    def release(self, document: str, unless: str | None = None) -> None:
        """Leave this panel's draft as it is from now on, `unless` that is its text."""
        draft = self._current.get(document)
        if draft is not None and draft.text != unless:
            self._released.append(self._current.pop(document))
            if not draft.path.exists():  # Another panel has restored it, and may have moved on.
                draft.write()

    def others(self, document: str) -> tuple[list[StoredDraft], list[InputError]]:
        """The document's drafts but for this panel's current one, and why any cannot be read."""
        current = self._current.get(document)
        drafts, faults = [], []
        for path in (self._folder / fingerprint(document)).glob("*.json"):
            try:
                if current is None or path != current.path:
                    drafts.append(StoredDraft.load(path))
            except InputError as error:
                faults.append(error)
        return drafts, faults

    def _new_path(self, document: str) -> Path:
        return self._folder / fingerprint(document) / f"{uuid.uuid4().hex}.json"
