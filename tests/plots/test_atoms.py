import numpy as np
import pytest

import oclnb
from oclnb.physics import compare
from oclnb.plots import plot_atoms, plot_force_error
from oclnb.plots.atoms import MAX_DOTS
from tests.support.figures import drawn_text

WATER = oclnb.water(300)
RIGHT = oclnb.reference(WATER)


def test_the_worst_atom_is_circled_and_named():
    forces = RIGHT.forces * (1 + 1e-7)
    forces[33] += [0, 30, 40]
    figure = plot_force_error(compare(forces, WATER, expected=RIGHT))
    circled = figure.axes[0].collections[1].get_offsets()[0]
    assert tuple(circled) == pytest.approx((np.linalg.norm(RIGHT.forces[33]), 50), rel=1e-4)
    assert "worst: atom 33 (OW of SOL 12)" in drawn_text(figure)


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (RIGHT.forces * np.nan, "No force is finite"),
        (RIGHT.forces, "No finite force has an error"),
        (-RIGHT.forces, "wrong: flipped sign"),
        ({"lj": RIGHT.lj}, "No forces were compared"),
    ],
    ids=["NaN", "exact", "flipped", "no forces"],
)
def test_the_plot_says_what_became_of_the_forces(result, words):
    assert words in drawn_text(plot_force_error(compare(result, WATER, expected=RIGHT)))


def test_each_dot_has_its_own_atoms_value():
    x = oclnb.physics.box.wrap(WATER.positions, WATER.box)[:, 0]
    dots = plot_atoms(WATER, x).axes[0].collections[0]
    assert len(dots.get_array()) == 900
    assert (dots.get_array() == dots.get_offsets()[:, 0]).all()


def test_a_result_gives_energies_that_add_up_to_its_total():
    figure = plot_atoms(WATER, RIGHT)
    total = figure.axes[0].collections[0].get_array().sum()
    assert total == pytest.approx(RIGHT.lj + RIGHT.coulomb)
    assert "Energy of the atom (kJ/mol)" in drawn_text(figure)


def test_a_large_system_shows_a_slice_and_says_so():
    figure = plot_atoms(oclnb.salt(30))
    assert len(figure.axes[0].collections[0].get_offsets()) <= MAX_DOTS
    assert "of 216,000 atoms" in drawn_text(figure)


def test_odd_values_are_drawn_or_refused():
    values = np.r_[np.nan, np.zeros(899)]
    assert "1 not finite" in drawn_text(plot_atoms(WATER, values, label=r"$\x{$"))
    with pytest.raises(oclnb.InputError, match=r"shape \(900,\)"):
        plot_atoms(WATER, [1, 2])
