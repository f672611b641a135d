"""What an `Editor` puts on the page: CodeMirror, or a text area where there is no bundle."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets
import traitlets

from oclnb import display
from oclnb.widgets.core.controls import HtmlView
from oclnb.widgets.frontend import BundledWidget

Receiver = Callable[[dict[str, Any]], object]


class _TypingSurface(anywidget.AnyWidget):
    """Its traits go one way, to the browser, where `browser/protocol.ts` describes them.

    What the user does comes back as messages. While Python is busy, ipywidgets holds a changed
    trait back and lets a later click pass it, but it keeps messages in order.
    """

    text = traitlets.Unicode().tag(sync=True)
    document = traitlets.Unicode().tag(sync=True)
    revision = traitlets.Int().tag(sync=True)
    receipt: Any = traitlets.Dict({"view": "", "serial": 0}).tag(sync=True)
    read_only = traitlets.Bool().tag(sync=True)


class CodeMirror(_TypingSurface, BundledWidget):
    """The full editor, which draws its marks itself."""

    documents: Any = traitlets.List().tag(sync=True)
    language = traitlets.Unicode().tag(sync=True)
    messages: Any = traitlets.List().tag(sync=True)
    dimmed: Any = traitlets.List().tag(sync=True)
    highlighted: Any = traitlets.List().tag(sync=True)
    costs: Any = traitlets.List().tag(sync=True)
    cursor: Any = traitlets.Dict({"line": None, "count": 0}).tag(sync=True)
    scroll: Any = traitlets.Dict({"line": None, "count": 0}).tag(sync=True)

    def __init__(self, receive: Receiver) -> None:
        super().__init__("editor")
        self.on_msg(lambda widget, event, buffers: receive(event))


class _TextArea(_TypingSurface):
    _esm = (Path(__file__).parent / "browser/text_area.js").read_text(encoding="utf-8")


_SPARE_ROWS = 20  # as in browser/text_area.js
_MOST_ROWS = 5000
_FONT = 'font: 14px/20px ui-monospace, "DejaVu Sans Mono", Menlo, Consolas, monospace'
_STYLE_SHEET = f"""<style>
.oclnb-text-area {{
  flex: 1 1 0; overflow: auto; align-items: flex-start; border: 1px solid {display.THEMED_RULE};
}}
.oclnb-text-area > * {{ margin: 0; height: auto; }}
.oclnb-text-area .oclnb-margin {{ {_FONT}; white-space: pre; text-align: right; padding: 0 6px; }}
.oclnb-text-area textarea {{
  {_FONT}; padding: 0 8px; border: none; outline: none; resize: none; white-space: pre;
  box-sizing: border-box; width: 100%; color: var(--jp-content-font-color1); background: none;
}}
</style>"""


class TextAreaStandIn(ipywidgets.VBox):
    """Takes the same values as `CodeMirror`, and shows the marks beside and below the text."""

    text, document, language = traitlets.Unicode(), traitlets.Unicode(), traitlets.Unicode()
    revision, read_only = traitlets.Int(), traitlets.Bool()
    messages: Any = traitlets.List()
    dimmed: Any = traitlets.List()
    highlighted: Any = traitlets.List()
    costs: Any = traitlets.List()
    receipt: Any = traitlets.Dict({"view": "", "serial": 0})
    documents = cursor = scroll = None  # A text area has no use for these.

    def __init__(self, receive: Receiver, fault: str) -> None:
        self._margin = ipywidgets.HTML(layout={"flex": "0 0 auto"})
        self._notes = HtmlView(max_height="6em")
        self.area = _TextArea(layout={"flex": "1 1 0"})
        self.area.on_msg(lambda widget, event, buffers: receive(event))
        frame = ipywidgets.HBox([self._margin, self.area]).add_class("oclnb-text-area")
        reason = display.note(f"This is a plain text area, because {fault}.", "muted")
        children = [frame, self._notes, ipywidgets.HTML(_STYLE_SHEET + reason)]
        super().__init__(children, layout={"width": "100%"})
        for name in ("text", "document", "revision", "receipt", "read_only"):
            traitlets.dlink((self, name), (self.area, name))

    def hold_sync(self) -> AbstractContextManager[None]:
        """Send a text along with its document's name."""
        return self.area.hold_sync()

    @traitlets.observe("text", "language", "messages", "costs", "highlighted")
    def _draw(self, change: object) -> None:
        rows = min(self.text.count("\n") + _SPARE_ROWS, _MOST_ROWS)
        labels = {cost["line"]: cost["label"] for cost in self.costs}
        tones: dict[int, display.Tone] = dict.fromkeys(self.highlighted, "good")
        notes = []
        for message in self.messages:
            if not message["outdated"]:
                line, severity = message["line"], message["severity"]
                tones[line] = "bad" if severity == "error" else "warning"
                words = f"Line {line}: {severity}: {message['text']}"
                notes.append(display.note(words, tones[line]))
        self._notes.show(display.join(*notes))
        self._margin.value = "".join(
            f'<div class="oclnb-margin" style="{display.colours(tones.get(line, "muted"))}">'
            f"{display.escape(labels.get(line, ''))} {line:3}</div>"
            for line in range(1, rows + 1)
        )
