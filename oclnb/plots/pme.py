"""PME's error and time against its grid, its order and the cut-off."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from oclnb.errors import require_type
from oclnb.plots import style
from oclnb.plots.style import Plot
from oclnb.tuning import PMEChoice, PMESurvey


def plot_pme(survey: PMESurvey, error: float | None = None) -> Plot:
    """Error and time against the grid and the cut-off, with a line for each order.

    Below them, every choice is placed by its time and its error.

    Args:
        survey: what `survey_pme` gave.
        error: a wanted relative force error. The cheapest choice that reaches it is marked.

    Example:
        survey = oclnb.survey_pme(rt, oclnb.water(1000), oclnb.Settings(coulombtype="pme"))
        oclnb.plots.plot_pme(survey, error=1e-4)
    """
    require_type(survey, PMESurvey, "what survey_pme gives")
    best, given = None if error is None else survey.cheapest(error), survey.given
    title = f"PME against the exact sum, for {survey.name}"
    figure, axes = style.new_figure(3, 2, size=(7.6, 8.6), title=title)
    for unused in axes[2]:
        unused.remove()
    wide = figure.add_subplot(axes[0, 0].get_gridspec()[2, :])
    style.style_axes(wide)

    for number, order in enumerate(sorted({each.order for each in survey.choices})):
        look: dict[str, Any] = {**style.series_look(number), "markersize": 4}
        choices = [each for each in survey.choices if each.order == order]
        by_grid = [each for each in choices if each.cutoff == given.cutoff]
        by_cutoff = [each for each in choices if each.grid == given.grid]
        _draw_lines(axes[:2, 0], by_grid, "spacing", "mesh_ms", look)
        _draw_lines(axes[:2, 1], by_cutoff, "cutoff", "ms", look)
        times, errors = [each.ms for each in choices], [each.force_error for each in choices]
        wide.plot(times, errors, linestyle="", label=f"Order {order}", **look)

    words = "Relative force error"
    style.label(axes[0, 0], x="Grid spacing (nm)", y=words)
    style.label(axes[1, 0], x="Grid spacing (nm)", y="Time of PME (ms)")
    style.label(axes[0, 1], x="Cut-off (nm)", y=words)
    style.label(axes[1, 1], x="Cut-off (nm)", y="Time of all kernels (ms)")
    style.label(wide, x="Time of all kernels (ms)", y=words)
    style.caption(axes[0, 0], f"With the cut-off at {given.cutoff:g} nm")
    style.caption(axes[0, 1], f"On the grid of {_grid(given)}")
    style.caption(wide, f"Every choice, on {survey.device}")
    for each in (*axes[0], wide):
        each.set_yscale("log")
    for each in axes[1]:
        each.set_ylim(bottom=0)

    _ring(wide, given, "Given", "o")
    if best is not None and error is not None:
        wide.axhline(error, color=style.GREY, linestyle=":")
        _ring(wide, best, f"Cheapest for {error:g}", "s")
    style.legend(figure, ncols=2)
    return figure


def _draw_lines(
    axes: Sequence[Axes], choices: Sequence[PMEChoice], x: str, time: str, look: dict[str, Any]
) -> None:
    """The error above, and the time below. `x` and `time` name attributes of a choice."""
    choices = sorted(choices, key=lambda each: getattr(each, x))
    places = [getattr(each, x) for each in choices]
    axes[0].plot(places, [each.force_error for each in choices], **look)
    axes[1].plot(places, [getattr(each, time) for each in choices], **look)


def _ring(axes: Axes, choice: PMEChoice, name: str, marker: str) -> None:
    label = f"{name}: {_grid(choice)}, order {choice.order}, {choice.cutoff:g} nm"
    look: dict[str, Any] = {"markersize": 13, "markerfacecolor": "none", "color": style.INK}
    axes.plot(choice.ms, choice.force_error, marker, label=label, **look)


def _grid(choice: PMEChoice) -> str:
    return " × ".join(map(str, choice.grid))
