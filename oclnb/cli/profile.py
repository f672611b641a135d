"""`oclnb profile`: the counters and findings of a captured launch."""

from __future__ import annotations

import argparse
import json
from contextlib import nullcontext

from oclnb.cli import add_device_option
from oclnb.opencl import Runtime
from oclnb.opencl.programs.preprocessor.defines import parse_defines
from oclnb.profiling import MODELS, profile
from oclnb.profiling.counters.profiler import TIME_LIMIT_S
from oclnb.workloads import KernelWorkload


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="from `oclnb capture` or KernelWorkload.save")
    add("--model", choices=MODELS, help="whose GPUs (default: nvidia, or amd if captured there)")
    add("-D", dest="defines", action="append", default=[], metavar="NAME[=VALUE]", help="a define")
    add("--json", action="store_true", help="print the counters and findings as JSON")
    add(
        "--time-limit",
        type=float,
        default=TIME_LIMIT_S,
        metavar="S",
        help="seconds allowed for the launch (default: %(default)g)",
    )
    add_device_option(parser, default="a CPU, if one is needed to check the answer")


def run(args: argparse.Namespace) -> int:
    workload = KernelWorkload.load(args.file).with_defines(parse_defines(args.defines))
    with Runtime(args.device) if args.device else nullcontext() as rt:
        result = profile(rt, workload, model=args.model, time_limit=args.time_limit)
    print(json.dumps(result.to_dict(), indent=1) if args.json else result)
    return 0
