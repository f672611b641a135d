"""A wrong result on so few atoms that it can be worked out by hand."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oclnb import display
from oclnb.physics.arrays import Floats, Ints
from oclnb.physics.checking.evidence import TERM_NAMES, Terms

_MOST_FORCES = 4
_NEGLIGIBLE = 0.01  # As a share of the worst atom's error. Right forces differ by rounding too.


class PairCurve(NamedTuple):
    """Two atoms, moved apart along a line.

    Attributes:
        label: which atoms.
        r: their distances, in nm.
        found, expected: by term, a value at each distance. "forces" is that on the first atom,
            away from the second, in kJ/mol/nm; "lj" and "coulomb" are in kJ/mol.
        wrong: the terms that are wrong at some distance.
    """

    label: str
    r: Floats
    found: Terms
    expected: Terms
    wrong: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class SmallCase:
    """The fewest atoms that a kernel was found to get wrong. `plots.plot_small_case` draws it.

    Attributes:
        description: which atoms they are, and where, in a sentence.
        atoms: their indices in the whole system.
        found, expected: the wrong terms. Forces have a row for each of the atoms.
        curve: the kernel's F(r) and V(r) for two atoms, right or wrong.
    """

    description: str
    atoms: tuple[int, ...]
    found: Terms
    expected: Terms
    curve: PairCurve | None

    def _table(self) -> tuple[tuple[str, ...], list[tuple[str, str, str]]]:
        rows = []
        for term, expected in self.expected.items():
            found = self.found[term]
            if term == "forces":
                for n in sorted(wrong_forces(found, expected)[:_MOST_FORCES]):
                    label = f"Force on atom {self.atoms[n]}"
                    rows.append((label, _numbers(found[n]), _numbers(expected[n])))
            elif term == "virial":
                for axis, row, right in zip("xyz", found, expected, strict=True):
                    rows.append((f"Virial, row {axis}", _numbers(row), _numbers(right)))
            else:
                rows.append((TERM_NAMES[term], _numbers(found), _numbers(expected)))
        return ("In kJ/mol and nm", "Found", "Expected"), rows

    def __str__(self) -> str:
        return f"{self.description}\n{display.text_table(*self._table(), numeric=[1, 2])}"

    def __repr__(self) -> str:
        return f"<SmallCase of {len(self.atoms):,} atoms>"

    def _repr_html_(self) -> display.Html:
        table = display.html_table(*self._table(), numeric=[1, 2])
        marked = display.Html(f'<div class="oclnb-small-case">{table}</div>')
        return display.join(display.note(self.description), marked)


def wrong_forces(found: Floats, expected: Floats) -> Ints:
    """Which atoms are to blame for forces (N, 3) that are wrong as a whole, the worst first."""
    misses = np.nan_to_num(np.linalg.norm(found - expected, axis=1), nan=np.inf)
    order = np.argsort(-misses, kind="stable")
    return order[misses[order] >= _NEGLIGIBLE * misses.max()]


def _numbers(values: Floats) -> str:
    text = ", ".join(f"{value + 0:.5g}" for value in np.ravel(values))
    return f"({text})" if np.ndim(values) else text
