"""The time from a click on Run until the workbench shows everything, in a real browser.

    python benchmarks/waiting.py [--device D] [--repeats N] [--no-diagnostics]
                                 [--job nonbonded|matmul] [--pause SECONDS]

Voilà serves the workbench to Chromium, in a window that is wide enough for the plot. The page
itself times each click, until the last change to the results, the hints or the plot. Each job is
opened with empty caches for each pause, so every change is new to the compilers. Source is typed at
a person's pace. The status is 1 if a median misses the target, which holds after a pause of 2 s.
"""

from __future__ import annotations

import argparse
import itertools
import statistics
import sys
import tempfile
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from oclnb.display import text_table

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from tests.support import browser

TARGET_S, TARGET_PAUSE_S = 0.75, 2.0
KEYSTROKE_MS = 80
READING_MS = 3000  # After the first result, in which the compilers finish loading.
CACHES = ("OCLNB_CACHE_DIR", "XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH")
WORKLOADS = {
    "nonbonded": "None",
    "matmul": """oclnb.KernelWorkload(
        "examples/matmul.cl", args=[len(a), a, a, oclnb.Output(a.shape)], expected=a @ a,
        global_size=a.shape, local_size="TILE, TILE", tolerance=1e-4)""",
}
CELL = """import numpy as np, oclnb
a = np.random.default_rng(0).random((256, 256), np.float32)
oclnb.Workbench({device!r}, {diagnostics}, workload={workload})"""
# For each row, the defines that are changed in turn. None stands for a click on a checkbox.
DEFINES: dict[str, dict[str, list[tuple[str, str | None]]]] = {
    "nonbonded": {
        "A define changed": [("SKIP_LJ", None), ("PORTABLE", None), ("SKIP_LJ", None)],
        "CLUSTER changed, and so the pair list": [("CLUSTER", size) for size in "124"],
    },
    "matmul": {"A define changed": [("TILE", size) for size in ("4", "32", "8")]},
}
# The run has ended when its title is no longer busy, and the page has then been still for 0.6 s.
STOPWATCH = """bench => {
  window.waited = new Promise((done) => bench.addEventListener("click", () => {
    const began = performance.now(), answers = bench.querySelector(".oclnb-answers") ?? bench;
    let wasBusy = false, timer;
    const observer = new MutationObserver(() => {
      const seconds = (performance.now() - began) / 1000;
      const isBusy = Boolean(answers.querySelector(".oclnb-busy"));
      wasBusy ||= isBusy;
      clearTimeout(timer);
      if (wasBusy && !isBusy) timer = setTimeout(() => done(seconds), 600);
    });
    observer.observe(answers, { subtree: true, childList: true, attributes: true });
    setTimeout(() => done(null), 60000);
    window.stopWatching = () => observer.disconnect();
  }, { once: true, capture: true }));
}"""


def time_a_run(page: Any, pause: float, change: Callable[[], object] = tuple) -> float:
    """Make a change, wait `pause` seconds, click Run, and return the seconds that it then takes."""
    bench = page.locator(".oclnb-workbench")
    button = bench.get_by_role("button", name="Run", exact=True)
    button.wait_for()
    change()
    page.wait_for_timeout(1000 * pause)
    bench.evaluate(STOPWATCH)
    button.click()
    seconds = page.evaluate("window.waited.finally(() => window.stopWatching())")
    title = bench.locator(".oclnb-answers .oclnb-title").first.inner_text()
    if seconds is None or not any(word in title for word in ("matches", "verified")):
        sys.exit(f"The run failed or never ended:\n{bench.locator('.oclnb-answers').inner_text()}")
    return float(seconds)


def set_define(page: Any, name: str, value: str | None) -> None:
    row = page.locator(".oclnb-define", has=page.locator("b", has_text=name)).first
    row.locator("input").click() if value is None else row.locator("select").select_option(value)


def type_a_line(page: Any) -> None:
    browser.type_at_end(page.locator(".oclnb-kernel"), "\n")
    page.keyboard.type(f"__constant int edit_{uuid.uuid4().hex[:6]} = 1;", delay=KEYSTROKE_MS)


def measure(page: Any, job: str, pause: float, repeats: int) -> dict[str, list[float]]:
    times = {"Opened with empty caches": [time_a_run(page, pause)]}
    page.wait_for_timeout(READING_MS)
    times["Nothing changed"] = [time_a_run(page, 0) for _ in range(repeats)]
    times["The source changed"] = [
        time_a_run(page, pause, lambda: type_a_line(page)) for _ in range(repeats)
    ]
    for case, changes in DEFINES[job].items():
        times[case] = [
            time_a_run(page, pause, lambda change=change: set_define(page, *change))  # type: ignore[misc]
            for change in changes[:repeats]
        ]
    page.reload()
    times["Opened again, with the caches on disk"] = [time_a_run(page, pause)]
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--device")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-diagnostics", dest="diagnostics", action="store_false")
    parser.add_argument("--job", choices=WORKLOADS, action="append")
    parser.add_argument("--pause", type=float, action="append", help="seconds before each click")
    args = parser.parse_args()
    missed = False
    with browser.chromium() as chromium:
        for job, pause in itertools.product(args.job or WORKLOADS, args.pause or (2, 0)):
            cell = CELL.format(workload=WORKLOADS[job], **vars(args))
            with (
                tempfile.TemporaryDirectory() as folder,
                browser.open_site(
                    chromium, folder, voila=True, **dict.fromkeys(CACHES, folder)
                ) as site,
            ):
                view = site.open([cell], size=(1920, 1080))
                times = measure(view.page, job, pause, args.repeats)
                view.close()
            rows = []
            for case, samples in times.items():
                median = statistics.median(samples)
                missed |= pause >= TARGET_PAUSE_S and "changed" in case and median > TARGET_S
                rows.append((case, f"{median:.2f}", " ".join(f"{each:.2f}" for each in samples)))
            header = f"{job}, Run after {pause:g} s", "Median (s)", "Each click (s)"
            print(text_table(header, rows, numeric=(1,)), end="\n\n", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
