"""Ewald's reciprocal sum on the device (kernels/nonbonded/reciprocal.cl)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oclnb.errors import UnsupportedError
from oclnb.forces import BoundTerm, Contribution, ForceTerm, Workspace, layout
from oclnb.forces.term import BoundSum
from oclnb.nonbonded.longrange.slab import BoundSlab, slab_requests
from oclnb.nonbonded.programs import device_defines
from oclnb.opencl import BuildRequest, Device, Launch, Program
from oclnb.physics import Settings, System
from oclnb.physics.arrays import Floats, Ints
from oclnb.physics.terms import ewald
from oclnb.physics.terms.ewald import WaveVectors
from oclnb.physics.terms.pme import MeshSum
from oclnb.physics.terms.slab import is_slab

ENERGY = "Coul. recip."
# Atoms times waves: about a minute on a laptop's CPU, and seconds on its GPU.
MAX_TERMS = 5e10
_QUICK_TERMS = 1e8  # Atoms times waves that NumPy sums in a few seconds.


@dataclass(frozen=True)
class ReciprocalSum(ForceTerm):
    """GROMACS's "Coul. recip.", summed exactly over waves. `reciprocal=True` stands for this term.

    Args:
        waves: from `physics.wave_vectors`; by default all that matter in float32.
        limits: leaves out the waves with more periods than this along the three box vectors.
    """

    waves: WaveVectors | None = None
    limits: tuple[int, int, int] | None = None
    name = "reciprocal sum"
    covers = ("reciprocal Coulomb sum",)

    def requests(self, system: System, settings: Settings, device: Device) -> list[BuildRequest]:
        """One program, whose vectors are as wide as the device's, and that of a slab."""
        lanes = device_defines(device).get("NATIVE_LANES", 1)
        own = BuildRequest("nonbonded/reciprocal.cl", defines={"LANES": lanes})
        return [own, *slab_requests(settings)]

    def bind(
        self, space: Workspace, programs: Sequence[Program], system: System, settings: Settings
    ) -> BoundTerm:
        """Upload the waves of this box."""
        waves = BoundWaves(space, programs[0], system, settings, self.waves_for(system, settings))
        slabs = [BoundSlab(space, slab, system, settings) for slab in programs[1:]]
        return BoundSum([waves, *slabs]) if slabs else waves

    def reference(self, system: System, settings: Settings) -> Contribution:
        """The same sum by NumPy, in float64."""
        exact = ewald.reference_reciprocal(system, settings, self.waves_for(system, settings))
        return Contribution({ENERGY: exact.energy}, exact.forces, exact.virial)

    def force_parts(self, system: System, settings: Settings) -> float:
        """The size of the forces of the single waves, which sets that of the rounding errors.

        Args:
            system, settings: as for `reference`.
        """
        return ewald.wave_force_norm(system, self.waves_for(system, settings))

    def sample(self, system: System, settings: Settings) -> tuple[ForceTerm, str]:
        """A long sum is checked on a part of its waves."""
        waves = self.waves_for(system, settings)
        if (every := math.ceil(len(waves) * system.n_atoms / _QUICK_TERMS)) <= 1:
            return self, ""
        some = _part_of(waves, np.arange(0, len(waves), every))
        return ReciprocalSum(some), f"The reciprocal sum was checked on one wave in {every}."

    def waves_for(self, system: System, settings: Settings) -> WaveVectors:
        """The waves of the sum. More than 5e10 atoms times waves are refused.

        Args:
            system, settings: the box, and the splitting parameter.
        """
        is_slab(settings)  # Refuses any other dipole term.
        waves = self.waves
        if waves is None:
            waves = ewald.wave_vectors(settings.box_for(system), settings)
        if self.limits is not None:
            within = (np.abs(waves.indices) <= self.limits).all(axis=1)
            waves = _part_of(waves, np.flatnonzero(within))
        if len(waves) * system.n_atoms > MAX_TERMS:
            raise UnsupportedError(
                f"the direct sum has {system.n_atoms:,} atoms times {len(waves):,} waves here, "
                f"and the limit is {MAX_TERMS:.0e}. Use PME, or a smaller system."
            )
        return waves


def _part_of(waves: WaveVectors, kept: Ints) -> WaveVectors:
    return WaveVectors(waves.indices[kept], waves.vectors[kept], waves.weights[kept], waves.beta)


class BoundWaves:
    """Two launches: one finds each wave's structure factor, and one the forces of all waves."""

    row = ENERGY

    def __init__(
        self,
        space: Workspace,
        program: Program,
        system: System,
        settings: Settings,
        waves: WaveVectors,
    ) -> None:
        self.space, self._waves, count = space, waves, len(waves)
        self.what = MeshSum.of_charges(system, settings)
        self._background = ewald.background_energy(system, settings)
        # The kernels' charges carry the square root of the Coulomb factor, and so do the weights.
        self._weights = waves.weights / (settings.coulomb_factor or math.inf)
        pulls = 2 * waves.vectors * self._weights[:, None]
        padding = (0, layout.MAX_LANES - count % layout.MAX_LANES), (0, 0)
        space["wave_count"] = count + padding[0][1]
        space.put("waves", np.pad(waves.indices, padding).T.astype(np.uint32))
        space.put("pulls", np.pad(pulls, padding).astype(np.float32))
        space.put("weights", np.pad(self._weights, padding[0]).astype(np.float32))
        self.energy_buffer = space.allocate("factors", space["wave_count"], 8)
        lanes = int(program.defines["LANES"] or 1)
        size = 1 if lanes > 1 else 32  # Small groups keep every core busy on a small system.
        self._launches = [
            space.over_groups(program.kernel(name), -(-items // (lanes * size)), size)
            for name, items in (
                ("structure_factors", space["wave_count"]),
                ("wave_forces", system.n_atoms),
            )
        ]

    def launches(self, energies: bool) -> list[Launch]:
        return self._launches

    def energy_launches(self) -> list[Launch]:
        """The first, after which `energies` holds and `factors` gives the potential."""
        return self._launches[:1]

    potential_launches = energy_launches

    def wave_energies(self, contents: Floats) -> Floats:
        """Without the background, from what `energy_buffer` held in F frames, as (F, floats)."""
        factors = contents.reshape(len(contents), 2, -1)[..., : len(self._waves)]
        return np.asarray((factors.astype(np.float64) ** 2).sum(axis=1) @ self._weights)

    def energies(self) -> dict[str, float]:
        return {ENERGY: float(self._by_wave().sum()) + self._background}

    def virial(self) -> Floats:
        return self._waves.virial(self._by_wave()) - self._background / 2 * np.eye(3)

    def _by_wave(self) -> Floats:
        factors = self.space["factors"].read(np.float32).reshape(2, -1)[:, : len(self._waves)]
        return self._weights * (factors.astype(np.float64) ** 2).sum(axis=0)
