"""Whatever the box, the density and the cluster size: each pair in range is computed once."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import oclnb
from oclnb import Nonbonded, Settings, System
from oclnb.physics.box import as_box, longest_cutoff
from oclnb.physics.neighbours import pairs_within


@st.composite
def scenes(draw):
    """Points, a box or none, a cut-off up to the longest allowed, and exclusions."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    count = draw(st.sampled_from([1, 2, 7, 8, 9, 60, 300, 900]))
    edges = rng.uniform(1, draw(st.sampled_from([1.5, 6, 70])), 3)
    skew = np.tril(rng.uniform(-0.5, 0.5, (3, 3)), -1) * draw(st.booleans())
    box = as_box((np.eye(3) + skew) * edges)
    fractions = rng.random((count, 3)) ** draw(st.sampled_from([1, 3])) + rng.random(3)
    cutoff = min(longest_cutoff(box), 3) * draw(st.sampled_from([0.2, 0.7, 1.0]))
    exclusions = rng.integers(count, size=(draw(st.sampled_from([0, 1, 10])) * count, 2))
    return fractions @ box, box if draw(st.integers(0, 4)) else None, cutoff, exclusions


@pytest.mark.slow
@pytest.mark.parametrize("cluster", [4, 8])
@settings(max_examples=60)
@given(scene=scenes())
def test_every_pair_is_counted_once(on_device, cluster, scene):
    """With 1/r taken out of the kernel, an atom's energy counts its partners, and says which."""
    points, box, cutoff, exclusions = scene
    charges = np.random.default_rng(0).integers(1, 8, len(points)).astype(float)
    system = System.from_arrays(points, charges=charges, box=box, exclusions=exclusions)
    plain = Settings(
        coulombtype="cut-off", coulomb_modifier="none", cutoff=cutoff, epsilon_r=138.93545764438
    )
    header = (oclnb.opencl.programs.kernel_root() / "nonbonded/interactions.clh").read_text()
    counting = header.replace("{p.inv_r - k->c_rf, p.inv_r * p.inv_r2}", "{p.included, 0.0f}")
    options = {"defines": {"CLUSTER": cluster}, "overrides": {"interactions.clh": counting}}
    found = 2 * Nonbonded(on_device, system, plain, **options).compute().atom_coulomb

    excluded = {*map(tuple, system.exclusions.tolist())}
    least, most = np.zeros((2, len(points)))
    for pairs in pairs_within(points, box, cutoff):
        for i, j, r in zip(pairs.i.tolist(), pairs.j.tolist(), pairs.distances, strict=True):
            if (min(i, j), max(i, j)) not in excluded:
                most[[i, j]] += charges[i] * charges[j]
                least[[i, j]] += charges[i] * charges[j] * (r < cutoff * (1 - 2e-5))
    assert ((least <= found) & (found <= most)).all()


def test_the_list_holds_every_atom_once_and_wastes_under_half_of_its_pairs(on_device):
    system = oclnb.water(2000)
    listed = Nonbonded(on_device, system).pair_list()
    assert sorted(listed.clusters[listed.clusters >= 0]) == list(range(system.n_atoms))
    useful = sum(len(pairs.i) for pairs in pairs_within(system.positions, system.box, 1.0))
    assert 0.5 < useful / listed.computed < 1


def test_memory_grows_in_proportion_to_the_atoms(rt):
    def bytes_per_atom(system):
        mark = rt.trace.mark()
        Nonbonded(rt, system).compute()
        return sum(op.nbytes for op in rt.trace.since(mark) if op.kind == "create") / system.n_atoms

    small = oclnb.water(3000)
    assert bytes_per_atom(small.replicate(2, 2, 3)) < 1.05 * bytes_per_atom(small)


def test_a_list_past_the_limit_is_refused(rt):
    heap = np.random.default_rng(0).random((200_000, 3)) * 0.5
    with pytest.raises(oclnb.UnsupportedError, match=r"pair list would have .* entries"):
        Nonbonded(rt, System.from_arrays(heap, charges=1.0, box=3.0)).compute()
