import math

import numpy as np
import pytest
from hypothesis import given, strategies as st

from oclnb import BuildOptions, InputError
from oclnb.opencl.programs import BuildRequest
from oclnb.opencl.programs.preprocessor.defines import (
    as_option,
    checked_defines,
    literal,
    parse_defines,
    parse_typed,
    parse_value,
)
from oclnb.opencl.programs.preprocessor.directives import parse_file


def test_every_kind_of_value_reaches_the_kernel(rt):
    source = """
    __kernel void k(__global float *out) {
        TYPE whole = 7.9f;
        const float values[] = {INT, NEGATIVE, YES, NO, BARE, FLOAT, NUMPY, SUM, SQUARE(3), whole,
                                sizeof(TEXT), sizeof(FLOAT), ENDLESS};
        for (int i = 0; i < 13; i++) out[i] = values[i];
    }"""
    defines = {
        **{"INT": 16, "NEGATIVE": -3, "YES": True, "NO": False, "BARE": None, "FLOAT": 0.25},
        **{"NUMPY": np.int16(5), "SUM": "(1 + 2)", "SQUARE(x)": "((x) * (x))"},
        **{"TYPE": "unsigned int", "TEXT": "\"a -DB='c' // d\"", "ENDLESS": -math.inf},
    }
    out = np.zeros(13, np.float32)
    rt.build(source=source, defines=defines).k(1, None, out)
    assert out.tolist() == [16, -3, 1, 0, 1, 0.25, 5, 3, 9, 7, 15, 4, -math.inf]


@pytest.mark.parametrize(
    ("defines", "complaint"),
    [
        ({"MY TILE": 1}, "letters, digits and underscores"),
        ({"2D": 1}, "do not start with a digit"),
        ({"": 1}, "cannot name"),
        ({3: 1}, "cannot name"),
        ({"defined": 1}, "cannot name"),
        ({"-cl-opt-disable": None}, "as build options"),
        ({"A=1": None}, "separately"),
        ({"A": "1\n#define B 2"}, "one line"),
        ({"A": "1 \\"}, "one line"),
        ({"A": '"open'}, "unclosed quote"),
        ({"A": "1 /* rest"}, "comment"),
        ({"A": "1 -DB=2"}, "looks like a compiler option"),
        ({"A": "-cl-fast-relaxed-math"}, "looks like a compiler option"),
        ({"A": [1, 2]}, "not list"),
        ({"A": 2**64}, "64 bits"),
        ({"A": 1e300}, "does not fit in a float"),
        (["A=1"], "must be a dict"),
    ],
)
def test_bad_defines_are_refused_with_the_reason(defines, complaint):
    with pytest.raises(InputError, match=complaint):
        BuildRequest(source="", defines=defines)


def test_a_define_given_twice_must_agree_with_itself():
    assert parse_defines(["A", "A=1"]) == {"A": None}
    with pytest.raises(InputError, match="A is given twice, as 1 and 2"):
        parse_defines(["A=1", "A=2"])
    request = BuildRequest(source="", defines={"A": 1}, options=BuildOptions(extra="-DA=2"))
    with pytest.raises(InputError, match="given twice"):
        request.command("pocl")


@pytest.mark.parametrize(
    ("typed", "defines"),
    [
        ("", {}),
        ("FAST", {"FAST": None}),
        (" TILE = 16 ", {"TILE": 16}),
        ("T=unsigned int", {"T": "unsigned int"}),
        ("N=A == 2", {"N": "A == 2"}),
        ("A B=2 C=0.5f", {"A": None, "B": 2, "C": 0.5}),
        ("-DA -D B=2 '-DT=long int'", {"A": None, "B": 2, "T": "long int"}),
        ("EPS=1e-7", {"EPS": "1e-7"}),
        ("MODE=010", {"MODE": "010"}),
    ],
)
def test_typed_defines(typed, defines):
    assert parse_typed(typed) == defines


def test_a_flag_among_typed_defines_is_refused():
    with pytest.raises(InputError, match="-cl-mad-enable is not a define"):
        parse_typed("-DA -cl-mad-enable")


@given(st.integers(-(10**17), 10**17) | st.floats(allow_nan=False, allow_infinity=False, width=32))
def test_numbers_survive_being_written_and_read(number):
    (value,) = parse_defines([as_option("A", number)[2:]]).values()
    assert value == number and type(value) is type(number)
    assert parse_value(literal(number)) == number


@given(st.text("ab1 \t\n\r\\\"'/*#-D=?\u2028", max_size=12) | st.text(max_size=8))
def test_an_accepted_value_stays_on_its_own_line(value):
    try:
        checked_defines({"A": value})
    except InputError:
        return
    parsed = parse_file(f"#define A {literal(value)}\nint after;\n")
    assert [(d.name, d.last) for d in parsed.directives] == [("define", 1)]
    assert parsed.code[1] == "int after;"


@given(st.text("AB_1 =-D'\"(),", max_size=16))
def test_typed_text_gives_valid_defines_or_our_error(typed):
    try:
        defines = parse_typed(typed)
    except InputError:
        return
    assert checked_defines(defines) == defines
