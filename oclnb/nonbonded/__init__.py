"""Pair lists, the choice of kernel, launches and dynamics."""

from oclnb.nonbonded.calculator import Nonbonded
from oclnb.nonbonded.dynamics import (
    BlowUpError,
    Dynamics,
    History,
    Minimisation,
    Report,
    Trajectory,
)
from oclnb.nonbonded.flavours import ELECTROSTATICS, FLAVOURS, VAN_DER_WAALS, Flavour
from oclnb.nonbonded.pairlist import ListedPairs
from oclnb.nonbonded.programs import KERNELS
from oclnb.nonbonded.result import Result
from oclnb.nonbonded.strategies import StrategyRun, StrategyRuns, compare_strategies
from oclnb.nonbonded.timings import STAGES, Timings
from oclnb.nonbonded.transfers import STRATEGIES

__all__ = [
    "ELECTROSTATICS",
    "FLAVOURS",
    "KERNELS",
    "STAGES",
    "STRATEGIES",
    "VAN_DER_WAALS",
    "BlowUpError",
    "Dynamics",
    "Flavour",
    "History",
    "ListedPairs",
    "Minimisation",
    "Nonbonded",
    "Report",
    "Result",
    "StrategyRun",
    "StrategyRuns",
    "Timings",
    "Trajectory",
    "compare_strategies",
]
