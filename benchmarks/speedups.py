"""The profiler's speed-ups beside a GPU's, on ten kernels in 46 variants.

    python benchmarks/speedups.py measure --device gpu    # writes speedups.json
    python benchmarks/speedups.py compare                 # on any machine

A time is the median of 21 launches.
"""

from __future__ import annotations

import argparse
import itertools
import json
from pathlib import Path

import numpy as np

import oclnb
from oclnb import display
from oclnb.opencl.timing import time_launches

KERNELS = Path(__file__).with_suffix(".cl")
SAMPLES, VALUES, MILLION = 21, 1 << 24, 1 << 20
# The kernel, its define V, its argument n, and the global and local size.
CASES: list[tuple[str, int, int, tuple[int, ...], tuple[int, ...]]] = [
    *(("product", v, 1024, (1024, 1024), (16, 16)) for v in (0, 1, 2)),
    *(("product", 0, 1024, (1024, 1024), group) for group in ((4, 4), (64, 4), (2, 64))),
    *(("rows", v, 4096, (4096 * v,), (256,)) for v in (1, 4, 32, 256)),
    *(("bodies", v, 256, (MILLION,), (256,)) for v in range(4)),
    ("bodies", 0, 256, (MILLION,), (8,)),
    *(("copy", v, 0, (n,), (256,)) for v, n in ((0, VALUES // 4), (1, 4 * VALUES))),
    *(("copy", v, 0, (VALUES // v,), (256,)) for v in (2, 8, 64)),
    *(("gather", v, 0, (VALUES,), (256,)) for v in (32, 4096, MILLION, VALUES)),
    *(("branches", v, 0, (VALUES // 4,), (256,)) for v in (1, 8, 32, 256)),
    *(("banks", v, 128, (MILLION,), (256,)) for v in (1, 2, 8, 32, 33)),
    *(("tally", v, 1, (VALUES // 4,), (256,)) for v in (2, 256, 16384, MILLION)),
    *(("float_tally", v, 0, (MILLION // 4,), (256,)) for v in (64, 4096, MILLION)),
    *(("look_up", v, 64, (MILLION,), (256,)) for v in range(6)),
]


def inputs() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    return rng.random(VALUES, np.float32), rng.integers(0, VALUES, VALUES, np.int32)


def measure(device: str | None) -> None:
    rt, (values, indices) = oclnb.Runtime(device), inputs()
    a, b, index = (
        rt.buffer(n, data=x) for n, x in zip("abi", (values, values, indices), strict=True)
    )
    times = []
    for name, variant, n, *sizes in CASES:
        kernel = rt.build(KERNELS, defines={"V": variant}).kernel(name)
        launch = kernel.bind(sizes[0], sizes[1], a, b, index, n)
        times.append(round(time_launches(lambda: [launch()], SAMPLES).median(), 4))  # noqa: B023
    KERNELS.with_suffix(".json").write_text(
        json.dumps({"device": rt.device.name, "ms": times}) + "\n"
    )


def compare() -> None:
    measured, (a, index) = json.loads(KERNELS.with_suffix(".json").read_text()), inputs()
    rows, errors, in_order = [], [], 0
    cases = zip(CASES, measured["ms"], strict=True)
    for name, variants in itertools.groupby(cases, key=lambda each: each[0][0]):
        timed = []
        for (_, variant, n, whole, group), ms in variants:
            workload = oclnb.KernelWorkload(
                KERNELS,
                kernel=name,
                defines={"V": variant},
                args=[a, oclnb.InOut(a / 2), index, n],
                global_size=whole,
                local_size=group,
                check=np.any,
            )
            timed.append(
                (ms, oclnb.profile(None, workload, time_limit=600), f"V={variant} {group}")
            )
        timed.sort(key=lambda each: each[0])
        for ms, profile, label in timed:
            ratios = (
                ms / timed[0][0],
                oclnb.profiling.compare_profiles(profile, timed[0][1]).speedup,
            )
            kinds = ", ".join(finding.kind for finding in profile.findings)
            rows.append((name, label, *(f"{each:.2f}" for each in ratios), kinds))
        for (fast, after, _), (slow, before, _) in itertools.combinations(timed, 2):
            if slow > 1.25 * fast:
                speedup = oclnb.profiling.compare_profiles(before, after).speedup
                in_order += speedup > 1
                errors.append(abs(np.log(speedup * fast / slow)))
    print(f"Against each kernel's fastest variant on {measured['device']}:")
    print(display.text_table(("Kernel", "Variant", "Measured", "Model", "Findings"), rows))
    print(
        f"Of {len(errors)} pairs that differ by over a quarter, {in_order} are in the right order."
    )
    print(f"The median error in their ratio is a factor of {np.exp(np.median(errors)):.2f}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("measure", "compare"))
    parser.add_argument("--device")
    args = parser.parse_args()
    measure(args.device) if args.what == "measure" else compare()


if __name__ == "__main__":
    main()
