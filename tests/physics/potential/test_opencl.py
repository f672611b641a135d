"""The generated statements, read as Python, must give what the formula gives."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import assume, given, settings, strategies as st

import oclnb
from oclnb.physics.potential import forms, opencl
from oclnb.physics.potential.evaluation import _evaluate_wide, evaluate
from oclnb.physics.potential.lowering import reachable
from oclnb.physics.potential.pairs import BoundPotential
from tests.support.potentials import by_openmm

LEAVES = ["r", "r", "r", "(s/r)", "s", "c6", "(q1 + q2)", "sqrt(q1*q2)", "(q1*q2/r)", "2", "0.3"]
FORMULAS = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*/"), inner)
        | st.builds(
            "{}^{}".format, inner.map("({})".format), st.sampled_from([-3, 4, 3, 0.5, -1.5])
        )
        | st.builds("{}({})".format, st.sampled_from(["-", "tanh", "exp", "sin"]), inner)
    ),
    max_leaves=6,
)
R, SETTINGS = 0.7, oclnb.Settings(cutoff=0.9)
FUNCTIONS = {"exponential": np.exp, "quotient": np.divide, "pow": np.power}
FUNCTIONS |= {"inverse_sqrt": lambda x: x**-0.5, "sqrt": np.sqrt, "tanh": np.tanh}
FUNCTIONS |= {"sin": np.sin, "cos": np.cos}


def run_statements(bound):
    """For atoms 0 and 1, with the host's values in float64."""
    scopes = tuple((name, role.scope) for name, role in bound.roles.items())
    results = forms.cheapest(bound.potential._parsed, scopes, "potential-shift").results
    fields = opencl._field_names([each.host for each in reachable(results.values()) if each.host])
    values = {}
    for (scope, expression), name in fields.items():
        atoms = (1, 0) if scope == "j" else (0, 1)
        values[name] = evaluate(expression, bound.of_pairs(*atoms) | {"[rvdw]": SETTINGS.rvdw})
    pair = SimpleNamespace(r2=R**2, inv_r=1 / R, inv_r2=R**-2)
    variables = {**FUNCTIONS, "c": SimpleNamespace(**values), "p": pair}
    for line in opencl._statements(results, fields):
        exec(re.sub(r"const real |\(real\)|(?<=\d)f\b", "", line), variables)
    return variables["energy"] - variables["shift"], variables["force"]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(FORMULAS)
def test_the_statements_compute_the_formula(text):
    positions = [[0, 0, 0], [R, 0, 0]]
    system = oclnb.System.from_arrays(positions, charges=[0.6, 1.1], sigma=0.8, epsilon=1.0)
    try:
        potential = oclnb.Potential.from_text(f"{text} + 1/r", {"s": 0.9})
        bound = BoundPotential(system.replace(potential=potential), SETTINGS)
        expected = np.ravel(bound.term(np.array([0]), np.array([1]), np.array([R])))
    except oclnb.InputError:
        assume(False)
    assume(np.abs(expected).max() < 1e3)
    np.testing.assert_allclose(run_statements(bound), expected, rtol=1e-4, atol=1e-4)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(FORMULAS, min_size=3, max_size=3))
@pytest.mark.slow
def test_any_formula_gives_what_openmm_gives(parts):
    """With a definition that is used twice, and in wide numbers too."""
    text = "{} + a * tanh(a + b) + 1/r; a = {}; b = {}".format(*parts)
    text = text.replace("q1", "sigma1").replace("q2", "sigma2")
    positions = [[0, 0, 0], [R, 0, 0]]
    system = oclnb.System.from_arrays(positions, sigma=[0.6, 0.8], epsilon=1.0, box=3.0)
    unshifted = SETTINGS.replace(vdw_modifier="none")
    try:
        potential = oclnb.Potential.from_text(text, {"s": 0.9})
        ours = oclnb.reference(system, unshifted, potential=potential)
    except oclnb.InputError:
        assume(False)
    theirs = by_openmm(system, unshifted, potential)
    assume(np.abs(theirs["forces"]).max() < 1e6 and abs(theirs["lj"]) < 1e6)
    assert ours.lj == pytest.approx(theirs["lj"], rel=1e-7, abs=1e-7)
    np.testing.assert_allclose(ours.forces, theirs["forces"], rtol=1e-6, atol=1e-6)
    values = BoundPotential(system.replace(potential=potential), unshifted).of_pairs(0, 1)
    wide = _evaluate_wide(potential._parsed.energy, values | {"r": R}).narrowed()
    assert wide == pytest.approx(ours.lj, rel=1e-7, abs=1e-7)
