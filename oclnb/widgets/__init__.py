"""Panels that show and drive the rest of oclnb."""

from oclnb.widgets.assembly import AssemblyPanel
from oclnb.widgets.core.panel import Panel
from oclnb.widgets.dynamics import DynamicsPanel
from oclnb.widgets.hints import HintPanel
from oclnb.widgets.inspector import DevicePanel
from oclnb.widgets.kernel import KernelPanel
from oclnb.widgets.nonbonded import NonbondedPanel
from oclnb.widgets.panels.context import ContextPanel
from oclnb.widgets.panels.rerun import RerunPanel
from oclnb.widgets.profiler import ProfilePanel
from oclnb.widgets.tuning import RunPanel, SweepPanel
from oclnb.widgets.viewer import AtomViewer
from oclnb.widgets.workbench import Workbench

__all__ = [
    "AssemblyPanel",
    "AtomViewer",
    "ContextPanel",
    "DevicePanel",
    "DynamicsPanel",
    "HintPanel",
    "KernelPanel",
    "NonbondedPanel",
    "Panel",
    "ProfilePanel",
    "RerunPanel",
    "RunPanel",
    "SweepPanel",
    "Workbench",
]
