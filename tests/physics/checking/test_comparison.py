"""Each classic mistake is made on purpose, by all-pairs code of its own, and must be named."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest

import oclnb
from oclnb.physics import compare, reference

SETTINGS = oclnb.Settings(cutoff=0.7, epsilon_rf=62)


@pytest.fixture(scope="module")
def water():
    return oclnb.water(110)


def all_pairs(system, settings=SETTINGS, bug=None):
    """A student's reaction-field kernel, in float32."""
    x, edge = system.positions.astype(np.float32), np.float32(system.box[0, 0])
    d = x[:, None] - x
    if bug != "no image":
        d -= edge * np.round(d / edge)
    r2 = (d * d).sum(axis=2) + np.eye(len(x), dtype=np.float32)
    inside = (r2 < np.float32(settings.rcoulomb**2)) & ~np.eye(len(x), dtype=bool)
    w = np.ones_like(inside)
    if bug != "no exclusions":
        w[tuple(system.exclusions.T)] = w[tuple(system.exclusions.T[::-1])] = False
    if bug == "skip excluded":
        inside &= w
    qq = settings.coulomb_factor * np.outer(system.charges, system.charges)
    c6, c12 = (table[np.ix_(system.types, system.types)] for table in (system.c6, system.c12))
    qq, c6 = (-qq if bug == "coulomb sign" else qq), (0 * c6 if bug == "no dispersion" else c6)
    r2 = r2.astype(float)
    f = w * (12 * c12 / r2**7 - 6 * c6 / r2**4 + qq / r2**1.5) - 2 * settings.k_rf * qq
    shift = 0 if bug == "no shift" else c12 / settings.rvdw**12 - c6 / settings.rvdw**6
    own = 0 if bug == "no self" else settings.c_rf * np.trace(qq)
    coulomb = inside * qq * (w / np.sqrt(r2) + settings.k_rf * r2 - settings.c_rf)
    return SimpleNamespace(
        forces=((f * inside)[:, :, None] * d).sum(axis=1),
        lj=(inside * w * (c12 / r2**6 - c6 / r2**3 - shift)).sum() / 2,
        coulomb=(coulomb.sum() - own) / 2,
        virial=None,
    )


def test_a_right_kernel_passes(water):
    comparison = compare(all_pairs(water), water, SETTINGS)
    comparison.check()
    assert comparison
    assert comparison.cause is None
    assert repr(comparison) == "Comparison(ok, lj, coulomb, forces within 1e-05)"
    assert 0 < comparison.errors["forces"] < 1e-5
    assert pickle.loads(pickle.dumps(comparison)).errors == comparison.errors


@pytest.mark.parametrize(
    ("bug", "cause", "words"),
    [
        ("no image", "no minimum image", "across a face"),
        ("no exclusions", "lost exclusions", "not applied"),
        ("skip excluded", "excluded pairs skipped", "keep the reaction-field"),
        ("coulomb sign", "flipped sign", "The Coulomb forces"),
        ("no dispersion", "missing term", "dispersion"),
        ("no shift", "no shift", "LJ energy"),
        ("no self", "self energy", "Coulomb energy"),
    ],
)
def test_a_wrong_formula_is_named(water, bug, cause, words):
    comparison = compare(all_pairs(water, bug=bug), water, SETTINGS)
    assert comparison.cause == cause
    with pytest.raises(oclnb.CheckError, match=words):
        comparison.check()


def changed(forces, rows, value):
    forces = forces.copy()
    forces[rows] = value
    return forces


@pytest.mark.parametrize(
    ("spoil", "cause", "worst"),
    [
        (lambda f: 2 * f, "pairs counted twice", None),
        (lambda f: -f, "flipped sign", None),
        (lambda f: f / 2, "half the pairs", None),
        (lambda f: 1.01 * f, "wrong factor", None),
        (lambda f: 0 * f, "zeros", None),
        (lambda f: changed(f, slice(320, None), 0), "zeros", None),
        (lambda f: changed(f, 17, np.nan), "NaN", 17),
        (lambda f: changed(f, 18, np.inf), "NaN", 18),
        (lambda f: changed(f, 40, f[40] + 5), "a few atoms", 40),
        (lambda f: f[::-1], "atom order", None),
        (lambda f: f.astype(np.float16), "precision", None),
        (lambda f: np.sin(f) * 500, "net force", None),
        (lambda f: 500 * (np.sin(f) - np.sin(f).mean(axis=0)), "unknown", None),
        (lambda f: f * [1, -1, 1], "flipped sign", None),
        (lambda f: f[:, [0, 0, 0]], "no direction", None),
    ],
)
def test_spoilt_forces_are_named(water, spoil, cause, worst):
    expected = reference(water, SETTINGS)
    comparison = compare(spoil(expected.forces), water, SETTINGS, expected=expected)
    assert not comparison
    assert comparison.cause == cause
    if worst is not None:
        assert comparison.worst_atom == worst
        assert water.atom_label(worst) in comparison.report()


@pytest.mark.parametrize(
    ("term", "factor", "cause"),
    [
        ("lj", 2, "pairs counted twice"),
        ("coulomb", np.nan, "NaN"),
        ("virial", -1, "flipped sign"),
        ("coulomb", 1.0001, "unknown"),
    ],
)
def test_right_forces_do_not_excuse_another_term(water, term, factor, cause):
    right = reference(water, SETTINGS)
    result = {"forces": right.forces, term: getattr(right, term) * factor}
    assert compare(result, water, SETTINGS).cause == cause


@pytest.mark.parametrize("gap", [0.0, 1e-3])
def test_overlapping_atoms_are_named(water, gap):
    system = water.with_positions(changed(water.positions, 30, water.positions[3] + [gap, 0, 0]))
    comparison = compare(changed(np.ones((330, 3)), [3, 30], np.nan), system, SETTINGS)
    assert (comparison.cause, comparison.worst_atom) == ("overlapping atoms", 3)
    assert "atom 3 (OW of SOL 2) and atom 30 (OW of SOL 11) overlap" in comparison.report()


def test_one_wrong_atom_is_not_lost_in_the_norm():
    system = oclnb.salt(14).replace(charges=0.0)
    system = system.with_positions(system.positions + np.sin(system.positions * 40) / 100)
    settings = oclnb.Settings(cutoff=0.35)
    expected = reference(system, settings)
    scale = max(np.linalg.norm(expected.forces), expected.pair_force_norm / 3)
    atom = np.linalg.norm(expected.forces, axis=1).argmin()
    forces = changed(expected.forces, atom, expected.forces[atom] + [9e-6 * scale, 0, 0])
    comparison = compare(forces, system, settings, expected=expected, tolerance=1e-5)
    assert comparison.errors["forces"] < 1e-5
    assert (comparison.cause, comparison.worst_atom) == ("a few atoms", atom)


def test_forces_that_cancel_in_a_crystal_do_not_magnify_rounding():
    crystal, settings = oclnb.salt(3), oclnb.Settings(cutoff=0.75)
    compare(all_pairs(crystal, settings), crystal, settings).check()


@pytest.mark.parametrize(("beyond", "ok"), [(1e-8, True), (-1e-8, True), (2e-5, False)])
def test_only_a_pair_on_the_cutoff_may_fall_on_either_side(water, beyond, ok):
    arms = water.positions - water.positions[0]
    distances = np.linalg.norm(arms, axis=1)
    distance = distances[np.abs(distances - 0.65).argmin()]
    plain = oclnb.Settings(coulombtype="cut-off", coulomb_modifier="none")
    settings = plain.replace(cutoff=distance - beyond)
    other_side = reference(water, plain.replace(cutoff=distance + beyond))
    comparison = compare(other_side, water, settings, tolerance=1e-6)
    assert comparison.ok == ok
    assert ("Allowed for 1 of the pairs" in comparison.report()) == ok


def test_nothing_to_compare_is_a_failure(water):
    with pytest.raises(oclnb.CheckError, match="nothing to compare"):
        compare(SimpleNamespace(forces=None), water, SETTINGS)
    with pytest.raises(oclnb.InputError, match=r"shape \(330, 3\)"):
        compare(np.zeros((5, 3)), water, SETTINGS)
    with pytest.raises(oclnb.InputError, match="tolerance"):
        compare(np.zeros((330, 3)), water, SETTINGS, tolerance=np.nan)


def test_names_stay_text_in_html(water):
    system = water.replace(atom_names=["<b>"] * water.n_atoms)
    html = compare(np.zeros((330, 4)), system, SETTINGS)._repr_html_()
    assert "&lt;b&gt;" in html
    assert "<b>" not in html
