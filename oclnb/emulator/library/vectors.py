"""Functions of whole vectors. Each takes and returns lists of components."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np

from oclnb.emulator.lanes import Value
from oclnb.emulator.library.arithmetic import pick

Components = Sequence[Value]


def _doubles(vector: Components) -> list[Value]:
    return [each.astype(np.float64) for each in vector]


def _dot(a: Components, b: Components) -> Components:
    return [sum(x * y for x, y in zip(_doubles(a), _doubles(b), strict=True))]


def _cross(a: Components, b: Components) -> Components:
    (ax, ay, az), (bx, by, bz) = _doubles(a[:3]), _doubles(b[:3])
    return [ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx, 0]


def _length(vector: Components) -> Components:
    if vector[0].dtype == np.float64:  # Only their squares can overflow a double.
        return [functools.reduce(np.hypot, vector, np.float64(0))]
    return [np.sqrt(_dot(vector, vector)[0])]


def _distance(a: Components, b: Components) -> Components:
    return _length([x - y for x, y in zip(a, b, strict=True)])


def _normalize(vector: Components) -> Components:
    """If some components are infinite, they alone give the direction."""
    infinite = functools.reduce(np.logical_or, map(np.isinf, vector))
    vector = [np.where(infinite, np.where(np.isinf(x), np.sign(x), 0 * x), x) for x in vector]
    (length,) = _length(vector)
    return [np.where(length == 0, x, x / length) for x in _doubles(vector)]


def _shuffle(vector: Components, mask: Components) -> Components:
    return [pick(index.astype(np.int64) % len(vector), vector) for index in mask]


def _reduction(operation: Callable[[Value, Value], Value]) -> Callable[..., Components]:
    """Those of floats take the value to start from first."""
    return lambda *vectors: [functools.reduce(operation, (x for each in vectors for x in each))]


_GEOMETRY: dict[str, Callable[..., Components]] = {
    "length": _length,
    "distance": _distance,
    "normalize": _normalize,
}
_REDUCTIONS = {
    **{"add": np.add, "mul": np.multiply, "fadd": np.add, "fmul": np.multiply},
    **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor},
    **{"smin": np.minimum, "umin": np.minimum, "fmin": np.fmin},
    **{"smax": np.maximum, "umax": np.maximum, "fmax": np.fmax},
}
FUNCTIONS: dict[str, Callable[..., Components]] = {
    "dot": _dot,
    "cross": _cross,
    **_GEOMETRY,
    **{f"fast_{name}": function for name, function in _GEOMETRY.items()},
    "any": lambda vector: [functools.reduce(np.bitwise_or, vector) < 0],
    "all": lambda vector: [functools.reduce(np.bitwise_and, vector) < 0],
    "shuffle": _shuffle,
    "shuffle2": lambda a, b, mask: _shuffle([*a, *b], mask),
    **{f"vector.reduce.{name}": _reduction(each) for name, each in _REDUCTIONS.items()},
}
