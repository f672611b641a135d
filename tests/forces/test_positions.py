"""A card converts positions for itself. Any device with doubles can stand in for one."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import oclnb
from oclnb import Nonbonded
from oclnb.forces import positions
from oclnb.forces.frame import frame_of
from tests.support.mixtures import DODECAHEDRON, assert_matches, mixture


def launched(rt, action):
    mark = rt.trace.mark()
    action()
    return [each.name for each in rt.trace.since(mark) if each.kind == "launch"]


@pytest.mark.parametrize("box", [3 * DODECAHEDRON, np.diag([30.0, 4, 5])], ids=["slanted", "long"])
def test_the_device_finds_the_same_fractions_as_the_host(card, box):
    points = np.random.default_rng(0).uniform(-3, 3, (500, 3))
    feed = positions.position_feed(card, 500, "copy", split=False)
    system = feed.moved(oclnb.System.from_arrays(0 * points, box=box), points, None)
    frame = frame_of(system.positions, system.box, 1.0)
    assert bool(frame.shift) == (box[0, 0] > 10)
    assert launched(card, lambda: feed.send(frame)) == ["to_fractions"]
    difference = feed.buffer.read(np.uint32, (500, 3)) - frame.fixed
    assert np.abs(difference.view(np.int32)).max() <= 1


@pytest.mark.parametrize(("dtype", "order"), [("f4", "C"), ("f8", "C"), (">f8", "F")])
def test_an_array_that_the_caller_changes_in_place_gives_new_results(card, dtype, order):
    system = mixture(atoms=200)
    nonbonded, x = Nonbonded(card, system), np.array(system.positions, dtype, order=order)
    for atom in (0, 1, 7, 100, 199):
        x[atom] += 0.01
        assert_matches(nonbonded.compute(x), oclnb.reference(system.with_positions(x)))
    expected, x[:] = nonbonded.compute(x).lj, 0
    assert nonbonded.group_energies().lj.sum() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("box", [3.0, None])
def test_each_thread_keeps_its_last_positions_through_other_calls(card, box):
    system = mixture(atoms=200).replace(box=box)
    nonbonded, x = Nonbonded(card, system), 1.02 * system.positions
    expected, x[:] = nonbonded.compute(x).lj, 0
    with ThreadPoolExecutor(1) as other:
        assert other.submit(nonbonded.compute, 1.05 * system.positions).result().lj != expected
    nonbonded.pair_list()
    assert nonbonded.group_energies().lj.sum() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("value", "words"), [(np.nan, r"positions\[3, 1\] is nan"), (-1e30, "atom 3 is too far")]
)
def test_a_bad_position_is_named(card, value, words):
    system = oclnb.argon(200)
    x = system.positions.copy()
    x[3, 1] = value
    nonbonded = Nonbonded(card, system)
    for _ in range(2):  # The host meets it on the first call, and the device on a later one.
        with pytest.raises(oclnb.InputError, match=words):
            nonbonded.compute(x)
        assert_matches(nonbonded.compute(), oclnb.reference(system))
