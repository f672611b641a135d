"""What formulas are made of besides SymPy's own functions, and their values in float64."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import sympy

from oclnb.physics.arrays import Flags, Floats

R = sympy.Symbol("r", positive=True)
# No formula can spell the names in brackets, so they never clash with a parameter.
CUTOFF = sympy.Symbol("[rvdw]", positive=True)
SWITCH_WIDTH = sympy.Symbol("[switch_width]", positive=True)
CURVE = sympy.Symbol("[curve]")  # Which curve of a table a pair has.
SPLINE = "[spline]"  # The key of the table itself among the values.

# Under the same name in formulas, in SymPy and in OpenCL.
SMOOTH_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    **{name: getattr(np, name) for name in ("exp", "log", "sin", "cos", "tan")},
    **{name: getattr(np, name) for name in ("sinh", "cosh", "tanh")},
    **{"asin": np.arcsin, "acos": np.arccos, "atan": np.arctan},
    **{name: np.vectorize(getattr(math, name), otypes=[float]) for name in ("erf", "erfc")},
}


class IfNotNegative(sympy.Function):
    """The second argument where the first is at least 0, else the third. A jump has no force."""

    @classmethod
    def eval(cls, test: sympy.Expr, then: sympy.Expr, otherwise: sympy.Expr) -> sympy.Expr | None:
        return then if then == otherwise else None

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        test, then, otherwise = self.args
        return IfNotNegative(test, then.diff(symbol), otherwise.diff(symbol))


class Together(sympy.Function):
    """A constant times a power of r, such as σ²/r², which SymPy may not take apart."""

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        _, power_of_r = self.args[0].as_independent(symbol, as_Add=False)
        return power_of_r.as_base_exp()[1] * self / symbol


class Tabulated(sympy.Function):
    """A derivative of a table's curve. The arguments are its order, the distance and the curve."""

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        order, distance, curve = self.args
        return Tabulated(order + 1, distance, curve) * distance.diff(symbol)


def absolute(x: sympy.Expr) -> sympy.Expr:
    return IfNotNegative(x, x, -x)


def taken_apart(expression: sympy.Expr) -> sympy.Expr:
    return expression.replace(Together, lambda inner: inner)


def evaluate(expression: sympy.Expr, values: Mapping[str, Any]) -> Floats:
    """The value for these numbers or arrays, by the symbols' names. It may be NaN or infinite."""

    @functools.cache
    def value(part: sympy.Expr) -> Any:
        if part.is_Symbol:
            return np.asarray(values[part.name], np.float64)
        if part.is_Atom:
            return np.float64(part)
        arguments = [value(argument) for argument in part.args]
        if part.is_Add or part.is_Mul or part.is_Pow:
            operation = np.add if part.is_Add else np.multiply if part.is_Mul else np.power
            return functools.reduce(operation, arguments)
        if isinstance(part, IfNotNegative):
            return np.where(arguments[0] >= 0, *arguments[1:])
        if isinstance(part, Tabulated):
            return values[SPLINE].derivative(int(part.args[0]), *arguments[1:])
        if isinstance(part, Together):
            return arguments[0]
        return SMOOTH_FUNCTIONS[type(part).__name__](*arguments)

    with np.errstate(all="ignore"):
        result = np.asarray(value(expression), np.float64)
    value.cache_clear()  # The function refers to itself, which would keep the arrays alive.
    return result


def vanishes(expression: sympy.Expr, known: Mapping[str, Any]) -> Flags:
    """Where the `known` values make it zero whatever the other symbols are."""
    if all(symbol.name in known for symbol in expression.free_symbols):
        return evaluate(expression, known) == 0
    parts = expression.args
    if expression.is_Add or expression.is_Mul:
        combine = np.logical_and if expression.is_Add else np.logical_or
        return functools.reduce(combine, [vanishes(part, known) for part in parts])
    if isinstance(expression, Together) or (expression.is_Pow and parts[1].is_positive):
        return vanishes(parts[0], known)
    if isinstance(expression, IfNotNegative):
        then, otherwise = (vanishes(part, known) for part in parts[1:])
        if all(symbol.name in known for symbol in parts[0].free_symbols):
            return np.where(evaluate(parts[0], known) >= 0, then, otherwise)
        return then & otherwise
    if isinstance(expression, Tabulated):
        return known[SPLINE].is_flat_zero[evaluate(parts[2], known).astype(int)]
    return np.array(False)
