"""Systems from arrays and from the builders, and settings from keywords."""

import pickle

import numpy as np
import pytest

import oclnb
from oclnb import Settings, System
from oclnb.physics import reference, salt_water
from oclnb.physics.neighbours import pairs_within

GRAMS_PER_CM3 = 1.66053907e-3  # for 1 u/nm³
TWO = [[0, 0, 0], [0.3, 0, 0]]


@pytest.mark.parametrize(
    ("build", "count", "density", "first_shell", "energy"),
    [
        (oclnb.water, 300, 0.998, 0.28, (-46, -36)),  # SPC: −42 kJ/mol for each molecule
        (oclnb.water, 2500, 0.998, 0.28, (-46, -36)),
        (oclnb.argon, 500, 1.393, 0.37, (-5.6, -4.2)),
    ],
)
def test_liquids_are_dense_bound_and_not_lattices(build, count, density, first_shell, energy):
    system = build(count)
    assert system.masses.sum() / system.volume * GRAMS_PER_CM3 == pytest.approx(density, abs=1e-3)
    centres = system.positions[system.masses > 2]
    r = np.concatenate([pairs.distances for pairs in pairs_within(centres, system.box, 1.0)])
    counts, edges = np.histogram(r, np.arange(0, 1.001, 0.02))
    g = counts / (count**2 / 2 / system.volume * 4 / 3 * np.pi * np.diff(edges**3))
    assert r.min() > 0.8 * first_shell
    assert edges[g.argmax()] + 0.01 == pytest.approx(first_shell, abs=0.02)
    assert np.abs(g[-8:] - 1).max() < 0.25  # a lattice keeps its peaks and gaps
    result = reference(system)
    assert energy[0] < (result.lj + result.coulomb) / count < energy[1]


@pytest.mark.parametrize("count", [1, 2, 7, 64])
def test_water_of_any_size_is_whole_and_repeatable(count):
    water = oclnb.water(count)
    atoms = water.positions.reshape(count, 3, 3)
    assert np.linalg.norm(atoms[:, 1:] - atoms[:, :1], axis=2) == pytest.approx(0.1)
    assert np.array_equal(water.positions, oclnb.water(count).positions)
    assert not np.array_equal(water.positions, oclnb.water(count, seed=1).positions)


def test_salt_water_is_neutral_at_the_molarity_asked_for():
    system = salt_water(554, molarity=1.0)
    assert (len(system.groups["NA"]), len(system.groups["CL"])) == (10, 10)
    assert system.charges.sum() == pytest.approx(0, abs=1e-9)


def test_systems_are_immutable_and_pickle():
    positions = np.array(TWO, float)
    system = System.from_arrays(positions, charges=[1, -1], exclusions=[(1, 0), (0, 1), (1, 1)])
    positions[1, 0] = 9
    assert system.exclusions.tolist() == [[0, 1]]
    with pytest.raises(ValueError, match="read-only"):
        system.positions[0, 0] = 1
    again, settings = pickle.loads(pickle.dumps((system, Settings(cutoff=0.9))))
    assert (again.positions.tolist(), settings) == (TWO, Settings(cutoff=0.9))


@pytest.mark.parametrize(("rule", "sigma"), [("lorentz-berthelot", 0.25), ("geometric", 0.2)])
def test_combination_rules(rule, sigma):
    system = System.from_arrays(TWO, sigma=[0.1, 0.4], epsilon=[1, 4], rule=rule)
    assert (system.c6[0, 1], system.c12[0, 1]) == pytest.approx((8 * sigma**6, 8 * sigma**12))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: System.from_arrays([[0, np.nan, 0]]), r"positions\[0, 1\] is nan"),
        (lambda: System.from_arrays([[0, 0]]), r"shape \(n, 3\)"),
        (lambda: System.from_arrays([]), "number of atoms"),
        (lambda: System.from_arrays(TWO, charges=[1]), "charges must have shape"),
        (lambda: System.from_arrays(TWO, exclusions=[(0, 2)]), "index 2"),
        (lambda: System.from_arrays(TWO, exclusion=[]), "Did you mean exclusions"),
        (lambda: System.from_arrays(TWO, box=[1, 0, 1]), "must be positive"),
        (lambda: System.from_arrays(TWO, box=np.ones((3, 3))), "a along x"),
        (lambda: oclnb.water(10**9), "between 1 and"),
        (lambda: oclnb.argon(2.5), "whole number"),
        (lambda: reference(oclnb.water(50)), "more than half the box"),
        (lambda: reference(System.from_arrays(TWO), Settings(coulombtype="pme")), "periodic box"),
        (lambda: Settings(rcolomb=1), "Did you mean rcoulomb"),
        (lambda: Settings(cutoff=-1), "must be positive"),
        (lambda: Settings(cutoff=np.nan), "finite"),
        (lambda: Settings(rvdw=0.9), "twin cut-offs need Ewald"),
        (lambda: Settings(vdwtype="pme", vdw_modifier="force-switch"), "LJ-Ewald cannot"),
        (lambda: Settings(vdw_modifier="force-switch", rvdw_switch=1), "less than rvdw"),
    ],
)
def test_bad_input_is_named(make, words):
    with pytest.raises(oclnb.InputError, match=words):
        make()
