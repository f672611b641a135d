"""What the dynamics panel shows of a run."""

import pytest

from oclnb.dynamics import Report
from oclnb.widgets.panels.dynamics import view


def test_the_pace_follows_a_change_of_the_time_step(monkeypatch):
    shown, reached = view.RunView(), 0.0
    for second in range(200):
        reached += 1 if second < 170 else 3
        with monkeypatch.context() as patch:
            patch.setattr(view.time, "monotonic", lambda now=second: now)
            shown._keep_pace(Report(second, reached, 0, 0, 0, 300))
    assert shown._pace == pytest.approx(3)
