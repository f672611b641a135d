"""The pair potentials, as a textbook writes them.

Each function takes distances r in nm and returns V(r) and F(r)/r, where F = −dV/dr. The force on
atom i is then F/r times the vector from j to i, and stays finite for excluded atoms at r = 0.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from oclnb.errors import InputError
from oclnb.physics.arrays import Flags, Floats
from oclnb.physics.settings import Settings
from oclnb.physics.units import without_unit

Term = tuple[Floats, Floats]  # V and F/r

_NODES = np.arange(6 * 1024 + 1) / 1024  # Beyond 6, erf is 1 in float64.
_ERF_AT_NODES, _GAUSSIAN_AT_NODES = np.vectorize(math.erf)(_NODES), np.exp(-(_NODES**2))


def inverse_power(r: Floats, n: int) -> Term:
    """r⁻ⁿ"""
    inverse = 1 / r
    v = math.prod([inverse] * (n - 1), start=inverse)  # NumPy's power is several times slower.
    return v, n * v * inverse**2


def potential_shift(r: Floats, n: int, cutoff: float) -> Term:
    """r⁻ⁿ, lowered to reach zero at the cut-off."""
    v, f = inverse_power(r, n)
    return v - cutoff**-n, f


def potential_switch(r: Floats, n: int, start: float, cutoff: float) -> Term:
    """r⁻ⁿ times a polynomial that falls smoothly from 1 at `start` to 0 at the cut-off."""
    v, f = inverse_power(r, n)
    width = cutoff - start
    z = np.maximum(r - start, 0) / width
    switch = 1 - z**2 * z * (10 - 15 * z + 6 * z**2)
    slope = -30 * z**2 * (1 - z) ** 2 / width
    return v * switch, f * switch - v * slope / r


def force_switch_constants(n: int, start: float, cutoff: float) -> tuple[float, float, float]:
    """A, B and C, which bring the force, its slope and the potential to zero at the cut-off."""
    width = cutoff - start
    a = -n * ((n + 4) * cutoff - (n + 1) * start) / (cutoff ** (n + 2) * width**2)
    b = n * ((n + 3) * cutoff - (n + 1) * start) / (cutoff ** (n + 2) * width**3)
    return a, b, cutoff**-n - a * width**3 / 3 - b * width**4 / 4


def force_switch(r: Floats, n: int, start: float, cutoff: float) -> Term:
    """r⁻ⁿ with A u² + B u³ added to its force, where u is the distance beyond `start`."""
    v, f = inverse_power(r, n)
    a, b, c = force_switch_constants(n, start, cutoff)
    u = np.maximum(r - start, 0)
    return v - u**2 * u * (a / 3 + b * u / 4) - c, f + u**2 * (a + b * u) / r


def modified_power(r: Floats, n: int, settings: Settings) -> Term:
    """r⁻ⁿ under the settings' van der Waals modifier."""
    match settings.vdw_modifier:
        case "potential-shift":
            return potential_shift(r, n, settings.rvdw)
        case "potential-switch":
            return potential_switch(r, n, settings.rvdw_switch, settings.rvdw)
        case "force-switch":
            return force_switch(r, n, settings.rvdw_switch, settings.rvdw)
    return inverse_power(r, n)


def smooth_dispersion(r: Floats, b: float) -> Term:
    """(1 − g(br))/r⁶ with g(x) = e^(−x²)(1 + x² + x⁴/2): what LJ-Ewald leaves to its grid."""
    y = (b * r) ** 2
    return b**6 * _exponential_tail(y, 3), 6 * b**8 * _exponential_tail(y, 4)


def _exponential_tail(y: Floats, n: int) -> Floats:
    """e⁻ʸ (eʸ less its first n terms) / yⁿ, by a series where the subtraction would cancel."""
    terms = [1 / math.factorial(k) for k in range(n + 16)]
    small = y < 0.5
    safe = np.where(small, 1.0, y)
    tail = (1 - np.exp(-safe) * np.polyval(terms[:n][::-1], safe)) / safe**n
    tail[small] = np.exp(-y[small]) * np.polyval(terms[n:][::-1], y[small])
    return tail


def _erf(x: Floats, gaussian: Floats) -> Floats:
    """erf(x) for x ≥ 0, to the last digit or so. `gaussian` is e^(−x²).

    NumPy has none, and calling Python's for each pair keeps the reference to one core. So this
    integrates from the nearest node, by the trapezoid rule with its end correction. What that
    leaves out is under h⁵/50, or 10⁻¹⁸.
    """
    x = np.fmin(x, _NODES[-1])
    k = (x / _NODES[1] + 0.5).astype(np.intp)
    node, at_node = _NODES.take(k), _GAUSSIAN_AT_NODES.take(k)
    h = x - node
    area = h / 2 * (at_node + gaussian) + h**2 / 6 * (x * gaussian - node * at_node)
    return _ERF_AT_NODES.take(k) + 2 / math.sqrt(math.pi) * area


def smooth_coulomb(r: Floats, beta: float) -> Term:
    """erf(βr)/r: what an Ewald sum leaves to reciprocal space."""
    x = beta * r
    small, peak = x < 0.01, 2 / math.sqrt(math.pi)
    safe, y = np.where(small, 1.0, x), x[small] ** 2
    gaussian = np.exp(-(safe**2))
    v = _erf(safe, gaussian) / safe
    f = (v - peak * gaussian) / safe**2
    v[small] = peak * (1 - y / 3 + y**2 / 10 - y**3 / 42)
    f[small] = peak * (2 / 3 - 2 * y / 5 + y**2 / 7 - y**3 / 27)
    return beta * v, beta**3 * f


def coulomb(r: Floats, included: Flags, settings: Settings) -> Term:
    """Per unit of f qi qj. Excluded pairs lose the 1/r, but keep the long-range correction."""
    v, f = inverse_power(np.where(included, r, np.inf), 1)
    if settings.coulombtype == "ewald":
        smooth_v, smooth_f = smooth_coulomb(r, settings.beta)
        v, f = v - included * settings.ewald_shift - smooth_v, f - smooth_f
    else:
        v, f = v + settings.k_rf * r**2 - settings.c_rf, f - 2 * settings.k_rf
    inside = r < settings.rcoulomb
    return v * inside, f * inside


def lennard_jones(
    r: Floats, included: Flags, c6: Floats, c12: Floats, grid_c6: Floats, settings: Settings
) -> Term:
    """c12/r¹² − c6/r⁶, less the grid's share under LJ-Ewald, which excluded pairs lose too."""
    apart = np.where(included, r, settings.rvdw)
    v12, f12 = modified_power(apart, 12, settings)
    v6, f6 = modified_power(apart, 6, settings)
    v, f = included * (c12 * v12 - c6 * v6), included * (c12 * f12 - c6 * f6)
    if settings.vdwtype == "ewald":
        grid_v, grid_f = smooth_dispersion(r, settings.lj_beta)
        if settings.vdw_modifier == "potential-shift":
            grid_v -= included * smooth_dispersion(np.array([settings.rvdw]), settings.lj_beta)[0]
        v, f = v + grid_c6 * grid_v, f + grid_c6 * grid_f
    inside = r < settings.rvdw
    return v * inside, f * inside


class PairPotential(NamedTuple):
    """One pair's curves, with a value for each distance.

    Attributes:
        v_lj, v_coulomb: the energies, in kJ/mol.
        f_lj, f_coulomb: the forces, in kJ/mol/nm. A positive force repels.
    """

    v_lj: Floats
    v_coulomb: Floats
    f_lj: Floats
    f_coulomb: Floats


def pair_potential(
    r: ArrayLike,
    settings: Settings,
    *,
    qq: float = 0.0,
    c6: float = 0.0,
    c12: float = 0.0,
    grid_c6: float | None = None,
    excluded: bool = False,
) -> PairPotential:
    """V(r) and F(r) of one pair of atoms.

    Args:
        r: distances, in nm.
        settings: the interactions.
        qq: the product of the two charges, in e².
        c6, c12: in kJ/mol nm⁶ and kJ/mol nm¹².
        grid_c6: the c6 of LJ-Ewald's grid. By default it is `c6`.
        excluded: whether the pair keeps only its long-range corrections.
    """
    r, qq, c6, c12 = map(without_unit, ("r", "qq", "c6", "c12"), (r, qq, c6, c12))
    distances = np.asarray(r, dtype=np.float64).ravel()
    if not (np.isfinite(distances) & (distances >= 0 if excluded else distances > 0)).all():
        raise InputError("distances must be positive and finite")
    included, each = np.full(len(distances), not excluded), np.ones_like(distances)
    grid = c6 if grid_c6 is None else without_unit("c6", grid_c6)
    v_lj, f_lj = lennard_jones(distances, included, c6 * each, c12 * each, grid * each, settings)
    v, f = settings.coulomb_factor * qq * np.array(coulomb(distances, included, settings))
    curves = (v_lj, v, f_lj * distances, f * distances)
    return PairPotential(*(curve.reshape(np.shape(r)) for curve in curves))
