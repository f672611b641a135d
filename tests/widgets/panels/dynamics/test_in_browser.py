import re

from tests.support.browser import click, legibility_faults
from tests.support.waiting import wait_until

_PANEL = """\
import threading, time, oclnb
rt = oclnb.Runtime()
panel = oclnb.DynamicsPanel(rt, oclnb.argon(200))
panel"""
_WATCH = """\
before = panel.history[-1].step
while panel.running and panel.history[-1].step < before + 400:
    time.sleep(0.05)
print("running:", panel.running)"""
_THREADS = """\
before = [thread for thread in threading.enumerate() if thread.name == "oclnb panel"]
[thread.join(10) for thread in before]
print("threads:", sum(thread.is_alive() for thread in before))"""
PANEL, WATCH, THREADS = range(3)


def test_starting_and_stopping_while_other_cells_run(lab):
    from playwright.sync_api import expect

    cells = [_PANEL, _WATCH, _THREADS]
    notebook = lab.open(cells, run=False, size=(1024, 768))
    notebook.run(PANEL)
    panel = notebook.output(PANEL)
    picture, status = panel.locator(".oclnb-panel img:visible"), panel.locator(".oclnb-title")
    expect(picture).to_be_visible()
    stage = panel.locator(".oclnb-stage[data-frames]")
    expect(stage).to_be_visible()
    size = panel.bounding_box()["height"], picture.bounding_box()["width"]

    panel.get_by_role("button", name="Start").click()
    expect(status).to_contain_text("running")
    shown = picture.get_attribute("src")
    notebook.run(WATCH)
    expect(notebook.output(WATCH)).to_have_text("running: True")
    expect(picture).not_to_have_attribute("src", shown)
    expect(panel).to_contain_text("ns/day")
    assert (panel.bounding_box()["height"], picture.bounding_box()["width"]) == size
    assert legibility_faults(panel) == []

    panel.get_by_role("button", name="Pause").click()
    expect(status).to_contain_text("paused")
    frames = int(stage.get_attribute("data-frames"))
    assert frames > 2
    clock = panel.locator(".oclnb-film .widget-label", has_text="ps")
    end = clock.inner_text()
    click(panel.locator(".widget-play button").first)  # Replays from the start.
    wait_until(lambda: clock.inner_text() != end)
    wait_until(lambda: clock.inner_text() == end)
    assert int(stage.get_attribute("data-frames")) > frames + 2
    notebook.run(THREADS)
    expect(notebook.output(THREADS)).to_have_text("threads: 0")

    for name in ("run.trr", "run-2.trr"):
        click(panel.get_by_role("button", name="Save"))
        expect(panel.get_by_role("link", name=f"Download {name}")).to_be_visible()
    assert {file.name for file in lab.folder.glob("run*.gro")} == {"run.gro", "run-2.gro"}

    panel.get_by_role("button", name="Start").click()
    expect(status).to_contain_text("running")
    notebook.run(PANEL)
    expect(status).to_contain_text("ready")
    notebook.run(THREADS)
    expect(notebook.output(THREADS)).to_have_text("threads: 0")


def test_pme_and_the_temperature_in_voila(voila):
    from playwright.sync_api import expect

    arguments = "oclnb.Runtime(), oclnb.water(200), oclnb.Settings(coulombtype='pme', cutoff=0.8)"
    panel = voila.open([f"import oclnb\noclnb.DynamicsPanel({arguments})"]).panels.first
    status = panel.locator(".oclnb-title")
    click(panel.get_by_role("button", name="Start"))
    expect(panel).to_contain_text("ns/day")

    click(panel.locator(".widget-readout").first)
    panel.page.keyboard.press("Control+a")
    panel.page.keyboard.type("350\n")
    clock = panel.get_by_text("Step", exact=True).locator("..")
    for _ in range(2):  # The first report may have been under way.
        expect(clock).not_to_have_text(clock.text_content())
    click(panel.get_by_role("button", name="Pause"))
    expect(status).to_contain_text("paused")
    click(panel.get_by_role("button", name="Save"))
    expect(panel.get_by_role("link", name="Download run.trr")).to_be_visible()
    click(panel.get_by_role("button", name="As Python"))
    expect(panel).to_contain_text(re.compile(r"ewald.*=300.*adjust\(temperature=350", re.DOTALL))
