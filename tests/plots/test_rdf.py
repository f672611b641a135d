import pytest

import oclnb
from oclnb.dynamics import Trajectory
from oclnb.physics import radial_distribution
from oclnb.plots import plot_rdf
from oclnb.plots.style import to_png


def legend_of(figure):
    return [text.get_text() for text in figure.legends[0].texts]


def test_each_kind_of_source_gives_a_curve_with_its_peak():
    salt = oclnb.salt()
    frames, rdf = Trajectory(salt), radial_distribution(salt, "Na", "Cl")
    frames.add(0, 0.0, salt.positions)
    assert legend_of(plot_rdf(frames)) == legend_of(plot_rdf([salt]))
    figure = plot_rdf(rdf)
    assert legend_of(figure) == [f"Na–Cl, first peak {rdf.first_peak:.3f} nm"]
    assert figure.axes[0].lines[1].get_ydata() == pytest.approx(rdf.g)


def test_labels_stay_text_and_nothing_is_refused():
    figure = plot_rdf({"$cold_$": oclnb.salt()})
    assert "cold_" in legend_of(figure)[0] and to_png(figure)
    with pytest.raises(oclnb.InputError, match="no g"):
        plot_rdf([])
