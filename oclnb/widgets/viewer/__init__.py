"""Atoms in 3D."""

from oclnb.widgets.viewer.viewer import AtomViewer

__all__ = ["AtomViewer"]
