import json
import re
import sys
from contextlib import closing

import pytest

import oclnb
from oclnb.opencl.hardware import dryrun
from tests.support.needs import need_dry_run
from tests.support.notebooks import FOLDER, code_cells, read
from tests.support.panels import visible_html
from tests.support.processes import output_of
from tests.support.timings import sweeps_taking


@pytest.fixture
def bench(rt):
    if rt.device.supports_diagnostics:
        pytest.skip("these are about a device that sends no hints")
    with closing(oclnb.Workbench(rt, system=oclnb.water(300))) as opened:
        yield opened


def verdicts(bench):
    return {(g.hint.source, g.hint.copies) for g in bench.hints.filter(text="forces 10.8")}


@pytest.mark.slow
def test_ticking_diagnostics_adds_intels_hints_to_real_energies(bench):
    need_dry_run()
    device = bench.context.runtime.device
    bench.run()
    assert {source for source, _ in verdicts(bench)} == {"estimate"}

    bench.context.diagnostics_box.value = True
    assert bench.nonbonded.stale and bench.context.diagnostics_box.value
    assert bench.run().result.device == device.name
    assert verdicts(bench) == {("driver", True)}
    assert "in a dry run" in visible_html(bench.hints)

    bench.nonbonded.select(transfer="aligned")
    bench.run()
    assert verdicts(bench) == {("driver", False)}, "only the latest run's hints are shown"
    exec(bench.to_python(), names := {})
    assert names["run"].comparison.ok and names["intel"].hints.total

    bench.context.level_boxes["good"].value = False
    bench.run()
    assert verdicts(bench) == set()
    bench.context.diagnostics_box.value = False
    assert bench.hints.rt is bench.context.runtime and bench.bench.stand_in is None


def test_hints_of_other_work_on_the_runtime_are_not_listed(bench):
    bench.rt.buffer("other", 16).upload(oclnb.aligned_empty(4, "f4"))
    assert bench.rt.hints.total and bench.hints.filter() == []


def test_without_intels_driver_the_box_is_disabled_with_a_reason(bench, monkeypatch):
    monkeypatch.setattr(dryrun, "find_libraries", list)
    bench.context.select(diagnostics=True)
    assert bench.context.diagnostics_box.disabled and bench.context.bench.stand_in is None
    assert "lacks cl_intel_driver_diagnostics" in visible_html(bench)


def test_every_panel_follows_the_device(bench):
    need_dry_run()
    panels = bench.kernel, bench.nonbonded, bench.hints, bench.sweep, bench.comparison
    dry = bench.context.select("intel-dry-run", diagnostics=True)
    assert all(panel.rt is dry and panel.error is None for panel in panels)
    assert bench.kernel.request.title == bench.sweep.workload.request.title == "gpu_clusters.cl"
    assert bench.context.bench.stand_in is None


def test_the_lesson_goes_on_from_wherever_its_reader_left_the_controls(bench):
    need_dry_run()
    real = bench.context.runtime.device
    bench.context.select("intel-dry-run", levels="good")
    bench.nonbonded.select(kernel="all-pairs", transfer="map")
    lesson = read(FOLDER / "1_start/03_workbench.ipynb")
    cell = next(c for c in code_cells(lesson) if "water =" in c.source)
    exec(cell.source.partition("water =")[0], {"oclnb": oclnb, "bench": bench})
    nb = bench.nonbonded.calculator()
    assert nb.rt.device == real and nb.kernel.endswith("clusters") and nb.transfer == "copy"


def test_the_tools_follow_the_problem(bench):
    bench.tool_choice.value = "sweep"
    assert "Sweep" in visible_html(bench) and "Nonbonded" not in visible_html(bench)
    assert bench.sweep.space_editor.space
    bench.tool_choice.value = "compare"
    bench.nonbonded.select(system="water", size=280, kernel="all-pairs")
    assert "CLUSTER" not in bench.sweep.space_editor.space
    assert bench.sweep.workload.system is bench.nonbonded.system
    comparison = bench.comparison.compare()
    assert comparison.a.ok and comparison.b.ok
    assert "all_pairs.cl" in visible_html(bench.comparison)


def test_a_bad_system_is_refused_by_name(rt):
    with pytest.raises(oclnb.InputError, match="one of water"):
        oclnb.Workbench(rt, system="wine")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's .icd files")
def test_with_no_device_it_says_where_it_looked_and_what_to_install(tmp_path):
    code = """
        import os, oclnb, pytest
        from tests.support.panels import visible_html
        os.environ["PYOPENCL_HOME"] = os.environ["OCL_ICD_VENDORS"]
        bench = oclnb.Workbench()
        with pytest.raises(oclnb.DeviceError):
            bench.run()
        print(visible_html(bench), bench.to_python())
    """
    shown = output_of(code, OCL_ICD_VENDORS=tmp_path, OCLNB_INTEL_DRIVER="")
    assert str(tmp_path) in shown and "conda install -c conda-forge pocl" in shown


@pytest.mark.slow
def test_a_run_brings_its_build_along_so_that_the_notebook_builds_nothing(bench, monkeypatch):
    bench.kernel.edit("constant int rounded = 1.5f;\n" + bench.kernel.text())
    builds, build = [], oclnb.opencl.BuildRequest.build
    monkeypatch.setattr(
        oclnb.opencl.BuildRequest, "build", lambda *args: builds.append(args) or build(*args)
    )
    monkeypatch.setattr(oclnb.Nonbonded, "_start", lambda *_: pytest.fail("it allocated"))
    bench.run()
    assert "implicit conversion" in bench.kernel.messages[0].text and not builds
    assert re.search(r"built \d+ kernels?, 1 warning", visible_html(bench.kernel))
    assert "implicit conversion" in bench.kernel.program.log and len(builds) == 1


def copies_at_each_step(bench):
    return {g.hint.subject for g in bench.hints.filter("copies") if g.hint.action != "initialise"}


@pytest.mark.slow
def test_the_dry_run_repeats_the_same_run_and_lends_it_its_times(bench, tmp_path):
    need_dry_run()
    bench.run()
    estimated = copies_at_each_step(bench)
    bench.context.diagnostics_box.value = True
    bench.run()
    assert copies_at_each_step(bench) == estimated > {"positions", "forces"}
    events = json.loads(bench.hints.save_chrome_trace(tmp_path / "t.json").read_text())
    assert all(e["dur"] > 0 for e in events["traceEvents"] if e["name"] == "read forces")
    assert any(e["name"] == "driver: the read copies" for e in events["traceEvents"])
    assert 'download="t.json"' in visible_html(bench.hints)
    bench.nonbonded.select(transfer="aligned")
    bench.run()
    assert copies_at_each_step(bench) == set()


@pytest.mark.parametrize("ticked", [False, True])
@pytest.mark.slow
def test_the_hints_are_those_of_the_last_action_and_dim_when_it_is_outdated(bench, ticked):
    need_dry_run()
    bench.context.diagnostics_box.value = ticked

    def reads():
        bench.hints.refresh()
        (group,) = bench.hints.filter("copies", "reading forces")
        assert not bench.hints.stale and (group.hint.source == "driver") == ticked
        return group.count

    bench.run()
    in_one_run = reads()
    bench.nonbonded.select(transfer="map")
    assert "Stale: transfers changed" in visible_html(bench.hints)
    bench.nonbonded.select(transfer="copy")
    bench.sweep.space_editor.set({"CLUSTER": [4, 8]})
    for of_the_default, label in [
        ((7, 8, 9), "the best variant, CLUSTER=4"),
        ((1, 3, 5), "a variant tied with the best, CLUSTER=8"),
    ]:
        bench.sweep.clear()
        with sweeps_taking("CLUSTER", {4: (1, 2, 3), 8: of_the_default}):
            bench.sweep.run()
        assert reads() == in_one_run and label in bench.hints.table.value
    bench.comparison.compare()
    assert reads() == in_one_run and "from build B" in bench.hints.table.value
    bench.kernel.set_defines({"CLUSTER": 4})
    assert bench.hints.stale


@pytest.mark.parametrize("tool", ["sweep", "compare"])
@pytest.mark.slow
def test_a_refused_system_stops_every_tool_and_each_cell_runs_alone(bench, tool):
    bench.show_tool(tool)
    panel = bench.sweep if tool == "sweep" else bench.comparison
    action = panel.run if tool == "sweep" else panel.compare
    bench.nonbonded.select(system="water", size=300)
    bench.nonbonded.form.inputs["size"].value = 100
    assert "more than half the box" in visible_html(panel)
    with pytest.raises(oclnb.InputError, match="half the box"):
        action()
    bench.nonbonded.form.inputs["size"].value = 280
    assert panel.error is None and "840 atoms" in visible_html(panel)
    bench.sweep.space_editor.set({"CLUSTER": [4]})
    bench.kernel.set_defines({"CLUSTER": 4})
    action()
    cell = bench.to_python()
    assert "oclnb.water(280)" in cell and ("Sweep(" if tool == "sweep" else "compare_b") in cell
    exec(cell, {})


@pytest.mark.slow
def test_the_energies_show_before_their_times(bench):
    reports = []
    bench.nonbonded._view.observe(lambda change: reports.append(change.new), "value")
    bench.run()
    assert [("LJ (SR)" in r, "pair list" in r) for r in reports] == [(True, False), (True, True)]


def test_the_best_defines_of_one_kernel_never_go_to_another(bench):
    bench.sweep.space_editor.set({"CLUSTER": [4]})
    bench.sweep.run()
    bench.nonbonded.select(kernel="all-pairs")
    with pytest.raises(oclnb.InputError, match=r"was of \w+_clusters.cl"):
        bench.sweep.use_best()
    assert bench.kernel.defines == {}
