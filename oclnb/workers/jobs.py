"""What a worker does with a workload: verify it first, and only then time it."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyopencl as cl

from oclnb.opencl import Operation
from oclnb.opencl.timing import WARM_UPS, Reading, Timing
from oclnb.workers.child import Session
from oclnb.workloads.errors import WrongResultError
from oclnb.workloads.space import Variant
from oclnb.workloads.workload import Trial, Verified, Workload


class Outcome(NamedTuple):
    output: Any
    error: float | None
    timing: Timing


def measure(
    session: Session, workload: Workload, *, variant: Variant, samples: int, keep_output: bool
) -> Outcome:
    session.rt.require_results("results or times")
    trial = start(session, workload, variant=variant)
    output, error = _verify(session, trial)
    (timing,) = _time(session, [trial], samples)
    return Outcome(output if keep_output else None, error, timing)


def verify(session: Session, workload: Workload) -> float | None:
    """The relative error of a right result."""
    session.rt.require_results("results or times")
    return _verify(session, start(session, workload, variant={})).error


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
    rounds = warm_ups + samples
    readings: list[list[Reading]] = [[] for _ in trials]
    turns = list(zip(trials, readings, strict=True))
    session.stage("timing", launches=rounds * len(trials))
    with session.rt.trace.paused():
        for _ in range(rounds):
            for trial, series in turns:
                series.append(_read(trial))
            turns.reverse()  # Neither is always the one that runs in the other's wake.
    return [Timing.from_readings(series, warm_ups=warm_ups) for series in readings]


def _read(trial: Trial) -> Reading:
    trial.reset()
    began = time.perf_counter_ns()
    operations = trial.launch()
    for operation in operations:
        operation.wait()
    ended = time.perf_counter_ns()
    return Reading(began, ended, _timestamps(operations))


def _timestamps(operations: Sequence[Operation]) -> list[tuple[int, int]]:
    """As the driver gives them, however absurd, so that `Timing` can say what is wrong."""
    try:
        return [(op.event.profile.start, op.event.profile.end) for op in operations if op.event]
    except cl.Error:
        return []
