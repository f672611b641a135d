import pytest

import oclnb
from oclnb import InputError
from oclnb.profiling import Scaling, measure_scaling
from tests.support.timings import timings_of


def test_each_kernel_runs_at_each_size_in_order(rt):
    scaling = measure_scaling(rt, [400, 200, 400], repeats=3)
    assert len(scaling.kernels) == 2 and not scaling.skipped
    for kernel in scaling.kernels:
        found = [(run.atoms, len(run.samples["kernel"])) for run in scaling.of(kernel)]
        assert found == [(200, 3), (400, 3)]
    assert repr(scaling) == "<Scaling on liquid argon>"


def test_sizes_that_would_take_too_long_are_skipped_by_name(rt):
    scaling = measure_scaling(rt, [200, 300, 400], kernels="all-pairs", repeats=1, longest_ms=0)
    assert scaling.skipped == (("all-pairs", 400),)
    assert "skipped" in scaling._repr_html_()


def test_the_exponent_ignores_overhead_and_one_disturbed_size():
    times = {10: 5.0, 100: 5.0, 200: 20.0, 400: 300.0, 800: 320.0}
    runs = tuple(timings_of({"kernel": (ms, 9 * ms)}, "k", "device", n) for n, ms in times.items())
    assert Scaling("gas", "device", runs, ()).exponent("k") == pytest.approx(2)
    with pytest.raises(InputError, match="needs two sizes"):
        Scaling("gas", "device", runs[:1], ()).exponent("k")


def test_the_dry_run_has_no_times(dry_rt):
    with pytest.raises(oclnb.DryRunError):
        measure_scaling(dry_rt)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"sizes": 1000}, "must be a list"),
        ({"sizes": []}, "nothing was timed"),
        ({"sizes": [-5]}, "a size must be between"),
        ({"kernels": ["fast"]}, "no kernel 'fast'"),
        ({"system": oclnb.argon(200)}, "must make a System"),
    ],
)
def test_bad_input_is_named(rt, options, message):
    with pytest.raises(InputError, match=message):
        measure_scaling(rt, **options)
