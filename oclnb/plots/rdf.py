"""The radial distribution function."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from oclnb.errors import InputError
from oclnb.physics import RadialDistribution, System, radial_distribution
from oclnb.physics.rdf import Frames
from oclnb.plots import style
from oclnb.plots.style import Plot, plain_text

Curve = RadialDistribution | System | Frames
_DASHES = "-", "--", "-.", ":"


def plot_rdf(curves: Curve | Iterable[Curve] | Mapping[str, Curve]) -> Plot:
    """g(r), with its first peak marked.

    Args:
        curves: one curve, a list, or a mapping from labels to curves. A curve is a result of
            `radial_distribution`, or a `System` or `Trajectory` to call that on.
    """
    labelled: list[tuple[object, Any]]
    if isinstance(curves, Mapping):
        labelled = list(curves.items())
    elif isinstance(curves, Iterable) and not isinstance(curves, Frames):
        labelled = [(None, curve) for curve in curves]
    else:
        labelled = [(None, curves)]
    if not labelled:
        raise InputError("there is no g(r) to plot")
    figure, axes = style.new_figure(size=(7.2, 3.6), title="Radial distribution")
    results = []
    for name, curve in labelled:
        rdf = curve if isinstance(curve, RadialDistribution) else radial_distribution(curve)
        results.append((rdf.label if name is None else str(name), rdf))
    draw_rdf(axes, results)
    axes.set_ylim(bottom=0)
    style.legend(figure, ncols=2)
    return figure


def draw_rdf(
    axes: Axes, curves: list[tuple[str, RadialDistribution]], *, brief: bool = False
) -> None:
    axes.axhline(1, color=style.GREY, linewidth=1)
    for number, (name, rdf) in enumerate(curves):
        colour, peak = style.PALETTE[number % len(style.PALETTE)], rdf.first_peak
        words, digits = ("peak", 2) if brief else ("first peak", 3)
        label = plain_text(name if peak is None else f"{name}, {words} {peak:.{digits}f} nm")
        dashes = _DASHES[number % len(_DASHES)]
        axes.plot(rdf.r, rdf.g, color=colour, linestyle=dashes, linewidth=1.5, label=label)
        if peak is not None:
            height = np.interp(peak, rdf.r, rdf.g)
            axes.plot([peak, peak], [0, height], color=colour, linewidth=0.8, alpha=0.5)
    axes.set(xlabel="Distance r (nm)", ylabel="g(r)")
    axes.set_xlim(0, max(rdf.edges[-1] for _, rdf in curves))
