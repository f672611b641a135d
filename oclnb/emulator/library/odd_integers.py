"""Integers of widths that NumPy lacks, such as the 24 bits that the optimiser makes of a `char3`.

They are rare, and so are held as Python's own: slowly, and without a sign.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

import numpy as np

from oclnb.emulator.ir.types import IrType
from oclnb.emulator.lanes import Value


def join(parts: Sequence[Value], bits: int) -> Value:
    """The integer that has the bits of these scalars, the first lowest."""
    return np.asarray(sum(_python(each) << n * bits for n, each in enumerate(parts)), object)


def part(whole: Value, index: int, kind: IrType) -> Value:
    """One of the scalars that have the bits of such an integer."""
    return _held(whole >> index * kind.bits, kind)


def convert(value: Value, old: IrType, new: IrType, signed: bool) -> Value:
    if old.kind == "float":
        return _held(np.frompyfunc(int, 1, 1)(np.nan_to_num(value)), new)
    number = _signed(value, old) if signed else _python(value)
    return np.asarray(number).astype(new.dtype)[()] if new.kind == "float" else _held(number, new)


def _python(value: Value) -> Value:
    if value.dtype != object:
        value = np.asarray(value).view(f"u{value.dtype.itemsize}").astype(object)
    return value[()]


def _signed(value: Value, kind: IrType) -> Value:
    half = 1 << kind.bits - 1
    return (_python(value) ^ half) - half


def _held(number: Value, kind: IrType) -> Value:
    bits = np.asarray(number % (1 << kind.bits), object)
    return bits if kind.dtype == object else bits.astype(f"u{kind.size}").view(kind.dtype)[()]


def _operation(
    function: Callable[[int, int], int], *, signed: bool = False
) -> Callable[..., Value]:
    each = np.frompyfunc(function, 2, 1)

    def operate(a: Value, b: Value, kind: IrType) -> Value:
        numbers = (_signed(x, kind) if signed else _python(x) for x in (a, b))
        return _held(each(*(np.asarray(x, object) for x in numbers)), kind)

    return operate


def _comparison(function: Callable[[Value, Value], Value], signed: bool) -> Callable[..., Value]:
    def compare(a: Value, b: Value, kind: IrType) -> Value:
        numbers = (_signed(x, kind) if signed else _python(x) for x in (a, b))
        return np.asarray(function(*numbers), bool)[()]

    return compare


def _divide(a: int, b: int) -> int:
    quotient = abs(a) // abs(b) if b else 0
    return quotient if (a < 0) == (b < 0) else -quotient


_LONGEST_SHIFT = 4096
OPERATIONS = {
    **{"add": _operation(operator.add), "sub": _operation(operator.sub)},
    **{"mul": _operation(operator.mul), "and": _operation(operator.and_)},
    **{"or": _operation(operator.or_), "xor": _operation(operator.xor)},
    "shl": _operation(lambda a, b: a << b % _LONGEST_SHIFT),
    "lshr": _operation(lambda a, b: a >> b % _LONGEST_SHIFT),
    "ashr": _operation(lambda a, b: a >> b % _LONGEST_SHIFT, signed=True),
    "udiv": _operation(_divide),
    "sdiv": _operation(_divide, signed=True),
    "urem": _operation(lambda a, b: a - _divide(a, b) * b),
    "srem": _operation(lambda a, b: a - _divide(a, b) * b, signed=True),
}
COMPARISONS = {
    **{name: _comparison(getattr(operator, name), False) for name in ("eq", "ne")},
    **{
        sign + name: _comparison(getattr(operator, name), sign == "s")
        for sign in "su"
        for name in ("lt", "le", "gt", "ge")
    },
}
