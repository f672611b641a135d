import pytest

from tests.support.browser import click

expect = pytest.importorskip("playwright.sync_api").expect

LINKED = """\
import ipywidgets
from oclnb.widgets.editor import Editor, LineCost

text = "".join(f"int line{n};\\n" for n in range(1, 200))
costs = {3: LineCost("<b>80 %", 0.8, "4,096 loads")}
source = Editor(text, read_only=True, costs=costs, height="150px")
text = "".join(f"  v_mov_b32 v{n}, 0\\n" for n in range(1, 2000))
listing = Editor(text, language="assembly", read_only=True, height="150px")
source.observe(lambda change: setattr(listing, "highlighted", {change.new * 10}), "chosen_line")
far = ipywidgets.Button(description="Far")
far.on_click(lambda button: setattr(source, "chosen_line", 150))
ipywidgets.VBox([far, source, listing])
"""


def test_two_read_only_editors_are_linked_by_line(voila):
    page = voila.open([LINKED]).page
    source, listing = (page.locator(".oclnb-editor").nth(number) for number in (0, 1))
    highlighted = listing.locator(".oclnb-highlighted")
    cost = source.get_by_title("4,096 loads")
    expect(cost).to_have_text("<b>80 %")

    click(cost)
    expect(highlighted).to_have_text("v_mov_b32 v30, 0")
    expect(highlighted).to_be_in_viewport()
    page.keyboard.type("refused")
    page.keyboard.press("ArrowDown")
    expect(highlighted).to_have_text("v_mov_b32 v40, 0")
    expect(source).not_to_contain_text("refused")

    click(page.get_by_role("button", name="Far"))
    expect(highlighted).to_have_text("v_mov_b32 v1500, 0")
    expect(highlighted).to_be_in_viewport()
    expect(source.get_by_text("line150;")).to_be_in_viewport()
