"""The panel that runs an edited kernel safely, checks its memory use, and compares two builds."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from oclnb import display
from oclnb.errors import Error, InputError
from oclnb.opencl import Runtime
from oclnb.plots import plot_comparison
from oclnb.profiling import MemoryReport, check_memory, compare_profiles, profile
from oclnb.profiling.memory_check import oclgrind_path
from oclnb.tuning import BuildComparison, compare_builds
from oclnb.widgets.connected import RuntimeLike
from oclnb.widgets.core.controls import FigureView, HtmlView, row
from oclnb.widgets.core.export import runtime_call
from oclnb.widgets.kernel import KernelPanel
from oclnb.widgets.tuning.base import WorkloadPanel
from oclnb.widgets.tuning.problems import name_problem, same_build
from oclnb.workers import IsolatedRun, collect_hints, run_isolated
from oclnb.workers.worker import TIME_LIMIT_S
from oclnb.workloads import StoppedError, Workload, WorkloadLike
from oclnb.workloads.space import format_variant
from oclnb.workloads.workload import fingerprint, snapshot, source_texts


class RunPanel(WorkloadPanel):
    """Runs a workload where a mistake cannot kill the notebook.

    Args:
        rt: a `Runtime`, or a `ContextPanel` to follow.
        workload: a `KernelWorkload` or a `Nonbonded`. It is also the first build A.
        editor: a `KernelPanel`. Its source and defines are run, and compiler messages and
            Oclgrind's findings are pinned to its lines.
        hints_from: a runtime that an A/B comparison asks for hints, such as Intel's dry run.
        time_limit: seconds allowed for one launch.
    """

    def __init__(
        self,
        rt: RuntimeLike,
        workload: WorkloadLike,
        editor: KernelPanel | None = None,
        *,
        hints_from: Runtime | None = None,
        time_limit: float = TIME_LIMIT_S,
    ) -> None:
        super().__init__("Run and compare", rt, workload, editor, time_limit)
        self.hints_from = hints_from
        self._depends_on_a = False
        self.result: IsolatedRun | MemoryReport | BuildComparison | None = None
        """What the panel shows."""
        self.run_button = self._starter("Run", self.run, primary=True)
        self._run_at_shift_enter(self.run_button)
        self.check_button = self._starter(
            "Check memory", self.check_memory, tooltip="Run a small input under Oclgrind"
        )
        if oclgrind_path() is None:
            self.check_button.description = "Check memory (needs Oclgrind)"
        self.keep_button = self.button("Keep as A", self.keep_as_a)
        self.compare_button = self._starter("Compare with A", self.compare)
        self._a_view, self._problem_view = (HtmlView().add_class("oclnb-one-line") for _ in "ab")
        self._view, self.figure, self.counters_view = HtmlView(), FigureView(), HtmlView()
        self._caption = HtmlView().add_class("oclnb-when-stale")
        buttons = self.run_button, self.check_button, self.compare_button, self.keep_button
        self.arrange(
            [
                row(*buttons, self.stop_button, self.time_limit_box).add_class("oclnb-actions"),
                row(self._a_view),
                row(self._problem_view),
                self._aside,
            ],
            [self._caption, self._view, self.figure, self.counters_view],
        )
        self.keep_as_a(self._given)

    def run(self) -> IsolatedRun | None:
        """Verify and time the kernel. On the dry-run device, only collect its hints."""
        with self._showing("Running") as workload:
            limit = self.time_limit_box.value
            self._begin_hints("the last run")
            if self.rt.dry_run:
                hints = collect_hints(self.rt, workload, time_limit=limit, stop=self._stop)
                text = f"The dry run gave {len(hints)} hints. It has no result and no time."
                self._view.show(display.note(text, "warning"))
                self.set_status("dry run", "warning")
                return None
            run = run_isolated(self.rt, workload, time_limit=limit, stop=self._stop)
            self._show(run, "verified", "good")
            if self.clear_hints and self.hints_from is not None:
                self._repeat_on(self.hints_from, workload)
        return run

    def check_memory(self) -> MemoryReport:
        """Run a small input under Oclgrind, and pin what it finds in the editor."""
        with self._checking_memory() as (workload, conclude):
            self._start_afresh(workload)
            self.result = report = check_memory(workload, stop=self._stop)
            self._view.show(report)
            conclude(report)
            self.notify()
        return report

    def keep_as_a(self, workload: Workload | None = None) -> None:
        """Make `workload`, by default the current build, the one that others are compared with."""
        if workload is None:
            self._require_problem()
        self._a = workload or self.workload
        self._frozen_a = snapshot(self._a)
        self._follow_workload()

    def compare(self) -> BuildComparison:
        """Time build A against the current one, B, and show the counters that differ."""
        with self._showing("Comparing", depends_on_a=True) as workload:
            self._begin_hints("builds A and B")
            comparison = compare_builds(
                self.rt,
                self._frozen_a,
                workload,
                hints_from=self.hints_from,
                time_limit=self.time_limit_box.value,
                stop=self._stop,
            )
            both = comparison.a.ok and comparison.b.ok
            self._show(comparison, *(("compared", "good") if both else ("failed", "bad")))
            if both:
                self.figure.show(plot_comparison(comparison))
                if same_build(self._frozen_a, workload):
                    text = "A and B are the same build, so any difference is noise."
                    self._aside.show(display.note(text, "warning"))
                else:
                    self._compare_counters(workload)
                self._keep_only_hints_of("build B", workload, {})
                del self._hints_inputs["A changed"]
        return comparison

    def to_python(self) -> str:
        """A cell that repeats the run, check or comparison on show."""
        limit = f"time_limit={self.time_limit_box.value:g}"
        if isinstance(self.result, BuildComparison):
            other = f", hints_from={runtime_call(self.hints_from)}" if self.hints_from else ""
            call = f"oclnb.compare_builds(rt, a, b, {limit}{other})"
            saved_since = source_texts(self._a) != source_texts(self._frozen_a)
            return self._cell(call, a=self._frozen_a if saved_since else self._a, b=self.workload)
        if isinstance(self.result, MemoryReport):
            return self._cell("oclnb.check_memory(current)", current=self.workload)
        function = "workers.collect_hints" if self.rt.dry_run else "run_isolated"
        return self._cell(f"oclnb.{function}(rt, current, {limit})", current=self.workload)

    def _compare_counters(self, b: Workload) -> None:
        """The times stand, even if the profiler cannot take the kernel."""
        try:
            with self._busy_in_stages("Counting"):
                limit, builds = self.time_limit_box.value, (self._frozen_a, b)
                sides = [profile(self.rt, w, time_limit=limit, stop=self._stop) for w in builds]
        except StoppedError:
            raise
        except Error as error:
            self.counters_view.show(display.note(f"No counters. {error}"))
        else:
            self.counters_view.show(compare_profiles(*sides))

    def _inputs(self) -> dict[str, object]:
        a = fingerprint(self._frozen_a) if self._depends_on_a else None
        return {"A changed": a} | super()._inputs()

    def _follow_workload(self) -> None:
        """A verdict on two builds goes away once it is no longer about A, or B has become A."""
        self._judge_staleness()
        try:
            same = same_build(self._frozen_a, self.workload)
        except InputError:  # A half-typed define, or a file that is gone.
            same = False
        compared = isinstance(self.result, BuildComparison) and not self._occupied.locked()
        if compared and self.stale and (same or self._stale_reason == "A changed"):
            self._clear_result()
            self._remember_inputs(has_results=False)
            self.set_status("")
        self._a_view.show(f"A is {'the same as B: ' if same else ''}{self._name_of_a()}")
        self._problem_view.show(self._problem_in_words())

    def _name_of_a(self) -> str:
        request, offered = self._a.request, self._frozen_a.tunable()
        chosen = {name: value for name, value in request.all_defines.items() if name in offered}
        edited = " (edited)" if request.path and (request.source or request.overrides) else ""
        return ", ".join(filter(None, [request.title + edited, format_variant(chosen)]))

    @contextmanager
    def _showing(self, activity: str, *, depends_on_a: bool = False) -> Iterator[Workload]:
        """An old result never stays on show beside a new error."""
        with self._working(activity) as workload, self._pinning():
            self._start_afresh(workload, depends_on_a=depends_on_a)
            yield workload

    def _start_afresh(self, workload: Workload, *, depends_on_a: bool = False) -> None:
        self._clear_result()
        self._depends_on_a = depends_on_a
        self._remember_inputs()
        self._caption.show(f"These results are for {name_problem(workload)}")

    def _clear_result(self) -> None:
        self.result = None
        for view in (self._caption, self._view, self._aside, self.figure, self.counters_view):
            view.clear()

    def _show(
        self, result: IsolatedRun | MemoryReport | BuildComparison, status: str, tone: display.Tone
    ) -> None:
        self.result = result
        self._view.show(result)
        self.set_status(status, tone)
        self.notify()
