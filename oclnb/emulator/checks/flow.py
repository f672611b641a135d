"""Which bytes of an access the source means.

Clang reads a whole vector for `v.x`, and for `v.x = 1` it also writes the rest back. It copies a
struct with its padding. So the value of each load is followed, byte by byte, to where it ends.
"""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oclnb.emulator.ir.syntax import Instruction, value_of
from oclnb.emulator.lanes import Integers
from oclnb.emulator.memory import Touch
from oclnb.emulator.translating.kernel import VirtualKernel

ByteMask = NDArray[np.bool_]

_ELSEWHERE = -1  # A byte of a value that does not come from the load.
_SHARED = re.compile(r"ptr addrspace\([134]\)")


class LoadedBytes(NamedTuple):
    """Those of a load that are computed with, that are only `copied`, and that are `put_back`."""

    used: ByteMask
    copied: ByteMask
    put_back: ByteMask


class ByteFlow:
    """Follows each load of a kernel when it first runs.

    Attributes:
        copies: for a store, each load that it copies, and the byte of that for each of its own.
        guesses: the loads that only give a compare-and-swap its first guess.
    """

    def __init__(self, kernel: VirtualKernel) -> None:
        self._function, self._types = kernel.function, kernel.types
        self._loads: dict[tuple[Instruction, int], LoadedBytes] = {}
        self._stores: dict[tuple[Instruction, int], ByteMask] = {}
        self._put_back: dict[Instruction, Integers] = {}
        self.copies: dict[Instruction, list[tuple[Instruction, Integers]]] = defaultdict(list)
        self.guesses = self._guesses()

    def loaded(self, touch: Touch) -> LoadedBytes:
        load, nbytes = key = touch.point.instruction, touch.nbytes
        if key not in self._loads:
            fate = self._loads[key] = LoadedBytes(*np.zeros((3, nbytes), bool))
            if is_block_copy(load):
                fate.copied[:] = True
            elif load.opcode == "load" and self._types.read(load.operands[0])[0].kind == "vector":
                self._follow(load, fate, load.result, np.arange(nbytes))
            else:
                fate.used[:] = True
        return self._loads[key]

    def stored(self, touch: Touch) -> ByteMask:
        """The bytes that a store or an atomic gives a new value."""
        store, nbytes = key = touch.point.instruction, touch.nbytes
        if key not in self._stores:
            mask = self._stores[key] = np.full(nbytes, store.opcode != "store")
            for dtype, at in touch.fields:
                mask[at : at + dtype.itemsize] = True
            mask[self._put_back.get(store, [])] = False
        return self._stores[key]

    def _follow(self, load: Instruction, fate: LoadedBytes, value: str, origins: Integers) -> None:
        """`origins` has the byte of the load for each byte of `value`."""
        own = origins[origins != _ELSEWHERE]
        for user in self._function.users[value] if len(own) else ():
            if user.opcode == "store":
                same = value_of(user.operands[1]) == value_of(load.operands[1])
                stays = same & (origins == np.arange(len(origins)))
                moved = np.where(stays, _ELSEWHERE, origins)
                fate.put_back[origins[stays]] = True
                fate.copied[moved[moved != _ELSEWHERE]] = True
                self.copies[user].append((load, moved))
                if stays.any():
                    self._put_back[user] = np.flatnonzero(stays)
            elif user.opcode in ("bitcast", "freeze"):
                self._follow(load, fate, user.result, origins)
            elif user.opcode in ("extractelement", "insertelement", "shufflevector"):
                if (result := self._rearranged(user, value, origins)) is not None:
                    self._follow(load, fate, user.result, result)
                elif user.opcode == "extractelement":
                    fate.copied[own] = True
            elif user.opcode in ("phi", "select"):
                fate.copied[own] = True
            else:
                fate.used[own] = True

    def _rearranged(self, user: Instruction, value: str, origins: Integers) -> Integers | None:
        """The origins of a vector instruction's result. None if its index is a variable."""
        size = self._types.read(user.operands[0])[0].scalar.size

        def components(operand: str) -> Integers:
            count = self._types.read(operand)[0].count
            known = origins if value_of(operand) == value else np.full(count * size, _ELSEWHERE)
            return np.resize(known, (count, size))

        first, (kind, last) = components(user.operands[0]), self._types.read(user.operands[-1])
        if user.opcode == "shufflevector":
            both = np.vstack([first, components(user.operands[1]), np.full(size, _ELSEWHERE)])
            picks = re.findall(r"i32 (\w+)", last) or ["0"] * kind.count
            picks *= kind.count // len(picks)
            return both[[int(each) if each.isdigit() else -1 for each in picks]].ravel()
        if not last.isdigit() or int(last) >= len(first):
            return None
        if user.opcode == "extractelement":
            return first[int(last)].copy()
        first[int(last)] = components(user.operands[1])[0]
        return first.ravel()

    def _guesses(self) -> set[Instruction]:
        """Loads whose next access to shared memory is a compare-and-swap by the same pointer."""
        guesses, load = set(), None
        for each in (each for block in self._function.blocks.values() for each in block):
            if each.opcode in ("load", "store") and _SHARED.match(each.operands[1]):
                load = each if each.opcode == "load" else None
            elif load and "cmpxchg" in each.callee:
                if self._root(load.operands[1]) == self._root(each.operands[0]):
                    guesses.add(load)
                load = None
        return guesses

    def _root(self, pointer: str) -> str:
        """The variable that a pointer was worked out from, past any that merely copies it."""
        value, seen = value_of(pointer), set()
        while value not in seen and (maker := self._function.definitions.get(value)):
            seen.add(value)
            if maker.opcode in ("getelementptr", "load"):
                value = value_of(maker.operands[1])
            elif maker.opcode == "alloca":
                stores = [each for each in self._function.users[value] if each.opcode == "store"]
                value = value_of(stores[0].operands[0]) if len(stores) == 1 else value
        return value


def is_block_copy(instruction: Instruction) -> bool:
    return instruction.callee.startswith(("llvm.memcpy", "llvm.memmove"))


@functools.lru_cache(maxsize=64)
def byte_flow(kernel: VirtualKernel) -> ByteFlow:
    return ByteFlow(kernel)
