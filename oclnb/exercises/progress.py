"""Where the exercises of a workbook stand."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from oclnb import display
from oclnb.display import prose
from oclnb.errors import CheckError, Error, InputError
from oclnb.exercises.exercise import Exercise
from oclnb.exercises.verdicts import Mistake
from oclnb.opencl import Runtime

TONES: dict[str, display.Tone] = {
    "solved": "good",
    "not yet": "bad",
    "not checked": "warning",
    "not started": "neutral",
}


def required(exercises: Iterable[Exercise]) -> list[Exercise]:
    """Those that are no extras, or all of them if there are only extras."""
    listed = list(exercises)
    return [each for each in listed if not each.extra] or listed


@dataclass(frozen=True)
class Standing:
    """`status` is "solved", "not yet", "not checked" or "not started"; `remark` says why."""

    exercise: Exercise
    status: str
    remark: str = ""


def assess(rt: Runtime, exercise: Exercise, read: Callable[[], str], **options: Any) -> Standing:
    """Check the answer that `read` gives. What goes wrong here must hide no other result."""
    try:
        answer = read()
        if exercise.is_starter(answer):
            return Standing(exercise, "not started")
        # With a line end, no answer can be taken for the name of a file.
        exercise.check(rt, answer.removesuffix("\n") + "\n", **options)
    except Mistake as mistake:
        return Standing(exercise, "not yet", str(mistake.advice))
    except InputError as error:
        return Standing(exercise, "not yet", str(error))
    except Error as error:  # Such as a missing clang, which is not the student's fault.
        return Standing(exercise, "not checked", str(error))
    return Standing(exercise, "solved")


@dataclass(frozen=True, repr=False)
class Progress:
    """Where each exercise of a workbook stands.

    Attributes:
        standings: each exercise, with its status and any diagnosis.
        absent: if there is no answer at all, the reason, such as a missing folder.
    """

    standings: tuple[Standing, ...]
    absent: str = ""

    @property
    def solved(self) -> list[str]:
        """The names of the exercises that are solved."""
        return [each.exercise.name for each in self.standings if each.status == "solved"]

    @property
    def headline(self) -> str:
        """Such as "4 of 10 solved, and 1 extra", or else why there is no answer."""
        needed = self._needed
        count = len(needed.intersection(self.solved))
        extras = len(self.solved) - count
        more = f", and {display.format_count(extras, 'extra')}" if extras else ""
        return self.absent or f"{count} of {len(needed)} solved{more}"

    def check(self) -> None:
        """Raise `CheckError` unless every exercise is solved, other than the extras."""
        if self._needed.difference(self.solved):
            raise CheckError(repr(self))

    def __iter__(self) -> Iterator[Standing]:
        return iter(self.standings)

    @property
    def _needed(self) -> set[str]:
        return {each.name for each in required(standing.exercise for standing in self)}

    def __repr__(self) -> str:
        """Saved notebooks compare this text, so an extra is listed only once it is begun."""
        rows = [
            (number, each.exercise.name, each.status)
            for number, each in enumerate(self, 1)
            if each.exercise.name in self._needed or each.status != "not started"
        ]
        return f"{self.headline}\n{display.text_table((), rows, numeric=[0])}"

    def _repr_html_(self) -> display.Html:
        rows = [
            (
                number,
                each.exercise.title,
                each.exercise.kind + " (extra)" * each.exercise.extra,
                display.badge(each.status, TONES[each.status]),
                prose(each.remark),
            )
            for number, each in enumerate(self, 1)
        ]
        return display.html_table((), rows, caption=self.headline, numeric=[0])
