import numpy as np
import pytest

import oclnb
from oclnb.plots import plot_timeline
from tests.plots.test_transfers import words
from tests.support.hints import copy_and_share


def test_each_queue_has_a_lane_and_each_bar_its_device_time(rt):
    read = rt.buffer("x", 1 << 20).download(np.empty(1 << 20, np.uint8), queue=rt.new_queue("$_$"))
    figure = plot_timeline(rt)
    axes = figure.axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["host", r"\$_\$"]
    (copies,) = (bars for bars in axes.collections if bars.get_label() == "copy")
    assert copies.get_paths()[0].get_extents().width == pytest.approx(read.ms)
    assert "bad hint (estimate)" in words(figure)


def test_a_dry_run_shows_order_and_no_times(dry_rt):
    copy_and_share(dry_rt)
    text = words(plot_timeline(dry_rt, last=3))
    assert "Order of calls" in text and "(ms)" not in text and "the last 3" in text


def test_nothing_traced_and_a_bad_count(rt):
    assert "No operation" in words(plot_timeline(rt))
    with pytest.raises(oclnb.InputError, match="last must be"):
        plot_timeline(rt, last=0)
