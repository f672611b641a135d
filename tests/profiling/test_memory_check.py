import itertools
import threading

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import oclnb
from oclnb.exercises.course import EXERCISES
from oclnb.exercises.kernel_exercise import KernelExercise
from oclnb.profiling import check_memory
from oclnb.workloads import (
    InOut,
    KernelTimeoutError,
    KernelWorkload,
    Local,
    Output,
    SameAs,
    StoppedError,
)
from tests.support import examples, workloads as w

HEADER = """\
// Reverses a work-group's values, but lacks the barrier.
float mirrored(__local float *tile, float value) {
    tile[get_local_id(0)] = value;
    return tile[7 - get_local_id(0)];
}
"""
MAIN = """\
#include "mirror.clh"
__kernel void mirror(__global float *y) {
    __local float tile[8];
    y[get_global_id(0)] = mirrored(tile, get_global_id(0));
}
"""
KERNEL_EXERCISES = [each for each in EXERCISES if isinstance(each, KernelExercise)]
LOCAL, GLOBAL = "barrier(CLK_LOCAL_MEM_FENCE);", "barrier(CLK_GLOBAL_MEM_FENCE);"


def faults(*lines, groups=1, model="nvidia"):
    """Of groups of 64 that run these lines, of which the first is line 2."""
    source = (
        "typedef struct { char c; float3 p; int k; } S; __kernel void k(__global int *x, __global "
        "int *y, __local int *t) { const int i = get_global_id(0), me = get_local_id(0);\n"
    )
    source += "\n".join([*lines, "}"])
    args = [InOut(np.zeros(512, np.int32)), Output(512, np.int32), Local(1024)]
    sizes = {"global_size": 64 * groups, "local_size": 64}
    workload = KernelWorkload(source=source, args=args, check=bool, **sizes)
    return check_memory(workload, model=model).faults


def sides(fault):
    return {(each.place.line, each.verb, each.global_id[0]) for each in fault.culprits}


def test_a_right_kernel_is_clean_on_its_small_input():
    report = check_memory(w.twice(5_000_000, small=w.twice(61)))
    assert report.ok and "no invalid access" in report._repr_html_()
    report.check()


def test_invalid_accesses_are_pinned_to_their_line():
    report = check_memory(w.twice(61), {"FAULT": w.UNGUARDED})
    line = 1 + next(n for n, text in enumerate(w.SOURCE.splitlines()) if "2 * x[i]" in text)
    assert [(message.file, message.line) for message in report.messages] == [("twice", line)] * 2
    read, write = (message.text for message in report.messages)
    assert read == (
        "Invalid read: work-item 61 reads `x[61]`, but `x` has 61 elements. This happens 3 times."
    )
    assert write.startswith("Invalid write")
    with pytest.raises(oclnb.CheckError, match=f"FAULT=7.*\ntwice:{line}: error: Invalid read"):
        report.check()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("t[me - 1] = 0;", "work-item 0 writes `t[-1]`, but `t` has 256 elements"),
        ("int a[4] = {0}; x[i] = a[me];", "work-item 4 reads `a[4]`"),
        ("x[i] = *(__global int *)0;", "null pointer"),
        ("y[i] = ((__global int4 *)(x + 1))[i].x;", "byte 4 of `x`, but this type must start at"),
    ],
)
def test_other_stray_accesses(line, words):
    (fault,) = faults(line)
    assert fault.kind == "stray" and words in fault.text


def test_a_race_in_a_header_is_pinned_to_both_its_lines(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "my kernels é"
    folder.mkdir()
    (folder / "mirror.clh").write_text(HEADER)
    (folder / "mirror.cl").write_text(MAIN)
    sizes = {"global_size": 8, "local_size": 8}
    workload = KernelWorkload(
        folder / "mirror.cl", args=[Output(8)], expected=np.r_[7:-1:-1], **sizes
    )
    messages = check_memory(workload).messages
    assert {(m.file, m.line) for m in messages} == {(str(folder / "mirror.clh"), n) for n in (3, 4)}
    assert all("data race in local memory" in message.text for message in messages)


def test_a_race_within_a_warp_is_told_from_one_between_warps():
    mirror = "t[me] = me;", "y[i] = t[63 - me];"
    (fault,) = faults(*mirror)
    (_, _, writer), (_, _, reader) = sorted(sides(fault))
    assert fault.reach == "between warps" and writer + reader == 63
    assert sides(fault) == {(2, "writes", writer), (3, "reads", reader)}
    (fault,) = faults(*mirror, model="amd")
    assert fault.reach == "within a warp" and "not volatile" in fault.text
    (fault,) = faults("volatile __local int *v = t; v[me] = me;", "y[i] = v[me ^ 1];")
    assert fault.reach == "within a warp" and "only where a warp runs in lock-step" in fault.text


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["x[me] = i;", GLOBAL], "Write-write data race in global memory, between work-groups"),
        (["x[i] = 1;", GLOBAL, "y[i] = x[(i + 64) % 128];"], "between work-groups"),
        (["x[i] = 1;", LOCAL, "y[i] = x[i ^ 32];"], "lacks CLK_GLOBAL_MEM_FENCE"),
        (["t[0] = me;"], "Write-write data race in local memory"),
        (["t[me] = 1;", LOCAL, "y[i] = t[0];", "if (me == 5) t[0] = 2;"], "`t[0]` on line 5"),
        (["atomic_inc(x);", "y[i] = x[0];"], "updates"),
        (["x[0] += 1;"], "Read-write"),
        (["S s = {0}; s.k = me; *(__local S *)t = s;"], "Write-write"),
        (["((__local char *)t)[me / 2] = me;"], "within a warp"),
    ],
)
def test_races(lines, words):
    found = faults(*lines, groups=2)
    assert {fault.kind for fault in found} == {"race"}
    assert any(words in fault.text for fault in found)


@pytest.mark.parametrize(
    "lines",
    [
        ["t[me] = me;", LOCAL, "y[i] = t[63 - me];", LOCAL, "t[me] = 0;"],
        ["x[i] = 1;", GLOBAL, "y[i] = x[i ^ 32];"],
        ["x[0] = 7; t[0] = 7;", "S s = {0}; ((__local S *)t)[1] = s;"],
        ["atomic_add(x, i);"],
        ["((__global char *)x)[i] = i;"],
        ["t[me] = me; sub_group_barrier(CLK_LOCAL_MEM_FENCE); y[i] = t[me ^ 1];"],
        [
            "__global int *p = x + 3; int seen = *p, was;",
            "do seen = atomic_cmpxchg(p, was = seen, seen + 2); while (seen != was);",
        ],
        ["x[4 * i + 1] = i; y[i] = ((__global int4 *)x)[i ^ 1].x;"],
        ["float3 a; a.x = 1; a.yz = 2; float3 b = a * 2; y[i] = b.z;"],
        ["int4 a; a.x = 1; int4 b = a; y[i] = b.x;"],
        ["S a; a.k = 1; S b = a; y[i] = b.k;"],
        ["y[i] = 1; y[i] += 1;"],
        ["if (get_group_id(0)) return;", LOCAL],
        ["event_t e = async_work_group_copy(t, x, 99, 0); wait_group_events(1, &e); y[i] = t[98];"],
    ],
)
def test_right_code_raises_no_alarm(lines):
    assert faults(*lines, groups=2) == ()


@pytest.mark.parametrize(
    ("loop", "diverges"),
    [
        ("for (int k = 0; k < 2; k++) { if (me / 32 == k) continue; @ }", True),
        ("for (int k = 0; k < 2; k++) if (me % 2 == k) @", True),
        ("for (int k = 0; k < 2; k++) if ((i == 99) == k) for (int j = 0; j < 2; j++) @", True),
        ("int k = 0; do { if (me % 2 == k) @ } while (++k < 2);", True),
        ("for (int k = 0; k < 2; k++) { for (int j = 0; j < me % 3; j++) x[i]++; @ }", False),
        ("for (int k = 0; k < 3; k++) if (k != get_group_id(0)) @", False),
        ("for (int k = me; k < 128; k += 64) { @ if (k % 2) continue; x[i]++; }", False),
        ("for (int k = 0; ; k++) { int j = k; if (j == me % 3) break; } @", False),
    ],
)
def test_a_barrier_must_be_reached_in_the_same_turn(loop, diverges):
    found = faults(loop.replace("@", LOCAL), groups=2)
    assert [(f.kind, "same turn" in f.text) for f in found] == [("barrier", True)] * diverges


COPY = "event_t e = async_work_group_copy(t, x, 64, 0);"
NEXT = "event_t f = async_work_group_copy(t + 64, x, 64, {});"
WAIT = "wait_group_events(1, &e);"


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ([COPY, "y[i] = t[me];", WAIT], "reads `t[0]` on line 3, while the copy on line 2"),
        ([COPY, LOCAL, "y[i] = t[63 - me];"], "reads `t[63]` on line 4"),
        ([COPY, "y[i] = t[63 - me];"], "on line 3"),
        ([COPY, "x[me] = 1;", WAIT], "still reads it"),
        ([COPY, NEXT.format(0), WAIT, "y[i] = t[me];", "y[i] = t[64 + me];"], "`t[64]` on line 6"),
        ([COPY, NEXT.format("e"), WAIT, "y[i] = t[64 + me] + t[me];"], None),
        ([COPY, "y[i] = x[me]; t[64 + me] = 1;", WAIT], None),
        (
            [
                "event_t e[2]; e[0] = async_work_group_copy(t, x, 64, 0);",
                "for (int k = 1; k < 4; k++) {",
                "e[k % 2] = async_work_group_copy(t + k % 2 * 64, x + 64 * k, 64, 0);",
                "wait_group_events(1, e + 1 - k % 2); y[i] = t[127 - k % 2 * 64 - me];" + LOCAL,
                "} wait_group_events(2, e); y[i] = t[64];",
            ],
            None,
        ),
    ],
)
def test_an_asynchronous_copy_must_be_waited_for(lines, words):
    found = [
        f.kind == "race" and words in f.text and "wait_group" in f.text for f in faults(*lines)
    ]
    assert found == [True] * bool(words)


@pytest.mark.parametrize(
    ("lines", "element"),
    [
        (["int sum;", "sum += x[i]; y[i] = sum;"], "sum"),
        (["if (me) t[me] = 1;" + LOCAL, "y[i] = t[63 - me];"], "t[0]"),
        (["", "y[i] += 1;"], "y[0]"),
        (["", "atomic_inc(y + 5);"], "y[5]"),
        (["int4 a; a.x = 1; int4 b = a;", "y[i] = b.x + b.z;"], "b.z"),
        (["S a; a.c = 1; S b = a;", "y[i] = b.k;"], "b.k"),
        (["__local int4 v[2][64];", "((__global int4 *)y)[i] = v[1][me];"], "v[1][0]"),
    ],
)
def test_reads_of_memory_never_written(lines, element):
    (fault,) = faults(*lines)
    assert (fault.kind, fault.culprits[0].place.line) == ("unwritten", 3)
    assert f"`{element}`, which nothing has written" in fault.text


def test_divergent_barriers_name_both_work_items():
    (fault,) = faults("if (i >= 100) return;", LOCAL, groups=2)
    assert fault.kind == "barrier" and sides(fault) == {(3, "waits", 64), (3, "returns", 100)}
    (fault,) = faults(f"if (me < 40) {LOCAL}", f"else {LOCAL}")
    assert sides(fault) == {(2, "waits", 0), (3, "waits", 40)}


def test_a_const_argument_that_is_also_the_output_is_watched():
    source = """__kernel void k(__global int *y, __global const int *x) {
        y[get_global_id(0)] = x[get_global_id(0) ^ 1] + 1; }"""
    args = [InOut(np.zeros(8, np.int32)), SameAs(0)]
    report = check_memory(KernelWorkload(source=source, args=args, global_size=8, check=bool))
    assert [fault.kind for fault in report.faults] == ["race"]


# Each row of `plan` is a barrier, or else a load or a store of one cell by one work-item.
PLANNED = """__kernel void k(__global const int4 *plan, int n, __global int *x) {
    for (int k = 0; k < n; k++) {
        const int4 p = plan[k];
        int seen;
        if (p.x == 0) barrier(CLK_GLOBAL_MEM_FENCE);
        else if (p.y != get_global_id(0)) continue;
        else if (p.x == 1) seen = x[p.z];
        else x[p.z] = k + 1;
    }
}"""
ROWS = st.tuples(st.integers(0, 2), st.sampled_from([0, 1, 2, 33, 64, 65]), st.integers(0, 1))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(ROWS, min_size=1, max_size=7))
def test_a_race_is_found_exactly_if_two_accesses_are_out_of_order(plan):
    barriers = itertools.accumulate(action == 0 for action, _, _ in plan)
    accesses = [(*row, epoch) for row, epoch in zip(plan, barriers, strict=True) if row[0]]
    races = any(
        2 in (a[0], b[0]) and a[1] != b[1] and a[2] == b[2]
        for a, b in itertools.combinations(accesses, 2)
        if a[3] == b[3] or a[1] // 64 != b[1] // 64
    )
    rows = np.array([(*row, 0) for row in plan], np.int32)
    args = [rows, len(plan), InOut(np.zeros(2, np.int32))]
    sizes = {"global_size": 128, "local_size": 64}
    report = check_memory(KernelWorkload(source=PLANNED, args=args, check=bool, **sizes))
    assert report.ok != races


def test_what_cannot_be_emulated_is_neither_clean_nor_a_fault():
    source = "float elsewhere(float);\n" + w.SOURCE.replace("2 * x[i]", "elsewhere(x[i])")
    with pytest.raises(oclnb.UnsupportedError, match="elsewhere"):
        check_memory(w.twice(8, source=source))


def test_an_endless_loop_ends_at_the_time_limit_or_when_stopped():
    with pytest.raises(KernelTimeoutError, match="small="):
        check_memory(w.twice(8), {"FAULT": w.ENDLESS}, time_limit=0.1)
    (stop := threading.Event()).set()
    with pytest.raises(StoppedError):
        check_memory(w.twice(8), {"FAULT": w.ENDLESS}, stop=stop)


def test_a_large_input_is_refused():
    with pytest.raises(oclnb.UnsupportedError, match="small="):
        check_memory(w.twice(5_000_000))


@pytest.mark.slow
@pytest.mark.parametrize("exercise", KERNEL_EXERCISES, ids=lambda each: each.name)
def test_of_the_exercises_only_the_starter_that_lacks_a_barrier_has_a_fault(exercise):
    case = next(iter(exercise.cases(np.random.default_rng(0))))
    launch = {
        name: getattr(case, name) for name in ("args", "global_size", "local_size", "defines")
    }
    starter, solution = (
        check_memory(
            KernelWorkload(f"{folder}/{exercise.name}.cl", kernel=exercise.kernel, **launch)
        )
        for folder in ("exercises", "exercises/solutions")
    )
    solution.check()
    reaches = [fault.reach for fault in starter.faults]
    assert reaches == (["between warps"] if exercise.name == "missing-barrier" else [])


def test_the_examples_are_clean():
    for workload in (examples.transpose(32), examples.matmul(32), examples.reduction(16)):
        check_memory(workload).check()
