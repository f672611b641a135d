"""A quantity must give what its bare number in oclnb's units gives, at every door."""

import numpy as np
import pytest
from openmm import Vec3, unit

import oclnb
from oclnb import Potential, Settings, System, physics

NM, KJ, PS = unit.nanometer, unit.kilojoule_per_mole, unit.picosecond
A, KCAL, FS = unit.angstrom, unit.kilocalorie_per_mole, unit.femtosecond
E = unit.elementary_charge
POINTS = np.array([[0.0, 0.0, 0.0], [0.4, 0.1, 0.0]])
TWO = System.from_arrays(POINTS, sigma=0.3, epsilon=1.0, box=3.0)
R = np.linspace(0.3, 1.0, 30)


def made(name):
    return lambda value: System.from_arrays(POINTS, **{"sigma": 0.3, "epsilon": 1, name: value})


def field(name):
    return lambda value: getattr(TWO.replace(**{name: value}), name)


def setting(name):
    return lambda value: getattr(Settings(coulombtype="ewald", **{name: value}), name)


# What to call, a bare value, its unit, and another unit of that dimension.
DOORS = {
    "positions": (field("positions"), POINTS, NM, A),
    "with_positions": (lambda x: TWO.with_positions(x).positions, POINTS, NM, A),
    "one edge": (field("box"), 3.0, NM, A),
    "box vectors": (field("box"), 3 * np.eye(3), NM, A),
    "charges": (field("charges"), np.array([1.0, -1.0]), E, unit.coulomb),
    "one mass": (field("masses"), 12.0, unit.dalton, unit.kilogram / unit.mole),
    "velocities": (field("velocities"), POINTS, NM / PS, A / FS),
    "c6": (field("c6"), np.array([[0.01]]), KJ * NM**6, KCAL * A**6),
    "sigma": (lambda x: made("sigma")(x).c12, 0.3, NM, A),
    "epsilon": (lambda x: made("epsilon")(x).c12, np.array([0.5, 1.0]), KJ, KCAL),
    "cutoff": (lambda x: Settings(cutoff=x).rvdw, 0.9, NM, A),
    "fourierspacing": (setting("fourierspacing"), 0.1, NM, A),
    "ewald_beta": (setting("ewald_beta"), 3.0, NM**-1, A**-1),
    "lattice": (lambda x: oclnb.salt(1, lattice_constant=x).box, 0.6, NM, A),
    "pair": (lambda x: physics.pair_potential(x, Settings(), c6=1).v_lj, R, NM, A),
    "parameter": (lambda x: Potential("C/r^6", C=x).energy(R), 0.01, KJ * NM**6, KCAL * A**6),
    "per atom": (lambda x: Potential("s1*s2/r", s=x).parameters["s"], R, NM, A),
    "distances": (Potential.morse().force, R, NM, A),
    "table r": (lambda x: Potential.from_table(x, 1 / R).energy(0.5), R, NM, A),
    "table energy": (lambda x: Potential.from_table(R, x).energy(0.5), 1 / R, KJ, KCAL),
    "table force": (
        lambda x: Potential.from_table(R, 1 / R, x).force(0.5),
        R**-2,
        KJ / NM,
        KCAL / A,
    ),
}


class Foreign(np.ndarray):
    """As pint, astropy and unyt have them: NumPy sees only the numbers."""

    units = "angstrom"


@pytest.mark.parametrize("door", DOORS)
def test_openmm_quantities_are_converted_and_others_refused(door):
    call, bare, ours, other = DOORS[door]
    given = unit.Quantity(bare, ours).in_units_of(other)
    np.testing.assert_allclose(call(given), call(bare), rtol=1e-9)
    with pytest.raises(oclnb.InputError, match="carries the unit 'angstrom'"):
        call(np.asarray(bare).view(Foreign))


def test_quantities_are_found_inside_lists():
    rows = [Vec3(*row) * A for row in 10 * POINTS]
    cells = [[x * A for x in row] for row in 10 * POINTS]
    for given in (rows, cells, [Vec3(*row) for row in 10 * POINTS] * A):
        np.testing.assert_allclose(TWO.with_positions(given).positions, POINTS)


def test_a_wrong_dimension_is_refused():
    with pytest.raises(oclnb.InputError, match="sigma is given in kilocalorie/mole, but needs"):
        made("sigma")(1 * KCAL)
    with pytest.raises(oclnb.InputError, match=r"epsilon_r .* needs a bare number"):
        Settings(epsilon_r=2 * NM)
    with pytest.raises(oclnb.InputError, match="must be per mole"):
        Potential("D * r", D=1e-21 * unit.joule)
    with pytest.raises(oclnb.InputError, match="MOLAR_GAS_CONSTANT_R"):
        Potential("e * r", e=119.8 * unit.kelvin)
    assert Potential("e * r", e=100 * unit.kelvin * unit.MOLAR_GAS_CONSTANT_R).parameters == {
        "e": pytest.approx(0.8314463)
    }


@pytest.mark.parametrize(
    ("form", "name"),
    [("morse", "D"), ("morse", "a"), ("buckingham", "B"), ("yukawa", "kappa"), ("yukawa", "A")],
)
def test_a_shipped_potential_knows_its_dimensions(form, name):
    with pytest.raises(oclnb.InputError, match=f"{name} is given in angstrom, but needs"):
        getattr(Potential, form)(**{name: 2 * unit.angstrom})


def test_a_calculator_and_dynamics_take_quantities(rt):
    argon = oclnb.argon(200)
    nonbonded = oclnb.Nonbonded(rt, argon)
    moved = nonbonded.compute(10 * argon.positions * A, box=10 * argon.box * A)
    assert moved.lj == pytest.approx(nonbonded.compute().lj, rel=1e-5)
    dynamics = oclnb.Dynamics(
        rt, argon, dt=4 * FS, temperature=90 * unit.kelvin, friction=0.002 / FS, buffer=2 * A
    )
    now = dynamics.conditions
    assert (now.dt, now.temperature, now.friction) == pytest.approx((0.004, 90, 2))
