import math

import pytest

import oclnb
from oclnb import DryRunError, InputError, Nonbonded
from oclnb.profiling import Roofline, RooflinePoint, flops, measure_roofline, peaks
from tests.support.examples import matmul, transpose


@pytest.fixture(autouse=True)
def small_stream(monkeypatch):
    monkeypatch.setattr(peaks, "_STREAMED_BYTES", 1 << 24)


def test_peaks_and_points_are_measured_and_leave_no_trace(device):
    with oclnb.Runtime(device) as rt:
        water = Nonbonded(rt, oclnb.water(300))
        work, mark = flops(water), rt.trace.mark()
        roofline = measure_roofline(rt, [water, RooflinePoint("mine", 2e6, 1e6, 1.0)], repeats=2)
        assert rt.trace.since(mark) == []
    ours, mine = roofline.points
    assert (ours.label, ours.flops, mine.intensity, mine.rate) == (water.kernel, work, 2, 2e9)
    assert all(0 < each < math.inf for each in (roofline.peak_flops, roofline.bandwidth, ours.ms))
    assert repr(roofline) == "<Roofline with 2 kernels>"


@pytest.mark.parametrize("measure", [peaks.peak_flops, peaks.peak_bandwidth])
def test_a_kernel_that_skips_its_work_gives_no_peak(rt, monkeypatch, measure):
    monkeypatch.setattr(peaks, "_fastest", lambda launch, repeats: 100.0)
    make = rt.buffer

    def zeroed(*arguments):
        buffer = make(*arguments)
        buffer.fill(0)
        return buffer

    monkeypatch.setattr(rt, "buffer", zeroed)
    with pytest.raises(oclnb.CheckError, match="wrong sums"):
        measure(rt)


def test_the_work_groups_of_a_gpu_give_the_right_sums_too(rt, monkeypatch):
    monkeypatch.setattr(peaks, "_shape", lambda rt: (1, 256, 64))
    assert peaks.peak_flops(rt) > 0 and peaks.peak_bandwidth(rt) > 0  # Each checks its sums.


def test_the_lower_limit_is_the_ceiling():
    slow, fast = RooflinePoint("<b>", 1e6, 1e6, 1.0), RooflinePoint("b", 5e7, 1e6, 1.0)
    roofline = Roofline("device", 100e9, 10e9, (slow, fast))
    assert roofline.ridge == 10
    assert [roofline.fraction(point) for point in roofline.points] == pytest.approx([0.1, 0.5])
    assert "&lt;b&gt;" in roofline._repr_html_()


def test_the_dry_run_has_no_roofline(dry_rt):
    for measure in (measure_roofline, peaks.peak_flops, peaks.peak_bandwidth):
        with pytest.raises(DryRunError):
            measure(dry_rt)


def test_bad_input_is_named(rt):
    with pytest.raises(InputError, match="ms of 'mine' must be positive"):
        RooflinePoint("mine", 1, 1, 0)
    with pytest.raises(InputError, match="Nonbonded, not System"):
        measure_roofline(rt, oclnb.water(300))


def test_any_workload_is_placed_by_its_counts(rt):
    product, turned = measure_roofline(rt, [matmul(TILE=16), transpose(TILE=16)], repeats=2).points
    assert (product.label, product.flops) == ("matmul, TILE=16", 2 * 64**3)
    assert (product.nbytes, turned.nbytes) == (3 * 4 * 64**2, 2 * 4 * 64**2)
    assert turned.label.endswith("(integer operations)") and turned.ms > 0
