"""The layer sees all, or says what it missed."""

from pathlib import Path

import pytest

import oclnb
from tests.support.native import compile_c, rows

PASSING_LAYER = """
    #include <string.h>
    int clGetLayerInfo(unsigned name, size_t size, void *value, size_t *size_out) {
        return value ? *(unsigned *)value = 100, 0 : 0;
    }
    int clInitLayer(unsigned count, void **target, unsigned *count_out, void ***table) {
        *count_out = count, *table = target;
        return 0;
    }"""


def test_failed_launches_and_unrecorded_calls_are_named(subject, capfd):
    found = oclnb.diagnose_program([subject, "gaps"], device="cpu")
    notes, printed = " ".join(found.remarks), capfd.readouterr().out
    assert found.outcome == "finished", printed  # It also checks that our profiling is hidden.
    assert "Enqueuing `fixed` failed 1 time, with CL_INVALID_WORK_GROUP_SIZE" in notes
    assert "The launch of `fixed` failed 1 time" in notes
    assert "1 call of clEnqueueMigrateMemObjects, 1 call of clEnqueueNativeKernel" in notes
    assert "SVM copies, of 4.1 kB" in notes
    assert ("clEnqueueCommandBufferKHR" in notes) == ("has command buffers" in printed)
    assert "fail" not in " ".join(oclnb.diagnose_program(subject, device="cpu").remarks)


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
