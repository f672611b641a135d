"""No result outlives what it was made from, and no choice is lost, in JupyterLab and Voilà.

All panels share one page, and each test goes on from where the one before it stopped. Voilà cannot
run a cell again, so there the page is reloaded instead.
"""

import re
import shutil
import sys

import pytest

import oclnb
from tests.support import native
from tests.support.browser import LabView, click, replace_in, type_at_end
from tests.support.needs import need_dry_run
from tests.support.processes import ROOT
from tests.support.trajectories import breathing

expect = pytest.importorskip("playwright.sync_api").expect

CELLS = {
    "imports": "import oclnb, ipywidgets\nfrom tests.support import workloads, kernels\n"
    "rt, workload = oclnb.Runtime(), workloads.twice()",
    "context": "context = oclnb.ContextPanel('cpu', False)\ncontext",
    "hints": "oclnb.HintPanel(context)",
    "editor": "editor = oclnb.KernelPanel(rt, workload)\neditor",
    "run": "oclnb.RunPanel(rt, workload, editor)",
    "profile": "oclnb.ProfilePanel(rt, workload, editor)",
    # A button stands for a later cell, which Voilà does not have.
    "program": "ask, answer = ipywidgets.Button(description='Ask'), ipywidgets.Label()\n"
    "ask.on_click(lambda _: setattr(answer, 'value', str(editor.program.kernel_names)))\n"
    "ipywidgets.HBox([ask, answer])",
    "endless": "space = {'FAULT': [workloads.RIGHT, workloads.ENDLESS]}\n"
    "sweep = oclnb.SweepPanel(rt, workload, space, time_limit=600)\n"
    "sweeps = [*globals().get('sweeps', []), sweep]\nsweep",
    "sweeps": "print([each.running for each in sweeps])",
    "rerun": "oclnb.RerunPanel(rt, 'state/md.xtc', system=oclnb.load_system(*(\n"
    "    f'state/brine.{kind}' for kind in ('gro', 'top'))))",
    "dynamics": "oclnb.DynamicsPanel(context, oclnb.argon(200))",
    "capture": "oclnb.HintPanel(oclnb.diagnose_program(['sh', 'state/program.sh'], device='cpu'))",
    "workbench": "oclnb.Workbench(rt, system=oclnb.argon(200))",
}
DATA = ROOT / "tests/formats/data"


class Page:
    def __init__(self, site, view):
        self.folder, self.view = site.folder / "state", view
        self.is_lab = isinstance(view, LabView)

    def __getitem__(self, name):
        outputs = self.view.page.locator(".jp-Cell")
        return outputs.nth(list(CELLS).index(name)).locator(".jp-OutputArea").first

    def run_again(self, name):
        """Waits for the new panel, since the old one looks the same."""
        self[name].locator(".oclnb-panel").first.evaluate("panel => panel.dataset.old = 'yes'")
        self.view.run(list(CELLS).index(name))
        expect(self[name].locator(".oclnb-panel:not([data-old])").first).to_be_visible()


@pytest.fixture(scope="module", params=["lab_server", "voila_server"])
def page(request, compiled_subject):
    if sys.platform != "linux":
        pytest.skip("capturing needs Linux")
    site = request.getfixturevalue(request.param)
    folder = shutil.copytree(DATA, site.folder / "state")
    with pytest.MonkeyPatch.context() as patch:
        native.enter_project(folder, patch)
    (folder / "program.sh").write_text(
        f"echo run >> state/runs\ncd state; exec {compiled_subject}\n"
    )
    breathing(oclnb.load_system(folder / "brine.gro", folder / "brine.top"), folder / "md.xtc", 3)
    yield Page(site, site.open(list(CELLS.values())))
    site.close_notebooks()


def press(area, name):
    click(area.get_by_role("button", name=name, exact=True))


def status(area):
    return area.locator(".oclnb-title:visible").first


def retype(box, text):
    """The box keeps the focus, so its value is sent by whatever is pressed next."""
    click(box)
    box.page.keyboard.press("Control+a")
    box.page.keyboard.type(text)


def test_tools_run_the_editor_on_show_and_reset_leaves_no_error_beside_a_build(page):
    if page.is_lab:
        page.run_again("editor")
    expect(status(page["editor"])).to_contain_text("built 1 kernel")
    replace_in(page["editor"], "2 * x[i]", "oops")
    for name, button in (("run", "Run"), ("profile", "Profile")):
        press(page[name], button)
        expect(status(page[name])).to_contain_text("failed")
        expect(page[name]).to_contain_text("undeclared identifier 'oops'")
    press(page["editor"], "Reset")
    expect(status(page["editor"])).to_contain_text("built 1 kernel")
    for name in ("run", "profile"):
        expect(status(page[name])).to_contain_text("Stale: source changed")
        expect(page[name]).not_to_contain_text("oops")


def test_the_program_is_that_of_the_typed_text(page):
    type_at_end(page["editor"], "\n__kernel void typed() {}")
    press(page["program"], "Ask")
    expect(page["program"]).to_contain_text("'typed'")


def test_a_run_outlasts_a_change_of_device_and_hints_follow_the_context_on_show(page):
    need_dry_run()
    dynamics = page["dynamics"]
    press(dynamics, "Start")
    expect(dynamics).to_contain_text("ns/day")
    if page.is_lab:
        page.run_again("context")
    press(page["context"], "Get hints on a dry run")
    expect(status(page["hints"])).to_contain_text("from Intel's driver")
    expect(status(dynamics)).to_contain_text("cannot run")
    press(dynamics, "Save")
    expect(dynamics.get_by_role("link", name=re.compile(r"Download run.*\.trr"))).to_be_visible()
    press(page["context"], "Back to a real device")
    expect(status(dynamics)).to_contain_text("paused")


def test_a_saved_file_is_no_longer_offered_after_another_run(page):
    panel = page["rerun"]
    press(panel, "Run")
    expect(status(panel)).to_contain_text("3 frames")
    press(panel, "Save CSV")
    expect(panel).to_contain_text("Saved")
    press(panel, "Run")
    expect(panel).not_to_contain_text("Saved")


def test_a_double_click_on_capture_runs_the_program_once(page):
    (page.folder / "runs").write_text("")
    page["capture"].get_by_role("button", name="Capture").dblclick()
    expect(page["capture"]).to_contain_text("Download scale")
    page["capture"].get_by_label("Show").select_option("bad")  # Heard only after both clicks.
    expect(page["capture"]).to_contain_text("pass the filter")
    expect(status(page["capture"])).to_contain_text("recording")
    assert (page.folder / "runs").read_text() == "run\n"


def test_a_sweep_ends_with_its_cell(page):
    panel = page["endless"]
    press(panel, "Start")
    expect(status(panel)).to_contain_text(re.compile(r"1 of 2 done.*… \d+ s"))
    if page.is_lab:
        page.run_again("endless")
        page.view.run(list(CELLS).index("sweeps"))
        expect(page["sweeps"]).to_have_text("[False, False]")
    else:
        press(panel, "Stop")
        expect(panel.get_by_role("button", name="Resume")).to_be_enabled()


def test_a_stopped_sweep_goes_on_after_a_look_at_another_kernel(page):
    bench = page["workbench"]
    press(bench, "More settings")
    press(bench, "Sweep")
    sweep = bench.locator(".oclnb-panel .oclnb-panel", has_text="Only where")
    retype(sweep.get_by_label("CLUSTER"), "8, 4")
    retype(sweep.get_by_label("Budget"), "1")
    press(sweep, "Start")
    expect(sweep.get_by_role("button", name="Resume")).to_be_enabled()
    first = sweep.locator("tbody tr").inner_text()

    kernel = bench.get_by_label("Kernel", exact=True)
    kernel.select_option("all-pairs")
    expect(status(sweep)).to_contain_text("Stale: kernel changed")
    expect(sweep.get_by_label("CLUSTER")).to_have_count(0)
    kernel.select_option("cpu-clusters")
    expect(sweep.get_by_label("CLUSTER")).to_have_value("8, 4")
    retype(sweep.get_by_label("Budget"), "0")
    press(sweep, "Resume")
    expect(sweep.locator("tbody tr")).to_have_count(2)
    assert re.search(r"[\d.]+ ms", first)[0] in sweep.locator("tbody").inner_text()
    press(bench, "Energies")


def test_nothing_matches_the_reference_over_a_mistyped_path_or_formula(page):
    bench = page["workbench"]
    results, names = bench.locator(".oclnb-nonbonded"), bench.get_by_label("or name them")
    bench.get_by_label("System").select_option(label="Your files…")
    retype(names, "state/brine.gro state/brine.top")
    press(results, "Run")
    expect(status(results)).to_contain_text("matches the reference")

    retype(names, "state/brine.gro state/brime.top")
    for _ in range(2):
        press(results, "Run")
        bench.page.wait_for_timeout(500)  # Longer than any click.
    expect(results).to_contain_text("brime.top: there is no such file")
    expect(status(results)).to_contain_text("Stale")
    retype(names, "state/brine.gro state/brine.top\n")
    expect(status(results)).to_contain_text("matches the reference")

    bench.locator("select", has_text="Your formula").select_option(label="Your formula…")
    retype(bench.get_by_label("V(r) ="), "a * exp(-r\n")
    expect(results).to_contain_text("brackets")
    expect(status(results)).to_contain_text("Stale")
    retype(bench.get_by_label("V(r) ="), "a * exp(-r)\n")
    expect(results).not_to_contain_text("brackets")


def test_choices_come_back_after_a_rerun_or_a_reload_and_can_be_undone(page):
    editor, bench = page["editor"], page["workbench"]
    retype(editor.get_by_label("Add a define"), "WASTE=7\n")
    click(editor.get_by_label("Fast math"))
    expect(editor).to_contain_text("-cl-fast-relaxed-math")
    if page.is_lab:
        page.run_again("editor")
        page.run_again("workbench")
    else:
        page.view.reload()
    expect(editor).to_contain_text(re.compile("-DWASTE=7.*-cl-fast-relaxed-math"))
    expect(editor.get_by_label("Fast math")).to_be_checked()
    expect(bench.get_by_label("V(r) =")).to_have_value("a * exp(-r)")
    expect(bench.get_by_role("button", name="brine.top ×")).to_be_visible()
    expect(bench).to_contain_text("7 atoms")

    expect(editor).to_contain_text("As you left it")
    press(editor, "Undo")
    expect(editor).not_to_contain_text("-DWASTE=7")
    expect(editor.get_by_label("Fast math")).not_to_be_checked()
