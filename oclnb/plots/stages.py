"""How long each stage of an evaluation takes."""

from __future__ import annotations

import textwrap

import numpy as np
from matplotlib.axes import Axes

from oclnb.display import format_ms, shorten
from oclnb.errors import require_type
from oclnb.nonbonded import Timings
from oclnb.opencl.timing import EVENTS
from oclnb.plots import style
from oclnb.plots.style import Plot, caption, plain_log_ticks

_CAPTION_WIDTH = 64


def plot_timings(timings: Timings) -> Plot:
    """Each stage's samples, quartiles and median, coloured by the clock that measured it.

    The axis is logarithmic, as a transfer may take a thousandth of the kernel's time.

    Args:
        timings: what `Nonbonded.time` gave.
    """
    require_type(timings, Timings, "what Nonbonded.time() gives")
    stages = list(timings.samples)
    about = f"{timings.kernel}, {timings.atoms:,} atoms, on {shorten(timings.device, 44)}"
    about += f". No event times: {timings.fault}." if timings.fault else ""
    figure, axes = _frame(len(stages), about)
    measured = [ms for stage in stages for ms in timings.samples[stage] if ms > 0]
    if not measured:
        style.say(axes, "Nothing was timed.")
        return figure
    keys = {}
    for row, stage in enumerate(stages):
        samples, (low, high) = timings.samples[stage], timings.spread(stage)
        clock, median = timings.clock(stage), timings.median(stage)
        colour, marker = (style.VERMILION, "D") if clock == EVENTS else (style.BLUE, "o")
        axes.barh(row, high - low, left=low, height=0.7, color=colour, alpha=0.25)
        scatter = row + np.linspace(-0.25, 0.25, len(samples) + 2)[1:-1]
        keys[clock] = axes.scatter(samples, scatter, s=10, color=colour, marker=marker)
        axes.vlines(median, row - 0.35, row + 0.35, color=style.INK)
        place = axes.get_yaxis_transform()
        axes.text(1.02, row, format_ms(median), transform=place, va="center", size=style.FONT_SIZE)
    axes.set(xscale="log", xlim=(min(measured) / 2, max(measured) * 2))
    axes.set_ylim(len(stages) - 0.45, -0.55)
    plain_log_ticks(axes.xaxis)
    axes.minorticks_off()
    axes.set_yticks(range(len(stages)), stages)
    axes.grid(axis="y", visible=False)
    axes.set_xlabel("Time (ms): samples, quartiles and median")
    style.legend(figure, keys.values(), [f"by {clock}" for clock in keys], markerscale=2)
    return figure


def _frame(rows: int, about: str) -> tuple[Plot, Axes]:
    """The margins are fixed: each Run draws this plot, and fitting them would double its time."""
    lines = len(textwrap.wrap(about, _CAPTION_WIDTH))
    above, below = 0.42 + 0.16 * lines, 0.88  # In inches.
    height = above + 0.3 + 0.32 * rows + below
    figure, axes = style.new_figure(size=(6.4, height), title="Time per stage")
    figure.set_layout_engine(None)
    figure.subplots_adjust(left=0.135, right=0.83, bottom=below / height, top=1 - above / height)
    caption(axes, about, _CAPTION_WIDTH)
    return figure, axes
