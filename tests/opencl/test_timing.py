import json

import pytest

import oclnb
from oclnb.opencl import Operation
from oclnb.opencl.timing import Reading
from oclnb.plots import plot_sweep, plot_timeline
from oclnb.tuning import SweepResult, Timing
from oclnb.workers import Measurement


def timing(stamps):
    """Launches of 1.2 ms on the wall, 2 ms apart, in which the kernel truly takes 1 ms."""
    starts = range(10**9, 10**9 + 9 * 2_000_000, 2_000_000)
    readings = [Reading(t, t + 1_200_000, stamps(t + 100_000, t + 1_100_000)) for t in starts]
    return Timing.from_readings(readings, warm_ups=2)


def test_an_honest_timer_is_used_whatever_its_offset_and_warm_ups_are_dropped():
    found = timing(lambda start, end: [(start + 10**15, end + 10**15)])
    assert found.clock == "device events"
    assert found.samples() == (1.0,) * 7
    assert found.samples("wall clock") == (1.2,) * 7


def test_a_kernel_much_shorter_than_its_launch_overhead_is_not_flagged():
    assert timing(lambda start, end: [(start, start + 2000)]).fault is None


@pytest.mark.parametrize(
    ("stamps", "fault"),
    [
        (lambda start, end: [(0, 0)], "zero time"),
        (lambda start, end: [(end, start)], "end before they start"),
        (lambda start, end: [(42 * start, 42 * end)], "times longer"),
        (lambda start, end: [(start // 42, end // 42)], "times slower"),
        (lambda start, end: [], "no event times"),
    ],
)
def test_a_faulty_timer_is_flagged_and_the_plot_names_the_wall_clock(stamps, fault):
    faulty, honest = timing(stamps), timing(lambda start, end: [(start, end)])
    assert fault in faulty.fault
    assert faulty.median() == 1.2
    points = [Measurement({"A": a}, "ok", timing=t) for a, t in enumerate([honest, faulty])]
    result = SweepResult("k", "", {"A": (0, 1)}, 2, tuple(points))
    axes = plot_sweep(result).axes[0]
    assert axes.get_ylabel() == "Time by wall clock (ms)"
    assert list(axes.lines[0].get_ydata()) == [1.2, 1.2]
    assert fault in result._repr_html_()


@pytest.mark.parametrize("rate", [1 / 41.67, 1, 41.67])
def test_the_trace_shows_no_time_from_a_faulty_timer(rate, monkeypatch, tmp_path):
    """Apple's driver counts ticks of 41.67 ns as nanoseconds."""
    honest = Operation.span

    def scaled(operation):
        return (span := honest(operation)) and (int(span[0] * rate), int(span[1] * rate))

    monkeypatch.setattr(Operation, "span", scaled)
    monkeypatch.setattr("oclnb.opencl.timing._timestamps", lambda ops: list(map(scaled, ops)))
    with oclnb.Runtime() as rt:
        rt.buffer("data", 1 << 20).read("uint8")
    sound = rate == 1
    recording = oclnb.Recording.load(rt.trace.save(tmp_path / "run.json"))
    assert (recording.timer_fault is None) == sound
    times = rt.trace[-1].ms, rt.trace.totals()[-1].mean_ms, recording.operations[-1].ms
    assert [time is not None for time in times] == [sound] * 3
    events = json.loads(recording.save_chrome_trace(tmp_path / "chrome.json").read_text())
    assert any("dur" in event for event in events["traceEvents"]) == sound
    assert ("wall clock" in str(events["traceEvents"][0])) != sound
    assert ("faulty" in plot_timeline(recording).axes[0].get_xlabel()) != sound
