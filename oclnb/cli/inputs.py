"""The options that `oclnb energy` and `oclnb bench` share."""

from __future__ import annotations

import argparse
import sys
import warnings

from oclnb.cli import add_device_option
from oclnb.formats import load_system
from oclnb.nonbonded import KERNELS, Nonbonded
from oclnb.opencl import Runtime
from oclnb.opencl.programs.preprocessor.defines import parse_defines
from oclnb.physics import Settings


def add_input_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-c", "--conf", required=True, help="coordinates: .gro, .g96, .pdb or .xyz")
    add("-p", "--top", required=True, help="topology: .top")
    add("-f", "--mdp", required=True, help="settings: .mdp")
    add_device_option(parser)
    add("--kernel", choices=KERNELS, help="default: the tuned one for the device")
    add("--flavour", help="such as ewald-tabulated/table (default: the cheapest exact one)")
    add("-D", dest="defines", action="append", metavar="NAME=VALUE", help="a define of the kernel")
    add("--json", action="store_true", help="print one JSON object")


def open_nonbonded(args: argparse.Namespace, results: str) -> Nonbonded:
    """Read the files and open the device. What the readers assumed goes to standard error."""
    with warnings.catch_warnings(record=True) as remarks:
        warnings.simplefilter("always", UserWarning)
        settings = Settings.from_mdp(args.mdp)
        system = load_system(args.conf, args.top, mdp=args.mdp)
    for note in dict.fromkeys([*(str(remark.message) for remark in remarks), *system.notes]):
        print(f"Note: {note}", file=sys.stderr)
    rt = Runtime(args.device)
    rt.require_results(results)
    defines = parse_defines(args.defines or ())
    return Nonbonded(
        rt, system, settings, kernel=args.kernel, flavour=args.flavour, defines=defines
    )


def describe(nonbonded: Nonbonded) -> dict[str, object]:
    """The keys that every JSON answer has."""
    return {
        "device": nonbonded.rt.device.name,
        "kernel": nonbonded.kernel,
        "flavour": str(nonbonded.flavour),
        "atoms": nonbonded.system.n_atoms,
    }
