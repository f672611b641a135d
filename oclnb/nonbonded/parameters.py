"""Charges, Lennard-Jones parameters and exclusions, in the form that the kernels read."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oclnb.physics import Settings, System, combination
from oclnb.physics.arrays import Flags, Floats
from oclnb.physics.terms.short_range import lj_grid_c6

# A rule is exact if it gives every entry of the table as closely as float32 could store it.
_RULE_TOLERANCE = 1e-7
_BITS_OF_A_FORCE = 28
_WEAK_FORCE = 0.01  # kJ/mol/nm


def exact_rules(system: System) -> list[str]:
    """The functions in interactions.clh that give this system's c6 and c12, cheapest first."""
    c6, c12 = np.diag(system.c6), np.diag(system.c12)
    tables = {
        "geometric": combination.geometric_c6_c12(c6, c12),
        "lorentz_berthelot": combination.lorentz_berthelot(*combination.to_sigma_epsilon(c6, c12)),
    }
    return [
        *(
            rule
            for rule, table in tables.items()
            if np.allclose(table, (system.c6, system.c12), rtol=_RULE_TOLERANCE, atol=0)
        ),
        "from_table",
    ]


def scaled_charges(system: System, settings: Settings) -> NDArray[np.float32]:
    """Charges whose product over a distance is an energy in kJ/mol."""
    return (math.sqrt(settings.coulomb_factor) * system.charges).astype(np.float32)


def steps_per_unit(system: System, settings: Settings, *, custom: bool) -> float:
    """The scale of fixed-point sums (common/fixed_point.clh), for forces and energies alike.

    A step is well below what float32 resolves of the force between two average atoms at the
    cut-off. Finer steps would only carry into the high word more often. The strength of a `custom`
    potential is not known, so it gets the steps of a very weak one.
    """
    coulomb = settings.coulomb_factor * np.mean(system.charges**2) / settings.rcoulomb**2
    dispersion = 6 * np.abs(np.diag(system.c6))[system.types].mean() / settings.rvdw**7
    force = _WEAK_FORCE if custom else coulomb + dispersion or _WEAK_FORCE
    return 2.0 ** np.clip(_BITS_OF_A_FORCE - round(math.log2(force)), 8, 64)


def lj_table(system: System, settings: Settings) -> NDArray[np.float32]:
    """(T + 1, T + 1, 4): c6, c12 and the grid's c6. Type 0 has no LJ, and pads lists."""
    table = np.zeros((len(system.c6) + 1, len(system.c6) + 1, 4), np.float32)
    table[1:, 1:, 0], table[1:, 1:, 1] = system.c6, system.c12
    if settings.vdwtype == "ewald":
        table[1:, 1:, 2] = lj_grid_c6(system, settings)
    return table


def atom_lj(system: System, rule: str) -> NDArray[np.float32]:
    """(N, 4): the rule's two numbers, the bits of the type, and a weight of 1 for energies."""
    rows = np.ones((len(system.c6), 4), np.float32)
    rows[:, 0], rows[:, 1] = _rule_numbers(system, rule)
    rows.view(np.uint32)[:, 2] = np.arange(len(rows)) + 1
    return rows[system.types]


def atom_tags(has_lj: Flags) -> NDArray[np.uint32]:
    """Twice each atom's index, plus one if it has LJ with any type (pairlist/grid.clh)."""
    return 2 * np.arange(len(has_lj), dtype=np.uint32) + has_lj


def exclusion_lists(system: System) -> tuple[NDArray[Any], NDArray[Any]]:
    """Where each atom's excluded partners start, and all partners, rising for each atom."""
    low, high = system.exclusions.T
    owners, partners = np.concatenate([high, low]), np.concatenate([low, high])
    start = np.zeros(system.n_atoms + 1, np.uint32)
    start[1:] = np.cumsum(np.bincount(owners, minlength=system.n_atoms))
    ordered = partners[np.argsort(owners, kind="stable")]
    return start, np.append(ordered, [0]).astype(np.uint32)  # A buffer cannot be empty.


def _rule_numbers(system: System, rule: str) -> tuple[Floats, Floats]:
    c6, c12 = np.diag(system.c6), np.diag(system.c12)
    if rule == "lorentz_berthelot":
        sigma, epsilon = combination.to_sigma_epsilon(c6, c12)
        return sigma / 2, np.sqrt(4 * epsilon)
    return np.sqrt(np.abs(c6)), np.sqrt(np.abs(c12))
