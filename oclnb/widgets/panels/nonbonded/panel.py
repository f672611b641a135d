"""The panel that runs a nonbonded kernel, and holds its energies against the reference."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

from oclnb import display
from oclnb.errors import CheckError
from oclnb.formats.text import PathLike
from oclnb.nonbonded import KERNELS, Calculation, Nonbonded, NonbondedRun
from oclnb.nonbonded.isolated_run import run_calculation, workload_to_send
from oclnb.nonbonded.programs import default_kernel
from oclnb.opencl import Runtime
from oclnb.physics import Settings, System
from oclnb.widgets.core.bench import Marks, runtime_of
from oclnb.widgets.core.card import Status
from oclnb.widgets.core.controls import HtmlView, row
from oclnb.widgets.core.job import Job
from oclnb.widgets.core.outcome import IncompleteError, Outcome
from oclnb.widgets.core.panel import RuntimeLike
from oclnb.widgets.core.tool import RunInputs, VerifyingTool
from oclnb.widgets.panels.kernel import KernelPanel
from oclnb.widgets.panels.nonbonded.choices import Changes, Choices
from oclnb.widgets.panels.nonbonded.export import run_lines
from oclnb.widgets.panels.nonbonded.figures import PlotArea
from oclnb.widgets.panels.nonbonded.form import ChoiceForm
from oclnb.widgets.panels.nonbonded.remembering import as_json, with_json
from oclnb.widgets.panels.nonbonded.report import RunReport
from oclnb.widgets.panels.nonbonded.sources import Files, Source, Uploads
from oclnb.widgets.panels.nonbonded.style import STYLE_SHEET
from oclnb.widgets.parts.systems import GIVEN, SIZE_LABELS
from oclnb.workers import collect_hints
from oclnb.workers.worker import TIME_LIMIT_S
from oclnb.workloads import StoppedError
from oclnb.workloads.workload import Workload

_INVITATION = "Press “Run” to compute the energies, check them, and time the kernel."


@dataclass(frozen=True, eq=False)
class _Evaluation(RunInputs):
    chosen: Choices = field(compare=False)  # The setup's problem, under its own type.
    checking: tuple[object, ...] = field(metadata={"words": "choices changed"})

    @property
    def calculation(self) -> Calculation:
        return self.setup.workload.calculation  # type: ignore[attr-defined]


class NonbondedPanel(VerifyingTool[_Evaluation, RunReport | str]):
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
        chosen = Choices.of(Source.of("water" if system is None else system), settings)
        chosen = replace(chosen, kernel=_kernel_in(editor, runtime))
        chosen.check(runtime)
        super().__init__("Nonbonded", rt, None, editor, time_limit)
        self.add_class("oclnb-nonbonded")
        self.shows_defines = False
        self.hints_from, self.clear_hints = hints_from, clear_hints or self.is_part
        self.given_system = system if isinstance(system, System) else None
        self._uploads, self._last_chosen = Uploads(), chosen
        self.bench.labels.update(SIZE_LABELS, cutoff="Cut-off")
        self.bench.change(problem=chosen, kernel=editor.kernel if editor else None)

        self.form, self.plots = ChoiceForm(self), PlotArea(self)
        self._view = HtmlView().add_class("oclnb-report")
        actions = [self.run_button, self.stop_button]
        checks = [self.check_button, self.form.inputs["reference"], self.time_limit_box]
        results = [self._view, self.plots.widget]
        if self.is_part:  # The layout places the form. The sliders stay beside their curve.
            self.own(self.form.widget)
            self.own(self.form.system_row)
            buttons = row(*actions, self.plots.switcher())
            folded = row(*checks).add_class("oclnb-actions").add_class("oclnb-checks")
            controls = [buttons, folded, self.form.potential.widget]
            results.append(self.form.potential.code)
        else:
            buttons = row(*actions, *checks, self.plots.choice)
            controls = [self.form.widget, buttons]
        buttons.add_class("oclnb-actions")
        controls += [self.form.notes, self.memory_view]
        self.arrange(controls, results)

    # What to run

    @property
    def chosen(self) -> Choices:
        """All that the controls decide."""
        problem = self.bench.problem
        return problem if isinstance(problem, Choices) else self._last_chosen

    @property
    def system(self) -> System:
        """The system that is chosen."""
        return self.chosen.system

    @property
    def settings(self) -> Settings:
        """The settings that the controls amount to."""
        return self.chosen.settings

    def calculation(self) -> Calculation:
        """What `run` would run now, edits included. Raises if the choices do not fit together."""
        self.bench.reload()
        return self.current_inputs().calculation

    def calculator(self) -> Nonbonded:
        """A new `Nonbonded` for `calculation`, to compute with in the notebook's own process."""
        with self.rt.trace.paused():
            return Nonbonded.of(self.rt, self.calculation())

    def select(self, **changes: Unpack[Changes]) -> None:
        """Set controls, by the names in `Changes`: `select(system="argon", cutoff=1.2)`.

        A bad value changes nothing. Values that only clash, such as a long cut-off and a small
        box, raise but are kept, so that either can be mended.
        """
        is_slow = "system" in changes or "size" in changes
        with self.waiting("Building the system") if is_slow else nullcontext():
            chosen = self.chosen.changed(changes)
        if chosen.source.kind == GIVEN:
            self.given_system = chosen.source.system
        self._adopt(chosen)

    def load_files(self, *paths: PathLike) -> None:
        """Use coordinates, a topology with its .itp files, and an .mdp, in any order; or a .tpr.

        They add to those given before. The system is read once it has all that it needs, and again
        before a run if a file has changed. An md.log or .edr is shown beside the energies.
        """
        self.use_files(self.chosen.files.plus(paths))

    def remove_files(self, *paths: PathLike) -> None:
        """Stop using some of the files. Each of `paths` may be a bare name. None is deleted."""
        self.use_files(self.chosen.files.minus(paths))

    def upload(self, contents: Mapping[str, bytes]) -> None:
        """Save files, given by name, in a new folder `uploads-N`, and load them."""
        self.use_files(self._uploads.save(contents, self.chosen.files))

    # Results

    @property
    def report(self) -> RunReport | None:
        """An earlier stage of a run never stays on show beside the crash of a later one."""
        outcome, stands = self.outcome, (CheckError, StoppedError, KeyboardInterrupt)
        if outcome is None or not isinstance(outcome.value, RunReport):
            return None
        return outcome.value if outcome.error is None or isinstance(outcome.error, stands) else None

    @property
    def last_run(self) -> NonbondedRun | None:
        """What the panel shows."""
        return self.report.run if self.report else None

    def run(self) -> NonbondedRun | None:
        """Compute, check and time. A wrong result is shown with its likely cause, then raised.

        On the dry-run device this only collects hints, and gives None.
        """
        value = self.perform("Running", self._evaluate)
        return value.run if isinstance(value, RunReport) else None

    def show_plot(self, name: str) -> None:
        """Show the plot called `name`.

        Args:
            name: "timings", "energies", "transfers", "force_error", "atoms", "3d", "potential"
                or "cutoff".
        """
        self.plots.choose(name)

    def close(self) -> None:
        """Close the panel. An editor keeps the kernel that it shows."""
        if self.comm is not None:
            self._last_chosen = self.chosen
            super().close()
            if self.editor is not None or self.is_part:
                self.bench.change(problem=None)

    def _ipython_display_(self) -> None:
        self.plots.viewer.still.display_after(self)

    # The panel

    def inputs(self) -> _Evaluation:
        setup, time_limit, hints_from = self.run_inputs()
        chosen = setup.problem
        assert isinstance(chosen, Choices)
        asked = [(rt.diagnostics, rt.levels) for rt in (setup.rt, hints_from) if rt]
        checking = chosen.checks, chosen.source.gromacs_path, asked
        return _Evaluation(setup, time_limit, hints_from, chosen, checking)

    def workload_to_build(self, rt: Runtime, inputs: _Evaluation) -> Workload:
        """The reference is made too, unless `rt` has no results to check."""
        workload: Any = super().workload_to_build(rt, inputs)
        checks = inputs.chosen.checks and not rt.dry_run
        return workload_to_send(workload.calculation, reference=checks)

    def _evaluate(self, inputs: _Evaluation, job: Job) -> RunReport | str:
        setup, chosen, limit = inputs.setup, inputs.chosen, inputs.time_limit
        self.memory_check = None
        self.begin_hints("the last run", inputs)

        def show(run: NonbondedRun) -> RunReport:
            report = RunReport.of(run, setup.rt, chosen)
            if run.timings is not None:
                change = self.change_in_time(setup, run.timings.stages["kernel"])
                report = replace(report, change=change)
            self.publish(report, at_once=True)
            return report

        with self.pinning("run", setup.kernel):
            if setup.rt.dry_run:
                collect_hints(setup.rt, setup.workload, time_limit=limit, stop=job.stopping)
                said = "gives only hints" if setup.rt.diagnostics else "was asked for no hints"
                return (
                    f"The dry run {said}. It runs no kernel, so there are no energies and no times."
                )
            options: dict[str, Any] = dict(chosen.run_options(), check=False, before_timing=show)
            run = run_calculation(setup.rt, inputs.calculation, limit, job.stopping, **options)
        report = show(run)
        if run.build is not None:
            self.bench.mark("run", Marks(setup.kernel, tuple(run.build.messages), build=run.build))
        if inputs.hints_from is not None:
            self.repeat_on(inputs.hints_from, inputs, job)
        self.plots.compute(report)
        job.stage("Drawing")
        if run.comparison is not None:
            run.comparison.check()
        return report

    def explains(self, error: BaseException) -> bool:
        return isinstance(error, CheckError) and self.report is not None

    def status(self, value: RunReport | str | None) -> Status:
        if isinstance(value, RunReport):
            return value.status
        return ("hints only", "warning") if value else ("", "neutral")

    def render(
        self, inputs: _Evaluation | None, outcome: Outcome[_Evaluation, RunReport | str] | None
    ) -> None:
        self.form.render(self.chosen)
        self.render_memory_check()
        if outcome is None:
            self._view.show(display.note(_INVITATION))
        elif isinstance(outcome.value, str):
            self._view.show(display.note(outcome.value, "warning"))
        elif self.is_new("report", outcome):
            self._view.show(self.report)
        self.plots.render(self.chosen, self.report)

    def python(self, inputs: _Evaluation) -> str:
        setup, chosen = inputs.setup, inputs.chosen
        lines = run_lines(setup.rt, chosen, inputs.time_limit, inputs.hints_from)
        return self.cell(
            setup, *lines, *self.plots.python(chosen, inputs.hints_from), nb=setup.workload
        )

    def choices(self) -> dict[str, Any]:
        return super().choices() | as_json(self.chosen)

    def restore(self, choices: Mapping[str, Any]) -> None:
        super().restore(choices)
        with self.waiting("Building the system"):
            self.bench.change(problem=with_json(self.chosen, choices, self.given_system))

    def use_files(self, files: Files) -> None:
        """Take the system from exactly these files."""
        with self.waiting("Reading the files"):
            chosen = self.chosen.with_files(files)
        self._uploads.sealed |= chosen.unread is None
        self._adopt(chosen)

    def _adopt(self, chosen: Choices) -> None:
        self.bench.change(problem=chosen)
        with suppress(IncompleteError):  # Files may come one by one.
            chosen.check(self.rt)


def _kernel_in(editor: object, rt: Runtime) -> str | None:
    """The nonbonded kernel that an editor shows, unless it is the device's default."""
    title = editor.request.title if isinstance(editor, KernelPanel) else ""
    name = title.removesuffix(".cl").replace("_", "-")
    return name if name in KERNELS and name != default_kernel(rt.device) else None
