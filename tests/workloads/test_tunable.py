"""What lets somebody else's kernel be tuned: no answer, sizes as text, and rules for outputs."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

import oclnb
from oclnb import KernelWorkload, Local, Output
from oclnb.workers.sizing import with_following_sizes
from oclnb.workloads import WrongResultError
from oclnb.workloads.expressions import size_from

ROWS = """
#define GROUP 8
kernel void rows(global const float *x, global float *y, local float *room) {
    int l = get_local_id(0);
    float sum = 0;
    for (int j = l; j < 16; j += GROUP) sum += x[get_group_id(0) * 16 + j];
    room[l] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (l == 0) {
        for (int j = 1; j < GROUP; j++) sum += room[j];
        y[get_group_id(0)] = sum;
    }
}
"""


def rows(**changes):
    parts = {"global_size": "4 * GROUP", "local_size": "GROUP", "source": ROWS}
    args = [np.ones(64, np.float32), Output(4), Local("4 * local_size")]
    return KernelWorkload(**{"args": args, **parts, **changes})


def edited(workload, old, new):
    return workload.with_request(workload.request.replace(source=ROWS.replace(old, new)))


def test_with_no_answer_the_verdict_counts_what_is_missing(rt):
    source = """__kernel void k(__global float *y, __global int *n) {
        int i = get_global_id(0); y[i] = sqrt(i - 1.f); if (i < 60) n[i] = i; }"""
    args = [oclnb.Output(64), oclnb.Output(64, np.int32)]
    workload = oclnb.KernelWorkload(source=source, args=args, global_size=64)
    gaps = "5 of 128 values are NaN or were never written"
    measurement = oclnb.run_isolated(rt, workload, samples=1).measurement
    assert measurement.ok and measurement.verdict == f"ran, unchecked; {gaps}"
    assert (run := oclnb.emulate(workload)).ok and gaps in str(run)


def test_a_store_that_the_compiler_drops_points_to_the_memory_check():
    source = "__kernel void k(__global float *y) { float s; s += get_global_id(0); y[0] = s; }"
    workload = oclnb.KernelWorkload(source=source, args=[oclnb.Output(1)], global_size=1)
    assert "`check_memory`" in oclnb.emulate(workload).fault


def test_with_no_answer_edits_are_held_against_the_unedited_kernel(rt, tmp_path):
    file = tmp_path / "rows.cl"
    file.write_text(ROWS)
    workload = rows(program=file, source=None)
    assert oclnb.run_isolated(rt, workload, samples=1).measurement.verdict == "ran, unchecked"
    run = oclnb.run_isolated(rt, workload, {"GROUP": 16}, samples=1)
    assert repr(run).endswith("same as unedited>") and "unedited kernel" in run._repr_html_()

    file.write_text(ROWS.replace("] = sum;\n    }", "] = sum + 1e-4f;\n    }"))
    assert oclnb.run_isolated(rt, workload, samples=1).measurement.verdict == "close to unedited"
    file.write_text(ROWS.replace("j = 1;", "j = 2;"))
    with pytest.raises(WrongResultError, match=r"y\[0\] is 14.0, not 16.0.*unedited kernel"):
        oclnb.run_isolated(rt, workload, samples=1)
    assert "14.0, not 16.0" in oclnb.emulate(workload).fault
    assert oclnb.emulate(workload.replace(expected=None), {"GROUP": 8}).ok


def test_what_the_unedited_kernel_leaves_alone_is_no_fault_of_an_edit():
    workload = rows(global_size="3 * GROUP")
    assert oclnb.emulate(edited(workload, "float sum = 0", "float sum = 0.0f")).ok
    assert "NaN" in oclnb.emulate(edited(workload, "l == 0", "l == 0 && get_group_id(0)")).fault


def test_an_unedited_kernel_that_does_not_build_verifies_nothing():
    mended = edited(rows(source="kernel void rows("), "", "")
    assert oclnb.emulate(mended).ok
    with pytest.raises(oclnb.InputError, match="nothing to hold the variants against"):
        oclnb.emulate(mended, {"GROUP": 4})


@pytest.mark.parametrize(
    ("how", "dtype", "found", "right", "wrong"),
    [
        ("fixed-point", np.int64, [2**40, 2**41], [2**40 + 99, 2**41], [2**40 + 2**33, 2**41]),
        ("fixed-point", np.uint32, [2**32 - 1, 2**24], [1, 2**24], [2**20, 2**24]),
        ("unordered", np.int32, [3, 1], [1, 3], [3, 3]),
        ("unordered, 1e-2", np.float32, [3, 1], [1.001, 3], [1.2, 3]),
        (0.1, np.int32, [100, 200], [101, 200], [150, 200]),
    ],
)
def test_a_rule_lets_through_what_it_names_and_no_more(how, dtype, found, right, wrong):
    def judged(expected, **compare):
        mark = Output(2, dtype)
        workload = rows(args=[mark], expected=np.array(expected, dtype), compare=compare)
        answers = workload.resolve({})[2]
        workload.judge({"y": mark}, [np.zeros(2, dtype)], [np.array(found, dtype)], answers)

    judged(right, y=how)
    judged(wrong, y="ignored")
    for expected, compare in [(right, {}), (wrong, {"y": how})]:
        with pytest.raises(WrongResultError):
            judged(expected, **compare)
    with pytest.raises(oclnb.InputError, match="names z, but the outputs are y"):
        judged(right, z=how)


@pytest.mark.parametrize("how", ["sorted", "", "1e-3, 1e-2", 0.7, "nan"])
def test_an_unknown_rule_is_refused(how):
    with pytest.raises(oclnb.InputError, match="tolerance"):
        rows(compare={"y": how})


@given(st.integers(1, 999), st.integers(1, 999))
def test_a_size_is_the_arithmetic_that_it_spells(a, b):
    values = {"A": a, "local_size": np.array([a, b])}.__getitem__
    assert size_from(f"max({b}, 4 * A)", values) == max(b, 4 * a)
    assert (
        size_from("2 * A / 2, local_size[1]", values) == size_from("local_size", values) == [a, b]
    )


@pytest.mark.parametrize(
    "text",
    ["B", "A - 4", "A / 3", "A // 0", "A[3]", "'x'", "[1] * 9999999999", "open(A, A)", "A +"],
)
def test_a_size_that_is_none_is_refused_with_its_text(text):
    with pytest.raises(oclnb.InputError, match="the size"):
        size_from(text, {"A": 4}.__getitem__)


@pytest.mark.slow
@pytest.mark.parametrize("side", ["GROUP", "get_local_size(0)"])
def test_the_sizes_of_a_capture_learn_to_follow(rt, side):
    as_captured = rows(
        source=ROWS.replace("= GROUP", f"= {side}").replace("< GROUP", f"< {side}"),
        args=[np.ones(64, np.float32), Output(4), Local(32)],
        global_size=(32,),
        local_size=(8,),
        expected=np.full(4, 16),
    )
    space = {"GROUP" if side == "GROUP" else "local_size": [2, 8, 16]}
    assert (
        oclnb.Sweep(with_following_sizes(rt, as_captured), space, samples=1).run(rt).failures == []
    )
