"""Equal ways to write a potential for the kernels, and the numbers that its modifier needs."""

from __future__ import annotations

import functools
import itertools
import math
from collections import Counter, defaultdict
from typing import NamedTuple

import sympy

from oclnb.physics.potential.formula import Formula
from oclnb.physics.potential.lowering import Lowering, Operation32, WideLowering, reachable
from oclnb.physics.potential.symbols import (
    CUTOFF,
    SWITCH_WIDTH,
    R,
    Together,
    absolute,
    intermediates,
    names_in,
    rewritten,
    slope,
    split_off_r,
    substituted,
)

Scopes = tuple[tuple[str, str], ...]  # Each name of a formula, with its scope.

# Apart, the two halves of a steeper (σ/r)ⁿ could leave the range of float32.
_STEEPEST_APART = 16
# Forms differ only outside the intermediates, so a formula with more of them gains little.
_MOST_TO_COMPARE = 24
_FETCH_COST = 10  # What a row of the table counts as, in operations, when forms are compared.
# The results that the forces need, under each modifier that needs more than the plain force.
_FOR_FORCES = {"force-switch": ("force", "a", "b"), "potential-switch": ("force", "energy")}


class PotentialForm(NamedTuple):
    """One way to compute a potential.

    Attributes:
        results: by name, with those that the forces need first. They are "force" (F/r) and
            "energy"; then "shift", and a force switch's "a" and "b".
        expressions: what each result stands for.
        flops: the operations that the forces take.
        second_names: for each name of the first atom, that of the second.
    """

    results: dict[str, Operation32]
    expressions: dict[str, sympy.Expr]
    flops: int
    second_names: dict[str, str]


@functools.lru_cache(maxsize=64)
def cheapest(
    formula: Formula, scopes: Scopes, modifier: str, *, wide: bool = False
) -> PotentialForm:
    """The form with the fewest operations. A `wide` one uses the numbers of nonbonded/wide.clh."""
    needed, sorter = _FOR_FORCES.get(modifier, ("force",)), Lowering(dict(scopes))
    whole = rewritten(formula.energy, lambda part: _with_roots_apart(part, sorter))
    if len(intermediates(whole)) > _MOST_TO_COMPARE:
        energies, forms = [whole], [(whole, -slope(whole) / R)]
    else:
        energies = list(dict.fromkeys([whole, _apart(whole)]))
        forms = [(energy, force) for energy in energies for force in _forces(energy, sorter)]
    extras = [_modifier_numbers(energy, sorter, modifier) for energy in energies]
    second_names = {name: f"{name[:-1]}2" for name, scope in scopes if scope == "i"}
    candidates = []
    for (energy, force), numbers in itertools.product(forms, extras):
        lowering = (WideLowering if wide else Lowering)(dict(scopes))
        expressions = {"force": force, "energy": energy, **numbers}
        order = dict.fromkeys([*needed, *expressions])
        results = {name: lowering.lower(expressions[name]) for name in order}
        for_forces = reachable(results[name] for name in needed)
        costs = _cost(for_forces), _cost(reachable(results.values()))
        flops = sum(each.flops for each in for_forces)
        candidates.append((costs, PotentialForm(results, expressions, flops, second_names)))
    return min(candidates, key=lambda candidate: candidate[0])[1]


def _cost(operations: list[Operation32]) -> int:
    """An atom carries two values with it. All others are fetched from the table, four at a time."""
    scopes = Counter(each.host.scope for each in operations if each.host)
    fetches = math.ceil(max(scopes["j"] - 2, 0) / 4) + math.ceil(scopes["pair"] / 4)
    return sum(each.flops for each in operations) + _FETCH_COST * fetches


def _forces(energy: sympy.Expr, sorter: Lowering) -> list[sympy.Expr]:
    """F/r as it is derived, term by term, and with common factors taken out."""
    force = -slope(energy)
    over_r = sympy.Add(*(term / R for term in sympy.Add.make_args(force)))
    # These stay closed, so that the force goes on sharing them with the energy.
    closed = {
        part: sympy.Symbol(f"[{n}]")
        for n, part in enumerate(sympy.preorder_traversal(force))
        if isinstance(part, Together) or (part.is_Add and sorter.scope_of(part) != "r")
    }
    factored = sympy.factor_terms(force.xreplace(closed) / R)
    factored = factored.xreplace({symbol: part for part, symbol in closed.items()})
    return list(dict.fromkeys([force / R, over_r, factored, _constants_inside(factored, sorter)]))


def _constants_inside(product: sympy.Expr, sorter: Lowering) -> sympy.Expr:
    """24 x (2 x − 1) as x (48 x − 24), which is one product less."""
    factors = sympy.Mul.make_args(product)
    constant = sympy.Mul(*(f for f in factors if sorter.scope_of(f) in ("global", "pair")))
    for factor in factors:
        if factor.is_Add and sorter.scope_of(factor) == "r":
            return product / constant / factor * sympy.Add(*(constant * x for x in factor.args))
    return product


def _apart(expression: sympy.Expr) -> sympy.Expr:
    """With each (σ/r)ⁿ as σⁿ r⁻ⁿ."""
    powers = [power for power in expression.atoms(sympy.Pow) if isinstance(power.base, Together)]
    steep = {
        power.base
        for power in powers
        if not power.exp.is_Integer
        or abs(power.exp * split_off_r(power.base.args[0])[1]) > _STEEPEST_APART
    }
    return expression.xreplace({each: each.args[0] for each in expression.atoms(Together) - steep})


def _modifier_numbers(
    energy: sympy.Expr, lowering: Lowering, modifier: str
) -> dict[str, sympy.Expr]:
    if modifier not in ("potential-shift", "force-switch"):
        return {}
    if modifier == "potential-shift":
        numbers = {"shift": energy}
    else:
        force, width = -slope(energy), SWITCH_WIDTH
        rise = slope(force)
        numbers = {
            "a": rise / width - 3 * force / width**2,
            "b": 2 * force / width**3 - rise / width**2,
            "shift": energy + force * width / 2 - rise * width**2 / 12,
        }
    return {
        name: _collected(substituted(each, {R: CUTOFF}), lowering) for name, each in numbers.items()
    }


def _collected(expression: sympy.Expr, lowering: Lowering) -> sympy.Expr:
    """As a sum in which each product of the atoms' values occurs once, with one global factor."""

    def is_open(part: sympy.Expr) -> bool:
        return bool(
            part.is_Add and CUTOFF.name in names_in(part) and lowering.scope_of(part) == "mixed"
        )

    def terms(part: sympy.Expr) -> list[sympy.Expr]:
        if is_open(part):
            return [term for each in part.args for term in terms(each)]
        sums = [factor for factor in sympy.Mul.make_args(part) if is_open(factor)]
        return [part / sums[0] * term for term in terms(sums[0])] if len(sums) == 1 else [part]

    factors_of: dict[sympy.Expr, list[sympy.Expr]] = defaultdict(list)
    for term in terms(expression):
        own, shared = sympy.sift(
            sympy.Mul.make_args(term), lambda f: lowering.scope_of(f) != "global", binary=True
        )
        factors_of[sympy.Mul(*own)].append(sympy.Mul(*shared))
    return sympy.Add(*(own * sympy.Add(*factors) for own, factors in factors_of.items()))


def _with_roots_apart(expression: sympy.Expr, lowering: Lowering) -> sympy.Expr:
    """√(ε1 ε2) as √|ε1| √|ε2|, whose roots the host takes. Where it is real, they are equal."""

    def is_root_of_product(part: sympy.Expr) -> bool:
        if not (part.is_Pow and part.exp.is_Number and not part.exp.is_Integer):
            return False
        scopes = {lowering.scope_of(factor) for factor in sympy.Mul.make_args(part.base)}
        return {"i", "j"} <= scopes and not scopes & {"r", "mixed"}

    def apart(root: sympy.Expr) -> sympy.Expr:
        return sympy.Mul(*(absolute(factor) ** root.exp for factor in root.base.args))

    return expression.replace(is_root_of_product, apart)
