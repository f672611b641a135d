"""Ewald's reciprocal sum on the device (kernels/nonbonded/reciprocal.cl)."""

from __future__ import annotations

import math

import numpy as np

from oclnb.errors import UnsupportedError
from oclnb.forces import layout
from oclnb.forces.frame import to_fixed
from oclnb.forces.workspace import Workspace
from oclnb.nonbonded.programs import device_defines
from oclnb.physics import Settings, System
from oclnb.physics.arrays import Floats
from oclnb.physics.terms.ewald import Reciprocal, WaveVectors, background_energy, wave_vectors

# Atoms times waves: about a minute on a laptop's CPU, and seconds on its GPU.
MAX_TERMS = 5e10


class ReciprocalSum:
    """Launches that read the workspace's `positions`, and add to its `forces`."""

    def __init__(
        self, atoms: Workspace, system: System, settings: Settings, waves: WaveVectors | None = None
    ) -> None:
        self._waves = wave_vectors(settings.box_for(system), settings) if waves is None else waves
        count = len(self._waves)
        if count * system.n_atoms > MAX_TERMS:
            raise UnsupportedError(
                f"The direct reciprocal sum has {system.n_atoms:,} atoms times {count:,} waves "
                f"here, and the limit is {MAX_TERMS:.0e}. Leave it out, or use a smaller system."
            )
        self._background = background_energy(system, settings)
        self._factor = settings.coulomb_factor
        # The kernels' charges carry the square root of the Coulomb factor, and so do the weights.
        pulls = 2 * self._waves.vectors * self._waves.weights[:, None] / (self._factor or math.inf)
        padding = (0, layout.MAX_LANES - count % layout.MAX_LANES), (0, 0)
        self._space = space = atoms.extended(wave_count=count + padding[0][1])
        space.put("waves", np.pad(self._waves.indices, padding).T.astype(np.uint32))
        space.put("pulls", np.pad(pulls, padding).astype(np.float32))
        space.allocate("factors", space["wave_count"], 8)
        lanes = device_defines(space.rt.device).get("NATIVE_LANES", 1)
        program = space.rt.build("nonbonded/reciprocal.cl", defines={"LANES": lanes})
        size = 1 if lanes > 1 else 32  # Small groups keep every core busy on a small system.
        self.launches = [
            space.over_groups(program.kernel(name), -(-items // (lanes * size)), size)
            for name, items in (
                ("structure_factors", space["wave_count"]),
                ("wave_forces", system.n_atoms),
            )
        ]

    def energy_and_virial(self) -> tuple[float, Floats]:
        """Of the last run of `launches`, summed in float64."""
        factors = self._space["factors"].read(np.float32).reshape(2, -1)[:, : len(self._waves)]
        squared = (factors.astype(np.float64) ** 2).sum(axis=0)
        energies = self._waves.weights * squared / (self._factor or math.inf)
        virial = self._waves.virial(energies) - self._background / 2 * np.eye(3)
        return float(energies.sum()) + self._background, virial


def compute_reciprocal(
    atoms: Workspace, system: System, settings: Settings, waves: WaveVectors | None
) -> Reciprocal:
    """The sum as a term of its own. It uses the true box, never a frame with gaps cut out."""
    space = atoms.extended()
    if (box := settings.box_for(system)) is not None:
        space.put("positions", to_fixed(system.positions, box))
    space["forces"] = space.rt.buffer(
        "reciprocal forces", data=np.zeros((system.n_atoms, 3), np.float32)
    )
    kernels = ReciprocalSum(space, system, settings, waves)
    for launch in kernels.launches:
        launch()
    forces = space["forces"].read(np.float32, (system.n_atoms, 3)).astype(np.float64)
    forces, from_sites = system.virtual_sites.spread_with_virial(system.positions, forces)
    energy, virial = kernels.energy_and_virial()
    return Reciprocal(energy, forces, virial + from_sites)
