"""One [ moleculetype ]: its atoms, exclusions, rigid waters and virtual sites."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np

from oclnb.errors import InputError, UnsupportedError
from oclnb.formats.scanning import Notes, leading_integer, scan
from oclnb.formats.text import Line, quoted
from oclnb.formats.topology.forcefield import AtomType, ForceField
from oclnb.formats.topology.site_geometry import IdealGeometry, OpenSite
from oclnb.physics.arrays import Ints, ragged_range
from oclnb.physics.virtual_sites import Site

MAX_EXCLUSIONS = 50_000_000

# The functions that GROMACS counts as chemical bonds when it applies nrexcl, and all that exist.
_CONNECTING = {"bonds": {1, 2, 3, 4, 5, 7, 8}, "constraints": {1}}
_LAST_FUNCTION = {"bonds": 10, "constraints": 2}
# (parents, function): the construction and its number of parameters.
_SITES = {
    (1, 1): ("linear", 0),
    (2, 1): ("linear", 1),
    (2, 2): ("2fd", 1),
    (3, 1): ("linear", 2),
    (3, 2): ("3fd", 2),
    (3, 3): ("3fad", 2),
    (3, 4): ("3out", 3),
    (4, 2): ("4fdn", 3),
}
_RESIDUE_NUMBER = re.compile(r"[-+]?[0-9]{1,9}(\.[0-9]*|[^0-9])?")

State = tuple[AtomType, float, float]  # type, charge and mass


class TopologyAtom(NamedTuple):
    name: str
    residue_name: str
    residue_label: str  # the number with any insertion code
    type: AtomType
    charge: float
    mass: float


class Molecule:
    """Indices start at 0. What cannot be computed is refused only if the molecule is used."""

    def __init__(self, line: Line, forcefield: ForceField, state: str | None, notes: Notes) -> None:
        self.name, nrexcl = line.fields(2, "the molecule's name and nrexcl")[:2]
        self.nrexcl = leading_integer(line, nrexcl, "nrexcl", notes)
        if self.nrexcl < 0:
            raise line.error("nrexcl cannot be negative")
        self.line = line
        self.atoms: list[TopologyAtom] = []
        self.settles: list[tuple[int, float, float]] = []
        self.bonded_terms: dict[str, None] = {}
        self.refusal: UnsupportedError | None = None
        self._forcefield, self._state, self._notes = forcefield, state, notes
        self.first_b_state: Line | None = None
        self._sites: list[Site | OpenSite] = []
        self._bonded_lines: dict[str, list[Line]] = {"bonds": [], "constraints": [], "angles": []}
        self._states: dict[tuple[str, ...], State] = {}  # most atoms repeat an earlier one
        self.pair_lines: dict[str, list[Line]] = {"pairs": [], "pairsnb": []}
        self.bonds: list[tuple[int, int]] = []
        self._excluded: list[tuple[int, int]] = []

    def refuse(self, line: Line, message: str) -> None:
        self.refusal = self.refusal or line.refusal(message)

    def read_atom(self, line: Line) -> None:
        """nr type residue-number residue name charge-group [charge [mass [the same for B]]]"""
        fields = line.fields(6, "number, type, residue number, residue, name and charge group")
        if leading_integer(line, fields[0], "the atom number", self._notes) != len(self.atoms) + 1:
            raise line.error(f"atoms must be numbered in order; expected {len(self.atoms) + 1}")
        if not fields[2].isdecimal() and not _RESIDUE_NUMBER.fullmatch(fields[2]):
            raise line.error(f"the residue number must be a whole number, not {quoted(fields[2])}")
        if re.match(r"[-+]?0?\.0*[1-9]", fields[5]):
            raise line.error(f"the charge group is missing before the charge, {fields[5]}")
        leading_integer(line, fields[5], "the charge group", self._notes)
        if (key := (fields[1], *fields[6:])) not in self._states:
            self._states[key] = self._chosen_state(line)
        residue_label, residue, name = fields[2:5]
        self.atoms.append(TopologyAtom(name[:16], residue[:16], residue_label, *self._states[key]))

    def _chosen_state(self, line: Line) -> State:
        values = scan(line, "wwwwwwrrwrr", self._notes)
        state = self._parameters(line, values[1], values[6:8])
        if len(values) > 8:
            state_b = self._parameters(line, values[8], values[9:])
            if state_b[:2] != state[:2]:
                self.first_b_state = self.first_b_state or line
            state = state_b if self._state == "B" else state
        if state[0].particle in "SB":
            self.refuse(line, "shell particles (polarisable models) are not supported")
        return state

    def _parameters(self, line: Line, name: str, given: list[float]) -> State:
        kind = self._forcefield.atom_type(name, line)
        return kind, given[0] if given else kind.charge, given[1] if given[1:] else kind.mass

    def interaction(self, line: Line, n_atoms: int, layout: str) -> tuple[list[int], int]:
        """The atoms that a line starts with, and the function after them, which is 1 if absent."""
        head = line._replace(text=" ".join(line.fields(n_atoms, layout)[: n_atoms + 1]))
        numbers = scan(head, "i" * (n_atoms + 1), self._notes)
        if len(numbers) < n_atoms:
            raise line.error(f"expected {layout}, found {quoted(line.text)}")
        function = numbers.pop() if len(numbers) > n_atoms else 1
        return [self._index(line, number) for number in numbers], function

    def read_bond(self, line: Line, section: str) -> None:
        (first, second), function = self.interaction(line, 2, "two atom numbers")
        if not 1 <= function <= _LAST_FUNCTION[section]:
            raise line.error(f"[ {section} ] has no function {function}")
        if function in _CONNECTING[section]:
            self.bonds.append((first, second))
        self._bonded_lines[section].append(line)

    def read_angle(self, line: Line) -> None:
        self._bonded_lines["angles"].append(line)

    def read_pair(self, line: Line, section: str) -> None:
        self.pair_lines[section].append(line)

    def read_exclusion(self, line: Line) -> None:
        numbers = self._repeated(line, "", "i")
        if numbers and not 1 <= numbers[0] <= len(self.atoms):
            self._notes.add(line, f"grompp skips this line: {self.name} has no atom {numbers[0]}.")
        else:
            self._excluded += [(numbers[0] - 1, self._index(line, k)) for k in numbers[1:]]

    def _repeated(self, line: Line, start: str, item: str) -> list[Any]:
        """The fields of `start`, then those of `item` for as long as they can be read."""
        words = line.text.split()
        if item == "i" and all(word.isdecimal() and len(word) < 19 for word in words):
            return [int(word) for word in words]
        return scan(line, start + item * (len(words) + 1), self._notes)

    def read_settle(self, line: Line) -> None:
        layout = "the oxygen's number, the function 1, and the O-H and H-H lengths"
        (oxygen,), _ = self.interaction(line, 1, layout)
        if len(lengths := scan(line, "wwrr", self._notes)[2:]) < 2:
            raise line.error(f"expected {layout}, found {quoted(line.text)}")
        d_oh, d_hh = lengths
        if oxygen + 3 > len(self.atoms):
            raise line.error("two hydrogens must follow the oxygen of a settle")
        if not 0 < d_hh < 2 * d_oh:
            raise line.error("these O-H and H-H distances do not form a triangle")
        self.settles.append((oxygen, d_oh, d_hh))

    def read_site(self, line: Line, n_parents: int) -> None:
        layout = f"a site and the {n_parents} atoms that it is built on"
        (site, *parents), function = self.interaction(line, n_parents + 1, layout)
        kind, needed = _SITES.get((n_parents, abs(function)), (None, 0))
        given = scan(line, "w" * (n_parents + 2) + "r" * (needed if kind else 9), self._notes)
        del given[: n_parents + 2]
        if kind is None:
            self.refuse(line, f"function {function} of virtual_sites{n_parents} is not supported")
        elif needed and not given:
            self._sites.append(OpenSite(kind, site, tuple(parents), function < 0, line))
        elif len(given) < needed:
            raise line.error(f"this virtual site needs {needed} parameters, not {len(given)}")
        else:
            self._sites.append(Site(kind, site, tuple(parents), tuple(given)))

    def read_centre_site(self, line: Line) -> None:
        """A centre of geometry (function 1), of mass (2), or of given weights (3)."""
        if len(head := scan(line, "iii")) < 3:
            layout = "a site, a function and the atoms that it is built on"
            raise line.error(f"expected {layout}, found {quoted(line.text)}")
        site, function, *rest = self._repeated(line, "ii", "ir" if head[1] == 3 else "i")
        parents = tuple(self._index(line, number) for number in rest[:: 2 if function == 3 else 1])
        if function == 3:
            weights = rest[1::2]
        elif function in (1, 2):
            weights = [self.atoms[k].mass if function == 2 else 1.0 for k in parents]
        else:
            raise line.error(f"[ virtual_sitesn ] has no function {function}")
        if len(weights) != len(parents) or not (total := sum(weights)):
            raise line.error("each atom needs a weight, and the weights cannot add up to zero")
        shares = tuple(weight / total for weight in weights[1:])
        self._sites.append(Site("linear", self._index(line, site), parents, shares))

    def _index(self, line: Line, number: int) -> int:
        if not 1 <= number <= len(self.atoms):
            raise line.error(f"{self.name} has no atom {number}; it has {len(self.atoms)} atoms")
        return number - 1

    def sites(self) -> list[Site]:
        given = [site for site in self._sites if isinstance(site, Site)]
        if len(given) == len(self._sites):
            return given
        types = [atom.type for atom in self.atoms]
        geometry = IdealGeometry(types, self._bonded_lines, self._forcefield.bonded_lines)
        return given + [geometry.resolve(s) for s in self._sites if isinstance(s, OpenSite)]

    def exclusions(self) -> Ints:
        """(M, 2): the pairs that are listed, or at most nrexcl bonds apart."""
        bonds, listed = (np.array(p, np.int64).reshape(-1, 2) for p in (self.bonds, self._excluded))
        pairs = np.concatenate([within_bonds(bonds, len(self.atoms), self.nrexcl), listed])
        return np.unique(np.sort(pairs, axis=1), axis=0) if len(listed) else pairs


def within_bonds(bonds: Ints, n_atoms: int, steps: int) -> Ints:
    """Pairs i < j joined by a path of at most `steps` bonds: a search from all atoms at once."""
    both_ways = np.concatenate([bonds, bonds[:, ::-1]])
    neighbours = both_ways[np.argsort(both_ways[:, 0]), 1]
    degrees = np.bincount(both_ways[:, 0], minlength=n_atoms)
    starts = np.cumsum(degrees) - degrees
    # A shell holds start * n_atoms + end for the paths of one length.
    shells = [np.empty(0, np.int64), np.arange(n_atoms) * (n_atoms + 1)]
    total = 0
    while len(shells) - 2 < steps and len(shells[-1]):
        start, end = np.divmod(shells[-1], n_atoms)
        if total + degrees[end].sum() > 2 * MAX_EXCLUSIONS:
            raise InputError(f"nrexcl {steps} excludes more than {MAX_EXCLUSIONS:,} pairs")
        onward = neighbours[ragged_range(starts[end], degrees[end])]
        reached = np.sort(np.repeat(start, degrees[end]) * n_atoms + onward)
        reached = reached[np.diff(reached, prepend=-1) > 0]
        shells.append(np.setdiff1d(reached, np.concatenate(shells[-2:]), assume_unique=True))
        total += len(shells[-1])
    pairs = np.stack(np.divmod(np.concatenate(shells), n_atoms), axis=1)
    return pairs[pairs[:, 0] < pairs[:, 1]]
