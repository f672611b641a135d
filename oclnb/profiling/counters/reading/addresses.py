"""What the IR says about a pointer: the array that it points into, and its constant part."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from oclnb.emulator.ir.syntax import NAME, Function, space_of, split_list, value_of
from oclnb.emulator.ir.types import TypeTable

_CONSTANT = ""
_MAX_DEPTH = 40

Sum = Counter[str]
"""A sum of values, each with its factor. The constant part is under `_CONSTANT`."""


class Root(NamedTuple):
    """An argument or a variable that pointers are derived from.

    `exclusive` says that no other root reaches its memory.
    """

    value: str
    space: int
    exclusive: bool


class Pointers:
    """Follows the pointers of one function back to where they come from."""

    def __init__(self, function: Function) -> None:
        self._definitions = function.definitions
        self.types = TypeTable(function.before)
        self._sums: dict[str, Sum] = {}
        self._roots = {
            value_of(each): Root(value_of(each), space_of(each), " noalias " in each)
            for each in function.parameters
        }
        self.variables: dict[str, str] = {}
        """The type of each variable in local or constant memory."""
        for name, rest in re.findall(rf"^(@{NAME}) = (.*)", function.before, re.MULTILINE):
            self._roots[name] = Root(name, space_of(rest), True)
            self.variables[name] = re.sub(r".*?(global|constant) | (undef|poison).*", "", rest)

    def roots(self, pointer: str) -> list[Root]:
        """Everything that it may point into. A pointer that was read from memory has no root."""
        found, seen = set(), [pointer]
        for value in seen:
            opcode, operands = self._expression(value)
            if value in self._roots:
                found.add(self._roots[value])
            elif opcode == "alloca":
                found.add(Root(value, 0, True))
            sources = {
                "getelementptr": operands[1:2],
                "select": operands[1:],
                "freeze": operands,
                "addrspacecast": [each.rpartition(" to ")[0] for each in operands],
            }.get(opcode, [])
            if opcode == "phi":
                sources = [split_list(each.split("[ ", 1)[1])[0] for each in operands]
            seen += {value_of(each) for each in sources}.difference(seen)
        return sorted(found)

    def parts(self, pointer: str) -> tuple[frozenset[tuple[str, int]], int]:
        """The address as values with their factors, and a constant number of bytes."""
        terms = self._sum(pointer, 0)
        varying = [(value, n) for value, n in terms.items() if n and value != _CONSTANT]
        return frozenset(varying), terms[_CONSTANT]

    def _expression(self, value: str) -> tuple[str, list[str]]:
        if value in self._definitions:
            return self._definitions[value].opcode, self._definitions[value].operands
        opcode, _, rest = value.partition(" ")
        return opcode, split_list(rest.partition("(")[2])

    def _sum(self, value: str, depth: int) -> Sum:
        if value not in self._sums:
            self._sums[value] = self._work_out(value, depth + 1)
        return self._sums[value]

    def _work_out(self, value: str, depth: int) -> Sum:
        if re.fullmatch(r"-?\d+", value):
            return Counter({_CONSTANT: int(value)})
        opcode, operands = self._expression(value) if depth < _MAX_DEPTH else ("", [])
        values = [value_of(each.rpartition(" to ")[0] or each) for each in operands]
        if opcode == "getelementptr":
            return self._indexed(operands[0], values[1], values[2:], depth)
        if opcode in ("sext", "zext"):
            return self._sum(values[0], depth)
        if opcode in ("add", "sub") or (opcode == "or" and "disjoint" in operands[0]):
            sign = -1 if opcode == "sub" else 1
            return self._combine([(values[0], 1), (values[1], sign)], depth)
        if opcode in ("mul", "shl") and values[1].isdigit():
            factor = int(values[1]) if opcode == "mul" else 1 << int(values[1])
            return self._combine([(values[0], factor)], depth)
        return Counter({value: 1})

    def _indexed(self, kind: str, base: str, indices: list[str], depth: int) -> Sum:
        varying, fixed = self.types.read(kind)[0].steps(indices)
        terms = [(indices[position], step) for position, step in varying]
        return self._combine([(base, 1), (str(fixed), 1), *terms], depth)

    def _combine(self, terms: list[tuple[str, int]], depth: int) -> Sum:
        total: Sum = Counter()
        for value, factor in terms:
            total.update({name: n * factor for name, n in self._sum(value, depth).items()})
        return total
