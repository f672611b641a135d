"""Drives notebooks in a real browser: Chromium against JupyterLab or Voilà on localhost.

In a test, use the `lab` or `voila` fixture:

    notebook = lab.open(["import oclnb", "oclnb.ContextPanel()"], theme="dark")
    notebook.page.get_by_label("Intel diagnostics").check()

To look at a panel, put cells in a file, parted by `# %%` lines, and get a picture of each theme:

    python -m tests.support.browser cells.py pictures/ [--voila] [--width 1280]
"""

import argparse
import importlib.util
import itertools
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.support.needs import need
from tests.support.processes import ROOT, environment

TIMEOUT = 60
THEMES = ("light", "dark")
_CHROMIUM_NAMES = ("chromium", "chromium-browser", "google-chrome")
_ADDRESS = re.compile(r"(http://(?:127\.0\.0\.1|localhost):\d+)/\S*\?token=(\w+)")
# Keeps JupyterLab off the network, and lets a page run its commands.
LAB_OPTIONS = (
    "--LabApp.expose_app_in_browser=True",
    "--LabApp.extension_manager=readonly",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
)
_LAB_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
}
_CURRENT = "window.jupyterapp.shell.currentWidget"


class Server(NamedTuple):
    address: str
    token: str
    pid: int


@contextmanager
def chromium():
    """The Chromium on PATH, headless. The front end is bundled first, if it has changed."""
    program = next(filter(None, map(shutil.which, _CHROMIUM_NAMES)), None)
    need(program and importlib.util.find_spec("playwright"), "needs Playwright, and Chromium")
    from playwright.sync_api import expect, sync_playwright

    subprocess.run([sys.executable, ROOT / "scripts/bundle.py"], check=True)
    expect.set_options(timeout=TIMEOUT * 1000 / 2)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        yield browser
        browser.close()


@contextmanager
def serving(command, *, cwd=None, **variables):
    """Run a Jupyter server with settings of its own. Yields a `Server`."""
    with tempfile.TemporaryDirectory(prefix="oclnb-jupyter-", ignore_cleanup_errors=True) as home:
        for plugin, settings in _LAB_SETTINGS.items():
            file = Path(home, f"lab/user-settings/@jupyterlab/{plugin}.jupyterlab-settings")
            file.parent.mkdir(parents=True)
            file.write_text(json.dumps(settings))
        private = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
        variables = {"OCLNB_DRAFT_DIR": Path(home, "drafts")} | variables
        log = Path(home, "server.log")
        with log.open("wb") as output:
            process = subprocess.Popen(
                list(map(str, command)),
                cwd=cwd,
                env=environment(**dict.fromkeys(private, home) | variables),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        try:
            yield _announced_address(process, log)
        finally:
            process.terminate()
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _announced_address(process, log):
    deadline = time.monotonic() + TIMEOUT
    while process.poll() is None and time.monotonic() < deadline:
        if match := _ADDRESS.search(log.read_text(errors="replace")):
            return Server(match[1], match[2], process.pid)
        time.sleep(0.1)
    raise AssertionError(f"The server did not start:\n{log.read_text(errors='replace')}")


def write_notebook(path, cells):
    import nbformat

    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "3", "language": "python"}
    nbformat.write(notebook, path)


def new_page(browser, size=(1280, 900)):
    page = browser.new_page(viewport={"width": size[0], "height": size[1]})
    page.set_default_timeout(TIMEOUT * 1000)
    return page


def click(locator):
    """Click as a hand does: the button is down for 100 ms, in which the page may move."""
    locator.click(delay=100)


def type_at_end(editor, text):
    """Click into the editor within a locator, and type `text` after all that it holds."""
    click(editor.locator(".cm-scroller"))
    editor.page.keyboard.press("Control+End")
    editor.page.keyboard.type(text)


def replace_in(editor, old, new):
    """Find `old` with the search of the editor within a locator, and type `new` over it."""
    keyboard = editor.page.keyboard
    click(editor.locator(".cm-scroller"))
    keyboard.press("Control+Home")
    keyboard.press("Control+f")
    keyboard.type(old)
    keyboard.press("Enter")
    keyboard.press("Escape")
    keyboard.type(new)


def legibility_faults(area):
    """What is too faint or cut off in the first panel within a locator."""
    script = Path(__file__).with_name("legibility.js").read_text()
    return area.locator(".oclnb-panel").first.evaluate(script)


def overlapping_texts(area):
    """The pairs of texts within a locator that are drawn over each other."""
    return area.evaluate(Path(__file__).with_name("overlaps.js").read_text())


def layout_faults(area):
    """`overlapping_texts` and `legibility_faults`, in a small and a large window and each theme."""
    page, faults = area.page, []
    body, size = page.locator("body"), page.viewport_size
    was_light = body.get_attribute("data-jp-theme-light")
    set_light = "(body, light) => { body.dataset.jpThemeLight = light; }"
    for (width, height), light in itertools.product([(1920, 1080), (1280, 720)], ["true", "false"]):
        page.set_viewport_size({"width": width, "height": height})
        body.evaluate(set_light, light)
        page.wait_for_timeout(150)
        found = [*overlapping_texts(area), *legibility_faults(body)]
        faults += [f"{width} wide, light={light}: {fault}" for fault in found]
    body.evaluate(set_light, was_light)
    page.set_viewport_size(size)
    return faults


class View:
    """A notebook on a page. `page` is Playwright's."""

    def __init__(self, page):
        self.page = page

    @property
    def panels(self):
        return self.page.locator(".oclnb-panel")

    def check(self):
        """Fail if a cell has raised."""
        errors = self.page.locator("[data-mime-type='application/vnd.jupyter.stderr']")
        raised = [text for text in errors.all_inner_texts() if re.search("Traceback|Error", text)]
        assert not raised, "\n".join(raised)

    def screenshot(self, path):
        """Save a picture of the whole notebook, however long."""
        size = self.page.viewport_size
        self.page.wait_for_timeout(500)  # Widgets draw after their cell has finished.
        height = self.page.locator(".jp-Cell").evaluate_all(
            "cells => cells.reduce((sum, cell) => sum + cell.offsetHeight, 0)"
        )
        self.page.set_viewport_size({**size, "height": height + 220})
        self.page.locator(".jp-Cell").first.evaluate("cell => cell.scrollIntoView()")
        self.page.wait_for_timeout(300)
        self.page.screenshot(path=path)
        self.page.set_viewport_size(size)

    def reload(self):
        self.page.reload()

    def close(self):
        self.page.close()


class LabView(View):
    def command(self, name, **arguments):
        """Run one of JupyterLab's commands, and wait for it."""
        self.page.evaluate(
            "async ([name, args]) => { await window.jupyterapp.commands.execute(name, args); }",
            [name, arguments],
        )

    def wait_for_kernel(self):
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
            "?.connectionStatus === 'connected'"
        )
        self.page.evaluate(f"async () => {{ await {_CURRENT}.sessionContext.session.kernel.info }}")

    def run(self, index=None, *, wait=True):
        """Run one cell, or all. With `wait=False`, return while they are still running."""
        name = "notebook:run-all-cells" if index is None else "notebook:run-cell"
        if index is not None:
            self.page.evaluate(f"i => {{ {_CURRENT}.content.activeCellIndex = i; }}", index)
        if wait:
            self.command(name)
            self.check()
        else:
            self.page.evaluate("name => { window.jupyterapp.commands.execute(name); }", name)

    def reload(self):
        """Save the notebook, and load the page again. The kernel lives on."""
        self.command("docmanager:save")
        self.page.reload()
        self.wait_for_kernel()

    def restart_kernel(self):
        self.page.evaluate(f"async () => {{ await {_CURRENT}.sessionContext.restartKernel(); }}")
        self.wait_for_kernel()

    def output(self, index):
        """A locator for what one cell shows."""
        return self.page.locator(".jp-Cell").nth(index).locator(".jp-OutputArea").first

    def set_theme(self, theme):
        name = f"JupyterLab {theme.title()}"
        self.command("apputils:change-theme", theme=name)
        self.page.wait_for_selector(f"body[data-jp-theme-name='{name}']", state="attached")
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

    def close(self):
        self.page.evaluate(f"async () => {{ await {_CURRENT}.sessionContext.shutdown(); }}")
        super().close()


class Site:
    """A running server. Kernels start in `folder`."""

    def __init__(self, browser, folder, server):
        self.browser, self.folder = browser, Path(folder)
        self.address, self.token = server.address, server.token
        self._views, self._numbers = [], itertools.count(1)

    def open(self, cells, *, theme="light", run=True, size=(1280, 900)):
        """Open a new notebook of these cells, or the one that a path in `folder` names."""
        name = cells
        if not isinstance(cells, str | Path):
            name = f"notebook-{next(self._numbers)}.ipynb"
            write_notebook(self.folder / name, cells)
        view = self._open(new_page(self.browser, size), Path(name).as_posix(), theme, run)
        view.check()
        return view

    def close_notebooks(self):
        while self._views:
            view = self._views.pop()
            if not view.page.is_closed():
                view.close()


class Lab(Site):
    def _open(self, page, name, theme, run):
        workspace = secrets.token_hex(4)
        page.goto(f"{self.address}/lab/workspaces/{workspace}/tree/{name}?token={self.token}")
        view = LabView(page)
        view.wait_for_kernel()
        self._views.append(view)
        page.evaluate("window.jupyterapp.shell.collapseLeft()")
        view.set_theme(theme)
        if run:
            view.run()
        return view


class Voila(Site):
    def _open(self, page, name, theme, run):
        page.goto(f"{self.address}/voila/render/{name}?token={self.token}&theme={theme}")
        self._views.append(View(page))
        page.wait_for_selector("#rendered_cells", state="visible")
        return self._views[-1]


@contextmanager
def open_site(browser, folder, *, voila=False, **variables):
    """JupyterLab, or Voilà, serving `folder`. Its kernels get the environment `variables`."""
    if voila:
        site, options = Voila, ["voila", folder, "--Voila.ip=127.0.0.1", "--token"]
        options += ["--show_tracebacks=True", f"--port={20000 + os.getpid() % 10000}"]
    else:
        site, options = Lab, ["jupyterlab", f"--ServerApp.root_dir={folder}", *LAB_OPTIONS]
        options += ["--ip=127.0.0.1", "--port=0", "--allow-root"]
    need(importlib.util.find_spec(options[0]), f"{options[0]} is not installed")
    with serving([sys.executable, "-m", *options, "--no-browser"], **variables) as server:
        yield site(browser, folder, server)


def main():
    parser = argparse.ArgumentParser(description="Take pictures of cells, light and dark.")
    parser.add_argument("cells", type=Path, help="Python, with `# %%%%` between cells")
    parser.add_argument("pictures", type=Path, help="a folder")
    parser.add_argument("--voila", action="store_true")
    parser.add_argument("--width", type=int, default=1280)
    args = parser.parse_args()
    cells = [cell.strip() for cell in re.split(r"(?m)^# %%.*$", args.cells.read_text())]
    with (
        tempfile.TemporaryDirectory() as folder,
        chromium() as browser,
        open_site(browser, folder, voila=args.voila) as site,
    ):
        view = None
        for theme in THEMES:
            if isinstance(view, LabView):
                view.set_theme(theme)
            else:
                view = site.open(list(filter(None, cells)), theme=theme, size=(args.width, 900))
                view.page.wait_for_selector(".jp-OutputArea-output")
            picture = args.pictures / f"{args.cells.stem}-{theme}.png"
            view.screenshot(picture)
            print(picture)


if __name__ == "__main__":
    main()
