"""Judged in this process, since none of these kernels is dangerous."""

import numpy as np
import pytest

import oclnb
from oclnb.testing import assert_close
from oclnb.workloads import InOut, KernelWorkload, Local, Output, WrongResultError
from oclnb.workloads.outputs import relative_error
from tests.support import workloads as w

ADD = """
#ifndef STEP
#define STEP 2
#endif
__kernel void add(__global int *total, __global int *group, __local int *scratch) {
    scratch[get_local_id(0)] = get_local_size(0);
    total[get_global_id(0)] += STEP;
    group[get_global_id(0)] = scratch[get_local_id(0)];
}
"""


def verify(rt, workload, **variant):
    trial = workload.prepare(rt, variant)
    trial.launch()
    trial.reset()
    trial.run()
    return trial.verify()


def test_sizes_arguments_and_answers_follow_the_variant_and_the_sources_defaults(rt):
    workload = KernelWorkload(
        source=ADD,
        args=[
            InOut(np.arange(8, dtype=np.int32)),
            Output(8, np.int32),
            lambda v: Local(4 * v["local_size"]),
        ],
        global_size=8,
        local_size=lambda v: 2 * v["STEP"],
        expected=lambda v: [np.arange(8) + v["STEP"], np.full(8, v["local_size"])],
    )
    (total, group), error = verify(rt, workload)
    assert (list(total), list(group), error) == (list(range(2, 10)), [4] * 8, 0)


@pytest.mark.parametrize("fault", [w.NOTHING, w.ZEROS, w.NANS])
def test_no_check_can_excuse_nothing_zeros_or_nan(rt, fault):
    with pytest.raises(WrongResultError):
        verify(rt, w.twice(check=lambda y: True), FAULT=fault)


def test_one_wrong_value_is_named_unless_it_is_within_the_tolerance(rt):
    expected = 2 * np.linspace(1, 2, 1000)
    expected[700] *= 1.01
    with pytest.raises(WrongResultError, match=r"y\[700\] is .*\(1 of 1,000 values"):
        verify(rt, w.twice(expected=expected))
    assert 0.004 < verify(rt, w.twice(expected=expected, tolerance=0.01)).error < 0.01


@pytest.mark.parametrize("check", [lambda y: y < 3, lambda y: np.testing.assert_equal(y, 2)])
def test_a_check_fails_by_false_or_by_assertion(rt, check):
    with pytest.raises(WrongResultError, match="the check"):
        verify(rt, w.twice(check=check))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"expected": 1, "check": bool}, "either expected= or check="),
        ({"expected": np.ones(3)}, "does not fit Output"),
        ({"expected": np.full(1000, np.nan)}, "no NaN"),
        ({"args": [np.ones(3), np.ones(3), 3]}, "mark what the kernel writes"),
        ({"args": [Output(1000)]}, "takes 3 arguments, not 1"),
        ({"global_size": lambda v: v["TYPO"]}, "global_size raised KeyError"),
    ],
)
def test_a_bad_workload_is_explained(rt, options, message):
    with pytest.raises(oclnb.InputError, match=message):
        verify(rt, w.twice(**options))


@pytest.mark.parametrize("seed", range(20))
def test_outputs_are_judged_by_the_rule_of_assert_close(seed):
    rng = np.random.default_rng(seed)
    expected, tolerance = rng.normal(size=50) ** 3, 1e-3
    atol = tolerance * np.abs(expected).mean()
    allowed = atol + tolerance * np.maximum(np.abs(expected), np.median(np.abs(expected)))
    step = allowed * (np.arange(50) == seed)
    assert relative_error("y", expected + 0.99 * step, expected, tolerance) < tolerance
    assert_close(expected + 0.99 * step, expected, rtol=tolerance, atol=atol)
    with pytest.raises(WrongResultError, match=rf"y\[{seed}\]"):
        relative_error("y", expected + 1.01 * step, expected, tolerance)
    with pytest.raises(oclnb.CheckError, match=rf"\[{seed}\]"):
        assert_close(expected + 1.01 * step, expected, rtol=tolerance, atol=atol)
