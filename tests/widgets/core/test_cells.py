"""What a panel takes over from the one that its cell made before."""

import shutil
from pathlib import Path

import pytest

import oclnb
from oclnb.widgets.core import cells
from tests.support import workloads
from tests.support.kernels import STORE
from tests.support.needs import need_dry_run
from tests.support.panels import descendants, visible_html


@pytest.fixture
def in_cell(monkeypatch, tmp_path):
    """Makes a panel as the cell of that name would."""
    monkeypatch.chdir(tmp_path)
    made = []

    def make(cell, kind, *arguments, **keywords):
        with monkeypatch.context() as patch:
            patch.setattr(cells, "next_slot", lambda name: cells.Slot(cell, name))
            made.append(kind(*arguments, **keywords))
        return made[-1]

    yield make
    for panel in made:
        panel.close()


@pytest.fixture
def editor(in_cell, rt):
    options = {"source": STORE, "name": "k.cl", "build": False}
    return lambda cell="one", **more: in_cell(cell, oclnb.KernelPanel, rt, **options, **more)


@pytest.mark.slow
def test_followers_pass_to_the_new_panel_and_the_old_one_is_closed(in_cell):
    old = in_cell("context", oclnb.ContextPanel)
    editor = in_cell("editor", oclnb.KernelPanel, old, workloads.twice(), build=False)
    runner = in_cell("run", oclnb.RunPanel, old, workloads.twice(), editor)
    context = in_cell("context", oclnb.ContextPanel)
    new = in_cell("editor", oclnb.KernelPanel, context, workloads.twice(), build=False)
    assert old.comm is editor.comm is None
    new.edit("// new")
    assert runner.workload.request.source == "// new" and context.select() is runner.rt


def test_only_what_a_hand_chose_comes_back_and_only_in_that_cell(editor):
    first = editor()
    first.define_controls.new_define.value = "-DVALUE=1.5f -DFLAG"
    first.option_controls.inputs["fast_math"].value = True
    first.set_defines({"FROM_CODE": 1})
    again = editor()
    assert again.defines == {"VALUE": 1.5, "FLAG": None} and again.request.options.fast_math
    assert "As you left it" in visible_html(again)
    assert editor("two").defines == {}


def test_the_cell_and_later_code_win_over_the_hand(editor):
    editor().define_controls.new_define.value = "VALUE=1 OTHER=2"
    changed = editor(defines={"VALUE": 3})
    assert changed.defines == {"VALUE": 3, "OTHER": 2}
    changed.set_defines({"OTHER": 4})
    assert editor(defines={"VALUE": 3}).defines == {"VALUE": 3}


@pytest.mark.slow
def test_files_and_a_formula_come_back_and_a_file_that_is_gone_is_named(in_cell, rt, tmp_path):
    shutil.copytree(Path(oclnb.__file__).parent.parent / "tests/formats/data", "data")
    first = in_cell("one", oclnb.NonbondedPanel, rt, "argon")
    first.form.paths_box.value = "data/brine.gro data/brine.top data/brine.mdp"
    first.form.potential.menu.value = "Morse"
    first.form.potential.sliders["D"].box.value = 2.5
    first.form.inputs["cutoff"].value = 0.7
    again = in_cell("one", oclnb.NonbondedPanel, rt, "argon")
    first.show_plot("timings")
    assert again.to_python() == first.to_python() and again.system.n_atoms == 7
    assert again.system.potential == oclnb.Potential.morse(D=2.5) and again.settings.rcoulomb == 0.7
    (tmp_path / "data/brine.top").unlink()
    with pytest.raises(oclnb.InputError, match=r"brine\.top"):
        in_cell("one", oclnb.NonbondedPanel, rt, "argon").run()


@pytest.mark.parametrize("is_damaged", [False, True])
def test_stored_choices_open_and_damaged_ones_leave_the_cells_own(editor, draft_folder, is_damaged):
    editor().define_controls.new_define.value = "VALUE=1"
    (stored,) = draft_folder.glob("choices/*.json")
    sample = Path(__file__).with_name("choices-v1.json").read_text()
    stored.write_text(sample.replace('"chosen"', '"x"') if is_damaged else sample)
    panel = editor()
    assert panel.defines == ({} if is_damaged else {"VALUE": 7}) and panel.error is None


@pytest.mark.slow
def test_the_device_comes_back_until_it_is_undone(in_cell):
    need_dry_run()
    first = in_cell("one", oclnb.ContextPanel, "cpu", False)
    first.device_choice.value = first.device_choice.options[-1][1]
    first.diagnostics_box.value = True
    again = in_cell("one", oclnb.ContextPanel, "cpu", False)
    assert again.runtime.dry_run and again.runtime.diagnostics
    assert "As you left it: device, diagnostics" in visible_html(again)
    undo = next(each for each in descendants(again) if getattr(each, "description", "") == "Undo")
    undo.click()
    assert not again.runtime.dry_run
    assert not in_cell("one", oclnb.ContextPanel, "cpu", False).runtime.dry_run


def test_a_kept_build_comes_back_for_the_same_problem_even_if_its_file_was_saved_over(in_cell, rt):
    def workbench(size=4):
        given = oclnb.KernelWorkload("k.cl", args=[oclnb.Output(size)], global_size=size)
        bench = in_cell("one", oclnb.Workbench, rt, workload=given)
        bench.show_tool("compare")
        return bench

    Path("k.cl").write_text(f"{STORE}// Kept")
    first = workbench()
    first.kernel.set_defines({"VALUE": 2})
    first.kernel.set_options(fast_math=True)
    first.comparison.keep_button.click()
    Path("k.cl").write_text(STORE)
    again = workbench().comparison
    kept = again.inputs().a.workload.request
    assert kept.source.endswith("// Kept") and kept.defines == {"VALUE": 2}
    assert kept.options.fast_math and "As you left it: build A" in visible_html(again)
    other = workbench(8).comparison
    assert "A is the same as B" in visible_html(other) and "As you left" not in visible_html(other)


def test_a_choice_that_comes_back_is_named_with_its_value(in_cell, rt):
    first = in_cell("one", oclnb.DebugPanel, rt, workloads.twice())
    first.stride_box.value, first.time_limit_box.value = "turn", 30
    shown = visible_html(in_cell("one", oclnb.DebugPanel, rt, workloads.twice()))
    assert "step by “turn of the loop”" in shown and "time limit 30" in shown
