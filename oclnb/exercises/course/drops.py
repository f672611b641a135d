"""What the exercises on forces share: small systems without a box, and the verdict on forces."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from oclnb import physics
from oclnb.exercises.judging import TOLERANCE
from oclnb.exercises.kernel_exercise import Case
from oclnb.exercises.stepping import SmallInput, vector_output
from oclnb.exercises.verdicts import Mistake
from oclnb.physics.checking.shrinking import narrowed
from oclnb.workloads import Output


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

    def forces(self, over_r: np.ndarray) -> np.ndarray:
        """The force on each atom, from F / r of each pair."""
        return np.einsum("ij,ijk->ik", over_r, self.vectors)


def force_case(
    system: physics.System,
    settings: physics.Settings,
    arguments: Callable[[physics.System, np.ndarray], list[Any]],
    own_judge: Callable[[np.ndarray], None],
) -> Case:
    """A launch with one work-item for each atom, whose last argument takes the forces.

    Args:
        system, settings: what the float64 reference computes, which decides.
        arguments: gives the others, for some atoms as a system and as indices in the whole one.
        own_judge: gets wrong forces first, to raise a `Mistake` in the exercise's own words.
    """

    def compare(found: np.ndarray) -> physics.Comparison:
        return physics.compare(found, system, settings, tolerance=TOLERANCE)

    def judge(found: np.ndarray) -> None:
        if not (comparison := compare(found)).ok:
            own_judge(found[:, :3])
            raise Mistake(str(comparison.cause), comparison.explanation)

    def case_of(some: physics.System, atoms: np.ndarray) -> Case:
        args = [*arguments(some, atoms), Output((some.n_atoms, 4))]
        # With a local size, a driver compiles once for all the sizes that are tried.
        return Case(args, some.n_atoms, judge, local_size=None if some is system else 1)

    def follow_up(mistake: Mistake, launch: Callable[[Case], list[np.ndarray]]) -> None:
        tries = []

        def probe(some: physics.System, atoms: np.ndarray) -> np.ndarray:
            tries.append((some, atoms, launch(case_of(some, atoms))[0]))
            return tries[-1][2]

        general = compare(*launch(whole))
        verdict = narrowed(general, system, settings, probe)
        shown = verdict.smallest
        if shown and shown.atoms != tuple(range(len(shown.atoms))):
            words = f"{shown.description} The debugger numbers them from 0."
            shown = dataclasses.replace(shown, description=words)
        mistake.smallest = shown
        smallest[:] = [
            (some, atoms)
            for some, atoms, found in tries
            if shown
            and shown.atoms == tuple(atoms)
            and np.array_equal(found[:, :3], shown.found["forces"], equal_nan=True)
            and np.array_equal(physics.reference(some, settings).forces, shown.expected["forces"])
        ]
        if mistake.advice == general.explanation:
            mistake.cause, mistake.advice = str(verdict.cause), verdict.explanation

    def smaller(mistake: Mistake) -> Iterator[SmallInput]:
        """The very case that the mistake shows. A crash has none, and gets the first atoms."""
        firsts = [(system.among(atoms), atoms) for atoms in (np.arange(2), np.arange(40))]
        for some, atoms in smallest[:1] + firsts:
            forces, expected = vector_output(physics.reference(some, settings).forces)
            yield SmallInput([*arguments(some, atoms), forces], some.n_atoms, expected)

    smallest: list[tuple[physics.System, np.ndarray]] = []
    whole = case_of(system, np.arange(system.n_atoms))
    return dataclasses.replace(whole, follow_up=follow_up, smaller=smaller)


def as_float4(system: physics.System) -> np.ndarray:
    """Each atom's position and charge."""
    return np.c_[system.positions, system.charges].astype(np.float32)
