"""A lesson's checks still pass after its reader has followed a "Try", or run a cell again."""

import pytest

from tests.support.play import having, play, sources


@pytest.mark.slow
def test_the_first_kernels_with_each_try_after_the_check():
    cells = sources("1_start/01_first_kernel.ipynb")
    twice, add_one, who = having(cells, "twice =", "add_one =", "who =")
    lines = "y[i] = x[7 - i];", "y[i] = x[i] + x[i + 1];", "y[0] = x[i];"
    tries = [twice.replace("y[i] = 0;", line) for line in lines]
    tries += [who.replace("group=1", "group=2"), add_one.replace("y[i] =", "if (i < n)\ny[i] =")]
    last = "print(oclnb.debug(job).run_to().fault.kind, oclnb.debug(grouped).run_to())"
    assert play([cells[-1], *tries, cells[-1], last]) == "race None\n"


@pytest.mark.slow
def test_the_running_mean_is_mended_by_one_character():
    cells = sources("1_start/02_mistakes.ipynb", ("k < i; k++) {", "k <= i; k++) {"))
    chosen = having(cells, "running_mean =", "DebugPanel", "plot_step", "halve =", "mended =")
    assert play([*chosen, "print(panel.run_to())"]) == "None\n"
