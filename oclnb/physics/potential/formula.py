"""Reads a formula into a SymPy expression. Python parses the text, and nothing runs it."""

from __future__ import annotations

import ast
import functools
import graphlib
import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sympy

from oclnb.errors import InputError
from oclnb.physics.arrays import suggestion
from oclnb.physics.potential import evaluation
from oclnb.physics.potential.symbols import (
    CURVE,
    PLAIN_FUNCTIONS,
    IfNotNegative,
    R,
    Tabulated,
    Together,
    absolute,
    compact,
    has_r,
    named,
    product,
    slope,
    split_off_r,
)

MAX_LENGTH = 20_000
MAX_OPERATIONS = 500  # Those of a definition count once, however often it is used.
MAX_DEPTH = 100
MAX_EXPONENT = 1000
EULER_NAMES = frozenset("eE")

_NO_VALUE = "the formula has no finite, real value. Look for a division by 0 or a bad root."
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<name>[^\W\d]\w*)|(?P<sign>\*\*|[-+*/^(),])|(?P<other>\S)"
)
_TYPESET = str.maketrans({"−": "-", "×": "*", "·": "*", "\ufeff": " "})
_EULER = sympy.Float(math.e)


@dataclass(frozen=True)
class Formula:
    """V(r), and the names besides r that it leaves open, in the order of the text.

    Attributes:
        spare_names: those in definitions that the energy does not use.
    """

    energy: sympy.Expr
    names: tuple[str, ...]
    spare_names: frozenset[str] = frozenset()

    @functools.cached_property
    def force(self) -> sympy.Expr:
        return -slope(self.energy)

    @functools.cached_property
    def force_slope(self) -> sympy.Expr:
        return slope(self.force)


TABLE = Formula(Tabulated(0, R, CURVE), (CURVE.name,))
GROMACS_TABLE = Formula(
    sympy.Symbol("c6") * Tabulated(0, R, 0) + sympy.Symbol("c12") * Tabulated(0, R, 1),
    ("c6", "c12"),
)


@functools.lru_cache(maxsize=64)
def parse(text: str, not_euler: frozenset[str] = frozenset()) -> Formula:
    """An expression, then any definitions after semicolons: "a / s**6; s = r / sigma".

    Args:
        not_euler: those of `EULER_NAMES` that are parameters.
    """
    if len(text) > MAX_LENGTH:
        raise InputError(f"a formula may have {MAX_LENGTH:,} characters, not {len(text):,}")
    first, *rest = text.translate(_TYPESET).split(";")
    definitions = [_Definition("", _syntax_tree(first)), *map(_definition, filter(str.strip, rest))]
    formula = _FormulaReader(definitions, not_euler).read()
    if not has_r(formula.energy):
        raise InputError("the formula does not depend on the distance r")
    return formula


class _Definition(NamedTuple):
    name: str
    tree: ast.expr


def _definition(text: str) -> _Definition:
    name, equals, body = (part.strip() for part in text.partition("="))
    if not equals or not (name := unicodedata.normalize("NFKC", name)).isidentifier():
        raise InputError(f"expected `name = expression` after a semicolon, not {text.strip()!r}")
    return _Definition(name, _syntax_tree(body))


def _syntax_tree(text: str) -> ast.expr:
    """Names get an underscore in front, so that Python takes none of them for a keyword."""
    words = []
    for token in _TOKEN.finditer(text):
        if token["other"]:
            hints = {"=": " Definitions follow the expression, each after a semicolon."}
            hints["."] = " Name a function without its module, as in exp(-r)."
            hints |= dict.fromkeys("<>?", " Write a condition with step, select, min or max.")
            raise InputError(f"a formula cannot hold {token[0]!r}.{hints.get(token[0], '')}")
        if token["number"] and not math.isfinite(float(token[0])):
            raise InputError(f"the number {token[0]} in the formula is too large")
        if token["number"]:
            words.append(repr(float(token[0])))
        else:
            words.append(f"_{token[0]}" if token["name"] else token[0].replace("^", "**"))
    if not words:
        raise InputError("the formula, or a definition in it, is empty")
    try:
        return ast.parse(" ".join(words), mode="eval").body
    except (MemoryError, RecursionError):
        raise _too_long() from None
    except SyntaxError as error:
        if "too many nested" in error.msg:
            raise _too_long() from None
        unmatched = words.count("(") != words.count(")")
        advice = "Its brackets do not match" if unmatched else "Write every product with *"
        raise InputError(f"cannot read the formula {text.strip()!r}. {advice}.") from None


def _too_long() -> InputError:
    return InputError(
        f"the formula is too long: it may have {MAX_OPERATIONS:,} operations, nested {MAX_DEPTH} "
        "deep. Write what occurs twice as a definition, or give a table instead."
    )


def _variables(tree: ast.expr) -> list[str]:
    """The names in it that are not called, in the order of the text."""
    called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node not in called]
    return [node.id[1:] for node in sorted(nodes, key=lambda node: node.col_offset)]


def _exponential_bases(tree: ast.expr) -> Iterator[str]:
    """The e of e^(-r), but not that of e^2, which may be a charge."""
    for node in ast.walk(tree):
        match node:
            case ast.BinOp(ast.Name(name), ast.Pow(), exponent) | ast.Call(
                ast.Name("_pow"), [ast.Name(name), exponent]
            ) if name[1:] in EULER_NAMES and not isinstance(exponent, ast.Constant):
                yield name[1:]


class _FormulaReader:
    """Reads the first of the definitions, and once each those that it needs."""

    def __init__(self, definitions: Sequence[_Definition], not_euler: frozenset[str]) -> None:
        self._definitions = definitions
        self._places: dict[str, list[int]] = {}
        for place, (name, _) in enumerate(definitions):
            self._places.setdefault(name, []).append(place)
        self._euler = {name for _, tree in definitions for name in _exponential_bases(tree)}
        self._euler -= not_euler
        self._values: dict[int, sympy.Expr] = {}

    def read(self) -> Formula:
        order = self._needed()
        nodes = (node for place in order for node in ast.walk(self._definitions[place].tree))
        if sum(isinstance(n, ast.BinOp | ast.UnaryOp | ast.Call) for n in nodes) > MAX_OPERATIONS:
            raise _too_long()
        for place in order:
            self._values[place] = self._expression(self._definitions[place].tree, place, depth=0)
        names, spare = dict[str, None](), set[str]()
        for place, (_, tree) in enumerate(self._definitions):
            for name in _variables(tree):
                if place not in self._values:
                    spare.add(name)
                elif self._defined(name, place) is None and name not in {"r", *self._euler}:
                    names[name] = None
        return Formula(self._values[0], tuple(names), frozenset(spare))

    def _defined(self, name: str, user: int) -> int | None:
        """Where a name is defined: next after its `user`, as in OpenMM, or else last before it."""
        places = self._places.get(name, [])
        earlier = (place for place in reversed(places) if place < user and name != "r")
        return next((place for place in places if place > user), next(earlier, None))

    def _needed(self) -> list[int]:
        needs, waiting = dict[int, set[int]](), {0}
        while waiting:
            user = waiting.pop()
            places = (
                self._defined(name, user) for name in _variables(self._definitions[user].tree)
            )
            needs[user] = {place for place in places if place is not None}
            waiting |= needs[user] - needs.keys()
        try:
            return list(graphlib.TopologicalSorter(needs).static_order())
        except graphlib.CycleError as error:
            name = self._definitions[min(error.args[1])].name
            raise InputError(f"the formula defines {name} in terms of itself") from None

    def _expression(self, node: ast.expr, place: int, depth: int) -> sympy.Expr:
        if depth > MAX_DEPTH:
            raise _too_long()
        inner = functools.partial(self._expression, place=place, depth=depth + 1)
        match node:
            case ast.Constant(value=float(value)):
                return _number(value)
            case ast.Name(id=name):
                if (defined := self._defined(name[1:], place)) is not None:
                    return self._values[defined]
                return _EULER if name[1:] in self._euler else sympy.Symbol(name[1:])
            case ast.UnaryOp(op=sign, operand=operand):
                negative = isinstance(sign, ast.USub)
                return product(sympy.S.NegativeOne, inner(operand)) if negative else inner(operand)
            case ast.BinOp():
                chain = []  # A long sum is a deep tree, but nothing in it is nested.
                while isinstance(node, ast.BinOp):
                    chain.append((_OPERATORS[type(node.op)], node.right))
                    node = node.left
                result = inner(node)
                for operation, right in reversed(chain):
                    result = _checked(operation(result, inner(right)))
                return result
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                return _checked(_function(name[1:], len(arguments))(*map(inner, arguments)))
        text = re.sub(r"\b_", "", ast.unparse(node))
        raise InputError(f"cannot read {text!r} in the formula. Write every product with *.")


def _function(name: str, given: int) -> Callable[..., sympy.Expr]:
    if name not in FUNCTIONS:
        raise InputError(
            f"the formula calls {name}, which is not one of {', '.join(FUNCTIONS)}."
            f"{suggestion(name, FUNCTIONS) or ' For a product, write *.'}"
        )
    count, function = FUNCTIONS[name]
    if given != count:
        raise InputError(f"{name} takes {count} argument{'s' * (count > 1)}, not {given}")
    return function


def _number(value: float) -> sympy.Expr:
    """Small whole numbers and halves stay exact, so that they work as exponents."""
    if not math.isfinite(value):
        raise InputError(_NO_VALUE)
    exact = abs(value) < 1e6 and float(2 * value).is_integer()
    return sympy.Rational(int(2 * value), 2) if exact else sympy.Float(value)


def _computed(name: str, *numbers: sympy.Expr) -> sympy.Expr:
    """In float64, so that SymPy never works on huge exact numbers or on complex ones."""
    with np.errstate(all="ignore"):
        value = float(evaluation.FUNCTIONS[name](*map(float, numbers)))
    if value == 0 and name in ("exp", "Pow") and numbers[0]:
        raise InputError("the formula leads to a number that float64 cannot hold")
    return _number(value)


def _checked(expression: sympy.Expr) -> sympy.Expr:
    """The result of one operation, fit to be an operand of the next."""
    for number in expression.atoms(sympy.Number):
        if number and not 1e-300 < abs(float(number)) < 1e300:
            raise InputError("the formula leads to a number that float64 cannot hold")
    return _number(float(expression)) if expression.is_number else compact(expression)


def _call(name: str, x: sympy.Expr) -> sympy.Expr:
    return _computed(name, x) if x.is_Number else getattr(sympy, name)(named(x))


def _power(base: sympy.Expr, exponent: sympy.Expr | float) -> sympy.Expr:
    exponent = _number(exponent) if isinstance(exponent, int | float) else exponent
    if base == _EULER:
        return _call("exp", exponent)
    _check_exponent(exponent)
    if base == 1:
        return base
    if base.is_Number and exponent.is_Number:
        return _computed("Pow", base, exponent)
    if base.is_Number and base <= 0 and (has_r(exponent) or not base):
        raise InputError(_NO_VALUE)
    constant, order = split_off_r(base)
    varying = sympy.Mul(*filter(has_r, sympy.Mul.make_args(base)))
    if exponent.is_Integer and (abs(exponent) <= 2 or base.is_Pow or isinstance(base, Together)):
        factors = sympy.Mul.make_args(base)
        result = sympy.Mul(*((named(x) if x.is_Add else x) ** exponent for x in factors))
    elif order and exponent.is_Integer and constant != 1:
        # An even power of σ/r is a power of σ²/r², which needs no root.
        inner = sympy.sign(exponent) * (2 if exponent.is_even else 1)
        result = Together(constant**inner * R ** (order * inner)) ** (exponent / inner)
    elif order:
        result = R ** (order * exponent) if constant == 1 else Together(base) ** named(exponent)
    elif varying.is_Pow and varying.exp.is_even:
        # The root of a square is a size, whose slope at 0 is not 0 / 0.
        size = _power(absolute(named(varying.base)), _checked(varying.exp * exponent))
        return size * _power(constant, exponent)
    elif exponent == sympy.S.Half and all(x.is_Atom for x in sympy.Mul.make_args(base)):
        result = base**exponent  # √(ε1 ε2) stays in view, so that the host can take the roots.
    else:
        result = named(base) ** named(exponent)
    for power in result.atoms(sympy.Pow):
        _check_exponent(power.exp)
    return result


def _check_exponent(exponent: sympy.Expr) -> None:
    if exponent.is_Number and abs(exponent) > MAX_EXPONENT:
        raise InputError(
            f"the formula has the exponent {float(exponent):g}; the limit is {MAX_EXPONENT:,}"
        )


def _quotient(a: sympy.Expr, b: sympy.Expr) -> sympy.Expr:
    if b.is_Number and b:  # Exactly, so that 12 / 3 works as an exponent.
        return product(a, 1 / b)
    return product(a, _power(b, -1))


def _atan2(y: sympy.Expr, x: sympy.Expr) -> sympy.Expr:
    y, x = named(y), named(x)
    turn = IfNotNegative(y, _number(math.pi), _number(-math.pi))
    flat = _call("atan", _quotient(y, x)) + IfNotNegative(x, 0, turn) if x != 0 else sympy.S.Zero
    steep = turn / 2 - _call("atan", _quotient(x, y)) if y != 0 else flat
    return IfNotNegative(absolute(x) - absolute(y), flat, steep)


_OPERATORS: dict[type, Callable[..., sympy.Expr]] = {
    ast.Add: lambda a, b: a + b,
    ast.Sub: lambda a, b: a - b,
    ast.Mult: product,
    ast.Div: _quotient,
    ast.Pow: _power,
}
# OpenMM's functions and pow, each with its number of arguments.
FUNCTIONS: dict[str, tuple[int, Callable[..., sympy.Expr]]] = {
    **{name: (1, functools.partial(_call, name)) for name in PLAIN_FUNCTIONS.split()},
    "ceil": (1, lambda x: -_call("floor", -x)),
    "sec": (1, lambda x: _power(_call("cos", x), -1)),
    "csc": (1, lambda x: _power(_call("sin", x), -1)),
    "cot": (1, lambda x: _quotient(_call("cos", x), _call("sin", x))),
    "atan2": (2, _atan2),
    "pow": (2, _power),
    "sqrt": (1, lambda x: _power(x, 0.5)),
    "square": (1, lambda x: _power(x, 2)),
    "cube": (1, lambda x: _power(x, 3)),
    "recip": (1, lambda x: _power(x, -1)),
    "abs": (1, absolute),
    "min": (2, lambda a, b: IfNotNegative(b - a, a, b)),
    "max": (2, lambda a, b: IfNotNegative(a - b, a, b)),
    "step": (1, lambda x: IfNotNegative(x, 1, 0)),
    "delta": (1, lambda x: IfNotNegative(-absolute(x), 1, 0)),
    "select": (3, lambda x, nonzero, zero: IfNotNegative(-absolute(x), zero, nonzero)),
}
