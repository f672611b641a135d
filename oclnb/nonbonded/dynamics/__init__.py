"""Molecular dynamics that stays on the device."""

from oclnb.nonbonded.dynamics.conditions import Conditions
from oclnb.nonbonded.dynamics.history import History, Report
from oclnb.nonbonded.dynamics.minimiser import Minimisation
from oclnb.nonbonded.dynamics.simulation import BlowUpError, Dynamics
from oclnb.nonbonded.dynamics.trajectory import Trajectory

__all__ = [
    "BlowUpError",
    "Conditions",
    "Dynamics",
    "History",
    "Minimisation",
    "Report",
    "Trajectory",
]
