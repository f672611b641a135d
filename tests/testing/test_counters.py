from pathlib import Path

import pytest

import oclnb
from oclnb import CheckError, InputError, testing
from tests.support.examples import transpose

SAMPLE = Path(__file__).with_name("data") / "counter-baseline-v1.json"
SAMPLE_WITH_LINES = SAMPLE.with_name("counter-baseline-v2.json")


@pytest.fixture
def profiles(rt):
    return [oclnb.profile(rt, transpose(TILE=32, PADDING=n)) for n in (0, 1)]


def test_conflicts_and_wasted_bytes_fail_with_their_lines(rt, profiles):
    conflicted, clean = profiles
    testing.assert_no_bank_conflicts(clean)
    with pytest.raises(CheckError, match=r"transpose\.cl:23: reading `tile` takes 4,096 turns"):
        testing.assert_no_bank_conflicts(conflicted)
    testing.assert_useful_bytes(clean, 1)
    with pytest.raises(CheckError, match=r"transpose\.cl:20: 50\.0%"):
        testing.assert_useful_bytes(oclnb.profile(rt, transpose(TILE=4)), 0.9)
    with pytest.raises(InputError, match="at most 1"):
        testing.assert_useful_bytes(clean, 90)


def test_a_baseline_holds_the_counters_down(profiles, tmp_path):
    conflicted, clean = profiles
    baseline = testing.save_counter_baseline(clean, tmp_path / "baseline.json")
    testing.assert_no_worse_counters(clean, baseline)
    testing.assert_no_worse_counters(conflicted, baseline, only="global_load_sectors")
    testing.assert_no_worse_counters(clean, SAMPLE, only=["local_load_wavefronts"])
    for file in (baseline, SAMPLE, SAMPLE_WITH_LINES):
        with pytest.raises(CheckError, match=r"wavefronts: 4,096, was 128 .* transpose\.cl:23"):
            testing.assert_no_worse_counters(conflicted, file, tolerance=0.5)
    for old, new, words in [("nvidia", "amd", "the model amd"), ("barriers", "x", "damaged")]:
        (tmp_path / "other.json").write_text(baseline.read_text().replace(old, new))
        with pytest.raises(InputError, match=words):
            testing.assert_no_worse_counters(clean, tmp_path / "other.json")


def test_a_baseline_gives_back_each_line_and_holds_no_source_or_folder(profiles, tmp_path):
    profile = profiles[0]
    file = testing.save_counter_baseline(profile, tmp_path / "baseline.json")
    saved = testing.load_counter_baseline(file)
    assert (saved.kernel, saved.model, saved.totals) == ("transpose", profile.model, profile.totals)
    assert saved.lines == {("transpose.cl", line): n for (_, line), n in profile.lines.items()}
    assert not set("/;") & set(file.read_text())


def test_baselines_of_each_version_open():
    old, new = map(testing.load_counter_baseline, (SAMPLE, SAMPLE_WITH_LINES))
    assert old.totals["local_load_wavefronts"] == 128 and not old.lines
    assert new.lines["transpose.cl", 23]["local_load_wavefronts"] == 128


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"version": 2', '"version": 3', "version 3"),
        ('"nvidia"', "[]", "one of the models"),
        ('"lines"', '"rows"', "no counts for the lines"),
        ('"totals"', '"sums"', "no counts for the totals"),
        ("cl:23", "cl:x", "not a file and a line"),
        ('"barriers": 128', '"barriers": -1', "no count for barriers"),
        ('  "atomic_collisions": 0,', "", "no count for atomic_collisions"),
    ],
)
def test_a_damaged_baseline_is_refused(tmp_path, old, new, words):
    (tmp_path / "bad.json").write_text(SAMPLE_WITH_LINES.read_text().replace(old, new))
    with pytest.raises(InputError, match=words):
        testing.load_counter_baseline(tmp_path / "bad.json")
