import contextlib
import dataclasses
import json
import subprocess
import sys

import numpy as np
import pytest

import oclnb
from oclnb.tuning import Sweep, SweepResult, files
from oclnb.workers import Measurement
from tests.support import workloads as w
from tests.support.processes import ROOT

resource = pytest.importorskip("resource", reason="a limit on file sizes stands in for a full disk")

SPACE = {"WASTE": [0, 1, 2, 3, 4]}


@contextlib.contextmanager
def room_for(nbytes):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (nbytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def saved(path, sweep, points, *, version=2):
    dataclasses.replace(sweep.result, points=tuple(points)).save(path)
    if version == 1:
        document = json.loads(path.read_bytes())
        document.update(version=1, fingerprint=document["fingerprint"].partition("-")[0])
        for point in document["points"]:
            del point["time_limit"], point["outside_cause"]
        path.write_text(json.dumps(document, indent=1))
    return path


@pytest.mark.parametrize("room", [1000, 100_000])  # PoCL fails the build, or ends the process.
def test_a_full_disk_is_named_and_no_variant_is_blamed(rt, tmp_path, room):
    if rt.device.vendor != "pocl":
        pytest.skip("other compilers may write no files")
    path, source = tmp_path / "sweep.json", f"{w.SOURCE}// {tmp_path}"
    code = (
        "import resource, oclnb, tests.support.workloads as w; oclnb.Runtime();"
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}));"
        f"oclnb.Sweep(w.twice(source={source!r}), {{'WASTE': [0]}}, path={str(path)!r}).run()"
    )
    child = subprocess.run([sys.executable, "-Bc", code], cwd=ROOT, capture_output=True, text=True)
    assert "DriverBuildError" in child.stderr and "The disk that holds /" in child.stderr
    assert not SweepResult.load(path).points
    assert Sweep(w.twice(source=source), {"WASTE": [0]}, path=path).run(rt).best.ok


@pytest.mark.parametrize(
    ("version", "time_limit", "retried"), [(2, 10, [0]), (2, 20, [0, 2]), (1, 10, [0, 2, 3])]
)
def test_only_failures_that_may_not_recur_are_retried(rt, tmp_path, version, time_limit, retried):
    points = [
        Measurement({"WASTE": 0}, "build failed", "failed to build", outside_cause=True),
        Measurement({"WASTE": 1}, "build failed", "k.cl:1: error: oops"),
        Measurement({"WASTE": 2}, "timed out", time_limit=10),
        Measurement({"WASTE": 3}, "crashed"),
        Measurement({"WASTE": 4}, "wrong"),
    ]
    path = saved(tmp_path / "s.json", Sweep(w.twice(), SPACE), points, version=version)
    result = Sweep(w.twice(), SPACE, path=path, time_limit=time_limit).run(rt)
    assert sorted(point.variant["WASTE"] for point in result.ranking) == retried
    assert len(result.points) == 5 and SweepResult.load(path) == result


def test_a_kernels_own_fault_is_final(rt):
    result = Sweep(w.twice(), {"FAULT": [w.SYNTAX, w.CRASH]}).run(rt)
    assert [point.deserves_retry(1000) for point in result.points] == [False] * 2


@pytest.mark.parametrize("field", ["box", "charges", "c6", "c12", "types", "exclusions"])
def test_a_file_of_another_system_is_refused(rt, tmp_path, field):
    def sweep(system):
        nb = oclnb.Nonbonded(rt, system, flavour=flavour)
        return Sweep(nb, {"CLUSTER": [4]}, path=tmp_path / "s.json")

    system = oclnb.water(300)
    flavour = oclnb.Nonbonded(rt, system).flavour
    value = getattr(system, field)
    changed = value[:0:-1] if field == "exclusions" else value[::-1] if field == "types" else None
    other = dataclasses.replace(system, **{field: 1.1 * value if changed is None else changed})
    points = (Measurement({"CLUSTER": 4}, "wrong"),)
    saved(tmp_path / "s.json", first := sweep(system), points)
    assert sweep(dataclasses.replace(system, name="renamed")).result.points == points
    with pytest.raises(oclnb.InputError, match="holds a sweep of another kernel, or other"):
        sweep(other)
    saved(tmp_path / "s.json", first, points, version=1)
    with pytest.warns(UserWarning, match="too old to tell its box"):
        assert sweep(system).result.points == points


def test_another_pme_grid_is_another_sweep(rt):
    def fingerprint(spacing):
        settings = oclnb.Settings(coulombtype="pme", fourierspacing=spacing)
        nb = oclnb.Nonbonded(rt, oclnb.water(300), settings, terms=[oclnb.PME()])
        return Sweep(nb, {"CLUSTER": [4]}).result.fingerprint

    assert fingerprint(0.12) == fingerprint(0.12) != fingerprint(0.16)


def test_the_fingerprint_is_the_one_that_version_1_saved():
    assert Sweep(w.twice(), SPACE).result.fingerprint == "2d563f5da8544c81e01c061c28700b12"


def growing(count):
    points = [Measurement({"A": index}, "wrong", "é") for index in range(count)]
    axes = {"A": tuple(range(count))}
    return [SweepResult("k", "", axes, count, tuple(points[:n])) for n in range(count + 1)]


def test_each_point_is_written_once(tmp_path, monkeypatch):
    written, line = [], files._line
    monkeypatch.setattr(files, "_line", lambda point: written.append(point) or line(point))
    empty, *results = growing(50)
    file = files.GrowingFile(tmp_path / "s.json", empty)
    for count, result in enumerate(results, 1):
        file.append(result)
        assert len(json.loads((tmp_path / "s.json").read_bytes())["points"]) == count
    assert len(written) == 50 and SweepResult.load(tmp_path / "s.json") == results[-1]


def test_a_file_that_cannot_grow_stays_whole_and_catches_up(tmp_path):
    path, results = tmp_path / "s.json", growing(5)
    file = files.GrowingFile(path, results[2])
    with pytest.raises(oclnb.InputError, match="be written"), room_for(path.stat().st_size + 20):
        file.append(results[3])
    assert SweepResult.load(path) == results[2]
    file.append(results[4])
    assert SweepResult.load(path) == results[4]
    path.unlink()
    file.append(results[5])
    assert SweepResult.load(path) == results[5]


def test_an_append_that_is_cut_off_at_any_byte_loses_no_earlier_point(tmp_path):
    path, (*_, before, after) = tmp_path / "s.json", growing(3)
    old, new = before.save(path).read_bytes(), after.save(path).read_bytes()
    for cut in range(len(old) - 3, len(new) + 1):
        path.write_bytes(new[:cut] + old.ljust(len(new))[cut:])
        assert SweepResult.load(path) in (before, after)


@pytest.mark.slow
def test_verdicts_on_other_data_are_not_trusted(rt, tmp_path):
    source = "kernel void k(global int *x, global int *y) { *y = ABS ? abs(*x) : *x; }"

    def sweep(x, expected):
        args = [np.int32([x]), oclnb.Output(1, np.int32)]
        workload = oclnb.KernelWorkload(
            source=source, args=args, global_size=1, expected=[expected]
        )
        result = Sweep(workload, {"ABS": [0, 1]}, path=tmp_path / "s.json").run(rt)
        assert SweepResult.load(tmp_path / "s.json") == result
        return result

    assert not sweep(1, 2).ranking
    mended = sweep(1, 1)
    assert len(mended.ranking) == 2 and sweep(3, 3).points == mended.points
    slower = mended.ranking[1].variant
    assert [p.variant for p in sweep(-1, 1 if slower["ABS"] else -1).ranking] == [slower]
