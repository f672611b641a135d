import numpy as np
import pytest
from hypothesis import given, strategies as st

import oclnb
from oclnb.profiling import check_memory
from oclnb.profiling.memory_check import oclgrind_path, read_oclgrind_log
from oclnb.workloads import KernelWorkload, Output
from tests.support import workloads as w
from tests.support.needs import need

HEADER = """\
// Reverses a work-group's values, but lacks the barrier.
float mirrored(__local float *tile, float value) {
    tile[get_local_id(0)] = value;
    return tile[7 - get_local_id(0)];
}
"""
MAIN = """\
#include "mirror.clh"
__kernel void mirror(__global float *y) {
    __local float tile[8];
    y[get_global_id(0)] = mirrored(tile, get_global_id(0));
}
"""
LOG_LINES = [
    "Invalid read of size 4 at global memory address 0x10",
    "\tEntity: Global(1,0,0) Local(1,0,0) Group(0,0,0)",
    "\tAt line 3 (column 5) of a b.cl:",
    "OCLGRIND FATAL ERROR (WorkItem.cpp:1)",
]


@pytest.fixture
def oclgrind():
    need(oclgrind_path(), "Oclgrind is not installed")


def test_a_right_kernel_is_clean_on_its_small_input(oclgrind):
    report = check_memory(w.twice(5_000_000, small=w.twice(61)))
    assert report.ok and "no invalid access" in report._repr_html_()
    report.check()


def test_invalid_accesses_are_pinned_to_their_line(oclgrind):
    report = check_memory(w.twice(61), {"FAULT": w.UNGUARDED})
    line = 1 + next(n for n, text in enumerate(w.SOURCE.splitlines()) if "2 * x[i]" in text)
    assert [(message.file, message.line) for message in report.messages] == [("twice", line)] * 2
    read, write = (message.text for message in report.messages)
    assert read == "Invalid read of size 4 in global memory (3 times, first in work-item (61,0,0))"
    assert write.startswith("Invalid write")
    with pytest.raises(oclnb.CheckError, match=f"FAULT=7.*\ntwice:{line}: error: Invalid read"):
        report.check()


def test_a_race_in_a_header_is_pinned_to_both_its_lines(oclgrind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "my kernels é"
    folder.mkdir()
    (folder / "mirror.clh").write_text(HEADER)
    (folder / "mirror.cl").write_text(MAIN)
    sizes = {"global_size": 8, "local_size": 8}
    workload = KernelWorkload(
        folder / "mirror.cl", args=[Output(8)], expected=np.r_[7:-1:-1], **sizes
    )
    messages = check_memory(workload).messages
    assert {(m.file, m.line) for m in messages} == {(str(folder / "mirror.clh"), n) for n in (3, 4)}
    assert all("data race in local memory" in message.text for message in messages)


def test_what_oclgrind_cannot_simulate_is_neither_clean_nor_a_fault(oclgrind):
    source = "float elsewhere(float);\n" + w.SOURCE.replace("2 * x[i]", "elsewhere(x[i])")
    with pytest.raises(oclnb.UnsupportedError, match=r"cannot simulate twice.*elsewhere"):
        check_memory(w.twice(8, source=source))


@given(st.lists(st.sampled_from(LOG_LINES) | st.text(max_size=5), max_size=12))
def test_any_log_gives_only_places_that_it_names(lines):
    for message in read_oclgrind_log("\n".join(lines)):
        assert (message.file, message.line) in [(None, None), ("a b.cl", 3)]


def test_a_large_input_is_refused(oclgrind):
    with pytest.raises(oclnb.UnsupportedError, match="small="):
        check_memory(w.twice(5_000_000))


def test_without_oclgrind_it_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(oclnb.UnsupportedError, match="apt install oclgrind"):
        check_memory(w.twice())
