"""Writes a potential's OpenCL functions, and says which values the host must supply, and where.

The values share the memory of Lennard-Jones. An atom's first two are its x and y. The table holds
rows of four floats, in this order: the global values; one plane of types × types rows for every
four values of a pair; one plane of atoms + 1 rows for every four further values of an atom; and
the pieces of a spline. An atom's z is its type, counted from 1, unless it has further values:
then z is its row in their planes, and its type is the last of them.
"""

from __future__ import annotations

import functools
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import sympy

from oclnb.errors import InputError
from oclnb.physics.potential.forms import Scopes, cheapest
from oclnb.physics.potential.formula import Formula
from oclnb.physics.potential.lowering import SIGNED, SINGLE, SUM, HostValue, Operation32, reachable
from oclnb.physics.potential.symbols import as_text, is_short, substituted

ATOM_ROWS = sympy.Symbol("[atoms + 1]")
SPLINE_LAYOUT = sympy.symbols(["[start]", "[per_step]", "[pieces]"])

# Of the generated function. Beyond these, a driver's compiler takes far too long.
MAX_OPERATIONS, MAX_WIDE_OPERATIONS = 3000, 500

_PAST_SWITCH = "const real u = past_switch(p, k);"
# For each modifier: the last lines of the function, and their operations for the force.
_ENDINGS = {
    "none": (["return (Term){energy, force};"], 0),
    "potential-shift": (["return (Term){energy - shift, force};"], 0),
    "force-switch": (
        [
            "// a u² + b u³, added to the force, takes it smoothly to zero.",
            _PAST_SWITCH,
            "return (Term){energy - shift - (a * (1.0f / 3.0f) + 0.25f * b * u) * u * u * u,",
            "              force + (a + b * u) * u * u * p.inv_r};",
        ],
        9,
    ),
    "potential-switch": (
        [
            "// The potential is multiplied by a function that falls smoothly from 1 to 0.",
            "const real z = past_switch(p, k) * k->per_switch_width;",
            "const real on = 1.0f + z * z * z * (-10.0f + z * (15.0f - 6.0f * z));",
            "const real fall = 30.0f * k->per_switch_width * (z - z * z) * (z - z * z);",
            "return (Term){energy * on, force * on + energy * fall * p.inv_r};",
        ],
        19,
    ),
}
_WIDE = """\
// Parts of this formula leave the range of a float, so it is computed with wider numbers.
#include "nonbonded/wide.clh"
"""
_SPLINE = """\
typedef struct {
    __global const float4 *cubics; // A piece's coefficients, lowest power first.
    float start, per_step, pieces;
} Spline;

// x is the curve's value at r, and y its slope. The first piece lies before the table's start.
INLINE Columns spline_at(const Spline spline, const real r, const real curve)
{
    const real place = (r - spline.start) * spline.per_step + 1.0f, last = spline.pieces - 1.0f;
    const flag piece = WIDE(convert_int)(place > 0.0f ? (place < last ? place : last) : (real)0.0f);
    const real t = place - to_real(piece);
    const flag first = WIDE(convert_int)(curve * spline.pieces);
    const Columns cubic = look_up(spline.cubics, as_word(first + piece));
    return (Columns){cubic.x + t * (cubic.y + t * (cubic.z + t * cubic.w)),
                     spline.per_step * (cubic.y + t * (2.0f * cubic.z + 3.0f * t * cubic.w))};
}
"""


class PotentialCode(NamedTuple):
    """The source, the host's values in the order of their places, and the operations of a force."""

    source: str
    global_values: tuple[sympy.Expr, ...]
    atom_values: tuple[sympy.Expr, ...]
    pair_values: tuple[sympy.Expr, ...]
    flops: int

    @property
    def has_atom_rows(self) -> bool:
        return len(self.atom_values) > 2


def rows_for(count: int) -> int:
    return -(-count // 4)


@functools.lru_cache(maxsize=64)
def generate(
    formula: Formula, scopes: Scopes, modifier: str, text: str | None, *, wide: bool
) -> PotentialCode:
    """The code does not depend on any value, so a new value needs no new build."""
    results, _, flops, _ = cheapest(formula, scopes, modifier, wide=wide)
    operations = reachable(results.values())
    _check_length(sum(each.flops for each in operations), wide=wide)
    hosts = [each.host for each in operations if each.host]
    shared, of_atom, of_pair = (
        tuple(dict.fromkeys(host.expression for host in hosts if host.scope in wanted))
        for wanted in (("global",), ("i", "j"), ("pair",))
    )
    if len(of_atom) > 2:
        shared += (ATOM_ROWS,)
    if text is None:
        shared += tuple(SPLINE_LAYOUT)
    ending, more_flops = _ENDINGS[modifier]
    code = PotentialCode("", shared, of_atom, of_pair, flops + more_flops)
    fields = _field_names(hosts)
    of_first_atom = [sympy.Symbol(name) for name, scope in scopes if scope == "i"]
    members = [f"real {name};{_comment(host, of_first_atom)}" for host, name in fields.items()]
    title = f"V(r) = {' '.join(text.split())}" if text else "V(r) from a table"
    lines = [
        *(f"// {line}" for line in textwrap.wrap(title, 96)),
        "",
        *([_SPLINE] if text is None else []),
        *([_WIDE] if wide else []),
        "// The host computes these, so other values need no new build.",
        "typedef struct {",
        *_indented([*members, "Spline spline;"] if text is None else members or ["char nothing;"]),
        "} PotentialValues;",
        "",
        "INLINE PotentialValues potential_values(PARAMETER_ARGUMENTS)",
        "{",
        *_indented(list(_loads(code, fields))),
        "}",
        "",
        "// `force` is -dV/dr over r. Excluded pairs are masked by the caller.",
        "INLINE Term potential(const Pair p, const PotentialValues c, const Constants *k)",
        "{",
        *_indented([*_statements(results, fields), *ending]),
        "}",
    ]
    return code._replace(source="\n".join(lines) + "\n")


def _check_length(count: int, *, wide: bool) -> None:
    limit = MAX_WIDE_OPERATIONS if wide else MAX_OPERATIONS
    if count > limit:
        raise InputError(
            f"the formula is too long: with its force and its modifier it takes {count:,} "
            f"operations for each pair, and the limit is {limit:,}"
            f"{' where parts of it overflow float32' if wide else ''}. Give it as a table instead."
        )


def _field_names(hosts: Sequence[HostValue]) -> dict[HostValue, str]:
    """The scope in front keeps a user's name from being a keyword or a macro of OpenCL."""
    names, numbers = {}, dict[sympy.Expr, int]()
    for host in sorted(hosts, key=lambda host: host.scope == "global"):
        name = str(host.expression) if host.expression.is_Symbol else ""
        if re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
            names[host] = f"{host.scope}_{name[:-1] if host.scope in ('i', 'j') else name}"
        else:
            names[host] = f"{host.scope}_{numbers.setdefault(host.expression, len(numbers) + 1)}"
    return names


def _comment(host: HostValue, of_first_atom: Sequence[sympy.Symbol]) -> str:
    if host.expression.is_Symbol and re.fullmatch(r"[A-Za-z]\w*", host.expression.name, re.ASCII):
        return ""
    if not is_short(shown := host.expression):
        return ""
    if host.scope == "j":
        shown = substituted(shown, {s: sympy.Symbol(f"{s.name[:-1]}2") for s in of_first_atom})
    return f" // {textwrap.shorten(re.sub(r'[][]', '', as_text(shown)), 74, placeholder=' ...')}"


def _loads(code: PotentialCode, fields: Mapping[HostValue, str]) -> Iterator[str]:
    """The body of the function that fetches a pair's values."""

    def column(n: int) -> str:
        return "xyzw"[n % 4]

    def shared(expression: sympy.Expr) -> str:
        n = code.global_values.index(expression)
        return f"table[{n // 4}].{column(n)}"

    start, planes = rows_for(len(code.global_values)), rows_for(len(code.pair_values))
    after_pairs = f"table + {start}" + f" + {planes} * k->types * k->types" * (planes > 0)
    of_atom = {side: [f"{side}.x", f"{side}.y", f"{side}.z"] for side in "ij"}
    if code.has_atom_rows:
        count = len(code.atom_values) - 1  # Less x and y, and with the type.
        yield f"__global const float4 *atoms = {after_pairs};"
        for n in range(rows_for(count)):
            plane = "atoms" + f" + {n} * as_uint({shared(ATOM_ROWS)})" * (n > 0)
            yield f"const float4 i{n} = *({plane} + as_uint(i.z));"
            yield f"const Columns j{n} = look_up({plane}, as_word(j.z));"
        for side, places in of_atom.items():
            places[2:] = [f"{side}{n // 4}.{column(n)}" for n in range(count)]
    for n in range(planes):
        row = (
            f"{n} * k->types + as_uint({of_atom['i'][-1]})" if n else f"as_uint({of_atom['i'][-1]})"
        )
        first = f"table + {start} + {f'({row})' if n else row} * k->types"
        yield f"const Columns pair{n} = look_up({first}, as_word({of_atom['j'][-1]}));"
    yield "PotentialValues c;" if fields else "PotentialValues c = {0};"
    for (scope, expression), name in fields.items():
        if scope == "global":
            yield f"c.{name} = {shared(expression)};"
        elif scope == "pair":
            n = code.pair_values.index(expression)
            yield f"c.{name} = pair{n // 4}.{column(n)};"
        else:
            yield f"c.{name} = {of_atom[scope][code.atom_values.index(expression)]};"
    if SPLINE_LAYOUT[0] in code.global_values:
        yield f"c.spline = (Spline){{{after_pairs}, {', '.join(map(shared, SPLINE_LAYOUT))}}};"
    yield "return c;"


def _statements(results: Mapping[str, Operation32], fields: Mapping[HostValue, str]) -> list[str]:
    """A variable for each result, power of r and value that is used twice. The rest is inline."""
    operations = reachable(results.values())
    uses = Counter([*results.values(), *(x for each in operations for x in each.operands)])
    texts: dict[Operation32, tuple[str, int]] = {}
    lines: list[str] = []
    names: Counter[str] = Counter()
    for each in operations:
        operands = [_bracketed(*texts[x], each, n) for n, x in enumerate(each.operands)]
        text = f"c.{fields[each.host]}" if each.host else each.template.format(*operands)
        texts[each] = text, each.binds
        if each.name or (each.flops and (uses[each] > 1 or len(text) > 72)):
            name = each.name or "t"
            names[name] += 1
            name += str(names[name]) if name == "t" else "_" * (names[name] - 1)
            kind = "Columns" if each.name == "at" else each.type
            lines.append(f"const {kind} {name} = {text};")
            texts[each] = name, SINGLE
    return lines + [f"const real {name} = {texts[each][0]};" for name, each in results.items()]


def _bracketed(text: str, binds: int, user: Operation32, place: int) -> str:
    if user.binds == SINGLE:
        return text
    if user.binds == SIGNED:  # -(a * b) is -a * b.
        needed = binds == SUM or text.startswith("-")
    else:
        needed = binds < user.binds or (place > 0 and binds == user.binds)
    return f"({text})" if needed else text


def _indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines]
