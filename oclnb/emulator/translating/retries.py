"""Makes one atomic of the loop with which OpenCL programs add floats.

    do { seen = found; found = atomic_cmpxchg(p, seen, as_uint(as_float(seen) + x)); }
    while (found != seen);

In lock-step, only one of the lanes that share an address would get through in each turn. Here all
add at once, and each is told that it had expected just what it found.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oclnb.emulator.ir.syntax import Function, Instruction, value_of
from oclnb.emulator.ir.types import floating
from oclnb.emulator.library import atomics
from oclnb.emulator.translating import calls, instructions
from oclnb.emulator.translating.scope import Scope

_OPERATIONS: dict[str, atomics.Combine] = {"fadd": np.add, "fsub": np.add, "fmul": np.multiply}
_OPERATIONS |= {"fmin": np.fmin, "fmax": np.fmax, "min": np.fmin, "max": np.fmax}


class RetryLoop(NamedTuple):
    """The `swap`, the instruction that makes the `seen` value, and those `derived` from that.

    The `update` combines the seen value with its operand at `other`.
    """

    swap: Instruction
    seen: Instruction
    update: Instruction
    other: int
    derived: list[Instruction]


def find_retry_loops(function: Function) -> dict[str, RetryLoop]:
    """By the label of the loop's only block."""
    found = {}
    for label, block in function.blocks.items():
        swaps = [each for each in block if each.callee in ("atomic_cmpxchg", "atom_cmpxchg")]
        alone = len(swaps) == 1 and label in block[-1].targets and block[-1].opcode == "br"
        if alone and (retry := _recognise(function, block, swaps[0])):
            found[label] = retry
    return found


def _recognise(function: Function, block: list[Instruction], swap: Instruction) -> RetryLoop | None:
    def source(operand: str) -> Instruction | None:
        maker = function.definitions.get(value_of(operand.partition(" to ")[0]))
        return source(maker.operands[0]) if maker and maker.opcode == "bitcast" else maker

    seen, update, test = source(swap.operands[1]), source(swap.operands[2]), None
    if len(block[-1].targets) == 2:
        test = source(block[-1].operands[0])
    if not (seen in block and update in block and test in block) or not (seen and update and test):
        return None
    compared = [source(each) for each in test.operands]
    if test.opcode not in ("icmp", "fcmp") or set(compared) != {seen, swap}:
        return None
    sides = [source(each) is seen for each in update.operands]
    if (update.callee or update.opcode) not in _OPERATIONS or sorted(sides) != [False, True]:
        return None
    if (update.opcode == "fsub" and sides[1]) or not {"float", "double"} & {*update.text.split()}:
        return None
    derived = [seen]
    for each in block[: block.index(swap)]:
        if each.opcode != "phi" and any(each in function.users[d.result] for d in derived):
            derived.append(each)
    simple = all(each is update or each.opcode == "bitcast" for each in derived[1:])
    # A loop that also counts its turns, or stores something, has to take them all.
    others = [each for each in block if each.opcode in ("phi", "store") and each is not seen]
    if not simple or others:
        return None
    return RetryLoop(swap, seen, update, sides.index(False), derived[1:])


def translate_retry(scope: Scope, retry: RetryLoop) -> list[str]:
    code, update = scope.code, retry.update
    pointer, expected = (scope.operand(each) for each in retry.swap.operands[:2])
    real = floating(expected.kind.bits)
    amount = scope.typed(real, value_of(update.operands[retry.other])).name
    amount = code.pure(f"-{amount}") if update.opcode == "fsub" else amount
    operation = _OPERATIONS[update.callee or update.opcode]
    where = "B", scope.point(retry.swap, "atomic"), "L", pointer.name
    old = code.value(code.call_text(atomics.update, *where, operation, amount), needed=True)
    seen_as = scope.types.read(retry.seen.operands[0])[0]
    scope.names[retry.seen.result] = instructions.reinterpret(scope, real, [old], seen_as)
    for each in retry.derived:
        translator = calls if each.opcode == "call" else instructions
        scope.names[each.result] = translator.translate(scope, each)
    return instructions.reinterpret(scope, real, [old], expected.kind)
