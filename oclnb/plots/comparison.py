"""Every sample of two builds, side by side."""

from __future__ import annotations

import textwrap

import numpy as np

from oclnb.errors import require_type
from oclnb.plots import style
from oclnb.plots.style import Plot, label, new_figure, plain_text
from oclnb.tuning import BuildComparison


def plot_comparison(comparison: BuildComparison) -> Plot:
    """A dot for each sample, over a box from the lower to the upper quartile.

    Args:
        comparison: what `compare_builds` gave.
    """
    require_type(comparison, BuildComparison, "what compare_builds gives")
    figure, axes = new_figure(size=(7.6, 2.6))
    clock = comparison.clock
    for row, (side, colour) in enumerate(
        [(comparison.a, style.BLUE), (comparison.b, style.ORANGE)]
    ):
        if side.timing is None:
            place = axes.get_yaxis_transform()
            axes.text(0.02, row, side.status, color=style.BAD, va="center", transform=place)
            continue
        samples, (low, high) = side.timing.samples(clock), side.timing.spread(clock)
        axes.barh(row, high - low, left=low, height=0.6, color=colour, alpha=0.25)
        axes.scatter(samples, row + np.linspace(-0.22, 0.22, len(samples)), s=14, color=colour)
        axes.vlines(side.timing.median(clock), row - 0.3, row + 0.3, color=style.INK)
    names = [f"{name}: {text}" for name, text in zip("AB", comparison.labels, strict=True)]
    axes.set_yticks([0, 1], [plain_text(textwrap.fill(name, 26, max_lines=4)) for name in names])
    axes.set(ylim=(1.5, -0.5), xlim=(0, axes.get_xlim()[1] * 1.03))
    axes.grid(axis="y", visible=False)
    label(
        axes, title=comparison.verdict(), x=f"Time by {clock} (ms): samples, median and quartiles"
    )
    return figure
