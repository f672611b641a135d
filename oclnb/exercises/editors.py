"""The editor of an exercise: a `KernelPanel`'s for a kernel, and a look-alike for Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import ipywidgets

from oclnb.opencl import Runtime
from oclnb.opencl.programs import Message
from oclnb.widgets.controls import dispose
from oclnb.widgets.kernel import KernelPanel
from oclnb.widgets.kernel.listing import MAX_LINES, gutter

_SPARE_ROWS = 20


class KernelEditor:
    """Only the source is shown, since the check chooses the defines and options."""

    def __init__(self, rt: Runtime, file: str, text: str, edited: Callable[[], object]) -> None:
        self._panel = KernelPanel(rt, source=text, name=file, build=False)
        self._panel.on_change(lambda panel: edited())
        area = self._panel.source_area
        area.mode.value = "Edit"
        self.textarea, self.widget = area.editor, area.frame

    @property
    def text(self) -> str:
        return self._panel.text()

    def set_text(self, text: str) -> None:
        self._panel.edit(text)

    def pin(self, messages: Sequence[Message]) -> None:
        self._panel.pin(messages)

    def close(self) -> None:
        self._panel.close()


class PythonEditor:
    def __init__(self, text: str, edited: Callable[[], object]) -> None:
        self._gutter = ipywidgets.HTML(layout={"flex": "0 0 auto"})
        self.textarea = ipywidgets.Textarea(
            text, continuous_update=False, layout={"width": "auto", "flex": "1 1 0"}
        )
        self.widget = ipywidgets.HBox([self._gutter, self.textarea]).add_class("oclnb-source")
        self.pin(())
        self.textarea.observe(lambda change: self.pin(()), "value")
        self.textarea.observe(lambda change: edited(), "value")

    @property
    def text(self) -> str:
        return self.textarea.value

    def set_text(self, text: str) -> None:
        self.textarea.value = text

    def pin(self, messages: Sequence[Message]) -> None:
        self.textarea.rows = min(self.text.count("\n") + _SPARE_ROWS, MAX_LINES)
        self._gutter.value = gutter(self.textarea.rows, messages)

    def close(self) -> None:
        dispose(self.widget)
