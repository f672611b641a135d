"""Exercises whose answer is a kernel."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oclnb.errors import InputError, UnsupportedError
from oclnb.exercises.exercise import Answer, Attempt, Exercise
from oclnb.exercises.verdicts import Mistake
from oclnb.opencl.programs import BuildError, BuildRequest, DriverBuildError
from oclnb.workers import jobs
from oclnb.workers.child import Session
from oclnb.workloads import KernelWorkload, WrongResultError


@dataclass(frozen=True)
class Case:
    """One launch of a student's kernel.

    Attributes:
        args, global_size, local_size, defines: as for a `KernelWorkload`.
        judge: takes the outputs, and raises `Mistake` unless they are right.
        follow_up: gets that `Mistake`, and a function that launches the answer on another `Case`
            and gives its outputs. It may add to the mistake what those show.
    """

    args: Sequence[Any]
    global_size: int | Sequence[int]
    judge: Callable[..., object]
    local_size: int | Sequence[int] | None = None
    defines: Mapping[str, Any] = field(default_factory=dict)
    follow_up: Callable[[Mistake, Callable[[Case], list[np.ndarray]]], None] | None = None


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class KernelExercise(Exercise):
    """An exercise in OpenCL C.

    Attributes:
        kernel: the name of the kernel that is launched.
        cases: makes the launches from a NumPy generator. They are tried until one fails.
        review: gets the source once all results are right, to refuse what is right by luck.
    """

    kernel: str
    cases: Callable[[np.random.Generator], Iterable[Case]]
    review: Callable[[str], None] | None = None

    suffix = ".cl"

    def _examine(self, attempt: Attempt, answer: Answer, rng: np.random.Generator) -> None:
        request = BuildRequest(source=answer, name=self.file_name)  # type: ignore[arg-type]
        cases = list(self.cases(rng))
        if not cases:
            raise InputError(f"the exercise {self.name} has no case, so it would pass anything")

        def launch(case: Case) -> list[np.ndarray]:
            workload = KernelWorkload(
                request.with_defines(case.defines),
                kernel=self.kernel,
                args=case.args,
                global_size=case.global_size,
                local_size=case.local_size,
                check=np.any,  # Never used: the case's own judge is.
            )
            return attempt.run(functools.partial(_launch, workload=workload))

        for case in cases:
            outputs = launch(case)
            try:
                returned = case.judge(*outputs)
            except Mistake as mistake:
                mistake.details = mistake.details or attempt.printed
                if case.follow_up:
                    with contextlib.suppress(
                        Mistake
                    ):  # Such as a crash, which would hide this one.
                        case.follow_up(mistake, launch)
                raise
            if returned is not None:
                raise InputError(f"a judge of {self.name} must raise Mistake, and return nothing")
        if self.review:
            self.review(str(answer))


def _launch(session: Session, workload: KernelWorkload) -> list[np.ndarray]:
    """In the worker: the outputs, whatever they hold."""
    session.stage("building")
    try:
        trial = workload.prepare(session.rt, {})
    except (DriverBuildError, UnsupportedError):
        raise
    except BuildError as error:
        raise _unbuilt(error) from None
    except InputError as error:
        advice = "The check cannot launch your kernel. Keep the starter's name and parameters."
        raise Mistake("signature", advice, str(error)) from None
    jobs.first_run(session, trial)
    try:
        trial.check_guards()
    except WrongResultError as error:
        session.distrust()
        raise Mistake("out of bounds", f"An index is too large: {error}.") from None
    return trial.found


def _unbuilt(error: BuildError) -> Mistake:
    first = next((message for message in error.messages if message.severity == "error"), None)
    place = f" at line {first.line}" if first and first.line else ""
    advice = f"The compiler stopped{place}: {first.text}." if first else error.summary
    return Mistake("does not build", advice, error.log, error.messages)
