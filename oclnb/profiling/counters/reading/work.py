"""What one lane's share of an IR instruction counts as."""

from __future__ import annotations

import re
from collections import Counter

from oclnb.emulator.ir.syntax import Instruction, value_of, vector_shape

_FLOAT = {"fadd", "fsub", "fmul", "fdiv", "frem"}
_INTEGER = {"add", "sub", "mul", "udiv", "sdiv", "urem", "srem"}
_INTEGER |= {"shl", "lshr", "ashr", "and", "or", "xor"}
# These only rename registers, or become part of another instruction.
_FREE = {"phi", "alloca", "freeze", "bitcast", "addrspacecast", "zext", "sext", "trunc", "fneg"}
_FREE |= {"extractelement", "insertelement", "shufflevector", "extractvalue", "insertvalue"}
_BOOKKEEPING = re.compile(r"llvm\.(lifetime|assume|experimental|dbg)|__oclnb_event")
_MOVES = re.compile(r"convert_|v(load|store)|atom|shuffle|select|read_image|sub_group|work_group")
_INTEGER_FUNCTION = re.compile(r"(llvm\.[su]?)?(min|max|abs|clamp|mul|mad|rotate|fsh|clz|popcount)")
# For each component. Any other function of floats counts as one operation.
_FLOAT_OPERATIONS = {"fma": 2, "mad": 2, "fmuladd": 2, "dot": 2, "length": 2, "cross": 3}
_FLOAT_OPERATIONS |= {"mix": 3, "distance": 3, "normalize": 3}
_DIVISIONS = ("udiv", "sdiv", "urem", "srem")
_OFTEN_FREE = re.compile("get_|__oclnb_|getelementptr")
_SLOTS = (
    ("(native|half)_|fdiv|r?sqrt", 4),
    ("exp|(fast_)?(length|distance|normalize)", 10),
    ("pow|rootn|tan|[lt]gamma|erfc|fmod|frem|rem", 80),
    ("a?(sin|cos|tan)|log|erf|cbrt|hypot", 25),
)


def work_of(instruction: Instruction) -> Counter[str]:
    """Instructions, operations and barriers. An operation on a vector counts for each component."""
    opcode, callee = instruction.opcode, instruction.callee
    if opcode in _FREE or _BOOKKEEPING.match(callee) or len(instruction.targets) == 1:
        return Counter()
    if opcode in ("ret", "unreachable"):
        return Counter()
    if callee in ("barrier", "work_group_barrier"):
        return Counter(instructions=1, barriers=1)
    if opcode in ("load", "store", "getelementptr") or _MOVES.match(callee):
        return Counter(instructions=1)
    components = vector_shape(instruction.text)[0]
    work = Counter(instructions=components)
    of_floats = any(
        re.match(r"(<\d+ x )?(half|float|double)", each) for each in instruction.operands
    )
    if opcode in _FLOAT:
        work["float_operations"] = components
    elif callee and of_floats:
        name = callee.split(".")[1] if callee.startswith("llvm.") else callee.removeprefix("fast_")
        work["float_operations"] = components * _FLOAT_OPERATIONS.get(name, 1)
    elif opcode in _INTEGER or _INTEGER_FUNCTION.match(callee):
        work["integer_operations"] = components
    return work


def issue_slots(instruction: Instruction) -> float:
    """Roughly how many plain instructions of a GPU it takes the place of."""
    count = work_of(instruction)["instructions"]
    name = instruction.callee.removeprefix("llvm.") or instruction.opcode
    if _OFTEN_FREE.match(name):
        return count / 2
    if name in _DIVISIONS:
        by_a_constant = value_of(instruction.operands[1]).lstrip("-").isdigit()
        return count * (4 if by_a_constant else 50 if " i64 " in instruction.text else 20)
    slots = next((n for pattern, n in _SLOTS if re.match(pattern, name)), 1)
    if slots > 1 and re.search(r"\b(fast|afn|arcp)\b", instruction.text):
        slots = min(slots, 10)
    if "double" in instruction.text and instruction.opcode not in (
        "load",
        "store",
        "getelementptr",
    ):
        slots *= 2 if slots == 1 else 5
    return count * slots
