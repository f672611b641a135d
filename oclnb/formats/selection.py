"""From the ways in which people name atoms to their indices."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from oclnb.errors import InputError, UnsupportedError, warn
from oclnb.formats.frames.library import mdanalysis
from oclnb.formats.index import read_index, usual_groups
from oclnb.formats.residues import residues_of
from oclnb.formats.text import PathLike, quoted
from oclnb.physics.arrays import Ints, suggestion
from oclnb.physics.system import System, as_groups

Atoms = str | ArrayLike
GroupChoice = Iterable[str] | Mapping[str, Atoms]
Index = PathLike | Mapping[str, ArrayLike]

_NAMED_SELECTION = re.compile(r"([\w+-]+)=(.*)", re.DOTALL)
_MOST_NAMES_SHOWN = 40


def select_groups(
    system: System, groups: GroupChoice, *, index: Index | None = None
) -> dict[str, Ints]:
    """The atoms of some groups, for any call that takes `groups`.

    A name is looked for in `index`, in `system.groups` and among `usual_groups`, in this order and
    in any case of letters. Other text is an MDAnalysis selection, whose lengths are in Å. It is
    made once, at the system's own positions. "NAME=TEXT" gives either a name of one's own.

    Args:
        system: the atoms.
        groups: such texts, or a mapping from new names to texts, indices, masks or AtomGroups.
        index: an .ndx file, or a mapping from names to indices.

    Returns:
        The atoms of each group, as indices from 0.

    Example:
        select_groups(system, ["Backbone", "SOL", "lysines=resname LYS and not backbone"])
    """
    listed = {} if index is None else index if isinstance(index, Mapping) else read_index(index)
    known = _known_groups(system, listed)
    if isinstance(groups, Mapping):
        entries: list[tuple[str, Atoms]] = [(str(name), atoms) for name, atoms in groups.items()]
    else:
        texts = [groups] if isinstance(groups, str) else groups
        entries = [entry for text in texts for entry in _entries(text, known)]
    chosen: dict[str, Any] = {}
    for name, atoms in entries:
        if name in chosen:
            raise InputError(f"the group {name} is given twice")
        chosen[name] = _atoms(atoms, system, known) if isinstance(atoms, str) else atoms
        for hidden in listed.keys() - known.keys():
            if isinstance(atoms, str) and hidden.lower() == atoms.lower():
                used = _spelling(atoms, known)
                warn(f"As in grompp, the index's {used} hides its {hidden}.")
    return as_groups({k: getattr(v, "indices", v) for k, v in chosen.items()}, system.n_atoms)


def _known_groups(system: System, listed: Mapping[str, ArrayLike]) -> dict[str, ArrayLike]:
    """Every group that has a name. Those that take precedence come first."""
    first: dict[str, str] = {}  # As in grompp, [ Lig ] hides a later [ LIG ].
    known = {k: atoms for k, atoms in listed.items() if first.setdefault(k.lower(), k) == k}
    for source in (system.groups, usual_groups(system)):
        taken = {name.lower() for name in known}
        known |= {name: atoms for name, atoms in source.items() if name.lower() not in taken}
    return known


def _entries(text: object, known: Mapping[str, ArrayLike]) -> list[tuple[str, str]]:
    """The name and the text of each group that `text` stands for."""
    if not isinstance(text, str):
        raise InputError(f"a group in a list must be text, not {type(text).__name__}; use a dict")
    if name := _spelling(text, known):
        return [(name, name)]
    names = [name for word in text.split() if (name := _spelling(word, known))]
    if names and len(names) == len(text.split()):  # A list of names, as in energygrps.
        return [(name, name) for name in names]
    named = _NAMED_SELECTION.fullmatch(text)
    return [(named[1], named[2]) if named else (text, text)]


def _spelling(text: str, known: Iterable[str]) -> str | None:
    alike = [name for name in known if name.lower() == text.strip().lower()]
    return text if text in alike else next(iter(alike), None)


def _atoms(text: str, system: System, known: Mapping[str, ArrayLike]) -> ArrayLike:
    if name := _spelling(text, known):
        if np.size(known[name]) and (last := np.asarray(known[name]).max()) >= system.n_atoms:
            raise InputError(
                f"the group {name} holds atom {last + 1:,}, but there are only "
                f"{system.n_atoms:,} atoms. Is the index that of another system?"
            )
        return known[name]
    try:
        atoms = _universe(system).select_atoms(text).indices
    except Exception as error:  # MDAnalysis may be missing, and its parser fails in several ways.
        if len(text.split()) > 1:
            kind = UnsupportedError if isinstance(error, UnsupportedError) else InputError
            raise kind(f"the selection {quoted(text)} cannot be made: {error}") from None
        names = [*known][:_MOST_NAMES_SHOWN]
        raise InputError(
            f"there is no group {quoted(text)}; choose from {', '.join(names)}, or give an "
            f"MDAnalysis selection.{suggestion(text[:64], known)}"
        ) from None
    if not len(atoms):
        raise InputError(f"the selection {quoted(text)} holds no atoms")
    return atoms


def _universe(system: System) -> Any:
    library = mdanalysis("it")
    residue, firsts = residues_of(system)
    universe = library.Universe.empty(
        system.n_atoms, len(firsts), atom_resindex=residue, trajectory=True
    )
    attributes = {
        **{"names": system.atom_names, "elements": system.elements, "charges": system.charges},
        **{"resnames": system.residue_names[firsts], "masses": system.masses},
        "icodes": system.insertion_codes[firsts],
        **dict.fromkeys(("resids", "resnums"), system.residue_ids[firsts]),
    }
    for name, values in attributes.items():
        if values is not None:
            universe.add_TopologyAttr(name, values.tolist())
    universe.atoms.positions = 10 * system.positions
    if system.box is not None:
        universe.dimensions = library.lib.mdamath.triclinic_box(*(10 * system.box))
    return universe
