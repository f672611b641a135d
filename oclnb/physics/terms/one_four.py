"""The float64 reference for 1-4 pairs: plain Coulomb and Lennard-Jones, with no cut-off."""

from __future__ import annotations

from typing import NamedTuple

from oclnb.physics.arrays import Floats, sum_rows
from oclnb.physics.pairs import OneFourPairs
from oclnb.physics.settings import Settings
from oclnb.physics.system import System
from oclnb.physics.terms.short_range import listed_interactions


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
    return reference_listed(system, settings or Settings(), system.pairs)


def reference_listed(system: System, settings: Settings, listed: OneFourPairs) -> OneFourEnergies:
    """`reference_pairs` for any list of pairs."""
    (i, j, vectors, _), lj, coulomb, *over_r = listed_interactions(system, settings, listed)
    on_i = (over_r[0] + over_r[1])[:, None] * vectors
    forces = sum_rows(i, on_i, system.n_atoms) - sum_rows(j, on_i, system.n_atoms)
    return OneFourEnergies(lj, coulomb, forces, -0.5 * on_i.T @ vectors)
