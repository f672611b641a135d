"""The nonbonded forces: pair lists, the choice of kernel, and launches."""

from oclnb.forces.transfers import STRATEGIES
from oclnb.nonbonded.calculation import Calculation
from oclnb.nonbonded.calculator import Nonbonded
from oclnb.nonbonded.flavours import ELECTROSTATICS, FLAVOURS, VAN_DER_WAALS, Flavour
from oclnb.nonbonded.isolated_run import NonbondedRun, run_nonbonded
from oclnb.nonbonded.longrange.pme import LJPME, PME
from oclnb.nonbonded.longrange.reciprocal import ReciprocalSum
from oclnb.nonbonded.longrange.tail import Tail
from oclnb.nonbonded.pairlist.lists import ListedPairs
from oclnb.nonbonded.pairs14 import Pairs14
from oclnb.nonbonded.programs import KERNELS
from oclnb.nonbonded.result import Result
from oclnb.nonbonded.rows import EnergyRows, energy_rows
from oclnb.nonbonded.selection import Refusal, all_terms
from oclnb.nonbonded.timings import STAGES, Timings

__all__ = [
    "ELECTROSTATICS",
    "FLAVOURS",
    "KERNELS",
    "LJPME",
    "PME",
    "STAGES",
    "STRATEGIES",
    "VAN_DER_WAALS",
    "Calculation",
    "EnergyRows",
    "Flavour",
    "ListedPairs",
    "Nonbonded",
    "NonbondedRun",
    "Pairs14",
    "ReciprocalSum",
    "Refusal",
    "Result",
    "Tail",
    "Timings",
    "all_terms",
    "energy_rows",
    "run_nonbonded",
]
