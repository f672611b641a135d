import numpy as np
import pytest

import oclnb
from oclnb.plots import plot_residue_map, plot_series
from oclnb.trajectories import EnergySeries, ResidueMap
from tests.support.figures import drawn_text

NAMES = ("LJ (SR)", "Coul-SR:$A$-$A$", "Coul-SR:$A$-B", "LJ-SR:$A$-B")
SERIES = EnergySeries("md.xtc", NAMES, np.array([[0, 1, 2, 3, 0], [2, 5, 6, 9, 0.0]]), ("$A$", "B"))


def test_each_term_has_its_own_axes_and_its_mean():
    figure = plot_series(SERIES)
    assert [axes.lines[0].get_xydata().tolist() for axes in figure.axes] == [
        [[0, 1], [2, 5]],
        [[0, 3], [2, 9]],
    ]
    assert figure.axes[1].lines[1].get_ydata()[0] == 6
    assert all(words in drawn_text(figure) for words in ("kJ/mol", "Time (ps)", r"\$A\$-B"))
    assert len(plot_series(SERIES, NAMES).axes) == 4
    assert "Choose a term" in drawn_text(plot_series(SERIES, []))
    with pytest.raises(oclnb.InputError, match=r"Did you mean LJ \(SR\)"):
        plot_series(SERIES, "LJ SR")


def test_the_map_leaves_out_the_diagonal_and_the_rest():
    lj = np.array([[9, -2, 7], [-2, 9, 7], [7, 7, 9.0]])
    figure = plot_residue_map(ResidueMap(("LYS 1", "ASP 2", "rest"), lj, 10 * lj, 5))
    assert figure.axes[0].images[0].get_array().tolist() == [[None, -22], [-22, None]]
    assert all(words in drawn_text(figure) for words in ("ASP 2", "5 frames", "kJ/mol"))
    with pytest.raises(oclnb.InputError, match="residues=True"):
        plot_residue_map(SERIES)
