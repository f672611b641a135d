import warnings

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest

import oclnb
from oclnb import InputError
from oclnb.opencl import LimitError
from tests.support.needs import need_dry_run

SOURCE = """
typedef float real;
typedef struct { int count; float weight; } Pair;

__kernel void scale(__global const real *x, __global real *y, real factor) {
    y[get_global_id(0)] = factor * x[get_global_id(0)];
}
__kernel void echo(__global float *out, char a, unsigned short b, int c, ulong d, float e,
                   float3 f, Pair g, __global float *absent, __local float *scratch) {
    scratch[0] = absent == 0;
    const float values[] = {a, b, c, d, e, f.x, f.z, g.count, g.weight, scratch[0]};
    for (int i = 0; i < 10; i++) out[i] = values[i];
}
__kernel void count(__global int *total, uchar step) { total[0] += step; }
__kernel void vectors(__global float3 *v) { v[0] = 0; }
"""
X = np.arange(8, dtype=np.float32)


@pytest.fixture(scope="module")
def program():
    with oclnb.Runtime() as rt:
        yield rt.build(source=SOURCE)


def test_plain_values_take_the_parameters_types(device):
    out = np.zeros(10, np.float32)
    pair = np.array((6, 0.5), [("count", "i4"), ("weight", "f4")])
    with oclnb.Runtime(device) as rt:
        values = (-1, 65535, True, 2**40, 3, (4, 0, 5.5), pair, None, cl.LocalMemory(4))
        rt.build(source=SOURCE).echo(1, None, out, *values)
    assert out.tolist() == [-1, 65535, 1, 2**40, 3, 4, 5.5, 6, 0.5, 1]


def test_only_what_the_kernel_may_write_comes_back(program):
    y = np.zeros_like(X)
    program.scale(8, None, X, y, np.float64(2))
    assert y.tolist() == (2 * X).tolist()
    moves = [(operation.kind, operation.name) for operation in program.rt.trace][-4:]
    assert moves == [("write", "x"), ("write", "y"), ("launch", "scale"), ("read", "y")]


def test_a_strided_view_is_written_in_place(program):
    table = np.zeros((8, 2), np.float32)
    program.scale(8, None, X[::-1], table[:, 1], 1)
    assert table.T.tolist() == [[0] * 8, X[::-1].tolist()]


def test_one_array_can_be_input_and_output(program):
    x = X.copy()
    program.scale(8, None, x, x, 3)
    assert x.tolist() == (3 * X).tolist()


def test_pyopencl_arrays_stay_on_the_device(program):
    x = cl.array.to_device(program.rt.queue, X)
    program.scale(8, None, x, x, 2)
    assert x.get().tolist() == (2 * X).tolist()


@pytest.mark.parametrize(
    ("kernel", "arguments", "complaint"),
    [
        ("scale", (X, X), r"scale\(__global const .* x, .*\) takes 3 arguments .* 2 were given"),
        ("scale", (X.astype(float), X, 1), r"x` needs float32 data, not float64: use .astype"),
        ("scale", (X.astype(">f4"), X, 1), "needs float32 data, not >f4"),
        ("scale", ([1.0], X, 1), "needs a buffer or a NumPy array, not a list of 1"),
        ("scale", (X[:0], X, 1), "empty array"),
        ("scale", (X, X, X), r"factor` needs a number, not an array of shape \(8,\)"),
        ("scale", (X, X, "2"), "needs a number, not a value of type str"),
        ("scale", (X, X, 1e39), "cannot hold 1e"),
        ("count", (None, 1.5), "step` needs an integer, not 1.5"),
        ("count", (None, 256), "cannot hold 256: its range is 0 to 255"),
        ("count", (None, -1), "cannot hold -1"),
        ("vectors", (np.zeros((4, 3), np.float32),), "rows of 4, not 3"),
        ("vectors", (X[:6],), "a multiple of 4 numbers"),
    ],
)
def test_wrong_arguments_are_named(program, kernel, arguments, complaint):
    with pytest.raises(InputError, match=complaint):
        program.kernel(kernel)(1, None, *arguments)


def test_a_kernel_may_share_its_name_with_a_built_in_function(rt):
    if rt.device.vendor != "pocl":
        pytest.skip("other compilers may refuse the name")
    program = rt.build(source="__kernel void dot(__global int *length) { *length = 3; }")
    out = np.zeros(1, np.int32)
    program.dot(1, None, out)
    assert (out[0], program.dot.signature) == (3, "dot(__global int* length)")
    assert program.dot.info.name == "dot" and "dot" in dir(program)


@pytest.mark.skipif(
    not hasattr(cl.device_info, "NON_UNIFORM_WORK_GROUP_SUPPORT"),
    reason="this pyopencl has only the names of OpenCL 1.2",
)
def test_the_last_group_may_be_smaller_where_the_device_and_the_language_allow_it():
    need_dry_run()
    source = "__kernel void k(__global float *x) { x[get_global_id(0)] = 1; }"
    with oclnb.Runtime("intel-dry-run") as rt:
        x = rt.buffer("x", 400)
        rt.build(source=source, options="-cl-std=CL3.0").k(100, 64, x)
        with pytest.raises(InputError, match="does not divide"):
            rt.build(source=source).k(100, 64, x)


def test_wrong_sizes_are_named(program):
    with pytest.raises(InputError, match=r"a launch starts kernel\(global_size, local_size"):
        program.scale(program.rt.queue, 8, X, X, 1)
    with pytest.raises(InputError, match="does not divide"):
        program.scale(8, 3, X, X, 1)
    with pytest.raises(LimitError, match="work-group limit"):
        program.scale(2**20, 2**20, X, X, 1)


def test_a_thousand_launches_by_attribute_make_one_kernel_object(rt, monkeypatch):
    program, made = rt.build(source=SOURCE), []
    make = cl.Kernel
    monkeypatch.setattr(cl, "Kernel", lambda *arguments: made.append(make(*arguments)) or made[-1])
    total = np.zeros(1, np.int32)
    buffer = rt.buffer("total", total.nbytes)
    buffer.upload(total)
    with warnings.catch_warnings(action="error"):
        for _ in range(1000):
            program.count(1, None, buffer, 2)
    buffer.download(total)
    assert (total[0], len(made)) == (2000, 1)


def test_bound_launches_keep_their_own_arguments(program):
    first, second = np.zeros((2, 1), np.int32)
    one, other = program.count.bind(1, None, first, 1), program.count.bind(1, None, second, 10)
    one(), other()
    one.set("step", 5)
    one()
    assert (first[0], second[0]) == (6, 10)
    with pytest.raises(InputError, match="no argument 'stride'"):
        one.set("stride", 1)


def test_released_and_foreign_buffers_are_refused(program, rt):
    with pytest.raises(InputError, match="belongs to another Runtime"):
        program.count(1, None, rt.buffer("total", 4), 1)
    buffer = program.rt.buffer("total", 4)
    launch = program.count.bind(1, None, buffer, 1)
    buffer.release()
    with pytest.raises(oclnb.Error, match="released"):
        launch.enqueue()


def test_the_dry_runs_zeros_never_reach_an_array(dry_rt):
    y = np.full(8, 7, np.float32)
    dry_rt.build(source=SOURCE).scale(8, None, X, y, 2)
    assert y.tolist() == [7] * 8


def test_pyopencl_memory_of_another_context_is_refused(rt):
    context = cl.Context([rt.device.cl])  # On Intel's runtime, a buffer does not keep it alive.
    foreign = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
    with pytest.raises(InputError, match="another context"):
        rt.build(source=SOURCE).count(1, None, foreign, 1)


TWICE = """
__kernel void twice(__global float *out, __global float *in) {
    out[get_global_id(0)] = 2 * in[get_global_id(0)];
}
__kernel void turn(__global float2 *z, float2 by) {
    const float2 v = z[get_global_id(0)];
    z[get_global_id(0)] = (float2)(v.x * by.x - v.y * by.y, v.x * by.y + v.y * by.x);
}
"""


@pytest.mark.parametrize(
    "views",
    [
        lambda x: (x[:4], x[:4]),
        lambda x: (x[::2], x[::2]),
        lambda x: (x[:4], x[:4].reshape(2, 2)),
        lambda x: (x[::2], x[1::2]),
        lambda x: (x[:4], x[4:]),
    ],
)
def test_views_of_one_array_keep_the_kernels_writes(rt, views):
    found, expected = X + 1, X + 1
    rt.build(source=TWICE).twice(4, None, *views(found))
    out, given = views(expected)
    out[...] = 2 * given.ravel()
    assert found.tolist() == expected.tolist()


def test_writable_arrays_that_partly_overlap_are_refused(rt):
    twice, x = rt.build(source=TWICE).twice, oclnb.aligned_empty(8, np.float32)
    x[:] = X
    for out, given in [(x[:4], x[2:6]), (x, x[::-1]), (x[:4], x), (rt.buffer("out", host=x), x)]:
        with pytest.raises(InputError, match=r"overlap.*declare .* const"):
            twice(4, None, out, given)
    assert x.tolist() == X.tolist()


def test_a_const_array_may_overlap_one_that_is_written(program):
    x = X.copy()
    program.scale(7, None, x[:-1], x[1:], 1)
    assert x.tolist() == [0, *X[:-1]]


@pytest.mark.parametrize(("vector", "dtype"), [("float2", "c8"), ("double2", "c16")])
def test_complex_numbers_are_vectors_of_two(rt, vector, dtype):
    if vector == "double2" and "cl_khr_fp64" not in rt.device.extensions:
        pytest.skip("the device has no doubles")
    turn, z = rt.build(source=TWICE.replace("float2", vector)).turn, np.array([1, 2 + 3j], dtype)
    turn(2, None, z, 1j)
    assert z.tolist() == [1j, -3 + 2j]
    with pytest.raises(InputError, match=rf"use \.astype\(np\.{z.dtype}\)"):
        turn(2, None, z.astype("c8" if dtype == "c16" else "c16"), 1j)
    with pytest.raises(InputError, match=r"needs a float2\* or a double2\*"):
        rt.build(source=TWICE).twice(1, None, z, z)


def test_arrays_reach_a_kernel_in_row_major_order(program):
    y = np.zeros_like(X)
    program.scale(8, None, np.asfortranarray(X.reshape(2, 4)), y, 1)
    assert y.tolist() == X.tolist()
