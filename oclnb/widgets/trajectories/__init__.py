"""The panel that follows energies over a trajectory."""

from oclnb.widgets.trajectories.panel import RerunPanel

__all__ = ["RerunPanel"]
