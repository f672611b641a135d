"""Lock-step, sub-groups, and work-items that wait for each other."""

from pathlib import Path

import numpy as np
import pytest

from oclnb.emulator import Allowance, Dispatch, LaunchObserver, VirtualProgram
from tests.support.emulated import emulated

X = np.random.default_rng(0).integers(0, 100, 512, np.int32)
ITEMS = np.arange(512)
# An H100 gives these too.
IN_LOCK_STEP = {
    "reduce": np.where(ITEMS % 128, 0, X.reshape(-1, 128).sum(axis=1).repeat(128)),
    "scan": X.reshape(-1, 32).cumsum(axis=1).ravel(),
    "exchange": 3 * X[ITEMS ^ 31 ^ 5],
    "rejoin": np.r_[0, X.cumsum()][X % 4][ITEMS ^ 1],
}


@pytest.mark.parametrize("name", IN_LOCK_STEP)
def test_kernels_that_rely_on_lock_step(name):
    program = VirtualProgram(Path(__file__).with_name("lock_step.cl").read_text())
    for width, optimise in [(32, True), (32, False), (64, True), (16, True)]:
        y = np.zeros_like(X)
        Dispatch(program, name, [512], [128], [X, y]).run(width, optimise=optimise)
        assert np.array_equal(y, IN_LOCK_STEP[name]) == (width >= 32 or name == "rejoin")


def test_a_missing_barrier_shows_since_warps_take_turns():
    source = """__kernel void k(__global int *y) {
        volatile __local int s[64];
        s[get_local_id(0)] = 1;
        y[get_local_id(0)] = s[63 - get_local_id(0)];
    }"""
    y = np.zeros(64, "i4")
    assert emulated(source, [y], 64, 64)[0].tolist() == [0] * 32 + [1] * 32
    assert emulated(source, [y], 64, 64, width=64)[0].all()
    assert emulated(source, [y], 64, 64, together=True)[0].all()


@pytest.mark.parametrize("width", [16, 32, 64])
def test_sub_groups(width):
    x, lane = X[:128].reshape(-1, width), np.arange(width)
    odd = x % 2 == 1
    expected = {
        "sub_group_reduce_add(v)": x.sum(axis=1, keepdims=True),
        "sub_group_reduce_max(-(float)v)": -x.min(axis=1, keepdims=True),
        "sub_group_reduce_max((uint)(v - 50))": (x - 50)
        .astype("u4")
        .max(1, keepdims=True)
        .astype("i4"),
        "sub_group_scan_inclusive_min(v)": np.minimum.accumulate(x, axis=1),
        "sub_group_scan_exclusive_add(v)": x.cumsum(axis=1) - x,
        "sub_group_broadcast(v, 3)": x[:, 3:4],
        "sub_group_shuffle(v, v % 16)": np.take_along_axis(x, x % 16, axis=1),
        "sub_group_shuffle_xor((double)v, 9)": x[:, lane ^ 9],
        "sub_group_shuffle_up(v, 2)": x[:, np.where(lane < 2, lane, lane - 2)],
        "sub_group_shuffle_down(v, 1)": x[:, np.minimum(lane + 1, width - 1)],
        "sub_group_any(v > 96)": (x > 96).any(axis=1, keepdims=True),
        "sub_group_all(v > 1)": (x > 1).all(axis=1, keepdims=True),
        "v % 2 ? sub_group_non_uniform_all_equal(v % 2) : 7": np.where(odd, 1, 7),
        "v % 2 ? sub_group_elect() : 0": odd & (odd.cumsum(axis=1) == 1),
        "v % 2 ? sub_group_broadcast_first(lane) : 0": odd * odd.argmax(axis=1)[:, None],
        "sub_group_ballot_bit_count(votes)": odd.sum(axis=1, keepdims=True),
        "sub_group_ballot_exclusive_scan(votes)": odd.cumsum(axis=1) - odd,
        "sub_group_ballot_find_msb(votes)": (odd * lane).max(axis=1, keepdims=True),
        "sub_group_ballot_bit_extract(votes, lane ^ 1)": odd[:, lane ^ 1],
        "sub_group_inverse_ballot(votes)": odd,
        "sub_group_ballot_bit_count(get_sub_group_gt_mask())": width - 1 - lane,
        "get_sub_group_id() * get_sub_group_size() + lane": ITEMS[:128].reshape(x.shape) % 64,
    }
    body = "".join(f"y[{128 * n} + i] = {call};\n" for n, call in enumerate(expected))
    source = f"""__kernel void k(__global const int *x, __global int *y) {{
        int i = get_global_id(0), v = x[i], lane = get_sub_group_local_id();
        uint4 votes = sub_group_ballot(v % 2);
        sub_group_barrier(CLK_LOCAL_MEM_FENCE);
        {body}
    }}"""
    y = emulated(source, [X, np.zeros((len(expected), *x.shape), "i4")], 128, 64, width=width)[1]
    for found, (call, right) in zip(y, expected.items(), strict=True):
        assert (found == right).all(), call


@pytest.mark.parametrize(
    "body",
    [
        "while (atomic_cmpxchg(cells, 0, 1)) {} cells[1] += 1; atomic_xchg(cells, 0);",
        """if (get_local_id(0) == 0) while (cells[0] != 2 - get_group_id(0)) {}
        barrier(CLK_GLOBAL_MEM_FENCE);
        if (cells[0] == 2 - get_group_id(0)) atomic_inc(cells + 1);
        barrier(CLK_GLOBAL_MEM_FENCE);
        if (get_local_id(0) == 0) cells[0]++;""",
    ],
    ids=["a lock", "waiting for a later group"],
)
def test_work_items_that_wait_for_each_other_get_their_turn(body):
    source = f"__kernel void k(volatile __global int *cells) {{ {body} }}"
    assert emulated(source, [np.zeros(2, "i4")], 192, 64, allowance=Allowance(60))[0][1] == 192


def test_an_observer_is_told_everything_in_order():
    source = """__kernel void k(__global int *y) {
        __local int s[4];
        if (get_local_id(0) < 4) s[get_local_id(0)] = 5;
        barrier(CLK_LOCAL_MEM_FENCE);
        y[get_global_id(0)] = s[3];
    }"""

    class Diary(LaunchObserver):
        def __init__(self):
            self.entries, self.lines = [], []

        def begin(self, batch):
            self.batch = batch

        def access(self, touch):
            (piece,), point = touch.pieces, touch.point
            last = self.batch.global_id(int(touch.lanes.items[-1]))
            self.entries.append((point.places[0].line, point.action, piece.region.name, last))

        def barrier(self, arrivals):
            self.entries.append(sum(lanes.count for _, lanes in arrivals))

        def line(self, instruction, lanes):
            self.lines.append(self.batch.kernel.locations.of(instruction)[0].line)

        def tolerates(self, stray):
            self.entries.append((stray.lanes.count, stray.words))
            return True

    diary, plain = Diary(), Diary()
    y = emulated(source, [np.zeros(22, "i4")], 24, 8, observer=diary, groups=[0, 2])[0]
    assert y.tolist() == [5] * 8 + [0] * 8 + [5] * 6
    assert diary.entries == [
        *[(3, "store", "s", (19,)), 16, (5, "load", "s", (23,))],
        (2, "writes bytes 88 to 91 of `y` in global memory, which has 88"),
        (5, "store", "y", (23,)),
    ]
    emulated(source, [np.zeros(8, "i4")], 8, 8, observer=plain, optimise=False)
    assert list(dict.fromkeys(plain.lines)) == [3, 4, 5, 6]
