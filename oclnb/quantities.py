"""The numbers of a result, saved in a notebook's output metadata for `oclnb check` to compare.

A result's text form is short and must be the same on every device, so it cannot hold them.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

KEY, VERSION = "oclnb", 1
# Each of two devices may be off by 1e-5, and a total can be smaller than the terms that it sums.
ENERGY_TOLERANCE = 5e-5
# A pair that lies on the cut-off may count on one device and not on another.
ARRAY_TOLERANCE = 1e-3
_GOLDEN_ANGLE = 2.399963229728653


class Quantity(NamedTuple):
    """A number, how far another device's may lie from it, and its unit."""

    value: float
    tolerance: float = 0.0
    unit: str = ""


Quantities = Mapping[str, Quantity]


class Quantified:
    """A result that saves its `_quantities` with its output whenever a notebook shows it."""

    def _quantities(self) -> Quantities:
        """Numbers that do not depend on the machine, by name. Times are not among them."""
        raise NotImplementedError

    def _repr_mimebundle_(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        # JSON has no NaN, so a value that is not finite is saved as a word.
        saved = {
            name: [float(value), float(tolerance), unit]
            if math.isfinite(value + tolerance)
            else [str(value), 0.0, unit]
            for name, (value, tolerance, unit) in self._quantities().items()
        }
        return {}, {KEY: {"version": VERSION, "quantities": saved}} if saved else {}


def energies(terms: Mapping[str, float]) -> dict[str, Quantity]:
    """Energies in kJ/mol. One that nearly cancels is held to a hundredth of the largest's size."""
    floor = 0.01 * max(map(abs, terms.values()), default=0.0)
    return {
        name: Quantity(value, ENERGY_TOLERANCE * max(abs(value), floor), "kJ/mol")
        for name, value in terms.items()
    }


def summary(name: str, array: ArrayLike, unit: str = "") -> dict[str, Quantity]:
    """An array in three numbers. The weighted sum moves when a sign or the order changes."""
    values = np.ravel(array)
    if values.dtype.kind not in "biufc" or not values.size:
        return {}
    if values.dtype.kind == "c":
        values = np.concatenate([values.real, values.imag])
    values = values.astype(np.float64)
    with np.errstate(all="ignore"):
        size = float(np.sqrt(np.mean(values**2)))
        weighted = float(values @ np.cos(_GOLDEN_ANGLE * np.arange(values.size)))
    return {
        f"{name}: count": Quantity(np.size(array)),
        f"{name}: root mean square": Quantity(size, ARRAY_TOLERANCE * size, unit),
        f"{name}: weighted sum": Quantity(
            weighted / math.sqrt(values.size), ARRAY_TOLERANCE * size, unit
        ),
    }
