"""GROMACS's index files, and the groups that it offers when there is none."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np

from oclnb.errors import InputError, warn
from oclnb.formats.residues import OTHER, everyday_type, residue_type
from oclnb.formats.text import Line, PathLike, as_path, quoted, read_lines
from oclnb.physics.arrays import MAX_ATOMS, Flags, Ints, Labels
from oclnb.physics.system import System

MAX_INDEX_BYTES = 1_000_000_000

_ZERO_DECIMALS = re.compile(r"(?<=[0-9])\.0*(?!\S)")
_POLYMERS = ("Protein", "DNA", "RNA")
_BACKBONE = ["N", "CA", "C"]
_MAIN_CHAIN = [*_BACKBONE, "O", "O1", "O2", "OC1", "OC2", "OT", "OXT"]
_MAIN_CHAIN_HYDROGENS = ["H1", "H2", "H3", "H", "HN"]
_DUMMY_MASSES = [f"M{atom}{n}" for atom in ("N", "CB", "CG", "CD", "CE", "NZ") for n in (1, 2)]


def read_index(path: PathLike) -> dict[str, Ints]:
    """The groups of an .ndx file. As in grompp, the first of two with one name counts.

    To grompp a name ends at the first space, so `[ chain A ]` is "chain" as well as "chain A".

    Args:
        path: the file, whose atoms are numbered from 1.

    Returns:
        The atoms of each group, as indices from 0.

    Example:
        oclnb.formats.read_index("index.ndx")["Backbone"]
    """
    file, groups = as_path(path), dict[str, list[int]]()
    atoms: list[int] | None = None
    for number, raw in enumerate(read_lines(file, MAX_INDEX_BYTES), 1):
        line = Line(raw.partition(";")[0].strip(), file, number)
        if line.text.startswith("["):
            name, bracket, after = line.text[1:].partition("]")
            if not bracket or not name.strip():
                raise line.error(f"expected a name in brackets, found {quoted(line.text)}")
            atoms = []
            groups.setdefault(name.split()[0], atoms)
            groups.setdefault(" ".join(name.split()), atoms)
            if after.strip():
                warn(str(line.error(f"grompp ignores {quoted(after)}.")))
        elif line.text and atoms is None:
            raise line.error(f"expected a name such as [ Protein ], found {quoted(line.text)}")
        elif line.text and atoms is not None:
            words = _ZERO_DECIMALS.sub("", line.text).split()
            listed = [line.integer(word, "an atom's number") for word in words]
            if not 1 <= min(listed) <= max(listed) <= MAX_ATOMS:
                raise line.error(f"atoms are numbered from 1 to at most {MAX_ATOMS:,}")
            atoms += listed
    if not groups:
        raise InputError("holds no groups", file)
    return {name: np.array(members, np.int32) - 1 for name, members in groups.items()}


def usual_groups(system: System) -> dict[str, Ints]:
    """The groups that `gmx make_ndx` starts with, such as Protein, Backbone, Water and SOL.

    Args:
        system: the groups follow from the names of its residues and atoms, and `residue_types`.

    Returns:
        The atoms of each group that has any, as indices from 0.
    """
    masks = usual_masks(system.residue_names, system.atom_names, system.residue_types)
    return {name: np.flatnonzero(mask) for name, mask in masks.items()}


def usual_masks(
    residue_names: Labels, atom_names: Labels, declared: Mapping[str, str]
) -> dict[str, Flags]:
    """`usual_groups` for atoms with these labels, as a flag for each atom."""
    names, residue = np.unique(residue_names, return_inverse=True)
    types = np.array([residue_type(name, declared) for name in names])
    everyday = np.array([everyday_type(name, declared) for name in names])
    # Where GROMACS sees no water or no ions, a name such as TIP3 or SOD gives these groups.
    water, ions = ((types if kind in types else everyday) == kind for kind in ("Water", "Ion"))
    protein = (types == "Protein")[residue]

    masks = {"System": np.ones(len(residue), bool)}
    if protein.any():
        masks |= {name: protein & mask for name, mask in _parts_of_protein(atom_names).items()}
        masks["non-Protein"] = ~protein
    masks |= {kind: (types == kind)[residue] for kind in ("DNA", "RNA", OTHER, *types.tolist())}
    masks["Ion"] = ions[residue]
    if water.any():
        masks |= {"Water": water[residue], "SOL": water[residue], "non-Water": ~water[residue]}
    for n in np.flatnonzero(~np.isin(types, _POLYMERS)):
        if names[n] not in masks or not masks[names[n]].any():
            masks[str(names[n])] = residue == n
    if water.any() and ions.any():
        masks["Water_and_ions"] = (water | ions)[residue]
    return {name: mask for name, mask in masks.items() if mask.any()}


def _parts_of_protein(atom_names: Labels) -> dict[str, Flags]:
    names = np.char.upper(np.char.lstrip(atom_names, "0123456789"))
    hydrogen = np.char.startswith(names, "H")
    main_chain = np.isin(names, _MAIN_CHAIN)
    with_hydrogens = main_chain | np.isin(names, _MAIN_CHAIN_HYDROGENS)
    return {
        "Protein": np.ones(len(names), bool),
        "Protein-H": ~hydrogen,
        "C-alpha": names == "CA",
        "Backbone": np.isin(names, _BACKBONE),
        "MainChain": main_chain,
        "MainChain+Cb": main_chain | (names == "CB"),
        "MainChain+H": with_hydrogens,
        "SideChain": ~with_hydrogens,
        "SideChain-H": ~main_chain & ~hydrogen,
        "Prot-Masses": ~np.isin(names, _DUMMY_MASSES),
    }
