"""The panel that shows hints as they arrive."""

from oclnb.widgets.panels.hints.panel import HintPanel

__all__ = ["HintPanel"]
