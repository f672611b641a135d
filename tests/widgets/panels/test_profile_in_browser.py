"""The profile panel, used by hand."""

from playwright.sync_api import expect

from tests.support.browser import click, legibility_faults

CELL = """
import oclnb
from tests.support.examples import transpose
oclnb.ProfilePanel(oclnb.Runtime(), transpose(TILE=32, PADDING=0))
"""


def test_a_conflict_is_found_looked_at_and_mended(lab):
    notebook = lab.open([CELL])
    panel = notebook.panels.first
    profile = panel.get_by_role("button", name="Profile")
    click(profile)
    expect(panel).to_contain_text("line 23: reading tile takes 32 turns where 1 would do")
    expect(panel).to_contain_text("At line 23")
    expect(panel.locator(".oclnb-cost", has_text="70%")).to_be_visible()
    picture = panel.locator("img").first
    before = picture.get_attribute("src")

    click(panel.locator(".cm-line", has_text="tile[y][x] = a["))
    expect(panel).to_contain_text("At line 20")
    expect(picture).not_to_have_attribute("src", before)
    click(panel.locator(".cm-line", has_text="// The turn happens"))
    expect(panel).to_contain_text("Nothing was counted at line 14")
    click(panel.get_by_role("button", name="Show"))
    expect(panel).to_contain_text("At line 23")
    assert legibility_faults(notebook.page) == []

    click(panel.locator(".oclnb-code input[type=number]"))
    notebook.page.keyboard.press("Control+a")
    notebook.page.keyboard.type("1")
    click(profile)
    expect(panel).to_contain_text("Nothing stands out.")
    expect(panel).to_contain_text("Mended: line 23")
    notebook.check()
