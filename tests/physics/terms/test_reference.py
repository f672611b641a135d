"""Pencil-and-paper answers, gradients and symmetries of the float64 reference."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings as hypothesis_settings, strategies as st

import oclnb
from oclnb import Settings, System, physics
from oclnb.physics import pair_potential, reference
from oclnb.physics.box import longest_cutoff
from oclnb.physics.neighbours import pairs_within
from oclnb.physics.terms.potentials import smooth_coulomb
from oclnb.physics.virtual_sites import Site, order_sites

F = 138.93545764438
PLAIN = Settings(coulombtype="cut-off", coulomb_modifier="none", vdw_modifier="none")
COULOMB = [
    {"coulombtype": "cut-off"},
    {"coulombtype": "reaction-field", "epsilon_r": 2, "epsilon_rf": 62},
    {"coulombtype": "ewald"},
    {"coulombtype": "ewald", "rvdw": 0.6, "coulomb_modifier": "none"},
]
VDW = [
    {},
    {"vdw_modifier": "none"},
    {"vdw_modifier": "force-switch", "rvdw_switch": 0.4},
    {"vdw_modifier": "potential-switch", "rvdw_switch": 0.4},
    {"vdwtype": "ewald"},
    {"vdwtype": "ewald", "lj_pme_comb_rule": "lb"},
]


def pair(r, **fields):
    return System.from_arrays([[0, 0, 0], [r, 0, 0]], **fields)


@pytest.fixture(scope="module")
def mixture():
    """Random charges and sizes in a skewed box, with exclusions and every kind of site."""
    rng = np.random.default_rng(5)
    box = np.array([[1.7, 0, 0], [0.5, 1.6, 0], [-0.6, 0.4, 1.6]])
    grid = np.indices((4, 4, 4)).reshape(3, -1).T
    sites = [
        Site("2fd", 63, (0, 1), (0.15,)),
        Site("3fd", 62, (4, 5, 9), (0.4, 0.2)),
        Site("3fad", 61, (16, 17, 21), (100, 0.2)),
        Site("3out", 60, (32, 33, 36), (0.3, 0.3, 1.0)),
        Site("4fdn", 59, (2, 3, 6, 18), (0.9, 1.1, 0.2)),
        Site("linear", 58, (63, 20), (0.5,)),
    ]
    return System.from_arrays(
        grid / 4 @ box + rng.normal(0, 0.02, (64, 3)),
        charges=rng.normal(0, 0.4, 64),
        sigma=rng.choice([0.25, 0.3, 0.33], 64),
        epsilon=rng.choice([0.2, 0.6], 64) * (np.arange(64) < 58),
        box=box,
        exclusions=[(k, k + 1) for k in range(0, 60, 2)],
        virtual_sites=order_sites(sites),
    )


def test_lennard_jones_has_its_minimum_of_minus_epsilon_without_force():
    result = reference(pair(2 ** (1 / 6) * 0.3, sigma=0.3, epsilon=0.7), PLAIN)
    assert result.lj == pytest.approx(-0.7, rel=1e-13)
    assert np.abs(result.forces).max() < 1e-12


def test_opposite_charges_attract_through_the_boundary():
    result = reference(pair(2.5, charges=[1, -1], box=3.0), PLAIN)
    assert result.coulomb == pytest.approx(-F / 0.5)
    assert result.forces[0] == pytest.approx([-F / 0.25, 0, 0])
    assert result.virial == pytest.approx(np.diag([F, 0, 0]))


@pytest.mark.parametrize("excluded", [False, True])
def test_reaction_field_keeps_excluded_pairs_self_terms_and_permittivity(excluded):
    system = pair(0.4, charges=[0.5, -0.3], exclusions=[(0, 1)] * excluded)
    k = (62 - 2) / (2 * 62 + 2)
    v = (not excluded) / 0.4 + k * 0.16 - (1 + k)
    expected = F / 2 * (-0.15 * v - (1 + k) / 2 * 0.34)
    assert reference(system, Settings(epsilon_r=2, epsilon_rf=62)).coulomb == pytest.approx(
        expected
    )


def test_an_excluded_pair_in_one_place_cancels_its_ewald_self_energy():
    system = pair(0.0, charges=[1, -1], box=3.0, exclusions=[(0, 1)])
    result = reference(system, Settings(coulombtype="ewald"))
    assert result.coulomb == pytest.approx(0, abs=1e-12)
    assert not result.forces.any()


def test_splitting_parameters():
    settings = Settings(coulombtype="pme", vdwtype="pme", cutoff=1.1)
    assert (settings.beta, settings.lj_beta) == pytest.approx((2.8394666130, 3.0463190418), 1e-9)


@pytest.mark.parametrize("modifier", ["force-switch", "potential-switch"])
def test_switches_end_smoothly(modifier):
    settings = Settings(vdw_modifier=modifier, rvdw_switch=0.8)
    switched = pair_potential([0.5, 1 - 1e-6], settings, c6=1, c12=0.1)
    assert switched.f_lj[0] == pytest.approx(pair_potential(0.5, PLAIN, c6=1, c12=0.1).f_lj)
    assert max(abs(switched.v_lj[1]), abs(switched.f_lj[1])) < 1e-8


def check_derivatives(evaluate, energy, system):
    """Forces against a move of all atoms, and the virial against a strain of the box."""
    rng, h, result = np.random.default_rng(0), 1e-7, evaluate(system)
    move = rng.normal(size=system.positions.shape)
    up, down = (energy(system.with_positions(system.positions + s * move)) for s in (h, -h))
    assert -np.vdot(result.forces, move) == pytest.approx((up - down) / (2 * h), rel=1e-6)
    strain = np.tril(rng.normal(size=(3, 3)))
    up, down = (
        energy(system.replace(positions=system.positions @ m, box=system.box @ m))
        for m in (np.eye(3) + h * strain, np.eye(3) - h * strain)
    )
    assert 2 * np.vdot(result.virial, strain) == pytest.approx((up - down) / (2 * h), rel=1e-6)
    assert np.abs(result.forces.sum(axis=0)).max() < 1e-8


@pytest.mark.parametrize(("coulomb", "vdw"), list(itertools.product(COULOMB, VDW)), ids=str)
def test_forces_and_virial_are_derivatives_of_the_energy(mixture, coulomb, vdw):
    settings = Settings(cutoff=0.75, **coulomb, **vdw)

    def energy(system):
        result = reference(system, settings)
        return result.lj + result.coulomb

    check_derivatives(lambda system: reference(system, settings), energy, mixture)


def test_reciprocal_forces_and_virial_are_derivatives_too(mixture):
    def evaluate(system):
        settings = Settings(coulombtype="ewald", cutoff=0.75)
        return physics.reference_reciprocal(
            system, settings, physics.wave_vectors(system.box, settings, max_n2=30)
        )

    check_derivatives(evaluate, lambda system: evaluate(system).energy, mixture)


def test_the_ewald_total_of_a_charged_box_does_not_depend_on_the_splitting(mixture):
    def total(beta):
        settings = PLAIN.replace(coulombtype="ewald", cutoff=0.79, ewald_beta=beta)
        waves = physics.wave_vectors(mixture.box, settings, tolerance=1e-10)
        reciprocal = physics.reference_reciprocal(mixture, settings, waves)
        return reference(mixture, settings).coulomb + reciprocal.energy

    assert abs(mixture.charges.sum()) > 0.4
    assert total(5.5) == pytest.approx(total(6.5), rel=1e-7)


def test_a_direct_sum_that_is_too_large_or_meaningless_is_refused():
    with pytest.raises(oclnb.InputError, match="the limit is 2,000,000"):
        physics.wave_vectors(100.0, Settings(coulombtype="ewald"))
    with pytest.raises(oclnb.InputError, match="only Ewald"):
        physics.wave_vectors(3.0, Settings())


def test_tail_correction_of_a_pure_fluid():
    argon, (sigma, epsilon) = oclnb.argon(200), (0.3405, 0.996)
    strength, x = math.pi * 200 * 21.0 * epsilon * sigma**3, sigma / 1.0
    tail = physics.tail_correction(argon, PLAIN.replace(dispcorr="allenerpres"))
    assert tail.energy == pytest.approx(8 / 3 * strength * (x**9 / 3 - x**3))
    pressure = 16 / 3 * strength * (2 / 3 * x**9 - x**3) / argon.volume
    assert tail.pressure == pytest.approx(pressure * 16.6053907)
    dispersion = physics.tail_correction(argon, PLAIN.replace(dispcorr="ener"))
    assert (dispersion.energy, dispersion.pressure) == pytest.approx((-8 / 3 * strength * x**3, 0))
    assert physics.tail_correction(argon, PLAIN).energy == 0
    with pytest.raises(oclnb.InputError, match="needs a periodic box"):
        physics.tail_correction(argon.replace(box=None), PLAIN.replace(dispcorr="ener"))


def test_energies_by_atom_and_by_group():
    system, settings = oclnb.salt_water(150, molarity=2), Settings(cutoff=0.8)
    whole, split = reference(system, settings), physics.group_energies(system, settings)
    assert split.names == ("Water", "Ions")
    assert np.sum(list(split.pairs().values()), axis=0) == pytest.approx([whole.lj, whole.coulomb])
    ions = system.groups["Ions"]
    alone = System(
        system.positions[ions], system.charges[ions], system.types[ions], system.c6, system.c12,
        box=system.box,
    )  # fmt: skip
    assert split["Ions", "Ions"].coulomb == pytest.approx(reference(alone, settings).coulomb)
    assert whole.atom_lj[ions].sum() == pytest.approx(
        split["Ions", "Ions"].lj + split["Ions", "Water"].lj / 2
    )


def test_groups_may_not_overlap_and_the_rest_is_named():
    system = oclnb.salt_water(50)
    assert physics.partition(system, ["NA", "CL"])[0] == ("NA", "CL", "rest")
    assert physics.partition(system, {"first": [0]})[1][:2].tolist() == [0, 1]
    with pytest.raises(oclnb.InputError, match="is in both Ions and NA"):
        physics.partition(system, ["Ions", "NA"])
    with pytest.raises(oclnb.InputError, match="Did you mean Water"):
        physics.partition(system, ["water"])


def test_terms_left_out_are_named():
    system = pair(0.3, bonded_terms=("bonds", "constraints"))
    ewald = Settings(coulombtype="pme", vdwtype="pme")
    assert physics.left_out(system, ewald) == (
        "bonds",
        "reciprocal Coulomb sum",
        "reciprocal LJ sum",
    )
    assert physics.left_out(system, ewald, reciprocal=True) == ("bonds", "reciprocal LJ sum")


def test_overlap_is_an_error_not_a_nan():
    with pytest.raises(physics.OverlapError, match="atom 0 and atom 1 overlap"):
        reference(pair(3.0, charges=1.0, box=3.0))


def test_copies_of_the_box_and_images_of_atoms_change_nothing(mixture):
    settings = Settings(cutoff=0.75)
    one = reference(mixture, settings)
    jumps = np.random.default_rng(0).integers(-4, 5, (64, 3)) @ mixture.box
    many = reference(mixture.with_positions(mixture.positions + jumps).replicate(2, 1, 3), settings)
    assert (many.lj, many.coulomb) == pytest.approx((6 * one.lj, 6 * one.coulomb))
    assert many.forces[-64:] == pytest.approx(one.forces, abs=1e-7)


@hypothesis_settings(max_examples=40)
@given(
    st.lists(st.floats(1, 4), min_size=3, max_size=3),
    st.lists(st.floats(-0.5, 0.5), min_size=3, max_size=3),
    st.sampled_from([0.3, 0.8, 1.0]),
    st.sampled_from([0.1, 1.0]),
)
def test_the_search_finds_what_brute_force_finds(edges, skews, share, spread):
    box = np.diag(edges)
    box[[1, 2, 2], [0, 0, 1]] = np.multiply(skews, [edges[0], edges[0], edges[1]])
    reach = share * longest_cutoff(box)
    points = (np.random.default_rng(0).random((40, 3)) - 0.5) * spread @ box
    shifts = (np.indices((5, 5, 5)).reshape(3, -1).T - 2) @ box
    i, j = np.triu_indices(40, 1)
    every = np.linalg.norm((points[i] - points[j])[:, None] + shifts, axis=2)
    found = [r for pairs in pairs_within(points, box, reach) for r in pairs.distances]
    assert sorted(found) == pytest.approx(np.sort(every[every < reach]))


def test_the_smooth_part_of_coulomb_has_every_digit_of_erf():
    r = np.concatenate([np.random.default_rng(0).uniform(0.005, 4, 20_000), [3, 1e3, 1e30]])
    exact = [math.erf(2 * each) / each for each in r]
    np.testing.assert_allclose(smooth_coulomb(r, 2.0)[0], exact, rtol=1e-15)
