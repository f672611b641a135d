import pytest

import oclnb
from oclnb.tuning import BuildComparison, Timing, compare_builds
from oclnb.workers import Measurement
from tests.support import workloads as w


def test_two_builds_are_shown_with_spread_and_error(rt):
    comparison = compare_builds(rt, w.twice(), w.twice(defines={"WASTE": 2000}))
    a_ms, b_ms = (side.timing.median(comparison.clock) for side in (comparison.a, comparison.b))
    assert comparison.speedup == a_ms / b_ms
    assert comparison.a.error == comparison.b.error == 0
    assert len(comparison.a.timing.samples()) == len(comparison.b.timing.samples()) == 21
    assert comparison.labels == ("twice", "twice, WASTE=2000")
    assert comparison.b.timing.describe() in comparison._repr_html_()


def test_a_failed_build_has_a_reason_and_cannot_win(rt):
    comparison = compare_builds(rt, w.twice(), w.twice(defines={"FAULT": w.SYNTAX}), samples=3)
    assert comparison.verdict() == "No comparison (B: build failed)"
    assert comparison.a.timing and not comparison.lost
    with pytest.raises(oclnb.CheckError, match="oops"):
        comparison.speedup  # noqa: B018


def test_the_drivers_hints_are_gained_and_lost(rt, dry_rt):
    free = w.twice(local_size=None)
    gained = compare_builds(rt, w.twice(), free, samples=1, hints_from=dry_rt).gained
    lost = compare_builds(rt, free, w.twice(), samples=1, hints_from=dry_rt).lost
    for hints in (gained, lost):
        assert ("NULL_LOCAL_WORKGROUP_SIZE", "driver") in [(h.kind.name, h.source) for h in hints]


@pytest.mark.parametrize(
    ("b", "verdict"),
    [
        ((0.5,) * 12, "B is 2.00 times faster"),
        ((3.0,) * 12, "B is 3.00 times slower"),
        ((0.8, 0.9, 1.3) * 4, "No difference beyond the noise"),
    ],
)
def test_the_verdict_tells_a_difference_from_noise(b, verdict):
    sides = [Measurement({}, "ok", timing=Timing(ms, ms)) for ms in ((1.0,) * 12, b)]
    assert BuildComparison(*sides, ("", ""), (), ()).verdict() == verdict
