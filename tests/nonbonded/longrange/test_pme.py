"""PME's kernels, in both forms, against the same sum in float64."""

import numpy as np
import pytest

import oclnb
from oclnb import LJPME, PME, Dynamics, Nonbonded, Settings
from oclnb.nonbonded import Calculation
from oclnb.nonbonded.longrange import pme
from oclnb.workloads import as_workload

SETTINGS = Settings(coulombtype="pme", vdwtype="pme", cutoff=0.6)
COULOMB = Settings(coulombtype="pme", cutoff=0.8)
both_forms = pytest.mark.parametrize("form", ["cpu", "gpu"])


@pytest.fixture(scope="module")
def skewed():
    """Water with a net charge, in a box with three different angles."""
    water = oclnb.water(216)
    box = water.box[0, 0] * np.array([[1, 0, 0], [0.3, 1.1, 0], [-0.2, 0.4, 0.95]])
    return water.replace(box=box, charges=water.charges + 0.001)


@pytest.fixture
def nonbonded(rt, skewed):
    return Nonbonded(rt, skewed, SETTINGS, kernel="all-pairs")


def assert_is_right(nonbonded, term, tolerance=1e-5):
    found = nonbonded.compute_term(term)
    expected = term.reference(nonbonded.system, nonbonded.settings)
    # A transform in float32 loses about 1e-6, and twice that where the atoms are sparse.
    assert found.energies == pytest.approx(expected.energies, rel=5e-6)
    for ours, theirs in ((found.forces, expected.forces), (found.virial, expected.virial)):
        assert np.linalg.norm(ours - theirs) < tolerance * np.linalg.norm(theirs)


@both_forms
@pytest.mark.parametrize("order", [3, 4, 6, 9])
def test_each_order_matches_the_reference(nonbonded, form, order):
    for kind in (PME, LJPME):
        assert_is_right(nonbonded, kind(order=order, kernels=form))


@pytest.mark.parametrize("lanes", [4, 16])
def test_other_vector_widths(nonbonded, lanes, monkeypatch):
    monkeypatch.setattr(pme, "device_defines", lambda device: {"NATIVE_LANES": lanes})
    for grid in ((13, 7, 9), (16, 20, 6), (30, 9, 14)):
        assert_is_right(nonbonded, PME(grid, kernels="cpu"))


@both_forms
@pytest.mark.slow
def test_every_length_up_to_65_matches_the_reference(nonbonded, form):
    for grid in np.random.default_rng(0).permutation(np.arange(6, 66)).reshape(-1, 3):
        assert_is_right(nonbonded, PME(grid, kernels=form))


@both_forms
@pytest.mark.parametrize("grid", [(17 * 19, 6, 7), (6, 13 * 11, 64), (7, 6, 4200)], ids=str)
def test_long_and_awkward_lines(nonbonded, form, grid):
    # A force is a difference between neighbouring points, so a very fine grid loses digits.
    assert_is_right(nonbonded, PME(grid, kernels=form), 1e-5 * max(1, max(grid) / 1000))


@both_forms
@pytest.mark.parametrize("kind", [PME, LJPME])
def test_a_coarse_grid_with_many_atoms_on_each_point_stays_precise(rt, form, kind):
    nonbonded = Nonbonded(rt, oclnb.water(2000), SETTINGS, kernel="all-pairs")
    # Dispersion's grid is nearly level here, and the forces come from its small ripples.
    assert_is_right(nonbonded, kind(6, kernels=form), 1e-5 if kind is PME else 4e-5)


@both_forms
@pytest.mark.parametrize("edge", [20.0, 60.0], ids=["shifted", "gaps cut out"])
def test_a_droplet_stays_where_it_is_on_the_grid(rt, form, edge):
    droplet = oclnb.water(100).replace(box=edge)
    nonbonded = Nonbonded(rt, droplet, COULOMB.replace(cutoff=3.0), kernel="all-pairs")
    assert_is_right(nonbonded, PME(50, kernels=form))


@both_forms
def test_every_run_gives_the_same_bits(nonbonded, form):
    first, second = (nonbonded.compute_term(PME(kernels=form)) for _ in range(2))
    assert first.energies == second.energies and np.array_equal(first.forces, second.forces)


def test_a_heap_of_charge_does_not_overflow_silently(rt):
    argon = oclnb.argon(200)
    heap = argon.replace(charges=np.ones(200), positions=1 + 1e-3 * argon.positions)
    nonbonded = Nonbonded(rt, heap, COULOMB, kernel="all-pairs")
    assert np.isnan(nonbonded.compute_term(PME(kernels="gpu")).forces).all()
    assert np.isfinite(nonbonded.compute_term(PME(kernels="cpu")).forces).all()


@both_forms
def test_atoms_without_charge_give_nothing(rt, form):
    found = Nonbonded(rt, oclnb.argon(200), COULOMB).compute_term(PME(kernels=form))
    assert found.energies == {"Coul. recip.": 0} and not found.forces.any()


def test_a_fine_grid_gives_the_exact_sum(rt, skewed):
    nonbonded = Nonbonded(rt, skewed, COULOMB)
    waves = oclnb.physics.wave_vectors(skewed.box, COULOMB, tolerance=1e-10)
    mesh, exact = nonbonded.compute_term(PME(64, 6)), nonbonded.compute(reciprocal=waves).reciprocal
    assert mesh.energies["Coul. recip."] == pytest.approx(exact.energy, rel=1e-5)
    assert mesh.virial == pytest.approx(exact.virial, abs=1e-5 * exact.energy)
    assert np.linalg.norm(mesh.forces - exact.forces) < 2e-5 * np.linalg.norm(exact.forces)


@pytest.mark.slow
def test_dynamics_conserves_the_energy(rt):
    smooth = COULOMB.replace(vdw_modifier="potential-switch", rvdw_switch=0.6)
    dynamics = Dynamics(rt, oclnb.water(216), smooth, dt=0.001, thermostat=False, terms=[PME()])
    history = dynamics.run(200, report_every=10)
    assert not dynamics.left_out
    assert np.std(history.total) < 0.02 * np.std(history.potential)


@pytest.mark.filterwarnings("error:.*never uses")
@pytest.mark.slow
def test_its_defines_are_swept_and_verified(rt, skewed):
    calculation = Calculation.of(rt, skewed, COULOMB, terms=[PME(kernels="gpu")])
    offered = {name for name in as_workload(calculation).tunable() if name.startswith("PME")}
    assert offered == {"PME_ATOMS", "PME_LINES", "PME_LOCAL", "PME_RADIX", "PME_TEAM"}
    space = {"PME_ATOMS": [16], "PME_LINES": [4], "PME_LOCAL": [0], "PME_RADIX": [2]}
    (point,) = oclnb.Sweep(calculation, space, samples=1).run(rt).points
    assert point.status == "ok", point.reason


def test_an_edit_reaches_the_kernels(rt, skewed):
    text = (oclnb.opencl.programs.kernel_root() / "pme/splines.clh").read_text()
    edited = {"splines.clh": text.replace("force[2] -=", "force[2] +=")}
    found = Nonbonded(rt, skewed, COULOMB, terms=[PME()], overrides=edited).compute_term(PME())
    expected = PME().reference(skewed, COULOMB).forces * (1, 1, -1)
    assert found.forces == pytest.approx(expected, abs=1e-5 * abs(expected).max())


@pytest.mark.parametrize(
    ("term", "words"),
    [
        (lambda: PME(kernels="fpga"), "'cpu' or 'gpu'"),
        (lambda: PME((20, 20)), "three numbers"),
        (lambda: PME(20.5), "whole number"),
        (lambda: PME("fine"), "whole number"),
        (lambda: PME(order=4.5), "whole number"),
        (lambda: PME(1000), "limit"),
        (LJPME, "needs vdwtype = pme"),
    ],
)
def test_bad_arguments_are_refused(rt, skewed, term, words):
    with pytest.raises(oclnb.InputError, match=words):
        Nonbonded(rt, skewed, COULOMB, terms=[term()])
