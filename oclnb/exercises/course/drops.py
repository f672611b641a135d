"""What the exercises on forces share: small systems without a box, and the verdict on forces."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from oclnb import physics
from oclnb.exercises.judging import TOLERANCE, Suspect, name_suspect
from oclnb.exercises.verdicts import Mistake


class Drop:
    """All the pairs of a few hundred atoms, from which a wrong formula's forces are predicted."""

    def __init__(self, positions: np.ndarray, rng: np.random.Generator) -> None:
        self.positions = positions.astype(np.float32).astype(float)
        self.n = len(positions)
        self.vectors = self.positions[:, None] - self.positions
        self.r = np.linalg.norm(self.vectors, axis=2)
        np.fill_diagonal(self.r, 1.0)  # Any number would do, as these vectors are zero.
        # The cut-off lies in a gap between the distances, so that rounding decides no pair.
        low = rng.uniform(0.7, 0.85)
        near = np.unique(self.r[(self.r > low) & (self.r < low + 0.05)])
        gap = np.diff(near).argmax()
        self.cutoff = float(np.float32(near[gap : gap + 2].mean()))
        self.within = self.r < self.cutoff

    def with_w(self, w: np.ndarray | float) -> np.ndarray:
        """The positions as float4."""
        return np.c_[self.positions, np.broadcast_to(w, self.n)].astype(np.float32)

    def forces(self, over_r: np.ndarray) -> np.ndarray:
        """The force on each atom, from F / r of each pair."""
        return np.einsum("ij,ijk->ik", over_r, self.vectors)


def judge_forces(
    found: np.ndarray,
    system: physics.System,
    settings: physics.Settings,
    suspects: Iterable[Suspect],
) -> None:
    """The float64 reference decides. An exercise's own suspects speak before the general ones."""
    comparison = physics.compare(found, system, settings, tolerance=TOLERANCE)
    if not comparison.ok:
        name_suspect(found[:, :3], suspects)
        raise Mistake(str(comparison.cause), comparison.explanation)
