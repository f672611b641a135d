"""OpenMM as a source of systems, and as an oracle that needs no outside data."""

import importlib.util

import numpy as np
import pytest

import oclnb
from oclnb import physics
from tests.support.needs import need


@pytest.fixture(scope="module")
def mm():
    need(importlib.util.find_spec("openmm"), "OpenMM is not installed")
    import openmm.app

    return openmm


def solution(mm, model="tip3p", **options):
    """OpenMM's own box of water and ions, with its own force field."""
    forcefield = mm.app.ForceField(f"amber14/{model}.xml" if model != "tip5p" else "tip5p.xml")
    modeller = mm.app.Modeller(mm.app.Topology(), [])
    modeller.addSolvent(forcefield, model=model, boxSize=mm.Vec3(1.9, 1.9, 1.9))
    system = forcefield.createSystem(modeller.topology, nonbondedCutoff=0.9, **options)
    (force,) = (f for f in system.getForces() if isinstance(f, mm.NonbondedForce))
    force.setUseDispersionCorrection(False)
    return system, force, modeller


def evaluate(mm, system, positions):
    platform = mm.Platform.getPlatformByName("Reference")
    context = mm.Context(system, mm.VerletIntegrator(0.001), platform)
    context.setPositions(positions)
    context.computeVirtualSites()
    state = context.getState(getEnergy=True, getForces=True)
    forces = np.array(state.getForces(asNumpy=True))
    forces[[system.isVirtualSite(k) for k in range(len(forces))]] = 0
    return state.getPotentialEnergy().value_in_unit(mm.unit.kilojoule_per_mole), forces


@pytest.mark.parametrize("method", ["PME", "NoCutoff"])
def test_openmms_own_settings_give_its_energy(mm, rt, method):
    options = {"nonbondedMethod": getattr(mm.app, method), "switchDistance": 0.7}
    theirs, force, modeller = solution(mm, **options)
    force.setUseDispersionCorrection(True)
    energy, forces = evaluate(mm, theirs, modeller.positions)
    system = oclnb.System.from_openmm(theirs, modeller.positions)
    ours = oclnb.Nonbonded(rt, system, oclnb.Settings.from_openmm(theirs)).compute()
    # The two tail corrections count pairs differently, by a share of 1 / molecules.
    assert ours.total == pytest.approx(energy, abs=0.5)
    assert np.linalg.norm(ours.forces - forces) < 1e-4 * np.linalg.norm(forces)


@pytest.mark.parametrize(("model", "switch"), [("tip3p", 0.7), ("tip4pew", None), ("tip5p", None)])
def test_the_whole_ewald_sum_matches_openmm(mm, model, switch):
    theirs, force, modeller = solution(mm, model, nonbondedMethod=mm.app.PME, switchDistance=switch)
    force.setPMEParameters(3.2, 96, 96, 96)
    energy, forces = evaluate(mm, theirs, modeller.positions)

    system = oclnb.System.from_openmm(theirs, modeller.positions, topology=modeller.topology)
    settings = oclnb.Settings(
        coulombtype="ewald",
        coulomb_modifier="none",
        ewald_beta=3.2,
        cutoff=0.9,
        vdw_modifier="potential-switch" if switch else "none",
        rvdw_switch=switch or 0,
    )
    near, far = physics.reference(system, settings), physics.reference_reciprocal(system, settings)
    assert near.lj + near.coulomb + far.energy == pytest.approx(energy, abs=1e-5 * far.energy)
    assert np.linalg.norm(near.forces + far.forces - forces) < 1e-6 * np.linalg.norm(forces)
    assert list(system.groups) == ["Water"]
    assert len(system.rigid_waters) == modeller.topology.getNumResidues()
    assert system.bonded_terms == ()


def charged_spheres(mm):
    rng = np.random.default_rng(2)
    system, force = mm.System(), mm.NonbondedForce()
    for _ in range(125):
        system.addParticle(20)
        force.addParticle(rng.normal(0, 0.5), rng.uniform(0.2, 0.35), rng.uniform(0.1, 1))
    system.addForce(force)
    return (
        system,
        force,
        np.indices((5, 5, 5)).reshape(3, -1).T * 0.42 + rng.normal(0, 0.03, (125, 3)),
    )


def test_reaction_field_differs_from_openmm_by_the_self_term_alone(mm):
    theirs, force, positions = charged_spheres(mm)
    force.setNonbondedMethod(force.CutoffNonPeriodic)
    force.setReactionFieldDielectric(50)
    energy, forces = evaluate(mm, theirs, positions)
    system = oclnb.System.from_openmm(theirs, mm.unit.Quantity(positions * 10, mm.unit.angstrom))
    settings = oclnb.Settings(epsilon_rf=50, vdw_modifier="none")
    result = physics.reference(system, settings)
    own = -settings.coulomb_factor * settings.c_rf / 2 * np.square(system.charges).sum()
    assert system.box is None
    assert result.lj + result.coulomb - own == pytest.approx(energy, rel=1e-9)
    assert result.forces == pytest.approx(forces, rel=1e-8, abs=1e-6)


def test_what_is_left_out_is_named_and_what_would_mislead_is_refused(mm):
    theirs, force, positions = charged_spheres(mm)
    force.addException(0, 1, 0.1, 0.3, 0.2)
    system = oclnb.System.from_openmm(theirs, positions)
    assert (system.bonded_terms, system.exclusions.tolist()) == (("1-4 pairs",), [[0, 1]])
    assert system.pairs.charge_products(system.charges) == pytest.approx([0.1])
    assert system.pairs.c12 == pytest.approx([4 * 0.2 * 0.3**12])
    with pytest.raises(oclnb.InputError, match=r"shape \(125, 3\)"):
        oclnb.System.from_openmm(theirs, positions[1:])
    force.addGlobalParameter("lambda", 0)
    force.addParticleParameterOffset("lambda", 0, 1, 0, 0)
    with pytest.raises(oclnb.UnsupportedError, match="free-energy"):
        oclnb.System.from_openmm(theirs, positions)
    theirs.addForce(mm.CustomNonbondedForce("r"))
    with pytest.raises(oclnb.UnsupportedError, match="CustomNonbondedForce"):
        oclnb.System.from_openmm(theirs, positions)
