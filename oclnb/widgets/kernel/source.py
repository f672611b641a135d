"""The source area: a choice of file, and its listing or its editor."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import ipywidgets

from oclnb import display
from oclnb.opencl.programs import Discovery, Message
from oclnb.widgets.controls import HtmlView, column, control, row, set_visible
from oclnb.widgets.kernel.files import short_names
from oclnb.widgets.kernel.listing import MAX_LINES, MAX_PINS, gutter, listing

if TYPE_CHECKING:
    from oclnb.widgets.kernel.panel import KernelPanel

_SPARE_ROWS = 20


class SourceArea:
    def __init__(self, panel: KernelPanel) -> None:
        self._found: Discovery | None = None
        self._edited: Collection[str] = ()
        self._messages: Sequence[Message] = ()
        self._panel = panel
        self._filling = False
        self._editing = ""

        self.file_choice = control(ipywidgets.Dropdown, "Source")
        self.mode = ipywidgets.ToggleButtons(
            options=["View", "Edit", "Hide"], style={"button_width": "auto"}
        ).add_class("oclnb-modes")
        self.reset_button = panel.button(
            "Reset", lambda: panel.reset(self.file), tooltip="Drop the edits to this file"
        )
        self.save_button = panel.button(
            "Save a copy", panel.save_source, tooltip="Write this text to a new file"
        )
        self.listing = ipywidgets.HTML()
        self.editor = ipywidgets.Textarea(
            continuous_update=False, layout={"width": "auto", "flex": "1 1 0"}
        )
        self._elsewhere = HtmlView(max_height="8em")
        self.frame = ipywidgets.HBox([self.listing, self.editor]).add_class("oclnb-source")
        toolbar = row(self.file_choice, self.mode, self.reset_button, self.save_button)
        self.widget = column(toolbar, self.frame, self._elsewhere)

        panel.watch(lambda: panel.edit(self.editor.value, self._editing), self.editor)
        # Looking around is no action: the error of the last build must stay.
        for chooser in (self.file_choice, self.mode):
            chooser.observe(lambda change: self._draw(), "value")

    @property
    def file(self) -> str:
        return self.file_choice.value

    def show(
        self,
        found: Discovery,
        edited: Collection[str],
        messages: Sequence[Message],
        turn_to: str | None = None,
    ) -> None:
        self._found, self._edited, self._messages = found, edited, messages
        wanted = next(file for file in (turn_to, self.file, *found.files) if file in found.files)
        counts = Counter(message.file for message in messages)
        options = []
        for file, name in short_names(found.files).items():
            label = f"{name} (edited)" if file in edited else name
            options.append((f"{label} ⚠ {counts[file]}" if file in counts else label, file))
        self._filling = True
        try:
            with self.file_choice.hold_sync():
                self.file_choice.options = tuple(options)
                self.file_choice.value = wanted
        finally:
            self._filling = False
        self._draw()

    def _draw(self) -> None:
        if self._found is None or self._filling:
            return
        file, mode, files = self.file, self.mode.value, self._found.files
        text = files[file]
        here = [message for message in self._messages if message.file == file]
        if mode == "Edit":
            rows = min(text.count("\n") + _SPARE_ROWS, MAX_LINES)
            with self._panel.quietly():
                self._editing, self.editor.value, self.editor.rows = file, text, rows
            self.listing.value = gutter(rows, here)
        elif mode == "View":
            self.listing.value = listing(text, self._found.inactive[file], here)
        self.listing.layout.flex = "0 0 auto" if mode == "Edit" else "1 1 0"
        # Messages that the listing cannot show go below it.
        pinned = files if mode == "View" else ()
        rest = [m for m in self._messages if m.file not in pinned and m.severity != "note"]
        lines = [f"{m.place} {m.severity}: {m.text}".strip() for m in rest[:MAX_PINS]]
        tone: display.Tone = "bad" if any(m.severity == "error" for m in rest) else "warning"
        repeats_error = self._panel.error is not None
        self._elsewhere.show(
            display.note("\n".join(lines), tone) if lines and not repeats_error else None
        )
        set_visible(self.editor, mode == "Edit")
        set_visible(self.frame, mode != "Hide")
        set_visible(self.reset_button, file in self._edited)
        set_visible(self.save_button, file in self._edited or mode == "Edit")
