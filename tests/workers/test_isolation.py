import contextlib
import os
import stat
import subprocess
import sys
import threading

import numpy as np
import psutil
import pytest

import oclnb
from oclnb.workers import close_workers, collect_hints, run_isolated
from oclnb.workloads import (
    KernelCrashError,
    KernelTimeoutError,
    StoppedError,
    WorkerError,
    WrongResultError,
)
from tests.support import workloads as w
from tests.support.processes import environment
from tests.support.waiting import wait_until


def test_a_run_returns_output_and_samples_and_its_transfers_reach_the_runtime(rt):
    run = run_isolated(rt, w.twice(), samples=5)
    np.testing.assert_array_equal(run.output, 2 * np.linspace(1, 2, 1000, dtype=np.float32))
    assert run.error == 0
    assert len(run.timing.event_ms) == len(run.timing.wall_ms) == 5
    assert run.timing.clock == "device events"
    moved = [(op.kind, op.name, op.nbytes) for op in rt.trace if op.kind in ("write", "read")]
    assert moved == [("write", "x", 4000), ("write", "y", 4000), ("read", "y", 4000)]
    assert repr(run) == "<IsolatedRun as given: verified>"


def test_the_worker_is_another_process_and_is_reused(rt):
    def pid():
        return run_isolated(rt, w.twice(check=lambda y: print(os.getpid()))).printed.strip()

    assert pid() == pid() != str(os.getpid())


def test_printf_is_returned(rt):
    assert "n is 1000" in run_isolated(rt, w.twice(), {"FAULT": w.PRINTING}, samples=1).printed


def test_a_wild_write_names_kernel_and_defines_and_the_next_run_works(rt):
    with pytest.raises(KernelCrashError, match=r"twice \(defines: FAULT=4\)"):
        run_isolated(rt, w.twice(), {"FAULT": w.CRASH}, time_limit=300)  # Wine can be slow.
    assert run_isolated(rt, w.twice()).error == 0


def test_an_endless_loop_names_kernel_and_defines_and_the_next_run_works(rt):
    with pytest.raises(KernelTimeoutError, match=r"twice \(defines: FAULT=5\).*endless loop"):
        run_isolated(rt, w.twice(), {"FAULT": w.ENDLESS}, time_limit=0.5)
    assert run_isolated(rt, w.twice()).error == 0


def test_transfers_stream_while_the_kernel_still_runs_and_stop_ends_it(rt):
    stop = threading.Event()

    def stop_once_launched():
        wait_until(lambda: stop.is_set() or any(each.kind == "launch" for each in rt.trace))
        stop.set()

    watcher = threading.Thread(target=stop_once_launched)
    watcher.start()
    try:
        with pytest.raises(StoppedError):
            run_isolated(rt, w.twice(), {"FAULT": w.ENDLESS}, time_limit=60, stop=stop)
    finally:
        stop.set()
        watcher.join()


def test_a_build_error_keeps_its_line(rt):
    with pytest.raises(oclnb.BuildError) as caught:
        run_isolated(rt, w.twice(), {"FAULT": w.SYNTAX})
    assert w.SOURCE.splitlines()[caught.value.line - 1].strip() == "oops;"


def test_a_wrong_result_names_the_defines(rt):
    with pytest.raises(WrongResultError, match=r"FAULT=7\).*past the end of `y`"):
        run_isolated(rt, w.twice(1001), {"FAULT": w.UNGUARDED})


def test_an_exception_in_the_users_check_is_reported(rt):
    with pytest.raises(WorkerError, match="ZeroDivisionError"):
        run_isolated(rt, w.twice(check=lambda y: 1 / 0))


def test_a_workload_that_holds_a_runtime_is_refused(rt):
    with pytest.raises(oclnb.InputError, match="no Runtime, buffer or widget"):
        run_isolated(rt, w.twice(check=lambda y: rt is not None))


def test_the_dry_run_streams_the_drivers_hints_but_gives_no_result(dry_rt):
    hints = collect_hints(dry_rt, w.twice())
    assert any(hint.source == "driver" and hint.subject == "x" for hint in hints)
    assert {hint.kind for hint in hints} <= {hint.kind for hint in dry_rt.hints}
    with pytest.raises(oclnb.DryRunError):
        run_isolated(dry_rt, w.twice())


def test_a_script_without_a_main_guard_works_after_it_has_made_a_context(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import oclnb\n"
        "from oclnb import run_isolated\n"
        "from tests.support.workloads import twice\n"
        "print('started')\n"
        "rt = oclnb.Runtime()\n"
        "rt.buffer('mine', 64)\n"
        "def rising(y): return y[0] < y[-1]\n"
        "print(run_isolated(rt, twice(check=rising)).output[-1])\n"
    )
    variables = environment()
    printed = subprocess.check_output([sys.executable, script], env=variables, timeout=120)
    assert printed.split() == [b"started", b"4.0"]


def test_endless_printing_goes_to_no_file_and_its_end_is_kept(rt):
    def flood(y):
        assert not stat.S_ISREG(os.fstat(2).st_mode)
        print("x" * 3_000_000, "end")

    printed = run_isolated(rt, w.twice(check=flood), samples=1).printed
    assert printed.strip().endswith("x end") and len(printed) == 20_000
    assert run_isolated(rt, w.twice(), samples=1).printed == ""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a worker adopt daemons")
def test_whatever_a_job_starts_ends_with_its_worker(rt):
    def start(y):
        print(subprocess.Popen(["sleep", "60"]).pid, flush=True)
        subprocess.run("sleep 60 & echo $!", shell=True, start_new_session=True)

    pids = run_isolated(rt, w.twice(check=start), samples=1).printed.split()
    child, daemon = (psutil.Process(int(pid)) for pid in pids)
    close_workers()

    def gone(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    wait_until(lambda: gone(child) and gone(daemon))
