"""Retakes docs/images/workbench.png. From the checkout: python -m scripts.screenshot"""

import io
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect

from tests.support.browser import chromium, open_site, write_notebook
from tests.support.processes import ROOT

PICTURE = ROOT / "docs/images/workbench.png"


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        chromium() as browser,
        open_site(browser, folder, voila=True) as site,
    ):
        write_notebook(Path(folder, "app.ipynb"), ["import oclnb\noclnb.Workbench()"])
        page = browser.new_page(viewport={"width": 1600, "height": 860}, device_scale_factor=1.25)
        page.goto(f"{site.address}/voila/render/app.ipynb?token={site.token}&theme=light")
        bench = page.locator(".oclnb-workbench")
        bench.get_by_label("Intel diagnostics").check(timeout=90_000)
        expect(bench).to_contain_text("from Intel's driver")
        bench.locator(".oclnb-define", has_text="CLUSTER").get_by_role("combobox").select_option(
            "4"
        )
        bench.get_by_role("button", name="Run", exact=True).click()
        for words in ("reading forces copied", "built 1 kernel", "matches the reference"):
            expect(bench).to_contain_text(words)
        page.mouse.click(0, 0)
        page.wait_for_timeout(500)
        picture = Image.open(io.BytesIO(bench.screenshot())).convert("RGB")
    PICTURE.parent.mkdir(exist_ok=True)
    picture.quantize(256, Image.Quantize.MEDIANCUT).save(PICTURE, optimize=True)
    print(f"{PICTURE}: {PICTURE.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()
