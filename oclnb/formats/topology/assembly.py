"""A topology's molecules laid end to end and joined with coordinates, to make a System."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from oclnb.errors import InputError, UnsupportedError
from oclnb.formats.coordinates.structure import Structure
from oclnb.formats.index import usual_masks
from oclnb.formats.residues import OTHER, number_and_code, residue_starts, residue_type
from oclnb.formats.text import located
from oclnb.formats.topology.elements import element
from oclnb.formats.topology.molecule import MAX_EXCLUSIONS, Molecule
from oclnb.formats.topology.sections import Topology
from oclnb.physics.arrays import MAX_TYPES, Flags, Ints, Labels, ragged_range, whole_number
from oclnb.physics.pairs import OneFourPairs
from oclnb.physics.rigid import RigidWaters
from oclnb.physics.system import System
from oclnb.physics.virtual_sites import SiteBatch, VirtualSites, order_sites


def assemble(
    topology: Topology, structure: Structure, name: str, residue_types: Mapping[str, str]
) -> System:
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
    numbers, codes = zip(*(number_and_code(a.residue_label) or (0, "") for a in atoms), strict=True)
    per_atom: dict[str, Any] = {
        "residue_ids": numbers,
        "insertion_codes": codes,
        "masses": [atom.mass for atom in atoms],
        "atom_names": [atom.name for atom in atoms],
        "residue_names": [atom.residue_name for atom in atoms],
        "elements": [element(atom.type.atomic_number, atom.mass) for atom in atoms],
    }
    per_atom = {field: np.array(values) for field, values in per_atom.items()}
    listed = {
        name: residue_types.get(name.upper(), OTHER) for name in {a.residue_name for a in atoms}
    }
    declared = {name: kind for name, kind in sorted(listed.items()) if kind != residue_type(name)}
    groups = _groups(molecules, per_atom["residue_names"], per_atom["atom_names"], declared)
    per_atom = {field: values[source] for field, values in per_atom.items()}
    labels = (per_atom[field] for field in ("residue_ids", "insertion_codes", "residue_names"))
    per_atom["residue_ids"], remarks = _residue_numbers(
        per_atom["residue_ids"], residue_starts(*labels), firsts, structure
    )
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
        residue_types=declared,
        exclusions=_exclusions(copies),
        pairs=_pairs(topology, copies),
        nb_pairs=_tiled(topology.nb_pairs, copies),
        groups={name: np.flatnonzero(mask[source]) for name, mask in groups.items()},
        virtual_sites=_sites(copies),
        rigid_waters=_rigid_waters(copies),
        bonded_terms=tuple(dict.fromkeys(terms)),
        notes=(*structure.notes, *_name_mismatch(structure, per_atom["atom_names"]), *remarks),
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
    try:
        return _tiled(topology.pairs, copies)
    except UnsupportedError as error:
        return OneFourPairs(refusal=str(error))


def _tiled(parts: dict[Molecule, OneFourPairs], copies: dict[Molecule, Ints]) -> OneFourPairs:
    if sum(len(parts[molecule]) * len(copies[molecule]) for molecule in copies) > MAX_EXCLUSIONS:
        raise UnsupportedError(f"there are more than {MAX_EXCLUSIONS:,} listed pairs")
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


def _groups(
    molecules: list[Molecule],
    residue_names: Labels,
    atom_names: Labels,
    declared: Mapping[str, str],
) -> dict[str, Flags]:
    """Protein, Water and Ions, then each molecule type that is not just one of those again.

    The flags are for the atoms of the molecule types. A name of GROMACS's keeps its meaning.
    """
    usual = usual_masks(residue_names, atom_names, declared)
    sizes = [len(molecule.atoms) for molecule in molecules]
    is_ion = [len(m.atoms) == 1 and m.atoms[0].charge != 0 for m in molecules]
    families: dict[str, Flags] = {
        name: usual[name] for name in ("Protein", "Water") if name in usual
    }
    families |= {"Ions": np.repeat(is_ion, sizes)} if any(is_ion) else {}
    meant = {name.lower(): mask for name, mask in (usual | families).items()}
    groups, kinds = dict(families), np.repeat(np.arange(len(sizes)), sizes)
    for kind, molecule in enumerate(molecules):
        mask = meant.get(molecule.name.lower(), kinds == kind)
        if not any(np.array_equal(mask, family) for family in families.values()):
            groups[molecule.name] = mask
    return dict(
        sorted(groups.items(), key=lambda group: (group[0] not in families, group[1].argmax()))
    )


def _residue_numbers(
    written: Ints, starts: Flags, firsts: Ints, structure: Structure
) -> tuple[Ints, list[str]]:
    """Each atom's residue number, and a note if the two files disagree.

    A chain keeps the topology's numbers. The topology gives every copy of a lone residue, such as
    a water, the same number, so these take that of the coordinates. Where that would be ambiguous,
    they are counted on from the chains' highest, as GROMACS does.

    Args:
        written: the topology's number for each atom.
        starts: the atoms at which its labels change.
        firsts: the first atom of each molecule.
        structure: the coordinates.
    """
    starts[firsts] = True
    residue = np.cumsum(starts) - 1
    lengths = np.diff(residue[firsts], append=residue[-1] + 1)
    alone = np.repeat(lengths == 1, lengths) & (len(firsts) > 1)
    numbers, theirs = written[starts], structure.residue_ids[starts]
    numbers[alone] = numbers[~alone].max(initial=0) + 1 + np.arange(alone.sum())
    named = structure.residue_names[0] not in ("", "UNK")
    if not np.array_equal(structure.residue_ids, theirs[residue]) or not named:
        return numbers[residue], []  # The coordinates do not have these residues.
    if len(np.setdiff1d(theirs[alone], numbers[~alone])) == alone.sum():
        numbers[alone] = theirs[alone]
    notes = [
        f"Residue numbers differ between the files, first at atom {np.flatnonzero(starts)[k]}: "
        f"{theirs[k]} in the coordinates, {numbers[k]} in the topology. The topology's were used."
        for k in np.flatnonzero(~alone & (numbers != theirs))[:1]
    ]
    return numbers[residue], notes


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
