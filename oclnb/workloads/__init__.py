"""What is to be run, and what is right: any kernel, or a nonbonded calculation."""

from oclnb.workloads.capturing import capture
from oclnb.workloads.errors import (
    KernelCrashError,
    KernelTimeoutError,
    StoppedError,
    WorkerError,
    WrongResultError,
)
from oclnb.workloads.kernel_workload import KernelWorkload, Local
from oclnb.workloads.nonbonded_workload import WorkloadLike, as_workload
from oclnb.workloads.outputs import InOut, Output, SameAs
from oclnb.workloads.workload import Trial, Verified, Workload

__all__ = [
    "InOut",
    "KernelCrashError",
    "KernelTimeoutError",
    "KernelWorkload",
    "Local",
    "Output",
    "SameAs",
    "StoppedError",
    "Trial",
    "Verified",
    "WorkerError",
    "Workload",
    "WorkloadLike",
    "WrongResultError",
    "as_workload",
    "capture",
]
