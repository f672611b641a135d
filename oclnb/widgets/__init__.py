"""Panels that show and drive the rest of oclnb."""

from oclnb.widgets.core.panel import Panel
from oclnb.widgets.panels.assembly import AssemblyPanel
from oclnb.widgets.panels.context import ContextPanel
from oclnb.widgets.panels.debugger import DebugPanel
from oclnb.widgets.panels.device import DevicePanel
from oclnb.widgets.panels.dynamics import DynamicsPanel
from oclnb.widgets.panels.hints import HintPanel
from oclnb.widgets.panels.kernel import KernelPanel
from oclnb.widgets.panels.nonbonded import NonbondedPanel
from oclnb.widgets.panels.profile import ProfilePanel
from oclnb.widgets.panels.rerun import RerunPanel
from oclnb.widgets.panels.run import RunPanel
from oclnb.widgets.panels.sweep import SweepPanel
from oclnb.widgets.panels.workbench import Workbench
from oclnb.widgets.parts.viewer import AtomViewer

__all__ = [
    "AssemblyPanel",
    "AtomViewer",
    "ContextPanel",
    "DebugPanel",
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
