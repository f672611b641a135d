"""From the first lesson through the first three exercises, by mouse and keyboard."""

import pytest

from oclnb.cli.notebooks import copy_course
from tests.support.browser import click, replace_in

expect = pytest.importorskip("playwright.sync_api").expect


def cell(page, text):
    """The code cell of the notebook on show that holds `text`."""
    return page.locator(".jp-NotebookPanel:visible .jp-CodeCell", has_text=text).first


def run(view, text):
    found = cell(view.page, text)
    click(found.locator(".jp-InputArea .cm-line").first)
    view.page.keyboard.press("Shift+Enter")
    return found


def follow(view, link):
    click(view.page.locator(".jp-NotebookPanel:visible").get_by_role("link", name=link).first)


def go_to(view, notebook):
    click(view.page.get_by_role("tab", name=notebook))


def solve(view, number, name, old, new):
    heading = view.page.get_by_role("heading", name=f"Exercise {number}").first
    expect(heading).to_be_in_viewport()
    view.wait_for_kernel()
    panel = run(view, f'.open("{name}")').locator(".oclnb-panel")
    replace_in(panel, old, new)
    click(panel.get_by_role("button", name="Check", exact=True))
    expect(panel.locator(".oclnb-title")).to_contain_text("solved", ignore_case=True)


def test_the_way_in(lab):
    copy_course(lab.folder / "course")
    view = lab.open("course/00_first_kernel.ipynb", run=False)
    page = view.page

    first = cell(page, "void twice")
    expect(first.get_by_text("Change this line")).to_be_in_viewport()
    click(first.locator(".cm-line", has_text="Change this line"))
    for key in ("End", "Shift+Home"):
        page.keyboard.press(key)
    page.keyboard.type("y[i] = 2 * x[i]")
    page.keyboard.press("Shift+Enter")
    expect(first.locator(".jp-OutputArea")).to_contain_text("expected ';'")
    click(first.locator(".cm-line", has_text="2 * x[i]"))
    page.keyboard.press("End")
    page.keyboard.type(";")
    page.keyboard.press("Shift+Enter")
    expect(first.locator(".jp-OutputArea img")).to_be_visible()
    shown = "jupyterapp.shell.currentWidget.model.cells.get(1).outputs.get(0).data['text/plain']"
    assert page.evaluate(shown) == "<Plot: Right: y is what we want>"

    follow(view, "1. Your first kernel")
    energy = "int i = get_global_id(0); float4 a = atoms[i]; "
    energy += "energies[i] = 0.5f * a.w * dot(a.xyz, a.xyz); //"
    solve(view, 1, "kinetic-energy", "// Your code:", energy)
    go_to(view, "00_first_kernel.ipynb")
    follow(view, "2. The last work-group")
    solve(view, 2, "last-group", "moved[i] =", "if (i < n) moved[i] =")
    go_to(view, "00_first_kernel.ipynb")
    follow(view, "lesson 3")
    follow(view, "3. Right for one define only")
    solve(view, 3, "any-define", "item * PER_ITEM", "((item) * PER_ITEM)")
    expect(run(view, "Workbook(")).to_contain_text("3 of")

    follow(view, "glossary")
    expect(page.get_by_role("cell", name="Work-item", exact=True)).to_be_attached()
    go_to(view, "00_first_kernel.ipynb")
    page.evaluate("async () => { await jupyterapp.serviceManager.sessions.shutdownAll(); }")
