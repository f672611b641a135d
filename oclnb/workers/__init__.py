"""Runs a workload in another process, where it cannot harm the notebook."""

from oclnb.workers.isolation import IsolatedRun, collect_hints, run_isolated
from oclnb.workers.measurement import Measurement
from oclnb.workers.worker import close_workers

__all__ = [
    "IsolatedRun",
    "Measurement",
    "close_workers",
    "collect_hints",
    "run_isolated",
]
