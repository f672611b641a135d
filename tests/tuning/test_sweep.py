import importlib.util
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import oclnb
from oclnb.tuning import Sweep, SweepResult
from oclnb.workers import run_isolated
from oclnb.workloads import WorkerError
from tests.support import workloads as w
from tests.support.needs import need
from tests.support.processes import ROOT
from tests.support.waiting import wait_until

SIZES = {"local_size": [None, 8], "WASTE": [0, 2000]}


def labels(result):
    return sorted(point.label for point in result.points)


def test_the_fastest_verified_variant_wins(rt):
    seen = []
    result = Sweep(w.twice(), SIZES, samples=3).run(rt, progress=seen.append)
    medians = [point.timing.median(result.clock) for point in result.points]
    assert [point.timing.median(result.clock) for point in result.ranking] == sorted(medians)
    assert all(len(point.timing.samples()) == 3 for point in result.points)
    assert result.best.device == rt.device.name
    assert len(seen) == 4 and seen[-1] == result
    assert repr(result) == "<SweepResult of twice: 4 of 4 variants: 4 verified>"


@pytest.mark.slow
def test_failures_are_recorded_cannot_rank_and_do_not_end_the_sweep(rt):
    faults = [w.NOTHING, w.ZEROS, w.NANS, w.CRASH, w.SYNTAX, w.RIGHT]
    result = Sweep(w.twice(), {"FAULT": faults}).run(rt)
    found = {point.variant["FAULT"]: point for point in result.points}
    for fault, status, reason in [
        (w.NOTHING, "wrong", "left `y` untouched"),
        (w.ZEROS, "wrong", "is 0.0, not 4.0"),
        (w.NANS, "wrong", "are NaN"),
        (w.CRASH, "crashed", "FAULT=4"),
        (w.SYNTAX, "build failed", "oops"),
    ]:
        assert (found[fault].status, found[fault].timing) == (status, None)
        assert reason in found[fault].reason
    assert result.ranking == [found[w.RIGHT]]


def test_a_time_out_is_recorded_and_does_not_end_the_sweep(rt):
    """Neither variant has to finish within the limit, however busy the machine is."""
    result = Sweep(w.twice(), {"FAULT": [w.ENDLESS, w.SYNTAX]}, time_limit=0.5).run(rt)
    endless, unbuilt = result.points
    assert (endless.status, endless.timing, unbuilt.status) == ("timed out", None, "build failed")
    assert "FAULT=5" in endless.reason
    assert not endless.deserves_retry(0.5) and endless.deserves_retry(1)


def test_a_work_group_over_the_kernels_limit_is_skipped_by_name_and_saved(rt, tmp_path):
    limit = rt.build(source=w.SOURCE).kernel().info.work_group_limit
    path = tmp_path / "sweep.json"
    Sweep(w.twice(), {"local_size": [8 * limit, 8]}, path=path).run(rt)
    skipped, measured = SweepResult.load(path).points
    assert (skipped.variant, skipped.status) == ({"local_size": 8 * limit}, "skipped")
    assert "this kernel's work-group limit is" in skipped.reason
    assert measured.ok


def test_false_leaves_an_ifdef_flag_undefined(rt):
    source = f"#ifdef BROKEN\n#error broken\n#endif\n{w.SOURCE}"
    result = Sweep(w.twice(source=source), {"BROKEN": [False, True]}).run(rt)
    assert [point.status for point in result.points] == ["ok", "build failed"]


def test_devices_are_swept_too(rt):
    result = Sweep(w.twice(), {"device": [rt]}).run()
    assert (result.best.variant, result.best.device) == (
        {"device": rt.device.selector},
        rt.device.name,
    )


def test_a_budget_limits_the_points_and_a_larger_one_goes_on(rt):
    sweep = Sweep(w.twice(), SIZES, samples=1)
    first = sweep.run(rt, budget=2)
    second = sweep.run(rt, budget=3)
    assert second.points[:2] == first.points
    assert len(set(labels(second))) == 3


def test_an_interrupt_keeps_what_is_done_and_the_file_resumes(rt, tmp_path):
    def interrupt(result):
        if len(result.points) == 2:
            raise KeyboardInterrupt

    sweep = Sweep(w.twice(), SIZES, path=tmp_path / "sweep.json")
    with pytest.raises(KeyboardInterrupt):
        sweep.run(rt, progress=interrupt)
    assert len(sweep.result.points) == 2
    resumed = Sweep(w.twice(), SIZES, path=tmp_path / "sweep.json").run(rt)
    assert resumed.points[:2] == sweep.result.points
    assert len(set(labels(resumed))) == len(resumed.points) == 4


def test_stop_returns_what_is_done_and_progress_may_run_kernels(rt):
    stop = threading.Event()

    def progress(result):
        assert run_isolated(rt, w.twice(), result.best.variant).error == 0
        stop.set()

    assert len(Sweep(w.twice(), SIZES).run(rt, progress=progress, stop=stop).points) == 1


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="looks for the worker in /proc")
def test_kill_9_loses_only_the_running_point_and_leaves_no_worker(tmp_path):
    path = tmp_path / "sweep.json"
    space = {"FAULT": [w.RIGHT, w.SYNTAX, w.ENDLESS]}
    code = f"""if True:
        import sys, threading, oclnb, tests.support.workloads as w
        from tests.support.waiting import wait_until
        rt = oclnb.Runtime()
        sweep = oclnb.Sweep(w.twice(), {space}, path=sys.argv[1], time_limit=100)
        (running := threading.Thread(target=sweep.run, args=[rt])).start()
        wait_until(lambda: sum(operation.kind == "launch" for operation in rt.trace) == 2)
        print("the endless kernel is launched", flush=True)
        running.join()
    """
    command = [sys.executable, "-c", code, path]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as process:
        try:
            assert b"launched" in process.stdout.readline()
            workers = children_of(process.pid)
        finally:
            process.send_signal(signal.SIGKILL)
    assert len(workers) == 1
    wait_until(lambda: not is_alive(workers[0]))
    resumed = Sweep(w.twice(), space, path=path).result
    assert [point.status for point in resumed.points] == ["ok", "build failed"]
    assert os.listdir(tmp_path) == ["sweep.json"]


def children_of(pid):
    tasks = Path(f"/proc/{pid}/task")
    return [child for file in tasks.glob("*/children") for child in file.read_text().split()]


def is_alive(pid):
    try:
        return "(zombie)" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


@pytest.mark.parametrize(
    ("workload", "space"),
    [
        (w.twice(source=w.SOURCE.replace("2 * x[i]", "x[i] + x[i]")), SIZES),
        (w.twice(defines={"FAULT": 1}), SIZES),
        (w.twice(2000), SIZES),
        (w.twice(), {"local_size": [8]}),
    ],
)
def test_another_sweeps_file_is_refused_and_left_alone(tmp_path, workload, space):
    path = Sweep(w.twice(), SIZES).result.save(tmp_path / "sweep.json")
    before = path.read_bytes()
    with pytest.raises(oclnb.InputError, match=r"sweep\.json: holds a sweep of"):
        Sweep(workload, space, path=path)
    assert path.read_bytes() == before


def test_a_define_that_cannot_matter_is_pointed_out():
    with pytest.warns(UserWarning, match="twice never uses WAIST"):
        Sweep(w.twice(), {"WAIST": [1, 2]})
    with pytest.raises(oclnb.InputError, match="remove its #undef"):
        Sweep(w.twice(source=f"#undef WASTE\n#define WASTE 1\n{w.SOURCE}"), {"WASTE": [1, 2]})


def test_the_dry_run_and_an_unwritable_file_are_refused_before_any_work(rt, tmp_path):
    with pytest.raises(oclnb.DryRunError):
        Sweep(w.twice(), SIZES).run("intel-dry-run")
    sweep = Sweep(w.twice(), SIZES, path=tmp_path / "missing" / "sweep.json")
    with pytest.raises(oclnb.InputError, match="cannot be written"):
        sweep.run(rt)
    assert not sweep.result.points


def test_any_executor_will_do_and_a_dead_one_is_reported(rt):
    with ThreadPoolExecutor(1) as executor:
        assert len(Sweep(w.twice(), SIZES).run(rt, executor=executor).ranking) == 4
    assert any(operation.kind == "launch" for operation in rt.trace)
    with pytest.raises(WorkerError, match="the executor failed"):
        Sweep(w.twice(), SIZES).run(rt, executor=executor)


@pytest.mark.slow
def test_a_dask_cluster_survives_a_crashing_variant():
    need(importlib.util.find_spec("distributed"), "Dask's distributed is not installed")
    from distributed import Client, LocalCluster

    cluster = LocalCluster(n_workers=1, threads_per_worker=1, dashboard_address=None)
    with cluster, Client(cluster) as client:
        before = client.run(os.getpid)
        sweep = Sweep(w.twice(), {"FAULT": [w.CRASH, w.SYNTAX, w.RIGHT]})
        with pytest.raises(oclnb.InputError, match=r"client\.get_executor"):
            sweep.run(executor=client)
        result = sweep.run(executor=client.get_executor())
        assert client.run(os.getpid) == before
    assert result.summary() == "3 of 3 variants: 1 build failed, 1 crashed, 1 verified"
