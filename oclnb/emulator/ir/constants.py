"""The values of LLVM's constants."""

from __future__ import annotations

import operator
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

from oclnb.emulator.errors import NotEmulatedError
from oclnb.emulator.ir.syntax import split_list, unescape
from oclnb.emulator.ir.types import IrType, TypeTable, elements_of

_WORDS = {"true": 1, "false": 0, "null": 0, "zeroinitializer": 0}
_OPERATORS = {"add": operator.add, "sub": operator.sub, "xor": operator.xor}


def number(kind: IrType, value: float) -> Any:
    """`value` as the emulator holds that scalar type. An integer wraps around."""
    if kind.kind == "float":
        return kind.dtype.type(value)
    bits = int(value) % (1 << kind.bits)
    if kind.dtype == object:
        return np.array(bits, object)
    return np.uint64(bits).astype(kind.dtype)


class ConstantReader:
    """`addresses` has the pointer to each of the module's variables."""

    def __init__(self, types: TypeTable, addresses: Mapping[str, int]) -> None:
        self._types, self._addresses = types, addresses

    def scalars(self, kind: IrType, text: str) -> list[Any]:
        """One for each of the type's leaves, and None for one that is undefined."""
        if text in ("undef", "poison"):
            return [None] * len(kind.leaves)
        if text == "zeroinitializer":
            return [number(leaf, 0) for leaf, _ in kind.leaves]
        if text.startswith('c"'):
            return list(np.frombuffer(unescape(text[1:]), np.int8))
        if text.startswith("splat ("):
            return self._of(text[7:-1]) * kind.count
        if text.startswith("bitcast ("):
            memory = self.image(*self._types.read(text[9:].rpartition(" to ")[0]))
            return [np.frombuffer(memory, leaf.dtype, 1, at)[0] for leaf, at in kind.leaves]
        if text.startswith("extractelement ("):
            whole, (index,) = map(self._of, split_list(text[16:]))
            return [whole[index]]
        if kind.kind in ("vector", "array", "struct"):
            return [value for each in elements_of(text) for value in self._of(each)]
        return [number(kind, _float(text) if kind.kind == "float" else self._integer(text))]

    def image(self, kind: IrType, text: str) -> bytes:
        """The constant as it lies in memory."""
        memory = bytearray(kind.size)
        if text not in ("undef", "poison", "zeroinitializer"):
            for (leaf, at), value in zip(kind.leaves, self.scalars(kind, text), strict=True):
                if value is not None:
                    memory[at : at + leaf.size] = value.tobytes()
        return bytes(memory)

    def _of(self, operand: str) -> list[Any]:
        return self.scalars(*self._types.read(operand))

    def _integer(self, text: str) -> int:
        if text.startswith("@"):
            return self._addresses[text]
        if not text.endswith(")"):
            return _WORDS[text] if text in _WORDS else int(text)
        opcode, operands = text.split()[0], split_list(text[text.index(" (") + 2 :])
        if opcode == "getelementptr":
            base, *indices = (str(self._of(each)[0]) for each in operands[1:])
            return int(base) + self._types.read(operands[0])[0].steps(indices)[1]
        if opcode in _OPERATORS:
            return int(_OPERATORS[opcode](*(int(self._of(each)[0]) for each in operands)))
        if " to " not in operands[0]:
            raise NotEmulatedError(f"a constant that LLVM's `{opcode}` makes")
        return int(self._of(operands[0].rpartition(" to ")[0])[0])


def _float(text: str) -> float:
    """A float that has no short decimal form is written as the bits of the equal double."""
    if text.startswith("0xH"):
        return float(struct.unpack(">e", bytes.fromhex(text[3:]))[0])
    if text.startswith("0x"):
        return float(struct.unpack(">d", int(text, 16).to_bytes(8))[0])
    return float(text)
