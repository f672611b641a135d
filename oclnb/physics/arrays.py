"""Array types, and the checks that turn whatever a user passes into them.

Each check takes the argument's name, which also says in which unit it is (see units.py).
"""

from __future__ import annotations

import difflib
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oclnb.errors import InputError
from oclnb.physics.units import without_unit

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Labels = NDArray[np.str_]
Shape = tuple[int | None, ...]

MAX_ATOMS = 20_000_000
MAX_TYPES = 4096


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.setflags(write=False)
    return array


def real_numbers(name: str, values: object, shape: Shape) -> NDArray[Any]:
    """The values as an array of their own type, which may be the caller's own."""
    array = _shaped(name, values, shape)
    if array.dtype.kind not in "fiu":
        raise InputError(f"{name} must hold real numbers")
    return array


def floats(name: str, values: object, shape: Shape) -> Floats:
    """A read-only copy of finite numbers. None in `shape` stands for any length."""
    array = real_numbers(name, values, shape).astype(np.float64, order="C")
    if not np.isfinite(array).all():
        index = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
        raise InputError(f"{name}{list(index) or ''} is {array[index]}, not a finite number")
    return read_only(array)


def indices(name: str, values: object, shape: Shape, limit: int) -> Ints:
    """A read-only int32 copy of whole numbers in [0, limit)."""
    array = _shaped(name, values, shape)
    if array.size and array.dtype.kind not in "iu":
        raise InputError(f"{name} must hold whole numbers")
    if array.size and not 0 <= array.min() <= array.max() < limit:
        outside = array[(array < 0) | (array >= limit)][0]
        raise InputError(f"{name} holds index {outside}; indices run from 0 to {limit - 1}")
    return read_only(array.astype(np.int32, order="C"))


def labels(name: str, values: object, length: int) -> Labels:
    return read_only(_shaped(name, values, (length,)).astype(np.str_))


def per_atom(name: str, values: object, n_atoms: int) -> Floats:
    """One number for each atom; a single number stands for all."""
    bare: Any = without_unit(name, values)
    return floats(name, np.full(n_atoms, bare) if np.isscalar(bare) else bare, (n_atoms,))


def whole_number(name: str, value: Any, lowest: int, highest: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise InputError(f"{name} must be a whole number, not {value!r}").about(name) from None
    if not lowest <= number <= highest:
        raise InputError(
            f"{name} must be between {lowest:,} and {highest:,}, not {number:,}"
        ).about(name)
    return number


def suggestion(word: str, choices: Iterable[str]) -> str:
    """' Did you mean ...?' if one of `choices` is close to `word`, else ''."""
    close = difflib.get_close_matches(word, list(choices), n=1)
    return f" Did you mean {close[0]}?" if close else ""


def dot(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    """Dot products along the last axis."""
    return np.einsum("...k,...k->...", a, b)


def sum_rows(index: Ints, rows: Floats, length: int) -> Floats:
    """Add each of `rows` (M, 3) into the row of a (length, 3) array that `index` names."""
    return np.stack([np.bincount(index, column, length) for column in rows.T], 1, dtype=float)


def ragged_range(starts: Ints, counts: Ints) -> Ints:
    """The ranges [start, start + count), one after another."""
    return np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())


def _shaped(name: str, values: object, shape: Shape) -> NDArray[Any]:
    values = without_unit(name, values)
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{name} has rows of different lengths") from None
    if array.size == 0 and shape and shape[0] is None:
        array = array.reshape([length or 0 for length in shape])
    if array.ndim != len(shape) or any(
        wanted not in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
    ):
        expected = str(shape).replace("None", "n")
        raise InputError(f"{name} must have shape {expected}, not {array.shape}")
    return array
