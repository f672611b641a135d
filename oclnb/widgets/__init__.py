"""Panels that show and drive the rest of oclnb, made of core ipywidgets only."""

from oclnb.widgets.base import Panel
from oclnb.widgets.context import ContextPanel
from oclnb.widgets.hints import HintPanel
from oclnb.widgets.inspector import DevicePanel
from oclnb.widgets.kernel import KernelPanel
from oclnb.widgets.tuning import RunPanel, SweepPanel

__all__ = [
    "ContextPanel",
    "DevicePanel",
    "HintPanel",
    "KernelPanel",
    "Panel",
    "RunPanel",
    "SweepPanel",
]
