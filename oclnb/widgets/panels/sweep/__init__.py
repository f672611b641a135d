"""The panel that finds a kernel's fastest variant."""

from oclnb.widgets.panels.sweep.panel import SweepPanel

__all__ = ["SweepPanel"]
