"""A newcomer's slips get their own line and a plain sentence, and sound code gets neither."""

import pytest

import oclnb
from oclnb.opencl.programs.slips import silent_slips, unmatched_brace
from oclnb.opencl.programs.sources import kernel_root, read_source

HEAD = """\
__kernel void k(int n, __global const float *x,
                __global float *y)
{
    int i = get_global_id(0);
"""
FIRST = 5  # The body's first line.
# A body, the line of it that is at fault, and some words of the advice.
ERRORS = [
    ("y[i] = x[i] ** 2;", 0, "power"),
    ("y[i] = x[i] ^ 2;", 0, "power"),
    ("y[i] = 2 * x[i]\n\ny[0] = 1;", 0, "semicolon"),
    ("float a = sqrt(x[i])\ny[i] = a;", 0, "semicolon"),
    ("if (i < n) {\n    y[i] = 1;\ny[0] = 2;", 0, "never closed"),
    ("if (i < n)\n    y[i] = 1;\n}\ny[0] = 2;", 2, "closes nothing"),
    ("if (i < n and i > 0) y[i] = 1;", 0, "`&&`"),
    ("if (i < n or i > 0) y[i] = 1;", 0, "`||`"),
    ("if (not i) y[i] = 1;", 0, "`!`"),
    ("if (i < n) y[i] = 1;\nelif (i > n) y[i] = 2;", 1, "`else if"),
    ("# twice the value\ny[i] = 1;", 0, "`//`"),
    ("y[i] = 1;  # twice the value", 0, "`//`"),
    ("# if it is even\ny[i] = 1;", 0, "`//`"),
    ('"""Twice."""\ny[i] = 1;', 0, "docstrings"),
    ("if i < n:\n    y[i] = 1;", 0, "`if (condition)"),
    ("if (i < n):\n    y[i] = 1;", 0, "`if (condition)"),
    ("for j in range(n):\n    y[j] = 1;", 0, "`for (int j = 0;"),
    ("if (i % 2 = 0) y[i] = 1;", 0, "`==`"),
    ("if ((i + 1) % min(n, 2) = 0) y[i] = 1;", 0, "`==`"),
    ("const int k = i;\nif (i >= n / 2) k = 0;", 1, "without `const`"),
    ("a = 2;\ny[i] = a;", 0, "`float a = "),
    ("y[i] = np.sqrt(x[i]);", 0, "no `np.`"),
    ("y[i] = len(x);", 0, "its length"),
    ("y[i] = True;", 0, "`true`"),
    ("print(i);", 0, "`printf("),
    ("barrier();", 0, "CLK_LOCAL_MEM_FENCE"),
    ("y[i] = abs(x[i]);", 0, "`fabs`"),
    ("y[i] = sqrt(i);", 0, "`(float)i`"),
    ("y[i] = float(i);", 0, "`(float)x`"),
    ("y[i] = i // 2;\ny[0] = 1;", 0, "starts a comment"),
    ("y[i] = 1 if i else 2;", 0, "`test ? a : b`"),
    ("y[i] = (x[i] + 1;", 0, "not closed"),
    ("y[i] = x[1:3];", 0, "slices"),
    ("y[i] = x[get_global_id];", 0, "`get_global_id(0)`"),
]
WARNINGS = [
    ("if (i < n);\n    y[i] = 1;", 0, "always runs"),
    ("for (int j = 0; j < min(n, 2); j++);\n    y[i] += 1;", 0, "ends the loop"),
    ("if (i < n)\n    y[i] = 1;\n    y[i] += 2;", 0, "ignores indentation"),
    ("if (i = n) y[i] = 1;", 0, "`==`"),
    ("y[i] = 0;\ny[i] == 1;", 1, "stores nothing"),
    ("y[i] = i ^ 2;", 0, "power"),
    ("y[i] = 1 / 2 * x[i];", 0, "is 0"),
    ("y[i] = x[i, 0];", 0, "last index"),
]
SOUND = [
    "do i++;\nwhile (i < n);\ny[i] = 1;",
    "for (; i < n; i++);\ny[i] = 1;",
    "if ((i = n)) y[i] = 1;",
    "for (int j = 0; j == 0; j++)\n    y[j] = 1;",
    "y[i] = x[i ^ 2];",
    "y[i] = (i >> 1) ^ 2;",
    "y[i] = x[i] * 1 / 2 + 1 / 2.0f;",
    "y[i] = x[min(i, n)];",
    'printf("if (i); 1^2"); // if (i);',
    "if (i)\n    y[i] = 1;\ny[0] = 2;",
    "if (i)\n#if A\n    y[i] = 1;\n#else\n    y[i] = 2;\n#endif",
]


def kernel(body):
    return HEAD + "".join(f"    {line}\n" for line in body.split("\n")) + "}\n"


@pytest.mark.slow
@pytest.mark.parametrize(("body", "line", "words"), ERRORS, ids=[each[0] for each in ERRORS])
def test_slip_that_does_not_build(on_device, body, line, words):
    with pytest.raises(oclnb.BuildError) as caught:
        on_device.build(source=kernel(body))
    first = next(each for each in caught.value.messages if each.severity == "error")
    assert (first.line, words in first.text) == (FIRST + line, True), caught.value
    assert first.text in str(caught.value)


@pytest.mark.slow
@pytest.mark.parametrize(("body", "line", "words"), WARNINGS, ids=[each[0] for each in WARNINGS])
def test_slip_that_builds(on_device, body, line, words):
    with pytest.warns(UserWarning, match=f"<source>:{FIRST + line}:"):
        program = on_device.build(source=kernel(body))
    (message,) = (each for each in program.messages if words in each.text)
    assert (message.severity, message.line) == ("warning", FIRST + line)
    assert body.split("\n")[line] in program.log


def test_a_workload_tells_of_a_slip_as_it_is_made():
    with pytest.warns(UserWarning, match="C cannot chain"):
        source = kernel("if (0 < i < n) y[i] = 1;")
        oclnb.KernelWorkload(source=source, args=[oclnb.Output(1)], global_size=1, expected=[1])


@pytest.mark.parametrize("body", SOUND)
def test_sound_code_is_left_alone(body):
    assert silent_slips(kernel(body)) == ()
    assert unmatched_brace(kernel(body)) is None


def test_a_branch_that_is_switched_off_is_left_alone(rt):
    assert "always runs" not in rt.build(source=kernel("#if 0\nif (i);\n#endif")).log


def test_no_shipped_kernel_has_a_slip():
    found = {file.name: silent_slips(read_source(file)) for file in kernel_root().rglob("*.cl*")}
    assert found and not {name: slips for name, slips in found.items() if slips}


def test_a_brace_is_found_in_a_long_kernel_wherever_it_is_missing():
    lines = read_source(kernel_root() / "exercises/lost-exclusion.cl").split("\n")
    closing = [n for n, line in enumerate(lines) if line.strip() == "}"]
    opening = [n for n, line in enumerate(lines, 1) if line.endswith("{")]
    blamed = [unmatched_brace("\n".join(lines[:n] + lines[n + 1 :])).line for n in closing]
    assert blamed == opening[::-1]
