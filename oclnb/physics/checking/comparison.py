"""A result held against the reference: its errors, its worst atom and the likely cause."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from oclnb import display
from oclnb.errors import CheckError, InputError, UnsupportedError
from oclnb.physics.arrays import Floats
from oclnb.physics.checking.borderline import borderline_pairs
from oclnb.physics.checking.causes import likely_cause
from oclnb.physics.checking.evidence import TERM_NAMES, Evidence, Terms
from oclnb.physics.checking.further_terms import further_forces, with_term
from oclnb.physics.checking.small_case import SmallCase
from oclnb.physics.potential.definition import Potential
from oclnb.physics.settings import Settings
from oclnb.physics.system import System, with_potential
from oclnb.physics.terms.short_range import OverlapError, reference

# Float32 holds a coordinate near 3 nm to 1e-7 nm. Between atoms 0.3 nm apart, that moves an r⁻¹³
# force by 5e-6 of itself.
TOLERANCE = 1e-5
# One atom may miss by this many tolerances. A norm alone would hide it among a million.
_ATOM_ALLOWANCE = 100


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """A result held against the reference. It is true if the result is right.

    Attributes:
        errors: the relative error of each term. It is infinite for NaN.
        tolerance: the largest relative error that is right.
        expected: what the result was held against.
        worst_atom, worst_atom_label: the index and the name of the atom whose force is most off.
        atom_errors: the size of each atom's force error, in kJ/mol/nm.
        cause: a few fixed words, such as "flipped sign". None if the result is right.
        explanation: the likely mistake, in a sentence.
        notes: what was allowed for.
        smallest: the fewest atoms that the kernel gets wrong, if it was run again to find them.
    """

    errors: Mapping[str, float]
    tolerance: float
    expected: Any = None
    worst_atom: int | None = None
    worst_atom_label: str = ""
    atom_errors: Floats = field(default_factory=lambda: np.empty(0))
    cause: str | None = None
    explanation: str = ""
    notes: tuple[str, ...] = ()
    smallest: SmallCase | None = None

    @property
    def ok(self) -> bool:
        """Whether the result is right."""
        return self.cause is None

    def __bool__(self) -> bool:
        return self.ok

    def check(self) -> None:
        """Raise `CheckError`, with the report as its message, unless the result is right."""
        if not self.ok:
            raise CheckError(self.report())

    def report(self) -> str:
        """The verdict, the table of errors and the worst atom, as plain text."""
        table = display.text_table(*self._table(), numeric=[1]) if self.errors else ""
        parts = self._verdict(), table, self._worst(), *self.notes, str(self.smallest or "")
        return "\n".join(part for part in parts if part)

    def _verdict(self) -> str:
        if self.ok:
            return f"Matches the reference to {self.tolerance:.2g}."
        return f"Differs from the reference. {self.explanation}"

    def _worst(self) -> str:
        if self.worst_atom is None or not self.atom_errors.size:
            return ""
        error = self.atom_errors[self.worst_atom]
        miss = f"is off by {error:.3g} kJ/mol/nm" if math.isfinite(error) else "is not finite"
        return f"Worst atom: {self.worst_atom_label}, whose force {miss}."

    def _table(self) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
        return ("Term", "Relative error", f"Within {self.tolerance:.2g}"), [
            (TERM_NAMES.get(term, term), f"{error:.1e}", "yes" if error <= self.tolerance else "no")
            for term, error in self.errors.items()
        ]

    def __repr__(self) -> str:
        """Without the errors, whose digits differ from driver to driver."""
        if self.ok:
            return f"Comparison(ok, {', '.join(self.errors)} within {self.tolerance:.2g})"
        return f"Comparison(wrong, cause={self.cause!r})"

    def _repr_html_(self) -> str:
        return display.join(
            display.note(self._verdict(), "good" if self.ok else "bad"),
            display.html_table(*self._table(), numeric=[1]) if self.errors else "",
            *(display.note(text) for text in (self._worst(), *self.notes) if text),
            self.smallest._repr_html_() if self.smallest else "",
        )


def compare(
    result: Any,
    system: System,
    settings: Settings | None = None,
    *,
    expected: Any = None,
    tolerance: float | None = None,
    potential: Potential | None = None,
) -> Comparison:
    """Hold a result against the float64 reference, and name the likely mistake if it is wrong.

    Args:
        result: what `Nonbonded.compute` gave, whose every term is checked. Or anything with the
            short-range `lj`, `coulomb`, `forces` or `virial`. Or an array of forces in kJ/mol/nm.
            Such forces are held against the whole if they are close to it, or else the short range.
        system: the atoms that it was computed for.
        settings: the interactions. None stands for `Settings()`.
        expected: the right short-range part, if that is at hand. It saves computing that.
        tolerance: the relative error allowed in each term, by default 1e-5.
        potential: stands in for Lennard-Jones. By default it is the system's, or else the result's.

    Example:
        oclnb.physics.compare(nb.compute(), system, settings).check()
    """
    if not isinstance(system, System):
        raise InputError("compare takes the result, then the System, then the Settings")
    if system.potential is None and isinstance(getattr(result, "potential", None), Potential):
        potential = potential or result.potential  # In a report of dynamics it is an energy.
    system = with_potential(system, potential)
    settings = settings or Settings()
    tolerance = TOLERANCE if tolerance is None else tolerance
    if not 0 < tolerance < 1:
        raise InputError(f"tolerance must be between 0 and 1, not {tolerance}")
    verdict = _compare_short_range(result, system, settings, expected, tolerance)
    if not (verdict.ok or hasattr(result, "short_range")) and expected is None:
        with suppress(UnsupportedError, OverlapError):
            return _compare_as_whole(terms_of(result, system), system, settings, verdict)
    for term in getattr(result, "force_terms", ()) if verdict.ok else ():
        if term.sample(system, settings)[1]:
            slow = f"The {term.name} was not checked, since its reference would take minutes."
            verdict = replace(verdict, notes=(*verdict.notes, slow))
        elif verdict.ok:
            right = term.reference(system, settings).spread(system)
            verdict = with_term(
                verdict, term, system, settings, result.contributions[term.name], right
            )
    return verdict


def _compare_as_whole(
    found: Terms, system: System, settings: Settings, as_short_range: Comparison
) -> Comparison:
    """The verdict with the forces taken as those of all terms, if they are close to that."""
    expected, tolerance = as_short_range.expected, as_short_range.tolerance
    if expected is None or "forces" not in found:
        return as_short_range
    further = further_forces(system, settings)
    rest = found["forces"] - further
    if not np.linalg.norm(rest - expected.forces) < np.linalg.norm(further) / 2:
        return as_short_range
    verdict = _compare_short_range({**found, "forces": rest}, system, settings, expected, tolerance)
    return replace(verdict, notes=(*verdict.notes, "The forces were taken as those of all terms."))


def _compare_short_range(
    result: Any, system: System, settings: Settings, expected: Any, tolerance: float
) -> Comparison:
    found = terms_of(result, system)
    try:
        expected = reference(system, settings) if expected is None else expected
    except OverlapError as error:
        atom = error.atoms[0]
        return Comparison(
            {}, tolerance, None, atom, system.atom_label(atom),
            cause="overlapping atoms", explanation=str(error),
        )  # fmt: skip
    wanted = {term: value for term, value in terms_of(expected, system).items() if term in found}
    if not wanted:
        raise CheckError(
            "there is nothing to compare: the result has no energies, forces or virial"
        )
    if not all(np.isfinite(value).all() for value in wanted.values()):
        raise InputError("the expected result holds NaN or infinity")

    scales, notes = _scales(expected, wanted), list[str]()
    errors, misses, wrong = _measure(found, wanted, scales, tolerance)
    if wrong and "forces" in wanted and all(map(math.isfinite, errors.values())):
        wanted, notes = _allow_for_borderline(found, wanted, system, settings)
        errors, misses, wrong = _measure(found, wanted, scales, tolerance)
    worst = int(misses.argmax()) if misses.size else None
    cause, explanation = None, ""
    if wrong:
        cause, explanation = likely_cause(
            Evidence(system, settings, found, wanted, errors, wrong, worst)
        )
    label = "" if worst is None else system.atom_label(worst)
    return Comparison(
        errors, tolerance, expected, worst, label, misses, cause, explanation, tuple(notes)
    )


def terms_of(result: Any, system: System) -> dict[str, Floats]:
    shapes = {"lj": (), "coulomb": (), "forces": (system.n_atoms, 3), "virial": (3, 3)}
    if isinstance(result, np.ndarray | list):
        result = {"forces": result}
    result, terms = getattr(result, "short_range", result), {}
    for term, shape in shapes.items():
        value = None
        with suppress(InputError):  # A result of forces only refuses to give its energies.
            value = result.get(term) if isinstance(result, Mapping) else getattr(result, term, None)
        if value is None:
            continue
        terms[term] = np.asarray(value, dtype=np.float64)
        if term == "forces" and terms[term].shape == (system.n_atoms, 4):  # float4 from a kernel
            terms[term] = terms[term][:, :3]
        if terms[term].shape != shape:
            raise InputError(f"{term} must have shape {shape}, not {terms[term].shape}")
    return terms


def _scales(expected: Any, wanted: Terms) -> dict[str, float]:
    """What each error is relative to: the term's size, unless its parts happen to cancel."""
    lj, coulomb = (np.abs(getattr(expected, f"atom_{t}", 0.0)).sum() for t in ("lj", "coulomb"))
    floors = {
        "lj": lj / 10,
        "coulomb": coulomb / 10,
        "forces": getattr(expected, "pair_force_norm", 0.0) / 3,
        "virial": (lj + coulomb) / 3,
    }
    return {term: max(float(np.linalg.norm(value)), floors[term]) for term, value in wanted.items()}


def _measure(
    found: Terms, wanted: Terms, scales: Mapping[str, float], tolerance: float
) -> tuple[dict[str, float], Floats, tuple[str, ...]]:
    """The relative errors, each atom's force error, and the terms that are wrong."""
    errors, misses = {}, np.empty(0)
    with np.errstate(over="ignore", invalid="ignore"):
        for term, value in wanted.items():
            miss = float(np.linalg.norm(found[term] - value))
            finite = math.isfinite(miss) and scales[term] > 0
            errors[term] = miss / scales[term] if finite else 0.0 if miss == 0 else math.inf
        wrong = {term for term, error in errors.items() if error > tolerance}
        if "forces" in wanted:
            misses = np.linalg.norm(found["forces"] - wanted["forces"], axis=1)
            misses[np.isnan(misses)] = np.inf
            typical = scales["forces"] / math.sqrt(len(misses))
            sizes = np.maximum(np.linalg.norm(wanted["forces"], axis=1), typical)
            if (misses > _ATOM_ALLOWANCE * tolerance * sizes).any():
                wrong.add("forces")
    return errors, misses, tuple(t for t in ("forces", "lj", "coulomb", "virial") if t in wrong)


def _allow_for_borderline(
    found: Terms, wanted: Terms, system: System, settings: Settings
) -> tuple[dict[str, Floats], list[str]]:
    """`wanted`, with each pair that lies on a cut-off put on the side that the kernel chose."""
    pairs = borderline_pairs(system, settings)
    chosen = pairs.decided_otherwise(system, found["forces"] - wanted["forces"])
    changes = pairs.changes(system, chosen)
    notes = []
    if len(pairs.i) > system.n_atoms // 2:
        notes.append(
            f"{len(pairs.i):,} pairs lie on the cut-off, as in a lattice, and float32 may put each "
            "on either side. A slightly different cut-off makes the energy well defined."
        )
    elif chosen.any():
        notes.append(
            f"Allowed for {chosen.sum():,.0f} of the pairs that lie within float32 rounding of "
            "the cut-off, which the kernel put on its other side."
        )
    return {term: value + changes[term] for term, value in wanted.items()}, notes
