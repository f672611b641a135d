"""What a struct is made of decides whether a capture compares it with a tolerance."""

import pytest

from oclnb.opencl import BuildRequest
from oclnb.opencl.programs.preprocessor.unit import assemble
from oclnb.opencl.programs.signatures import uniform_member_type

OPENING = "#define real float\n#define real4 float4\n#define PAIR(a) real a##1; real a##2;\n"


@pytest.mark.parametrize(
    ("definition", "element"),
    [
        ("struct\n{\n real v, x, y;\n}", "float"),
        ("struct { real4 x; GIVEN y[2 * 2]; PAIR(z) }", "float"),
        ("struct __attribute__((packed)) { real x; } __attribute__((aligned(4)))", "float"),
        ("union { struct { real x, y; } parts; float2 both; }", "float"),
        ("struct { union { real x; int bits; }; real y; }", None),
        ("struct { real x; int n; }", None),
        ("struct { real x; __global real *next; }", None),
    ],
)
def test_members_are_seen_through_macros_attributes_and_unions(definition, element):
    request = BuildRequest(source=f"{OPENING}typedef {definition} S;", defines={"GIVEN": "real"})
    assert uniform_member_type("S*", assemble(request)) == element
