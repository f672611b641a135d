"""The Lennard-Jones tail correction: GROMACS's "Disper. corr." and "Pres. DC"."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import numpy as np

from oclnb.errors import InputError, UnsupportedError
from oclnb.physics.arrays import Floats
from oclnb.physics.settings import Settings
from oclnb.physics.system import System
from oclnb.physics.terms.potentials import force_switch_constants, inverse_power, modified_power
from oclnb.physics.terms.short_range import lj_grid_c6

BAR_PER_KJ_MOL_NM3 = 16.6053906717


@dataclass(frozen=True, eq=False, repr=False)
class TailCorrection:
    """What the Lennard-Jones cut-off leaves out: GROMACS's "Disper. corr." and "Pres. DC".

    Attributes:
        energy: in kJ/mol.
        virial: (3, 3), in kJ/mol.
        pressure: in bar.
    """

    energy: float
    virial: Floats
    pressure: float

    def __repr__(self) -> str:
        return f"TailCorrection(energy={self.energy:.7g}, pressure={self.pressure:.7g})"


def tail_correction(system: System, settings: Settings) -> TailCorrection:
    """What the cut-off and its modifier take from a uniform fluid.

    Args:
        system: the atoms, in a box.
        settings: their `dispcorr` says what is corrected. "ener" corrects the energy for
            dispersion, "allener" for repulsion too, and the "...pres" forms also correct the
            virial. With "no", everything is zero.
    """
    if settings.dispcorr == "no":
        return TailCorrection(0.0, np.zeros((3, 3)), 0.0)
    if system.potential is not None:
        raise UnsupportedError(
            f"dispcorr = {settings.dispcorr} is for Lennard-Jones, not for a Potential. "
            "Set dispcorr to no."
        )
    if settings.box_for(system) is None or system.volume is None:
        raise InputError(f"dispcorr = {settings.dispcorr} needs a periodic box to give a density")
    on_grid = lj_grid_c6(system, settings) if settings.vdwtype == "ewald" else 0.0
    coefficients = {6: -_pair_average(system, system.c6 - on_grid)}
    if settings.dispcorr.startswith("all"):
        coefficients[12] = _pair_average(system, system.c12)

    energy = virial = 0.0
    density = system.n_atoms / system.volume
    for n, c in coefficients.items():
        lost_energy, lost_work, lost_at_contact = _lost(n, settings)
        # The uniform density counts the atom itself as a neighbour, so one is taken off again.
        energy += system.n_atoms / 2 * c * (density * lost_energy - lost_at_contact)
        virial -= system.n_atoms / 2 * c * density * lost_work / 6
    if not settings.dispcorr.endswith("pres"):
        virial = 0.0
    pressure = 0.0 - 2 * virial / system.volume * BAR_PER_KJ_MOL_NM3
    return TailCorrection(energy, virial * np.eye(3), pressure)


def _pair_average(system: System, table: Floats) -> float:
    """The mean of a table over all pairs of atoms that are not excluded."""
    counts = np.bincount(system.types, minlength=len(table)).astype(float)
    total = (counts @ table @ counts - counts @ np.diag(table)) / 2
    total -= table[tuple(system.types[system.exclusions.T])].sum()
    n_pairs = math.comb(system.n_atoms, 2) - len(system.exclusions)
    return float(total / n_pairs) if n_pairs else 0.0


@functools.lru_cache(maxsize=16)  # A trajectory asks for every frame.
def _lost(n: int, settings: Settings) -> tuple[float, float, float]:
    """For r⁻ⁿ less its cut and modified form: ∫ V, ∫ r F over all space, and V at short range."""
    cutoff = settings.rvdw
    start = settings.rvdw_switch if settings.vdw_modifier.endswith("switch") else cutoff
    # Below `start` only a constant is lost: the shift.
    shift = 0.0
    if settings.vdw_modifier == "potential-shift":
        shift = cutoff**-n
    elif settings.vdw_modifier == "force-switch":
        shift = force_switch_constants(n, start, cutoff)[2]
    elif start == 0:
        raise InputError("the tail correction of a potential switch needs rvdw_switch above 0")

    nodes, weights = np.polynomial.legendre.leggauss(64)
    r = start + (cutoff - start) * (nodes + 1) / 2
    shells = 4 * math.pi * r**2 * weights * (cutoff - start) / 2
    v, f = np.subtract(inverse_power(r, n), modified_power(r, n, settings))
    if settings.vdw_modifier == "force-switch":  # directly, since r⁻ⁿ swamps it at small r
        a, b, _ = force_switch_constants(n, start, cutoff)
        u = r - start
        v, f = u**3 * (a / 3 + b * u / 4) + shift, -(u**2) * (a + b * u) / r
    beyond = 4 * math.pi * cutoff ** (3 - n) / (n - 3)
    energy = shift * 4 / 3 * math.pi * start**3 + shells @ v + beyond
    return float(energy), float(shells @ (f * r**2) + n * beyond), shift
