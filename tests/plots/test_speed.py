import pytest

import oclnb
from oclnb.plots import plot_roofline, plot_scaling
from oclnb.plots.style import to_png
from oclnb.profiling import Roofline, RooflinePoint, Scaling
from tests.support.timings import timings_of


def test_scaling_shows_medians_growth_and_the_clock():
    runs = [
        timings_of({"kernel": (n * n,) * 2}, "all-pairs", "$gpu$", n, "fault") for n in (10, 20)
    ]
    figure = plot_scaling(Scaling("gas", "$gpu_$", tuple(runs), ()))
    assert figure.axes[0].lines[0].get_xydata().tolist() == [[10, 100], [20, 400]]
    assert "N^{2.0}" in figure.legends[0].texts[0].get_text()
    assert "wall clock" in figure.axes[0].get_title("left")
    assert to_png(figure)


def test_the_roof_bends_at_the_ridge_and_points_lie_where_measured():
    point = RooflinePoint("$my_$ kernel", 5e7, 1e6, 1.0)
    figure = plot_roofline(Roofline("device", 100e9, 10e9, (point,)))
    roof, dot = figure.axes[0].lines
    assert roof.get_xydata()[1].tolist() == [10, 100]
    assert dot.get_xydata().tolist() == [[50, 50]]
    assert "50% of its ceiling" in figure.legends[0].texts[0].get_text()
    assert to_png(figure)


@pytest.mark.parametrize("plot", [plot_scaling, plot_roofline])
def test_nothing_is_drawn_from_the_dry_run_or_from_nonsense(dry_rt, plot):
    with pytest.raises(oclnb.DryRunError):
        plot(dry_rt)
    with pytest.raises(oclnb.InputError, match="not list"):
        plot([])
