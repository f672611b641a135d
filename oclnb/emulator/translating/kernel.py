"""A kernel as a list of Python functions, in the order in which lanes should run them."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from oclnb.emulator.errors import NotEmulatedError
from oclnb.emulator.ir.loops import Graph, Loop
from oclnb.emulator.ir.syntax import NAME, Function, Instruction, only_returns, split_list
from oclnb.emulator.library import arithmetic
from oclnb.emulator.place import Place
from oclnb.emulator.translating import calls, instructions
from oclnb.emulator.translating.retries import find_retry_loops, translate_retry
from oclnb.emulator.translating.scope import Scope

Ending = Literal["jump", "switch", "barrier", "turn", "unreachable"]
_POLLING = re.compile(r"load volatile|= .*call .*@_Z\d+atom")


@dataclass(frozen=True)
class Segment:
    """A block, or the part of one between barriers; or the end of a loop's turn, which is empty.

    Attributes:
        block, last, place: the block's label, the last instruction and its line.
        ending: what follows.
        targets: the positions of the segments that may come next.
        run: takes the batch, the lanes and their registers, and returns each lane's choice.
        polls: whether the loop reads memory in a way that may wait for another work-item.
    """

    block: str
    last: Instruction
    place: Place
    ending: Ending
    targets: tuple[int, ...]
    run: Callable[..., Any] = print
    polls: bool = False


class VirtualKernel:
    """A translated kernel.

    Attributes:
        name: as in the source.
        function, locations, types: its IR, and what finds the lines and types in that.
        graph: of its blocks.
        segments: the code.
        variables: the arrays and variables in memory, without the arguments.
        parameter_types: of each argument.
        registers: the scalars that live from one segment to another.
        most_values: those, and the most that live within one.
        scalars: how many each value of the IR consists of.
        shares_memory: whether its result may depend on the order of a group's warps.
        retries: the blocks that retry a compare-and-swap, and which take one turn here.
    """

    def __init__(self, name: str, function: Function, *, by_lines: bool) -> None:
        self.name, self.function, self._by_lines = name, function, by_lines
        self._scope = scope = Scope(function)
        self.locations, self.types = scope.locations, scope.types
        self.parameter_types = [
            scope.types.by_value(each) or scope.types.read(each)[0] for each in function.parameters
        ]
        blocks = function.blocks
        self.graph = Graph(
            {label: block[-1].targets for label, block in blocks.items()},
            [label for label, block in blocks.items() if only_returns(block)],
        )
        self.retries = find_retry_loops(function)
        self._phis: dict[Instruction, list[str]] = {}
        self._positions: dict[str | Loop, int] = {}
        self._loops: list[Loop] = []
        layout, count = self.graph.layout(), 0
        for each in layout:
            self._positions[each] = count
            self._loops += [each] if isinstance(each, Loop) else []
            count += 1 if isinstance(each, Loop) else 1 + sum(map(calls.waits, blocks[each]))
        self.segments: list[Segment] = []
        for each in layout:
            self._end_turn(each) if isinstance(each, Loop) else self._translate(each)
        functions, self.registers, most = scope.code.finish()
        self.segments = [replace(s, run=f) for s, f in zip(self.segments, functions, strict=True)]
        self.most_values, self.variables = self.registers + most, scope.variables
        self.scalars = {value: len(names) for value, names in scope.names.items()}
        self.shares_memory = any(
            "addrspace(3)" in each.text or "load volatile" in each.text or calls.waits(each)
            for block in blocks.values()
            for each in block
        )

    @property
    def local_bytes(self) -> int:
        """Of the local variables that it declares and uses."""
        return sum(each.nbytes for each in self.variables if each.space == "local")

    @property
    def private_bytes(self) -> int:
        """Of a work-item's variables that are not in registers."""
        return sum(each.nbytes for each in self.variables if each.space == "private")

    def _translate(self, label: str) -> None:
        scope, (*body, jump) = self._scope, self.function.blocks[label]
        scope.code.begin()
        if not self.segments:
            self._take_arguments()
        line = None
        for instruction in (*body, jump):
            if self._by_lines and instruction.location and instruction.opcode != "phi":
                call = self.locations.fields(instruction.location).get("inlinedAt")
                line, before = (self.locations.of(instruction), call), line
                if line != before:
                    scope.code.do(f"B.observer.line({scope.code.constant(instruction)}, L)")
            try:
                if instruction is jump:
                    self._leave(label, jump)
                else:
                    scope.names[instruction.result] = self._instruction(label, instruction)
            except NotEmulatedError as what:
                raise scope.refusal(instruction, str(what)) from None

    def _take_arguments(self) -> None:
        scope = self._scope
        for index, parameter in enumerate(self.function.parameters):
            kind, value = scope.types.read(parameter)
            scalars = range(len(kind.leaves))
            scope.names[value] = [scope.code.value(f"B.arguments[{index}][{n}]") for n in scalars]

    def _instruction(self, label: str, instruction: Instruction) -> list[str]:
        scope = self._scope
        if instruction.opcode == "phi":
            return [scope.code.value(each) for each in self._inputs(instruction)]
        if calls.waits(instruction):
            calls.before_waiting(scope, instruction)
            self._add(label, instruction, "barrier", (len(self.segments) + 1,))
            scope.code.begin()
        if label in self.retries and instruction is self.retries[label].swap:
            return translate_retry(scope, self.retries[label])
        if instruction.opcode == "call":
            return calls.translate(scope, instruction)
        return instructions.translate(scope, instruction)

    def _inputs(self, phi: Instruction) -> list[str]:
        if phi not in self._phis:
            kind = self.types.read(phi.operands[0])[0]
            self._phis[phi] = [self._scope.code.new_phi() for _ in kind.leaves]
        return self._phis[phi]

    def _leave(self, label: str, jump: Instruction) -> None:
        """Lanes give the phis of every target their values; those of the others go unread."""
        scope, labels = self._scope, list(dict.fromkeys(jump.targets))
        for phi in (p for to in labels for p in self.function.blocks[to] if p.opcode == "phi"):
            kind, first = self.types.read(phi.operands[0])
            pairs = [split_list(each[1:]) for each in (first, *phi.operands[1:])]
            value = next(value for value, source in pairs if source[1:] == label)
            for target, name in zip(self._inputs(phi), scope.typed(kind, value).names, strict=True):
                scope.code.give(target, name)
        ending: Ending = "unreachable" if jump.opcode == "unreachable" else "jump"
        if len(labels) > 1 and jump.opcode == "br":
            scope.code.do(f"return {scope.operand(jump.operands[0]).name}")
        elif len(labels) > 1:
            ending, chosen = "switch", scope.operand(jump.operands[0])
            cases = re.findall(rf"i\d+ (\S+), label %({NAME})", jump.text)[1:]
            ways = tuple(
                (scope.constants.scalars(chosen.kind, value)[0], labels.index(target))
                for value, target in cases
            )
            scope.code.do(f"return {scope.code.call(arithmetic.switch, chosen.name, ways)}")
        self._add(label, jump, ending, tuple(self._target(label, to) for to in labels))

    def _target(self, source: str, label: str) -> int:
        """A jump back to a loop's start leads to the end of the turn, where all lanes meet."""
        turns = (loop for loop in self._loops if loop.header == label and source in loop.blocks)
        return self._positions[next(turns, label)]

    def _end_turn(self, loop: Loop) -> None:
        self._scope.code.begin()
        function = self.function
        polls = any(
            _POLLING.search(each.text) and function.users[each.result]
            for label in loop.blocks - set(self.retries)
            for each in function.blocks[label]
        )
        jump = next(
            block[-1]
            for label, block in function.blocks.items()
            if label in loop.blocks and loop.header in block[-1].targets
        )
        self._add(loop.header, jump, "turn", (self._positions[loop.header],), polls=polls)

    def _add(
        self,
        label: str,
        last: Instruction,
        ending: Ending,
        targets: tuple[int, ...],
        *,
        polls: bool = False,
    ) -> None:
        place = self.locations.of(last)[0]
        self.segments.append(Segment(label, last, place, ending, targets, polls=polls))
