"""Suspects that need each pair's own share: the cut-off test, the summing, and the formula."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from oclnb.physics.arrays import Floats, Ints, dot, sum_rows
from oclnb.physics.box import minimum_image
from oclnb.physics.checking.evidence import Evidence, LikelyCause
from oclnb.physics.checking.formula import FIT, fit_parts, is_inside, parts_of
from oclnb.physics.neighbours import Pairs
from oclnb.physics.settings import Settings
from oclnb.physics.system import System

_SAMPLED_ATOMS = 48
_MOST_ATOMS = 20_000  # With more, an atom's distant partners are not looked at.


class PairShares:
    """Pairs, of which each adds to one row of a result, with the parts of their formula."""

    def __init__(self, system: System, settings: Settings, pairs: Pairs, rows: Ints) -> None:
        self.settings, self.pairs, self.rows = settings, pairs, rows
        self.parts = parts_of(system, settings, pairs)
        self.inside = {
            name: is_inside(part.term, pairs.distances, settings)
            for name, part in self.parts.items()
        }
        self.groups = {
            label: [name for name, part in self.parts.items() if part.term in terms]
            for label, terms in (
                ("Lennard-Jones term", ["lj"]),
                ("Coulomb term", ["coulomb"]),
                ("whole formula", ["lj", "coulomb"]),
            )
        }

    def force_causes(self, found: Floats, expected: Floats) -> Iterator[LikelyCause]:
        """`found` and `expected` have a force for each row."""
        vectors, r, count = self.pairs.vectors, self.pairs.distances, len(found)
        parts = {name: part.force * self.inside[name] for name, part in self.parts.items()}
        uncut = sum((part.force for part in self.parts.values()), np.zeros_like(r))
        cut = sum(parts.values(), np.zeros_like(r))

        def fits(over_r: Floats) -> bool:
            miss = found - sum_rows(self.rows, over_r[:, None] * vectors, count)
            size = min(np.linalg.norm(found), np.linalg.norm(found - expected))
            return bool(np.linalg.norm(miss) < 10 * FIT * size)

        yield from (cause for cause, prediction in self._cut_offs(uncut) if fits(prediction))
        if self._keeps_one_share(found, cut[:, None] * vectors):
            yield LikelyCause(
                "= for +=",
                "Each atom is left with the force of just one partner. Each pair overwrites the "
                "sum where it should add to it: look for `=` in place of `+=`.",
            )
        near = cut != 0
        # Rows count alike, or else the closest pair would be all that a fit had to explain.
        weights = 1 / (np.linalg.norm(found, axis=1) + np.linalg.norm(expected, axis=1) + 1e-9)
        rows, arms = self.rows[near], (weights[self.rows, None] * vectors)[near]
        yield from fit_parts(
            weights[:, None] * (found - expected),
            {name: part[near] for name, part in parts.items()},
            self.groups,
            r[near],
            lambda over_r: sum_rows(rows, over_r[:, None] * arms, count),
            "force",
        )

    def energy_causes(self, term: str, error: Floats) -> Iterator[LikelyCause]:
        """`error` has the error of one term's energy for each pair."""
        own = {name: part for name, part in self.parts.items() if part.term == term}
        parts = {name: part.energy * self.inside[name] for name, part in own.items()}
        yield from fit_parts(error, parts, self.groups, self.pairs.distances, np.asarray, "energy")

    def _cut_offs(self, uncut: Floats) -> Iterator[tuple[LikelyCause, Floats]]:
        r, cutoff = self.pairs.distances, self.settings.max_cutoff
        inverted = "Only the pairs beyond the cut-off are counted, and not those within it. "
        yield (
            LikelyCause("inverted cut-off", inverted + "Turn the comparison around."),
            uncut * (r >= cutoff),
        )
        yield LikelyCause("no cut-off", "Pairs beyond the cut-off are counted too."), uncut
        for radius, words in (
            (cutoff**0.5, "r² is compared with the cut-off, and not with its square"),
            (cutoff**2, "r is compared with the square of the cut-off"),
        ):
            explanation = f"Pairs are counted up to {radius:.3g} nm: {words}."
            yield LikelyCause("squared cut-off", explanation), uncut * (r < radius)

    def _keeps_one_share(self, found: Floats, shares: Floats) -> bool:
        """A row may also be zero, where the last partner looked at was out of range."""
        sizes = np.linalg.norm(found, axis=1)
        matches = np.linalg.norm(shares - found[self.rows], axis=1) < FIT * sizes[self.rows]
        is_one_share = np.bincount(self.rows, matches, len(found)) > 0
        has_several = np.bincount(self.rows, shares.any(axis=1), len(found)) > 1
        return bool((is_one_share & has_several).any() and is_one_share[sizes > 0].all())


def in_forces(e: Evidence) -> Iterator[LikelyCause]:
    """Looks at the worst atom and a sample of others. Virtual sites would mix their forces."""
    system = e.system
    if e.wrong[0] != "forces" or len(system.virtual_sites.indices):
        return
    spread = np.linspace(0, system.n_atoms - 1, _SAMPLED_ATOMS).astype(int)
    atoms = np.unique([*spread, e.worst_atom or 0])
    box = e.settings.box_for(system)
    reach = np.inf if system.n_atoms <= _MOST_ATOMS else e.settings.max_cutoff
    found = []
    for row, atom in enumerate(atoms):
        vectors = minimum_image(system.positions[atom] - system.positions, box)
        distances = np.sqrt(dot(vectors, vectors))
        j = np.flatnonzero((distances > 0) & (distances < reach))
        found.append((np.full(len(j), row), np.full(len(j), atom), j, vectors[j], distances[j]))
    rows, *columns = map(np.concatenate, zip(*found, strict=True))
    shares = PairShares(system, e.settings, Pairs(*columns), rows)
    yield from shares.force_causes(e.found["forces"][atoms], e.expected["forces"][atoms])
