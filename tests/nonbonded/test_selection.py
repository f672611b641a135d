"""Every nonbonded row of md.log, and the total force, against GROMACS in double precision."""

import numpy as np
import pytest

import oclnb
from oclnb import LJPME, PME, Nonbonded, Settings, all_terms
from tests.support.gromacs import FAMILIES, peptide_in_water

_MESH = "coulombtype = PME, fourier-nx = {}, fourier-ny = {}, fourier-nz = {}, pme-order = {}"
CASES = [
    *((family, options) for family, (*_, options) in FAMILIES.items()),
    ("gromos", "coulombtype = PME, vdwtype = PME, DispCorr = Ener, epsilon-r = 2"),
    ("amber", "coulombtype = PME, fourierspacing = 0.4"),
    ("charmm", "coulombtype = PME, vdwtype = PME, pme-order = 5, fourierspacing = 0.3"),
    ("amber", _MESH.format(17, 22, 39, 3)),
    ("charmm", _MESH.format(10, 11, 13, 6)),
    ("opls", "coulombtype = Ewald, fourier-nx = 6, fourier-ny = 7, fourier-nz = 8"),
]


@pytest.mark.parametrize(("family", "options"), CASES)
def test_each_row_and_the_total_force_match_gromacs(rt, tmp_path, family, options):
    system, settings, rows, forces = peptide_in_water(family, tmp_path).nonbonded(options)
    terms = all_terms(system, settings)
    result = Nonbonded(rt, system, settings).compute()
    assert result.terms == pytest.approx(rows, rel=2e-5)
    assert np.linalg.norm(result.forces - forces) < 1e-5 * np.linalg.norm(forces)
    for term in terms:
        for row, energy in term.reference(system, settings).energies.items():
            assert energy == pytest.approx(rows[row], rel=2e-7)
    assert not [name for name in result.left_out if "reciprocal" in name]


def test_the_grid_is_fixed_when_the_terms_are_chosen():
    settings = Settings(coulombtype="pme", vdwtype="pme", cutoff=0.8, pme_order=5)
    grid = (16, 16, 16)
    assert all_terms(oclnb.water(216), settings) == [PME(grid, 5), LJPME(grid, 5)]
    assert all_terms(oclnb.water(216), Settings(cutoff=0.8)) == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"coulombtype": "P3M-AD"}, "P3M-AD"),
        ({"vdwtype": "pme", "lj_pme_comb_rule": "lb"}, "lj-pme-comb-rule"),
        ({"pme_order": 2}, "pme-order must be between 3 and 12"),
        ({"pme_order": 13}, "pme-order must be between 3 and 12"),
        ({"fourier_ny": 5}, "fourier-ny, with pme-order 4, must be between 6"),
        ({"fourierspacing": 0}, "must all be set"),
        ({"fourierspacing": 1e-300}, "limit"),
        ({"fourierspacing": 0.002}, "limit"),
    ],
)
def test_what_cannot_be_summed_as_gromacs_does_is_refused_by_name(options, words):
    settings = Settings(**{"coulombtype": "pme", "cutoff": 0.8, **options})
    with pytest.raises(oclnb.InputError, match=words):
        all_terms(oclnb.water(216), settings)
