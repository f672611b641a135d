import numpy as np
import pytest

import oclnb
from oclnb import InputError, System
from oclnb.dynamics import Trajectory
from oclnb.physics import radial_distribution
from oclnb.physics.box import minimum_image
from tests.support.mixtures import DODECAHEDRON


def gas(atoms, box=3.0, seed=0):
    system = System.from_arrays(np.zeros((atoms, 3)), box=box)
    return system.with_positions(np.random.default_rng(seed).random((atoms, 3)) @ system.box)


@pytest.mark.parametrize("box", [3.0, DODECAHEDRON], ids=["cube", "dodecahedron"])
@pytest.mark.parametrize("first, second", [(None, None), (range(900), range(600, 1500))])
def test_an_ideal_gas_is_flat_at_one(box, first, second):
    rdf = radial_distribution(gas(1500, box), first, second, bin_width=0.1)
    assert (np.abs(rdf.g - 1) < 6 / np.sqrt(rdf.ideal)).all()  # Poisson's noise.
    assert rdf.counts.sum() == pytest.approx(rdf.ideal.sum(), rel=0.015)
    assert rdf.first_peak is None


@pytest.mark.slow
def test_the_smallest_gas_is_normalised_by_its_true_number_of_pairs():
    frames = Trajectory(gas(3, box=2.0))
    for seed in range(600):
        frames.add(seed, seed, gas(3, 2.0, seed).positions)
    rdf = radial_distribution(frames)
    assert rdf.counts.sum() / rdf.ideal.sum() == pytest.approx(1, abs=0.1)  # N² would give 0.67.


def test_noise_is_no_peak():
    peaks = {radial_distribution(gas(n, seed=n)).first_peak for n in range(20, 1000, 40)}
    assert peaks == {None}


def test_rock_salt_has_its_shells():
    salt, edge = oclnb.salt(), 0.564
    unlike, like = radial_distribution(salt, "Na", "Cl"), radial_distribution(salt, "NA")
    assert unlike.first_peak == pytest.approx(edge / 2, abs=0.0025)
    assert like.first_peak == pytest.approx(edge / np.sqrt(2), abs=0.0025)
    assert [unlike.neighbours(r) for r in (0.25, 0.35, 0.55)] == pytest.approx([0, 6, 14])
    assert [like.neighbours(r) for r in (0.35, 0.45, 0.6)] == pytest.approx([0, 12, 18])


def test_counts_are_those_of_a_plain_double_loop():
    system = gas(200)
    distances = np.linalg.norm(
        minimum_image(system.positions[:50, None] - system.positions[50:], system.box), axis=2
    )
    rdf = radial_distribution(system, range(50), np.arange(200) >= 50, reach=1.5)
    assert np.array_equal(rdf.counts, np.histogram(distances, rdf.edges)[0])


@pytest.mark.slow
def test_water_in_motion_has_its_oxygen_peak_and_hydrogen_bonds(rt):
    dynamics = oclnb.Dynamics(rt, oclnb.water(300))
    dynamics.run(1000)
    oxygens = radial_distribution(dynamics.trajectory, since=1.0)
    assert (oxygens.label, oxygens.frames) == ("O–O", 11)
    assert oxygens.first_peak == pytest.approx(0.28, abs=0.005)
    assert oxygens.neighbours(0.33) == pytest.approx(4.4, abs=0.3)
    # The bonds within a molecule, at 0.1 nm, are excluded pairs.
    bonds = radial_distribution(dynamics.trajectory, "O", "H")
    assert bonds.first_peak == pytest.approx(0.178, abs=0.007)


def test_adding_frames_equals_a_trajectory_of_them():
    systems, frames = [gas(300, seed=seed) for seed in range(2)], Trajectory(gas(300))
    for step, system in enumerate(systems):
        frames.add(step, step, system.positions)
    one, other = map(radial_distribution, systems)
    assert (one + other).g == pytest.approx(radial_distribution(frames).g)
    assert repr(one + other) == "<g(r) of atom–atom: 2 frames, to 1 nm>"
    with pytest.raises(InputError, match="same atoms, reach and bin width"):
        one + radial_distribution(systems[1], reach=0.5)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"first": "Xe"}, "no element, atom name or group 'Xe'; it has O, H"),
        ({"first": [0]}, "only one atom"),
        ({"first": []}, "no atom is chosen"),
        ({"first": [10**6]}, "holds index 1000000"),
        ({"reach": 2}, "at most half the box"),
        ({"bin_width": 0}, "bin_width must give"),
        ({"bin_width": float("nan")}, "not a finite number"),
        ({"source": "water"}, "a System or a Trajectory"),
        ({"source": gas(5).replace(box=None)}, "needs a box"),
        ({"source": Trajectory(gas(5)), "since": 3}, "no snapshot at or after 3 ps"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        radial_distribution(**{"source": oclnb.water(300), **options})
