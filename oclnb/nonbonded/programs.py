"""Which force kernel to run, and which defines it may have."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pyopencl as cl

from oclnb.errors import InputError, UnsupportedError
from oclnb.opencl import Device
from oclnb.opencl.programs.preprocessor.defines import DefineValue, checked_defines, literal

KERNELS = {
    "all-pairs": "Every atom meets every other: short, plain, and quadratic in time",
    "cpu-clusters": "Clusters against their lists, in explicit vectors, on all cores",
    "gpu-clusters": "Clusters against their lists, one work-group for each",
}
# A launch of this many atoms takes seconds on a GPU, which is as long as a desktop allows.
MAX_ALL_PAIRS_ATOMS = 200_000
PAIRLIST = "pairlist/pairlist.cl"
# Defines that the host's own code depends on, and what it can work with.
_CHOICES = {"CLUSTER": (1, 2, 4, 8), "LANES": (1, 4, 8, 16), "GROUP": (8, 16, 32, 64, 128, 256)}
_ITEMS_THAT_FIT = 256  # On one of NVIDIA's compute units: 65,536 registers, and 255 for each item.


def default_kernel(device: Device) -> str:
    return "cpu-clusters" if device.kind == "cpu" else "gpu-clusters"


def device_defines(device: Device) -> dict[str, int]:
    """What the kernels need to know of the hardware."""
    if device.kind == "cpu":
        width = device.cl.native_vector_width_float
        return {
            "NATIVE_LANES": width if width in (4, 8, 16) else 8,
            "FAST_DIVIDER": int("AMD" in f"{device.cl.vendor} {device.name}"),
        }
    if device.vendor != "nvidia":
        return {}
    try:
        capability = 10 * device.cl.compute_capability_major_nv
        capability += device.cl.compute_capability_minor_nv
        # Older drivers cannot assemble the vector atomics of capability 9.0.
        recent = int(device.driver.split(".")[0]) >= 535
    except (cl.Error, AttributeError, ValueError):
        return {}
    return {"VENDOR_NVIDIA": capability if recent else min(capability, 89)}


def groups_that_can_meet(device: Device, size: int) -> int:
    """How many work-groups of `size` items may wait for each other (common/all_groups.clh).

    They must all run at once, even if each item takes every register that it may.
    """
    if device_defines(device).get("VENDOR_NVIDIA", 0) < 70:
        return 0
    return _ITEMS_THAT_FIT // size * int(device.cl.max_compute_units)


def hardware_defines(device: Device, kernel: str) -> dict[str, int]:
    """The defines of a force kernel that follow from the device."""
    hardware = {"VENDOR_NVIDIA": 0, "FAST_DIVIDER": 0, **device_defines(device)}
    if kernel == "cpu-clusters":
        hardware["ON_CPU"] = int(device.kind == "cpu")
        # A GPU's compiler writes out each lane, so a single one compiles much sooner.
        hardware.setdefault("NATIVE_LANES", 1)
    else:
        hardware.pop("NATIVE_LANES", None)
    return hardware


def check_kernel(kernel: str, atoms: int = 0, *, split: bool = False) -> None:
    """Refuse a kernel that does not exist, or that cannot do this work."""
    if not isinstance(kernel, str) or kernel not in KERNELS:
        raise UnsupportedError(f"there is no kernel {kernel!r}; choose from {', '.join(KERNELS)}")
    if kernel == "all-pairs" and split:
        raise UnsupportedError("the all-pairs kernel cannot be split; use a cluster kernel")
    if kernel == "all-pairs" and atoms > MAX_ALL_PAIRS_ATOMS:
        raise UnsupportedError(
            f"The all-pairs kernel takes at most {MAX_ALL_PAIRS_ATOMS:,} atoms, not "
            f"{atoms:,}: its time grows with their square. Use a cluster kernel."
        )


def check_defines(defines: Mapping[str, Any], fixed: Mapping[str, DefineValue]) -> None:
    """Refuse a value that the host cannot work with, or that contradicts one in `fixed`."""
    for name, value in checked_defines(defines).items():
        if name in _CHOICES and literal(value) not in map(str, _CHOICES[name]):
            choices = ", ".join(map(str, _CHOICES[name]))
            raise UnsupportedError(f"{name} cannot be {literal(value)}; choose from {choices}")
        if name != "ENERGIES" and literal(value) != literal(fixed.get(name, value)):
            raise InputError(
                f"the define {name} follows from the system, settings and device, and is "
                f"{fixed[name]} here, not {value}. Change the settings or the flavour instead."
            )
