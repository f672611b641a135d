"""An edited kernel goes back into its unchanged program."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import oclnb
from oclnb.cli import main
from oclnb.intercept.replacement import PATCH_FILE, patch_between, timed_speedup
from oclnb.opencl import BuildRequest
from tests.support.needs import need

SCRIPT = """
import numpy as np, pyopencl as cl, pyopencl.array as array
queue = cl.CommandQueue(cl.Context(dev_type=cl.device_type.GPU))
source = '''
    kernel void mirror(global T *x) {
        local T room[GROUP];
        room[get_local_id(0)] = x[get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        x[get_global_id(0)] = room[get_local_id(0) ^ 1] + 1;
    }'''
for name, dtype in ("float", np.float32), ("int", np.int32):
    x = array.to_device(queue, np.arange(64, dtype=dtype))
    program = cl.Program(queue.context, source).build(f"-DT={name} -DGROUP=16")
    program.all_kernels()[0](queue, x.shape, (16,), x.data)
    print(name, int(x.get()[0]))
"""
pytestmark = pytest.mark.slow


def edited(workload, old, new):
    assert old in workload.request.source
    source = workload.request.source.replace(old, new)
    return workload.with_request(workload.request.replace(source=source))


def results(capfd):
    return re.findall(r"result (\d+)", capfd.readouterr().out)


@pytest.mark.parametrize("gpu", ["cpu", "virtual-amd"])
def test_the_command_runs_the_program_before_and_after_and_saves_a_patch(subject, capfd, gpu):
    workload = oclnb.capture(subject, "scale", device=gpu)
    ((header, _),) = workload.request.overrides.items()
    request = workload.request.replace(overrides={header: "#define GAIN 4\n"})
    workload.with_request(request).with_defines({"EXTRA": 5}).save("w.oclnb")
    capfd.readouterr()
    words = ["hints", "--device", gpu, "--replace", "w.oclnb", "--patch", "edit.patch"]
    assert main([*words, "--", str(subject)]) == 0
    report = capfd.readouterr().out
    assert re.findall(r"result (\d+)", report) == ["30690", "102300"]
    cell = r"[\d.]+ ?[mµn]?s" if gpu == "cpu" else r"[\d.]+%"
    gain = "too few launches" if gpu == "cpu" else r"\d+\.\d\d"
    assert re.search(rf"\nscale +5 +{cell} +{cell} +{gain}\n", report)
    assert "fails on the captured input" in report and "with -DEXTRA=5" in report
    need(shutil.which("patch"), "there is no patch program")
    subprocess.run(["patch", "-p1", "-i", "edit.patch"], check=True)
    assert Path("headers/gain.h").read_text() == "#define GAIN 4\n"


@pytest.mark.parametrize("mode", ["linked", "tidy", "binary"])
def test_what_real_programs_do_can_be_replaced(subject, capfd, mode):
    command = ["sh", "-c", f"echo '#define GAIN 2' > headers/gain.h; exec {subject} {mode}"]
    workload = edited(oclnb.capture(command, "scale"), "* factor", "* 2 * factor")
    capfd.readouterr()
    result = oclnb.replace_kernel(workload, command)
    printed = results(capfd)
    assert printed == ["30690"] * (len(printed) // 2) + ["61380"] * (len(printed) // 2) != []
    assert len(re.findall(r"^[-+](?![-+])", result.patch, re.MULTILINE)) == 2


def test_a_global_offset_is_not_added_twice(subject):
    result = oclnb.replace_kernel(oclnb.capture([subject, "mixed"], "mixed"), [subject, "mixed"])
    assert (result.patch, result.remarks) == ("", ()) and "nothing was changed" in str(result)


def test_only_the_captured_build_is_replaced_and_its_sizes_stay(subject, capfd):
    Path("job.py").write_text(SCRIPT)
    workload = oclnb.capture("job.py", "mirror", launch=2)
    edited(workload, "+ 1", "+ 10").save("w.oclnb")
    capfd.readouterr()
    assert main(["hints", "--json", "--replace", "w.oclnb", "job.py"]) == 0
    *printed, last = capfd.readouterr().out.splitlines()
    assert printed[:4] == ["float 2", "int 2", "float 2", "int 11"]
    report = json.loads(last)
    assert report["before"]["kernels"][0]["launches"] == 2 and report["speedups"] == {}
    assert any("1 of its 2 launches" in remark for remark in report["remarks"])

    smaller = edited(workload, "room[get_local_id(0)", "room[get_local_id(0) % 8")
    with pytest.raises(oclnb.InputError, match=r"groups of \(8,\), but the program .* \(16,\)"):
        oclnb.replace_kernel(smaller.replace(local_size=8), "job.py")


def test_mistakes_are_named_and_nothing_is_overwritten(subject, capfd):
    workload = oclnb.capture(subject, "scale")
    with pytest.raises(oclnb.BuildError, match="oops"):
        oclnb.replace_kernel(edited(workload, "* factor", "* oops"), subject)
    with pytest.raises(oclnb.InputError, match=r"never launched `scale`\. It launched: mixed"):
        oclnb.replace_kernel(workload, [subject, "mixed"])
    workload.save("w.oclnb")
    Path("notes.py").write_text("# Mine\n")
    capfd.readouterr()
    assert main(["hints", "--replace", "w.oclnb", "--patch", "notes.py", "--", str(subject)]) == 1
    assert main(["hints", "--patch", "new.patch", "--", str(subject)]) == 1
    assert results(capfd) == [] and Path("notes.py").read_text() == "# Mine\n"


@pytest.mark.parametrize(
    ("before", "after", "gain"),
    [
        ([35], [1], "too few launches"),
        ([2] * 7, [1] * 7, "too few launches"),
        ([350] + [1] * 7, [1] * 8, "no clear difference"),
        ([1.02] * 99, [1] * 99, "no clear difference"),
        ([2] * 8, [350] + [1] * 7, 2),
        ([1, 100] * 10, [2, 200] * 9 + [2, 1], 0.5),
    ],
)
def test_a_speed_up_needs_launches_that_agree(before, after, gain):
    assert timed_speedup(before, after) == gain


def test_noise_is_seldom_taken_for_a_speed_up():
    rng = np.random.default_rng(0)
    runs = (rng.lognormal(0, 0.5, (2, rng.integers(8, 40))).tolist() for _ in range(500))
    assert sum(isinstance(timed_speedup(*pair), float) for pair in runs) < 10


def test_a_patch_names_its_headers_from_the_working_folder_or_else_says_where(tmp_path):
    (folder := tmp_path / "inc").mkdir()
    (folder / "k.h").write_text("// Old\n")
    old = BuildRequest(source='#include "k.h"', include_dirs=[folder])
    new = old.replace(overrides={folder / "k.h": "// New\n"})
    assert patch_between(old, new, tmp_path).startswith("--- a/inc/k.h\n")
    assert patch_between(old, new, folder).startswith("--- a/k.h\n")
    patch = patch_between(old, new, tmp_path / "elsewhere")
    assert patch.startswith(f"# The edit applies with `patch -p1` in {folder}\n--- a/k.h\n")
    for _ in range(2):
        PATCH_FILE.write(tmp_path / "k.patch", patch.encode())


def test_a_patch_names_the_file_that_holds_the_source_or_says_that_none_does(tmp_path):
    old, new = (BuildRequest(source=f"// {word}\n", name="k.cl") for word in ("old", "new"))
    (tmp_path / "k.cl").write_bytes(b"// odd\n")
    patch = patch_between(old, new, tmp_path)
    assert patch.startswith("# The edit applies to (source string) only by hand")
    assert "\n--- a/(source string)\n" in patch and "k.cl" not in patch
    (tmp_path / "cl").mkdir()
    (tmp_path / "cl/main.cl").write_bytes(b"// old\n")
    assert patch_between(old, new, tmp_path).startswith("--- a/cl/main.cl\n")
    (tmp_path / "copy.cl").write_bytes(b"// old\n")
    assert patch_between(old, new, tmp_path) == patch


def test_a_source_that_lies_with_its_headers_is_named_from_there(tmp_path):
    (tmp_path / "k.h").write_bytes(b"// A header\n")
    (tmp_path / "main.cl").write_bytes(b'#include "k.h"\n')
    old = BuildRequest(source='#include "k.h"\n', include_dirs=[tmp_path])
    patch = patch_between(old, old.replace(source=f"{old.source}// New\n"), tmp_path / "elsewhere")
    assert patch.startswith(f"# The edit applies with `patch -p1` in {tmp_path}\n--- a/main.cl\n")


def test_a_patch_marks_a_last_line_without_an_end():
    old, new = (BuildRequest(source=f"// one\n// {word}", name="k.cl") for word in ("two", "three"))
    assert patch_between(old, new).endswith(
        "-// two\n\\ No newline at end of file\n+// three\n\\ No newline at end of file\n"
    )


def test_windows_line_ends_stay_in_the_file_and_in_the_patch(tmp_path, rt):
    source = "kernel void k(global int *x) {\r\n#define ONE \\\r\n 1\r\n  *x = ONE;\r\n}\r\n"
    made = oclnb.KernelWorkload(source=source, args=[oclnb.Output(1, "i4")], global_size=1)
    request = oclnb.KernelWorkload.load(made.save(tmp_path / "w")).request
    assert request.source == source and request.build(rt).kernel("k")
    typed = request.replace(source=source.replace("\r", "").replace("ONE;", "2;"))
    changed = re.findall(r"^[-+] .*\n", patch_between(request, typed), re.MULTILINE)
    assert changed == ["-  *x = ONE;\r\n", "+  *x = 2;\r\n"]


@pytest.mark.slow
@pytest.mark.parametrize("last_end", ["\r\n", "\n"])
def test_a_headers_line_ends_stay_in_a_capture_and_its_patch(subject, last_end):
    lines = ["// One.\r\n", "#define GAIN 2\r\n", f"// Three.{last_end}"]
    Path("headers/gain.h").write_bytes("".join(lines).encode())
    workload = oclnb.KernelWorkload.load(oclnb.capture(subject, "scale", device="cpu").save("w"))
    ((header, text),) = workload.request.overrides.items()
    assert text == "".join(lines)
    typed = workload.request.replace(overrides={header: text.replace("\r", "").replace("2", "3")})
    patch = oclnb.replace_kernel(workload.with_request(typed), subject, device="cpu").patch
    assert patch.endswith(f"@@\n {lines[0]}-{lines[1]}+#define GAIN 3\r\n {lines[2]}")
