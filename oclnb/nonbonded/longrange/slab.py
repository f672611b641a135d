"""The slab correction on the device, as a part of "Coul. recip." (kernels/nonbonded/slab.cl)."""

from __future__ import annotations

import math

import numpy as np

from oclnb.forces import Workspace
from oclnb.opencl import BuildRequest, Launch, Program
from oclnb.physics import Settings, System
from oclnb.physics.arrays import Floats
from oclnb.physics.terms.slab import VIRIAL_PER_ENERGY, is_slab, slab_energy

_ATOMS_PER_GROUP, _MOST_GROUPS = 1024, 64  # Each atom adds up what all work-groups have left.


def slab_requests(settings: Settings) -> list[BuildRequest]:
    """What a reciprocal Coulomb sum must build besides its own programs."""
    return [BuildRequest("nonbonded/slab.cl")] if is_slab(settings) else []


class BoundSlab:
    """Two launches: one finds the dipole, and one adds the force of its field."""

    def __init__(
        self, space: Workspace, program: Program, system: System, settings: Settings
    ) -> None:
        self._space = space
        self.set_box(system)
        self._charge = math.sqrt(settings.coulomb_factor) * float(system.charges.sum())
        groups = min(-(-system.n_atoms // _ATOMS_PER_GROUP), _MOST_GROUPS)
        space["net_charge"], space["moment_count"] = self._charge, groups
        space.allocate("moments", groups, 8)
        self._launches = [
            space.over_groups(program.kernel("find_moments"), groups),
            space.over_items(program.kernel("slab_forces"), system.n_atoms),
        ]

    def set_box(self, system: System) -> None:
        assert system.box is not None
        self._box = system.box

    def launches(self, energies: bool) -> list[Launch]:
        return self._launches

    def energy_launches(self) -> list[Launch]:
        return self._launches[:1]

    def energies(self) -> dict[str, float]:
        return {"Coul. recip.": self._energy()}

    def virial(self) -> Floats:
        return self._energy() * VIRIAL_PER_ENERGY

    def _energy(self) -> float:
        parts = self._space["moments"].read(np.float32).reshape(-1, 2)
        dipole, second_moment = parts.sum(axis=0, dtype=np.float64)
        return slab_energy(self._charge, dipole, second_moment, self._box)
