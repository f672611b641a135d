"""Compiles a kernel as NVIDIA's compiler would, instruments it, and translates it to SPIR-V."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass

from oclnb.emulator.ir.syntax import (
    NAME,
    Function,
    Instruction,
    source_name,
    value_of,
)
from oclnb.emulator.place import Place
from oclnb.errors import UnsupportedError
from oclnb.opencl import BuildRequest
from oclnb.opencl.programs.sources import kernel_root
from oclnb.profiling.clang import compile_with_clang, run_tool
from oclnb.profiling.counters.instrumenting.accesses import WIDEST
from oclnb.profiling.counters.instrumenting.addresses import vector_shape
from oclnb.profiling.counters.instrumenting.probes import Instrumenter
from oclnb.profiling.counters.sites import Site

_AS_TEXT = ("-S", "-emit-llvm", "-fno-discard-value-names")
_FRONT_END = (
    *("-target", "spir64", "-O3", "-Xclang", "-disable-llvm-passes", *_AS_TEXT, "-w"),
    "-fdebug-compilation-dir=.",  # Clang would otherwise cut the working folder out of paths.
    "-fno-strict-aliasing",  # NVIDIA's compiler reads an int again after any store of a float.
    "-fno-jump-tables",
    *("-Xclang", "-disable-lifetime-markers"),  # With them, `break` and `continue` take detours.
)
# Told that the target is a GPU, the optimiser does not copy blocks in ways that split warps.
_GPU = "nvptx64-nvidia-cuda"
_OPTIMISER = (
    *("-x", "ir", "-O3", *_AS_TEXT, "-w", "-fno-vectorize", "-fno-slp-vectorize"),
    *("-mllvm", "-disable-vector-combine"),
    *(
        "-mllvm",
        "-unroll-runtime=false",
    ),  # Makers unroll loops of unknown length differently.
    *("-mllvm", "-unroll-max-count=4"),  # Enough to join neighbouring accesses.
    *("-mllvm", "-replexitval=never"),  # Closed forms of loops need integers that SPIR-V lacks.
)
_DEFINITION = re.compile(rf"^define (.*?)(spir_\w+ [^@]*@({NAME})\(.*\))(.*? #\d+)", re.MULTILINE)
_VECTOR_CALL = re.compile(r"^  (.* @_Z\d+v(?:load|store).*)", re.MULTILINE)
_LOCAL_VARIABLE = re.compile(r"^(@.* addrspace\(3\) global .*, align )(\d+)", re.MULTILINE)
_JUMP_BACK = re.compile(rf"br label %{NAME},.* !llvm\.loop !(\d+)")
_TARGET = re.compile(r"(?:^target .*\n)+", re.MULTILINE)


@dataclass(frozen=True)
class InstrumentedBuild:
    """A kernel as SPIR-V that takes three more buffers. See `Instrumenter` for the rest."""

    spirv: bytes
    symbol: str
    start: Place
    sites: list[Site]
    uncounted: dict[str, Place]


def instrument(
    request: BuildRequest, kernel: str, extensions: Collection[str]
) -> InstrumentedBuild:
    """Build one kernel of a request for a device that has these `extensions`."""
    # A source that sees a maker's own extension may use functions that clang does not declare.
    common = [name for name in extensions if name.startswith(("cl_khr_", "__opencl_c_"))]
    offered = ",".join(["-all", *(f"+{name}" for name in common)])
    recorder = kernel_root() / "profiler" / "recorder.clh"
    flags = [*_FRONT_END, "-Xclang", f"-cl-ext={offered}", "-include", str(recorder)]
    module = compile_with_clang(request, flags, "the profiler")
    symbols = [found[3].strip('"') for found in _DEFINITION.finditer(module)]
    symbol = next((each for each in symbols if source_name(each) == kernel), None)
    if symbol is None:
        raise UnsupportedError(f"clang finds no kernel {kernel} in {request.title}")
    instrumenter = Instrumenter(Function.parse(_optimise(module, symbol), symbol))
    module = re.sub(
        r"^!llvm\.dbg\.cu .*|,? !(dbg|llvm\.loop) !\d+", "", instrumenter.run(), flags=re.M
    )
    assemble = [
        "-x",
        "ir",
        "-target",
        "spir64",
        "-c",
        "-emit-llvm",
        "-Xclang",
        "-disable-llvm-passes",
    ]
    bitcode = run_tool("clang", [*assemble, "-o", "-", "-"], module.encode())
    spirv = run_tool("llvm-spirv", ["--spirv-max-version=1.2", "-o", "-", "-"], bitcode)
    start = instrumenter.locations.start
    return InstrumentedBuild(spirv, symbol, start, instrumenter.sites, instrumenter.uncounted)


def _optimise(module: str, symbol: str) -> str:
    """Inline every helper into the kernel, so that each call of one has sites of its own."""

    def inlined(definition: re.Match[str]) -> str:
        if definition[3].strip('"') == symbol:
            return definition[0]
        if definition[3].startswith("oclnb_"):
            return definition[0] + " noinline" * (definition[3] == "oclnb_note")
        return f"define internal {definition[2]}{definition[4]} alwaysinline"

    module = re.sub(r"^attributes .*", _without_barriers_to_inlining, module, flags=re.MULTILINE)
    module = _VECTOR_CALL.sub(_as_plain_access, _DEFINITION.sub(inlined, module))
    # A GPU's compiler lays out local variables itself, and so knows how they are aligned.
    module = _LOCAL_VARIABLE.sub(lambda found: f"{found[1]}{max(int(found[2]), WIDEST)}", module)
    module = _with_single_latches(module)
    # In NVIDIA's numbering, the generic address space of OpenCL 2 would be read-only memory.
    target = "spir64" if "addrspace(4)" in module else _GPU
    optimised = run_tool("clang", [*_OPTIMISER, "-target", target, "-o", "-", "-"], module.encode())
    original = "".join(_TARGET.findall(module))
    return _TARGET.sub(lambda _: original, optimised.decode(errors="replace"))


def _without_barriers_to_inlining(attributes: re.Match[str]) -> str:
    """Clang also takes any function, such as `sqrt`, for one that all lanes must reach together."""
    text = re.sub(r" (noinline|optnone)\b", "", attributes[0])
    return text.replace(" convergent", " speculatable") if "memory(none)" in text else text


def _with_single_latches(module: str) -> str:
    """Send each `continue` of a `while` through the loop's end, where its lanes wait for the rest.

    The optimiser would otherwise take it for an inner loop, in which they run ahead.
    """
    ends = {jump[1]: jump.start() for jump in _JUMP_BACK.finditer(module)}

    def through_latch(jump: re.Match[str]) -> str:
        latch = f"oclnb.latch{jump[1]}"
        return f"br label %{latch}" + f"\n{latch}:\n  {jump[0]}" * (jump.start() == ends[jump[1]])

    return _JUMP_BACK.sub(through_latch, module)


def _as_plain_access(found: re.Match[str]) -> str:
    """`vload4(n, p)` reads four floats at `p + 4 * n`, aligned only as one float is."""
    call = Instruction.parse(found[1])
    location = f", !dbg {call.location}" if call.location else ""
    *value, index, pointer = [each.replace(" noundef", "") for each in call.operands]
    space, address = pointer.removesuffix(value_of(pointer)), f"%oclnb.at{found.start()}"
    if halves := re.match(r"v\w+?(a?)_half(\d*)", call.callee):
        # These convert, and so stay calls. Only their index goes into the pointer.
        count = 4 if halves[1] and halves[2] == "3" else int(halves[2] or 1)
        step = f"  {address} = getelementptr [{count} x i16], {pointer}, {index}{location}"
        arguments = f"{call.operands[-2]}, {call.operands[-1]}"
        return f"{step}\n  {found[1].replace(arguments, f'i64 0, {space}{address}')}"
    count, element = vector_shape(call.text)
    bits = {"half": 16, "float": 32, "double": 64}.get(element) or int(element[1:])
    access = f"store {value[0]}" if value else f"{call.result} = load <{count} x {element}>"
    step = f"getelementptr inbounds [{count} x {element}], {pointer}, {index}{location}"
    return f"  {address} = {step}\n  {access}, {space}{address}, align {bits // 8}{location}"
