"""Results in, matplotlib figures out. Every plot shows itself in a notebook, with no set-up."""

from oclnb.plots.comparison import plot_comparison
from oclnb.plots.style import PALETTE, new_figure
from oclnb.plots.sweeps import plot_sweep

__all__ = [
    "PALETTE",
    "new_figure",
    "plot_comparison",
    "plot_sweep",
]
