import sys

import pytest

from oclnb.cli import doctor, main
from oclnb.opencl.hardware.loader import loader_path
from tests.support.processes import sabotaged

ABORT_AT_LAUNCH = """
def abort(*arguments, **keywords):
    print("/usr/bin/ld: cannot find crti.o: No such file or directory", file=sys.stderr, flush=True)
    if os.name == "posix":
        import resource
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.abort()

pyopencl.enqueue_nd_range_kernel = abort
"""


@pytest.mark.slow
def test_reports_each_device_and_the_best(rt, dry_rt, capsys):
    assert main(["doctor"]) == 0
    report = capsys.readouterr().out
    assert f"OpenCL loader: {loader_path()}" in report
    assert f"ok      {rt.device.id}  {rt.device.name}" in report
    assert "ok      intel-dry-run" in report
    assert "Best working device: " in report


def test_explains_a_driver_that_aborts_at_the_first_launch(rt, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PYTHONPATH", sabotaged(tmp_path, ABORT_AT_LAUNCH))
    assert main(["doctor", "--device", rt.device.id]) == 1
    report = capsys.readouterr().out
    assert f"FAILED  {rt.device.id}" in report
    assert "while launching a kernel" in report
    assert "| /usr/bin/ld: cannot find crti.o" in report
    assert "apt install binutils libc6-dev" in report


def test_a_fault_in_oclnbs_own_launches_is_no_ok(rt, tmp_path, monkeypatch, capsys):
    fault = "from oclnb.opencl.programs import arguments; del arguments._pointer"
    monkeypatch.setenv("PYTHONPATH", sabotaged(tmp_path, fault))
    assert main(["doctor", "--device", rt.device.id]) == 1
    assert "NameError" in capsys.readouterr().out


def test_a_mistake_in_a_build_variable_is_not_held_against_the_device(rt, tmp_path, monkeypatch):
    monkeypatch.setenv("GMX_OCL_FILE_PATH", str(tmp_path / "gone"))
    assert main(["doctor", "--device", rt.device.id]) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has several loaders")
@pytest.mark.parametrize(("loader", "warned"), [(b"ocl-icd", True), (b"OCL_ICD_FILENAMES", False)])
def test_flags_a_variable_that_the_loader_ignores(tmp_path, monkeypatch, loader, warned):
    (tmp_path / "libOpenCL.so").write_bytes(loader)
    monkeypatch.setattr(doctor, "loader_path", lambda: tmp_path / "libOpenCL.so")
    monkeypatch.setenv("OCL_ICD_FILENAMES", "libvendor.so")
    assert ("ignores OCL_ICD_FILENAMES" in " ".join(doctor.variable_warnings())) is warned


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no empty variables")
def test_flags_the_empty_variable_that_crashes_intels_cpu_runtime(monkeypatch):
    monkeypatch.setenv("OCL_ICD_FILENAMES", "")
    assert "set but empty" in " ".join(doctor.variable_warnings())
