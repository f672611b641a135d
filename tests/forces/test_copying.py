import numpy as np
import pytest

from oclnb.forces import copying


@pytest.fixture(autouse=True)
def many_cores(monkeypatch):
    monkeypatch.setattr(copying.os, "cpu_count", lambda: 16)


@pytest.mark.parametrize("rows", [1, 33_335, 50_001, 200_003])
def test_every_row_is_copied(rows):
    source = np.random.default_rng(0).random((3, rows), np.float32).T
    assert np.array_equal(copying.converted(source, np.float64), source)


def test_an_error_in_another_thread_reaches_the_caller():
    source = np.zeros(200_000, object)
    source[-1] = "text"
    with pytest.raises(ValueError, match="text"):
        copying.converted(source, np.float64)
