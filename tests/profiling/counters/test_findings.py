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
