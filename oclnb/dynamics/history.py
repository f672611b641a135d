"""Energies and temperature over time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oclnb import display
from oclnb.errors import InputError
from oclnb.physics.arrays import Floats
from oclnb.quantities import Quantified, Quantities, Quantity, energies


class Report(NamedTuple):
    """One instant of a run. `Dynamics.energies` has the latest energies term by term.

    Attributes:
        step, time: since the start; the time is in ps.
        lj: Lennard-Jones, with any added term that is not Coulomb's, in kJ/mol.
        coulomb: with any reciprocal sum, in kJ/mol.
        kinetic: in kJ/mol.
        temperature: in K.
    """

    step: int
    time: float
    lj: float
    coulomb: float
    kinetic: float
    temperature: float

    @property
    def potential(self) -> float:
        """`lj` plus `coulomb`, in kJ/mol."""
        return self.lj + self.coulomb

    @property
    def total(self) -> float:
        """`potential` plus `kinetic`, in kJ/mol."""
        return self.potential + self.kinetic


_COLUMNS = (*Report._fields, "potential", "total")


@dataclass(frozen=True, repr=False)
class History(Quantified):
    """A sequence of reports. Each field of a `Report` is an array here, as in `history.total`.

    Attributes:
        reports: in the order of time.
        atoms: how many the system has.
        thermostat: each time in ps at which the thermostat was set, with its temperature in K
            from then on, or None if it was turned off.
    """

    reports: tuple[Report, ...]
    atoms: int
    thermostat: tuple[tuple[float, float | None], ...] = ()

    def __getattr__(self, name: str) -> Floats:
        if name not in _COLUMNS:
            raise AttributeError(f"a History has no {name!r}; it has {', '.join(_COLUMNS)}")
        return np.array([getattr(report, name) for report in self.reports])

    def __len__(self) -> int:
        return len(self.reports)

    def __iter__(self) -> Iterator[Report]:
        return iter(self.reports)

    def __getitem__(self, index: int) -> Report:
        return self.reports[index]

    def drift(self) -> float:
        """The slope of the total energy, in kJ/mol/ps per atom."""
        if len(set(self.time)) < 2:
            raise InputError("a drift needs reports from two times at least; run some steps first")
        return float(np.polyfit(self.time, self.total, 1)[0] / self.atoms)

    def _quantities(self) -> Quantities:
        """Dynamics is chaotic, so only its start is the same on every device."""
        if not self.reports or self[0].step:
            return {}
        start = {"potential energy at the start": self[0].potential}
        return energies(start) | {"atoms": Quantity(self.atoms), "steps": Quantity(self[-1].step)}

    def __repr__(self) -> str:
        return f"<History: {len(self)} reports, {self[0].time:g} to {self[-1].time:g} ps>"

    def _repr_html_(self) -> str:
        rows = [
            (label, *(f"{x:,.1f}" for x in (values[0], values[-1], values.mean(), values.std())))
            for label, values in (
                ("Potential (kJ/mol)", self.potential),
                ("Kinetic (kJ/mol)", self.kinetic),
                ("Total (kJ/mol)", self.total),
                ("Temperature (K)", self.temperature),
            )
        ]
        header = "", "First", "Last", "Mean", "Deviation"
        return display.html_table(header, rows, caption=repr(self)[1:-1], numeric=range(1, 5))
