"""A card writes forces straight into the caller's array. Any device with doubles can stand in."""

import gc
import os
import pickle

import numpy as np
import pytest

import oclnb
from oclnb import Nonbonded, physics
from oclnb.nonbonded.pairs14 import FarExclusions
from oclnb.opencl.memory.alignment import address_of
from tests.support.mixtures import assert_matches, mixture


@pytest.mark.parametrize(
    "part", [lambda f: f, lambda f: f[5:].T, memoryview], ids=["all", "view", "raw"]
)
def test_forces_that_anything_refers_to_are_never_written_again(card, part):
    system = mixture(atoms=200)
    nonbonded = Nonbonded(card, system)
    kept, copies = [], []
    for n in range(10):
        kept.append(part(nonbonded.compute((1 + n / 100) * system.positions).forces))
        copies.append(np.array(kept[-1]))
        assert_matches(nonbonded.compute(), oclnb.reference(system))
    assert all(map(np.array_equal, kept, copies))


def test_an_array_that_was_dropped_is_used_again(card):
    nonbonded = Nonbonded(card, oclnb.argon(200))
    addresses, others = set(), []
    for _ in range(10):
        addresses.add(address_of(nonbonded.compute().forces))
        others.append(
            np.empty(3 * 200 + 113)
        )  # It would take the place of an array that was freed.
    assert len(addresses) == 1


def test_forces_are_the_callers_own_after_the_runtime_has_gone(card):
    system = oclnb.argon(200)
    with oclnb.Runtime(card.device) as rt:
        forces = Nonbonded(rt, system).compute().forces
        forces *= 2
    del rt
    gc.collect()
    np.testing.assert_allclose(forces, 2 * oclnb.reference(system).forces, atol=0.01)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_has_its_own_copy(card):
    system = mixture(atoms=200)
    nonbonded, moved = Nonbonded(card, system), 1.02 * system.positions
    forces = nonbonded.compute().forces
    before = forces.copy()
    if (child := os.fork()) == 0:
        same, forces[:] = np.array_equal(forces, before), 0
        os._exit(0 if same else 1)
    assert os.waitpid(child, 0)[1] == 0 and np.array_equal(forces, before)
    del forces
    assert_matches(nonbonded.compute(moved), oclnb.reference(system.with_positions(moved)))


def test_an_overlap_is_refused_and_then_forgotten(card):
    system = oclnb.argon(200)
    nonbonded, x = Nonbonded(card, system), system.positions.copy()
    x[7] = x[3] + 1e-5
    with pytest.raises(oclnb.physics.OverlapError, match=r"atom 3 .* atom 7 "):
        nonbonded.compute(x, energies=False)
    assert_matches(nonbonded.compute(), oclnb.reference(system))


@pytest.mark.slow
def test_the_forces_of_all_terms_come_back_once_and_their_parts_on_demand(card):
    system = mixture(atoms=200)
    settings = oclnb.Settings(coulombtype="pme", vdwtype="pme", dispcorr="ener")
    terms = [oclnb.PME(kernels="gpu"), oclnb.LJPME(), FarExclusions()]
    nonbonded = Nonbonded(card, system, settings, terms=terms)
    frames = [system.with_positions((1 + n / 100) * system.positions) for n in range(4)]
    results = [nonbonded.compute(frame.positions) for frame in frames[:3]]
    nonbonded.launch(), nonbonded.compute_term(oclnb.PME())  # Neither may leave forces behind.
    results.append(nonbonded.compute(frames[3].positions, reciprocal=True))
    for result, frame in zip(pickle.loads(pickle.dumps(results)), frames, strict=True):
        physics.compare(result, frame, settings).check()
        parts = [result.short_range, *result.contributions.values()]
        assert result.forces == pytest.approx(sum(part.forces for part in parts), rel=1e-12)
    del results
    mark = card.trace.mark()
    nonbonded.compute(frames[1].positions, energies=False)
    assert [op.name for op in card.trace.since(mark) if op.kind == "read"] == ["wide_forces"]


@pytest.mark.slow
def test_a_list_that_outgrows_its_pool_is_made_again(card, cluster_kernel):
    dense = mixture(atoms=400).replace(box=12)
    nonbonded = Nonbonded(card, dense.with_positions(5 * dense.positions), kernel=cluster_kernel)
    nonbonded.compute()
    space = nonbonded._evaluator._pipeline.engine.space
    before = space["pool_blocks"]
    assert_matches(nonbonded.compute(dense.positions), oclnb.reference(dense))
    assert space["pool_blocks"] > before
