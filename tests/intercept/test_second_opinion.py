import random

import numpy as np
import pytest

import oclnb
from tests.hints.test_estimates import new_buffer, random_operation
from tests.opencl.test_driver_hints import provoke_buffers, provoke_images
from tests.support.hints import MAP_SHARES, READ_COPIES, SPILL, copy_and_share
from tests.support.needs import need_dry_run


@pytest.fixture(autouse=True)
def intel_driver():
    need_dry_run()


def test_intels_hints_stand_beside_the_real_times(rt):
    copy_and_share(rt, reads=50)
    before = rt.hints.counts()
    opinion = rt.second_opinion()
    read = opinion.steps[0]
    assert (read.kind, read.name, read.count, read.verdict) == (
        "read",
        "forces",
        50,
        "copy (driver)",
    )
    assert read.total_ms == pytest.approx(sum(op.ms for op in rt.trace if op.kind == "read"))
    assert opinion.hints.counts()[READ_COPIES] == 50
    assert {hint.source for hint in opinion.hints} == {"driver"}
    assert rt.device.name in opinion._repr_html_() and " ms" not in repr(opinion)
    assert rt.hints.counts() == before


def test_a_discrete_model_copies_where_an_integrated_one_shares(rt):
    copy_and_share(rt)
    assert rt.second_opinion("integrated").hints.counts()[MAP_SHARES] == 1
    steps = {step.kind: step for step in rt.second_opinion("discrete").steps}
    assert steps["map"].copies is True


def test_spills_and_work_group_advice_come_from_a_replay(rt):
    rt.build(source=SPILL).kernel("spill")(1024, 2, np.zeros(17 * 1024, np.float32))
    counts = rt.second_opinion().hints.counts()
    assert counts["REGISTER_PRESSURE_TOO_HIGH"] == counts["BAD_LOCAL_WORKGROUP_SIZE"] == 1


def test_a_kernel_that_intel_refuses_does_not_end_the_replay(rt):
    source = """
        #if defined(cl_intel_subgroups_short) && defined(cl_intel_driver_diagnostics)
        #error not here
        #endif
        __kernel void picky(__global float *x) { x[0] = 1; }"""
    rt.build(source=source).kernel("picky")(1, 1, copy_and_share(rt))
    opinion = rt.second_opinion()
    assert "not here" in opinion.refusals["picky"]
    assert opinion.hints.counts()[READ_COPIES] == 3


def test_a_replay_says_what_the_driver_said_the_first_time(dry_rt):
    dry_rt.hints.clear()
    provoke_buffers(dry_rt)
    provoke_images(dry_rt)
    rng = random.Random(1)
    buffers = [new_buffer(rng, dry_rt)]
    for _ in range(200):
        random_operation(rng, dry_rt, buffers)
    opinion = dry_rt.second_opinion()
    assert not opinion.refusals
    assert opinion.hints.counts() == dry_rt.hints.counts()


def test_nothing_to_replay_and_unknown_models_are_named(rt):
    with pytest.raises(oclnb.InputError, match="nothing to replay"):
        rt.second_opinion()
    copy_and_share(rt)
    with pytest.raises(oclnb.DeviceError, match="integrated, discrete"):
        rt.second_opinion("pentium")


@pytest.mark.slow
def test_a_nonbonded_run_replays_with_its_kernels(rt):
    oclnb.Nonbonded(rt, oclnb.water(300)).compute()
    opinion = rt.second_opinion()
    assert not opinion.refusals
    launched = {operation.name for operation in rt.trace if operation.kind == "launch"}
    assert {step.name for step in opinion.steps if step.kind == "launch"} == launched != set()
    assert "reading `forces` copied" in repr(opinion)
