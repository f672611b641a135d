"""Structs, tables, atomics, images, copies and printf."""

import numpy as np
import pyopencl as cl
import pytest

from oclnb.emulator import Dispatch, LocalSpace, Texture, VirtualProgram
from tests.support.emulated import emulated, on_the_device

BOTH_BUILDS = pytest.mark.parametrize("optimise", [True, False])


@BOTH_BUILDS
def test_structs_unions_tables_and_pointers(rt, optimise):
    source = """
    typedef struct { char tag; double weight; float3 at; short list[3]; } Thing;
    typedef struct __attribute__((packed)) { char a; int b; } Tight;
    __constant Thing things[2] = {{'x', 2.5, (float3)(1, 2, 3), {4, 5, 6}}, {.weight = -1}};
    __constant char *__constant words[2] = {"ab\\n", "\\xfe"};
    __constant float *__constant third = (__constant float *)&things[0].at + 2;
    Thing heavier(Thing thing, bool twice) { thing.weight *= twice ? 2 : 3; return thing; }
    __kernel void k(__global float *a, __global float *b, __global char *bytes, Tight t, float3 v) {
        int i = get_global_id(0);
        Thing own = heavier(things[i & 1], i & 2), many[3] = {0};
        many[i % 3] = own;
        union { float real; uchar parts[4]; } both = {a[i]};
        ((__global Tight *)bytes)[i] = (Tight){t.a, t.b + i};
        __global float *either = i % 3 ? a : b;
        either[i] = many[1].weight + own.list[i % 3] + own.at.z + words[i & 1][0] + both.parts[3]
            + *third + ((__global Tight *)bytes)[i].b + v.z + (either + i - either);
    }"""
    tight = np.array((7, 1000), [("a", "i1"), ("b", "i4")])[()]
    vector = np.array((1, 2, 3, 0), "f4,f4,f4,f4")[()]
    args = [np.arange(40, dtype="f4"), np.zeros(40, "f4"), np.zeros(200, "i1"), tight, vector]
    found = emulated(source, args, 40, optimise=optimise)
    for ours, theirs in zip(found, on_the_device(rt, source, args, 40), strict=True):
        assert np.array_equal(ours, theirs)


def test_ids_in_three_dimensions_with_an_offset_and_incomplete_groups():
    source = """__kernel void k(__global int4 *out) {
        size_t at = 0;
        for (uint d = get_work_dim(); d--;)
            at = at * get_global_size(d) + get_global_id(d) - get_global_offset(d);
        out[at] = (int4)(get_local_id(1), get_group_id(0), get_local_size(0), get_num_groups(3));
    }"""
    out = np.zeros((2, 6, 5, 4), "i4")
    Dispatch(VirtualProgram(source), "k", (5, 6, 2), (3, 2, 1), [out], (10, 20, 30)).run()
    _, y, x = np.indices(out.shape[:3])
    assert np.array_equal(out, np.stack([y % 2, x // 3, np.where(x < 3, 3, 2), x * 0 + 1], -1))


def test_a_broadcast_in_an_incomplete_group_counts_its_own_rows():
    source = """__kernel void k(__global int *out) {
        int at = get_global_id(1) * 5 + get_global_id(0);
        out[at] = work_group_broadcast(at, 1, 1);
    }"""
    out = np.zeros((2, 5), "i4")
    Dispatch(VirtualProgram(source, ["-cl-std=CL2.0"]), "k", (5, 2), (3, 2), [out]).run()
    assert out.tolist() == [[6, 6, 6, 9, 9]] * 2


@pytest.mark.parametrize(("kind", "prefix"), [("int", "atomic"), ("ulong", "atom")])
def test_colliding_atomics_act_one_after_another(kind, prefix):
    steps = {
        **{"add": np.add, "sub": np.subtract, "min": np.minimum, "max": np.maximum},
        **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor},
        **{"xchg": lambda old, x: x, "inc": lambda old, x: old + 1, "dec": lambda old, x: old - 1},
    }
    calls = [
        f"{prefix}_{name}(cells + {5 * n} + i % 5{'' if name in ('inc', 'dec') else ', x[i]'})"
        for n, name in enumerate(steps)
    ]
    body = "".join(
        f"old[{n * 100} + i] = {call}; {call.replace('cells', 'twins')};"
        for n, call in enumerate(calls)
    )
    source = f"""#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
    __kernel void k(__global {kind} *x, __global {kind} *cells, __global {kind} *twins,
                    __global {kind} *old) {{ int i = get_global_id(0); {body} }}"""
    dtype = "i4" if kind == "int" else "u8"
    x = np.random.default_rng(0).integers(-99, 99, 100).astype(dtype)
    cells, olds = np.full((len(steps), 5), 77, dtype), np.zeros((len(steps), 100), dtype)
    found = emulated(source, [x, cells, cells.copy(), olds], 100)
    for n, step in enumerate(steps.values()):
        for i in range(0, 100, 5):
            olds[n, i : i + 5], cells[n] = cells[n], step(cells[n], x[i : i + 5])
    assert np.array_equal(found[3], olds)
    assert np.array_equal(found[1], cells) and np.array_equal(found[2], cells)


@BOTH_BUILDS
def test_loops_of_compare_and_swap(optimise):
    source = """
    float add(volatile __global float *p, float x) {
        union { uint bits; float real; } seen, next, found;
        found.real = *p;
        do {
            seen.real = found.real;
            next.real = seen.real + x;
            found.bits = atomic_cmpxchg((volatile __global uint *)p, seen.bits, next.bits);
        } while (found.bits != seen.bits);
        return seen.real;
    }
    __kernel void k(__global float *sum, __global float *before, volatile __global int *product) {
        before[get_global_id(0)] = add(sum, 2);
        int seen;
        if (get_global_id(0) < 19)
            do seen = *product; while (atomic_cmpxchg(product, seen, 3 * seen) != seen);
    }"""
    n = 200_000 if optimise else 64  # Turn by turn, the many would take an hour.
    args = [np.zeros(1, "f4"), np.zeros(n, "f4"), np.ones(1, "i4")]
    total, before, product = emulated(source, args, n, optimise=optimise)
    assert (total, product) == (2 * n, 3**19) and np.array_equal(np.sort(before), 2 * np.arange(n))


def test_atomics_and_sums_of_opencl_2():
    source = """__kernel void k(__global atomic_uint *cell, __global int *out) {
        int t = get_local_id(0);
        atomic_fetch_max_explicit(cell, ~t, memory_order_relaxed);
        uint expected = 0;
        if (atomic_compare_exchange_strong(cell + 1, &expected, 5)) atomic_fetch_add(cell + 2, 1);
        out[get_global_id(0)] = work_group_scan_exclusive_add(t) + work_group_broadcast(t, 40)
            + work_group_any(t == 49) + work_group_reduce_max((int)get_global_id(0));
    }"""
    args = [np.zeros(3, "u4"), np.zeros((2, 50), "i4")]
    t = np.arange(50)
    for language in ("2.0", "3.0"):
        cells, out = emulated(source, args, 100, 50, flags=[f"-cl-std=CL{language}"])
        assert cells.tolist() == [2**32 - 1, 5, 1]
        assert np.array_equal(out, t * (t - 1) // 2 + 41 + np.array([[49], [99]]))


@BOTH_BUILDS
def test_asynchronous_copies(optimise):
    source = """__kernel void k(__global const float2 *x, __global float2 *y, __local float2 *s) {
        const int start = 200 * get_group_id(0);
        prefetch(x, 4);
        event_t e = async_work_group_strided_copy(s, x + start, 50, 2, 0);
        e = async_work_group_copy(s + 50, x + start + 100, 50, e);
        wait_group_events(1, &e);
        e = async_work_group_strided_copy(y + start, s, 100, 2, 0);
        wait_group_events(1, &e);
    }"""
    x = np.random.default_rng(0).random((2, 200, 2), "f4")
    y = emulated(source, [x, 0 * x, LocalSpace(800)], 80, 40, optimise=optimise)[1]
    assert np.array_equal(y[:, ::2], np.hstack([x[:, :100:2], x[:, 100:150]]))
    assert not y[:, 1::2].any()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("order", "channel_type"), [("RGBA", "FLOAT"), ("BGRA", "UNORM_INT8"), ("R", "SNORM_INT16")]
)
def test_images_with_every_sampler(rt, order, channel_type):
    samplers = [
        f"CLK_NORMALIZED_COORDS_{normalised} | CLK_ADDRESS_{addressing} | CLK_FILTER_{how}"
        for addressing in ("CLAMP", "CLAMP_TO_EDGE", "REPEAT", "MIRRORED_REPEAT")
        for normalised in ("TRUE", "FALSE")[: 1 if "REPEAT" in addressing else 2]
        for how in ("NEAREST", "LINEAR")
    ]
    source = "".join(f"__constant sampler_t s{n} = {each};\n" for n, each in enumerate(samplers))
    reads = "".join(
        f"out[{35 * n} + i] = read_imagef(in, s{n}, at[i] * {1 if 'TRUE' in each else 6}.0f);"
        for n, each in enumerate(samplers)
    )
    source += f"""__kernel void k(read_only image2d_t in, write_only image2d_t copy,
                                  __global const float2 *at, __global float4 *out) {{
        int i = get_global_id(0);
        {reads}
        int2 pixel = (int2)(i % get_image_width(in), i / get_image_dim(in).x);
        write_imagef(copy, pixel, 1.7f * read_imagef(in, pixel) - 0.1f * get_image_height(in));
    }}"""
    form = getattr(cl.channel_order, order), getattr(cl.channel_type, channel_type)
    rng, (dtype, channels) = np.random.default_rng(0), Texture.layout(*form)
    pixels = (
        rng.random((5, 7, channels)) * (1 if dtype.kind == "f" else np.iinfo(dtype).max)
    ).astype(dtype)
    at, out = rng.uniform(-0.6, 1.7, (35, 2)).astype("f4"), np.zeros((len(samplers), 35, 4), "f4")
    ours = emulated(source, [Texture(pixels, *form), Texture(0 * pixels, *form), at, out], 35)
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    images = [
        cl.create_image(rt.context, flags, cl.ImageFormat(*form), (7, 5), hostbuf=pixels)
        for _ in "ab"
    ]
    rt.build(source=source).kernel("k")(35, 1, *images, at, out)
    cl.enqueue_copy(rt.queue, pixels, images[1], origin=(0, 0), region=(7, 5))
    for sampler, found, expected in zip(samplers, ours[3], out, strict=True):
        # Beyond the edge of an image that has no alpha, PoCL gives 0 for it, and OpenCL says 1.
        assert found[:, :channels] == pytest.approx(expected[:, :channels], abs=1e-4), sampler
    assert ours[1].pixels.astype(float) == pytest.approx(
        pixels, abs=1e-6 if dtype.kind == "f" else 1
    )


def test_images_of_integers_saturate():
    source = """__kernel void k(read_only image2d_t in, write_only image2d_t out, sampler_t s) {
        int2 at = (int2)(get_global_id(0), 0);
        write_imageui(out, at, read_imageui(in, s, at - (int2)(1, 0)));
    }"""
    images = Texture.of(np.array([[7, 4e9, 1]], "u4")), Texture.of(np.ones((1, 3), "u1"))
    assert emulated(source, [*images, 0x14], 3)[1].pixels.ravel().tolist() == [0, 7, 255]


def test_printf_follows_c():
    source = r"""__kernel void k(float x, long big) {
        int i = get_global_id(0);
        if (i) printf("%d|%5.2f|%-4s|%c|%#x|%%|%lu|%e|%g|%a|%#o|%03hhd|%u\n",
                      -i, x, "ab", 'z', 255, big, x, x, x, 8, (char)i, -1);
        printf("%v2hlf %#v4hhx\n", (float2)(i, x), (uchar4)(1, 2, 0, 250));
    }"""
    printed = Dispatch(VirtualProgram(source), "k", [2], [1], [np.float32(1.5), np.int64(-1)]).run()
    assert printed.splitlines() == [
        "-1| 1.50|ab  |z|0xff|%|18446744073709551615|1.500000e+00|1.5|0x1.8p+0|010|001|4294967295",
        "0.000000,1.500000 0x1,0x2,0,0xfa",
        "1.000000,1.500000 0x1,0x2,0,0xfa",
    ]
