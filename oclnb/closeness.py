"""The one rule for whether each element of an array is close enough to what was expected."""

from __future__ import annotations

import numpy as np


def element_sizes(expected: np.ndarray) -> np.ndarray:
    """Each element's magnitude, or the median magnitude if that is larger.

    The median keeps an element that cancels to nearly zero from demanding digits that it lacks.
    """
    sizes = np.nan_to_num(np.abs(_widened(expected)), posinf=0)
    return np.maximum(sizes, np.median(sizes))


def misses_and_allowances(
    found: np.ndarray, expected: np.ndarray, *, rtol: float, atol: float
) -> tuple[np.ndarray, np.ndarray]:
    """How far each element is off, and how far it may be: `atol + rtol * size`.

    A NaN is off by infinity. Integers on both sides are held to `atol` alone.
    """
    if found.dtype.kind in "biu" and expected.dtype.kind in "biu":
        # As Python's integers, which neither wrap around nor round.
        misses = np.abs(found.astype(object) - expected.astype(object))
        return np.asarray(misses, float), np.full(found.shape, atol)
    with np.errstate(invalid="ignore", over="ignore"):
        misses = np.where(found == expected, 0, np.abs(found - _widened(expected)))
    return np.where(np.isnan(misses), np.inf, misses), atol + rtol * element_sizes(expected)


def _widened(array: np.ndarray) -> np.ndarray:
    return array.astype(np.result_type(array, np.float64))
