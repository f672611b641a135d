"""The tables of a rerun whose groups are residues."""

from __future__ import annotations

import numpy as np

from oclnb.errors import InputError, UnsupportedError
from oclnb.formats.residues import everyday_type, residue_labels, residues_of
from oclnb.formats.selection import Atoms, Index, select_groups
from oclnb.physics import System
from oclnb.physics.arrays import Ints
from oclnb.physics.terms.groups import REST, Cells

MAX_RESIDUES = 3000  # The map of this many takes 72 MB.


def map_cells(system: System, choice: Atoms | bool | None, index: Index | None) -> Cells | None:
    """Every residue that has chosen atoms with every other."""
    if choice is None or choice is False:
        return None
    labels, groups = _by_residue(system, _chosen(system, choice, index))
    if not labels:
        raise InputError("the map would have no residues; name its atoms, as in residues='SOL'")
    if len(labels) > MAX_RESIDUES:
        raise UnsupportedError(
            f"the map would have {len(labels):,} residues, and the limit is {MAX_RESIDUES:,}. "
            "Choose fewer atoms for it."
        )
    return _with_rest(labels, groups, first_only=False)


def partner_cells(
    system: System, partner: Atoms | None, choice: Atoms | bool | None, index: Index | None
) -> Cells | None:
    """The partner, which comes first, with every residue that has other chosen atoms."""
    if partner is None:
        return None
    named = select_groups(
        system, [partner] if isinstance(partner, str) else {"partner": partner}, index=index
    )
    (name, own), *others = named.items()
    if others or not 0 < len(np.unique(own)) < system.n_atoms:
        raise InputError("the partner must be one group that has some of the atoms, but not all")
    labels, groups = _by_residue(system, np.setdiff1d(_chosen(system, choice, index), own))
    groups += 1
    groups[own] = 0
    return _with_rest([name, *labels], groups, first_only=True)


def _chosen(system: System, choice: Atoms | bool | None, index: Index | None) -> Ints:
    """By default, all but water and ions."""
    if choice is None or isinstance(choice, bool):
        types = {n: everyday_type(n, system.residue_types) for n in np.unique(system.residue_names)}
        solvent = [name for name, kind in types.items() if kind in ("Water", "Ion")]
        choice = ~np.isin(system.residue_names, solvent)
    return select_groups(system, {"residues": choice}, index=index)["residues"]


def _by_residue(system: System, atoms: Ints) -> tuple[list[str], Ints]:
    """The residues of `atoms`, and each atom's place among them. The other atoms come last."""
    residue, firsts = residues_of(system)
    kept, numbers = np.unique(residue[atoms], return_inverse=True)
    labels = residue_labels(system, firsts[: kept.max(initial=-1) + 1])  # The same in any table.
    groups = np.full(system.n_atoms, len(kept), np.int32)
    groups[atoms] = numbers
    return [labels[k] for k in kept], groups


def _with_rest(labels: list[str], groups: Ints, *, first_only: bool) -> Cells:
    names = (*labels, REST) if (groups == len(labels)).any() else tuple(labels)
    return Cells(names, groups, first_only=first_only)
