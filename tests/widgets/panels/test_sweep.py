import contextlib
from dataclasses import replace

import pytest
from hypothesis import given, strategies as st

import oclnb
from oclnb.opencl.timing import Timing
from oclnb.widgets.panels.sweep.space import read_values, suggestions, write_values
from oclnb.workloads.space import read_axes
from tests.support import workloads as w
from tests.support.panels import visible_html
from tests.support.waiting import wait_until


@pytest.fixture
def panel(rt):
    editor = oclnb.KernelPanel(rt, w.twice().request, build=False)
    panel = oclnb.SweepPanel(rt, w.twice(), editor=editor, samples=3)
    yield panel
    panel.close()
    editor.close()


def test_it_sweeps_the_sources_choices_and_applies_and_exports_the_best(panel, tmp_path):
    assert panel.space_editor.space == {"WASTE": [0, 2000]}
    panel.start_button.click()
    panel.wait()
    assert bytes(panel.figure.value).startswith(b"\x89PNG")
    panel.best_button.click()
    chosen = {"WASTE": 0} | panel.editor.defines
    assert chosen in [p.variant for p in panel.result.leaders] and not panel.stale
    assert oclnb.SweepResult.load(panel.save(tmp_path / "s.json")) == panel.result
    assert len(panel.save(tmp_path / "s.csv").read_text().splitlines()) == 3
    panel.export_box.value = str(tmp_path / "s.csv")
    assert panel.save() == tmp_path / "s-2.csv", "the button replaces nothing"
    panel.editor.edit(f"// Changed.\n{w.SOURCE}")
    assert panel.stale
    with pytest.raises(oclnb.InputError, match="stale: source changed"):
        panel.use_best()


@pytest.mark.slow
def test_stop_keeps_what_is_done_and_resume_goes_on_and_a_new_panel_reads_the_file(panel, tmp_path):
    panel.space_editor.set({"FAULT": [w.RIGHT, w.ENDLESS]})
    panel.time_limit_box.value = 60
    panel.start_button.click()
    wait_until(lambda: not panel.running or (panel.result and panel.result.points))
    panel.stop_button.click()
    panel.wait()
    (first,) = panel.result.points
    assert panel.start_button.description == "Resume"
    panel.time_limit_box.value = -1
    with pytest.raises(oclnb.InputError, match="time_limit must"):
        panel.run()
    assert "“Time limit” must" in visible_html(panel) and ">failed<" in visible_html(panel)
    panel.time_limit_box.value, panel.path_box.value = 0.3, str(tmp_path / "s.json")
    result = panel.run()
    assert (result.points[0], result.points[1].status) == (first, "timed out")
    again = oclnb.SweepPanel(panel.rt, w.twice(), result.axes, path=tmp_path / "s.json")
    assert again.result == result
    again.close()


@pytest.mark.parametrize(("others", "wins"), [((1.0, 1.9, 2.8), False), ((1.0, 1.1, 1.2), True)])
def test_the_best_must_beat_the_present_defines_beyond_the_noise(panel, others, wins):
    times = {0: (1.9, 2.0, 2.1), 2000: others}
    result = panel.run()
    points = [replace(p, timing=Timing(*[times[p.variant["WASTE"]]] * 2)) for p in result.points]
    swept = panel.outcome.value._replace(result=replace(result, points=tuple(points)))
    panel.outcome = replace(panel.outcome, value=swept)
    panel.use_best()
    assert panel.editor.defines == ({"WASTE": 2000} if wins else {})
    for words in ("No clear winner", "clearly faster than WASTE=0"):
        assert (words in visible_html(panel)) != wins


def test_start_says_when_there_is_nothing_to_measure(panel, tmp_path):
    panel.path_box.value, panel.budget_box.value = str(tmp_path / "s.json"), 1
    for budget, words in ((1, "budget is used up"), (0, "measured already")):
        panel.budget_box.value = budget
        panel.run()
        assert words not in visible_html(panel)
        panel.run()
        assert words in visible_html(panel)


def test_the_name_of_a_macro_is_not_offered_as_a_value(rt):
    nb = oclnb.Nonbonded(rt, oclnb.water(300), kernel="cpu-clusters")
    assert sorted(suggestions(oclnb.workloads.as_workload(nb))["LANES"]) == [4, 8, 16]


@pytest.mark.slow
def test_typed_settings_reach_the_exported_cell(panel, capsys):
    panel.space_editor.adder.value = "local_size"
    panel.space_editor.boxes["local_size"].value = "8, default"
    panel.where_box.value = "WASTE < 10"
    names = {}
    exec(panel.to_python(), names)
    variants = [point.variant for point in names["result"].points]
    assert variants == [{"WASTE": 0, "local_size": 8}, {"WASTE": 0, "local_size": None}]
    assert names["result"].best.timing.describe(names["result"].clock) in capsys.readouterr().out


def test_a_bad_setting_is_shown_and_loses_nothing(panel):
    result = panel.run()
    panel.where_box.value = "WAIST < 10"
    panel.start_button.click()
    with pytest.raises(oclnb.InputError, match="WAIST"):
        panel.wait()
    assert panel.result == result and panel.stale


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("A", [1, 0.5, "float4", "max(1, 2)"]),
        ("B", [False, True]),
        ("local_size", [8, (4, 2), None]),
    ],
)
def test_values_survive_being_written_as_text(name, values):
    assert read_axes({name: read_values(name, write_values(name, values))})[name] == tuple(values)


@given(st.sampled_from(["A", "local_size"]), st.text("018x,;() .f-٣", max_size=12))
def test_any_text_is_read_or_refused(name, text):
    with contextlib.suppress(oclnb.InputError):
        assert len(read_axes({name: read_values(name, text)})[name]) <= len(text)
