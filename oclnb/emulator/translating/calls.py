"""Calls of OpenCL's built-in functions and of LLVM's intrinsics, by the tables in `library`."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from oclnb.emulator.errors import NotEmulatedError
from oclnb.emulator.grid import WORK_ITEM_FUNCTIONS
from oclnb.emulator.ir.syntax import Instruction
from oclnb.emulator.ir.types import IrType, floating, integer, vector
from oclnb.emulator.library import (
    arithmetic,
    atomics,
    collectives,
    conversions,
    copying,
    images,
    integers,
    maths,
    printing,
    vectors,
)
from oclnb.emulator.translating.instructions import POINTER, convert, unsigned
from oclnb.emulator.translating.scope import Operand, Scope

# In a mangled name, the first parameter's scalar type follows what says "pointer" or "vector".
_FIRST_IS_UNSIGNED = re.compile(r"(?:P|U3AS\d|U7_Atomic|[rVK]|Dv\d+_)*[htjm]")
_HAS_NO_EFFECT = re.compile(r"llvm\.(lifetime|assume|experimental|invariant|donothing)|prefetch$")
_FENCES = ("mem_fence", "read_mem_fence", "write_mem_fence", "atomic_work_item_fence")
_AS_BUILT_INS = {
    **{"smin": "min", "smax": "max", "umin": "min", "umax": "max", "ctpop": "popcount"},
    **{"ctlz": "clz", "cttz": "ctz", "minnum": "fmin", "maxnum": "fmax", "fmuladd": "mad"},
    **{"sadd.sat": "add_sat", "uadd.sat": "add_sat", "ssub.sat": "sub_sat", "usub.sat": "sub_sat"},
    **{"roundeven": "rint", "nearbyint": "rint", "powi": "pown", "scmp": "cmp", "ucmp": "cmp"},
}
_WITH_A_FLAG = ("llvm.abs", "llvm.ctlz", "llvm.cttz", "llvm.expect")


@dataclass(frozen=True)
class _CallSite:
    """`name` is the built-in's, and `unsigned` says that its first parameter's type is."""

    scope: Scope
    instruction: Instruction
    name: str
    result: IrType
    args: list[Operand]
    unsigned: bool

    def scalars(self, arg: Operand, *, as_unsigned: bool | None = None) -> list[str]:
        """An argument's, with integers unsigned if the first parameter is."""
        if not (self.unsigned if as_unsigned is None else as_unsigned):
            return arg.names
        return [unsigned(self.scope, arg.kind.scalar, name) for name in arg.names]

    def with_lanes(self, function: Callable[..., Any], *args: Any, needed: bool = False) -> str:
        code = self.scope.code
        return code.value(code.call_text(function, "B", *args), needed=needed)

    def components(self, values: str) -> list[str]:
        """The result, of a list that has an element for each of its scalars."""
        code, dtype = self.scope.code, self.result.scalar.dtype
        return [
            code.call(arithmetic.typed, f"{values}[{n}]", dtype) for n in range(self.result.count)
        ]


def waits(instruction: Instruction) -> bool:
    """Whether the whole work-group has to arrive at it before any goes on."""
    name = instruction.callee
    in_a_group = name.startswith("work_group_") and collectives.is_known(name)
    return name in ("barrier", "work_group_barrier") or in_a_group


def before_waiting(scope: Scope, instruction: Instruction) -> None:
    if not instruction.callee.endswith("barrier"):
        call = _read(scope, instruction)
        key, value = scope.code.constant(instruction), call.scalars(call.args[0])[0]
        scope.code.do(f"B.share({key}, L, {value})")


def translate(scope: Scope, instruction: Instruction) -> list[str]:
    if re.search(r"\basm\b[ a-z]*\"", instruction.text):
        raise NotEmulatedError("inline assembly")
    if _HAS_NO_EFFECT.match(instruction.callee) or instruction.callee.endswith(".scope.decl"):
        return []
    name = instruction.callee
    if instruction.symbol in scope.defined:
        raise NotEmulatedError(f"`{name}`, which calls itself")
    is_ours = name != instruction.symbol or name.startswith(("llvm.", "__")) or name == "printf"
    if is_ours:
        call = _read(scope, instruction)
        for accepts, translator in _TRANSLATORS:
            if accepts(call):
                return translator(call)
    raise NotEmulatedError(f"`{name}`" if is_ours else f"`{name}`, which is not defined")


def _read(scope: Scope, instruction: Instruction) -> _CallSite:
    name, operands = instruction.callee, instruction.operands
    result = scope.types.read(f" {instruction.text}".partition(" call ")[2])[0]
    if name.startswith("llvm."):
        operands = operands[:1] if name.startswith(_WITH_A_FLAG) else operands
        name = re.sub(r"(\.(v\d+)?[ifp]\d+)+$", "", name.removeprefix("llvm."))
        is_unsigned = name.rpartition("reduce.")[2].startswith("u")
        name = _AS_BUILT_INS.get(name, name)
    else:
        is_unsigned = bool(_FIRST_IS_UNSIGNED.match(instruction.symbol.partition(name)[2]))
        name = re.sub("^(native|half)_", "", name)
    return _CallSite(scope, instruction, name, result, [*map(scope.operand, operands)], is_unsigned)


def _work_item(call: _CallSite) -> list[str]:
    code = call.scope.code

    def along(axis: int) -> str:
        return code.value(f"B.ask({code.constant((call.name, axis))}, L)")

    if not call.args:
        answer = along(0)
    elif (axis := code.known(call.args[0].name)) is not None:
        answer = along(int(axis))
    else:
        axis = code.call(np.minimum, call.scalars(call.args[0])[0], np.uint32(3))
        answer = code.call(arithmetic.pick, axis, [along(n) for n in range(4)])
    return [convert(call.scope, "trunc", POINTER, answer, call.result)]


def _table(call: _CallSite) -> dict[str, Callable[..., Any]]:
    """Functions such as `min` and `select` exist for integers and for floats."""
    kinds = [each.kind.scalar.kind for each in call.args]
    return maths.FUNCTIONS if "float" in kinds[:1] or call.name == "nan" else integers.FUNCTIONS


def _by_components(call: _CallSite, args: list[Operand]) -> list[tuple[str, ...]]:
    """A scalar among vectors goes with each component."""
    count = max(each.kind.count for each in args)
    return list(zip(*(call.scalars(a) * (count // a.kind.count) for a in args), strict=True))


def _elementwise(call: _CallSite) -> list[str]:
    function, kind = _table(call)[call.name], call.result.scalar
    if call.args[0].kind.scalar.dtype.kind in "bO":
        return _on_odd_integers(call, function)
    if call.name.startswith("is") or call.name == "signbit":
        function = maths.as_truth(function, -1 if call.result.count > 1 else 1)
    rows = _by_components(call, call.args)
    return [call.scope.code.call(arithmetic.apply, function, kind.dtype, *row) for row in rows]


def _on_odd_integers(call: _CallSite, function: Callable[..., Any]) -> list[str]:
    """The optimiser may narrow a function's operands. Some give the same result on wider ones."""
    scope, kind = call.scope, call.args[0].kind.scalar
    if kind.bits > 64 or call.name not in ("min", "max", "abs", "popcount", "cmp"):
        raise NotEmulatedError(f"`{call.instruction.callee}`")
    how = "zext" if call.unsigned or call.name == "popcount" else "sext"
    rows = [
        [convert(scope, how, kind, name, POINTER) for name in row]
        for row in _by_components(call, call.args)
    ]
    wide = [scope.code.call(arithmetic.apply, function, POINTER.dtype, *row) for row in rows]
    return [convert(scope, "trunc", POINTER, name, call.result.scalar) for name in wide]


def _with_second_result(call: _CallSite) -> list[str]:
    """Such as `sincos`, which writes through its last argument."""
    code, (*args, pointer) = call.scope.code, call.args
    function, is_integer = maths.WITH_SECOND_RESULT[call.name]
    first = call.result.scalar
    second = integer(32) if is_integer else first
    pairs = [code.call(arithmetic.on_arrays, function, *row) for row in _by_components(call, args)]
    seconds = [code.call(arithmetic.typed, f"{pair}[1]", second.dtype) for pair in pairs]
    call.scope.store(call.instruction, pointer.name, vector(second, len(pairs)), seconds)
    return [code.call(arithmetic.typed, f"{pair}[0]", first.dtype) for pair in pairs]


def _with_overflow(call: _CallSite) -> list[str]:
    code, kind = call.scope.code, call.args[0].kind
    if kind.count > 1 or kind.dtype.kind != "i":
        raise NotEmulatedError(f"`{call.instruction.callee}`")
    function = integers.WITH_OVERFLOW[call.name[1:4]]
    pair = code.call(arithmetic.on_arrays, function, *_by_components(call, call.args)[0])
    dtypes = kind.dtype, np.dtype(bool)
    return [code.call(arithmetic.typed, f"{pair}[{n}]", dtype) for n, dtype in enumerate(dtypes)]


def _of_whole_vectors(call: _CallSite) -> list[str]:
    function, args = vectors.FUNCTIONS[call.name], [call.scalars(each) for each in call.args]
    return call.components(call.scope.code.call(function, *args))


def _convert(call: _CallSite) -> list[str]:
    dtype, rounding, saturates = conversions.read_name(call.name)
    code, wanted = call.scope.code, call.result.scalar.dtype
    function = conversions.converter(dtype, rounding, saturates)
    return [code.call(arithmetic.apply, function, wanted, x) for x in call.scalars(call.args[0])]


def _halves(call: _CallSite) -> list[str]:
    """`vload_half` and `vstore_half`, whose index is in the pointer by now."""
    scope, half, pointer = call.scope, floating(16), call.args[-1].name
    if call.name.startswith("vload"):
        names = scope.load(call.instruction, pointer, vector(half, call.result.count))
        return [convert(scope, "fpext", half, name, call.result.scalar) for name in names]
    rounding = call.name.partition("_rt")[2] or "e"
    function = conversions.converter(half.dtype, rounding, False)
    names = [scope.code.call(arithmetic.apply, function, half.dtype, x) for x in call.args[0].names]
    scope.store(call.instruction, pointer, vector(half, len(names)), names)
    return []


def _atomic_name(call: _CallSite) -> str:
    found = re.fullmatch(r"atom(?:ic)?_(?:fetch_)?(\w+?)(?:_explicit)?", call.name)
    return found[1] if found else ""


def _atomic(call: _CallSite) -> list[str]:
    scope, name, (pointer, *rest) = call.scope, _atomic_name(call), call.args
    kind = rest[0].kind if call.result.kind == "void" else call.result
    where = scope.point(call.instruction, "atomic"), "L", pointer.name
    if name == "cmpxchg":
        return [call.with_lanes(atomics.swap, *where, rest[0].name, rest[1].name, needed=True)]
    if name.startswith("compare_exchange"):
        (expected,) = scope.load(call.instruction, rest[0].name, rest[1].kind)
        old = call.with_lanes(atomics.swap, *where, expected, rest[1].name, needed=True)
        scope.store(call.instruction, rest[0].name, rest[1].kind, [old])
        return [scope.code.call(atomics.same_bits, old, expected)]
    operation, fixed = atomics.OPERATIONS[name]
    amount = rest[0].name if fixed is None else scope.number(kind, fixed)
    amount = scope.code.pure(f"-{amount}") if name == "sub" else amount
    amount = call.scalars(Operand(kind, [amount]))[0]
    is_used = bool(call.instruction.result and scope.function.users[call.instruction.result])
    old = call.with_lanes(atomics.update, *where, operation, amount, is_used, needed=True)
    return [scope.code.call(arithmetic.typed, old, kind.dtype)] if is_used else []


def _copy(call: _CallSite) -> list[str]:
    scope, (target, source, count, *_) = call.scope, call.args
    writes = scope.point(call.instruction, "store")
    function: Callable[..., None]
    if call.name.startswith("memset"):
        function, points = copying.fill, [writes]
    else:
        function, points = copying.copy, [scope.point(call.instruction, "load"), writes]
    call.with_lanes(function, *points, "L", target.name, source.name, count.name, needed=True)
    return []


def _collective(call: _CallSite) -> list[str]:
    code, function = call.scope.code, collectives.named(call.name)
    args = [name for each in call.args for name in call.scalars(each)]
    if call.name.startswith("work_group_"):
        args[0] = code.constant(call.instruction)
    return call.components(call.with_lanes(function, "L", *args))


def _image(call: _CallSite) -> list[str]:
    if not re.search(r"ocl_image2d_(ro|wo|rw)", call.instruction.symbol):
        raise NotEmulatedError(f"`{call.name}` on any image but an `image2d_t`")
    place = call.scope.locations.of(call.instruction)[0]
    args = [each.names if each.kind.count > 1 else each.name for each in call.args]
    writes, function = call.name.startswith("write"), images.FUNCTIONS[call.name]
    values = call.with_lanes(images.on_image, function, place, "L", *args, needed=writes)
    return [] if writes else call.components(values)


def _print(call: _CallSite) -> list[str]:
    point = call.scope.point(call.instruction, "load")
    call.with_lanes(printing.printf, point, "L", *(each.names for each in call.args), needed=True)
    return [call.scope.number(call.result, 0)]


def _fence(call: _CallSite) -> list[str]:
    code = call.scope.code
    code.do(f"B.observer.fence({code.constant(call.instruction)}, L)")
    return []


def _first_argument(call: _CallSite) -> list[str]:
    first = call.args[0]
    return [convert(call.scope, "zext", first.kind, first.name, call.result)]


def _event(call: _CallSite) -> list[str]:
    code, (given, new) = call.scope.code, call.args
    return [code.call(arithmetic.select, code.pure(f"{given.name} != 0"), given.name, new.name)]


def _select(call: _CallSite) -> list[str]:
    """For vectors the highest bit of the third argument decides, and for scalars any."""
    code, (no, yes, tests) = call.scope.code, call.args
    zero, relation = call.scope.number(tests.kind.scalar, 0), "<" if no.kind.count > 1 else "!="
    chosen = [code.pure(f"{name} {relation} {zero}") for name in tests.names]
    return [code.call(arithmetic.select, *r) for r in zip(chosen, yes.names, no.names, strict=True)]


def _named(pattern: str) -> Callable[[_CallSite], object]:
    return lambda call: re.fullmatch(pattern, call.name)


_TRANSLATORS: list[tuple[Callable[[_CallSite], object], Callable[[_CallSite], list[str]]]] = [
    (lambda call: call.name in WORK_ITEM_FUNCTIONS, _work_item),
    (lambda call: call.name in _table(call), _elementwise),
    (lambda call: call.name in vectors.FUNCTIONS, _of_whole_vectors),
    (lambda call: call.name in maths.WITH_SECOND_RESULT, _with_second_result),
    (lambda call: call.name in images.FUNCTIONS, _image),
    (lambda call: _atomic_name(call) in atomics.OPERATIONS, _atomic),
    (lambda call: collectives.is_known(call.name), _collective),
    (lambda call: call.name in (*_FENCES, "sub_group_barrier"), _fence),
    (_named("(work_group_)?barrier"), lambda call: []),
    (_named("select"), _select),
    (_named(r"convert_\w+"), _convert),
    (_named(r"v(load|store)a?_half\w*"), _halves),
    (_named(r"mem(cpy|move|set)(\.inline)?"), _copy),
    (_named(r"[su](add|sub|mul)\.with\.overflow"), _with_overflow),
    (_named("printf"), _print),
    (_named("__oclnb_event"), _event),
    (_named("expect|__translate_sampler_initializer"), _first_argument),
]
