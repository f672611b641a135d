"""Why a result is wrong. Each suspect predicts a result, and is named only if that one fits."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from oclnb.physics.arrays import Floats, dot, sum_rows
from oclnb.physics.box import minimum_image, wrap
from oclnb.physics.checking import pair_mistakes
from oclnb.physics.checking.evidence import TERM_NAMES, Evidence, LikelyCause, Terms
from oclnb.physics.neighbours import Pairs
from oclnb.physics.system import System
from oclnb.physics.terms.short_range import OverlapError, evaluate_pairs, self_energies

UNKNOWN = "unknown"
_TOO_CLOSE = 0.03  # nm: far inside any atom
_ELEMENTS = [(row, column) for row in range(3) for column in range(row, 3)]
_FACTORS = {
    2.0: ("pairs counted twice", "twice too large: each pair is probably counted twice"),
    -1.0: (
        "flipped sign",
        "right but for a flipped sign: check the order in r_i − r_j, and F = −dV/dr",
    ),
    0.5: ("half the pairs", "half as large as expected: a factor of ½ is applied once too often"),
    0.0: ("missing term", "missing"),
}


def likely_cause(evidence: Evidence) -> LikelyCause:
    """The first suspect that fits. Those that need no further reference come first."""
    suspects: list[Callable[[Evidence], Iterator[LikelyCause]]] = [
        _overlap, _not_finite, _unwritten, _whole_factor, _order, _constants, _exclusions,
        _images, _one_part, _components, pair_mistakes.in_forces, _spread, _net_force,
    ]  # fmt: skip
    for suspect in suspects:
        with suppress(OverlapError):  # the prediction is infinite, and the result is not
            for cause in suspect(evidence):
                return cause
    return LikelyCause(UNKNOWN, f"No usual mistake explains the error in the {_names(evidence)}.")


def _names(e: Evidence) -> str:
    return " and ".join(TERM_NAMES[term] for term in e.wrong)


def _overlap(e: Evidence) -> Iterator[LikelyCause]:
    if (atom := e.worst_atom) is None or e.wrong[0] != "forces":
        return
    arms = minimum_image(
        e.system.positions - e.system.positions[atom], e.settings.box_for(e.system)
    )
    distances = np.sqrt(dot(arms, arms))
    distances[atom] = np.inf
    distances[e.system.exclusions[(e.system.exclusions == atom).any(axis=1)]] = np.inf
    other = int(distances.argmin())
    # A plain mistake also shows most on these atoms, but then as an error of the force's own size.
    if distances[other] < _TOO_CLOSE and not 0.1 < e.errors["forces"] < 10:
        yield LikelyCause(
            "overlapping atoms",
            f"{e.system.atom_label(atom)} and {e.system.atom_label(other)} overlap: they are "
            f"{distances[other]:.2g} nm apart, which is beyond float32. Remove or move one.",
        )


def _not_finite(e: Evidence) -> Iterator[LikelyCause]:
    broken = [TERM_NAMES[term] for term in e.wrong if not np.isfinite(e.found[term]).all()]
    if broken:
        yield LikelyCause(
            "NaN",
            f"There is NaN or infinity in the {' and '.join(broken)}. Look for a division by r = 0 "
            "(an atom with itself, or padding), and for output that is never written.",
        )


def _unwritten(e: Evidence) -> Iterator[LikelyCause]:
    if not e.found[e.wrong[0]].any():
        yield LikelyCause(
            "zeros",
            f"The kernel left only zeros in the {TERM_NAMES[e.wrong[0]]}: it did not run, wrote "
            "nothing, or rejected every pair.",
        )
    if e.wrong[0] == "forces":
        written = e.found["forces"].any(axis=1)
        if e.fits({"forces": e.expected["forces"] * written[:, None]}):
            missed = np.flatnonzero(~written & e.expected["forces"].any(axis=1))
            yield LikelyCause(
                "zeros",
                f"The force is zero on {len(missed):,} of the atoms, from atom {missed[0]} to atom "
                f"{missed[-1]}, and right on the rest. Check the launch size and the loop bounds.",
            )


def _whole_factor(e: Evidence) -> Iterator[LikelyCause]:
    term = e.wrong[0]
    yield from _factor(e, e.expected[term], f"The {TERM_NAMES[term]}", any_factor=term == "forces")


def _factor(e: Evidence, part: Floats, subject: str, *, any_factor: bool) -> Iterator[LikelyCause]:
    """Whether the first wrong term would be right if `part` of it were not scaled."""
    term = e.wrong[0]
    verb = "are" if subject.endswith("s") else "is"
    for factor, (cause, words) in _FACTORS.items():
        if e.fits({term: e.expected[term] + (factor - 1) * part}):
            yield LikelyCause(cause, f"{subject} {verb} {words}.")
    if any_factor and part.any():
        excess = np.vdot(e.found[term] - e.expected[term], part) / np.vdot(part, part)
        if e.fits({term: e.expected[term] + excess * part}):
            yield LikelyCause(
                "wrong factor",
                f"{subject} {verb} {1 + excess:.6g} times the reference: check constants and "
                "units, and that the output is cleared before each launch.",
            )


def _order(e: Evidence) -> Iterator[LikelyCause]:
    if e.wrong[0] == "forces":
        found, expected = (np.sort(terms["forces"], axis=0) for terms in (e.found, e.expected))
        if np.linalg.norm(found - expected) < 1e-4 * np.linalg.norm(expected) * e.errors["forces"]:
            yield LikelyCause("atom order", "The forces are right, but belong to other atoms.")


def _constants(e: Evidence) -> Iterator[LikelyCause]:
    """Mistakes that change an energy and no force."""
    if e.wrong[0] not in ("lj", "coulomb"):
        return
    own = dict(zip(("lj", "coulomb"), self_energies(e.system, e.settings), strict=True))
    if e.fits({term: e.expected[term] - own[term].sum() for term in own if term in e.expected}):
        yield LikelyCause("self energy", f"Each atom's self term is missing from the {_names(e)}.")
    vdw = "none" if e.settings.vdw_modifier == "potential-shift" else e.settings.vdw_modifier
    if e.fits(e.predict(e.settings.replace(vdw_modifier=vdw, coulomb_modifier="none"))):
        yield LikelyCause(
            "no shift", f"The shift to zero at the cut-off is missing from the {_names(e)}."
        )


def _exclusions(e: Evidence) -> Iterator[LikelyCause]:
    system = e.system
    if not len(system.exclusions):
        return
    i, j = system.exclusions.T
    vectors = minimum_image(system.positions[i] - system.positions[j], e.settings.box_for(system))
    pairs = [Pairs(i, j, vectors, np.sqrt(dot(vectors, vectors)))]

    def share(owner: System) -> Terms:
        """What the excluded pairs add to each term."""
        (batch,) = evaluate_pairs(owner, e.settings, pairs)
        on_i = (batch.lj_force + batch.coulomb_force)[:, None] * vectors
        forces = sum_rows(i, on_i, system.n_atoms) - sum_rows(j, on_i, system.n_atoms)
        return {
            "lj": np.array(batch.lj.sum()),
            "coulomb": np.array(batch.coulomb.sum()),
            "forces": system.virtual_sites.spread(system.positions, forces),
            "virial": -0.5 * on_i.T @ vectors,
        }

    term = e.wrong[0]
    without = e.expected[term] - share(system)[term]
    if e.fits({term: without}):
        yield LikelyCause(
            "excluded pairs skipped",
            "Excluded pairs are skipped altogether. They lose 1/r and Lennard-Jones, but keep the "
            "reaction-field or Ewald correction.",
        )
    if e.fits({term: without + share(system.replace(exclusions=None))[term]}):
        yield LikelyCause(
            "lost exclusions", "Excluded pairs interact in full: the exclusions are not applied."
        )


def _images(e: Evidence) -> Iterator[LikelyCause]:
    if (box := e.settings.box_for(e.system)) is None:
        return
    for positions in (e.system.positions, wrap(e.system.positions, box)):
        roomy = 2 * np.ptp(positions) + 4 * e.settings.max_cutoff
        if e.fits(e.predict(positions=positions, box=roomy)):
            yield LikelyCause(
                "no minimum image",
                "Pairs that meet across a face of the box are missing: distances are taken "
                "without the minimum image.",
            )


def _one_part(e: Evidence) -> Iterator[LikelyCause]:
    term, noun = e.wrong[0], {"forces": "forces", "virial": "virial"}.get(e.wrong[0], "energy")
    lj = e.predict(charges=0.0)[term]
    parts = {"Coulomb": e.expected[term] - lj}
    if e.system.potential is None:
        dispersion = e.predict(charges=0.0, c12=0 * e.system.c12)[term]
        parts["Lennard-Jones"] = lj
        parts |= {"dispersion (r⁻⁶)": dispersion, "repulsion (r⁻¹²)": lj - dispersion}
    else:
        parts["potential's"] = lj
    for name, part in parts.items():
        yield from _factor(e, part, f"The {name} {noun}", any_factor=term == "forces")


def _components(e: Evidence) -> Iterator[LikelyCause]:
    """Mistakes in x, y or z alone, or in one element of the virial."""
    term = e.wrong[0]
    if term not in ("forces", "virial"):
        return
    found, expected = e.found[term], e.expected[term]
    if term == "forces" and (np.allclose(found, found[:, :1]) or not found[:, 1:].any()):
        yield LikelyCause(
            "no direction",
            "The force has a size but no direction: a number is added where a vector should be. "
            "Multiply F / r by the vector between the two atoms.",
        )
    for row, column in [(slice(None), n) for n in range(3)] if term == "forces" else _ELEMENTS:
        part = np.zeros_like(expected)
        part[row, column] = expected[row, column]
        if term == "virial":
            part[column, row] = expected[column, row]
            subject = f"The {'xyz'[row]}{'xyz'[column]} element of the virial"
        else:
            subject = f"The {'xyz'[column]} component of the force"
        yield from _factor(e, part, subject, any_factor=False)


def _net_force(e: Evidence) -> Iterator[LikelyCause]:
    if e.wrong[0] != "forces":
        return
    total = e.found["forces"].sum(axis=0)
    if np.linalg.norm(total) > 0.01 * np.linalg.norm(e.found["forces"] - e.expected["forces"]):
        yield LikelyCause(
            "net force",
            f"The forces add up to ({', '.join(f'{part:.3g}' for part in total)}) and not to zero, "
            "so the whole system would push itself along. The two atoms of a pair must feel equal "
            "and opposite forces: check the sign and the vector with which each gets its share.",
        )


def _spread(e: Evidence) -> Iterator[LikelyCause]:
    """With no formula to blame, say how the error is spread over the atoms."""
    if e.wrong[0] != "forces":
        return
    misses = e.found["forces"] - e.expected["forces"]
    squares = np.sort(dot(misses, misses))[::-1]
    few = int(np.searchsorted(np.cumsum(squares), 0.999 * squares.sum())) + 1
    if few <= len(squares) // 10:
        yield LikelyCause(
            "a few atoms",
            f"Nearly all of the error is on {few:,} of the {len(squares):,} atoms. Look for a race "
            "between work-items, a pair missing from the list, or the end of a loop.",
        )
    if e.errors["forces"] < 1e-3:
        yield LikelyCause(
            "precision",
            "The error is small and on all atoms: low-precision maths (native_ or half_ "
            "functions, a coarse table, float32 positions in a large box) or a slightly wrong "
            "constant.",
        )
