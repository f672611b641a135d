"""Results in, matplotlib figures out. Every plot shows itself in a notebook, with no set-up."""

from oclnb.plots.comparison import plot_comparison
from oclnb.plots.style import PALETTE, new_figure
from oclnb.plots.sweeps import plot_sweep
from oclnb.plots.timeline import plot_timeline
from oclnb.plots.transfers import plot_bandwidth, plot_transfers

__all__ = [
    "PALETTE",
    "new_figure",
    "plot_bandwidth",
    "plot_comparison",
    "plot_sweep",
    "plot_timeline",
    "plot_transfers",
]
