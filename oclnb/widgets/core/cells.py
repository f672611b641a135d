"""A panel's place in its notebook, which outlasts the panel when its cell is run again."""

from __future__ import annotations

import os
import weakref
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from IPython.core.getipython import get_ipython

from oclnb import storage
from oclnb.errors import InputError
from oclnb.opencl.folders import fingerprint
from oclnb.widgets.editor.drafts import draft_folder

if TYPE_CHECKING:
    from oclnb.widgets.core.panel import Panel

VERSION = 1


class Slot(NamedTuple):
    """The cell that made a panel, and which of that cell's panels it is."""

    cell: str
    name: str

    def part(self, kind: str) -> Slot:
        """The slot of a panel within this one."""
        return Slot(self.cell, f"{self.name}/{kind}")


occupants: weakref.WeakValueDictionary[Slot, Panel[Any, Any]] = weakref.WeakValueDictionary()
_made: dict[str, Counter[str]] = {}  # By class, under the id of the request to run the cell.


def running_cell_id() -> str:
    """The id of the cell that is running. Empty if none is, or if the front end gives no ids."""
    return _request().get("metadata", {}).get("cellId") or ""


def _request() -> Mapping[str, Any]:
    shell: Any = get_ipython()
    return shell.get_parent() if hasattr(shell, "get_parent") else {}


def next_slot(kind: str) -> Slot | None:
    """The slot for a new panel of the class called `kind`; None unless a cell is running."""
    shell: Any = get_ipython()
    request = _request()
    if not (code := request.get("content", {}).get("code")):
        return None
    if _before_cell not in shell.events.callbacks["pre_run_cell"]:
        shell.events.register("pre_run_cell", _before_cell)
    run = request["header"]["msg_id"]
    if run not in _made:
        _made.clear()
    counts = _made.setdefault(run, Counter())
    counts[kind] += 1
    # Where a front end does not name its cells, the same text is the same cell.
    return Slot(running_cell_id() or code, f"{kind} {counts[kind]}")


def _before_cell(info: Any) -> None:
    """Running a cell again takes its panels off the page, and with them their Stop buttons."""
    for slot, panel in list(occupants.items()):
        if slot.cell == (info.cell_id or info.raw_cell):
            panel.stop()


class _Kept(msgspec.Struct):
    given: Any
    chosen: Any


class ChoiceStore:
    """Keeps on disk what was chosen by hand in a slot's panel, for the next panel there.

    Choices are JSON values by name, and None stands for one that is absent. A choice comes back
    only while the cell still gives what it gave then, so that a change to the cell wins.

    Args:
        slot: the panel's.
        given: its choices as the cell made them.
    """

    def __init__(self, slot: Slot, given: Mapping[str, Any]) -> None:
        # JupyterLab and Voilà name the notebook in these variables.
        notebook = [os.environ.get(name) for name in ("JPY_SESSION_NAME", "SCRIPT_NAME")]
        name = fingerprint(os.getcwd(), notebook, *slot)
        self._path = draft_folder().absolute() / "choices" / f"{name}.json"
        self.given = dict(given)
        self._last: Mapping[str, Any] | None = None
        self._kept: dict[str, _Kept] = {}
        with suppress(InputError, msgspec.ValidationError):  # Then the cell's own choices stand.
            stored = storage.load_json(self._path, "choices", VERSION).get("choices")
            kept = msgspec.convert(stored, dict[str, _Kept])
            self._kept = {
                name: each for name, each in kept.items() if each.given == given.get(name)
            }

    @property
    def chosen(self) -> dict[str, Any]:
        """The choices that a hand has changed."""
        return {name: each.chosen for name, each in self._kept.items()}

    def note(self, now: Mapping[str, Any], *, by_hand: bool) -> None:
        """Keep what a hand has changed since the last call, and forget what code has."""
        last, self._last = self._last, now
        if last is None:
            return
        kept = dict(self._kept)
        for name in now.keys() | last.keys():
            if now.get(name) == last.get(name):
                continue
            kept.pop(name, None)
            if by_hand and now.get(name) != self.given.get(name):
                kept[name] = _Kept(self.given.get(name), now.get(name))
        if kept != self._kept:
            self._store(kept)

    def forget(self) -> None:
        self._store({})

    def _store(self, kept: dict[str, _Kept]) -> None:
        self._kept = kept
        with suppress(InputError, OSError):  # The editor says so if this folder cannot be written.
            if kept:
                storage.make_private(self._path.parent)
                content = {"choices": msgspec.to_builtins(kept)}
                storage.save_json(self._path, "choices", VERSION, content)
            else:
                self._path.unlink(missing_ok=True)
