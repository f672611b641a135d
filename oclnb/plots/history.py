"""Energies and temperature against time."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from oclnb.dynamics import Dynamics, History
from oclnb.errors import require_type
from oclnb.plots import style
from oclnb.plots.style import Plot

_ENERGIES: dict[str, dict[str, Any]] = {
    "potential": {"color": style.BLUE, "linewidth": 1.2},
    "kinetic": {"color": style.ORANGE, "linewidth": 1.2},
    "total": {"color": style.INK, "linewidth": 1.8},
}


def plot_history(history: History | Dynamics) -> Plot:
    """Each energy's change since the first report in kJ/mol, and the temperature in K.

    The changes share one scale, on which a conserved total is flat.

    Args:
        history: a `History` or a `Dynamics`. The thermostat's temperature is marked as it was at
            each time.
    """
    if isinstance(history, Dynamics):
        history = history.history
    require_type(history, History, "a History or a Dynamics")
    title = f"Energy and temperature of {history.atoms:,} atoms"
    figure, (upper, lower) = style.new_figure(
        2, size=(7.2, 4.6), title=title, sharex=True, height_ratios=(3, 2)
    )
    draw_energies(upper, history)
    draw_temperature(lower, history)
    for axes in (upper, lower):
        axes.margins(x=0.01)
        axes.ticklabel_format(axis="y", useOffset=False)
    figure.align_ylabels()
    return figure


def draw_energies(axes: Axes, history: History) -> None:
    time = history.time
    for name, look in _ENERGIES.items():
        values = getattr(history, name)
        axes.plot(time, values - values[:1], label=name, marker=_marker(history), **look)
    axes.set_ylabel("Energy change (kJ/mol)")
    legend_above(axes)


def draw_temperature(axes: Axes, history: History) -> None:
    look: dict[str, Any] = {"color": style.VERMILION, "linewidth": 1.2, "marker": _marker(history)}
    axes.plot(history.time, history.temperature, label="temperature", **look)
    times, targets = _thermostat_line(history)
    if np.isfinite(targets).any():
        dashes: dict[str, Any] = {"color": style.MUTED, "linestyle": "--", "linewidth": 1}
        axes.plot(times, targets, label="thermostat", **dashes)
    legend_above(axes)
    axes.set(xlabel="Time (ps)", ylabel="Temperature (K)")


def _thermostat_line(history: History) -> tuple[list[float], list[float]]:
    """The two ends of a level stretch for each setting, at NaN where the thermostat was off."""
    first, last = (history[0].time, history[-1].time) if history else (0.0, 0.0)
    changes = [*(time for time, _ in history.thermostat[1:]), last]
    times: list[float] = []
    targets: list[float] = []
    for (start, target), end in zip(history.thermostat, changes, strict=False):
        start, end = max(start, first), min(end, last)
        if start < end or start == end == first == last:
            times += [start, end]
            targets += [np.nan if target is None else target] * 2
    return times, targets


def legend_above(axes: Axes, *entries: Any, **options: Any) -> None:
    """In one line, where it can hide no data."""
    spacing = {"borderaxespad": 0, "borderpad": 0.2, "columnspacing": 1.2, "handlelength": 1.5}
    style.legend(
        axes, *entries, loc="lower right", bbox_to_anchor=(1, 1), ncols=6, **spacing | options
    )


def _marker(history: History) -> str:
    """A single report makes no line."""
    return "o" if len(history) == 1 else ""
