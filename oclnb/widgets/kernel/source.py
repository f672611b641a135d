"""The source area: a choice of file, its editor, and what keeps the typing safe."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

import ipywidgets

from oclnb import display
from oclnb.opencl.programs import Discovery, Message
from oclnb.opencl.programs.draft import Draft
from oclnb.widgets.core.controls import HtmlView, column, row, set_visible
from oclnb.widgets.editor import Editor, LineMessage, StoredDraft, Typing
from oclnb.widgets.editor.editor import FOCUSES_EDITOR, MAX_MESSAGES, height_for
from oclnb.widgets.editor.offer import DraftOffer, OpenDocument
from oclnb.widgets.kernel.files import short_names
from oclnb.widgets.kernel.saving import FileSaver

if TYPE_CHECKING:
    from oclnb.widgets.kernel.panel import KernelPanel


class SourceArea:
    """`toolbar` goes above `widget`. Nothing in it comes, goes or changes its size."""

    def __init__(
        self,
        panel: KernelPanel,
        draft: Draft,
        found: Discovery,
        take_typing: Callable[[Typing], object],
    ) -> None:
        self._panel, self._take_typing = panel, take_typing
        self._draft, self._found = draft, found
        self._messages: Sequence[Message] = ()
        self._outdated: Sequence[LineMessage] = ()
        self._is_typing = False
        self._folder = Path.cwd()
        self._files_by_document: dict[str, str] = {}
        self._filling = False
        self.saver = FileSaver()

        self.file_choice = ipywidgets.Dropdown(
            layout={"width": "9em", "flex": "1 1 9em", "max_width": "22em"}
        ).add_class("oclnb-files")
        self.save_button = panel.button("Save", panel.save, tooltip="Save this file (Ctrl+S)")
        self.copy_button = panel.button(
            "Save a copy", panel.save_source, tooltip="Write this text to a new file"
        )
        self.reset_button = panel.button(
            "Reset",
            lambda: panel.reset(self.file),
            tooltip="Go back to the saved text. Ctrl+Z undoes this",
        ).add_class(FOCUSES_EDITOR)
        self.toolbar = row(self.file_choice, self.save_button, self.copy_button, self.reset_button)
        self.editor = Editor(height=height_for(max(found.files.values(), key=len), most_lines=20))
        self.offer = DraftOffer(panel, self._restore)
        self.replace_button = panel.button(
            "Save over it",
            lambda: panel.save(replace=True),
            tooltip="The version on disk is kept under another name",
        )
        self._clash, self._elsewhere = HtmlView(), HtmlView(max_height="8em")
        below = self.offer.widget, self._clash, self.replace_button, self._elsewhere
        self.replace_button.layout.align_self = "flex-start"
        self.widget = column(self.editor, *below)

        self.editor.on_typing(take_typing)
        self.editor.on_rescue(lambda typing: self.offer.rescue(typing.document, typing.text))
        self.editor.on_save(panel.guarded(panel.save))
        # Looking around is no action: the error of the last build must stay.
        self.file_choice.observe(lambda change: self._draw(), "value")

    @property
    def file(self) -> str:
        return self.file_choice.value

    def show(
        self,
        draft: Draft,
        found: Discovery,
        messages: Sequence[Message],
        turn_to: str | None = None,
    ) -> None:
        self._draft, self._found, self._messages = draft, found, messages
        wanted = next(file for file in (turn_to, self.file, *found.files) if file in found.files)
        counts = Counter(message.file for message in messages)
        options, documents = [], []
        for file, name in short_names(found.files).items():
            is_edited = file in draft.edits
            label = f"{name} (edited)" if is_edited else name
            options.append((f"{label} ⚠ {counts[file]}" if file in counts else label, file))
            saved = draft.saved_text(file) if is_edited else found.files[file]
            self.saver.follow(file, saved, is_edited=is_edited)
            documents.append(OpenDocument(self._document(file), name, found.files[file], saved))
            self._files_by_document[self._document(file)] = file
        self._filling = True
        try:
            with self.file_choice.hold_sync():
                if self.file_choice.options != tuple(options):
                    self.file_choice.options = tuple(options)
                self.file_choice.value = wanted
        finally:
            self._filling = False
        self.offer.show(documents)
        self._draw()

    def _document(self, file: str) -> str:
        """A source without a file is known by its name and the notebook's folder."""
        return os.path.join(self._folder, file)

    @contextmanager
    def keeping(self, typing: Typing) -> Iterator[str]:
        """Write a draft of `typing`, and give its file to a block that takes the text up."""
        file = self._files_by_document[typing.document]
        if typing.overtakes and file not in self._draft.edits:
            self.saver.step_back(file)
        self.offer.keep(typing.document, typing.text, self.saver.bases[file])
        # A compiler's messages stay in sight while they are being mended.
        found_again = {problem.text for problem in self._found.problems}
        if typing.document == self.editor.document:
            self._outdated = [each for each in self.editor.messages if each.text not in found_again]
        self._is_typing = True
        try:
            yield file
        finally:
            self._outdated, self._is_typing = (), False

    def _restore(self, draft: StoredDraft) -> None:
        file = self._files_by_document[draft.document]
        self.file_choice.value = file  # First, so that the draft is a step in its undo history.
        lines = zip_longest(self.editor.text.split("\n"), draft.text.split("\n"))
        first_change = next((n for n, (old, new) in enumerate(lines, 1) if old != new), 1)
        self.saver.bases[file] = draft.base
        self._take_typing(Typing(draft.document, draft.text))
        self.editor.scroll_to(first_change)

    def _draw(self) -> None:
        if self._filling:
            return
        file, files, editor = self.file, self._found.files, self.editor
        here = [
            LineMessage(m.line or 1, m.severity, m.text) for m in self._messages if m.file == file
        ]
        are_new = not set(here) <= set(editor.messages) or editor.document != self._document(file)
        with editor.updating():
            editor.show(files[file], self._document(file), map(self._document, files))
            editor.dimmed = set(self._found.inactive[file])
            editor.messages = [*here, *self._outdated]
            if here and are_new and not self._is_typing:
                editor.scroll_to(min(here, key=lambda message: message.severity != "error").line)
        self._draw_unplaced_messages()
        self._draw_clash()

    def _draw_unplaced_messages(self) -> None:
        rest = [
            m for m in self._messages if m.file not in self._found.files and m.severity != "note"
        ]
        lines = [f"{m.place} {m.severity}: {m.text}".strip() for m in rest[:MAX_MESSAGES]]
        tone: display.Tone = "bad" if any(m.severity == "error" for m in rest) else "warning"
        repeats_error = self._panel.error is not None
        self._elsewhere.show(
            display.note("\n".join(lines), tone) if lines and not repeats_error else None
        )

    def _draw_clash(self) -> None:
        clashes = self.saver.clashes(self._draft, self.file)
        words = (
            f"{os.path.basename(self.file)} has changed both on disk and here. Your text is the "
            "one that is built. Save keeps both, and Reset shows the one on disk."
        )
        self._clash.show(display.note(words, "warning") if clashes else None)
        set_visible(self.replace_button, clashes)
