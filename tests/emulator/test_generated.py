"""Seeded kernels of nested loops, branches, jumps and mixed integer types, against PoCL."""

import random

import numpy as np
import pytest

from tests.support.emulated import emulated, on_the_device

ITEMS, GROUP, FUNCTIONS = 160, 80, 5
TYPES = {"a": "uint", "b": "uint", "c": "ulong", "d": "uchar", "e": "short"}
PLACES = [*TYPES, "v.x", "v.w", "s.n", "s.bytes.y", "own[a % 5]", "own[2]", "v[d % 4]"]
HEAD = """
typedef struct { ushort n; uchar3 bytes; } Small;
__constant Small table[3] = {{7, (uchar3)(1, 2, 3)}, {65535, (uchar3)(200)}, {0}};
"""


class Author:
    """Writes code whose every result is defined: the arithmetic is unsigned, and loops end."""

    def __init__(self, seed):
        self.rng, self.names = random.Random(seed), 0

    def value(self, depth=2):
        pick = self.rng.choice
        if depth == 0:
            others = [str(self.rng.randrange(40)), "in[b % 64]", "table[a % 3].n"]
            return f"(uint){pick([*PLACES, *others])}"
        x, y = self.value(depth - 1), self.value(self.rng.randrange(depth))
        forms = [f"{x} {operator} {y}" for operator in "+-*&|^"]
        forms += [f"{x} >> {y}", f"{x} << 3", f"{x} / ({y} | 1)", f"{x} % 7", f"min({x}, {y})"]
        forms += [f"(int){x} / 5", f"(int){x} % ((int)({y} % 9) + 1)", f"(int){x} >> 4"]
        forms += [f"{self.test(depth - 1)} ? {x} : {y}", f"(char){x}", f"(c * {x}) >> 29"]
        forms += [f"{x} << 5 | {x} >> 27", f"(float)({x} % 1000) * 0.25f", f"as_uchar4({x}).z"]
        return f"(uint)({pick(forms)})"

    def test(self, depth=1):
        x, y = self.value(depth), self.value(0)
        forms = [f"{x} & 1", f"{x} < {y}", f"(int){x} >= (int){y}", f"{x} % 3 == 0 && {y} & 2"]
        return f"({self.rng.choice([*forms, f'any(as_int4(v * {x}).xyz < 0)'])})"

    def statement(self, depth, in_loop):
        self.names += 1
        k, pick = f"k{self.names}", self.rng.choice
        if depth == 0 or self.rng.random() < 0.25:
            forms = [f"{pick(PLACES)} {pick(['=', '+=', '^='])} {self.value()};"] * 6
            forms += [f"v = v.yzwx + {self.value(1)};", f"s = table[{self.value(1)} % 3];"]
            forms += [f"if {self.test()} return {self.value(1)};", f"if {self.test()} goto end;"]
            if in_loop:
                forms += [f"if {self.test()} {jump};" for jump in ("break", "continue")] * 2
            return pick(forms)

        def block(loop=in_loop):
            return " ".join(self.statement(depth - 1, loop) for _ in range(self.rng.randint(1, 3)))

        return pick(
            [
                lambda: f"if {self.test()} {{ {block()} }} else {{ {block()} }}",
                lambda: f"for (uint {k} = {self.value(1)} % 5; {k}--;) {{ {block(True)} }}",
                lambda: (
                    f"{{ int {k} = 0; do {{ {block(True)} }} while (++{k} < 4 && {self.test()}); }}"
                ),
                lambda: f"{{ int {k} = 0; while ({k}++ < 3) {{ {block(True)} }} }}",
                lambda: (
                    f"switch ({self.value(1)} % 5) {{ case 0: {block()} case 1: {block()} break; "
                    f"case 3: break; default: {block()} }}"
                ),
                # This loop has two ways in.
                lambda: (
                    f"{{ int {k} = 0; if {self.test()} goto in_{k}; for (; {k} < 3; {k}++) "
                    f"{{ {block(True)} in_{k}: {block(True)} }} }}"
                ),
            ]
        )()

    def kernel(self):
        start = " ".join(
            f"{kind} {name} = x * {2 * n + 1};" for n, (name, kind) in enumerate(TYPES.items())
        )
        start += " uint4 v = (uint4)(x, y, 3, x ^ y); Small s = table[y % 3]; uint own[5] = {y};"
        total = " + ".join(f"{2 * n + 1}u * (uint){place}" for n, place in enumerate(PLACES))
        functions = [
            f"uint f{n}(__global const uint *in, uint x, uint y) {{ {start}\n"
            + "\n".join(self.statement(3, False) for _ in range(3))
            + f"\nend: return {total}; }}"
            for n in range(FUNCTIONS)
        ]
        rounds = "".join(
            f"shared[t] = x = out[{n * ITEMS} + i] = f{n}(in, x, y); barrier(CLK_LOCAL_MEM_FENCE);"
            f"y = shared[(t + {7 * n + 33}) % {GROUP}]; barrier(CLK_LOCAL_MEM_FENCE);\n"
            for n in range(FUNCTIONS)
        )
        return f"""{HEAD}{chr(10).join(functions)}
        __kernel void k(__global const uint *in, __global uint *out) {{
            __local uint shared[{GROUP}];
            uint i = get_global_id(0), t = get_local_id(0), x = in[i], y = get_group_id(0);
            {rounds}
        }}"""


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 5))]
)
@pytest.mark.slow
def test_a_generated_kernel_gives_what_pocl_does(rt, seed):
    author = Author(seed)
    source, inputs = author.kernel(), np.random.default_rng(seed).integers(0, 2**32, ITEMS, "u4")
    args = [inputs, np.zeros(FUNCTIONS * ITEMS, "u4")]
    expected = on_the_device(rt, source, args, ITEMS, GROUP, flags=["-cl-opt-disable"])[1]
    for options in ({}, {"width": 64}, {"optimise": False, "together": True}):
        assert np.array_equal(emulated(source, args, ITEMS, GROUP, **options)[1], expected), options
