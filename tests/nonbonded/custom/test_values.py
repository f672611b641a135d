"""A Potential on the device: in each kernel, in dynamics, in workers and in the counts."""

import numpy as np
import pytest

import oclnb
from oclnb import Potential, physics
from oclnb.nonbonded import KERNELS, Calculation
from oclnb.profiling import flops
from oclnb.workloads import as_workload
from tests.support import potentials
from tests.support.potentials import LORENTZ_BERTHELOT, MODIFIERS, settings
from tests.support.published_potentials import OVERFLOWING, published

SYSTEM = potentials.mixture()
VARIED = potentials.varied(SYSTEM)


def check(rt, system, settings, potential, **how):
    result = oclnb.Nonbonded(rt, system, settings, potential=potential, **how).compute()
    expected = oclnb.reference(system, settings, potential=potential)
    physics.compare(result, system, settings, expected=expected).check()
    return result


@pytest.mark.slow
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", ["morse", "many values", "table"])
def test_each_kernel_matches_the_reference(rt, kernel, name):
    check(rt, SYSTEM, settings(), VARIED[name], kernel=kernel)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "modifier"),
    [
        *(("per atom", modifier) for modifier in MODIFIERS),
        ("per pair", "force-switch"),
        ("soft core", "potential-switch"),
        ("functions", "force-switch"),
        ("table", "force-switch"),
    ],
)
def test_each_modifier_matches_the_reference(rt, name, modifier):
    check(rt, SYSTEM, settings(modifier), VARIED[name])


@pytest.mark.parametrize(
    ("name", "kernel", "modifier"),
    [
        ("logistic", "gpu-clusters", "force-switch"),
        ("steep Mie", "cpu-clusters", "potential-shift"),
        ("Tang-Toennies", "cpu-clusters", "potential-shift"),
        *(pytest.param(name, "all-pairs", "none", marks=pytest.mark.slow) for name in OVERFLOWING),
    ],
)
@pytest.mark.slow
def test_long_and_overflowing_formulas(rt, name, kernel, modifier):
    check(rt, SYSTEM, settings(modifier), published(name, SYSTEM), kernel=kernel)


def test_wide_numbers_are_used_only_where_the_values_need_them(rt):
    gentle = Potential("1 / (1 + exp(k * (r - 0.45)))", k=20)
    assert "wide.clh" not in gentle.opencl() and "wide.clh" in gentle.replace(k=200).opencl()
    header = Calculation.of(rt, SYSTEM, settings(), potential=gentle).request.overrides
    edited = {file: f"{text}\n" for file, text in header.items()}
    with pytest.raises(oclnb.InputError, match="values of another range"):
        Calculation.of(rt, SYSTEM, settings(), potential=gentle.replace(k=200), overrides=edited)


@pytest.mark.parametrize(
    ("potential", "words"),
    [
        (Potential("exp(150 * (1 - r))"), r"no finite result .* although the potential has one"),
        (Potential("log(r - 0.5)"), "energy of nan"),  # Its force is finite.
        (Potential.from_table([0.5, 0.51, 0.52, 0.9], [3, 2, 1, 0]), "closer than the table"),
    ],
)
def test_a_result_that_is_not_finite_is_an_error(rt, potential, words):
    with pytest.raises(oclnb.InputError, match=words):
        oclnb.Nonbonded(rt, SYSTEM, settings(), potential=potential, kernel="all-pairs").compute()


def test_a_gromacs_table_is_lennard_jones(rt, tmp_path):
    table = Potential.from_xvg(potentials.write_gromacs_table(tmp_path / "table.xvg"))
    result = check(rt, SYSTEM, settings(), table)
    assert result.lj == pytest.approx(oclnb.reference(SYSTEM, settings()).lj, rel=1e-5)


def test_a_table_with_a_curve_for_each_pair(rt):
    r, depths = np.linspace(0.1, 1, 500), np.outer([0.0, 1, 2], [0, 1, 2])
    check(rt, SYSTEM, settings(), Potential.from_table(r, depths[..., None] * np.exp(-5 * r)))


def test_coulomb_goes_on_and_silent_atoms_may_divide_by_zero(rt):
    """The hydrogens have σ = ε = 0. The names are keywords and macros of OpenCL."""
    text = "sqrt(epsilon1*epsilon2) * float / (LANES + (r/s)^6) * σ; s = sqrt(sigma1*sigma2)"
    water = oclnb.water(216)
    twin = oclnb.Settings(coulombtype="ewald", rcoulomb=0.9, rvdw=0.7)
    result = check(rt, water, twin, Potential(text, float=4, LANES=0.5, σ=1))
    assert result.coulomb == pytest.approx(oclnb.reference(water, twin).coulomb, rel=1e-5)
    assert physics.compare(result, water, twin).ok, "the result knows its potential"


def test_a_new_value_needs_no_new_build(rt):
    first, second = (
        oclnb.Nonbonded(rt, SYSTEM, settings(), potential=Potential.morse(D=depth))
        for depth in (1, 3)
    )
    assert first.request.is_like(second.request)
    assert second.compute().lj == pytest.approx(3 * first.compute().lj, rel=1e-6)
    assert as_workload(first).input_digest != as_workload(second).input_digest


def test_the_header_follows_the_potential_unless_it_was_edited(rt):
    morse = Calculation.of(rt, SYSTEM, settings(), potential=VARIED["morse"]).request.overrides
    yukawa = Calculation.of(rt, SYSTEM, settings(), potential=Potential.yukawa(), overrides=morse)
    assert "exp(-kappa * r)" in "".join(yukawa.request.overrides.values())
    edited = {file: text.replace("exponential(", "native_exp(") for file, text in morse.items()}
    tuned = Calculation.of(rt, SYSTEM, settings(), potential=VARIED["morse"], overrides=edited)
    assert tuned.on(rt).request.overrides == edited


def test_lennard_jones_needs_no_root_power_or_division():
    for text in (LORENTZ_BERTHELOT, "c12/r^12 - c6/r^6"):
        function = Potential(text).opencl().partition("Term potential(")[2]
        assert not [word for word in ("sqrt", "pow", "/", "quotient") if word in function]


def test_group_energies_the_tail_and_the_operation_count(rt):
    def calculator(potential):
        return oclnb.Nonbonded(rt, SYSTEM, settings(dispcorr="ener"), potential=potential)

    nb, groups = calculator(VARIED["morse"]), {"some": np.arange(50)}
    expected = physics.group_energies(nb.system, settings(), groups)
    np.testing.assert_allclose(nb.group_energies(groups).lj, expected.lj, rtol=1e-5)
    result = nb.compute()
    assert result.tail is None and result.left_out == ("tail correction",)
    assert result.forces is result.short_range.forces
    with pytest.raises(oclnb.UnsupportedError, match="Set dispcorr to no"):
        _ = result.total
    # Against 1/r⁴, the force of 1/r⁴ + 1/r² takes a product and a sum more for each pair.
    short, longer = (flops(calculator(Potential(text))) for text in ("r^-4/4", "r^-4/4 + r^-2/2"))
    assert 1 <= (longer - short) / nb.pair_list().computed <= 2


def test_a_pair_without_a_value_is_named(rt):
    nb = oclnb.Nonbonded(rt, SYSTEM, settings(), potential=Potential("sqrt(r - 0.5)"))
    with pytest.raises(oclnb.InputError, match=r"energy of nan .* atom \d+ and atom"):
        nb.compute()


def test_only_a_finite_core_lets_atoms_overlap(rt):
    system = oclnb.System.from_arrays([[0, 0, 0], [0, 0, 0], [0.3, 0, 0]])
    check(rt, system, settings(), Potential.morse())
    with pytest.raises(physics.OverlapError, match="atom 0 and atom 1"):
        oclnb.Nonbonded(rt, system, settings(), potential=Potential.yukawa()).compute()


def test_dynamics_conserves_energy(rt):
    dynamics = oclnb.Dynamics(
        rt,
        oclnb.argon(203),
        settings(),
        potential=VARIED["morse"],
        thermostat=False,
        temperature=90,
    )
    start = dynamics.latest
    end = dynamics.run(200)[-1]
    assert abs(end.total - start.total) < 1e-2 * abs(end.kinetic - start.kinetic)
    physics.compare(end, dynamics.state(), settings()).check()


@pytest.mark.slow
def test_workers_verify_it(rt):
    nb = oclnb.Nonbonded(rt, SYSTEM, settings(), potential=VARIED["morse"])
    run = oclnb.run_nonbonded(nb, repeats=1)
    assert run.comparison.ok and run.result.lj == pytest.approx(nb.compute().lj)
    assert not oclnb.Sweep(nb, {"CLUSTER": [8]}).run(rt).failures
    small = as_workload(oclnb.Nonbonded(rt, SYSTEM, settings(), potential=VARIED["many values"]))
    assert len(small.small().system.potential.parameters["a"]) == 64
