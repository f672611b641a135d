"""What one term of the potential energy gives, on a device or in the reference."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from oclnb.physics.arrays import Floats
from oclnb.physics.system import System


class Contribution(NamedTuple):
    """What one term adds to the energy and the forces.

    Attributes:
        energies: in kJ/mol, under the names of GROMACS's md.log. Empty if only forces were asked.
        forces: (N, 3) in kJ/mol/nm.
        virial: (3, 3) in kJ/mol, −½ Σ r ⊗ F. None if only forces were asked.
    """

    energies: Mapping[str, float]
    forces: Floats
    virial: Floats | None

    def spread(self, system: System) -> Contribution:
        """The same, with the forces on the virtual sites of `system` moved to their parents."""
        forces, from_sites = system.virtual_sites.spread_with_virial(system.positions, self.forces)
        virial = None if self.virial is None else self.virial + from_sites
        return Contribution(self.energies, forces, virial)


def add_rows(parts: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """The energies of several terms as one table. Two terms may add to the same row."""
    rows: dict[str, float] = {}
    for part in parts:
        for name, energy in part.items():
            rows[name] = rows.get(name, 0.0) + energy
    return rows
