"""Exercises whose answer is a Python function, judged by its result and by its hints."""

from __future__ import annotations

import contextlib
import functools
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

import cloudpickle
import numpy as np

from oclnb.errors import InputError
from oclnb.exercises.exercise import Answer, Attempt, Exercise
from oclnb.exercises.own_work import requiring_own_function
from oclnb.exercises.unmapping import UnmapWatch
from oclnb.exercises.verdicts import Mistake
from oclnb.hints import Hint, HintLog
from oclnb.hints.estimates import MemoryModel
from oclnb.intercept import trace_plain_calls
from oclnb.opencl import OpenCLError
from oclnb.opencl.programs import BuildRequest, Message
from oclnb.opencl.programs.sources import StrPath, clean_text
from oclnb.opencl.trace.operation import Operation, Setting
from oclnb.opencl.trace.recorder import Trace, observers
from oclnb.workers.child import Session

_RUINED_CONTEXT = (-5, -14, -36, -9999)  # What GPU drivers answer after an invalid access.

WORKING_FOLDER: ContextVar[str] = ContextVar("working folder", default=".")
"""Where the files that an answer writes end up."""


@dataclass(frozen=True)
class HostRun:
    """What a function returned, and what it did on the way.

    Attributes:
        result: as an array, or None if it was neither an array nor a number.
        operations: the kind of each traced call: "create", "write", "launch", "read" and so on.
        hints: estimates for the exercise's device, and so the same on every machine.
        uploaded: whether any data went to the device before the last launch.
    """

    result: Any
    operations: Sequence[str]
    hints: HintLog
    uploaded: bool = True


@dataclass(frozen=True)
class HostCase:
    """One call of a student's function, as `function(rt, kernel, *args)`.

    Attributes:
        args: those after the runtime and the kernel.
        judge: takes the `HostRun`, and raises `Mistake` unless it went right.
        defines: the kernel is built with these.
    """

    args: Sequence[Any]
    judge: Callable[[HostRun], object]
    defines: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class HostExercise(Exercise):
    """An exercise in host code.

    Attributes:
        function: the name of the function that is called.
        program: a file with one kernel, which is built and handed to that function.
        cases: makes the calls from a NumPy generator. They are tried until one fails.
        integrated: whether the hints are those of an integrated Intel GPU, or of a discrete card.
    """

    kind: str = "Make the hint go away"
    function: str
    program: StrPath
    cases: Callable[[np.random.Generator], Iterable[HostCase]]
    integrated: bool = True

    suffix = ".py"

    def _examine(self, attempt: Attempt, answer: Answer, rng: np.random.Generator) -> None:
        model = MemoryModel(unified=self.integrated, intel_gpu=self.integrated)
        code = _Code(_portable(answer), self.file_name, self.function, WORKING_FOLDER.get())
        cases = list(self.cases(rng))
        if not cases:
            raise InputError(f"the exercise {self.name} has no case, so it would pass anything")
        for case in cases:
            request = BuildRequest(self.program, defines=case.defines)
            job = functools.partial(_call, code=code, request=request, args=case.args, model=model)
            result, operations, estimates, uploaded = attempt.run(job)
            hints = HintLog()
            for hint in estimates:
                hints.add(hint)
            if case.judge(HostRun(result, operations, hints, uploaded)) is not None:
                raise InputError(f"a judge of {self.name} must raise Mistake, and return nothing")


def _portable(answer: Answer) -> Answer:
    if isinstance(answer, str):
        return clean_text(answer)
    if not callable(answer):
        raise InputError(f"an answer is source text or a function, not {type(answer).__name__}")
    try:
        cloudpickle.dumps(answer)
    except Exception as error:
        raise InputError(
            f"the function cannot be sent to a worker process ({error}). It must use the runtime "
            "and the kernel that it is given, and none of the notebook's"
        ) from None
    return answer


@dataclass(frozen=True)
class _Code:
    answer: Answer
    file: str
    function: str
    folder: str

    def __call__(self, *args: object) -> object:
        try:
            with contextlib.chdir(self.folder):
                return self._run(*args)
        except Mistake:
            raise
        except (Exception, SystemExit) as error:
            if isinstance(error, OpenCLError) and error.code in _RUINED_CONTEXT:
                raise  # A crash, after which the worker is replaced.
            raise self._mistake(error) from None

    def _run(self, *args: object) -> object:
        if not isinstance(self.answer, str):
            return self.answer(*args)
        names: dict[str, Any] = {"__name__": "answer"}
        code = compile(self.answer, self.file, "exec", dont_inherit=True)
        with requiring_own_function(self.function, code):
            exec(code, names)
            if not callable(names.get(self.function)):
                advice = f"The check calls `{self.function}`, and your code has no such function."
                raise Mistake("signature", advice)
            return names[self.function](*args)

    def _mistake(self, error: BaseException) -> Mistake:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == self.file]
        words = str(error)
        if isinstance(error, SyntaxError):
            lines, words = [error.lineno], error.msg
        text = f"{type(error).__name__}: {words}"
        place = f" at line {lines[-1]}" if lines else ""
        messages = [Message("error", text, self.file, line) for line in lines[-1:]]
        return Mistake("exception", f"Python stopped{place}. {text}", "", messages)


class _EveryOperation:
    """Follows all runtimes and threads, so that no copy is lost with a paused or cleared trace."""

    def __init__(self) -> None:
        self.seen: list[Operation] = []

    def saw(self, trace: Trace, operation: Operation) -> None:
        self.seen.append(operation)

    def heard(self, hint: Hint) -> None:
        """The driver's own hints would differ from machine to machine."""

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """This is only for a worker process. A new runtime's check of its timer is left out."""
        never_paused = mock.patch.object(Trace, "paused", lambda trace: contextlib.nullcontext())
        observers.append(self)
        try:
            with never_paused, mock.patch.object(Trace, "check_timer"), trace_plain_calls():
                yield
        finally:
            observers.remove(self)


def _call(
    session: Session, code: _Code, request: BuildRequest, args: Sequence[Any], model: MemoryModel
) -> tuple[object, list[str], list[Hint], bool]:
    """In the worker. Its operations are judged again, as if they had run on `model`."""
    rt = session.rt
    session.stage("building")
    kernel = request.build(rt).kernel()
    session.stage("running")
    unmaps, calls = UnmapWatch(), _EveryOperation()
    with unmaps.watching(), calls.watching():
        result = code(rt, kernel, *args)
    rt.finish()
    unmaps.check(result, calls.seen)
    setting = Setting(model, diagnostics=False, dry_run=False)
    operations = [
        Operation(setting, each.kind, each.name, each.nbytes, each.queue, each.spec, None)
        for each in calls.seen
    ]
    hints = [hint for operation in operations for hint in operation.hints]
    # Only arrays and numbers: a buffer, returned by mistake, could not leave this process.
    plain = isinstance(result, np.ndarray | np.generic | int | float)
    kinds = [each.kind for each in operations]
    last_launch = max((at for at, kind in enumerate(kinds) if kind == "launch"), default=0)
    uploaded = any(map(_uploads, operations[:last_launch]))
    return np.array(result) if plain else None, kinds, hints, uploaded


def _uploads(operation: Operation) -> bool:
    if operation.kind == "create":
        return operation.spec.backing != "driver"
    return operation.kind == "write" or (operation.kind == "map" and "w" in operation.spec.mode)
