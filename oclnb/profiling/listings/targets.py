"""Chooses the compiler for a target."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from oclnb.errors import InputError
from oclnb.opencl import BuildRequest, Kernel
from oclnb.opencl.hardware.devices import Device, real_devices
from oclnb.opencl.programs import Discovery
from oclnb.opencl.programs.preprocessor.directives import parse_file
from oclnb.opencl.programs.preprocessor.unit import assemble
from oclnb.profiling.listings import amd, cpu, intel, nvidia
from oclnb.profiling.listings.listing import Listing
from oclnb.workloads import KernelWorkload, Local

TARGETS = ("amd", "intel", "nvidia", "cpu")
# `__kernel`, or a macro such as TEAM_KERNEL, then attributes, `void` and the name.
_DECLARATION = re.compile(
    r"(?i:kernel)\b[^;{}]*?\bvoid\b[^;{}]*?\b(?!__attribute__|reqd_)(\w+)\s*\("
)


def assembly(
    program: object,
    kernel: str | None = None,
    *,
    target: str = "amd",
    defines: Mapping[str, Any] | None = None,
) -> Listing:
    """The code that a compiler makes of a kernel. No GPU is needed, and nothing is run.

    Args:
        program: a `Program`, one of its kernels, a workload, a `BuildRequest` or a file's path.
        kernel: the kernel's name, which a program with only one does not need.
        target: "amd", "intel", "nvidia" or "cpu". The first three can name a chip, as in
            "amd:gfx1100", "intel:dg1" and "nvidia:sm_80". Plain "nvidia" asks the driver of this
            machine's card, if there is one.
        defines: defines to add or change.

    Example:
        listing = oclnb.assembly("examples/transpose.cl", target="amd:gfx1100")
        print(listing.registers, listing.spills, listing.text)
    """
    request, own_kernel = request_of(program)
    request, kernel = request.with_defines(defines or {}), kernel or own_kernel
    vendor, _, chip = str(target).strip().lower().partition(":")
    if vendor not in TARGETS or (vendor == "cpu" and chip):
        raise InputError(
            f"{target!r} is not a target: use {', '.join(TARGETS)}, or one chip such as amd:gfx1100"
        )
    if vendor != "nvidia" and request.defines.get("VENDOR_NVIDIA"):
        request = request.with_defines(
            {"VENDOR_NVIDIA": 0}
        )  # It selects inline PTX in our kernels.
    sources = assemble(request).files
    listing = _compile(request, list(sources), kernel, vendor, chip)
    if isinstance(program, KernelWorkload) and listing.kernel == (own_kernel or listing.kernel):
        listing = _with_local_arguments(listing, program.with_request(request))
    return dataclasses.replace(listing, defines=request.all_defines, sources=sources)


def request_of(program: object) -> tuple[BuildRequest, str | None]:
    """What `program` builds, and the kernel that it stands for if it names one."""
    if isinstance(program, str | os.PathLike):
        return BuildRequest(program), None
    if isinstance(program, Kernel):
        return program.program.request, program.name
    request = getattr(program, "request", program)
    if not isinstance(request, BuildRequest):
        wanted = "a program, a kernel, a workload or a file's path"
        raise InputError(f"expected {wanted}, not {type(program).__name__}")
    return request, program.kernel if isinstance(program, KernelWorkload) else None


def kernels_in(found: Discovery) -> list[str]:
    """The kernels that a source seems to declare. Only a compiler can be sure."""
    code = [
        line
        for file, text in found.files.items()
        for number, line in enumerate(parse_file(text).code, 1)
        if number not in found.inactive.get(file, ())
    ]
    return list(dict.fromkeys(_DECLARATION.findall("\n".join(code))))


def _with_local_arguments(listing: Listing, workload: KernelWorkload) -> Listing:
    """A compiler sees only the local memory that the kernel declares."""
    (_, group), args, _ = workload.resolve({})
    passed = sum(int(each.nbytes) for each in args if isinstance(each, Local))
    if not passed:
        return listing
    nbytes, occupancy = (listing.local_memory or 0) + passed, listing.occupancy
    if occupancy and listing.lanes:
        waves = -(-int(np.prod(group or amd.USUAL_GROUP)) // listing.lanes)
        occupancy = min(occupancy, amd.occupancy_with(nbytes, waves, listing.target))
    note = f"The local memory includes {passed:,} bytes of `Local` arguments."
    changes = {"local_memory": nbytes, "occupancy": occupancy, "notes": (*listing.notes, note)}
    return dataclasses.replace(listing, **changes)  # type: ignore[arg-type]


def _compile(
    request: BuildRequest, files: list[str], kernel: str | None, vendor: str, chip: str
) -> Listing:
    if vendor == "amd":
        return amd.amd_listing(request, files, kernel, chip)
    if vendor == "intel":
        return intel.intel_listing(request, files, kernel, chip)
    if vendor == "nvidia":
        if not chip and (card := _device_of("nvidia", "gpu")):
            return nvidia.driver_listing(request, files, kernel, card)
        return nvidia.clang_listing(request, files, kernel, chip)
    if pocl := _device_of("pocl", "cpu"):
        return cpu.pocl_listing(request, files, kernel, pocl)
    return cpu.clang_listing(request, files, kernel)


def _device_of(vendor: str, kind: str) -> Device | None:
    return next((d for d in real_devices() if (d.vendor, d.kind) == (vendor, kind)), None)
