"""A student's answers, kept as plain files in one folder."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oclnb import display, storage
from oclnb.errors import CheckError, InputError
from oclnb.exercises.course import EXERCISES
from oclnb.exercises.exercise import Exercise
from oclnb.exercises.verdicts import Mistake, Passed, prose
from oclnb.opencl import Runtime
from oclnb.opencl.programs.sources import StrPath, absolute, read_source

if TYPE_CHECKING:
    from oclnb.exercises.panel import ExercisePanel
    from oclnb.widgets.connected import RuntimeLike

Which = Exercise | str | int

_TONES: dict[str, display.Tone] = {"solved": "good", "not yet": "bad", "not started": "neutral"}


def get(which: Which, among: Iterable[Exercise] = EXERCISES) -> Exercise:
    """An exercise of a course.

    Args:
        which: its name, or its number, counted from 1.
        among: the course. By default it is the one that comes with oclnb.
    """
    if isinstance(which, Exercise):
        return which
    numbered = list(enumerate(among, 1))
    for number, exercise in numbered:
        if which in (number, exercise.name):
            return exercise
    known = ", ".join(f"{number} {exercise.name}" for number, exercise in numbered)
    raise InputError(f"there is no exercise {which!r}; choose from {known}")


def required(exercises: Iterable[Exercise]) -> list[Exercise]:
    """Those that are no extras, or all of them if there are only extras."""
    listed = list(exercises)
    return [each for each in listed if not each.extra] or listed


@dataclass(frozen=True)
class Standing:
    """`status` is "solved", "not yet" or "not started"; `remark` is the diagnosis, if any."""

    exercise: Exercise
    status: str
    remark: str = ""


@dataclass(frozen=True, repr=False)
class Progress:
    """Where each exercise of a workbook stands.

    Attributes:
        standings: each exercise, with its status and any diagnosis.
    """

    standings: tuple[Standing, ...]

    @property
    def solved(self) -> list[str]:
        """The names of the exercises that are solved."""
        return [each.exercise.name for each in self.standings if each.status == "solved"]

    def check(self) -> None:
        """Raise `CheckError` unless every exercise is solved."""
        if len(self.solved) < len(self.standings):
            raise CheckError(repr(self))

    def __iter__(self) -> Iterator[Standing]:
        return iter(self.standings)

    @property
    def _headline(self) -> str:
        return f"{len(self.solved)} of {len(self.standings)} solved"

    def __repr__(self) -> str:
        rows = [(number, each.exercise.name, each.status) for number, each in enumerate(self, 1)]
        return f"{self._headline}\n{display.text_table((), rows, numeric=[0])}"

    def _repr_html_(self) -> display.Html:
        rows = [
            (
                number,
                each.exercise.title,
                each.exercise.kind,
                display.badge(each.status, _TONES[each.status]),
                prose(each.remark),
            )
            for number, each in enumerate(self, 1)
        ]
        return display.html_table((), rows, caption=self._headline, numeric=[0])


class Workbook:
    """Exercises, with one student's answers to them.

    An answer is the file `NAME.cl` or `NAME.py`, which any editor may change. In each method,
    `which` is an exercise's name or number.

    Args:
        rt: the device that answers run on: a `Runtime`, or a `ContextPanel` to follow.
        folder: holds the answers. It is made when the first is written.
        exercises: the course. By default it is the one that comes with oclnb.

    Example:
        workbook = Workbook(rt)
        workbook.open(1)
    """

    def __init__(
        self,
        rt: RuntimeLike,
        folder: StrPath = "answers",
        exercises: Iterable[Exercise] = EXERCISES,
    ) -> None:
        self.rt = rt
        self.folder = absolute(folder)
        self.exercises = tuple(map(get, exercises))
        names = [exercise.name for exercise in self.exercises]
        if not names or len(set(names)) < len(names):
            raise InputError(f"a Workbook needs exercises with different names, not {names}")

    @property
    def rt(self) -> Runtime:
        """The runtime on which answers are checked now."""
        from oclnb.widgets.connected import runtime_of

        return runtime_of(self._source)

    @rt.setter
    def rt(self, rt: RuntimeLike) -> None:
        from oclnb.widgets.connected import runtime_of
        from oclnb.widgets.context import panel_that_opened

        self._source = panel_that_opened(runtime_of(rt)) or rt

    def __getitem__(self, which: Which) -> Exercise:
        return get(which, self.exercises)

    def __iter__(self) -> Iterator[Exercise]:
        return iter(self.exercises)

    def path(self, which: Which) -> Path:
        """Where the answer is kept, whether or not it has been written yet."""
        return self.folder / self[which].file_name

    def read(self, which: Which) -> str:
        """The answer so far, or else the starter."""
        path = self.path(which)
        return read_source(path) if path.exists() else self[which].starter

    def write(self, which: Which, text: str) -> Path:
        """Save `text` as the answer, and return the file."""
        if not isinstance(text, str):
            raise InputError(f"an answer must be a str, not {type(text).__name__}")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot hold answers: {error.strerror}", self.folder) from None
        return storage.write_atomically(self.path(which), text.encode(errors="replace"))

    def set_aside(self, which: Which) -> Path | None:
        """Go back to the starter. The answer so far, if any, gets the name that is returned."""
        path = self.path(which)
        if not path.exists():
            return None
        names = (path.with_stem(f"{path.stem}.old{number}") for number in itertools.count(1))
        try:
            return path.rename(next(name for name in names if not name.exists()))
        except OSError as error:
            raise InputError(f"cannot be renamed: {error.strerror}", path) from None

    def check(self, which: Which, **options: Any) -> Passed:
        """Check the answer so far. Takes the options of `Exercise.check`, and raises as it does."""
        return self[which].check(self.rt, self.read(which), **options)

    def progress(self) -> Progress:
        """Check every answer that differs from its starter."""
        return Progress(tuple(map(self._standing, self)))

    def open(self, which: Which) -> ExercisePanel:
        """A panel with the task, an editor and a Check button."""
        from oclnb.exercises.panel import ExercisePanel

        return ExercisePanel(self, which)

    def _standing(self, exercise: Exercise) -> Standing:
        try:
            if self.read(exercise) == exercise.starter:
                return Standing(exercise, "not started")
            self.check(exercise)
        except Mistake as mistake:
            return Standing(exercise, "not yet", mistake.advice)
        except InputError as error:  # One unreadable file must not hide the other results.
            return Standing(exercise, "not yet", str(error))
        return Standing(exercise, "solved")

    def __repr__(self) -> str:
        return f"<Workbook of {len(required(self.exercises))} exercises in {self.folder.name}>"

    def _repr_html_(self) -> display.Html:
        rows = [(n, each.title, each.kind, each.file_name) for n, each in enumerate(self, 1)]
        return display.html_table(("", "Exercise", "Kind", "File"), rows, numeric=[0])
