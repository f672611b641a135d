"""The kernel panel and its parts."""

from oclnb.widgets.kernel.panel import KernelPanel

__all__ = ["KernelPanel"]
