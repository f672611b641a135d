from oclnb.plots import plot_comparison
from oclnb.plots.style import to_png
from oclnb.tuning import BuildComparison, Timing
from oclnb.workers import Measurement


def test_it_shows_every_sample_names_its_clock_and_marks_a_failed_side():
    a = Measurement({}, "ok", timing=Timing((0.0, 0.0), (1.5, 2.5), "events take zero time"))
    figure = plot_comparison(BuildComparison(a, Measurement({}, "crashed"), ("$a^$", "b"), (), ()))
    (axes,) = figure.axes
    assert list(axes.collections[0].get_offsets()[:, 0]) == [1.5, 2.5]
    assert "wall clock" in axes.get_xlabel()
    assert [text.get_text() for text in axes.texts] == ["crashed"]
    assert to_png(figure)
