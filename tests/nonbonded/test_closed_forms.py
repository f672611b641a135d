"""Answers that a pencil gives."""

import math

import numpy as np
import pytest

import oclnb
from oclnb import Nonbonded, Settings, System

F = 138.93545764438
SIGMA, EPSILON = 0.3, 0.8


def two_atoms(r, *, box=3.0, **fields):
    fields = {"charges": [0.5, -0.4], "sigma": SIGMA, "epsilon": EPSILON, **fields}
    return System.from_arrays([[0.1, 0.2, 0.3], [0.1 + r, 0.2, 0.3]], box=box, **fields)


def lennard_jones(r):
    return 4 * EPSILON * ((SIGMA / r) ** 12 - (SIGMA / r) ** 6)


def test_two_atoms_in_a_reaction_field(on_device, kernel):
    r = 0.4
    result = Nonbonded(on_device, two_atoms(r), kernel=kernel).compute()
    assert result.lj == pytest.approx(lennard_jones(r) - lennard_jones(1), rel=1e-5)
    pair, own = -0.2 * (1 / r + r**2 / 2 - 1.5), -0.75 * (0.25 + 0.16)
    assert result.coulomb == pytest.approx(F * (pair + own), rel=1e-6)
    push = 24 * EPSILON * (2 * SIGMA**12 / r**13 - SIGMA**6 / r**7) - 0.2 * F * (r**-2 - r)
    assert result.forces == pytest.approx(np.array([[-push, 0, 0], [push, 0, 0]]), abs=1e-3)
    assert result.virial == pytest.approx(np.diag([-r * push / 2, 0, 0]), abs=1e-3)


def test_there_is_no_force_at_the_bottom_of_the_well(on_device, kernel):
    system = two_atoms(2 ** (1 / 6) * SIGMA, charges=0)
    result = Nonbonded(on_device, system, Settings(vdw_modifier="none"), kernel=kernel).compute()
    assert result.lj == pytest.approx(-EPSILON, rel=1e-6)
    assert result.coulomb == 0
    assert np.abs(result.forces).max() < 1e-4


@pytest.mark.parametrize("r", [0.0, 0.1, 0.9])
def test_an_excluded_pair_keeps_only_its_ewald_correction(on_device, kernel, r):
    settings = Settings(coulombtype="ewald")
    system, beta = two_atoms(r, exclusions=[[0, 1]]), settings.beta
    result = Nonbonded(on_device, system, settings, kernel=kernel).compute()
    smooth = math.erf(beta * r) / r if r else 2 * beta / math.sqrt(math.pi)
    assert result.lj == 0
    expected = F * (0.2 * smooth - 0.41 * beta / math.sqrt(math.pi))
    assert result.coulomb == pytest.approx(expected, abs=2e-5 * F * 0.2)


def test_a_pair_meets_across_the_edge_of_the_box(on_device, kernel):
    result = Nonbonded(on_device, two_atoms(2.6), kernel=kernel).compute()
    assert result.lj == pytest.approx(lennard_jones(0.4) - lennard_jones(1), rel=1e-5)
    assert result.forces[0, 0] < 0 < result.forces[1, 0]


def test_a_pair_exactly_half_a_box_apart_is_outside_a_cutoff_of_half_the_box(on_device, kernel):
    settings = Settings(vdw_modifier="none")
    result = Nonbonded(on_device, two_atoms(1.0, box=2.0), settings, kernel=kernel).compute()
    assert result.lj == 0
    assert not result.forces.any()


def test_one_atom_has_only_its_self_energy(on_device, kernel):
    system = System.from_arrays([[0, 0, 0]], charges=1.0, sigma=SIGMA, epsilon=EPSILON)
    result = Nonbonded(on_device, system, kernel=kernel).compute()
    assert (result.lj, result.coulomb) == (0, pytest.approx(-0.75 * F))


def test_rock_salt_gives_the_madelung_constant(on_device, kernel):
    salt = oclnb.salt(4, lattice_constant=0.564)
    settings = Settings(coulombtype="ewald", coulomb_modifier="none", cutoff=1.1, ewald_rtol=1e-7)
    result = Nonbonded(on_device, salt, settings, kernel=kernel).compute(reciprocal=True)
    per_pair = (result.coulomb + result.reciprocal.energy) / (salt.n_atoms / 2)
    assert -per_pair * 0.282 / F == pytest.approx(1.747565, rel=2e-6)
