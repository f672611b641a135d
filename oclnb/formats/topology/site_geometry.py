"""Parameters of virtual sites that a topology leaves open, as `pdb2gmx -vsite` does.

They follow from the force field's ideal bond lengths and angles. The site i hangs on atom j, and
k, l and m are the other parents. In methyl and amine groups, k and l are two dummy masses that
stand for the group's heavy atom, which is the atom after them and is itself a site.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from math import cos, radians, sin, sqrt
from typing import NamedTuple

from oclnb.formats.scanning import scan
from oclnb.formats.text import Line
from oclnb.formats.topology.forcefield import AtomType
from oclnb.physics.virtual_sites import Site

Sections = Mapping[str, Sequence[Line]]

# For each section: that of its defaults, its atoms in a line, and the functions whose first
# parameter is the ideal value.
_SOURCES = {
    "bonds": ("bondtypes", 2, (1, 2, 3, 4, 6)),
    "constraints": ("constrainttypes", 2, (1, 2)),
    "angles": ("angletypes", 3, (1, 2, 5, 6, 10)),
}
TYPE_SECTIONS = tuple(types for types, _, _ in _SOURCES.values())
_DUMMY_MASSES = ("MNH", "MCH3")


class OpenSite(NamedTuple):
    kind: str
    atom: int
    parents: tuple[int, ...]
    mirrored: bool  # written as a negative function
    line: Line


class IdealGeometry:
    """Lengths and angles of one molecule, from its own lines or else from the force field's."""

    def __init__(self, types: Sequence[AtomType], own: Sections, defaults: Sections) -> None:
        self._types = types
        self._values: dict[tuple[str, ...], float] = {}
        for section, (type_section, size, functions) in _SOURCES.items():
            by_type = {}
            for line in defaults.get(type_section, ()):
                words = scan(line, "w" * size + "i")
                if ideal := scan(line, "w" * (size + 1) + "r")[size + 1 :]:
                    by_type[_either_way(words[:size]), words[-1]] = ideal
            for line in own.get(section, ()):
                if len(numbers := scan(line, "i" * (size + 1))) < size:
                    raise line.error(f"expected {size} atom numbers")
                atoms, function = [k - 1 for k in numbers[:size]], [*numbers, 1][size]
                if function in functions and all(0 <= atom < len(types) for atom in atoms):
                    kinds = _either_way([types[atom].bonded_type for atom in atoms])
                    given = scan(line, "w" * (size + 1) + "r")[size + 1 :]
                    if ideal := given or by_type.get((kinds, function), []):
                        self._values.setdefault(_either_way(atoms), ideal[0])

    def resolve(self, site: OpenSite) -> Site:
        def ideal(*atoms: int) -> float:
            if (value := self._values.get(_either_way(atoms))) is None:
                raise site.line.error(
                    "this virtual site has no parameters, and the topology gives no "
                    f"{'length' if len(atoms) == 2 else 'angle'} for atoms "
                    f"{'-'.join(str(atom + 1) for atom in atoms)} to derive them from"
                )
            return value

        on_dummies = len(site.parents) == 3 and all(
            self._types[atom].name.upper().startswith(_DUMMY_MASSES) for atom in site.parents[1:]
        )
        derive = _RULES.get((site.kind, on_dummies)) or _RULES.get((site.kind, False))
        if derive is None:
            raise site.line.error("the parameters of this virtual site must be given")
        try:
            parameters = derive(ideal, -1 if site.mirrored else 1, site.atom, *site.parents)
        except ZeroDivisionError:
            raise site.line.error("the lengths and angles of this site are degenerate") from None
        return Site(site.kind, site.atom, site.parents, parameters)


Ideal = Callable[..., float]  # of two atoms, a length in nm; of three, an angle in degrees


def _either_way(items: Sequence[object]) -> tuple[str, ...]:
    words = tuple(map(str, items))
    return min(words, words[::-1])


def _in_plane(ideal: Ideal, _: int, i: int, j: int, k: int, m: int) -> tuple[float, ...]:
    """The line from i through j cuts k-m in the ratio of their distances from it."""
    to_k, to_m = (ideal(j, n) * sin(radians(ideal(i, j, n))) for n in (k, m))
    return to_k / (to_k + to_m), -ideal(i, j)


def _at_angle(ideal: Ideal, side: int, i: int, j: int, k: int, _: int) -> tuple[float, ...]:
    return side * ideal(i, j, k), ideal(i, j)


def _out_of_plane(ideal: Ideal, side: int, i: int, j: int, k: int, m: int) -> tuple[float, ...]:
    """Resolve j→i along j→k, j→m and their cross product."""
    along_k, along_m = (ideal(i, j) * cos(radians(ideal(i, j, n))) for n in (k, m))
    between = radians(ideal(k, j, m))
    a = (along_k - along_m * cos(between)) / sin(between) ** 2
    b = (along_m - along_k * cos(between)) / sin(between) ** 2
    height = sqrt(max(ideal(i, j) ** 2 - a * along_k - b * along_m, 0))
    area = ideal(j, k) * ideal(j, m) * sin(between)
    return a / ideal(j, k), b / ideal(j, m), -side * height / area


def _on_normal(ideal: Ideal, _: int, i: int, j: int, *others: int) -> tuple[float, ...]:
    """Scale the three other bonds to end in one plane, at right angles to j→i."""
    first, second, third = (ideal(j, n) * cos(radians(ideal(i, j, n))) for n in others)
    return first / second, first / third, ideal(i, j)


def _on_dummies(ideal: Ideal, turn: float, i: int, j: int, k: int, m: int) -> tuple[float, ...]:
    """A site turned by `turn` degrees about the group's axis, out of the plane of j, k and m."""
    heavy = max(k, m) + 1
    half_gap = ideal(k, m) / 2
    depth = sqrt(max(ideal(j, k) ** 2 - half_gap**2, 0))
    along, across = ideal(j, heavy), 0.0
    if i != heavy:
        angle = radians(ideal(j, heavy, i))
        along, across = along - ideal(heavy, i) * cos(angle), ideal(heavy, i) * sin(angle)
    mean, lean = along / depth / 2, across * cos(radians(turn)) / half_gap / 2
    return mean + lean, mean - lean, across * sin(radians(turn)) / (2 * depth * half_gap)


# By construction, and by whether it stands on dummy masses.
_RULES: dict[tuple[str, bool], Callable[..., tuple[float, ...]]] = {
    ("3fd", False): _in_plane,
    ("3fad", False): _at_angle,
    ("3out", False): _out_of_plane,
    ("4fdn", False): _on_normal,
    ("linear", True): lambda ideal, _, *atoms: _on_dummies(ideal, 0, *atoms)[:2],
    ("3out", True): lambda ideal, side, *atoms: _on_dummies(ideal, side * 120, *atoms),
}
