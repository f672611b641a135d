"""What one evaluation gives."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from oclnb import display, quantities
from oclnb.errors import InputError
from oclnb.forces import Contribution
from oclnb.nonbonded.atom_energies import AtomEnergies
from oclnb.nonbonded.flavours import Flavour
from oclnb.physics import Potential
from oclnb.physics.arrays import Floats
from oclnb.physics.terms.ewald import Reciprocal
from oclnb.physics.terms.tail import TailCorrection
from oclnb.quantities import Quantified, Quantities, summary


class Energies(NamedTuple):
    lj: float
    coulomb: float
    virial: Floats
    atoms: AtomEnergies


@dataclass(frozen=True, eq=False, repr=False)
class Result(Quantified):
    """GROMACS's "LJ (SR)" and "Coulomb (SR)" with their forces. Atoms are in input order.

    `reciprocal`, `tail` and `contributions` are terms of their own: they are in `terms` and
    `total`, but not in `lj`, `coulomb`, `forces` or `virial`.

    Attributes:
        forces: (N, 3) in kJ/mol/nm, with those on virtual sites moved to their parents.
        kernel, flavour, device: what computed it.
        left_out: the terms of GROMACS's potential energy that were not computed.
        reciprocal: Ewald's reciprocal sum, or None if it was not asked for.
        tail: the LJ tail correction, or None if the settings have none.
        contributions: what each `ForceTerm` gave, by its name.
        potential: what stood in for Lennard-Jones in `lj`, or None.
    """

    forces: Floats
    kernel: str
    flavour: Flavour
    device: str
    left_out: tuple[str, ...]
    _energies: Energies | None = None
    reciprocal: Reciprocal | None = None
    tail: TailCorrection | None = None
    contributions: Mapping[str, Contribution] = field(default_factory=dict)
    potential: Potential | None = None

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
        return self._computed().virial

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
        terms = {"LJ (SR)": self.lj, "Coulomb (SR)": self.coulomb}
        for contribution in self.contributions.values():
            terms.update(contribution.energies)
        if self.reciprocal is not None:
            terms["Coul. recip."] = self.reciprocal.energy
        if self.tail is not None:
            terms["Disper. corr."] = self.tail.energy
        return terms

    @property
    def total(self) -> float:
        """The sum of `terms`, in kJ/mol."""
        return sum(self.terms.values())

    @property
    def total_forces(self) -> Floats:
        """(N, 3) in kJ/mol/nm: `forces`, and those of all `contributions`."""
        return sum((each.forces for each in self.contributions.values()), self.forces)

    @property
    def total_virial(self) -> Floats:
        """(3, 3) in kJ/mol: `virial`, and those of all `contributions` and of the `tail`."""
        others = [each.virial for each in (*self.contributions.values(), self.tail) if each]
        return sum((virial for virial in others if virial is not None), self.virial)

    def _computed(self) -> Energies:
        if self._energies is None:
            raise InputError("this result has forces only, as it was computed with energies=False")
        return self._energies

    def _quantities(self) -> Quantities:
        forces = summary("forces", self.total_forces, "kJ/mol/nm")
        if self._energies is None:
            return forces
        return (
            quantities.energies(self.terms)
            | forces
            | summary("virial", self.total_virial, "kJ/mol")
        )

    def __repr__(self) -> str:
        # Five digits are the same on every device, so a notebook's saved output can be compared.
        what = "forces only"
        if self._energies is not None:
            what = f"lj={self.lj:.5g}, coulomb={self.coulomb:.5g}"
            for name, term in (("reciprocal", self.reciprocal), ("tail", self.tail)):
                what += "" if term is None else f", {name}={term.energy:.4g}"
        return f"Result({what}, {len(self.forces):,} atoms)"

    def _repr_html_(self) -> str:
        caption = f"{len(self.forces):,} atoms, {self.kernel}, {self.flavour}"
        if self._energies is None:
            return display.note(f"Forces only: {caption}")
        rows = [(name, f"{value:,.2f}") for name, value in self.terms.items()]
        rows.append(("Sum", f"{self.total:,.2f}"))
        table = display.html_table(("Term", "kJ/mol"), rows, caption=caption, numeric=[1])
        if self.potential is not None:
            table = display.join(table, display.note(f"LJ (SR) is that of {self.potential!r}."))
        note = display.note(f"Left out: {', '.join(self.left_out)}.") if self.left_out else ""
        return display.join(table, note)
