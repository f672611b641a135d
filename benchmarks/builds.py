"""First and repeated builds, beside pyopencl's own cached builds of the same source.

    python benchmarks/builds.py [--device D] [--repeats N]

Each time runs from the call until every kernel object exists. "Again" repeats the build on the
same context, as a rerun cell does; "new context" has only the caches on disk, as after a restart.
GROMACS's kernels are included if OCLNB_GMX names its `gmx`. The status is 1 if a repeated build
takes 50 ms or more.
"""

from __future__ import annotations

import argparse
import os
import statistics
import sys
import tempfile
import time
import uuid
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import pyopencl as cl

import oclnb
from oclnb.display import text_table
from oclnb.opencl import BuildRequest, Runtime
from oclnb.opencl.programs.preprocessor.defines import as_option, parse_typed

TARGET_MS = 50
GROMACS_DEFINES = (
    "GMX_OCL_FASTGEN EL_RF EELNAME=_ElecRF VDWNAME=_VdwLJ c_nbnxnGpuClusterSize=8 "
    "NBNXM_MIN_DISTANCE_SQUARED_VALUE_FLOAT=3.82e-07 c_nbnxnGpuNumClusterPerSupercluster=8 "
    "c_nbnxnGpuJgroupSize=4 c_centralShiftIndex=22"
)
Builder = Callable[[Runtime, BuildRequest], object]


def requests() -> Iterator[BuildRequest]:
    yield BuildRequest("examples/matmul.cl")
    yield BuildRequest("nonbonded/all_pairs.cl")
    if gmx := os.environ.get("OCLNB_GMX"):
        root = Path(gmx).resolve().parents[1] / "share/gromacs/opencl"
        file = root / "gromacs/nbnxm/opencl/nbnxm_ocl_kernels.cl"
        yield BuildRequest(file, include_dirs=[root], defines=parse_typed(GROMACS_DEFINES))


def with_oclnb(rt: Runtime, request: BuildRequest) -> object:
    program = request.build(rt)
    return [program.kernel(name) for name in program.kernel_names]


def with_pyopencl(rt: Runtime, request: BuildRequest) -> object:
    options = [as_option(name, value) for name, value in request.defines.items()]
    options += [f"-I{folder}" for folder in request.folders]
    return cl.Program(rt.context, request.source or "").build(options).all_kernels()


def unseen(request: BuildRequest) -> BuildRequest:
    """The request with one more constant, so that no cache has met it."""
    text = request.tree().text(request.main_file)
    return request.replace(source=f"{text}\n__constant int unseen_{uuid.uuid4().hex} = 0;\n")


def milliseconds(builder: Builder, rt: Runtime, request: BuildRequest) -> float:
    start = time.perf_counter()
    builder(rt, request)
    return (time.perf_counter() - start) * 1e3


def measure(builder: Builder, rt: Runtime, request: BuildRequest, repeats: int) -> list[float]:
    """The first build, then the medians on the same context and on new ones."""
    request = unseen(request)
    first = milliseconds(builder, rt, request)
    again = [milliseconds(builder, rt, request) for _ in range(repeats)]
    fresh = [milliseconds(builder, Runtime(rt.device), request) for _ in range(repeats)]
    return [first, statistics.median(again), statistics.median(fresh)]


def main() -> int:
    parser = argparse.ArgumentParser(description="Time first and repeated builds.")
    parser.add_argument("--device")
    parser.add_argument("--repeats", type=int, default=9)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", cl.CompilerWarning)
    rows, slowest = [], 0.0
    with oclnb.Runtime(arguments.device) as rt, tempfile.TemporaryDirectory() as folder:
        os.environ["OCLNB_CACHE_DIR"] = folder
        with_oclnb(rt, unseen(BuildRequest("examples/saxpy.cl")))  # Loads the compiler.
        for request in requests():
            for tool, builder in (("oclnb", with_oclnb), ("pyopencl", with_pyopencl)):
                times = measure(builder, rt, request, arguments.repeats)
                rows.append([request.title, tool, *(f"{ms:.1f}" for ms in times)])
                slowest = max(slowest, times[1] if builder is with_oclnb else 0)
    print(f"{rt.device.name}, {rt.device.platform} {rt.device.driver}; times in ms")
    print(text_table(["Source", "Tool", "First", "Again", "New context"], rows, numeric=(2, 3, 4)))
    print(f"Slowest repeated build: {slowest:.1f} ms (target: under {TARGET_MS})")
    return int(slowest >= TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())
