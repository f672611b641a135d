"""What is to be run, and what is right, for any kernel."""

from oclnb.workloads.errors import (
    KernelCrashError,
    KernelTimeoutError,
    StoppedError,
    WorkerError,
    WrongResultError,
)
from oclnb.workloads.kernel_workload import KernelWorkload
from oclnb.workloads.outputs import InOut, Local, Output, SameAs
from oclnb.workloads.workload import Trial, Verified, Workload, WorkloadLike, as_workload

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
]
