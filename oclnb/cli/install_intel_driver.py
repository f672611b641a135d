"""`oclnb install-intel-driver` gets the driver that sends real hints, with no root."""

from __future__ import annotations

import argparse
from functools import partial

from oclnb.opencl import install_intel_driver


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It uses this machine's package sources, and installs nothing in the system."


def run(args: argparse.Namespace) -> int:
    driver = install_intel_driver(partial(print, flush=True))
    print(f"Intel's driver is ready to send hints: {driver}")
    return 0
