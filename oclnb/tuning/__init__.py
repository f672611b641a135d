"""Sweeps, A/B comparisons, a device's default defines, and the survey of PME's settings."""

from oclnb.opencl.timing import Timing
from oclnb.profiling import count_pairs, measure_roofline, measure_scaling
from oclnb.tuning.comparison import BuildComparison, compare_builds
from oclnb.tuning.device import DeviceTuning, forget_tuning, tune_device
from oclnb.tuning.pme import PMEChoice, PMESurvey, survey_pme
from oclnb.tuning.results import SweepResult
from oclnb.tuning.sweep import Sweep
from oclnb.workloads import KernelCrashError, WrongResultError

__all__ = [
    "BuildComparison",
    "DeviceTuning",
    "KernelCrashError",
    "PMEChoice",
    "PMESurvey",
    "Sweep",
    "SweepResult",
    "Timing",
    "WrongResultError",
    "compare_builds",
    "count_pairs",
    "forget_tuning",
    "measure_roofline",
    "measure_scaling",
    "survey_pme",
    "tune_device",
]
