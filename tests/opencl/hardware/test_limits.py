import dataclasses
from types import SimpleNamespace

import pyopencl as cl
import pytest

import oclnb
from oclnb.opencl import LimitError
from oclnb.opencl.hardware.limits import check_allocation, check_launch

SOURCE = """
__kernel void any_size(__global int *x, __local int *shared) {
    shared[get_local_id(0)] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = shared[0];
}
__kernel __attribute__((reqd_work_group_size(4, 1, 1))) void fours(__global int *x) { x[0] = 1; }
"""


@pytest.fixture
def program(rt):
    return rt.build(source=SOURCE)


def bind(program, global_size, local_size, local_bytes=4):
    arguments = program.rt.buffer("x", 4), cl.LocalMemory(local_bytes)
    return program.kernel("any_size").bind(global_size, local_size, *arguments)


def test_allocation_is_refused_one_byte_past_the_limit(rt):
    largest = rt.device.cl.max_mem_alloc_size
    check_allocation(rt.device, largest, "forces")
    with pytest.raises(LimitError, match=r"'forces' needs .*CL_DEVICE_MAX_MEM_ALLOC_SIZE"):
        rt.buffer("forces", largest + 1)


def test_group_is_refused_one_item_past_the_limit(rt, program):
    size = rt.device.cl.max_work_group_size + 1
    with pytest.raises(LimitError, match=f"any_size .* has {size} work-items"):
        bind(program, size, size)


def test_local_memory_past_the_limit(rt, program):
    with pytest.raises(LimitError, match="bytes of local memory"):
        bind(program, 1, 1, rt.device.cl.local_mem_size + 1024)


def test_required_group_size(rt, program):
    assert program.kernel("fours").bind(8, 4, rt.buffer("x", 4)).local_size == (4,)
    with pytest.raises(LimitError, match=r"reqd_work_group_size\(4, 1, 1\)"):
        program.kernel("fours").bind(8, 2, rt.buffer("x", 4))


@pytest.mark.parametrize(
    ("global_size", "local_size", "message"),
    [
        (100, 8, r"round that up to \(104,\)"),
        (0, None, "one to three positive numbers"),
        ((1, 1, 1, 1), None, "one to three positive numbers"),
        ((8, 8), 4, "one positive number for each"),
    ],
)
def test_impossible_shapes(program, global_size, local_size, message):
    with pytest.raises(oclnb.InputError, match=message):
        bind(program, global_size, local_size)


def test_sizes_that_would_wrap_on_a_32_bit_device(rt, program):
    narrow = dataclasses.replace(
        rt.device, cl=SimpleNamespace(address_bits=32, max_mem_alloc_size=2**40, name="narrow")
    )
    with pytest.raises(LimitError, match="32 address bits"):
        check_launch(narrow, program.kernel("any_size").cl, (2**16, 2**16), None)
    with pytest.raises(LimitError, match="largest allocation"):
        check_allocation(narrow, 2**32, "forces")
