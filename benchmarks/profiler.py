"""How long a profile takes, where it agrees with hardware, and what following its advice gains.

    python benchmarks/profiler.py time               # on any machine
    python benchmarks/profiler.py agreement          # likewise; with counters from hardware
    python benchmarks/profiler.py advice --device gpu

`advice` needs no clang: tests/profiling/counters/test_findings.py holds the findings to the steps
that are timed here.
"""

from __future__ import annotations

import argparse
import json
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import oclnb
from oclnb import display
from oclnb.opencl.timing import time_launches

DATA = Path(__file__).parents[1] / "tests/profiling/counters/data"
SIDE, PRODUCT_SIDE, SAMPLES = 4096, 2048, 21
# The example, its settings, the advice of its top finding, and the settings that follow it.
STEPS: list[tuple[str, dict[str, int], str, dict[str, int]]] = [
    ("transpose", {"TILE": 32, "PADDING": 0}, "Pad each row by one", {"PADDING": 1}),
    ("transpose", {"TILE": 8}, "Make the group at least 16 wide", {"TILE": 16}),
    ("reduce", {"values": 1}, "First add up 16 or more values", {"values": 16}),
    ("matmul", {"TILE": 8, "USE_LOCAL": 0}, "Share a tile in local memory", {"USE_LOCAL": 1}),
    ("matmul", {"TILE": 8}, "Make the group at least 16 wide", {"TILE": 16}),
]


def time_profiles(rt: oclnb.Runtime) -> None:
    """Nothing is cached for the first."""
    a = np.random.default_rng(0).random((64, 64), np.float32)
    workload = oclnb.KernelWorkload(
        "examples/transpose.cl",
        args=[64, a, oclnb.Output(a.shape)],
        global_size=a.shape,
        local_size=(32, 32),
        expected=a.T,
    )
    for label, padding in (("The first profile", 0), ("After a change", 1), ("The same again", 1)):
        began = time.perf_counter()
        oclnb.profile(rt, workload, {"TILE": 32, "PADDING": padding})
        print(f"{label}: {time.perf_counter() - began:.2f} s")
    a = np.random.default_rng(0).random((1024, 1024), np.float32)
    product = oclnb.KernelWorkload(
        "examples/matmul.cl",
        defines={"TILE": 16},
        args=[len(a), a, a, oclnb.Output(a.shape)],
        global_size=a.shape,
        local_size=(16, 16),
        expected=a @ a,
    )
    water = oclnb.Nonbonded(rt, oclnb.water(980), kernel="gpu-clusters", terms=())
    for label, larger in (("A product of 1,024² matrices", product), ("2,940 atoms", water)):
        began = time.perf_counter()
        oclnb.profile(rt, larger)
        print(f"{label}: {time.perf_counter() - began:.2f} s")


def compare_with_hardware(rt: oclnb.Runtime) -> None:
    """Profile every kernel that hardware_counters.py has measured, and print those that differ."""
    cases = [case for case in json.loads((DATA / "hardware.json").read_text()) if "kernel" in case]
    index = (np.arange(65536, dtype=np.uint32) * np.uint32(2654435761) >> 7) % 4096
    ones, differing = np.ones(len(index), np.float32), 0
    for case in cases:
        workload = oclnb.KernelWorkload(
            DATA / "harder.cl",
            args=[ones, oclnb.InOut(5 * ones), index.astype(np.int32)],
            check=lambda b: np.isfinite(b).all(),
            **{name: case[name] for name in ("kernel", "global_size", "local_size")},
        )
        totals = oclnb.profile(rt, workload).totals
        wrong = {name: n for name, n in case["counters"].items() if totals[name] != n}
        differing += bool(wrong)
        for name, measured in wrong.items():
            print(f"{case['kernel']}: {name} is {totals[name]:,}, but {measured:,} on hardware")
    print(f"All six counters are equal for {len(cases) - differing} of {len(cases)} kernels.")


def time_advice(rt: oclnb.Runtime) -> None:
    values = np.random.default_rng(0).random(SIDE * SIDE, np.float32)
    a, b = rt.buffer("a", data=values), rt.buffer("b", data=values)
    result = rt.buffer("result", values.nbytes)

    def median_ms(example: str, settings: dict[str, int]) -> float:
        defines = {name: value for name, value in settings.items() if name.isupper()}
        kernel = rt.build(f"examples/{example}.cl", defines=defines).kernel()
        tile, side = (settings.get("TILE"),) * 2, SIDE if example == "transpose" else PRODUCT_SIDE
        arguments: dict[str, tuple[Any, ...]] = {
            "transpose": ((side, side), tile, side, a, result),
            "matmul": ((side, side), tile, side, a, b, result),
            "reduce": (len(values) // settings.get("values", 1), 64, len(values), a, result),
        }
        launch = kernel.bind(*arguments[example])
        return time_launches(lambda: [launch()], SAMPLES).median()

    rows = []
    for example, settings, advice, change in STEPS:
        before, after = median_ms(example, settings), median_ms(example, settings | change)
        times = display.format_ms(before), display.format_ms(after), f"{before / after:.2f}"
        rows.append((example, settings, advice, *times))
    print(f"On {rt.device.name}, medians of {SAMPLES}:")
    print(display.text_table(("Example", "Settings", "Advice", "Before", "After", "Gain"), rows))


def main() -> None:
    jobs = {"time": time_profiles, "agreement": compare_with_hardware, "advice": time_advice}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=jobs)
    parser.add_argument("--device")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(POCL_CACHE_DIR=f"{folder}/pocl", OCLNB_CACHE_DIR=f"{folder}/oclnb")
        rt = oclnb.Runtime(args.device)
        jobs[args.what](rt)
        oclnb.workers.close_workers()


if __name__ == "__main__":
    main()
