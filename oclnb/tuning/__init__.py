"""Timing, sweeps, A/B comparisons, and runs that cannot harm the notebook."""

from oclnb.opencl.timing import Timing
from oclnb.tuning.comparison import BuildComparison, compare_builds
from oclnb.tuning.errors import (
    KernelCrashError,
    KernelTimeoutError,
    StoppedError,
    WorkerError,
    WrongResultError,
)
from oclnb.tuning.isolation import IsolatedRun, collect_hints, run_isolated
from oclnb.tuning.kernel_workload import KernelWorkload, Local
from oclnb.tuning.measurement import Measurement
from oclnb.tuning.memory_check import MemoryReport, check_memory
from oclnb.tuning.nonbonded_run import NonbondedRun, run_nonbonded
from oclnb.tuning.nonbonded_workload import WorkloadLike, as_workload
from oclnb.tuning.outputs import InOut, Output
from oclnb.tuning.peaks import peak_bandwidth, peak_flops
from oclnb.tuning.results import SweepResult
from oclnb.tuning.roofline import Roofline, RooflinePoint, measure_roofline
from oclnb.tuning.scaling import Scaling, measure_scaling
from oclnb.tuning.sweep import Sweep
from oclnb.tuning.work import PairCount, count_pairs, flops
from oclnb.tuning.worker import close_workers
from oclnb.tuning.workload import Trial, Verified, Workload

__all__ = [
    "BuildComparison",
    "InOut",
    "IsolatedRun",
    "KernelCrashError",
    "KernelTimeoutError",
    "KernelWorkload",
    "Local",
    "Measurement",
    "MemoryReport",
    "NonbondedRun",
    "Output",
    "PairCount",
    "Roofline",
    "RooflinePoint",
    "Scaling",
    "StoppedError",
    "Sweep",
    "SweepResult",
    "Timing",
    "Trial",
    "Verified",
    "WorkerError",
    "Workload",
    "WorkloadLike",
    "WrongResultError",
    "as_workload",
    "check_memory",
    "close_workers",
    "collect_hints",
    "compare_builds",
    "count_pairs",
    "flops",
    "measure_roofline",
    "measure_scaling",
    "peak_bandwidth",
    "peak_flops",
    "run_isolated",
    "run_nonbonded",
]
