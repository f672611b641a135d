"""Energies between groups of atoms, as GROMACS's energygrps gives them."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from oclnb import display
from oclnb.errors import InputError
from oclnb.physics.arrays import Floats, Ints, suggestion
from oclnb.physics.settings import Settings
from oclnb.physics.system import System, as_groups
from oclnb.physics.terms.short_range import interactions, self_energies
from oclnb.quantities import Quantified, Quantities, energies

Groups = Mapping[str, ArrayLike] | Iterable[str] | None

MAX_GROUPS = 64
REST = "rest"
# The rows of md.log that are split between groups, and what the parts are called.
GROUP_TERMS = {
    **{"Coulomb (SR)": "Coul-SR", "LJ (SR)": "LJ-SR", "Coulomb-14": "Coul-14", "LJ-14": "LJ-14"},
    **{"Coul. recip.": "Coul-recip", "LJ recip.": "LJ-recip"},
    **{"Coul. excl.": "Coul-excl", "LJ excl.": "LJ-excl"},
}


class PairEnergy(NamedTuple):
    lj: float
    coulomb: float


@dataclass(frozen=True, eq=False, repr=False)
class GroupEnergies(Quantified):
    """Energies between groups of atoms. Self terms count within their own group.

    Attributes:
        names: of the G groups.
        lj, coulomb: (G, G) in kJ/mol, of short range. The upper triangle adds up to the total.
        mesh: the same for any reciprocal sums, as "Coul-recip" and "LJ-recip". GROMACS lacks these.

    Example:
        energies["Protein", "Water"].lj
    """

    names: tuple[str, ...]
    lj: Floats
    coulomb: Floats
    mesh: Mapping[str, Floats] = field(default_factory=dict, kw_only=True)

    def __getitem__(self, pair: tuple[str, str]) -> PairEnergy:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise InputError(f"name two groups, as in [{self.names[0]!r}, {self.names[-1]!r}]")
        i, j = (self.names.index(_known(name, self.names)) for name in pair)
        return PairEnergy(float(self.lj[i, j]), float(self.coulomb[i, j]))

    def pairs(self) -> dict[tuple[str, str], PairEnergy]:
        """Every two groups, once."""
        return {pair: self[pair] for pair in itertools.combinations_with_replacement(self.names, 2)}

    def _table(self, form: str) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
        tables = self.lj, self.coulomb, *self.mesh.values()
        return ("Groups", "LJ (SR)", "Coulomb (SR)", *self.mesh), [
            (f"{self.names[i]} – {self.names[j]}", *(format(each[i, j], form) for each in tables))
            for i, j in zip(*np.triu_indices(len(self.names)), strict=True)
        ]

    def _quantities(self) -> Quantities:
        tables = {"LJ-SR": self.lj, "Coul-SR": self.coulomb, **self.mesh}
        pairs = pair_labels(self.names).items()
        return energies(
            {f"{term}:{label}": table[at] for term, table in tables.items() for at, label in pairs}
        )

    def __repr__(self) -> str:
        """With no more digits than every device agrees on."""
        return self.as_text(".4g")

    def as_text(self, form: str = ".4f") -> str:
        """The table in kJ/mol, with each number in the format `form`."""
        return display.text_table(*self._table(form), numeric=range(1, 3 + len(self.mesh)))

    def _repr_html_(self) -> str:
        numeric = range(1, 3 + len(self.mesh))
        return display.html_table(*self._table(",.3f"), caption="kJ/mol", numeric=numeric)


class Cells:
    """A table with a cell for every two groups, and which group each atom is in.

    Args:
        names: of the G groups.
        index: (N,), each atom's group.
        first_only: keep only the G cells of the first group, in place of the whole triangle.
    """

    def __init__(self, names: tuple[str, ...], index: Ints, *, first_only: bool = False) -> None:
        self.names, self.index, self.first_only = names, index, first_only
        self.count = len(names) if first_only else len(names) * (len(names) + 1) // 2

    @classmethod
    def whole(cls, system: System) -> Cells:
        return cls(("System",), np.zeros(system.n_atoms, np.int32))

    def place(self, first: Ints, second: Ints) -> Ints:
        """The cell of each two groups, given by their numbers, or `count` if they have none."""
        low, high = np.minimum(first, second), np.maximum(first, second)
        return (
            np.where(low == 0, high, self.count)
            if self.first_only
            else high * (high + 1) // 2 + low
        )

    def members(self) -> tuple[Ints, Ints]:
        """The two groups of each cell."""
        if self.first_only:
            return np.arange(self.count), np.zeros(self.count, int)
        high, low = np.tril_indices(len(self.names))
        return high, low

    def add_up(self, atoms: Ints, energies: Floats) -> Floats:
        """(K, cells), from pairs of `atoms` (M, 2) and K sets of their `energies` (K, M)."""
        places = self.place(*self.index[atoms.T])
        return np.array(
            [np.bincount(places, each, self.count)[: self.count] for each in energies], float
        )

    def square(self, cells: Floats) -> Floats:
        """(..., G, G) and symmetric, from the whole triangle (..., cells)."""
        return cells[..., self.place(*np.indices((len(self.names),) * 2))]


def pair_labels(names: Sequence[str]) -> dict[tuple[int, int], str]:
    """The "A-B" of each two groups, by their numbers, in the order of `gmx energy`.

    Where a hyphen in a name would give two pairs one label, they are "(A-B)-C" and "A-(B-C)".
    """
    pairs = list(itertools.combinations_with_replacement(range(len(names)), 2))
    labels = {(i, j): f"{names[i]}-{names[j]}" for i, j in pairs}
    uses = Counter(labels.values())
    closed = [f"({name})" if "-" in name else name for name in names]
    labels |= {(i, j): f"{closed[i]}-{closed[j]}" for i, j in pairs if uses[labels[i, j]] > 1}
    if shared := [label for label, count in Counter(labels.values()).items() if count > 1]:
        raise InputError(f"two pairs of groups would both be called {shared[0]}; rename a group")
    return labels


def partition(system: System, groups: Groups = None) -> tuple[tuple[str, ...], Ints]:
    """The names of some groups, and each atom's index into them. Other atoms make up "rest".

    If one of the groups has that name, the other atoms are called "other_rest".

    Args:
        system: the atoms.
        groups: names from `system.groups`, or a mapping from new names to indices or masks. By
            default, each of the system's groups that overlaps no earlier one.
    """
    if groups is None:
        members = dict(system.groups)
    elif isinstance(groups, Mapping):
        members = as_groups(groups, system.n_atoms)
    else:
        listed = [groups] if isinstance(groups, str) else groups
        members = {name: system.groups[_known(name, system.groups)] for name in listed}
    names: list[str] = []
    index = np.full(system.n_atoms, -1, np.int32)
    for name, atoms in members.items():
        taken = atoms[index[atoms] >= 0]
        if groups is None and (taken.size or len(names) == MAX_GROUPS - 1):
            continue
        if taken.size:
            other = names[index[taken[0]]]
            raise InputError(f"{system.atom_label(taken[0])} is in both {other} and {name}")
        index[atoms] = len(names)
        names.append(name)
    if (index < 0).any():
        rest = REST
        while rest in map(str.lower, names):
            rest = f"other_{rest}"
        index[index < 0] = len(names)
        names.append(rest)
    if len(names) > MAX_GROUPS:
        raise InputError(f"there are {len(names)} groups, and the limit is {MAX_GROUPS}")
    return tuple(names), index


def group_energies(
    system: System, settings: Settings | None = None, groups: Groups = None
) -> GroupEnergies:
    """The reference's energies for every two groups, in kJ/mol.

    Args:
        system: the atoms.
        settings: the interactions. None stands for `Settings()`.
        groups: as for `partition`.
    """
    settings = settings or Settings()
    names, index = partition(system, groups)
    size = len(names)
    sums = np.array(
        [np.bincount(index * (size + 1), own, size**2) for own in self_energies(system, settings)]
    )
    for pairs, lj, coulomb, _, _ in interactions(system, settings):
        cells = index[pairs.i] * size + index[pairs.j]
        sums += [np.bincount(cells, energies, size**2) for energies in (lj, coulomb)]
    tables = sums.reshape(2, size, size)
    return GroupEnergies(names, *(tables + tables.transpose(0, 2, 1) * (1 - np.eye(size))))


def _known(name: str, names: Iterable[str]) -> str:
    if name not in names:
        raise InputError(
            f"there is no group {name!r}; choose from {', '.join(names) or 'none'}."
            f"{suggestion(str(name), names)}"
        )
    return name
