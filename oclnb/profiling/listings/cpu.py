"""This processor's machine code: what PoCL runs, or else what clang makes of one work-item."""

from __future__ import annotations

import platform
import re
import subprocess
import tempfile
from pathlib import Path

from oclnb.emulator.clang import clang_command, clang_version
from oclnb.errors import UnsupportedError
from oclnb.opencl import BuildRequest
from oclnb.opencl.hardware.devices import Device
from oclnb.profiling.clang import compile_with_clang
from oclnb.profiling.listings import reading
from oclnb.profiling.listings.dumping import build_and_dump
from oclnb.profiling.listings.listing import Listing

_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
_SYNTAX = ["-masm=intel"] if _IS_X86 else []
_COMMENT = "#" if _IS_X86 else "//"
_SPILL = re.compile(r"(\[[^\]]*\]).*?(\d+)-byte (?:Folded )?Spill")


def pocl_listing(
    request: BuildRequest, files: list[str], kernel: str | None, device: Device
) -> Listing:
    """PoCL optimises a loop over the work-group. Clang's back end then writes that out as text."""
    clang = clang_command()
    with tempfile.TemporaryDirectory(prefix="oclnb-pocl-") as folder:
        settings = {"POCL_CACHE_DIR": folder, "POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES": "1"}
        info, symbol, *_ = build_and_dump(request, kernel, device.selector, settings)
        bitcode = next(Path(folder).glob(f"*/*/{symbol}/*/parallel.bc"), None)
        if bitcode is None:
            raise UnsupportedError(f"PoCL {device.driver} built {info.name}, but kept no bitcode")
        back_end_only = ["-O2", "-Xclang", "-disable-llvm-passes", *_SYNTAX]
        done = subprocess.run(
            [*clang, "-S", *back_end_only, bitcode, "-o", "-"], capture_output=True
        )
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip()
        raise UnsupportedError(
            f"{clang_version()} cannot read the code of PoCL {device.driver}. Install the release "
            f"of clang that PoCL is built with. It said: {complaint}"
        )
    text = done.stdout.decode(errors="replace")
    code = reading.with_callees(reading.functions_in(text), f"_pocl_kernel_{symbol}_workgroup")
    chip = re.match(r"(?:cpu|pthread)-(\w+)", device.name)
    return Listing(
        kernel=info.name,
        target=f"cpu:{chip[1]}" if chip else "cpu",
        compiler=f"PoCL {device.driver} and the back end of {clang_version()}",
        lines=reading.read_lines(code, text, files, _COMMENT),
        spills=_spilled_bytes(code),
        local_memory=info.local_memory,
        notes=(
            "This function runs a whole work-group, in loops between its barriers. For a launch, "
            "PoCL compiles it again with the group's size as a constant.",
        ),
    )


def clang_listing(request: BuildRequest, files: list[str], kernel: str | None) -> Listing:
    """For machines whose CPU driver does not show its code."""
    native = "-march=native" if _IS_X86 else "-mcpu=native"
    flags = [native, "-O3", "-S", "-w"]
    described = compile_with_clang(request, [*flags, "-emit-llvm"], "cpu")
    names = re.findall(r"^define [^@]*@(\w+)\(.*!kernel_arg_addr_space", described, re.MULTILINE)
    kernel = reading.choose_kernel(kernel, names, request.title)
    text = compile_with_clang(request, [*flags, *_SYNTAX], "cpu")
    code = reading.with_callees(reading.functions_in(text), kernel)
    return Listing(
        kernel=kernel,
        target="cpu",
        compiler=clang_version(),
        lines=reading.read_lines(code, text, files, _COMMENT),
        spills=_spilled_bytes(code),
        notes=(
            "This is one work-item, with built-in functions left as calls. A driver inlines those "
            "and vectorises across work-items; with PoCL installed, its real code is shown.",
        ),
    )


def _spilled_bytes(code: str) -> int:
    """The size of all the places on the stack that registers are spilled to."""
    return sum(int(size) for size in dict(_SPILL.findall(code)).values())
