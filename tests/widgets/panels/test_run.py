import re

import pytest

import oclnb
from oclnb.workloads import KernelCrashError, StoppedError, WrongResultError
from tests.support import workloads as w
from tests.support.panels import visible_html


@pytest.fixture
def panel(rt):
    workload = w.twice(small=w.twice(61))
    editor = oclnb.KernelPanel(rt, workload.request, build=False)
    panel = oclnb.RunPanel(rt, workload, editor)
    yield panel
    panel.close()
    editor.close()


def click(panel, button):
    button.click()
    panel.wait()


@pytest.mark.slow
def test_a_result_goes_stale_and_a_crash_replaces_it_until_the_next_good_run(panel):
    click(panel, panel.run_button)
    assert panel.result.error == 0 and not panel.stale
    panel.editor.set_defines({"FAULT": w.CRASH})
    assert panel.stale
    with pytest.raises(KernelCrashError, match="FAULT=4"):
        click(panel, panel.run_button)
    assert panel.result is None
    panel.editor.remove_define("FAULT")
    assert panel.run().error == 0 and panel.error is None


def test_stop_ends_an_endless_kernel(panel):
    panel.editor.set_defines({"FAULT": w.ENDLESS})
    panel.run_button.click()
    with pytest.raises(oclnb.InputError, match="still at work"):
        panel.start(panel.run)
    with pytest.raises(StoppedError):
        click(panel, panel.stop_button)
    assert not panel.run_button.disabled and panel.stop_button.disabled


def test_compiler_errors_are_pinned_in_the_editor(panel):
    panel.editor.edit(w.SOURCE.replace("int i =", "int j ="))
    with pytest.raises(oclnb.BuildError):
        panel.run()
    assert "undeclared identifier 'i'" in panel.editor.messages[0].text


def test_memory_faults_are_pinned_in_the_editor(panel):
    panel.editor.edit(w.SOURCE.replace("i >= n", "i > n"))
    click(panel, panel.check_button)
    lines = {panel.editor.text().splitlines()[m.line - 1] for m in panel.editor.messages}
    assert len(lines) == 1 and "2 * x[i]" in lines.pop()


@pytest.mark.slow
def test_a_is_kept_while_b_is_edited_and_the_cell_repeats_the_comparison(panel):
    panel.editor.set_defines({"WASTE": 2000})
    panel.keep_button.click()
    panel.editor.set_defines({"WASTE": 0})
    click(panel, panel.compare_button)
    assert panel.result.labels == ("twice, WASTE=2000", "twice, WASTE=0")
    exec(panel.to_python(), names := {})
    assert names["comparison"].labels == panel.result.labels


def test_the_cell_asks_the_same_driver_for_hints(panel, dry_rt):
    panel.compare()
    panel.hints_from = dry_rt
    assert "hints_from=oclnb.Runtime('intel-dry-run', diagnostics=True)" in panel.to_python()


def test_on_the_dry_run_it_collects_hints_and_shows_no_time(panel, dry_rt):
    panel.editor.set_runtime(dry_rt)
    assert panel.run() is None
    assert any(hint.source == "driver" and hint.subject == "y" for hint in dry_rt.hints)


@pytest.mark.parametrize("how", ["keep", "undo"])
@pytest.mark.slow
def test_a_verdict_goes_away_when_the_two_builds_have_become_one(panel, how):
    panel.editor.set_defines({"WASTE": 2000})
    verdict = panel.compare().verdict()
    assert verdict in visible_html(panel)
    if how == "keep":
        panel.keep_button.click()
        panel.editor.set_defines({"WASTE": 1})
    panel.editor.set_defines({"WASTE": 2000 if how == "keep" else 0})
    shown = visible_html(panel)
    assert panel.result is None and verdict not in shown and "A is the same as B" in shown


def test_a_clean_memory_check_leaves_a_wrong_result_wrong(panel):
    panel.editor.edit(w.SOURCE.replace("2 * x[i]", "3 * x[i]"))
    with pytest.raises(WrongResultError):
        panel.run()
    assert panel.check_memory().ok
    assert "wrong; no memory faults" in visible_html(panel)
    assert "gave a wrong result" in visible_html(panel)


def test_it_names_each_stage_and_a_second_click_is_no_error(panel):
    captions, stage = [], panel.job.note_worker_stage
    panel.job.note_worker_stage = lambda name: (stage(name), captions.append(panel.job.caption))
    panel.run_button.click()
    click(panel, panel.run_button)
    stages = re.findall(r"Running: ([a-z ]+)… \d+ s", "".join(captions))
    assert list(dict.fromkeys(stages)) == [
        "building",
        "first launch",
        "checking the result",
        "timing",
    ]


def test_shift_enter_in_the_editor_builds_there_and_runs_here(panel):
    panel.editor.editor.type(panel.editor.text() + "// typed")
    panel.editor.editor._receive({"kind": "run"})
    panel.editor.wait()
    panel.wait()
    assert panel.result.error == 0 and "// typed" in panel.editor.program.request.source


def test_every_rise_of_the_time_limit_reaches_the_memory_check(rt, monkeypatch):
    def too_slow(workload, time_limit, stop):
        raise oclnb.InputError(f"still running after {time_limit:g} s")

    monkeypatch.setattr("oclnb.widgets.core.tool.check_memory", too_slow)
    panel = oclnb.RunPanel(rt, w.twice())
    for limit in (10, 30):
        panel.time_limit_box.value = limit
        with pytest.raises(oclnb.InputError, match=f"after {limit + 60} s"):
            panel.check_memory()
    panel.close()
