"""The verdict and the cost model, and the latter against an H100's times."""

import itertools
import json

import numpy as np
import pytest

import oclnb
from oclnb.profiling import MODELS, compare_profiles
from oclnb.profiling.counters import sampling
from oclnb.profiling.counters.profiler import profile_launches
from oclnb.workloads.virtual_trial import VirtualTrial
from tests.support.examples import with_body

# For each variant that an H100 runs three times slower than its kernel's best, the true causes.
CAUSES = {
    "permute": {"scattered"},
    "transpose": {"scattered"},
    "blur": {"narrow-group", "small-groups", "partial-warp"},
    "histogram": {"contention", "few-work-items"},
    "sum": {"few-work-items"},
    "scale": {"small-groups", "low-occupancy"},
}


def with_local_memory(items, nbytes):
    source = """__kernel void k(__global float *y, __local float *s) {
        int t = get_local_id(0);
        s[t] = t; barrier(CLK_LOCAL_MEM_FENCE); y[t] = s[t ^ 1];
    }"""
    args, sizes = [oclnb.Output(items), oclnb.Local(nbytes)], {"global_size": items}
    return oclnb.KernelWorkload(source=source, args=args, local_size=items, check=np.any, **sizes)


def test_a_launch_that_no_gpu_takes_is_never_clean():
    profile = oclnb.profile(None, with_local_memory(4096, 1 << 18))
    assert not profile.verdict.can_launch and profile.findings[0].kind == "cannot-launch"
    assert "limit is 1,024" in str(profile) and "262,144 bytes of local memory" in str(profile)


@pytest.mark.parametrize(
    ("items", "nbytes", "occupancy", "limit"),
    [(256, 1024, 1, None), (64, 48_000, 0.125, "local memory"), (32, 128, 0.5, "group size")],
)
def test_occupancy_and_its_limit(items, nbytes, occupancy, limit):
    verdict = oclnb.profile(None, with_local_memory(items, nbytes)).verdict
    assert verdict.can_launch and (verdict.occupancy, verdict.residency.limit) == (occupancy, limit)
    assert f"Occupancy is {occupancy:.0%}" in str(verdict)


def test_many_live_values_limit_occupancy_and_then_spill():
    def verdict(count):
        sums = range(count)
        body = "".join(f"float16 s{n} = t + {n};" for n in sums)
        body += "for (int k = 0; k < index[1] % 3; k++) { float16 x = vload16(k, a);"
        body += "".join(f"s{n} = s{n} * x + x;" for n in sums) + "}"
        body += "".join(f"vstore16(s{n}, {n}, b);" for n in sums)
        return oclnb.profile(None, with_body(body, global_size=128)).verdict

    assert (verdict(6).residency.limit, verdict(6).residency.spills) == ("registers", 0)
    assert verdict(20).residency.spills > 200 and "spill" in str(verdict(20))
    indexed = oclnb.profile(None, with_body("float own[64] = {i}; b[i] = own[index[i] % 64];"))
    assert indexed.verdict.private_bytes == 256


def test_a_contended_loop_of_compare_and_swap_costs_far_more_than_a_spread_one():
    header = '#define LANES 1\n#include "common/atomics.clh"\n'
    few, many = (
        oclnb.profile(None, with_body(f"add_float(b + i / 32 % {n}, a[i]);", header))
        for n in (1, 128)
    )
    assert few.verdict.bound == "atomics" and few.findings[0].kind == "contention"
    assert compare_profiles(few, many).speedup > 20


@pytest.mark.slow
def test_the_model_orders_variants_as_an_h100_does(reference_data, monkeypatch):
    monkeypatch.setattr(sampling, "RUNNING_BUDGET", 0)
    index = (np.arange(1 << 24, dtype="u4") * np.uint32(2654435761) >> 7).astype("i4")
    a, b = (index % 1000 / 1000).astype("f4"), oclnb.InOut(np.zeros(1 << 24, "f4"))
    cases, errors = json.loads((reference_data / "timed/times.json").read_text()), []
    for kernel, causes in CAUSES.items():
        timed = []
        for case in (each for each in cases if each["kernel"] == kernel):
            given = {name: case[name] for name in ("defines", "global_size", "local_size")}
            file, args = reference_data / "timed/kernels.cl", [a, b, index, case["n"]]
            workload = oclnb.KernelWorkload(file, kernel=kernel, args=args, check=np.any, **given)
            launch = VirtualTrial(workload, {}).launch
            timed.append((case["ms"], profile_launches([launch], MODELS["nvidia"], 600, None)[0]))
        timed.sort(key=lambda each: each[0])
        assert not timed[0][1].findings
        for ms, profile in timed:
            assert ms < 3 * timed[0][0] or profile.findings[0].kind in causes
        for (fast, b_profile), (slow, a_profile) in itertools.combinations(timed, 2):
            if slow > 1.25 * fast:
                speedup = compare_profiles(a_profile, b_profile).speedup
                errors.append((speedup > 1, abs(np.log(speedup * fast / slow))))
    in_order, logarithms = np.transpose(errors)
    assert len(errors) == 68 and in_order.mean() >= 0.9 and np.exp(np.median(logarithms)) < 1.5


@pytest.mark.parametrize(
    ("step", "kind"), [("pow(x, 0.3f)", "costly-function"), ("own[(t + k) % 32]", "private-array")]
)
def test_slow_functions_and_private_arrays_are_named_at_their_line(step, kind, monkeypatch):
    monkeypatch.setattr(sampling, "RUNNING_BUDGET", 0)
    body = f"""float x = a[t], own[32] = {{x, x}};
    for (int k = 0; k < 60 + *index; k++) x += {step};
    b[t] = x;"""
    launch = VirtualTrial(with_body(body, global_size=1 << 22, local_size=256), {}).launch
    top = profile_launches([launch], MODELS["nvidia"], 60, None)[0].findings[0]
    assert (top.kind, top.line) == (kind, 4)


def test_a_tiny_launch_is_compared_as_if_it_filled_the_gpu():
    source = """__kernel void k(__global const float *a, __global float *b) {
        const int i = get_global_id(1 - ALONG) * 64 + get_global_id(ALONG);
        b[i] = a[i];
    }"""
    a, sizes = np.arange(4096, dtype=np.float32), {"global_size": (64, 64), "local_size": (16, 16)}
    workload = oclnb.KernelWorkload(
        source=source, args=[a, oclnb.Output(4096)], expected=a, **sizes
    )
    changes = compare_profiles(*(oclnb.profile(None, workload, {"ALONG": n}) for n in (1, 0)))
    assert changes.speedup_at_scale > max(changes.speedup, 2)
    assert "times as fast as A on an input that fills the GPU" in changes.speedup_words()
