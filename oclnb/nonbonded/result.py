"""What one evaluation gives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from oclnb import display
from oclnb.errors import InputError
from oclnb.nonbonded.flavours import Flavour
from oclnb.physics.arrays import Floats
from oclnb.physics.terms.ewald import Reciprocal
from oclnb.physics.terms.tail import TailCorrection


class Energies(NamedTuple):
    atom_lj: Floats
    atom_coulomb: Floats
    virial: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """GROMACS's "LJ (SR)" and "Coulomb (SR)" with their forces, in kJ/mol and nm.

    Atoms are in input order. `reciprocal` and `tail` are terms of their own: they are not part of
    `lj`, `coulomb`, `forces` or `virial`, and are None unless they were asked for.
    """

    forces: Floats  # (N, 3), with those on virtual sites moved to their parents
    kernel: str
    flavour: Flavour
    device: str
    left_out: tuple[str, ...]
    _energies: Energies | None = None
    reciprocal: Reciprocal | None = None
    tail: TailCorrection | None = None

    @property
    def lj(self) -> float:
        return float(self.atom_lj.sum())

    @property
    def coulomb(self) -> float:
        return float(self.atom_coulomb.sum())

    @property
    def virial(self) -> Floats:
        """(3, 3): −½ Σ r ⊗ F."""
        return self._computed().virial

    @property
    def atom_lj(self) -> Floats:
        """(N,): half of each of the atom's pairs, plus its self term."""
        return self._computed().atom_lj

    @property
    def atom_coulomb(self) -> Floats:
        return self._computed().atom_coulomb

    @property
    def terms(self) -> dict[str, float]:
        """Every energy that was computed, under GROMACS's names."""
        terms = {"LJ (SR)": self.lj, "Coulomb (SR)": self.coulomb}
        if self.reciprocal is not None:
            terms["Coul. recip."] = self.reciprocal.energy
        if self.tail is not None:
            terms["Disper. corr."] = self.tail.energy
        return terms

    @property
    def total(self) -> float:
        return sum(self.terms.values())

    def _computed(self) -> Energies:
        if self._energies is None:
            raise InputError("this result has forces only, as it was computed with energies=False")
        return self._energies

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
        note = display.note(f"Left out: {', '.join(self.left_out)}.") if self.left_out else ""
        return display.join(table, note)
