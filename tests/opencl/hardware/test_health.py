import functools
import importlib
import sys

import pytest

import oclnb
from oclnb.cli import main
from oclnb.opencl import Health, check_device
from oclnb.opencl.errors import OpenCLError
from oclnb.opencl.hardware import health
from oclnb.opencl.hardware.self_test_process import read_outcome
from oclnb.opencl.programs.compilation import compiler
from oclnb.opencl.programs.errors import DriverBuildError
from tests.support.processes import output_of, sabotaged

OLD_LLVM_LOG = "error: unknown target CPU 'generic'"
NO_LAUNCHES = (
    "pyopencl.enqueue_nd_range_kernel = lambda queue, *_, **__: pyopencl.enqueue_marker(queue)"
)


def test_driver_that_cannot_compile_is_blamed_and_not_the_kernel(rt, monkeypatch):
    failure = compiler.Compilation(None, OLD_LLVM_LOG, OpenCLError("clBuildProgram", -11))
    monkeypatch.setattr(compiler, "compile_source", lambda *arguments: failure)
    with pytest.raises(DriverBuildError, match=r"not of the kernel.*conda install"):
        rt.build(source="__kernel void innocent(void) {}")
    verdict = read_outcome(1, "step: building a kernel\n", OLD_LLVM_LOG)
    assert verdict.fault == "The driver failed while building a kernel."
    assert "conda install" in verdict.remedy


@pytest.mark.slow
def test_wrong_results_fail_the_check(rt, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", sabotaged(tmp_path, NO_LAUNCHES))
    verdict = check_device(rt.device)
    assert not verdict.ok
    assert "results are wrong" in verdict.output


def test_driver_that_hangs_is_given_up_on(rt):
    assert "did not finish in 0.01 s" in check_device(rt.device, time_limit=0.01).fault


@pytest.mark.parametrize(
    ("status", "stderr"),
    [(-9, ""), (1, "MemoryError"), (-6, "LLVM ERROR: IO failure: No space left on device")],
)
def test_a_shortage_is_not_blamed_on_the_driver(status, stderr):
    verdict = read_outcome(status, "step: building a kernel\n", stderr)
    assert verdict.inconclusive and not verdict.ok
    assert "install" not in verdict.remedy


@pytest.mark.slow
def test_a_busy_machine_is_told_to_try_again_and_then_succeeds(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("OCLNB_CACHE_DIR", str(tmp_path))
    monkeypatch.delenv("OCLNB_DEVICE", raising=False)
    monkeypatch.setenv("OCLNB_INTEL_DRIVER", "")
    monkeypatch.setattr(health, "_checked", {})
    with monkeypatch.context() as busy:
        busy.setitem(check_device.__kwdefaults__, "time_limit", 0.001)
        with pytest.raises(oclnb.DeviceError, match="may be busy") as raised:
            oclnb.Runtime()
        assert "install" not in str(raised.value).lower()
        assert main(["doctor"]) == 1
        report = capsys.readouterr().out
        assert "may be busy" in report
        assert "reinstall" not in report and "Install a driver" not in report
    assert not oclnb.Runtime().closed


def test_crash_on_windows_counts_as_one():
    verdict = read_outcome(0xC0000005, "step: launching a kernel\n", "")
    assert verdict.fault == "The driver killed its process (0xC0000005) while launching a kernel."


def test_only_success_is_remembered_across_processes(rt, tmp_path, monkeypatch):
    verdicts = [Health(), Health("It crashed.")]
    monkeypatch.setenv("OCLNB_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(health, "check_device", lambda device: verdicts.pop())
    in_a_new_process = health._check_unless_known_to_work
    assert [in_a_new_process(rt.device).ok for _ in range(3)] == [False, True, True]


@pytest.mark.slow
@pytest.mark.parametrize("sound", [True, False])
def test_errands_run_only_on_a_device_that_passes(rt, tmp_path, monkeypatch, sound):
    (tmp_path / "errands.py").write_text("def say(word, rt): print(word, rt.device.name)")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("OCLNB_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(health, "_checked", {})
    if not sound:
        monkeypatch.setenv("PYTHONPATH", sabotaged(tmp_path, NO_LAUNCHES))
    errands = [functools.partial(importlib.import_module("errands").say, word) for word in "aÅ"]
    expected = [(f"{word} {rt.device.name}\n", "") for word in "aÅ"] if sound else None
    assert health.check_with_errands(rt.device, errands) == expected
    assert health.is_checked(rt.device) == sound
    assert health.remembered_check(rt.device).ok == sound


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
@pytest.mark.slow
def test_check_works_after_the_parent_has_a_context_and_never_forks_python():
    code = """
        import os, oclnb

        rt = oclnb.Runtime()
        rt.buffer("data", 64).read("uint8")
        os.register_at_fork(before=lambda: print("forked"))
        print(oclnb.opencl.check_device(rt.device).ok)
    """
    assert output_of(code).split() == ["True"]
