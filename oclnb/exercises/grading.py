"""Grades a whole class."""

from __future__ import annotations

import functools
import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oclnb import display, storage
from oclnb.errors import InputError, require_type, set_for_block
from oclnb.exercises.course import EXERCISES
from oclnb.exercises.exercise import Exercise
from oclnb.exercises.hand_ins import HandIn, find_hand_ins
from oclnb.exercises.host_exercise import WORKING_FOLDER, HostExercise
from oclnb.exercises.progress import TONES, Progress, Standing, assess
from oclnb.exercises.workbook import Which, get
from oclnb.opencl import Runtime
from oclnb.opencl.memory.alignment import as_count
from oclnb.opencl.programs.sources import StrPath, absolute
from oclnb.workers.worker import TIME_LIMIT_S, check_time_limit, close_workers

_MARKS = {"solved": "+", "not yet": "x", "not checked": "?", "not started": "."}
GRADES_TABLE = storage.FileKind("a table of grades", rb"student,solved,")
_MOST_REMARK_CHARACTERS = 500


@dataclass(frozen=True, repr=False)
class Grades:
    """What `grade` returns. Printing it gives the table.

    Attributes:
        exercises: those that were graded.
        students: each student's `Progress`, by the name of their folder.
        notes: for each student, what was found and not graded.
        seed: repeats the inputs, which were the same for everyone.
    """

    exercises: tuple[Exercise, ...]
    students: Mapping[str, Progress]
    notes: Mapping[str, str]
    seed: int

    @property
    def latest(self) -> tuple[str, Progress]:
        """The printable name and the `Progress` of the student who was graded last."""
        name, progress = list(self.students.items())[-1]
        return _printable(name), progress

    def to_csv(self) -> str:
        """A row for each student: the number solved, each status, and the remarks."""
        rows: list[list[object]] = [
            ["student", "solved", *(each.name for each in self.exercises), "remarks"]
        ]
        for name, progress in self.students.items():
            remarks = [
                f"{each.exercise.name}: {display.shorten(each.remark, _MOST_REMARK_CHARACTERS)}"
                for each in progress
                if each.remark
            ]
            said = " | ".join(filter(None, [progress.absent, self.notes[name], *remarks]))
            solved = "" if progress.absent else len(progress.solved)
            rows.append([_printable(name), solved, *(s.status for s in progress), _printable(said)])
        return storage.csv_text(rows)

    def save(self, path: StrPath) -> Path:
        """Write the CSV to `path`, in a form that spreadsheets open, and return the path."""
        return GRADES_TABLE.write(path, self.to_csv().encode("utf-8-sig"))

    def _table(self, mark: Callable[[str], object]) -> tuple[list[str], list[list[object]]]:
        header = ["Student", *(str(number + 1) for number in range(len(self.exercises))), "Result"]
        rows = [
            [_printable(name), *(mark(each.status) for each in progress), progress.headline]
            for name, progress in self.students.items()
        ]
        solved = [name for progress in self.students.values() for name in progress.solved]
        return header, [*rows, ["Solved by", *(solved.count(e.name) for e in self.exercises), ""]]

    def _footnotes(self) -> str:
        unchecked = {
            f"{each.exercise.name} was not checked: {each.remark}": None
            for progress in self.students.values()
            for each in progress
            if each.status == "not checked"
        }
        lines = [
            ", ".join(f"{mark} {status}" for status, mark in _MARKS.items()),
            ", ".join(f"{number} {each.name}" for number, each in enumerate(self.exercises, 1)),
            *(f"{name}: {note}" for name, note in self.notes.items() if note),
            *unchecked,
        ]
        return "\n".join(map(_printable, lines))

    def __str__(self) -> str:
        return f"{display.text_table(*self._table(_MARKS.__getitem__))}\n\n{self._footnotes()}"

    def __repr__(self) -> str:
        return f"<Grades of {display.format_count(len(self.students), 'student')}>"

    def _repr_html_(self) -> display.Html:
        table = self._table(lambda status: display.badge(_MARKS[status], TONES[status]))
        return display.join(display.html_table(*table), display.note(self._footnotes()))


def grade(
    rt: Runtime,
    folder: StrPath,
    exercises: Iterable[Which] = EXERCISES,
    *,
    seed: int | None = None,
    time_limit: float = TIME_LIMIT_S,
    on_student: Callable[[str, Progress], object] | None = None,
) -> Grades:
    """Check every answer of every student afresh, in worker processes.

    Nothing is written into `folder`, and saved progress is ignored. Python answers run with your
    rights. A `folder` that is missing, empty or without any answer raises `InputError`.

    Args:
        rt: the device.
        folder: holds a folder for each student, with the answers anywhere inside it.
        exercises: the course, or the names or numbers of a part of oclnb's.
        seed: repeats the inputs of an earlier grading, as given by `Grades.seed`.
        time_limit: seconds allowed for one run of one answer.
        on_student: gets each student's printable name and `Progress`, as soon as that is known.

    Example:
        grades = oclnb.exercises.grade(rt, "handed-in")
        grades.save("grades.csv")
    """
    for grades in grade_in_turn(rt, folder, exercises, seed=seed, time_limit=time_limit):
        if on_student:
            on_student(*grades.latest)
    return grades


def grade_in_turn(
    rt: Runtime, folder: StrPath, exercises: Iterable[Which], *, seed: int | None, time_limit: float
) -> Iterator[Grades]:
    """The grades so far, after each student. The arguments are those of `grade`."""
    require_type(rt, Runtime, "a Runtime as the first argument")
    rt.require_results("results to check")
    check_time_limit(time_limit)
    seed = secrets.randbits(32) if seed is None else as_count(seed, "seed")
    course = tuple(map(get, exercises))
    if not course:
        raise InputError("there is no exercise to grade")
    students, notes = {}, {}
    for hand_in in find_hand_ins(absolute(folder), course):
        standings = [
            _graded(rt, each, hand_in, seed=seed, time_limit=time_limit) for each in course
        ]
        name = hand_in.name
        while name in students:  # The folder itself, and one of the same name inside it.
            name += "/"
        students[name] = Progress(tuple(standings), "" if hand_in.files else "No answer was found.")
        notes[name] = " ".join(hand_in.notes)
        yield Grades(course, dict(students), dict(notes), seed)


def _graded(rt: Runtime, exercise: Exercise, hand_in: HandIn, **options: Any) -> Standing:
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        set_for_block(WORKING_FOLDER, scratch),
    ):
        standing = assess(rt, exercise, functools.partial(hand_in.read, exercise), **options)
    if isinstance(exercise, HostExercise) and standing.status != "not started":
        close_workers()  # Python can change its process in ways that would reach the next answer.
    return standing


def _printable(text: str) -> str:
    """On one line, and with nothing that a terminal would obey."""
    letters = text.replace("\n", " ")
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in letters)
