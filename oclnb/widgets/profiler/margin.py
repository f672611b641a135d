"""A profile's costs in the margin of an editor, whose cursor chooses a line."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import ipywidgets

from oclnb.profiling import Counts, Place, Profile
from oclnb.widgets.editor import Editor, LineCost


class CostMargin:
    """Keeps the margin of `editor` filled for whichever file `file_box` names.

    `choose(place)` is called when the cursor comes to another line.
    """

    def __init__(
        self, editor: Editor, file_box: ipywidgets.Dropdown, choose: Callable[[Place], object]
    ) -> None:
        self._editor, self._file_box, self._choose = editor, file_box, choose
        self._profile: Profile | None = None
        editor.observe(self._cursor_moved, "chosen_line")
        file_box.observe(self._draw, "value")

    def show(self, profile: Profile | None) -> None:
        if profile is not self._profile:
            self._profile = profile
            self._draw()

    def close(self) -> None:
        self.show(None)
        self._editor.unobserve(self._cursor_moved, "chosen_line")
        self._file_box.unobserve(self._draw, "value")

    def _cursor_moved(self, change: Any) -> None:
        if self._profile is not None and change.new is not None:
            self._choose(Place(self._file_box.value, change.new))

    def _draw(self, change: object = None) -> None:
        profile, costs = self._profile, {}
        if profile is not None:
            most = max(profile.costs.values(), default=0) or 1
            costs = {
                place.line: LineCost(_percent(share), share / most, _tooltip(profile.lines[place]))
                for place, share in profile.costs.items()
                if place.file == self._file_box.value
            }
        if self._editor.comm is not None:
            self._editor.set_trait("costs", costs)


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.005 else "<1%"


def _tooltip(counts: Counts) -> str:
    lines = [f"{name.replace('_', ' ')}: {count:,}" for name, count in counts.items() if count]
    return "\n".join([f"Counts under the {counts.model.name} model", *lines])
