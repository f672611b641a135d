"""The default tolerance, from both sides: slips must fail, and rounding must pass."""

import numpy as np
import pytest

import oclnb
from oclnb.workloads import KernelWorkload, Output, WrongResultError

N, F = 16384, np.float32


def judge(found, expected, *inputs, **options):
    found = np.atleast_1d(found).astype(F)
    mark = Output(found.shape)
    workload = KernelWorkload(source="", args=[mark], global_size=1, expected=expected, **options)
    answers = workload.resolve({})[2]
    return workload.judge({"y": mark}, [mark.initial(None)], [found], answers, inputs)


def one_by_one(terms, axis=-1):
    return np.cumsum(terms, axis, dtype=F).take(-1, axis)


def slips():
    rng = np.random.default_rng(0)
    ramp, x = np.arange(N + 1, dtype=F), rng.random(N, F)
    yield "whole ramp plus one", ramp[1:], ramp[:-1]
    yield "one whole number", ramp + (ramp == N), ramp
    yield "a sum of ones", N - 1, [N], np.ones(N, F)
    yield "scaled ramp", F(0.37) * ramp[1:], F(0.37) * ramp[:-1]
    wave = np.sin(np.linspace(0, 6, 100_001))
    yield "shifted wave", wave[:-1], wave[1:]
    sheet = 100 + np.sin(np.arange(65)[:, None] / 300 + np.arange(64) / 7)
    yield "shifted rows", sheet[1:], sheet[:-1]
    yield "offset", x + F(2e-6), x, x
    yield "offset around 0", x - F(0.5) + F(3e-5), x - F(0.5)
    yield "last not updated", 1e4 + x + (ramp[1:] < N), 1e4 + x + 1, x
    x = np.append(x[1:], F(0.5))
    yield "last term missed", x[:-1].sum(), [x.sum(dtype=float)], x
    yield "mean over n - 1", x.sum() / (N - 1), [x.mean(dtype=float)], x


@pytest.mark.parametrize("case", list(slips()), ids=lambda case: case[0])
def test_a_slip_fails_although_a_stated_tolerance_passes_it(case):
    with pytest.raises(WrongResultError, match="give a tolerance"):
        judge(*case[1:])
    assert judge(*case[1:], tolerance=1e-4).error < 1e-4


def roundings(rng):
    for n in (1000, N, 200_000):
        x = rng.random(n, F)
        yield one_by_one(x), [x.sum(dtype=float)], x
        yield one_by_one(rng.permutation(x)), [x.sum()], x
        yield one_by_one(x * x), [(x * x).sum(dtype=float)], x
        yield np.cumsum(x), np.cumsum(x, dtype=float), x
    x, signed = rng.random(N, F), rng.standard_normal(N, F)
    yield x - one_by_one(x) / N, x - x.mean(dtype=float), x
    rows = signed.reshape(16, -1)
    yield one_by_one(rows), rows.sum(axis=1, dtype=float), signed
    tenths = np.full((16, 4096), 0.1, F)
    yield one_by_one(tenths), tenths.sum(axis=1, dtype=float), tenths
    for a, b in (x.reshape(2, 16, -1), signed.reshape(2, 16, -1)):
        tiles = (a[:, None] * b).reshape(16, 16, -1, 16)
        yield one_by_one(one_by_one(tiles)), a.astype(float) @ b.T, a, b
    bins, histogram = rng.geometric(0.02, N), np.zeros(1000, F)
    np.add.at(histogram, bins, x)  # As atomics do.
    yield histogram, np.bincount(bins, x, 1000), x, bins
    yield np.exp2(10 * signed * F(np.log2(np.e))), np.exp(10 * signed), signed  # Fast maths.
    yield np.sin(6 * x) + 1e-6 * np.cos(50 * x), np.sin(6 * x), x
    yield (1 - 2e-6) / np.sqrt(x + 1), 1 / np.sqrt(x + 1), x
    yield np.arange(N, dtype=F) / 3 * 3, np.arange(N)
    whole = rng.integers(0, 10_000, N).astype(F)  # Their sum outgrows float32's whole numbers.
    yield one_by_one(whole), [whole.sum(dtype=float)], whole


@pytest.mark.parametrize("seed", range(8))
def test_rounding_passes(seed):
    assert max(judge(*case).error for case in roundings(np.random.default_rng(seed))) < 1e-4


def test_an_index_off_by_one_is_wrong_on_a_device_and_on_the_virtual_gpu(rt):
    source = "kernel void k(global float *y) { y[get_global_id(0)] = get_global_id(0) + 1; }"
    workload = KernelWorkload(source=source, args=[Output(N)], global_size=N, expected=np.arange(N))
    trial = workload.prepare(rt, {})
    trial.run()
    with pytest.raises(WrongResultError, match=r"y\[0\] is 1.0, not 0 .*whole numbers"):
        trial.verify()
    assert not oclnb.emulate(workload).ok
