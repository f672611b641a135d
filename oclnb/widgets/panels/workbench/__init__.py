"""The panels of the main job, wired together."""

from oclnb.widgets.panels.workbench.panel import Workbench

__all__ = ["Workbench"]
