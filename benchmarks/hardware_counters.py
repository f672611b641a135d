"""Measures the profiler's test kernels with Nsight Compute. It needs an NVIDIA GPU, nvcc and ncu.

    python benchmarks/hardware_counters.py [--patterns] [KERNEL ...]

Nsight cannot profile OpenCL, so a few macros turn the kernels into CUDA. The counts replace those
in tests/profiling/counters/data/hardware.json, which the tests hold the NVIDIA model to.
"""

from __future__ import annotations

import argparse
import csv
import json
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

DATA = Path(__file__).parents[1] / "tests/profiling/counters/data"
METRICS = {
    "global_load_requests": "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
    "global_load_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "global_store_requests": "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum",
    "global_store_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
    "local_load_wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum",
    "local_store_wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum",
}
AS_CUDA = """
#define __kernel extern "C" __global__
#define __global
#define __local __shared__
#define HELPER static __device__
#define IN_LOCAL
#define NOT_INLINED __noinline__
#define ALIGNED(bytes) __align__(bytes)
#define AXIS(v, d) (d == 0 ? v.x : d == 1 ? v.y : v.z)
#define get_local_id(d) AXIS(threadIdx, d)
#define get_group_id(d) AXIS(blockIdx, d)
#define get_local_size(d) AXIS(blockDim, d)
#define get_global_size(d) (AXIS(gridDim, d) * AXIS(blockDim, d))
#define get_global_id(d) (get_group_id(d) * get_local_size(d) + get_local_id(d))
#define barrier(flags) __syncthreads()
#define atomic_add atomicAdd
"""
# One warp stores and loads the elements of a local array that `lanes` names; -1 is an idle lane.
# lanes[32] is a zero that the compiler cannot see.
HOST = """
template <class V> __global__ void pattern(const V *a, V *b, const int *lanes)
{
    __shared__ V s[1024];
    const int k = lanes[threadIdx.x];
    if (k >= 0) s[k] = a[k];
    __syncthreads();
    if (k >= 0) b[k] = s[k + lanes[32]];
}

template <class V> void try_pattern(float *a, float *b, int *room, std::vector<int> lanes)
{
    lanes.push_back(0);
    cudaMemcpy(room, lanes.data(), 4 * lanes.size(), cudaMemcpyHostToDevice);
    pattern<<<1, 32>>>((V *)a, (V *)b, room);
}

int main()
{
    static int values[65536];
    for (unsigned i = 0; i < 65536; i++) values[i] = (i * 2654435761u >> 7) % 4096;
    float *a, *b;
    int *index, *room;
    for (void *each : {(void *)&a, (void *)&b, (void *)&index, (void *)&room})
        cudaMalloc((void **)each, sizeof values);
    cudaMemset(a, 0, sizeof values);
    cudaMemcpy(index, values, sizeof values, cudaMemcpyHostToDevice);
    LAUNCHES
    return cudaDeviceSynchronize();
}
"""
_KERNEL = re.compile(r"^KERNEL\((\w+)\)(?: // \((.*?)\) \((.*?)\))?", re.MULTILINE)

Case = dict[str, Any]


def kernels_in(source: str) -> list[Case]:
    return [
        {
            "kernel": name,
            "global_size": json.loads(f"[{whole or 4096}]"),
            "local_size": json.loads(f"[{group or 128}]"),
        }
        for name, whole, group in _KERNEL.findall(source)
    ]


def launch_of(case: Case) -> str:
    if "lanes" in case:
        lanes = ", ".join(map(str, case["lanes"]))
        return f"try_pattern<float{case['width'] // 4}>(a, b, room, {{{lanes}}});"
    sizes = list(zip(case["global_size"], case["local_size"], strict=True))
    groups = ", ".join(str(whole // group) for whole, group in sizes)
    items = ", ".join(str(group) for _, group in sizes)
    return f"{case['kernel']}<<<dim3({groups}), dim3({items})>>>(a, b, index);"


def measure(source: str, cases: list[Case]) -> None:
    """Give each case the device's name and its counters."""
    host = HOST.replace("LAUNCHES", "\n".join(map(launch_of, cases)))
    with tempfile.TemporaryDirectory() as folder:
        file, program = Path(folder, "kernels.cu"), Path(folder, "kernels")
        file.write_text(f"#include <vector>\n{AS_CUDA}{source}{host}")
        subprocess.run(["nvcc", "-w", "-arch=native", file, "-o", program], check=True)
        options = ["--clock-control", "none", "--cache-control", "none", "--csv", "--page", "raw"]
        command = ["ncu", *options, "--metrics", ",".join(METRICS.values()), str(program)]
        report = subprocess.check_output(command, text=True)
    _units, *rows = csv.DictReader(report[report.index('"ID"') :].splitlines())
    for case, row in zip(cases, rows, strict=True):
        case["device"] = row["device__attribute_display_name"]
        names = [name for name in METRICS if "kernel" in case or name.startswith("local")]
        case["counters"] = {name: int(row[METRICS[name]].replace(",", "")) for name in names}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", metavar="KERNEL", help="default: all")
    parser.add_argument("--patterns", action="store_true", help="also the wide local accesses")
    args = parser.parse_args()
    source, saved = (
        (DATA / "harder.cl").read_text(),
        json.loads((DATA / "hardware.json").read_text()),
    )
    known = {case["kernel"]: case for case in saved if "kernel" in case}
    kernels = [known.get(case["kernel"], {}) | case for case in kernels_in(source)]
    patterns = [case for case in saved if "lanes" in case]
    chosen = [case for case in kernels if case["kernel"] in args.kernels or not args.kernels]
    measure(source, chosen + patterns * args.patterns)
    lines = [json.dumps(case) for case in kernels + patterns if "counters" in case]
    (DATA / "hardware.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
