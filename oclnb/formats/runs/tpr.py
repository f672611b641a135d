"""A .tpr, written out again as the three text files that it stands for.

So one reader of topologies and one of run parameters serve both routes, with all their checks.
"""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from oclnb.errors import InputError, UnsupportedError
from oclnb.formats.coordinates.structure import Structure
from oclnb.formats.index import usual_groups
from oclnb.formats.runs.dump import dump
from oclnb.formats.text import Line
from oclnb.physics.arrays import Floats, Ints
from oclnb.physics.system import System

_FUNCTION = re.compile(r"functype\[(\d+)\]=(\w+),((?:(?!functype).)*)")
_NUMBER_AFTER_NAME = re.compile(r"\w= *([^\s,]+)")
_INTERACTION = re.compile(r"^ +\d+ type=(\d+) \((\w+)\)(.*)", re.M)
_ATOM = re.compile(
    r"type= *(\d+), typeB= *(\d+), ptype= *(\w+), m= *(\S+), q= *(\S+), mB= *(\S+), qB= *(\S+), "
    r"resind= *(\d+), atomnumber= *(-?\d+)"
)
# GROMACS's name for a virtual site: the number of its parents, and its function in a topology.
_SITES = {
    **{"VSITE1": (1, 1), "VSITE2": (2, 1), "VSITE2FD": (2, 2), "VSITE3": (3, 1)},
    **{"VSITE3FD": (3, 2), "VSITE3FAD": (3, 3), "VSITE3OUT": (3, 4)},
    **{"VSITE4FD": (4, 1), "VSITE4FDN": (4, 2)},
}
# A part of GROMACS's name for another interaction, and a section that has it left out by name.
_SECTIONS = {
    "POL": "polarization",
    "RES$|ANGRES": "position_restraints",
    "CONSTR": "constraints",
    "CMAP": "cmap",
    "DIHS": "dihedrals",
    "ANGLES|UREY|CROSS": "angles",
    "": "bonds",
}


class RunFile:
    """The parts of one .tpr."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._inputs, _, rest = dump(path).partition("\nheader:")
        self._topology, _, self._state = rest.partition("\nbox (3x3):")

    @functools.cached_property
    def _functions(self) -> dict[int, tuple[str, list[str]]]:
        return {
            int(number): (name, _NUMBER_AFTER_NAME.findall(values))
            for number, name, values in _FUNCTION.findall(self._topology)
        }

    def options(self) -> dict[str, str]:
        """The run parameters, under the names of an .mdp. Some may be unknown to an .mdp."""
        found = dict(re.findall(r"^ {3}(\S+) += (\S+)$", self._inputs, re.M))
        for module, option, value in re.findall(r"^ +(\S+):\n +(\S+) += (\S+)", self._inputs, re.M):
            found[f"{module}-{option}"] = value
        if re.search(r"energygrp-flags.*:.*[1-9]", self._inputs):
            found["energygrp-excl"] = "some"
        if not float(found.get("fourierspacing", 1)):  # The grid itself was given.
            del found["fourierspacing"]
        found.pop("mass-repartition-factor", None)  # The masses already show it.
        return found | {"energygrps": " ".join(self._energy_group_names())}

    def with_energy_groups(self, system: System) -> System:
        """The system of this file, with the atoms of each of `energygrps` among its groups."""
        rows = re.findall(r"groupnr\[ *\d+\] = +\d+ +(\d+)", self._topology)
        index = np.array(rows or [0] * system.n_atoms, int)
        groups: dict[str, Ints] = {
            name: np.flatnonzero(index[: system.n_atoms] == n)
            for n, name in enumerate(self._energy_group_names())
        }
        notes = []
        if len(index) > system.n_atoms:  # convert-tpr leaves the groups of the whole system.
            usual = usual_groups(system)
            for name in groups:
                if name in usual or name in ("Protein", "Water", "SOL"):
                    groups[name] = usual.get(name, groups[name][:0])
                elif len(groups[name]):
                    notes.append(
                        f"{self.path.name} was cut from a larger system. As in mdrun, the group "
                        f"{name} assumes that the first atoms were kept; if not, give an index."
                    )
        taken = {name.lower() for name in groups}
        own = {
            k: atoms for k, atoms in system.groups.items() if k in groups or k.lower() not in taken
        }
        return system.replace(groups=own | groups, notes=(*system.notes, *notes))

    def _energy_group_names(self) -> list[str]:
        """Without the last "rest", which grompp adds. An index may have one of its own too."""
        names = self._find(r"grp\[Energy Mon\. *\] nr=\d+, name=\[(.*)\]").split()
        return names[:-1] if names[-1] == "rest" else names

    def structure(self) -> Structure:
        """Its atoms have no names, since those are in the topology."""
        positions, box, velocities = map(self._vectors, ("x", "box", "v"))
        if not len(positions):
            raise InputError("it holds no coordinates", self.path)
        unnamed, residues = np.full(len(positions), ""), np.ones(len(positions), int)
        moving = velocities if velocities.any() else None
        return Structure(
            "", positions, box if box.any() else None, unnamed, unnamed, residues, moving
        )

    def topology(self) -> Iterator[Line]:
        """The lines of a .top that has the same nonbonded energies."""
        molecules = re.split(r"\n   moltype \(\d+\):", self._topology)[1:]
        names = [_word(re.findall(r'name="(.*)"', text)[0]) for text in molecules]
        lines = [*self._force_field(molecules)]
        for name, text in zip(names, molecules, strict=True):
            lines += ["[ moleculetype ]", f"{name} 0", *self._molecule(text)]
        lines += ["[ system ]", self._find(r'name="(.*)"').lstrip("[ "), "[ molecules ]"]
        for kind, count in re.findall(r"moltype += (\d+).*\n +#molecules += (\d+)", self._topology):
            lines.append(f"{names[int(kind)]} {count}")
        if between := re.search(r"Interactions += true(.*?)ffparams:", self._topology, re.S):
            lines.append("[ intermolecular_interactions ]")
            lines += ["[ pairs ]", "1 2"] if re.search(r"\(LJC?14\w*\)", between[1]) else []
            lines += ["[ pairs_nb ]", "1 2"] if "(LJC_NB)" in between[1] else []
        return (Line(text, self.path, 0) for text in lines if text)

    def _force_field(self, molecules: list[str]) -> Iterator[str]:
        """A type is named by its row in the table, its kind of particle and its element."""
        if self._functions[0][0] != "LJ_SR":
            raise UnsupportedError(
                "only Lennard-Jones is read from a .tpr; bring the .top instead", self.path
            )
        fudge_qq, power = (self._find(rf"{name} += (\S+)") for name in ("fudgeQQ", "reppow"))
        yield from ("[ defaults ]", f"1 1 no 1 {fudge_qq} {power}", "[ atomtypes ]")
        types = {
            (int(row), particle[0], number)
            for text in molecules
            for row_a, row_b, particle, *_, number in _ATOM.findall(text)
            for row in (row_a, row_b)
        }
        for row, particle, number in sorted(types):
            yield f"{row}{particle}{number} {max(int(number), 0)} 0 0 {particle} 0 0"
        yield "[ nonbond_params ]"
        size = int(self._find(r"atnr=(\d+)"))
        for first, second in itertools.combinations_with_replacement(sorted(types), 2):
            c6, c12 = self._functions[first[0] * size + second[0]][1]
            yield f"{''.join(map(str, first))} {''.join(map(str, second))} 1 {c6} {c12}"

    def _molecule(self, text: str) -> Iterator[str]:
        names = re.findall(r'atom\[\d+\]=\{name="(.*)"', text)
        residues = re.findall(r"""residue\[\d+\]=\{name="(.*)", nr=(-?\d+), ic='(.)'""", text)
        yield "[ atoms ]"
        for n, (atom, name) in enumerate(zip(_ATOM.findall(text), names, strict=True), 1):
            row, row_b, particle, mass, charge, mass_b, charge_b, residue, element = atom
            residue_name, number, insertion = residues[int(residue)]
            yield (
                f"{n} {row}{particle[0]}{element} {number}{insertion} {_word(residue_name)} "
                f"{_word(name)} 1 {charge} {mass} {row_b}{particle[0]}{element} {charge_b} {mass_b}"
            )
        yield "[ exclusions ]"
        for atom, partners in re.findall(r"excls\[(\d+)\]\[[^]]*\]=\{([^}]*)\}", text):
            later = [int(k) for k in re.findall(r"\d+", partners) if int(k) > int(atom)]
            yield " ".join(str(k + 1) for k in [int(atom), *later])
        for kind, entries in itertools.groupby(_INTERACTION.findall(text), lambda entry: entry[1]):
            rows = [
                ([str(int(k) + 1) for k in atoms.split()], self._functions[int(number)][1])
                for number, _, atoms in entries
            ]
            yield from _interactions(kind, rows)

    def _find(self, pattern: str) -> str:
        if (found := re.search(pattern, self._topology)) is None:
            raise UnsupportedError(
                "this release of gmx dump prints it in a form that is not known here. "
                "Bring the .gro, the .top and the .mdp instead",
                self.path,
            )
        return found[1]

    def _vectors(self, name: str) -> Floats:
        rows = re.findall(rf" {name}\[ *\d+\]=\{{(.*)\}}", self._state)
        return np.loadtxt(rows, delimiter=",", ndmin=2) if rows else np.empty((0, 3))


def _interactions(kind: str, rows: list[tuple[list[str], list[str]]]) -> Iterator[str]:
    """A section of a topology. Each of `rows` holds the atoms and the parameters of one entry."""
    if kind == "VSITEN":  # It has an entry for each parent of a site.
        yield "[ virtual_sitesn ]"
        for site, parents in itertools.groupby(rows, lambda row: row[0][0]):
            yield " ".join([site, "3", *(f"{atoms[1]} {given[1]}" for atoms, given in parents)])
        return
    if kind in _SITES:
        section, function = f"virtual_sites{_SITES[kind][0]}", _SITES[kind][1]
    elif kind in ("LJ14", "LJC14_Q"):
        section, function = "pairs", 1 if kind == "LJ14" else 2
    elif kind in ("SETTLE", "LJC_NB"):
        section, function = "settles" if kind == "SETTLE" else "pairs_nb", 1
    else:  # One entry is enough to name a bonded term. With nrexcl 0, a bond excludes nothing.
        section = next(name for part, name in _SECTIONS.items() if re.search(part, kind))
        yield from (f"[ {section} ]", " ".join(rows[0][0][:2]))
        return
    yield f"[ {section} ]"
    for atoms, given in rows:
        if kind == "VSITE3FAD":  # A .tpr holds d cos θ and d sin θ.
            along, across = map(float, given)
            given = [repr(math.degrees(math.atan2(across, along))), repr(math.hypot(along, across))]
        yield " ".join([*(atoms[:1] if kind == "SETTLE" else atoms), str(function), *given])


def _word(name: str) -> str:
    return "_".join(name.split()) or "_"
