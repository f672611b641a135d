"""Exercises whose answer is a kernel."""

from __future__ import annotations

import contextlib
import copy
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oclnb.errors import InputError, UnsupportedError
from oclnb.exercises.exercise import Answer, Attempt, Exercise
from oclnb.exercises.fences import can_fence, run_fenced
from oclnb.exercises.own_work import require_own_kernel
from oclnb.exercises.stepping import SmallInput, step_through
from oclnb.exercises.verdicts import Mistake
from oclnb.opencl.programs import BuildError, BuildRequest, DriverBuildError
from oclnb.opencl.programs.messages import COMPILER_SAYS, slip_warnings
from oclnb.opencl.programs.preprocessor.unit import assemble
from oclnb.opencl.programs.sources import clean_text
from oclnb.profiling import Profile, emulate, profile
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
        smaller: gets a `Mistake`, and gives inputs to step through, from the smallest up. If none
            of them fails, this launch itself is stepped through.
    """

    args: Sequence[Any]
    global_size: int | Sequence[int]
    judge: Callable[..., object]
    local_size: int | Sequence[int] | None = None
    defines: Mapping[str, Any] = field(default_factory=dict)
    follow_up: Callable[[Mistake, Callable[[Case], list[np.ndarray]]], None] | None = None
    smaller: Callable[[Mistake], Iterable[SmallInput]] | None = None


@dataclass(frozen=True)
class Submission:
    """A student's kernel during one check, and the ways to run it.

    Attributes:
        attempt: the check.
        request: builds the answer.
        kernel: the name of the kernel that is launched.
    """

    attempt: Attempt
    request: BuildRequest
    kernel: str

    @property
    def source(self) -> str:
        """The answer's text."""
        return clean_text(self.request.source or "")

    def launch(self, case: Case) -> list[np.ndarray]:
        """The outputs of one launch, right or wrong."""
        return self.attempt.run(functools.partial(_launch, workload=self._workload(case)))

    def launch_changed(
        self, case: Case, source: str, kernel: str | None = None
    ) -> list[np.ndarray] | None:
        """The outputs of a copy that was changed to show what the answer does.

        Args:
            case: the launch.
            source: the copy. If it cannot run, that is not the student's fault: None is returned.
            kernel: the name to launch, if it is not the answer's.
        """
        request, attempt = self.request.replace(source=source), copy.copy(self.attempt)
        with contextlib.suppress(Mistake):
            return Submission(attempt, request, kernel or self.kernel).launch(case)
        return None

    def overruns(self, case: Case) -> bool:
        """Whether a launch of whole groups is seen to go past an array. Only a CPU shows that."""
        if not can_fence(self.attempt.rt):
            return False
        try:
            copy.copy(self.attempt).run(
                functools.partial(run_fenced, workload=self._workload(case))
            )
        except Mistake as mistake:
            return mistake.cause == "crash"
        return False

    def profile(self, case: Case) -> Profile:
        """The profiler's counts for one launch, whose result is judged too."""
        workload = self._workload(case, functools.partial(_is_right, case.judge))
        try:
            with self.attempt.explaining_failures():
                emulate(workload, time_limit=self.attempt.time_limit).check()
                return profile(self.attempt.rt, workload, time_limit=self.attempt.time_limit)
        except DriverBuildError:
            raise
        except BuildError as error:
            raise _unbuilt(error) from None
        except WrongResultError:
            case.judge(*self.launch(case))
            advice = (
                "The result is right in a plain run, but wrong on the virtual GPU. Look for a "
                "missing barrier, or an index outside a local array."
            )
            raise Mistake("race", advice) from None

    def _explain(self, mistake: Mistake, cases: Sequence[Case], *, is_wrong: bool) -> None:
        """Add any slips that built, and the way to the debugger. `is_wrong` means the output."""
        if mistake.cause in ("does not build", "signature"):
            return
        file = self.request.main_file
        live = assemble(self.request.with_defines(cases[0].defines)).live.get(file, ())
        if slips := slip_warnings(file, self.source, live):
            mistake.advice += f"\nLook at line {slips[0].line}. {slips[0].text}"
            mistake.messages = (*mistake.messages, *slips)

        def candidates() -> Iterator[KernelWorkload]:
            for case in cases:
                for small in case.smaller(mistake) if case.smaller else ():
                    yield small.workload(self.request, self.kernel)
                if is_wrong or not case.smaller:
                    yield self._workload(case, functools.partial(_is_right, case.judge))

        mistake._stepper = functools.partial(step_through, self.attempt.rt, candidates)

    def _workload(self, case: Case, check: Callable[..., object] = np.any) -> KernelWorkload:
        """Only the virtual GPU uses `check`. Elsewhere the case's own judge gets the outputs."""
        return KernelWorkload(
            self.request.with_defines(case.defines),
            kernel=self.kernel,
            args=case.args,
            global_size=case.global_size,
            local_size=case.local_size,
            check=check,
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class KernelExercise(Exercise):
    """An exercise in OpenCL C.

    Attributes:
        kernel: the name of the kernel that is launched.
        cases: makes the launches from a NumPy generator. They are tried until one fails.
        review: gets the source once all results are right, to refuse what is right by luck.
        probe: then gets a `Submission` and the generator, to judge how the results came about.
    """

    kernel: str
    cases: Callable[[np.random.Generator], Iterable[Case]]
    review: Callable[[str], None] | None = None
    probe: Callable[[Submission, np.random.Generator], None] | None = None

    suffix = ".cl"

    def _examine(self, attempt: Attempt, answer: Answer, rng: np.random.Generator) -> None:
        request = BuildRequest(source=answer, name=self.file_name)  # type: ignore[arg-type]
        cases = list(self.cases(rng))
        if not cases:
            raise InputError(f"the exercise {self.name} has no case, so it would pass anything")

        for case in cases:
            require_own_kernel(request.with_defines(case.defines), lambda: self.starter)
        submission = Submission(attempt, request, self.kernel)
        for case in cases:
            try:
                self._try(submission, case)
            except Mistake as mistake:
                submission._explain(mistake, [case], is_wrong=True)
                raise
        try:
            if self.review:
                self.review(submission.source)
            if self.probe:
                self.probe(submission, rng)
        except Mistake as mistake:
            submission._explain(mistake, cases, is_wrong=False)
            raise

    def _try(self, submission: Submission, case: Case) -> None:
        outputs = submission.launch(case)
        try:
            returned = case.judge(*outputs)
        except Mistake as mistake:
            mistake.details = mistake.details or submission.attempt.printed
            if case.follow_up:
                # A crash in there, say, would hide this mistake.
                with contextlib.suppress(Mistake):
                    case.follow_up(mistake, submission.launch)
            raise
        if returned is not None:
            raise InputError(f"a judge of {self.name} must raise Mistake, and return nothing")


def _is_right(judge: Callable[..., object], *outputs: np.ndarray) -> bool:
    try:
        judge(*outputs)
    except Mistake:
        return False
    return True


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
    words = first.text.partition(COMPILER_SAYS)[0].removesuffix(".") if first else ""
    advice = f"The compiler stopped{place}: {words}." if first else error.summary
    return Mistake("does not build", advice, error.log, error.messages)
