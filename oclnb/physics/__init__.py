"""Systems, settings and the float64 reference. NumPy only; units are nm, kJ/mol and e."""

from oclnb.physics.builders import argon, salt, salt_water, water
from oclnb.physics.evaluation import Evaluation, OverlapError, lj_grid_c6, reference
from oclnb.physics.potentials import PairPotential, pair_potential
from oclnb.physics.rigid import RigidWaters
from oclnb.physics.settings import Settings
from oclnb.physics.system import System
from oclnb.physics.virtual_sites import VirtualSites

__all__ = [
    "Evaluation",
    "OverlapError",
    "PairPotential",
    "RigidWaters",
    "Settings",
    "System",
    "VirtualSites",
    "argon",
    "lj_grid_c6",
    "pair_potential",
    "reference",
    "salt",
    "salt_water",
    "water",
]
