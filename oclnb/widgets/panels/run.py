"""The panel that runs an edited kernel safely, checks its memory use, and compares two builds."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

from oclnb import display
from oclnb.errors import Error, InputError
from oclnb.opencl import Runtime
from oclnb.opencl.programs.options import join_words
from oclnb.opencl.programs.preprocessor.defines import as_option, parse_defines
from oclnb.plots import plot_comparison
from oclnb.profiling import MemoryReport, compare_profiles, profile
from oclnb.tuning import BuildComparison, compare_builds
from oclnb.widgets.core.bench import Setup
from oclnb.widgets.core.card import Status
from oclnb.widgets.core.controls import FigureView, HtmlView, beside, row, set_visible
from oclnb.widgets.core.export import runtime_call
from oclnb.widgets.core.job import Job
from oclnb.widgets.core.outcome import Outcome
from oclnb.widgets.core.panel import RuntimeLike
from oclnb.widgets.core.tool import RunInputs, VerifyingTool, problem_in_words
from oclnb.widgets.panels.kernel import KernelPanel
from oclnb.widgets.panels.kernel.saving import is_shipped
from oclnb.workers import IsolatedRun, collect_hints, run_isolated
from oclnb.workers.worker import TIME_LIMIT_S
from oclnb.workloads import StoppedError, Workload, WorkloadLike, as_workload
from oclnb.workloads.space import format_variant
from oclnb.workloads.workload import fingerprint, snapshot, source_texts

_KEPT = "build A"


class _BuildA:
    """The build that others are compared with, and the bench on which it was kept, if any."""

    def __init__(self, workload: Workload, kept_on: Setup | None = None) -> None:
        self.workload, self.kept_on = workload, kept_on
        self.as_json: dict[str, Any] | None = None
        """For one that was kept from the editor, what brings it back after a rerun."""
        self.frozen = snapshot(workload)
        self._essence = _essence(self.frozen)
        self.equals = functools.lru_cache(maxsize=1)(self._equals)

    @functools.cached_property
    def name(self) -> str:
        request, offered = self.workload.request, self.frozen.tunable()
        chosen = {name: value for name, value in request.all_defines.items() if name in offered}
        edited = " (edited)" if request.path and (request.source or request.overrides) else ""
        return ", ".join(filter(None, [request.title + edited, format_variant(chosen)]))

    def suits(self, setup: Setup) -> bool:
        """Whether the bench still has the problem and the kernel that it had then."""
        then = self.kept_on
        if then is None:
            return True
        same_file = setup.kernel.base.path == then.kernel.base.path
        same_kind = type(setup.problem) is type(then.problem)
        return same_file and same_kind and not setup.problem.changed_since(then.problem)

    def _equals(self, b: Setup) -> bool:
        try:
            return _essence(b.workload) == self._essence
        except InputError:  # A half-typed define, or a file that is gone.
            return False


def _essence(workload: Workload) -> str:
    """A fingerprint that overlooks defines which are given their default values."""
    offered, given = workload.tunable(), workload.request.all_defines
    idle = [name for name in offered.keys() & given if given[name] == offered[name].default]
    return fingerprint(workload, swept=[name for name in idle if offered[name].kind != "flag"])


def _as_json(setup: Setup) -> dict[str, Any]:
    """The user's own files are kept whole, since they may be saved over."""
    kernel, options = setup.kernel, setup.kernel.base.options
    files = kernel.found.files
    return {
        "for": _purpose(setup),
        "files": {f: text for f, text in files.items() if f in kernel.edits or not is_shipped(f)},
        "defines": [as_option(name, value) for name, value in kernel.defines.items()],
        "options": asdict(options) | {"extra": join_words(options.extra)},
    }


def _with_json(setup: Setup, kept: Mapping[str, Any]) -> Setup:
    """`setup` with the build that `_as_json` described."""
    kernel = setup.kernel.without_edits(setup.kernel.edits).without_defines(setup.kernel.defines)
    for file, text in kept["files"].items():
        kernel = kernel.with_edit(file, text)
    kernel = kernel.with_defines(parse_defines(each.removeprefix("-D") for each in kept["defines"]))
    options = kernel.base.options.replace(**kept["options"])
    return replace(setup, kernel=kernel.with_options(options))


def _purpose(setup: Setup) -> list[str]:
    return [setup.kernel.base.main_file, problem_in_words(setup.workload)]


@dataclass(frozen=True, eq=False)
class _Builds(RunInputs):
    a: _BuildA = field(compare=False)


class _Report(NamedTuple):
    result: IsolatedRun | BuildComparison | None  # None on the dry run.
    remark: object = None
    change: display.Html | None = None  # Since the last run.


class RunPanel(VerifyingTool[_Builds, _Report]):
    """Runs a workload where a mistake cannot kill the notebook.

    Args:
        rt: a `Runtime`, or a `ContextPanel` to follow.
        workload: a `KernelWorkload` or a `Nonbonded`. It is also the first build A.
        editor: a `KernelPanel`. Its source and defines are run, and compiler messages and
            memory faults are pinned to its lines.
        hints_from: a runtime that an A/B comparison asks for hints, such as Intel's dry run.
        time_limit: seconds allowed for one launch.
        compares_only: leave out Run and "Check memory", where another panel has them.
    """

    def __init__(
        self,
        rt: RuntimeLike,
        workload: WorkloadLike | None = None,
        editor: KernelPanel | None = None,
        *,
        hints_from: Runtime | None = None,
        time_limit: float = TIME_LIMIT_S,
        compares_only: bool = False,
    ) -> None:
        self._a = self._first_a = None if workload is None else _BuildA(as_workload(workload))
        title = "Compare builds A and B" if compares_only else "Run and compare"
        super().__init__(title, rt, workload, editor, time_limit)
        self.hints_from, self._compares_only = hints_from, compares_only
        self.compare_button = self.button(
            "Compare with A", self.compare, starts=True, primary=compares_only
        )
        self.keep_button = self.button("Keep as A", self.keep_as_a, when=lambda: not self.running)
        for button in (self.run_button, self.check_button):
            set_visible(button, not compares_only)
        self._a_view, self._problem_view = (HtmlView().add_class("oclnb-one-line") for _ in "ab")
        self._view, self.figure, self._remark = HtmlView(), FigureView(), HtmlView()
        self._caption = HtmlView().add_class("oclnb-when-stale")
        buttons = self.run_button, self.check_button, self.compare_button, self.keep_button
        self._change_view = HtmlView()
        self._actions = row(*buttons, self.stop_button, self.time_limit_box)
        self.arrange(
            [
                self._actions.add_class("oclnb-actions"),
                row(self._a_view),
                row(self._problem_view),
                self.memory_view,
            ],
            [self._caption, self._change_view, beside(self._view, self.figure), self._remark],
        )

    @property
    def result(self) -> IsolatedRun | MemoryReport | BuildComparison | None:
        """That of the last action, if it is still on show."""
        outcome = self._on_show()
        report = outcome and outcome.value
        return self.memory_check.value if self.memory_check else report.result if report else None

    def run(self) -> IsolatedRun | None:
        """Verify and time the kernel. On the dry-run device, only collect its hints."""
        result = self.perform("Running", self._run).result
        return result if isinstance(result, IsolatedRun) else None

    def keep_as_a(self, workload: Workload | None = None) -> None:
        """Make `workload`, by default the current build, the one that others are compared with."""
        self.bench.reload()
        setup = self.setup()
        self._a = _BuildA(workload or setup.workload, setup if self.is_part else None)
        self._a.as_json = None if workload else _as_json(setup)
        self.refresh()

    def compare(self) -> BuildComparison:
        """Time build A against the current one, B, and show the counters that differ."""
        result = self.perform("Comparing", self._compare).result
        assert isinstance(result, BuildComparison)
        return result

    def inputs(self) -> _Builds:
        setup = self.setup()
        if self._a is None or not self._a.suits(setup):
            self._a = _BuildA(setup.problem.workload(setup.rt), setup)
        return _Builds(*self.run_inputs(), self._a)

    def choices(self) -> dict[str, Any]:
        return super().choices() | {_KEPT: self._a and self._a.as_json}

    def restore(self, choices: Mapping[str, Any]) -> None:
        super().restore(choices)
        if _KEPT not in choices:
            return
        self._a, kept = self._first_a, choices[_KEPT]
        if kept and kept["for"] == _purpose(setup := self.setup()):
            self._a = _BuildA(_with_json(setup, kept).workload, setup if self.is_part else None)
            self._a.as_json = kept
        elif _KEPT in self._recalled:
            self._recalled.remove(_KEPT)

    def _run(self, inputs: _Builds, job: Job) -> _Report:
        rt, workload, limit = inputs.setup.rt, inputs.setup.workload, inputs.time_limit
        self.memory_check = None
        self.begin_hints("the last run", inputs)
        with self.pinning("run", inputs.setup.kernel):
            if rt.dry_run:
                collect_hints(rt, workload, time_limit=limit, stop=job.stopping)
                text = "The dry run gives only hints. It has no result and no time."
                return _Report(None, display.note(text, "warning"))
            run = run_isolated(rt, workload, time_limit=limit, stop=job.stopping)
        change = self.change_in_time(inputs.setup, run.timing) if run.timing else None
        report = _Report(run, change=change)
        if self.clear_hints and inputs.hints_from is not None:
            self.publish(report, at_once=True)
            self.repeat_on(inputs.hints_from, inputs, job)
        return report

    def _compare(self, inputs: _Builds, job: Job) -> _Report:
        rt, builds = inputs.setup.rt, (inputs.a.frozen, inputs.setup.workload)
        limit, stop = inputs.time_limit, job.stopping
        self.memory_check = None
        self.begin_hints("builds A and B", inputs)
        with self.pinning("run", inputs.setup.kernel):
            comparison = compare_builds(
                rt, *builds, hints_from=inputs.hints_from, time_limit=limit, stop=stop
            )
        if not (comparison.a.ok and comparison.b.ok):
            return _Report(comparison)
        self.publish(_Report(comparison), at_once=True)
        remark: object
        if inputs.a.equals(inputs.setup):
            text = "A and B are the same build, so any difference is noise."
            remark = display.note(text, "warning")
        else:
            job.stage("Counting")
            try:
                a, b = (profile(rt, each, time_limit=limit, stop=stop) for each in builds)
                remark = compare_profiles(a, b)
            except StoppedError:
                raise
            except Error as error:  # The times stand, even if the profiler cannot take the kernel.
                remark = display.note(f"No counters. {error}")
        self.publish(_Report(comparison, remark), at_once=True)
        self.keep_only_hints_of("build B", inputs, job, {})
        return _Report(comparison, remark)

    def _on_show(self) -> Outcome[_Builds, _Report] | None:
        """A verdict on two builds goes away once it is no longer about A, or B has become A."""
        outcome, inputs = self.outcome, self.read_inputs()[0]
        result = outcome and outcome.value and outcome.value.result
        if outcome and inputs and isinstance(result, BuildComparison):
            became_one = outcome.outdated_by(inputs) and inputs.a.equals(inputs.setup)
            return None if became_one or inputs.a is not outcome.inputs.a else outcome
        return outcome

    def idle_status(self, outcome: Outcome[_Builds, _Report] | None, change: str) -> Status:
        if outcome is self.outcome and self._on_show() is None:
            outcome, change = None, ""
        return super().idle_status(outcome, change)

    def status(self, value: _Report | None) -> Status:
        if value is None:
            return "", "neutral"
        if isinstance(value.result, BuildComparison):
            both = value.result.a.ok and value.result.b.ok
            return ("compared", "good") if both else ("failed", "bad")
        if value.result is None:
            return "dry run", "warning"
        measurement = value.result.measurement
        is_unchecked = measurement.reason and measurement.error is None
        return measurement.verdict, "neutral" if is_unchecked else "good"

    def render(self, inputs: _Builds | None, outcome: Outcome[_Builds, _Report] | None) -> None:
        self.render_memory_check()
        shown = self._on_show()
        result, remark, change = (shown and shown.value) or _Report(None)
        if self.is_new("results", shown):
            words = shown and shown.value and problem_in_words(shown.inputs.setup.workload)
            self._caption.show(f"These results are for {words}" if words else None)
            self._change_view.show(change)
            self._view.show(result)
            self._remark.show(remark)
        if self.is_new("figure", id(result)):
            is_timed = isinstance(result, BuildComparison) and result.a.ok and result.b.ok
            self.figure.show(plot_comparison(result) if is_timed else None)  # type: ignore[arg-type]
        if inputs is None:
            self._problem_view.show("What is chosen cannot be run yet.")
        elif self.is_new("builds", inputs.setup, inputs.a):
            same = "the same as B: " if inputs.a.equals(inputs.setup) else ""
            self._a_view.show(f"A is {same}{inputs.a.name}")
        if inputs is not None:
            self._problem_view.show(problem_in_words(inputs.setup.workload))

    def python(self, inputs: _Builds) -> str:
        """The cell repeats the run, check or comparison on show."""
        setup, a, limit = inputs.setup, inputs.a, f"time_limit={inputs.time_limit:g}"
        if isinstance(self.result, MemoryReport):
            return self.cell(setup, "print(oclnb.check_memory(current))", current=setup.workload)
        if isinstance(self.result, BuildComparison) or self._compares_only:
            other = f", hints_from={runtime_call(inputs.hints_from)}" if inputs.hints_from else ""
            call = f"comparison = oclnb.compare_builds(rt, a, b, {limit}{other})"
            call += "\nprint(comparison.report())"
            saved_since = source_texts(a.workload) != source_texts(a.frozen)
            return self.cell(
                setup, call, a=a.frozen if saved_since else a.workload, b=setup.workload
            )
        lines = [f"run = oclnb.run_isolated(rt, current, {limit})"]
        lines.append('print(run.measurement.verdict, run.timing.describe() if run.timing else "")')
        if setup.rt.dry_run:
            lines = [f"oclnb.workers.collect_hints(rt, current, {limit})", "print(rt.hints)"]
        return self.cell(setup, *lines, current=setup.workload)
