"""`oclnb doctor` tries every device in a child process, and gives the remedy for each fault."""

from __future__ import annotations

import argparse
import os
import platform
import sys
import textwrap
from pathlib import Path

import pyopencl

import oclnb
from oclnb.cli import add_device_option
from oclnb.opencl import Device, DeviceError, Health, check_device, select_device
from oclnb.opencl.hardware import drivers, dryrun
from oclnb.opencl.hardware.devices import dry_run_device, real_devices
from oclnb.opencl.hardware.loader import loader_path
from oclnb.opencl.hardware.selection import ranked

_OUTPUT_LINES = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_device_option(parser, default="try them all")


def run(args: argparse.Namespace) -> int:
    print(f"oclnb {oclnb.__version__}, pyopencl {pyopencl.VERSION_TEXT}", end=", ")
    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}")
    print(f"Environment:   {sys.prefix}")
    print(f"OpenCL loader: {loader_path()}", flush=True)
    print(f"\n{drivers.search().report()}")
    for warning in variable_warnings():
        print(f"\nWarning: {warning}")
    print()
    dryrun.forget_trials()
    if args.device is not None:
        return 0 if _examine(select_device(args.device)).ok else 1

    outcomes = {device: _examine(device) for device in real_devices()}
    _examine_dry_run()
    working = [device for device, health in outcomes.items() if health.ok]
    if not working and any(health.inconclusive for health in outcomes.values()):
        print("\nNo device could be checked.")
        return 1
    if not working:
        print(f"\nNo device can run kernels.\n{drivers.INSTALL_ADVICE}")
        return 1
    best = ranked(working)[0]
    print(f"\nBest working device: {best.id}  {best.name}")
    return 0


def variable_warnings() -> list[str]:
    """Environment variables that do not do what their owner probably expects."""
    warnings = []
    vendors = os.environ.get("OCL_ICD_VENDORS")
    if os.environ.get("OCL_ICD_FILENAMES") and _loader_ignores_file_names():
        effect = (
            "so does oclnb, as OCL_ICD_VENDORS is set" if vendors else "oclnb loads them itself"
        )
        warnings.append(
            "this loader ignores OCL_ICD_FILENAMES, so plain pyopencl misses the drivers named "
            f"there even if clinfo lists them; {effect}. Name each in an .icd file instead."
        )
    if os.environ.get("OCL_ICD_FILENAMES") == "":
        warnings.append(
            "OCL_ICD_FILENAMES is set but empty, which crashes Intel's CPU runtime as its process "
            "ends. Unset it."
        )
    if vendors:
        warnings.append("OCL_ICD_VENDORS hides the system's other drivers.")
    if chosen := os.environ.get("OCLNB_DEVICE"):
        warnings.append(f"OCLNB_DEVICE makes {chosen!r} the default, in place of the best device.")
    return warnings


def _loader_ignores_file_names() -> bool:
    """Khronos's loader reads the variable and ocl-icd does not; a loader that does must name it."""
    try:
        return b"OCL_ICD_FILENAMES" not in Path(loader_path()).read_bytes()
    except OSError:
        return False


def _examine_dry_run() -> None:
    models = dryrun.available_models()
    try:
        device = dry_run_device()
    except DeviceError as error:
        state = "FAILED" if dryrun.find_library() else "absent"
        print(f"{state:8}{dryrun.DRY_RUN} (optional)\n{_indented(str(error))}")
    else:
        _report(device, Health())  # It exists only if it has just passed its trial.
        print(_indented(f"Models: {', '.join(models)}"))


def _examine(device: Device) -> Health:
    health = check_device(device)
    _report(device, health)
    return health


def _report(device: Device, health: Health) -> None:
    print(f"{'ok' if health.ok else 'FAILED':8}{device.id}  {device.name}")
    print(_indented("\n".join(_details(device, health))), flush=True)


def _details(device: Device, health: Health) -> list[str]:
    lines = [f"{device.platform} {device.driver}"]
    if not device.registered and not device.dry_run:
        lines[0] += " (not registered, so plain pyopencl does not list it)"
    if not health.ok:
        output = [f"| {line}" for line in health.output.splitlines()[-_OUTPUT_LINES:]]
        return [*lines, health.fault, *output, f"Remedy: {health.remedy}"]
    if device.dry_run:
        return [*lines, "Built a kernel and sent hints. It runs nothing, by design."]
    return [*lines, "Built a kernel, ran it, and got the right answer."]


def _indented(text: str) -> str:
    return textwrap.indent(text, " " * 8)
