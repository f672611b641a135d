"""LLVM's instructions, but for calls and jumps. Each gives the names of its result's scalars."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

import numpy as np

from oclnb.emulator.errors import NotEmulatedError
from oclnb.emulator.ir.syntax import Instruction
from oclnb.emulator.ir.types import IrType, integer, vector
from oclnb.emulator.library import arithmetic, conversions, odd_integers
from oclnb.emulator.translating.scope import Operand, Scope

POINTER = integer(64)
_OPERATORS = {
    **{"add": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^", "shl": "<<"},
    **{
        "ashr": ">>",
        "lshr": ">>",
        "udiv": "//",
        "fadd": "+",
        "fsub": "-",
        "fmul": "*",
        "fdiv": "/",
    },
}
_FUNCTIONS: dict[str, Callable[..., object]] = {
    "sdiv": arithmetic.divide,
    "srem": arithmetic.remainder,
    "urem": arithmetic.remainder,
    "frem": np.fmod,
}
_ON_BITS = {"add": "^", "sub": "^", "mul": "&", "and": "&", "or": "|", "xor": "^"}
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_FLOAT_TESTS = {
    **{f"o{name}": f"{{0}} {sign} {{1}}" for name, sign in _RELATIONS.items()},
    **{"one": "({0} < {1}) | ({0} > {1})", "ueq": "~(({0} < {1}) | ({0} > {1}))"},
    **{"une": "{0} != {1}", "ult": "~({0} >= {1})", "ule": "~({0} > {1})"},
    **{"ugt": "~({0} <= {1})", "uge": "~({0} < {1})"},
    **{"ord": "({0} == {0}) & ({1} == {1})", "uno": "({0} != {0}) | ({1} != {1})"},
}


def translate(scope: Scope, instruction: Instruction) -> list[str]:
    if instruction.opcode not in _TRANSLATORS:
        raise NotEmulatedError(f"LLVM's instruction `{instruction.opcode}`")
    return _TRANSLATORS[instruction.opcode](scope, instruction)


def unsigned(scope: Scope, kind: IrType, name: str) -> str:
    if kind.dtype.kind != "i":
        return name
    return scope.code.pure(f"{name}.view({scope.code.constant(np.dtype(f'u{kind.size}'))})")


def reinterpret(scope: Scope, kind: IrType, names: Sequence[str], wanted: IrType) -> list[str]:
    """The same bits as another type of the same size."""
    code, old, new = scope.code, kind.scalar, wanted.scalar
    if old.dtype == new.dtype and old.bits == new.bits:
        return list(names)
    if old.bits == new.bits:
        return [code.pure(f"{name}.view({code.constant(new.dtype)})") for name in names]
    if {old.dtype.kind, new.dtype.kind} & {"b", "O"}:
        whole = code.call(odd_integers.join, list(names), old.bits)
        return [code.call(odd_integers.part, whole, n, new) for n in range(wanted.count)]
    if old.bits > new.bits:
        each = range(old.bits // new.bits)
        return [code.call(arithmetic.part, name, n, new.dtype) for name in names for n in each]
    step = new.bits // old.bits
    starts = range(0, len(names), step)
    return [code.call(arithmetic.join, list(names[n : n + step]), new.dtype) for n in starts]


def convert(scope: Scope, opcode: str, old: IrType, name: str, new: IrType) -> str:
    """One scalar as another type, by an instruction such as `zext`."""
    code, dtype = scope.code, scope.code.constant(new.dtype)
    if old == new or name.startswith("u"):
        return name if old == new else scope.typed(new, "undef").name
    if object in (old.dtype, new.dtype):
        return code.call(odd_integers.convert, name, old, new, opcode[0] == "s")
    if opcode in ("fptosi", "fptoui"):
        wanted = np.dtype(f"{'i' if opcode == 'fptosi' else 'u'}{new.size}")
        name = code.call(conversions.saturate, name, wanted)
    elif opcode in ("zext", "uitofp", "inttoptr", "ptrtoint"):
        name = unsigned(scope, old, name)
    elif old.bits == 1:
        return code.pure(f"(-{name}.astype({code.constant(np.dtype('i1'))})).astype({dtype})")
    elif new.bits == 1:
        name = code.pure(f"{name} & {scope.number(old, 1)}")
    return code.pure(f"{name}.astype({dtype})")


def _pair(scope: Scope, instruction: Instruction) -> tuple[IrType, list[tuple[str, str]]]:
    """The scalar type of two operands, and their components side by side."""
    left = scope.operand(instruction.operands[0])
    right = scope.typed(left.kind, instruction.operands[1])
    return left.kind.scalar, list(zip(left.names, right.names, strict=True))


def _binary(scope: Scope, instruction: Instruction) -> list[str]:
    code, opcode, (kind, pairs) = scope.code, instruction.opcode, _pair(scope, instruction)

    def component(a: str, b: str) -> str:
        if kind.bits == 1 and opcode in _ON_BITS:
            return code.pure(f"{a} {_ON_BITS[opcode]} {b}")
        if kind.dtype.kind in "bO":
            return code.call(odd_integers.OPERATIONS[opcode], a, b, kind)
        as_unsigned = opcode in ("lshr", "udiv", "urem")
        if as_unsigned:
            a, b = unsigned(scope, kind, a), unsigned(scope, kind, b)
        if opcode in _FUNCTIONS:
            result = code.call(_FUNCTIONS[opcode], a, b)
        else:
            result = code.pure(f"{a} {_OPERATORS[opcode]} {b}")
        return code.pure(f"{result}.view({code.constant(kind.dtype)})") if as_unsigned else result

    return [component(*pair) for pair in pairs]


def _compare(scope: Scope, instruction: Instruction) -> list[str]:
    code, (kind, pairs) = scope.code, _pair(scope, instruction)
    words = instruction.operands[0].split()
    if instruction.opcode == "fcmp":
        test = next(_FLOAT_TESTS[word] for word in words if word in _FLOAT_TESTS)
        return [code.pure(test.format(*pair)) for pair in pairs]
    test = next(word for word in words if re.fullmatch("eq|ne|[su][lg][te]", word))
    if kind.dtype.kind in "bO":
        return [code.call(odd_integers.COMPARISONS[test], *pair, kind) for pair in pairs]
    if test[0] == "u":
        pairs = [(unsigned(scope, kind, a), unsigned(scope, kind, b)) for a, b in pairs]
    return [code.pure(f"{a} {_RELATIONS[test[-2:]]} {b}") for a, b in pairs]


def _cast(scope: Scope, instruction: Instruction) -> list[str]:
    source, _, target = instruction.operands[0].rpartition(" to ")
    (old, names), new, opcode = (
        scope.operand(source),
        scope.types.read(target)[0],
        instruction.opcode,
    )
    if opcode == "bitcast":
        return reinterpret(scope, old, names, new)
    return [convert(scope, opcode, old.scalar, name, new.scalar) for name in names]


def _negate(scope: Scope, instruction: Instruction) -> list[str]:
    return [scope.code.pure(f"-{name}") for name in scope.operand(instruction.operands[0]).names]


def _freeze(scope: Scope, instruction: Instruction) -> list[str]:
    return scope.operand(instruction.operands[0]).names


def _select(scope: Scope, instruction: Instruction) -> list[str]:
    tests, yes, no = (scope.operand(each).names for each in instruction.operands)
    tests = tests * (len(yes) // len(tests))
    return [scope.code.call(arithmetic.select, *each) for each in zip(tests, yes, no, strict=True)]


def _address(scope: Scope, instruction: Instruction) -> list[str]:
    code, kind = scope.code, scope.types.read(instruction.operands[0])[0]
    base, *indices = map(scope.operand, instruction.operands[1:])
    varying, fixed = kind.steps([scope.types.read(each)[1] for each in instruction.operands[2:]])
    address = code.pure(f"{base.name} + {scope.number(POINTER, fixed)}") if fixed else base.name
    for position, step in varying:
        index = convert(scope, "sext", indices[position].kind, indices[position].name, POINTER)
        term = index if step == 1 else f"{index} * {scope.number(POINTER, step)}"
        address = code.pure(f"{term} + {address}")
    return [address]


def _allocate(scope: Scope, instruction: Instruction) -> list[str]:
    nbytes = scope.types.read(instruction.operands[0])[0].size
    return [scope.number(POINTER, scope.add_variable(instruction.result, "private", nbytes))]


def _in_memory(kind: IrType) -> IrType:
    """An integer of an odd width is read and written as bytes."""
    return vector(integer(8), -(-kind.bits // 8)) if kind.dtype.kind in "bO" and kind.bits else kind


def _load(scope: Scope, instruction: Instruction) -> list[str]:
    kind, pointer = scope.types.read(instruction.operands[0])[0], instruction.operands[1]
    stored = _in_memory(kind)
    names = scope.load(instruction, scope.operand(pointer).name, stored)
    if stored is kind:
        return names
    whole = integer(8 * stored.count)
    return [convert(scope, "trunc", whole, reinterpret(scope, stored, names, whole)[0], kind)]


def _store(scope: Scope, instruction: Instruction) -> list[str]:
    (kind, names), pointer = map(scope.operand, instruction.operands[:2])
    if (stored := _in_memory(kind)) is not kind:
        whole = integer(8 * stored.count)
        names = reinterpret(scope, whole, [convert(scope, "zext", kind, names[0], whole)], stored)
    scope.store(instruction, pointer.name, stored, names)
    return []


def _is_at(scope: Scope, index: Operand, position: int) -> str:
    return scope.code.pure(f"{index.name} == {scope.number(index.kind, position)}")


def _extract_element(scope: Scope, instruction: Instruction) -> list[str]:
    (_, names), index = map(scope.operand, instruction.operands)
    if (fixed := scope.code.known(index.name)) is not None:
        return [names[int(fixed) % len(names)]]
    return [scope.code.call(arithmetic.pick, index.name, names)]


def _insert_element(scope: Scope, instruction: Instruction) -> list[str]:
    (_, names), new, index = map(scope.operand, instruction.operands)
    if (fixed := scope.code.known(index.name)) is not None:
        return [new.name if n == fixed else old for n, old in enumerate(names)]
    return [
        scope.code.call(arithmetic.select, _is_at(scope, index, n), new.name, old)
        for n, old in enumerate(names)
    ]


def _shuffle(scope: Scope, instruction: Instruction) -> list[str]:
    first, second = map(scope.operand, instruction.operands[:2])
    mask = scope.constants.scalars(*scope.types.read(instruction.operands[2]))
    both, undefined = first.names + second.names, scope.typed(first.kind.scalar, "undef").name
    return [undefined if n is None else both[n] for n in mask]


def _member(kind: IrType, indices: Sequence[str]) -> slice:
    """Which scalars of a struct or an array are those of one member."""
    start = 0
    for index in map(int, indices):
        parts = [part for part, _ in kind.parts()]
        start, kind = start + sum(len(part.leaves) for part in parts[:index]), parts[index]
    return slice(start, start + len(kind.leaves))


def _extract_value(scope: Scope, instruction: Instruction) -> list[str]:
    kind, names = scope.operand(instruction.operands[0])
    return names[_member(kind, instruction.operands[1:])]


def _insert_value(scope: Scope, instruction: Instruction) -> list[str]:
    (kind, names), new = map(scope.operand, instruction.operands[:2])
    member = _member(kind, instruction.operands[2:])
    return [*names[: member.start], *new.names, *names[member.stop :]]


_CASTS = "trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint ptrtoaddr inttoptr"
_TRANSLATORS: dict[str, Callable[[Scope, Instruction], list[str]]] = {
    **dict.fromkeys([*_OPERATORS, *_FUNCTIONS], _binary),
    **dict.fromkeys([*_CASTS.split(), "bitcast", "addrspacecast"], _cast),
    **{"icmp": _compare, "fcmp": _compare, "fneg": _negate, "freeze": _freeze, "select": _select},
    **{"getelementptr": _address, "alloca": _allocate, "load": _load, "store": _store},
    **{"extractelement": _extract_element, "insertelement": _insert_element},
    **{"shufflevector": _shuffle, "extractvalue": _extract_value, "insertvalue": _insert_value},
}
