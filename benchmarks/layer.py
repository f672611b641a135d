"""What the loader layer adds to a call, and the time and memory of a report on a million calls.

    python benchmarks/layer.py [--calls N]

The same C program runs with and without the layer, in turns, on the first OpenCL device. Nothing
reads the records during those runs, so that the reader takes no core from the driver.
"""

from __future__ import annotations

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import oclnb
from oclnb.display import text_table
from oclnb.intercept.native.building import layer_library
from oclnb.intercept.native.running import scratch_folder

ROUNDS, CALLS_A_ROUND = 5, 30_000


def microseconds(program: Path, variables: dict[str, str], *args: str) -> dict[str, float]:
    command = [str(program), str(CALLS_A_ROUND), *args]
    lines = subprocess.check_output(command, env=os.environ | variables, text=True).splitlines()
    return {name: float(value) for name, value in map(str.split, lines)}


def under_layer(program: Path) -> dict[str, float]:
    """With a reader that only deletes the records, since the layer waits for one that lags."""
    with scratch_folder() as scratch, ThreadPoolExecutor(1) as thread:
        layer = {"OPENCL_LAYERS": str(layer_library(scratch)), "OCLNB_LAYER_FOLDER": str(scratch)}
        times = thread.submit(microseconds, program, layer)
        while not wait([times], timeout=0.05).done:
            for records in scratch.glob("[0-9]*"):
                records.unlink()
        return times.result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1_000_000, help="for the report")
    calls = parser.parse_args().calls
    with tempfile.TemporaryDirectory() as folder:
        program, prefix = Path(folder, "calls"), sys.prefix
        build = ["cc", "-O2", str(Path(__file__).with_suffix(".c")), "-o", str(program)]
        places = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
        subprocess.run([*build, *places, "-lOpenCL"], check=True)
        rounds = [
            [
                microseconds(program, {}),
                microseconds(program, {}, "p"),
                under_layer(program),
            ]
            for _ in range(ROUNDS)
        ]
        rows = []
        for name in rounds[0][0]:
            medians = [statistics.median(each[way][name] for each in rounds) for way in range(3)]
            rows.append((name, *(f"{us:.2f}" for us in (*medians, medians[2] - medians[0]))))
        header = ("Call", "Plain, µs", "Profiled by itself", "Under the layer", "Added to plain")
        print(text_table(header, rows, numeric=(1, 2, 3, 4)))
        for count in (calls // 10, calls):
            start = time.perf_counter()
            found = oclnb.diagnose_program([program, str(count)], second_opinion=False)
            seconds = time.perf_counter() - start
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
            commands, device = sum(row.timed for row in found.costs), found.recording.device
            print(f"{count:,} calls, {commands:,} timed, on {device}: {seconds:.1f} s, {peak} MB")


if __name__ == "__main__":
    main()
