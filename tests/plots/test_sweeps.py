import numpy as np
import pytest

from oclnb import InputError
from oclnb.plots import plot_sweep
from oclnb.plots.style import to_png
from oclnb.tuning import SweepResult, Timing
from oclnb.workers import Measurement

AXES = {"A": (1, 2, 4), "B": ("$x^$", "_y"), "C": (False, True)}


def result_of(*rows):
    points = [
        Measurement(dict(zip(AXES, values, strict=True)), "ok", timing=Timing((ms,), (9.0,)))
        if isinstance(ms, float)
        else Measurement(dict(zip(AXES, values, strict=True)), ms)
        for *values, ms in rows
    ]
    return SweepResult("$k^$.cl", "", AXES, 12, tuple(points))


RESULT = result_of(
    (1, "$x^$", False, 3.0),
    (1, "$x^$", True, 2.0),
    (2, "$x^$", False, "crashed"),
    (2, "_y", False, "wrong"),
    (2, "_y", True, 5.0),
)


def test_the_heat_map_shows_the_best_of_hidden_parameters_and_names_failures_and_clock():
    figure = plot_sweep(RESULT)
    axes, bar = figure.axes
    times = axes.images[0].get_array().filled(np.nan)
    np.testing.assert_array_equal(times, [[2, np.nan, np.nan], [np.nan, 5, np.nan]])
    assert {text.get_text() for text in axes.texts} == {"2", "5", "crashed"}
    assert axes.get_xlabel() == "A (best over C)"
    assert "device events" in bar.get_ylabel()
    assert to_png(figure)  # Text between dollar signs would fail as a formula.


def test_lines_have_a_legend_entry_for_each_value():
    figure = plot_sweep(RESULT, kind="line", x="A", y="C")
    names = {text.get_text() for text in figure.legends[0].texts}
    assert names == {"C = False", "C = True", "fastest", "failed or skipped"}
    assert to_png(figure)


def test_an_empty_plot_says_so_and_an_unknown_parameter_is_refused():
    assert plot_sweep(result_of()).axes[0].texts[0].get_text() == "Nothing measured yet."
    with pytest.raises(InputError, match="only A, B, C"):
        plot_sweep(RESULT, x="D")
