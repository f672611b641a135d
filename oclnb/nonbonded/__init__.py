"""Pair lists, the choice of kernel, launches and dynamics."""

from oclnb.nonbonded.calculator import Nonbonded
from oclnb.nonbonded.flavours import ELECTROSTATICS, FLAVOURS, VAN_DER_WAALS, Flavour
from oclnb.nonbonded.pairlist import ListedPairs
from oclnb.nonbonded.programs import KERNELS
from oclnb.nonbonded.result import Result
from oclnb.nonbonded.timings import STAGES, Timings
from oclnb.nonbonded.transfers import STRATEGIES

__all__ = [
    "ELECTROSTATICS",
    "FLAVOURS",
    "KERNELS",
    "STAGES",
    "STRATEGIES",
    "VAN_DER_WAALS",
    "Flavour",
    "ListedPairs",
    "Nonbonded",
    "Result",
    "Timings",
]
