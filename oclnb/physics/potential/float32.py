"""Finds out whether a potential's operations stay within the range of float32."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from oclnb.physics.arrays import Flags, Floats
from oclnb.physics.potential.evaluation import FUNCTIONS, evaluate
from oclnb.physics.potential.forms import PotentialForm
from oclnb.physics.potential.lowering import Operation32, reachable
from oclnb.physics.potential.symbols import CUTOFF, SPLINE, R

# A hundred times inside the real range, for the distances and the pairs that are not tried.
_SMALLEST, _LARGEST = 1e-36, 1e36
# Nothing physical has an energy or a force above this. The kernel may fail there, and says so.
_MEANINGFUL = 1e15
# Closer than this in nm, atoms overlap. Only a potential with a finite core has to allow for that.
_CONTACT = 0.02
_CORE = np.geomspace(1e-6, _CONTACT, 12, endpoint=False)
_DISTANCES = 128
_BLOCK = 8192  # Distances times pairs. Each operation keeps an array of this size.

# By the text of each operation.
_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{f"{name}({{}})": function for name, function in FUNCTIONS.items()},
    "{} + {}": np.add,
    "{} - {}": np.subtract,
    "{} * {}": np.multiply,
    "-{}": np.negative,
    "(real){}": np.positive,
    "quotient({}, {})": np.divide,
    "pow({}, {})": np.power,
    "sqrt({})": np.sqrt,
    "inverse_sqrt({})": lambda x: 1 / np.sqrt(x),
    "exponential({})": np.exp,
    "({} >= 0.0f ? {} : {})": FUNCTIONS["IfNotNegative"],
}


def is_in_range(form: PotentialForm, values: Mapping[str, Any]) -> bool:
    """Whether no overflow or underflow changes a result, from contact to the cut-off.

    Args:
        values: by each symbol's name, one number or one for each of some pairs.
    """
    if values[SPLINE] is not None:
        return True
    cutoff = values[CUTOFF.name]
    distances = _CONTACT + (cutoff - _CONTACT) * np.linspace(0, 1, _DISTANCES)
    blocks = np.array_split(
        distances, 1 + max(map(np.size, values.values())) * _DISTANCES // _BLOCK
    )
    with np.errstate(all="ignore"):
        if any(_spoiled(form, values, block).any() for block in blocks):
            return False
        energy = np.abs(evaluate(form.expressions["energy"], {**values, R.name: _CORE[:, None]}))
        has_finite_core = ((energy > 0) & (energy < _MEANINGFUL)).all(axis=0)
        return not (
            has_finite_core.any() and (_spoiled(form, values, _CORE) & has_finite_core).any()
        )


def _spoiled(form: PotentialForm, values: Mapping[str, Any], distances: Floats) -> Flags:
    """For each distance and pair. Only the range is limited here, so rounding has no say."""
    r = distances[:, None]
    found: dict[Operation32, Any] = {}
    value: Any
    given = {"p.r2": r**2, "p.inv_r": 1 / r, "p.inv_r2": r**-2}
    # What the host computes for the second atom is written in the first atom's names.
    of_second = {**values, **{name: values[other] for name, other in form.second_names.items()}}
    left_range = np.zeros(r.shape, bool)
    for each in reachable(form.results.values()):
        if each.host:
            value = evaluate(each.host.expression, of_second if each.host.scope == "j" else values)
        elif each.operands:
            value = _OPERATIONS[each.template](*(found[operand] for operand in each.operands))
        else:
            value = np.float64(each.template[:-1]) if each.is_literal else given[each.template]
        size = np.abs(value)
        large, small = size > _LARGEST, (size < _SMALLEST) & (size > 0)
        if large.any() or small.any():
            value = np.where(large, value * np.inf, np.where(small, 0.0, value))
            left_range = left_range | large | small
        found[each] = value
    if not left_range.any():
        return left_range
    differs, is_meaningful = np.array(False), np.array(True)
    for name, operation in form.results.items():
        scale = r if name == "force" else 1.0  # The kernel's force is F/r.
        right = scale * evaluate(form.expressions[name], {**values, R.name: r})
        differs = differs | ~np.isclose(scale * found[operation], right, rtol=1e-4, atol=1e-6)
        is_meaningful = is_meaningful & (np.abs(right) < _MEANINGFUL)
    return left_range & differs & is_meaningful
