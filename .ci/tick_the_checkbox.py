"""Runs `make lab`, ticks "Intel diagnostics" in a browser, and expects the driver's hints.

The arguments are the checkout, and the command under which `make` is to run there.
"""

import sys

from playwright.sync_api import expect

from tests.support import browser

checkout, *runner = sys.argv[1:]
options = " ".join(["--", "--ip=127.0.0.1", "--port=0", *browser.LAB_OPTIONS])
command = [*runner, "make", "lab", f"ARGS={options}"]

with browser.chromium() as chromium, browser.serving(command) as server:
    notebook = browser.Lab(chromium, checkout, server).open(["import oclnb; oclnb.Workbench()"])
    bench = notebook.panels.first
    browser.click(bench.get_by_label("Intel diagnostics"))
    browser.click(bench.get_by_role("button", name="Run", exact=True))
    hint = bench.locator(".oclnb-hint", has_text="driver").first
    expect(hint).to_be_visible(timeout=180_000)
    expect(bench.get_by_label("Intel diagnostics")).to_be_checked()
    print("The checkbox gave:", " ".join(hint.inner_text().split()))
    notebook.close()
