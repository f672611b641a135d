"""The main job by mouse and keyboard, in JupyterLab and in Voilà."""

import re

import pytest

import oclnb
from tests.support.browser import click, legibility_faults, type_at_end
from tests.support.needs import need_dry_run
from tests.support.processes import ROOT

expect = pytest.importorskip("playwright.sync_api").expect

CELL = "import oclnb\nbench = oclnb.Workbench('cpu', system=oclnb.water(300))\nbench"
LJ = re.compile(rf"LJ \(SR\).*{oclnb.reference(oclnb.water(300)).lj:,.2f}")


@pytest.fixture(scope="module")
def notebook(lab_server):
    cells = [CELL, "print(bench.nonbonded.calculator().request.defines)"]
    yield lab_server.open(cells, size=(1024, 768))
    lab_server.close_notebooks()


@pytest.fixture
def bench(notebook):
    return notebook.panels.first


def press(area, name):
    click(area.get_by_role("button", name=name, exact=True))


def run(bench, outcome):
    press(bench, "Run")
    expect(bench.locator(".oclnb-nonbonded .oclnb-title")).to_contain_text(outcome)


def test_ticking_diagnostics_and_changing_a_define(notebook, bench):
    need_dry_run()
    bench.get_by_label("Intel diagnostics").check()
    expect(bench).to_contain_text("from Intel's driver")
    run(bench, "matches the reference")
    expect(bench).to_contain_text(LJ)
    expect(bench.locator(".oclnb-plot img")).to_be_visible()
    expect(bench.locator("tr", has_text="reading forces copied 10.8 kB")).to_contain_text("driver")
    assert legibility_faults(notebook.output(0)) == []
    table = bench.locator(".oclnb-report .widget-html-content")
    assert table.evaluate("e => e.scrollWidth <= e.clientWidth"), "a column is cut off"

    bench.get_by_label("Intel diagnostics").uncheck()
    expect(bench).to_contain_text("estimates only")
    bench.locator(".oclnb-define", has_text="CLUSTER").get_by_role("combobox").select_option("4")
    expect(bench).to_contain_text("Stale: defines changed")
    run(bench, "matches the reference")
    notebook.run(1)
    expect(notebook.output(1)).to_contain_text("'CLUSTER': 4")


def test_breaking_and_mending_a_build(bench):
    type_at_end(bench, "oops")
    run(bench, "failed")
    expect(bench.locator(".oclnb-nonbonded")).to_contain_text("cpu_clusters.cl:")
    expect(bench).not_to_contain_text("LJ (SR)")
    press(bench, "Reset")
    bench.page.keyboard.press("Shift+Enter")
    expect(bench.locator(".oclnb-nonbonded .oclnb-title")).to_contain_text("matches the reference")
    press(bench, "Discard")


def test_running_a_sweep(bench):
    press(bench, "Sweep")
    sweep = bench.locator(".oclnb-panel", has_text="Only where")
    sweep.get_by_label("CLUSTER").fill("4, 8")
    press(sweep, "Start")
    expect(sweep.locator("tbody tr")).to_have_count(2)
    expect(sweep.get_by_role("button", name="Start")).to_be_enabled()
    expect(sweep.locator("img")).to_be_visible()
    press(bench, "Energies")
    expect(sweep).to_be_hidden()


def test_uploading_files(notebook, bench):
    bench.get_by_label("System").select_option(label="Your files…")
    with notebook.page.expect_file_chooser() as chooser:
        bench.locator(".widget-upload").click()
    chooser.value.set_files([ROOT / f"tests/formats/data/brine.{end}" for end in ("gro", "top")])
    expect(bench).to_contain_text("7 atoms, box 2.4 × 2.5 × 2.6 nm")


def test_the_app_runs_in_voila(voila):
    bench = voila.open([CELL], theme="dark", size=(1024, 768)).panels.first
    run(bench, "matches the reference")
    expect(bench).to_contain_text(LJ)
    expect(bench.locator("tr", has_text="reading forces").first).to_be_visible()
    assert legibility_faults(bench.page.locator("body")) == []
