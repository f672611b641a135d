"""The workbench by mouse and keyboard, in JupyterLab and Voilà, in a window of 1280 by 720 pixels.

The tests share one page, and each goes on from where the one before it stopped.
"""

import ast
import json
import re

import pytest

import oclnb
from tests.support.browser import (
    LabView,
    click,
    layout_faults,
    overlapping_texts,
    replace_in,
    type_at_end,
)
from tests.support.needs import need_dry_run
from tests.support.processes import ROOT

expect = pytest.importorskip("playwright.sync_api").expect

CELL = """import oclnb, tests.support.timings as made_up
made_up.sweeps_taking("CLUSTER", {4: (1, 2, 3), 8: (7, 8, 9)}).start()
bench = oclnb.Workbench('cpu'); bench"""
LJ = re.compile(rf"LJ \(SR\).*{oclnb.reference(oclnb.water(300)).lj:,.2f}")
DATA = ROOT / "tests/formats/data"


@pytest.fixture(scope="module", params=["lab_server", "voila_server"])
def site(request):
    server = request.getfixturevalue(request.param)
    yield server
    server.close_notebooks()


@pytest.fixture(scope="module")
def notebook(site):
    return site.open([CELL], size=(1280, 720))


@pytest.fixture
def bench(notebook):
    return notebook.panels.first


def button(area, name):
    return area.get_by_role("button", name=name, exact=True)


def title(bench, panel):
    return bench.locator(f".oclnb-{panel} .oclnb-title")


def hint(bench, text):
    return bench.locator(".oclnb-hint", has_text=text).first


def retype(box, text):
    """The box keeps the focus, so its value is sent by whatever is pressed next."""
    click(box)
    box.page.keyboard.press("Control+a")
    box.page.keyboard.type(text)


def run(bench, outcome="matches the reference"):
    """The outcome must not be on show already."""
    click(button(bench, "Run"))
    expect(title(bench, "nonbonded")).to_contain_text(outcome)


def unfold(bench):
    if "oclnb-folded" in bench.get_attribute("class"):
        click(button(bench, "More settings"))
    expect(bench.get_by_label("Transfers")).to_be_visible()


def exported(panel, words):
    """The cell that "As Python" shows, which must define every name that it uses."""
    toggle, listing = button(panel, "As Python"), panel.locator(".oclnb-python", has_text=words)
    click(toggle)
    cell = listing.locator("pre").inner_text()
    click(toggle)
    expect(listing).to_have_count(0)
    names = [node for node in ast.walk(ast.parse(cell)) if isinstance(node, ast.Name)]
    assigned = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    assert {name.id for name in names} <= assigned | {"oclnb", "print"}
    return cell


def test_one_click_after_typing_fills_one_screen(notebook, bench):
    need_dry_run()
    expect(bench.locator(".cm-line", has_text="const real repulsion")).to_be_in_viewport()
    expect(bench.get_by_label("Transfers")).to_be_hidden()
    assert bench.locator(":is(input, select):visible").count() <= 10
    click(bench.get_by_label("Intel diagnostics"))
    expect(title(bench, "hints")).to_contain_text("from Intel's driver")
    retype(bench.get_by_label("Molecules"), "300")
    click(button(bench, "Run"))
    expect(title(bench, "nonbonded")).to_contain_text(re.compile(r"Running: [a-z ]+… \d+ s"))
    expect(title(bench, "nonbonded")).to_contain_text("matches the reference")
    expect(bench).to_contain_text(LJ)
    copy = hint(bench, "reading forces copied 10.8 kB")
    expect(copy).to_contain_text("driver")
    table, editor = bench.locator(".oclnb-report table").first, bench.locator(".cm-editor")
    for part in (bench.get_by_label("Device"), button(bench, "Run"), table, editor, copy):
        expect(part).to_be_in_viewport(ratio=0.99)
    assert editor.bounding_box()["x"] + editor.bounding_box()["width"] < table.bounding_box()["x"]
    headings = bench.locator(".oclnb-hint-section > summary > b")
    expect(headings).to_have_text([re.compile(x) for x in ("each step", "Compiler", "Set-up")])
    assert layout_faults(bench) == []


def test_each_plot_is_a_click_away(bench):
    plot, shown = bench.locator(".oclnb-plot > img"), set()
    expect(bench.get_by_text("Plots:")).to_be_visible()
    for name in ("Terms", "Times", "Copies"):
        before = plot.get_attribute("src")
        click(button(bench, name))
        expect(plot).not_to_have_attribute("src", before)
        expect(plot).to_be_in_viewport(ratio=0.9)
        shown.add(plot.get_attribute("height"))
    assert len(shown) > 1 and overlapping_texts(bench) == []
    click(button(bench, "Numbers"))
    expect(hint(bench, "reading forces")).to_be_in_viewport()


def test_the_trace_has_times_and_downloads(bench):
    place = button(bench, "More settings").bounding_box()
    unfold(bench)
    assert button(bench, "More settings").bounding_box() == place
    click(button(bench, "Save for Perfetto"))
    with bench.page.expect_download() as download:
        click(bench.get_by_role("link", name="Download timeline.json"))
    events = json.loads(download.value.path().read_text())["traceEvents"]
    assert any(event.get("dur", 0) > 0 for event in events)


def test_a_potentials_curve_and_sliders_are_in_sight_together(bench):
    menu, plot = bench.locator("select:has(option:text-is('Morse'))"), ".oclnb-plot > img"
    menu.select_option("Morse")
    expect(bench.locator(".oclnb-sliders .widget-slider")).to_have_count(3)
    expect(bench.locator(".oclnb-switcher select")).to_have_value("V(r)")
    bench.evaluate("card => card.scrollIntoView()")
    for part in (menu, bench.locator(".oclnb-sliders"), bench.locator(plot)):
        expect(part).to_be_in_viewport(ratio=0.98)
    assert layout_faults(bench) == []
    menu.select_option("Lennard-Jones")
    click(button(bench, "Numbers"))


def test_hints_dim_with_a_change_and_a_double_click_is_one_run(bench):
    bench.get_by_label("Transfers").select_option("aligned")
    expect(title(bench, "hints")).to_contain_text("Stale: transfers changed")
    button(bench, "Run").dblclick()
    expect(title(bench, "nonbonded")).to_contain_text("matches the reference")
    expect(bench.locator(".oclnb-hint-section").first).not_to_contain_text("copied")
    expect(bench).not_to_contain_text("still at work")


def test_a_refused_value_is_not_run_over(bench):
    place = button(bench, "Run").bounding_box()
    retype(bench.get_by_label("Molecules"), "0")
    click(button(bench, "Run"))
    expect(bench.get_by_label("Molecules")).to_have_value("300")
    click(button(bench, "As Python"))  # Its answer shows that the click on Run has been heard.
    expect(bench).to_contain_text("oclnb.water(300)")
    expect(bench).to_contain_text("“Molecules” must be between")
    click(button(bench, "As Python"))
    expect(bench).not_to_contain_text("oclnb.water(300)")
    assert button(bench, "Run").bounding_box()["x"] == place["x"]


def test_breaking_and_mending_a_build(bench):
    click(bench.get_by_label("Intel diagnostics"))
    expect(title(bench, "hints")).to_contain_text("estimates")
    bench.locator(".oclnb-kernel .oclnb-files select").select_option(label="cpu_clusters.cl")
    expect(bench.locator(".cm-line", has_text="const real repulsion")).to_have_count(0)
    type_at_end(bench, "oops")
    run(bench, "failed")
    expect(bench.locator(".oclnb-nonbonded")).to_contain_text("cpu_clusters.cl:")
    expect(bench).not_to_contain_text("LJ (SR)")
    type_at_end(bench, "")
    for _ in "oops":
        bench.page.keyboard.press("Backspace")
    bench.page.keyboard.press("Shift+Enter")
    expect(title(bench, "nonbonded")).to_contain_text("matches the reference")


def test_a_sweep_is_of_the_system_and_the_kernel_that_are_chosen(bench):
    click(button(bench, "Sweep"))
    sweep = bench.locator(".oclnb-panel", has_text="Only where")
    retype(bench.get_by_label("Molecules"), "100")
    click(button(sweep, "Start"))
    expect(sweep).to_contain_text("more than half the box")
    retype(bench.get_by_label("Molecules"), "300")
    retype(sweep.get_by_label("CLUSTER"), "4, 8")
    click(button(sweep, "Start"))
    expect(sweep).to_contain_text("900 atoms")
    expect(sweep.locator("tbody tr")).to_have_count(2)
    expect(bench).to_contain_text("from the best variant, CLUSTER=4")
    expect(button(sweep, "Start")).to_be_enabled()
    assert layout_faults(bench) == []
    assert "oclnb.water(300)" in exported(bench, "Sweep(")
    bench.get_by_label("Kernel", exact=True).select_option("all-pairs")
    expect(sweep).to_contain_text("Stale")
    click(button(sweep, "Use the best defines"))
    expect(sweep).to_contain_text("This sweep was of cpu_clusters.cl")


def test_a_verdict_goes_when_a_is_replaced(bench):
    click(button(bench, "A/B"))
    click(button(bench, "Compare with A"))
    expect(bench).to_contain_text("A and B are the same build")
    expect(button(bench, "Keep as A")).to_be_enabled()
    assert layout_faults(bench) == []
    assert "oclnb.water(300)" in exported(bench, "all-pairs")
    type_at_end(bench, "// B")
    click(button(bench, "Keep as A"))
    expect(bench).to_contain_text("A is the same as B: all_pairs.cl (edited)")
    expect(bench.locator("th:visible", has_text="Median")).to_have_count(0)
    click(button(bench, "Energies"))


def test_a_clean_memory_check_leaves_a_wrong_result_wrong(bench):
    unfold(bench)
    bench.get_by_label("Kernel", exact=True).select_option("all-pairs")
    expect(title(bench, "kernel")).to_contain_text("all_pairs.cl")
    replace_in(bench, "vstore3(force", "vstore3(-force")
    run(bench, "wrong: flipped sign")
    click(button(bench, "Check memory"))
    expect(title(bench, "nonbonded")).to_contain_text("wrong: flipped sign; no memory faults")
    click(button(bench, "Reset"))


def test_a_large_upload_arrives_and_a_refused_mdp_can_be_removed(site, bench, tmp_path):
    padded, bad = tmp_path / "brine.top", tmp_path / "bad.mdp"
    padded.write_text((DATA / "brine.top").read_text() + f"; {'-' * 997}\n" * 12_000)
    bad.write_text("coulombtype = user\n")
    bench.get_by_label("System").select_option(label="Your files…")
    with bench.page.expect_file_chooser() as chooser:
        click(button(bench, "Upload"))
    chooser.value.set_files([DATA / "brine.gro", padded, bad])
    expect(bench.locator(".oclnb-nonbonded")).to_contain_text("bad.mdp:1")
    click(button(bench, "bad.mdp ×"))
    expect(bench).to_contain_text("7 atoms, box 2.4 × 2.5 × 2.6 nm")
    (saved,) = site.folder.glob("uploads-*/brine.top")
    assert saved.read_bytes() == padded.read_bytes()


def test_enter_reads_a_changed_mdp_again(bench, tmp_path):
    mdp, names = tmp_path / "md.mdp", bench.get_by_label("or name them")
    retype(names, str(mdp))
    for cutoff in ("0.9", "0.75"):
        mdp.write_text(f"rcoulomb = {cutoff}\nrvdw = {cutoff}\n")
        bench.page.keyboard.press("Enter")
        expect(bench.get_by_label("Cut-off")).to_have_value(cutoff)


def test_a_new_topology_keeps_the_typed_cutoff(bench, tmp_path):
    renamed = tmp_path / "other.top"
    renamed.write_bytes((DATA / "brine.top").read_bytes())
    retype(bench.get_by_label("Cut-off"), "0.7")
    with bench.page.expect_file_chooser() as chooser:
        click(button(bench, "Upload"))
    chooser.value.set_files([renamed])
    expect(button(bench, "other.top ×")).to_be_visible()
    expect(bench).to_contain_text("override the .mdp")
    expect(bench.get_by_label("Cut-off")).to_have_value("0.7")


def test_it_follows_the_theme_works_after_a_reload_and_tells_of_a_restart(notebook, bench):
    if not isinstance(notebook, LabView):
        notebook.page.reload()  # Voilà starts a new process, and the choices come back.
        run(bench)
        expect(bench).to_contain_text("7 atoms, on")
        return
    notebook.set_theme("dark")
    expect(bench).to_have_css("background-color", "rgb(26, 26, 26)")
    notebook.set_theme("light")
    notebook.reload()
    expect(hint(bench, "forces")).to_be_attached()
    run(bench)
    expect(bench).to_contain_text("7 atoms, on")
    notebook.restart_kernel()
    expect(bench).to_have_class(re.compile("jupyter-widgets-disconnected"))
    assert "has stopped" in bench.evaluate("e => getComputedStyle(e, '::before').content")
