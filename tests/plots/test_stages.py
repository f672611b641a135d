import pytest

import oclnb
from oclnb.plots import plot_timings
from tests.support.figures import drawn_text
from tests.support.timings import timings_of

SAMPLES = {"upload": (0.001, 0.002, 0.009), "kernel": (40.0, 50.0, 90.0)}


def test_every_sample_is_drawn_with_its_median_and_clock():
    figure = plot_timings(timings_of(SAMPLES, "all-pairs", r"$\bad{$ " + "Device " * 20, 900))
    assert [bar.get_x() for bar in figure.axes[0].patches] == pytest.approx([0.0015, 45])
    dots = [tuple(each.get_offsets()[:, 0]) for each in figure.axes[0].collections[::2]]
    assert dots == list(SAMPLES.values())
    text = drawn_text(figure)
    assert all(w in text for w in ("0.002 ms", "50 ms", "by wall clock", "by device events"))


def test_a_faulty_event_timer_is_not_named_as_the_clock():
    text = drawn_text(plot_timings(timings_of(SAMPLES, "k", "d", 1, fault="events are zero")))
    assert "events are zero" in text and "by device events" not in text


def test_no_times_say_so():
    assert "Nothing was timed" in drawn_text(plot_timings(timings_of({}, "k", "d", 1)))
    with pytest.raises(oclnb.InputError, match="not NoneType"):
        plot_timings(None)
