"""The workbench on a user's own workload, from code."""

import sys
from contextlib import closing, suppress

import numpy as np
import pytest

import oclnb
from oclnb.hints.diagnosis import Command
from oclnb.workloads import WrongResultError
from tests.support.panels import visible_html

SOURCE = """__kernel void twice(__global const float *x, __global float *y)
{
    const int i = get_global_id(0);
    y[i] = 2 * x[i];
}
"""
PROGRAM = """
import numpy as np, pyopencl as cl
context = cl.create_some_context(interactive=False)
queue, x = cl.CommandQueue(context), np.arange(64, dtype=np.float32)
a, b = (cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=x) for _ in "ab")
program = cl.Program(context, open("twice.cl").read()).build()
program.twice(queue, (64,), None, a, b)
program.again(queue, (64,), None, b, a)
cl.enqueue_copy(queue, x, a)
print(f"<{x[1]}>")
"""
X = np.arange(64, dtype=np.float32)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "twice.cl").write_text(SOURCE)
    return tmp_path


def twice(path="twice.cl", **more):
    return oclnb.KernelWorkload(path, args=[X, oclnb.Output(64)], global_size=64, **more)


@pytest.mark.slow
def test_edits_are_held_against_the_unedited_kernel_until_one_is_taken_in_its_place(rt):
    with closing(oclnb.Workbench(rt, workload=twice())) as bench:
        result = bench.tool("run")
        assert bench.run().measurement.verdict == "ran, unchecked"
        assert "verified" not in visible_html(bench)
        assert result.reference_button.layout.display == "none"

        bench.kernel.edit(SOURCE.replace("2 * x[i]", "x[i] + x[i]"))
        bench.run()
        shown = visible_html(result)
        assert "same as unedited" in shown
        assert shown.index("Since the last run (source changed)") < shown.index("<table")

        bench.kernel.edit(SOURCE.replace("2 *", "3 *"))
        with pytest.raises(WrongResultError, match="unedited kernel"):
            bench.run()
        assert result.reference_button.layout.display is None
        result.reference_button.click()
        result.wait()
        assert np.array_equal(bench.run().output, 3 * X)
        assert result.reference_button.layout.display == "none"
        bench.kernel.reset()
        with pytest.raises(WrongResultError):
            bench.run()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new"), [("x[i];", "x[i]"), ("*y)", "*y, int n)"), ("y[i] =", "y[i + 64] = y[i] =")]
)
def test_an_edit_that_does_not_build_or_run_cannot_become_the_reference(rt, old, new):
    with closing(oclnb.Workbench(rt, workload=twice())) as bench:
        result = bench.tool("run")
        bench.kernel.edit(SOURCE.replace(old, new))
        result.reference_button.click()
        with pytest.raises(oclnb.Error) as caught:
            result.wait()
        if isinstance(caught.value, oclnb.BuildError):
            assert result.reference_button.layout.display == "none"
        bench.kernel.edit(SOURCE.replace("2 *", "3 *"))
        with pytest.raises(WrongResultError, match="unedited kernel"):
            bench.run()


@pytest.mark.slow
def test_a_run_that_nothing_checks_does_not_claim_a_reference(rt):
    broken = twice(source="oops")
    mended = broken.with_request(broken.request.replace(source=SOURCE))
    for workload, words in ((mended, "Nothing checks"), (twice(), "Edits are held against it")):
        measurement = oclnb.run_isolated(rt, workload, samples=1).measurement
        assert measurement.verdict == "ran, unchecked" and words in measurement.reason


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tool", "old", "new"), [("profile", "int i =", "int j ="), ("debug", "id(0)", "id(0) + 64")]
)
def test_a_run_clears_what_another_tool_found_before_the_mend(rt, tool, old, new):
    with closing(oclnb.Workbench(rt, workload=twice(expected=2 * X))) as bench:
        editor = bench.kernel.editor
        editor.type(SOURCE.replace(old, new))
        with suppress(oclnb.BuildError):
            bench.profile() if tool == "profile" else bench.tool(tool).run_to()
        editor.type(SOURCE)
        assert editor.messages and all(message.outdated for message in editor.messages)
        bench.run()
        assert not editor.messages


@pytest.mark.parametrize(
    ("main", "kernel"),
    [
        ('#include "twice.cl"\n', None),
        ('#include "twice.cl"\n// void twice() {}\nkernel void other() {}\n', "twice"),
        (
            'kernel void twice(global const float *, global float *);\n#include "twice.cl"',
            "twice",
        ),
        ('#define twice renamed\n#include "twice.cl"\n', "renamed"),
    ],
)
def test_it_opens_on_the_file_that_has_the_kernel(rt, folder, main, kernel):
    (folder / "main.cl").write_text(main)
    with closing(oclnb.Workbench(rt, workload=twice("main.cl", kernel=kernel).save("t"))) as bench:
        assert bench.kernel.editor.text == SOURCE


def test_a_variable_that_is_out_of_scope_is_not_offered_as_a_define(rt):
    body = "{ float a = 0, b, *c; const REAL d = 2 * SIZE; }\ny[i] = a + b + *c + d + k;"
    source = SOURCE.replace("y[i] = 2 * x[i];", f"for (int k = 0; k < 4; k++) {{}}\n{body}")
    with closing(oclnb.KernelPanel(rt, source=source)) as panel:
        assert set(panel.error.undeclared) > {"a", "b", "c", "d", "k"}
        assert set(panel.define_controls.rows) == {"REAL", "SIZE"}


@pytest.mark.slow
def test_a_saved_workload_opens_and_the_margin_follows_the_open_tool(rt):
    with closing(oclnb.Workbench(rt, workload=twice(expected=2 * X).save("t.oclnb"))) as bench:
        assert bench.run().measurement.verdict == "verified"
        with pytest.raises(oclnb.InputError, match="answer of its own"):
            bench.tool("run").take_as_reference()
        bench.profile()
        assert bench.tool_choice.value == "profile" and "oclnb.profile(" in bench.to_python()
        assert "%" in bench.kernel.editor.costs[4].label
        bench.show_tool("assembly")
        bench.tool("assembly").compile()
        assert not any("%" in cost.label for cost in bench.kernel.editor.costs.values())
        bench.show_tool("profile")
        assert "%" in bench.kernel.editor.costs[4].label


@pytest.mark.parametrize("has_input", [False, True])
def test_a_new_file_opens_empty_and_save_makes_it(rt, folder, has_input):
    workload = twice("new.cl", source="") if has_input else "new.cl"
    with closing(oclnb.Workbench(rt, workload=workload)) as bench:
        assert bench.kernel.editor.text == "" and not (folder / "new.cl").exists()
        assert "new.cl yet. Save makes it" in visible_html(bench)
        for text in (SOURCE, f"{SOURCE}// More.\n"):
            bench.kernel.editor.type(text)
            assert bench.kernel.save().read_text() == text == (folder / "new.cl").read_text()
        assert not bench.kernel.kernel.edits and "Save makes it" not in visible_html(bench)
        if has_input:
            assert np.array_equal(bench.run().output, 2 * X)
        else:
            assert "nothing to run the kernel on" in visible_html(bench)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"workload": "gone.oclnb"}, "gone.oclnb"),
        ({"workload": "mistyped/new.cl"}, "no folder .*mistyped"),
        ({"workload": 3}, "expected a KernelWorkload"),
        ({"workload": "twice.cl", "system": "water"}, "for the nonbonded kernel"),
    ],
)
def test_what_cannot_be_opened_is_refused(rt, arguments, words):
    with pytest.raises(oclnb.InputError, match=words):
        oclnb.Workbench(rt, **arguments)


def test_the_first_view_gives_way_to_the_file_that_code_edits(rt):
    with closing(oclnb.Workbench(rt)) as bench:
        assert bench.kernel.editor.document.endswith("interactions.clh")
        bench.kernel.edit(text := f"{bench.kernel.text()}// Mine.\n")
        assert bench.kernel.editor.text == text == bench.kernel.save().read_text()


def test_a_new_file_does_not_hide_a_mistyped_name(rt):
    with closing(oclnb.Workbench(rt, workload="twcie.cl")) as bench:
        assert "Did you mean twice.cl?" in visible_html(bench)
    with pytest.raises(oclnb.InputError, match=r'no such kernel file.* add source=""'):
        oclnb.KernelPanel(rt, "twcie.cl")
    with closing(oclnb.KernelPanel(rt, "new.cl", source="", build=False)) as panel:
        panel.edit(SOURCE)
        assert panel.save().read_text() == SOURCE


def test_save_keeps_an_edited_workload_whole_and_replaces_only_its_own_file(rt, folder):
    original = twice(expected=2 * X).save("t.oclnb")
    before, edit = original.read_bytes(), SOURCE.replace("2 *", "FACTOR *")
    (taken := folder / "t-edited.oclnb").write_text("Somebody else's")
    with closing(oclnb.Workbench(rt, workload=original)) as bench:
        bench.kernel.editor.type(edit)
        bench.kernel.source_area.save_button.click()
        bench.kernel.set_defines({"FACTOR": 2})
        path = bench.save_workload()
        assert path.name == "t-edited-2.oclnb" and f"Download {path.name}" in visible_html(bench)
        saved = oclnb.KernelWorkload.load(path)
        assert (saved.request.source, saved.request.defines) == (edit, {"FACTOR": 2})
        assert np.array_equal(saved.expected, 2 * X) and np.array_equal(saved.args[0], X)
        twice().save(path)
        assert bench.save_workload().name == "t-edited-3.oclnb"
    assert original.read_bytes() == before and taken.read_text() == "Somebody else's"


def test_a_workload_from_code_is_saved_with_its_unedited_kernel(rt):
    with closing(oclnb.Workbench(rt, workload=twice())) as bench:
        bench.kernel.edit("// Half typed")
        saved = oclnb.KernelWorkload.load(bench.save_workload())
    assert (saved.request.source, saved.unedited.request.source) == ("// Half typed", SOURCE)
    no_input = oclnb.Workbench(rt, workload="twice.cl")
    with closing(no_input), pytest.raises(oclnb.UnsupportedError, match="KernelWorkload"):
        no_input.save_workload()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="replacing a kernel needs Linux")
def test_the_program_tab_shows_the_output_and_what_is_unchecked(rt, folder):
    (folder / "twice.cl").write_text(SOURCE + SOURCE.replace("twice", "again"))
    (folder / "main.py").write_text(PROGRAM)
    path = twice(kernel="twice", expected=2 * X).save("t.oclnb")
    with closing(oclnb.Workbench(rt, workload=path)) as bench:
        bench.show_tool("program")
        tab = bench.tool("program")
        tab.use(Command((sys.executable, "main.py"), str(folder), rt.device.id))
        bench.kernel.edit(SOURCE + SOURCE.replace("twice", "again").replace("2 *", "3 *"))
        tab.run()
        shown = visible_html(tab)
        assert "other kernels (again) and its own results are unchecked" in shown
        assert shown.index("&lt;4.0") < shown.index("with the edit</b>") < shown.index("&lt;6.0")
        tab.command_box.value = tab.command_box.value.replace("main.py", "gone.py")
        with pytest.raises(oclnb.Error):
            tab.run()
        assert "No such file" in visible_html(tab) and "4.0&gt;" not in visible_html(tab)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="replacing a kernel needs Linux")
def test_a_capture_from_a_virtual_gpu_goes_back_there_unless_another_is_chosen(rt, folder):
    (folder / "twice.cl").write_text(SOURCE + SOURCE.replace("twice", "again"))
    (folder / "main.py").write_text(PROGRAM)
    path = oclnb.capture("main.py", "twice", device="virtual-nvidia").save("t.oclnb")
    assert oclnb.replace_kernel(path, "main.py").after.recording.device == "Virtual NVIDIA GPU"
    with closing(oclnb.Workbench(rt, workload=path)) as bench:
        tab = bench.tool("program")
        tab.command_box.value = "main.py"
        assert "device='virtual-nvidia'" in tab.to_python()
        tab.device_choice.value = rt.device.selector
        assert not tab.run().modelled
        tab.device_choice.value = "virtual-amd"
        assert tab.stale
