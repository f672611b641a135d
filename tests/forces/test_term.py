"""A term that oclnb has never heard of is computed, verified, timed, swept and moved."""

import dataclasses
import pickle

import numpy as np
import pytest

import oclnb
from oclnb import Dynamics, Nonbonded, Settings
from oclnb.nonbonded import Calculation, ReciprocalSum
from oclnb.opencl.programs import kernel_root
from oclnb.workloads import as_workload
from oclnb.workloads.workload import fingerprint
from tests.support.springs import Springs

SPRINGS = Springs(stiffness=3.0)
SETTINGS = Settings(cutoff=0.8, vdw_modifier="potential-switch", rvdw_switch=0.6)
EWALD = Settings(coulombtype="ewald", cutoff=0.8)


@pytest.fixture(scope="module")
def argon():
    return oclnb.argon(200)


def assert_is_right(found, term, system, settings):
    expected = term.reference(system, settings)
    assert found.energies == pytest.approx(expected.energies, rel=1e-5)
    assert found.forces == pytest.approx(expected.forces, abs=1e-5 * abs(expected.forces).max())
    assert found.virial == pytest.approx(expected.virial, abs=1e-5 * abs(expected.virial).max())


@pytest.mark.parametrize("keywords", [{}, {"kernel": "all-pairs"}, {"split": True}], ids=str)
def test_terms_stay_apart_from_each_other_and_follow_the_positions(rt, keywords):
    water, terms = oclnb.water(216), [SPRINGS, ReciprocalSum()]
    nonbonded = Nonbonded(rt, water, EWALD, terms=terms, **keywords)
    moved = water.positions + np.random.default_rng(0).uniform(0, 0.01, water.positions.shape)
    for system in (water, water.with_positions(moved)):
        result = nonbonded.compute(system.positions)
        oclnb.physics.compare(result, system, EWALD).check()
        for term in terms:
            assert_is_right(result.contributions[term.name], term, system, EWALD)
    assert list(result.terms) == ["LJ (SR)", "Coulomb (SR)", "Bond", "Coul. recip."]
    assert result.reciprocal.energy == result.terms["Coul. recip."] and not result.left_out


@pytest.mark.parametrize("edge", [20.0, 80.0], ids=["shifted", "gaps cut out"])
def test_a_term_sees_the_true_box(rt, argon, edge):
    droplet = argon.replace(box=edge)
    nonbonded = Nonbonded(rt, droplet, SETTINGS, terms=[SPRINGS])
    for distance in (6.0, 7.0):
        positions = argon.positions.copy()
        positions[0] += distance
        found = nonbonded.compute(positions).contributions["springs"]
        assert_is_right(found, SPRINGS, droplet.with_positions(positions), SETTINGS)


def test_it_is_verified_and_timed_in_a_worker(rt, argon):
    nonbonded = Nonbonded(rt, argon, SETTINGS, terms=[SPRINGS])
    assert nonbonded.launch()[-1].name == "springs"  # These are the launches that are timed.
    run = oclnb.run_nonbonded(nonbonded, repeats=1)
    assert {"Bond energy", "Bond forces", "Bond virial"} <= run.comparison.errors.keys()
    assert run.result.terms["Bond"] == pytest.approx(run.expected_terms["Bond"], rel=1e-5)
    assert [info.name for info in run.build.kernels] == [nonbonded.kernel.replace("-", "_")]


@pytest.mark.filterwarnings("error:.*never uses")
def test_its_defines_are_swept_and_a_wrong_variant_cannot_rank(rt, argon):
    calculation = Calculation.of(rt, argon, SETTINGS, terms=[SPRINGS])
    assert as_workload(calculation).tunable()["PULL"].choices == (1, 2)
    right, wrong = oclnb.Sweep(calculation, {"PULL": [1, 2]}, samples=1).run(rt).points
    assert (right.status, wrong.status) == ("ok", "wrong")
    assert "not Bond forces" in wrong.reason


def test_a_sweep_does_not_resume_with_another_term(rt, argon):
    choices = [], [SPRINGS], [Springs(4.0)]
    made = [Calculation.of(rt, argon, SETTINGS, terms=terms) for terms in choices]
    assert len({fingerprint(as_workload(each)) for each in made}) == 3


def test_it_moves_the_atoms_and_energy_is_conserved(rt, argon):
    # No spring may reach half the box, where the nearest image and so the force would jump.
    droplet = argon.replace(box=8.0)
    dynamics = Dynamics(rt, droplet, SETTINGS, terms=[SPRINGS], thermostat=False, temperature=50)
    dynamics.minimise(10)
    history, state = dynamics.run(200), dynamics.state()
    springs = SPRINGS.reference(state, SETTINGS)
    forces = oclnb.reference(state, SETTINGS).forces + springs.forces
    assert dynamics.forces == pytest.approx(forces, abs=1e-4 * abs(forces).max())
    assert dynamics.energies["Bond"] == pytest.approx(springs.energies["Bond"], rel=1e-5)
    assert np.ptp(history.total) < 1e-2 * np.ptp(history.kinetic)


def test_dynamics_takes_an_edited_kernel_and_header(rt, argon):
    name = Calculation.of(rt, argon).request.path
    source = '#ifndef EDITED\n#error "no option"\n#endif\n' + name.read_text()
    with pytest.raises(oclnb.BuildError, match="no option"):
        Dynamics(rt, argon, SETTINGS, source=source)
    with pytest.raises(oclnb.BuildError, match="edited header"):
        Dynamics(rt, argon, SETTINGS, overrides={"interactions.clh": "#error edited header"})
    dynamics = Dynamics(rt, argon, SETTINGS, source=source, options="-DEDITED")
    oclnb.physics.compare(dynamics.forces, argon, SETTINGS).check()


def test_an_override_reaches_the_file_of_a_term(rt):
    text = (kernel_root() / "nonbonded/reciprocal.cl").read_text()
    edited = {"reciprocal.cl": text.replace("] += charges[i]", "] -= charges[i]")}
    water, term = oclnb.water(216), ReciprocalSum()
    found = Nonbonded(rt, water, EWALD, terms=[term], overrides=edited).compute_term(term)
    assert_is_right(found._replace(forces=-found.forces), term, water, EWALD)


def test_a_long_sum_is_verified_on_a_part_of_its_waves(rt, monkeypatch):
    monkeypatch.setattr("oclnb.nonbonded.longrange.reciprocal._QUICK_TERMS", 1e5)
    calculation = Calculation.of(rt, oclnb.water(216), EWALD, terms=[ReciprocalSum()])
    trial = as_workload(calculation).prepare(rt, {})
    trial.run()
    _, verdict = trial.judged()
    assert verdict.ok and "checked on one wave in" in verdict.notes[-1]


def test_no_energy_is_counted_twice(rt):
    with pytest.raises(oclnb.InputError, match="both compute the reciprocal"):
        Nonbonded(rt, oclnb.water(216), EWALD, terms=[ReciprocalSum(), oclnb.PME()])
    with pytest.raises(oclnb.InputError, match="ForceTerm, not str"):
        Nonbonded(rt, oclnb.water(216), EWALD, terms=["pme"])


def test_a_calculation_is_frozen_and_pickles_and_allocates_nothing(rt, argon):
    mark = rt.trace.mark()
    calculation = Calculation.of(rt, argon, SETTINGS, defines={"CLUSTER": 4}, terms=[SPRINGS])
    assert not rt.trace.since(mark)
    with pytest.raises(dataclasses.FrozenInstanceError):
        calculation.kernel = "all-pairs"
    nonbonded = Nonbonded.of(rt, pickle.loads(pickle.dumps(calculation)))
    assert nonbonded.pair_list().clusters.shape[1] == 4 and "Bond" in nonbonded.compute().terms
