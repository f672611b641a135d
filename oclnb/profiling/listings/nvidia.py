"""PTX, which is as far as NVIDIA's OpenCL shows its code: from its driver, or else from clang."""

from __future__ import annotations

import re

from oclnb.emulator.clang import clang_version
from oclnb.errors import InputError
from oclnb.opencl import BuildRequest, Runtime
from oclnb.opencl.hardware.devices import Device
from oclnb.opencl.programs.sources import find_kernel_file
from oclnb.profiling.clang import compile_with_clang
from oclnb.profiling.listings import reading
from oclnb.profiling.listings.listing import AssemblyLine, Listing

DEFAULT_CHIP = "sm_90"
_WARP = 32
_FUNCTION = re.compile(
    r"^(?:\.\w+ +)*\.(entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)[^{;]*^\{$(.*?)^\}$",
    re.DOTALL | re.MULTILINE,
)
_VARIABLE = r"^\s*\.{space}\s+\.align \d+ \.[a-z](\d+)\s+[\w$]+(?:\[(\d+)\])?;"
_VIRTUAL = (
    "PTX is no machine code: its registers are virtual, and the driver compiles it once more."
)


def driver_listing(
    request: BuildRequest, files: list[str], kernel: str | None, device: Device
) -> Listing:
    """The PTX of a real card's driver, with the figures of the machine code made from it."""
    with Runtime(device) as rt:
        program = request.replace(options=request.options.replace(debug=True, verbose=True)).build(
            rt
        )
        info = program.kernel(kernel).info
        text = program.binary.rstrip(b"\0").decode(errors="replace")
    chip = re.findall(r"\.target (sm_\w+)", text)[0]
    return Listing(
        kernel=info.name,
        target=f"nvidia:{chip}",
        compiler=f"NVIDIA's driver {device.driver}",
        lines=_lines(_code(text, info.name, request.title)[1], text, files),
        registers=info.registers,
        spills=info.spills,
        private_memory=info.private_memory,
        local_memory=info.local_memory,
        lanes=_WARP,
        notes=(_VIRTUAL, "The figures are those of the final code."),
    )


def clang_listing(
    request: BuildRequest, files: list[str], kernel: str | None, chip: str
) -> Listing:
    chip = chip or DEFAULT_CHIP
    if not re.fullmatch(r"sm_\d\d\d?a?", chip):
        raise InputError(f"{chip!r} is not one of NVIDIA's chips, which have names such as sm_90")
    target = ["-target", "nvptx64-nvidia-nvcl", f"-march={chip}", "-nogpulib"]
    built_ins = ["-include", str(find_kernel_file("assembly/ptx_built_ins.clh"))]
    # With later versions of DWARF, clang 19 crashes on a call to a function that it has not seen.
    flags = [*target, *built_ins, "-gdwarf-2", "-gline-tables-only", "-O3", "-S"]
    text = compile_with_clang(request, flags, f"nvidia:{chip}")
    kernel, code = _code(text, kernel, request.title)
    notes = [_VIRTUAL, "Only a real card's driver tells the registers and spills."]
    if re.search(r"\b_Z\d", code):
        notes.append("Calls to names that start with _Z are built-in functions, which it inlines.")
    return Listing(
        kernel=kernel,
        target=f"nvidia:{chip}",
        compiler=clang_version(),
        lines=_lines(code, text, files),
        private_memory=_bytes_in(code, "local"),
        local_memory=_bytes_in(code, "shared"),
        lanes=_WARP,
        notes=tuple(notes),
    )


def _code(text: str, wanted: str | None, title: str) -> tuple[str, str]:
    """The kernel's name, and its text with that of the functions that it calls."""
    found = _FUNCTION.findall(text)
    kernel = reading.choose_kernel(
        wanted, [name for kind, name, _ in found if kind == "entry"], title
    )
    return kernel, reading.with_callees({name: f"{name}:{body}" for _, name, body in found}, kernel)


def _lines(code: str, whole: str, files: list[str]) -> tuple[AssemblyLine, ...]:
    # A call is spread over many rows, with its arguments in braces around it.
    code = re.sub(r"^\s*[{}]\s*(//.*)?$|^\$L__tmp\d+:$", "", code, flags=re.MULTILINE)
    code = re.sub(r"\bcall\b[^;]*;", lambda call: " ".join(call[0].split()), code)
    return reading.read_lines(code, whole, files, "//")


def _bytes_in(code: str, space: str) -> int:
    variables = re.findall(_VARIABLE.format(space=space), code, re.MULTILINE)
    return sum(int(bits) // 8 * int(count or 1) for bits, count in variables)
