"""The line under an editor that offers drafts back."""

from __future__ import annotations

import difflib
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import ipywidgets

from oclnb import display
from oclnb.errors import InputError
from oclnb.widgets.core.controls import HtmlView, column, row, set_visible
from oclnb.widgets.core.panel import Panel
from oclnb.widgets.editor.drafts import DraftStore, StoredDraft
from oclnb.widgets.editor.editor import FOCUSES_EDITOR

_DOUBLE_CLICK_S = 0.5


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
        self._store = DraftStore()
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
        self.choice = ipywidgets.Dropdown(layout={"width": "8em", "flex": "1 1 8em"})
        self._row = row(self.restore_button, self.discard_button, self.choice)
        self._row.add_class("oclnb-offer")
        self._faults = HtmlView()
        self.widget = column(self._row, self._faults)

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
        draft.delete()
        self.look_again()

    def discard(self, draft: StoredDraft | None = None) -> None:
        """Delete `draft`, by default the chosen one."""
        (draft or self._chosen()).delete()
        self.look_again()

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
                elif draft.text != each.text and _belongs(draft, each):
                    labels[draft] = _label(draft, each.name)
        self._offered = sorted(labels, key=lambda draft: -draft.time)
        options = tuple((labels[draft], draft) for draft in self._offered)
        if options != self.choice.options:
            self.choice.options = options
            self.choice.index = 0 if options else None
        set_visible(self._row, bool(options))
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


def _belongs(draft: StoredDraft, document: OpenDocument) -> bool:
    """All of a folder's nameless sources, such as <cell>, share drafts. Kernel names part them."""
    if not os.path.basename(draft.document).startswith("<") or draft.base == document.saved:
        return True
    theirs, ours = (
        set(re.findall(r"\bvoid\s+(\w+)", text))
        for text in (draft.base + draft.text, document.text)
    )
    return bool(theirs & ours)


def _label(draft: StoredDraft, name: str) -> str:
    changes = difflib.SequenceMatcher(None, draft.base.split("\n"), draft.text.split("\n"))
    lines = sum(
        max(old_end - old_start, new_end - new_start)
        for kind, old_start, old_end, new_start, new_end in changes.get_opcodes()
        if kind != "equal"
    )
    when = time.strftime("%d %b %H:%M", time.localtime(draft.time))
    return f"{name}, {when}, {display.format_count(lines, 'line')} changed"
