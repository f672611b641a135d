"""Panels that show and drive the rest of oclnb.

Each is imported on first use, since matplotlib takes half a second and many panels do without it.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oclnb.widgets.core.panel import Panel as Panel
    from oclnb.widgets.panels.assembly import AssemblyPanel as AssemblyPanel
    from oclnb.widgets.panels.context import ContextPanel as ContextPanel
    from oclnb.widgets.panels.debugger import DebugPanel as DebugPanel
    from oclnb.widgets.panels.device import DevicePanel as DevicePanel
    from oclnb.widgets.panels.dynamics import DynamicsPanel as DynamicsPanel
    from oclnb.widgets.panels.hints import HintPanel as HintPanel
    from oclnb.widgets.panels.kernel import KernelPanel as KernelPanel
    from oclnb.widgets.panels.nonbonded import NonbondedPanel as NonbondedPanel
    from oclnb.widgets.panels.profile import ProfilePanel as ProfilePanel
    from oclnb.widgets.panels.rerun import RerunPanel as RerunPanel
    from oclnb.widgets.panels.run import RunPanel as RunPanel
    from oclnb.widgets.panels.sweep import SweepPanel as SweepPanel
    from oclnb.widgets.panels.workbench import Workbench as Workbench
    from oclnb.widgets.parts.viewer import AtomViewer as AtomViewer

_HOMES = {
    "AssemblyPanel": "panels.assembly",
    "AtomViewer": "parts.viewer",
    "ContextPanel": "panels.context",
    "DebugPanel": "panels.debugger",
    "DevicePanel": "panels.device",
    "DynamicsPanel": "panels.dynamics",
    "HintPanel": "panels.hints",
    "KernelPanel": "panels.kernel",
    "NonbondedPanel": "panels.nonbonded",
    "Panel": "core.panel",
    "ProfilePanel": "panels.profile",
    "RerunPanel": "panels.rerun",
    "RunPanel": "panels.run",
    "SweepPanel": "panels.sweep",
    "Workbench": "panels.workbench",
}

if not TYPE_CHECKING:  # A type checker that saw `__getattr__` would accept any misspelt name.
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
