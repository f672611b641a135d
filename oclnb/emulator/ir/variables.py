"""The variables of an unoptimised kernel as the source has them: names, types and scopes."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from oclnb.emulator.ir.syntax import NAME, Instruction, split_list

if TYPE_CHECKING:
    from oclnb.emulator.memory import Region
    from oclnb.emulator.translating.kernel import VirtualKernel

_ENCODINGS = {"float": "f", "signed": "i", "signed_char": "i"}


@dataclass(frozen=True)
class SourceType:
    """A type of OpenCL C.

    Attributes:
        name: as in the source.
        size: in bytes, with any padding.
        dtype: of a number or a pointer.
        element, count: of an array or a vector.
        members: of a struct or a union, each with its name and offset.
        points_to: for a pointer, the node of its target's type; "null" for `void`.
    """

    name: str
    size: int
    dtype: np.dtype[Any] | None = None
    element: SourceType | None = None
    count: int = 0
    is_vector: bool = False
    members: tuple[tuple[str, int, SourceType], ...] = ()
    points_to: str | None = None

    def array(self, count: int) -> SourceType:
        name, bracket, inner = self.name.partition("[")
        return SourceType(f"{name}[{count}]{bracket}{inner}", self.size * count, None, self, count)

    @property
    def innermost(self) -> SourceType:
        """The element of an array of any dimensions, or else the type itself."""
        return self.element.innermost if self.element and not self.is_vector else self

    @property
    def dimensions(self) -> tuple[int, ...]:
        """Of an array, and none of anything else."""
        return (self.count, *self.element.dimensions) if self.element and not self.is_vector else ()

    def suffix(self, index: int) -> str:
        """What follows a name to pick this element or component."""
        if not self.is_vector:
            return f"[{index}]"
        return f".{'xyzw'[index]}" if self.count <= 4 else f".s{index:x}"

    def scalars(self) -> Iterator[tuple[str, int, SourceType]]:
        """Each number or pointer in it, with a path such as "[2].x" and its offset."""
        parts: Any = ((f".{name}", at, kind) for name, at, kind in self.members)
        if element := self.element:
            parts = ((self.suffix(n), n * element.size, element) for n in range(self.count))
        if self.dtype is not None:
            yield "", 0, self
        for step, at, kind in parts:
            yield from ((step + path, at + more, leaf) for path, more, leaf in kind.scalars())

    def path(self, offset: int, nbytes: int) -> str:
        """That of the smallest part that has these bytes. An array's index may be out of range."""
        if element := self.element:
            index, within = divmod(offset, element.size or 1)
            if not self.is_vector or (nbytes <= element.size and 0 <= index < self.count):
                return self.suffix(index) + element.path(within, nbytes)
        for name, at, kind in self.members:
            if at <= offset and offset + nbytes <= at + kind.size:
                return f".{name}{kind.path(offset - at, nbytes)}"
        return ""


_BYTE = SourceType("uchar", 1, np.dtype(np.uint8))


@dataclass(frozen=True)
class SourceVariable:
    """A variable or parameter, declared on `line`, and the `value` of the IR that is its memory.

    `argument` is its position, if it is a parameter of the kernel itself.
    """

    name: str
    kind: SourceType
    line: int
    value: str
    argument: int | None = None


class DebugInfo:
    """Reads what clang's `-g` says about a kernel."""

    def __init__(self, kernel: VirtualKernel) -> None:
        function, self._fields = kernel.function, functools.cache(kernel.locations.fields)
        self._lists = dict(re.findall(r"^(!\d+) = !\{(.*)\}", function.after, re.MULTILINE))
        self._types: dict[str, SourceType] = {"null": _BYTE}
        # By a scope's node, and the call that it was inlined at.
        self._scopes: dict[tuple[str, str | None], list[SourceVariable]] = defaultdict(list)
        self._by_value: dict[str, SourceVariable] = {}
        self._arguments: dict[int, SourceVariable] = {}
        for value, node, location in function.declared:
            self._add(value, node, self._fields(location).get("inlinedAt"))
        for value, node in re.findall(rf"^(@{NAME}) = .* !dbg (!\d+)", function.before, re.M):
            self._add(value, self._fields(node)["var"], None)

    def type_of(self, region: Region) -> SourceType:
        """What a region holds. That of a pointer argument is an array of the pointer's target."""
        if region.value in self._by_value:
            return self._by_value[region.value].kind
        parameter = None if region.argument is None else self._arguments.get(region.argument)
        element = self.target(parameter.kind) if parameter else _BYTE
        return element.array(region.nbytes // element.size)

    def name_of(self, region: Region) -> str | None:
        """None for memory that the compiler made, such as a temporary."""
        if region.value in self._by_value:
            return self._by_value[region.value].name
        return None if region.argument is None else region.name

    def element(self, region: Region, offset: int, nbytes: int) -> str:
        """Such as "tile[3][1]"."""
        if name := self.name_of(region):
            return name + self.type_of(region).path(offset, nbytes)
        return "a temporary value"

    def target(self, pointer: SourceType) -> SourceType:
        kind = self._type(pointer.points_to or "null")
        return kind if kind.size else _BYTE

    def frames(self, instruction: Instruction) -> list[tuple[str, dict[str, SourceVariable]]]:
        """The instruction's function and each caller, with the variables that are in scope."""
        frames, location = [], instruction.location
        while location:
            at = self._fields(location)
            scope, location = at["scope"], at.get("inlinedAt")
            visible: list[SourceVariable] = []
            while True:
                visible = self._scopes[scope, location] + visible
                if "spFlags" in self._fields(scope):
                    break
                scope = self._fields(scope)["scope"]
            line = int(at.get("line", 0))
            declared = {each.name: each for each in visible if each.line <= line or not line}
            frames.append((self._fields(scope).get("name", "").strip('"'), declared))
        return frames

    def call_of(self, instruction: Instruction) -> str | None:
        """Tells apart the copies of a helper, of which each call has its own."""
        return self._fields(instruction.location).get("inlinedAt") if instruction.location else None

    def _add(self, value: str, node: str, call: str | None) -> None:
        fields = self._fields(node)
        name = fields.get("name", "__").strip('"')
        if name.startswith("__"):
            return
        argument = int(fields["arg"]) - 1 if "arg" in fields and call is None else None
        kind, line = self._type(fields["type"]), int(fields.get("line", 0))
        variable = SourceVariable(name, kind, line, value, argument)
        self._scopes[fields.get("scope", ""), call].append(variable)
        self._by_value.setdefault(value, variable)
        if argument is not None:
            self._arguments[argument] = variable

    def _type(self, node: str) -> SourceType:
        if node not in self._types:
            self._types[node] = self._read_type(self._fields(node))
        return self._types[node]

    def _read_type(self, fields: dict[str, str]) -> SourceType:
        tag, base = fields.get("tag", "").removeprefix("DW_TAG_"), fields.get("baseType", "null")
        name, size = fields.get("name", "").strip('"'), int(fields.get("size", 0)) // 8
        if "encoding" in fields:
            letter = _ENCODINGS.get(fields["encoding"].removeprefix("DW_ATE_"), "u")
            return SourceType(name, size, np.dtype(f"{letter}{size}"))
        if tag == "pointer_type":
            return SourceType("pointer", 8, np.dtype(np.int64), points_to=base)
        parts = [*map(self._fields, split_list(self._lists.get(fields.get("elements", ""), "")))]
        if tag == "array_type":
            kind = self._type(base)
            for subrange in reversed(parts):
                kind = kind.array(max(int(subrange.get("count", 0)), 0))
            return replace(kind, size=size, is_vector="DIFlagVector" in fields.get("flags", ""))
        if tag in ("structure_type", "union_type"):
            members = tuple(
                (
                    each.get("name", "").strip('"'),
                    int(each.get("offset", 0)) // 8,
                    self._type(each["baseType"]),
                )
                for each in parts
            )
            return SourceType(name or tag.removesuffix("_type"), size, members=members)
        return replace(self._type(base), name=name) if name else self._type(base)


@functools.lru_cache(maxsize=64)
def debug_info(kernel: VirtualKernel) -> DebugInfo:
    return DebugInfo(kernel)
