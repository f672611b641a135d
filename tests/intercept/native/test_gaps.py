"""The layer sees all, or says what it missed."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

import oclnb
from oclnb.hints import Recording
from oclnb.opencl.hardware.selection import select_device
from tests.support.native import SUBJECT, compile_c, rows
from tests.support.needs import need

PASSING_LAYER = """
    #include <string.h>
    int clGetLayerInfo(unsigned name, size_t size, void *value, size_t *size_out) {
        return value ? *(unsigned *)value = 100, 0 : 0;
    }
    int clInitLayer(unsigned count, void **target, unsigned *count_out, void ***table) {
        *count_out = count, *table = target;
        return 0;
    }"""


def test_migrations_native_kernels_svm_copies_and_failures_have_rows(subject, capfd):
    found = oclnb.diagnose_program([subject, "gaps"], device="cpu")
    notes, printed = " ".join(found.remarks), capfd.readouterr().out
    assert found.outcome == "finished", printed  # It also checks that our profiling is hidden.
    assert rows(found) == {
        ("migrate", "output"): (1, 4096),
        ("native", "nothing"): (1, 0),
        ("write", "input"): (1, 4096),
        ("read", "input"): (1, 100),
        ("copy", "buffer"): (1, 200),
        ("migrate", "input"): (1, 128),
        ("migrate", "buffer"): (1, 4096),
        ("batch", "migration of 2"): (1, 0),
        ("failed launch", "fixed"): (1, 0),
    }
    assert found.copied_bytes == 4196 and "do not count as copied" in notes
    assert "Enqueuing `fixed` failed 1 time, with CL_INVALID_WORK_GROUP_SIZE" in notes
    assert "The launch of `fixed` failed 1 time" in notes and "failed launch" in found.report()
    assert Recording.load(found.recording.save("run.json")).costs == found.costs
    assert "fail" not in " ".join(oclnb.diagnose_program(subject, device="cpu").remarks)


@pytest.fixture
def batches(subject):
    extensions = select_device("cpu").cl.extensions
    need("cl_khr_command_buffer" in extensions, "the CPU's driver has no command buffers")
    return [subject, "batches"]


def test_the_commands_in_command_buffers_are_counted(batches, capfd):
    found = oclnb.diagnose_program(batches, device="cpu")
    assert "result 18" in capfd.readouterr().out
    assert rows(found) == {
        ("launch", "scale"): (3, 0),
        ("launch", "fixed"): (6, 0),
        ("fill", "input"): (3, 3 * 4096),
        ("copy", "output"): (3, 3 * 1024),
        ("batch", "command buffer of 4"): (3, 0),
        ("read", "output"): (1, 4096),
    }
    timed = {row.name: row.timed for row in found.costs if row.kind in ("launch", "batch")}
    assert timed == {"scale": 3, "fixed": 0, "command buffer of 4": 3}
    assert "lacks any work through clRemapCommandBufferKHR, which" in " ".join(found.remarks)


@pytest.mark.slow
def test_a_kernel_in_a_command_buffer_can_be_replaced_but_not_captured(batches, capfd):
    with pytest.raises(oclnb.UnsupportedError, match="inside a command buffer, where 3 of its 3"):
        oclnb.capture(batches, "scale", device="cpu")
    workload = oclnb.capture(batches[0], "scale", device="cpu")
    result = oclnb.replace_kernel(workload.with_defines({"EXTRA": 4}), batches, device="cpu")
    assert "fails on the captured input" in str(result)  # Its other group size is not to blame.
    assert "result 24" in capfd.readouterr().out


@pytest.mark.slow
def test_a_loader_inside_the_program_hides_no_caller(subject):
    source = SUBJECT.with_name("own_loader.c")
    program = compile_c(source, Path("program").absolute(), "-g", "-ldl", opencl=False)
    found = oclnb.diagnose_program(program, device="cpu")
    assert [place.partition(":")[0] for place in found.by_line()] == ["allocate, own_loader.c"]


@pytest.mark.slow
def test_a_program_gets_the_named_gpu_of_a_driver_with_two_platforms(subject, monkeypatch):
    source, vendors = SUBJECT.with_name("two_platforms.c"), Path("vendors").absolute()
    flags = "-shared", "-fPIC", "-Wl,-Bsymbolic"
    driver = compile_c(source, Path("driver.so").absolute(), *flags, opencl=False)
    vendors.mkdir()
    (vendors / "two.icd").write_text(f"{driver}\n")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(vendors))
    for name in ("First", "Second"):
        words = ["-m", "oclnb", "hints", "--device", name, "--", subject, "list"]
        done = subprocess.run([sys.executable, *words], capture_output=True, text=True)
        assert done.stdout.splitlines()[:1] == [f"1 platform, with {name} GPU"], done.stderr


@pytest.mark.slow
def test_children_are_followed_beside_another_layer(subject, monkeypatch):
    Path("other.c").write_text(PASSING_LAYER)
    other = compile_c("other.c", Path("other.so").absolute(), "-shared", "-fPIC", opencl=False)
    monkeypatch.setenv("OPENCL_LAYERS", str(other))
    found = oclnb.diagnose_program([subject, "parent"], device="cpu")
    assert rows(found)["launch", "scale"][0] == 10


def test_a_script_without_pyopencl_is_pointed_to_the_layer(tmp_path):
    (tmp_path / "job.py").write_text("pass\n")
    assert "oclnb hints -- python" in oclnb.diagnose(tmp_path / "job.py", device="cpu").report()


@pytest.mark.slow
def test_a_script_that_calls_opencl_from_c_runs_under_the_layer(subject):
    need(importlib.util.find_spec("cv2"), "OpenCV is not installed")
    Path("job.py").write_text(
        "import cv2, numpy as np\ncv2.transpose(cv2.UMat(np.ones((64, 96), np.uint8))).get()\n"
    )
    assert rows(oclnb.diagnose("job.py", second_opinion=False))["launch", "transpose"] == (1, 0)


def test_a_script_is_told_of_a_library_whose_calls_were_missed(subject):
    compile_c(SUBJECT, Path("libwork.so").absolute(), "-shared", "-fPIC")
    Path("job.py").write_text(
        "import ctypes, pyopencl as cl\n"
        "cl.Buffer(cl.create_some_context(False), 0, 64), ctypes.CDLL('./libwork.so')\n"
    )
    found = oclnb.diagnose("job.py", device="cpu")
    assert found.recording.totals and "from C, such as libwork.so, run" in " ".join(found.remarks)
