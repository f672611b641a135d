"""1-4 pairs: by pencil, on the device, and against GROMACS in double precision."""

import pickle

import numpy as np
import pytest

import oclnb
from oclnb import physics
from oclnb.formats import write_gro
from oclnb.nonbonded import Pairs14
from oclnb.nonbonded.pairs14 import FarExclusions
from tests.support.gromacs import FAMILIES, Gromacs, peptide_in_water
from tests.support.mixtures import assert_matches

TOLERANCE = 2e-5  # What every row is held to. Rounding to float32 costs a pair about 1e-6.

CHAIN = """
[ defaults ]
1 {rule} {generate} 0.4 0.7
[ atomtypes ]
A 12.0 0.0 A {a}
B 14.0 0.0 A {b}
C 16.0 0.0 A {c}
[ nonbond_params ]
A C 1 {b}
[ pairtypes ]
B A 1 {a}
A B 1 {c}
{more_types}
[ moleculetype ]
CHAIN 3
[ atoms ]
1 A 1 X C1 1  0.4
2 B 1 X N2 1 -0.3
3 C 1 X O3 1  0.2
4 B 1 X N4 1 -0.5
5 C 1 X O5 1  0.3
6 A 1 X C6 1 -0.1
[ bonds ]
1 2 5
2 3 5
3 4 5
4 5 5
5 6 5
[ pairs ]
{pairs}
[ system ]
chains
[ molecules ]
CHAIN 2
"""
PAIRS = "1 4\n1 4 1\n2 5 1\n3 6 1\n3 5 1\n1 5 1 {b}\n2 6 2 0.9 0.6 -0.8 {a}\n4 6 2"
SIGMA_EPSILON = {"a": "0.30 0.5", "b": "0.25 0.9", "c": "-0.33 0.3"}
C6_C12 = {"a": "2e-3 2e-6", "b": "3e-3 1e-6", "c": "1e-3 4e-6"}


def write_chains(folder, rule=2, generate="yes", pairs=PAIRS, more_types=""):
    """Two chains, of which one is broken over the faces of a slanted box."""
    lj = C6_C12 if rule == 1 else SIGMA_EPSILON
    parts = {"pairs": pairs.format(**lj), "more_types": more_types.format(**lj)}
    (folder / "topol.top").write_text(CHAIN.format(rule=rule, generate=generate, **lj, **parts))
    steps = np.random.default_rng(2).uniform(0.05, 0.14, (2, 6, 3))
    box = np.array([[3, 0, 0], [1, 3, 0], [-1.2, 1.4, 3]])
    positions = (steps.cumsum(axis=1) + np.reshape([-0.3, 1], (2, 1, 1))).reshape(-1, 3)
    wrapped = physics.box.wrap(positions, box)
    write_gro(folder / "conf.gro", oclnb.System.from_arrays(wrapped, box=box))
    return oclnb.load_system(folder / "conf.gro", folder / "topol.top")


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def test_one_pair_by_pencil(on_device):
    pairs = physics.OneFourPairs([[1, 0]], c6=2e-3, c12=3e-6, fudge_qq=0.5)
    system = oclnb.System.from_arrays(
        [[0.1, 0, 0], [3.6, 0, 0]], charges=[0.4, -0.5], box=4, exclusions=[[0, 1]], pairs=pairs
    )
    settings = oclnb.Settings(cutoff=0.4, epsilon_r=2)  # The pair is beyond the cut-off.
    coulomb = 138.93545764438 / 2 * 0.5 * -0.2 / 0.5
    push = (12 * 3e-6 * 2**12 - 6 * 2e-3 * 2**6 + coulomb) / 0.5
    nonbonded = oclnb.Nonbonded(on_device, system, settings, terms=[Pairs14()])
    result = nonbonded.compute()
    for found in (result.contributions["1-4 pairs"], Pairs14().reference(system, settings)):
        expected = {"LJ-14": 3e-6 * 2**12 - 2e-3 * 2**6, "Coulomb-14": coulomb}
        assert found.energies == pytest.approx(expected, rel=1e-6)
        assert found.forces == pytest.approx(np.outer([push, -push], [1, 0, 0]), rel=1e-6)
        assert found.virial == pytest.approx(np.diag([-push / 4, 0, 0]), rel=1e-6)
    assert result.left_out == ()
    assert physics.left_out(system, settings) == ("1-4 pairs",)
    alone = nonbonded.compute(energies=False).contributions["1-4 pairs"]
    assert alone.forces[0, 0] == pytest.approx(push, rel=1e-6)


def test_the_device_agrees_with_the_reference(on_device, tmp_path):
    system, settings = write_chains(tmp_path).replicate(3, 2, 2), oclnb.Settings()
    found = oclnb.Nonbonded(on_device, system, settings).compute_term(Pairs14())
    expected = Pairs14().reference(system, settings)
    assert found.energies == pytest.approx(expected.energies, rel=TOLERANCE)
    assert relative_error(found.forces, expected.forces) < TOLERANCE
    assert relative_error(found.virial, expected.virial) < TOLERANCE


def test_a_system_without_pairs_gives_zeros(rt):
    found = oclnb.Nonbonded(rt, oclnb.water(300)).compute_term(Pairs14())
    assert found.energies == {"LJ-14": 0, "Coulomb-14": 0}
    assert not found.forces.any()


@pytest.mark.parametrize(
    ("rule", "generate"), [(1, "yes"), (2, "yes"), (3, "Yes"), (1, "no"), (2, "no")]
)
def test_every_source_of_parameters_against_gromacs(tmp_path, rule, generate):
    listed = "B C 1 {a}\nC A 1 {c}\nC C 1 {b}" if generate == "no" else ""
    write_chains(tmp_path, rule, generate, more_types=listed)
    system, settings, rows, forces = Gromacs(tmp_path, double=True).nonbonded("epsilon-r = 2.5")
    exact = Pairs14().reference(system, settings)
    # GROMACS takes pairs from a table, which is good to about 1e-7.
    assert exact.energies == pytest.approx({name: rows[name] for name in exact.energies}, rel=1e-6)
    assert relative_error(exact.forces + physics.reference(system, settings).forces, forces) < 1e-5


@pytest.mark.parametrize("family", FAMILIES)
def test_force_fields_against_gromacs(rt, tmp_path, family):
    answer = peptide_in_water(family, tmp_path).nonbonded("coulombtype = reaction-field")
    result = oclnb.Nonbonded(rt, answer.system, answer.settings).compute()
    assert result.terms == pytest.approx(answer.rows, rel=TOLERANCE)
    protein = answer.system.groups["Protein"]
    assert relative_error(result.forces[protein], answer.forces[protein]) < TOLERANCE


@pytest.mark.parametrize(
    ("generate", "pairs", "message"),
    [
        ("no", "2 5 1", r"topol.top:30: \[ pairtypes \] has no entry for B and C"),
        ("yes", "1 4 3", "no function 3"),
        ("yes", "1 9 1", "no atom 9"),
        ("yes", "1 1 1", "paired with itself"),
        ("yes", "1 4 1 0.3", "two Lennard-Jones parameters"),
        ("yes", "1 4 2 0.5 0.3 0.1", "function 2 takes"),
    ],
)
def test_faulty_pairs_stop_only_their_own_term(rt, tmp_path, generate, pairs, message):
    system = write_chains(tmp_path, generate=generate, pairs=pairs)
    assert "1-4 pairs" in physics.left_out(system, oclnb.Settings())
    with pytest.raises(oclnb.UnsupportedError, match=message):
        oclnb.Nonbonded(rt, system.replicate(2, 1, 1), terms=[Pairs14()])
    result = oclnb.Nonbonded(rt, system).compute()
    assert list(result.terms) == ["LJ (SR)", "Coulomb (SR)"]
    with pytest.raises(oclnb.UnsupportedError, match=message):
        _ = result.total


NB_PAIRS = "1 4\n[ pairs_nb ]\n1 6 1 0.3 -0.2 {a}\n2 6 1 -0.5 -0.1 {b}\n[ exclusions ]\n1 6"


@pytest.mark.parametrize("rule", [1, 2])
@pytest.mark.slow
def test_pairs_nb_count_as_short_range_as_in_gromacs(on_device, tmp_path, rule):
    write_chains(tmp_path, rule, pairs=NB_PAIRS)
    system, settings, rows, forces = Gromacs(tmp_path, double=True).nonbonded("epsilon-r = 2.5")
    exact, nonbonded = (
        oclnb.reference(system, settings),
        oclnb.Nonbonded(on_device, system, settings),
    )
    result = nonbonded.compute()
    assert result.terms == pytest.approx(rows, rel=TOLERANCE)
    assert (exact.lj, exact.coulomb) == pytest.approx((rows["LJ (SR)"], rows["Coulomb (SR)"]), 1e-6)
    assert relative_error(result.forces, forces) < TOLERANCE
    assert_matches(result, exact)
    groups = {"first": [0, 1], "last": [5, 11]}
    found, expected = (
        nonbonded.group_energies(groups),
        physics.group_energies(system, settings, groups),
    )
    assert found.lj == pytest.approx(expected.lj, rel=TOLERANCE, abs=1e-6)
    assert found.coulomb == pytest.approx(expected.coulomb, rel=TOLERANCE, abs=1e-4)
    from_tpr = oclnb.reference(oclnb.load_system(tmp_path / "run.tpr"), settings)
    assert (from_tpr.lj, from_tpr.coulomb) == pytest.approx((exact.lj, exact.coulomb), rel=1e-4)


@pytest.mark.slow
def test_a_rerun_has_pairs_nb_in_its_groups(rt, tmp_path):
    system, settings = write_chains(tmp_path, pairs=NB_PAIRS).replicate(1, 1, 2), oclnb.Settings()
    write_gro(tmp_path / "frame.gro", system, decimals=8)
    groups = {"A": [0, 1, 12], "B": [5, 17]}
    series = oclnb.Rerun(system, settings, tmp_path / "frame.gro", groups=groups).run(rt)
    expected = physics.group_energies(system, settings, groups)["A", "B"]
    assert (series["LJ-SR:A-B"][0], series["Coul-SR:A-B"][0]) == pytest.approx(expected, rel=1e-4)
    assert series["Coulomb (SR)"][0] == pytest.approx(oclnb.reference(system).coulomb, rel=1e-5)


@pytest.mark.parametrize(
    ("line", "message"),
    [("1 6 1", "two charges"), ("1 6 2 0 0 0 0", "no function 2"), ("6 6 1 0 0 0 0", "itself")],
)
def test_a_faulty_pair_of_the_short_range_rows_is_refused_at_once(tmp_path, line, message):
    with pytest.raises(oclnb.InputError, match=rf"topol\.top:31: .*{message}"):
        write_chains(tmp_path, pairs=f"[ pairs_nb ]\n{line}")


def test_without_a_box_a_pair_may_be_of_any_length(rt):
    pairs = physics.OneFourPairs([[0, 1]])
    ions = oclnb.System.from_arrays([[0, 0, 0], [9, 0, 0]], charges=[1, -1], pairs=pairs)
    assert oclnb.Nonbonded(rt, ions).compute().terms["Coulomb-14"] == pytest.approx(-138.935458 / 9)


@pytest.mark.slow
def test_excluded_pairs_beyond_the_cut_off_do_not_meet_through_ewalds_sums(on_device):
    """An exclusion must take away the pair's plain energy and force, at any distance."""
    settings = oclnb.Settings(
        coulombtype="pme", vdwtype="pme", cutoff=0.6, coulomb_modifier="none", vdw_modifier="none"
    )
    c6 = 0.5
    both = oclnb.System([[0, 0, 0], [0.9, 0, 0]], [1, -1], [0, 0], [[c6]], [[0]], box=2.4)
    apart = both.replace(exclusions=[[0, 1]])
    first, second = (oclnb.Nonbonded(on_device, each, settings).compute() for each in (both, apart))
    assert first.total - second.total == pytest.approx(-138.935458 / 0.9 - c6 / 0.9**6, rel=1e-5)
    pull = 138.935458 / 0.9**2 + 6 * c6 / 0.9**7
    assert (first.forces - second.forces)[0, 0] == pytest.approx(pull, rel=1e-5)
    found, expected = (
        second.contributions["far exclusions"],
        FarExclusions().reference(apart, settings),
    )
    assert found.energies == pytest.approx(expected.energies, rel=1e-5)
    assert relative_error(found.virial, expected.virial) < TOLERANCE


def test_a_system_keeps_its_pairs(tmp_path):
    system = write_chains(tmp_path, pairs="1 4\n3 6")

    def energies(changed):
        return np.array([part.sum() for part in physics.reference_pairs(changed)[:2]])

    own = energies(system)
    assert energies(system.replicate(2, 1, 3)) == pytest.approx(6 * own)
    assert energies(system.with_positions(system.positions + 0.7)) == pytest.approx(own)
    assert energies(pickle.loads(pickle.dumps(system))) == pytest.approx(own)
    assert energies(system.replace(charges=2 * system.charges)) == pytest.approx(own * [1, 4])
    assert system.pairs.among(np.array([2, 3, 5, 6])).atoms.tolist() == [[0, 2]]
    with pytest.raises(oclnb.InputError, match="pairs holds index 12"):
        system.replace(pairs=physics.OneFourPairs([[0, 12]]))
    with pytest.raises(physics.OverlapError, match="1-4 pair"):
        energies(system.with_positions(np.zeros((12, 3))))
