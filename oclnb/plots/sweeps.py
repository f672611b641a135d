"""A sweep as lines or as a heat map, finished or not."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.colors import LogNorm, Normalize
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogLocator

from oclnb.display import format_ms
from oclnb.errors import InputError, require_type
from oclnb.plots import style
from oclnb.plots.style import Plot, label, legend, new_figure, plain_text, say
from oclnb.tuning import SweepResult
from oclnb.workers import Measurement
from oclnb.workloads.space import Value, format_value

Cells = dict[tuple[int, int], Measurement]
_Look = dict[str, Any]

_MAX_TICKS = 16
_MAX_LABELLED_COLUMNS = 10


def plot_sweep(
    result: SweepResult,
    *,
    x: str | None = None,
    y: str | None = None,
    kind: Literal["line", "heat map"] | None = None,
) -> Plot:
    """A sweep's times in ms, against one or two parameters. Of the others, the best is shown.

    Args:
        result: what `Sweep.run` gave, finished or not.
        x: the parameter that runs across. By default it is the one with the most values.
        y: the parameter that has a row of the heat map, or a line, for each value. By default it
            is the one with the next most values.
        kind: "line" or "heat map". By default two parameters make a heat map.
    """
    require_type(result, SweepResult, "what Sweep.run gives")
    x, y = _choose_axes(result, x, y)
    if kind not in (None, "line", "heat map"):
        raise InputError(f'kind must be "line" or "heat map", not {kind!r}')
    figure, axes = new_figure(size=(7.6, 4.2))
    cells = _best_cells(result, x, y)
    if not result.ranking:
        say(axes, "No variant has been verified yet." if result.points else "Nothing measured yet.")
        return figure
    if kind == "heat map" or (kind is None and y is not None):
        _draw_heat_map(axes, result, cells, x, y)
        y_label = y or ""
    else:
        _draw_lines(axes, result, cells, y)
        axes.set_xlim(-0.4, len(result.axes[x]) - 0.6)
        legend(figure)
        y_label = f"Time by {result.clock} (ms)"
    _set_ticks(axes.xaxis, result.axes[x])
    hidden = [
        name for name, values in result.axes.items() if len(values) > 1 and name not in (x, y)
    ]
    label(
        axes,
        title=f"{result.name}: {len(result.points)} of {result.size} variants",
        x=f"{x} (best over {', '.join(hidden)})" if hidden else x,
        y=y_label,
    )
    return figure


def _choose_axes(result: SweepResult, x: str | None, y: str | None) -> tuple[str, str | None]:
    for name in (x, y):
        if name is not None and name not in result.axes:
            raise InputError(f"the sweep has no parameter {name!r}, only {', '.join(result.axes)}")
    if x is not None and x == y:
        raise InputError("x and y must be different parameters")
    longest = sorted(result.axes, key=lambda name: -len(result.axes[name]))
    x = x or next((name for name in longest if name != y), longest[0])
    y = y or next((name for name in longest if name != x and len(result.axes[name]) > 1), None)
    return x, None if y == x else y


def _best_cells(result: SweepResult, x: str, y: str | None) -> Cells:
    """By (row, column): the fastest variant there, or else one that failed."""
    cells: Cells = {}
    for point in [*result.ranking, *result.failures]:
        row = result.axes[y].index(point.variant[y]) if y else 0
        cells.setdefault((row, result.axes[x].index(point.variant[x])), point)
    return cells


def _draw_lines(axes: Axes, result: SweepResult, cells: Cells, y: str | None) -> None:
    clock, leaders = result.clock, result.leaders
    names = [f"{y} = {format_value(v)}" for v in result.axes[y]] if y else ["median and quartiles"]
    for row, name in enumerate(names):
        timed = {c: p.timing for (r, c), p in sorted(cells.items()) if r == row and p.timing}
        if timed:
            quartiles = [(timing.median(clock), *timing.spread(clock)) for timing in timed.values()]
            style.draw_medians(axes, row, list(timed), quartiles, label=plain_text(name))
    ringed = [
        (c, p.timing.median(clock)) for (_, c), p in cells.items() if p.timing and p in leaders
    ]
    ring: _Look = {"s": 240, "facecolors": "none", "edgecolors": style.INK, "zorder": 3}
    label = "fastest" if len(leaders) == 1 else "fastest, within the noise"
    axes.scatter(*zip(*ringed, strict=True), label=label, **ring)
    if failed := sorted({column for (_, column), point in cells.items() if not point.ok}):
        place: _Look = {"color": style.INK, "markersize": 9, "clip_on": False}
        axes.plot(failed, [0] * len(failed), "x", label="failed or skipped", **place)
    axes.set_ylim(0, axes.get_ylim()[1] * 1.05)


def _draw_heat_map(axes: Axes, result: SweepResult, cells: Cells, x: str, y: str | None) -> None:
    clock, leaders = result.clock, result.leaders
    times = np.full((len(result.axes[y]) if y else 1, len(result.axes[x])), np.nan)
    for cell, point in cells.items():
        times[cell] = point.timing.median(clock) if point.timing else np.nan
    low, high = np.nanmin(times), np.nanmax(times)
    norm = LogNorm(low, high) if 0 < 5 * low < high else Normalize(low, max(high, low * 1.01))
    image = axes.imshow(
        times, cmap=f"{style.SEQUENTIAL}_r", norm=norm, origin="lower", aspect="auto"
    )
    _add_colour_bar(axes, image, f"Median time by {clock} (ms)")
    roomy = times.shape[0] <= _MAX_TICKS and times.shape[1] <= _MAX_LABELLED_COLUMNS
    centred: _Look = {"size": 9, "ha": "center", "va": "center"}
    for (row, column), point in cells.items():
        if not point.ok:
            text = point.status.replace(" ", "\n") if roomy else "×"
            axes.text(column, row, text, color=style.BAD, **centred)
        elif roomy:
            text = format_ms(times[row, column]).removesuffix(" ms")
            ink = style.PAPER if norm(times[row, column]) > 0.45 else style.INK
            axes.text(column, row, text, color=ink, **centred)
        if point in leaders:
            frame: _Look = {"fill": False, "ec": style.INK, "linewidth": 2.5, "clip_on": False}
            axes.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, **frame))
    axes.grid(False)
    _set_ticks(axes.yaxis, result.axes[y] if y else [""])


def _add_colour_bar(axes: Axes, image: AxesImage, name: str) -> None:
    bar = axes.figure.colorbar(image, ax=axes, format="%.3g")
    if isinstance(image.norm, LogNorm):
        bar.locator = LogLocator(subs=(1, 2, 5))
    bar.minorticks_off()
    bar.set_label(name, color=style.INK, size=style.FONT_SIZE)
    bar.ax.tick_params(color=style.GREY, labelcolor=style.INK, labelsize=style.FONT_SIZE - 1)


def _set_ticks(axis: Axis, values: Sequence[Value]) -> None:
    """Values are evenly spaced whatever they are, since most double from one to the next."""
    places = range(0, len(values), math.ceil(len(values) / _MAX_TICKS))
    texts = [plain_text(format_value(values[place])) for place in places]
    crowded = isinstance(axis, XAxis) and len(texts) * max(map(len, texts)) > 60
    slant: _Look = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axis.set_ticks(places, texts, **slant)
