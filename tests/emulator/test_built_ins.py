"""Every built-in function against PoCL. Each family is one kernel, with a row for each function."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from oclnb.emulator.library import integers, maths, vectors
from tests.support.emulated import emulated, on_the_device

N = 96
DTYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
DTYPES |= {"long": "i8", "ulong": "u8", "float": "f4", "double": "f8"}
INTEGERS = list(DTYPES)[:8]

OF_ONE = """acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt ceil cos cosh cospi erf erfc
    exp exp2 exp10 expm1 fabs floor log log2 log10 log1p logb ilogb rint round rsqrt sin sinh
    sinpi sqrt tan tanh tanpi tgamma trunc degrees radians sign isfinite isinf isnan isnormal
    signbit"""
OF_TWO = """atan2 atan2pi copysign fdim fmax fmin fmod hypot maxmag minmag nextafter pow powr
    remainder step isequal isnotequal isgreater isgreaterequal isless islessequal islessgreater
    isordered isunordered"""
OF_FLOATS = [
    *(f"{name}(a)" for name in OF_ONE.split()),
    *(f"{name}(a, b)" for name in OF_TWO.split()),
    *("fma(a, b, c)", "bitselect(a, b, c)", "select(a, b, code % 3)", "isnan(nan(code))"),
    *("ldexp(a, n)", "pown(a, n)", "rootn(a, n)", "fract(a, &p)", "p", "modf(a, &p)", "p"),
    *(
        "sincos(a, &p)",
        "p",
        "frexp(a, &m)",
        "m",
        "remquo(a, b, &m)",
        "m % 8",
    ),
    *("lgamma(a) + 9", "lgamma_r(a, &m) + 9"),  # Near its zeros, OpenCL asks for no accuracy.
]
# OpenCL leaves these open for infinities and NaN.
OF_FINITE_FLOATS = [
    *("min(a, b)", "max(a, b)", "clamp(a, fmin(b, c), fmax(b, c))", "mad(a, b, c)"),
    *("mix(a, b, fract(c, &p))", "smoothstep(b, b + 2, a)", "(lgamma_r(a, &m), m)"),
]
OF_INTEGERS = [
    *(f"{name}(a)" for name in ("abs", "clz", "popcount")),
    *(
        f"{name}(a, b)"
        for name in ("abs_diff", "add_sat", "sub_sat", "hadd", "rhadd", "max", "min")
    ),
    *("mul_hi(a, b)", "rotate(a, b)", "clamp(a, min(b, c), max(b, c))", "mad_hi(a, b, c)"),
    *("mad_sat(a, b, c)", "bitselect(a, b, c)", "select(a, b, c)"),
]


def numbers(kind, shape, *, special=True, seed=0):
    rng, dtype = np.random.default_rng(seed), np.dtype(DTYPES[kind])
    if dtype.kind == "f":
        usual = rng.normal(size=shape) * 10.0 ** rng.integers(-1, 2, shape)
        edges = [0, -0.0, 1, -1, 0.5, -2.5, 2, 3, np.inf, -np.inf, np.nan] if special else [0.75]
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        usual = rng.integers(low, high, shape, dtype, endpoint=True)
        usual >>= rng.integers(0, 8 * dtype.itemsize, shape, dtype)
        edges = [0, 1, low, high, high - 1, low + 1]
    chosen = rng.choice(np.array(edges, dtype), shape)
    return np.where(rng.random(shape) < 0.3, chosen, usual.astype(dtype))


def assert_alike(rt, body, rows, result, inputs, *, ulps=0, floor=0.0):
    """`body` may use `in` and `i`, and each `OUT(x)` in it fills the next of the `rows`."""
    kind = next(name for name, code in DTYPES.items() if inputs.dtype == code)
    source = f"""#define OUT(x) out[row++ * {N} + i] = x;
    __kernel void k(__global const {kind} *in, __global {result} *out) {{
        int i = get_global_id(0), row = 0;
        {body}
    }}"""
    args = [inputs, np.zeros((len(rows), N), DTYPES[result])]
    found, expected = emulated(source, args, N)[1], on_the_device(rt, source, args, N, 1)[1]
    wrong = (found != expected) & ~(np.isnan(found) & np.isnan(expected))
    if ulps:
        with np.errstate(invalid="ignore", over="ignore"):
            allowed = ulps * np.finfo(inputs.dtype).eps * np.maximum(abs(expected), floor)
            wrong &= ~(abs(found - expected) <= allowed)
    faults = {rows[r]: (inputs[i], found[r, i], expected[r, i]) for r, i in np.argwhere(wrong)}
    assert not faults


def each(calls):
    return "".join(f"OUT({call})\n" for call in calls)


def test_the_tests_name_every_function_of_the_tables():
    tried = " ".join([*OF_FLOATS, *OF_FINITE_FLOATS, *OF_INTEGERS, *OF_VECTORS, *OF_INTS, *FAST])
    tried += " upsample("
    llvm = {"minimum", "maximum", "is.fpclass", "fshl", "fshr", "bswap", "bitreverse", "cmp", "ctz"}
    names = {*maths.FUNCTIONS, *maths.WITH_SECOND_RESULT, *integers.FUNCTIONS, *vectors.FUNCTIONS}
    assert {name for name in names if f"{name}(" not in tried and "reduce" not in name} <= llvm


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["float", "double"])
@pytest.mark.parametrize("special", [True, False])
def test_functions_of_floats(rt, kind, special):
    calls = OF_FLOATS if special else OF_FINITE_FLOATS
    start = f"""{kind} a = in[3 * i], b = in[3 * i + 1], c = in[3 * i + 2], p;
        int n = i % 11 - 5, m; {"uint" if kind == "float" else "ulong"} code = i;"""
    inputs = numbers(kind, (N, 3), special=special)
    floor = 1e-30 if special else 30
    assert_alike(rt, start + each(calls), calls, kind, inputs, ulps=16, floor=floor)


FAST = [
    f"{prefix}_{call}"
    for prefix in ("native", "half")
    for call in (
        *(f"{name}(a)" for name in ("cos", "exp", "exp2", "exp10", "log", "log2", "log10")),
        *(f"{name}(a)" for name in ("recip", "rsqrt", "sin", "sqrt", "tan")),
        *("divide(a, b)", "powr(a, b)"),
    )
]


def test_fast_functions(rt):
    inputs = np.random.default_rng(0).uniform(0.1, 1.2, (N, 2)).astype(np.float32)
    body = "float a = in[2 * i], b = in[2 * i + 1];" + each(FAST)
    assert_alike(rt, body, FAST, "float", inputs, ulps=8192, floor=0.1)


OF_INTS = ["mul24(a >> 12, b >> 20)", "mad24(a >> 12, b >> 20, c)"]


def test_functions_of_integers(rt):
    body, rows = "", []
    for column, kind in enumerate(INTEGERS):
        calls = [*OF_INTEGERS, *(OF_INTS if kind.endswith("int") else ())]
        if "long" not in kind:
            calls.append(f"upsample(a, as_u{kind.removeprefix('u')}(b))")
        reads = [f"{n} = in[24 * i + {3 * column + at}]" for at, n in enumerate("abc")]
        body += f"{{ {kind} {', '.join(reads)}; {each(calls)} }}"
        rows += [f"{call} of {kind}" for call in calls]
    inputs = np.hstack([numbers(kind, (N, 3)).astype(np.int64) for kind in INTEGERS])
    assert_alike(rt, body, rows, "long", inputs)


OF_VECTORS = [
    *("dot(a, b)", "dot(a.xyz, b.xyz)", "dot(a.x, b.x)", "length(a)", "length(a.x)"),
    *("distance(a.xy, b.xy)", "fast_length(a)", "fast_distance(a, b)", "normalize(a).y"),
    *("fast_normalize(a.xyz).z", "normalize(a * 0).x", "cross(a, b).x", "cross(a, b).w"),
    *("cross(a.xyz, b.xyz).y", "any(a < b)", "all(a.xy < b.xy)", "isless(a, b).z"),
    *("shuffle(a, as_uint2(b.xy)).y", "shuffle2(a, b, as_uint8((float8)(b, a))).s5"),
    *("select(a, b, as_int4(a)).w", "(a < b ? a : b).y", "fmax(a, 0.5f).z", "step(0.5f, a).y"),
    *("clamp(a, -1.0f, 1.0f).w", "mix(a, b, 0.25f).x", "ldexp(a, 3).y", "fract(a, &p).z", "p.w"),
    *("as_uchar16(a).s9", "as_short8(a).s3", "as_long2(a).y >> 40", "vload3(i, in).z"),
    *("vload8(i, in).s6", "max(convert_int4(a), 0).y", "vload_half(i, (__global half *)in) < 1"),
]


def test_functions_of_vectors(rt):
    body = "float4 a = vload4(2 * i, in), b = vload4(2 * i + 1, in), p;" + each(OF_VECTORS)
    inputs = numbers("float", (N, 8), special=False)
    assert_alike(rt, body, OF_VECTORS, "float", inputs, ulps=64, floor=10)


@pytest.mark.parametrize("kind", ["float", "double", "long", "ulong", "int"])
def test_conversions(rt, kind):
    inputs = numbers(kind, N)
    if inputs.dtype.kind == "f":
        inputs = np.where(np.isnan(inputs), 1e30, inputs * 8.0 ** (np.arange(N) % 24)).astype(
            inputs.dtype
        )
    modes = ["", "_rte", "_rtz", "_rtp", "_rtn"]
    calls = [f"convert_{to}_sat{mode}(a)" for to, mode in itertools.product(INTEGERS, modes)]
    calls += [f"convert_{to}(a)" for to in INTEGERS if inputs.dtype.kind != "f"]
    calls += [f"as_int(convert_float{mode}(a))" for mode in modes]
    calls += [f"as_long(convert_double{mode}(a))" for mode in modes]
    if inputs.dtype.kind == "f":
        calls += [f"(vstore_half{mode}(a / 4096, 0, (half *)h), h[0])" for mode in modes]
        calls += [f"(vstorea_half3(({kind}3)(1, 2, a), 1, (half *)h), h[6])"]
        calls += ["as_int(vloada_half3(1, (half *)h).z)", "as_int(vload_half2(2, (half *)h).y)"]
    body = f"{kind} a = in[i]; ushort h[8] __attribute__((aligned(16)));" + each(calls)
    assert_alike(rt, body, calls, "long", inputs)


def test_a_fused_multiply_add_of_doubles_is_exact():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 400)) * 10.0 ** rng.choice([0, 0, 150, -155], 400)
    c = -a * b * rng.choice([1, 1 + 2.0**-50, 1e-17, -3e5], 400)
    exact = [
        float(Fraction(x) * Fraction(y) + Fraction(z)) for x, y, z in zip(a, b, c, strict=True)
    ]
    with np.errstate(all="ignore"):
        assert maths.FUNCTIONS["fma"](a, b, c).tolist() == exact


def test_halves_are_computed_in_half_precision():
    source = """#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    __kernel void k(__global half *x, half step) {
        size_t i = get_global_id(0);
        half2 v = vload2(i, x);
        vstore2((half2)(exp(v.x) + step, convert_half_rtz(M_PI_F * (i + 1)) / v.y), i, x);
    }"""
    x = np.array([1, 3, 0.1, 7], np.float16)
    found = emulated(source, [x, np.float16(0.3)], 2)[0]
    assert found[0] == np.float16(math.e) + np.float16(0.3)
    assert found[3] == np.float16(6.28125) / np.float16(7)
