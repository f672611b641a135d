"""Functions of floats. Each takes arrays of one length, and its result is rounded to their type.

Whatever is not exact in the arguments' own precision is worked out in doubles, so floats get the
nearest result on every computer. That goes for `native_` and `half_` functions too.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from oclnb.emulator.lanes import Value
from oclnb.emulator.library.arithmetic import multiply_add

MathFunction = Callable[..., Value]

_INT_MIN, _INT_MAX = -(2**31), 2**31 - 1
# The bits of `llvm.is.fpclass`, for negative numbers. Those for positive ones mirror them.
_NAN_CLASSES, _INFINITE, _NORMAL, _SUBNORMAL, _ZERO, _MIRROR = 3, 2, 3, 4, 5, 11


def _in_doubles(function: MathFunction) -> MathFunction:
    return lambda *args: function(*(each.astype(np.float64) for each in args))


def _one_by_one(function: Callable[[float], float], at_a_pole: float = math.nan) -> MathFunction:
    """For what Python has and NumPy lacks."""

    def guarded(x: float) -> float:
        try:
            return function(x)
        except OverflowError:
            return math.copysign(math.inf, x if function is math.gamma else 1)
        except ValueError:
            return math.copysign(math.inf, x) if x == 0 and function is math.gamma else at_a_pole

    return lambda x: np.fromiter(map(guarded, x.tolist()), np.float64, len(x))


@functools.cache
def as_truth(test: MathFunction, true: int) -> MathFunction:
    """A test gives 1 for a scalar, and -1 in a vector."""
    return lambda *args: test(*args) * np.int8(true)


def _two_sum(a: Value, b: Value) -> tuple[Value, Value]:
    total = a + b
    share = total - a
    return total, (a - (total - share)) + (b - share)


def _sum_rounded_to_odd(a: Value, b: Value) -> Value:
    """A later rounding to fewer digits then gives what rounding the exact sum would."""
    total, error = _two_sum(a, b)
    inexact_and_even = (error != 0) & np.isfinite(error) & (total.view(np.int64) & 1 == 0)
    return np.where(inexact_and_even, np.nextafter(total, np.copysign(np.inf, error)), total)


def _fma(a: Value, b: Value, c: Value) -> Value:
    """For doubles, by Dekker's exact product and Boldo and Melquiond's sum of three."""
    if a.dtype != np.float64:
        return _sum_rounded_to_odd(np.multiply(a, b, dtype=np.float64), c.astype(np.float64))
    a1, b1 = ((scaled := x * (2**27 + 1)) - (scaled - x) for x in (a, b))
    a0, b0, product = a - a1, b - b1, a * b
    error = (((a1 * b1 - product) + a1 * b0) + a0 * b1) + a0 * b0
    high, low = _two_sum(c, product)
    result = high + _sum_rounded_to_odd(low, error)
    finite = np.isfinite(a) & np.isfinite(b)
    result = np.where(np.isfinite(result) & (result != 0), result, product + c)
    extreme = finite & (a != 0) & (b != 0) & ~((abs(product) > 1e-290) & np.isfinite(error))
    for n in np.flatnonzero(extreme | (finite & (product + c == 0) & (error != 0))):
        result[n] = _exact_fma(a[n], b[n], c[n])
    return result


def _exact_fma(a: float, b: float, c: float) -> float:
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def _round(x: Value) -> Value:
    whole = np.trunc(x)
    return np.where(abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def _sinpi(x: Value) -> Value:
    halves = np.rint(x)
    sine = np.sin(np.pi * (x - halves)) * (1 - 2 * abs(np.fmod(halves, 2)))
    return np.where(sine == 0, np.copysign(0.0, x), sine)


def _cospi(x: Value) -> Value:
    turn = abs(x - 2 * np.rint(x / 2))
    return np.where(turn < 0.25, np.cos(np.pi * turn), np.sin(np.pi * (0.5 - turn)))


def _powr(x: Value, y: Value) -> Value:
    undefined = (x < 0) | np.isnan(x) | np.isnan(y) | ((x == 1) & np.isinf(y))
    undefined |= (y == 0) & ((x == 0) | np.isinf(x))
    return np.where(undefined, np.nan, np.power(abs(x), y))


def _rootn(x: Value, n: Value) -> Value:
    root = np.power(abs(x), 1 / n)
    # The rounding of 1 / n is magnified for a large x. One step of Newton's method mends that.
    step = root * (abs(x) / np.power(root, n) - 1) / n
    root = np.where(abs(step) < 1e-10 * root, root + step, root)
    odd = np.fmod(n, 2) != 0
    return np.where(odd, np.copysign(root, x), np.where((x < 0) | (n == 0), np.nan, root))


def _remquo(x: Value, y: Value) -> tuple[Value, Value]:
    """The remainder nearest to zero, and the quotient's sign and lowest seven bits."""
    size, unit = abs(x).astype(np.float64), abs(y).astype(np.float64)
    reduced = np.fmod(size, 128 * unit)
    rest = np.fmod(reduced, unit)
    quotient = np.rint((reduced - rest) / unit)
    over = (rest > unit - rest) | ((rest == unit - rest) & (quotient % 2 == 1))
    quotient = np.nan_to_num((quotient + over) % 128)
    rest = np.where(over, rest - unit, rest)
    return np.where(np.signbit(x), -rest, rest), np.where((x < 0) != (y < 0), -quotient, quotient)


def _fract(x: Value) -> tuple[Value, Value]:
    whole, one = np.floor(x), x.dtype.type(1)
    fraction = np.minimum(x - whole, np.nextafter(one, one - one))
    return np.where(np.isinf(x) | (x == 0), np.copysign(0, x), fraction), whole


def _frexp(x: Value) -> tuple[Value, Value]:
    fraction, exponent = np.frexp(x)
    return fraction, np.where(np.isfinite(x), exponent, 0)


def _logb(x: Value) -> Value:
    return np.where(x == 0, -np.inf, np.where(np.isfinite(x), np.frexp(x)[1] - 1, abs(x)))


def _ilogb(x: Value) -> Value:
    return np.where(x == 0, _INT_MIN, np.where(np.isfinite(x), np.frexp(x)[1] - 1, _INT_MAX))


_lgamma = _one_by_one(math.lgamma, math.inf)


def _lgamma_r(x: Value) -> tuple[Value, Value]:
    negative = (x < 0) & (np.floor(x) % 2 == 1)
    return _lgamma(x), np.where((x <= 0) & (x == np.floor(x)), 0, np.where(negative, -1, 1))


def _by_magnitude(tie: MathFunction, wins: MathFunction) -> MathFunction:
    return lambda x, y: np.where(
        wins(abs(x), abs(y)), x, np.where(wins(abs(y), abs(x)), y, tie(x, y))
    )


def _smoothstep(low: Value, high: Value, x: Value) -> Value:
    t = np.clip((x - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)


def _bitselect(a: Value, b: Value, c: Value) -> Value:
    first, second, mask = (each.view(f"u{a.dtype.itemsize}") for each in (a, b, c))
    return (first & ~mask | second & mask).view(a.dtype)


def _nan(code: Value) -> Value:
    real = np.dtype(f"f{code.dtype.itemsize}")
    return (np.array(np.nan, real).view(code.dtype) | code << 1 >> 1).view(real)


def _isnormal(x: Value) -> Value:
    return np.isfinite(x) & (abs(x) >= np.finfo(x.dtype).smallest_normal)


def _is_of_class(x: Value, classes: Value) -> Value:
    tests = [np.isinf(x), _isnormal(x), x == 0]
    bit = np.select(tests, [_INFINITE, _NORMAL, _ZERO], _SUBNORMAL)
    own = np.where(np.isnan(x), _NAN_CLASSES, 1 << np.where(np.signbit(x), bit, _MIRROR - bit))
    return own & classes != 0


_ROUNDED: dict[str, MathFunction] = {
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "tan2")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sinh", "cosh", "tanh")},
    **{name: getattr(np, name) for name in ("exp", "exp2", "expm1", "cbrt", "hypot")},
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "degrees", "radians")},
    "acospi": lambda x: np.arccos(x) / np.pi,
    "asinpi": lambda x: np.arcsin(x) / np.pi,
    "atanpi": lambda x: np.arctan(x) / np.pi,
    "atan2pi": lambda y, x: np.arctan2(y, x) / np.pi,
    "sinpi": _sinpi,
    "cospi": _cospi,
    "tanpi": lambda x: _sinpi(x) / _cospi(x),
    "exp10": lambda x: np.power(10.0, x),
    "pow": np.power,
    "pown": np.power,
    "powr": _powr,
    "rootn": _rootn,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": _one_by_one(math.erf),
    "erfc": _one_by_one(math.erfc),
    "tgamma": _one_by_one(math.gamma),
    "lgamma": _lgamma,
    "mix": lambda x, y, share: x + (y - x) * share,
    "smoothstep": _smoothstep,
}
FUNCTIONS: dict[str, MathFunction] = {
    **{name: _in_doubles(function) for name, function in _ROUNDED.items()},
    **{name: getattr(np, name) for name in ("ceil", "floor", "trunc", "rint", "sqrt", "fabs")},
    **{name: getattr(np, name) for name in ("copysign", "fmod", "nextafter", "ldexp", "divide")},
    **{name: getattr(np, name) for name in ("fmin", "fmax", "minimum", "maximum", "signbit")},
    **{name: getattr(np, name) for name in ("isfinite", "isinf", "isnan")},
    "round": _round,
    "recip": np.reciprocal,
    "mad": multiply_add,
    "fma": _fma,
    "fdim": lambda x, y: np.where(x <= y, 0, x - y),
    "remainder": lambda x, y: _remquo(x, y)[0],
    "logb": _logb,
    "ilogb": _ilogb,
    "maxmag": _by_magnitude(np.fmax, np.greater),
    "minmag": _by_magnitude(np.fmin, np.less),
    "nan": _nan,
    "min": np.fmin,
    "max": np.fmax,
    "clamp": lambda x, low, high: np.fmin(np.fmax(x, low), high),
    "step": lambda edge, x: ~(x < edge),
    "sign": lambda x: np.where(np.isnan(x), 0, np.copysign(np.sign(x), x)),
    "bitselect": _bitselect,
    "isequal": np.equal,
    "isnotequal": np.not_equal,
    "isgreater": np.greater,
    "isgreaterequal": np.greater_equal,
    "isless": np.less,
    "islessequal": np.less_equal,
    "islessgreater": lambda x, y: (x < y) | (x > y),
    "isnormal": _isnormal,
    "isordered": lambda x, y: ~(np.isnan(x) | np.isnan(y)),
    "isunordered": lambda x, y: np.isnan(x) | np.isnan(y),
    "is.fpclass": _is_of_class,
}
WITH_SECOND_RESULT: dict[str, tuple[MathFunction, bool]] = {
    "fract": (_fract, False),
    "modf": (np.modf, False),
    "sincos": (_in_doubles(lambda x: (np.sin(x), np.cos(x))), False),
    "frexp": (_frexp, True),
    "remquo": (_remquo, True),
    "lgamma_r": (_lgamma_r, True),
}
"""Each with whether its second result is an `int`."""
