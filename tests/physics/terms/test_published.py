"""The reference against GROMACS's and NIST's numbers, and against the Madelung constant."""

import numpy as np
import pytest

import oclnb
from oclnb.physics import reference, reference_reciprocal, tail_correction, wave_vectors
from oclnb.physics.settings import COULOMB_CONSTANT
from oclnb.physics.terms.short_range import self_energies
from tests.support.cases import CASE_NAMES, case_entries, load_case
from tests.support.nist import NIST_NAMES, load_nist


def test_no_case_is_left_out(reference_data):
    assert sorted(CASE_NAMES) == sorted(case_entries(reference_data))


@pytest.mark.slow
@pytest.mark.parametrize("name", CASE_NAMES)
def test_gromacs_case(reference_data, name):
    case = load_case(reference_data, name)
    errors = case.errors(reference(case.system, case.settings))
    assert max(errors["lj"], errors["coulomb"]) < 1e-9
    assert max(errors["forces"], errors["virial"]) < 1e-6  # the forces are stored as float32


@pytest.mark.parametrize("name", NIST_NAMES[:4])
def test_nist_lennard_jones(reference_data, name):
    case = load_nist(reference_data, name)
    result = reference(case.system, case.settings)
    tail = tail_correction(case.system, case.settings)
    case.check(lj=result.lj, tail=tail.energy, virial_trace=np.trace(result.virial))


@pytest.mark.parametrize("name", NIST_NAMES[4:])
def test_nist_water_term_by_term(reference_data, name):
    case = load_nist(reference_data, name)
    system, settings = case.system, case.settings
    result = reference(system, settings)
    own = self_energies(system, settings)[1].sum()
    molecules = [
        oclnb.System.from_arrays(
            system.positions[k : k + 3],
            charges=system.charges[:3],
            box=system.box,
            exclusions=system.exclusions[:3],
        )
        for k in range(0, system.n_atoms, 3)
    ]
    intra = sum(reference(molecule, settings).coulomb for molecule in molecules) - own
    found = {
        "lj": result.lj,
        "tail": tail_correction(system, settings).energy,
        "real": result.coulomb - own - intra,
        "self": own,
        "intra": intra,
        "coulomb": result.coulomb,
        "reciprocal": reference_reciprocal(system, settings, case.waves).energy,
    }
    assert found.keys() == case.terms.keys()
    for term, value in found.items():
        expected, rounding = case.terms[term]
        assert abs(value - expected) <= rounding, term


def test_rock_salt_gives_the_madelung_constant():
    crystal = oclnb.salt(4)
    settings = oclnb.Settings(
        coulombtype="ewald", cutoff=1.1, ewald_rtol=1e-9, coulomb_modifier="none"
    )
    waves = wave_vectors(crystal.box, settings, tolerance=1e-9)
    energy = reference(crystal, settings).coulomb
    energy += reference_reciprocal(crystal, settings, waves).energy
    madelung = -energy / (crystal.n_atoms / 2) * 0.282 / COULOMB_CONSTANT
    assert madelung == pytest.approx(1.747565, abs=5e-7)
