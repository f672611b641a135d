"""The common start in the students' copy, by mouse and keyboard, as its text says."""

import pytest

from oclnb.cli.notebooks import FIRST_LESSON, copy_course
from tests.support.browser import click, replace_in

expect = pytest.importorskip("playwright.sync_api").expect

TITLE = "() => jupyterapp.shell.currentWidget.model.cells.get(1).outputs.get(0)?.data['text/plain']"


def cell(view, text):
    """The code cell of the notebook on show that holds `text`."""
    return view.page.locator(".jp-NotebookPanel:visible .jp-CodeCell", has_text=text).first


def run(view, text):
    found = cell(view, text)
    click(found.locator(".jp-InputArea .cm-line").first)
    view.page.keyboard.press("Shift+Enter")
    return found.locator(".jp-OutputArea").first


def press(panel, name):
    click(panel.get_by_role("button", name=name, exact=True).first)


def follow(view, link, title):
    notebook = view.page.locator(".jp-NotebookPanel:visible")
    click(notebook.get_by_role("link", name=link).first)
    expect(notebook.get_by_role("heading", name=title)).to_be_in_viewport()
    view.wait_for_kernel()


def solve(view, name, old, new):
    panel = run(view, f'.open("{name}")').locator(".oclnb-panel")
    replace_in(panel, old, new)
    press(panel, "Check")
    expect(panel.locator(".oclnb-title")).to_contain_text("solved", ignore_case=True)
    expect(panel.get_by_role("button", name="Show a solution")).to_be_hidden()


def write_the_first_kernel(view):
    page, first = view.page, cell(view, "void twice")
    expect(first.get_by_text("Change this line")).to_be_in_viewport()
    click(first.locator(".cm-line", has_text="Change this line"))
    for key in ("End", "Shift+Home"):
        page.keyboard.press(key)
    page.keyboard.type("y[i] = 2 * x[i]")
    page.keyboard.press("Shift+Enter")
    expect(first.locator(".jp-OutputArea")).to_contain_text("expected ';'")
    expect(first.locator(".jp-OutputArea")).not_to_contain_text("Traceback")
    click(first.locator(".cm-line", has_text="2 * x[i]"))
    page.keyboard.press("End")
    page.keyboard.type(";")
    page.keyboard.press("Shift+Enter")
    expect(first.locator(".jp-OutputArea img")).to_be_visible()
    assert page.evaluate(TITLE).endswith("the output is right>")


def step_to_the_nan(view):
    run(view, "void running_mean")
    panel = run(view, "DebugPanel(").locator(".oclnb-panel")
    press(panel, "Forward ▶")
    expect(panel.locator(".oclnb-title")).to_contain_text("step 1 of")
    press(panel, "Run to the first")
    expect(panel).to_contain_text("First NaN: work-item 0")


def break_it_on_the_workbench(view):
    bench = run(view, "workload=doubling").locator(".oclnb-workbench")
    result = bench.locator(".oclnb-result")
    press(result, "Run")
    expect(result).to_contain_text("verified")
    replace_in(bench, "2", "3")
    expect(result).to_contain_text("stale", ignore_case=True)
    press(result, "Run")
    expect(result).to_contain_text("wrong")
    press(bench.locator(".oclnb-right > .oclnb-tools"), "Debug")
    press(bench, "Run to the first")
    expect(bench).to_contain_text("Wrong output")
    press(bench, "Reset")
    expect(bench.locator(".cm-editor:visible")).to_contain_text("2 * x[i]")


def test_the_way_in(lab):
    copy_course(lab.folder / "course", students=True)
    view = lab.open(f"course/{FIRST_LESSON}", run=False)

    write_the_first_kernel(view)
    energy = "int i = get_global_id(0); float4 a = atoms[i]; "
    energy += "energies[i] = 0.5f * a.w * dot(a.xyz, a.xyz); //"
    solve(view, "kinetic-energy", "// Your code:", energy)
    solve(view, "last-group", "moved[i] =", "if (i < n) moved[i] =")
    follow(view, "1.2 Who", "1.2 Who")
    step_to_the_nan(view)
    follow(view, "1.3 What", "1.3 What")
    break_it_on_the_workbench(view)
    follow(view, "Your progress", "How far have you got?")
    expect(run(view, ', "answers")')).to_contain_text("2 of")

    click(view.page.get_by_role("tab", name="01_first_kernel.ipynb"))
    click(view.page.get_by_role("link", name="glossary").first)
    expect(view.page.get_by_role("cell", name="Work-item", exact=True)).to_be_attached()
    click(view.page.get_by_role("tab", name="01_first_kernel.ipynb"))
    view.page.evaluate("async () => { await jupyterapp.serviceManager.sessions.shutdownAll(); }")
