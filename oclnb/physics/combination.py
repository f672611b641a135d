"""Combination rules: tables of c6 and c12 for every two atom types."""

from __future__ import annotations

import numpy as np

from oclnb.physics.arrays import Floats

Tables = tuple[Floats, Floats]


def from_sigma_epsilon(sigma: Floats, epsilon: Floats) -> Tables:
    """c6 = 4εσ⁶ and c12 = 4εσ¹². As in GROMACS, a negative σ leaves only the repulsion."""
    return np.where(sigma < 0, 0.0, 4 * epsilon * sigma**6), 4 * epsilon * sigma**12


def to_sigma_epsilon(c6: Floats, c12: Floats) -> Tables:
    """The inverse, with σ = ε = 0 where either coefficient is missing."""
    both = (c6 > 0) & (c12 > 0)
    c6, c12 = np.where(both, c6, 1.0), np.where(both, c12, 1.0)
    return both * (c12 / c6) ** (1 / 6), both * c6**2 / (4 * c12)


def geometric_mean(values: Floats) -> Floats:
    return np.sqrt(np.abs(np.outer(values, values)))


def geometric_c6_c12(c6: Floats, c12: Floats) -> Tables:
    """GROMACS's rule 1."""
    return geometric_mean(c6), geometric_mean(c12)


def lorentz_berthelot(sigma: Floats, epsilon: Floats) -> Tables:
    """GROMACS's rule 2: arithmetic σ, geometric ε."""
    mean = np.add.outer(np.abs(sigma), np.abs(sigma)) / 2
    return from_sigma_epsilon(mean * _pair_signs(sigma), geometric_mean(epsilon))


def geometric(sigma: Floats, epsilon: Floats) -> Tables:
    """GROMACS's rule 3: geometric σ and ε."""
    return from_sigma_epsilon(geometric_mean(sigma) * _pair_signs(sigma), geometric_mean(epsilon))


def buckingham(a: Floats, b: Floats, c: Floats) -> Floats:
    """(3, T, T) by GROMACS's rule: geometric A and C, and a harmonic B that is 0 if either is."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):  # NaN is refused later.
        harmonic = 2 / np.add.outer(1 / b, 1 / b)
        return np.array([np.sqrt(np.outer(a, a)), harmonic, np.sqrt(np.outer(c, c))])


def _pair_signs(sigma: Floats) -> Floats:
    return np.where(np.logical_or.outer(sigma < 0, sigma < 0), -1.0, 1.0)
