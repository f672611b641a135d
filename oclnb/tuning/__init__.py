"""Sweeps, A/B comparisons, a device's default defines, and the survey of PME's settings."""

from oclnb import aliases
from oclnb.opencl.timing import Timing
from oclnb.tuning.comparison import BuildComparison, compare_builds
from oclnb.tuning.device import DeviceTuning, forget_tuning, tune_device
from oclnb.tuning.pme import PMEChoice, PMESurvey, survey_pme
from oclnb.tuning.results import SweepResult
from oclnb.tuning.sweep import Sweep

__all__ = [
    "BuildComparison",
    "DeviceTuning",
    "PMEChoice",
    "PMESurvey",
    "Sweep",
    "SweepResult",
    "Timing",
    "compare_builds",
    "forget_tuning",
    "survey_pme",
    "tune_device",
]

aliases.serve(__name__)
