"""Frames a second that the dynamics panel draws in a browser, for 3,000 atoms of water.

Run it from the checkout, with Chromium installed: python -m benchmarks.live_view
"""

import tempfile
import time
from importlib import import_module

SECONDS = 10
CELL = "import oclnb\noclnb.DynamicsPanel(oclnb.Runtime(), oclnb.water(1000))"


def main() -> None:
    browser = import_module("tests.support.browser")
    with (
        tempfile.TemporaryDirectory() as folder,
        browser.chromium() as chromium,
        browser.open_site(chromium, folder) as lab,
    ):
        page = lab.open([CELL]).page
        stage = page.locator(".oclnb-stage")

        def frames() -> int:
            return int(stage.get_attribute("data-frames") or 0)

        page.get_by_role("button", name="Start", exact=True).click()
        while frames() < 10:  # The kernels are being built.
            time.sleep(0.5)
        first, began = frames(), time.perf_counter()
        time.sleep(SECONDS)
        print(f"{(frames() - first) / (time.perf_counter() - began):.1f} frames a second")


if __name__ == "__main__":
    main()
