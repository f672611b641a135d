"""Smooth particle-mesh Ewald in float64: GROMACS's "Coul. recip." and "LJ recip." on its grid."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from oclnb.errors import InputError, UnsupportedError
from oclnb.physics.arrays import Floats, Ints, whole_number
from oclnb.physics.box import as_box
from oclnb.physics.settings import Settings
from oclnb.physics.system import System
from oclnb.physics.terms.ewald import Reciprocal
from oclnb.physics.terms.short_range import lj_grid_c6
from oclnb.physics.terms.slab import is_slab, reference_slab

Grid = tuple[int, int, int]

LOWEST_ORDER, HIGHEST_ORDER = 3, 12
MAX_GRID_EDGE, MAX_GRID_POINTS = 16_384, 2**28
# The numbers of points that grompp chooses from. Larger ones are the second row times a power of 2.
_SMALL_SIZES = (6, 8, 10, 12, 14, 16, 20, 24, 25, 28, 32, 36, 40, 42, 44)
_BASE_SIZES = (48, 50, 52, 54, 56, 60, 64, 70, 72, 75, 80, 81, 84)
_POINTS_PER_BATCH = 2_000_000
_NEGLIGIBLE = 1e-10  # A grid that has this share of the dispersion is left out.


def pme_grid(box: Floats | None, settings: Settings) -> Grid:
    """The points of PME's grid along the three box vectors, as grompp chooses them.

    Args:
        box: in nm, as one edge, three edges or three vectors.
        settings: `fourier_nx`, `fourier_ny` and `fourier_nz` hold where they are set. The others
            follow from `fourierspacing` and `pme_order`.

    Example:
        oclnb.physics.pme_grid(9.3, oclnb.Settings(fourierspacing=0.12))  # (80, 80, 80)
    """
    if (cell := as_box(box)) is None:
        raise InputError("Ewald sums need a periodic box")
    given = settings.fourier_nx, settings.fourier_ny, settings.fourier_nz
    if not all(given) and not settings.fourierspacing:
        raise InputError("fourierspacing is 0, so fourier-nx, -ny and -nz must all be set")
    fewest = _fewest_points(settings.pme_order)
    a, b, c = (
        points or _next_size(max(_points_along(float(length), settings.fourierspacing), fewest))
        for points, length in zip(given, np.linalg.norm(cell, axis=1), strict=True)
    )
    return a, b, c


def _points_along(length: float, spacing: float) -> int:
    if length > spacing * MAX_GRID_EDGE:
        raise UnsupportedError(
            f"fourierspacing = {spacing:g} nm needs more than {MAX_GRID_EDGE:,} points along a box "
            f"vector of {length:g} nm, which is the limit"
        )
    return int(length / spacing + 0.999)


def _fewest_points(order: int) -> int:
    return 2 * (order - 1)


def _next_size(least: int) -> int:
    if least <= _SMALL_SIZES[-1]:
        return min(size for size in _SMALL_SIZES if size >= least)
    factor = 1
    while factor * _BASE_SIZES[-1] < least:
        factor *= 2
    sizes = (factor * size for size in _BASE_SIZES)
    return min(size for size in sizes if size >= least and size % 4 == 0 and size != 140)


def checked_mesh(grid: Sequence[int], order: int) -> tuple[Grid, int]:
    """The grid and the order as plain numbers. What grompp would refuse is refused."""
    order = whole_number("pme-order", order, LOWEST_ORDER, HIGHEST_ORDER)
    if np.shape(grid) != (3,):
        raise InputError(f"PME's grid must be three numbers of points, not {grid!r}")
    a, b, c = (
        whole_number(f"fourier-n{axis}, with pme-order {order},", points, *limits)
        for axis, points in zip("xyz", grid, strict=True)
        for limits in [(_fewest_points(order), MAX_GRID_EDGE)]
    )
    if a * b * c > MAX_GRID_POINTS:
        raise UnsupportedError(
            f"PME's grid of {a} × {b} × {c} has more than {MAX_GRID_POINTS:,} points, which is the "
            "limit. Use a wider fourierspacing."
        )
    return (a, b, c), order


@dataclass(frozen=True, eq=False, repr=False)
class MeshSum:
    """What PME sums: Coulomb's reciprocal part, or one of the parts of dispersion's.

    A wave m, in 1/nm, has the energy ½ `strength` |S(m)|² f(x) / V. Here S is the structure factor
    of the `charges`, x = (π m / β)², and f is `influence`. A `sign` of −1 negates it all.
    """

    charges: Floats
    beta: float
    dispersion: bool
    sign: float = 1.0

    @classmethod
    def of_charges(cls, system: System, settings: Settings) -> MeshSum:
        """Coulomb's reciprocal part."""
        return cls(math.sqrt(settings.coulomb_factor) * system.charges, settings.beta, False)

    @classmethod
    def all_of(cls, system: System, settings: Settings, *, dispersion: bool) -> list[MeshSum]:
        """Those that add up to "Coul. recip." or "LJ recip.". Each needs a grid of its own."""
        check_method(settings, dispersion=dispersion)
        if not dispersion:
            return [cls.of_charges(system, settings)]
        if settings.lj_pme_comb_rule == "geometric":
            return [cls(np.sqrt(np.abs(np.diag(system.c6)))[system.types], settings.lj_beta, True)]
        # A grid sums products of one number for each atom. The table is a sum of such products,
        # one for each eigenvector: no more than the types, nor than the 7 powers in (σi + σj)⁶.
        values, vectors = np.linalg.eigh(lj_grid_c6(system, settings))
        sizes = np.abs(values)
        kept = np.flatnonzero(sizes > _NEGLIGIBLE * sizes.max()) if sizes.any() else [0]
        weights = np.sqrt(sizes) * vectors
        return [
            cls(weights[system.types, k], settings.lj_beta, True, math.copysign(1, values[k]))
            for k in kept
        ]

    @property
    def strength(self) -> float:
        size = -(math.pi**1.5) * self.beta**3 / 3 if self.dispersion else math.pi / self.beta**2
        return self.sign * size

    def influence(self, x: Floats) -> tuple[Floats, Floats]:
        """f(x) and its derivative, for x above 0."""
        gaussian = np.exp(-x)
        if not self.dispersion:
            return gaussian / x, -gaussian / x * (1 + 1 / x)
        excess = np.sqrt(math.pi * x) * np.vectorize(math.erfc)(np.sqrt(x)) - gaussian
        return gaussian + 2 * x * excess, 3 * excess

    def uniform_energy(self, volume: float) -> float:
        """That of the wave m = 0, in kJ/mol. For Coulomb it is the neutralising background's."""
        sign = 1 if self.dispersion else -1
        return sign * self.strength * float(self.charges.sum()) ** 2 / (2 * volume)


def check_method(settings: Settings, *, dispersion: bool) -> None:
    """Refuse settings that have no such sum, or that ask for one that PME does not give."""
    option = "vdwtype" if dispersion else "coulombtype"
    if getattr(settings, option) != "ewald":
        raise InputError(f"PME needs {option} = pme, not {getattr(settings, option)}")
    if settings.coulombtype == "ewald" and settings.ewald_method == "p3m-ad":
        raise UnsupportedError(
            "coulombtype = P3M-AD: its influence function is not supported. "
            "Use coulombtype = PME, or ask for the exact reciprocal sum."
        )
    if not dispersion:
        is_slab(settings)  # Refuses any other dipole term.


def splines(past: Floats, order: int) -> tuple[Floats, Floats]:
    """The B-spline weights of `order` grid points, and their slopes, along a new last axis.

    Args:
        past: how far each atom is past its first point, from 0 to 1.
    """
    past = past[..., None]
    weights = slopes = np.ones_like(past)
    for n in range(2, order + 1):
        k, zero = np.arange(n), np.zeros_like(past)
        before, here = np.concatenate([zero, weights], -1), np.concatenate([weights, zero], -1)
        weights = ((past + n - 1 - k) * before + (k + 1 - past) * here) / (n - 1)
        slopes = before - here
    return weights, slopes


def spline_moduli(points: int, order: int) -> Floats:
    """By what factor the splines weaken the squared amplitude of each wave along one axis."""
    moduli = np.abs(np.fft.fft(splines(np.zeros(()), order)[0], points)) ** 2
    if order % 2 == 1 and points % 2 == 0:
        # The shortest wave's modulus is zero. GROMACS takes that of its neighbours instead.
        moduli[points // 2] = moduli[points // 2 - 1]
    return moduli


def wave_numbers(grid: Grid) -> tuple[Floats, Floats, Floats]:
    """The periods of each wave along a, b and c. Along c only those from 0 upwards are kept.

    In a skewed box it matters which sign the shortest wave gets. These are GROMACS's choices.
    """
    a, b = ((np.arange(points) + points // 2) % points - points // 2 for points in grid[:2])
    return a.astype(float), b.astype(float), np.arange(grid[2] // 2 + 1.0)


def wave_copies(points: int) -> Floats:
    """For each kept wave along c: 2 if it stands for its mirror image too, and otherwise 1."""
    kept = np.arange(points // 2 + 1)
    return np.where((kept == 0) | (2 * kept == points), 1.0, 2.0)


def reference_pme(system: System, settings: Settings, *, dispersion: bool = False) -> Reciprocal:
    """PME in float64, on the grid and with the order of `settings`.

    Args:
        system: the atoms, in a box.
        settings: must ask for PME.
        dispersion: True gives "LJ recip." in place of "Coul. recip.".
    """
    sums, box = MeshSum.all_of(system, settings, dispersion=dispersion), settings.box_for(system)
    grid, order = checked_mesh(pme_grid(box, settings), settings.pme_order)
    assert box is not None
    parts = [_on_grid(what, system.positions, box, grid, order) for what in sums]
    if not dispersion:
        parts.append(reference_slab(system, settings))
    energy, forces, virial = (np.sum(each, axis=0) for each in zip(*parts, strict=True))
    forces, from_sites = system.virtual_sites.spread_with_virial(system.positions, forces)
    return Reciprocal(float(energy), forces, virial + from_sites)


def _on_grid(
    what: MeshSum, positions: Floats, box: Floats, grid: Grid, order: int
) -> tuple[float, Floats, Floats]:
    """The energy, the forces and the virial of one sum."""
    per_nm = np.linalg.inv(box) * grid
    scaled = positions @ per_nm

    charges = np.zeros(math.prod(grid))
    for atoms, points, weights, _ in _stencils(scaled, grid, order):
        shares = np.einsum("n,ni,nj,nk->nijk", what.charges[atoms], *weights)
        charges += np.bincount(points.ravel(), shares.ravel(), len(charges))
    potentials, energy, virial = _solve(charges.reshape(grid), box, order, what)

    slope = np.empty_like(scaled)
    for atoms, points, weights, slopes in _stencils(scaled, grid, order):
        near = potentials.ravel()[points]
        for axis in range(3):
            factors = [slopes[each] if each == axis else weights[each] for each in range(3)]
            slope[atoms, axis] = np.einsum("nijk,ni,nj,nk->n", near, *factors, optimize=True)
    return energy, -what.charges[:, None] * slope @ per_nm.T, virial


def _stencils(
    scaled: Floats, grid: Grid, order: int
) -> Iterator[tuple[slice, Ints, Floats, Floats]]:
    """For each batch of atoms: the points that they touch, and the splines along each axis."""
    step = _POINTS_PER_BATCH // order**3
    for atoms in (slice(start, start + step) for start in range(0, len(scaled), step)):
        first = np.floor(scaled[atoms].T)
        a, b, c = (first.astype(int)[..., None] + np.arange(order)) % np.reshape(grid, (3, 1, 1))
        points = (a[:, :, None, None] * grid[1] + b[:, None, :, None]) * grid[2] + c[:, None, None]
        yield atoms, points, *splines(scaled[atoms].T - first, order)


def _solve(charges: Floats, box: Floats, order: int, what: MeshSum) -> tuple[Floats, float, Floats]:
    """The potential on the grid, the energy and the virial."""
    a, b, c = charges.shape
    volume = float(np.diag(box).prod())
    numbers = np.stack(np.meshgrid(*wave_numbers((a, b, c)), indexing="ij"), axis=-1)
    waves = numbers @ np.linalg.inv(box).T * (math.pi / what.beta)
    x = (waves**2).sum(axis=-1)
    blur_a, blur_b, blur_c = (spline_moduli(points, order) for points in (a, b, c))
    blur = blur_a[:, None, None] * blur_b[:, None] * blur_c[: c // 2 + 1]
    factors = what.strength / volume / blur
    x[0, 0, 0], factors[0, 0, 0] = 1.0, 0.0  # This wave is in `uniform_energy`.
    value, slope = what.influence(x)

    amplitudes = np.fft.rfftn(charges)
    powers = factors * np.abs(amplitudes) ** 2 * wave_copies(c) / 2
    energy = float((powers * value).sum()) + what.uniform_energy(volume)
    waves = waves.reshape(-1, 3)
    virial = -((powers * slope).ravel() * waves.T) @ waves - energy / 2 * np.eye(3)
    potentials = np.fft.irfftn(factors * value * amplitudes, (a, b, c), (0, 1, 2), norm="forward")
    return potentials, energy, virial
