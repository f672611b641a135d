"""Our reading of `#if` and `#include`, with the driver's own preprocessor as the judge."""

import random

import numpy as np
import pyopencl as cl
import pytest
from hypothesis import given, strategies as st

from oclnb import BuildError
from oclnb.opencl.programs import BuildRequest, discover
from oclnb.opencl.programs.preprocessor.conditions import evaluate
from oclnb.opencl.programs.preprocessor.directives import parse_file
from oclnb.opencl.programs.preprocessor.unit import assemble
from tests.support.kernels import STORE, stored, write_files

MACROS = """
#define TWO 2
#define SUM 1 + TWO
#define SELF SELF
#define TWICE(x) ((x) * 2)
#define GLUE(a, b) a ## b
#define FIRST(a, ...) a
"""
OPERANDS = [
    *("0", "1", "7", "010", "0x1F", "3u", "'a'", "TWO", "SUM", "SELF", "NOBODY"),
    *("TWICE(SUM)", "GLUE(T,WO)", "FIRST(4,5,6)", "defined TWO", "defined(NOBODY)"),
]
OPERATORS = [*"+-*/%<>&|^", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"]
PIECES = [
    *("#if", "#ifdef", "#ifndef", "#elif", "#else", "#endif", "#define", "#undef", "#include"),
    *("#pragma once", "defined", "##", "/*", "*/", "//", "<a>", "...", "F("),
    *"AB(),01!?:\\\"'",
    *"\n" * 12,
]
soup = st.lists(st.sampled_from(PIECES), max_size=40).map(" ".join)


def macros_of(text):
    return assemble(BuildRequest(source=text)).macros


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice(OPERANDS)
    a, b, c = (random_expression(rng, rng.randrange(depth)) for _ in range(3))
    sign = rng.choice(OPERATORS)
    # A zero divisor or a wild shift is the compiler's to refuse.
    b = rng.choice("1235") if sign in ("/", "%") else b
    binary = f"(({a}) {sign} {rng.choice('123')})" if sign in ("<<", ">>") else f"{a} {sign} {b}"
    return rng.choice(
        [binary, binary, f"({binary})", f"{rng.choice('!~-')} {a}", f"({a} ? {b} : {c})"]
    )


def test_conditions_agree_with_the_compiler(rt):
    rng, macros = random.Random(1), macros_of(MACROS)
    verdicts = {e: evaluate(e, macros) for e in (random_expression(rng, 4) for _ in range(1500))}
    decided = {e: verdict for e, verdict in verdicts.items() if verdict is not None}
    assert len(decided) > 0.8 * len(verdicts)
    checks = (
        f"#if !!({e}) != {verdict:d}\n#error we differ\n#endif\n" for e, verdict in decided.items()
    )
    rt.build(source=MACROS + "".join(checks) + "__kernel void k() {}")


@pytest.mark.parametrize(
    ("expression", "verdict"),
    [
        ("__OPENCL_VERSION__ >= 120", None),
        ("defined cl_khr_fp64", None),
        ("0 && defined cl_khr_fp64", False),
        ("defined(__GNUC__) || TWO", True),
        ("-1 < 1u", None),
        ("1 / 0", None),
        ("1 +", None),
        ("(" * 5000, None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_only_the_compiler_knows_is_left_to_it(expression, verdict):
    assert evaluate(expression, macros_of(MACROS)) is verdict


def random_block(rng, marks, headers, depth):
    lines = []
    for _ in range(rng.randrange(2, 6)):
        name, roll = rng.choice("ABC"), rng.random()
        if roll < 0.25 and depth:
            tests = [f"defined {name}", f"{name} > 1", f"!{name}", "defined __OPENCL_VERSION__"]
            tests += ["defined __NO_SUCH_COMPILER__"]
            for opening in [f"#if {rng.choice(tests)}", f"#elif {rng.choice(tests)}", "#else"]:
                lines += [opening, *random_block(rng, marks, headers, depth - 1)]
            lines.append("#endif")
        elif roll < 0.45:
            lines += [f"#undef {name}", *[f"#define {name} {rng.randrange(3)}"] * rng.randrange(2)]
        elif roll < 0.6 and headers:
            header = f'"{rng.choice(headers)}"'
            through_macro = ["#undef NEXT", f"#define NEXT {header}", "#include NEXT"]
            lines += rng.choice([[f"#include {header}"], through_macro])
        else:
            lines.append(f"out[{len(marks)}]++;")
            marks.append(lines[-1])
    return lines


def test_a_random_tree_of_includes_runs_as_with_the_drivers_own_includes(rt, tmp_path_factory):
    rng, marks, files = random.Random(5), [], {}
    for number in range(6):
        once = ["#pragma once"] * (number % 3 == 2)
        files[f"h{number}.h"] = "\n".join(once + random_block(rng, marks, list(files), 2)) + "\n"
    body = [line for _ in range(6) for line in random_block(rng, marks, list(files), 2)]
    text = "\n".join(["__kernel void k(__global int *out) {", *body, "}\n"])
    main = write_files(tmp_path_factory.mktemp("tree"), {"main.cl": text, **files})

    ours, theirs = np.zeros((2, len(marks)), np.int32)
    program = rt.build(main)
    program.k(1, None, ours)
    buffer = cl.Buffer(rt.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=theirs)
    native = cl.Program(rt.context, text).build(["-w", "-I", str(main.parent)], cache_dir=False)
    cl.Kernel(native, "k")(rt.queue, (1,), None, buffer)
    cl.enqueue_copy(rt.queue, theirs, buffer)
    assert ours.tolist() == theirs.tolist()
    assert 0 < np.count_nonzero(ours) < len(marks) and ours.max() > 1

    unit = program.unit
    for file, content in unit.files.items():
        for number, line in enumerate(content.split("\n"), 1):
            if line in marks:
                ran = theirs[marks.index(line)] > 0
                assert (number in unit.certain[file]) <= ran <= (number in unit.live[file])


def test_an_include_through_a_macro_that_the_compiler_chooses(rt, tmp_path):
    choose = (
        '#ifdef __OPENCL_VERSION__\n#define H "a.h"\n#else\n#define H "b.h"\n#endif\n#include H\n'
    )
    files = {"k.cl": choose + STORE, "a.h": "#define VALUE 1", "b.h": "#error not this one"}
    assert stored(rt.build(write_files(tmp_path, files))) == 1


def test_includes_in_comments_and_dead_branches_need_not_exist(tmp_path):
    text = '// #include "a.h"\n/*\n#include "b.h"\n*/\n#if 0\n#include "c.h"\n#endif\n'
    text += '#if __has_include("d.h")\n#include "d.h"\n#endif\n'
    assert assemble(BuildRequest(source=text)).problems == []


@pytest.mark.parametrize(
    ("text", "line", "complaint"),
    [
        ('\n#include "gone.h"', 2, r'cannot find "gone.h"; looked in .*kernels'),
        ("\n\n#if 1\nint x;", 3, "has no #endif"),
        ("#endif", 1, "#endif without #if"),
        ("int x;\n/* open", 2, "never closed"),
        ("#include NOTHING", 1, "does not name a file"),
        ('#include "k.cl"', 1, "nest without end"),
    ],
)
def test_structural_faults_name_their_line(rt, tmp_path, text, line, complaint):
    main = write_files(tmp_path, {"k.cl": text})
    with pytest.raises(BuildError, match=complaint) as caught:
        rt.build(main)
    assert (caught.value.file, caught.value.line) == (str(main), line)


def test_includes_that_multiply_without_end_are_refused(rt, tmp_path):
    files = {f"{n}.h": f'#include "{n + 1}.h"\n' * 2 for n in range(40)} | {"40.h": ""}
    with pytest.raises(BuildError, match="over the limit"):
        rt.build(write_files(tmp_path, files))


def test_macros_that_multiply_without_end_are_left_to_the_compiler():
    doubling = "".join(f"#define M{n} M{n + 1} + M{n + 1}\n" for n in range(60))
    assert evaluate("M0", macros_of(doubling)) is None


@given(soup)
def test_any_text_keeps_its_line_numbers(text):
    parsed = parse_file(text)
    assert len(parsed.code) == len(parsed.lines)
    assert all(1 <= d.first <= d.last <= len(parsed.lines) for d in parsed.directives)
    unit = assemble(BuildRequest(source=text))
    out = unit.text.split("\n")
    plain = {line for line, code in zip(parsed.lines, parsed.code, strict=True) if code.strip()}
    for number, line in enumerate(out, 1):
        if line in plain:
            assert parsed.lines[unit.locate(number)[1] - 1] == line


@given(soup)
def test_any_text_can_be_searched_for_defines(text):
    found = discover(BuildRequest(source=text))
    assert all(name.isidentifier() for name in found.defines)
    assert found.inactive["<source>"] <= set(range(1, text.count("\n") + 2))
