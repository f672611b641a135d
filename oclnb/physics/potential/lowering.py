"""Turns a SymPy expression into a graph of float32 operations that does little for each pair.

Whatever depends only on global values, on one atom or on the pair of types is left to the host.
Whole powers are chains of products, and those of r start from the 1/r and 1/r² that the kernel
has anyway. An operation that occurs twice is done once.
"""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sympy

from oclnb.physics.potential.symbols import (
    Exponent,
    IfNotNegative,
    Intermediate,
    Mantissa,
    R,
    Tabulated,
    Together,
    intermediates,
    names_in,
    needed_first,
    substituted,
)

SUM, PRODUCT, SIGNED, SINGLE = range(4)  # How tightly the text of an operation binds.
SPLINE_FLOPS = 14  # Counted in `spline_at` of opencl.py.
# Any other function has a modest value whatever its argument is, and is computed as a float.
_WIDE_TEMPLATES = {
    "{} + {}": "wide_sum({}, {})",
    "{} - {}": "wide_sum({}, wide_negative({}))",
    "{} * {}": "wide_product({}, {})",
    "-{}": "wide_negative({})",
    "quotient({}, {})": "wide_quotient({}, {})",
    "pow({}, {})": "wide_pow({}, {})",
    "inverse_sqrt({})": "wide_quotient(widened(1.0f), wide_sqrt({}))",
    "exponential({})": "wide_exp({})",
    "log({})": "widened(logarithm({}))",
    "({} >= 0.0f ? {} : {})": "if_not_negative({}.mantissa, {}, {})",
    **{f"{name}({{}})": f"wide_{name}({{}})" for name in ("sqrt", "sinh", "cosh", "erfc")},
}


class HostValue(NamedTuple):
    """An expression that the host computes. One of an atom is written in the first atom's names."""

    scope: str
    expression: sympy.Expr


@dataclass(frozen=True, eq=False)
class Operation32:
    """One value. `template` is its text, with {} for each operand."""

    template: str
    operands: tuple[Operation32, ...] = ()
    binds: int = SINGLE
    flops: int = 0  # As the roofline counts them: a root, quotient or other function is one.
    name: str = ""  # For the variable that holds it, if it needs one.
    host: HostValue | None = None
    type: str = "real"

    @property
    def is_literal(self) -> bool:
        return not self.operands and self.template.endswith("f") and self.host is None


def reachable(roots: Iterable[Operation32]) -> list[Operation32]:
    """Every operation that the roots need, each after its operands."""
    return needed_first(roots, lambda operation: operation.operands)


class Lowering:
    """Lowers expressions that share their operations.

    Args:
        scopes: by each symbol's name. Any other symbol but r is global.
    """

    def __init__(self, scopes: Mapping[str, str]) -> None:
        self._scopes = {**scopes, "r": "r"}
        self._as_first_atom = {
            sympy.Symbol(name): sympy.Symbol(f"{name[:-1]}1")
            for name, scope in scopes.items()
            if scope == "j"
        }
        self._made: dict[tuple[object, ...], Operation32] = {}
        self._lowered: dict[sympy.Expr, Operation32] = {}
        self._powers: dict[Operation32, dict[int, Operation32]] = {}
        self._r2, self._inv_r, self._inv_r2 = map(self._make, ("p.r2", "p.inv_r", "p.inv_r2"))

    def scope_of(self, expression: sympy.Expr) -> str:
        """One of the host's scopes; else "r" if it depends on r, or "mixed"."""
        scopes = {self._scopes.get(name, "global") for name in names_in(expression)} - {"global"}
        if "r" in scopes or len(scopes) > 1:
            return "r" if "r" in scopes else "mixed"
        return scopes.pop() if scopes else "global"

    def lower(self, expression: sympy.Expr) -> Operation32:
        for each in intermediates(expression):
            if self.scope_of(each) in ("r", "mixed"):
                self._lower(each)  # In this order, none has to wait for a long chain of others.
        return self._lower(expression)

    def _lower(self, expression: sympy.Expr) -> Operation32:
        if expression not in self._lowered:
            self._lowered[expression] = self._operation(expression)
        return self._lowered[expression]

    def _operation(self, expression: sympy.Expr) -> Operation32:
        scope, arguments = self.scope_of(expression), expression.args
        # A number that float32 cannot hold is left to the host, which may find a way.
        if expression.is_number and (expression == 0 or 1e-37 < abs(float(expression)) < 3e38):
            return self._literal(float(expression))
        if scope == "j":
            expression = substituted(expression, self._as_first_atom)
        if scope not in ("r", "mixed"):
            return self._from_host(HostValue(scope, expression))
        if isinstance(expression, Intermediate):
            return self._lower(expression.expression)
        if expression.is_Add:
            return self._sum(self._grouped(sympy.Add, arguments))
        if expression.is_Mul:
            return self._product(self._grouped(sympy.Mul, arguments))
        if expression.is_Pow or expression == R:
            return self._power(*expression.as_base_exp())
        if isinstance(expression, Together):
            return self._lower(arguments[0])
        if isinstance(expression, IfNotNegative):
            return self._call("({} >= 0.0f ? {} : {})", *map(self._lower, arguments))
        if isinstance(expression, Tabulated):
            place = map(self._lower, arguments[1:])
            both = self._make("spline_at(c.spline, {}, {})", *place, flops=SPLINE_FLOPS, name="at")
            return self._make("{}.y" if arguments[0] else "{}.x", both)
        name = "exponential" if isinstance(expression, sympy.exp) else type(expression).__name__
        return self._call(f"{name}({{}})", *map(self._lower, arguments))

    def _from_host(self, host: HostValue) -> Operation32:
        return self._made.setdefault(host, Operation32("", host=host))

    def _grouped(self, kind: type, parts: Iterable[sympy.Expr]) -> list[sympy.Expr]:
        """The terms or factors, with those of one scope joined, and the ones with r last."""
        groups = defaultdict(list)
        for part in parts:
            groups[self.scope_of(part)].append(part)
        if groups["pair"]:
            groups["pair"] += groups.pop("global", [])
        hosts = [kind(*groups[scope]) for scope in ("i", "j", "pair", "global") if groups[scope]]
        return [*hosts, *groups["mixed"], *groups["r"]]

    def _sum(self, terms: list[sympy.Expr]) -> Operation32:
        terms = sorted(terms, key=_is_negative)
        total = self._lower(terms[0])
        for term in terms[1:]:
            sign, size = ("-", -term) if _is_negative(term) else ("+", term)
            total = self._make(f"{{}} {sign} {{}}", total, self._lower(size), binds=SUM, flops=1)
        return total

    def _product(self, factors: list[sympy.Expr]) -> Operation32:
        lowered = [self._lower(factor) for factor in factors if factor != -1]
        product = functools.reduce(self._times, lowered)
        return product if len(lowered) == len(factors) else self._make("-{}", product, binds=SIGNED)

    def _times(self, a: Operation32, b: Operation32, name: str = "") -> Operation32:
        return self._make("{} * {}", a, b, binds=PRODUCT, flops=1, name=name)

    def _power(self, base: sympy.Expr, exponent: sympy.Expr) -> Operation32:
        if not (exponent.is_Rational and exponent.q <= 2):
            return self._call("pow({}, {})", self._lower(base), self._lower(exponent))
        if base == R and exponent.is_Integer:
            return self._power_of_r(int(exponent))
        x = self._lower(base)
        if exponent.q == 2:
            x = self._call("sqrt({})" if exponent > 0 else "inverse_sqrt({})", x)
        elif exponent < 0:
            x = self._call("quotient({}, {})", self._literal(1.0), x)
        return self._whole_power(x, abs(exponent.p))

    def _power_of_r(self, n: int) -> Operation32:
        if n == -1:
            return self._inv_r
        if n % 2:
            return self._times(self._power_of_r(n + 1), self._inv_r, name=_name_of_power(n))
        return self._whole_power(self._r2 if n > 0 else self._inv_r2, abs(n) // 2)

    def _whole_power(self, x: Operation32, n: int) -> Operation32:
        """From two powers that are at hand, or else by squaring."""
        known = self._powers.setdefault(x, {1: x})
        if n not in known:
            at_hand = [m for m in known if n - m in known]
            m = max(at_hand) if at_hand else n - 1 if n % 2 else n // 2
            step = {self._r2: 2, self._inv_r2: -2}.get(x)
            factors = self._whole_power(x, m), self._whole_power(x, n - m)
            known[n] = self._times(*factors, name=_name_of_power(step * n) if step else "")
        return known[n]

    def _literal(self, value: float) -> Operation32:
        return self._make(f"{np.float32(value)!s}f", binds=SIGNED if value < 0 else SINGLE)

    def _call(self, template: str, *operands: Operation32) -> Operation32:
        """OpenCL's functions want a vector for every argument, even for a number."""
        widened = [self._make("(real){}", x) if x.is_literal else x for x in operands]
        return self._make(template, *widened, flops=1)

    def _make(
        self,
        template: str,
        *operands: Operation32,
        binds: int = SINGLE,
        flops: int = 0,
        name: str = "",
    ) -> Operation32:
        made = Operation32(template, operands, binds, flops, name)
        return self._made.setdefault((template, *operands), made)


class WideLowering(Lowering):
    """The same operations, on the numbers of nonbonded/wide.clh. The results are floats again."""

    def lower(self, expression: sympy.Expr) -> Operation32:
        return super()._make("narrowed({})", super().lower(expression))

    def _from_host(self, host: HostValue) -> Operation32:
        parts = [HostValue(host.scope, part(host.expression)) for part in (Mantissa, Exponent)]
        return self._wide("wide({}, {})", *map(super()._from_host, parts))

    def _literal(self, value: float) -> Operation32:
        mantissa, exponent = math.frexp(value)
        return self._wide(f"wide({np.float32(mantissa)!s}f, {exponent}.0f)")

    def _make(
        self,
        template: str,
        *operands: Operation32,
        binds: int = SINGLE,
        flops: int = 0,
        name: str = "",
    ) -> Operation32:
        modest = f"widened({template.replace('{}', 'narrowed({})')})"
        return self._wide(_WIDE_TEMPLATES.get(template, modest), *operands, flops=flops, name=name)

    def _wide(
        self, template: str, *operands: Operation32, flops: int = 0, name: str = ""
    ) -> Operation32:
        made = Operation32(template, operands, SINGLE, flops, name, type="Wide")
        return self._made.setdefault((template, *operands), made)


def _is_negative(term: sympy.Expr) -> bool:
    return bool(term.as_coeff_Mul()[0] < 0)


def _name_of_power(n: int) -> str:
    return "r" if n == 1 else f"r{n}" if n > 0 else f"inv_r{-n}"
