"""A potential's values, laid out as physics/potential/opencl.py describes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oclnb.errors import InputError
from oclnb.physics.potential import opencl
from oclnb.physics.potential.evaluation import evaluate
from oclnb.physics.potential.pairs import BoundPotential
from oclnb.physics.potential.symbols import as_text, lengths_of

Rows = NDArray[np.float32]


def potential_arrays(bound: BoundPotential) -> tuple[Rows, Rows]:
    """What stands in for `lj_table` and for `atom_lj`."""
    system, settings, spline = bound.system, bound.settings, bound.spline
    code, atoms, types = bound.code, system.n_atoms, len(system.c6)
    values = bound.values | lengths_of(settings) | {opencl.ATOM_ROWS.name: 0.0}
    if spline:
        layout = spline.start, spline.per_step, spline.pieces.shape[1]
        values |= {symbol.name: n for symbol, n in zip(opencl.SPLINE_LAYOUT, layout, strict=True)}

    shared = _columns(code.global_values, values, ())
    of_pair = np.pad(_columns(code.pair_values, values, (types, types)), ((0, 0), (1, 0), (1, 0)))
    of_atom = _columns(code.atom_values, values, (atoms,))
    atom_lj = np.zeros((atoms, 4), np.float32)
    atom_lj[:, : min(len(of_atom), 2)], atom_lj[:, 3] = of_atom[:2].T, 1
    z = (system.types + 1).astype(np.uint32)
    further = np.empty((0, 1), np.float32)
    if code.has_atom_rows:
        shared.view(np.uint32)[code.global_values.index(opencl.ATOM_ROWS)] = atoms + 1
        further = np.pad(np.vstack([of_atom[2:], z.view(np.float32)]), ((0, 0), (1, 0)))
        z = np.arange(1, atoms + 1, dtype=np.uint32)
    # An atom on which the potential does not act is masked as padding is, so that its zeros may
    # even be divided by.
    atom_lj.view(np.uint32)[:, 2] = z * bound.acts

    parts = [_planes(columns) for columns in (shared, of_pair, further)]
    if spline:
        # A pair that is closer than its curve begins gets NaN, and then an error names it.
        outside = np.arange(spline.pieces.shape[1]) < spline.first[:, None]
        pieces = np.where(outside[..., None], np.nan, spline.pieces)
        parts.append(_narrowed(pieces, lambda: "the table").reshape(-1, 4))
    return np.concatenate([*parts, np.zeros((1, 4), np.float32)]), atom_lj  # Never empty.


def _columns(expressions: Sequence[Any], values: Mapping[str, Any], shape: tuple[int, ...]) -> Rows:
    columns = np.empty((len(expressions), *shape), np.float32)
    for n, expression in enumerate(expressions):
        columns[n] = _narrowed(evaluate(expression, values), functools.partial(_name, expression))
    return columns


def _planes(columns: Rows) -> Rows:
    """Every four columns become one run of rows."""
    planes, size = opencl.rows_for(len(columns)), int(np.prod(columns.shape[1:]))
    padded = np.pad(columns.reshape(-1, size), ((0, 4 * planes - len(columns)), (0, 0)))
    return padded.reshape(planes, 4, size).swapaxes(1, 2).reshape(-1, 4)


def _name(expression: Any) -> str:
    return f"the potential's {as_text(expression)}"


def _narrowed(values: NDArray[np.float64], name: Callable[[], str]) -> Rows:
    largest = np.abs(values[np.isfinite(values)]).max(initial=0)
    if largest > np.finfo(np.float32).max:
        raise InputError(f"{name()} reaches {largest:.3g}, which float32 cannot hold")
    return values.astype(np.float32)
