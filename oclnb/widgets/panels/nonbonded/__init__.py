"""The panel that runs a nonbonded kernel, and its parts."""

from oclnb.widgets.panels.nonbonded.panel import NonbondedPanel

__all__ = ["NonbondedPanel"]
