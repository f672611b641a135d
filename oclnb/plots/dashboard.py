"""The live picture of a run: its energies, its temperature, its atoms and g(r), in one figure.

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
from matplotlib.collections import EllipseCollection
from matplotlib.colors import to_rgb
from matplotlib.image import imsave
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

from oclnb.dynamics import History
from oclnb.physics import RadialDistribution, System
from oclnb.physics.arrays import Floats
from oclnb.physics.box import wrap
from oclnb.plots import style
from oclnb.plots.history import draw_energies, draw_temperature, legend_above
from oclnb.plots.rdf import draw_rdf

# Colour, and radius in nm: small enough to see past, and in the order of the true sizes.
_ELEMENTS = {
    "H": ("#b8bfc6", 0.04),
    "O": (style.VERMILION, 0.07),
    "Ar": (style.BLUE, 0.14),
    "Na": (style.PURPLE, 0.10),
    "Cl": (style.GREEN, 0.15),
}
_OTHER = style.ORANGE, 0.11
_DEPTH, _WIDEST = 1.1, 5.0  # nm of the box that are shown
_MOST_POINTS = 800
# Left, bottom, width and height, as fractions of the figure.
_PLACES = (
    (0.105, 0.515, 0.45, 0.43),
    (0.105, 0.095, 0.45, 0.305),
    (0.64, 0.515, 0.345, 0.43),
    (0.64, 0.095, 0.345, 0.305),
)


class Dashboard:
    def __init__(self, system: System) -> None:
        self.system = system
        self.figure, grid = style.new_figure(1, 4, size=(8.8, 5.1))
        self.figure.set_layout_engine("none")
        for axes, place in zip(grid, _PLACES, strict=True):
            axes.set_position(place)
        self._energy, self._temperature, self._atoms, self._rdf = grid
        for axes in (self._energy, self._temperature):
            axes.yaxis.set_label_coords(-0.185, 0.5)
        self._limits: dict[Axes, tuple[float, float]] = {}
        self._backdrop: tuple[object, Any] = None, None  # what it shows, and its pixels
        self._prepare_atoms()

    def update(
        self,
        history: History | None,
        positions: Floats,
        curves: Sequence[RadialDistribution],
    ) -> None:
        """`history` is None before the first step."""
        for axes in self.figure.axes:
            for artist in [*axes.lines, *axes.collections, *axes.texts]:
                artist.remove()
        self._draw_history(history or History((), self.system.n_atoms))
        self._draw_atoms(positions)
        if curves:
            draw_rdf(self._rdf, [(curve.label, curve) for curve in curves], brief=True)
            self._hold(self._rdf, np.concatenate([[0, 2], *(c.g for c in curves)]), floor=0)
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

    def _prepare_atoms(self) -> None:
        system, axes = self.system, self._atoms
        assert system.box is not None
        self._box, self._real = system.box, np.ones(system.n_atoms, bool)
        self._real[system.virtual_sites.indices] = False
        names, kinds = np.unique(system.elements, return_inverse=True)
        looks = [_ELEMENTS.get(name, _OTHER) for name in names]
        self._colours = np.array([to_rgb(colour) for colour, _ in looks])[kinds]
        self._radii = np.array([radius for _, radius in looks])[kinds]
        keys = {
            name if name in _ELEMENTS else "other": _ELEMENTS.get(name, _OTHER)[0]
            for name in np.unique(system.elements[self._real])
        }
        dots = [Line2D([], [], marker="o", linestyle="", color=colour) for colour in keys.values()]
        legend_above(axes, dots, keys, handlelength=0.6, handletextpad=0.4, columnspacing=0.9)
        self._window = np.minimum(np.diag(self._box), (_WIDEST, _WIDEST, _DEPTH))
        axes.set(xlim=(0, self._window[0]), ylim=(0, self._window[1]), aspect="equal")
        axes.set(xlabel=f"x (nm), in a slice {self._window[2]:.2g} nm deep", ylabel="y (nm)")
        axes.xaxis.labelpad = 1
        axes.grid(visible=False)

    def _draw_atoms(self, positions: Floats) -> None:
        """From back to front, and paler towards the back."""
        points = wrap(positions, self._box)
        shown = np.flatnonzero(self._real & (points < self._window).all(axis=1))
        shown = shown[points[shown, 2].argsort()]
        nearness = 0.2 + 0.8 * points[shown, 2:] / self._window[2]
        colours, widths = self._colours[shown], 2 * self._radii[shown]
        discs = EllipseCollection(
            widths,
            widths,
            np.zeros(len(shown)),
            units="xy",
            offsets=points[shown, :2],
            offset_transform=self._atoms.transData,
            facecolors=np.clip(1 - nearness * (1 - colours), 0, 1),
            edgecolors=np.clip(1 - nearness * (1 - 0.6 * colours), 0, 1),
            linewidths=0.4,
        )
        self._atoms.add_collection(discs, autolim=False)


def _round_up(time: float) -> float:
    """To 1, 2 or 5 times a power of ten, and at least 1 ps."""
    power = 10 ** math.floor(math.log10(max(time, 1)))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= time * (1 - 1e-9))


def _short(value: float, position: int) -> str:
    """At most about six characters, which is the room that the fixed layout leaves."""
    thousands = min(int(math.log10(abs(value)) // 3), 5) if abs(value) >= 1e4 else 0
    text = f"{round(value / 1000**thousands, 6) + 0:.4g}{' kMGTP'[thousands]}"
    return text.strip().replace("-", "\N{MINUS SIGN}")
