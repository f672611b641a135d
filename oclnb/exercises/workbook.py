"""A student's answers, kept as plain files in one folder."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oclnb import display, storage
from oclnb.errors import InputError
from oclnb.exercises import last_checks
from oclnb.exercises.course import EXERCISES
from oclnb.exercises.exercise import Exercise
from oclnb.exercises.progress import TONES, Progress, Standing, assess, required
from oclnb.exercises.verdicts import Mistake, Passed
from oclnb.opencl import Runtime
from oclnb.opencl.programs.sources import StrPath, absolute, read_source

if TYPE_CHECKING:
    from oclnb.exercises.panel import ExercisePanel
    from oclnb.widgets import DebugPanel
    from oclnb.widgets.core.panel import RuntimeLike

Which = Exercise | str | int

NO_SOLUTIONS = ".no-solutions"
"""A file of this name marks a students' copy of the course."""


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


class Workbook:
    """Exercises, with one student's answers to them.

    An answer is the file `NAME.cl` or `NAME.py`, which any editor may change. In each method,
    `which` is an exercise's name or number.

    Args:
        rt: the device that answers run on: a `Runtime`, or a `ContextPanel` to follow.
        folder: holds the answers. It is made when the first is written or checked.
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
        from oclnb.widgets.core.bench import runtime_of

        return runtime_of(self._source)

    @rt.setter
    def rt(self, rt: RuntimeLike) -> None:
        from oclnb.widgets.core.bench import bench_behind, runtime_of

        self._source = bench_behind(rt) or runtime_of(rt)

    @property
    def offers_solutions(self) -> bool:
        """False in a students' copy, where a file `.no-solutions` lies in or above `folder`."""
        folders = self.folder, *self.folder.parents
        return not any(os.path.exists(folder / NO_SOLUTIONS) for folder in folders)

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
        old = f"{path.stem}.old"
        try:
            return path.rename(storage.free_path(path.with_stem(f"{old}1"), numbered=old))
        except OSError as error:
            raise InputError(f"cannot be renamed: {error.strerror}", path) from None

    def check(self, which: Which, **options: Any) -> Passed:
        """Check the answer so far. Takes the options of `Exercise.check`, and raises as it does."""
        return self._check_on(self.rt, self[which], self.read(which), **options)

    def step_through(self, which: Which, **options: Any) -> DebugPanel:
        """Check a kernel, and give the debugger of `Mistake.step_through`.

        It takes the options of `Exercise.check`. A right answer raises `InputError`.
        """
        try:
            self.check(which, **options)
        except Mistake as mistake:
            return mistake.step_through()
        raise InputError(f"the answer to {self[which].name} is right, so no input fails")

    def progress(self) -> Progress:
        """Check afresh every answer that differs from its starter. Nothing is written."""
        return Progress(tuple(map(self._assess, self)), self._why_absent())

    def saved_progress(self) -> Progress:
        """The verdicts of the last checks, at once. An answer edited since is "not checked"."""
        return Progress(tuple(map(self._recall, self)), self._why_absent())

    def open(self, which: Which) -> ExercisePanel:
        """A panel with the task, an editor and a Check button."""
        from oclnb.exercises.panel import ExercisePanel

        return ExercisePanel(self, which)

    def _check_on(self, rt: Runtime, exercise: Exercise, answer: str, **options: Any) -> Passed:
        """Check an answer, and keep the verdict for the student's return."""
        try:
            # With a line end, no answer can be taken for the name of a file.
            passed = exercise.check(rt, answer.removesuffix("\n") + "\n", **options)
        except Mistake as mistake:
            last_checks.remember(self.folder, Standing(exercise, "not yet", mistake.advice), answer)
            raise
        last_checks.remember(self.folder, Standing(exercise, "solved"), answer)
        return passed

    def _assess(self, exercise: Exercise) -> Standing:
        standing = assess(self.rt, exercise, functools.partial(self.read, exercise))
        # A student who has checked the starter has begun.
        if (
            standing.status == "not started"
            and (last := self._recall(exercise)).status == "not yet"
        ):
            return last
        return standing

    def _recall(self, exercise: Exercise) -> Standing:
        try:
            return last_checks.recall(self.folder, exercise, self.read(exercise))
        except InputError as error:
            return Standing(exercise, "not yet", str(error))

    def _why_absent(self) -> str:
        if any(os.path.lexists(self.path(each)) for each in self):
            return ""
        if not os.path.isdir(self.folder):
            return f"No answers yet: there is no folder {self.folder.name!r}."
        return f"No answers yet: the folder {self.folder.name!r} holds none."

    def __repr__(self) -> str:
        return f"<Workbook of {len(required(self.exercises))} exercises in {self.folder.name}>"

    def _repr_html_(self) -> display.Html:
        progress = self.saved_progress()
        rows = [
            (
                number,
                exercise.title,
                exercise.kind + " (extra)" * exercise.extra,
                exercise.file_name,
                display.badge(standing.status, TONES[standing.status]),
            )
            for number, (exercise, standing) in enumerate(zip(self, progress, strict=True), 1)
        ]
        header = "", "Exercise", "Kind", "File", "Last check"
        hand_in = (
            f"Your answers are saved as you type, in the folder {self.folder.name!r}. To hand in, "
            "give your lecturer that whole folder. The notebook itself holds no answers."
        )
        table = display.html_table(header, rows, caption=progress.headline, numeric=[0])
        return display.join(table, display.note(hand_in))
