"""What tracing adds to an operation, beside the same call through plain pyopencl.

    python benchmarks/tracing.py [--device D] [--count N]

Each round times plain and traced calls back to back, on 4 kB, so that the driver's share is small.
The traced time includes the later work: parsing, estimating, reading device times and adding up.
"""

from __future__ import annotations

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl

import oclnb
from oclnb.display import text_table

Call = Callable[[], object]
SOURCE = "__kernel void touch(__global float *x) { x[get_global_id(0)] += 1; }"


def pairs(rt: oclnb.Runtime) -> dict[str, tuple[Call, Call]]:
    """Each operation through pyopencl, and through oclnb."""
    array = oclnb.aligned_empty(1024)
    array[:] = 0
    buffer, queue = rt.buffer("x", data=array), rt.queue
    launch = rt.build(source=SOURCE).kernel("touch").bind(64, 64, buffer)
    plain = buffer.cl
    flags: Any = cl.map_flags.READ | cl.map_flags.WRITE

    def plain_map() -> None:
        mapped: Any = cl.enqueue_map_buffer(queue, plain, flags, 0, (1024,), array.dtype)[0]
        mapped.base.release(queue)

    def traced_map() -> None:
        with buffer.mapped(np.float32):
            pass

    return {
        "upload": (lambda: cl.enqueue_copy(queue, plain, array), lambda: buffer.upload(array)),
        "download": (lambda: cl.enqueue_copy(queue, array, plain), lambda: buffer.download(array)),
        "launch": (launch.enqueue, launch),
        "map, unmap (each)": (plain_map, traced_map),
    }


def microseconds(rt: oclnb.Runtime, call: Call, count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        call()
    rt.finish()
    rt.trace.totals()
    return (time.perf_counter() - start) / count * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description="Time what tracing adds to an operation.")
    parser.add_argument("--device")
    parser.add_argument("--count", type=int, default=2000, help="calls in a round")
    parser.add_argument("--rounds", type=int, default=11)
    args = parser.parse_args()
    rows = []
    with oclnb.Runtime(args.device, diagnostics=False) as rt:
        for name, calls in pairs(rt).items():
            share = 2 if name.startswith("map") else 1
            rounds = [
                [microseconds(rt, call, args.count) / share for call in calls]
                for _ in range(args.rounds + 1)
            ][1:]
            plain, traced = map(statistics.median, zip(*rounds, strict=True))
            added = sorted(with_trace - without for without, with_trace in rounds)
            figures = plain, traced, statistics.median(added), added[0], added[-1]
            rows.append((name, *(f"{figure:.1f}" for figure in figures)))
    print(f"{rt.device.name}: µs an operation, medians of {args.rounds} rounds")
    header = ("Operation", "pyopencl", "oclnb", "Added", "least", "most")
    print(text_table(header, rows, numeric=range(1, 6)))


if __name__ == "__main__":
    main()
