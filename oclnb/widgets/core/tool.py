"""The bases of the panels that work on the bench's kernel, and of those that run it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypeVar

import ipywidgets

from oclnb import display
from oclnb.errors import Error, InputError, warn
from oclnb.opencl import BuildError, BuildRequest, Runtime
from oclnb.opencl.programs import DefineValue, discover
from oclnb.opencl.programs.export import build_call
from oclnb.opencl.programs.options import join_words
from oclnb.opencl.programs.preprocessor.declarations import declares_variable
from oclnb.opencl.programs.preprocessor.defines import as_option, parse_defines
from oclnb.opencl.timing import Timing
from oclnb.profiling import MemoryReport, check_memory
from oclnb.widgets.core.ahead import BuildsAhead
from oclnb.widgets.core.bench import Marks, Problem, Setup
from oclnb.widgets.core.card import Status
from oclnb.widgets.core.controls import ADVANCED, HtmlView, control, set_class
from oclnb.widgets.core.export import given_line, python_cell
from oclnb.widgets.core.job import Job
from oclnb.widgets.core.kernel import EditedKernel
from oclnb.widgets.core.outcome import Inputs, InputsT, Outcome, ValueT
from oclnb.widgets.core.panel import Panel, RuntimeLike
from oclnb.workers import collect_hints
from oclnb.workers.worker import check_time_limit
from oclnb.workloads import (
    KernelCrashError,
    KernelTimeoutError,
    KernelWorkload,
    StoppedError,
    Workload,
    WorkloadLike,
    WrongResultError,
    as_workload,
)
from oclnb.workloads.space import Variant
from oclnb.workloads.workload import fingerprint

_MEMORY_CHECK_S = 60.0  # On top of the time limit: it is far slower than a device.


class KernelTool(Panel[InputsT, ValueT]):
    """A panel that works on the bench's kernel.

    Attributes:
        shows_defines: whether it has the controls for them, since no editor beside it does.
    """

    def __init__(self, title: str, rt: RuntimeLike, editor: Panel[Any, Any] | None = None) -> None:
        if editor is not None and not isinstance(editor, KernelTool):
            raise InputError(f"expected a KernelPanel as editor=, not {type(editor).__name__}")
        super().__init__(title, rt, editor)
        self.shows_defines = editor is None and not self.is_part

    @property
    def kernel(self) -> EditedKernel:
        """The source with its edits, defines and options."""
        return self.bench.require_kernel()

    @property
    def request(self) -> BuildRequest:
        """What would be built now, edits included."""
        return self.kernel.request

    @property
    def defines(self) -> dict[str, DefineValue]:
        """The defines that the user has given, without those that the host fixes."""
        return self.kernel.defines

    def set_defines(self, defines: Mapping[str, Any]) -> None:
        """Add or change `defines`, a mapping of names to values as for `Runtime.build`."""
        self.bench.edit(lambda kernel: kernel.with_defines(defines))

    def remove_define(self, name: str) -> None:
        """Take back the define `name`, so that the source's default applies again."""
        self.bench.edit(lambda kernel: kernel.without_define(name))

    def choices(self) -> dict[str, Any]:
        if not self.shows_defines or (kernel := self.bench.kernel) is None:
            return super().choices()
        where, options = f" in {kernel.base.title}", kernel.base.options
        defines = {name + where: as_option(name, value) for name, value in kernel.defines.items()}
        return super().choices() | defines | asdict(options) | {"extra": join_words(options.extra)}

    def restore(self, choices: Mapping[str, Any]) -> None:
        super().restore(choices)
        if not self.shows_defines:
            return

        def restored(kernel: EditedKernel) -> EditedKernel:
            where, options = f" in {kernel.base.title}", kernel.base.options
            defines = {n.removesuffix(where): v for n, v in choices.items() if n.endswith(where)}
            given = parse_defines(
                option.removeprefix("-D") for option in defines.values() if option
            )
            options = options.replace(**{n: choices[n] for n in asdict(options) if n in choices})
            return kernel.without_defines(defines).with_defines(given).with_options(options)

        self.bench.edit(restored)

    @contextmanager
    def pinning(self, kind: str, kernel: EditedKernel) -> Iterator[None]:
        """Take the marks of one `kind` out of the editor, and put in those of a failing build.

        Work that gets past the build leaves empty marks, which end the faint ones of earlier texts.
        """
        self.bench.mark(kind, None)
        try:
            yield
        except BuildError as error:
            unknown = tuple(n for n in error.undeclared if not declares_variable(kernel.found, n))
            self.bench.mark(kind, Marks(kernel, error.messages, undeclared=unknown))
            raise
        except (WrongResultError, KernelCrashError, KernelTimeoutError):
            self.bench.mark(kind, Marks(kernel))
            raise
        if kind not in self.bench.marks:
            self.bench.mark(kind, Marks(kernel))


@dataclass(frozen=True, eq=False)
class GivenWorkload:
    """A workload that the caller gave, as a bench's problem."""

    given: Workload

    def fit(self, kernel: EditedKernel | None, rt: Runtime) -> EditedKernel:
        if kernel is not None:
            return kernel
        request, free = self.given.request, self.given.tunable()
        offered = discover(request).defines
        fixed = {n: v for n, v in request.all_defines.items() if n in offered and n not in free}
        return EditedKernel.of(request, fixed)

    def check(self, rt: Runtime) -> None:
        """A workload is checked when it is made."""

    def workload(self, rt: Runtime, kernel: EditedKernel | None = None) -> Workload:
        return self.given if kernel is None else self.given.with_request(kernel.request)

    def reloaded(self) -> GivenWorkload:
        return self

    def changed_since(self, earlier: GivenWorkload) -> str:
        return "" if self.given is earlier.given else "workload changed"

    def python_lines(self, **builds: Workload) -> list[str]:
        lines = [given_line("workload", self.given)]
        for name, build in builds.items():
            if not self._is_a_build_of_it(build):
                lines.append(given_line(name, build))
            elif build.request.is_like(self.given.request):
                lines.append(f"{name} = workload")
            else:
                lines.append(f"request = {build_call(build.request, 'oclnb.opencl.BuildRequest')}")
                lines.append(f"{name} = workload.with_request(request)")
        return lines

    def _is_a_build_of_it(self, build: Workload) -> bool:
        try:
            return fingerprint(self.given.with_request(build.request)) == fingerprint(build)
        except InputError:  # It cannot take that kernel at all.
            return False


def given_kernel_workload(problem: Problem | None) -> KernelWorkload | None:
    """The `KernelWorkload` that the caller gave as `problem`, if it is one."""
    given = problem.given if isinstance(problem, GivenWorkload) else None
    return given if isinstance(given, KernelWorkload) else None


@dataclass(frozen=True, eq=False)
class RunInputs(Inputs):
    """What every panel that runs a workload needs."""

    setup: Setup
    time_limit: float = field(compare=False)
    hints_from: Runtime | None = field(compare=False)


RunInputsT = TypeVar("RunInputsT", bound=RunInputs)


class WorkloadTool(KernelTool[RunInputsT, ValueT]):
    """A panel that runs the bench's kernel in a worker process.

    Args:
        title, rt, editor: as for `Panel`.
        workload: what to run it on. None stands for the bench's problem.
        time_limit: in seconds, for one launch.

    Attributes:
        hints_from: another runtime, such as Intel's dry run, to ask for hints.
        clear_hints: whether the runtimes keep only the hints of the last action.
        builds_ahead: a layout may start it, to have each change built before it is run.
    """

    def __init__(
        self,
        title: str,
        rt: RuntimeLike,
        workload: WorkloadLike | None,
        editor: Panel[Any, Any] | None,
        time_limit: float,
    ) -> None:
        check_time_limit(time_limit)
        self._problem = None if workload is None else GivenWorkload(as_workload(workload))
        super().__init__(title, rt, editor)
        self.editor: Any = editor
        self.hints_from: Runtime | None = None
        self.clear_hints = self.is_part
        self._last_setup: Setup | None = None
        self.builds_ahead = self.own(BuildsAhead(self))
        if self._problem is not None and self.shows_defines:
            self.bench.change(kernel=self._problem.fit(None, self.rt))
        self.time_limit_box = control(ipywidgets.FloatText, "Time limit (s)", value=time_limit)
        self.track(time_limit=self.time_limit_box)

    @property
    def workload(self) -> Workload:
        """The workload with the editor's current source, defines and options."""
        return self.setup().workload

    def set_workload(self, workload: WorkloadLike) -> None:
        """Run `workload`, a `KernelWorkload` or a `Nonbonded`, from now on."""
        self._problem = GivenWorkload(as_workload(workload))
        if self.shows_defines:
            self.bench.change(kernel=self._problem.fit(None, self.rt))
        self.refresh()

    def setup(self) -> Setup:
        """The same object while nothing changes, so that its workload is made only once."""
        new, old = self.bench.setup(self._problem), self._last_setup
        if old is None or (old.rt, old.kernel) != (new.rt, new.kernel):
            old = new
        self._last_setup = setup = old if old.problem is new.problem else new
        return setup

    def run_inputs(self) -> tuple[Setup, float, Runtime | None]:
        """The fields of `RunInputs`."""
        stand_in = self.bench.stand_in if self.is_part else None
        return self.setup(), self.time_limit_box.value, self.hints_from or stand_in

    def workload_to_build(self, rt: Runtime, inputs: RunInputsT) -> Workload:
        """What the work on `inputs` needs built for `rt`."""
        return inputs.setup.problem.workload(inputs.setup.rt, inputs.setup.kernel)

    def perform(self, activity: str, work: Callable[[RunInputsT, Job], ValueT]) -> ValueT:
        def work_once_built(inputs: RunInputsT, job: Job) -> ValueT:
            try:
                self.builds_ahead.before_run(inputs, job)
                return work(inputs, job)
            except (StoppedError, KeyboardInterrupt):
                self.builds_ahead.cancel()
                raise

        return super().perform(activity, work_once_built)

    def cell(self, setup: Setup, *lines: str, **builds: Workload) -> str:
        """A cell that makes each of `builds` under its name, and then runs `lines`."""
        return python_cell(setup.rt, *setup.problem.python_lines(**builds), *lines)

    def begin_hints(self, subject: str, inputs: RunInputs) -> None:
        """The hints that arrive from now on are about `subject`."""
        if self.clear_hints:
            self.bench.clear_hints_for(subject, inputs.setup, inputs.hints_from)

    def repeat_on(
        self, rt: Runtime, inputs: RunInputs, job: Job, variant: Variant | None = None
    ) -> None:
        """Launch once more, for the hints. The results stand, even if `rt` refuses the kernel."""
        job.stage("Intel's dry run" if rt.dry_run else "Collecting hints")
        self.builds_ahead.wait_for(rt, inputs, job)
        workload, limit = inputs.setup.workload, inputs.time_limit
        try:
            collect_hints(rt, workload, variant, time_limit=limit, stop=job.stopping)
        except StoppedError:
            raise
        except Error as error:
            warn(f"No hints from {rt.device.name}: {error.worded(self.bench.labels)}")

    def keep_only_hints_of(
        self, subject: str, inputs: RunInputs, job: Job, variant: Variant
    ) -> None:
        """After many builds have run, launch one again, so that its hints stand alone."""
        if self.clear_hints and not job.stopping.is_set():
            self.begin_hints(subject, inputs)
            for rt in filter(None, (inputs.setup.rt, inputs.hints_from)):
                self.repeat_on(rt, inputs, job, variant)


class VerifyingTool(WorkloadTool[RunInputsT, ValueT]):
    """A panel with Run and "Check memory". A memory check adds to the run's verdict."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.memory_check: Outcome[Setup, MemoryReport] | None = None
        self.run_button = self.button("Run", self.run, starts=True, primary=True)
        self.check_button = self.button(
            "Check memory",
            self.check_memory,
            starts=True,
            tooltip="Look for stray accesses and races, on a small input",
        )
        self.check_button.add_class(ADVANCED)
        self.memory_view = HtmlView()
        self._last_timed: tuple[Setup, Timing] | None = None
        self.bench.labels["check_memory"] = self.check_button.description
        if self.editor is not None:
            self.bench.runner = self.press_main_button

    def run(self) -> object:
        raise NotImplementedError

    def check_memory(self) -> MemoryReport:
        """Look for stray accesses and races on a small input, and pin them in the editor."""
        with self.job.working("Checking memory") as job:
            self.memory_check = None
            self.bench.reload()
            inputs = self.current_inputs()
            setup, limit = inputs.setup, inputs.time_limit + _MEMORY_CHECK_S
            with self.pinning("memory", setup.kernel):
                report = check_memory(setup.workload, time_limit=limit, stop=job.stopping)
            self.memory_check = Outcome(setup, report)
            self.bench.mark("memory", Marks(setup.kernel, tuple(report.messages)))
        return report

    def close(self) -> None:
        if self.comm is not None and self.bench.runner == self.press_main_button:
            self.bench.runner = None
        super().close()

    def change_in_time(self, setup: Setup, timing: Timing) -> display.Html | None:
        """What an edit has done to the kernel's time since the last run. Call it for each run."""
        last, self._last_timed = self._last_timed, (setup, timing)
        if last is None or replace(setup, kernel=last[0].kernel).changed_since(last[0]):
            return None  # Another device or problem is no fair comparison.
        if not (cause := setup.kernel.changed_since(last[0].kernel)):
            return None
        return _describe_change(last[1], timing, cause)

    def fresh_memory_report(self) -> MemoryReport | None:
        inputs, check = self.read_inputs()[0], self.memory_check
        return check.value if check and inputs and not check.outdated_by(inputs.setup) else None

    def render_memory_check(self) -> None:
        report = self.memory_check and self.memory_check.value
        if self.is_new("memory", self.memory_check):
            self.memory_view.show(report)
        set_class(self.memory_view, "oclnb-earlier", self.fresh_memory_report() is None)

    def idle_status(self, outcome: Outcome[RunInputsT, ValueT] | None, change: str) -> Status:
        text, tone = super().idle_status(outcome, change)
        if (report := self.fresh_memory_report()) is None:
            return text, tone
        found = "no memory faults" if report.ok else "memory faults"
        return f"{text}; {found}" if text else found, tone if report.ok else "bad"


def _describe_change(before: Timing, now: Timing, cause: str) -> display.Html | None:
    if before.clock != now.clock:
        return None
    old, new = before.median(), now.median()
    times = f"{display.format_ms(old)} before, {display.format_ms(new)} now"
    start = f"Since the last run ({cause}): {times}"
    if 0 < now.spread()[1] < before.spread()[0]:
        return display.note(f"{start}, {old / new:.2f} times as fast.", "good")
    if 0 < before.spread()[1] < now.spread()[0]:
        return display.note(f"{start}, {new / old:.2f} times as long.", "warning")
    return display.note(f"{start}, which is within the noise.")


def problem_in_words(workload: Workload) -> str:
    """Such as "water, 3,000 atoms, cut-off 1 nm, reaction-field/geometric, transfers: copy"."""
    how = getattr(workload, "calculation", None)
    if how is None:
        return f"{workload.request.title}: {workload.describe()}"
    system = how.system
    return (
        f"{system.name[:40]}, {system.n_atoms:,} atoms, cut-off {how.settings.max_cutoff:g} nm, "
        f"{how.flavour}, transfers: {how.transfer}"
        + (f", {display.shorten(repr(system.potential), 70)}" if system.potential else "")
    )
