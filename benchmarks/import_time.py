"""How long imports take in a new interpreter: oclnb, its layers, and pyopencl beside them."""

import statistics
import subprocess
import sys

from oclnb.display import format_ms, text_table

MODULES = ("oclnb", "pyopencl", "oclnb.opencl", "oclnb.nonbonded", "oclnb.widgets")
REPEATS = 9


def milliseconds(module: str) -> float:
    code = f"from time import perf_counter as now; t = now(); import {module}; print(now() - t)"
    return 1e3 * float(subprocess.check_output([sys.executable, "-c", code]))


def main() -> None:
    rows = []
    for module in MODULES:
        milliseconds(module)  # Fills the bytecode and file caches.
        samples = [milliseconds(module) for _ in range(REPEATS)]
        rows.append((module, *map(format_ms, (statistics.median(samples), max(samples)))))
    print(text_table(("import", "median", "slowest"), rows, numeric=(1, 2)))


if __name__ == "__main__":
    main()
