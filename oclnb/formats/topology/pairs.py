"""[ pairs ], [ pairtypes ] and [ pairs_nb ], turned into the parameters of each pair."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from oclnb.errors import InputError
from oclnb.formats.scanning import Notes, scan
from oclnb.formats.text import Line, quoted
from oclnb.formats.topology.forcefield import ForceField
from oclnb.formats.topology.molecule import Molecule
from oclnb.physics.pairs import OneFourPairs

Coefficients = tuple[float, float]  # c6 and c12


def _as_pairs(rows: list[tuple[float, ...]]) -> OneFourPairs:
    table = np.array(rows).reshape(-1, 6)
    return OneFourPairs(table[:, :2].astype(int), *table[:, 2:].T)


class PairReader:
    """Gives each molecule's pairs. It is used last, when all types are known.

    A fault in the 1-4 pairs becomes their `refusal`, so that the other terms can still be computed.
    """

    def __init__(self, forcefield: ForceField, state: str | None, notes: Notes) -> None:
        self._forcefield, self._state, self._notes = forcefield, state, notes
        self._listed: dict[tuple[str, ...], Line] | None = None
        self._known: dict[tuple[str, ...], Coefficients] = {}

    def pairs_of(self, molecule: Molecule) -> OneFourPairs:
        try:
            return _as_pairs([self._read(molecule, line) for line in molecule.pair_lines["pairs"]])
        except InputError as error:
            return OneFourPairs(refusal=str(error))

    def nb_pairs_of(self, molecule: Molecule) -> OneFourPairs:
        """These are a part of the short-range rows, so a fault in them is raised at once."""
        return _as_pairs([self._read_nb(molecule, line) for line in molecule.pair_lines["pairsnb"]])

    def _read_nb(self, molecule: Molecule, line: Line) -> tuple[float, ...]:
        i, j, _, given = self._fields(molecule, line, "pairs_nb", functions=(1,))
        if len(given) != 4:
            raise line.error("[ pairs_nb ] takes two charges and two LJ parameters")
        first, second, v, w = given
        return i, j, *self._forcefield.coefficients(v, w), 0.0, first * second

    def _fields(
        self, molecule: Molecule, line: Line, section: str, functions: tuple[int, ...]
    ) -> tuple[int, int, int, list[float]]:
        """Two atoms, the function, and the parameters after it."""
        (i, j), function = molecule.interaction(line, 2, "two atom numbers")
        if i == j:
            raise line.error(f"atom {i + 1} is paired with itself")
        if function not in functions:
            raise line.error(f"[ {section} ] has no function {function}")
        given = scan(line, "wwwrrrrr", self._notes)[3:] if line.text.split()[3:] else []
        return i, j, function, given

    def _read(self, molecule: Molecule, line: Line) -> tuple[float, ...]:
        """Two atoms, c6, c12, and the `fudge_qq` and `qq` of `OneFourPairs`."""
        i, j, function, given = self._fields(molecule, line, "pairs", functions=(1, 2))
        if not given and function == 2:
            self._notes.add(line, "grompp gives no LJ to a pair of function 2 without parameters.")
            return i, j, 0.0, 0.0, self._forcefield.fudge_qq, 0.0
        if not given:
            names = sorted((molecule.atoms[i].type.name, molecule.atoms[j].type.name))
            return i, j, *self._of_types(tuple(names), line), self._forcefield.fudge_qq, 0.0
        if function == 1:
            return i, j, *self._of_state(given, line), self._forcefield.fudge_qq, 0.0
        if len(given) != 5:
            raise line.error("function 2 takes fudgeQQ, two charges and two LJ parameters, or none")
        fudge_qq, first, second, v, w = given
        return i, j, *self._forcefield.coefficients(v, w), 0.0, fudge_qq * first * second

    def _of_state(self, numbers: list[float], line: Line) -> Coefficients:
        """From two parameters, or from two for each free-energy state."""
        if len(numbers) not in (2, 4):
            raise line.error(f"expected two Lennard-Jones parameters in {quoted(line.text)}")
        v, w = numbers[-2:] if self._state == "B" else numbers[:2]
        return self._forcefield.coefficients(v, w)

    def _of_types(self, names: tuple[str, ...], line: Line) -> Coefficients:
        if names not in self._known:
            self._known[names] = self._look_up(names, line)
        return self._known[names]

    def _look_up(self, names: tuple[str, ...], line: Line) -> Coefficients:
        """An entry of [ pairtypes ] is used as it is. Only generated ones are scaled by fudgeLJ."""
        forcefield = self._forcefield
        if self._listed is None:
            self._listed = {self._key(entry): entry for entry in forcefield.pair_types}
        if entry := self._listed.get(names):
            values = scan(entry, "wwirrrr", self._notes)
            if values[2:3] != [1]:
                raise entry.refusal("only function 1 of [ pairtypes ] is supported")
            return self._of_state(values[3:], entry)
        if not forcefield.generates_pairs:
            raise line.error(
                f"[ pairtypes ] has no entry for {names[0]} and {names[1]}, and gen-pairs is no"
            )
        if forcefield.function == 2:
            raise line.error("gen-pairs cannot make a 1-4 pair from Buckingham's parameters")
        c6, c12 = forcefield.tables(list(dict.fromkeys(names)))
        return forcefield.fudge_lj * c6[0, -1], forcefield.fudge_lj * c12[0, -1]

    def _key(self, entry: Line) -> tuple[str, ...]:
        return tuple(sorted(self._type_names(entry.text.split()[:2], entry)))

    def _type_names(self, words: Iterable[str], entry: Line) -> Iterable[str]:
        """As [ atomtypes ] spells them. An entry for a type that does not exist is never used."""
        for word in words:
            try:
                yield self._forcefield.atom_type(word, entry).name
            except InputError:
                yield word
