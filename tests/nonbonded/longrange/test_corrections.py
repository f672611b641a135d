"""Sums of several parts: the slab correction, and LJ-PME with Lorentz-Berthelot."""

import numpy as np
import pytest

import oclnb
from oclnb import LJPME, PME, Nonbonded, Settings, physics
from oclnb.formats import write_gro
from oclnb.nonbonded import ReciprocalSum
from oclnb.physics.terms.slab import reference_slab
from tests.support.mixtures import DODECAHEDRON, mixture

SLAB = Settings(coulombtype="pme", cutoff=0.8, ewald_geometry="3dc")
BOTH = SLAB.replace(vdwtype="pme", lj_pme_comb_rule="lorentz-berthelot")


@pytest.fixture(scope="module")
def charged():
    return mixture(2.4 * DODECAHEDRON, atoms=203).replace(exclusions=None)


def test_two_sheets_no_longer_feel_the_height_of_the_box():
    """That is what the correction is for. A net charge must not spoil it."""

    def energy(height, settings):
        ions = oclnb.System.from_arrays(
            [[0, 0, 1], [1, 1, 1.5], [0, 1, 1.2]], charges=[1, -1, 1], box=[2, 2, height]
        )
        far = physics.reference_reciprocal(ions, settings, None)
        return oclnb.reference(ions, settings).coulomb + far.energy

    assert energy(6, SLAB) == pytest.approx(energy(9, SLAB), abs=1e-2)
    periodic = SLAB.replace(ewald_geometry="3d")
    assert abs(energy(6, periodic) - energy(9, periodic)) > 10


def test_the_virial_of_the_slab_correction_is_the_slope_of_its_energy(charged):
    virial, step = reference_slab(charged, SLAB)[2], 1e-6
    for axis in range(3):
        scales = [1 + sign * step * np.eye(3)[axis] for sign in (1, -1)]
        moved = [charged.with_positions(charged.positions * s, box=charged.box * s) for s in scales]
        more, less = (reference_slab(each, SLAB)[0] for each in moved)
        assert virial[axis, axis] == pytest.approx((more - less) / (4 * step), rel=1e-6)


@pytest.mark.parametrize("term", [PME(), ReciprocalSum(), LJPME()], ids=repr)
@pytest.mark.slow
def test_every_part_follows_the_box(on_device, charged, term):
    nonbonded = Nonbonded(on_device, charged, BOTH, terms=[term])
    for scale in (1.0, 1.01):
        moved = charged.with_positions(scale * charged.positions, box=scale * charged.box)
        physics.compare(nonbonded.compute(moved.positions, box=moved.box), moved, BOTH).check()


@pytest.mark.slow
def test_a_rerun_has_both(rt, charged, tmp_path):
    write_gro(tmp_path / "frame.gro", charged, decimals=8)
    series = oclnb.Rerun(charged, BOTH, tmp_path / "frame.gro").run(rt)
    for term in (PME(), LJPME()):
        for row, expected in term.reference(charged, BOTH).energies.items():
            assert series[row][0] == pytest.approx(expected, rel=2e-5)


@pytest.mark.slow
def test_the_exact_sum_of_a_crystal_is_held_against_the_forces_of_its_waves(rt):
    """They cancel, so the true forces give no measure of the rounding."""
    salt, settings = oclnb.physics.salt(5), oclnb.Settings(coulombtype="pme", cutoff=0.5)
    result = oclnb.Nonbonded(rt, salt, settings, reciprocal=True).compute()
    oclnb.physics.compare(result, salt, settings).check()
    result.contributions["reciprocal sum"].forces[7] += 1.0
    assert oclnb.physics.compare(result, salt, settings).cause == "reciprocal sum"
