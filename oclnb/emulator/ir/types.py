"""The types of LLVM's IR, and how they lie in memory."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oclnb.emulator.errors import NotEmulatedError
from oclnb.emulator.ir.syntax import NAME, split_list

_FLOAT_BITS = {"half": 16, "float": 32, "double": 64}
_ATTRIBUTE = r"align \d+|\w+(?:\((?:[^()]|\([^()]*\))*\))?"
_SCALAR = re.compile(
    r"(?:void|half|float|double|i\d+|ptr(?: addrspace\(\d\))?|target\(.*?\))(?!\w)"
)
_BEFORE_TYPE = re.compile(rf"(?:(?!{_SCALAR.pattern})(?:{_ATTRIBUTE}) )*")
_EXPRESSIONS = "getelementptr|addrspacecast|inttoptr|ptrtoint|bitcast|trunc|add|sub|xor|splat"
_EXPRESSIONS += "|extractelement"
_CONSTANTS = "true|false|null|undef|poison|zeroinitializer"
_BEFORE_VALUE = re.compile(rf" ?(?:(?!(?:{_EXPRESSIONS}|{_CONSTANTS})\b|\d)(?:{_ATTRIBUTE}) )*")
_SEQUENCE = re.compile(r"([\[<])(\d+) x ")
_NAMED = re.compile(f"%{NAME}")


@dataclass(frozen=True)
class IrType:
    """A type. A pointer, an image and a sampler are each an "int" of 64 bits.

    Attributes:
        kind: "void", "int", "float", "vector", "array" or "struct".
        size, alignment: in bytes.
        bits: of an int or a float.
        count: the elements of a vector or an array, whose type is the only one of `members`.
        members, offsets: of a struct's fields.
    """

    kind: str
    size: int = 0
    alignment: int = 1
    bits: int = 0
    count: int = 1
    members: tuple[IrType, ...] = ()
    offsets: tuple[int, ...] = ()

    @property
    def scalar(self) -> IrType:
        """The type of a vector's components, or else the type itself."""
        return self.members[0] if self.kind == "vector" else self

    @functools.cached_property
    def dtype(self) -> np.dtype[Any]:
        """What holds a scalar. Integers are signed; one of an odd width is Python's, unsigned."""
        if self.kind == "float":
            return np.dtype(f"f{self.size}")
        if self.bits == 1:
            return np.dtype(bool)
        return np.dtype(f"i{self.size}" if self.bits in (8, 16, 32, 64) else object)

    @functools.cached_property
    def leaves(self) -> list[tuple[IrType, int]]:
        """The scalars that it is made of, each with its offset."""
        if self.kind in ("int", "float"):
            return [(self, 0)]
        return [(leaf, at + more) for part, at in self.parts() for leaf, more in part.leaves]

    def parts(self) -> Iterator[tuple[IrType, int]]:
        """The elements or fields, each with its offset."""
        if self.kind in ("vector", "array"):
            return ((self.members[0], n * self.members[0].size) for n in range(self.count))
        return zip(self.members, self.offsets, strict=True)

    def steps(self, indices: Sequence[str]) -> tuple[list[tuple[int, int]], int]:
        """For a `getelementptr`: each varying index's position and bytes, and the fixed bytes."""
        kind, varying, fixed = IrType("array", members=(self,)), [], 0
        for position, index in enumerate(indices):
            if kind.kind == "struct":
                kind, fixed = kind.members[int(index)], fixed + kind.offsets[int(index)]
                continue
            kind = kind.members[0]
            if index.removeprefix("-").isdigit():
                fixed += int(index) * kind.size
            else:
                varying.append((position, kind.size))
        return varying, fixed


def integer(bits: int) -> IrType:
    size = 1 << (-(-bits // 8) - 1).bit_length()
    return IrType("int", size, min(size, 16), bits)


def floating(bits: int) -> IrType:
    return IrType("float", bits // 8, bits // 8, bits)


def vector(element: IrType, count: int) -> IrType:
    size = element.size << (count - 1).bit_length()
    return IrType("vector", size, size, count=count, members=(element,))


class TypeTable:
    """Reads the types of one module."""

    def __init__(self, module: str) -> None:
        self._named = dict(re.findall(rf"^(%{NAME}) = type (.*)", module, re.MULTILINE))
        self._known: dict[str, IrType] = {}

    def read(self, text: str) -> tuple[IrType, str]:
        """The first type in `text`, and what follows it without attributes: an operand's value."""
        start = _BEFORE_TYPE.match(text)
        assert start
        kind, rest = self._read(text[start.end() :])
        attributes = _BEFORE_VALUE.match(rest)
        assert attributes
        return kind, rest[attributes.end() :]

    def by_value(self, parameter: str) -> IrType | None:
        """The struct that a parameter passes, though it is written as a pointer."""
        _, found, rest = parameter.partition(" byval(")
        return self._read(rest)[0] if found else None

    def _read(self, text: str) -> tuple[IrType, str]:
        if word := _SCALAR.match(text) or _NAMED.match(text):
            if word[0] not in self._known:
                self._known[word[0]] = self._by_name(word[0])
            return self._known[word[0]], text[word.end() :]
        if sequence := _SEQUENCE.match(text):
            count, (element, rest) = int(sequence[2]), self._read(text[sequence.end() :])
            if sequence[1] == "<":
                return vector(element, count), rest[1:]
            layout = count * element.size, element.alignment
            return IrType("array", *layout, count=count, members=(element,)), rest[1:]
        if not text.startswith(("{", "<{")):
            raise NotEmulatedError(f"the type in LLVM's `{text:.40}`")
        return self._struct(text)

    def _by_name(self, name: str) -> IrType:
        if name.startswith("%"):
            return self._struct(self._named[name])[0]
        if name in _FLOAT_BITS:
            return floating(_FLOAT_BITS[name])
        return (
            IrType("void") if name == "void" else integer(int(name[1:]) if name[0] == "i" else 64)
        )

    def _struct(self, text: str) -> tuple[IrType, str]:
        packed = text.startswith("<")
        rest = text.removeprefix("<").removeprefix("{").lstrip()
        members, offsets, end, widest = [], [], 0, 1
        while not rest.startswith("}"):
            member, rest = self._read(rest)
            rest, alignment = rest.lstrip(", "), 1 if packed else member.alignment
            members.append(member)
            offsets.append(end + -end % alignment)
            end, widest = offsets[-1] + member.size, max(widest, alignment)
        size = end + -end % widest
        kind = IrType("struct", size, widest, members=tuple(members), offsets=tuple(offsets))
        return kind, rest[2 if packed else 1 :]


def elements_of(aggregate: str) -> list[str]:
    """'[i32 1, i32 2]' -> ['i32 1', 'i32 2'], and likewise for vectors, structs and brackets."""
    return split_list(aggregate[2 if aggregate.startswith("<{ ") else 1 :])
