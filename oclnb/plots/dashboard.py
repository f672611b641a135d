"""The live picture of a run: its energies, its temperature and g(r), in one figure.

It is drawn over and over, so the layout is fixed and the axes change only when they must.
"""

from __future__ import annotations

import io
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import imsave
from matplotlib.ticker import FuncFormatter

from oclnb.dynamics import History
from oclnb.physics import RadialDistribution, System
from oclnb.physics.arrays import Floats
from oclnb.plots import style
from oclnb.plots.history import draw_energies, draw_temperature
from oclnb.plots.rdf import draw_rdf

_MOST_POINTS = 800
# Left, bottom, width and height, as fractions of the figure.
_PLACES = (
    (0.15, 0.575, 0.82, 0.35),
    (0.15, 0.11, 0.37, 0.31),
    (0.64, 0.11, 0.33, 0.31),
)
_TIGHT_LEGEND = {"handlelength": 1.6, "borderaxespad": 0.1, "borderpad": 0, "labelspacing": 0.2}
_LEGEND_ROW = 0.14  # Its height, as a fraction of the plot of g(r).


class Dashboard:
    def __init__(self, system: System) -> None:
        self.system = system
        self.figure, grid = style.new_figure(1, 3, size=(5.9, 4.4))
        self.figure.set_layout_engine("none")
        for axes, place in zip(grid, _PLACES, strict=True):
            axes.set_position(place)
        self._energy, self._temperature, self._rdf = grid
        self._energy.yaxis.set_label_coords(-0.145, 0.5)
        self._temperature.yaxis.set_label_coords(-0.32, 0.5)
        self._limits: dict[Axes, tuple[float, float]] = {}
        self._backdrop: tuple[object, Any] = None, None  # what it shows, and its pixels

    def update(
        self,
        history: History | None,
        curves: Sequence[RadialDistribution],
    ) -> None:
        """`history` is None before the first step."""
        for axes in self.figure.axes:
            for artist in [*axes.lines, *axes.collections, *axes.texts]:
                artist.remove()
        self._draw_history(history or History((), self.system.n_atoms))
        if curves:
            draw_rdf(self._rdf, [(curve.label, curve) for curve in curves], brief=True)
            style.legend(self._rdf, loc="upper right", **_TIGHT_LEGEND)
            highest = max(2, *(curve.g.max() for curve in curves))
            below_legend = 1 - _LEGEND_ROW * len(curves)
            self._hold(self._rdf, np.array([0, highest / below_legend]), floor=0)
        else:
            style.say(self._rdf, "Too few atoms for g(r).")

    def to_png(self) -> bytes:
        """Several times faster than `style.to_png`, as it draws the axes only when they change."""
        every, canvas, file = self.figure.axes, cast(Any, self.figure.canvas), io.BytesIO()
        moving = [artist for axes in every for artist in (*axes.lines, *axes.collections)]
        if legend := self._rdf.get_legend():
            moving.append(legend)
        fixed = [(a.get_xlim(), a.get_ylim(), len(a.lines), len(a.texts)) for a in every]
        for artist in moving:
            artist.set_animated(True)
        with style._rendering:
            if self._backdrop[0] != fixed:
                canvas.draw()
                self._backdrop = fixed, canvas.copy_from_bbox(self.figure.bbox)
            canvas.restore_region(self._backdrop[1])
            for artist in moving:
                self.figure.draw_artist(artist)
        imsave(file, canvas.buffer_rgba(), format="png", pil_kwargs={"compress_level": 3})
        return file.getvalue()

    def _draw_history(self, history: History) -> None:
        stride = 2 ** max(0, math.ceil(math.log2(max(len(history), 1) / _MOST_POINTS)))
        shown = replace(history, reports=history.reports[:-1:stride] + history.reports[-1:])
        draw_energies(self._energy, shown)
        draw_temperature(self._temperature, shown)
        for axes in (self._energy, self._temperature):
            axes.set_xlim(0, _round_up(shown[-1].time if shown else 0))
            self._hold(axes, np.concatenate([line.get_ydata() for line in axes.lines]))
            axes.yaxis.set_major_formatter(FuncFormatter(_short))
        if not shown:
            words = {"ha": "center", "size": style.FONT_SIZE, "color": style.MUTED}
            self._energy.annotate("Press Start", (0.5, 0.6), xycoords="axes fraction", **words)

    def _hold(self, axes: Axes, values: Floats, floor: float | None = None) -> None:
        """Keep the vertical range while the values fit in it and fill a fair part of it."""
        values = values[np.isfinite(values)]
        low, high = (values.min(), values.max()) if values.size else (0.0, 0.0)
        span = max(high - low, 0.04 * abs(high), 1.0)
        bottom, top = self._limits.get(axes, (0.0, 0.0))
        if not (bottom <= low <= high < top and top - bottom < 2.5 * span):
            middle = (low + high) / 2
            bottom, top = middle - 0.7 * span if floor is None else floor, middle + 0.7 * span
        self._limits[axes] = axes.set_ylim(bottom, top)


def _round_up(time: float) -> float:
    """To 1, 2 or 5 times a power of ten, and at least 1 ps."""
    power = 10 ** math.floor(math.log10(max(time, 1)))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= time * (1 - 1e-9))


def _short(value: float, position: int) -> str:
    """At most about six characters, which is the room that the fixed layout leaves."""
    thousands = min(int(math.log10(abs(value)) // 3), 5) if abs(value) >= 1e4 else 0
    text = f"{round(value / 1000**thousands, 6) + 0:.4g}{' kMGTP'[thousands]}"
    return text.strip().replace("-", "\N{MINUS SIGN}")
