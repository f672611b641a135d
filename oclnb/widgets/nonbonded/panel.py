"""The panel that runs a nonbonded kernel, and holds its energies against the reference."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Unpack

from oclnb import display
from oclnb.errors import CheckError, Error, InputError
from oclnb.formats.text import PathLike
from oclnb.nonbonded import Calculation, Nonbonded
from oclnb.opencl import Runtime
from oclnb.physics import Settings, System
from oclnb.profiling import MemoryReport, check_memory
from oclnb.widgets.controls import HtmlView, row
from oclnb.widgets.kernel import KernelPanel
from oclnb.widgets.nonbonded import editing
from oclnb.widgets.nonbonded.choices import Changes, Choices
from oclnb.widgets.nonbonded.export import run_cell
from oclnb.widgets.nonbonded.figures import PlotArea
from oclnb.widgets.nonbonded.form import ChoiceForm
from oclnb.widgets.nonbonded.report import RunReport
from oclnb.widgets.nonbonded.sources import Files, Source, Uploads
from oclnb.widgets.nonbonded.style import STYLE_SHEET
from oclnb.widgets.tuning.base import WorkloadPanel
from oclnb.workers import NonbondedRun, collect_hints
from oclnb.workers.nonbonded_run import run_calculation
from oclnb.workers.worker import TIME_LIMIT_S
from oclnb.workloads import StoppedError, Workload, as_workload


class NonbondedPanel(WorkloadPanel):
    """Runs a nonbonded kernel in a worker process, where a mistake cannot kill the notebook.

    Args:
        rt: the runtime whose device computes.
        system: a `System`, or "water" (the default), "salt_water", "argon" or "salt".
        settings: by default `Settings()`, with a cut-off that fits the box.
        editor: a `KernelPanel`. The panel keeps it on the kernel in use, and runs its edits.
        hints_from: a second runtime, such as Intel's dry run, on which each run is repeated.
        clear_hints: forget the runtimes' hints and traces at the start of each run.
        time_limit: in seconds, for one launch.

    Example:
        panel = oclnb.NonbondedPanel(rt, "salt_water")
        panel.select(flavour="ewald/table", cutoff=1.2)
        panel.run().result.terms
    """

    _style_sheet = STYLE_SHEET

    def __init__(
        self,
        rt: Runtime,
        system: System | str | None = None,
        settings: Settings | None = None,
        *,
        editor: KernelPanel | None = None,
        hints_from: Runtime | None = None,
        clear_hints: bool = False,
        time_limit: float = TIME_LIMIT_S,
    ) -> None:
        if not (isinstance(rt, Runtime) and isinstance(editor, KernelPanel | None)):
            raise InputError("NonbondedPanel takes a Runtime first, and a KernelPanel as editor=")
        choices = Choices.of(Source.of("water" if system is None else system), settings)
        self._choices = replace(choices, kernel=editing.kernel_of(editor, rt))
        self._shipped = self._choices.calculation(rt)
        self._clash: InputError | None = None
        self._files, self._uploads, self._awaiting_files = Files(), Uploads(), False
        self._tunings: editing.Tunings = {}
        self._report: RunReport | None = None
        self.hints_from, self.clear_hints = hints_from, clear_hints
        super().__init__("Nonbonded", rt, self._shipped, editor, time_limit)
        self.add_class("oclnb-nonbonded")
        self._build_controls()
        self._adopt(self._choices)

    def _build_controls(self) -> None:
        self.form, self.plots = ChoiceForm(self), PlotArea(self)
        self.run_button = self._starter("Run", self.run, primary=True)
        self.check_button = self._starter(
            "Check memory", self.check_memory, tooltip="Run a small input under Oclgrind"
        )
        self.time_limit_box.layout.width = "auto"
        self._view, self._aside = HtmlView().add_class("oclnb-report"), HtmlView()
        buttons = self.run_button, self.stop_button, self.check_button
        actions = row(
            *buttons, self.form.inputs["reference"], self.time_limit_box, self.plots.choice
        )
        self.arrange([self.form.widget, actions, self._aside], [self._view, self.plots.widget])

    # What to run

    @property
    def system(self) -> System:
        """The system that is chosen."""
        return self._choices.system

    @property
    def settings(self) -> Settings:
        """The settings that the controls amount to."""
        return self._choices.settings

    @property
    def shipped(self) -> Workload:
        """The workload without the editor's changes."""
        return self._given

    def calculation(self) -> Calculation:
        """What `run` would run now, edits included. Raises if the choices do not fit together."""
        self._require_fit()
        if self.editor is None:
            return self._shipped
        return self._choices.calculation(self.rt, **editing.edits(self.editor))

    def calculator(self) -> Nonbonded:
        """A new `Nonbonded` for `calculation`, to compute with in the notebook's own process."""
        with self.rt.trace.paused():
            return Nonbonded.of(self.rt, self.calculation())

    def select(self, **changes: Unpack[Changes]) -> None:
        """Set controls, by the names in `Changes`: `select(system="argon", cutoff=1.2)`.

        A bad value changes nothing. Values that only clash, such as a long cut-off and a small
        box, raise but are kept, so that either can be mended.
        """
        slow = "system" in changes or "size" in changes
        try:
            with self.busy("Building the system") if slow else nullcontext():
                choices = self._choices.changed(changes)
        except BaseException:
            self._show_choices()
            raise
        self._awaiting_files &= not slow
        self._adopt(choices)

    def load_files(self, *paths: PathLike) -> None:
        """Use coordinates, a topology with its .itp files, and an .mdp, in any order.

        They add to those given before. The system is read once it has all that it needs.
        """
        self._files, self._awaiting_files = self._files.plus(paths), True
        self._show_choices()
        self._judge_staleness()
        if not self._files.missing:
            self._read_files()

    def upload(self, contents: Mapping[str, bytes]) -> None:
        """Save files, given by name, in a new folder `uploads-N`, and load them."""
        self.load_files(*self._uploads.save(contents))

    def set_runtime(self, rt: Runtime) -> None:
        """Move the panel and its editor to the device of `rt`."""
        if not isinstance(rt, Runtime):
            raise InputError(f"expected a Runtime, not {type(rt).__name__}")
        if rt is self.rt:
            self._judge_staleness()
            self.notify()
            return
        self.rt = rt
        if self.editor is not None:
            self.editor.set_runtime(rt)
        with self.showing_errors():
            self._adopt(self._choices)

    # Results

    @property
    def last_run(self) -> NonbondedRun | None:
        """What the panel shows."""
        return self._report.run if self._report else None

    def run(self) -> NonbondedRun | None:
        """Compute, check and time. A wrong result is shown with its likely cause, then raised.

        On the dry-run device this only collects hints, and gives None.
        """
        with self._acting("Building and running") as workload:
            other = self.hints_from
            for rt in (self.rt, other):
                if rt is not None and self.clear_hints:
                    rt.trace.clear()
                    rt.hints.clear()
            self._results.add_class("oclnb-stale")  # Clearing them would make the page jump.
            self.progress(1, 3)
            try:
                if self.rt.dry_run:
                    self._collect_hints(workload)
                else:
                    self._evaluate()
            except BaseException:
                self._show(None, None)  # An old result never stays on show beside a new error.
                raise
            finally:
                self._judge_staleness()
            if other is not None:
                self.progress(2, 3)
                self._repeat_on(other, workload)
            self.notify()
        if (run := self.last_run) is not None and run.comparison is not None:
            run.comparison.check()
        return run

    def check_memory(self) -> MemoryReport:
        """Run the kernel on a few atoms under Oclgrind, and pin its findings in the editor."""
        if self.stale and not self.running:
            self._show(None, None)  # The check would make an older run look fresh.
        with self._acting("Checking under Oclgrind") as workload:
            report = check_memory(workload, stop=self._stop)
            self._aside.show(report)
            self._pin(report.messages)
            self.set_status(*(("no faults", "good") if report.ok else ("memory faults", "bad")))
        return report

    def show_plot(self, name: str) -> None:
        """One of "timings", "energies", "force_error", "atoms", "potential" and "cutoff"."""
        self.plots.choose(name)
        self.plots.draw(self._choices, self._report)

    def to_python(self) -> str:
        """A cell that repeats the run without the panel."""
        calculation, choices, limit = self.calculation(), self._choices, self.time_limit_box.value
        return run_cell(self.rt, calculation, choices, limit, self.plots.python(choices))

    def show_error(self, error: BaseException) -> None:
        """Show `error`, unless it is a wrong result that the report has explained."""
        if not (isinstance(error, CheckError) and self._report):  # The report has said it.
            super().show_error(editing.with_short_paths(error, self.editor))
        self.error = error

    def _evaluate(self) -> None:
        rt, choices, limit = self.rt, self._choices, self.time_limit_box.value
        options = choices.run_options()
        run = run_calculation(rt, self.calculation(), limit, self._stop, check=False, **options)
        report = RunReport.of(run, rt, choices)
        self._show(report, report)
        self.set_status(*report.status)

    def _collect_hints(self, workload: Workload) -> None:
        limit = self.time_limit_box.value
        count = len(collect_hints(self.rt, workload, time_limit=limit, stop=self._stop))
        said = f"gave {count} hints" if self.rt.diagnostics else "was not asked for hints"
        text = f"The dry run {said}. It runs no kernel, so there are no energies and no times."
        self._show(None, display.note(text, "warning"))
        self.set_status("hints only", "warning")

    def _repeat_on(self, other: Runtime, workload: Workload) -> None:
        """The energies stand, even if the other device will not take the kernel."""
        try:
            with self.busy(f"Repeating on {other.device.name}"):
                limit = self.time_limit_box.value
                collect_hints(other, workload, time_limit=limit, stop=self._stop)
        except StoppedError:
            raise
        except Error as error:
            self._aside.show(display.note(f"No hints from {other.device.name}: {error}", "warning"))

    # Keeping the state and the controls in step

    @contextmanager
    def _acting(self, activity: str) -> Iterator[Workload]:
        self._require_fit()
        with self._working(activity) as workload, self._pinning():
            self._aside.clear()
            yield workload

    def _show(self, report: RunReport | None, content: object) -> None:
        self._report = report
        self.plots.draw(self._choices, report)
        self._view.show(content)

    def _adopt(self, choices: Choices) -> None:
        self._choices, self._clash = choices, None
        try:
            self._shipped = choices.calculation(self.rt)
        except InputError as error:
            self._clash = error
        else:
            self._given = as_workload(self._shipped)
            if self.editor is not None:
                editing.turn_to(self.editor, self.rt, self._shipped, self._tunings)
            self.clear_error()
        self._show_choices()
        self._judge_staleness()
        self.plots.draw(choices, self._report)
        self.notify()
        if self._clash is not None:
            raise self._clash

    def _show_choices(self) -> None:
        self.form.show(self._choices, self._files, awaiting_files=self._awaiting_files)

    def _read_files(self) -> None:
        with self.busy("Reading the files"):
            choices = self._choices.with_source(self._files.read())
        self._awaiting_files = False
        self._adopt(choices)

    def _require_fit(self) -> None:
        if self._awaiting_files:
            self._read_files()
        if self._clash is not None:
            raise self._clash

    def _inputs(self) -> dict[str, object]:
        if self._clash is not None or self._awaiting_files:
            raise InputError("there is nothing to run")
        choices = self._choices
        asked = [(rt.diagnostics, rt.levels) for rt in (self.rt, self.hints_from) if rt]
        chosen = choices.system, choices.sums_reciprocal, choices.checks, asked
        return super()._inputs() | {"choices changed": chosen}
