"""The picture of a small launch tells a student how the kernel did."""

import numpy as np
import pytest

import oclnb

KERNEL = """__kernel void mine(__global const float *x, __global float *y)
{ int i = get_global_id(0); %s }"""


def picture(line, expected=(6, 2, 8)):
    args = [np.float32([3, 1, 4]), oclnb.Output(3)]
    workload = oclnb.KernelWorkload(
        source=KERNEL % line, args=args, global_size=3, expected=expected and np.float32(expected)
    )
    return oclnb.plots.plot_work_items(oclnb.debug(workload))


@pytest.mark.parametrize(
    ("line", "verdict", "caption"),
    [
        ("y[i] = 2 * x[i];", "the output is right", ""),
        ("y[i] = 0;", "something is wrong", "y[0] is 0.0, not 6.0"),
        ("", "something is wrong", "left y untouched"),
        ("y[0] = x[i];", "something is wrong", "A race: work-item"),
        ("y[i] = x[i - 1];", "something is wrong", "reads x[-1]"),
    ],
)
def test_it_has_a_verdict_and_every_array(line, verdict, caption):
    figure = picture(line)
    (axes,) = figure.axes
    assert figure.get_suptitle().endswith(verdict)
    assert caption in axes.get_title("left")
    rows = sorted(axes.get_yticklabels(), key=lambda label: label.get_position()[1])
    assert [label.get_text() for label in rows] == ["x", "work-item", "y", "expected"]


def test_nothing_is_called_right_if_nothing_was_expected():
    assert picture("y[i] = 0;", expected=None).get_suptitle().endswith("no fault")


def test_a_notebook_shows_a_build_error_without_a_traceback():
    with pytest.raises(oclnb.BuildError) as caught:
        picture("y[i] = 0")
    assert "\n".join(caught.value._render_traceback_()) == f"BuildError: {caught.value}"
