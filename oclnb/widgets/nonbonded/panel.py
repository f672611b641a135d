"""The panel that runs a nonbonded kernel, and holds its energies against the reference."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import ipywidgets

from oclnb import display
from oclnb.errors import CheckError, Error, InputError
from oclnb.formats.text import PathLike
from oclnb.nonbonded import Nonbonded
from oclnb.nonbonded.flavours import FlavourLike
from oclnb.nonbonded.programs import KERNELS
from oclnb.nonbonded.transfers import check_strategy
from oclnb.opencl import BuildError, Runtime
from oclnb.opencl.build import Message
from oclnb.physics import Settings, System
from oclnb.tuning import (
    MemoryReport,
    NonbondedRun,
    StoppedError,
    Workload,
    as_workload,
    check_memory,
    collect_hints,
    run_nonbonded,
)
from oclnb.tuning.worker import TIME_LIMIT_S
from oclnb.widgets.controls import HtmlView, row
from oclnb.widgets.export import python_cell
from oclnb.widgets.kernel import KernelPanel
from oclnb.widgets.nonbonded import editing
from oclnb.widgets.nonbonded.choices import Choices
from oclnb.widgets.nonbonded.figures import PlotArea
from oclnb.widgets.nonbonded.form import ChoiceForm
from oclnb.widgets.nonbonded.report import Report
from oclnb.widgets.nonbonded.sources import Files, Source, Uploads
from oclnb.widgets.nonbonded.style import STYLE_SHEET
from oclnb.widgets.tuning.base import WorkloadPanel


class NonbondedPanel(WorkloadPanel):
    """Runs a nonbonded kernel in a worker process, where a mistake cannot kill the notebook.

    Args:
        system: a `System`, or "water" (the default), "salt_water", "argon" or "salt".
        editor: a `KernelPanel`. The panel keeps it on the kernel in use, and runs its edits.
        hints_from: a second runtime, such as Intel's dry run, on which each run is repeated.
        clear_hints: forget the runtimes' hints and traces at the start of each run.
    """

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
        choices = Choices.of(_source("water" if system is None else system), settings)
        self._choices = replace(choices, kernel=editing.kernel_of(editor, rt))
        self._shipped = self._choices.calculator(rt)
        self._misfit: InputError | None = None
        self._files, self._uploads, self._awaiting_files = Files(), Uploads(), False
        self._tunings: editing.Tunings = {}
        self._report: Report | None = None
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
        sheet = ipywidgets.HTML(f"<style>{STYLE_SHEET}</style>", layout={"display": "none"})
        buttons = self.run_button, self.stop_button, self.check_button
        actions = row(
            *buttons, self.form.inputs["reference"], self.time_limit_box, self.plots.choice
        )
        self.arrange(
            [sheet, self.form.widget, actions, self._aside], [self._view, self.plots.widget]
        )

    # What to run

    @property
    def system(self) -> System:
        return self._choices.system

    @property
    def settings(self) -> Settings:
        return self._choices.settings

    @property
    def shipped(self) -> Workload:
        """The workload without the editor's changes."""
        return self._given

    def calculator(self) -> Nonbonded:
        """What `run` would run now, edits included. Raises if the choices do not fit together."""
        self._require_fit()
        if self.editor is None:
            return self._shipped
        return self._choices.calculator(self.rt, **editing.edits(self.editor))

    def select(
        self,
        *,
        system: System | str | None = None,
        size: int | None = None,
        settings: Settings | None = None,
        flavour: FlavourLike | None = None,
        cutoff: float | None = None,
        shift: bool | None = None,
        kernel: str | None = None,
        transfer: str | None = None,
        reciprocal: bool | None = None,
        reference: bool | None = None,
    ) -> None:
        """Set controls. `size` is that of a built-in system, and `cutoff` is in nm.

        A bad value changes nothing. Values that only clash, such as a long cut-off and a small
        box, raise but are kept, so that either can be mended.
        """
        choices = self._choices
        try:
            if system is not None or size is not None:
                with self.busy("Building the system"):
                    wanted = choices.source.kind if system is None else system
                    choices = choices.with_source(_source(wanted, size))
            choices = choices if settings is None else choices.with_settings(settings)
            choices = choices if flavour is None else choices.with_flavour(flavour)
            choices = choices if cutoff is None else choices.with_cutoff(cutoff)
            choices = choices if shift is None else choices.with_shift(shift)
            if kernel not in (None, *KERNELS):
                raise InputError(f"there is no kernel {kernel!r}; choose from {', '.join(KERNELS)}")
            check_strategy(choices.transfer if transfer is None else transfer)
        except BaseException:
            self._show_choices()
            raise
        self._awaiting_files &= system is None
        rest: dict[str, Any] = {"kernel": kernel, "transfer": transfer}
        rest |= {"reciprocal": reciprocal, "reference": reference}
        self._adopt(replace(choices, **{k: v for k, v in rest.items() if v is not None}))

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
        with self._acting("Running") as workload:
            other = self.hints_from
            for rt in filter(None, (self.rt, other) * self.clear_hints):
                rt.trace.clear()
                rt.hints.clear()
            self._results.add_class("oclnb-stale")  # Clearing them would make the page jump.
            self.progress(1, 3)
            try:
                report = self._collect_hints(workload) if self.rt.dry_run else self._evaluate()
            except BaseException:
                self._forget()
                raise
            self._judge_staleness()
            if other is not None:
                self.progress(2, 3)
                self._repeat_on(other, workload)
        self.notify()
        if report is not None and report.run.comparison is not None:
            report.run.comparison.check()
        return self.last_run

    def check_memory(self) -> MemoryReport:
        """Run the kernel on a few atoms under Oclgrind, and pin its findings in the editor."""
        if self.stale and not self.running:
            self._forget()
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
        choices, limit = self._choices, self.time_limit_box.value
        lines = [choices.source.line, f"settings = oclnb.{choices.settings!r}"]
        lines.append(f"nb = {editing.nonbonded_call(self.calculator())}")
        if self.rt.dry_run:
            lines += [
                f"oclnb.tuning.collect_hints(rt, nb, time_limit={limit:g})",
                "print(rt.hints)",
            ]
        else:
            words = "".join(f", {name}={value}" for name, value in choices.run_options().items())
            lines.append(f"run = oclnb.run_nonbonded(nb, time_limit={limit:g}{words})")
            lines.append("print(run.result.terms)")
        return python_cell(self.rt, *lines, *self.plots.python(choices))

    def show_error(self, error: BaseException) -> None:
        if not (isinstance(error, CheckError) and self._report):  # The report has said it.
            super().show_error(editing.with_short_paths(error, self.editor))
        self.error = error

    def _evaluate(self) -> Report:
        rt, choices, limit = self.rt, self._choices, self.time_limit_box.value
        options = choices.run_options()
        run = run_nonbonded(
            self.calculator(), check=False, time_limit=limit, stop=self._stop, **options
        )
        report = Report.of(run, rt, choices)
        self._show(report, report)
        self.set_status(*report.status)
        return report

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
        with self._working(activity) as workload:
            self._aside.clear()
            self._pin(())
            try:
                yield workload
            except BuildError as error:
                self._pin(error.messages)
                raise

    def _pin(self, messages: Sequence[Message]) -> None:
        if self.editor is not None and not self.stale:
            self.editor.pin(messages)

    def _show(self, report: Report | None, content: object) -> None:
        self._report = report
        self.plots.draw(self._choices, report)
        self._view.show(content)

    def _forget(self) -> None:
        """An old result never stays on show beside a new error."""
        self._shown = None
        self._show(None, None)
        self._judge_staleness()

    def _adopt(self, choices: Choices) -> None:
        self._choices, self._misfit = choices, None
        try:
            self._shipped = choices.calculator(self.rt)
        except InputError as error:
            self._misfit = error
        else:
            self._given = as_workload(self._shipped)
            if self.editor is not None:
                editing.turn_to(self.editor, self._shipped, self._tunings)
            self.clear_error()
        self._show_choices()
        self._judge_staleness()
        self.plots.draw(choices, self._report)
        self.notify()
        if self._misfit is not None:
            raise self._misfit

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
        if self._misfit is not None:
            raise self._misfit

    def _state(self) -> object:
        if self._misfit is not None or self._awaiting_files:
            raise InputError("there is nothing to run")
        choices = self._choices
        asked = [(rt.diagnostics, rt.levels) for rt in (self.rt, self.hints_from) if rt]
        return super()._state(), choices.system, choices.sums_reciprocal, choices.checks, asked


def _source(system: System | str, size: int | None = None) -> Source:
    if size is not None and (isinstance(system, System) or system in ("given", "files")):
        raise InputError("only a built-in system has a size; system.replicate() enlarges another")
    return Source.given(system) if isinstance(system, System) else Source.built(system, size)
