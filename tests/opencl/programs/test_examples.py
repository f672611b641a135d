"""The example kernels, on sizes that fill no whole work-group."""

import numpy as np
import pytest

import oclnb

N = 21
A, B = np.random.default_rng(0).random((2, N, N), np.float32)


@pytest.fixture
def build(device):
    with oclnb.Runtime(device) as rt:
        yield lambda name, **defines: rt.build(f"examples/{name}.cl", defines=defines).kernel()


@pytest.mark.parametrize("strided", [False, True])
def test_saxpy(build, strided):
    y = B.copy()
    build("saxpy", PER_ITEM=4, STRIDED=strided)(-(-y.size // 4), None, y.size, 2, A, y)
    np.testing.assert_allclose(y, 2 * A + B, rtol=1e-6)


@pytest.mark.parametrize("local", [False, True])
def test_matmul(build, local):
    c = np.zeros_like(A)
    build("matmul", USE_LOCAL=local)((24, 24), (8, 8), N, A, B, c)
    np.testing.assert_allclose(c, A @ B, rtol=1e-5)


def test_reduce(build):
    sums = np.zeros(3, np.float32)
    build("reduce")(3 * 64, 64, A.size, A, sums)
    assert sums.sum() == pytest.approx(A.sum(), rel=1e-5)


def test_transpose(build):
    b = np.zeros_like(A)
    build("transpose")((24, 24), (8, 8), N, A, b)
    assert (b == A.T).all()
