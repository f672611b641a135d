"""One call that runs an edited nonbonded kernel safely, checks it, and times each stage."""

from __future__ import annotations

import functools
import threading
from dataclasses import dataclass, replace

from oclnb import display
from oclnb.errors import InputError
from oclnb.nonbonded import STAGES, Nonbonded, Result, Timings
from oclnb.opencl.timing import WARM_UPS, check_samples
from oclnb.physics import Comparison
from oclnb.tuning.child import Session, Target
from oclnb.tuning.isolation import named, relay
from oclnb.tuning.jobs import first_run
from oclnb.tuning.nonbonded_workload import NonbondedWorkload, wrong_result
from oclnb.tuning.worker import TIME_LIMIT_S, Call
from oclnb.tuning.workload import Parcel


@dataclass(frozen=True, repr=False, eq=False)
class NonbondedRun:
    result: Result
    comparison: Comparison
    """Of `result` with the float64 reference."""
    timings: Timings | None
    """None if the result is wrong."""
    printed: str = ""
    """What the kernel wrote with printf."""

    def __repr__(self) -> str:
        return f"<NonbondedRun: {'verified' if self.comparison.ok else 'wrong'}>"

    def _repr_html_(self) -> display.Html:
        parts = [
            part._repr_html_()
            for part in (self.result, self.comparison, self.timings)
            if part is not None
        ]
        printed = display.code_block(self.printed) if self.printed.strip() else ""
        return display.join(*map(display.Html, parts), printed)


def run_nonbonded(
    nb: Nonbonded,
    *,
    repeats: int = 20,
    check: bool = True,
    time_limit: float = TIME_LIMIT_S,
    stop: threading.Event | None = None,
) -> NonbondedRun:
    """`nb.compute()` and `nb.time(repeats)` in a worker process, checked against the reference.

    Hints and transfers reach `nb.rt` as they happen. It raises what `run_isolated` raises, but
    with `check=False` a wrong result is returned, for its comparison.
    """
    if not isinstance(nb, Nonbonded):
        raise InputError(f"expected a Nonbonded, not {type(nb).__name__}")
    check_samples(repeats)
    nb.rt.require_results("energies or times")
    parcel = Parcel.of(NonbondedWorkload(nb).with_answer())
    job = functools.partial(_evaluate, repeats=repeats)
    call = Call(job, [parcel], parcel.label({}), Target.of(nb.rt), time_limit, relay(nb.rt), stop)
    run: NonbondedRun = call.run()
    if check and not run.comparison.ok:
        raise named(wrong_result(run.comparison), call)
    return replace(run, printed=call.printed)


def _evaluate(session: Session, workload: NonbondedWorkload, *, repeats: int) -> NonbondedRun:
    session.stage("building")
    trial = workload.prepare(session.rt, {})
    first_run(session, trial)
    session.stage("checking")
    result, comparison = trial.judged()
    if not comparison.ok:
        session.distrust()
        return NonbondedRun(result, comparison, None)
    session.stage("timing", launches=(WARM_UPS + repeats) * len(STAGES))
    return NonbondedRun(result, comparison, trial.nb.time(repeats))
