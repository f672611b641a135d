"""An excluded pair that starts within the cut-off of an Ewald sum, and ends up beyond it."""

import numpy as np
import pytest

import oclnb
from oclnb import Nonbonded
from tests.support.trajectories import write_trajectory

SETTINGS = oclnb.Settings(coulombtype="pme", cutoff=0.6)


def ions(distance):
    positions = [[0.2, 0.2, 0.2], [0.2 + distance, 0.2, 0.2]]
    return oclnb.System.from_arrays(
        positions, charges=[1, -1], box=2.4, exclusions=[[0, 1]], masses=[20, 20]
    )


def check_compute(rt):
    nonbonded, far = Nonbonded(rt, ions(0.3), SETTINGS), ions(0.9)
    before, right = nonbonded.compute(), Nonbonded(rt, far, SETTINGS).compute()
    found = nonbonded.compute(far.positions)
    assert found.terms["Coul. excl."] == pytest.approx(138.935458 / 0.9, rel=1e-5)
    assert found.terms == pytest.approx(right.terms, rel=1e-6)
    bare = nonbonded.compute(far.positions, energies=False)
    np.testing.assert_allclose(bare.forces, right.forces, atol=1e-3)
    after = nonbonded.compute()
    assert "Coul. excl." not in after.terms and after.terms == pytest.approx(before.terms)
    np.testing.assert_allclose(after.forces, before.forces, atol=1e-3)
    exact = nonbonded.compute(far.positions, reciprocal=True)
    assert exact.terms["Coul. excl."] == found.terms["Coul. excl."]


@pytest.mark.slow
def test_compute_corrects_for_the_positions_that_it_is_given(rt):
    check_compute(rt)


@pytest.mark.slow
def test_so_does_a_card_which_evaluates_in_one_go(rt, monkeypatch):
    if "cl_khr_fp64" not in rt.device.extensions:
        pytest.skip("the device has no doubles")
    monkeypatch.setattr("oclnb.forces.positions.converts_on", lambda device: True)
    check_compute(rt)


@pytest.mark.slow
def test_dynamics_corrects_for_a_pair_that_flies_apart(rt):
    flying = ions(0.5).replace(velocities=[[-2, 0, 0], [2, 0, 0]])
    dynamics = oclnb.Dynamics(rt, flying, SETTINGS, thermostat=False)
    dynamics.run(50)
    right = Nonbonded(rt, dynamics.state(), SETTINGS).compute()
    assert right.terms["Coul. excl."] > 100
    assert sum(dynamics.energies.values()) == pytest.approx(right.total, abs=1e-2)


def test_dynamics_of_rigid_water_needs_no_correction(rt):
    dynamics = oclnb.Dynamics(rt, oclnb.water(100), SETTINGS)
    assert [term.name for term in dynamics.calculation.terms] == [oclnb.PME.name]


@pytest.mark.slow
def test_a_rerun_corrects_the_frames_that_need_it(rt, tmp_path):
    frames = [ions(distance) for distance in (0.3, 0.4, 0.5, 0.9, 0.3)]
    path = tmp_path / "apart.trr"
    write_trajectory(path, [each.positions for each in frames], [each.box for each in frames])
    groups = {"first": [0], "second": [1]}
    found, right = (
        oclnb.Rerun(structure, SETTINGS, path, groups=groups).run(rt, progress=False)
        for structure in (frames[0], frames[3])
    )
    assert found["Coul. excl."] == pytest.approx([0, 0, 0, 138.935458 / 0.9, 0], rel=1e-5)
    assert found.names == right.names
    np.testing.assert_allclose(found.table, right.table, atol=1e-3)
