"""Reading formulas and tables, and refusing bad ones."""

import contextlib
import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import oclnb
from oclnb import Potential
from tests.support.processes import output_of

NAMES = "E S N I O Q gamma beta lambda lambda_ if None float real self formula pi σ exp"


@pytest.mark.parametrize("name", NAMES.split())
def test_any_name_is_a_parameter(name):
    potential = Potential(f"{name.removesuffix('_')} * exp(-r)", **{name: 3.0})
    assert potential.force(1.0) == pytest.approx(3 / math.e)


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("-r^2", -4),
        ("2**-r", 0.25),
        ("r^3^2", 512),
        ("1/2*r", 1),
        ("\ufeff 007 × r\r\n − 1.e1 · .5;", 9),
        ("a + b; a = 2*b; b = r + pi", 3 * (2 + math.pi)),
        ("a + b; unused = nothing/0; a = 2*b; b = 3*b; b = r", 18),
        ("r^2; r = r - 0.5", 2.25),
        ("b; a = r; b = a^2", 4),
        ("e^(-r) + E**(r - 2) + pow(e, r)/e + π", math.exp(-2) + 1 + math.e + math.pi),
        ("sqrt((r - 2.5)^2) + (4*(r - 3)^2)^1.5", 8.5),
        ("step(1 - r) * (1 - r)^2.5 + r", 2),
        ("(r/4)^-3 + ((1/r)^4)^2", 8 + 2**-8),
    ],
)
def test_arithmetic(formula, value):
    assert Potential(formula).energy(2.0) == pytest.approx(value)


@pytest.mark.parametrize(
    ("formula", "parameters", "words"),
    [
        ("D*exp(-alpha*r)", {"D": 1, "alfa": 2}, "uses alpha, which has no value. Did you mean"),
        ("D/r", {"D": 1, "a": 2}, "parameter a does not occur"),
        ("D", {"D": 1}, "does not depend on the distance"),
        ("r", {"r": 1}, "r is the distance"),
        ("lambda*r", {"lambda": 1, "lambda_": 2}, "given twice"),
        ("a/r", {"a": [1, 2]}, "must combine a1 and a2"),
        ("a1/r", {"a": [1, 2]}, "has a1 of one atom, but not a2"),
        ("a1*a2/r", {"a": np.eye(2)}, "write a, not a1"),
        ("a/r", {"a": [[1, 2], [3, 4]]}, "a must be symmetric"),
        ("a/r", {"a": np.ones((2, 3))}, "must have shape"),
        ("a/r", {"a": math.nan}, "not a finite number"),
        ("a/r", {"a": "1"}, "real numbers"),
        ("", {}, "is empty"),
        ("2r", {}, r"every product with \*"),
        ("2(r + 1)", {}, r"every product with \*"),
        ("(r + 1", {}, "brackets do not match"),
        ("ln(r)", {}, "calls ln, which is not one of"),
        ("min(r)", {}, "min takes 2 arguments, not 1"),
        ("V = 1/r", {}, "Definitions follow the expression"),
        ("r < 1", {}, "with step, select"),
        ("r.__class__", {}, "cannot hold '.'"),
        ("np.exp(-r)", {}, "without its module"),
        ("a; a = b; b = a + r", {}, "in terms of itself"),
        ("r; r = 1", {}, "does not depend on the distance"),
        ("e^2/r", {}, "uses e, which has no value"),
        ("(-2)^r", {}, "no finite, real value"),
        ("r*1e200*1e200", {}, "float64 cannot hold"),
        ("r/0", {}, "no finite, real value"),
        ("r*sqrt(-1)", {}, "no finite, real value"),
        ("r*9^9^9", {}, "the limit is 1,000"),
        ("((r + r)^200)^200", {}, "the limit is 1,000"),
        ("1e999*r", {}, "too large"),
        ("-" * 1500 + "r", {}, "too long"),
        ("+r" * 501, {}, "500 operations"),
        ("sin(" * 300 + "r" + ")" * 300, {}, "nested 100 deep"),
        ("+r" * 10_001, {}, "20,000 characters"),
        (None, {}, "a formula as text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_formulas_are_refused(formula, parameters, words):
    with pytest.raises(oclnb.InputError, match=words):
        Potential(formula, **parameters)


def test_e_is_eulers_number_only_as_a_base_without_a_value():
    assert Potential("e^(-r)", e=2).energy(1.0) == pytest.approx(0.5)
    typed = Potential.from_text("A * e^(-r)", {"e": 2.0})
    assert typed.parameters == {"A": 1} and typed.energy(1.0) == pytest.approx(1 / math.e)
    assert Potential.from_text("e * r + e^2 / r", {}).parameters == {"e": 1}


def test_a_parameter_may_occur_only_in_an_unused_definition():
    assert Potential("1/r; spare = k * s1 * s2", k=1, s=[1, 2]).energy(2.0) == 0.5


def test_code_grows_with_the_text_and_not_with_the_formula_written_out():
    """Written out, this has 2⁴⁰ parts."""
    steps = "".join(f"; a{n} = sin(a{n + 1}) + a{n + 1} / 2" for n in range(40))
    potential = Potential(f"a0{steps}; a40 = r")
    value, slope = 0.5, 1.0
    for _ in range(40):
        value, slope = math.sin(value) + value / 2, slope * (math.cos(value) + 0.5)
    assert potential.energy(0.5) == pytest.approx(value)
    assert potential.force(0.5) == pytest.approx(-slope, rel=1e-9, abs=0)
    assert len(potential.opencl()) + len(potential.force_formula) < 100_000


def test_a_function_that_would_take_long_to_compile_is_refused():
    steps = Potential(" + ".join(f"1 / (1 + exp({200 + n} * (r - 0.3)))" for n in range(70)))
    with pytest.raises(oclnb.InputError, match="limit is 500 where parts of it overflow"):
        steps.opencl()


def test_a_polynomial_in_horners_form():
    coefficients, text = np.linspace(-1.1, 2.3, 13), "0"
    for each in coefficients:
        text = f"{each} + r*({text})"
    expected = -np.polyval(np.polyder(coefficients), 0.7)
    assert Potential(text).force(0.7) == pytest.approx(expected)
    assert "Term potential(" in Potential(text).opencl(oclnb.Settings(vdw_modifier="force-switch"))


WORDS = ["r", "r", "c6", "2", "0", "0.3", *"+-*/^(),", "exp(", "sqrt(", "max(", "abs(", "**"]
FORMULAS = st.recursive(
    st.sampled_from(["r", "r", "c6", "sigma1*sigma2", "(q1+q2)", "2", "0.3", "0", "-1"]),
    lambda inner: (
        st.builds("({}{}{})".format, inner, st.sampled_from("+-*/^"), inner)
        | st.builds("{}({})".format, st.sampled_from(["exp", "sqrt", "abs", "log", "step"]), inner)
    ),
    max_leaves=7,
)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(FORMULAS | st.lists(st.sampled_from(WORDS), max_size=8).map(" ".join))
def test_any_text_gives_code_or_a_clear_error(text):
    with contextlib.suppress(oclnb.InputError):
        switched = oclnb.Settings(vdw_modifier="force-switch")
        assert "Term potential(" in Potential(text).opencl(switched)


def test_a_potential_is_plain_data():
    morse = Potential.morse()
    assert pickle.loads(pickle.dumps(morse)) == morse != morse.replace(D=2)
    assert repr(Potential("lambda/r", lambda_=2)) == "Potential('lambda/r', lambda_=2.0)"
    assert morse.replace(D=2).opencl() == morse.opencl()
    with pytest.raises(oclnb.InputError, match="no parameter r1"):
        morse.replace(r1=1)


@pytest.mark.slow
def test_work_without_a_potential_loads_no_sympy():
    code = """
        import sys, oclnb, oclnb.plots, oclnb.widgets, oclnb.profiling
        system = oclnb.argon(300)
        oclnb.Nonbonded(oclnb.Runtime(), system), oclnb.reference(system), oclnb.Potential
        print("sympy" in sys.modules)
    """
    assert output_of(code).strip() == "False"
