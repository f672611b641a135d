"""Panels that show and drive the rest of oclnb, made of core ipywidgets only."""

from oclnb.widgets.base import Panel

__all__ = [
    "Panel",
]
