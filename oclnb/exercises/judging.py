"""Holds an output against the right answer, and against what the usual mistakes would give."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from oclnb.exercises.verdicts import Mistake
from oclnb.workloads import WrongResultError
from oclnb.workloads.outputs import relative_error

# A thousand float32 roundings: room for any order of summing and for native_ functions.
TOLERANCE = 1e-4


class Suspect(NamedTuple):
    """A likely mistake. It is named only if the output is what it predicts.

    Attributes:
        cause: a few fixed words, such as "off by one".
        predicts: the output that it would give. NaN stands for a value that is never written.
        advice: what the student is told.
    """

    cause: str
    predicts: ArrayLike
    advice: str


def judge(
    name: str,
    found: np.ndarray,
    expected: ArrayLike,
    suspects: Iterable[Suspect] = (),
    *,
    tolerance: float = TOLERANCE,
    inputs: Callable[..., Mapping[str, ArrayLike]] | None = None,
) -> None:
    """Raise a `Mistake` unless an output is as expected.

    Args:
        name: what the student's code calls the array.
        found: its contents.
        expected: the right ones.
        suspects: likely mistakes. The first that fits is named, or else the first wrong element.
        tolerance: the relative error allowed, as for a `KernelWorkload`.
        inputs: takes an element's indices, and gives the numbers that it is made from, by name.
    """
    difference = _difference(name, found, expected, tolerance)
    if difference is None:
        return
    _, position, words = difference.first or (name, 0, str(difference))
    index = tuple(map(int, np.unravel_index(position, found.shape)))
    try:
        name_suspect(found, suspects, tolerance=tolerance)
        require_numbers(name, found)
        count = "".join(str(difference).rpartition(" (")[1:])
        given = f" {_by_hand(inputs(*index))}" if inputs else ""
        raise Mistake("wrong values", f"{words}{count}.{given}")
    except Mistake as mistake:
        mistake.row = index[0]
        raise


def _by_hand(inputs: Mapping[str, ArrayLike]) -> str:
    listed = []
    for name, value in inputs.items():
        numbers = ", ".join(f"{number:.6g}" for number in np.ravel(value))
        listed.append(f"`{name}` = ({numbers})" if np.ndim(value) else f"`{name}` = {numbers}")
    return f"It comes from {', '.join(listed)}. Work it out by hand, as your code would."


def name_suspect(
    found: np.ndarray, suspects: Iterable[Suspect], *, tolerance: float = TOLERANCE
) -> None:
    """Raise the `Mistake` of the first suspect that fits, if one does."""
    for suspect in suspects:
        if agrees(found, suspect.predicts, tolerance):
            raise Mistake(suspect.cause, suspect.advice)


def agrees(found: np.ndarray, expected: ArrayLike, tolerance: float = TOLERANCE) -> bool:
    """A NaN in `expected` stands for a value that is never written."""
    wanted = np.broadcast_to(expected, found.shape)
    blank = np.isnan(wanted)
    if (np.isnan(found) != blank).any():
        return False
    return _difference("", found[~blank], wanted[~blank], tolerance) is None


def require_numbers(name: str, found: np.ndarray) -> None:
    """Float outputs start as NaN, so a NaN was either computed or left."""
    blank = np.isnan(found).reshape(len(found), -1).any(axis=1)
    if blank.all():
        advice = (
            f"No number arrived in `{name}`: it is never written, or every result is NaN, the "
            "“not a number” that 0 / 0 gives."
        )
        raise Mistake("nothing written", advice)
    if blank.any():
        raise Mistake(
            "partly written",
            f"{blank.sum():,} of the {len(blank):,} elements of `{name}` are never written, or are "
            f"NaN. The first is `{name}[{blank.argmax()}]`: which work-item should write it?",
        )


def _difference(
    name: str, found: np.ndarray, expected: ArrayLike, tolerance: float
) -> WrongResultError | None:
    try:
        wanted = np.broadcast_to(expected, found.shape)
        relative_error(name, found, wanted.astype(np.result_type(found, 0)), tolerance)
    except WrongResultError as error:
        return error
    return None
