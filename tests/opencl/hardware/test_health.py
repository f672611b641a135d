import sys

import pytest

from oclnb.opencl import Health, check_device
from oclnb.opencl.errors import OpenCLError
from oclnb.opencl.hardware import health
from oclnb.opencl.programs import compiler
from oclnb.opencl.programs.errors import DriverBuildError
from tests.support.processes import output_of, sabotaged

OLD_LLVM_LOG = "error: unknown target CPU 'generic'"


def test_driver_that_cannot_compile_is_blamed_and_not_the_kernel(rt, monkeypatch):
    failure = compiler.Outcome(None, OLD_LLVM_LOG, OpenCLError("clBuildProgram", -11))
    monkeypatch.setattr(compiler, "compile_source", lambda *arguments: failure)
    with pytest.raises(DriverBuildError, match=r"not of the kernel.*conda install"):
        rt.build(source="__kernel void innocent(void) {}")
    verdict = health.diagnose(1, "step: building a kernel\n", OLD_LLVM_LOG)
    assert verdict.fault == "The driver failed while building a kernel."
    assert "conda install" in verdict.remedy


def test_wrong_results_fail_the_check(rt, tmp_path, monkeypatch):
    fault = "pyopencl.enqueue_copy = lambda queue, result, buffer: result.fill(0)"
    monkeypatch.setenv("PYTHONPATH", sabotaged(tmp_path, fault))
    verdict = check_device(rt.device)
    assert not verdict.ok
    assert "results are wrong" in verdict.output


def test_driver_that_hangs_is_given_up_on(rt):
    assert "did not finish in 0.01 s" in check_device(rt.device, time_limit=0.01).fault


def test_crash_on_windows_counts_as_one():
    verdict = health.diagnose(0xC0000005, "step: launching a kernel\n", "")
    assert verdict.fault == "The driver killed its process (0xC0000005) while launching a kernel."


def test_only_success_is_remembered_across_processes(rt, tmp_path, monkeypatch):
    verdicts = [Health(), Health("It crashed.")]
    monkeypatch.setenv("OCLNB_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(health, "check_device", lambda device: verdicts.pop())
    in_a_new_process = health.remembered_check.__wrapped__
    assert [in_a_new_process(rt.device).ok for _ in range(3)] == [False, True, True]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
def test_check_works_after_the_parent_has_a_context_and_never_forks_python():
    code = """
        import os, oclnb

        rt = oclnb.Runtime()
        rt.buffer("data", 64).read("uint8")
        os.register_at_fork(before=lambda: print("forked"))
        print(oclnb.opencl.check_device(rt.device).ok)
    """
    assert output_of(code).split() == ["True"]
