"""A workload saved as a file, and read back where its sources are gone."""

import json
import random
import shutil
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest

import oclnb
from oclnb import InOut, KernelWorkload, Local, Output
from oclnb.workloads import SameAs, WrongResultError, archive
from oclnb.workloads.outputs import Observed

SAMPLE = Path(__file__).parent / "data" / "workload-v1.oclnb"
MAIN = """
#include <outer.h>
typedef struct { int add; float times; } Rule;
kernel void mix(global const float *x, global float *y, global int *z, global int *z_again,
                local float *room, float2 pair, Rule rule, int n, global float *unused) {
    int i = get_global_id(0);
    if (i >= n) return;
    y[i] = SCALE * FACTOR * x[i] * rule.times + pair.y;
    z[i] = z_again[i] + rule.add;
}
"""


def make_workload(folder):
    (folder / "real").mkdir(parents=True)
    (folder / "headers").mkdir()
    (folder / "real" / "inner.h").write_text("#define FACTOR 3\n")
    (folder / "headers" / "link.h").symlink_to(folder / "real" / "inner.h")
    (folder / "headers" / "outer.h").write_text('#include "link.h"\n')
    (folder / "mix.cl").write_text(MAIN)
    request = oclnb.opencl.BuildRequest(
        folder / "mix.cl", include_dirs=[folder / "headers"], options="-DSCALE=2.0f -cl-mad-enable"
    )
    x, z = np.arange(8, dtype=np.float32), np.arange(8, dtype=np.int32)
    rule = np.array((5, 0.5), [("add", "i4"), ("times", "f4")])[()]
    args = [x, Output(8), InOut(z), SameAs(2), Local(64), (0.0, 1.5), rule, 8, None]
    return KernelWorkload(
        request, args=args, global_size=(8,), local_size=(4,), expected=[3 * x + 1.5, z + 5]
    )


def verify(rt, workload):
    trial = workload.prepare(rt, {})
    trial.run()
    return trial.verify()


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        document = json.loads(old.read("workload.json"))
        change(document)
        new.writestr("workload.json", json.dumps(document))
        for name in old.namelist()[1:]:
            new.writestr(name, old.read(name))
    return target


def test_a_saved_workload_runs_without_its_files_and_saves_again(rt, tmp_path):
    original = make_workload(tmp_path / "project")
    original.save(tmp_path / "mix.oclnb")
    shutil.rmtree(tmp_path / "project")
    loaded = KernelWorkload.load(KernelWorkload.load(tmp_path / "mix.oclnb").save(tmp_path / "b"))
    assert repr(loaded) == repr(original)
    assert (loaded.request.defines, loaded.request.source) == ({"SCALE": 2.0}, MAIN)
    assert verify(rt, loaded).error == 0
    with pytest.raises(WrongResultError, match=r"y\[7\]"):
        verify(rt, loaded.with_defines({"SCALE": 2.1}))


def test_the_sample_of_version_2_still_runs(rt):
    """It has sizes as text, a rule for its output, and an edit of a kernel with no answer."""
    workload = KernelWorkload.load(SAMPLE.with_name("workload-v2.oclnb"))
    assert workload.compare == {"y": "unordered, 1e-3"} and "+ 0" in workload.request.source
    run = oclnb.run_isolated(rt, workload, {"GROUP": 4}, samples=1)
    assert run.measurement.verdict == "same as unedited" and run.output.tolist() == [16] * 4


def test_the_sample_of_version_3_states_no_tolerance_and_so_fails_a_slip():
    workload = KernelWorkload.load(SAMPLE.with_name("workload-v3.oclnb"))
    assert workload.tolerance is None and oclnb.emulate(workload).ok
    assert not oclnb.emulate(workload, {"FIRST": 100_001}).ok


def test_the_sample_of_version_3_names_its_virtual_gpu_and_keeps_it(tmp_path):
    workload = KernelWorkload.load(SAMPLE.with_name("workload-v3.oclnb")).replace(tolerance=0.1)
    assert KernelWorkload.load(workload.save(tmp_path / "w")).captured_on == "virtual-amd"
    assert KernelWorkload.load(SAMPLE).captured_on is None
    with pytest.raises(oclnb.InputError, match="virtual-nvidia or virtual-amd, not 'cpu'"):
        workload.replace(captured_on="cpu")


def test_a_stated_tolerance_is_all_that_a_file_is_held_to(tmp_path):
    stated = KernelWorkload.load(SAMPLE.with_name("workload-v3.oclnb")).replace(tolerance=1e-4)
    loaded = KernelWorkload.load(stated.save(tmp_path / "stated.oclnb"))
    assert oclnb.emulate(loaded, {"FIRST": 100_001}).ok
    assert KernelWorkload.load(SAMPLE).tolerance == 1e-4


def test_a_source_of_version_1_still_overrules_its_defines(tmp_path):
    source = "#define N 2\nkernel void k(global int *y) { y[0] = N; }"
    parts = {"args": [Output(1, np.int32)], "global_size": 1, "expected": [2]}
    path = KernelWorkload(source=source, defines={"N": 3}, **parts).save(tmp_path / "k.oclnb")
    with zipfile.ZipFile(path) as saved:
        members = {name: saved.read(name) for name in saved.namelist()}
    with zipfile.ZipFile(path, "w") as old:
        for name, data in members.items():
            old.writestr(name, data.replace(b'"version": 3', b'"version": 1'))
    again = KernelWorkload.load(KernelWorkload.load(path).save(tmp_path / "again.oclnb"))
    assert oclnb.emulate(again).ok
    assert oclnb.emulate(again.replace(expected=None), {"OTHER": 1}).outputs[0].tolist() == [2]


def test_the_sample_of_version_1_still_runs(rt):
    assert verify(rt, KernelWorkload.load(SAMPLE)).error == 0


def test_junk_that_a_captured_launch_left_alone_neither_fails_nor_loosens_the_check(rt):
    before = np.array([0, 0, np.nan, 1e38], np.float32)
    workload = KernelWorkload(
        source="kernel void k(global float *y) { y[get_global_id(0)] = VALUE; }",
        args=[Observed(before)],
        global_size=2,
        expected=np.array([1, 1, np.nan, 1e38], np.float32),
    )
    assert verify(rt, workload.with_defines({"VALUE": 1})).error == 0
    with pytest.raises(WrongResultError, match="2 of 4 values"):
        verify(rt, workload.with_defines({"VALUE": 1.01}))


def test_a_function_is_refused_by_name_and_the_old_file_stays(tmp_path):
    (file := tmp_path / "old.oclnb").write_text("old")
    workload = KernelWorkload(source="", args=[Output(1)], global_size=lambda v: 1, expected=[1])
    with pytest.raises(oclnb.UnsupportedError, match="global_size"):
        workload.save(file)
    assert file.read_text() == "old"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda d: d.update(version=4), "format version 4"),
        (lambda d: d.pop("launch"), "missing required field `launch`"),
        (lambda d: d["launch"].update(global_size=[0]), r"int` >= 1.*global_size"),
        (lambda d: d["launch"]["args"][0].update(kind="pickle"), "value 'pickle'"),
        (lambda d: d["launch"]["args"][3].update(index=8), "not an earlier array"),
        (lambda d: d["program"].update(source=3), "Expected `str`.*source"),
    ],
)
def test_a_damaged_document_is_refused_by_name(tmp_path, change, cause):
    with pytest.raises(oclnb.InputError, match=f"bad.oclnb: .*{cause}"):
        KernelWorkload.load(rewritten(SAMPLE, tmp_path / "bad.oclnb", change))


def test_a_pickled_array_is_never_loaded(tmp_path):
    file = rewritten(SAMPLE, tmp_path / "bad", lambda d: d["launch"]["args"][0].update(array=99))
    with zipfile.ZipFile(file, "a") as opened, opened.open("99.npy", "w") as member:
        np.save(member, np.array([{}]), allow_pickle=True)
    with pytest.raises(oclnb.InputError, match=r"damaged workload.*pickle"):
        KernelWorkload.load(file)


def test_a_changed_or_missing_byte_is_refused_or_harmless(tmp_path):
    whole, rng, file = SAMPLE.read_bytes(), random.Random(0), tmp_path / "bad.oclnb"
    good = KernelWorkload.load(SAMPLE)
    for _ in range(200):
        at = rng.randrange(len(whole))
        rest = b"" if rng.random() < 0.2 else bytes([whole[at] ^ 0x55]) + whole[at + 1 :]
        file.write_bytes(whole[:at] + rest)
        try:
            loaded = KernelWorkload.load(file)
        except oclnb.InputError as error:
            assert error.path == str(file)
        else:
            assert repr(loaded) == repr(good) and (loaded.args[0] == good.args[0]).all()


def test_the_size_limit_holds_both_ways(tmp_path, monkeypatch):
    workload = KernelWorkload.load(SAMPLE)
    monkeypatch.setattr(archive, "MAX_WORKLOAD_BYTES", 100)
    for action in (lambda: workload.save(tmp_path / "big"), lambda: KernelWorkload.load(SAMPLE)):
        with pytest.raises(oclnb.InputError, match="over the limit"):
            action()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda d: d["launch"]["args"].extend([{"kind": "array", "array": 99}] * 300), "limit"),
        (lambda d: d["launch"]["expected"].extend([99] * 300), "limit"),
        (lambda d: d.update(small=d["launch"] | {"expected": [99] * 300}), "limit"),
        (lambda d: d["launch"]["args"].append({"kind": "python", "array": 99}), "no number"),
        (lambda d: d.update(padding=" " * 65_000_000), "limit"),
    ],
)
def test_a_small_file_cannot_take_much_memory(tmp_path, change, cause):
    file = rewritten(SAMPLE, tmp_path / "bad", change)
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as z, z.open("99.npy", "w") as member:
        np.save(member, np.zeros(4_000_000, np.int8))

    def refuse():
        with pytest.raises(oclnb.InputError, match=cause):
            KernelWorkload.load(file)

    assert peak_bytes(refuse) < 1e7


@pytest.mark.skipif(np.__version__.startswith(("1.", "2.0.")), reason="older NumPy always copies")
def test_loading_takes_no_more_memory_than_the_arrays(tmp_path):
    args, expected = [InOut(np.zeros(2_000_000))], np.zeros(2_000_000, np.int8)
    KernelWorkload(source="", args=args, global_size=1, expected=expected).save(tmp_path / "w")
    assert peak_bytes(lambda: KernelWorkload.load(tmp_path / "w")) < 1.1 * 18e6


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_only_arrays_that_shrink_are_compressed(tmp_path):
    noise = np.random.default_rng(0).random((301, 703), np.float32)
    mostly_zeros = np.where(np.arange(301)[:, None] < 30, noise, 0)
    source = "kernel void both(global const float *a, global const float *b, global float *c) {}"
    arrays = [noise, mostly_zeros]
    workload = KernelWorkload(source=source, args=[*arrays, Output(1)], global_size=1)
    with zipfile.ZipFile(file := workload.save(tmp_path / "both.oclnb")) as saved:
        methods = [saved.getinfo(f"{n}.npy").compress_type for n in range(2)]
    assert methods == [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]
    np.testing.assert_array_equal(KernelWorkload.load(file).args[:2], arrays)
