from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest

import oclnb
from oclnb.testing import (
    assert_copied_at_most,
    assert_no_bad_hints,
    assert_no_new_hints,
    save_hint_baseline,
)
from tests.support.hints import MAP_SHARES, READ_COPIES, copy_and_share, send

BASELINE = Path(__file__).parent / "data/baseline-v1.json"
CHECKS = [
    assert_no_bad_hints,
    lambda run: assert_copied_at_most(run, 10**9),
    lambda run: assert_no_new_hints(run, BASELINE),
]


def plain_read(rt):
    cl.enqueue_copy(rt.queue, np.empty(16, np.float32), cl.Buffer(rt.context, 1, 64))


def test_a_bad_hint_fails_unless_it_is_allowed(dry_rt):
    copy_and_share(dry_rt, reads=0)
    assert_no_bad_hints(dry_rt, require_driver=True)
    copy_and_share(dry_rt)
    with pytest.raises(oclnb.CheckError, match=r"reading `forces` copied 4\.1 kB, 3 times"):
        assert_no_bad_hints(dry_rt)
    assert_no_bad_hints(dry_rt, allow=READ_COPIES)
    send(dry_rt, "fatal error")
    with pytest.raises(oclnb.CheckError, match="DRIVER_ERROR"):
        assert_no_bad_hints(dry_rt, allow=READ_COPIES)


def test_the_byte_limit_is_exact_for_every_kind_of_run(rt, dry_rt):
    copy_and_share(rt)
    copy_and_share(dry_rt)
    for run in (dry_rt, dry_rt.trace.recording(), rt.second_opinion()):
        assert_copied_at_most(run, 12_288)
        with pytest.raises(oclnb.CheckError, match="read forces: 12,288 bytes"):
            assert_copied_at_most(run, 12_287)


def test_a_new_kind_fails_against_version_1_and_passes_once_saved(dry_rt, tmp_path):
    dry_rt.hints.clear()
    dry_rt.buffer("x", 4096).read(np.float32)
    assert_no_new_hints(dry_rt, BASELINE)
    copy_and_share(dry_rt)
    with pytest.raises(oclnb.CheckError, match=MAP_SHARES):
        assert_no_new_hints(dry_rt, BASELINE)
    assert_no_new_hints(dry_rt, save_hint_baseline(dry_rt, tmp_path / "new.json"))


@pytest.mark.parametrize("check", CHECKS)
def test_no_check_passes_when_nothing_could_be_seen(rt, dry_rt, check):
    plain_read(rt)  # A silent driver, and a call that is not traced.
    rt.trace.marker()
    for run in (rt, dry_rt):
        with pytest.raises(oclnb.CheckError, match="observed nothing"):
            check(run)


def test_no_check_passes_on_evidence_of_the_wrong_sort(rt, dry_rt):
    rt.buffer("x", 64)
    with pytest.raises(oclnb.CheckError, match="driver sent no hints"):
        assert_no_bad_hints(rt, require_driver=True)
    with pytest.raises(oclnb.CheckError, match="baseline has the driver's"):
        assert_no_new_hints(rt, BASELINE)
    with oclnb.Runtime(dry_rt.device, True, levels="good") as deaf:
        copy_and_share(deaf)
    with pytest.raises(oclnb.CheckError, match="not asked"):
        assert_no_bad_hints(deaf)
    copy_and_share(dry_rt)
    plain_read(dry_rt)
    with pytest.raises(oclnb.CheckError, match="unknown size"):
        assert_copied_at_most(dry_rt, 10**9)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda rt: assert_no_bad_hints([]), "not list"),
        (lambda rt: assert_no_bad_hints(rt, allow=["READ"]), "no kind of hint"),
        (lambda rt: assert_copied_at_most(rt, float("nan")), "whole number"),
        (lambda rt: assert_no_new_hints(rt, "missing.json"), "save_hint_baseline"),
        (lambda rt: assert_no_new_hints(rt, __file__), "not valid JSON"),
    ],
)
def test_bad_input_is_named(rt, call, cause):
    with pytest.raises(oclnb.InputError, match=cause):
        call(rt)
