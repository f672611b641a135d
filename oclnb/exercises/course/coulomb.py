"""Charges, and the pairs that must not interact in full."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from oclnb import physics
from oclnb.exercises.course.drops import Drop, as_float4, force_case
from oclnb.exercises.judging import Suspect, agrees, name_suspect
from oclnb.exercises.kernel_exercise import Case, KernelExercise
from oclnb.exercises.verdicts import Mistake

_ELECTRIC = 138.935458
_TILE = 32


class _Brine(Drop):
    """Ions are mixed in among the waters, so that no rule like i / 3 finds an atom's molecule.

    If it is `scrambled`, the atoms swap molecules, so that no distance or charge finds it either.
    """

    def __init__(self, rng: np.random.Generator, *, scrambled: bool = False) -> None:
        liquid = physics.salt_water(90, molarity=4.0, seed=int(rng.integers(2**32)))
        while True:
            places = rng.permutation(liquid.residue_ids.max() + 1)[liquid.residue_ids]
            order = np.argsort(places, kind="stable")
            self.molecules = places[order].astype(np.uint32)
            if (self.molecules[_TILE::_TILE] == self.molecules[_TILE - 1 : -1 : _TILE]).any():
                break  # Some molecule lies across two tiles.
        if scrambled:
            order = rng.permutation(order)
        super().__init__(liquid.positions[order], rng)
        charges = liquid.charges[order]
        self.excluded = self.molecules[:, None] == self.molecules
        self.qq = _ELECTRIC * np.outer(charges, charges)
        self.system = physics.System.from_arrays(
            self.positions, charges=charges, exclusions=np.argwhere(np.triu(self.excluded, 1))
        )

    def masks(self, atoms: np.ndarray) -> np.ndarray:
        """The kernel's masks for some of the atoms."""
        excluded, n = self.excluded[np.ix_(atoms, atoms)], len(atoms)
        bits = np.pad(excluded, [(0, 0), (0, -n % _TILE)]).reshape(n, -1, _TILE)
        return (bits @ 2 ** np.arange(_TILE, dtype=np.int64)).astype(np.uint32)


def _lost_pairs(drop: _Brine, found: np.ndarray) -> list[tuple[int, int]]:
    """The excluded pairs whose full force accounts for all the error; none if none do."""
    over_r = drop.qq / drop.r**3 * drop.within
    right = drop.forces(over_r * ~drop.excluded)
    counted = np.zeros_like(drop.excluded)
    for i in range(drop.n):
        mates = [j for j in np.flatnonzero(drop.excluded[i]) if j != i]
        choices = [[*some] for k in range(3) for some in itertools.combinations(mates, k)]
        extras = np.array([over_r[i, some] @ drop.vectors[i, some] for some in choices])
        counted[i, choices[np.linalg.norm(found[i] - right[i] - extras, axis=1).argmin()]] = True
    if not agrees(found, right + drop.forces(over_r * counted)):
        return []
    return [(int(i), int(j)) for i, j in np.argwhere(np.triu(counted | counted.T))]


def _exclusion_cases(rng: np.random.Generator) -> Iterator[Case]:
    drop = _Brine(rng)
    tile = np.arange(drop.n) // _TILE
    shunned = drop.excluded | (np.abs(tile[:, None] - tile) == 1)
    suspects = [
        Suspect(
            "too many exclusions",
            drop.forces(drop.qq / drop.r**3 * drop.within * ~shunned),
            "All the atoms of the neighbouring tiles are left out, and not only the molecule's.",
        ),
        Suspect("self pair", np.nan, "Every force is NaN: an atom's own bit must exclude it."),
    ]

    def verdict(found: np.ndarray) -> None:
        if lost := _lost_pairs(drop, found):
            pairs = ", ".join(f"({i}, {j})" for i, j in lost[:6]) + (", …" if lost[6:] else "")
            raise Mistake(
                "lost exclusions",
                f"{len(lost)} of the {len(drop.system.exclusions)} excluded pairs interact in "
                f"full, and all else is right. They are the atoms {pairs}. What do these numbers "
                "have in common?",
            )
        name_suspect(found, suspects)

    yield _exclusion_case(drop, verdict)
    yield _exclusion_case(_Brine(rng, scrambled=True), functools.partial(_guessed, "masks"))


def _exclusion_case(drop: _Brine, own_judge: Callable[[np.ndarray], None]) -> Case:
    return force_case(
        drop.system,
        physics.Settings(coulombtype="cut-off", cutoff=drop.cutoff, pbc="no"),
        lambda some, atoms: [some.n_atoms, drop.cutoff, as_float4(some), drop.masks(atoms)],
        own_judge,
    )


def _guessed(array: str, found: np.ndarray) -> None:
    """The verdict on an answer that is right for water, and wrong for scrambled molecules."""
    raise Mistake(
        "exclusions guessed",
        "The forces are right for water, but not for other molecules, whose atoms may lie far "
        "apart while strangers come close. No distance or charge tells which pairs are excluded: "
        f"only `{array}` does.",
    )


LOST_EXCLUSION = KernelExercise(
    name="lost-exclusion",
    title="A few bad molecules",
    kind="Bug hunt",
    task="Atoms of one molecule must not feel each other's charge. This kernel is exact for ten "
    "water molecules. With a hundred, a few of them feel huge forces, and the simulation blows "
    "up. Find out which, and mend it.",
    nudges=[
        "Ten waters are 30 atoms. Where are the three atoms of the eleventh?",
        "A molecule can start in one tile and end in the next. Which masks do its atoms load?",
    ],
    lesson="A shortcut that holds for nearly all atoms spoils only a few forces, and hides in an "
    "average. Test on sizes that fill no whole tile, and look at the worst atom.",
    kernel="coulomb",
    cases=_exclusion_cases,
)


def _reaction_field_cases(rng: np.random.Generator) -> Iterator[Case]:
    drop, epsilon = _Brine(rng), float(rng.uniform(4, 12))
    k = (epsilon - 1) / ((2 * epsilon + 1) * drop.cutoff**3)
    direct = ~drop.excluded / drop.r**3
    mistakes = {
        "no reaction field": (direct, "These are plain Coulomb forces: k r² adds nothing yet."),
        "excluded pairs skipped": (
            direct - 2 * k * ~drop.excluded,
            "Ordinary pairs are right, but excluded ones are skipped. They lose only 1/r: the "
            "medium still responds to both charges.",
        ),
        "flipped reaction field": (
            direct + 2 * k,
            "The reaction field has the wrong sign. F = −dV/dr, and k r² grows with r.",
        ),
        "half the reaction field": (
            direct - k,
            "The reaction field is half as strong as it should be: differentiate k r² again.",
        ),
        "conducting medium": (
            direct - 1 / drop.cutoff**3,
            "That is the k of a perfect conductor. Use `epsilon_rf`.",
        ),
        "extra r": (
            direct - 2 * k * drop.r,
            "The reaction field is r times too large: `d` has the length r already.",
        ),
    }
    suspects = [
        Suspect(cause, drop.forces(drop.qq * over_r * drop.within), why)
        for cause, (over_r, why) in mistakes.items()
    ]
    advice = "Every force is NaN. For j = i, 1/r is infinite, and 0 times that is not 0."
    suspects.append(Suspect("self pair", np.nan, advice))

    yield _reaction_field_case(drop, epsilon, functools.partial(name_suspect, suspects=suspects))
    scrambled = _Brine(rng, scrambled=True)
    yield _reaction_field_case(scrambled, epsilon, functools.partial(_guessed, "molecules"))


def _reaction_field_case(
    drop: _Brine, epsilon: float, own_judge: Callable[[np.ndarray], None]
) -> Case:
    def arguments(some: physics.System, atoms: np.ndarray) -> list[object]:
        return [some.n_atoms, drop.cutoff, epsilon, as_float4(some), drop.molecules[atoms]]

    settings = physics.Settings(cutoff=drop.cutoff, epsilon_rf=epsilon, pbc="no")
    return force_case(drop.system, settings, arguments, own_judge)


REACTION_FIELD = KernelExercise(
    name="reaction-field",
    title="Beyond the cut-off",
    task="This kernel simply cuts Coulomb's law off. A reaction field treats what lies beyond as "
    "a medium of permittivity ε (`epsilon_rf`). Every pair within the cut-off rc then has\n"
    "    V(r) = f qᵢ qⱼ (w / r + k r² − c),    k = (ε − 1) / ((2ε + 1) rc³),\n"
    "where c is a constant, and w is 0 for an excluded pair and 1 for any other. Compute its "
    "forces.",
    nudges=[
        "Differentiate each term. The force on i is f qᵢ qⱼ (w / r³ − …) d.",
        "With w = 0, V is not zero, so an excluded pair can no longer be skipped. Take care that "
        "j = i divides by nothing.",
    ],
    lesson="Excluded pairs keep their share of the long-range correction, with a reaction field "
    "and with Ewald alike. You have written the Coulomb force of GROMACS's reaction-field kernel.",
    kernel="reaction_field",
    cases=_reaction_field_cases,
)
