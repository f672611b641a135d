"""The panel that steps through a kernel."""

from oclnb.widgets.panels.debugger.panel import DebugPanel

__all__ = ["DebugPanel"]
