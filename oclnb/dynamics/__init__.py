"""Molecular dynamics that stays on the device."""

from oclnb.dynamics.conditions import Conditions
from oclnb.dynamics.history import History, Report
from oclnb.dynamics.minimiser import Minimisation
from oclnb.dynamics.simulation import BlowUpError, Dynamics
from oclnb.dynamics.trajectory import Trajectory

__all__ = [
    "BlowUpError",
    "Conditions",
    "Dynamics",
    "History",
    "Minimisation",
    "Report",
    "Trajectory",
]
