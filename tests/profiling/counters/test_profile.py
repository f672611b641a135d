import json
import pickle

import numpy as np
import pytest

import oclnb
from oclnb.profiling import COUNTERS, compare_profiles
from oclnb.profiling.counters import sampling
from oclnb.workloads import KernelCrashError, KernelTimeoutError, WrongResultError
from tests.support import workloads
from tests.support.examples import on_three_arrays, transpose, with_body
from tests.support.workloads import twice


def test_lines_are_found_through_headers_macros_and_helpers(rt, tmp_path):
    folder = tmp_path / "é f"
    folder.mkdir()
    (folder / "help.h").write_text("\ninline float get(__global const float *p) { return *p; }\n")
    (folder / "main.cl").write_text(
        '#include "help.h"\n#define PUT(x) b[get_global_id(0)] = x\n'
        "__kernel void k(__global const float *a, __global float *b, __global const int *c) {\n"
        "    const float x = get(a + 8 * get_global_id(0));\n"
        "    PUT(x * x + 1);\n}"
    )
    profile = oclnb.profile(rt, on_three_arrays(folder / "main.cl"))
    assert profile.lines[str(folder / "help.h"), 2]["global_load_sectors"] == 4096
    assert profile.line(2, "help.h").useful_share == 1 / 8
    assert profile.line(5)["global_store_sectors"] == 512
    assert profile.line(5)["float_operations"] == 2 * 4096
    assert profile.findings[0].text.startswith("help.h:2, called from line 4: reading `a`")
    for name in COUNTERS:
        assert profile.totals[name] == sum(line[name] for line in profile.lines.values())
    assert "not times" in str(profile) and "not times" in profile._repr_html_()
    assert json.loads(json.dumps(profile.to_dict()))["totals"] == dict(profile.totals)
    assert repr(pickle.loads(pickle.dumps(profile))) == repr(profile)
    with pytest.raises(oclnb.InputError, match="nothing was counted at"):
        profile.line(1)


def test_vectors_atomics_branches_and_barriers_are_counted(rt):
    body = """vstore4(vload4(i, a), i, b);
    b[20000 + i] = vload_half(i, (__global const half *)index) + ((__global float3 *)a)[i].z;
    if (t % 4 == 0) atomic_add((__global int *)b + 30000 + i / 8, 1);
    barrier(CLK_GLOBAL_MEM_FENCE);
    __local float s[128];
    event_t copy = async_work_group_copy(s, a, 128, 0); wait_group_events(1, &copy);
    ((__global float3 *)b)[10000 + i] = ((__global float3 *)a)[i] * s[1];"""
    profile = oclnb.profile(rt, with_body(body))
    vectors, halves, atomics, barrier = map(profile.line, (3, 4, 5, 6))
    assert (vectors["global_load_requests"], vectors["global_store_sectors"]) == (512, 8192)
    assert [profile.line(9)[f"global_{each}_requests"] for each in ("load", "store")] == [128, 256]
    assert halves["global_load_sectors"] == 256 + 2048
    assert (atomics["global_atomic_requests"], atomics["atomic_collisions"]) == (128, 512)
    assert atomics["divergent_branches"] == atomics["branches"] == barrier["barriers"] == 128
    assert profile.line(8)["global_load_sectors"] == 512


def test_generic_pointers_and_fast_math_are_followed(rt):
    body = (
        "__local float s[128]; s[t] = get(a + i); barrier(CLK_LOCAL_MEM_FENCE); b[i] = get(s + 1);"
    )
    workload = with_body(body, "float get(const float *p) { return *p; }")
    options = oclnb.BuildOptions(language="3.0", fast_math=True, optimise=False, debug=True)
    totals = oclnb.profile(
        rt, workload.with_request(workload.request.replace(options=options))
    ).totals
    assert (totals["global_load_sectors"], totals["local_load_wavefronts"]) == (512, 128)


@pytest.mark.parametrize(
    ("model", "requests", "turns"), [("amd", 64, 64), ("intel", 256, 16), ("rdna", 128, 32)]
)
def test_other_models_count_by_their_own_figures_and_say_so(rt, model, requests, turns):
    profile = oclnb.profile(rt, transpose(TILE=32, PADDING=0), model=model)
    assert profile.totals["global_load_requests"] == requests
    assert profile.totals["global_load_sectors"] == 256
    assert profile.totals["local_load_wavefronts"] == requests * turns
    assert "not been checked against hardware" in str(profile)


def test_a_large_launch_is_sampled_and_says_so(rt):
    profile = oclnb.profile(rt, twice(1 << 20, local_size=None))
    assert profile.sampled and profile.recorded_groups < profile.groups == 4096
    assert profile.totals["global_load_sectors"] == (1 << 20) // 8
    assert "sampled" in profile.notes[0] and "256 is assumed" in profile.notes[1]


@pytest.mark.slow
@pytest.mark.parametrize("can_run_all", [True, False])
@pytest.mark.parametrize("busy", ["i < 512", "i >= (1 << 19) - 512"])
def test_a_sample_finds_the_few_groups_that_do_the_work(rt, monkeypatch, can_run_all, busy):
    monkeypatch.setattr(sampling, "RUNNING_BUDGET", 1e9 if can_run_all else 0)
    body = f"if ({busy}) b[i % 512] = a[i % 512 * 32];"
    profile = oclnb.profile(rt, with_body(body, global_size=1 << 19, local_size=256))
    assert profile.sampled and profile.totals["global_store_requests"] == 16
    assert [finding.kind for finding in profile.findings] == ["scattered"]


@pytest.mark.slow
def test_a_sample_says_what_it_has_not_seen(rt, monkeypatch):
    monkeypatch.setattr(sampling, "RUNNING_BUDGET", 0)
    workload = with_body("if (i == 300001) b[0] = 7;", global_size=1 << 19, local_size=256)
    report = str(oclnb.profile(rt, workload))
    assert "stands out in the sample" in report and "reaches the accesses at line 3" in report
    with pytest.raises(WrongResultError, match="gave a wrong result"):
        oclnb.profile(rt, twice(1 << 17), {"FAULT": workloads.ZEROS})


def test_long_groups_are_sampled_and_one_long_lane_is_not(monkeypatch):
    loop = "float x = 0; for (int k = 0; k < {}; k++) x += a[(32 * k + t) % 4096]; b[i] = x;"
    monkeypatch.setattr(sampling, "COUNTING_BUDGET", 1e6)
    long = oclnb.profile(None, with_body(loop.format("100 + *index")))
    assert long.sampled and long.totals["global_load_requests"] == 128 * 101
    uneven = oclnb.profile(None, with_body(loop.format("(i ? 1 : 500)")))
    assert not uneven.sampled and uneven.totals["global_load_requests"] == 127 + 500


@pytest.mark.parametrize(
    ("body", "stores"),
    [
        ("for (int k; (k = atomic_inc(cells) - START) < 4096;) b[4096 + k] = 2;", 128),
        ("int g = get_group_id(0); if (t == 0) { while (g && cells[g - 1]) {} cells[g] = 0; }", 65),
    ],
)
def test_groups_that_work_together_are_not_sampled(body, stores):
    start = "volatile __global int *cells = (__global int *)b; const int START = as_int(1.0f);"
    profile = oclnb.profile(None, with_body(start + body, global_size=65 * 1024, local_size=1024))
    assert not profile.sampled and profile.totals["global_store_requests"] == stores


def test_lock_step_code_is_counted_as_a_gpu_runs_it():
    body = """volatile __local int at[32];
    at[t] = 64 * t;
    at[t] = t;
    b[t] = a[at[31 - t]];"""
    profile = oclnb.profile(None, with_body(body, global_size=32, local_size=32))
    assert profile.totals["global_load_sectors"] == 4


def test_a_vector_store_with_fast_math():
    workload = with_body("vstore4(2 * vload4(i, a), i, b);")
    request = workload.request.replace(options=oclnb.BuildOptions(fast_math=True))
    assert oclnb.profile(None, workload.with_request(request)).totals["global_store_bytes"] == 65536


@pytest.mark.slow
def test_our_gpu_kernel_is_profiled_from_any_runtime(dry_rt, rt):
    nonbonded = oclnb.Nonbonded(rt, oclnb.water(300), kernel="gpu-clusters")
    profile = oclnb.profile(dry_rt, nonbonded)
    assert profile.kernel == "gpu_clusters" and profile.totals["global_atomic_requests"] > 0
    assert profile.totals["float_operations"] == pytest.approx(
        oclnb.profiling.flops(nonbonded), rel=0.5
    )
    assert any(place.file.endswith("interactions.clh") for place in profile.lines)
    for_cpus = oclnb.Nonbonded(rt, oclnb.water(300), kernel="cpu-clusters", terms=())
    assert "only 64 atoms" in oclnb.profile(rt, for_cpus).notes[-1]


@pytest.mark.slow
def test_a_mistake_gives_a_message_and_the_next_profile_works(rt):
    for fault, error, words in [
        (workloads.SYNTAX, oclnb.BuildError, "oops"),
        (workloads.ZEROS, WrongResultError, r"gave a wrong result: y\["),
        (workloads.CRASH, KernelCrashError, "FAULT=4"),
        (workloads.ENDLESS, KernelTimeoutError, "endless loop"),
    ]:
        with pytest.raises(error, match=words):
            oclnb.profile(rt, twice(), {"FAULT": fault}, time_limit=2 if "endless" in words else 60)
    assert (
        oclnb.profile(rt, twice(), {"FAULT": workloads.PRINTING}).totals["float_operations"] == 1000
    )


@pytest.mark.slow
@pytest.mark.parametrize(("here", "words"), [(10**9 + 64, "as by rounding"), (7, "right on a CPU")])
def test_a_result_that_differs_only_on_the_virtual_gpu_gets_a_note(rt, here, words):
    source = f"""__kernel void k(__global long *y) {{
    #ifdef __SPIR__
        y[0] = {here};
    #else
        y[0] = 1000000000;
    #endif
    }}"""
    args = [oclnb.Output(1, np.int64)]
    workload = oclnb.KernelWorkload(source=source, args=args, global_size=1, expected=[10**9])
    assert words in oclnb.profile(rt, workload).notes[-1]


def test_an_unknown_model_is_named(rt):
    with pytest.raises(oclnb.InputError, match="nvidia, amd, intel, rdna"):
        oclnb.profile(rt, twice(), model="apple")


def test_two_profiles_give_the_counters_that_changed(rt):
    before, after = (oclnb.profile(rt, transpose(TILE=32, PADDING=n)) for n in (0, 1))
    changes = compare_profiles(before, after)
    assert changes.counters["local_load_wavefronts"] == (4096, 128)
    assert "global_load_sectors" not in changes.counters
    assert (changes.mended, changes.new) == (tuple(before.findings), ())
    assert changes.speedup > 1.2 and compare_profiles(after, after).speedup == 1
    for shown in (str(changes), changes._repr_html_()):
        assert "Under the model (H100), B is" in shown and "no measurement" in shown
