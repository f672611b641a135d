"""The speed of the force kernels: against the number of atoms, and against the device's limits."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from oclnb.errors import require_type
from oclnb.nonbonded import Nonbonded
from oclnb.opencl import Runtime
from oclnb.plots import style
from oclnb.plots.style import Plot, caption, plain_text
from oclnb.profiling import Roofline, Scaling, measure_roofline, measure_scaling


def plot_scaling(scaling: Scaling | Runtime) -> Plot:
    """Kernel time in ms against the number of atoms.

    Args:
        scaling: what `measure_scaling` gave, or a `Runtime` to call that on.
    """
    if isinstance(scaling, Runtime):
        scaling = measure_scaling(scaling)
    require_type(scaling, Scaling, "a Scaling or a Runtime")
    figure, axes = style.new_figure(size=(7.2, 4.2), title=f"Time against size, for {scaling.name}")
    for number, kernel in enumerate(scaling.kernels):
        runs = scaling.of(kernel)
        sizes = [run.atoms for run in runs]
        quartiles = [(run.kernel_ms, *run.spread("kernel")) for run in runs]
        growth = rf": time $\propto N^{{{scaling.exponent(kernel):.1f}}}$" if runs[1:] else ""
        style.draw_medians(axes, number, sizes, quartiles, label=plain_text(kernel) + growth)
    axes.set(xscale="log", yscale="log")
    style.plain_log_ticks(axes.xaxis, axes.yaxis)
    clocks = " or ".join(sorted({run.clock("kernel") for run in scaling.runs}))
    style.label(axes, x="Atoms N", y="Time for all forces (ms)")
    caption(axes, f"Median and quartiles by {clocks}, on {scaling.device}")
    style.legend(figure, ncols=2)
    return figure


def plot_roofline(roofline: Roofline | Runtime | Nonbonded) -> Plot:
    """Kernels under the device's measured limits, in GFLOP/s against operations per byte.

    Args:
        roofline: what `measure_roofline` gave, or a `Runtime` or `Nonbonded` to measure now.
    """
    if isinstance(roofline, Nonbonded):
        roofline = measure_roofline(roofline.rt, roofline)
    elif isinstance(roofline, Runtime):
        roofline = measure_roofline(roofline)
    require_type(roofline, Roofline, "a Roofline, a Runtime or a Nonbonded")
    points = roofline.points
    figure, axes = style.new_figure(size=(7.2, 4.0 + 0.22 * len(points)), title="Roofline")
    _draw_roof(axes, roofline)
    for number, point in enumerate(points):
        look, x, y = style.series_look(number), point.intensity, point.rate / 1e9
        label = f"{point.label}: {y:,.1f} GFLOP/s, {roofline.fraction(point):.0%} of its ceiling"
        axes.vlines(x, y, roofline.ceiling(x) / 1e9, color=look["color"], linestyle=":")
        axes.plot(x, y, linestyle="", markersize=8, label=plain_text(label), **look)
    axes.set(xscale="log", yscale="log")
    style.plain_log_ticks(axes.xaxis, axes.yaxis)
    style.label(axes, x="Arithmetic intensity (FLOP per byte)", y="Speed (GFLOP/s)")
    caption(axes, f"Peaks and times measured on {roofline.device}")
    if points:
        style.legend(figure, ncols=1)
    return figure


def _draw_roof(axes: Axes, roofline: Roofline) -> None:
    ridge, peak = roofline.ridge, roofline.peak_flops / 1e9
    intensities = [point.intensity for point in roofline.points]
    left, right = min([ridge / 30, *intensities]) / 2, max([ridge * 20, *intensities]) * 3
    x = np.array([left, ridge, right])
    y = np.array([roofline.ceiling(each) / 1e9 for each in x])
    bottom = min([y[0], *(point.rate / 2e9 for point in roofline.points)])
    top = max([peak, *(point.rate / 1e9 for point in roofline.points)]) * 2.5
    axes.plot(x, y, color=style.INK, linewidth=2)
    axes.fill_between(x, bottom, y, color=style.SKY, alpha=0.12, linewidth=0)
    axes.set(xlim=(left, right), ylim=(bottom, top))
    words: dict[str, Any] = {"textcoords": "offset points", "size": style.FONT_SIZE - 1}
    text = f"Arithmetic: {peak:,.0f} GFLOP/s"
    axes.annotate(text, (right, peak), (-4, 5), ha="right", **words)
    text = f"Memory:\n{roofline.bandwidth / 1e9:,.0f} GB/s"
    axes.annotate(text, (ridge / 5, peak / 5), (-4, 4), ha="right", **words)
