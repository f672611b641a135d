"""Makes one function of a kernel and its helpers, optimised as NVIDIA's compiler would."""

from __future__ import annotations

import re

from oclnb.emulator.clang import run_clang
from oclnb.emulator.ir.syntax import NAME, Instruction, value_of, vector_shape

WIDEST = 16
"""The most bytes that a lane moves in one access."""
AS_TEXT = ("-S", "-emit-llvm", "-fno-discard-value-names", "-w")

# Told that the target is a GPU, the optimiser does not copy blocks in ways that split warps.
_GPU = "nvptx64-nvidia-cuda"
_OPTIMISER = (
    *("-O3", "-fno-vectorize", "-fno-slp-vectorize", "-mllvm", "-disable-vector-combine"),
    *("-mllvm", "-unroll-runtime=false"),  # Makers unroll loops of unknown length differently.
    *("-mllvm", "-unroll-max-count=4"),  # Enough to join neighbouring accesses.
    *("-mllvm", "-replexitval=never"),  # Closed forms of loops need integers of over 64 bits.
)
_DEFINITION = re.compile(rf"^define (.*?)(spir_\w+ [^@]*@({NAME})\(.*\))(.*? #\d+)", re.MULTILINE)
_VECTOR_CALL = re.compile(r"^  (.* @_Z\d+v(?:load|store).*)", re.MULTILINE)
_LOCAL_VARIABLE = re.compile(r"^(@.* addrspace\(3\) global .*, align )(\d+)", re.MULTILINE)
_JUMP_BACK = re.compile(rf"br label %{NAME},.* !llvm\.loop !(\d+)")


def inline_into(module: str, symbol: str, *, optimise: bool) -> str:
    """The module, with every helper inlined into the function `symbol`."""

    def inlined(definition: re.Match[str]) -> str:
        if definition[3].strip('"') == symbol:
            return definition[0]
        return f"define internal {definition[2]}{definition[4]} alwaysinline"

    module = re.sub(r"^attributes .*", _without_barriers_to_inlining, module, flags=re.MULTILINE)
    module = _VECTOR_CALL.sub(_as_plain_access, _DEFINITION.sub(inlined, module))
    # A GPU's compiler lays out local variables itself, and so knows how they are aligned.
    module = _LOCAL_VARIABLE.sub(lambda found: f"{found[1]}{max(int(found[2]), WIDEST)}", module)
    if optimise:
        module = _with_single_latches(module)
    # In NVIDIA's numbering, the generic address space of OpenCL 2 would be read-only memory.
    target = _GPU if optimise and "addrspace(4)" not in module else "spir64"
    passes = _OPTIMISER if optimise else ("-O0",)
    return run_clang(["-x", "ir", *AS_TEXT, *passes, "-target", target], module)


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
        if jump.start() != ends[jump[1]]:
            return f"br label %{latch}"
        return f"br label %{latch}\n{latch}:\n  {jump[0]}"

    return _JUMP_BACK.sub(through_latch, module)


def _as_plain_access(found: re.Match[str]) -> str:
    """`vload4(n, p)` reads four floats at `p + 4 * n`, aligned only as one float is."""
    call = Instruction.parse(found[1])
    if not re.fullmatch(r"v(load|store)(\d+|a?_half\d*(_rt.)?)", call.callee):
        return found[0]
    location = f", !dbg {call.location}" if call.location else ""
    bare = [re.sub(r" (noundef|nofpclass\(.*?\))", "", each) for each in call.operands]
    *value, index, pointer = bare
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
