"""Turns the infinities that overlapping atoms cause into an error that names them."""

from __future__ import annotations

import math
from typing import NoReturn

import numpy as np

from oclnb.errors import InputError
from oclnb.physics import OverlapError, Settings, System
from oclnb.physics.arrays import Floats, Ints
from oclnb.physics.box import minimum_image
from oclnb.physics.potential.pairs import BoundPotential
from oclnb.physics.terms.short_range import OVERLAP_DISTANCE

# Closer than this in nm, the repulsion's r^-14 can leave the range of float32.
_OVERFLOW_DISTANCE = 0.005
# Bare charges on top of each other give no infinity, only a potential (in e/nm) far above this.
_USUAL_POTENTIAL = 20.0
# Likewise, a Potential that grows as 1/r gives two such atoms an energy above this, in kJ/mol.
HUGE_ENERGY = 1e4
_MOST_SUSPECTS = 8


def refuse_overlaps(
    system: System, settings: Settings, forces: Floats, atom_coulomb: Floats | None
) -> None:
    """Costs next to nothing unless the numbers look wrong. If they are wrong for another reason,
    such as an edited kernel, this returns, and leaves the diagnosis to `compare`. With a
    Potential, forces that are not finite always raise."""
    if not np.isfinite(forces.max()):  # A pair's forces are opposite, so one is NaN or +inf.
        suspects = np.flatnonzero(~np.isfinite(forces).all(axis=1))
        _search(system, settings, suspects, _OVERFLOW_DISTANCE)
        if system.potential is not None:
            _refuse_undefined(system, settings, suspects)
    if atom_coulomb is not None:
        usual = _USUAL_POTENTIAL * settings.coulomb_factor * np.abs(system.charges)
        _search(system, settings, np.flatnonzero(np.abs(atom_coulomb) > usual), OVERLAP_DISTANCE)


def refuse_contacts(system: System, settings: Settings, atom_lj: Floats) -> None:
    """For a Potential that is infinite at r = 0, but too gentle to overflow in the kernel, and
    for one whose force has a value where its energy has none."""
    suspects = np.flatnonzero(np.abs(atom_lj) > HUGE_ENERGY / 2)
    _search(system, settings, suspects[np.argsort(-np.abs(atom_lj[suspects]))], OVERLAP_DISTANCE)
    if not np.isfinite(atom_lj).all():
        _refuse_undefined(system, settings, np.flatnonzero(~np.isfinite(atom_lj)))


def _distances(system: System, settings: Settings, i: int) -> Floats:
    """From atom `i` to every atom. Those to itself and to its excluded partners are infinite."""
    apart = minimum_image(system.positions - system.positions[i], settings.box_for(system))
    distances = np.linalg.norm(apart, axis=1)
    distances[system.exclusions[(system.exclusions == i).any(axis=1)]] = np.inf
    distances[i] = np.inf
    return distances


def _refuse_undefined(system: System, settings: Settings, suspects: Ints) -> NoReturn:
    """The reference names a pair for which the potential has no value. Or else float32 failed."""
    bound, everyone = BoundPotential(system, settings), np.arange(system.n_atoms)
    for i in suspects[:_MOST_SUSPECTS].tolist():
        bound.term(np.full_like(everyone, i), everyone, _distances(system, settings, i))
    distances = _distances(system, settings, i := int(suspects[0]))
    energies, forces = bound.term(np.full_like(everyone, i), everyone, distances)
    j = int((np.abs(energies) + np.abs(forces)).argmax())
    raise InputError(
        f"the kernel gives no finite result for {system.atom_label(i)}, although the potential has "
        f"one in float64. Its strongest pair is {bound.pair_label(i, j)}, with {energies[j]:.3g} "
        f"kJ/mol at {distances[j]:.4g} nm. Look for a value above 1e38, for a root or a quotient "
        "that rounding can spoil, or for a mistake in an edited kernel."
    )


def usual_potential(settings: Settings) -> float:
    """Above this `Totals.potential`, each atom's energy deserves a look."""
    return _USUAL_POTENTIAL / 2 * math.sqrt(settings.coulomb_factor)


def _search(system: System, settings: Settings, suspects: Ints, limit: float) -> None:
    for i in suspects[:_MOST_SUSPECTS].tolist():
        distances, everyone = _distances(system, settings, i), np.arange(system.n_atoms)
        if system.potential is None:
            with_lj = ((system.c6 != 0) | (system.c12 != 0))[system.types[i], system.types]
        else:
            with_lj = BoundPotential(system, settings).is_singular(
                np.full_like(everyone, i), everyone
            )
        distances[~with_lj & (system.charges * system.charges[i] == 0)] = np.inf
        if distances[j := int(distances.argmin())] < limit:
            first, second = map(system.atom_label, sorted((i, j)))
            raise OverlapError(
                f"{first} and {second} overlap: they are {distances[j]:.2g} nm apart and not "
                "excluded from each other. Remove or move one of them. Atoms are counted from 0."
            )
