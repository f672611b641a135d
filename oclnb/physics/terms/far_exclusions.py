"""Excluded pairs beyond the cut-off, whose share of an Ewald sum no short-range kernel takes back.

GROMACS has no such term, and grompp stops at a system that would need it.
"""

from __future__ import annotations

import numpy as np

from oclnb.physics.arrays import Floats, dot, sum_rows
from oclnb.physics.box import minimum_image
from oclnb.physics.pairs import OneFourPairs
from oclnb.physics.settings import Settings
from oclnb.physics.system import System
from oclnb.physics.terms.contribution import Contribution
from oclnb.physics.terms.potentials import smooth_coulomb, smooth_dispersion
from oclnb.physics.terms.short_range import lj_grid_c6

ROWS = ("LJ excl.", "Coul. excl.")
# In float32 a kernel may find a pair beyond the cut-off that is just within it.
_MARGIN = 1 - 1e-6


def has_far_exclusions(system: System, settings: Settings) -> bool:
    """Whether an excluded pair is further apart than the cut-off of an Ewald sum."""
    if "ewald" not in (settings.coulombtype, settings.vdwtype):
        return False
    cutoff = settings.rvdw if settings.vdwtype == "ewald" else settings.rcoulomb
    vectors = _separations(system, settings)
    return bool(dot(vectors, vectors).max(initial=0.0) >= (_MARGIN * cutoff) ** 2)


def excluded_pairs(system: System, settings: Settings) -> OneFourPairs:
    """Every excluded pair, with the charges and the c6 that the reciprocal sums give it."""
    first, second = system.types[system.exclusions.T]
    on_grid = lj_grid_c6(system, settings)[first, second]
    c6 = on_grid if settings.vdwtype == "ewald" else np.zeros(())
    return OneFourPairs(
        system.exclusions, c6, fudge_qq=np.array(settings.coulombtype == "ewald", float)
    )


def reference_far_exclusions(system: System, settings: Settings) -> Contribution:
    """The correction in float64. Forces on virtual sites are left on the sites."""
    pairs, vectors = excluded_pairs(system, settings), _separations(system, settings)
    r = np.sqrt(dot(vectors, vectors))
    qq = settings.coulomb_factor * pairs.charge_products(system.charges) * (r >= settings.rcoulomb)
    coulomb, coulomb_force = -qq * np.array(smooth_coulomb(r, settings.beta))
    lj, lj_force = (
        pairs.c6 * (r >= settings.rvdw) * np.array(smooth_dispersion(r, settings.lj_beta))
    )
    on_i, (i, j) = (coulomb_force + lj_force)[:, None] * vectors, pairs.atoms.T
    forces = sum_rows(i, on_i, system.n_atoms) - sum_rows(j, on_i, system.n_atoms)
    energies = dict(zip(ROWS, (float(lj.sum()), float(coulomb.sum())), strict=True))
    return Contribution(energies, forces, -0.5 * on_i.T @ vectors)


def _separations(system: System, settings: Settings) -> Floats:
    first, second = system.positions[system.exclusions.T]
    return minimum_image(first - second, settings.box_for(system))
