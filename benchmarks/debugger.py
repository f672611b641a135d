"""The time from a click on the debugger's "Forward" until the browser has drawn the next step.

Run it from the checkout, with Chromium installed: python -m benchmarks.debugger
The status is 1 if a median is over the target. The machine should be idle.
"""

import statistics
import sys
import tempfile
from importlib import import_module

TARGET_S, STEPS = 0.2, 40
SET_UP = """\
import numpy as np, oclnb
rt = oclnb.Runtime()
a = np.random.default_rng(1).random((256, 256), np.float32)
product = oclnb.KernelWorkload(
    "examples/matmul.cl", defines={"TILE": 16, "USE_LOCAL": 1},
    args=[256, a, a, oclnb.Output((256, 256))], global_size=(256, 256), local_size=(16, 16),
)
water = oclnb.Nonbonded(rt, oclnb.water(1000), kernel="gpu-clusters")"""
CASES = {"Matrix product, groups of 256": "product", "gpu_clusters.cl, 3,000 atoms": "water"}
# Starts in the middle of the run, where most variables are in use.
CELL = """\
panel = oclnb.DebugPanel(rt, {})
panel.go_to(0, len(panel.run().trace.steps) // 2)
panel"""
ONE_STEP = """async (panel) => {
  const frame = () => new Promise(requestAnimationFrame);
  const number = () => panel.querySelector(".oclnb-step").dataset.step;
  const before = number(), began = performance.now();
  [...panel.querySelectorAll("button")].find((each) => each.innerText.includes("Forward")).click();
  while (number() === before) await frame();
  await frame();
  return (performance.now() - began) / 1000;
}"""


def main() -> int:
    browser, medians = import_module("tests.support.browser"), []
    with (
        tempfile.TemporaryDirectory() as folder,
        browser.chromium() as chromium,
        browser.open_site(chromium, folder) as lab,
    ):
        notebook = lab.open([SET_UP, *map(CELL.format, CASES.values())])
        for index, name in enumerate(CASES, 1):
            panel = notebook.output(index).locator(".oclnb-panel")
            panel.locator(".oclnb-step").scroll_into_view_if_needed()
            times = [panel.evaluate(ONE_STEP) for _ in range(STEPS)]
            medians.append(statistics.median(times))
            print(
                f"{name}: median {medians[-1]:.3f} s, slowest {max(times):.3f} s of {STEPS} steps"
            )
    return int(max(medians) > TARGET_S)


if __name__ == "__main__":
    sys.exit(main())
