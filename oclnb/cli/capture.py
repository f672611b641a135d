"""`oclnb capture`: save one launch of a script or program as a workload."""

from __future__ import annotations

import argparse
import os
import shlex
import sys

from oclnb.cli import add_device_option
from oclnb.cli.programs import USAGE, add_subject_arguments, subject_of
from oclnb.display import format_bytes
from oclnb.errors import Error, collecting_warnings
from oclnb.intercept.capturing import capture_with_device
from oclnb.opencl import Runtime
from oclnb.workers import run_isolated
from oclnb.workloads import KernelWorkload
from oclnb.workloads.archive import WORKLOAD_FILE
from oclnb.workloads.outputs import OutputRule


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        f"%(prog)s --kernel NAME --out FILE [--launch N] [--compare NAME=HOW] [--device D] {USAGE}"
    )
    parser.add_argument("--kernel", required=True, metavar="NAME", help="the kernel to capture")
    parser.add_argument("--out", required=True, metavar="FILE", help="such as blur.oclnb")
    parser.add_argument(
        "--launch", type=int, default=1, metavar="N", help="which launch of it (default: the first)"
    )
    parser.add_argument(
        "--compare",
        action="append",
        default=[],
        metavar="NAME=HOW",
        help="for an output: a tolerance, fixed-point, unordered or ignored",
    )
    add_device_option(
        parser, default="the program's own choice", special="virtual-nvidia or virtual-amd"
    )
    add_subject_arguments(parser)


def run(args: argparse.Namespace) -> int:
    subject = subject_of(args)
    WORKLOAD_FILE.check(args.out)
    compare = {name: how for name, _, how in (item.partition("=") for item in args.compare)}
    for how in compare.values():
        OutputRule.read(how)  # A slip is refused before the program runs.
    with collecting_warnings() as warnings:
        workload, device = capture_with_device(
            subject.command(), args.kernel, launch=args.launch, device=args.device
        )
    for warning in warnings:
        print(f"oclnb capture: {warning}", file=sys.stderr)
    workload = workload.replace(compare=compare)
    path = workload.save(args.out)
    print(f"\nSaved {path} ({format_bytes(os.path.getsize(path))}): {workload.describe()}")
    print(f"To open it: oclnb lab --app {shlex.quote(str(path))}")
    with Runtime(device) as rt:
        try:
            replay = run_isolated(rt, KernelWorkload.load(path), samples=1)
        except Error as error:
            print(
                f"oclnb capture: {path} is saved, but its replay on {device.name} fails, as it may "
                f"if the kernel's result depends on the order of its work-items (see --compare): "
                f"{error}",
                file=sys.stderr,
            )
            return 1
    where = f"the virtual GPU, not on {device.name}," if replay.lock_step else device.name
    print(f"Its replay on {where} gives the same answer.")
    return 0
