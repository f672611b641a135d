"""Adds the calls to a kernel's IR with which it logs each access and each block that it runs."""

from __future__ import annotations

import itertools
import re
from collections import Counter, defaultdict

from oclnb.emulator.ir.loops import Graph, Loop
from oclnb.emulator.ir.syntax import (
    NAME,
    Function,
    Instruction,
    Locations,
    value_of,
)
from oclnb.emulator.place import Place
from oclnb.errors import UnsupportedError
from oclnb.profiling.counters.instrumenting.accesses import (
    CONSTANT,
    GLOBAL,
    LOCAL,
    Accesses,
    Transfer,
)
from oclnb.profiling.counters.instrumenting.addresses import space_of
from oclnb.profiling.counters.instrumenting.work import work_of
from oclnb.profiling.counters.sites import SITE_BITS, AccessSite, BlockSite, Site, Space

_SPACES: dict[int, Space] = {GLOBAL: "global", CONSTANT: "constant", LOCAL: "local"}
_POINTER = "ptr addrspace(1)"
_PLAN, _CURSORS, _LOG = (f"{_POINTER} %oclnb.{name}" for name in ("plan", "cursors", "log"))
# The turns of nested loops are the digits of one number in this base. It is large and odd, so
# that different turns stay different in the bits that the log keeps.
_BASE = 0x9E3779B97F5


class Instrumenter:
    """Rewrites one kernel, into which all its helpers have been inlined.

    Attributes:
        sites: what each number in the log stands for.
        uncounted: the built-in functions that reach memory unseen, each with its first line.
    """

    def __init__(self, function: Function) -> None:
        self._function = function
        self._accesses = Accesses(function)
        self.locations = Locations(function)
        self._numbers = itertools.count()
        self._lines: list[str] = []
        self.sites: list[Site] = []
        self.uncounted: dict[str, Place] = {}
        successors = {label: block[-1].targets for label, block in function.blocks.items()}
        endings = [label for label, block in function.blocks.items() if _only_returns(block)]
        self._loops = Graph(successors, endings).loops()
        self._counters = {loop: f"ptr %oclnb.turn{n}" for n, loop in enumerate(self._loops)}

    def run(self) -> str:
        """The module, whose kernel now takes three more buffers: plan, cursors and log."""
        function = self._function
        for index, (label, block) in enumerate(function.blocks.items()):
            self._lines.append(f"{label}:")
            if index == 0:
                self._lines += [
                    f"{each.split()[1]} = alloca i64" for each in self._counters.values()
                ]
                begin = f"call spir_func {_POINTER} @oclnb_begin({_PLAN}, {_CURSORS})"
                self._lines.append(f"%oclnb.cursor = {begin}")
            self._rewrite(label, block)
        if len(self.sites) >> SITE_BITS:
            raise UnsupportedError(f"the kernel has over {1 << SITE_BITS:,} accesses and branches")
        for call in self._accesses.uncounted:
            self.uncounted.setdefault(call.callee, self.locations.of(call)[0])
        name = function.header[: function.header.index("(", function.header.index("@"))]
        parameters = ", ".join([*function.parameters, _PLAN, _CURSORS, _LOG])
        required = "".join(re.findall(r" !reqd_work_group_size !\d+", function.header))
        header = f"{name}({parameters}) convergent nounwind{required} {{"
        return "\n".join([function.before, header, *self._lines, "}", function.after])

    def _rewrite(self, label: str, block: list[Instruction]) -> None:
        self._lines += [each.text for each in block if each.opcode == "phi"]
        around = [loop for loop in self._loops if label in loop.blocks]
        turn = self._turn(around[-1] if around else None)
        if around and around[-1].header == label:
            turn = self._emit(f"add i64 {turn}, 1")
            self._lines.append(f"store i64 {turn}, {self._counters[around[-1]]}")
        transfers = defaultdict(list)
        for transfer in self._accesses.of_block(block):
            transfers[transfer.instruction].append(transfer)
        for instruction in block[:-1]:
            for transfer in transfers[instruction]:
                self._note(self._access_site(transfer), turn, self._offset(transfer))
            if instruction.opcode != "phi":
                self._lines.append(instruction.text)
        if (site := self._block_site(block)).work:
            self._note(site, turn, self._way(block[-1]))
        for loop in self._loops:
            if label not in loop.blocks and loop.blocks.intersection(block[-1].targets):
                first = self._emit(f"mul i64 {self._turn(loop.parent)}, {_BASE}")
                self._lines.append(f"store i64 {first}, {self._counters[loop]}")
        self._lines.append(block[-1].text)

    def _emit(self, expression: str) -> str:
        name = f"%oclnb.{next(self._numbers)}"
        self._lines.append(f"{name} = {expression}")
        return name

    def _turn(self, loop: Loop | None) -> str:
        return self._emit(f"load i64, {self._counters[loop]}") if loop else "0"

    def _note(self, site: Site, turn: str, value: str) -> None:
        numbers = ", ".join(f"i64 {each}" for each in (len(self.sites), turn, value))
        self._lines.append(
            f"call spir_func void @oclnb_note({_POINTER} %oclnb.cursor, {_LOG}, {numbers})"
        )
        self.sites.append(site)

    def _offset(self, transfer: Transfer) -> str:
        """Counting from the array's start makes it as well aligned as it would be on a GPU."""
        pointer = f"ptr addrspace({space_of(transfer.pointer)}) {value_of(transfer.pointer)}"
        address = self._emit(f"ptrtoint {pointer} to i64")
        for root in transfer.roots[:1]:
            start = self._emit(f"ptrtoint ptr addrspace({root.space}) {root.value} to i64")
            address = self._emit(f"sub i64 {address}, {start}")
        return self._emit(f"add i64 {address}, {transfer.offsets[0]}")

    def _way(self, jump: Instruction) -> str:
        """A number that is the same for lanes that jump to the same block."""
        if len(jump.targets) < 2:
            return "0"
        if jump.opcode == "br":
            return self._emit(f"select {jump.operands[0]}, i64 1, i64 0")
        way = "0"
        for value, target in re.findall(rf"i\d+ (\S+), label %({NAME})", jump.text)[1:]:
            taken = self._emit(f"icmp eq {jump.operands[0]}, {value}")
            way = self._emit(f"select i1 {taken}, i64 {jump.targets.index(target)}, i64 {way}")
        return way

    def _access_site(self, transfer: Transfer) -> AccessSite:
        pointers, roots = self._accesses.pointers, transfer.roots
        names = " or ".join(dict.fromkeys(_array_name(root.value) for root in roots))
        kind = pointers.variables.get(roots[0].value, "") if len(roots) == 1 else ""
        shape = re.fullmatch(r"(?:\[\d+ x )+\[(\d+) x ([^][]*)\]+", kind)
        row = (int(shape[1]), pointers.types.size(shape[2])) if shape else None
        places, space = self.locations.of(transfer.instruction), _SPACES[transfer.space]
        return AccessSite(places, space, transfer.action, names, len(transfer.offsets), row)

    def _block_site(self, block: list[Instruction]) -> BlockSite:
        work: dict[Place, Counter[str]] = defaultdict(Counter)
        for instruction in block:
            if counts := work_of(instruction):
                work[self.locations.of(instruction)[0]] += counts
        branches = len(block[-1].targets) > 1
        return BlockSite(dict(work), self.locations.of(block[-1])[0] if branches else None)


def _only_returns(block: list[Instruction]) -> bool:
    return not block[-1].targets and not any(map(work_of, block))


def _array_name(value: str) -> str:
    """'%a' -> 'a', and '@kernel.tile' -> 'tile'. The optimiser may have added a number."""
    return re.sub(r"(\.\d+)+$", "", value[1:].strip('"')).rpartition(".")[2]
