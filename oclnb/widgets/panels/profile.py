"""The panel that shows why a kernel is slow."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import ipywidgets

from oclnb import display
from oclnb.errors import InputError
from oclnb.opencl import Runtime
from oclnb.opencl.programs import Message
from oclnb.plots import plot_accesses, plot_lanes
from oclnb.profiling import MODELS, Counts, Place, Profile, compare_profiles, profile
from oclnb.profiling.counters.models import model_for, model_named
from oclnb.profiling.counters.profiler import TIME_LIMIT_S
from oclnb.profiling.counters.result import Finding
from oclnb.widgets.core.bench import Marks
from oclnb.widgets.core.card import Status
from oclnb.widgets.core.controls import FigureView, HtmlView, column, control, row, set_visible
from oclnb.widgets.core.job import Job
from oclnb.widgets.core.outcome import Outcome
from oclnb.widgets.core.panel import RuntimeLike
from oclnb.widgets.core.tool import RunInputs, WorkloadTool, given_kernel_workload
from oclnb.widgets.editor import LineCost, LineMessage
from oclnb.widgets.editor.lines import group_alike
from oclnb.widgets.panels.kernel import KernelPanel
from oclnb.widgets.parts.defines import STYLE_SHEET, DefineControls
from oclnb.widgets.parts.source_view import SourceView
from oclnb.workloads import KernelWorkload, WorkloadLike

_MAKERS = {"nvidia": "NVIDIA", "amd": "AMD", "intel": "Intel", "rdna": "AMD RDNA"}
_FINDINGS_WITH_BUTTONS = 6
# It follows the device in use, while a profile is of the portable form, whatever the model.
_OF_THE_DEVICE = ("VENDOR_NVIDIA",)
_SIDE_BY_SIDE = """
.oclnb-profile-views { flex-flow: row wrap; gap: 8px; align-items: flex-start; }
.oclnb-profile-views > * { flex: 1 1 380px; }
.oclnb-answers .oclnb-profile-views > :last-child { flex: 0 1 auto; }
.oclnb-finding { align-items: center; }
.oclnb-finding > .widget-html { flex: 1 1 0; min-width: 0; }
"""


@dataclass(frozen=True, eq=False)
class _Counting(RunInputs):
    model: str


class _Profiles(NamedTuple):
    now: Profile
    before: Profile | None


class ProfilePanel(WorkloadTool[_Counting, _Profiles]):
    """Profiles a kernel, and shows each line's cost in the margin of its source.

    A click on a line draws which lane touches which sector or bank, and which lanes sit idle.
    After a change, the panel also lists the counters that differ from the profile before.

    Args:
        rt: a `Runtime`, or a `ContextPanel` to follow.
        workload: a `KernelWorkload` or a `Nonbonded`.
        editor: a `KernelPanel`. Its source and defines are profiled, and its margin gets the costs
            too. Without one, this panel has controls for the defines.
        model: "nvidia", "amd", "intel" or "rdna". Until one is chosen, it follows the warps that
            the workload relies on, and then the maker of the GPU. On a CPU it is NVIDIA's.
        time_limit: seconds allowed for the launch.

    Attributes:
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
        workload: WorkloadLike | None = None,
        editor: KernelPanel | None = None,
        *,
        model: str | None = None,
        time_limit: float = TIME_LIMIT_S,
    ) -> None:
        self._model = None if model is None else model_named(model).name
        super().__init__("Profile", rt, workload, editor, time_limit)
        self.add_class("oclnb-kernel")
        self.chosen: Place | None = None
        self._last_profile: Profile | None = None
        self.run_button = self.button("Profile", self.run, starts=True, primary=True)
        models = [(_MAKERS.get(name, name), name) for name in MODELS]
        self.model_box = control(ipywidgets.Dropdown, "Model", options=models)
        self.bench.labels["model"] = self.model_box.description
        self.watch(lambda: setattr(self, "_model", self.model_box.value), self.model_box)
        self.define_controls = DefineControls(self, ignored=_OF_THE_DEVICE)
        self.source = SourceView(self, self._turn_to, height="440px")
        self.finding_rows = [
            ipywidgets.HBox(
                [self.button("Show", functools.partial(self._show_finding, index)), HtmlView()]
            ).add_class("oclnb-finding")
            for index in range(_FINDINGS_WITH_BUTTONS)
        ]
        self._more_findings, self.line_view = HtmlView(), HtmlView()
        self.changes_view, self.notes_view = HtmlView(), HtmlView()
        self.accesses_figure, self.lanes_figure = FigureView(), FigureView()
        source = column(self.source.file_box, self.source.editor)
        set_visible(source, not self.is_part)  # There the shared editor has the costs.
        counts, pictures = (
            column(source, self.line_view),
            column(self.accesses_figure, self.lanes_figure),
        )
        views = [pictures, counts] if self.is_part else [counts, pictures]
        self._views = ipywidgets.HBox(views).add_class("oclnb-profile-views")
        actions = row(self.run_button, self.stop_button, self.model_box, self.time_limit_box)
        findings = *self.finding_rows, self._more_findings
        self.arrange(
            [actions, self.define_controls.fixed, self.define_controls.widget],
            [self.changes_view, *findings, self._views, self.notes_view],
        )

    @property
    def result(self) -> Profile | None:
        """The profile on show."""
        profiles = self.outcome and self.outcome.value
        return profiles.now if profiles else None

    def run(self) -> Profile:
        """Profile the kernel, and show its worst line."""
        return self.perform("Profiling", self._profile).now

    def choose(self, line: int, file: str | None = None) -> None:
        """Draw the accesses and lanes of a line, as a click on it does.

        Args:
            line: its number.
            file: a path, or just a file's name. By default the kernel's own file.
        """
        if self.result is None:
            raise InputError("there is no profile yet; press “Profile”")
        self._turn_to(self.result.place(line, file))

    def inputs(self) -> _Counting:
        setup, time_limit, hints_from = self.run_inputs()
        anywhere = replace(setup, device="")  # The counts are the same on every device.
        return _Counting(anywhere, time_limit, hints_from, self._model_in_use())

    def choices(self) -> dict[str, Any]:
        return super().choices() | {"model": self._model}

    def restore(self, choices: Mapping[str, Any]) -> None:
        super().restore(choices)
        if choices.get("model"):
            self._model = model_named(choices["model"]).name

    def _model_in_use(self) -> str:
        workload = given_kernel_workload(self._problem or self.bench.problem)
        return self._model or _fitting_model(workload, self.bench.runtime)

    def _profile(self, inputs: _Counting, job: Job) -> _Profiles:
        setup, model, limit = inputs.setup, inputs.model, inputs.time_limit
        with self.pinning("profile", setup.kernel):
            now = profile(
                setup.rt, setup.workload, model=model, time_limit=limit, stop=job.stopping
            )
        before, self._last_profile = self._last_profile, now
        self.chosen = now.place() if now.lines else now.start
        found = tuple(Message("warning", _without_place(f), f.file, f.line) for f in now.findings)
        self.bench.mark("profile", Marks(setup.kernel, found, _costs(now), focus=self.chosen))
        is_comparable = before and (before.model, before.kernel) == (now.model, now.kernel)
        return _Profiles(now, before if is_comparable else None)

    def status(self, value: _Profiles | None) -> Status:
        if value is None:
            return "", "neutral"
        findings = value.now.findings
        return display.format_count(len(findings), "finding"), "warning" if findings else "good"

    def render(
        self, inputs: _Counting | None, outcome: Outcome[_Counting, _Profiles] | None
    ) -> None:
        self.define_controls.render()
        self.put(self.model_box, self._model_in_use())
        now, before = (outcome and outcome.value) or (None, None)
        if self.is_new("profile", outcome):
            self._render_findings(now)
            set_visible(self._views, now is not None)
            self.notes_view.show(now and display.note("\n".join([now.model.caveat, *now.notes])))
            changes = compare_profiles(before, now) if before and now else None
            has_changes = changes is not None and (changes.counters or changes.speedup != 1)
            self.changes_view.show(
                changes.table("Before", "Now") if changes and has_changes else None
            )
        if now is None:
            return
        if self.fresh_value(inputs) and self.bench.cursor:  # The editor's lines are the profile's.
            self.chosen = self.bench.cursor
        if self.is_new("line", outcome, self.chosen):
            files = dict.fromkeys(place.file for place in (now.start, *now.lines))
            self.source.show({f: now.sources.get(f, "") for f in files}, _costs(now), self.chosen)
            self._render_line(now, self.chosen if self.chosen and self.chosen.line else None)

    def _render_findings(self, result: Profile | None) -> None:
        notes = [_folded(*alike) for alike in _grouped(result)]
        for index, line in enumerate(self.finding_rows):
            line.children[1].show(notes[index] if index < len(notes) else None)
            set_visible(line, index < len(notes))
        rest = display.join(*notes[_FINDINGS_WITH_BUTTONS:])
        if result is not None:
            rest = rest if notes else display.note(result.all_clear, "good")
            rest = display.join(rest, display.note(str(result.verdict)))
        self._more_findings.show(rest)

    def _render_line(self, result: Profile, place: Place | None) -> None:
        if place is None:
            self.line_view.clear()
        elif place in result.lines:
            where = place.words(result.start.file)
            self.line_view.show(_line_table(where, result.lines[place], result.totals))
        else:
            where = place.words(result.start.file)
            self.line_view.show(display.note(f"Nothing was counted at {where}."))
        has_accesses = any(access.place == place for access in result.accesses)
        self.accesses_figure.show(plot_accesses(result, place) if has_accesses else None)
        self.lanes_figure.show(plot_lanes(result, place) if place in result.passes else None)

    def python(self, inputs: _Counting) -> str:
        """The cell also draws the chosen line."""
        options = f"model={inputs.model!r}, time_limit={inputs.time_limit:g}"
        lines = [f"profile = oclnb.profile(rt, current, {options})", "print(profile)"]
        profiles, place = self.fresh_value(inputs), self.chosen
        if profiles and place and place in profiles.now.lines:
            file = os.path.basename(place.file)
            lines.append(f"oclnb.plots.plot_accesses(profile, {place.line}, {file!r})")
        return self.cell(inputs.setup, *lines, current=inputs.setup.workload)

    def _show_finding(self, index: int) -> None:
        groups = _grouped(self.result)
        if index < len(groups):  # The click may be older than the list.
            self._turn_to(groups[index][0].place)

    def _turn_to(self, place: Place) -> None:
        self.chosen = place
        if not self.stale:
            self.bench.point_at(place)
        self.refresh()


def _without_place(finding: Finding) -> str:
    return finding.text.partition(": ")[2]


def _grouped(result: Profile | None) -> list[list[Finding]]:
    """The findings, with those together that the editor folds into one."""
    findings = result.findings if result else []
    groups = group_alike([LineMessage(f.line, "warning", _without_place(f)) for f in findings])
    return [[findings[n] for n in (first, *others)] for first, others in groups.items()]


def _folded(*alike: Finding) -> display.Html:
    note, *others = (display.note(display.prose(each.text), "warning") for each in alike)
    if not others:
        return note
    summary = f'<summary style="cursor:pointer">{len(others)} more like this</summary>'
    rest = display.join(*others)
    return display.join(note, display.Html(f"<details>{summary}{rest}</details>"))


def _fitting_model(workload: KernelWorkload | None, rt: Runtime | None) -> str:
    """That of the GPU in use, unless the workload relies on warps of another width."""
    device = rt.device if rt else None
    if device and device.kind == "gpu" and not device.dry_run and device.vendor in MODELS:
        is_rdna = device.vendor == "amd" and re.search(r"gfx1\d{3}", device.name)
        model = MODELS["rdna" if is_rdna else device.vendor]
        if workload is None or workload.lock_step in (None, model.lanes):
            return model.name
    return model_for(workload, None).name


def _costs(result: Profile) -> dict[Place, LineCost]:
    most = max(result.costs.values(), default=0) or 1
    return {
        place: LineCost(
            f"{share:.0%}" if share >= 0.005 else "<1%", share / most, _tooltip(result.lines[place])
        )
        for place, share in result.costs.items()
    }


def _tooltip(counts: Counts) -> str:
    lines = [f"{name.replace('_', ' ')}: {count:,}" for name, count in counts.items() if count]
    return "\n".join([f"Counts under the {counts.model.name} model", *lines])


def _line_table(where: str, counts: Counts, totals: Counts) -> display.Html:
    rows = [
        (name.replace("_", " "), f"{count:,}", f"{totals[name]:,}")
        for name, count in counts.items()
        if count
    ]
    return display.html_table(("Counter", f"At {where}", "Whole kernel"), rows, numeric=(1, 2))
