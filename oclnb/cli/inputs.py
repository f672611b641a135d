"""The options that `oclnb energy`, `oclnb bench` and `oclnb rerun` share."""

from __future__ import annotations

import argparse
import contextlib
import sys
import warnings
from collections.abc import Iterator

from oclnb.cli import add_device_option
from oclnb.errors import InputError
from oclnb.formats import load_system
from oclnb.formats.runs.dump import is_run_file
from oclnb.formats.text import as_path
from oclnb.nonbonded import KERNELS, Nonbonded
from oclnb.physics import Settings, System


def add_input_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-c", "--conf", help="coordinates: .gro, .g96, .pdb or .xyz")
    add("-p", "--top", help="topology: .top")
    add("-f", "--mdp", help="settings: .mdp")
    add("-s", "--tpr", metavar="RUN.tpr", help="stands for those of the three that are not given")
    add_device_option(parser)
    add("--kernel", choices=KERNELS, help="default: the tuned one for the device")
    add("--flavour", help="such as ewald-tabulated/table (default: the cheapest exact one)")
    add("-D", dest="defines", action="append", metavar="NAME=VALUE", help="a define of the kernel")
    add("--json", action="store_true", help="print one JSON object")


def add_term_options(parser: argparse.ArgumentParser) -> None:
    """Those that `run_job` needs besides the input options."""
    add = parser.add_mutually_exclusive_group().add_argument
    add("--all", action="store_true", help="every nonbonded row of md.log (the default)")
    add("--short-range", action="store_true", help='only "LJ (SR)" and "Coulomb (SR)"')
    add = parser.add_argument
    add("--reciprocal", action="store_true", help="the exact reciprocal sum in the place of PME")


def add_group_options(parser: argparse.ArgumentParser, default: str) -> None:
    """`default` says which groups are taken if none is named."""
    parser.add_argument("-n", "--index", help="groups: .ndx")
    meaning = f"energy groups, by name or as MDAnalysis selections ({default})"
    parser.add_argument("--groups", nargs="*", metavar="GROUP", help=meaning)


def complete_inputs(args: argparse.Namespace) -> None:
    """Let the .tpr stand for each file that is not named, and refuse if one is still missing."""
    if args.tpr and not is_run_file(as_path(args.tpr)):
        raise InputError("-s takes a .tpr; give text files with -c, -p and -f", args.tpr)
    args.conf, args.top, args.mdp = (name or args.tpr for name in (args.conf, args.top, args.mdp))
    given = {"-c": args.conf, "-p": args.top, "-f": args.mdp}
    if missing := [flag for flag, name in given.items() if not name]:
        raise InputError(f"{', '.join(missing)} missing: give -c CONF -p TOP -f MDP, or -s RUN.tpr")


@contextlib.contextmanager
def showing_notes() -> Iterator[list[str]]:
    """The readers' warnings go to standard error, and so does what is added to the list."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as remarks:
        warnings.simplefilter("always", UserWarning)
        yield notes
    for note in dict.fromkeys([*(str(remark.message) for remark in remarks), *notes]):
        print(f"Note: {note}", file=sys.stderr)


def read_inputs(args: argparse.Namespace) -> tuple[System, Settings]:
    complete_inputs(args)
    with showing_notes() as notes:
        settings = Settings.from_mdp(args.mdp)
        system = load_system(args.conf, args.top, mdp=args.mdp)
        notes += system.notes
    return system, settings


def describe(nonbonded: Nonbonded) -> dict[str, object]:
    """The keys that every JSON answer has."""
    return {
        "device": nonbonded.rt.device.name,
        "kernel": nonbonded.kernel,
        "flavour": str(nonbonded.flavour),
        "atoms": nonbonded.system.n_atoms,
    }
