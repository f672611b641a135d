import numpy as np
import pytest
from hypothesis import given, strategies as st

from oclnb import CheckError, InputError
from oclnb.testing import assert_between, assert_close

SIZES = st.floats(1e-30, 1e30) | st.floats(-1e30, -1e-30)


@given(SIZES)
def test_rounding_passes_and_one_percent_fails_at_any_scale(value):
    assert_close(np.float32(value), value)
    with pytest.raises(CheckError):
        assert_close(1.01 * value, value)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_what_is_not_finite_never_passes(bad):
    for actual, expected in ((bad, 1.0), (1.0, bad), (bad, bad), ([1, bad], [1, bad])):
        with pytest.raises(CheckError, match=r"nan|inf"):
            assert_close(actual, expected, atol=1e300)
    with pytest.raises(CheckError, match=r"Element \[1\]"):
        assert_between([0, bad], -np.inf, np.inf)


@pytest.mark.parametrize("hidden", [[], np.ma.masked_invalid([1.0, np.nan])])
def test_having_nothing_to_check_fails(hidden):
    with pytest.raises(CheckError):
        assert_close(hidden, hidden)
    with pytest.raises(CheckError):
        assert_between(hidden, 0, 2)


def test_one_wrong_element_is_found_among_many_and_beside_a_huge_one():
    expected = np.ones((100_000, 3))
    expected[0, 0] = 1e12
    actual = expected.copy()
    actual[7, 2] = 1.01
    with pytest.raises(CheckError, match=r"Element \[7, 2\] .* 1.01, not 1.0.* 1 of 300,000"):
        assert_close(actual, expected)


def test_element_near_zero_is_held_to_the_typical_size():
    assert_close([100, 200, 1e-4], [100, 200, 0.0])
    with pytest.raises(CheckError):
        assert_close(1e-4, 0.0)
    assert_close(1e-4, 0.0, atol=1e-3)


def test_shapes_are_not_broadcast_except_from_one_number():
    assert_close(np.ones((4, 3)), 1)
    for actual, expected in ((np.ones((3, 1)), np.ones(3)), (1.0, np.ones(3))):
        with pytest.raises(CheckError, match="shape"):
            assert_close(actual, expected)


@pytest.mark.parametrize(("actual", "expected"), [(2**62, 2**62 + 1), (np.uint8(0), np.uint8(255))])
def test_integers_are_exact_and_do_not_wrap(actual, expected):
    assert_close(expected, expected)
    with pytest.raises(CheckError):
        assert_close(actual, expected)


def test_bounds_are_included():
    assert_between([1, 2], 1, 2)
    for outside in (0.999, 2.001):
        with pytest.raises(CheckError, match="not from 1 to 2"):
            assert_between(outside, 1, 2)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: assert_close(1, 2, rtol=np.nan),
        lambda: assert_close(0, 2.0, rtol=1),
        lambda: assert_close(1, 2, atol=np.inf),
        lambda: assert_close(1, 1, rtol="1e-5"),
        lambda: assert_close(None, 1),
        lambda: assert_close("1", "1"),
        lambda: assert_close([[1], [1, 2]], 1),
        lambda: assert_between(1, np.nan, 2),
        lambda: assert_between(1, 2, 0),
        lambda: assert_between(1j, 0, 2),
    ],
)
def test_misuse_is_refused(misuse):
    with pytest.raises(InputError):
        misuse()
