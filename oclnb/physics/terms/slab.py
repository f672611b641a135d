"""What Ewald's sum gains from the box's dipole: GROMACS's `ewald-geometry = 3dc`."""

from __future__ import annotations

import math

import numpy as np

from oclnb.errors import UnsupportedError
from oclnb.physics.arrays import Floats
from oclnb.physics.settings import Settings
from oclnb.physics.system import System

# The energy goes as z²/V, so a stretch along z raises it as much as one along x or y lowers it.
VIRIAL_PER_ENERGY = np.diag([-0.5, -0.5, 0.5])


def is_slab(settings: Settings) -> bool:
    """Whether "Coul. recip." has the slab correction. Any other dipole term is refused."""
    if settings.ewald_geometry == "3d" and settings.epsilon_surface:
        raise UnsupportedError(
            f"epsilon-surface = {settings.epsilon_surface:g} asks for the dipole correction, which "
            "is not supported. Set it to 0, for conducting boundaries."
        )
    return settings.ewald_geometry == "3dc"


def slab_energy(charge: float, dipole: float, second_moment: float, box: Floats) -> float:
    """In kJ/mol, from Σ q, Σ q z and Σ q z².

    The charges carry the root of the Coulomb factor, and z is in units of the box's height.
    """
    shape = 2 * math.pi * box[2, 2] / (box[0, 0] * box[1, 1])
    return float(shape * (dipole**2 - charge * second_moment - charge**2 / 12))


def reference_slab(system: System, settings: Settings) -> tuple[float, Floats, Floats]:
    """The correction's energy, forces and virial, which are zero unless `is_slab`.

    As in GROMACS, each atom counts where it lies inside the box. Forces stay on virtual sites.
    """
    forces, box = np.zeros_like(system.positions), settings.box_for(system)
    if not is_slab(settings) or box is None:
        return 0.0, forces, np.zeros((3, 3))
    q = math.sqrt(settings.coulomb_factor) * system.charges
    z = system.positions[:, 2] % box[2, 2] / box[2, 2]
    energy = slab_energy(q.sum(), q @ z, q @ z**2, box)
    forces[:, 2] = 4 * math.pi / (box[0, 0] * box[1, 1]) * q * (q.sum() * z - q @ z)
    return energy, forces, energy * VIRIAL_PER_ENERGY
