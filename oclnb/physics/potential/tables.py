"""Checks a user's table of energies and forces, and turns it into a spline."""

from __future__ import annotations

import io
import os

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from oclnb import storage
from oclnb.errors import InputError
from oclnb.physics.arrays import Flags, Floats, floats, read_only
from oclnb.physics.potential.spline import Spline
from oclnb.physics.units import without_unit

MAX_POINTS = 100_000  # of one curve
MAX_BYTES = 64 * 10**6
_LARGEST = 1e30  # Of an energy or a force. The spline's sums and F/r still fit in float32.
_FORCE_TOLERANCE = 0.02  # Beyond what the table's own steps and rounding explain.


def checked_table(
    r: ArrayLike, energy: ArrayLike, force: ArrayLike | None
) -> tuple[Spline, Floats]:
    """The spline, and the number of its curve: one for all pairs, or (T, T) for pairs of types."""
    distances, energy = _distances(r), without_unit("energy", energy)
    size = np.asarray(energy, dtype=object).shape[:-1][:1]
    energies = _curves("energy", energy, (*size, *size, len(distances)))
    forces = None if force is None else _curves("force", force, (*size, *size, len(distances)))
    numbers = np.zeros(size * 2)
    if size:
        upper = np.triu_indices(*size)
        numbers[upper] = numbers.T[upper] = np.arange(len(energies))
    return _spline(distances, energies, forces), read_only(numbers)


def read_xvg(path: str | os.PathLike[str]) -> tuple[Spline, Floats | None]:
    """As `checked_table`. GROMACS's seven columns give the curves of c6 and c12, and None."""
    rows = _rows(path)
    try:
        if len(rows[0]) != 7:
            return checked_table(rows[:, 0], rows[:, 1], rows[:, 2] if len(rows[0]) == 3 else None)
        r, columns = _distances(rows[:, 0]), floats("the table", rows, (None, 7)).T
        coulomb = columns[1]
        if not np.allclose((coulomb * r)[coulomb != 0], 1, rtol=1e-3):
            raise InputError(
                "the second column is not 1/r, and Coulomb from a table is not supported"
            )
        return _spline(r, columns[[3, 5]], columns[[4, 6]]), None
    except InputError as error:
        raise InputError(error.reason, path) from None


def _rows(path: str | os.PathLike[str]) -> Floats:
    rows: list[list[float]] = []
    text = storage.open_text(io.BytesIO(storage.read_bytes(path, MAX_BYTES)))
    for number, line in enumerate(text, 1):
        words = line.partition("#")[0].split()
        if not words or words[0][0] in "@&":
            continue
        counts = (len(rows[0]),) if rows else (2, 3, 7)
        if len(words) not in counts:
            wanted = " or ".join(map(str, counts))
            raise InputError(f"expected {wanted} columns, not {len(words)}", path, number)
        try:
            rows.append([float(word) for word in words])
        except ValueError:
            raise InputError(f"expected numbers, not {line.strip()!r}", path, number) from None
    if not rows:
        raise InputError("has no rows of numbers", path)
    return np.array(rows)


def _distances(r: ArrayLike) -> Floats:
    distances = floats("r", r, (None,))
    if not 3 <= len(distances) <= MAX_POINTS:
        raise InputError(f"a table needs 3 to {MAX_POINTS:,} distances, not {len(distances):,}")
    if distances[0] < 0 or (np.diff(distances) <= 0).any():
        raise InputError("the distances of a table must rise, and none may be negative")
    return distances


def _curves(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """One row for each pair of types i ≤ j."""
    array = floats(name, values, shape)
    if array.ndim == 1:
        return array[None]
    if not np.allclose(array, array.swapaxes(0, 1), rtol=1e-12, atol=0):
        raise InputError(f"{name} must be symmetric in the two types")
    return array[np.triu_indices(len(array))]


def _spline(r: Floats, energies: Floats, forces: Floats | None) -> Spline:
    """The rows before a curve's first real one are replaced by a straight line."""
    energies, forces = energies.copy(), None if forces is None else forces.copy()
    begins = np.empty(len(energies))
    for n, energy in enumerate(energies):
        force = None if forces is None else forces[n]
        first = _first_row(energy, force)
        steepness = (energy[first] - energy[first + 1]) / (r[first + 1] - r[first])
        if force is not None:
            _check_forces(r[first:], energy[first:], force[first:])
            force[:first] = steepness = force[first]
        energy[:first] = energy[first] + steepness * (r[first] - r[:first])
        begins[n] = r[first] if energy.any() else -r[-1]  # A curve of zeros holds everywhere.
    return Spline.through(r, energies, forces, begins)


def _first_row(energy: Floats, force: Floats | None) -> int:
    """Past GROMACS's zeros in place of a steep core, and past rows that float32 cannot hold."""
    first, size = int((energy != 0).argmax()), np.abs(energy)
    is_core = first + 2 < len(size) and size[first] > size[first + 1] > size[first + 2]
    too_large = np.flatnonzero(np.maximum(size, 0 if force is None else np.abs(force)) > _LARGEST)
    first = max(first if is_core else 0, int(too_large.max(initial=-1)) + 1)
    if first > len(size) - 3:
        raise InputError(f"the table holds numbers above {_LARGEST:g}, which is the limit")
    return first


def _check_forces(r: Floats, energy: Floats, force: Floats) -> None:
    expected, leeway = -np.gradient(energy, r), _leeway(r, energy)

    def are_wrong(given: Floats) -> Flags:
        """But for the first and the last row, which have a neighbour on one side only."""
        return (np.abs(given - expected) > leeway + _FORCE_TOLERANCE * np.abs(expected))[1:-1]

    if not (wrong := are_wrong(force)).any():
        return
    if not are_wrong(-force).any():
        raise InputError("the table's force has the sign of dV/dr; it must be −dV/dr")
    n = 1 + int(wrong.argmax())
    raise InputError(
        f"the table's forces disagree with its energies in {wrong.sum():,} of {len(r):,} rows. At "
        f"{r[n]:g} nm the force is {force[n]:.5g} kJ/mol/nm, but the energies give "
        f"{expected[n] + 0:.5g}. Look at the units, or leave the forces out to have them derived."
    )


def _leeway(r: Floats, energy: Floats) -> Floats:
    """How far the slope between a row's neighbours may be from the true one at that row.

    For a smooth curve the error is a sixth of the slopes' second difference. A kink or a jump shows
    in that difference too. Rounded energies add their last digit over the step.
    """
    slopes = np.diff(energy) / np.diff(r)
    bends = np.abs(np.diff(np.pad(slopes, 3, "edge"), 2))
    steps = np.abs(np.diff(energy, 2))
    steps = steps[steps > 1e-12 * np.abs(energy[1:-1])]
    last_digit = (steps.min() if len(steps) else 0.0) + 1e-5 * np.abs(energy)
    rounding = last_digit / np.gradient(r) + 1e-3 * np.median(np.abs(slopes))
    return sliding_window_view(bends, 4).max(axis=1) + rounding
