"""Estimates the registers that a work-item needs, from the values that are alive at once."""

from __future__ import annotations

import functools
import re

from oclnb.emulator import VirtualKernel
from oclnb.emulator.ir.syntax import NAME, Instruction

_FOR_ADDRESSES_AND_IDS = 10
# Conditions have registers of their own, and the rest are worked out again where they are needed.
_NO_REGISTER = ("icmp", "fcmp", "alloca", "getelementptr")


@functools.lru_cache(maxsize=16)
def registers_needed(kernel: VirtualKernel) -> int:
    blocks = kernel.function.blocks
    words = {
        each.result: kernel.scalars.get(each.result, 0) * _words_in_a_scalar(each)
        for block in blocks.values()
        for each in block
    }
    uses = {
        each: {value for value in re.findall(f"%{NAME}", " ".join(each.operands)) if value in words}
        for block in blocks.values()
        for each in block
    }
    at_start: dict[str, set[str]] = {label: set() for label in blocks}
    most, changed = 0, True
    while changed:
        changed = False
        for label, block in reversed(blocks.items()):
            alive = set().union(*(at_start[target] for target in block[-1].targets))
            for phi in (p for to in block[-1].targets for p in blocks[to] if p.opcode == "phi"):
                alive.update(re.findall(rf"(%{NAME}), %{re.escape(label)} \]", phi.text))
            held = sum(words.get(value, 0) for value in alive)
            for each in reversed(block):
                most = max(most, held)
                new = set() if each.opcode == "phi" else uses[each] - alive
                held += sum(map(words.__getitem__, new))
                held -= words[each.result] if each.result in alive else 0
                alive |= new
                alive.discard(each.result)
            changed, at_start[label] = changed or alive != at_start[label], alive
    return most + _FOR_ADDRESSES_AND_IDS


def _words_in_a_scalar(instruction: Instruction) -> int:
    if instruction.opcode in _NO_REGISTER:
        return 0
    return 2 if "double" in instruction.text else 1
