import numpy as np
import pytest

import oclnb
from oclnb.nonbonded import ELECTROSTATICS, VAN_DER_WAALS, Flavour
from oclnb.plots import plot_potential
from tests.support.figures import drawn_text

WATER = oclnb.water(30)


def curve(axes, label="as computed"):
    return next(line for line in axes.lines if line.get_label() == label).get_data()


@pytest.mark.parametrize("names", list(zip([*ELECTROSTATICS, "ewald"], VAN_DER_WAALS, strict=True)))
def test_force_is_the_slope_of_the_potential_and_both_end_at_the_cutoff(names):
    settings = Flavour(*names).settings()
    panes = plot_potential(WATER, settings).axes
    for column, cutoff in enumerate([settings.rvdw, settings.rcoulomb]):
        (r, v), (_, f) = curve(panes[column]), curve(panes[column + 2])
        inside = (r > 0.4) & (r < cutoff - 0.01) & (np.gradient(r) > 1e-3)
        scale = np.abs(f[inside]).max()
        assert -np.gradient(v, r)[inside] == pytest.approx(f[inside], abs=2e-3 * scale)
        assert not v[r > cutoff].any() and not f[r > cutoff].any()


def test_the_well_is_that_of_spc_oxygen():
    figure = plot_potential(WATER)
    r, v = curve(figure.axes[0], "with no cut-off")
    assert (r[v.argmin()], v.min()) == pytest.approx((0.3553, -0.650), abs=2e-3)
    text = drawn_text(figure)
    assert all(word in text for word in ("OW and OW", "F (kJ/mol/nm)", "reaction field"))


def test_only_the_terms_of_the_chosen_pair_are_drawn():
    figure = plot_potential(WATER, pair=(0, 1))
    assert len(figure.axes) == 2 and curve(figure.axes[0])[1][0] < 0
    assert "neither" in drawn_text(plot_potential(oclnb.System.from_arrays([[0, 0, 0]])))
    with pytest.raises(oclnb.InputError, match="atom of pair"):
        plot_potential(WATER, pair=(0, 90))
