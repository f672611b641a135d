import shutil

import oclnb
from tests.support.browser import click, legibility_faults
from tests.support.trajectories import breathing
from tests.widgets.panels.test_rerun import BRINE


def test_typing_the_files_running_and_changing_the_view(lab):
    from playwright.sync_api import expect

    folder = shutil.copytree(BRINE, lab.folder / "brine")
    breathing(oclnb.load_system(folder / "conf.gro", folder / "topol.top"), folder / "md.xtc", 20)
    notebook = lab.open(["import oclnb\noclnb.RerunPanel(oclnb.Runtime())"])
    panel = notebook.output(0)
    status, picture = panel.locator(".oclnb-title"), panel.locator("img")
    for label, text in {
        "Trajectory": "brine/md.xtc",
        "Files": "brine/conf.gro brine/topol.top brine/md.mdp",
        "Groups": "NA, SOL",
        "Residue map of": "Ion",
        "Each residue with": "NA",
    }.items():
        panel.get_by_label(label).press_sequentially(text)
    click(panel.get_by_role("button", name="Run"))
    expect(status).to_contain_text("20 frames")
    expect(picture).to_be_visible()
    assert legibility_faults(panel) == []

    shown = picture.get_attribute("src")
    click(panel.get_by_role("option", name="LJ-SR:NA-SOL"))
    expect(picture).not_to_have_attribute("src", shown)
    panel.get_by_label("Show").select_option("Residue map")
    expect(panel).to_contain_text("Strongest pairs")
    panel.get_by_label("Show").select_option("By residue")
    expect(panel).to_contain_text("Strongest with NA")
    click(panel.get_by_role("button", name="Save CSV"))
    expect(panel.get_by_role("link", name="Download md-energies.csv")).to_be_visible()
    panel.get_by_label("Groups").press_sequentially(", CL")
    expect(status).to_contain_text("Stale: settings changed")
