import pytest

import oclnb
from oclnb.dynamics import History, Report
from oclnb.plots import plot_history


def test_energies_are_changes_from_the_first_report():
    history = History((Report(0, 0.0, -10, -90, 30, 300), Report(5, 0.5, -12, -91, 33, 330)), 8)
    upper, lower = plot_history(history).axes
    changes = {line.get_label(): line.get_ydata().tolist() for line in upper.lines}
    assert changes == {"potential": [0, -3], "kinetic": [0, 3], "total": [0, 0]}
    assert [line.get_xydata().tolist() for line in lower.lines] == [[[0, 300], [0.5, 330]]]
    assert "kJ/mol" in upper.get_ylabel() and "(ps)" in lower.get_xlabel()


def test_a_thermostat_is_marked_only_while_it_is_on(rt):
    dynamics = oclnb.Dynamics(rt, oclnb.argon(200), temperature=90)
    assert list(plot_history(dynamics).axes[1].lines[1].get_ydata()) == [90, 90]
    dynamics.adjust(thermostat=False)
    assert len(plot_history(dynamics).axes[1].lines) == 1
    with pytest.raises(oclnb.InputError, match="not Trajectory"):
        plot_history(dynamics.trajectory)


def test_the_thermostat_is_drawn_as_it_was_at_each_time(rt):
    dynamics = oclnb.Dynamics(rt, oclnb.argon(200), temperature=90, dt=0.01)
    for change in ({}, {"temperature": 200}, {"thermostat": False}):
        dynamics.adjust(**change)
        dynamics.run(10)
    dynamics.adjust(thermostat=True, temperature=50)  # It has governed no step yet.
    times, targets = plot_history(dynamics).axes[1].lines[1].get_data()
    assert list(times) == pytest.approx([0, 0.1, 0.1, 0.2, 0.2, 0.3])
    assert list(targets) == pytest.approx([90, 90, 200, 200, *[float("nan")] * 2], nan_ok=True)
