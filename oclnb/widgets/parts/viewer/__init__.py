"""Atoms in 3D."""

from oclnb.widgets.parts.viewer.viewer import AtomViewer

__all__ = ["AtomViewer"]
