"""What Ewald's sum gains from the box's dipole: GROMACS's `ewald-geometry = 3dc`."""

from __future__ import annotations

import math

import numpy as np

from oclnb.errors import UnsupportedError
from oclnb.physics.arrays import Floats
from oclnb.physics.settings import Settings
from oclnb.physics.system import System
from oclnb.physics.terms.groups import Cells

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
    moments = np.array([charge, dipole, second_moment])
    return float(_between(moments, moments, box))


def slab_between_groups(system: System, settings: Settings, cells: Cells) -> Floats:
    """The correction in kJ/mol, split over the cells of a table."""
    assert system.box is not None
    q = math.sqrt(settings.coulomb_factor) * system.charges
    z = system.positions[:, 2] % system.box[2, 2] / system.box[2, 2]
    moments = np.array([np.bincount(cells.index, q * z**n, len(cells.names)) for n in range(3)])
    first, second = cells.members()
    copies = np.where(first == second, 1, 2)
    return copies * _between(moments[:, first], moments[:, second], system.box)


def _between(first: Floats, second: Floats, box: Floats) -> Floats:
    """The energy as a symmetric form in two sets of the three sums."""
    shape = 2 * math.pi * box[2, 2] / (box[0, 0] * box[1, 1])
    with_charge = (first[0] * second[2] + first[2] * second[0]) / 2 + first[0] * second[0] / 12
    return np.asarray(shape * (first[1] * second[1] - with_charge))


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
