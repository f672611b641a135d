"""The editor as Python sees it: a text, marks on its lines, and what the user does."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import ipywidgets
import traitlets

from oclnb.errors import require_type
from oclnb.opencl.programs.sources import clean_text
from oclnb.widgets.core.controls import dispose
from oclnb.widgets.editor.lines import LineCost, LineMessage, Typing, after_edit, fold_repeats
from oclnb.widgets.editor.surfaces import CodeMirror, TextAreaStandIn
from oclnb.widgets.frontend import bundle_fault, keep_messages_on_main_shell

LANGUAGES = ("opencl", "python", "assembly", "text")
MAX_MESSAGES = 200
FOCUSES_EDITOR = "oclnb-focuses-editor"
"""A CSS class for a button that replaces the text in its panel's editor, so that Ctrl+Z works."""
_PYTHON = ""  # The author of a text that no browser typed.
_LINE_PX = 19  # as in browser/editor.css


def height_for(text: str, most_lines: int) -> str:
    """A height at which an editor shows `text`, and a few lines more."""
    return f"{min(max(len(text.splitlines()) + 4, 8), most_lines) * _LINE_PX + 10}px"


class Editor(ipywidgets.Box):
    """A code editor with highlighting, search and undo, and with marks on its lines.

    Lines are counted from 1. The attributes but `text` and `document` are traits, which can be
    observed, and given as keywords. Where oclnb was installed without its bundle, the editor is a
    text area, under which a line says why.

    Args:
        text: the text to start with.
        height: a CSS length, which `layout.height` changes later. The user can drag the corner.
        traits: first values for the attributes below.

    Attributes:
        language: "opencl", "python", "assembly" or "text".
        read_only: whether typing is refused.
        messages: a list of `LineMessage`, of which the first 200 are shown. When the user types,
            they move with their lines and fade, and those on a changed line go.
        dimmed: the set of lines that are greyed out.
        costs: a `LineCost` for some lines, by line. The margin is there only while it has any.
        chosen_line: the line that the cursor was put on, or None. Setting it moves the cursor.
        highlighted: a set of lines that stand out. Unless one is in sight, the first is shown.

    Example:
        source = Editor(text, read_only=True, costs={3: LineCost("80 %", 0.8, "4,096 loads")})
        listing = Editor(assembly, language="assembly", read_only=True)

        def follow(change):
            listing.highlighted = instructions_by_line.get(change.new, set())

        source.observe(follow, "chosen_line")
    """

    language = traitlets.Enum(LANGUAGES, default_value="opencl")
    read_only = traitlets.Bool(False)
    messages = traitlets.List(traitlets.Instance(LineMessage))
    dimmed = traitlets.Set(traitlets.CInt())
    costs = traitlets.Dict(traitlets.Instance(LineCost))
    chosen_line = traitlets.CInt(None, allow_none=True)
    highlighted = traitlets.Set(traitlets.CInt())

    def __init__(self, text: str = "", *, height: str = "340px", **traits: Any) -> None:
        self._text = clean_text(require_type(text, str, "a str as the editor's text"))
        self._document = ""
        self._known_documents: list[str] = []
        self._revision = 0
        self._last_changes: dict[str, tuple[int, str]] = {}  # by document: revision and author
        self._callbacks: dict[str, list[Callable[..., object]]] = defaultdict(list)
        self._lock = threading.RLock()
        keep_messages_on_main_shell()
        fault = bundle_fault()
        self._surface = (
            CodeMirror(self._receive) if fault is None else (TextAreaStandIn(self._receive, fault))
        )
        self._cursor_moves = self._scrolls = 0
        self._users_line: int | None = None
        layout = {"height": height, "min_width": "0", "flex": "0 0 auto"}
        super().__init__([self._surface], layout=layout)
        self.add_class("oclnb-editor")
        self._publish_text()
        self._publish_marks()
        for name, value in traits.items():
            self.set_trait(name, value)

    @property
    def text(self) -> str:
        """The text on show. Setting it is one step that the user can undo."""
        return self._text

    @text.setter
    def text(self, text: str) -> None:
        self.show(text, self._document, self._known_documents)

    @property
    def document(self) -> str:
        """The name that was last given to `show`."""
        return self._document

    def show(self, text: str, document: str = "", others: Iterable[str] = ()) -> None:
        """Show one of several texts. What the user is typing meanwhile is never overwritten.

        Args:
            text: the text.
            document: a name that is the same in every session, such as a full path. Each document
                keeps its own cursor and undo history.
            others: the names of the other documents, so that `on_rescue` covers them too.
        """
        text = clean_text(require_type(text, str, "a str as the editor's text"))
        with self._lock:
            if document == self._document and text != self._text:
                self._record_change(document, _PYTHON)
            self._text, self._document = text, document
            self._known_documents = sorted({document, *others} - {""})
            self._publish_text()

    @contextmanager
    def updating(self) -> Iterator[None]:
        """Send what the block changes as one update, so that no mark lands on the wrong text."""
        with self._lock, self._surface.hold_sync():
            yield

    def scroll_to(self, line: int) -> None:
        """Bring `line` into sight. Neither the cursor nor the page moves."""
        with self.updating():
            self._scrolls += 1
            self._surface.scroll = {"line": int(line), "count": self._scrolls}

    def type(self, text: str) -> None:
        """Replace the text by `text` as if the user had typed it, and so call `on_typing`."""
        self._typed(self._document, text, _PYTHON, self._revision)

    def on_typing(self, callback: Callable[[Typing], object]) -> None:
        """Call `callback(typing)` a few times a second while the user types.

        It is always called before a later click or key reaches Python.
        """
        self._callbacks["typing"].append(callback)

    def on_run(self, callback: Callable[[], object]) -> None:
        """Call `callback()` at Shift+Enter and Ctrl+Enter."""
        self._callbacks["run"].append(callback)

    def on_save(self, callback: Callable[[], object]) -> None:
        """Call `callback()` at Ctrl+S."""
        self._callbacks["save"].append(callback)

    def on_leave(self, callback: Callable[[], object]) -> None:
        """Call `callback()` when the user leaves the editor after typing in it."""
        self._callbacks["leave"].append(callback)

    def on_rescue(self, callback: Callable[[Typing], object]) -> None:
        """Call `callback(typing)` for text that was typed into an earlier editor of a document,
        and that never reached Python, because the kernel was stuck or gone. The browser kept it.
        """
        self._callbacks["rescue"].append(callback)

    def close(self) -> None:
        """Close the editor and its parts."""
        if self.comm is not None:
            self._callbacks.clear()
            super().close()
            dispose(self._surface, self.layout)

    # From the browser

    def _receive(self, event: dict[str, Any]) -> None:
        kind = event["kind"]
        try:
            if kind == "typing":
                self._typed(event["document"], event["text"], event["view"], event["seen"])
            elif kind == "rescue":
                self._call("rescue", Typing(event["document"], event["text"]))
            elif kind == "choose":
                self._users_line = event["line"]
                self.chosen_line = event["line"]
            else:
                self._call(kind)
        finally:
            self._users_line = None
            # Only now may the browser forget its copy: the callbacks have put the text on disk.
            if "serial" in event:
                self._publish_text(receipt={"view": event["view"], "serial": event["serial"]})

    def _typed(self, document: str, text: str, author: str, seen: int) -> None:
        with self._lock:
            revision, last_author = self._last_changes.get(document, (0, author))
            typing = Typing(document, text, overtakes=last_author != author and revision > seen)
            self._record_change(document, author)
            if document == self._document and text != self._text:
                before, self._text = self._text, text
                self.messages = after_edit(self.messages, before, text)
                self._publish_text()
        self._call("typing", typing)

    def _record_change(self, document: str, author: str) -> None:
        self._revision += 1
        self._last_changes[document] = self._revision, author

    def _call(self, kind: str, *arguments: object) -> None:
        for callback in list(self._callbacks[kind]):
            callback(*arguments)

    # To the browser

    def _publish_text(self, receipt: dict[str, Any] | None = None) -> None:
        with self.updating():
            self._surface.text = self._text
            self._surface.document = self._document
            self._surface.documents = self._known_documents
            self._surface.revision = self._revision
            if receipt is not None:
                self._surface.receipt = receipt

    @traitlets.observe("language", "read_only", "messages", "dimmed", "costs", "highlighted")
    def _publish_marks(self, change: object = None) -> None:
        surface = self._surface
        with self.updating():
            surface.language, surface.read_only = self.language, self.read_only
            surface.messages = fold_repeats(self.messages[:MAX_MESSAGES])
            surface.dimmed, surface.highlighted = sorted(self.dimmed), sorted(self.highlighted)
            surface.costs = [
                {
                    "line": int(line),
                    "label": cost.label,
                    "weight": min(1.0, max(0.0, float(cost.weight))),
                    "tooltip": cost.tooltip,
                }
                for line, cost in self.costs.items()
            ]

    @traitlets.observe("chosen_line")
    def _publish_chosen_line(self, change: object) -> None:
        # The browser moves its cursor only when the count changes, and so not for its own report.
        if self.chosen_line != self._users_line:
            self._cursor_moves += 1
        self._surface.cursor = {"line": self.chosen_line, "count": self._cursor_moves}

    def __repr__(self) -> str:
        return f"<Editor of {self.language}>"
