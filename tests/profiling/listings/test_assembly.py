"""Each target's code is tied to the user's lines, and its figures follow the kernel."""

import functools
import pickle
import sys

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import oclnb
from oclnb.emulator import clang
from oclnb.opencl import BuildRequest
from oclnb.profiling import Place, compare_listings
from oclnb.profiling.listings import cpu, reading, targets
from oclnb.profiling.listings.intel import read_intel_lines
from tests.support.needs import need, need_dry_run

HEADER = """\
float blend(float a, float b)
{
    return a * b + 3.0f;
}
"""
SOURCE = """\
#include "blend.clh"
__kernel void other(__global int *out) { *out = 123456; }

__kernel void stage(__global const float *a, __global float *b)
{
    __local float tile[SIZE];
    const int i = get_local_id(0);
    tile[i] = a[i];
    barrier(CLK_LOCAL_MEM_FENCE); // <b>
    b[i] = blend(tile[SIZE - 1 - i], a[i]);
}
"""
# All the values are needed twice, with a barrier between, so they cannot all stay in registers.
HUNGRY = """
__kernel __attribute__((reqd_work_group_size(256, 1, 1))) void hungry(__global float8 *a)
{
    float8 kept[KEPT], sum = 0;
#pragma unroll
    for (int k = 0; k < KEPT; k++)
        sum += kept[k] = a[get_global_id(0) + 4096 * k];
    barrier(CLK_GLOBAL_MEM_FENCE);
#pragma unroll
    for (int k = 0; k < KEPT; k++)
        a[get_global_id(0) + 4096 * k] = kept[k] * sum;
}
"""
MULTIPLY_ADD = {"amd": "v_fma", "intel": "mad", "nvidia": "fma.rn", "cpu": ("vfm", "fm", "mul")}


@pytest.fixture(scope="module", autouse=True)
def _clang():
    try:
        clang.clang_command()
    except clang.MissingToolError as error:
        need(False, str(error))


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my kérnels")
    (folder / "blend.clh").write_text(HEADER)
    (folder / "stage.cl").write_text(SOURCE)
    return folder / "stage.cl"


@functools.cache
def listing_of(file, target, size=64):
    if target == "intel":
        need_dry_run()
    return oclnb.assembly(file, "stage", target=target, defines={"SIZE": size})


@pytest.mark.parametrize("target", targets.TARGETS)
def test_instructions_lead_to_their_lines_and_headers(file, target):
    listing = listing_of(file, target)
    blended = Place(str(file.with_name("blend.clh")), 3)
    operations = [line.operation for line in listing.lines if line.place == blended]
    assert any(operation.startswith(MULTIPLY_ADD[target]) for operation in operations)
    assert listing.by_line[Place(str(file), 8)] > 0
    assert listing.local_memory == 256
    assert listing.target.startswith(target) and any(map(str.isdigit, listing.compiler))
    assert Place(str(file), 2) not in listing.by_line  # That is the other kernel.
    assert len(listing.text.split("\n")) == len(listing.lines)


def test_the_forms_of_a_listing(file):
    listing = listing_of(file, "amd")
    assert repr(listing) == "<Listing of stage for amd>"
    assert "// blend.clh:3: return a * b + 3.0f;" in str(listing)
    assert "&lt;b&gt;" in listing._repr_html_() and listing.compiler.split()[1] in str(listing)
    assert pickle.loads(pickle.dumps(listing)) == listing


@pytest.mark.parametrize(("target", "many"), [("amd:gfx1030", 40), ("intel", 40)])
def test_spills_appear_when_registers_run_out(target, many):
    if target == "intel":
        need_dry_run()
    request = BuildRequest(source=HUNGRY)
    few, many = (oclnb.assembly(request, target=target, defines={"KEPT": n}) for n in (1, many))
    assert few.spills == 0 < many.spills
    assert few.by_line[Place("<source>", 7)] > 0
    if target == "intel":
        assert many.lanes < few.lanes
    else:
        assert few.registers < 32 and many.registers == 256 and many.occupancy < few.occupancy


def test_a_changed_define_shows_in_the_comparison(file):
    small, large = listing_of(file, "amd"), listing_of(file, "amd", 128)
    changes = compare_listings(small, large)
    assert changes.defines == {"SIZE": (64, 128)}
    assert changes.figures["Local memory (bytes)"] == (256, 512)
    assert not changes.identical and compare_listings(small, small).identical
    assert "SIZE 64 → 128" in changes._repr_html_()
    with pytest.raises(oclnb.InputError, match="cannot be compared"):
        compare_listings(small, listing_of(file, "nvidia"))


def test_a_program_a_kernel_and_a_calculation_are_taken(rt):
    program = rt.build("examples/saxpy.cl")
    assert oclnb.assembly(program, "saxpy").text == oclnb.assembly(program.saxpy).text
    nonbonded = oclnb.Nonbonded(rt, oclnb.water(300), kernel="gpu-clusters")
    for target in ("amd", "nvidia:sm_90"):
        listing = oclnb.assembly(nonbonded, target=target)
        assert any(place.file.endswith("interactions.clh") for place in listing.by_line)


def test_a_function_that_is_not_inlined_follows_its_kernel():
    source = """
        __attribute__((noinline)) float far_away(float x) { return x * x - 7.0f; }
        __kernel void caller(__global float *a) { *a = far_away(*a); }
    """
    for target in ("amd", "nvidia:sm_80"):
        listing = oclnb.assembly(BuildRequest(source=source), target=target)
        assert "\nfar_away:" in listing.text and listing.by_line[Place("<source>", 2)]


def test_without_pocl_clang_shows_one_work_item(file):
    request = BuildRequest(file, defines={"SIZE": 64})
    listing = cpu.clang_listing(request, [str(file)], "stage")
    assert "get_local_id" in listing.text and listing.by_line[Place(str(file), 8)]


@pytest.mark.slow
@pytest.mark.parametrize("target", targets.TARGETS)
def test_a_mistake_in_the_source_names_its_line(file, target):
    if target == "intel":
        need_dry_run()
    with pytest.raises(oclnb.BuildError) as caught:
        oclnb.assembly(file, "stage", target=target)
    assert (caught.value.file, caught.value.line) == (str(file), 6)


@pytest.mark.parametrize(
    ("kernel", "target", "words"),
    [
        ("stage", "arm", "not a target"),
        ("stage", "amd:gfx1", "not one of AMD's chips.*gfx90a"),
        ("stage", "nvidia:h100", "such as sm_90"),
        (None, "amd", "needs a kernel's name; its kernels: other, stage"),
        ("blend", "nvidia:sm_90", "has no kernel 'blend'"),
    ],
)
def test_bad_arguments_are_named(file, kernel, target, words):
    with pytest.raises(oclnb.InputError, match=words):
        oclnb.assembly(file, kernel, target=target, defines={"SIZE": 4})


def test_without_clang_the_error_says_what_to_install(file, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda *args, **kwargs: None)
    monkeypatch.setitem(sys.modules, "ziglang", None)
    with pytest.raises(oclnb.UnsupportedError, match="pip install ziglang"):
        oclnb.assembly(file, "stage", defines={"SIZE": 4})


@settings(max_examples=50)
@given(st.lists(st.tuples(st.sampled_from(["/a.cl", "/é b.clh", "/sys.h"]), st.integers(0, 999))))
def test_both_readers_give_each_instruction_the_last_place_named(places):
    numbers, files = {"/a.cl": 1, "/é b.clh": 2, "/sys.h": 3}, ["/a.cl", "/é b.clh"]
    table = '.file 1 "/a.cl"\n.file 2 "/" "\\303\\251 b.clh"\n.file 3 "/sys.h"\n'
    llvm = "".join(f"\t.loc {numbers[f]} {n} 4 ; c\n.Ltmp1:\n\tadd a, b ; c\n" for f, n in places)
    intel = "".join(f"// File: {f}\n\n// Line {n}: x\n(W)  add a, b // c\n" for f, n in places)
    wanted = [Place(*place) if place[0] in files and place[1] else None for place in places]
    for lines in (reading.read_lines(llvm, table, files, ";"), read_intel_lines(intel, files)):
        assert [(line.operation, line.place) for line in lines] == [("add", p) for p in wanted]


def test_private_arrays_and_local_arguments_are_in_the_figures():
    source = """__attribute__((reqd_work_group_size(64, 1, 1)))
    __kernel void k(__global const int *at, __global float *y, __local float *passed) {
        float own[256];
        for (int n = 0; n < 256; n++) own[at[n]] = passed[n];
        y[get_global_id(0)] = own[at[get_global_id(0)]];
    }"""
    args = [np.zeros(256, np.int32), oclnb.Output(64), oclnb.Local(49152)]
    workload = oclnb.KernelWorkload(
        source=source, args=args, global_size=64, local_size=64, check=np.any
    )
    nvidia, amd = (oclnb.assembly(workload, target=each) for each in ("nvidia:sm_90", "amd"))
    assert (nvidia.private_memory, nvidia.local_memory) == (1024, 49152)
    assert (amd.local_memory, amd.occupancy) == (49152, 1)
