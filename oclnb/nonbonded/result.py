"""What one evaluation gives."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from oclnb import display, quantities
from oclnb.errors import InputError
from oclnb.forces import Contribution, ForceTerm
from oclnb.forces.kept import Kept
from oclnb.nonbonded.flavours import Flavour
from oclnb.nonbonded.longrange.reciprocal import ENERGY
from oclnb.nonbonded.selection import Refusal, refuse
from oclnb.physics import Potential
from oclnb.physics.arrays import Floats
from oclnb.physics.terms.contribution import add_rows
from oclnb.physics.terms.ewald import Reciprocal
from oclnb.physics.terms.tail import TailCorrection
from oclnb.quantities import Quantified, Quantities, summary


class AtomEnergies(NamedTuple):
    """Each atom's LJ and Coulomb energy, in kJ/mol."""

    own: tuple[Floats, Floats]  # What the force kernel does not give, such as the self terms.
    pairs: Kept  # It starts with each atom's halves of the two energies of its pairs.

    def fetch(self) -> tuple[Floats, Floats]:
        lj, coulomb = self.own
        pairs = self.pairs.fetch()[: 2 * len(lj)]
        return lj + pairs[::2], coulomb + pairs[1::2]


@dataclass(frozen=True)
class KeptForces:
    """The forces of the short range and of each term, as nonbonded/widen.cl leaves them."""

    kept: Kept
    atoms: int

    def __getitem__(self, part: int) -> Floats:
        parts = self.kept.fetch()[2 * self.atoms :].reshape(-1, self.atoms, 3)
        return np.asarray(parts[part], np.float64)


class TermSums(NamedTuple):
    """A `Contribution` without its forces."""

    energies: Mapping[str, float]
    virial: Floats | None


class Energies(NamedTuple):
    lj: float
    coulomb: float
    virial: Floats
    atoms: AtomEnergies


@dataclass(frozen=True, eq=False, repr=False)
class Result(Quantified):
    """The energies, forces and virial of one evaluation. Atoms are in input order.

    `forces`, `virial` and `total` are those of all terms together. If a term had to be refused,
    they raise `UnsupportedError`, and the other rows are still in `terms`. `lj` and `coulomb` are
    md.log's "LJ (SR)" and "Coulomb (SR)".

    Attributes:
        kernel, flavour, device: what computed it.
        left_out: the terms of GROMACS's potential energy that were not computed.
        tail: the LJ tail correction, or None if there is none.
        force_terms: each `ForceTerm` whose forces were added to the short-range ones.
        refusals: the terms that are implied but cannot be computed, each with its reason.
        potential: what stood in for Lennard-Jones in `lj`, or None.
    """

    _forces: Floats  # Of all that was computed.
    kernel: str
    flavour: Flavour
    device: str
    left_out: tuple[str, ...]
    _energies: Energies | None = None
    tail: TailCorrection | None = None
    force_terms: tuple[ForceTerm, ...] = ()
    _sums: Sequence[TermSums] = ()  # One for each of `force_terms`.
    _parts: Sequence[Floats] | KeptForces = ()  # The forces of the short range, then of each term.
    refusals: tuple[Refusal, ...] = ()
    potential: Potential | None = None

    @property
    def forces(self) -> Floats:
        """(N, 3) in kJ/mol/nm, with those on virtual sites moved to their parents."""
        refuse([each for each in self.refusals if each.has_forces], "The forces lack a term. ")
        return self._forces

    @functools.cached_property
    def contributions(self) -> dict[str, Contribution]:
        """What each of `force_terms` gave, by its name. A card's forces are fetched on use."""
        return {
            term.name: Contribution(energies, self._parts[part], virial)
            for part, (term, (energies, virial)) in enumerate(
                zip(self.force_terms, self._sums, strict=True), 1
            )
        }

    @property
    def short_range(self) -> Result:
        """The part that `terms=()` gives, with its own `forces`, `virial` and `total`."""
        more = [name for term in self.force_terms for name in term.covers]
        left_out = (*self.left_out, *more, *(["tail correction"] if self.tail else []))
        forces = self._parts[0] if self.force_terms else self._forces
        alone = replace(self, _forces=forces, force_terms=(), _sums=(), _parts=())
        return replace(alone, left_out=left_out, tail=None, refusals=())

    @property
    def reciprocal(self) -> Reciprocal | None:
        """The row "Coul. recip." with its forces and virial, or None if there is no such row."""
        for each in self.contributions.values():
            if ENERGY in each.energies and each.virial is not None:
                return Reciprocal(each.energies[ENERGY], each.forces, each.virial)
        return None

    @property
    def lj(self) -> float:
        """The row "LJ (SR)", in kJ/mol."""
        return self._computed().lj

    @property
    def coulomb(self) -> float:
        """The row "Coulomb (SR)", in kJ/mol."""
        return self._computed().coulomb

    @property
    def virial(self) -> Floats:
        """(3, 3) in kJ/mol: −½ Σ r ⊗ F."""
        refuse(self.refusals, "The virial lacks a term. ")
        others = [each.virial for each in (*self._sums, self.tail) if each]
        return sum((virial for virial in others if virial is not None), self._computed().virial)

    @property
    def atom_lj(self) -> Floats:
        """(N,) in kJ/mol: half of each of the atom's pairs, plus its self term. Fetched on use."""
        return self._computed().atoms.fetch()[0]

    @property
    def atom_coulomb(self) -> Floats:
        """(N,) in kJ/mol, shared out as `atom_lj` is."""
        return self._computed().atoms.fetch()[1]

    @property
    def terms(self) -> dict[str, float]:
        """Every energy that was computed, in kJ/mol, under GROMACS's names."""
        parts = [{"LJ (SR)": self.lj, "Coulomb (SR)": self.coulomb}]
        parts += [dict(each.energies) for each in self._sums]
        return add_rows([*parts, {"Disper. corr.": self.tail.energy} if self.tail else {}])

    @property
    def total(self) -> float:
        """The sum of `terms`, in kJ/mol."""
        refuse(self.refusals, "The total lacks a term. ")
        return sum(self.terms.values())

    @property
    def total_forces(self) -> Floats:
        """Another name for `forces`."""
        return self.forces

    @property
    def total_virial(self) -> Floats:
        """Another name for `virial`."""
        return self.virial

    def _computed(self) -> Energies:
        if self._energies is None:
            raise InputError("this result has forces only, as it was computed with energies=False")
        return self._energies

    def _quantities(self) -> Quantities:
        found = {} if self._energies is None else quantities.energies(self.terms)
        if self.refusals:
            return found
        found = {**found, **summary("forces", self.forces, "kJ/mol/nm")}
        if self._energies is None:
            return found
        return {**found, **summary("virial", self.virial, "kJ/mol")}

    def __repr__(self) -> str:
        # Five digits are the same on every device, so a notebook's saved output can be compared.
        what = "forces only"
        if self._energies is not None:
            what = f"lj={self.lj:.5g}, coulomb={self.coulomb:.5g}"
            for name, row in (("reciprocal", ENERGY), ("tail", "Disper. corr.")):
                what += f", {name}={self.terms[row]:.4g}" if row in self.terms else ""
        return f"Result({what}, {len(self._forces):,} atoms)"

    def _repr_html_(self) -> str:
        caption = f"{len(self._forces):,} atoms, {self.kernel}, {self.flavour}"
        refusals = [display.note(str(each), "warning") for each in self.refusals]
        if self._energies is None:
            return display.join(display.note(f"Forces only: {caption}"), *refusals)
        rows = [(name, f"{value:,.2f}") for name, value in self.terms.items()]
        if not self.refusals:
            rows.append(("Sum", f"{self.total:,.2f}"))
        table = display.html_table(("Term", "kJ/mol"), rows, caption=caption, numeric=[1])
        if self.potential is not None:
            table = display.join(table, display.note(f"LJ (SR) is that of {self.potential!r}."))
        note = display.note(f"Left out: {', '.join(self.left_out)}.") if self.left_out else ""
        return display.join(table, *refusals, note)
