"""What all exercises share: their texts, their files, and how a check begins and ends."""

from __future__ import annotations

import contextlib
import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from oclnb import display
from oclnb.display import prose
from oclnb.errors import InputError, require_type
from oclnb.exercises.verdicts import Mistake, Passed
from oclnb.opencl import Runtime
from oclnb.opencl.memory.alignment import as_count
from oclnb.opencl.programs.sources import StrPath, find_kernel_file, read_source
from oclnb.workers.child import Target
from oclnb.workers.isolation import relay
from oclnb.workers.worker import TIME_LIMIT_S, Call
from oclnb.workloads import KernelCrashError, KernelTimeoutError

Answer = str | Callable[..., Any]


@dataclass
class Attempt:
    """One check of one answer. It runs that answer where it cannot harm the notebook."""

    rt: Runtime
    label: str
    time_limit: float
    printed: str = ""

    def run(self, job: Callable[..., Any]) -> Any:
        """The result of `job(session)` in a worker process."""
        call = Call(job, [], self.label, Target.of(self.rt), self.time_limit, relay(self.rt))
        try:
            with self.explaining_failures():
                return call.run()
        finally:
            self.printed = call.printed.strip()

    @contextlib.contextmanager
    def explaining_failures(self) -> Iterator[None]:
        """Turn a worker's crash or time-out into a `Mistake`."""
        try:
            yield
        except KernelCrashError as crash:
            advice = (
                "Your code crashed. It ran in a process of its own, so the notebook is unharmed. "
                "Look for an index outside an array, or a barrier that only some work-items reach."
            )
            raise Mistake("crash", advice, str(crash)) from None
        except KernelTimeoutError:
            advice = (
                f"Your code was still running after {self.time_limit:g} s, and was stopped. Look "
                "for a loop that never ends, or a barrier that only some work-items reach."
            )
            raise Mistake("endless", advice) from None


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Exercise(ABC):
    """A task, with a starter, nudges, a solution and a check. In its texts, `backticks` mark code.

    Attributes:
        name: also the name of the starter's file in `folder`, and of the solution's in
            `folder/solutions`.
        kind: such as "Write it" or "Bug hunt".
        nudges: each gives away more than the one before.
        lesson: shown once the check passes.
        folder: as given, or else under the kernel root.
        extra: whether a workbook is complete without it.
    """

    name: str
    title: str
    kind: str = "Write it"
    task: str
    nudges: Sequence[str] = ()
    lesson: str = ""
    folder: StrPath = "exercises"
    extra: bool = False

    suffix: ClassVar[str]

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and re.fullmatch(r"\w[\w-]*", self.name)):
            raise InputError(f"an exercise's name has letters, digits, - and _, not {self.name!r}")
        if isinstance(self.nudges, str):
            vars(self)["nudges"] = [self.nudges]

    @property
    def file_name(self) -> str:
        """The name of the starter's, the solution's and the answer's file."""
        return self.name + self.suffix

    @property
    def starter(self) -> str:
        """The text that a student starts from."""
        return read_source(find_kernel_file(Path(self.folder, self.file_name)))

    @property
    def solution(self) -> str:
        """The text of one right answer."""
        return read_source(find_kernel_file(Path(self.folder, "solutions", self.file_name)))

    def is_starter(self, text: str) -> bool:
        """Whether `text` is the starter, but for spacing and an import that older ones lack."""
        mine, given = (each.replace("import oclnb\n", "").split() for each in (text, self.starter))
        return mine == given

    def check(
        self,
        rt: Runtime,
        answer: Answer | Path,
        *,
        seed: int | None = None,
        time_limit: float = TIME_LIMIT_S,
    ) -> Passed:
        """Run an answer on fresh input, and raise `Mistake` unless it is right.

        Args:
            rt: the device.
            answer: source text or a `pathlib.Path`. For host code, it may be the function itself.
            seed: repeats the input of an earlier check, as given by `Mistake.seed`.
            time_limit: seconds allowed for one run.
        """
        require_type(rt, Runtime, "a Runtime as the first argument")
        rt.require_results("results to check")
        if isinstance(answer, str) and re.fullmatch(rf"[^\n;(]+\{self.suffix}", answer):
            answer = Path(answer)
        seed = secrets.randbits(32) if seed is None else as_count(seed, "seed")
        attempt = Attempt(rt, self.file_name, time_limit)
        try:
            text = read_source(answer) if isinstance(answer, Path) else answer
            self._examine(attempt, text, np.random.default_rng(seed))
        except Mistake as mistake:
            mistake.seed, mistake.details = seed, mistake.details or attempt.printed
            raise
        return Passed(self.name, self.lesson, attempt.printed)

    @abstractmethod
    def _examine(self, attempt: Attempt, answer: Answer, rng: np.random.Generator) -> None:
        """Raise `Mistake` unless the answer is right."""

    def __repr__(self) -> str:
        return f"<Exercise {self.name}: {self.title}>"

    def _repr_html_(self) -> display.Html:
        return display.join(self._statement(), display.code_block(self.starter))

    def _statement(self) -> display.Html:
        heading = display.Html(f"<b>{display.escape(self.title)}</b> ")
        words = display.join(heading, display.badge(self.kind), "\n", prose(self.task))
        return display.note(words, "plain")
