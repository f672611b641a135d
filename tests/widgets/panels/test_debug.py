from contextlib import closing

import pytest

import oclnb
from tests.support import workloads as w
from tests.support.debugging import NO_BARRIER, SOURCE, line_of, summing
from tests.support.panels import press, visible_html


@pytest.fixture
def panel(rt):
    with (
        closing(oclnb.KernelPanel(rt, summing())) as editor,
        closing(oclnb.DebugPanel(rt, summing(), editor)) as panel,
    ):
        yield panel


def marked(panel):
    return panel.editor.source_area.editor.highlighted


def test_the_controls_step_and_both_editors_mark_the_line(panel):
    assert panel.forward_button.disabled
    press(panel, panel.run_button)
    assert panel.back_button.disabled and marked(panel) == {line_of("const int me")}
    panel.stride_box.value = "barrier"
    press(panel, panel.forward_button)
    assert marked(panel) == panel.source.editor.highlighted == {line_of("barrier(")}
    panel.source.editor.chosen_line = line_of("+= tile")
    assert "4 of 8 work-items" in visible_html(panel) and panel.slider.value == panel.step.number
    panel.slider.value = panel.slider.max
    assert "has finished" in visible_html(panel) and panel.forward_button.disabled


def test_another_group_is_run_and_one_that_does_not_exist_is_refused(panel):
    panel.run()
    panel.group_box.value = 1
    panel.job.wait()
    assert panel.step.group == 1
    panel.group_box.value = 2
    panel.job.wait()
    assert "from 0 to 1" in str(panel.error) and panel.group_box.value == 1


def test_an_edit_makes_it_stale_and_a_search_takes_the_edit(panel):
    assert panel.run_to() is None and "has no fault" in visible_html(panel)
    panel.editor.edit(SOURCE.replace(*NO_BARRIER))
    assert panel.stale and not marked(panel)
    step = panel.run_to("race")
    assert not panel.stale and marked(panel) == {step.line}
    assert [message.text for message in panel.editor.messages] == [step.fault.text]
    panel.editor.edit(SOURCE + "oops")
    press(panel, panel.run_button)
    assert isinstance(panel.error, oclnb.BuildError) and "work-items" not in visible_html(panel)


def test_clicks_lead_to_the_other_side_of_a_race_and_to_an_elements_writer(rt):
    with closing(oclnb.DebugPanel(rt, summing(NO_BARRIER))) as panel:

        def pick(words):
            assert f'data-pick="{words}"' in panel.view.value
            panel.pick(words)
            panel.job.wait()

        race = panel.run_to("race")
        pick("side 1")
        assert panel.step.turns == (0,) and panel.step.culprit == race.fault.culprits[1]
        pick("side 0")
        assert panel.step == race
        pick("element sums 4 4")
        assert "No work-item of this group has written it" in visible_html(panel)
        pick("writer")
        assert panel.step.group == 1 and "Work-item 0 of this group wrote it" in visible_html(panel)


def test_a_large_group_shows_the_numbers_around_a_chosen_work_item(rt):
    with closing(oclnb.DebugPanel(rt, w.twice(200, local_size=256))) as panel:
        panel.run()
        panel.show(panel.step.forward())
        panel.pick("item 210")
        assert "In work-item 210:" in panel.view.value and 'data-reveal="0 210"' in panel.view.value


def test_a_later_group_shows_the_numbers_that_faults_give_its_work_items(panel):
    panel.run()
    assert "in the launch" not in panel.view.value
    panel.go_to(1)
    assert "<th>in the launch</th><th>8</th><th>9</th>" in panel.view.value


def test_source_text_stays_text(rt):
    edit = "half_way];", "half_way]; // <script>"
    workload = summing(NO_BARRIER)
    workload = workload.with_request(
        workload.request.replace(source=workload.request.source.replace(*edit))
    )
    with closing(oclnb.DebugPanel(rt, workload)) as panel:
        panel.run_to("race")
        assert "&lt;script&gt;" in panel.view.value and "<script>" not in panel.view.value


def test_a_long_group_is_run_only_as_far_as_the_user_goes(panel, monkeypatch):
    monkeypatch.setattr("oclnb.widgets.panels.debugger.panel._FIRST_STEPS", 2)
    assert len(panel.run().trace.steps) == 2 and "2 or more" in visible_html(panel)
    panel.stride_box.value = "barrier"
    press(panel, panel.forward_button)
    assert panel.step.place.line == line_of("barrier(") and panel.step.trace.is_partial
    panel.source.editor.chosen_line = line_of("sums[get")
    panel.job.wait()
    assert panel.step.place.line == line_of("sums[get") and panel.error is None
    panel.run()
    assert panel.debugger.step(-1).values("me").size == 8
    assert not panel.debugger.step().trace.is_partial


def test_the_work_item_at_fault_is_on_show_with_all_its_digits(rt):
    source = """kernel void k(global float *y) {
        const int i = get_global_id(0);
        const float value = 16000 + i + (i == 200 ? 0.125f : 0);
        y[i] = value;
    }"""
    parts = {"global_size": 256, "local_size": 256, "expected": range(16000, 16256), "tolerance": 0}
    workload = oclnb.KernelWorkload(source=source, args=[oclnb.Output(256)], **parts)
    with closing(oclnb.DebugPanel(rt, workload)) as panel:
        panel.run_to("wrong")
        shown = panel.view.value
        assert 'data-reveal="0 200">200<' in shown and "value = 16200.125" in shown
        assert ">16000<" in shown and ">16255<" in shown
