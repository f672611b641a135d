"""Every nonbonded row of md.log, and the total force, against GROMACS in double precision."""

import pickle

import numpy as np
import pytest

import oclnb
from oclnb import LJPME, PME, Dynamics, Nonbonded, Settings, all_terms, physics
from oclnb.nonbonded import Calculation, Tail
from tests.support.gromacs import FAMILIES, peptide_in_water

_MESH = "coulombtype = PME, fourier-nx = {}, fourier-ny = {}, fourier-nz = {}, pme-order = {}"
_LORENTZ_BERTHELOT = "vdwtype = PME, lj-pme-comb-rule = Lorentz-Berthelot"
CASES = [
    *((family, options) for family, (*_, options) in FAMILIES.items()),
    ("gromos", "coulombtype = PME, vdwtype = PME, DispCorr = Ener, epsilon-r = 2"),
    ("amber", "coulombtype = PME, fourierspacing = 0.4"),
    ("charmm", "coulombtype = PME, vdwtype = PME, pme-order = 5, fourierspacing = 0.3"),
    ("amber", _MESH.format(17, 22, 39, 3)),
    ("charmm", _MESH.format(10, 11, 13, 6)),
    ("opls", "coulombtype = Ewald, fourier-nx = 6, fourier-ny = 7, fourier-nz = 8"),
    ("amber", "coulombtype = PME, ewald-geometry = 3dc, epsilon-r = 2"),
    ("opls", "coulombtype = Ewald, fourierspacing = 0.4, ewald-geometry = 3dc"),
    ("charmm", f"coulombtype = PME, {_LORENTZ_BERTHELOT}, DispCorr = EnerPres"),
]


@pytest.mark.slow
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
        ({"epsilon_surface": 80}, "epsilon-surface = 80"),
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


WATER, FULL = oclnb.water(216), Settings(coulombtype="pme", cutoff=0.8, dispcorr="enerpres")


def assert_near(found, expected):
    assert np.linalg.norm(found - expected) < 1e-5 * np.linalg.norm(expected)


def test_the_sums_are_the_whole_and_no_terms_give_the_short_range(rt):
    near, far = oclnb.reference(WATER, FULL), physics.reference_pme(WATER, FULL)
    tail = physics.tail_correction(WATER, FULL)
    result = Nonbonded(rt, WATER, FULL).compute()
    assert result.total == pytest.approx(near.lj + near.coulomb + far.energy + tail.energy, 1e-5)
    assert_near(result.forces, near.forces + far.forces)
    assert_near(result.virial, near.virial + far.virial + tail.virial)
    assert result.left_out == ()
    for part in (result.short_range, Nonbonded(rt, WATER, FULL, terms=()).compute()):
        assert part.terms == pytest.approx({"LJ (SR)": near.lj, "Coulomb (SR)": near.coulomb}, 1e-5)
        assert_near(part.forces, near.forces)
        assert_near(part.virial, near.virial)
        assert part.left_out == ("reciprocal Coulomb sum", "tail correction")


def test_terms_that_are_given_keep_the_tail(rt):
    assert Calculation.of(rt, WATER, FULL, terms=[PME(20)]).terms == (PME(20, 4), Tail())
    assert all_terms(WATER, Settings(cutoff=0.8, dispcorr="ener")) == [Tail()]


def test_the_exact_sum_takes_the_place_of_pme(rt):
    exact = physics.reference_reciprocal(WATER, FULL)
    usual = Nonbonded(rt, WATER, FULL)
    for result in (
        usual.compute(reciprocal=True),
        Nonbonded(rt, WATER, FULL, reciprocal=True).compute(),
    ):
        assert list(result.contributions) == ["reciprocal sum"]
        assert result.terms["Coul. recip."] == pytest.approx(exact.energy, rel=1e-5)
    assert list(usual.compute().contributions) == ["PME"]


def test_dynamics_has_every_term(rt):
    dynamics = Dynamics(rt, WATER, FULL)
    dynamics.run(5)
    result = Nonbonded(rt, dynamics.state(), FULL).compute()
    assert dynamics.energies == pytest.approx(result.terms, rel=1e-5)
    assert dynamics.latest.potential == pytest.approx(result.total, rel=1e-5)
    assert_near(dynamics.forces, result.forces)


@pytest.mark.slow
def test_compare_checks_every_term(rt):
    result = Nonbonded(rt, WATER, FULL).compute()
    assert "Coul. recip. forces" in physics.compare(result, WATER, FULL).errors
    for forces in (result.forces, result.short_range.forces):
        physics.compare(forces, WATER, FULL).check()
    assert (
        physics.compare(2 * result.short_range.forces, WATER, FULL).cause == "pairs counted twice"
    )
    far = result.reciprocal.forces
    assert not physics.compare(result.forces + 0.01 * far, WATER, FULL)
    result.contributions["PME"] = result.contributions["PME"]._replace(forces=1.01 * far)
    assert physics.compare(result, WATER, FULL).cause == "PME"


def test_a_term_that_cannot_be_computed_leaves_the_other_rows_and_no_sums(rt):
    settings = FULL.replace(ewald_method="p3m-ad")
    nonbonded = Nonbonded.of(rt, Calculation.of(rt, WATER, settings))
    result = nonbonded.compute()
    assert list(result.terms) == ["LJ (SR)", "Coulomb (SR)", "Disper. corr."]
    assert "P3M-AD" in result._repr_html_() and "Sum" not in result._repr_html_()
    for name in ("total", "forces", "virial"):
        with pytest.raises(oclnb.UnsupportedError, match="P3M-AD"):
            getattr(result, name)
    with pytest.raises(oclnb.UnsupportedError, match="P3M-AD"):
        Dynamics(rt, WATER, settings)
    assert np.isfinite(nonbonded.compute(reciprocal=True).total)


def test_further_terms_are_timed_apart(rt):
    assert {"kernel", "terms", "full_step"} <= Nonbonded(rt, WATER, FULL).time(1).samples.keys()
    assert "terms" not in Nonbonded(rt, WATER, FULL, terms=()).time(1).samples


@pytest.mark.parametrize("change", [{"fourierspacing": 0.2}, {"pme_order": 5}, {"fourier_ny": 9}])
def test_settings_show_their_mesh(change):
    other = FULL.replace(**change)
    assert other != FULL and eval(repr(other)) == other
    assert other._repr_html_() != FULL._repr_html_()


def test_a_calculation_is_a_value(rt):
    made = Calculation.of(rt, WATER, FULL)
    assert (
        len({made, Calculation.of(rt, oclnb.water(216), FULL), pickle.loads(pickle.dumps(made))})
        == 1
    )
    assert made.on(rt) == made
    for other in (
        Calculation.of(rt, WATER.with_positions(WATER.positions + 1e-9), FULL),
        Calculation.of(rt, WATER, FULL.replace(pme_order=5)),
        Calculation.of(rt, WATER, FULL, terms=[PME(20)]),
        Calculation.of(rt, WATER, FULL, defines={"CLUSTER": 4}),
        made.short_range(),
    ):
        assert other != made


@pytest.mark.parametrize("exact", [False, True])
def test_rounding_is_no_fault_in_a_crystal_whose_forces_cancel(rt, exact):
    salt, settings = oclnb.salt(4), Settings(coulombtype="pme", cutoff=0.9)
    physics.compare(
        Nonbonded(rt, salt, settings, reciprocal=exact).compute(), salt, settings
    ).check()
