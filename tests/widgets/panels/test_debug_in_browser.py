import pytest

from tests.support.browser import click, legibility_faults, replace_in

expect = pytest.importorskip("playwright.sync_api").expect

CELLS = [
    "import oclnb\nfrom tests.support.debugging import summing\n"
    "rt, workload = oclnb.Runtime(), summing()\neditor = oclnb.KernelPanel(rt, workload)\neditor",
    "oclnb.DebugPanel(rt, workload, editor)",
    "long = summing(('tile[8];', 'tile[8], far[1000]; far[999] = get_local_id(0);'))\n"
    "panel = oclnb.DebugPanel(rt, long)\npanel.run_to('race')\npanel",
]


def test_stepping_and_then_finding_a_race_that_is_typed_in(lab):
    notebook = lab.open(CELLS)
    editor, panel = notebook.output(0), notebook.output(1)

    def press(name):
        click(panel.get_by_role("button", name=name).first)

    press("Debug")
    expect(panel.locator(".oclnb-step")).to_contain_text("sum:6")
    for _ in range(2):
        press("Forward")
    expect(panel.locator(".oclnb-step")).to_contain_text("In doubled, called from sum:7")

    replace_in(editor, "me + half_way", "me + 1")
    expect(panel.locator(".oclnb-title").first).to_contain_text("Stale")
    press("Run to the first")
    expect(panel.locator(".sides")).to_contain_text("tile[me] += tile[me + 1];")
    expect(editor.locator(".cm-editor")).to_contain_text("data race in local memory")
    click(panel.locator("[data-pick='element tile 28 4']"))
    expect(panel.locator(".oclnb-step")).to_contain_text("Work-item 7 of this group wrote it on")
    assert not legibility_faults(panel)
    click(panel.get_by_text("Go there"))
    expect(panel.locator(".oclnb-step")).to_contain_text("sum:7: 8 of 8")

    # The end of a long array is at fault, and is in sight along with the words about it.
    notebook.output(2).locator(".oclnb-step").evaluate("step => step.scrollIntoView()")
    expect(notebook.output(2).locator("td.fault")).to_be_in_viewport(ratio=0.9)
    expect(notebook.output(2).locator(".sides")).to_be_in_viewport()
