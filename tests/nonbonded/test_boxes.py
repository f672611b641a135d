"""Awkward geometry, for every kernel."""

import numpy as np
import pytest

import oclnb
from oclnb import Nonbonded, Settings
from tests.support.mixtures import DODECAHEDRON, OCTAHEDRON, assert_matches, mixture


def moved(system, shift, box):
    return system.replace(positions=system.positions + shift, box=box)


def outside(system):
    images = np.random.default_rng(1).integers(-50, 50, (system.n_atoms, 3))
    return system.with_positions(system.positions + images @ system.box)


def droplet_in_gas():
    drop = mixture(2.0, atoms=300)
    gas = np.random.default_rng(2).uniform(3, 40, (100, 3))
    return drop.replace(positions=np.vstack([drop.positions[:200], gas]), box=41.0)


SYSTEMS = {
    "dodecahedron": lambda: mixture(2.6 * DODECAHEDRON),
    "octahedron": lambda: mixture(2.6 * OCTAHEDRON),
    "cut-off of half a cube": lambda: mixture(2.0, atoms=300),
    "cut-off of half a dodecahedron": lambda: mixture(2.0 * DODECAHEDRON, atoms=200),
    "long and thin": lambda: mixture(np.diag([2.0, 2.0, 60.0])),
    "atoms far outside": lambda: outside(mixture(2.6 * DODECAHEDRON)),
    "no box": lambda: moved(mixture(), -1000.0, None),
    "no box, in two distant halves": lambda: moved(
        mixture(), 1e6 * (np.arange(400) % 2)[:, None], None
    ),
    "a vast box, across its corner": lambda: moved(mixture(), -1.2, 999.9),
    "a wide box, across its corner": lambda: moved(oclnb.argon(200), -1.0, 25.0),
    "a droplet in gas": droplet_in_gas,
    "a flat sheet": lambda: oclnb.salt(4).replace(
        positions=np.indices((32, 16, 1)).reshape(3, -1).T * 0.27, box=None
    ),
}


@pytest.mark.parametrize("name", SYSTEMS)
def test_matches_the_reference(on_device, kernel, name):
    system = SYSTEMS[name]()
    assert_matches(Nonbonded(on_device, system, kernel=kernel).compute(), oclnb.reference(system))


def test_new_positions_without_a_box_may_need_another_frame(on_device, kernel):
    system = mixture().replace(box=None)
    nonbonded = Nonbonded(on_device, system, kernel=kernel)
    for scale in (1.0, 2.0, 1.0):
        scaled = system.with_positions(scale * system.positions)
        assert_matches(nonbonded.compute(scaled.positions), oclnb.reference(scaled))


@pytest.mark.parametrize("cutoff", [1e3, 1e6])
def test_a_huge_cutoff_without_a_box_loses_no_precision(on_device, kernel, cutoff):
    system = mixture().replace(box=None)
    settings = Settings(cutoff=cutoff, coulombtype="cut-off", pbc="no")
    result = Nonbonded(on_device, system, settings, kernel=kernel).compute()
    assert_matches(result, oclnb.reference(system, settings))


def test_a_box_too_long_for_its_closest_atoms_is_refused(rt):
    settings = Settings(cutoff=1e6, coulombtype="cut-off", pbc="no")
    ions = oclnb.System.from_arrays([[0, 0, 0], [1e4, 0, 0]], charges=1.0, sigma=0.3, epsilon=1)
    forces = Nonbonded(rt, ions, settings).compute().forces
    assert forces == pytest.approx(oclnb.reference(ions, settings).forces, rel=1e-5, abs=1e-14)
    halves = moved(mixture(), 1e4 * (np.arange(400) % 2)[:, None], None)
    for system, chosen in ((halves, settings), (mixture().replace(box=1e4 * DODECAHEDRON), None)):
        with pytest.raises(oclnb.UnsupportedError, match="hold positions only to"):
            Nonbonded(rt, system, chosen).compute()


def test_the_list_grows_when_the_atoms_draw_together(on_device):
    dense = mixture().replace(box=12.0)
    nonbonded = Nonbonded(on_device, dense.with_positions(5 * dense.positions))
    nonbonded.compute()
    assert_matches(nonbonded.compute(dense.positions), oclnb.reference(dense))


def test_a_large_box_loses_no_precision(on_device):
    small = mixture(atoms=200).replace(exclusions=())
    settings = Settings(vdw_modifier="potential-switch", rvdw_switch=0.8)
    expected = oclnb.reference(small, settings)
    result = Nonbonded(on_device, small.replicate(16, 4, 2), settings).compute()
    errors = result.forces.reshape(128, -1, 3) - expected.forces
    assert np.linalg.norm(errors, axis=(1, 2)).max() < 1e-5 * np.linalg.norm(expected.forces)
    assert result.lj / 128 == pytest.approx(expected.lj, rel=1e-5)


def test_a_cutoff_past_half_the_box_is_refused(rt):
    with pytest.raises(oclnb.InputError, match="more than half the box"):
        Nonbonded(rt, oclnb.water(100))


def test_each_call_may_bring_its_own_box(on_device, kernel):
    """Small changes keep the grid and the buffers, and a large one makes them anew."""
    system = oclnb.water(300)
    settings = oclnb.Settings(coulombtype="ewald", cutoff=0.8, dispcorr="enerpres")
    term = oclnb.nonbonded.ReciprocalSum()
    nonbonded = oclnb.Nonbonded(on_device, system, settings, kernel=kernel, terms=[term])
    first = nonbonded.compute()
    program = nonbonded.program
    sheared = np.array([[1, 0, 0], [0.05, 1, 0], [-0.08, 0.03, 0.92]])
    for strain in (1.02 * np.eye(3), sheared, np.diag([1.5, 0.9, 1])):
        moved = system.replace(positions=system.positions @ strain, box=system.box @ strain)
        result = nonbonded.compute(moved.positions, box=moved.box)
        expected = oclnb.Nonbonded(on_device, moved, settings, kernel=kernel, terms=[term])
        assert result.terms == pytest.approx(expected.compute().terms, rel=1e-5)
        assert result.lj == pytest.approx(oclnb.reference(moved, settings).lj, rel=1e-5)
        assert nonbonded.group_energies().lj.sum() == pytest.approx(result.lj, rel=1e-5)
    assert nonbonded.compute().terms == pytest.approx(first.terms, rel=1e-5)
    assert nonbonded.program is program
    with pytest.raises(oclnb.InputError, match="more than half the box"):
        nonbonded.compute(box=1.5)
