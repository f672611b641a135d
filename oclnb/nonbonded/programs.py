"""Which force kernel to run, with which defines; and its builds, each made on first use."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import pyopencl as cl

from oclnb.errors import InputError, UnsupportedError
from oclnb.opencl import Device, Runtime
from oclnb.opencl.programs import BuildRequest, Kernel, Program
from oclnb.opencl.programs.preprocessor.defines import DefineValue, checked_defines, literal
from oclnb.opencl.programs.preprocessor.discovery import check_overrides, discover

KERNELS = {
    "all-pairs": "Every atom meets every other: short, plain, and quadratic in time",
    "cpu-clusters": "Clusters against their lists, in explicit vectors, on all cores",
    "gpu-clusters": "Clusters against their lists, one work-group for each",
}
# A launch of this many atoms takes seconds on a GPU, which is as long as a desktop allows.
MAX_ALL_PAIRS_ATOMS = 200_000
_PAIRLIST = "pairlist/pairlist.cl"
# Defines that the host's own code depends on, and what it can work with.
_CHOICES = {"CLUSTER": (1, 2, 4, 8), "LANES": (4, 8, 16), "GROUP": (8, 16, 32, 64, 128, 256)}


def default_kernel(device: Device) -> str:
    return "cpu-clusters" if device.kind == "cpu" else "gpu-clusters"


def device_defines(device: Device) -> dict[str, int]:
    """What the kernels need to know of the hardware."""
    if device.kind == "cpu":
        width = device.cl.native_vector_width_float
        return {
            "NATIVE_LANES": width if width in _CHOICES["LANES"] else 8,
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


class Programs:
    """`edits` are `source`, `overrides` and `options`, as in a `BuildRequest`."""

    def __init__(
        self,
        rt: Runtime,
        kernel: str | None,
        physics: Mapping[str, DefineValue],
        defines: Mapping[str, Any] | None,
        **edits: Any,
    ) -> None:
        self.rt = rt
        self.kernel = default_kernel(rt.device) if kernel is None else kernel
        if not isinstance(self.kernel, str) or self.kernel not in KERNELS:
            raise UnsupportedError(
                f"there is no kernel {kernel!r}; choose from {', '.join(KERNELS)}"
            )
        self.name = self.kernel.replace("-", "_")
        hardware = {"VENDOR_NVIDIA": 0, "FAST_DIVIDER": 0, **device_defines(rt.device)}
        if self.kernel == "cpu-clusters":
            hardware["ON_CPU"] = int(rt.device.kind == "cpu")
        else:
            hardware.pop("NATIVE_LANES", None)
        self.fixed_defines: dict[str, DefineValue] = {**physics, **hardware, "ENERGIES": 0}
        self.request = BuildRequest(
            f"nonbonded/{self.name}.cl",
            defines={**self.fixed_defines, **(defines or {})},
            shared_with=[] if self.kernel == "all-pairs" else [_PAIRLIST],
            **edits,
        )
        check_overrides(self.request)
        self._check(self.request.all_defines)
        self._kernels: dict[bool, Kernel] = {}

    def check_fit(self, atoms: int, *, split: bool) -> None:
        if self.kernel == "all-pairs" and split:
            raise UnsupportedError("the all-pairs kernel cannot be split; use a cluster kernel")
        if self.kernel == "all-pairs" and atoms > MAX_ALL_PAIRS_ATOMS:
            raise UnsupportedError(
                f"The all-pairs kernel takes at most {MAX_ALL_PAIRS_ATOMS:,} atoms, not "
                f"{atoms:,}: its time grows with their square. Use a cluster kernel."
            )

    def force_kernel(self, energies: bool) -> Kernel:
        if energies not in self._kernels:
            program = self.request.with_defines({"ENERGIES": int(energies)}).build(self.rt)
            self._kernels[energies] = program.kernel(self.name)
        return self._kernels[energies]

    def build_all(self) -> list[Program]:
        forces = [self.force_kernel(energies).program for energies in (False, True)]
        return forces if self.kernel == "all-pairs" else [*forces, self.pairlist]

    @functools.cached_property
    def pairlist(self) -> Program:
        """Built from the same edited headers and the same CLUSTER as the force kernel."""
        device, found = self.rt.device, discover(self.request)
        if "CLUSTER" not in found.defines:
            raise InputError(f"{self.request.title} must include pairlist/grid.clh for its lists")
        cluster = self.request.all_defines.get("CLUSTER", found.defines["CLUSTER"].default)
        self._check({"CLUSTER": cluster})
        if device.kind == "cpu":
            team = {"TEAM": 1, "LANES": device_defines(device)["NATIVE_LANES"]}
        else:
            team = {"TEAM": 32, "LANES": 1}
        return self.request.sibling(_PAIRLIST, {"CLUSTER": cluster, **team}).build(self.rt)

    def _check(self, defines: Mapping[str, Any]) -> None:
        for name, value in checked_defines(defines).items():
            if name in _CHOICES and literal(value) not in map(str, _CHOICES[name]):
                choices = ", ".join(map(str, _CHOICES[name]))
                raise UnsupportedError(f"{name} cannot be {literal(value)}; choose from {choices}")
            fixed = self.fixed_defines.get(name, value)
            if name != "ENERGIES" and literal(value) != literal(fixed):
                raise InputError(
                    f"the define {name} follows from the system, settings and device, and is "
                    f"{fixed} here, not {value}. Change the settings or the flavour instead."
                )
