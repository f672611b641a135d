"""Reads a formula into a SymPy expression. Python parses the text, and nothing runs it."""

from __future__ import annotations

import ast
import functools
import math
import operator
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

import sympy

from oclnb.errors import InputError
from oclnb.physics.arrays import suggestion
from oclnb.physics.potential.symbols import (
    CURVE,
    SMOOTH_FUNCTIONS,
    IfNotNegative,
    R,
    Tabulated,
    Together,
    absolute,
)

MAX_LENGTH = 2000
MAX_PARTS = 400  # Numbers, names and operations, with every definition written out.
MAX_DEPTH = 40
MAX_EXPONENT = 200

_NO_VALUE = "the formula has no finite, real value. Look for a division by 0 or a bad root."
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<name>[^\W\d]\w*)|(?P<sign>\*\*|[-+*/^(),])|(?P<other>\S)"
)
_TYPESET = str.maketrans({"−": "-", "×": "*", "·": "*", "\ufeff": " "})
_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}
_OPERATORS[ast.Div] = operator.truediv
# Each function with its number of arguments. The last five are as OpenMM has them.
FUNCTIONS: dict[str, tuple[int, Callable[..., sympy.Expr]]] = {
    **{name: (1, getattr(sympy, name)) for name in (*SMOOTH_FUNCTIONS, "sqrt")},
    "abs": (1, absolute),
    "min": (2, lambda a, b: IfNotNegative(b - a, a, b)),
    "max": (2, lambda a, b: IfNotNegative(a - b, a, b)),
    "step": (1, lambda x: IfNotNegative(x, 1, 0)),
    "delta": (1, lambda x: IfNotNegative(-absolute(x), 1, 0)),
    "select": (3, lambda x, nonzero, zero: IfNotNegative(-absolute(x), zero, nonzero)),
}


@dataclass(frozen=True)
class Formula:
    """V(r), and the names besides r that it leaves open, in the order of the text."""

    energy: sympy.Expr
    names: tuple[str, ...]

    @functools.cached_property
    def force(self) -> sympy.Expr:
        return -self.energy.diff(R)

    @functools.cached_property
    def force_slope(self) -> sympy.Expr:
        return self.force.diff(R)


TABLE = Formula(Tabulated(0, R, CURVE), (CURVE.name,))


@functools.lru_cache(maxsize=64)
def parse(text: str) -> Formula:
    """An expression, then any definitions after semicolons: "a / s**6; s = r / sigma"."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"a formula may have {MAX_LENGTH:,} characters, not {len(text):,}")
    first, *rest = text.translate(_TYPESET).split(";")
    reader = _FormulaReader()
    for definition in filter(str.strip, rest):
        reader.define(definition)
    energy = reader.expression(_syntax_tree(first), depth=0)
    for name in reader.definitions.keys() - reader.used:
        raise InputError(f"the formula defines {name}, but never uses it")
    if energy.has(sympy.I, sympy.zoo, sympy.nan, sympy.oo, -sympy.oo):
        raise InputError(_NO_VALUE)
    if not energy.has(R):
        raise InputError("the formula does not depend on the distance r")
    return Formula(energy, tuple(reader.names))


def _syntax_tree(text: str) -> ast.expr:
    """Names get an underscore in front, so that Python takes none of them for a keyword."""
    words = []
    for token in _TOKEN.finditer(text):
        if token["other"]:
            hints = {"=": " Definitions follow the expression, each after a semicolon."}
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
    except (SyntaxError, MemoryError, RecursionError):
        unmatched = words.count("(") != words.count(")")
        advice = "Its brackets do not match" if unmatched else "Write every product with *"
        raise InputError(f"cannot read the formula {text.strip()!r}. {advice}.") from None


class _FormulaReader:
    def __init__(self) -> None:
        self.definitions: dict[str, ast.expr] = {}
        self.used: set[str] = set()
        self.names: dict[str, None] = {}
        self._open: list[str] = []  # The definitions that are being written out.
        self._parts = 0

    def define(self, text: str) -> None:
        name, equals, body = (part.strip() for part in text.partition("="))
        if not equals or not (name := unicodedata.normalize("NFKC", name)).isidentifier():
            raise InputError(
                f"expected `name = expression` after a semicolon, not {text.strip()!r}"
            )
        if name == "r" or name in self.definitions:
            raise InputError(f"the formula defines {name}, which has a meaning already")
        self.definitions[name] = _syntax_tree(body)

    def expression(self, node: ast.expr, depth: int) -> sympy.Expr:
        self._parts += 1
        if self._parts > MAX_PARTS or depth > MAX_DEPTH:
            raise InputError(
                f"the formula is too long: written out, it may have {MAX_PARTS} numbers, names and "
                f"operations, nested {MAX_DEPTH} deep. Give it as a table instead."
            )
        inner = functools.partial(self.expression, depth=depth + 1)
        match node:
            case ast.Constant(value=float(value)):
                return _number(value)
            case ast.Name(id=name):
                return self._named(name[1:], depth)
            case ast.UnaryOp(op=sign, operand=operand):
                return -inner(operand) if isinstance(sign, ast.USub) else inner(operand)
            case ast.BinOp(left=left, op=ast.Pow(), right=right):
                return _power(inner(left), inner(right))
            case ast.BinOp(left=left, op=sign, right=right):
                return _folded(_OPERATORS[type(sign)](inner(left), inner(right)))
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                function = _function(name[1:], len(arguments))
                return _folded(function(*map(inner, arguments)))
        text = re.sub(r"\b_", "", ast.unparse(node))
        raise InputError(f"cannot read {text!r} in the formula. Write every product with *.")

    def _named(self, name: str, depth: int) -> sympy.Expr:
        if name == "r":
            return R
        if name not in self.definitions:
            self.names[name] = None
            return sympy.Symbol(name)
        if name in self._open:
            raise InputError(f"the formula defines {name} in terms of itself")
        self.used.add(name)
        self._open.append(name)
        expression = self.expression(self.definitions[name], depth + 1)
        self._open.pop()
        return expression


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
    exact = abs(value) < 1e6 and (2 * value).is_integer()
    return sympy.Rational(int(2 * value), 2) if exact else sympy.Float(value)


def _folded(expression: sympy.Expr) -> sympy.Expr:
    """A part with no symbol becomes one float64, so SymPy never works on huge exact numbers."""
    if not expression.is_number or expression.has(IfNotNegative):
        return expression
    try:
        if math.isfinite(value := float(expression)):
            return _number(value)
    except (TypeError, OverflowError):
        pass
    raise InputError(_NO_VALUE)


def _power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    _check_exponent(exponent)
    constant, of_r = base.as_independent(R, as_Add=False)
    if exponent.is_Integer and constant != 1 and of_r.as_base_exp()[0] == R:
        # An even power of σ/r is a power of σ²/r², which needs no root.
        inner = sympy.sign(exponent) * (2 if exponent.is_even else 1)
        if of_r.as_base_exp()[1].is_Integer and abs(exponent) > 2:
            constant = sympy.Mul(*sympy.Mul.make_args(constant))  # Multiplies (a + b) / 2 out.
            return Together(constant**inner * of_r**inner) ** (exponent / inner)
    result = _folded(base**exponent)
    for power in result.atoms(sympy.Pow):
        _check_exponent(power.exp)
    return result


def _check_exponent(exponent: sympy.Expr) -> None:
    if exponent.is_Number and abs(exponent) > MAX_EXPONENT:
        raise InputError(
            f"the formula has the exponent {float(exponent):g}; the limit is {MAX_EXPONENT}"
        )
