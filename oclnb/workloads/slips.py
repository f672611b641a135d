"""Tells a slip from rounding by its pattern, where both are smaller than the default tolerance.

No bound on the size alone can: an index that is off by one moves a long ramp by less than another
order of additions moves a sum that cancels.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oclnb.closeness import element_sizes

# Fewer elements than this show no pattern.
_MANY = 16
# The share of the elements that must follow a pattern.
_MOST = 0.9
# Relative errors that rounding may give to all elements alike. Fast maths keeps within the first.
_BIAS, _OFFSET = 1e-5, 1e-6
# Rounded results are all whole numbers by chance once in 2 to the power of this.
_WHOLE_BITS = 12


class Slip(NamedTuple):
    """Which elements are `wrong`, and why rounding cannot be the cause."""

    wrong: np.ndarray
    reason: str


def find_slip(found: np.ndarray, expected: np.ndarray, inputs: Sequence[np.ndarray]) -> Slip | None:
    """What is wrong with floats that are within the tolerance of `expected`, if anything is.

    Args:
        inputs: the arrays that the kernel was given.
    """
    precision, finite = np.finfo(found.dtype), np.isfinite(expected)
    found, expected = (np.where(finite, each, 0).astype(float) for each in (found, expected))
    misses = found - expected
    # Within a few units in the last place, even an answer's own rounding can look like a pattern.
    misses[np.abs(misses) <= 4 * float(precision.eps) * np.abs(expected)] = 0
    if _are_whole(found, expected, precision.nmant) and (found != expected).any():
        return Slip(found != expected, "all values are whole numbers, which need no rounding")
    if not misses.any():
        return None
    if _is_shifted(found, expected, misses):
        return Slip(misses != 0, "the values are their neighbours', as if an index is off by one")
    if _is_offset(expected, misses):
        return Slip(misses != 0, f"small and large values alike are off by {np.median(misses):.3g}")
    errors = misses / np.maximum(element_sizes(expected), np.abs(expected).mean() or 1.0)
    if (lone := _lone_errors(expected, misses, errors)).any():
        return Slip(lone, "nearly all others are right to the last digits")
    if _is_biased(errors, inputs):
        return Slip(misses != 0, "that is more than rounding gives, as if a sum is off by a term")
    return None


def _are_whole(found: np.ndarray, expected: np.ndarray, bits: int) -> bool:
    """Whether both hold only whole numbers, although their floats have room for fractions."""
    if not all((each == np.rint(each)).all() for each in (expected, found)):
        return False
    room = bits + 1 - np.frexp(expected[expected != 0])[1]
    return bool(room.min(initial=0) >= 0 and 2 * room.sum() >= _WHOLE_BITS)


def _is_shifted(found: np.ndarray, expected: np.ndarray, misses: np.ndarray) -> bool:
    differ = misses != 0
    if differ.sum() < _MANY:
        return False
    for axis in range(found.ndim):
        for step in (-1, 1):
            to_neighbour = np.abs(found - np.roll(expected, step, axis))[differ]
            if np.mean(to_neighbour < np.abs(misses[differ]) / 4) >= _MOST:
                return True
    return False


def _is_offset(expected: np.ndarray, misses: np.ndarray) -> bool:
    """Values of both signs may have had a rounded mean taken off, which is an offset too."""
    if expected.size < _MANY or expected.min() < 0 < expected.max():
        return False
    small, typical, large = np.quantile(np.abs(expected), [0.1, 0.5, 0.9])
    offset = np.median(misses)
    is_common = np.mean(np.abs(misses - offset) < abs(offset) / 10) >= _MOST
    return bool(is_common and large > 2 * small and abs(offset) > _OFFSET * typical)


def _lone_errors(expected: np.ndarray, misses: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The few large errors of an output that otherwise has none. A run of one value counts once."""
    values = np.count_nonzero(np.diff(expected.ravel()))
    return (np.abs(errors) > _BIAS) & (100 * np.count_nonzero(misses) <= values)


def _is_biased(errors: np.ndarray, inputs: Sequence[np.ndarray]) -> bool:
    """Whether the errors lean to one side, further than a sum of the inputs can drift."""
    bias = float(np.median(errors))
    if abs(bias) <= _BIAS or np.mean(errors * bias > 0) < _MOST:
        return False
    terms = [each for each in inputs if each.dtype.kind in "iuf" and each.size]
    # A few errors may agree in sign by chance, so they must be about as large as one term.
    if errors.size < _MANY and abs(bias) * max((each.size for each in terms), default=0) < 0.1:
        return False
    return abs(bias) > max(map(_drift, terms), default=0.0)


def _drift(terms: np.ndarray) -> float:
    """The relative error that a float32 sum of `terms` may have, in any usual order.

    Adding them one by one is the worst of these. Its errors are those of a random walk, unless
    the terms repeat, and then only trying it shows how large they are.
    """
    with np.errstate(all="ignore"):
        exact = np.cumsum(terms, dtype=float)
        tried = np.abs(np.cumsum(terms, dtype=np.float32) - exact).max()
        walk = np.finfo(np.float32).eps * np.linalg.norm(exact)
        drift = max(3 * tried, 2 * walk) / abs(exact[-1]) if terms.any() else 0.0
    return float(np.nan_to_num(drift, nan=np.inf))
