"""Sweeps and A/B comparisons."""

from oclnb import aliases
from oclnb.opencl.timing import Timing
from oclnb.tuning.comparison import BuildComparison, compare_builds
from oclnb.tuning.results import SweepResult
from oclnb.tuning.sweep import Sweep

__all__ = [
    "BuildComparison",
    "Sweep",
    "SweepResult",
    "Timing",
    "compare_builds",
]

aliases.serve(__name__)
