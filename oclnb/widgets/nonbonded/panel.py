"""The panel that runs a nonbonded kernel, and holds its energies against the reference."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any, Unpack

import ipywidgets

from oclnb import display
from oclnb.errors import CheckError, InputError, require_type
from oclnb.formats.text import PathLike
from oclnb.nonbonded import Calculation, Nonbonded, NonbondedRun
from oclnb.nonbonded.isolated_run import run_calculation
from oclnb.nonbonded.workload import NonbondedWorkload
from oclnb.opencl import Runtime
from oclnb.physics import Settings, System
from oclnb.profiling import MemoryReport, check_memory
from oclnb.widgets.connected import RuntimeLike, runtime_of
from oclnb.widgets.core.controls import HtmlView, column, row
from oclnb.widgets.kernel import KernelPanel
from oclnb.widgets.nonbonded import editing
from oclnb.widgets.nonbonded.choices import Changes, Choices
from oclnb.widgets.nonbonded.export import calculator_lines, run_cell
from oclnb.widgets.nonbonded.figures import PlotArea
from oclnb.widgets.nonbonded.form import ChoiceForm
from oclnb.widgets.nonbonded.report import RunReport
from oclnb.widgets.nonbonded.sources import FILES, Files, Source, Uploads
from oclnb.widgets.nonbonded.style import STYLE_SHEET
from oclnb.widgets.tuning.base import WorkloadPanel
from oclnb.workers import collect_hints
from oclnb.workers.worker import TIME_LIMIT_S
from oclnb.workloads import Workload, as_workload

_INVITATION = "Press “Run” to compute the energies, check them, and time the kernel."


class NonbondedPanel(WorkloadPanel):
    """Runs a nonbonded kernel in a worker process, where a mistake cannot kill the notebook.

    Args:
        rt: the `Runtime` whose device computes, or a `ContextPanel` to follow.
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
        rt: RuntimeLike,
        system: System | str | None = None,
        settings: Settings | None = None,
        *,
        editor: KernelPanel | None = None,
        hints_from: Runtime | None = None,
        clear_hints: bool = False,
        time_limit: float = TIME_LIMIT_S,
    ) -> None:
        runtime = runtime_of(rt)
        if editor is not None:
            require_type(editor, KernelPanel, "a KernelPanel as editor=")
        choices = Choices.of(Source.of("water" if system is None else system), settings)
        self._choices = replace(choices, kernel=editing.kernel_of(editor, runtime))
        self._shipped = self._choices.calculation(runtime)
        self._clash: InputError | None = None
        self._uploads, self._awaiting_files = Uploads(), False
        self.files = Files()
        """The user's own files, which make the system while “Your files…” is chosen."""
        self._tunings: editing.Tunings = {}
        self._report: RunReport | None = None
        super().__init__("Nonbonded", rt, self._shipped, editor, time_limit)
        self.hints_from, self.clear_hints = hints_from, clear_hints
        self.add_class("oclnb-nonbonded")
        self._build_controls()
        self._adopt(self._choices)

    def _build_controls(self) -> None:
        self.form, self.plots = ChoiceForm(self), PlotArea(self)
        self.run_button = self._starter("Run", self.run, primary=True)
        self._run_at_shift_enter(self.run_button)
        self.check_button = self._starter(
            "Check memory", self.check_memory, tooltip="Run a small input under Oclgrind"
        )
        self._view = HtmlView(display.note(_INVITATION)).add_class("oclnb-report")
        buttons = self.run_button, self.stop_button, self.check_button
        options = self.form.inputs["reference"], self.time_limit_box, self.plots.choice
        self._actions = row(*buttons, *options).add_class("oclnb-actions")
        self.arrange(
            [self.form.widget, self._actions, self.form.notes, self._aside],
            [self._view, self.plots.widget],
        )

    def lend_parts(self) -> tuple[ipywidgets.Widget, ipywidgets.Widget]:
        """Take the form and the plots out of this card, for a larger one to show and to close."""
        lent = self.form.widget, self.plots.choice, self.plots.widget
        for box in (self._controls, self._actions, self._results):
            box.children = [child for child in box.children if child not in lent]
        return self.form.widget, column(self.plots.choice, self.plots.widget)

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
        self.require_fit()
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
        """Use coordinates, a topology with its .itp files, and an .mdp, in any order; or a .tpr.

        They add to those given before. The system is read once it has all that it needs, and again
        before a run if a file has changed. An md.log or .edr is shown beside the energies.
        """
        self._use_files(self.files.plus(paths))

    def remove_files(self, *paths: PathLike) -> None:
        """Stop using some of the files. Each of `paths` may be a bare name. None is deleted."""
        self._use_files(self.files.minus(paths))

    def upload(self, contents: Mapping[str, bytes]) -> None:
        """Save files, given by name, in a new folder `uploads-N`, and load them."""
        self._use_files(self._uploads.save(contents, self.files))

    @property
    def fits(self) -> bool:
        """Whether the controls amount to something that can be run."""
        return self._clash is None and not self._awaiting_files

    def require_fit(self) -> None:
        """Read files that have changed on disk, and raise unless the choices can be run."""
        source = self._choices.source
        if self._awaiting_files or (source.kind == FILES and source.changed_on_disk):
            self._read_files()
        if self._clash is not None:
            raise self._clash

    def python_lines(self, **builds: Workload) -> list[str]:
        """Python that makes each of `builds`, which are builds of this problem, under its name."""
        nonbonded = {n: require_type(b, NonbondedWorkload).calculation for n, b in builds.items()}
        return calculator_lines(self._choices, **nonbonded)

    # Results

    @property
    def last_run(self) -> NonbondedRun | None:
        """What the panel shows."""
        return self._report.run if self._report else None

    def run(self) -> NonbondedRun | None:
        """Compute, check and time. A wrong result is shown with its likely cause, then raised.

        On the dry-run device this only collects hints, and gives None.
        """
        with self._acting("Running") as workload:
            self._begin_hints("the last run")
            try:
                self._compute(workload)
                if self.hints_from is not None:
                    self._repeat_on(self.hints_from, workload)
            finally:  # The plot comes last, as it takes longer to draw than the numbers to compute.
                self.stage("Drawing")
                self.plots.draw(self._choices, self._report)
            self.notify()
        if (run := self.last_run) is not None and run.comparison is not None:
            run.comparison.check()
        return run

    def check_memory(self) -> MemoryReport:
        """Run the kernel on a few atoms under Oclgrind, and pin its findings in the editor."""
        self.require_fit()
        if (self.stale or self._report is None) and not self._occupied.locked():
            self._show(None, None)  # The check would make an older run look fresh.
            self.plots.draw(self._choices, None)
        with self._checking_memory() as (workload, conclude):
            report = check_memory(workload, stop=self._stop)
            self._aside.show(report)
            conclude(report)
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
        self.notify()

    def _ipython_display_(self) -> None:
        self.plots.viewer.still.display_after(self)

    def _compute(self, workload: Workload) -> None:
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

    def _evaluate(self) -> None:
        rt, choices, limit = self.rt, self._choices, self.time_limit_box.value

        def show(run: NonbondedRun) -> None:
            report = RunReport.of(run, rt, choices)
            self._show(report, report)
            self.set_status(*report.status)

        options: dict[str, Any] = dict(choices.run_options(), check=False, before_timing=show)
        show(run_calculation(rt, self.calculation(), limit, self._stop, **options))

    def _collect_hints(self, workload: Workload) -> None:
        limit = self.time_limit_box.value
        count = len(collect_hints(self.rt, workload, time_limit=limit, stop=self._stop))
        said = f"gave {count} hints" if self.rt.diagnostics else "was not asked for hints"
        text = f"The dry run {said}. It runs no kernel, so there are no energies and no times."
        self._show(None, display.note(text, "warning"))
        self.set_status("hints only", "warning")

    # Keeping the state and the controls in step

    @contextmanager
    def _acting(self, activity: str) -> Iterator[Workload]:
        self.require_fit()
        if not self._occupied.locked():  # The old results stay, dimmed, or the page would jump.
            self._view.add_class("oclnb-old")
            self.plots.outdate()
        with self._working(activity) as workload, self._pinning():
            yield workload

    def _show(self, report: RunReport | None, content: object) -> None:
        self._report = report
        self._view.show(content)
        self._view.remove_class("oclnb-old")

    def _runtime_changed(self) -> None:
        if self.editor is not None:
            self.editor.set_runtime(self.rt)
        with self.showing_errors():
            self._adopt(self._choices)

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
        self.form.show(self._choices, self.files, awaiting_files=self._awaiting_files)

    def _use_files(self, files: Files) -> None:
        source = self._choices.source
        if files == self.files and self.fits and source.kind == FILES:
            self.require_fit()
            return
        self.files, self._awaiting_files = files, True
        self._show_choices()
        if files.missing:
            self._judge_staleness()
            self.notify()
        else:
            self._read_files()

    def _read_files(self) -> None:
        self._awaiting_files = True
        self._judge_staleness()
        with self.busy("Reading the files"):
            choices = self._choices.with_source(self.files.read())
        self._awaiting_files, self._uploads.sealed = False, True
        self._adopt(choices)

    def _inputs(self) -> dict[str, object]:
        if not self.fits:
            raise InputError("there is nothing to run")
        choices = self._choices
        asked = [(rt.diagnostics, rt.levels) for rt in (self.rt, self.hints_from) if rt]
        return {
            "system changed": choices.source.system,
            "potential changed": choices.potential,
            "transfers changed": choices.transfer,
            **super()._inputs(),
            "choices changed": (choices.sums_reciprocal, choices.checks, asked),
        }
