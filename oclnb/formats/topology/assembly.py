"""A topology's molecules laid end to end and joined with coordinates, to make a System."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np

from oclnb.errors import InputError
from oclnb.formats import naming
from oclnb.formats.coordinates.structure import Structure, rising_residues
from oclnb.formats.text import located
from oclnb.formats.topology.molecule import MAX_EXCLUSIONS, Molecule
from oclnb.formats.topology.sections import Topology
from oclnb.physics.arrays import MAX_TYPES, Ints, Labels, ragged_range, whole_number
from oclnb.physics.pairs import OneFourPairs
from oclnb.physics.rigid import RigidWaters
from oclnb.physics.system import System
from oclnb.physics.virtual_sites import SiteBatch, VirtualSites, order_sites


def assemble(topology: Topology, structure: Structure, name: str) -> System:
    """Names, charges and masses come from the topology, as in GROMACS."""
    molecules = list(dict.fromkeys(molecule for molecule, _ in topology.blocks))
    index = {molecule: k for k, molecule in enumerate(molecules)}
    # For every molecule in the system: its type, its size and its first atom.
    kinds = np.repeat(*np.array([(index[m], count) for m, count in topology.blocks]).T)
    lengths = np.array([len(molecule.atoms) for molecule in molecules])
    sizes = lengths[kinds]
    firsts = np.cumsum(sizes) - sizes
    by_kind = np.split(firsts[np.argsort(kinds, kind="stable")], np.cumsum(np.bincount(kinds))[:-1])
    copies = dict(zip(molecules, by_kind, strict=True))
    # For every atom in the system: its place among the atoms of the molecule types.
    atoms = [atom for molecule in molecules for atom in molecule.atoms]
    source = ragged_range((np.cumsum(lengths) - lengths)[kinds], sizes)

    type_names, types = np.unique([atom.type.name for atom in atoms], return_inverse=True)
    whole_number("the number of atom types in use", len(type_names), 1, MAX_TYPES)
    per_atom: dict[str, Any] = {
        "masses": [atom.mass for atom in atoms],
        "atom_names": [atom.name for atom in atoms],
        "residue_names": [atom.residue_name for atom in atoms],
        "elements": [naming.element(atom.type.atomic_number, atom.mass) for atom in atoms],
    }
    per_atom = {field: np.array(values)[source] for field, values in per_atom.items()}
    residues = rising_residues(
        [atom.residue_label for atom in atoms], np.array([a.residue_name for a in atoms])
    )[source]
    begins = np.diff(residues, prepend=residues[0]) != 0
    begins[firsts[1:]] = True
    terms = [term for molecule in molecules for term in molecule.bonded_terms]
    if topology.intermolecular:
        terms.append("intermolecular terms")
    return System(
        structure.positions,
        np.array([atom.charge for atom in atoms])[source],
        types[source],
        *topology.forcefield.tables(type_names.tolist()),
        potential=topology.forcefield.potential(type_names.tolist()),
        box=structure.box,
        velocities=structure.velocities,
        name=name,
        residue_ids=residues[0] + np.cumsum(begins),
        exclusions=_exclusions(copies),
        pairs=_pairs(topology, copies),
        groups=_groups(copies),
        virtual_sites=_sites(copies),
        rigid_waters=_rigid_waters(copies),
        bonded_terms=tuple(dict.fromkeys(terms)),
        notes=(*structure.notes, *_name_mismatch(structure, per_atom["atom_names"])),
        **per_atom,
    )


def _exclusions(copies: dict[Molecule, Ints]) -> Ints:
    parts, total = [], 0
    for molecule, starts in copies.items():
        with located(molecule.line.path, molecule.line.number):
            pairs = molecule.exclusions()
        total += len(pairs) * len(starts)
        if total > MAX_EXCLUSIONS:
            raise InputError(f"the system has more than {MAX_EXCLUSIONS:,} excluded pairs")
        parts.append(np.add.outer(starts, pairs).reshape(-1, 2))
    return np.concatenate(parts)


def _pairs(topology: Topology, copies: dict[Molecule, Ints]) -> OneFourPairs:
    for line in topology.intermolecular_pairs:
        error = line.refusal("pairs under [ intermolecular_interactions ] are not supported")
        return OneFourPairs(refusal=str(error))
    parts = topology.pairs
    if sum(len(parts[molecule]) * len(copies[molecule]) for molecule in copies) > MAX_EXCLUSIONS:
        return OneFourPairs(refusal=f"there are more than {MAX_EXCLUSIONS:,}")
    return OneFourPairs.joined([parts[molecule].tiled(copies[molecule]) for molecule in copies])


def _sites(copies: dict[Molecule, Ints]) -> VirtualSites:
    batches: list[SiteBatch] = []
    for molecule, starts in copies.items():
        with located(molecule.line.path, molecule.line.number):
            batches += order_sites(molecule.sites()).tiled(starts).batches
    return VirtualSites(tuple(batches))


def _rigid_waters(copies: dict[Molecule, Ints]) -> RigidWaters:
    parts = [
        RigidWaters(*map(np.array, zip(*molecule.settles, strict=True))).tiled(starts)
        for molecule, starts in copies.items()
        if molecule.settles
    ]
    return RigidWaters.joined([RigidWaters(), *parts])


def _groups(copies: dict[Molecule, Ints]) -> dict[str, Ints]:
    """Protein, Water and Ions, then each molecule type that is not just one of those again."""
    families, by_type = defaultdict(list), {}
    for molecule, starts in copies.items():
        atoms = molecule.atoms
        by_type[molecule.name] = np.add.outer(starts, np.arange(len(atoms))).ravel()
        is_ion = len(atoms) == 1 and atoms[0].charge != 0
        if family := naming.family({atom.residue_name for atom in atoms}, is_ion=is_ion):
            families[family].append(molecule.name)
    groups = {
        family: np.sort(np.concatenate([by_type[name] for name in names]))
        for family, names in families.items()
    }
    alone = {names[0] for names in families.values() if len(names) == 1}
    return groups | {k: atoms for k, atoms in by_type.items() if k not in {*alone, *groups}}


def _name_mismatch(structure: Structure, names: Labels) -> list[str]:
    """grompp's warning about atoms in another order. Only the first letters are compared."""
    differ = np.flatnonzero(structure.atom_names != names)
    # Setting bit 0x20 makes a letter lower case, and turns an empty name into a space.
    ours, theirs = (
        np.char.lstrip(each[differ], "0123456789").astype("U1").view(np.uint32) | 0x20
        for each in (names, structure.atom_names)
    )
    differ = differ[(ours != theirs) & (theirs != 0x20)]
    if not differ.size:
        return []
    first = differ[0]
    return [
        f"{len(differ):,} atom names differ between the files, first at atom {first}: "
        f"{structure.atom_names[first]} in the coordinates, {names[first]} in the topology. "
        "The topology's were used. Is [ molecules ] in the order of the coordinates?"
    ]
