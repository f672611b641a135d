"""Results in, matplotlib figures out. Every plot shows itself in a notebook, with no set-up."""

from oclnb.plots.style import PALETTE, new_figure

__all__ = [
    "PALETTE",
    "new_figure",
]
