import numpy as np
import pytest

import oclnb
from tests.support.examples import matmul, reduction, transpose, with_body


def test_an_unpadded_tile_gets_the_whole_story(rt):
    (finding,) = oclnb.profile(rt, transpose(TILE=32, PADDING=0)).findings
    assert str(finding) == (
        "line 23: reading `tile` takes 32 turns where 1 would do; the lanes are 128 bytes apart, "
        "so all hit bank 0. Pad each row by one."
    )


@pytest.mark.parametrize(
    ("slow", "kind", "mended"),
    [
        (transpose(TILE=32, PADDING=0), "bank-conflict", transpose(TILE=32, PADDING=1)),
        (transpose(TILE=8), "narrow-group", transpose(TILE=16)),
        (reduction(1), "short-reduction", reduction(16)),
        (matmul(TILE=16, USE_LOCAL=0), "re-read", matmul(TILE=16)),
        (matmul(TILE=8), "narrow-group", matmul(TILE=16)),
    ],
)
def test_following_the_top_finding_leaves_an_example_clean(rt, slow, kind, mended):
    assert oclnb.profile(rt, slow).findings[0].kind == kind
    assert oclnb.profile(rt, mended).findings == []


def test_each_other_cause_is_named_at_its_line_worst_first(rt):
    body = """b[i] = a[8 * i];
    atomic_inc((__global int *)b + 60000);
    b[4096 + i] = table[t % 16];
    float x = i;
    if (t % 32 == 0) for (int k = 0; k < 99; k++) x = sin(x) * x + k;
    b[8192 + i] = x;"""
    table = f"__constant float table[] = {{{', '.join(map(str, range(16)))}}};"
    findings = oclnb.profile(rt, with_body(body, table, local_size=16)).findings
    lines = {finding.kind: finding.line for finding in findings}
    assert lines.items() >= {"partial-warp": 1, "idle-lanes": 7, "atomic-collision": 4}.items()
    shares = [finding.share for finding in findings]
    assert shares == sorted(shares, reverse=True)
    memory = oclnb.profile(rt, with_body("b[i] = a[8 * i] + table[t % 16];", table)).findings
    assert [finding.kind for finding in memory] == ["scattered", "constant-turns"]
    assert "32 sectors where 4 would do; the lanes are 32 bytes apart" in memory[0].text


def test_a_guard_a_broadcast_and_a_small_offset_get_no_complaint(rt):
    assert oclnb.profile(rt, with_body("if (i < 4001) b[i] = a[i + 1] * a[0];")).findings == []


def kinds(profile):
    return [finding.kind for finding in profile.findings]


def test_idle_lanes_are_blamed_on_their_own_branch_and_not_for_conflicts():
    body = """__local float s[1024]; float x = 0;
    for (int k = t; k < 1024; k += 32) s[k] = a[k]; barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 4; k++) if ((t + k) & 1) b[32 + k * 32 + t] = 1;
    if (t < 4)
        for (int k = 0; k < 512; k++)
            x += s[t * 32 + (k * 7 & 31)] * k;
    b[t] = x;"""
    profile = oclnb.profile(None, with_body(body, global_size=32, local_size=32))
    assert kinds(profile) == ["bank-conflict", "idle-lanes"]
    assert "after the branch at line 6" in profile.findings[1].text


@pytest.mark.parametrize(
    ("body", "local_size", "words"),
    [
        ("b[i] = a[2 * i] + a[2 * i + 1];", 64, None),
        ("b[i] = a[3 * i] + a[3 * i + 1] * a[3 * i + 2];", 64, None),
        ("float x = 0; for (int k = t; k < 99; k += 8) x += a[i / 8 * 99 + k]; b[i] = x;", 8, None),
        ("b[2 * i] = a[i]; b[2 * i + 1] = 1;", 64, None),
        ("b[i] = a[2 * i];", 64, "only 50% of the bytes"),
        (
            "float x = 0; for (int k = 0; k < 32; k++) x += a[i % 2048 * 32 + k]; b[i] = x;",
            64,
            "32 lines",
        ),
        ("b[i + 3] = 2;", 8, "not aligned"),
    ],
)
def test_a_load_that_the_cache_serves_is_blamed_only_for_its_look_ups(body, local_size, words):
    findings = oclnb.profile(None, with_body(body, local_size=local_size)).findings
    texts = [finding.text for finding in findings if finding.kind == "scattered"]
    assert words in texts[0] if words else not texts


def test_only_nvidia_serves_constant_memory_an_address_at_a_time():
    table = f"__constant float table[] = {{{', '.join(map(str, range(16)))}}};"
    workload = with_body("b[i] = table[t % 16];", table)
    for model in oclnb.profiling.MODELS:
        expected = ["constant-turns"] if model == "nvidia" else []
        assert kinds(oclnb.profile(None, workload, model=model)) == expected


def test_padding_a_local_argument_is_advised_with_its_size():
    source = """__kernel void k(__global float *y, __local float *tile) {
        int i = get_local_id(0), j = get_local_id(1);
        tile[j * (32 + PAD) + i] = i; barrier(CLK_LOCAL_MEM_FENCE);
        y[j * 32 + i] = tile[i * (32 + PAD) + j];
    }"""
    args, sizes = (
        [oclnb.Output(1024), oclnb.Local(4096)],
        {"global_size": (32, 32), "local_size": (32, 32)},
    )
    workload = oclnb.KernelWorkload(source=source, args=args, check=np.any, **sizes)
    assert "make that larger too" in oclnb.profile(None, workload, {"PAD": 0}).findings[0].advice
    with pytest.raises(oclnb.workloads.KernelCrashError, match="`tile` in local memory"):
        oclnb.profile(None, workload, {"PAD": 1})


def test_a_private_table_is_called_so_though_clang_makes_it_constant():
    body = "float p[8] = {3, 1, 4, 1, 5, 9, 2, 6}; b[i] = p[t % N];"
    (finding,) = oclnb.profile(None, with_body(body.replace("N", "8"))).findings
    assert "this private array, so the compiler keeps it in constant memory" in finding.text
    with pytest.raises(oclnb.workloads.KernelCrashError, match="the private array `p`"):
        oclnb.emulate(with_body(body.replace("N", "9")))


FLAT = "__local float s[4224]; int j = 16 * t; s[@] = i; barrier(CLK_LOCAL_MEM_FENCE); b[i] = s[t];"


@pytest.mark.parametrize(
    ("slow", "advice", "mended"),
    [
        ("vstore4((float4)i, i, b);", "`float4 *`", "((__global float4 *)b)[i] = i;"),
        (FLAT.replace("@", "j"), "`i + (i >> 5)`", FLAT.replace("@", "j + (j >> 5)")),
    ],
)
def test_the_advice_is_what_mends_it(slow, advice, mended):
    (finding,) = oclnb.profile(None, with_body(slow)).findings
    assert advice in finding.advice
    assert oclnb.profile(None, with_body(mended)).findings == []


def test_a_kernel_without_local_memory_is_not_bound_by_it():
    body = "float x = 0; for (int k = 0; k < 32; k++) x += a[i % 64 * 32 + k]; b[i] = x;"
    verdict = oclnb.profile(None, with_body(body, local_size=1024)).verdict
    assert "bound by look-ups in the cache." in str(verdict)


@pytest.mark.parametrize(
    ("body", "times"),
    [
        ("b[i] = 0;\nfor (int k = 0; k < 16; k++) b[i] += a[i] * k;", 16),
        ("for (int k = 0; k < 20 + index[0]; k++) b[i] += a[i + 4096 * (k % 8)];", 20),
        ("if (i < 999) for (int k = 0; k < 200; k++) b[i] = fmax(b[i], a[i + 32 * k]);", 200),
        ("float s = 0; for (int k = 0; k < 16; k++) s += a[i] * k; b[i] = s;", None),
        ("for (int k = 0; k < 16; k++) b[i] = b[i] * 0.5f + k;", None),
        ("for (int k = 0; k < 16 + index[0]; k++) b[i + 4096 * k] += a[i];", None),
        ("for (int k = 0; k < 16; k++) if (a[i] == k) b[i] = k;", None),
        ("for (int k = 0; k < 16; k++) ((volatile __global float *)b)[i] += a[i];", None),
        (
            "for (int k = 64; k; k /= 2) { if (t < k) b[i] += b[i + k]; "
            "barrier(CLK_GLOBAL_MEM_FENCE); }",
            None,
        ),
    ],
)
def test_a_running_result_in_global_memory_is_found(body, times):
    findings = oclnb.profile(None, with_body(body)).findings
    repeats = [each.text for each in findings if each.kind == "repeated-store"]
    assert len(repeats) == bool(times)
    assert all(f"the same element of `b` {times} times" in text for text in repeats)


def test_restrict_lets_the_compiler_keep_a_running_result_in_a_register():
    slow = with_body("for (int k = 0; k < 16; k++) b[i] += a[i] * k;")
    source = slow.request.source.replace("*b", "*restrict b")
    mended = slow.with_request(slow.request.replace(source=source))
    assert kinds(oclnb.profile(None, slow)) == ["repeated-store"]
    assert kinds(oclnb.profile(None, mended)) == []
