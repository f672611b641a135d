"""The pair formula in parts, and which change to those parts would give a wrong result."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from oclnb.physics.arrays import Floats
from oclnb.physics.checking.evidence import LikelyCause
from oclnb.physics.neighbours import Pairs
from oclnb.physics.settings import Settings
from oclnb.physics.system import System
from oclnb.physics.terms.short_range import Exclusions, evaluate_pairs

# A fit has up to four free numbers, so it must be far closer than a plain suspect to be believed.
FIT = 2e-3
_AS_GOOD = 10  # A simpler fit is preferred unless it misses by this many times the best one's miss.
REPULSION, DISPERSION = "repulsion (r⁻¹²)", "dispersion (r⁻⁶)"
_POWERS = sorted(range(-14, 15), key=abs)
_WORDS = {-1.0: ("flipped sign", "has the wrong sign"), 0.0: ("missing term", "is missing")}


class Summand(NamedTuple):
    """One summand of the formula, for each pair, as if there were no cut-off."""

    term: str  # "lj" or "coulomb"
    energy: Floats
    force: Floats  # F / r


def parts_of(system: System, settings: Settings, pairs: Pairs) -> dict[str, Summand]:
    """The parts that are not zero. Ewald's corrections and the switches stop at the cut-off."""
    i, j, _, r = pairs
    included, zero = ~Exclusions(system).holds(i, j), np.zeros_like(r)
    qq = settings.coulomb_factor * system.charges[i] * system.charges[j]
    parts = {"Coulomb's 1/r": Summand("coulomb", qq * included / r, qq * included / r**3)}
    if settings.coulombtype == "ewald":
        parts["Coulomb shift"] = Summand("coulomb", -qq * included * settings.ewald_shift, zero)
    else:
        k_rf = qq * settings.k_rf
        parts["reaction field's k r²"] = Summand("coulomb", k_rf * r**2, -2 * k_rf)
        parts["Coulomb shift"] = Summand("coulomb", -qq * settings.c_rf, zero)
    if system.potential is None:
        c6, c12 = (included * c[system.types[i], system.types[j]] for c in (system.c6, system.c12))
        parts[REPULSION] = Summand("lj", c12 / r**12, 12 * c12 / r**14)
        parts[DISPERSION] = Summand("lj", -c6 / r**6, -6 * c6 / r**8)

    (whole,) = evaluate_pairs(system, settings, [pairs])
    lj_rest = "Lennard-Jones shift or switch" if system.potential is None else "potential"
    for name, term in (("Ewald correction", "coulomb"), (lj_rest, "lj")):
        known = [part for part in parts.values() if part.term == term]
        inside = is_inside(term, r, settings)
        energy = _rest(getattr(whole, term), [part.energy for part in known])
        force = _rest(getattr(whole, f"{term}_force"), [part.force for part in known])
        parts[name] = Summand(term, energy * inside, force * inside)
    return {name: part for name, part in parts.items() if part.energy.any() or part.force.any()}


def is_inside(term: str, r: Floats, settings: Settings) -> np.ndarray:
    return r < (settings.rvdw if term == "lj" else settings.rcoulomb)


def _rest(whole: Floats, known: list[Floats]) -> Floats:
    rest = whole - sum(known)
    return np.where(np.abs(rest) > 1e-12 * sum(map(np.abs, known)), rest, 0.0)


def fit_parts(
    error: Floats,
    parts: Mapping[str, Floats],
    groups: Mapping[str, list[str]],
    r: Floats,
    add_up: Callable[[Floats], Floats],
    noun: str,
) -> Iterator[LikelyCause]:
    """Changes of factor or of power that account for `error`, the simplest first.

    Args:
        error: what was found, less what was expected.
        parts: each part's value for each pair.
        groups: parts that are often computed as one, under a name for them all.
        r: each pair's distance.
        add_up: turns a value for each pair into the shape of `error`.
        noun: "force" or "energy".
    """
    parts = {name: part for name, part in parts.items() if part.any()}
    wholes = {name: [n for n in names if n in parts] for name, names in groups.items()}
    sums = {name: sum(parts[n] for n in names) for name, names in wholes.items() if len(names) > 1}
    scales = {power: r**power for power in _POWERS}
    columns = {
        name: {power: add_up(values * scales[power]).ravel() for power in _POWERS}
        for name, values in {**parts, **sums}.items()
    }
    guesses: list[dict[str, int]] = [{name: power} for power in _POWERS for name in columns]
    for count in range(2, len(parts) + 1):
        guesses += [dict.fromkeys(names, 0) for names in itertools.combinations(parts, count)]
    if REPULSION in parts and DISPERSION in parts:  # As when r² stands where r should.
        guesses += [{REPULSION: a, DISPERSION: b} for a in _POWERS for b in _POWERS]
    fits = []
    for guess in guesses:
        target = error.ravel() + sum(columns[name][0] for name in guess)
        basis = np.column_stack([columns[name][power] for name, power in guess.items()])
        lengths = np.linalg.norm(basis, axis=0) + 1e-300
        factors = np.linalg.lstsq(basis / lengths, target, rcond=None)[0] / lengths
        fits.append((float(np.linalg.norm(target - basis @ factors)), guess, factors))
    best = min((miss for miss, _, _ in fits), default=0.0)
    for miss, guess, factors in fits:
        if miss < FIT * np.linalg.norm(error) and miss <= _AS_GOOD * best:
            yield _describe(guess, factors, noun)


def _describe(guess: Mapping[str, int], factors: Floats, noun: str) -> LikelyCause:
    faults = []
    for (name, power), factor in zip(guess.items(), factors, strict=True):
        subject = name if name[0].isupper() and "'" in name else f"the {name}"
        if power:
            times = "" if abs(factor - 1) < 0.01 else f"{factor:.3g} "
            r_to_the = "r" if abs(power) == 1 else f"r^{abs(power)}"
            how = (
                f"is {times}{r_to_the} times"
                if power > 0
                else f"is {times or '1 '}/ {r_to_the} times"
            )
            faults.append(("wrong power of r", f"{subject} {how} what it should be"))
        elif abs(factor - 1) > 1e-3 or len(guess) == 1:
            usual = "wrong factor", f"is {factor:.6g} times what it should be"
            cause, words = _WORDS.get(round(factor, 3), usual)
            faults.append((cause, f"{subject} {words}"))
    causes = [cause for cause, _ in faults] or ["wrong factor"]
    cause = "wrong power of r" if "wrong power of r" in causes else causes[0]
    advice = ""
    if cause == "wrong power of r":
        advice = " Count the powers: r² is not r"
        advice += ", and the vector between the atoms brings one more." if noun == "force" else "."
    said = " and ".join(words for _, words in faults) or "a constant is slightly off"
    return LikelyCause(cause, f"In the {noun}, {said}.{advice}")
