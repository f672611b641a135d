from types import SimpleNamespace

import pytest
from matplotlib.text import Text

from oclnb.plots import plot_bandwidth, plot_transfers
from oclnb.plots.style import BAD, GOOD, GREY, to_png
from tests.support.hints import copy_and_share


def words(figure):
    to_png(figure)
    return "\n".join(text.get_text() for text in figure.findobj(Text))


def row(strategy, nbytes, samples, copies):
    return SimpleNamespace(
        strategy=strategy, nbytes=nbytes, samples=samples, copies=copies, source="estimate"
    )


def test_bars_are_the_bytes_and_estimates_look_different(rt, dry_rt):
    for run, source in ((rt, "estimate"), (dry_rt, "driver")):
        copy_and_share(run, r"$\broken{$")
        figure = plot_transfers(run)
        bars = figure.axes[0].patches
        assert [bar.get_width() for bar in bars] == [12288, 4096, 4096]
        assert bool(bars[0].get_hatch()) is (source == "estimate")
        assert f"copy ({source})" in words(figure)
        assert (" ms" in words(figure)) is (run is rt)


def test_an_empty_plot_and_a_recording_say_what_they_are(rt):
    text = words(plot_transfers(rt.trace.recording()))
    assert "does not mean that nothing is copied" in text and "Recording from" in text


def test_bandwidth_is_bytes_over_the_median_time_with_each_verdict():
    rows = [row("copy", 8e6, [1, 2, 4], True), row("copy", 1e6, [1], True)]
    figure = plot_bandwidth([*rows, row("map", 1e6, [0.1, 0], False)])
    copy, mapped = (container.lines[0] for container in figure.axes[0].containers)
    assert list(copy.get_ydata()) == pytest.approx([1, 4])
    assert list(mapped.get_ydata()) == pytest.approx([10])
    assert "copy → copy (estimate)" in words(figure) and "map → zero-copy (estimate)" in words(
        figure
    )


def test_a_verdict_has_the_colour_that_it_has_among_the_bars():
    verdicts = {"copy": True, "map": False, "aligned": False, "other": None}
    figure = plot_bandwidth([row(name, 1e6, [1], copies) for name, copies in verdicts.items()])
    lines = [container.lines[0] for container in figure.axes[0].containers]
    assert [line.get_color() for line in lines] == [BAD, GOOD, GOOD, GREY]
    assert len({line.get_marker() for line in lines}) == 4


def test_without_times_only_the_verdicts_are_shown():
    figure = plot_bandwidth([row("map", 1e6, [], False)])
    assert not figure.axes[0].lines and "map → zero-copy" in words(figure)


def test_one_call_compares_the_strategies_and_plots_their_verdicts(dry_rt):
    text = words(plot_bandwidth(dry_rt, [500]))
    assert "\naligned → zero-copy (driver)" in text and "misaligned → copy (driver)" in text
