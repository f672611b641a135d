"""Machine code for AMD's GPUs. AMD's own OpenCL compiler is clang with these device libraries."""

from __future__ import annotations

import re
import sys
from pathlib import Path

from oclnb.emulator.clang import MissingToolError, clang_version
from oclnb.errors import InputError
from oclnb.opencl import BuildRequest
from oclnb.profiling.clang import compile_with_clang
from oclnb.profiling.listings import reading
from oclnb.profiling.listings.listing import Listing

DEFAULT_CHIP = "gfx90a"
USUAL_GROUP = 256
_PREFIXES = (
    f"{sys.prefix}/lib",
    "/opt/rocm",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
)
_BYTES_PER_REGISTER = 4
_SIMD_UNITS, _LOCAL_BYTES = 4, 64 * 1024  # Of a compute unit.


def device_libraries() -> Path:
    """The folder of AMD's built-in functions, as bitcode."""
    for prefix in _PREFIXES:
        if (folder := Path(prefix, "amdgcn", "bitcode")).is_dir():
            return folder
    raise MissingToolError("The package rocm-device-libs", "Install it with conda or apt.")


def chips() -> list[str]:
    """The chips that the device libraries know."""
    versions = (file.stem.rpartition("_")[2] for file in device_libraries().glob("oclc_isa_*.bc"))
    return sorted((f"gfx{v}" for v in versions if v.isalnum()), key=lambda chip: (len(chip), chip))


def amd_listing(request: BuildRequest, files: list[str], kernel: str | None, chip: str) -> Listing:
    chip = chip or DEFAULT_CHIP
    if chip not in chips():
        raise InputError(f"{chip!r} is not one of AMD's chips: use {', '.join(chips())}")
    target = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={chip}"]
    flags = [*target, f"--rocm-device-lib-path={device_libraries()}", "-O3", "-S"]
    text = compile_with_clang(request, flags, f"amd:{chip}")

    names = re.findall(r"\.amdhsa_kernel (\w+)", text)
    kernel = reading.choose_kernel(kernel, names, request.title)
    code = reading.with_callees(reading.functions_in(text), kernel)
    # A comment follows each kernel, and a table of them all ends the file.
    comment = text.partition(f".amdhsa_kernel {kernel}\n")[2]
    table = text[text.index("amdhsa.kernels:") :].split("\n  - ")
    entry = next(entry for entry in table if re.search(rf"\n    \.name: +'?{kernel}'?\n", entry))
    scalars = _figure(entry, ".sgpr_count")
    spilled = _figure(entry, ".vgpr_spill_count")
    notes = [f"The registers are the vector ones; a wavefront also takes {scalars} scalar ones."]
    if spilled_scalars := _figure(entry, ".sgpr_spill_count"):
        notes.append(f"{spilled_scalars} more are kept in lanes of vector registers.")
    return Listing(
        kernel=kernel,
        target=f"amd:{chip}",
        compiler=f"{clang_version()} with AMD's device libraries",
        lines=reading.read_lines(code, text, files, ";"),
        registers=_figure(entry, ".vgpr_count"),
        spills=None if spilled is None else spilled * _BYTES_PER_REGISTER,
        private_memory=_figure(entry, ".private_segment_fixed_size"),
        local_memory=_figure(entry, ".group_segment_fixed_size"),
        occupancy=_figure(comment, "; Occupancy"),
        lanes=_figure(entry, ".wavefront_size"),
        notes=tuple(notes),
    )


def occupancy_with(local_bytes: int, waves: int, target: str) -> int:
    """The waves on a SIMD unit that local memory leaves room for, if a group has so many."""
    is_rdna = re.search(r"gfx1\d{3}", target)  # Its four units share the memory of two.
    groups = _LOCAL_BYTES * (2 if is_rdna else 1) // local_bytes
    return max(-(-groups * waves // _SIMD_UNITS), 1)


def _figure(text: str, key: str) -> int | None:
    found = re.search(rf"{re.escape(key)}: +(\d*)", text)
    return int(found[1]) if found and found[1] else None
