"""The panel itself."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping
from typing import Any

import ipywidgets

from oclnb import display
from oclnb.errors import InputError
from oclnb.opencl.programs import BuildRequest, DefineValue, discover
from oclnb.plots import plot_accesses, plot_lanes
from oclnb.profiling import MODELS, Counts, Place, Profile, compare_profiles, profile
from oclnb.profiling.counters.models import model_named
from oclnb.profiling.counters.profiler import TIME_LIMIT_S
from oclnb.widgets.connected import RuntimeLike
from oclnb.widgets.core.controls import (
    FigureView,
    HtmlView,
    column,
    control,
    row,
    set_visible,
)
from oclnb.widgets.editor import Editor
from oclnb.widgets.kernel import KernelPanel
from oclnb.widgets.kernel.defines import DefineControls
from oclnb.widgets.kernel.style import STYLE_SHEET
from oclnb.widgets.profiler.findings import FindingRows
from oclnb.widgets.profiler.margin import CostMargin
from oclnb.widgets.tuning.base import WorkloadPanel
from oclnb.workloads import WorkloadLike

_MAKERS = {"nvidia": "NVIDIA", "amd": "AMD", "intel": "Intel"}
_SIDE_BY_SIDE = """
.oclnb-profile-views { flex-flow: row wrap; gap: 8px; align-items: flex-start; }
.oclnb-profile-views > * { flex: 1 1 380px; }
.oclnb-finding { align-items: center; }
.oclnb-finding > .widget-html { flex: 1 1 0; min-width: 0; }
"""


class ProfilePanel(WorkloadPanel):
    """Profiles a kernel, and shows each line's cost in the margin of its source.

    A click on a line draws which lane touches which sector or bank, and which lanes sit idle.
    After a change, the panel also lists the counters that differ from the profile before.

    Args:
        rt: a `Runtime`, or a `ContextPanel` to follow.
        workload: a `KernelWorkload` or a `Nonbonded`.
        editor: a `KernelPanel`. Its source and defines are profiled, and its margin gets the costs
            too. Without one, this panel has controls for the defines.
        model: "nvidia", "amd" or "intel".
        time_limit: seconds allowed for the launch.

    Attributes:
        result: the `Profile` on show, or None.
        chosen: the line whose pictures are on show, or None.

    Example:
        panel = oclnb.ProfilePanel(rt, workload)
        panel.run()
        panel.choose(23)
    """

    _style_sheet = STYLE_SHEET + _SIDE_BY_SIDE

    def __init__(
        self,
        rt: RuntimeLike,
        workload: WorkloadLike,
        editor: KernelPanel | None = None,
        *,
        model: str = "nvidia",
        time_limit: float = TIME_LIMIT_S,
    ) -> None:
        model = model_named(model).name
        super().__init__("Profile", rt, workload, editor, time_limit)
        self.add_class("oclnb-kernel")
        self.result: Profile | None = None
        self.chosen: Place | None = None
        self._previous: Profile | None = None
        self._drawing = threading.RLock()
        self._build_controls(model)
        self._margin = self.own(CostMargin(self.source_view, self.file_box, self._show_line))
        self._editor_margin = None
        if editor is not None:
            margin = CostMargin(editor.editor, editor.source_area.file_choice, self._turn_to)
            self._editor_margin = self.own(margin)
        self._show(None)
        self._follow_workload()

    def _build_controls(self, model: str) -> None:
        self.run_button = self._starter("Profile", self.run, primary=True)
        models = [(_MAKERS.get(name, name), name) for name in MODELS]
        self.model_box = control(ipywidgets.Dropdown, "Model", options=models, value=model)
        self.watch(self._judge_staleness, self.model_box)
        self.define_controls = DefineControls(self)
        set_visible(self.define_controls.widget, self.editor is None)
        self.file_box = control(ipywidgets.Dropdown, "File")
        self.file_box.observe(lambda change: self._show_source(), "value")
        self.source_view = Editor(read_only=True, height="440px")
        self._finding_rows = FindingRows(self._turn_to)
        self.line_view, self.changes_view, self.notes_view = HtmlView(), HtmlView(), HtmlView()
        self.accesses_figure, self.lanes_figure = FigureView(), FigureView()
        source = column(self.file_box, self.source_view, self.line_view)
        self._views = ipywidgets.HBox([source, column(self.accesses_figure, self.lanes_figure)])
        self._views.add_class("oclnb-profile-views")
        actions = row(self.run_button, self.stop_button, self.model_box, self.time_limit_box)
        self.arrange(
            [actions, self.define_controls.widget],
            [self._finding_rows.widget, self._views, self.changes_view, self.notes_view],
        )

    def run(self) -> Profile:
        """Profile the kernel, and show its worst line."""
        with self._working("Profiling") as workload, self._pinning():
            self._previous = self.result or self._previous
            self._show(None)
            model, limit = self.model_box.value, self.time_limit_box.value
            result = profile(self.rt, workload, model=model, time_limit=limit, stop=self._stop)
            self._show(result)
            findings = display.format_count(len(result.findings), "finding")
            self.set_status(findings, "warning" if result.findings else "good")
        self.notify()
        return result

    def choose(self, line: int, file: str | None = None) -> None:
        """Draw the accesses and lanes of a line, as a click on it does.

        Args:
            line: its number.
            file: a path, or just a file's name. By default the kernel's own file.
        """
        if self.result is None:
            raise InputError("there is no profile yet; press “Profile”")
        self._turn_to(self.result.place(line, file))

    @property
    def defines(self) -> dict[str, DefineValue]:
        """The defines that have been given."""
        return dict(self.workload.request.defines)

    def set_defines(self, defines: Mapping[str, Any]) -> None:
        """Add or change `defines`, a mapping of names to values."""
        if self.editor is not None:
            self.editor.set_defines(defines)
        else:
            self._set_request(self._given.request.with_defines(defines))

    def remove_define(self, name: str) -> None:
        """Take back the define `name`, so that the source's default applies."""
        if self.editor is not None:
            self.editor.remove_define(name)
        else:
            others = {key: value for key, value in self.defines.items() if key != name}
            self._set_request(self._given.request.replace(defines=others))

    def to_python(self) -> str:
        """A cell that makes the profile, and draws the chosen line."""
        options = f"model={self.model_box.value!r}, time_limit={self.time_limit_box.value:g}"
        lines = [f"profile = oclnb.profile(rt, current, {options})", "print(profile)"]
        if self.result and self.chosen in self.result.lines and self.chosen and not self.stale:
            file = os.path.basename(self.chosen.file)
            lines.append(f"oclnb.plots.plot_accesses(profile, {self.chosen.line}, {file!r})")
        return self._cell(*lines, current=self.workload)

    def _set_request(self, request: BuildRequest) -> None:
        self.set_workload(self._given.with_request(request))

    def _inputs(self) -> dict[str, object]:
        """The counts are the same on every device."""
        inputs = super()._inputs() | {"model changed": self.model_box.value}
        del inputs["device changed"]
        return inputs

    def _follow_workload(self) -> None:
        super()._follow_workload()
        if self.editor is None:
            workload = self.workload
            found, free = discover(workload.request), workload.tunable()
            given = workload.request.all_defines
            fixed = {n: given[n] for n in given if n in found.defines and n not in free}
            self.define_controls.show(found, {n: given[n] for n in given if n not in fixed}, fixed)
        self._mark_editor()

    def _mark_editor(self) -> None:
        """Costs leave the margin of an editor whose text they are no longer about."""
        if self._editor_margin is not None:
            self._editor_margin.show(None if self.stale else self.result)

    def _show(self, result: Profile | None) -> None:
        with self._drawing:
            self.result, self.chosen = result, None
            self._finding_rows.show(result.findings if result else None)
            set_visible(self._views, result is not None)
            self._margin.show(result)
            self._mark_editor()
            self.changes_view.clear()
            self.notes_view.clear()
            if result is None:
                return
            files = dict.fromkeys(place.file for place in (result.start, *result.lines))
            self.file_box.options = [(os.path.basename(file), file) for file in files]
            set_visible(self.file_box, len(files) > 1)
            self._turn_to(result.place() if result.lines else result.start)
            self.notes_view.show(display.note("\n".join([result.model.caveat, *result.notes])))
            before = self._previous
            if before and (before.model, before.kernel) == (result.model, result.kernel):
                changes = compare_profiles(before, result)
                self.changes_view.show(changes.table("Before", "Now") if changes.counters else None)

    def _show_source(self) -> None:
        if self.result is not None and (file := self.file_box.value) is not None:
            if file != self.source_view.document:
                self.source_view.chosen_line = None
            self.source_view.show(self.result.sources.get(file, ""), document=file)
            here = self.chosen is not None and self.chosen.file == file
            self.source_view.highlighted = {self.chosen.line} if here and self.chosen else set()

    def _turn_to(self, place: Place) -> None:
        with self._drawing:
            if place.file in [file for _, file in self.file_box.options]:
                self.file_box.value = place.file
                self._show_source()
                self.source_view.chosen_line = place.line
            self._show_line(place)

    def _show_line(self, place: Place) -> None:
        with self._drawing, self.showing_errors():
            if self.result is None or place == self.chosen:
                return
            result, self.chosen = self.result, place
            self._show_source()
            where = place.words(result.start.file)
            if place not in result.lines:
                self.line_view.show(display.note(f"Nothing was counted at {where}."))
            else:
                self.line_view.show(_line_table(where, result.lines[place], result.totals))
            has_accesses = any(access.place == place for access in result.accesses)
            for view, plot, wanted in (
                (self.accesses_figure, plot_accesses, has_accesses),
                (self.lanes_figure, plot_lanes, place in result.passes),
            ):
                view.show(plot(result, place)) if wanted else view.clear()
            self._draw_python()


def _line_table(where: str, counts: Counts, totals: Counts) -> display.Html:
    rows = [
        (name.replace("_", " "), f"{count:,}", f"{totals[name]:,}")
        for name, count in counts.items()
        if count
    ]
    return display.html_table(("Counter", f"At {where}", "Whole kernel"), rows, numeric=(1, 2))
