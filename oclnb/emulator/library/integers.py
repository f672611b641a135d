"""Functions of integers. Each takes arrays of one length, signed or not as the source has them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from oclnb.emulator.lanes import Value

_BITS_SET = np.array([n.bit_count() for n in range(256)], np.uint8)
_REVERSED = np.array([int(f"{n:08b}"[::-1], 2) for n in range(256)], np.uint8)


def _bits(x: Value) -> int:
    return 8 * x.dtype.itemsize


def _unsigned(x: Value) -> Value:
    return x.view(f"u{x.dtype.itemsize}")


def _bytes(x: Value) -> Value:
    return np.ascontiguousarray(x).view(np.uint8).reshape(len(x), -1)


def popcount(x: Value) -> Value:
    return _BITS_SET[_bytes(x)].sum(axis=1)


def clz(x: Value) -> Value:
    smeared = _unsigned(x)
    for step in range(_bits(x).bit_length() - 1):
        smeared = smeared | smeared >> (1 << step)
    return popcount(~smeared)


def ctz(x: Value) -> Value:
    return popcount(~x & (x - 1))


def _mul_hi(a: Value, b: Value) -> Value:
    if _bits(a) < 64:
        wide = f"{a.dtype.kind}8"
        return (a.astype(wide) * b.astype(wide) >> _bits(a)).astype(a.dtype)
    (a1, a0), (b1, b0) = ((_unsigned(x) >> 32, _unsigned(x) & 0xFFFFFFFF) for x in (a, b))
    middle = a1 * b0 + (a0 * b0 >> 32)
    high = (a1 * b1 + (middle >> 32) + (a0 * b1 + (middle & 0xFFFFFFFF) >> 32)).view(a.dtype)
    return high - b * (a < 0) - a * (b < 0)


def _exactly(function: Callable[..., Value], *args: Value) -> Value:
    """A sum or a product of 8 to 64 bits, worked out without overflow."""
    return function(*(each.astype(np.int64 if _bits(each) < 32 else object) for each in args))


def _mad_sat(a: Value, b: Value, c: Value) -> Value:
    limits = np.iinfo(a.dtype)
    exact = _exactly(lambda a, b, c: a * b + c, a, b, c)
    return np.minimum(np.maximum(exact, limits.min), limits.max).astype(a.dtype)


def _add(a: Value, b: Value) -> tuple[Value, Value]:
    """The sum, and whether it overflowed."""
    total = a + b
    return total, (total < a) != (b < 0)


def _subtract(a: Value, b: Value) -> tuple[Value, Value]:
    difference = a - b
    return difference, (difference > a) != (b < 0)


def _multiply(a: Value, b: Value) -> tuple[Value, Value]:
    product = a * b
    return product, _mul_hi(a, b) != -(product < 0).astype(a.dtype)


def _saturated(result: Value, overflowed: Value, upwards: Value) -> Value:
    limits, number = np.iinfo(result.dtype), result.dtype.type
    return np.where(overflowed, np.where(upwards, number(limits.max), number(limits.min)), result)


def _funnel_left(high: Value, low: Value, count: Value) -> Value:
    count = _unsigned(count) % _bits(high)
    return _unsigned(high) << count | _unsigned(low) >> 1 >> (_bits(high) - 1 - count)


def _funnel_right(high: Value, low: Value, count: Value) -> Value:
    count = _unsigned(count) % _bits(high)
    return _unsigned(low) >> count | _unsigned(high) << 1 << (_bits(high) - 1 - count)


def _upsample(high: Value, low: Value) -> Value:
    wide = f"u{2 * high.dtype.itemsize}"
    return _unsigned(high).astype(wide) << _bits(high) | _unsigned(low).astype(wide)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "abs": np.abs,
    "abs_diff": lambda a, b: np.maximum(a, b) - np.minimum(a, b),
    "add_sat": lambda a, b: _saturated(*_add(a, b), b > 0),
    "sub_sat": lambda a, b: _saturated(*_subtract(a, b), b < 0),
    "hadd": lambda a, b: (a >> 1) + (b >> 1) + (a & b & 1),
    "rhadd": lambda a, b: (a >> 1) + (b >> 1) + ((a | b) & 1),
    "clamp": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "clz": clz,
    "ctz": ctz,
    "mad_hi": lambda a, b, c: _mul_hi(a, b) + c,
    "mad_sat": _mad_sat,
    "max": np.maximum,
    "min": np.minimum,
    "mul_hi": _mul_hi,
    "rotate": lambda x, count: _funnel_left(x, x, count),
    "upsample": _upsample,
    "popcount": popcount,
    "mad24": lambda a, b, c: a * b + c,
    "mul24": np.multiply,
    "bitselect": lambda a, b, c: a & ~c | b & c,
    # These are LLVM's.
    "fshl": _funnel_left,
    "fshr": _funnel_right,
    "bswap": lambda x: x.byteswap(),
    "bitreverse": lambda x: _REVERSED[_bytes(x.byteswap())].view(x.dtype)[:, 0],
    "cmp": lambda a, b: (a > b).astype(np.int8) - (a < b),
}
WITH_OVERFLOW = {"add": _add, "sub": _subtract, "mul": _multiply}
