"""The time from a click on Run to the result in the workbench, in a real browser.

    python benchmarks/waiting.py [--device D] [--repeats N] [--diagnostics]

The workbench has its default system, and is served by Voilà to Chromium. The page itself times
each click, until the energies are on show and until the hints and the plot are too. "Cold" is the
first click with every cache empty, and "edited" follows a change to the kernel's code that no
compiler has seen, typed at a person's pace. A new page has new processes, and only the caches on
disk. The status is 1 if the energies' median misses a target.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import tempfile
import uuid
from pathlib import Path
from typing import Any

from oclnb.display import text_table

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from tests.support import browser

TARGETS_S = {"warm": 0.5, "edited": 2.0, "its first edit": 2.0}
KEYSTROKE_MS = 80
CACHES = ("OCLNB_CACHE_DIR", "XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH")
# The old energies are dimmed during a run, and the title's clock ticks until all is done.
STOPWATCH = """panel => {
  window.waited = new Promise((done) => panel.addEventListener("click", () => {
    const began = performance.now(), seconds = () => (performance.now() - began) / 1000;
    let dimmed = false, energies;
    const observer = new MutationObserver(() => {
      const stale = panel.querySelector(".oclnb-report.oclnb-old");
      const title = panel.querySelector(".oclnb-title").textContent;
      dimmed ||= Boolean(stale) && title.includes("…");
      if (dimmed && !stale && panel.querySelector("table")) energies ??= seconds();
      if (dimmed && !title.includes("…")) {
        observer.disconnect();
        done({ energies, all: seconds(), title });
      }
    });
    observer.observe(panel, { subtree: true, childList: true, attributes: true });
  }, { once: true, capture: true }));
}"""


def time_a_click(page: Any) -> tuple[float, float]:
    """Seconds until the energies are on show, and until everything is."""
    panel = page.locator(".oclnb-nonbonded")
    panel.evaluate(STOPWATCH)
    browser.click(panel.get_by_role("button", name="Run", exact=True))
    waited = page.evaluate("window.waited")
    if "matches the reference" not in waited["title"]:
        sys.exit(f"The run failed: {panel.inner_text()}")
    return waited["energies"], waited["all"]


def time_an_edit(page: Any) -> tuple[float, float]:
    browser.type_at_end(page.locator(".oclnb-kernel"), "\n")
    page.keyboard.type(f"__constant int edit_{uuid.uuid4().hex[:8]} = 1;", delay=KEYSTROKE_MS)
    return time_a_click(page)


def measure(page: Any, repeats: int) -> dict[str, list[tuple[float, float]]]:
    times = {"cold": [time_a_click(page)], "warm": [time_a_click(page) for _ in range(repeats)]}
    times["edited"] = [time_an_edit(page) for _ in range(repeats)]
    page.reload()
    times["new page"], times["its first edit"] = [time_a_click(page)], [time_an_edit(page)]
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--device")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--diagnostics", action="store_true", help="tick “Intel diagnostics”")
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        browser.chromium() as chromium,
        browser.open_site(chromium, folder, voila=True, **dict.fromkeys(CACHES, folder)) as site,
    ):
        view = site.open([f"import oclnb\noclnb.Workbench({args.device!r}, {args.diagnostics})"])
        times = measure(view.page, args.repeats)
        print(view.page.locator(".oclnb-report caption").first.inner_text())
    rows, missed = [], False
    for case, samples in times.items():
        energies, everything = map(statistics.median, zip(*samples, strict=True))
        target = TARGETS_S.get(case)
        missed |= target is not None and energies >= target
        rows.append((case, f"{energies:.2f}", f"{everything:.2f}", target or ""))
    header = "Click", "Energies (s)", "With hints and plot (s)", "Target (s)"
    print(text_table(header, rows, numeric=(1, 2, 3)))
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
