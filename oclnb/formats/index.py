"""GROMACS's index files, and the groups that it offers when there is none."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from oclnb.errors import InputError
from oclnb.formats.naming import residue_kind
from oclnb.formats.text import Line, PathLike, as_path, quoted, read_lines
from oclnb.physics.arrays import MAX_ATOMS, Flags, Ints
from oclnb.physics.system import System

MAX_INDEX_BYTES = 1_000_000_000

_BACKBONE = ["N", "CA", "C"]
_MAIN_CHAIN = [*_BACKBONE, "O", "O1", "O2", "OC1", "OC2", "OT", "OXT"]
_MAIN_CHAIN_HYDROGENS = ["H1", "H2", "H3", "H", "HN"]
_DUMMY_MASSES = [f"M{atom}{n}" for atom in ("N", "CB", "CG", "CD", "CE", "NZ") for n in (1, 2)]


def read_index(path: PathLike) -> dict[str, Ints]:
    """The groups of an .ndx file. As in grompp, the first of two with one name counts.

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
            name, bracket, rest = line.text[1:].partition("]")
            if not bracket or not name.strip() or rest.strip():
                raise line.error(f"expected a name in brackets, found {quoted(line.text)}")
            atoms = []
            groups.setdefault(name.strip(), atoms)
        elif line.text and atoms is None:
            raise line.error(f"expected a name such as [ Protein ], found {quoted(line.text)}")
        elif line.text and atoms is not None:
            listed = [line.integer(word, "an atom's number") for word in line.text.split()]
            if not 1 <= min(listed) <= max(listed) <= MAX_ATOMS:
                raise line.error(f"atoms are numbered from 1 to at most {MAX_ATOMS:,}")
            atoms += listed
    if not groups:
        raise InputError("holds no groups", file)
    return {name: np.array(members, np.int32) - 1 for name, members in groups.items()}


def usual_groups(system: System) -> dict[str, Ints]:
    """The groups that `gmx make_ndx` starts with, such as Protein, Backbone, Water and SOL.

    Args:
        system: the groups follow from the names of its residues and atoms.

    Returns:
        The atoms of each group that has any, as indices from 0.
    """
    residue_names, residue = np.unique(system.residue_names, return_inverse=True)
    kind_of = np.array([residue_kind(name) for name in residue_names])
    kinds: dict[str, Flags] = defaultdict(lambda: np.zeros(system.n_atoms, bool))
    kinds |= {str(kind): (kind_of == kind)[residue] for kind in set(kind_of)}
    protein, water, ions = kinds["Protein"], kinds["Water"], kinds["Ion"]

    masks = {"System": np.ones(system.n_atoms, bool)}
    if protein.any():
        masks |= {name: protein & mask for name, mask in _parts_of_protein(system).items()}
        masks["non-Protein"] = ~protein
    masks |= {kind: kinds[kind] for kind in ("DNA", "RNA", "Other", "Ion")}
    if water.any():
        masks |= {"Water": water, "SOL": water, "non-Water": ~water}
    for n in np.flatnonzero((kind_of == "Other") | (kind_of == "Ion")):
        masks.setdefault(str(residue_names[n]), residue == n)
    if water.any() and ions.any():
        masks["Water_and_ions"] = water | ions
    return {name: np.flatnonzero(mask) for name, mask in masks.items() if mask.any()}


def _parts_of_protein(system: System) -> dict[str, Flags]:
    names = np.char.upper(np.char.lstrip(system.atom_names, "0123456789"))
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
