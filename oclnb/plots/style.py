"""The look that all plots share. Nothing here touches pyplot, the backend or rcParams."""

from __future__ import annotations

import io
import textwrap
import threading
from types import MappingProxyType
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import same_color
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.ticker import LogLocator, NullFormatter
from numpy.typing import ArrayLike

from oclnb.display import RULE, TONES
from oclnb.quantities import Quantified, Quantities

# Okabe and Ito's palette, which people with the common kinds of colour blindness can tell apart.
BLUE = "#0072b2"
VERMILION = "#d55e00"
GREEN = "#009e73"
ORANGE = "#e69f00"
PURPLE = "#cc79a7"
SKY = "#56b4e9"
GREY = "#7f878f"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, GREY)
GOOD, BAD = BLUE, VERMILION
SEQUENTIAL = "viridis"

INK, PAPER = TONES["plain"]
MUTED = TONES["muted"][0]
FONT_SIZE = 11

_SCREEN_DPI = 96
_RENDER_DPI = 144  # Sharp on dense screens and projectors, and still small in a saved notebook.
_rendering = threading.Lock()  # Matplotlib's text layout keeps state between figures.


class Plot(Figure, Quantified):
    """A figure that shows itself in a notebook, whether or not a backend was chosen."""

    quantities: Quantities = MappingProxyType({})
    """The numbers that it shows, for `oclnb check`, if they are the same on every device."""

    def draw(self, renderer: RendererBase) -> None:
        # Under a user's dark matplotlib theme, default text would be white on our white paper.
        for text in self.findobj(Text):
            if same_color(text.get_color(), matplotlib.rcParams["text.color"]):
                text.set_color(INK)
        super().draw(renderer)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return to_png(self), {"width": screen_size(self)[0]}

    def _quantities(self) -> Quantities:
        return self.quantities

    def __repr__(self) -> str:
        titles = [self.get_suptitle(), *(a.get_title("left") or a.get_title() for a in self.axes)]
        return f"<Plot: {next((title for title in titles if title), 'untitled')}>"


def new_figure(
    rows: int = 1,
    columns: int = 1,
    *,
    size: tuple[float, float] = (7.2, 3.4),
    title: str | None = None,
    **subplots: Any,
) -> tuple[Plot, Any]:
    """An opaque figure and its styled axes, as from `pyplot.subplots`.

    Args:
        rows, columns: of the grid of axes.
        size: the width and height, in inches.
        title: shown above all the axes.
        subplots: passed on to `Figure.subplots`.
    """
    figure = Plot(figsize=size, dpi=_RENDER_DPI, facecolor=PAPER, layout="constrained")
    FigureCanvasAgg(figure)
    axes = figure.subplots(rows, columns, **subplots)
    for each in figure.axes:
        style_axes(each)
    if title is not None:
        figure.suptitle(plain_text(title), x=0.01, ha="left", size=FONT_SIZE + 1, weight="bold")
    return figure, axes


def style_axes(axes: Axes) -> None:
    """Apply the shared look to axes that did not come from `new_figure`, such as a twin."""
    axes.set_facecolor(PAPER)
    axes.set_prop_cycle(color=PALETTE)
    axes.set_axisbelow(True)
    axes.grid(color=RULE, linewidth=0.6, alpha=0.6)
    axes.tick_params(which="both", color=GREY, labelcolor=INK, labelsize=FONT_SIZE - 1)
    for side, spine in axes.spines.items():
        spine.set(color=GREY, visible=side in ("left", "bottom"))
    for text in (axes.xaxis.label, axes.yaxis.label, axes.title):
        text.set(color=INK, size=FONT_SIZE)


def label(axes: Axes, *, title: str = "", x: str = "", y: str = "") -> None:
    """Name the axes, each with its unit in brackets. The text is shown as it is."""
    axes.set_title(plain_text(title), loc="left", size=FONT_SIZE, weight="bold", color=INK)
    axes.set_xlabel(plain_text(x))
    axes.set_ylabel(plain_text(y))


def caption(axes: Axes, text: str, width: int = 80) -> None:
    """Small print above the axes, in lines of at most `width` characters."""
    axes.set_title(
        plain_text(textwrap.fill(text, width)), loc="left", size=FONT_SIZE - 2, color=MUTED
    )


def plain_log_ticks(*axes: Axis) -> None:
    """Ordinary numbers on each logarithmic axis, never so many that they touch."""
    for axis in axes:
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,), numticks=8))
        axis.set_major_formatter(lambda value, _: f"{value:,.10g}")
        axis.set_minor_formatter(NullFormatter())


def series_look(number: int) -> dict[str, Any]:
    """The colour and marker of the series with this number, counted from 0."""
    return {"color": PALETTE[number % len(PALETTE)], "marker": "osD^v"[number % 5]}


def draw_medians(axes: Axes, number: int, x: ArrayLike, rows: ArrayLike, **look: Any) -> None:
    """A series with error bars. Each of `rows` is a median, a lower and an upper quartile."""
    median, low, high = np.transpose(rows)
    look = series_look(number) | look
    axes.errorbar(x, median, np.abs([median - low, high - median]), capsize=3, **look)


def legend(owner: Axes | Figure, *args: Any, **options: Any) -> Legend:
    """A legend in the shared look. That of a figure goes below the axes, and hides nothing."""
    look: dict[str, Any] = {"frameon": False, "fontsize": FONT_SIZE - 1, "labelcolor": INK}
    if isinstance(owner, Figure):
        look |= {"loc": "outside lower center", "ncols": 4}
    return owner.legend(*args, **look | options)


def say(axes: Axes, message: str) -> None:
    """Put a message where data would be, so that an empty plot never reads as a result."""
    axes.set_axis_off()
    where: dict[str, Any] = {"ha": "center", "va": "center", "transform": axes.transAxes}
    axes.text(0.5, 0.5, plain_text(message), size=FONT_SIZE, color=MUTED, wrap=True, **where)


def plain_text(label: object) -> str:
    """Text from a user or a driver, made safe to draw.

    Matplotlib reads text between dollar signs as a formula, and drops a legend entry that starts
    with an underscore.
    """
    text = str(label).replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{text}" if text.startswith("_") else text


def to_png(figure: Figure) -> bytes:
    """The figure as an opaque PNG, always of the same size whatever it shows."""
    file = io.BytesIO()
    with _rendering:
        figure.savefig(
            file,
            format="png",
            dpi=_RENDER_DPI,
            facecolor=PAPER,
            transparent=False,
            bbox_inches=figure.bbox_inches,
            metadata={"Software": None},
        )
    return file.getvalue()


def screen_size(figure: Figure) -> tuple[int, int]:
    """Width and height on a page, in CSS pixels."""
    width, height = figure.get_size_inches() * _SCREEN_DPI
    return round(width), round(height)
