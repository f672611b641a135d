"""The same 60-point sweep by oclnb and by Kernel Tuner, each from a cold start.

    pip install --target /tmp/peer kernel_tuner
    python benchmarks/sweep.py --peer /tmp/peer

Each sweep runs in a new process with empty compiler caches, verifies every variant, and times it
seven times. The clock runs from the first call of the tuner to its result, so it leaves out imports
but includes starting oclnb's workers. The two winners are then timed against each other.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import oclnb
from oclnb.display import text_table

SOURCE = """
__kernel __attribute__((reqd_work_group_size(block_size_x, block_size_y, 1)))
void matmul(__global float *c, __global const float *a, __global const float *b, const int n)
{
    const int column = get_global_id(0), top = get_global_id(1) * ROWS;
    float sum[ROWS] = {0};
    for (int k = 0; k < n; k++) {
        const float from_b = b[k * n + column];
        #pragma unroll
        for (int r = 0; r < ROWS; r++)
            sum[r] += a[(top + r) * n + k] * from_b;
    }
    for (int r = 0; r < ROWS; r++)
        c[(top + r) * n + column] = sum[r];
}
"""
SPACE = {"block_size_x": [4, 8, 16, 32], "block_size_y": [1, 2, 4], "ROWS": [1, 2, 4, 8, 16]}
SAMPLES = 7
CACHES = ("OCLNB_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH", "XDG_CACHE_HOME")

Variant = dict[str, Any]


def matrices(n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    a, b = np.random.default_rng(0).random((2, n, n), np.float32)
    return a, b, a @ b


def workload(n: int) -> Any:
    a, b, c = matrices(n)
    return oclnb.KernelWorkload(
        source=SOURCE,
        args=[oclnb.Output((n, n)), a, b, n],
        global_size=lambda v: (n, n // v["ROWS"]),
        local_size=lambda v: (v["block_size_x"], v["block_size_y"]),
        expected=c,
    )


def with_oclnb(device: str, n: int) -> tuple[float, int, Variant]:
    """Seconds taken, variants verified, and the best of them."""
    problem = workload(n)
    began = time.perf_counter()
    result = oclnb.Sweep(problem, SPACE, samples=SAMPLES).run(device)
    return time.perf_counter() - began, len(result.ranking), dict(result.best.variant)


def with_kernel_tuner(device: str, n: int) -> tuple[float, int, Variant]:
    from kernel_tuner import tune_kernel

    a, b, c = matrices(n)
    platform, index = map(int, device.split(":"))
    began = time.perf_counter()
    points, _ = tune_kernel(
        "matmul",
        SOURCE,
        (n, n),
        [np.zeros_like(c), a, b, np.int32(n)],
        SPACE,
        grid_div_y=["block_size_y", "ROWS"],
        answer=[c, None, None, None],
        atol=1e-4 * n / 4,
        lang="OpenCL",
        platform=platform,
        device=index,
        iterations=SAMPLES,
        quiet=True,
    )
    seconds = time.perf_counter() - began
    timed = [point for point in points if isinstance(point.get("time"), float)]
    best = min(timed, key=lambda point: point["time"])
    return seconds, len(timed), {name: int(best[name]) for name in SPACE}


TUNERS = {"oclnb": with_oclnb, "Kernel Tuner": with_kernel_tuner}


def from_cold(tuner: str, args: argparse.Namespace) -> tuple[float, int, Variant]:
    with tempfile.TemporaryDirectory(prefix="oclnb-sweep-") as folder:
        variables = os.environ | {name: str(Path(folder, name)) for name in CACHES}
        command = [sys.executable, __file__, *sys.argv[1:], "--device", args.device]
        printed = subprocess.check_output([*command, "--only", tuner], env=variables)
    return tuple(json.loads(printed.splitlines()[-1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device")
    parser.add_argument("--size", type=int, default=256, help="a multiple of 64")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer", help="the folder that Kernel Tuner is installed in")
    parser.add_argument("--only", choices=TUNERS, help="run one sweep here, and print JSON")
    args = parser.parse_args()
    if args.only:
        sys.path += [args.peer] if args.peer else []
        print(json.dumps(TUNERS[args.only](args.device, args.size)))
        return

    rt = oclnb.Runtime(args.device)
    args.device = rt.device.id
    rounds = [{tuner: from_cold(tuner, args) for tuner in TUNERS} for _ in range(args.rounds)]
    print(f"{rt.device.name}, {args.size} x {args.size} matrices, {args.rounds} rounds")
    rows, medians = [], {}
    for tuner in TUNERS:
        seconds, verified, _ = zip(*(each[tuner] for each in rounds), strict=True)
        medians[tuner] = statistics.median(seconds)
        spread = f"{min(seconds):.1f} to {max(seconds):.1f}"
        rows.append((tuner, min(verified), f"{medians[tuner]:.1f}", spread))
    print(text_table(["Tuner", "Verified", "Median (s)", "Range (s)"], rows, numeric=[1, 2, 3]))
    print(f"oclnb takes {medians['oclnb'] / medians['Kernel Tuner']:.2f} of Kernel Tuner's time")

    print("The winners, timed in turns. A is Kernel Tuner's and B is oclnb's.")
    for each in rounds:
        a, b = (workload(args.size).with_defines(each[tuner][2]) for tuner in reversed(TUNERS))
        comparison = oclnb.compare_builds(rt, a, b, samples=51)
        for name, build, side in (("A", a, comparison.a), ("B", b, comparison.b)):
            time = side.timing.describe() if side.timing else side.status
            print(f"  {name}: {time}  {dict(build.request.defines)}")
        print(f"  {comparison.verdict()}")


if __name__ == "__main__":
    main()
