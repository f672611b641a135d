"""Pairs so close to a cut-off that float32 cannot tell on which side they lie.

Where the force jumps at the cut-off, one such pair can move the forces by more than the tolerance
although the kernel is right. The kernel's forces show which way it decided each of them.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oclnb.physics.arrays import Floats, Ints, dot, sum_rows
from oclnb.physics.neighbours import Pairs, pairs_within
from oclnb.physics.settings import Settings
from oclnb.physics.system import System
from oclnb.physics.terms.short_range import evaluate_pairs

_ROUNDINGS = 3  # of a distance: the two positions and the periodic shift
_ROUNDS = 4  # pairs that share an atom hide each other, and come out one after another


class Borderline(NamedTuple):
    """What each pair would change by falling on the other side of its cut-off."""

    i: Ints
    j: Ints
    vectors: Floats
    on_i: Floats  # (M, 3)
    lj: Floats
    coulomb: Floats

    def changes(self, system: System, chosen: Floats) -> dict[str, Floats]:
        """The change in each term, given a weight of 0 or 1 for each pair."""
        on_i, n = self.on_i * chosen[:, None], system.n_atoms
        forces, from_sites = system.virtual_sites.spread_with_virial(
            system.positions, sum_rows(self.i, on_i, n) - sum_rows(self.j, on_i, n)
        )
        return {
            "lj": self.lj @ chosen,
            "coulomb": self.coulomb @ chosen,
            "forces": forces,
            "virial": from_sites - 0.5 * on_i.T @ self.vectors,
        }

    def decided_otherwise(self, system: System, force_errors: Floats) -> Floats:
        """1 for each pair whose jump shows in the errors of both of its atoms, else 0."""
        carrier = np.arange(system.n_atoms)
        for batch in system.virtual_sites.batches:
            carrier[batch.sites] = carrier[batch.parents[:, 0]]
        chosen, threshold = np.zeros(len(self.i)), 0.4 * dot(self.on_i, self.on_i)
        for _ in range(_ROUNDS):
            left = force_errors - self.changes(system, chosen)["forces"]
            toggle = self.on_i * (1 - 2 * chosen)[:, None]
            shows = np.minimum(
                dot(left[carrier[self.i]], toggle), -dot(left[carrier[self.j]], toggle)
            )
            chosen = np.where(shows > threshold, 1 - chosen, chosen)
        return chosen


def _extent(system: System, settings: Settings) -> float:
    """The largest coordinate that a kernel has to hold, in nm."""
    box = settings.box_for(system)
    return float(np.abs(system.positions).max() if box is None else np.abs(box).sum(axis=0).max())


def borderline_pairs(system: System, settings: Settings) -> Borderline:
    margin = _ROUNDINGS * 2.0**-23 * (_extent(system, settings) + settings.max_cutoff)
    cutoffs = sorted({settings.rvdw, settings.rcoulomb})
    found = [Pairs(np.empty(0, int), np.empty(0, int), np.empty((0, 3)), np.empty(0))]
    for pairs in pairs_within(system.positions, settings.box_for(system), cutoffs[-1] + margin):
        near = np.abs(np.subtract.outer(pairs.distances, cutoffs)).min(axis=1) < margin
        found.append(Pairs._make(column[near] for column in pairs))
    i, j, vectors, r = (np.concatenate(column) for column in zip(*found, strict=True))
    cutoff = np.where(np.abs(r - cutoffs[0]) < margin, cutoffs[0], cutoffs[-1])
    other_side = cutoff * np.where(r < cutoff, 1, 1 - 1e-12)
    now, then = evaluate_pairs(system, settings, [Pairs(i, j, vectors, d) for d in (r, other_side)])
    lj, coulomb, lj_force, coulomb_force = np.subtract(then[1:], now[1:])
    return Borderline(i, j, vectors, (lj_force + coulomb_force)[:, None] * vectors, lj, coulomb)
