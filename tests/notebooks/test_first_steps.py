"""Lesson 0's picture shows what the student's kernel really did."""

import importlib

import pytest

import oclnb
from tests.support.notebooks import FOLDER

KERNEL = """__kernel void mine(int n, __global const float *x, __global float *y)
{ int i = get_global_id(0); %s }"""
X, WANT = [3, 1, 4], [6, 2, 8]


@pytest.fixture
def first_steps(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return importlib.import_module("first_steps")


def test_arrows_follow_the_kernel(first_steps):
    found = first_steps.touches(KERNEL % "if (i < n) y[n - 1 - i] = x[i] + x[0];", X, group_size=2)
    assert found.reads == [[0], [0, 1], [0, 2], []]
    assert found.writes == [{2: 6}, {1: 4}, {0: 7}, {}]


@pytest.mark.parametrize(
    ("line", "title"),
    [
        ("y[i] = 2 * x[i];", "Right"),
        ("y[i] = 0;", "Not yet: y[0] is 0, and we want 6"),
        ("", "Not yet: no work-items write y[0]"),
        ("y[i] = x[i] / 0.0f;", "Not yet: y[0] is inf"),
        ("y[0] = x[i];", "Not yet: 3 work-items write y[0]"),
        ("y[i] = x[i - 1];", "Not yet: work-item 0 reads x[-1], outside"),
        ("y[i + 1] = x[i];", "Not yet: work-item 2 writes y[3], outside"),
    ],
)
def test_the_title_names_the_first_fault(first_steps, line, title):
    assert first_steps.watch(KERNEL % line, X, WANT).get_suptitle().startswith(title)


def test_a_build_error_has_its_line_and_no_traceback(first_steps):
    with pytest.raises(oclnb.BuildError) as caught:
        first_steps.watch(KERNEL % "y[i] = 0", X, WANT)
    assert caught.value.line == 2
    assert caught.value._render_traceback_()[0].startswith("BuildError")
