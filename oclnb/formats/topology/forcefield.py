"""The force-field sections of a topology: defaults, atom types and pair overrides."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from oclnb.formats.scanning import Notes, leading_integer, leading_real, scan
from oclnb.formats.text import Line, quoted
from oclnb.physics import combination
from oclnb.physics.arrays import suggestion
from oclnb.physics.potential.definition import Potential

T = TypeVar("T")

_FUNCTIONS = {"lj": 1, "buckingham": 2}
_RULES = {"geometric": 1, "arithmetic": 2, "geomsigeps": 3}
_COMBINE = {
    1: combination.geometric_c6_c12,
    2: combination.lorentz_berthelot,
    3: combination.geometric,
}


class AtomType(NamedTuple):
    name: str
    bonded_type: str
    atomic_number: int  # 0 if not given
    mass: float
    charge: float
    particle: str
    v: float  # c6 or σ
    w: float  # c12 or ε


def look_up(name: str, known: Mapping[str, T], what: str, line: Line) -> T:
    """The entry of this name, or else the only one that differs from it just in case."""
    if name in known:
        return known[name]
    alike = [key for key in known if key.lower() == name.lower()]
    if len(alike) != 1:
        raise line.error(f"{what} {quoted(name)} is not defined.{suggestion(name[:64], known)}")
    return known[alike[0]]


class ForceField:
    """As in GROMACS, the last definition of a type or of a pair is the one that counts."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self.function, self.rule = 1, 0
        # A, B and C under the function 2, by one type's name or by two.
        self._buckingham: dict[tuple[str, ...], list[float]] = {}
        self.types: dict[str, AtomType] = {}
        self.overrides: dict[tuple[str, str], tuple[float, float]] = {}
        self.generates_pairs, self.fudge_lj, self.fudge_qq = False, 1.0, 1.0
        self.pair_types: list[Line] = []
        self.bonded_lines: dict[str, list[Line]] = {}  # by section; virtual sites may need them

    def read_defaults(self, line: Line) -> None:
        if self.rule:
            raise line.error("[ defaults ] is given twice. Are two force fields included?")
        words = line.fields(2, "the nonbonded function and the combination rule")
        self.function = self._choice(line, words[0], "the nonbonded function", _FUNCTIONS)
        if self.function not in _FUNCTIONS.values():
            raise line.error(f"the nonbonded function must be 1 or 2, not {quoted(words[0])}")
        self.rule = self._choice(line, words[1], "the combination rule", _RULES)
        if self.rule not in _COMBINE:
            raise line.error(f"the combination rule must be 1, 2 or 3, not {quoted(words[1])}")
        values = scan(line, "wwwrrr", self._notes)
        self.generates_pairs = any(word[0] in "Yy" for word in values[2:3])
        self.fudge_lj, self.fudge_qq, *_ = *values[3:5], 1.0, 1.0
        for power in values[5:]:
            if power != 12:
                raise line.refusal(f"a repulsion power of {power:g} is not supported, only 12")

    def _choice(self, line: Line, word: str, what: str, names: Mapping[str, int]) -> int:
        return names.get(word.lower()) or leading_integer(line, word, what, self._notes)

    def read_atom_type(self, line: Line) -> None:
        """name [bonded type] [atomic number] mass charge particle V W"""
        if not self.rule:
            raise line.error("[ defaults ] must come before [ atomtypes ]. Include a force field.")
        layout = "a name, mass, charge, particle type (such as A) and two Lennard-Jones parameters"
        fields = line.fields(6, layout)
        at = next((k for k in (5, 3, 4) if len(fields[k]) == 1 and fields[k].isalpha()), None)
        if at is None or len(fields) < at + 3:
            raise line.error(f"expected {layout}, found {quoted(line.text)}")
        if self.function == 2:
            self._buckingham[fields[0],] = self._buckingham_parameters(line, at + 1)
        v, w = self._lennard_jones(line, at + 1) if self.function == 1 else (0.0, 0.0)
        number = fields[at - 3] if at > 3 else ""
        self.types[fields[0]] = AtomType(
            fields[0],
            fields[1] if at == 5 or (at == 4 and not number.isdecimal()) else fields[0],
            int(number) if number.isdecimal() and len(number) < 4 else 0,
            leading_real(line, fields[at - 2], "the mass", self._notes),
            leading_real(line, fields[at - 1], "the charge", self._notes),
            fields[at].upper(),
            v,
            w,
        )

    def read_override(self, line: Line) -> None:
        fields = line.fields(5, "two atom types, the function 1 and two Lennard-Jones parameters")
        if leading_integer(line, fields[2], "the function", self._notes) != self.function:
            raise line.error(f"the function must be {self.function}, as in [ defaults ]")
        first, second = sorted(self.atom_type(name, line).name for name in fields[:2])
        if self.function == 2:
            self._buckingham[first, second] = self._buckingham_parameters(line, 3)
        elif len(scan(line, "wwwrrr")) == 6:
            self._notes.add(line, "grompp skips this line, which has more than two parameters.")
        else:
            self.overrides[first, second] = self._lennard_jones(line, 3)

    def _lennard_jones(self, line: Line, column: int) -> tuple[float, float]:
        numbers = scan(line, "w" * column + "rr", self._notes)[column:]
        if len(numbers) < 2:
            raise line.error(f"expected two Lennard-Jones parameters in {quoted(line.text)}")
        return numbers[0], numbers[1]

    def _buckingham_parameters(self, line: Line, column: int) -> list[float]:
        numbers = scan(line, "w" * column + "rrr", self._notes)[column:]
        if len(numbers) < 3:
            raise line.error(f"expected Buckingham's a, b and c in {quoted(line.text)}")
        return numbers

    def potential(self, names: Sequence[str]) -> Potential | None:
        """Buckingham's potential for these types, or None for Lennard-Jones."""
        if self.function == 1:
            return None
        own = np.array([self._buckingham[name,] for name in names])
        tables, index = combination.buckingham(*own.T), {name: k for k, name in enumerate(names)}
        for pair, given in self._buckingham.items():
            if len(pair) == 2 and index.keys() >= set(pair):
                i, j = (index[name] for name in pair)
                tables[:, i, j] = tables[:, j, i] = given
        return Potential.buckingham(*tables)

    def atom_type(self, name: str, line: Line) -> AtomType:
        return look_up(name, self.types, "atom type", line)

    def coefficients(self, v: float, w: float) -> tuple[float, float]:
        """c6 and c12 from a pair's two parameters, which are σ and ε unless the rule is 1."""
        if self.rule == 1:
            return v, w
        with np.errstate(over="ignore", invalid="ignore"):  # What is not finite is refused later.
            c6, c12 = combination.from_sigma_epsilon(np.array(v), np.array(w))
        return float(c6), float(c12)

    def tables(self, names: Sequence[str]) -> combination.Tables:
        """c6 and c12 for every two of these types. Types that look alike are never merged."""
        v, w = np.array([self.types[name][-2:] for name in names]).T
        index = {name: k for k, name in enumerate(names)}
        with np.errstate(over="ignore", invalid="ignore"):  # System refuses what is not finite
            c6, c12 = _COMBINE[self.rule](v, w)
            for (first, second), given in self.overrides.items():
                if first in index and second in index:
                    i, j = index[first], index[second]
                    c6[i, j], c12[i, j] = c6[j, i], c12[j, i] = self.coefficients(*given)
        return c6, c12
