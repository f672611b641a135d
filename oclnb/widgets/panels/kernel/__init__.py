"""The kernel panel and its parts."""

from oclnb.widgets.panels.kernel.panel import KernelPanel

__all__ = ["KernelPanel"]
