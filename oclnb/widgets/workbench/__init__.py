"""The panels of the main job, wired together."""

from oclnb.widgets.workbench.panel import Workbench

__all__ = ["Workbench"]
