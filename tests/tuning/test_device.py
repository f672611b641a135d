from pathlib import Path

import pytest

import oclnb
from oclnb.forces import device_defaults
from oclnb.nonbonded import Calculation
from oclnb.opencl.timing import Timing
from oclnb.tuning import SweepResult, device
from oclnb.workers.measurement import Measurement

SAMPLE = (Path(__file__).parent / "data/device-defaults-v1.json").read_text()
WATER = oclnb.water(300)


@pytest.fixture(autouse=True)
def file(tmp_path, monkeypatch, rt):
    monkeypatch.setattr(device_defaults, "cache_folder", lambda part: tmp_path)
    (tmp_path / "defaults").mkdir()
    return device_defaults.file_for(rt.device, "cpu-clusters")


def chosen(rt, **keywords):
    made = Calculation.of(rt, WATER, **{"kernel": "cpu-clusters", **keywords})
    return {n: v for n, v in made.request.defines.items() if n not in made.fixed_defines}


@pytest.mark.slow
def test_a_real_sweep_verifies_every_variant_and_its_choice_is_used(rt):
    tuning = oclnb.tune_device(rt, WATER)
    assert len(tuning.sweep.points) >= 4 and not tuning.sweep.failures
    assert tuning.path.exists() and (tuning.speed_up > 1) == bool(tuning.defines)
    assert chosen(rt, kernel=None) == tuning.defines


@pytest.mark.parametrize(
    ("shipped", "other", "kept"),
    [
        ((2.0, 2.1, 2.2), (1.0, 1.1, 1.2), True),
        ((1.0, 2.1, 2.2), (1.0, 1.9, 2.2), False),
        ((2.0, 2.0, 2.0), (1.99, 1.99, 1.99), False),
        (None, (3.0, 3.0, 3.0), True),
    ],
    ids=["clear", "noisy", "slight", "shipped is wrong"],
)
def test_only_a_clear_gain_is_remembered(rt, monkeypatch, shipped, other, kept):
    points = tuple(
        Measurement({"DIVIDE": n}, "ok" if ms else "wrong", timing=ms and Timing(ms, ms))
        for n, ms in enumerate((shipped, other))
    )
    result = SweepResult("k", "", {"DIVIDE": (0, 1)}, 2, points)
    monkeypatch.setattr(device, "_choices", lambda *_: {"DIVIDE": [0, 1]})
    monkeypatch.setattr(device.Sweep, "run", lambda *_: result)
    assert ("DIVIDE=1" in str(oclnb.tune_device(rt, WATER))) == kept
    assert chosen(rt, kernel=None) == ({"DIVIDE": 1} if kept else {})


def test_version_1_holds_until_it_is_overruled_or_forgotten(rt, file):
    earlier = Calculation.of(rt, WATER, kernel="cpu-clusters")
    file.write_text(SAMPLE)
    assert chosen(rt) == {"LANES": 8, "DIVIDE": 0}
    assert chosen(rt, defines={"LANES": 4}) == {"LANES": 4, "DIVIDE": 0}
    assert chosen(rt, kernel="gpu-clusters") == {}
    assert chosen(rt, source="__kernel void cpu_clusters() {}") == {}
    assert "LANES" not in earlier.on(rt).request.defines
    oclnb.forget_tuning(rt)
    assert chosen(rt) == {}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (SAMPLE[:50], "not valid JSON"),
        (SAMPLE.replace('"version": 1', '"version": 2'), "format version 2"),
        (SAMPLE.replace("8,", '"8",'), "whole numbers"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_and_ignored(rt, file, text, words):
    file.write_text(text)
    with pytest.warns(UserWarning, match=f"{file.name}.*{words}"):
        assert chosen(rt) == {}
