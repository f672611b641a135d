"""The panel that runs dynamics, and shows it as it goes."""

from oclnb.widgets.panels.dynamics.panel import DynamicsPanel

__all__ = ["DynamicsPanel"]
