"""The panel that runs an edited kernel safely, checks its memory use, and compares two builds."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from oclnb import display
from oclnb.opencl import Runtime
from oclnb.plots import plot_comparison
from oclnb.profiling import MemoryReport, check_memory
from oclnb.profiling.memory_check import oclgrind_path
from oclnb.tuning import BuildComparison, compare_builds
from oclnb.widgets.controls import FigureView, HtmlView, row
from oclnb.widgets.export import runtime_call
from oclnb.widgets.kernel import KernelPanel
from oclnb.widgets.tuning.base import WorkloadPanel
from oclnb.workers import IsolatedRun, collect_hints, run_isolated
from oclnb.workers.worker import TIME_LIMIT_S
from oclnb.workloads import Workload, WorkloadLike
from oclnb.workloads.workload import describe_build, fingerprint, snapshot, source_texts


class RunPanel(WorkloadPanel):
    """Runs a workload where a mistake cannot kill the notebook.

    Args:
        rt: the device.
        workload: a `KernelWorkload` or a `Nonbonded`. It is also the first build A.
        editor: a `KernelPanel`. Its source and defines are run, and compiler messages and
            Oclgrind's findings are pinned to its lines.
        hints_from: a runtime that an A/B comparison asks for hints, such as Intel's dry run.
        time_limit: seconds allowed for one launch.
    """

    def __init__(
        self,
        rt: Runtime,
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
        self.check_button = self._starter(
            "Check memory", self.check_memory, tooltip="Run a small input under Oclgrind"
        )
        if oclgrind_path() is None:
            self.check_button.description = "Check memory (needs Oclgrind)"
        self.keep_button = self.button("Keep as A", self.keep_as_a)
        self.compare_button = self._starter("Compare with A", self.compare)
        self._a_view, self._view, self.figure = HtmlView(), HtmlView(), FigureView()
        self.arrange(
            [
                row(self.run_button, self.check_button, self.stop_button, self.time_limit_box),
                row(self.compare_button, self.keep_button, self._a_view),
            ],
            [self._view, self.figure],
        )
        self.keep_as_a(self._given)

    def run(self) -> IsolatedRun | None:
        """Verify and time the kernel. On the dry-run device, only collect its hints."""
        with self._showing("Running") as workload:
            limit = self.time_limit_box.value
            if self.rt.dry_run:
                hints = collect_hints(self.rt, workload, time_limit=limit, stop=self._stop)
                text = f"The dry run gave {len(hints)} hints. It has no result and no time."
                self._view.show(display.note(text, "warning"))
                self.set_status("dry run", "warning")
                return None
            run = run_isolated(self.rt, workload, time_limit=limit, stop=self._stop)
            self._show(run, "verified", "good")
        return run

    def check_memory(self) -> MemoryReport:
        """Run a small input under Oclgrind, and pin what it finds in the editor."""
        with self._showing("Checking under Oclgrind") as workload:
            report = check_memory(workload, stop=self._stop)
            self._pin(report.messages)
            self._show(report, *(("no faults", "good") if report.ok else ("memory faults", "bad")))
        return report

    def keep_as_a(self, workload: Workload | None = None) -> None:
        """Make `workload`, by default the current build, the one that others are compared with."""
        self._a = workload or self.workload
        self._frozen_a = snapshot(self._a)
        self._a_view.show(f"A is {describe_build(self._a.request)}")
        self._judge_staleness()

    def compare(self) -> BuildComparison:
        """Time build A against the current one, B."""
        with self._showing("Comparing", depends_on_a=True) as workload:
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
        function = "tuning.collect_hints" if self.rt.dry_run else "run_isolated"
        return self._cell(f"oclnb.{function}(rt, current, {limit})", current=self.workload)

    def _inputs(self) -> dict[str, object]:
        a = fingerprint(self._frozen_a) if self._depends_on_a else None
        return super()._inputs() | {"A changed": a}

    @contextmanager
    def _showing(self, activity: str, *, depends_on_a: bool = False) -> Iterator[Workload]:
        """An old result never stays on show beside a new error."""
        with self._working(activity) as workload, self._pinning():
            self.result, self._depends_on_a = None, depends_on_a
            self._remember_inputs()
            self._view.clear()
            self.figure.clear()
            yield workload

    def _show(
        self, result: IsolatedRun | MemoryReport | BuildComparison, status: str, tone: display.Tone
    ) -> None:
        self.result = result
        self._view.show(result)
        self.set_status(status, tone)
        self.notify()
