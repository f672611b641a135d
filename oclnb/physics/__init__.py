"""Systems, settings and the float64 reference. No OpenCL; units are nm, kJ/mol and e."""

from oclnb.physics.builders.systems import argon, salt, salt_water, water
from oclnb.physics.checking.comparison import Comparison, compare
from oclnb.physics.pairs import OneFourPairs
from oclnb.physics.potential.definition import Potential
from oclnb.physics.rdf import RadialDistribution, radial_distribution
from oclnb.physics.rigid import RigidWaters
from oclnb.physics.settings import Settings
from oclnb.physics.system import System
from oclnb.physics.terms.ewald import (
    Reciprocal,
    WaveVectors,
    reference_reciprocal,
    wave_vectors,
)
from oclnb.physics.terms.groups import GroupEnergies, group_energies, partition
from oclnb.physics.terms.one_four import OneFourEnergies, reference_pairs
from oclnb.physics.terms.pme import pme_grid, reference_pme
from oclnb.physics.terms.potentials import PairPotential, pair_potential
from oclnb.physics.terms.short_range import (
    Evaluation,
    OverlapError,
    left_out,
    reference,
)
from oclnb.physics.terms.tail import TailCorrection, tail_correction
from oclnb.physics.virtual_sites import VirtualSites

__all__ = [
    "Comparison",
    "Evaluation",
    "GroupEnergies",
    "OneFourEnergies",
    "OneFourPairs",
    "OverlapError",
    "PairPotential",
    "Potential",
    "RadialDistribution",
    "Reciprocal",
    "RigidWaters",
    "Settings",
    "System",
    "TailCorrection",
    "VirtualSites",
    "WaveVectors",
    "argon",
    "compare",
    "group_energies",
    "left_out",
    "pair_potential",
    "partition",
    "pme_grid",
    "radial_distribution",
    "reference",
    "reference_pairs",
    "reference_pme",
    "reference_reciprocal",
    "salt",
    "salt_water",
    "tail_correction",
    "water",
    "wave_vectors",
]
