"""Each atom's energies stay on the device until they are used, and are then the right ones."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import oclnb
from oclnb import Nonbonded
from tests.support.mixtures import assert_matches, mixture
from tests.support.processes import output_of


@pytest.fixture(scope="module")
def frames():
    system, rng = mixture(atoms=200), np.random.default_rng(0)
    moves = rng.uniform(0, 0.02, (5, 200, 3))
    return [system.with_positions(system.positions + move) for move in moves]


def test_they_are_fetched_once_and_only_when_used(on_device, kernel, frames):
    def reads():
        names = [op.name for op in on_device.trace.since(mark) if op.kind == "read"]
        return names.count("energies") + names.count("details")  # The second are a card's.

    nonbonded, mark = Nonbonded(on_device, frames[0], kernel=kernel), on_device.trace.mark()
    for frame in frames:
        result = nonbonded.compute(frame.positions)
        assert np.isfinite(result.total) and result.virial.any()
    assert reads() == 0
    assert result.atom_lj.sum() == pytest.approx(result.lj, rel=1e-12)
    assert result.atom_coulomb.sum() == pytest.approx(result.coulomb, rel=1e-12)
    assert reads() == 1


@pytest.mark.parametrize("keywords", [{}, {"transfer": "aligned"}, {"split": True}], ids=str)
def test_results_outlive_later_evaluations_and_the_runtime(frames, keywords):
    with oclnb.Runtime() as rt:
        nonbonded = Nonbonded(rt, frames[0], **keywords)
        results = [nonbonded.compute(frame.positions) for frame in frames]
        nonbonded.group_energies({"some": np.arange(50)})
        results.append(nonbonded.compute())
    for result, frame in zip(results, [*frames, frames[0]], strict=True):
        assert_matches(result, oclnb.reference(frame))


def test_copies_have_them_too(rt, frames):
    for duplicate in (copy.deepcopy, lambda result: pickle.loads(pickle.dumps(result))):
        assert_matches(duplicate(Nonbonded(rt, frames[0]).compute()), oclnb.reference(frames[0]))


def test_one_thread_may_fetch_while_another_computes(rt, frames):
    nonbonded = Nonbonded(rt, frames[0])
    alone = [nonbonded.compute(frame.positions).atom_lj for frame in frames]
    with ThreadPoolExecutor(3) as pool:
        found = pool.map(lambda frame: nonbonded.compute(frame.positions).atom_lj, frames * 8)
    assert np.array(list(found)) == pytest.approx(np.array(alone * 8), rel=1e-5, abs=1e-5)


def test_a_forked_child_has_them():
    code = """
        import os, oclnb
        result = oclnb.Nonbonded(oclnb.Runtime(), oclnb.argon(200)).compute()
        if os.fork() == 0:
            print(abs(result.atom_lj.sum() / result.lj - 1) < 1e-9, flush=True)
            os._exit(0)
        os.wait()
    """
    assert output_of(code).split() == ["True"]


@pytest.mark.parametrize("kernel", ["all-pairs", None])
def test_aligned_transfers_leave_no_copy_in_an_evaluation(dry_rt, frames, kernel):
    nonbonded = Nonbonded(dry_rt, frames[0], kernel=kernel, transfer="aligned")
    nonbonded.enqueue(energies=True)
    mark = dry_rt.trace.mark()
    nonbonded.enqueue(energies=True)
    operations = dry_rt.trace.since(mark)
    assert {"positions", "forces", "totals", "energies"} <= {op.name for op in operations}
    assert not [hint for op in operations for hint in op.hints if hint.copies]
