"""The value of an expression for given numbers, with the precision of float64."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import sympy

from oclnb.physics.arrays import Flags, Floats
from oclnb.physics.potential import wide
from oclnb.physics.potential.symbols import (
    SPLINE,
    Exponent,
    IfNotNegative,
    Intermediate,
    Mantissa,
    Tabulated,
    Together,
    intermediates,
    names_in,
)

Functions = Mapping[str, Callable[..., Any]]

# By the names of their classes in SymPy.
FUNCTIONS: Functions = {
    **{"Add": np.add, "Mul": np.multiply, "Pow": np.power},
    "IfNotNegative": lambda test, then, otherwise: np.where(test >= 0, then, otherwise),
    **{name: getattr(np, name) for name in ("exp", "log", "sin", "cos", "tan")},
    **{name: getattr(np, name) for name in ("sinh", "cosh", "tanh", "floor")},
    **{"asin": np.arcsin, "acos": np.arccos, "atan": np.arctan},
    **{"erf": np.vectorize(math.erf, otypes=[float]), "erfc": wide.erfc},
}


def evaluate(expression: sympy.Expr, values: Mapping[str, Any]) -> Floats:
    """The value for these numbers or arrays, by the symbols' names.

    It is NaN or infinite only if the whole is: a part may be beyond the range of float64.
    """
    if isinstance(expression, Mantissa | Exponent):
        both = _evaluate_wide(expression.args[0], values)
        return np.asarray(both.mantissa if isinstance(expression, Mantissa) else both.exponent)
    try:
        with np.errstate(all="ignore", over="raise", under="raise"):
            return np.asarray(_value(expression, values, _floats, _functions(values)), np.float64)
    except FloatingPointError:
        with np.errstate(all="ignore"):
            return np.asarray(_evaluate_wide(expression, values).narrowed())


def _evaluate_wide(expression: sympy.Expr, values: Mapping[str, Any]) -> wide.Wide:
    modest = {name: wide.through_float64(each) for name, each in _functions(values).items()}
    with np.errstate(all="ignore"):
        return _value(expression, values, wide.Wide.of, modest | wide.FUNCTIONS)


def _functions(values: Mapping[str, Any]) -> Functions:
    return {**FUNCTIONS, "Tabulated": lambda n, *at: values[SPLINE].derivative(int(n), *at)}


def _floats(value: Any) -> Floats:
    return np.asarray(value, np.float64)


def _value(
    expression: sympy.Expr,
    values: Mapping[str, Any],
    number: Callable[[Any], Any],
    functions: Functions,
) -> Any:
    known: dict[sympy.Expr, Any] = {}

    def value(part: sympy.Expr) -> Any:
        if part in known:
            return known[part]
        if part.is_Atom:
            return number(values[part.name] if part.is_Symbol else float(part))
        arguments = [value(argument) for argument in part.args]
        if isinstance(part, Together):
            return arguments[0]
        function = functions[type(part).__name__]
        if part.is_Add or part.is_Mul:
            return functools.reduce(function, arguments)
        known[part] = function(*arguments)
        return known[part]

    try:
        for each in intermediates(expression):
            known[each] = value(each.expression)
        return value(expression)
    finally:
        known.clear()  # `value` refers to itself, which would keep the arrays alive.


def vanishes(expression: sympy.Expr, known: Mapping[str, Any]) -> Flags:
    """Where the `known` values make it zero whatever the other symbols are."""

    def is_known(part: sympy.Expr) -> bool:
        return names_in(part) <= known.keys()

    @functools.cache
    def is_zero(part: sympy.Expr) -> Any:
        if is_known(part):
            return evaluate(part, known) == 0
        arguments = part.args
        if isinstance(part, Intermediate):
            return is_zero(part.expression)
        if part.is_Add or part.is_Mul:
            combine = np.logical_and if part.is_Add else np.logical_or
            return functools.reduce(combine, map(is_zero, arguments))
        if isinstance(part, Together) or (part.is_Pow and arguments[1].is_positive):
            return is_zero(arguments[0])
        if isinstance(part, IfNotNegative):
            then, otherwise = map(is_zero, arguments[1:])
            if is_known(arguments[0]):
                return np.where(evaluate(arguments[0], known) >= 0, then, otherwise)
            return then & otherwise
        if isinstance(part, Tabulated):
            return known[SPLINE].is_flat_zero[evaluate(arguments[2], known).astype(int)]
        return np.array(False)

    for each in intermediates(expression):
        if not is_known(each):
            is_zero(each)  # In this order, none has to wait for a long chain of others.
    return is_zero(expression)
