"""GROMACS topologies: which section each line belongs to, and who reads it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial

from oclnb.formats.scanning import Notes, scan
from oclnb.formats.text import Line, quoted
from oclnb.formats.topology.forcefield import ForceField, look_up
from oclnb.formats.topology.molecule import Molecule
from oclnb.formats.topology.pairs import PairReader
from oclnb.formats.topology.site_geometry import TYPE_SECTIONS
from oclnb.physics.arrays import MAX_ATOMS, suggestion
from oclnb.physics.settings import squash

Reader = Callable[[Line], None]

# Sections of a molecule that add energy terms of their own, and what those are called.
_BONDED = {
    "bonds": "bonds",
    "constraints": "constraints",
    "pairs": "1-4 pairs",
    "angles": "angles",
    "dihedrals": "dihedrals",
    "cmap": "CMAP",
    "positionrestraints": "restraints",
    "distancerestraints": "restraints",
    "dihedralrestraints": "restraints",
    "orientationrestraints": "restraints",
    "anglerestraints": "restraints",
    "anglerestraintsz": "restraints",
}
_POLARISATION = ("polarization", "waterpolarization", "tholepolarization")
# Parameters of bonded terms, and leftovers of implicit solvent that GROMACS skips too.
_SKIPPED = (
    "dihedraltypes",
    "cmaptypes",
    "implicitgenbornparams",
    "implicitsurfaceparams",
)


class Topology:
    """Everything in a topology that nonbonded energies depend on."""

    def __init__(self, lines: Iterable[Line], state: str | None, notes: Notes) -> None:
        self.forcefield = ForceField(notes)
        self.title = ""
        self.blocks: list[tuple[Molecule, int]] = []  # [ molecules ], without those of count 0
        self.intermolecular = False
        self.intermolecular_pairs: list[Line] = []
        self.n_atoms = 0
        self._state, self._notes = state, notes
        self._molecules: dict[str, Molecule] = {}
        self._current: Molecule | None = None

        read: Reader = _skip  # GROMACS ignores whatever comes before the first section
        for line in lines:
            if line.text.startswith("["):
                read = self._open(line)
            else:
                read(line)
        reader = PairReader(self.forcefield, state, notes)
        self.pairs = {molecule: reader.pairs_of(molecule) for molecule in dict(self.blocks)}
        self.nb_pairs = {molecule: reader.nb_pairs_of(molecule) for molecule in self.pairs}

    def _open(self, header: Line) -> Reader:
        title = header.text[1:].partition("]")[0].strip()
        name = squash(title).replace("dummies", "virtualsites")
        general: dict[str, Reader] = {
            "defaults": self.forcefield.read_defaults,
            "atomtypes": self.forcefield.read_atom_type,
            "nonbondparams": self.forcefield.read_override,
            "pairtypes": self.forcefield.pair_types.append,
            "moleculetype": self._read_molecule_type,
            "system": self._read_title,
            "molecules": self._read_block,
            "intermolecularinteractions": _skip,
            **dict.fromkeys(_SKIPPED, _skip),
            **{
                key: self.forcefield.bonded_lines.setdefault(key, []).append
                for key in TYPE_SECTIONS
            },
        }
        self.intermolecular |= name == "intermolecularinteractions"
        if name in ("moleculetype", "molecules"):
            self._current = None
        if name in general:
            return general[name]
        if self.intermolecular and name == "pairsnb":
            return _refuse_intermolecular_nb_pair
        if self.intermolecular and name == "pairs":
            return self.intermolecular_pairs.append
        if self.intermolecular and name in _BONDED:
            return _skip  # these never make exclusions
        if name not in _MOLECULE_SECTIONS:
            close = suggestion(name[:64], [*general, *_MOLECULE_SECTIONS])
            raise header.error(f"{quoted(header.text)} is not a section of a topology.{close}")
        if name == "exclusions" and self._current is None and self.blocks:
            self._notes.add(header, "grompp ignores [ exclusions ] after [ molecules ].")
            return _skip
        if self._current is None:
            raise header.error(f"[ {title} ] must follow a [ moleculetype ]")
        return partial(_read_in_molecule, self._current, name)

    def _read_molecule_type(self, line: Line) -> None:
        if self._current is not None:
            raise line.error(f"expected [ atoms ] before {quoted(line.text)}")
        self._current = molecule = Molecule(line, self.forcefield, self._state, self._notes)
        if (earlier := self._molecules.setdefault(molecule.name, molecule)) is not molecule:
            place = f"{earlier.line.path}:{earlier.line.number}"
            raise line.error(f"molecule type {molecule.name} is already defined at {place}")

    def _read_title(self, line: Line) -> None:
        self.title = self.title or line.text

    def _read_block(self, line: Line) -> None:
        name, word, *_ = line.fields(2, "a molecule's name and how many there are")
        molecule = look_up(name, self._molecules, "molecule type", line)
        _, *numbers = scan(line, "wi", self._notes)
        count = numbers[0] if numbers else line.integer(word, "the count")
        if count < 0:
            raise line.error("the count cannot be negative")
        if count == 0:
            return
        if molecule.refusal:
            raise molecule.refusal
        if not molecule.atoms:
            raise molecule.line.error(f"molecule type {molecule.name} has no atoms")
        self.n_atoms += count * len(molecule.atoms)
        if self.n_atoms > MAX_ATOMS:
            raise line.error(f"this makes {self.n_atoms:,} atoms; the limit is {MAX_ATOMS:,}")
        if self.blocks and self.blocks[-1][0] is molecule:
            count += self.blocks.pop()[1]
        self.blocks.append((molecule, count))


def _skip(*_: object) -> None:
    """Read a line that no nonbonded energy depends on."""


def _refuse_intermolecular_nb_pair(line: Line) -> None:
    raise line.refusal(
        "[ pairs_nb ] under [ intermolecular_interactions ] is not supported, and without it "
        "LJ (SR) and Coulomb (SR) would be wrong"
    )


def _refuse_polarisation(molecule: Molecule, line: Line) -> None:
    molecule.refuse(line, "polarization is not supported")


_MOLECULE_SECTIONS: dict[str, Callable[[Molecule, Line], None]] = {
    **dict.fromkeys(_BONDED, _skip),
    **dict.fromkeys(_POLARISATION, _refuse_polarisation),
    "atoms": Molecule.read_atom,
    "bonds": partial(Molecule.read_bond, section="bonds"),
    "constraints": partial(Molecule.read_bond, section="constraints"),
    "pairs": partial(Molecule.read_pair, section="pairs"),
    "pairsnb": partial(Molecule.read_pair, section="pairsnb"),
    "angles": Molecule.read_angle,
    "exclusions": Molecule.read_exclusion,
    "settles": Molecule.read_settle,
    "virtualsitesn": Molecule.read_centre_site,
    **{f"virtualsites{n}": partial(Molecule.read_site, n_parents=n) for n in (1, 2, 3, 4)},
}


def _read_in_molecule(molecule: Molecule, section: str, line: Line) -> None:
    if section in _BONDED:
        molecule.bonded_terms[_BONDED[section]] = None
    _MOLECULE_SECTIONS[section](molecule, line)
