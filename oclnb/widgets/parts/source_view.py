"""A source to read, with costs in its margin, for a tool that has no editor beside it."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

import ipywidgets

from oclnb.profiling import Place
from oclnb.widgets.core.controls import control, set_visible
from oclnb.widgets.core.panel import Panel
from oclnb.widgets.editor import Editor, LineCost


class SourceView:
    """`choose(place)` is called for a click on a line, and with line 0 for another file."""

    def __init__(
        self, panel: Panel[Any, Any], choose: Callable[[Place], object], height: str
    ) -> None:
        self._panel = panel
        self.file_box = control(ipywidgets.Dropdown, "File")
        self.editor = Editor(read_only=True, height=height)
        panel.watch(lambda: choose(Place(self.file_box.value, 0)), self.file_box)

        def clicked() -> None:
            if line := self.editor.chosen_line:
                choose(Place(self.editor.document, line))

        self.editor.observe(panel.handler(clicked), "chosen_line")

    def show(
        self, sources: Mapping[str, str], costs: Mapping[Place, LineCost], chosen: Place | None
    ) -> None:
        """In `render`, show the file of `chosen`, or else the first of `sources`."""
        here = chosen if chosen and chosen.file in sources else Place(next(iter(sources)), 0)
        self._panel.put(self.file_box, here.file, [(os.path.basename(f), f) for f in sources])
        set_visible(self.file_box, len(sources) > 1)
        with self.editor.updating():
            self.editor.show(sources[here.file], document=here.file)
            self.editor.set_trait("costs", costs_in(here.file, costs))
            self.editor.chosen_line = here.line or None
            self.editor.highlighted = {here.line} if here.line else set()


def costs_in(file: str, costs: Mapping[Place, LineCost]) -> dict[int, LineCost]:
    """One file's margin."""
    return {place.line: cost for place, cost in costs.items() if place.file == file}
