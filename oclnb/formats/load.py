"""From file names to a System."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from numpy.typing import ArrayLike

from oclnb.errors import InputError, UnsupportedError
from oclnb.formats.coordinates.gro import parse_gro
from oclnb.formats.coordinates.pdb import parse_pdb
from oclnb.formats.coordinates.structure import MAX_STRUCTURE_BYTES, Structure
from oclnb.formats.coordinates.xyz import parse_xyz
from oclnb.formats.mdp import read_mdp
from oclnb.formats.text import PathLike, as_path, extension, located, read_text
from oclnb.formats.topology.assembly import assemble
from oclnb.formats.topology.preprocessor import Preprocessor
from oclnb.formats.topology.sections import Topology
from oclnb.physics.box import as_box
from oclnb.physics.system import System

_PARSERS = {
    ".gro": parse_gro,
    ".pdb": parse_pdb,
    ".ent": parse_pdb,
    ".xyz": parse_xyz,
    ".extxyz": parse_xyz,
}


def read_structure(path: PathLike) -> Structure:
    """The first frame of a .gro, .pdb or .xyz file, in nm."""
    file = as_path(path)
    parse = _PARSERS.get(extension(file))
    if parse is None:
        raise UnsupportedError("coordinates must be in a .gro, .pdb or .xyz file", file)
    text = read_text(file, MAX_STRUCTURE_BYTES)
    if not text or text.isspace():
        raise InputError("the file is empty", file)
    return parse(text, file)


def load_system(
    conf: PathLike,
    top: PathLike | None = None,
    *,
    mdp: PathLike | None = None,
    defines: Mapping[str, object] | Iterable[str] | None = None,
    include_dirs: Iterable[PathLike] | PathLike | None = None,
    box: ArrayLike | None = None,
    state: Literal["A", "B"] | None = None,
) -> System:
    """Join coordinates (.gro, .pdb or .xyz) with a GROMACS topology, as grompp does.

    `defines` and `include_dirs` reach the topology's preprocessor, and so do the `define` and
    `include` lines of `mdp`. `box` replaces the file's box. `state` picks one end of a
    free-energy topology.
    """
    if state not in (None, "A", "B"):
        raise InputError(f'state must be "A" or "B", not {state!r}')
    structure = read_structure(conf)
    if top is None:
        raise InputError(
            "coordinates alone have no charges or Lennard-Jones parameters. Name the topology, as "
            'in top="topol.top", or pass read_structure(...).positions to System.from_arrays.',
            conf,
        )
    if box is not None:
        notes = tuple(note for note in structure.notes if "no box" not in note)
        structure = dataclasses.replace(structure, box=as_box(box), notes=notes)

    macros, folders = _macros(defines or ()), _folders(include_dirs or ())
    if mdp is not None:
        parameters = read_mdp(mdp)
        macros, folders = parameters.defines() | macros, folders + parameters.include_dirs()
    topology = Topology(Preprocessor(macros, folders).lines(as_path(top)), state)
    if not topology.blocks:
        raise InputError("no molecules are listed. A topology ends with [ molecules ].", top)
    if topology.n_atoms != len(structure.positions):
        listed = [f"{count:,} {molecule.name}" for molecule, count in topology.blocks[:6]]
        raise InputError(
            f"[ molecules ] adds up to {topology.n_atoms:,} atoms "
            f"({', '.join(listed + ['...'] * (len(topology.blocks) > 6))}), "
            f"but {os.fspath(conf)} has {len(structure.positions):,}",
            top,
        )
    with located(top):
        return assemble(topology, structure, topology.title or as_path(conf).stem)


def _folders(names: Iterable[PathLike] | PathLike) -> list[Path]:
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [as_path(names)]
    return [as_path(name) for name in names]


def _macros(defines: Mapping[str, object] | Iterable[str]) -> dict[str, str]:
    """From {"POSRES": True, "K": 5}, ["POSRES", "K=5"] or "-DPOSRES -DK=5"."""
    if isinstance(defines, Mapping):
        return {
            str(name): "" if value is True or value is None else str(value)
            for name, value in defines.items()
            if value is not False
        }
    if not isinstance(defines, Iterable):
        raise InputError(f"defines must be a dict such as {{'FLEXIBLE': True}}, not {defines!r}")
    words = defines.split() if isinstance(defines, str) else defines
    return dict(str(word).removeprefix("-D").partition("=")[::2] for word in words)
