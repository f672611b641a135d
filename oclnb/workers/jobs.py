"""What a worker does with a workload: verify it first, and only then time it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oclnb.opencl.timing import WARM_UPS, Timing, time_in_turns
from oclnb.workers.child import Session
from oclnb.workloads.errors import WrongResultError
from oclnb.workloads.kernel_workload import KernelWorkload
from oclnb.workloads.outputs import describe_gaps
from oclnb.workloads.space import Variant
from oclnb.workloads.workload import Trial, Verified, Workload


def measure(
    session: Session, workload: Workload, *, variant: Variant, samples: int, keep_output: bool
) -> tuple[Any, float | None, Timing]:
    """The output if it is to be kept, its relative error, and the times."""
    session.rt.require_results("results or times")
    trial = start(session, workload, variant=variant)
    output, error = _verify(session, trial)
    (timing,) = _time(session, [trial], samples)
    return output if keep_output else None, error, timing


def verify(session: Session, workload: Workload, *, variant: Variant) -> tuple[float | None, str]:
    """The relative error of a right result, and its caveat."""
    session.rt.require_results("results or times")
    output, error = _verify(session, start(session, workload, variant=variant))
    return error, caveat_for(workload, output, error)


def caveat_for(workload: Workload, output: Any, error: float | None) -> str:
    """The `reason` of a measurement that is "ok"."""
    if not (caveat := getattr(workload, "caveat", "")):
        return ""
    if error is None and isinstance(workload, KernelWorkload):
        caveat = workload.why_unchecked()
    return f"{caveat}\n{describe_gaps(output if isinstance(output, tuple) else [output])}".strip()


def interleave(session: Session, *workloads: Workload, samples: int) -> list[Timing]:
    """Time several workloads in turns, so that drift in the machine's speed affects all alike."""
    return _time(session, [start(session, each, variant={}) for each in workloads], samples)


def launch_once(session: Session, workload: Workload, *, variant: Variant) -> None:
    """For the sake of what the driver says meanwhile; nothing is verified or timed."""
    start(session, workload, variant=variant)


def start(session: Session, workload: Workload, *, variant: Variant) -> Trial:
    session.stage("building")
    trial = workload.prepare(session.rt, variant)
    first_run(session, trial)
    return trial


def first_run(session: Session, trial: Trial) -> None:
    session.stage("running")
    trial.run()
    session.rt.finish()


def _verify(session: Session, trial: Trial) -> Verified:
    session.stage("checking")
    try:
        return trial.verify()
    except WrongResultError:
        session.distrust()
        raise


def _time(session: Session, trials: Sequence[Trial], samples: int) -> list[Timing]:
    warm_ups = WARM_UPS - 1  # The first run was one.
    session.stage("timing", launches=(warm_ups + samples) * len(trials))
    with session.rt.trace.paused():
        return time_in_turns([(trial.launch, trial.reset) for trial in trials], samples, warm_ups)
