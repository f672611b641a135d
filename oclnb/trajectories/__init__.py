"""Nonbonded energies over a trajectory: in all, between groups, and residue by residue."""

from oclnb.trajectories.rerun import Rerun
from oclnb.trajectories.results import EnergySeries, ResidueEnergies, ResidueMap

__all__ = ["EnergySeries", "Rerun", "ResidueEnergies", "ResidueMap"]
