"""GROMACS's double-precision results and NIST's tables."""

import numpy as np
import pytest

from oclnb import Nonbonded
from tests.support.cases import CASE_NAMES, load_case
from tests.support.nist import NIST_NAMES, load_nist


@pytest.mark.parametrize("name", CASE_NAMES)
def test_gromacs(on_device, kernel, reference_data, name):
    case = load_case(reference_data, name)
    nonbonded = Nonbonded(on_device, case.system, case.settings, kernel=kernel, terms=())
    case.check(nonbonded.compute(), 1e-5)


@pytest.mark.parametrize("name", [name for name in CASE_NAMES if "/pme" in name or "twin" in name])
def test_gromacs_with_tabulated_ewald(on_device, reference_data, name, monkeypatch):
    monkeypatch.setenv("GMX_GPU_NB_TAB_EWALD", "1")
    case = load_case(reference_data, name)
    result = Nonbonded(on_device, case.system, case.settings, terms=()).compute()
    assert "tabulated" in result.flavour.coulomb
    case.check(result, 1e-5)


@pytest.mark.parametrize("name", NIST_NAMES)
def test_nist(on_device, kernel, reference_data, name):
    case = load_nist(reference_data, name)
    nonbonded = Nonbonded(on_device, case.system, case.settings, kernel=kernel)
    result = nonbonded.compute(reciprocal=case.waves or False)
    case.check(1e-5, lj=result.lj, tail=result.tail.energy)
    if case.waves:
        case.check(1e-5, coulomb=result.coulomb, reciprocal=result.reciprocal.energy)
    else:
        case.check(1e-5, virial_trace=np.trace(result.short_range.virial))
