import functools

import numpy as np
import pytest

import oclnb
from oclnb import Nonbonded, Settings
from oclnb.forces import fits
from oclnb.nonbonded import FLAVOURS, Flavour
from oclnb.nonbonded.programs import default_kernel
from tests.support.mixtures import assert_matches, mixture

EWALD = Settings(coulombtype="ewald")


@functools.cache
def system_for(vdw):
    """Each rule gets a system that follows it, and the type table one that follows none."""
    system = mixture(rule="geometric" if vdw in ("geometric", "force-switch") else "lb")
    if vdw in ("table", "ewald-geometric"):
        c12 = system.c12.copy()
        c12[1, 2] = c12[2, 1] = 1.3 * c12[1, 2]
        return system.replace(c12=c12)
    return system


@functools.cache
def reference(system, settings):
    return oclnb.reference(system, settings)


def test_the_table_has_every_combination():
    assert len(set(FLAVOURS)) == 42
    assert [Flavour.of(str(flavour)) for flavour in FLAVOURS] == list(FLAVOURS)


@pytest.mark.parametrize("flavour", FLAVOURS, ids=str)
def test_every_flavour_matches_the_reference(on_device, kernel, flavour):
    system = system_for(flavour.vdw)
    unshifted = {"coulomb_modifier": "none", "vdw_modifier": "none", "epsilon_rf": 40}
    for base in (Settings(), Settings(**unshifted, epsilon_r=2, cutoff=1.1)):
        settings = flavour.settings(base)
        nonbonded = Nonbonded(on_device, system, settings, kernel=kernel, flavour=flavour, terms=())
        for _ in range(3):  # A race, or a sum that is not cleared, shows only on repeating.
            assert_matches(nonbonded.compute(), reference(system, settings))
    # On a CPU builds are slow, so there every eighth flavour will do: each form occurs in those.
    if on_device.device.kind != "cpu" or FLAVOURS.index(flavour) in (0, 8, 16, 24, 32, 40, 41):
        forces_only = nonbonded.compute(energies=False)
        assert_matches(forces_only, reference(system, settings), terms=["forces"])


@pytest.mark.parametrize("flavour", FLAVOURS, ids=str)
def test_forces_are_the_gradient_of_the_energy(on_device, flavour):
    """Among a few atoms, so that float32 energies can resolve a small move."""
    positions = np.array([[0, 0, 0], [0.33, 0.1, 0], [0.2, 0.8, 0.2], [0, 0.1, 0.3], [0.1, 0, 0]])
    whole = system_for(flavour.vdw)
    system = oclnb.System(
        positions,
        whole.charges[:5],
        [1, 2, 3, 2, 0],
        whole.c6,
        whole.c12,
        box=3,
        exclusions=[[0, 4]],
    )
    nonbonded = Nonbonded(on_device, system, flavour=flavour, terms=())
    forces, h = nonbonded.compute().forces, 1e-3
    for index in np.ndindex(positions.shape):
        move = np.zeros_like(positions)
        move[index] = h
        rise = nonbonded.compute(positions + move).total - nonbonded.compute(positions - move).total
        assert -rise / (2 * h) == pytest.approx(forces[index], abs=5e-4 * np.abs(forces).max())


@pytest.mark.parametrize(
    ("vdw", "settings", "expected"),
    [
        ("geometric", Settings(), "reaction-field/geometric"),
        ("lorentz-berthelot", Settings(coulombtype="cut-off"), "cut-off/lorentz-berthelot"),
        ("table", EWALD, "ewald/table"),
        ("table", EWALD.replace(rvdw=0.9, vdw_modifier="force-switch"), "ewald-twin/force-switch"),
        ("geometric", EWALD.replace(vdwtype="pme"), "ewald/ewald-geometric"),
    ],
)
def test_the_cheapest_exact_flavour_is_the_default(rt, vdw, settings, expected):
    nonbonded = Nonbonded(rt, system_for(vdw), settings)
    assert (str(nonbonded.flavour), nonbonded.kernel) == (expected, default_kernel(rt.device))


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        (["ANA_EWALD"], "ewald"),
        (["TAB_EWALD"], "ewald-tabulated"),
        (["EWALD_TWINCUT"], "ewald-twin"),
        (["TAB_EWALD", "EWALD_TWINCUT"], "ewald-tabulated-twin"),
    ],
)
def test_gromacs_variables_choose_among_ewald_kernels(monkeypatch, variables, expected):
    for variable in variables:
        monkeypatch.setenv(f"GMX_GPU_NB_{variable}", "1")
    assert Flavour.cheapest(system_for("table"), EWALD).coulomb == expected
    assert Flavour.cheapest(system_for("table"), Settings()).coulomb == "reaction-field"


def test_contradicting_variables_are_refused(monkeypatch):
    monkeypatch.setenv("GMX_GPU_NB_ANA_EWALD", "1")
    monkeypatch.setenv("GMX_GPU_NB_TAB_EWALD", "1")
    with pytest.raises(oclnb.InputError, match="both set"):
        Flavour.cheapest(system_for("table"), EWALD)


@pytest.mark.parametrize(
    ("flavour", "settings", "words"),
    [
        ("ewald/table", Settings(), "ewald/table.*coulombtype = ewald, not reaction-field"),
        ("ewald/geometric", EWALD, "do not follow the Geometric rule"),
        ("ewald/table", EWALD.replace(rvdw=0.9), "use a twin flavour"),
        ("ewald/force-switch", EWALD, "vdw_modifier = force-switch"),
        ("ewald/buckingham", EWALD, "'buckingham' is not a flavour"),
        ("ewald", EWALD, "two parts"),
    ],
)
def test_a_flavour_that_would_be_wrong_is_refused_by_name(rt, flavour, settings, words):
    with pytest.raises(oclnb.InputError, match=words):
        Nonbonded(rt, system_for("table"), settings, flavour=flavour)


@pytest.mark.parametrize("rtol", [1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-8, 1e-10, 1e-12])
@pytest.mark.parametrize("cutoff", [0.5, 1.2, 4.0])
def test_the_ewald_fits_hold_for_any_usual_splitting(rtol, cutoff):
    settings = EWALD.replace(cutoff=cutoff, vdwtype="ewald", ewald_rtol=rtol, ewald_rtol_lj=rtol)
    r2 = np.linspace(0, cutoff**2, 1001)
    for power in (
        fits.COULOMB_ENERGY,
        fits.COULOMB_FORCE,
        fits.DISPERSION_ENERGY,
        fits.DISPERSION_FORCE,
    ):
        beta = settings.beta if power <= fits.COULOMB_FORCE else settings.lj_beta
        exact = fits.smooth_part(power, beta, r2)
        assert np.abs(fits.fit(power, beta, cutoff)(r2) - exact).max() < 2e-7 * exact[0]
