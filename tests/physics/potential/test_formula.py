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
        ("a; a = b; b = a + r", {}, "in terms of itself"),
        ("r; a = 1", {}, "defines a, but never uses it"),
        ("r; r = 1", {}, "has a meaning already"),
        ("r/0", {}, "no finite, real value"),
        ("r*sqrt(-1)", {}, "no finite, real value"),
        ("r*9^9^9", {}, "the limit is 200"),
        ("((r + r)^200)^200", {}, "the limit is 200"),
        ("1e999*r", {}, "too large"),
        ("-" * 1500 + "r", {}, "too long|cannot read"),
        ("+r" * 1001, {}, "2,000 characters"),
        ("a0;" + "".join(f"a{n}=a{n + 1}+a{n + 1};" for n in range(15)) + "a15=r", {}, "too long"),
        (None, {}, "a formula as text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_formulas_are_refused(formula, parameters, words):
    with pytest.raises(oclnb.InputError, match=words):
        Potential(formula, **parameters)


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        (([0, 1], [1, 0]), "needs 3 to"),
        (([0, 1, 1], [2, 1, 0]), "must rise"),
        (([0, 1, 2], [2, 1]), "energy must have shape"),
        (([0, 1, 2], [math.inf, 1, 0]), r"energy\[0\] is inf"),
        (([0, 1, 2], [2, 1, 0], [-1, -1, -1]), "must be −dV/dr"),
        (([0, 1, 2], np.arange(12).reshape(2, 2, 3)), "symmetric"),
    ],
)
def test_bad_tables_are_refused(columns, words):
    with pytest.raises(oclnb.InputError, match=words):
        Potential.from_table(*columns)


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


def test_work_without_a_potential_loads_no_sympy():
    code = """
        import sys, oclnb, oclnb.plots, oclnb.widgets, oclnb.profiling
        system = oclnb.argon(300)
        oclnb.Nonbonded(oclnb.Runtime(), system), oclnb.reference(system), oclnb.Potential
        print("sympy" in sys.modules)
    """
    assert output_of(code).strip() == "False"
