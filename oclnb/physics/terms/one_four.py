"""The float64 reference for 1-4 pairs: plain Coulomb and Lennard-Jones, with no cut-off."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oclnb.physics.arrays import Floats, dot, sum_rows
from oclnb.physics.box import minimum_image
from oclnb.physics.neighbours import Pairs
from oclnb.physics.settings import Settings
from oclnb.physics.system import System
from oclnb.physics.terms.short_range import OVERLAP_DISTANCE, OverlapError


class OneFourEnergies(NamedTuple):
    """GROMACS's "LJ-14" and "Coulomb-14", pair by pair.

    Attributes:
        lj, coulomb: (M,) in kJ/mol, in the order of `system.pairs`.
        forces: (N, 3) in kJ/mol/nm. Those on virtual sites are left on the sites.
        virial: (3, 3) in kJ/mol, −½ Σ r ⊗ F.
    """

    lj: Floats
    coulomb: Floats
    forces: Floats
    virial: Floats


def reference_pairs(system: System, settings: Settings | None = None) -> OneFourEnergies:
    """The energies, forces and virial of a system's 1-4 pairs, in float64.

    Args:
        system: the atoms, with their `pairs`.
        settings: only `epsilon_r` and `pbc` matter. None stands for `Settings()`.

    Raises:
        OverlapError: the two atoms of a pair are in the same place.
    """
    settings, pairs = settings or Settings(), system.pairs
    i, j, vectors, r = separations(system, settings)
    dispersion, repulsion = pairs.c6 / r**6, pairs.c12 / r**12
    coulomb = settings.coulomb_factor * pairs.charge_products(system.charges) / r
    on_i = ((12 * repulsion - 6 * dispersion + coulomb) / r**2)[:, None] * vectors
    forces = sum_rows(i, on_i, system.n_atoms) - sum_rows(j, on_i, system.n_atoms)
    return OneFourEnergies(repulsion - dispersion, coulomb, forces, -0.5 * on_i.T @ vectors)


def separations(system: System, settings: Settings) -> Pairs:
    """Each 1-4 pair with the vector from its second atom to its first. Overlaps are refused."""
    system.pairs.check()
    i, j = system.pairs.atoms.T
    box = system.box if settings.pbc == "xyz" else None
    vectors = minimum_image(system.positions[i] - system.positions[j], box)
    distances = np.sqrt(dot(vectors, vectors))
    for k in np.flatnonzero(distances < OVERLAP_DISTANCE):
        error = OverlapError(
            f"{system.atom_label(i[k])} and {system.atom_label(j[k])} overlap: they are a 1-4 pair "
            f"{distances[k]:.2g} nm apart. Move one of them. Atoms are counted from 0."
        )
        error.atoms = tuple(sorted((int(i[k]), int(j[k]))))
        raise error
    return Pairs(i, j, vectors, distances)
