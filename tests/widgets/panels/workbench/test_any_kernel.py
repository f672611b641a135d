"""The workbench on a user's own workload, from code."""

from contextlib import closing

import numpy as np
import pytest

import oclnb
from oclnb.workloads import WrongResultError
from tests.support.panels import visible_html

SOURCE = """__kernel void twice(__global const float *x, __global float *y)
{
    const int i = get_global_id(0);
    y[i] = 2 * x[i];
}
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
        assert np.array_equal(bench.run().output, 3 * X)
        assert result.reference_button.layout.display == "none"
        bench.kernel.reset()
        with pytest.raises(WrongResultError):
            bench.run()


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
        for text in (SOURCE, f"{SOURCE}// More.\n"):
            bench.kernel.editor.type(text)
            assert bench.kernel.save().read_text() == text == (folder / "new.cl").read_text()
        assert not bench.kernel.kernel.edits
        if has_input:
            assert np.array_equal(bench.run().output, 2 * X)
        else:
            assert "nothing to run the kernel on" in visible_html(bench)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"workload": "gone.oclnb"}, "gone.oclnb"),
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
