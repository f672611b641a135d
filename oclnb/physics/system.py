"""Atoms, their parameters and their box: everything an energy depends on besides the settings."""

from __future__ import annotations

import copy
import dataclasses
import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from oclnb import display
from oclnb.errors import InputError, require_type
from oclnb.physics import arrays, combination
from oclnb.physics.arrays import MAX_ATOMS, MAX_TYPES, Floats, Ints, Labels, read_only
from oclnb.physics.box import as_box, describe_box, minimum_image
from oclnb.physics.pairs import OneFourPairs
from oclnb.physics.potential.definition import Potential
from oclnb.physics.rigid import RigidWaters
from oclnb.physics.settings import squash
from oclnb.physics.virtual_sites import VirtualSites
from oclnb.quantities import Quantified, Quantities, summary

_RULES = {
    **dict.fromkeys(("lorentzberthelot", "lb", "2"), combination.lorentz_berthelot),
    **dict.fromkeys(("geometric", "1", "3"), combination.geometric),
}
_LABELS = {"atom_names": "X", "residue_names": "UNK", "elements": "", "insertion_codes": ""}


def _unset() -> Any:
    """The default of a field that the constructor fills in."""
    return None


@dataclass(frozen=True, eq=False, repr=False)
class System(Quantified):
    """An immutable set of N atoms of T Lennard-Jones types, in nm, kJ/mol, e, u and ps.

    The constructor checks and copies its arrays, drops unused types, reduces the box, sorts the
    exclusions and places the virtual sites. Indices start at 0.

    Attributes:
        positions: (N, 3), in nm.
        charges: (N,), in e.
        types: (N,), each atom's row and column in the tables.
        c6, c12: (T, T), in kJ/mol nm⁶ and kJ/mol nm¹².
        box: the rows a, b and c in nm, or None. One edge or three edges may be given.
        exclusions: (M, 2), the pairs that do not interact directly, sorted and with i < j.
        masses, velocities: (N,) in u and (N, 3) in nm/ps, or None.
        name: for tables and plots.
        atom_names, residue_names, residue_ids, elements: (N,). An unknown element is "".
        insertion_codes: (N,), such as the "A" of residue 52A, or "".
        residue_types: such as {"SEP": "Protein"}, where a residuetypes.dat departs from the usual.
        groups: the indices of each named group.
        virtual_sites: the massless sites, and how they are built.
        rigid_waters: the molecules that dynamics holds rigid.
        bonded_terms: what the topology has that the short-range energies leave out.
        notes: what a reader assumed, for showing to the user.
        pairs: the 1-4 pairs, with their own parameters.
        nb_pairs: those of [ pairs_nb ]. They are like 1-4 pairs, but count as short-range.
        potential: a `Potential` that stands in for Lennard-Jones, or None.
    """

    positions: Floats
    charges: Floats
    types: Ints
    c6: Floats
    c12: Floats
    _: KW_ONLY
    box: Floats | None = None
    exclusions: Ints = field(default_factory=_unset)
    masses: Floats | None = None
    velocities: Floats | None = None
    name: str = "system"
    atom_names: Labels = field(default_factory=_unset)
    residue_names: Labels = field(default_factory=_unset)
    residue_ids: Ints = field(default_factory=_unset)
    elements: Labels = field(default_factory=_unset)
    insertion_codes: Labels = field(default_factory=_unset)
    residue_types: Mapping[str, str] = field(default_factory=dict)
    groups: Mapping[str, Ints] = field(default_factory=dict)
    virtual_sites: VirtualSites = field(default_factory=VirtualSites)
    rigid_waters: RigidWaters = field(default_factory=RigidWaters)
    bonded_terms: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    pairs: OneFourPairs = field(default_factory=OneFourPairs)
    potential: Potential | None = None
    nb_pairs: OneFourPairs = field(default_factory=OneFourPairs)

    def __post_init__(self) -> None:
        positions = arrays.floats("positions", self.positions, (None, 3))
        n = arrays.whole_number("the number of atoms", len(positions), 1, MAX_ATOMS)
        box = as_box(self.box)
        arrays.indices("virtual_sites", self.virtual_sites.indices, (None,), n)
        arrays.indices("rigid_waters", self.rigid_waters.oxygens + 2, (None,), n)
        for name in ("pairs", "nb_pairs"):
            arrays.indices(
                name, require_type(getattr(self, name), OneFourPairs).atoms, (None, 2), n
            )
        terms = [*self.bonded_terms, "1-4 pairs"] if self.pairs else self.bonded_terms
        sites = dataclasses.replace(self.virtual_sites, box=box)
        self._set(
            positions=read_only(sites.place(positions)),
            charges=arrays.per_atom("charges", self.charges, n),
            box=box,
            exclusions=_sorted_pairs(self.exclusions, n),
            groups=as_groups(self.groups, n),
            virtual_sites=sites,
            bonded_terms=tuple(dict.fromkeys(terms)),
            notes=tuple(self.notes),
            **_types_in_use(self.types, self.c6, self.c12, self.potential, n),
        )
        self._check_optional_fields(n)

    def _check_optional_fields(self, n: int) -> None:
        if self.masses is not None:
            self._set(masses=arrays.per_atom("masses", self.masses, n))
            if self.masses.min() < 0:
                raise InputError(f"masses[{self.masses.argmin()}] is negative")
        if self.velocities is not None:
            self._set(velocities=arrays.floats("velocities", self.velocities, (n, 3)))
        for name, default in _LABELS.items():
            given = getattr(self, name)
            values = np.full(n, default) if given is None else given
            self._set(**{name: arrays.labels(name, values, n)})
        ids = np.arange(1, n + 1) if self.residue_ids is None else self.residue_ids
        self._set(residue_ids=read_only(arrays.floats("residue_ids", ids, (n,)).astype(np.int32)))

    def _set(self, **values: object) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)

    @classmethod
    def from_arrays(
        cls,
        positions: ArrayLike,
        *,
        charges: ArrayLike = 0.0,
        sigma: ArrayLike = 0.0,
        epsilon: ArrayLike = 0.0,
        rule: str | int = "lorentz-berthelot",
        **fields: Any,
    ) -> System:
        """A system from a charge, σ and ε for each atom. A single number stands for all atoms.

        Args:
            positions: (N, 3), in nm.
            charges: in e.
            sigma: in nm.
            epsilon: in kJ/mol.
            rule: how σ and ε combine, "lorentz-berthelot" or "geometric".
            fields: other attributes of a System, such as `box`, `exclusions` and `masses`.

        Example:
            System.from_arrays([[0, 0, 0], [0.4, 0, 0]], sigma=0.34, epsilon=0.996, box=3.0)
        """
        _check_field_names(fields, but=("types", "c6", "c12"))
        if squash(rule) not in _RULES:
            raise InputError(f"rule must be 'lorentz-berthelot' or 'geometric', not {rule!r}")
        points = arrays.floats("positions", positions, (None, 3))
        n = arrays.whole_number("the number of atoms", len(points), 1, MAX_ATOMS)
        both = arrays.per_atom("sigma", sigma, n) + 1j * arrays.per_atom("epsilon", epsilon, n)
        kinds, types = np.unique(both, return_inverse=True)
        arrays.whole_number("the number of different (sigma, epsilon)", len(kinds), 1, MAX_TYPES)
        if kinds.imag.min() < 0:
            raise InputError(f"epsilon[{both.imag.argmin()}] is negative")
        c6, c12 = _RULES[squash(rule)](kinds.real, kinds.imag)
        return cls(points, arrays.per_atom("charges", charges, n), types, c6, c12, **fields)

    @classmethod
    def from_openmm(
        cls, system: Any, positions: Any, *, topology: Any = None, box: Any = None
    ) -> System:
        """The NonbondedForce of an OpenMM system.

        Args:
            system: an `openmm.System`.
            positions: a quantity, or plain numbers in nm.
            topology: an `openmm.app.Topology`, which adds names and groups.
            box: replaces the system's own box.
        """
        from oclnb.formats.openmm import convert_openmm

        return convert_openmm(system, positions, topology=topology, box=box)

    @property
    def n_atoms(self) -> int:
        """The number of atoms, with the virtual sites."""
        return len(self.positions)

    @property
    def volume(self) -> float | None:
        """In nm³, or None without a box."""
        return None if self.box is None else math.prod(self.box.diagonal().tolist())

    def replace(self, **changes: Any) -> System:
        """A copy with `changes` to any attributes, checked like a new system."""
        _check_field_names(changes)
        return dataclasses.replace(self, **changes)

    def with_positions(self, positions: ArrayLike, *, box: ArrayLike | None = None) -> System:
        """The same atoms elsewhere, with virtual sites placed anew. Shares all other arrays.

        Args:
            positions: (N, 3), in nm.
            box: another box, in nm: one edge, three edges or three vectors.
        """
        checked = arrays.floats("positions", positions, (self.n_atoms, 3))
        return self.holding_positions(checked, box)

    def holding_positions(self, checked: Floats, box: ArrayLike | None = None) -> System:
        """`with_positions` without its copy and its checks.

        Args:
            checked: (N, 3) in nm. The caller sees to it that they are finite, and that nothing
                changes them while the result is in use.
            box: as for `with_positions`.
        """
        moved = copy.copy(self)
        if box is not None:
            moved._set(box=as_box(box))
        if box is not None and len(self.virtual_sites):
            moved._set(virtual_sites=dataclasses.replace(self.virtual_sites, box=moved.box))
        moved._set(positions=read_only(moved.virtual_sites.place(checked)))
        return moved

    def among(self, atoms: ArrayLike) -> System:
        """Only some of the atoms, in the same box. Virtual sites become ordinary atoms.

        Args:
            atoms: their indices, in rising order.
        """
        kept = arrays.indices("atoms", atoms, (None,), self.n_atoms)
        if (np.diff(kept) <= 0).any():
            raise InputError("the atoms must be given in rising order, each of them once")
        exclusions = self.exclusions[np.isin(self.exclusions, kept).all(axis=1)]
        return System(
            self.positions[kept],
            self.charges[kept],
            self.types[kept],
            self.c6,
            self.c12,
            box=self.box,
            exclusions=kept.searchsorted(exclusions),
            potential=self.potential and self.potential.for_atoms(kept),
            pairs=self.pairs.among(kept),
            nb_pairs=self.nb_pairs.among(kept),
        )

    def replicate(self, nx: int, ny: int, nz: int) -> System:
        """The box repeated along its three vectors, one whole copy of the atoms after another.

        Args:
            nx, ny, nz: the number of copies along a, b and c.
        """
        if self.box is None:
            raise InputError(f"{self.name} has no box to replicate")
        counts = [arrays.whole_number("a count", count, 1, MAX_ATOMS) for count in (nx, ny, nz)]
        copies = counts[0] * counts[1] * counts[2]
        arrays.whole_number("the number of atoms", copies * self.n_atoms, 1, MAX_ATOMS)
        shifts = np.indices(counts).reshape(3, -1).T @ self.box
        starts = np.arange(copies) * self.n_atoms
        residues = np.arange(copies) * (np.ptp(self.residue_ids) + 1)
        originals = np.tile(np.arange(self.n_atoms), copies)
        repeated = {
            name: np.concatenate([values] * copies)
            for name in ("charges", "types", "masses", "velocities", *_LABELS)
            if (values := getattr(self, name)) is not None
        }
        return self.replace(
            positions=(shifts[:, None] + self._whole_molecules()).reshape(-1, 3),
            box=self.box * np.array(counts)[:, None],
            exclusions=np.add.outer(starts, self.exclusions).reshape(-1, 2),
            residue_ids=np.add.outer(residues, self.residue_ids).ravel(),
            groups={key: np.add.outer(starts, atoms).ravel() for key, atoms in self.groups.items()},
            virtual_sites=self.virtual_sites.tiled(starts),
            rigid_waters=self.rigid_waters.tiled(starts),
            pairs=self.pairs.tiled(starts),
            nb_pairs=self.nb_pairs.tiled(starts),
            potential=self.potential and self.potential.for_atoms(originals),
            **repeated,
        )

    def _whole_molecules(self) -> Floats:
        """Positions in which atoms tied by exclusions, pairs or sites are in the same image."""
        links = [self.exclusions, self.pairs.atoms, self.nb_pairs.atoms]
        for batch in self.virtual_sites.batches:
            links += [np.column_stack([batch.sites, parents]) for parents in batch.parents.T]
        i, j = np.concatenate([*links, *(link[:, ::-1] for link in links)]).T
        positions, root = self.positions.copy(), np.arange(self.n_atoms)
        while (follows := np.flatnonzero(root[i] < root[j])).size:
            moved, first = np.unique(j[follows], return_index=True)
            anchors = i[follows[first]]
            arms = minimum_image(positions[moved] - positions[anchors], self.box)
            positions[moved], root[moved] = positions[anchors] + arms, root[anchors]
        return positions

    def atom_label(self, index: int) -> str:
        """Names an atom in a message: 'atom 12 (OW of SOL 5)'. `index` starts at 0."""
        if self.residue_names[index] == _LABELS["residue_names"]:
            return f"atom {index}"
        number = f"{self.residue_ids[index]}{self.insertion_codes[index]}"
        return f"atom {index} ({self.atom_names[index]} of {self.residue_names[index]} {number})"

    def _quantities(self) -> Quantities:
        return summary("charges", self.charges, "e")  # After dynamics, positions always differ.

    def __repr__(self) -> str:
        return f"System({self.name!r}, {self.n_atoms:,} atoms, {describe_box(self.box)})"

    def _repr_html_(self) -> str:
        rows = {
            "Atoms": f"{self.n_atoms:,}",
            "Box": describe_box(self.box).removeprefix("box "),
            "Atoms per nm³": self.volume and f"{self.n_atoms / self.volume:.1f}",
            "Net charge": f"{round(self.charges.sum(), 4) + 0:g} e",
            "LJ types": len(self.c6),
            "Potential": self.potential,
            "Excluded pairs": f"{len(self.exclusions):,}",
            "1-4 pairs": len(self.pairs) and f"{len(self.pairs):,}",
            "Pairs of [ pairs_nb ]": len(self.nb_pairs) and f"{len(self.nb_pairs):,}",
            "Virtual sites": len(self.virtual_sites),
            "Groups": ", ".join(f"{key} ({len(atoms):,})" for key, atoms in self.groups.items()),
            "Left out": ", ".join(self.bonded_terms),
        }
        table = display.html_table((), [row for row in rows.items() if row[1]], caption=self.name)
        return display.join(table, *(display.note(note, "warning") for note in self.notes))


def with_potential(system: System, potential: Potential | None) -> System:
    """What a `potential=` argument means: the system with it, or as it is for None."""
    if potential is None or potential is require_type(system, System).potential:
        return system
    changed = copy.copy(system)
    every_type = np.ones(len(system.c6), bool)
    changed._set(
        potential=require_type(potential, Potential)._for_types(system.n_atoms, every_type)
    )
    return changed


def as_groups(groups: Mapping[str, ArrayLike], n_atoms: int) -> dict[str, Ints]:
    """Checked index arrays, from indices or from masks with one flag for each atom."""
    checked = {}
    for name, atoms in groups.items():
        is_mask = isinstance(atoms, np.ndarray) and atoms.dtype == bool and len(atoms) == n_atoms
        members = np.flatnonzero(atoms) if is_mask else atoms
        checked[str(name)] = arrays.indices(f"group {name}", members, (None,), n_atoms)
    return checked


def _check_field_names(given: Mapping[str, Any], *, but: tuple[str, ...] = ()) -> None:
    known = [each.name for each in dataclasses.fields(System) if each.name not in but]
    if unknown := given.keys() - known:
        name = unknown.pop()
        raise InputError(f"{name!r} is not a keyword here.{arrays.suggestion(name, known)}")


def _types_in_use(
    types: object, c6: object, c12: object, potential: object, n_atoms: int
) -> dict[str, Any]:
    size = len(arrays.floats("c6", c6, (None, None)))
    numbers = arrays.indices("types", types, (n_atoms,), size)
    used = np.bincount(numbers, minlength=size) > 0
    arrays.whole_number("the number of atom types", used.sum(), 1, MAX_TYPES)
    fields: dict[str, Any] = {"types": read_only((np.cumsum(used, dtype=np.int32) - 1)[numbers])}
    for name, values in (("c6", c6), ("c12", c12)):
        table = arrays.floats(name, values, (size, size))
        if not np.allclose(table, table.T, rtol=1e-12, atol=0):
            raise InputError(f"{name} must be symmetric")
        fields[name] = read_only(((table + table.T) / 2)[np.ix_(used, used)])
    if potential is not None:
        fields["potential"] = require_type(potential, Potential)._for_types(n_atoms, used)
    return fields


def _sorted_pairs(pairs: object, n_atoms: int) -> Ints:
    """Each pair once, lower index first, in order. An atom paired with itself means nothing."""
    listed = () if pairs is None else list(pairs) if isinstance(pairs, set) else pairs
    i, j = arrays.indices("exclusions", listed, (None, 2), n_atoms).T.astype(np.int64)
    keys = np.sort((np.minimum(i, j) * n_atoms + np.maximum(i, j))[i != j])
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return read_only(np.stack(np.divmod(keys, n_atoms), axis=1).astype(np.int32))
