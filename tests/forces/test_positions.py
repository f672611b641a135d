"""A card converts positions for itself. Any device with doubles can stand in for one."""

import numpy as np
import pytest

import oclnb
from oclnb import Nonbonded
from oclnb.forces import positions
from oclnb.forces.frame import frame_of
from tests.support.mixtures import DODECAHEDRON, assert_matches, mixture


@pytest.fixture
def card(on_device, monkeypatch):
    if "cl_khr_fp64" not in on_device.device.extensions:
        pytest.skip("the device has no doubles")
    monkeypatch.setattr(positions, "converts_on", lambda device: True)
    return on_device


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


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_array_that_the_caller_changes_in_place_gives_new_results(card, dtype):
    system = mixture(atoms=200)
    nonbonded, x = Nonbonded(card, system), np.asfortranarray(system.positions, dtype)
    for atom in (0, 1, 7, 100, 199):
        x[atom] += 0.01
        assert_matches(nonbonded.compute(x), oclnb.reference(system.with_positions(x)))
        assert launched(card, lambda: nonbonded.compute(x))[:2] == ["to_fractions", "place"]
    expected, x[:] = nonbonded.compute(x).lj, 0
    assert nonbonded.group_energies().lj.sum() == pytest.approx(expected, rel=1e-5)


def test_positions_that_are_still_in_use_are_never_overwritten(card):
    system, feed = oclnb.argon(100), positions.position_feed(card, 100, "copy", split=False)
    kept = [feed.moved(system, system.positions + n, None).positions[5:] for n in range(8)]
    for n, part in enumerate(kept):
        assert np.array_equal(part, system.positions[5:] + n)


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
