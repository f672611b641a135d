import math

import pytest

import oclnb
from oclnb.plots import plot_cutoff, plot_energies
from tests.support.figures import drawn_text


def test_bars_are_the_terms_beside_the_reference():
    system = oclnb.water(300)
    expected = oclnb.reference(system)
    result = {"lj": 2 * expected.lj, "coulomb": expected.coulomb}
    figure = plot_energies(result, oclnb.physics.compare(result, system, expected=expected))
    widths = [bar.get_width() for bar in figure.axes[0].patches]
    assert widths == [2 * expected.lj, expected.coulomb, expected.lj, expected.coulomb]
    assert "Energy (kJ/mol)" in drawn_text(figure)


def test_a_broken_result_is_named_and_has_no_bar():
    figure = plot_energies({"lj": math.nan, r"$\x{$": 1e30})
    assert [bar.get_width() for bar in figure.axes[0].patches] == [0, 1e30]
    assert "nan" in drawn_text(figure)
    with pytest.raises(oclnb.InputError, match="not str"):
        plot_energies("water")


def test_curves_are_the_energies_at_each_cutoff(rt):
    system = oclnb.water(300)
    figure = plot_cutoff(rt, system, cutoffs=[1.0, 0.6])
    expected = [oclnb.reference(system, oclnb.Settings(cutoff=r)) for r in (0.6, 1.0)]
    lj, corrected = (line.get_ydata() for line in figure.axes[0].lines[:2])
    assert lj == pytest.approx([each.lj for each in expected], rel=1e-5)
    coulomb = figure.axes[1].lines[0].get_ydata()
    assert coulomb == pytest.approx([each.coulomb for each in expected], rel=1e-5)
    assert abs(corrected[1] - corrected[0]) < abs(lj[1] - lj[0]) / 5
    assert "Cut-off (nm)" in drawn_text(figure)


def test_default_cutoffs_end_where_the_box_does(rt):
    system = oclnb.water(300)
    radii = plot_cutoff(rt, system).axes[0].lines[0].get_xdata()
    assert radii[-1] == pytest.approx(system.box[0, 0] / 2)


@pytest.mark.parametrize(
    ("cutoffs", "cause"),
    [([], "from 1 to"), (range(1, 10**9), "from 1 to"), ([-1], "positive"), (9, "half the box")],
)
def test_bad_cutoffs_are_refused(rt, cutoffs, cause):
    with pytest.raises(oclnb.InputError, match=cause):
        plot_cutoff(rt, oclnb.water(300), cutoffs=cutoffs)


def test_the_dry_run_has_no_curve(dry_rt):
    with pytest.raises(oclnb.DryRunError):
        plot_cutoff(dry_rt, oclnb.water(300))
