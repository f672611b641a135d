"""`oclnb.debug`."""

from __future__ import annotations

import functools
import math
import operator
import os
import threading
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from oclnb import display
from oclnb.debugging.searching import FAULT_KINDS, FaultSearch, wrong_output
from oclnb.debugging.step import DebugStep, ElementAccess, element_bytes, history_named, values_at
from oclnb.debugging.trace import GroupTrace
from oclnb.emulator import Allowance, Dispatch, Place
from oclnb.emulator.checks import Culprit, KernelFault
from oclnb.emulator.checks.faults import VERBS
from oclnb.errors import Error, InputError, UnsupportedError
from oclnb.opencl.programs import Kernel
from oclnb.profiling.counters.models import GpuModel, model_for
from oclnb.profiling.dispatching import diverted, in_a_worker
from oclnb.workers.child import Session
from oclnb.workers.isolation import plain_variant
from oclnb.workers.jobs import start
from oclnb.workers.worker import check_time_limit
from oclnb.workloads import KernelWorkload, Workload, WorkloadLike, WrongResultError, as_workload
from oclnb.workloads.space import Variant
from oclnb.workloads.virtual_trial import VirtualLaunch, VirtualTrial, as_on_a_device
from oclnb.workloads.workload import describe_build

_TRACES_KEPT = 4


class Debugger:
    """A launch to step through. `oclnb.debug` makes one.

    A work-group runs when it is first asked for: alone, unoptimised, and with its warps in step.

    Attributes:
        label: the kernel's file and defines.
        model: whose warps it has.
        groups: how many work-groups the launch has. They are numbered with x fastest.
        sources: the text of each file.
        time_limit, stop: as given to `oclnb.debug`.
    """

    def __init__(
        self,
        launch: VirtualLaunch,
        new_trial: Callable[[], VirtualTrial] | None,
        unset: Collection[int],
        model: GpuModel,
        time_limit: float,
        stop: threading.Event | None,
    ) -> None:
        self._launch, self._new_trial, self._unset = launch, new_trial, unset
        self.label, self.model, self.stop = describe_build(launch.request), model, stop
        self.time_limit, self.sources = time_limit, launch.sources
        self.groups = launch.dispatch.grid(model.lanes).groups
        self._start = launch.dispatch.program.kernel(
            launch.dispatch.kernel, optimise=False
        ).locations.start
        self._traces: dict[int, GroupTrace] = {}

    @property
    def expected(self) -> dict[str, Any]:
        """What the workload's `expected=` gives for each output, by its parameter's name."""
        trial = self._new_trial() if self._new_trial else None
        return dict(zip(trial.outputs, trial.answers or (), strict=False)) if trial else {}

    def values(
        self, line: int, name: str, group: int = 0, turn: int = 0, *, file: str | None = None
    ) -> Any:
        """A variable of each work-item as it reaches a line, before the line has run.

        The result is as from `DebugStep.values`: work-items that skip the line are masked.

        Args:
            line: its number, from 1.
            name: the variable's.
            group: the work-group's number.
            turn: which time the group comes to the line, from 0, or from -1 for the last.
            file: a path, or just a file's name. By default the kernel's own file.
        """
        trace = self._trace(group)
        return values_at(trace, self._visit(trace, line, turn, file), name)

    def at(self, line: int, group: int = 0, turn: int = 0, *, file: str | None = None) -> DebugStep:
        """The step in which a work-group reaches a line.

        Args:
            line, group, turn, file: as for `values`.
        """
        trace = self._trace(group)
        return DebugStep(trace, trace.step_at(self._visit(trace, line, turn, file)[0]))

    def step(self, number: int = 0, group: int = 0) -> DebugStep:
        """A work-group's first step, or any other.

        Args:
            number: counted from 0, or from -1 for the last, in which the kernel has done its work.
            group: the work-group's number.
        """
        trace = self._trace(group)
        count = len(trace.steps)
        if not -count <= _whole("number", number) < count:
            raise InputError(
                f"group {group} has {display.format_count(count, 'step')}, and no step {number}"
            )
        return DebugStep(trace, number % count)

    def first_steps(self, count: int, group: int = 0) -> DebugStep:
        """A work-group's first step, without waiting for more than `count` steps to run.

        Args:
            count: moving forward ends there. If the group goes on, `trace.is_partial` is true.
            group: the work-group's number.
        """
        return DebugStep(self._trace(group, _whole("count", count)), 0)

    def run_to(self, kind: str | None = None) -> DebugStep | None:
        """Run the whole launch, and give the step of its first `fault`. None if there is none.

        Args:
            kind: "stray", "unwritten", "race", "barrier", "nan", or "wrong" for the last write of
                the first wrong element of an output. By default any of these.
        """
        if kind not in (*FAULT_KINDS, None):
            raise InputError(f"kind must be one of {', '.join(FAULT_KINDS)}, not {kind!r}")
        if kind == "wrong" and self._new_trial is None:
            raise UnsupportedError(
                "This kernel's outputs become the answer only through further kernels. Run the "
                "workload to see what is wrong, or look for a NaN, a stray access or a race."
            )
        trial = self._new_trial() if self._new_trial else None
        dispatch = trial.launch.dispatch if trial else self._launch.dispatch.copy()
        search = self._search(dispatch, [kind] if kind else FAULT_KINDS)
        if search.fault:
            return self._step_of(search.fault, search.time)
        return self._wrong_output(trial) if trial and kind in ("wrong", None) else None

    def side_of_race(self, step: DebugStep, side: int) -> DebugStep:
        """The step of one of a race's two accesses, which may be in another work-group.

        Args:
            step: one that has the race as its `fault`.
            side: 0 for the later access, and 1 for the earlier.
        """
        fault = step.fault
        if fault is None or fault.kind != "race" or fault.array is None or fault.offset is None:
            raise InputError('this step is not at a race; get one from run_to("race")')
        culprit = fault.culprits[side]
        trace = self._trace(culprit.group)
        numbers = [
            trace.step_at(each.time)
            for each in trace.arrays[fault.array].accesses
            if (each.point.places[0], VERBS[each.point.action]) == (culprit.place, culprit.verb)
            and culprit.item in each.reaching(fault.offset, 1)
        ]
        # Of several, it is the nearest that lies on the right side of the other access.
        now = step.number if step.group == culprit.group else 0
        nearest = min(
            numbers, key=lambda n: (n > now if side else n < now, abs(n - now)), default=0
        )
        return DebugStep(trace, nearest, fault, culprit)

    def writer(self, name: str, *index: int) -> ElementAccess | None:
        """The last write of an element of a global array in the whole launch, or None.

        Args:
            name, index: as for `DebugStep.writer`.
        """
        return self.writer_of_byte(name, element_bytes(self._trace(0), name, index)[0])

    def writer_of_byte(self, name: str, offset: int) -> ElementAccess | None:
        region = history_named(self._trace(0), name).region
        if region.space == "local" or region.argument is None:
            raise InputError(f"`{name}` is not in global memory; ask a step for its writer")
        group = self._search(
            self._launch.dispatch.copy(), (), (region.argument, offset)
        ).last_writer
        return None if group is None else self.step(-1, group).writer_of_bytes(name, offset, 1)

    def _wrong_output(self, trial: VirtualTrial) -> DebugStep | None:
        try:
            trial.verify()
        except WrongResultError as wrong:
            if wrong.first is None:
                fault = KernelFault("wrong", f"Wrong output: {wrong}.", ())
                return replace(self.step(-1), fault=fault)
            name, index, words = wrong.first
            offset = index * trial.outputs[name].itemsize
            write = self.writer_of_byte(name, offset)
            step = write.step if write else self.step(-1)
            culprit = (
                Culprit(write.place, write.verb, step.group, write.item, write.global_id)
                if write
                else None
            )
            return replace(step, fault=wrong_output(words, name, offset, culprit), culprit=culprit)
        return None

    def _search(
        self, dispatch: Dispatch, kinds: Collection[str], watched: tuple[int, int] | None = None
    ) -> FaultSearch:
        search = FaultSearch(dispatch, self._unset, kinds, watched)
        with as_on_a_device(self._launch.request):
            search.run(self.model.lanes, Allowance(self.time_limit, self.stop))
        return search

    def _step_of(self, fault: KernelFault, time: int) -> DebugStep:
        culprit = fault.culprits[0]
        trace = self._trace(culprit.group)
        time = min(time, len(trace.events) - 1)
        if fault.kind == "barrier":  # It shows only once the others have gone on.
            waited = [
                t
                for t in trace.barriers
                if t <= time and trace.events[t].places[0] == culprit.place
            ]
            time = max(waited, default=time)
        return DebugStep(trace, trace.step_at(time), fault, culprit)

    def _trace(self, group: int, most_steps: int | None = None) -> GroupTrace:
        if not 0 <= _whole("group", group) < self.groups:
            raise InputError(f"group must be from 0 to {self.groups - 1}, not {group}").about(
                "group"
            )
        trace = self._traces.pop(group, None)
        if trace is None or (trace.is_partial and len(trace.steps) < (most_steps or math.inf)):
            allowance = Allowance(self.time_limit, self.stop)
            trace = GroupTrace(
                self._launch, self._unset, self.model.lanes, int(group), allowance, most_steps
            )
        self._traces = dict([*self._traces.items(), (group, trace)][-_TRACES_KEPT:])
        return trace

    def _visit(self, trace: GroupTrace, line: int, turn: int, file: str | None) -> list[int]:
        place = Place(self._file(file), _whole("line", line))
        visits = trace.visits(place)
        if -len(visits) <= _whole("turn", turn) < len(visits):
            return visits[turn]
        if visits:
            times = display.format_count(len(visits), "time")
            words = f"group {trace.group} reaches {place} {times}, so there is no turn {turn}."
        else:
            words = f"no work-item of group {trace.group} runs any code on {place}."
        raise InputError(f"{words} {trace.cut_short or ''}".strip())

    def _file(self, file: str | None) -> str:
        if file is None:
            return self._start.file
        name = os.fspath(file)
        found = [each for each in self.sources if name in (each, os.path.basename(each))]
        if len(found) != 1:
            known = ", ".join(found or map(os.path.basename, self.sources))
            raise InputError(f"file= must name one of the kernel's files, not {name!r}: {known}")
        return found[0]

    def __repr__(self) -> str:
        return f"<Debugger of {self.label}: {display.format_count(self.groups, 'work-group')}>"


def _whole(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise InputError(f"{name} must be a whole number, not {value!r}") from None


def debug(
    workload: WorkloadLike,
    variant: Variant | None = None,
    *,
    model: str | None = None,
    time_limit: float = 60.0,
    stop: threading.Event | None = None,
) -> Debugger:
    """Open a kernel for stepping through on the virtual GPU. It may be as wrong as it likes.

    Args:
        workload: a `KernelWorkload`, which needs no OpenCL device. Or a `Nonbonded`, whose
            short-range kernel is debugged on the pair list that a device has made.
        variant: values for defines, and optionally for "local_size".
        model: a key of `oclnb.profiling.MODELS`, which gives the width of a warp.
            By default "nvidia", or "amd" for a workload whose `lock_step` is 64.
        time_limit: seconds allowed for each run of a work-group, or of the whole launch.
        stop: another thread can end such a run by setting it.

    Raises:
        BuildError: clang does not accept the source.
        UnsupportedError: the kernel needs something that cannot be emulated, or clang is missing.

    Example:
        debugger = oclnb.debug(workload)
        debugger.values(7, "sum", group=0, turn=2)
    """
    rules, variant, workload = (
        model_for(workload, model),
        plain_variant(variant),
        as_workload(workload),
    )
    check_time_limit(time_limit)
    if not isinstance(workload, KernelWorkload):
        launch = in_a_worker(_own_launch, None, workload, variant, time_limit, stop, verifies=False)
        return Debugger(launch, None, (), rules, time_limit, stop)
    new_trial = functools.partial(VirtualTrial, workload, variant, rules.lanes)
    trial = new_trial()
    return Debugger(trial.launch, new_trial, trial.unset, rules, time_limit, stop)


def _own_launch(session: Session, workload: Workload, *, variant: Variant) -> VirtualLaunch:
    """The last launch of the first kernel that a workload binds from its own source.

    No kernel of that source is run, since it may crash or never end.
    """
    bound: list[Kernel] = []
    launches: list[VirtualLaunch] = []

    def is_its_own(kernel: Kernel) -> bool:
        if kernel.program.request.main_file == workload.request.main_file:
            bound.append(kernel)
        return kernel in bound

    def keep(launch: VirtualLaunch) -> bool:
        if launch.dispatch.kernel == bound[0].name and launch.request is bound[0].program.request:
            launches[:] = [launch]
        return True

    try:
        with diverted(session.rt, keep, is_its_own):
            start(session, workload, variant=variant)
    except Error:
        if not launches:
            raise
    if not launches:
        title = workload.request.title
        raise UnsupportedError(f"the workload launches no kernel of {title} through Kernel.bind")
    return launches[0]
