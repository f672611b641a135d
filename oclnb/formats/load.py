"""From file names to a System."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable, Mapping
from contextlib import closing
from itertools import chain, repeat
from pathlib import Path
from typing import Literal

from numpy.typing import ArrayLike

from oclnb.errors import InputError, UnsupportedError
from oclnb.formats.coordinates.g96 import parse_g96
from oclnb.formats.coordinates.gro import parse_gro
from oclnb.formats.coordinates.pdb import parse_pdb
from oclnb.formats.coordinates.structure import MAX_STRUCTURE_BYTES, Structure
from oclnb.formats.coordinates.xyz import parse_xyz
from oclnb.formats.mdp import Mdp, read_mdp
from oclnb.formats.residues import read_residue_types
from oclnb.formats.runs.dump import is_run_file
from oclnb.formats.runs.tpr import RunFile
from oclnb.formats.scanning import Notes
from oclnb.formats.text import PathLike, as_path, extension, located, read_lines
from oclnb.formats.topology.assembly import assemble
from oclnb.formats.topology.masses import repartition_masses
from oclnb.formats.topology.preprocessor import Preprocessor, library_folders
from oclnb.formats.topology.sections import Topology
from oclnb.physics.box import as_box
from oclnb.physics.system import System

# Each takes the lines, the path, and the number of atoms that a topology leads one to expect.
_PARSERS = {
    ".gro": parse_gro,
    ".g96": parse_g96,
    ".pdb": parse_pdb,
    ".brk": parse_pdb,
    ".ent": parse_pdb,
    ".xyz": parse_xyz,
    ".extxyz": parse_xyz,
}


def read_structure(path: PathLike) -> Structure:
    """Read the first frame of a coordinate file, without a topology.

    Args:
        path: a .gro, .g96, .pdb or .xyz file, which may be gzipped, or a .tpr.

    Returns:
        The frame, with lengths in nm whatever the unit of the file.

    Raises:
        InputError: the file cannot be read or has a mistake. The message names the line.

    Example:
        frame = read_structure("argon.gro")
        oclnb.System.from_arrays(frame.positions, sigma=0.34, epsilon=1.0, box=frame.box)
    """
    if is_run_file(as_path(path)):
        system = load_system(path, state="A")
        names = system.atom_names, system.residue_names, system.residue_ids
        return Structure(system.name, system.positions, system.box, *names, system.velocities)
    return _read_structure(_coordinate_file(path), None)


def _coordinate_file(path: PathLike) -> Path:
    if not is_run_file(file := as_path(path)) and extension(file) not in _PARSERS:
        raise UnsupportedError("coordinates must be in a .gro, .g96, .pdb or .xyz file", file)
    return file


def _read_structure(file: Path, n_atoms: int | None) -> Structure:
    if is_run_file(file):
        return RunFile(file).structure()
    with closing(read_lines(file, MAX_STRUCTURE_BYTES)) as lines:
        for blank, first in enumerate(lines):
            if first.strip():
                again = chain(repeat("", blank), [first], lines)
                return _PARSERS[extension(file)](again, file, n_atoms)
    raise InputError("the file is empty", file)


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
    """Join coordinates with a GROMACS topology, as grompp does.

    Args:
        conf: a .gro, .g96, .pdb or .xyz file. Its first frame is read. A .tpr, which is read
            through `gmx dump`, brings its own topology too.
        top: the topology, a .top or .tpr file. Without one, the error says what to do instead.
        mdp: run parameters, whose `define`, `include` and `mass-repartition-factor` are applied.
            `Settings.from_mdp` reads the cut-offs and the rest.
        defines: for the topology's preprocessor, as `{"FLEXIBLE": True}`, `["FLEXIBLE"]` or
            `"-DFLEXIBLE"`. They take precedence over those of `mdp`.
        include_dirs: more folders to search for `#include`.
        box: replaces the file's box. One edge, three edges or three vectors, in nm.
        state: the end of a free-energy topology to use. By default it is A, with a note.

    Returns:
        The system. Its `notes` say what had to be assumed, and where grompp may surprise.

    Raises:
        InputError: a file cannot be read or has a mistake. The message names the line.
        UnsupportedError: the files are valid, but oclnb cannot compute what they describe.

    Example:
        system = oclnb.load_system("conf.gro", top="topol.top", mdp="md.mdp")
    """
    if state not in (None, "A", "B"):
        raise InputError(f'state must be "A" or "B", not {state!r}')
    file = _coordinate_file(conf)
    if top is None and is_run_file(file):
        top = file
    if top is None:
        _read_structure(file, None)  # A fault in the file itself is the more useful message.
        raise InputError(
            "coordinates alone have no charges or Lennard-Jones parameters. Name the topology, as "
            'in top="topol.top", or pass read_structure(...).positions to System.from_arrays.',
            conf,
        )
    macros, folders = _macros(defines or ()), _folders(include_dirs or ())
    run = RunFile(as_path(top)) if is_run_file(as_path(top)) else None
    if run and macros:
        raise InputError("a .tpr has been preprocessed, so defines cannot change it", top)
    parameters = read_mdp(top) if run else None if mdp is None else read_mdp(mdp)
    if parameters:
        macros, folders = parameters.defines() | macros, folders + parameters.include_dirs()
    notes = Notes()
    with notes.explaining_errors():
        lines = run.topology() if run else Preprocessor(macros, folders, notes).lines(as_path(top))
        topology = Topology(lines, state, notes)
        if not topology.blocks:
            raise InputError("no molecules are listed. A topology ends with [ molecules ].", top)
    structure = _read_structure(file, topology.n_atoms)
    with notes.explaining_errors(), located(top):
        _check_count(topology, len(structure.positions), conf)
    if state is None:
        _report_b_states(topology, parameters, notes)
    if parameters and (repartition := parameters.mass_repartition()):
        repartition_masses([molecule for molecule, _ in topology.blocks], *repartition, notes)

    remarks = (*structure.notes, *notes)
    if box is not None:
        remarks = tuple(note for note in remarks if "there is no box" not in note)
    box = structure.box if box is None else as_box(box)
    structure = dataclasses.replace(structure, box=box, notes=remarks)
    near = [as_path(name).parent for name in (top, mdp, conf) if name]
    residue_types = read_residue_types([*near, Path(), *library_folders()])
    with located(top):
        system = assemble(topology, structure, topology.title or file.stem, residue_types)
    return run.with_energy_groups(system) if run else system


def _check_count(topology: Topology, n_atoms: int, conf: PathLike) -> None:
    if topology.n_atoms != n_atoms:
        listed = [f"{count:,} {molecule.name}" for molecule, count in topology.blocks]
        shown = ", ".join(listed if len(listed) <= 6 else [*listed[:6], "..."])
        raise InputError(
            f"[ molecules ] adds up to {topology.n_atoms:,} atoms ({shown}), "
            f"but {os.fspath(conf)} has {n_atoms:,}"
        )


def _report_b_states(topology: Topology, parameters: Mdp | None, notes: Notes) -> None:
    """GROMACS uses state A alone unless the run asks for free energies."""
    for molecule, _ in topology.blocks:
        if (line := molecule.first_b_state) and parameters and parameters.mixes_states():
            raise line.refusal(
                "this atom has a free-energy B state, and mixing states is not supported. "
                "Set free-energy = no in the .mdp."
            ).about(for_scripts='Or choose one: load_system(..., state="A").')
        if line:
            notes.add(
                line,
                f"{molecule.name} has a free-energy B state. As with free-energy = no, state A is "
                "used.",
            )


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
