"""Physics written by hand in interactions.clh: masks, added arguments and the user's reference."""

import numpy as np
import pytest

import oclnb
from oclnb import physics
from oclnb.nonbonded import KERNELS, Calculation
from oclnb.nonbonded.custom import header
from oclnb.opencl.programs import kernel_root

INTERACTIONS = (kernel_root() / "nonbonded/interactions.clh").read_text()
SETTINGS = oclnb.Settings(cutoff=0.7, vdw_modifier="none")
# It looks at neither the coefficients nor `included`, so only the masks keep it right.
MORSE = """
INLINE Term morse(LJ_ARGUMENTS)
{
    const real r = sqrt(p.r2), e = exp(-15.0f * (r - 0.2f));
    return (Term){k->depth * (e * e - 2.0f * e), k->depth * 30.0f * (e * e - e) / r};
}
#undef LJ_SHAPE
#define LJ_SHAPE morse
"""
EDITED = {
    "interactions.clh": INTERACTIONS.replace(
        "// ---- One pair", f"{MORSE}// ---- One pair"
    ).replace("} Constants;", "    float depth; // kJ/mol\n} Constants;")
}


@pytest.fixture(scope="module")
def water():
    """Its hydrogens have no LJ coefficients, and are excluded from their oxygen."""
    return oclnb.water(121).replace(charges=0.0)


def morse_by_numpy(system, settings, depth=1.5):
    apart = system.positions[:, None] - system.positions[None]
    apart -= np.diag(system.box) * np.rint(apart / np.diag(system.box))
    r = np.linalg.norm(apart, axis=-1) + 9 * np.eye(system.n_atoms)
    i, j = system.exclusions.T
    r[i, j] = r[j, i] = 9
    e = np.exp(-15 * (r - 0.2)) * (r < settings.rvdw)
    forces = ((30 * (e * e - e) / r)[..., None] * apart).sum(axis=1)
    return {"lj": depth * (e * e - 2 * e).sum() / 2, "forces": depth * forces}


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.slow
def test_a_function_that_ignores_the_coefficients_is_right(rt, water, kernel):
    edits = {"overrides": EDITED, "arguments": {"depth": 1.5}}
    result = oclnb.Nonbonded(rt, water, SETTINGS, kernel=kernel, **edits).compute()
    physics.compare(result, water, SETTINGS, expected=morse_by_numpy(water, SETTINGS)).check()


@pytest.mark.slow
def test_sweeps_and_runs_take_the_users_reference(rt, water):
    def calculator(**more):
        return oclnb.Nonbonded(
            rt, water, SETTINGS, overrides=EDITED, arguments={"depth": 1.5}, **more
        )

    right = calculator(reference=morse_by_numpy)
    assert not oclnb.Sweep(right, {"CLUSTER": [8]}).run(rt).failures
    assert set(oclnb.run_nonbonded(right, repeats=1).comparison.errors) == {"lj", "forces"}
    wrong = calculator(reference=morse_by_numpy(water, SETTINGS, depth=3.0))
    assert oclnb.run_nonbonded(wrong, check=False).comparison.cause == "half the pairs"
    assert "reference=" in oclnb.run_nonbonded(calculator(), check=False).comparison.explanation


def test_a_kernel_gets_added_parameters(rt, water):
    source = (kernel_root() / "nonbonded/all_pairs.cl").read_text()
    source = source.replace("*virials)", "*virials, const int n, __global const float *scale)")
    source = source.replace("vstore3(force,", "vstore3(n * scale[i] * force,")
    scale = np.linspace(1, 2, water.n_atoms)
    edits = {"source": source, "arguments": {"n": 3, "scale": scale}}
    result = oclnb.Nonbonded(rt, water, SETTINGS, kernel="all-pairs", **edits).compute()
    expected = 3 * scale[:, None] * oclnb.reference(water, SETTINGS).forces
    physics.compare(result, water, SETTINGS, expected=expected).check()


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"arguments": {"depth": 1.0}}, "'depth', which nothing takes"),
        ({"overrides": EDITED}, "new field `depth`, which needs one number"),
        ({"overrides": EDITED, "arguments": {"depth": [1, 2]}}, "needs one number"),
        ({"overrides": EDITED, "arguments": {"depth": "deep"}}, "must be a number"),
        ({"arguments": {"lj_table": [1.0]}}, "fills the kernel's parameter `lj_table` itself"),
        ({"arguments": {"box": 1.0}}, "fills the kernel's parameter `box` itself"),
        ({"reference": {"lj": 1.0}}, "needs forces"),
        ({"reference": {"force": 1.0}}, "but no 'force'"),
        ({"reference": np.zeros((2, 3))}, "forces must have shape"),
    ],
)
def test_bad_arguments_and_references_are_refused(rt, water, keywords, words):
    with pytest.raises(oclnb.InputError, match=words):
        oclnb.Nonbonded(rt, water, SETTINGS, **keywords).compute()


def test_the_shipped_functions_get_no_masks(rt, water):
    """After a change to the Lennard-Jones functions, bring SHIPPED_LJ_CHECKSUM up to date."""
    assert hex(header.lj_checksum(INTERACTIONS)) == hex(header.SHIPPED_LJ_CHECKSUM)
    elsewhere = INTERACTIONS.replace("- k->c_rf,", "- 0.0f,").replace("// A polynomial", "// It")
    for overrides in ({}, {"interactions.clh": elsewhere}):
        request = Calculation.of(rt, water, SETTINGS, overrides=overrides).request
        assert len(request.overrides) == len(overrides)


def test_masks_come_and_go_with_the_edit(rt, water):
    in_place = INTERACTIONS.replace("c.c12 * inv_r6;", "inv_r6;")
    request = Calculation.of(rt, water, SETTINGS, overrides={"interactions.clh": in_place}).request
    assert header.is_masked(request)
    undone = {file: text for file, text in request.overrides.items() if file.name == "custom.clh"}
    assert not Calculation.of(rt, water, SETTINGS, overrides=undone).request.overrides


@pytest.mark.slow
def test_an_edit_of_the_tile_sees_the_listed_atoms_own_type(rt):
    text = (kernel_root() / "nonbonded/tile.clh").read_text()
    line = "force += lj.force;"
    assert line in text
    # Only padding has type 0, so this changes no force.
    edit = text.replace(line, "force += as_signed(j->lj.z) != 0 ? lj.force : zero;")
    system, how = oclnb.water(300), {"kernel": "cpu-clusters"}
    shipped = oclnb.Nonbonded(rt, system, **how).compute().forces
    edited = oclnb.Nonbonded(rt, system, overrides={"nonbonded/tile.clh": edit}, **how)
    assert np.linalg.norm(edited.compute().forces - shipped) < 1e-5 * np.linalg.norm(shipped)
