"""Says what each name in a formula stands for."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple

from oclnb.errors import InputError
from oclnb.physics.arrays import Floats, suggestion

Scope = Literal["global", "i", "j", "pair"]  # "i" and "j" are the first and the second atom.


class Role(NamedTuple):
    scope: Scope
    source: str  # A parameter, or else a key of SYSTEM_NAMES.


# What a formula may use without giving a value.
SYSTEM_NAMES = {
    **dict.fromkeys(("pi", "π"), Role("global", "pi")),
    **{name: Role("pair", name) for name in ("c6", "c12")},
    **{f"{name}1": Role("i", name) for name in ("q", "sigma", "epsilon")},
    **{f"{name}2": Role("j", name) for name in ("q", "sigma", "epsilon")},
}


def assign_roles(
    names: Sequence[str], spare_names: Collection[str], parameters: Mapping[str, Floats]
) -> dict[str, Role]:
    """Raises unless each of `names` has a value, and each parameter occurs in one of the lists."""
    roles = {name: _role(name, names, parameters) for name in names}
    used = {role.source for role in roles.values()} | {*spare_names}
    used |= {name[:-1] for name in spare_names if name[-1] in "12"}
    if name := next((name for name in parameters if name not in used), None):
        raise InputError(
            f"the parameter {name} does not occur in the formula.{suggestion(name, names)}"
        )
    for name, role in roles.items():
        if role.scope in ("i", "j"):
            other = f"{role.source}{2 if role.scope == 'i' else 1}"
            if other not in roles or roles[other].source != role.source:
                raise InputError(
                    f"the formula has {name} of one atom, but not {other} of the other. "
                    "It must be the same for both orders of the atoms."
                )
    return roles


def _role(name: str, names: Sequence[str], parameters: Mapping[str, Floats]) -> Role:
    if name in parameters:
        if parameters[name].ndim == 1:
            raise InputError(
                f"{name} has a value for each atom, so the formula must combine {name}1 and "
                f"{name}2, as in sqrt({name}1 * {name}2)"
            )
        return Role("pair" if parameters[name].ndim else "global", name)
    stem, digit = name[:-1], name[-1]
    if digit in "12" and stem in parameters:
        if parameters[stem].ndim == 1:
            return Role("i" if digit == "1" else "j", stem)
        if f"{stem}1" in names and f"{stem}2" in names:
            if parameters[stem].ndim:
                raise InputError(
                    f"{stem} has a value for each pair of types: write {stem}, not {name}"
                )
            return Role("global", stem)  # One number stands for all atoms.
    if name in SYSTEM_NAMES:
        return SYSTEM_NAMES[name]
    spare = [each for each in parameters if each not in names]
    raise InputError(
        f"the formula uses {name}, which has no value.{suggestion(name, [*spare, 'r'])} Give it as "
        f"a parameter. These need none: r, {', '.join(SYSTEM_NAMES)}."
    )
