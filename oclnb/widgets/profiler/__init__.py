"""The panel that shows why a kernel is slow."""

from oclnb.widgets.profiler.panel import ProfilePanel

__all__ = ["ProfilePanel"]
