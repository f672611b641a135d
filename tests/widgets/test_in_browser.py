"""All panels in one notebook, in JupyterLab at a projector's size."""

import re

import pytest

from tests.support.browser import THEMES, legibility_faults
from tests.support.needs import need_dry_run
from tests.support.panels import PANELS, SET_UP

_SCRATCH = """\
from ipywidgets import HTML
from oclnb.widgets import Panel
faint = Panel("Faint")
faint.arrange([HTML('<span style="color:#ccc">whisper</span>')])
faint"""
_CHOOSER = "chooser = oclnb.ContextPanel()\nchooser"
_STATE = "print(chooser.runtime, chooser.runtime.levels)"
FAINT, CHOOSER, STATE, INSPECTOR, FIRST_PANEL = range(1, 6)


@pytest.fixture(scope="module")
def notebook(lab_server):
    cells = [SET_UP, _SCRATCH, _CHOOSER, _STATE, "oclnb.DevicePanel()"]
    yield lab_server.open([*cells, *(case.cell for case in PANELS)], size=(1024, 768))
    lab_server.close_notebooks()


@pytest.fixture(scope="module", params=THEMES)
def themed(request, notebook):
    notebook.set_theme(request.param)
    return notebook


@pytest.mark.parametrize("number", range(len(PANELS)), ids=[case.name for case in PANELS])
def test_text_is_legible(themed, number):
    assert legibility_faults(themed.output(FIRST_PANEL + number)) == []


def test_faint_text_is_caught(notebook):
    notebook.set_theme("light")
    assert legibility_faults(notebook.output(FAINT)) == ["contrast 1.6: whisper"]


def test_choosing_a_device_and_ticking_diagnostics(notebook):
    from playwright.sync_api import expect

    need_dry_run()
    panel = notebook.output(CHOOSER)
    panel.get_by_role("combobox").select_option(label="Intel dry run (Tiger Lake, integrated)")
    expect(panel).to_contain_text("no GPU behind it")
    panel.get_by_label("Intel diagnostics").check()
    expect(panel).to_contain_text("driver hints on")
    panel.get_by_label("good").uncheck()
    panel.get_by_role("button", name="As Python").click()
    expect(panel).to_contain_text("levels=['bad', 'neutral']")
    notebook.page.context.grant_permissions(["clipboard-read"])
    panel.get_by_role("button", name="Copy").click()
    copied = notebook.page.evaluate("navigator.clipboard.readText()")
    assert copied.startswith("import oclnb\n") and "levels=['bad', 'neutral']" in copied
    assert legibility_faults(panel) == []

    notebook.run(STATE)
    expect(notebook.output(STATE)).to_contain_text("diagnostics on> ('bad', 'neutral')")


def test_searching_the_inspector(notebook):
    from playwright.sync_api import expect

    panel = notebook.output(INSPECTOR)
    panel.get_by_label("Search").fill("largest single buffer")
    expect(panel.locator("tbody tr")).to_have_text([re.compile("CL_DEVICE_MAX_MEM_ALLOC_SIZE")])
