"""A table of energies as cubic pieces of equal width, which the reference and the kernels share."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import numpy as np

from oclnb.errors import InputError
from oclnb.physics.arrays import Flags, Floats, Ints, read_only

MAX_PIECES = 4_000_000  # of all curves; a float32 counts them exactly
_MOST_RESAMPLED = 16_384


@dataclass(frozen=True, eq=False)
class Spline:
    """Curves from `start` to `end`, in nm.

    Attributes:
        pieces: (curves, n, 4), the coefficients of t⁰ to t³, with t from 0 to 1 across a piece.
            The first piece lies before any curve begins, and goes on as a straight line to r = 0.
        first: (curves,), the first piece of each that a pair of atoms may reach. It lies just
            before the table's first row, so that rounding cannot put a pair at that row outside.
    """

    start: float
    end: float
    pieces: Floats
    first: Ints

    @classmethod
    def through(cls, r: Floats, energies: Floats, forces: Floats | None, begins: Floats) -> Spline:
        """Without forces, the natural cubic spline.

        Args:
            energies, forces: (curves, n).
            begins: (curves,), the distance from which each has values.
        """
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
        line, step = np.zeros_like(pieces[:, :2]), span / count
        value, rise = pieces[:, :1, 0], pieces[:, :1, 1]
        line[..., 0], line[..., 1] = value - rise * np.array([2, 1]), rise
        first = np.maximum(np.floor((begins - r[0]) / step + 1e-6).astype(int) + 1, 0)
        pieces = read_only(np.concatenate([line, pieces], axis=1))
        return cls(float(r[0] - step), float(r[-1]), pieces, read_only(first))

    @property
    def per_step(self) -> float:
        return (self.pieces.shape[1] - 1) / (self.end - self.start)

    @functools.cached_property
    def is_flat_zero(self) -> Flags:
        return ~self.pieces.any(axis=(1, 2))

    @property
    def begins(self) -> Floats:
        """For each curve, the distance below which it has no values, in nm."""
        return np.where(self.first > 0, self.start + (self.first - 1) / self.per_step, 0.0)

    def derivative(self, order: int, r: Floats, curve: Floats) -> Floats:
        place = (r - self.start) * self.per_step + 1
        piece = np.clip(np.floor(place), 0, self.pieces.shape[1] - 1).astype(int)
        cubics = self.pieces[curve.astype(int), piece]
        return _polynomial(cubics, place - piece, order) * self.per_step**order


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
