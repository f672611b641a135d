"""The widgets that every panel has: a title with its status, a bar, notes, errors and the cell."""

from __future__ import annotations

import threading
from collections.abc import Sequence

import ipywidgets

from oclnb import display
from oclnb.widgets.core.controls import HtmlView, column, row, set_class, set_visible
from oclnb.widgets.core.job import Job
from oclnb.widgets.core.outcome import IncompleteError
from oclnb.widgets.core.theme import STYLE_SHEET
from oclnb.workloads import StoppedError

Status = tuple[str, display.Tone]
_MOST_NAMES = 6
# Copying a selection works without a bundle, and on plain http, which lacks navigator.clipboard.
_COPY_BUTTON = display.Html(
    '<button class="jupyter-button oclnb-quiet oclnb-copy" onclick="'
    "getSelection().selectAllChildren(this.nextElementSibling);"
    "this.textContent = document.execCommand('copy') ? 'Copied' : 'Press Ctrl+C'"
    '">Copy</button>'
)


class Card:
    """`parts` are a panel's children. Whatever comes and goes lies below the controls."""

    def __init__(self, style_sheet: str, undo_button: ipywidgets.Button) -> None:
        self.idle_status: Status = "", "neutral"
        self._lock = threading.Lock()  # The job's clock draws the title too.
        self._title = ipywidgets.HTML(layout={"flex": "1 1 0"})
        self.python_toggle = ipywidgets.ToggleButton(
            description="As Python",
            tooltip="Show a cell that does the same without a panel",
            layout={"width": "auto", "flex": "0 0 auto"},
        ).add_class("oclnb-quiet")
        self.title_row = ipywidgets.HBox([self._title, self.python_toggle])
        self._bar = ipywidgets.FloatProgress(
            max=1.0, layout={"width": "auto", "height": "4px", "visibility": "hidden"}
        ).add_class("oclnb-bar")
        self.controls, self.results = column(), column().add_class("oclnb-results")
        self._recalled = HtmlView().add_class("oclnb-one-line")
        self._recall_row = row(undo_button.add_class("oclnb-quiet"), self._recalled)
        self._notes = HtmlView().add_class("oclnb-notes")
        self._errors = HtmlView().add_class("oclnb-errors")
        self.python = HtmlView().add_class("oclnb-python")
        self._is_stale = False
        style = f"<style>{STYLE_SHEET}{style_sheet}</style>"
        sheet = ipywidgets.HTML(style, layout={"display": "none"})
        changing = self._recall_row, self._errors, self._notes, self.python, self.results
        self.parts = [sheet, self.title_row, self._bar, self.controls, *changing]

    def add_to_title(self, *widgets: ipywidgets.Widget) -> ipywidgets.HBox:
        self.title_row.children = [self._title, *widgets, self.python_toggle]
        return self.title_row

    def show_title(self, title: str, device: str, *jobs: Job) -> None:
        """The status is the caption of the first of `jobs` that is running, or the idle one."""
        with self._lock:
            job = next((job for job in jobs if job.running), None)
            text, tone = self.idle_status if job is None else (job.caption, "neutral")
            badge, name = display.badge(text, tone) if text else "", display.escape(device)
            on = f'<small class="oclnb-device" title="{name}">on {name}</small>' if name else ""
            self._title.value = (
                f'<div class="oclnb-title"><b>{display.escape(title)}</b>{badge}{on}</div>'
            )
            set_class(self.title_row, "oclnb-busy", job is not None)
            share = None if job is None else job.share
            self._bar.value = share or 0.0
            self._bar.layout.visibility = "hidden" if share is None else "visible"

    def show_notes(
        self, notice: display.Html | None, warnings: Sequence[str], recalled: Sequence[str]
    ) -> None:
        """`recalled` describes the choices that have come back from an earlier panel."""
        notes = [display.note(text, "warning") for text in warnings]
        self._notes.show(display.join(*notes, notice or ""))
        names = recalled[:_MOST_NAMES]
        more = " and more" if len(recalled) > _MOST_NAMES else ""
        self._recalled.show(f"As you left it: {', '.join(names)}{more}." if names else None)
        set_visible(self._recall_row, bool(names))

    def dim(self, *, stale: bool, superseded: bool) -> None:
        """Results that are being replaced stay on show, or the page would jump."""
        self._is_stale = stale
        set_class(self.results, "oclnb-stale", stale)
        set_class(self.results, "oclnb-old", superseded and not stale)

    def show_errors(self, present: display.Html | None, of_outcome: display.Html | None) -> None:
        """The error of a stale outcome stays in sight while it is mended, but says what it is."""
        if of_outcome and self._is_stale:
            heading = "<small>Before your change:</small>"
            of_outcome = display.Html(f'<div class="oclnb-earlier">{heading}{of_outcome}</div>')
        self._errors.show(present or of_outcome)


def copyable(cell: str) -> display.Html:
    """A cell of Python, with a button that copies it."""
    return display.join(_COPY_BUTTON, display.code_block(cell))


def error_note(error: BaseException, text: str) -> display.Html:
    """How a panel shows `error`, whose message is `text`."""
    if isinstance(error, KeyboardInterrupt | StoppedError):
        words = "Stopped." if isinstance(error, StoppedError) else "Interrupted."
        return display.note(words, "warning")
    summary, _, details = text.partition("\n")
    first_word = summary.partition(" ")[0]
    if first_word.isalpha() and first_word.islower() and first_word != "oclnb":
        summary = summary[0].upper() + summary[1:]
    # Compiler logs and tables depend on their columns lining up.
    log = display.code_block(details) if details.strip() else ""
    tone: display.Tone = "muted" if isinstance(error, IncompleteError) else "bad"
    return display.join(display.note(display.prose(summary), tone), log)
