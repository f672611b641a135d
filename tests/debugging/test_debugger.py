import importlib.util
import sys

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import oclnb
from oclnb import InOut, KernelWorkload, Local, Output
from oclnb.debugging import trace
from oclnb.emulator import clang, program
from tests.support import workloads as w
from tests.support.debugging import NO_BARRIER, X, line_of, summing
from tests.support.needs import need


@pytest.fixture(scope="module")
def debugger():
    return oclnb.debug(summing())


def kernel(body, *args, items=8, **options):
    options.setdefault("local_size", min(items, 8))
    if "expected" not in options:
        options["check"] = np.any
    return KernelWorkload(source=f"__kernel void k{body}", args=args, global_size=items, **options)


def test_values_are_those_with_which_each_work_item_reaches_the_line(debugger):
    assert debugger.values(line_of("tile[me] ="), "me").tolist() == list(range(8))
    assert debugger.values(line_of("return 2"), "value", group=1).tolist() == X[8:].tolist()
    assert debugger.values(line_of("const int me"), "me").mask.all()


def test_each_turn_has_its_own_values_and_idle_work_items_are_masked(debugger):
    line = line_of("+= tile")
    assert debugger.values(line, "half_way", turn=1).tolist() == [2, 2, *[None] * 6]
    assert debugger.values(line, "half_way", turn=-1).count() == 1
    assert debugger.values(line, "tile", turn=1)[:4].tolist() == [8, 12, 16, 20]
    assert debugger.values(line_of("for ("), "half_way", turn=2)[0] == 1


def test_stepping_by_line_enters_helpers_and_stepping_over_does_not(debugger):
    call = debugger.at(line_of("tile[me] ="))
    inside = call.forward()
    assert (inside.line, inside.callers) == (line_of("return 2"), (call.place,))
    assert inside.variables == ["value"] and inside.values("me")[3] == 3
    assert call.forward("over").line == call.line + 1 and inside.back() == call


def test_stepping_by_turn_and_by_barrier(debugger):
    adding = debugger.at(line_of("+= tile"))
    later = adding.forward("turn")
    assert (later.line, later.turns, later.active.sum()) == (adding.line, (1,), 2)
    assert later.back("turn") == adding
    stops = [debugger.step()]
    while not stops[-1].is_last:
        stops.append(stops[-1].forward("barrier"))
    assert [each.turns for each in stops[1:-1]] == [(), (0,), (1,), (2,)]
    assert all("barrier" in str(each) for each in stops[1:-1])
    assert stops[3].back("barrier") == stops[2] and stops[0].back() == stops[0]


def test_a_loop_on_one_line_has_a_step_for_each_turn():
    source = "(__global int *y) { int s = 0;\nfor (int k = 0; k < 3; k++) s += k + 1;\n*y = s; }"
    debugger = oclnb.debug(kernel(source, Output(1, np.int32), items=1))
    assert [debugger.values(2, "s", turn=n)[0] for n in range(4)] == [0, 1, 3, 6]
    assert debugger.at(2).forward().values("s")[0] == 1
    assert debugger.step(-1).array("y").tolist() == [6]


def test_an_element_tells_who_wrote_it(debugger):
    step = debugger.at(line_of("+= tile"), group=1, turn=2)
    write = step.writer("tile", 1)
    assert (write.item, write.global_id, write.place.line) == (1, (9,), step.line)
    assert write.step.turns == (1,) and step.writer("tile", 7).place.line == line_of("tile[me] =")
    assert step.writer("x", 0) is None and step.array("sums").mask.all()
    assert debugger.writer("sums", 1).global_id == (8,)
    touched = [(each.item, each.verb, each.index) for each in step.accesses()]
    assert sorted(touched) == [(0, "reads", 0), (0, "reads", 1), (0, "writes", 0)]


def test_vectors_structs_pointers_and_tables_keep_their_shapes():
    source = """(__global uint *y, __local float3 *v) {
        __local uchar table[2][8]; const int me = get_local_id(0);
        struct { char c; float2 p[2]; } s; s.c = -me; s.p[1] = (float2)(me, 0.5f);
        float3 a; a.y = me; __global uint *at = y + me;
        table[1][me] = 200 + me; v[me] = 1.0f;
        *at = 1;
    }"""
    step = oclnb.debug(kernel(source, Output(8, np.uint32), Local(128))).at(6)
    s = step.values("s")
    assert s["c"][3] == -3 and s["p"][3].tolist() == [[None, None], [3, 0.5]]
    assert step.values("a")[2].tolist() == [None, 2, None] and step.values("at")[5] == "&y[5]"
    assert step.array("table")[:, 7].tolist() == [None, 207] and step.array("v").shape == (8, 3)
    assert step.writer("table", 1, 4).item == 4


def test_each_call_of_a_helper_has_its_own_variables():
    source = """int next(int n) {
        return n + 1; }
    __kernel void k(__global int *y) { int n = 7; *y = next(10) + next(20) + n; }"""
    workload = KernelWorkload(source=source, args=[Output(1, np.int32)], global_size=1, check=bool)
    assert [oclnb.debug(workload).values(2, "n", turn=n)[0] for n in (0, 1)] == [10, 20]


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 150), min_size=8, max_size=8), st.integers(0, 150))
def test_any_turn_of_a_long_ragged_loop_is_replayed_exactly(counts, turn):
    source = """(__global const int *counts, __global int *y) { int me = get_local_id(0), s = 0;
        for (int k = 0; k <= counts[me]; k++)
            y[me] = s += k * me; }"""
    counts, turn = np.array(counts, np.int32), min(turn, max(counts))
    debugger = oclnb.debug(kernel(source, counts, InOut(np.zeros(8, np.int32))))
    done = np.minimum(counts + 1, turn)
    sums = np.arange(8) * done * (done - 1) // 2
    assert debugger.values(3, "y", turn=turn).tolist() == sums.tolist()
    expected = np.ma.masked_array(sums, counts < turn)
    assert debugger.values(3, "s", turn=turn).tolist() == expected.tolist()


def test_a_right_kernel_has_no_fault_to_run_to(debugger):
    assert debugger.run_to() is None


def test_run_to_a_race_stops_at_its_later_access():
    racing = summing(NO_BARRIER)
    step = oclnb.debug(racing).run_to("race")
    assert (step.line, step.turns, step.fault.array) == (line_of("+= tile"), (1,), "tile")
    reader, writer = step.fault.culprits
    assert step.writer("tile", step.fault.offset // 4).item == writer.item != reader.item


def test_the_clang_of_the_pip_route_gives_the_same_variables_and_race(monkeypatch, tmp_path):
    need(importlib.util.find_spec("ziglang"), "the package ziglang is not installed")
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert clang.clang_command()[1] == "clang"
    for cached in (program._front_end, program._translated):
        monkeypatch.setattr(program, cached.__name__, cached.__wrapped__)
    step = oclnb.debug(summing(NO_BARRIER)).run_to()
    assert step.line == line_of("+= tile") and step.values("half_way").tolist()[:3] == [2, 2, None]


def test_run_to_finds_the_group_and_the_turn_of_the_first_nan():
    source = """(__global float *y) { const int i = get_global_id(0);
        for (int k = 0; k < i / 8 + 1; k++) {
            float root = sqrt(i == 21 ? 1.5f - k : 1.0f);
            y[i] = root; } }"""
    step = oclnb.debug(kernel(source, Output(32), items=32)).run_to("nan")
    assert (step.group, step.line, step.turns) == (2, 3, (2,))
    assert step.fault.text == "First NaN: work-item 21 writes it to `root`."


def test_run_to_a_stray_access_a_divergent_barrier_and_an_unwritten_read():
    step = oclnb.debug(w.twice(61), {"FAULT": w.UNGUARDED}).run_to()
    assert (step.fault.kind, step.group) == ("stray", 7) and "2 * x[i]" in str(step)
    assert max(each.index for each in step.accesses()) == 63
    source = "(__global int *y) { if (get_local_id(0) < 3)\nbarrier(1);\n*y += 1; }"
    debugger = oclnb.debug(kernel(source, Output(1, np.int32)))
    assert debugger.run_to("barrier").active.sum() == 3
    assert debugger.run_to("unwritten").line == 3 and debugger.run_to("stray") is None


def test_run_to_a_wrong_output_gives_its_last_write():
    source = "(__global int *y) { int i = get_global_id(0); y[i] = 0;\nif (i != N) y[i] = i % 11; }"
    workload = kernel(source, Output(16, np.int32), items=16, expected=np.arange(16))
    step = oclnb.debug(workload, {"N": 0}).run_to("wrong")
    assert (step.group, step.line, step.fault.culprits[0].item) == (1, 2, 3)
    assert "is 0, not 11" in step.fault.text
    short = oclnb.debug(w.twice(16, global_size=8)).run_to("wrong")
    assert "No work-item writes it" in short.fault.text


def test_an_endless_loop_can_be_stepped_through_as_far_as_it_is_kept(monkeypatch):
    monkeypatch.setattr(trace, "MOST_STEPS", 50)
    debugger = oclnb.debug(w.twice(8), {"FAULT": w.ENDLESS})
    last = debugger.step(-1)
    assert last.number == 49 and "while" in str(last)
    with pytest.raises(oclnb.InputError, match="only the first 50 steps"):
        debugger.values(last.line + 2, "i")


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda d: d.values(line_of("+= tile"), "nothing"), "no variable 'nothing'.*half_way"),
        (lambda d: d.values(line_of("if (me == 0"), "half_way"), "no variable"),
        (lambda d: d.values(999, "me"), "runs any code on sum:999"),
        (lambda d: d.values(line_of("+= tile"), "me", turn=3), "3 times, so there is no turn 3"),
        (lambda d: d.at(5, group=2), "from 0 to 1"),
        (lambda d: d.at("5"), "whole number"),
        (lambda d: d.at(5, file="other.cl"), "one of the kernel's files"),
        (lambda d: d.step().forward("mile"), "line, over, turn, barrier"),
        (lambda d: d.step().writer("tile", 8), "no element"),
        (lambda d: d.run_to("bug"), "must be one of"),
    ],
)
def test_bad_questions_get_clear_answers(debugger, ask, words):
    with pytest.raises(oclnb.InputError, match=words):
        ask(debugger)


@pytest.mark.slow
@pytest.mark.parametrize("flavour", ["all-pairs", "gpu-clusters", "cpu-clusters"])
def test_it_steps_through_the_nonbonded_kernels(rt, flavour):
    system = oclnb.argon(108)
    settings = oclnb.Settings(cutoff=0.5)
    debugger = oclnb.debug(oclnb.Nonbonded(rt, system, settings, kernel=flavour))
    step = debugger.step()
    while "r2" not in step.variables or step.values("r2").count() == 0:
        assert not step.is_last
        step = step.forward()
    assert step.values("r2").max() > 0.1
    assert debugger.step(-1).trace.cut_short is None
    oclnb.plots.plot_step(step)._repr_png_()


def test_run_to_a_skipped_barrier_and_a_missing_wait():
    source = """__kernel void k(__global int *x) { __local int s[64]; int t = get_local_id(0);
        event_t e = async_work_group_copy(s, x, 64, 0);
        int v = s[t];
        wait_group_events(1, &e);
        for (int k = 0; k < 2; k++) { if (t / 32 == k) continue;
            barrier(CLK_LOCAL_MEM_FENCE); }
        x[t] = v + 1; }"""
    args = [oclnb.InOut(np.zeros(64, np.int32))]
    debugger = oclnb.debug(
        oclnb.KernelWorkload(source=source, args=args, global_size=64, local_size=64)
    )
    early, skipped = debugger.run_to(), debugger.run_to("barrier")
    assert early.line == 3 and "wait_group_events" in early.fault.text
    assert skipped.line == 6 and "same turn" in skipped.fault.text
