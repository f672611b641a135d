"""What is typed is what Python gets, whatever marks the lines carry."""

import random

import pytest

from tests.support.browser import click
from tests.support.waiting import wait_until

expect = pytest.importorskip("playwright.sync_api").expect

PACE = 120  # ms between keys, so that Python's answers arrive among them
KERNEL = """\
// Scales a vector.
__kernel void scale(__global float *x) {
    int i = get_global_id(0)
    x[i] *= 2;
}
"""
TWINS = """\
import ipywidgets, pathlib
from oclnb.widgets.editor import Editor, LineCost, LineMessage

def editor(name, marked):
    one = Editor("int a;\\n\\n\\nint b;\\nint c;\\n\\nint d;", height="330px")
    def mark():
        lines = range(1, one.text.count("\\n") + 2) if marked else []
        one.messages = [LineMessage(n, "error", "no") for n in [*lines, *lines[::3]]]
        one.costs = {n: LineCost("1 %") for n in lines}
    mark()
    one.on_typing(lambda typing: mark())
    one.on_save(lambda: pathlib.Path(name).write_text(one.text + "saved"))
    return one

ipywidgets.VBox([editor("plain.txt", False), editor("marked.txt", True)])
"""
WITHOUT_NODE = """\
import pathlib, oclnb, time
from oclnb.widgets.frontend import bundled
bundled.STATIC = pathlib.Path("nowhere")
oclnb.KernelPanel(oclnb.Runtime(), "area.cl")
"""


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_typing_at_the_end_of_a_line_with_a_message_keeps_the_next_line(lab):
    file = lab.folder / "scale.cl"
    file.write_text(KERNEL)
    view = lab.open(["import oclnb\noclnb.KernelPanel(oclnb.Runtime(), 'scale.cl')"])
    panel, page = view.panels, view.page
    expect(panel.locator(".oclnb-pin-error").first).to_be_visible()

    click(panel.locator(".cm-line", has_text="get_global_id"))
    press(page, "End")
    page.keyboard.type("; // mine", delay=PACE)
    press(page, "Control+Home", "End", "Enter")
    page.keyboard.type("#ifndef N", delay=PACE)
    expect(panel.locator(".oclnb-pin-error")).to_contain_text("#endif")
    page.keyboard.type("UM\n#endif", delay=PACE)
    press(page, "Control+s")

    wait_until(lambda: "#endif" in file.read_text())
    mended = KERNEL.replace("(0)", "(0); // mine")
    assert file.read_text() == mended.replace("__kernel", "#ifndef NUM\n#endif\n__kernel")


@pytest.mark.slow
def test_marks_change_nothing_that_the_same_keys_write(lab):
    page = lab.open([TWINS], size=(1280, 1500)).page
    devtools = page.context.new_cdp_session(page)

    def compose(text):  # As with a dead key, or an input method
        caret = {"selectionStart": 1, "selectionEnd": 1}
        devtools.send("Input.imeSetComposition", {"text": "´", **caret})
        devtools.send("Input.insertText", {"text": text})

    # Up and Down go by pixels, so the cursor moves by characters.
    moves = ["Home", "End", "End ArrowRight", "Home ArrowLeft", "End ArrowRight End"]
    moves += ["End Shift+ArrowRight", "Home Shift+ArrowLeft", "Shift+Home", "Control+End"]
    moves += ["Control+Home End", "Home Shift+End Shift+ArrowRight Shift+End"]
    edits = ["x", "x", "Space", "Enter", "Enter", "Enter", "Backspace", "Delete", "é"]
    chance = random.Random(1)
    steps = [(chance.choice(moves), chance.choice(edits)) for _ in range(40)]
    for editor in page.locator(".oclnb-editor").all():
        click(editor.locator(".cm-line").first)
        for move, edit in steps:
            press(page, *move.split())
            compose(edit) if edit == "é" else press(page, edit)
        press(page, "Control+s")

    plain, marked = lab.folder / "plain.txt", lab.folder / "marked.txt"
    wait_until(lambda: marked.exists() and marked.read_text().endswith("saved"))
    assert "é" in plain.read_text()
    assert marked.read_text() == plain.read_text()


@pytest.mark.slow
def test_without_node_typing_is_kept_at_once_and_comes_before_a_click(lab):
    file = lab.folder / "area.cl"
    file.write_text(KERNEL)
    view = lab.open(
        [WITHOUT_NODE, "while not pathlib.Path('go').exists(): time.sleep(0.05)"], run=False
    )
    view.run(0)
    panel, page, area = view.panels, view.page, view.panels.locator("textarea")

    view.run(1, wait=False)
    click(area)
    press(page, "Control+Home", "ArrowDown", "ArrowDown", "End")
    page.keyboard.type("; // dd", delay=PACE)
    click(panel.get_by_role("button", name="Build", exact=True))
    (lab.folder / "go").touch()
    expect(panel).to_contain_text("built 1 kernel")

    click(area)
    press(page, "Control+Home", "End")
    page.keyboard.type(" Never left.", delay=PACE)
    typed = KERNEL.replace("(0)", "(0); // dd").replace("vector.", "vector. Never left.")
    expect(area).to_have_value(typed)
    view.reload()
    expect(area).to_have_value(typed)
    click(area)
    press(page, "Control+s")
    wait_until(lambda: file.read_text() == typed)
