"""Unmodified native programs under the layer."""

import ctypes
import json
import os
import re
import signal
import subprocess
import sys

import pytest

import oclnb
from oclnb import testing
from oclnb.intercept import ledger
from oclnb.intercept.native import building
from oclnb.storage import write_atomically
from tests.support.hints import READ_COPIES, WRITE_COPIES
from tests.support.native import SUBJECT, compile_c, rows
from tests.support.needs import need_dry_run
from tests.support.processes import environment, output_of
from tests.support.waiting import wait_until

DRY = "intel-dry-run"
WORK = {("launch", "scale"): (5, 0), ("write", "input"): (1, 4096), ("read", "output"): (1, 4096)}
HINTS = [sys.executable, "-m", "oclnb", "hints"]


def watch(*command, device="cpu", **options):
    if device == DRY:
        need_dry_run()
    return oclnb.diagnose_program(command, device=device, **options)


def times(work, factor):
    return {key: (count * factor, size * factor) for key, (count, size) in work.items()}


@pytest.mark.slow
def test_a_c_program_gives_a_time_table_and_the_same_result(subject, capfd):
    alone = subprocess.run([subject], capture_output=True, text=True, check=True).stdout
    found = watch(subject)
    assert capfd.readouterr().out == alone and "result 30690" in alone
    assert (found.outcome, found.status, rows(found)) == ("finished", 0, WORK)
    assert all(row.timed == row.count and row.ms > 0 for row in found.costs)
    assert sum(row.share for row in found.costs) == pytest.approx(1)
    assert {hint.source for hint in found.hints} == {"estimate"}
    (where,) = (g.hint.where for g in found.hints.groups() if g.hint.kind.name == READ_COPIES)
    assert where.startswith("fetch, subject.c:") and "clEnqueueReadBuffer" in found.code[where]


def test_the_dry_run_gives_the_drivers_hints_and_no_times(subject, capfd):
    found = watch(subject, device=DRY)
    assert rows(found) == WORK and {hint.source for hint in found.hints} == {"driver"}
    assert found.to_json()["kernels"] == [{"name": "scale", "launches": 5, "ms": None}]
    assert found.hints.counts()[WRITE_COPIES] == 1 and found.copied_bytes == 8192
    assert "messages 0" in capfd.readouterr().out  # Its callback asked for no hints.


def test_a_program_that_asks_for_bad_hints_gets_just_those(subject, capfd):
    found = watch(subject, "own-hints", device=DRY)
    bad = sum(group.count for group in found.hints.groups() if group.hint.level == "bad")
    assert 0 < bad < found.hints.total and f"messages {bad}," in capfd.readouterr().out


def test_one_run_gives_real_times_and_intels_hints_for_every_other_tool(subject, tmp_path):
    need_dry_run()
    found = watch(subject, device=None)
    direct = watch(subject, device=DRY).hints.counts()
    del direct["DRIVER_CALLS_INTERNAL_CL_FLUSH"]
    assert found.hints.counts() == direct and {hint.source for hint in found.hints} == {"driver"}
    assert found.to_json()["kernels"][0]["ms"] > 0
    recording = oclnb.Recording.load(found.recording.save(tmp_path / "run.json"))
    assert not recording.dry_run and "with hints from Intel dry run" in recording.label
    events = json.loads(recording.save_chrome_trace(tmp_path / "t.json").read_text())["traceEvents"]
    assert [event["name"] for event in events if event["ph"] == "X"].count("launch scale") == 5
    assert oclnb.plots.plot_timeline(found).axes
    testing.assert_copied_at_most(found, 8192)
    with pytest.raises(oclnb.CheckError, match="reading `output` copied"):
        testing.assert_no_bad_hints(found, require_driver=True)


@pytest.mark.parametrize("wish", ["cpu", DRY])
def test_every_kind_of_transfer_has_its_bytes(subject, wish):
    found = watch(subject, "variety", device=wish)
    assert rows(found) == {
        ("fill", "buffer"): (1, 4096),
        ("copy", "output"): (1, 256),
        ("write", "output"): (1, 64),
        ("map", "output"): (1, 128),
        ("unmap", "output"): (1, 128),
        ("read", "picture"): (1, 1024),
        ("launch", "fixed"): (1, 0),
        ("launch", "paint"): (1, 0),
    }
    advised = {h.subject for h in found.hints if h.kind.name == "BAD_LOCAL_WORKGROUP_SIZE"}
    assert advised == ({"paint"} if wish == DRY else set())


def test_a_kernel_with_a_struct_a_vector_and_local_memory_gets_a_second_opinion(subject):
    need_dry_run()
    found = watch(subject, "mixed", second_opinion=True)
    assert "launching `mixed`: the driver prefers" in repr(found)
    assert rows(found)["write", "parent of input"] == (1, 4096)


@pytest.mark.parametrize(("mode", "copies"), [("threads", 4), ("fork", 2), ("gated", 1)])
def test_threads_and_children_are_followed(subject, mode, copies):
    found = watch(subject, mode)
    assert rows(found) == times(WORK, copies)
    assert all(row.timed == row.count for row in found.costs)


def test_programs_that_a_shell_starts_are_followed(subject):
    assert rows(watch("sh", "-c", '"$0" & "$0"; wait', subject)) == times(WORK, 2)


def test_a_program_that_opens_and_closes_the_loader_itself(subject, tmp_path):
    library = compile_c(SUBJECT, tmp_path / "plugin.so", "-shared", "-fPIC", "-Dmain=run", "-s")
    (tmp_path / "host.c").write_text(
        "#include <dlfcn.h>\nint main(int n, char **w) { void *it = dlopen(w[1], RTLD_NOW);"
        ' ((int (*)(int, char **))dlsym(it, "run"))(1, w); return dlclose(it); }'
    )
    found = watch(compile_c(tmp_path / "host.c", tmp_path / "host", "-ldl", opencl=False), library)
    assert (found.outcome, rows(found)) == ("finished", WORK)
    assert all(where.startswith("plugin.so+0x") for where in found.by_line())


def test_each_function_has_its_place_in_the_loaders_table(tmp_path):
    listed = re.findall(r"F\((\d+), [^,]+, (\w+)", (building.SOURCES / "opencl.h").read_text())
    checks = [
        f'_Static_assert(offsetof(cl_icd_dispatch, {name}) == {slot} * sizeof(void *), "{name}");'
        for slot, name in listed
    ]
    opening = ["#define CL_TARGET_OPENCL_VERSION 300", "#include <CL/cl_icd.h>"]
    (tmp_path / "places.c").write_text("\n".join([*opening, *checks]))
    assert (
        len(listed) > 50 and compile_c(tmp_path / "places.c", tmp_path / "places.o", "-c").exists()
    )


def test_the_layer_has_what_old_and_new_loaders_ask_for(subject, tmp_path):
    layer = ctypes.CDLL(building.layer_library(tmp_path))
    for name in ("clGetLayerInfo", "clInitLayer", "clInitLayerWithProperties", "clDeinitLayer"):
        assert hasattr(layer, name)


def test_a_crash_keeps_what_was_seen(subject):
    found = watch(subject, "crash")
    assert (found.outcome, found.status, rows(found)) == ("failed", -signal.SIGSEGV, WORK)
    assert "SIGSEGV" in found.reason and all(row.ms for row in found.costs)


@pytest.mark.slow
def test_the_command_passes_on_input_and_the_exit_status(subject):
    command = [
        *HINTS,
        "--json",
        "--device",
        "cpu",
        "--",
        "sh",
        "-c",
        '"$0" echo; "$0" fail',
        subject,
    ]
    done = subprocess.run(
        command, input="hello\n", capture_output=True, text=True, env=environment()
    )
    assert done.returncode == 3 and "read hello" in done.stderr and "status 3" in done.stderr
    assert json.loads(done.stdout.splitlines()[-1])["kernels"][0]["launches"] == 10


@pytest.mark.parametrize(("number", "send"), [(signal.SIGINT, "killpg"), (signal.SIGTERM, "kill")])
def test_a_signal_reaches_the_program_once_and_the_report_follows(subject, number, send):
    with subprocess.Popen(
        [*HINTS, "--device", "cpu", subject, "wait"],
        stdout=subprocess.PIPE,
        text=True,
        env=environment(),
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline().startswith("result")
        getattr(os, send)(process.pid, number)
        rest = process.stdout.read()
    assert process.returncode == 0 and "signals 1" in rest and "Where the time goes" in rest


@pytest.mark.slow
def test_many_calls_are_counted_exactly_in_bounded_memory(subject):
    """benchmarks/layer.py does the same with a million."""
    code = """
        import oclnb, resource, sys
        for count in (60_000, 200_000):
            found = oclnb.diagnose_program([sys.argv[1], "many", count], device="cpu")
            (row,) = found.costs
            print("seen", row.name, row.count, row.timed, row.total_bytes,
                  len(found.recording.operations), resource.getrusage(0).ru_maxrss // 1024)
    """
    lines = [line.split()[1:] for line in output_of(code, subject).splitlines() if "seen" in line]
    nbytes = sum(1 + i % 4096 for i in range(200_000))
    assert lines[1][:5] == ["output", "200000", "200000", str(nbytes), str(ledger.MAX_OPERATIONS)]
    assert int(lines[1][5]) - int(lines[0][5]) < 40  # MB; keeping each call would take about 100.


def test_a_loader_without_layers_is_named_and_never_gives_an_empty_report(subject, tmp_path):
    (tmp_path / "old.c").write_text("int clGetPlatformIDs() { return 0; }")
    (tmp_path / "user.c").write_text("int clGetPlatformIDs(); int main() { clGetPlatformIDs(); }")
    old = compile_c("old.c", tmp_path / "libOpenCL.so.1", "-shared", "-fPIC", opencl=False)
    user = compile_c("user.c", tmp_path / "user", old, opencl=False)
    for command in ([user], ["sh", "-c", user]):
        with pytest.raises(oclnb.UnsupportedError, match=r"no support for layers.*ocl-icd"):
            watch(*command)


@pytest.mark.parametrize(
    ("script", "cause"), [("no-such-program", "was not found"), ("/dev/null", "is not executable")]
)
def test_a_program_that_a_shell_cannot_start_is_no_fault_of_the_loader(subject, script, cause):
    with pytest.raises(oclnb.UnsupportedError, match=cause) as caught:
        oclnb.capture(["sh", "-c", script], "scale")
    assert "loader" not in str(caught.value)


def test_the_layer_is_built_once_and_a_missing_compiler_is_explained(
    subject, monkeypatch, tmp_path
):
    building.layer_library(tmp_path)
    monkeypatch.setenv("CC", "no-such-compiler")
    assert watch(subject).outcome == "finished"
    monkeypatch.setenv("OCLNB_CACHE_DIR", str(tmp_path / "empty"))
    with pytest.raises(oclnb.UnsupportedError, match=r"C compiler.*apt install gcc"):
        watch(subject, device=None)


def test_a_damaged_layer_is_built_again(monkeypatch, tmp_path):
    good = building.layer_library(tmp_path).read_bytes()
    monkeypatch.setenv("OCLNB_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(building, "_compile", lambda file: write_atomically(file, good))
    building.layer_library(tmp_path)
    for damaged in (good[: len(good) // 2], good[:-1] + b"?", b""):
        (cached,) = (tmp_path / "cache/layer").iterdir()
        cached.write_bytes(damaged)
        assert building.layer_library(tmp_path).read_bytes() == cached.read_bytes() == good


@pytest.mark.parametrize(
    ("name", "cause"),
    [("no-such-program", "no such program"), ("headers/gain.h", "not executable")],
)
def test_what_cannot_be_run_is_named(subject, name, cause):
    with pytest.raises(oclnb.InputError, match=f"{name}: .*{cause}"):
        watch(name)


@pytest.mark.slow
def test_the_layer_waits_for_a_reader_that_lags_and_stops_once_that_is_gone(subject, tmp_path):
    os.mkfifo(tmp_path / "reader")
    reader = os.open(tmp_path / "reader", os.O_RDONLY | os.O_NONBLOCK)
    layer = str(building.layer_library(tmp_path))
    variables = environment() | {"OPENCL_LAYERS": layer, "OCLNB_LAYER_FOLDER": str(tmp_path)}
    with subprocess.Popen([subject, "many", "300000"], env=variables) as program:
        try:
            wait_until(lambda: list(tmp_path.glob("[0-9]*.31")))
            with pytest.raises(subprocess.TimeoutExpired):
                program.wait(0.3)
        finally:
            os.close(reader)
    assert program.returncode == 0 and len(list(tmp_path.glob("[0-9]*"))) == 32
