"""Panels that run, check, compare and sweep a workload in worker processes."""

from oclnb.widgets.tuning.run import RunPanel
from oclnb.widgets.tuning.sweep import SweepPanel

__all__ = ["RunPanel", "SweepPanel"]
