"""The float64 reference of a potential: against OpenMM, Lennard-Jones and closed forms."""

import numpy as np
import pytest

import oclnb
from oclnb import Potential, physics
from tests.support import potentials
from tests.support.potentials import LORENTZ_BERTHELOT, MODIFIERS, settings
from tests.support.published_potentials import FORMULAS, OVERFLOWING, published

SYSTEM = potentials.mixture()
VARIED = potentials.varied(SYSTEM)


def two_atoms(r, potential, **fields):
    return oclnb.System.from_arrays([[0, 0, 0], [r, 0, 0]], potential=potential, **fields)


@pytest.mark.parametrize("modifier", ["none", "potential-switch"])
@pytest.mark.parametrize("name", VARIED)
def test_the_reference_matches_openmm(name, modifier):
    ours = oclnb.reference(SYSTEM, settings(modifier), potential=VARIED[name])
    theirs = potentials.by_openmm(SYSTEM, settings(modifier), VARIED[name])
    assert ours.lj == pytest.approx(theirs["lj"], rel=1e-10)
    np.testing.assert_allclose(ours.forces, theirs["forces"], rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("name", [*FORMULAS, *OVERFLOWING])
def test_published_potentials_match_openmm(name):
    ours = oclnb.reference(SYSTEM, settings("none"), potential=published(name, SYSTEM))
    theirs = potentials.by_openmm(SYSTEM, settings("none"), published(name, SYSTEM))
    assert ours.lj == pytest.approx(theirs["lj"], rel=1e-10)
    assert np.abs(ours.forces - theirs["forces"]).max() < 1e-9 * np.abs(ours.forces).max()


@pytest.mark.parametrize(
    ("formula", "energy", "force"),
    [
        ("1/(1 + exp(5000*r))", 0, 0),
        ("log(1 + exp(5000*r))", 2500, -5000),
        ("exp(4000*r)/(1 + exp(4000*r)) * r", 0.5, -1),
        ("sinh(4000*r)/cosh(4000*r) * r", 0.5, -1),
        ("(r/100)^200 * (200/r)^200 / 2^200 * r", 0.5, -1),
        ("exp((60*r)^2) * erfc(60*r)", 0.018795888861, 0.037550125),  # From mpmath.
        ("sqrt(max(0, 0.4 - r)) + r", 0.5, -1),
    ],
)
def test_only_the_whole_has_to_fit_in_float64(formula, energy, force):
    potential = Potential(formula)
    found = potential.energy(0.5), potential.force(0.5)
    assert found == pytest.approx((energy, force), rel=1e-6, abs=1e-9)


@pytest.mark.parametrize("modifier", MODIFIERS)
def test_lennard_jones_as_a_formula_is_lennard_jones(modifier):
    expected = oclnb.reference(SYSTEM, settings(modifier))
    forms = Potential(LORENTZ_BERTHELOT), Potential("c12/r^12 - c6/r^6"), Potential.soft_core(1.0)
    for potential in forms:
        found = oclnb.reference(SYSTEM, settings(modifier), potential=potential)
        physics.compare(found, SYSTEM, expected=expected, tolerance=1e-12).check()


def test_morse_has_its_minimum_at_r0():
    morse = Potential.morse(D=2.5, r0=0.4)
    found = oclnb.reference(two_atoms(0.4, morse), settings("none"))
    assert found.lj == pytest.approx(-2.5) and not found.forces.round(12).any()
    assert morse.energy([0.4]) == pytest.approx([-2.5]) and morse.force(0.3) > 0


def test_only_a_finite_core_lets_atoms_overlap():
    lj = {"sigma": 0.3, "epsilon": 1.0}
    soft = oclnb.reference(two_atoms(0, Potential.soft_core(), **lj), settings("none"))
    assert soft.lj == pytest.approx(0.5 * 4 * (16 - 4))
    with pytest.raises(physics.OverlapError):
        oclnb.reference(two_atoms(0, Potential.yukawa()))


def test_a_table_may_be_uneven_and_have_forces_or_a_curve_for_each_pair():
    morse, r = Potential.morse(), np.geomspace(0.2, 1.0, 300)
    probe = np.linspace(0.25, 0.9, 77)
    for force in (None, morse.force(r)):
        table = Potential.from_table(r, morse.energy(r), force)
        np.testing.assert_allclose(table.force(probe), morse.force(probe), rtol=1e-4, atol=1e-3)
    assert table.force(0.05) == pytest.approx(morse.force(0.2))
    depths = np.add.outer([0.0, 1, 2], [0, 1, 2])
    table = Potential.from_table(r, depths[..., None] * morse.energy(r))
    found, expected = (
        oclnb.reference(SYSTEM, settings(), potential=p) for p in (table, morse.replace(D=depths))
    )
    assert found.lj == pytest.approx(expected.lj, rel=1e-7)


def test_a_system_takes_its_potential_along():
    system = SYSTEM.replace(potential=VARIED["many values"])
    once = oclnb.reference(system, settings()).lj
    assert oclnb.reference(system.replicate(2, 1, 1), settings()).lj == pytest.approx(2 * once)
    fewer = SYSTEM.replace(potential=VARIED["per pair"]).replace(types=2 * (SYSTEM.types > 0))
    assert fewer.potential.parameters["B"].tolist() == [[37.0, 36.2], [36.2, 37.5]]


def test_the_tail_correction_is_left_out_by_name():
    system, wanted = SYSTEM.replace(potential=Potential.morse()), settings(dispcorr="ener")
    assert physics.left_out(system, wanted) == ("tail correction",)
    with pytest.raises(oclnb.UnsupportedError, match="not for a Potential"):
        physics.tail_correction(system, wanted)


@pytest.mark.parametrize(
    ("potential", "words"),
    [
        (Potential("a1*a2/r", a=[1, 2]), "a has 2 values, but the system has 203 atoms"),
        (Potential("a1*a2/r", a=[1, 2, 3]), r"a\[system.types\]"),
        (Potential("a/r", a=np.eye(2)), "a is for 2 types, but the system has 3"),
        (Potential("(sigma1 + 2*sigma2)/r"), "swap places"),
        (Potential("sqrt(r - 0.5)"), r"energy of nan .* for atom \d+ and atom \d+ at 0\.[34]"),
        (Potential("c12/c6/r + r"), "energy of nan"),
        (Potential.from_table([0, 0.4, 0.8], [2, 1, 0]), "ends at 0.8 nm, before the cut-off"),
        ("1/r", "expected an oclnb.Potential, not str"),
    ],
)
def test_a_potential_that_does_not_fit_is_refused(potential, words):
    with pytest.raises(oclnb.InputError, match=words):
        oclnb.reference(SYSTEM, settings(), potential=potential)


def test_lj_ewald_is_refused():
    with pytest.raises(oclnb.UnsupportedError, match="LJ-Ewald"):
        oclnb.reference(SYSTEM, settings(vdwtype="ewald"), potential=Potential.morse())
