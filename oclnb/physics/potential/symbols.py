"""What formulas are made of besides SymPy's own functions, and how they are differentiated.

SymPy works on trees, and its time grows steeply with their size. So a formula is cut into small
expressions, each of which the others know only by a name: an `Intermediate`. Work on a formula then
takes time in proportion to its text, however often its definitions are used.
"""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import sympy

from oclnb.physics.settings import Settings

# The symbols have no assumptions, since SymPy would try to prove the sign of all that holds them.
R = sympy.Symbol("r")
# No formula can spell the names in brackets, so they never clash with a parameter.
CUTOFF = sympy.Symbol("[rvdw]")
SWITCH_WIDTH = sympy.Symbol("[switch_width]")
CURVE = sympy.Symbol("[curve]")  # Which curve of a table a pair has.
SPLINE = "[spline]"  # The key of the table itself among the values.

# Under the same name in formulas, in SymPy and in OpenCL.
PLAIN_FUNCTIONS = "exp log sin cos tan asin acos atan sinh cosh tanh erf erfc floor"

_LARGEST_EXPRESSION = 64  # Symbols, numbers and operations. Lennard-Jones with its rules fits.
_LARGEST_SHOWN = 160

Node = TypeVar("Node")
_remembered = functools.lru_cache(maxsize=2**14)  # Expressions share most of their parts.


class IfNotNegative(sympy.Function):
    """The second argument where the first is at least 0, else the third. A jump has no force."""

    @classmethod
    def eval(cls, test: sympy.Expr, then: sympy.Expr, otherwise: sympy.Expr) -> sympy.Expr | None:
        if test.is_Number:
            return then if test >= 0 else otherwise
        return then if then == otherwise else None


class Together(sympy.Function):
    """A constant times a power of r, such as σ²/r², which SymPy may not take apart."""


class Tabulated(sympy.Function):
    """A derivative of a table's curve. The arguments are its order, the distance and the curve."""


class Mantissa(sympy.Function):
    """With `Exponent`, a value that float32 may not hold, as mantissa × 2^exponent."""


class Exponent(sympy.Function):
    """See `Mantissa`."""


class Intermediate(sympy.Symbol):
    """A name for an expression. Make one with `named`.

    Attributes:
        names: of the plain symbols that it depends on, also by way of other intermediates.
        full_size: that of its expression with all intermediates written out.
    """

    expression: sympy.Expr
    names: frozenset[str]
    full_size: int

    @functools.cached_property
    def slope(self) -> sympy.Expr:
        return _slope(self.expression)


def lengths_of(settings: Settings) -> dict[str, float]:
    """The values of `CUTOFF` and `SWITCH_WIDTH`."""
    return {CUTOFF.name: settings.rvdw, SWITCH_WIDTH.name: settings.rvdw - settings.rvdw_switch}


def named(expression: sympy.Expr) -> sympy.Expr:
    """One symbol for the expression. Equal expressions get the same, in every process."""
    if expression.is_Atom:
        return expression
    symbol = Intermediate(f"[{_digest(expression)}]")
    symbol.expression, symbol.names = expression, names_in(expression)
    symbol.full_size = _size(expression, written_out=True)
    return symbol


@_remembered
def _digest(part: sympy.Expr) -> str:
    own = part.name if part.is_Symbol else float(part) if part.is_Number else None
    text = repr((type(part).__name__, own, *map(_digest, part.args)))
    return hashlib.sha256(text.encode()).hexdigest()[:24]


@_remembered
def _size(part: sympy.Expr, *, written_out: bool) -> int:
    if written_out and isinstance(part, Intermediate):
        return part.full_size
    return 1 + sum(_size(each, written_out=written_out) for each in part.args)


def compact(expression: sympy.Expr) -> sympy.Expr:
    """The expression itself while it is small. A condition stays in view, for `product`."""
    if _size(expression, written_out=False) <= _LARGEST_EXPRESSION:
        return expression
    if isinstance(expression, IfNotNegative):
        return IfNotNegative(*map(named, expression.args))
    return named(expression)


def absolute(x: sympy.Expr) -> sympy.Expr:
    return IfNotNegative(x, x, -x)


def product(a: sympy.Expr, b: sympy.Expr) -> sympy.Expr:
    """Where a condition makes one factor 0, so is the product, even if the other has no value."""
    for gate, other in ((b, a), (a, b)):
        if isinstance(gate, IfNotNegative) and 0 in gate.args[1:]:
            return IfNotNegative(gate.args[0], *(product(other, x) for x in gate.args[1:]))
    return a * b


@_remembered
def names_in(expression: sympy.Expr) -> frozenset[str]:
    """Of the plain symbols that it depends on."""
    if expression.is_Symbol:
        is_plain = not isinstance(expression, Intermediate)
        return frozenset([expression.name]) if is_plain else expression.names
    return frozenset().union(*map(names_in, expression.args))


def has_r(expression: sympy.Expr) -> bool:
    return R.name in names_in(expression)


def split_off_r(expression: sympy.Expr) -> tuple[sympy.Expr, int]:
    """c and n if the expression is c rⁿ, with a whole n and no r in c. Otherwise n is 0."""
    varying, constant = sympy.sift(sympy.Mul.make_args(expression), has_r, binary=True)
    base, exponent = sympy.Mul(*varying).as_base_exp()
    return sympy.Mul(*constant), int(exponent) if base == R and exponent.is_Integer else 0


def needed_first(roots: Iterable[Node], needs: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """All that the roots need, each after its own needs. Chains may be too long for recursion."""
    found: dict[Node, None] = {}
    stack = [(root, False) for root in roots][::-1]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            found[node] = None
        elif node not in found:
            stack += [(node, True), *[(each, False) for each in needs(node)][::-1]]
    return list(found)


def intermediates(expression: sympy.Expr) -> list[Intermediate]:
    """All that the expression needs, each after those that it needs itself."""
    return needed_first(_within(expression), lambda symbol: _within(symbol.expression))


@_remembered
def _within(part: sympy.Expr) -> tuple[Intermediate, ...]:
    if isinstance(part, Intermediate):
        return (part,)
    return tuple(dict.fromkeys(symbol for each in part.args for symbol in _within(each)))


def rewritten(expression: sympy.Expr, change: Callable[[sympy.Expr], sympy.Expr]) -> sympy.Expr:
    """With the `change` made in it and in each of its intermediates."""
    renamed: dict[sympy.Expr, sympy.Expr] = {}
    for each in intermediates(expression):
        if (changed := change(each.expression).xreplace(renamed)) != each.expression:
            renamed[each] = named(changed)
    return change(expression).xreplace(renamed)


def substituted(expression: sympy.Expr, symbols: Mapping[Any, sympy.Expr]) -> sympy.Expr:
    return rewritten(expression, lambda part: part.xreplace(symbols))


def slope(expression: sympy.Expr) -> sympy.Expr:
    """The derivative with respect to r."""
    for each in intermediates(expression):
        _ = each.slope  # In this order, none has to wait for a long chain of others.
    return _derivative(expression)


@_remembered
def _slope(part: sympy.Expr) -> sympy.Expr:
    return compact(_derivative(part))


def _derivative(part: sympy.Expr) -> sympy.Expr:
    arguments = part.args
    if not has_r(part):
        return sympy.S.Zero
    if part.is_Symbol:
        return part.slope if isinstance(part, Intermediate) else sympy.S.One
    if part.is_Add:
        return sympy.Add(*map(_slope, arguments))
    if part.is_Mul:
        return _slope_of_product(arguments)
    if part.is_Pow:
        return _slope_of_power(*arguments)
    if isinstance(part, Together):
        return split_off_r(arguments[0])[1] * part / R
    if isinstance(part, IfNotNegative):
        return IfNotNegative(arguments[0], *map(_slope, arguments[1:]))
    if isinstance(part, Tabulated):
        return Tabulated(arguments[0] + 1, *arguments[1:])
    if isinstance(part, sympy.floor):
        return sympy.S.Zero
    return product(part.fdiff(), _slope(arguments[0]))


def _slope_of_product(factors: Iterable[sympy.Expr]) -> sympy.Expr:
    varying, constant = sympy.sift(factors, has_r, binary=True)
    if len(varying) > 3:  # Factor by factor, the result would grow as the square of their number.
        varying = [named(sympy.Mul(*varying[first::2])) for first in (0, 1)]
    terms = [
        product(sympy.Mul(*constant, *varying[:n], *varying[n + 1 :]), _slope(factor))
        for n, factor in enumerate(varying)
    ]
    return sympy.Add(*terms)


def _slope_of_power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    if base == R or isinstance(base, Together):  # It is not 0, so the power can be shared.
        of_base = exponent * base**exponent * (_slope(base) / base)
    else:
        of_base = product(exponent * base ** (exponent - 1), _slope(base))
    if not has_r(exponent):
        return of_base
    return of_base + product(base**exponent * sympy.log(named(base)), _slope(exponent))


def as_text(expression: sympy.Expr) -> str:
    """For people to read. Large intermediates follow it as definitions, as in a formula."""
    shown: dict[sympy.Expr, sympy.Expr] = {}
    definitions: list[str] = []

    def readable(part: sympy.Expr) -> sympy.Expr:
        part = part.replace(Together, lambda inner: inner).replace(
            lambda x: isinstance(x, IfNotNegative) and x == absolute(x.args[0]),
            lambda x: sympy.Function("abs")(x.args[0]),
        )
        return part.xreplace(shown)

    largest_inline = _LARGEST_SHOWN if is_short(expression) else _LARGEST_SHOWN // 20
    for each in intermediates(expression):
        shown[each] = readable(each.expression)
        if each.full_size > largest_inline:
            name = f"_{len(definitions) + 1}"
            definitions.append(f"{name} = {shown[each]}")
            shown[each] = sympy.Symbol(name)
    return "; ".join([str(readable(expression)), *reversed(definitions)])


def is_short(expression: sympy.Expr) -> bool:
    """Whether `as_text` needs no definitions for it."""
    return _size(expression, written_out=True) <= _LARGEST_SHOWN
