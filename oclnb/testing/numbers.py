"""Checks on numbers. Unlike a plain comparison, none passes on NaN or on an empty array."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from oclnb.closeness import misses_and_allowances
from oclnb.errors import CheckError, InputError


def assert_close(
    actual: ArrayLike, expected: ArrayLike, *, rtol: float = 1e-5, atol: float = 0.0
) -> None:
    """Fail unless every element is within `atol + rtol * size` of what is expected.

    The size is the expected element's own, or the median size of all if that is larger, so that
    an element which happens to be near zero needs no `atol`. The shapes must be the same, unless
    `expected` is one number. Integers on both sides are held to `atol` alone.

    Args:
        actual: the result, a number or an array.
        expected: what it should be.
        rtol: the relative tolerance, from 0 up to but not including 1.
        atol: the absolute tolerance, in the units of the values.

    Example:
        assert_close(buffer.read(np.float32), 2 * x, rtol=1e-6)
    """
    __tracebackhide__ = True
    if not (0 <= _limit("rtol", rtol) < 1 and 0 <= _limit("atol", atol) < math.inf):
        raise InputError(f"rtol must be in [0, 1) and atol in [0, inf), not {rtol} and {atol}")
    found, wanted = _finite(actual, "result"), _finite(expected, "expected value")
    if wanted.ndim and found.shape != wanted.shape:
        raise CheckError(f"The result has the shape {found.shape}, not {wanted.shape}.")
    wanted = np.broadcast_to(wanted, found.shape)
    miss, allowed = misses_and_allowances(found, wanted, rtol=rtol, atol=atol)
    if (wrong := miss > allowed).any():
        worst = _index(np.argmax(miss - allowed), found)
        raise CheckError(
            f"{_subject('result', worst)} is {found[worst]!s}, not {wanted[worst]!s}: off by "
            f"{miss[worst]:.3g}, where {allowed[worst]:.3g} is allowed.{_tally(wrong)}"
        )


def assert_between(actual: ArrayLike, low: float, high: float) -> None:
    """Fail unless every element lies from `low` to `high`.

    Args:
        actual: the result, a number or an array.
        low, high: the limits, which are themselves allowed. Either may be infinite.
    """
    __tracebackhide__ = True
    if not _limit("low", low) <= _limit("high", high):
        raise InputError(f"there is no number from {low} to {high}")
    found = _finite(actual, "result", kinds="biuf")
    if (wrong := (found < low) | (found > high)).any():
        first = _index(wrong.argmax(), found)
        raise CheckError(
            f"{_subject('result', first)} is {found[first]!s}, "
            f"not from {low:g} to {high:g}.{_tally(wrong)}"
        )


def _limit(name: str, value: float) -> float:
    if not isinstance(value, int | float | np.integer | np.floating):
        raise InputError(f"{name} must be a number, not {value!r}")
    return value


def _finite(values: ArrayLike, name: str, kinds: str = "biufc") -> np.ndarray:
    __tracebackhide__ = True
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"the {name} has rows of different lengths") from None
    if array.dtype.kind not in kinds:
        raise InputError(f"the {name} must be a number or an array of them, not {values!r:.60}")
    if not array.size:
        raise CheckError(f"The {name} is empty, so there is nothing to check.")
    if np.ma.is_masked(values):
        raise CheckError(f"The {name} has masked elements, which cannot be checked.")
    if (wrong := ~np.isfinite(array)).any():
        first = _index(wrong.argmax(), array)
        raise CheckError(f"{_subject(name, first)} is {array[first]!s}.{_tally(wrong)}")
    return array


def _index(flat: np.intp, array: np.ndarray) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(flat, array.shape)))


def _subject(name: str, index: tuple[int, ...]) -> str:
    return f"Element {list(index)} of the {name}" if index else f"The {name}"


def _tally(wrong: np.ndarray) -> str:
    return f" Wrong: {wrong.sum():,} of {wrong.size:,} elements." if wrong.size > 1 else ""
