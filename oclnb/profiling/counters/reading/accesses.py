"""The loads, stores and atomics that a GPU's compiler would make of a block of IR.

The IR's own are not those. A GPU moves at most 16 bytes for each lane, and only from an address
that is a multiple of that width. So its compiler cuts wide or poorly aligned accesses into
pieces, drops components that nobody uses, and joins neighbours whose alignment it can prove.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from oclnb.emulator.ir.optimising import WIDEST
from oclnb.emulator.ir.syntax import (
    Function,
    Instruction,
    space_of,
    value_of,
    vector_shape,
    without_flags,
)
from oclnb.emulator.memory import Action
from oclnb.profiling.counters.reading.addresses import Pointers, Root

GLOBAL, CONSTANT, LOCAL, GENERIC = 1, 2, 3, 4

_ATOMIC = re.compile(r"atom(ic)?_(?!work_item_fence|init)")
_HALVES = re.compile(r"v(load|store)(a?)_half(\d*)")
_FENCE = re.compile(r"barrier|fence")
_THREE_OF_FOUR = re.compile(r"<4 x i32> <(i32 \d, ){3}i32 (poison|undef)>")
_HARMLESS = ("llvm.", "printf", "prefetch", "get_image")


@dataclass(frozen=True)
class Transfer:
    """An access to the bytes `offsets` from `pointer`, which is a multiple of `alignment`."""

    instruction: Instruction
    action: Action
    pointer: str
    space: int
    roots: tuple[Root, ...]
    offsets: tuple[int, ...]
    alignment: int
    joinable: bool

    def may_overlap(self, other: Transfer) -> bool:
        if self.space != other.space:
            return False
        if not self.roots or not other.roots or set(self.roots) & set(other.roots):
            return True
        return not any(all(root.exclusive for root in each.roots) for each in (self, other))


class Accesses:
    """Finds the accesses of one function. `uncounted` gathers calls that reach memory unseen."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self.pointers = Pointers(function)
        self.uncounted: list[Instruction] = []

    def of_block(self, block: list[Instruction]) -> list[Transfer]:
        """The accesses as the hardware makes them, each to one unbroken stretch of bytes."""
        runs: list[list[Transfer]] = []
        growing: dict[object, list[Transfer]] = {}
        for instruction in block:
            if _FENCE.search(instruction.callee):
                growing.clear()
            for transfer in self._transfers(instruction):
                key = transfer.action, self.pointers.parts(value_of(transfer.pointer))[0]
                for other, (first, *_) in list(growing.items()):
                    both_read = transfer.action == first.action == "load"
                    if other != key and not both_read and transfer.may_overlap(first):
                        del growing[other]
                if transfer.joinable and key in growing:
                    growing[key].append(transfer)
                else:
                    runs.append([transfer])
                    if transfer.joinable:
                        growing[key] = runs[-1]
        return [piece for run in runs for piece in self._pieces(run)]

    def _pieces(self, run: list[Transfer]) -> Iterator[Transfer]:
        """Cover the bytes of a run, whose pointers differ by constants, with aligned accesses."""
        if run[0].action == "atomic":
            yield run[0]
            return
        constants = [self.pointers.parts(value_of(each.pointer))[1] for each in run]
        owners: dict[int, tuple[Transfer, int]] = {}
        for each, constant in zip(run, constants, strict=True):
            for offset in each.offsets:
                owners.setdefault(constant + offset, (each, constant))
        known = [(each.alignment, at) for each, at in zip(run, constants, strict=True)]
        alignment, origin = max(known)
        width = min(alignment, WIDEST)
        windows = [(at, width) for at in sorted({n - (n - origin) % width for n in owners})]
        for start, width in windows:
            used = [n for n in range(start, start + width) if n in owners]
            # Reading a fourth word in vain is cheaper than a second request.
            if len(used) == width or (run[0].action == "load" and len(used) == 12):
                owner, constant = owners[used[0]]
                first = start - constant
                yield replace(owner, offsets=tuple(range(first, first + width)))
            elif used:
                windows += [(start, width // 2), (start + width // 2, width // 2)]

    def _transfers(self, instruction: Instruction) -> Iterator[Transfer]:
        """The instruction's accesses outside private memory, as the IR has them."""
        for action, pointer, offsets, alignment in self._operands(instruction):
            roots, space = tuple(self.pointers.roots(value_of(pointer))), space_of(pointer)
            if space == GENERIC:
                space = roots[0].space if roots else GLOBAL
            joinable = action != "atomic" and " volatile " not in f" {instruction.text}"
            if space and offsets:
                where = pointer, space, roots, tuple(offsets)
                yield Transfer(instruction, action, *where, alignment, joinable)

    def _operands(self, instruction: Instruction) -> list[tuple[Action, str, list[int], int]]:
        """For each access: what it does, its pointer, its bytes and its alignment."""
        opcode, callee = instruction.opcode, instruction.callee
        operands = list(map(without_flags, instruction.operands))
        if opcode in ("load", "store"):
            action: Action = "load" if opcode == "load" else "store"
            return [(action, operands[1], self._bytes(instruction), _alignment(operands[-1]))]
        if _ATOMIC.match(callee):
            wide = re.search(r"\b(i64|double)\b", re.sub(r"\(ptr[^,]*", "", instruction.text))
            return [("atomic", operands[0], list(range(8 if wide else 4)), 1)]
        if halves := _HALVES.match(callee):
            nbytes = 2 * int(halves[3] or 1)
            alignment = 1 << (nbytes - 1).bit_length() if halves[2] else 2
            action = "load" if halves[1] == "load" else "store"
            return [(action, operands[-1], list(range(nbytes)), alignment)]
        if callee.startswith("llvm.mem") and value_of(operands[2]).isdigit():
            offsets = list(range(int(value_of(operands[2]))))
            ends: list[tuple[Action, str]] = [("load", operands[1]), ("store", operands[0])]
            return [(act, end, offsets, _alignment(end)) for act, end in ends if "ptr" in end]
        shared = [each for each in operands if space_of(each) in (GLOBAL, CONSTANT, LOCAL)]
        if callee and not callee.startswith(_HARMLESS) and (shared or "_image" in callee):
            self.uncounted.append(instruction)
        return []

    def _bytes(self, instruction: Instruction) -> list[int]:
        """Those that a load or store has to move."""
        kind = self.pointers.types.read(instruction.operands[0])[0]
        if kind.kind != "vector":
            return list(range(-(-kind.bits // 8) or kind.size))
        count, width = kind.count, kind.scalar.size
        narrowed = self._read if instruction.opcode == "load" else self._changed
        components = narrowed(instruction)
        chosen = [n for n in range(count) if components is None or n in components]
        return [n * width + byte for n in chosen for byte in range(width)]

    def _read(self, load: Instruction) -> set[int] | None:
        """The components of a vector that are used, or None for all."""
        used: set[int] = set()
        count = vector_shape(load.operands[0])[0]
        for user in self._function.users[load.result]:
            last = user.operands[-1]
            if user.opcode == "extractelement" and value_of(last).isdigit():
                used.add(int(value_of(last)))
            elif user.opcode == "shufflevector" and "zeroinitializer" not in last:
                mask = [int(n) for n in re.findall(r"i32 (\d+)", last)]
                sides = [value_of(each) == load.result for each in user.operands[:2]]
                used.update(n % count for n in mask if sides[n // count])
            elif user.opcode != "insertelement" or not self._is_stored_back(user):
                return None
        return used

    def _is_stored_back(self, insertion: Instruction) -> bool:
        users = self._function.users[insertion.result]
        return all(
            self._is_stored_back(user)
            if user.opcode == "insertelement"
            else user.opcode == "store" and self._changed(user) is not None
            for user in users
        )

    def _changed(self, store: Instruction) -> set[int] | None:
        """Clang writes `v[i].x = 1` as a load and a store of all of `v[i]`. None is for all."""
        changed: set[int] = set()
        maker = self._function.definitions.get(value_of(store.operands[0]))
        if (
            maker
            and maker.opcode == "shufflevector"
            and _THREE_OF_FOUR.fullmatch(maker.operands[2])
        ):
            return {0, 1, 2}  # Clang stores a float3 as a float4.
        while maker and maker.opcode == "insertelement" and value_of(maker.operands[2]).isdigit():
            changed.add(int(value_of(maker.operands[2])))
            maker = self._function.definitions.get(value_of(maker.operands[0]))
        put_back = maker and maker.opcode == "load" and maker.operands[1] == store.operands[1]
        return changed if changed and put_back else None


def _alignment(operand: str) -> int:
    found = re.search(r"\balign (\d+)", operand)
    return int(found[1]) if found else 1
