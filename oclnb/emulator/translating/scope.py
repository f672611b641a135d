"""What the translation of one kernel knows: its values, its variables and its lines."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oclnb.emulator.errors import NotEmulatedError
from oclnb.emulator.ir.constants import ConstantReader, number
from oclnb.emulator.ir.syntax import (
    NAME,
    Function,
    Instruction,
    Locations,
    space_of,
    split_list,
    variable_name,
)
from oclnb.emulator.ir.types import IrType, TypeTable
from oclnb.emulator.memory import AccessPoint, Action, Region, address_of
from oclnb.emulator.translating.code import PythonWriter
from oclnb.errors import UnsupportedError

_MAX_CONSTANT_BYTES = 1 << 26


class Operand(NamedTuple):
    """A value of the IR: its type, and the name in the Python code of each scalar in it."""

    kind: IrType
    names: list[str]

    @property
    def name(self) -> str:
        """That of a scalar."""
        return self.names[0]


class _Addresses(dict[str, int]):
    """Lays out each of the module's variables when it is first used."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._declared = dict(re.findall(rf"^(@{NAME}) = (.*)", scope.function.before, re.M))

    def __missing__(self, value: str) -> int:
        scope, name = self._scope, variable_name(value)
        declared = re.match(r"(.*?)\b(global|constant) (.*)", self._declared.get(value, ""))
        if not declared or "external" in declared[1]:
            raise NotEmulatedError(f"`{name}`, which is declared but not defined")
        kind, initial = scope.types.read(split_list(declared[3])[0])
        if space_of(declared[1]) == 3:
            self[value] = scope.add_variable(value, "local", kind.size)
        elif declared[2] == "global":
            raise NotEmulatedError(f"`{name}`, a variable that outlives the launch")
        elif kind.size > _MAX_CONSTANT_BYTES:
            raise NotEmulatedError(f"`{name}`, a constant of {kind.size:,} bytes")
        else:
            position = len(scope.variables)
            self[value] = scope.add_variable(value, "constant", kind.size)
            data = np.frombuffer(scope.constants.image(kind, initial), np.uint8)
            scope.variables[position] = replace(scope.variables[position], data=data, stride=0)
        return self[value]


class Scope:
    """Gives each value of a function its names in the code."""

    def __init__(self, function: Function) -> None:
        self.function, self.locations = function, Locations(function)
        self.types = TypeTable(function.before)
        self.constants = ConstantReader(self.types, _Addresses(self))
        self.code = PythonWriter()
        self.names: dict[str, list[str]] = {}
        self.variables: list[Region] = []
        module = f"{function.before}{function.header}\n{function.after}"
        self.defined = set(re.findall(rf"^define [^@]*@({NAME})\(", module, re.MULTILINE))
        """The functions that have a body. A call of one could not be inlined."""

    def operand(self, text: str) -> Operand:
        """Of a type and a value, such as "i32 %n"."""
        return self.typed(*self.types.read(text))

    def typed(self, kind: IrType, value: str) -> Operand:
        if value.startswith("%"):
            return Operand(kind, self.names[value])
        scalars = zip(kind.leaves, self.constants.scalars(kind, value), strict=True)
        return Operand(
            kind,
            [
                self.code.constant(
                    number(leaf, 0) if each is None else each, undefined=each is None
                )
                for (leaf, _), each in scalars
            ],
        )

    def number(self, kind: IrType, value: float) -> str:
        return self.code.constant(number(kind, value))

    def add_variable(self, value: str, space: str, nbytes: int) -> int:
        """Make room for a variable, and return the pointer to it."""
        name = variable_name(value)
        if value in self.function.declarations:
            name = self.locations.fields(self.function.declarations[value]).get("name", name)
        count = len(self.variables) + 1
        stride = nbytes + -nbytes % 8
        self.variables.append(Region(count, name.strip('"'), value, space, nbytes, stride=stride))
        return address_of(count)

    def point(self, instruction: Instruction, action: Action) -> str:
        volatile = " volatile " in f" {instruction.text}"
        places = self.locations.of(instruction)
        return self.code.constant(AccessPoint(instruction, action, places, volatile))

    def load(self, instruction: Instruction, pointer: str, kind: IrType) -> list[str]:
        """Read a value whose scalars all have a usual width."""
        code, point = self.code, self.point(instruction, "load")
        touch = code.value(f"B.load({point}, L, {pointer}, {_reach(kind)})", needed=True)
        return [
            code.value(f"{touch}.get({code.constant(leaf.dtype)}, {at})")
            for leaf, at in kind.leaves
        ]

    def store(
        self, instruction: Instruction, pointer: str, kind: IrType, names: Sequence[str]
    ) -> None:
        """Write such a value. What is undefined, such as a `float3`'s padding, is left alone."""
        defined = [(leaf, name) for leaf, name in zip(kind.leaves, names, strict=True)]
        defined = [(leaf, name) for leaf, name in defined if not name.startswith("u")]
        fields = self.code.constant([(leaf.dtype, at) for (leaf, at), _ in defined])
        where = f"{self.point(instruction, 'store')}, L, {pointer}, {_reach(kind)}"
        self.code.do(f"B.store({where}, {fields}, {', '.join(name for _, name in defined)})")

    def refusal(self, instruction: Instruction, what: str) -> UnsupportedError:
        place = self.locations.of(instruction)[0]
        return UnsupportedError(f"the virtual GPU cannot run {what}", place.file, place.line)


def _reach(kind: IrType) -> int:
    return max((at + leaf.size for leaf, at in kind.leaves), default=0)
