"""Arrays of numbers that neither overflow nor underflow: a float64 times any power of two.

In 1 / (1 + exp(k r)) or σ¹⁰⁰ / r¹⁰⁰ a part can be far beyond any float while the whole is modest.
kernels/nonbonded/wide.clh does the same for the device.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from oclnb.physics.arrays import Floats

_LN2 = math.log(2)
_EXPONENT_OF_ZERO = -1e30  # Below any other, so that a zero does not round a sum.
_LARGEST_ARGUMENT = 1e15  # Of exp. Beyond it, float64 cannot tell one power of two from the next.
_ERFC_SERIES_FROM = 26.0  # Where erfc nears the end of float64.

erfc = np.vectorize(math.erfc, otypes=[float])


class Wide(NamedTuple):
    mantissa: Floats
    exponent: Floats

    @classmethod
    def of(cls, value: Any, exponent: Any = 0.0) -> Wide:
        """`value` × 2^`exponent`."""
        mantissa, more = np.frexp(np.asarray(value, np.float64))
        return cls(mantissa, np.where(mantissa == 0, _EXPONENT_OF_ZERO, exponent + more))

    def narrowed(self) -> Floats:
        """As float64, which may be 0 or infinite."""
        exponent = np.fmin(np.fmax(self.exponent, -2000), 2000).astype(np.int32)
        return np.ldexp(self.mantissa, exponent)


def through_float64(function: Callable[..., Any]) -> Callable[..., Wide]:
    """For a function whose value is modest, whatever its arguments are."""
    return lambda *arguments: Wide.of(function(*(each.narrowed() for each in arguments)))


def _sum(a: Wide, b: Wide) -> Wide:
    top = np.maximum(a.exponent, b.exponent)
    return Wide.of(sum(Wide(x.mantissa, x.exponent - top).narrowed() for x in (a, b)), top)


def _product(a: Wide, b: Wide) -> Wide:
    return Wide.of(a.mantissa * b.mantissa, a.exponent + b.exponent)


def _exp(x: Floats, factor: Any = 1.0) -> Wide:
    x = np.clip(x, -_LARGEST_ARGUMENT, _LARGEST_ARGUMENT)
    n = np.rint(x / _LN2)
    return Wide.of(factor * np.exp(x - n * _LN2), n)


def _log(x: Wide) -> Floats:
    return np.log(x.mantissa) + x.exponent * _LN2


def _power(base: Wide, exponent: Wide) -> Wide:
    y = exponent.narrowed()
    size = np.where(base.mantissa == 0, 0.0, _log(Wide(np.abs(base.mantissa), base.exponent)))
    return _exp(y * size, np.power(np.sign(base.mantissa), y))


def _choice(condition: Any, then: Wide, otherwise: Wide) -> Wide:
    return Wide(*(np.where(condition, *both) for both in zip(then, otherwise, strict=True)))


def _sinh(wide: Wide) -> Wide:
    x = wide.narrowed()
    return _exp(np.abs(x), -np.sign(x) * np.expm1(-2 * np.abs(x)) / 2)


def _cosh(wide: Wide) -> Wide:
    x = np.abs(wide.narrowed())
    return _exp(x, (1 + np.exp(-2 * x)) / 2)


def _erfc(wide: Wide) -> Wide:
    x = wide.narrowed()
    series = np.polynomial.polynomial.polyval(-0.5 / x**2, [1, 1, 3, 15, 105, 945])
    far = _exp(-(x**2), series / (x * math.sqrt(math.pi)))
    return _choice(x > _ERFC_SERIES_FROM, far, Wide.of(erfc(x)))


# By the names of their classes in SymPy.
FUNCTIONS: dict[str, Callable[..., Wide]] = {
    "Add": _sum,
    "Mul": _product,
    "Pow": _power,
    "IfNotNegative": lambda test, *branches: _choice(test.mantissa >= 0, *branches),
    "exp": lambda x: _exp(x.narrowed()),
    "log": lambda x: Wide.of(_log(x)),
    "sinh": _sinh,
    "cosh": _cosh,
    "erfc": _erfc,
}
