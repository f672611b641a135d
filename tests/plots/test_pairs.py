import pytest

import oclnb
from oclnb import Nonbonded
from oclnb.plots import plot_pairs
from oclnb.plots.pairs import neighbourhood
from oclnb.profiling import count_pairs


@pytest.fixture
def water(rt):
    return Nonbonded(rt, oclnb.water(1001))  # Leaves some clusters part empty.


def test_the_clusters_together_show_each_pair_in_range_exactly_once(water):
    listed = water.pair_list()
    shown = [neighbourhood(water, listed, cluster) for cluster in range(len(listed.clusters))]
    count = count_pairs(water)
    assert sum(near.useful.sum() for near in shown) == count.useful
    assert sum(near.useful.size for near in shown) == count.computed


@pytest.mark.slow
def test_larger_clusters_waste_more_and_the_picture_says_how_much(rt, water):
    runs = [Nonbonded(rt, water.system, defines={"CLUSTER": 2}), water]
    small, large = fractions = [count_pairs(run).fraction for run in runs]
    assert small > large + 0.05
    axes = plot_pairs(runs).axes
    for upper, lower, fraction in zip(axes[:2], axes[2:], fractions, strict=True):
        assert f"{fraction:.0%} of computed pairs\nare useful" in upper.get_title()
        assert lower.images[0].get_array().mean() == pytest.approx(fraction, abs=0.02)


def test_a_lone_atom_can_be_drawn(rt):
    figure = plot_pairs(Nonbonded(rt, oclnb.water(1).replace(box=5.0)))
    assert figure._repr_png_()[0].startswith(b"\x89PNG")


def test_what_has_no_list_is_refused(rt, dry_rt, water):
    with pytest.raises(oclnb.UnsupportedError, match="no pair list"):
        plot_pairs(Nonbonded(rt, water.system, kernel="all-pairs"))
    with pytest.raises(oclnb.DryRunError):
        plot_pairs(Nonbonded(dry_rt, water.system))
    with pytest.raises(oclnb.InputError, match="from 1 to 4"):
        plot_pairs([water] * 5)
