"""A table of energies as cubic pieces of equal width, which the reference and the kernels share."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from oclnb.errors import InputError
from oclnb.physics.arrays import Flags, Floats, floats, read_only

MAX_POINTS = 100_000  # of one curve
MAX_PIECES = 4_000_000  # of all curves; a float32 counts them exactly
_MOST_RESAMPLED = 16_384


@dataclass(frozen=True, eq=False)
class Spline:
    """Curves from `start` to `end`, in nm.

    Attributes:
        pieces: (curves, n, 4), the coefficients of t⁰ to t³, with t from 0 to 1 across a piece.
            The first piece lies before `start`, and goes on as a straight line to r = 0.
    """

    start: float
    end: float
    pieces: Floats

    @classmethod
    def through(cls, r: Floats, energies: Floats, forces: Floats | None) -> Spline:
        """Without forces, the natural cubic spline. `energies` and `forces` are (curves, n)."""
        slopes = _natural_slopes(r, energies) if forces is None else -forces
        span, gaps = r[-1] - r[0], np.diff(r)
        count = len(gaps)
        if np.ptp(gaps) > 1e-6 * gaps.min():
            count = max(min(math.ceil(8 * span / gaps.min()), _MOST_RESAMPLED), count)
        if count * len(energies) > MAX_PIECES:
            raise InputError(f"the table's curves may have {MAX_PIECES:,} even steps in all")
        even = np.linspace(r[0], r[-1], count + 1)
        piece = np.clip(r.searchsorted(even, "right") - 1, 0, len(gaps) - 1)
        cubics, t = _cubics(energies, slopes, gaps)[:, piece], (even - r[piece]) / gaps[piece]
        energies, slopes = _polynomial(cubics, t, 0), _polynomial(cubics, t, 1) / gaps[piece]
        pieces = _cubics(energies, slopes, span / count)
        line = np.zeros_like(pieces[:, :1])
        line[..., 0], line[..., 1] = pieces[:, :1, 0] - pieces[:, :1, 1], pieces[:, :1, 1]
        return cls(float(r[0]), float(r[-1]), read_only(np.concatenate([line, pieces], axis=1)))

    @property
    def per_step(self) -> float:
        return (self.pieces.shape[1] - 1) / (self.end - self.start)

    @functools.cached_property
    def is_flat_zero(self) -> Flags:
        return ~self.pieces.any(axis=(1, 2))

    def derivative(self, order: int, r: Floats, curve: Floats) -> Floats:
        place = (r - self.start) * self.per_step + 1
        piece = np.clip(np.floor(place), 0, self.pieces.shape[1] - 1).astype(int)
        cubics = self.pieces[curve.astype(int), piece]
        return _polynomial(cubics, place - piece, order) * self.per_step**order


def checked_table(
    r: ArrayLike, energy: ArrayLike, force: ArrayLike | None
) -> tuple[Spline, Floats]:
    """The spline, and the number of its curve: one for all pairs, or (T, T) for pairs of types."""
    distances = floats("r", r, (None,))
    if not 3 <= len(distances) <= MAX_POINTS:
        raise InputError(f"a table needs 3 to {MAX_POINTS:,} distances, not {len(distances):,}")
    if distances[0] < 0 or (np.diff(distances) <= 0).any():
        raise InputError("the distances of a table must rise, and none may be negative")
    size = np.asarray(energy, dtype=object).shape[:-1][:1]
    energies = _curves("energy", energy, (*size, *size, len(distances)))
    forces = None if force is None else _curves("force", force, (*size, *size, len(distances)))
    if forces is not None and np.vdot(np.diff(energies), forces[:, 1:] + forces[:, :-1]) > 0:
        raise InputError("the table's force has the sign of dV/dr; it must be −dV/dr")
    numbers = np.zeros(size * 2)
    if size:
        upper = np.triu_indices(*size)
        numbers[upper] = numbers.T[upper] = np.arange(len(energies))
    return Spline.through(distances, energies, forces), read_only(numbers)


def _curves(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """One row for each pair of types i ≤ j."""
    array = floats(name, values, shape)
    if array.ndim == 1:
        return array[None]
    if not np.allclose(array, array.swapaxes(0, 1), rtol=1e-12, atol=0):
        raise InputError(f"{name} must be symmetric in the two types")
    return array[np.triu_indices(len(array))]


def _cubics(values: Floats, slopes: Floats, widths: Floats | float) -> Floats:
    """The cubics that have these values and slopes at both of their ends."""
    rise, first, last = np.diff(values), slopes[:, :-1] * widths, slopes[:, 1:] * widths
    return np.stack(
        [values[:, :-1], first, 3 * rise - 2 * first - last, first + last - 2 * rise], -1
    )


def _polynomial(cubics: Floats, t: Floats, order: int) -> Floats:
    coefficients = np.polynomial.polynomial.polyder(np.moveaxis(cubics, -1, 0), order)
    return np.asarray(np.polynomial.polynomial.polyval(t, coefficients, tensor=False), np.float64)


def _natural_slopes(r: Floats, values: Floats) -> Floats:
    """The slopes that make the curvature continuous, and 0 at both ends: a tridiagonal system."""
    links = 1 / np.diff(r)
    pulls = np.pad(3 * np.diff(values).T * links[:, None] ** 2, ((1, 1), (0, 0)))
    right = pulls[:-1] + pulls[1:]
    diagonal = 2 * (np.pad(links, (1, 0)) + np.pad(links, (0, 1)))
    for n, link in enumerate(links):
        diagonal[n + 1] -= link**2 / diagonal[n]
        right[n + 1] -= link / diagonal[n] * right[n]
    right[-1] /= diagonal[-1]
    for n in reversed(range(len(links))):
        right[n] = (right[n] - links[n] * right[n + 1]) / diagonal[n]
    return right.T
