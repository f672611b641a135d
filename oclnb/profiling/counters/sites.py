"""The places in a kernel at which something is counted: its accesses and its blocks."""

from __future__ import annotations

import functools
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Literal, NamedTuple

from oclnb.emulator import Place, VirtualKernel
from oclnb.emulator.ir.loops import Loop
from oclnb.emulator.ir.optimising import WIDEST
from oclnb.emulator.ir.syntax import NAME, Instruction, value_of, variable_name, vector_shape
from oclnb.emulator.memory import Action
from oclnb.profiling.counters.reading.accesses import CONSTANT, GLOBAL, LOCAL, Accesses, Transfer
from oclnb.profiling.counters.reading.work import issue_slots, work_of

Space = Literal["global", "local", "constant"]

_SPACES: dict[int, Space] = {GLOBAL: "global", CONSTANT: "constant", LOCAL: "local"}
_UNROLLING = 4  # Of a short loop with a fixed step, by a GPU's compiler.
_SLOTS_OF_A_TURN, _COSTLY_SLOTS = 3, 20
_INTEGERS = {"i8": "char", "i16": "short", "i32": "int", "i64": "long"}
_OPERATORS = {"div": "division", "rem": "the remainder"}


@dataclass(frozen=True, eq=False)
class AccessSite:
    """One memory instruction of a GPU, which reaches `width` bytes at `shift` from a pointer.

    `places` is its line, and then each line from which its helper function was called. `row` is
    the number of elements in a row of a two-dimensional local array, and their size. `retries`
    says that it is the compare-and-swap of a loop that adds a float.
    """

    places: tuple[Place, ...]
    space: Space
    action: Action
    array: str
    width: int
    row: tuple[int, int] | None
    shift: int
    retries: bool


class Address(NamedTuple):
    """A `pointer` of the IR, its part that is `varying`, and the `block` that works it out."""

    pointer: str
    varying: frozenset[tuple[str, int]]
    block: str


@dataclass(frozen=True, eq=False)
class BlockSite:
    """Instructions that run together.

    Attributes:
        work: what one lane does in it, by line and counter.
        branch: the line of its last instruction, if that can go more than one way.
        slots: its instructions, each weighted by how long it occupies a GPU.
        costly: the slots that go to slow functions and divisions, by line and name.
        reads: the accesses whose results a warp has to wait for.
        waits: how often it waits for each kind of memory, since reads that do not need each
            other's results overlap.
    """

    work: dict[Place, Counter[str]]
    branch: Place | None
    slots: float
    costly: dict[tuple[Place, str], float]
    reads: tuple[AccessSite, ...]
    waits: dict[Space, float]


class KernelSites:
    """The sites of one optimised kernel.

    Attributes:
        accesses: what a GPU makes of each of the IR's. Some become several, and some none.
        blocks: by label.
        graph: of those.
        addresses: where each access to global memory points, unless it is volatile or atomic.
        private_tables: the arrays that clang moved from private to constant memory.
        cooperates: whether its groups wait for each other, or share out their work as they go.
        uncounted: the built-in functions that reach memory unseen, each with its first line.
    """

    def __init__(self, kernel: VirtualKernel) -> None:
        self._kernel, self._finder = kernel, Accesses(kernel.function)
        self.graph = kernel.graph
        self.private_tables = {each.name for each in kernel.variables if each.was_private}
        self.accesses: dict[tuple[Instruction, Action], list[AccessSite]] = {}
        self.blocks: dict[str, BlockSite] = {}
        self.addresses: dict[AccessSite, Address] = {}
        blocks = kernel.function.blocks
        homes = {each.result: label for label, block in blocks.items() for each in block}
        for label, block in blocks.items():
            for transfer in self._finder.of_block(block):
                site = self._access_site(transfer, label in kernel.retries)
                self.accesses.setdefault((transfer.instruction, site.action), []).append(site)
                if site.space == "global" and transfer.joinable:
                    pointer = value_of(transfer.pointer)
                    varying = self._finder.pointers.parts(pointer)[0]
                    home = homes.get(pointer) or next(iter(blocks))
                    self.addresses[site] = Address(pointer, varying, home)
            self.blocks[label] = self._block_site(label, block)
        self.cooperates = any(map(self._is_ended_by_other_groups, self.graph.loops()))
        self.uncounted: dict[str, Place] = {}
        for call in self._finder.uncounted:
            self.uncounted.setdefault(call.callee, kernel.locations.of(call)[0])

    def split_vector(self, place: Place, action: Action, array: str) -> tuple[str, int] | None:
        """The type and bytes of a vector that a line moves in pieces, for lack of alignment."""
        for (instruction, _), (site, *others) in self.accesses.items():
            if (site.places[0], site.action, site.array) == (place, action, array) and others:
                count, element = vector_shape(instruction.operands[0])
                if count > 1 and count != 3 and site.width < WIDEST:
                    kind = self._kernel.types.read(instruction.operands[0])[0]
                    return f"{_INTEGERS.get(element, element)}{count}", kind.size
        return None

    def _access_site(self, transfer: Transfer, in_a_retry: bool) -> AccessSite:
        pointers, roots = self._finder.pointers, transfer.roots
        names = " or ".join(dict.fromkeys(variable_name(root.value) for root in roots))
        kind = pointers.variables.get(roots[0].value, "") if len(roots) == 1 else ""
        shape = re.fullmatch(r"(?:\[\d+ x )+\[(\d+) x ([^][]*)\]+", kind)
        row = (int(shape[1]), pointers.types.read(shape[2])[0].size) if shape else None
        places, space = self._kernel.locations.of(transfer.instruction), _SPACES[transfer.space]
        what = transfer.action, names, len(transfer.offsets), row, transfer.offsets[0]
        return AccessSite(places, space, *what, in_a_retry and transfer.action == "atomic")

    def _block_site(self, label: str, block: list[Instruction]) -> BlockSite:
        locations, users = self._kernel.locations, self._kernel.function.users
        work: dict[Place, Counter[str]] = defaultdict(Counter)
        for instruction in block:
            if counts := work_of(instruction):
                work[locations.of(instruction)[0]] += counts
        reads = {
            each: sites
            for each in block
            for action in ("load", "atomic")
            if (sites := self.accesses.get((each, action)))
            if action == "load" or users[each.result]
        }
        waits = {
            space: self._waits(label, {i for i, sites in reads.items() if sites[0].space == space})
            for space in _SPACES.values()
        }
        branch = locations.of(block[-1])[0] if len(block[-1].targets) > 1 else None
        awaited = tuple(site for each in reads.values() for site in each)
        slots = {each: issue_slots(each) for each in block}
        costly: dict[tuple[Place, str], float] = defaultdict(float)
        for each, count in slots.items():
            if count and count >= _COSTLY_SLOTS * work_of(each)["instructions"]:
                name = f"`{each.callee}`" if each.callee else _OPERATORS[each.opcode[1:]]
                kind = " of doubles" if "double" in each.text else ""
                costly[locations.of(each)[0], name + kind] += count
        saved = _SLOTS_OF_A_TURN * (1 - 1 / _UNROLLING) if self._is_unrolled(label) else 0
        return BlockSite(dict(work), branch, sum(slots.values()) - saved, costly, awaited, waits)

    def _waits(self, label: str, reads: set[Instruction]) -> float:
        """The longest chain of `reads` that each need the one before."""
        if not reads:
            return 0
        block, depths, chains = self._kernel.function.blocks[label], dict[str, int](), []
        for _ in range(2):  # The second time, phis bring what the turn before has read.
            for each in block:
                used = re.findall(f"%{NAME}", " ".join(each.operands))
                depth = max((depths.get(value, 0) for value in used), default=0)
                depths[each.result] = depth + (each in reads)
            chains.append(max(depths[each.result] for each in reads))
        writes = any(each.opcode == "store" or "barrier" in each.callee for each in block)
        overlaps = self._is_unrolled(label) and not writes and chains[0] == chains[1]
        return chains[0] / (_UNROLLING if overlaps else 1)

    def _is_ended_by_other_groups(self, loop: Loop) -> bool:
        """Whether it polls global memory, and what it finds may decide when it ends."""
        function = self._kernel.function
        inside = [each for label in loop.blocks for each in function.blocks[label]]
        if any(re.search("cmpxchg|compare_exchange", each.callee) for each in inside):
            return False  # A lock or a retry works among any groups.
        affected = [
            each
            for each in inside
            if "addrspace(1)" in each.text and re.search(r"load volatile|@_Z\d+atom", each.text)
        ]
        for each in affected:
            leaves = each in inside and not loop.blocks.issuperset(each.targets)
            if leaves or (each.opcode == "store" and "addrspace(3)" in each.operands[1]):
                return True
            affected += [user for user in function.users[each.result] if user not in affected]
        return False

    def _is_unrolled(self, label: str) -> bool:
        """Whether the block is a whole loop that counts in fixed steps."""
        function = self._kernel.function
        steps = (e for e in function.blocks[label] if re.search(r"= add .*, -?\d+$", e.text))
        counts = any(user.opcode == "phi" for each in steps for user in function.users[each.result])
        return counts and label in function.blocks[label][-1].targets


sites_of = functools.lru_cache(maxsize=16)(KernelSites)
