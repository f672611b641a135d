"""A profile's findings, each with a button that turns to its line."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import ipywidgets

from oclnb import display
from oclnb.profiling import Finding, Place
from oclnb.widgets.core.controls import HtmlView, column, set_visible

_ROWS_WITH_BUTTONS = 6


class FindingRows:
    """Its widgets are made once. `turn_to(place)` is called at a click."""

    def __init__(self, turn_to: Callable[[Place], object]) -> None:
        self._findings: Sequence[Finding] = ()
        self._rows = []
        for index in range(_ROWS_WITH_BUTTONS):
            button = ipywidgets.Button(description="Show", layout={"width": "auto"})
            button.on_click(lambda _, index=index: self._clicked(index))
            self._rows.append(ipywidgets.HBox([button, HtmlView()]).add_class("oclnb-finding"))
        self._turn_to, self._rest = turn_to, HtmlView()
        self.widget = column(*self._rows, self._rest)

    def show(self, findings: Sequence[Finding] | None) -> None:
        """None is for no profile, and an empty list for a clean kernel."""
        self._findings = findings or ()
        notes = [display.note(finding, "warning") for finding in self._findings]
        for index, row in enumerate(self._rows):
            row.children[1].show(notes[index] if index < len(notes) else None)
            set_visible(row, index < len(notes))
        clean = findings is not None and not findings
        rest = display.join(*notes[_ROWS_WITH_BUTTONS:])
        self._rest.show(display.note("Nothing stands out.", "good") if clean else rest)

    def _clicked(self, index: int) -> None:
        for finding in self._findings[index : index + 1]:  # The click may be older than the list.
            self._turn_to(finding.place)
