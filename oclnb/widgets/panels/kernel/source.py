"""The source area: a choice of file, its editor, and the marks that tools put on its lines."""

from __future__ import annotations

import difflib
import os
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import ipywidgets

from oclnb import display
from oclnb.opencl.programs import Message
from oclnb.profiling import Place
from oclnb.widgets.core.controls import HtmlView, column, row, set_visible
from oclnb.widgets.core.kernel import EditedKernel
from oclnb.widgets.editor import Editor, LineMessage
from oclnb.widgets.editor.editor import FOCUSES_EDITOR, MAX_MESSAGES, height_for
from oclnb.widgets.panels.kernel.saving import is_shipped
from oclnb.widgets.parts.document import DraftedEditor
from oclnb.widgets.parts.draft_offer import OpenDocument
from oclnb.widgets.parts.source_view import costs_in

if TYPE_CHECKING:
    from oclnb.widgets.panels.kernel.panel import KernelPanel


class SourceArea:
    """`toolbar` goes above `widget`. Nothing in it comes, goes or changes its size."""

    def __init__(self, panel: KernelPanel) -> None:
        self._panel = panel
        self._folder = Path.cwd()
        self._files_by_document: dict[str, str] = {}
        self._documents: dict[str, OpenDocument] = {}
        self.file_choice = ipywidgets.Dropdown(
            layout={"width": "9em", "flex": "1 1 9em", "max_width": "22em"}
        ).add_class("oclnb-files")
        panel.watch(lambda: panel.show_file(self.file_choice.value), self.file_choice)
        self.save_action: Callable[[], object] = panel.save
        """What Save and Ctrl+S do."""
        self.save_button = panel.button(
            "Save", lambda: self.save_action(), tooltip="Save this file (Ctrl+S)"
        )
        self.copy_button = panel.button(
            "Save a copy", panel.save_source, tooltip="Write this text to a new file"
        )
        self.reset_button = panel.button(
            "Reset",
            lambda: panel.reset(self.file),
            tooltip="Go back to the saved text. Ctrl+Z undoes this",
        ).add_class(FOCUSES_EDITOR)
        self.toolbar = row(self.file_choice, self.save_button, self.copy_button, self.reset_button)
        longest = max(panel.kernel.found.files.values(), key=len)
        self.editor = Editor(height=height_for(longest, most_lines=20))
        self.drafts = DraftedEditor(panel, self.editor, self._take_typing)
        self.editor.on_save(panel.handler(lambda: self.save_action()))
        self.editor.observe(self._cursor_moved, "chosen_line")
        self.replace_button = panel.button(
            "Save over it",
            lambda: panel.save(replace=True),
            tooltip="The version on disk is kept under another name",
        )
        self.replace_button.layout.align_self = "flex-start"
        self._clash, self._elsewhere = HtmlView(), HtmlView(max_height="8em")
        self._new_file = HtmlView()
        below = self.drafts.offer.widget, self._clash, self.replace_button, self._elsewhere
        self.widget = column(self.editor, self._new_file, *below)

    @property
    def file(self) -> str:
        """The file on show: that of the bench's cursor, or else the main one."""
        cursor, kernel = self._panel.bench.cursor, self._panel.kernel
        return cursor.file if cursor and cursor.file in kernel.found.files else kernel.find(None)

    def clashes(self, kernel: EditedKernel, file: str) -> bool:
        """Whether one of the user's files has changed both on disk and in the panel."""
        if file not in kernel.edits or not kernel.is_on_disk(file) or is_shipped(file):
            return False
        document = self._documents[file].document
        return self.drafts.clashes(document, kernel.edits[file], kernel.saved_text(file))

    def render(self, kernel: EditedKernel, messages: Sequence[Message], *, failed: bool) -> None:
        """If the build has `failed`, its error repeats the messages that have no line."""
        panel, editor, file = self._panel, self.editor, self.file
        if panel.is_new("documents", kernel):
            self._documents = {each: self._open(kernel, each) for each in kernel.names}
        counts = Counter(message.file for message in messages)
        options = []
        for each, name in kernel.names.items():
            label = f"{name} (edited)" if each in kernel.edits else name
            options.append((f"{label} ⚠ {counts[each]}" if each in counts else label, each))
        panel.put(self.file_choice, file, options)

        marks, cursor = panel.bench.current_marks(), panel.bench.cursor
        costs = next((each.costs for each in reversed(marks) if each.costs), {})
        here = [LineMessage(m.line or 1, m.severity, m.text) for m in messages if m.file == file]
        documents = list(self._documents.values())
        with editor.updating():
            self.drafts.show(documents, self._documents[file], here, is_judged=bool(marks))
            editor.dimmed = set(kernel.found.inactive[file])
            editor.set_trait("costs", costs_in(file, costs))
            # A tool never moves the typist's own cursor.
            lit = next((m.current or cursor for m in reversed(marks) if m.current or m.costs), None)
            editor.highlighted = {lit.line} if lit and lit.line and lit.file == file else set()

        rest = [m for m in messages if m.file not in kernel.names and m.severity != "note"]
        lines = [f"{m.place} {m.severity}: {m.text}".strip() for m in rest[:MAX_MESSAGES]]
        tone: display.Tone = "bad" if any(m.severity == "error" for m in rest) else "warning"
        self._elsewhere.show(display.note("\n".join(lines), tone) if lines and not failed else None)
        if panel.is_new("new file", is_new := kernel.is_new_file(file), file):
            self._new_file.show(_about_new_file(Path(file)) if is_new else None)
        if panel.is_new("clash", kernel, file):
            clashes = self.clashes(kernel, file)
            words = (
                f"{os.path.basename(file)} has changed both on disk and here. Your text is the "
                "one that is built. Save keeps both, and Reset shows the one on disk."
            )
            self._clash.show(display.note(words, "warning") if clashes else None)
            set_visible(self.replace_button, clashes)

    def _open(self, kernel: EditedKernel, file: str) -> OpenDocument:
        # A source without a file is known by its name and the notebook's folder.
        document, is_edited = os.path.join(self._folder, file), file in kernel.edits
        saved = kernel.saved_text(file) if is_edited else kernel.found.files[file]
        self.drafts.note_saved(document, saved or "", is_edited=is_edited)
        self._files_by_document[document] = file
        return OpenDocument(document, kernel.names[file], kernel.found.files[file], saved)

    def _take_typing(self, document: str, text: str) -> None:
        file = self._files_by_document[document]
        if file != self.file:
            self._panel.bench.point_at(Place(file, 0))
        self._panel.bench.edit(lambda kernel: kernel.with_edit(file, text))

    def _cursor_moved(self, change: object) -> None:
        if line := self.editor.chosen_line:
            self._panel.bench.point_at(Place(self.file, line))


def _about_new_file(file: Path) -> display.Html:
    """An empty editor must not hide a mistyped name."""
    words = f"There is no {file} yet. Save makes it."
    names = [each.name for each in file.parent.glob("*.cl")]
    if alike := difflib.get_close_matches(file.name, names, n=1, cutoff=0.8):
        return display.note(f"{words} Did you mean {alike[0]}?", "warning")
    return display.note(words)
