import pytest

from tests.support.browser import click, legibility_faults, replace_in, type_at_end
from tests.support.waiting import wait_until

expect = pytest.importorskip("playwright.sync_api").expect

CELL = """\
%%opencl --panel -D SIZE=4
#ifndef SIZE
#define SIZE 2 // [2, 4, 8]
#endif
__kernel __attribute__((reqd_work_group_size(SIZE, 1, 1))) void mine() {}
"""
SOURCE = """\
#ifdef NEVER
int unused;
#endif
__kernel void first(__global int *out) { *out = 1; }
"""
OPEN = "import oclnb\npanel = oclnb.KernelPanel(oclnb.Runtime(), {!r})\npanel"
BUSY = "import os, time\nwhile not os.path.exists({!r}): time.sleep(0.05)"


def button(panel, name):
    return panel.get_by_role("button", name=name, exact=True)


def code(panel):
    return panel.locator(".cm-content")


def places(panel):
    """Where each button above the editor lies within the panel."""
    top = panel.bounding_box()["y"]
    boxes = [
        button(panel, name).bounding_box() for name in ("Build", "Save", "Save a copy", "Reset")
    ]
    return [(box["x"], box["y"] - top) for box in boxes]


def own_file(site, name):
    (site.folder / name).write_text(SOURCE)
    return site.folder / name


@pytest.mark.parametrize("front_end", ["lab", "voila"])
def test_keys_buttons_saving_and_a_reload(chromium, request, front_end):
    site = request.getfixturevalue(front_end)
    file = own_file(site, "keys.cl")
    view = site.open([OPEN.format(file.name), "# A cell that no key may touch."], theme="dark")
    panel, keys = view.panels, view.page.keyboard
    expect(panel.locator(".oclnb-off")).to_have_text("int unused;")
    expect(panel.locator(".oclnb-keyword").first).to_have_text("__kernel")
    assert not legibility_faults(view.page)
    at_rest, cells = places(panel), view.page.locator(".jp-Cell").count()
    view.page.evaluate("leaks = []; document.addEventListener('keydown', e => leaks.push(e.key))")

    # Enter indents, and so does Tab. After Tab or Escape, letters are still no commands.
    type_at_end(panel, "__kernel void second() {\nint a;\n")
    for key in ("Tab", "Escape", "Tab", "Shift+Tab"):
        keys.press(key)
    keys.type("int xdd;")
    keys.press("Control+s")
    typed = "__kernel void second() {\n    int a;\n        int xdd;\n}"
    wait_until(lambda: file.read_text() == SOURCE + typed)
    replace_in(panel, "second", "by_keys")
    keys.press("Shift+Enter")
    expect(panel.locator("table")).to_contain_text("by_keys")
    assert view.page.evaluate("leaks") == [] and view.page.locator(".jp-Cell").count() == cells

    replace_in(panel, "by_keys", "by_click")
    click(button(panel, "Build"))
    expect(panel.locator("table")).to_contain_text("by_click")
    expect(code(panel)).to_be_focused()
    assert places(panel) == at_rest

    replace_in(panel, "by_click", "before_reset")
    click(button(panel, "Reset"))
    expect(code(panel)).to_contain_text("second")
    assert places(panel) == at_rest and not list(site.folder.glob("keys-edited*"))
    keys.press("Control+z")
    expect(code(panel)).to_contain_text("before_reset")
    expect(button(panel, "Restore draft")).to_be_hidden()

    # JupyterLab shows the same panel again. Voilà starts a new kernel, whose panel offers a draft.
    expect(panel.locator(".oclnb-files")).to_contain_text("(edited)")
    view.reload()
    if front_end == "voila":
        expect(code(panel)).to_contain_text("second")
        click(button(panel, "Restore draft"))
    expect(code(panel)).to_contain_text("before_reset")

    file.write_text("// theirs")
    type_at_end(panel, "// ours")
    keys.press("Control+s")
    expect(panel).to_contain_text("keys.cl is left as it is")
    expect(panel).to_contain_text("changed both on disk and here")
    assert file.read_text() == "// theirs"
    assert (site.folder / "keys-edited.cl").read_text().endswith("// ours")


def test_typing_outlives_a_busy_kernel_a_rerun_and_a_restart(lab):
    file = own_file(lab, "outlives.cl")
    cells = [OPEN.format(file.name), BUSY.format("go on"), BUSY.format("never")]
    view = lab.open(cells, run=False)
    view.run(0)
    panel, keys = view.panels, view.page.keyboard

    # Reset and Build wait their turn behind a cell. Reset's answer must not undo later typing.
    type_at_end(panel, "// early")
    expect(panel.locator(".oclnb-files")).to_contain_text("(edited)")
    view.run(1, wait=False)
    click(button(panel, "Reset"))
    type_at_end(panel, "\n__kernel void while_busy() {}")
    expect(panel).to_contain_text("Python is busy or has stopped")
    click(button(panel, "Build"))
    type_at_end(panel, " // ")
    (lab.folder / "go on").touch()
    keys.type("and on as the answers arrive", delay=30)
    expect(panel.locator("table")).to_contain_text("while_busy")
    keys.press("Control+s")
    typed = SOURCE + "// early\n__kernel void while_busy() {} // and on as the answers arrive"
    wait_until(lambda: file.read_text() == typed)
    expect(panel).not_to_contain_text("Python is busy")

    def run_again_and_restore(name):
        view.run(0)
        expect(panel).to_contain_text("built 2 kernels")
        expect(code(panel)).not_to_contain_text(name)
        click(button(panel, "Restore draft"))
        expect(code(panel)).to_contain_text(name)
        expect(panel).to_contain_text("Stale: source changed")
        expect(panel.locator("table")).not_to_contain_text(name)

    replace_in(panel, "first", "before_rerun")
    run_again_and_restore("before_rerun")

    # This typing never reaches Python, so only the browser can keep it.
    view.run(2, wait=False)
    expect(view.page.locator(".jp-InputPrompt").nth(2)).to_contain_text("*")
    replace_in(panel, "before_rerun", "while_stuck")
    view.restart_kernel()
    type_at_end(panel, " and while dead")
    view.reload()
    view.run(0)
    expect(panel.locator(".oclnb-offer option")).to_have_count(3)
    run_again_and_restore("while_stuck")
    expect(code(panel)).to_contain_text("and while dead")


def test_choosing_typing_and_building_in_jupyterlab(lab):
    panel = lab.open(["%load_ext oclnb", CELL]).panels
    build = panel.get_by_role("button", name="Build", exact=True)
    expect(panel).to_contain_text("4×1×1 only")

    panel.locator(".oclnb-define select").select_option("8")
    expect(panel).to_contain_text("Stale: defines changed")
    build.click()
    expect(panel).to_contain_text("8×1×1 only")

    # Clicking Build straight from the editor must build what was typed.
    type_at_end(panel, "oops;")
    click(build)
    expect(panel).to_contain_text("<cell>:6:1: error")
    expect(panel.locator(".oclnb-error")).to_contain_text("oops;")
    expect(panel.locator(".oclnb-pin")).to_be_in_viewport(ratio=0.9)

    click(button(panel, "Reset"))
    panel.get_by_label("Add a define").fill("TYPO=1")
    panel.get_by_label("Add a define").press("Enter")
    expect(panel).to_contain_text("TYPO never used")
    build.click()
    expect(panel).to_contain_text("built 1 kernel")


def test_a_missing_define_is_typed_into_its_own_box(lab):
    cell = "%%opencl --panel\n__kernel void mine(__global int *out) { *out = WIDTH; }"
    view = lab.open(["%load_ext oclnb", cell])
    expect(view.panels).to_contain_text("Needs a value")
    view.panels.locator(".oclnb-define input").press_sequentially("12", delay=80)
    view.panels.get_by_role("button", name="Build", exact=True).click(delay=120)
    expect(view.panels).to_contain_text("built 1 kernel")
    expect(view.panels).to_contain_text("-DWIDTH=12")
