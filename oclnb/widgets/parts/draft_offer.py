"""The line under an editor that offers drafts back."""

from __future__ import annotations

import difflib
import functools
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import ipywidgets

from oclnb import display
from oclnb.errors import InputError
from oclnb.widgets.core.cells import running_cell_id
from oclnb.widgets.core.controls import HtmlView, column, row, set_visible
from oclnb.widgets.core.panel import Panel
from oclnb.widgets.editor.drafts import DraftStore, StoredDraft
from oclnb.widgets.editor.editor import FOCUSES_EDITOR

_DOUBLE_CLICK_S = 0.5
_PREVIEW_LINES = 200


class OpenDocument(NamedTuple):
    """A document of a panel: what the panel calls it, its text there, and its text as saved."""

    document: str
    name: str
    text: str
    saved: str | None


class DraftOffer:
    """Keeps a panel's drafts, and offers those that it is not working on.

    Args:
        panel: shows what the buttons raise.
        restore: puts a draft's text into the editor.
    """

    def __init__(self, panel: Panel[Any, Any], restore: Callable[[StoredDraft], object]) -> None:
        self._offered: list[StoredDraft] = []
        self._within: dict[StoredDraft, list[StoredDraft]] = {}
        self._store = DraftStore(running_cell_id())
        self._restore = restore
        self._documents: list[OpenDocument] = []
        self._last_click = -_DOUBLE_CLICK_S
        self._write_fault = ""
        self.restore_button = panel.button(
            "Restore draft",
            lambda: self._clicked(self.restore),
            tooltip="Put this draft into the editor. Nothing is run",
        ).add_class(FOCUSES_EDITOR)
        self.discard_button = panel.button(
            "Discard", lambda: self._clicked(self.discard), tooltip="Delete this draft"
        )
        self.discard_all_button = panel.button(
            "Discard all", lambda: self._clicked(self.discard_all), tooltip="Delete these drafts"
        )
        self.choice = ipywidgets.Dropdown(layout={"width": "8em", "flex": "1 1 8em"})
        self._row = row(
            self.restore_button, self.discard_button, self.choice, self.discard_all_button
        )
        self._row.add_class("oclnb-offer")
        self.preview, self._faults = HtmlView(), HtmlView()
        self.choice.observe(lambda change: self.preview.show(_preview(change.new)), "value")
        self.widget = column(self._row, self.preview, self._faults)

    @property
    def drafts(self) -> list[StoredDraft]:
        """Those on offer now, the newest first."""
        self.look_again()
        return self._offered

    def keep(self, document: str, text: str, base: str) -> None:
        """Write a draft of what is being typed. If that fails, the user is told, and types on."""
        self._write_fault = ""
        with self._reporting():
            self._store.keep(document, text, base)

    def rescue(self, document: str, text: str) -> None:
        """Offer a text that the browser has kept."""
        offered = {draft.text for draft in self.drafts}
        for each in self._documents:
            if each.document == document and text != each.text and text not in offered:
                with self._reporting():
                    self._store.add(document, text, each.saved or each.text)
        self.look_again()

    def restore(self, draft: StoredDraft | None = None) -> None:
        """Go on with `draft`, by default the chosen one. What was typed here becomes an offer."""
        draft = draft or self._chosen()
        self._store.release(draft.document)
        self._restore(draft)
        self._store.keep(draft.document, draft.text, draft.base)
        self.discard(draft)

    def discard(self, draft: StoredDraft | None = None) -> None:
        """Delete `draft`, by default the chosen one, with the earlier ones that it contains."""
        draft = draft or self._chosen()
        for each in (draft, *self._within.get(draft, ())):
            each.delete()
        self.look_again()

    def discard_all(self) -> None:
        """Delete all the drafts on offer."""
        for draft in self._offered:
            self.discard(draft)

    def forget(self, document: str, text: str) -> None:
        """Delete earlier drafts that hold `text`, which has been carried on or kept elsewhere."""
        for draft in self._store.others(document)[0]:
            if draft.text == text:
                draft.delete()

    def look_again(self) -> None:
        self.show(self._documents)

    def show(self, documents: Iterable[OpenDocument]) -> None:
        """Look for drafts of `documents`, whose texts are now as given."""
        self._documents = list(documents)
        labels, faults = {}, []
        for each in self._documents:
            with self._reporting():
                self._store.release(each.document, None if each.text == each.saved else each.text)
            drafts, unreadable = self._store.others(each.document)
            faults += [f"A draft was left out. {error}" for error in unreadable]
            for draft in drafts:
                if draft.text == each.saved:
                    with suppress(InputError):
                        draft.delete()
                elif draft.text != each.text and _belongs(draft, each, self._store.cell):
                    labels[draft] = _label(draft, each.name)
        self._within = _without_repeats(labels)
        self._offered = list(self._within)
        told_apart = _numbered_if_alike([labels[draft] for draft in self._offered])
        options = tuple(zip(told_apart, self._offered, strict=True))
        if options != self.choice.options:
            self.choice.options = options
            self.choice.index = 0 if options else None
        set_visible(self._row, bool(options))
        set_visible(self.discard_all_button, len(options) > 1)
        words = "\n".join([self._write_fault, *faults]).strip()
        self._faults.show(display.note(words, "warning") if words else None)

    def _chosen(self) -> StoredDraft:
        if not self._offered:
            raise InputError("there is no draft")
        return self.choice.value

    def _clicked(self, action: Callable[[], object]) -> None:
        """The second half of a double click would hit the next draft."""
        if time.monotonic() - self._last_click >= _DOUBLE_CLICK_S:
            action()
            self._last_click = time.monotonic()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._write_fault = f"No draft of your typing is kept. {error}"


def _belongs(draft: StoredDraft, document: OpenDocument, cell: str) -> bool:
    """All of a folder's nameless sources, such as <cell>, share drafts.

    One that began from another text is offered only in its own cell, for a kernel of the same name.
    """
    if not os.path.basename(draft.document).startswith("<") or draft.base == document.saved:
        return True
    if cell and draft.cell not in ("", cell):
        return False
    theirs, ours = (
        set(re.findall(r"\bvoid\s+(\w+)", text))
        for text in (draft.base + draft.text, document.text)
    )
    return bool(theirs & ours)


def _without_repeats(drafts: Iterable[StoredDraft]) -> dict[StoredDraft, list[StoredDraft]]:
    """The drafts to offer, the newest first, each with the earlier ones that it contains."""
    kept: dict[StoredDraft, list[StoredDraft]] = {}
    for draft in sorted(drafts, key=lambda draft: -draft.time):
        if later := next((each for each in kept if _contains(each, draft)), None):
            kept[later].append(draft)
        else:
            kept[draft] = []
    return kept


def _contains(later: StoredDraft, earlier: StoredDraft) -> bool:
    """Whether `later` has the same text, or makes all the same changes and more."""
    if later.document != earlier.document:
        return False
    if later.text == earlier.text:
        return True
    theirs = _changed_lines(earlier)
    return bool(theirs) and later.base == earlier.base and theirs < _changed_lines(later)


@functools.lru_cache(maxsize=64)
def _changed_lines(draft: StoredDraft) -> frozenset[tuple[int, int, str | None]]:
    """Each line that is put in or taken out (None), by its place in the base and in its run."""
    lines = draft.text.split("\n")
    changes: set[tuple[int, int, str | None]] = set()
    matcher = difflib.SequenceMatcher(None, draft.base.split("\n"), lines)
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if kind != "equal":
            changes |= {(place, 0, None) for place in range(old_start, old_end)}
            changes |= {(old_start, n, line) for n, line in enumerate(lines[new_start:new_end])}
    return frozenset(changes)


def _preview(draft: StoredDraft | None) -> display.Html | None:
    if draft is None:
        return None
    lines = list(difflib.unified_diff(draft.base.split("\n"), draft.text.split("\n"), n=1))[2:]
    more = ["…"] if len(lines) > _PREVIEW_LINES else []
    block = display.code_block("\n".join(line.rstrip() for line in lines[:_PREVIEW_LINES] + more))
    summary = '<summary style="cursor:pointer">What this draft changes</summary>'
    return display.Html(f"<details>{summary}{block}</details>")


def _numbered_if_alike(labels: list[str]) -> Iterator[str]:
    """The newest comes first. The mark stands in front, since a narrow menu cuts off the end."""
    for index, label in enumerate(labels):
        newer = labels[:index].count(label)
        if labels.count(label) == 1:
            yield label
        else:
            yield f"Earlier ({newer}): {label}" if newer else f"Latest: {label}"


def _label(draft: StoredDraft, name: str) -> str:
    changes = difflib.SequenceMatcher(None, draft.base.split("\n"), draft.text.split("\n"))
    lines = sum(
        max(old_end - old_start, new_end - new_start)
        for kind, old_start, old_end, new_start, new_end in changes.get_opcodes()
        if kind != "equal"
    )
    when = time.strftime("%d %b %H:%M", time.localtime(draft.time))
    return f"{name}, {when}, {display.format_count(lines, 'line')} changed"
