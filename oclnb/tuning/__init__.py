"""Sweeps and A/B comparisons."""

from oclnb import aliases
from oclnb.opencl.timing import Timing
from oclnb.tuning.comparison import BuildComparison, compare_builds
from oclnb.tuning.pme import PMEChoice, PMESurvey, survey_pme
from oclnb.tuning.results import SweepResult
from oclnb.tuning.sweep import Sweep

__all__ = [
    "BuildComparison",
    "PMEChoice",
    "PMESurvey",
    "Sweep",
    "SweepResult",
    "Timing",
    "compare_builds",
    "survey_pme",
]

aliases.serve(__name__)
