"""Runs a wrong kernel again on ever fewer atoms, to find the smallest case that it gets wrong."""

from __future__ import annotations

import bisect
import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from oclnb.physics.arrays import Floats, Ints, dot
from oclnb.physics.box import longest_cutoff, minimum_image
from oclnb.physics.checking.causes import UNKNOWN
from oclnb.physics.checking.comparison import Comparison, terms_of
from oclnb.physics.checking.evidence import LikelyCause, Terms
from oclnb.physics.checking.formula import parts_of
from oclnb.physics.checking.pair_mistakes import PairShares
from oclnb.physics.checking.small_case import PairCurve, SmallCase, wrong_forces
from oclnb.physics.neighbours import Pairs
from oclnb.physics.settings import Settings
from oclnb.physics.system import System
from oclnb.physics.terms.short_range import Exclusions, reference, self_energies

Probe = Callable[[System, Ints], Any]
"""Runs the kernel on some atoms, given as a system and as their indices in the whole one."""

_DIRECTION = np.array([2.0, 3.0, 6.0]) / 7  # Its components differ, so a mix-up of them shows.
_OFF_THE_ORIGIN = np.array([1.0, 0.5, 0.75])  # There a position would pass for a separation.
_POINTS, _KINDS_OF_PAIR, _NEIGHBOURS = 28, 4, 12
_SIZES = (3, 4, 6, 12, 24, 48, 96, 192)
_THINNED = 12  # From so few, atoms are left out one at a time.
_MOST_FIRST_ATOMS = 384
# These say how an error is spread. What two atoms tell about the formula is worth more.
_VAGUE = (UNKNOWN, "net force", "a few atoms")


def narrowed(verdict: Comparison, system: System, settings: Settings, probe: Probe) -> Comparison:
    """`verdict` with its smallest case, and with the cause that this shows if it had none."""
    if verdict.ok or verdict.expected is None or system.n_atoms < 2:
        return verdict
    search = _Search(system, settings, probe, verdict)
    case, cause = search.smallest()
    # Among many atoms, a term that a wrong power has made tiny looks as if it were missing.
    if cause is not None and (verdict.cause in _VAGUE or cause.cause == "wrong power of r"):
        verdict = dataclasses.replace(verdict, cause=cause.cause, explanation=cause.explanation)
    return dataclasses.replace(verdict, smallest=case)


@dataclasses.dataclass(frozen=True)
class _Try:
    """One run on a few atoms."""

    atoms: Ints
    system: System
    found: Terms
    expected: Terms
    wrong: tuple[str, ...]

    def spares(self, atom: int) -> bool:
        """Whether forces are wrong, but not that on `atom`, an index in the whole system."""
        if "forces" not in self.wrong:
            return False
        return atom not in self.atoms[wrong_forces(self.found["forces"], self.expected["forces"])]

    def as_case(self, description: str, curve: PairCurve | None) -> SmallCase:
        shown = [term for term in self.wrong if term != "virial"] or self.wrong
        found, expected = ({t: each[t] for t in shown} for each in (self.found, self.expected))
        return SmallCase(description, tuple(map(int, self.atoms)), found, expected, curve)


class _Search:
    def __init__(
        self, system: System, settings: Settings, probe: Probe, verdict: Comparison
    ) -> None:
        self._system, self._settings, self._probe = system, settings, probe
        # Among a few atoms, no error averages out.
        self._tolerance = 10 * verdict.tolerance
        self._box = settings.box_for(system)
        self._worst = verdict.worst_atom or 0
        arms = minimum_image(system.positions - system.positions[self._worst], self._box)
        self._by_distance = np.argsort(dot(arms, arms), kind="stable")

    def smallest(self) -> tuple[SmallCase | None, LikelyCause | None]:
        right_curve = None
        for pair in self._kinds_of_pair():
            r, tries = self._scan(pair)
            curve = self._curve(pair, r, tries)
            if curve.wrong:
                at = next(n for n, each in enumerate(tries) if curve.wrong[0] in each.wrong)
                offset = ", ".join(f"{part:.4g}" for part in r[at] * _DIRECTION)
                description = (
                    f"Two atoms are enough to go wrong: {curve.label}, with the first moved to "
                    f"({offset}) nm from the second, so that r = {r[at]:.4g} nm."
                )
                return tries[at].as_case(description, curve), next(self._causes(r, tries), None)
            right_curve = right_curve or curve
        failed = self._fewest()
        if failed is None:
            failed = self._first_atoms()
        elif len(failed.atoms) > _THINNED and (first := self._first_atoms()):
            is_better = len(first.atoms) <= len(failed.atoms) or failed.spares(self._worst)
            failed = first if is_better else failed
        if failed is None:
            return None, None
        count = len(failed.atoms)
        if count <= _THINNED:
            which = f"atoms {', '.join(map(str, failed.atoms))}"
        elif failed.atoms[-1] == count - 1:
            which = f"the first {count:,} atoms"
        else:
            which = f"the {count:,} atoms nearest the worst"
        description = (
            "Two atoms alone in the middle are right at every distance. The smallest case that "
            f"was found wrong is {which}, in their own places."
        )
        return failed.as_case(description, right_curve), None

    def _kinds_of_pair(self) -> list[Ints]:
        """One pair of each kind near the worst atom. Those with the most terms come first."""
        system, exclusions = self._system, Exclusions(self._system)
        kinds: dict[tuple[Any, ...], Ints] = {}
        for i, j in itertools.combinations(self._by_distance[:_NEIGHBOURS], 2):
            excluded = bool(exclusions.holds(np.array([i]), np.array([j]))[0])
            types = system.types[i], system.types[j]
            charged = system.charges[i] * system.charges[j] != 0
            kind = excluded, not system.c12[types], not charged, *sorted(types)
            kinds.setdefault(kind, np.array(sorted((i, j))))
        ordinary = [kinds[kind] for kind in sorted(kinds) if not kind[0]]
        special = [kinds[kind] for kind in sorted(kinds) if kind[0]]
        return ordinary[: _KINDS_OF_PAIR - 1] + special[:1]

    def _scan(self, pair: Ints) -> tuple[Floats, list[_Try]]:
        """From a little closer than atoms come to a little past the cut-off."""
        two, cutoff = self._system.among(pair), self._settings.max_cutoff
        room = np.inf if self._box is None else 0.99 * longest_cutoff(self._box)
        nearest = min(0.09 if len(two.exclusions) else 0.29, 0.4 * cutoff)
        r = np.geomspace(nearest, min(1.25 * cutoff, room), _POINTS)
        middle = _OFF_THE_ORIGIN if self._box is None else self._box.sum(axis=0) / 2
        places = [middle + np.outer([0.5, -0.5], each * _DIRECTION) for each in r]
        return r, [self._run(pair, two.with_positions(place)) for place in places]

    def _curve(self, pair: Ints, r: Floats, tries: list[_Try]) -> PairCurve:
        def along(results: list[Terms]) -> Terms:
            values = {
                t: np.array([each[t] for each in results]) for t in results[0] if t != "virial"
            }
            return values | {"forces": values["forces"][:, 0] @ _DIRECTION}

        label = " and ".join(self._system.atom_label(int(atom)) for atom in pair)
        label += ", an excluded pair" if len(tries[0].system.exclusions) else ""
        wrong = tuple(t for t in tries[0].expected if any(t in each.wrong for each in tries))
        found, expected = along([t.found for t in tries]), along([t.expected for t in tries])
        return PairCurve(label, r, found, expected, wrong)

    def _causes(self, r: Floats, tries: list[_Try]) -> Iterator[LikelyCause]:
        term = next(t for t in tries[0].expected if any(t in each.wrong for each in tries))
        found = np.array([each.found[term] for each in tries])
        expected = np.array([each.expected[term] for each in tries])
        if not np.isfinite(found).all():
            return
        two, rows = tries[0].system, np.arange(len(r))
        pairs = Pairs(0 * rows, 0 * rows + 1, np.outer(r, _DIRECTION), r)
        shares = PairShares(two, self._settings, pairs, rows)
        if term == "forces":
            yield from _lopsided(found, expected)
            inside = r < self._settings.max_cutoff
            if found[~inside].any() and not found[inside].any():
                advice = "Only pairs beyond the cut-off feel a force: turn the comparison around."
                yield LikelyCause("inverted cut-off", advice)
            yield from shares.force_causes(found[:, 0], expected[:, 0])
        elif term != "virial":
            yield from shares.energy_causes(term, found - expected)

    def _fewest(self) -> _Try | None:
        sizes = sorted({min(size, self._system.n_atoms) for size in _SIZES})
        tries = (self._run_on(self._by_distance[:size]) for size in sizes)
        failed = next((each for each in tries if each.wrong), None)
        if failed is not None and len(failed.atoms) <= _THINNED:
            for atom in failed.atoms:
                if len(failed.atoms) > 2:
                    fewer = self._run_on(failed.atoms[failed.atoms != atom])
                    failed = fewer if fewer.wrong else failed
        return failed

    def _first_atoms(self) -> _Try | None:
        """These keep their numbers, so a mistake that depends on those strikes the same atoms."""

        def fails(count: int) -> bool:
            return bool(self._run_on(range(count)).wrong)

        most = min(self._system.n_atoms, _MOST_FIRST_ATOMS)
        if not fails(most):
            return None
        return self._run_on(range(bisect.bisect_left(range(most), True, lo=2, key=fails)))

    def _run_on(self, atoms: Sequence[int] | Ints) -> _Try:
        kept = np.sort(atoms)
        return self._run(kept, self._system.among(kept))

    def _run(self, atoms: Ints, system: System) -> _Try:
        found = terms_of(self._probe(system, atoms), system)
        right = terms_of(reference(system, self._settings), system)
        expected: Terms = {
            term: right[term] for term in ("forces", "lj", "coulomb", "virial") if term in found
        }
        sizes = self._sizes(system)
        wrong = tuple(
            term
            for term in expected
            if not np.linalg.norm(found[term] - expected[term]) <= self._tolerance * sizes[term]
        )
        return _Try(atoms, system, found, expected, wrong)

    def _sizes(self, system: System) -> dict[str, float]:
        """How large each term's parts are. The term itself can cancel to nothing."""
        i, j = np.triu_indices(system.n_atoms, 1)
        vectors = minimum_image(system.positions[i] - system.positions[j], self._box)
        r = np.clip(np.sqrt(dot(vectors, vectors)), 1e-3, 0.999 * self._settings.max_cutoff)
        parts = parts_of(system, self._settings, Pairs(i, j, vectors, r)).values()
        forces = sum(float(np.linalg.norm(part.force * r)) for part in parts)
        own = dict(zip(("lj", "coulomb"), self_energies(system, self._settings), strict=True))
        sizes = {
            term: np.abs(own[term]).sum()
            + sum(np.abs(p.energy).sum() for p in parts if p.term == term)
            for term in own
        }
        return sizes | {"forces": forces, "virial": forces}


def _lopsided(found: Floats, expected: Floats) -> Iterator[LikelyCause]:
    """`found` and `expected` are (distances, 2, 3)."""
    size = np.linalg.norm(expected)
    for axis, name in enumerate("xyz"):
        first, second = found[:, 0, axis], found[:, 1, axis]
        if np.linalg.norm(first + second) > 1e-3 * size:
            if np.allclose(first, second, rtol=1e-3):
                words = "are pushed the same way, so the sign is wrong for one of them"
            elif not (first.any() and second.any()):
                words = "do not both get their share: look for a loop that misses an atom, or "
                words += "for `=` in place of `+=`"
            else:
                words = "do not feel equal and opposite forces"
            yield LikelyCause(
                "net force", f"The net force is not zero. Along {name}, a pair's two atoms {words}."
            )
    across = found - (found @ _DIRECTION)[..., None] * _DIRECTION
    if np.linalg.norm(across) > 1e-3 * np.linalg.norm(found):
        words = "The force does not lie along the line between the two atoms: check x, y and z."
        yield LikelyCause("wrong direction", words)
