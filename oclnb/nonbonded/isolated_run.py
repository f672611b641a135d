"""One call that runs an edited nonbonded kernel safely, checks it, and times each stage."""

from __future__ import annotations

import functools
import math
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from oclnb import display
from oclnb.errors import InputError
from oclnb.nonbonded.calculation import Calculation
from oclnb.nonbonded.calculator import Nonbonded
from oclnb.nonbonded.result import Result
from oclnb.nonbonded.timings import STAGES, USUAL_REPEATS, Timings
from oclnb.nonbonded.workload import NonbondedWorkload, wrong_result
from oclnb.opencl import Runtime
from oclnb.opencl.programs.program import BuildSummary
from oclnb.opencl.timing import WARM_UPS, check_samples
from oclnb.physics import Comparison, GroupEnergies, Settings, System
from oclnb.quantities import Quantified, Quantities
from oclnb.workers.child import Session, Target
from oclnb.workers.isolation import named, relay
from oclnb.workers.jobs import first_run
from oclnb.workers.worker import TIME_LIMIT_S, Call
from oclnb.workloads.workload import PickledWorkload

_QUICK_PAIRS = 25e6  # about 120,000 atoms of water at a cut-off of 1 nm
_SHRINKING_LAUNCHES = 10  # The time allowed for finding a small case, in launches of the whole.
_LIQUID_DENSITY = 100  # atoms in a nm³, for a system with no box


@dataclass(frozen=True, repr=False, eq=False)
class NonbondedRun(Quantified):
    """What `run_nonbonded` gives.

    Attributes:
        result: the energies and forces.
        comparison: of `result` with the float64 reference. None if that was left out.
        timings: of each stage. None if the result is wrong.
        printed: what the kernel wrote with printf.
        groups: the energies between groups, if they were asked for.
        expected_terms: the float64 energies, in kJ/mol, of the added terms that were checked whole.
        build: the compiler's log for the force kernel, and what the kernel uses of its device.
    """

    result: Result
    comparison: Comparison | None
    timings: Timings | None
    printed: str = ""
    groups: GroupEnergies | None = None
    expected_terms: Mapping[str, float] = field(default_factory=dict)
    build: BuildSummary | None = None

    def _quantities(self) -> Quantities:
        return {**self.result._quantities(), **(self.groups._quantities() if self.groups else {})}

    def __repr__(self) -> str:
        if self.comparison is None:
            return "<NonbondedRun: not checked>"
        return f"<NonbondedRun: {'verified' if self.comparison.ok else 'wrong'}>"

    def _repr_html_(self) -> display.Html:
        parts = [
            part._repr_html_()
            for part in (self.result, self.comparison, self.groups, self.timings)
            if part is not None
        ]
        printed = display.code_block(self.printed) if self.printed.strip() else ""
        return display.join(*map(display.Html, parts), printed)


def run_nonbonded(
    nb: Nonbonded,
    *,
    repeats: int | None = None,
    check: bool = True,
    reference: bool = True,
    reciprocal: bool = False,
    groups: bool = False,
    time_limit: float = TIME_LIMIT_S,
    stop: threading.Event | None = None,
) -> NonbondedRun:
    """`nb.compute()` and `nb.time(repeats)` in a worker process, checked against the reference.

    Hints and transfers reach `nb.rt` as they happen. It raises what `run_isolated` raises.

    Args:
        nb: what to run, with its terms. It launches nothing in this process.
        repeats: how many samples to take of each stage, as for `Nonbonded.time`.
        check: False returns a wrong result, for its comparison, instead of raising.
        reference: False leaves the comparison out.
        reciprocal: puts Ewald's exact reciprocal sum in the place of PME.
        groups: add the energies between the system's groups.
        time_limit: in seconds, for one launch.
        stop: another thread can set it to end the run.

    Example:
        run = oclnb.run_nonbonded(oclnb.Nonbonded(rt, system, defines={"CLUSTER": 4}))
        run.result.terms, run.timings.kernel_ms
    """
    if not isinstance(nb, Nonbonded):
        raise InputError(f"expected a Nonbonded, not {type(nb).__name__}")
    extras: dict[str, Any] = {"reference": reference, "reciprocal": reciprocal, "groups": groups}
    return run_calculation(
        nb.rt, nb.calculation, time_limit, stop, repeats=repeats, check=check, **extras
    )


def run_calculation(
    rt: Runtime,
    calculation: Calculation,
    time_limit: float,
    stop: threading.Event | None,
    *,
    repeats: int | None = None,
    check: bool = True,
    reference: bool = True,
    reciprocal: bool = False,
    groups: bool = False,
    before_timing: Callable[[NonbondedRun], object] | None = None,
) -> NonbondedRun:
    """`run_nonbonded` for a calculation, which has taken no memory on the device of `rt`.

    `before_timing` gets the run as soon as it is checked, while it still lacks its times.
    """
    if repeats is not None:
        check_samples(repeats)
    rt.require_results("energies or times")
    calculation = calculation.with_exact_sum(rt) if reciprocal else calculation
    pickled = PickledWorkload.of(workload_to_send(calculation, reference=reference))
    job = functools.partial(_evaluate, repeats=repeats, reference=reference, groups=groups)
    call = Call(job, [pickled], pickled.label({}), Target.of(rt), time_limit, relay(rt), stop)
    call.on_preview = before_timing
    run: NonbondedRun = call.run()
    if check and run.comparison is not None and not run.comparison.ok:
        raise named(wrong_result(run.comparison), call)
    return replace(run, printed=call.printed)


def workload_to_send(calculation: Calculation, *, reference: bool) -> NonbondedWorkload:
    """What the worker gets. A long reference is left to it, since there it can be stopped."""
    workload = NonbondedWorkload(calculation)
    here = reference and reference_is_quick(calculation.system, calculation.settings)
    return workload.with_answer() if here else workload


def reference_is_quick(system: System, settings: Settings) -> bool:
    """Whether the float64 reference takes a few seconds at most."""
    density = system.n_atoms / system.volume if system.volume else _LIQUID_DENSITY
    neighbours = min(system.n_atoms, density * 4 / 3 * math.pi * settings.max_cutoff**3)
    return system.n_atoms * max(neighbours / 2, 50) <= _QUICK_PAIRS


def _evaluate(
    session: Session,
    workload: NonbondedWorkload,
    *,
    repeats: int | None,
    reference: bool,
    groups: bool,
) -> NonbondedRun:
    if reference:
        session.stage("checking")
        workload = workload.with_answer()
    session.stage("building")
    trial = workload.prepare(session.rt, {})
    first_run(session, trial)
    session.stage("checking")
    result, comparison = trial.judged() if reference else (trial.result, None)
    nb, answers = trial.nb, workload.answers
    whole = [answer.expected.energies for answer in answers if not answer.note]
    expected = {name: value for energies in whole for name, value in energies.items()}
    run = NonbondedRun(result, comparison, None, expected_terms=expected, build=nb.program.summary)
    if comparison is not None and not comparison.ok:
        session.distrust()
        session.stage("running", launches=_SHRINKING_LAUNCHES)
        return replace(
            run, comparison=trial.narrowed(comparison, energies="lj" in comparison.errors)
        )
    with session.rt.trace.paused():
        split = nb.group_energies(mesh=False) if groups else None
    session.preview(run := replace(run, groups=split))
    session.stage("timing", launches=(WARM_UPS + (repeats or USUAL_REPEATS)) * len(STAGES))
    return replace(run, timings=nb.time(repeats))
