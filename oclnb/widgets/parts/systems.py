"""The built-in systems that panels offer."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from oclnb.errors import InputError
from oclnb.physics import System, argon, salt, salt_water, water

GIVEN = "given"
"""In a menu of systems, the key of the one that the caller gave."""


class BuiltIn(NamedTuple):
    """A builder, with the size and the conditions that suit it."""

    label: str
    build: Callable[[int], System]
    unit: str
    """What its size counts."""
    size: int
    size_in_motion: int
    """A size at which dynamics is quick enough to watch."""
    temperature: float = 300.0  # K
    hottest: float = 1000.0  # K: enough to melt or boil it
    dt: float = 0.002  # ps

    def code(self, size: int) -> str:
        """An expression that builds it."""
        return f"oclnb.{self.build.__name__}({size})"


SYSTEMS = {
    "water": BuiltIn("Water", water, "Molecules", 1000, 500),
    "salt_water": BuiltIn("Salt water", salt_water, "Molecules", 1000, 500),
    "argon": BuiltIn("Liquid argon", argon, "Atoms", 1000, 1000, 87.0, 300.0, 0.01),
    "salt": BuiltIn("Rock salt", salt, "Cells along an edge", 4, 4, 300.0, 4000.0, 0.004),
}
SIZE_LABELS = {"n_molecules": "Molecules", "n_atoms": "Atoms", "cells": "Cells along an edge"}
"""What a panel calls each builder's parameter."""


def built_in(name: object) -> BuiltIn:
    if not isinstance(name, str) or name not in SYSTEMS:
        raise InputError(
            f"a system is an oclnb.System or one of {', '.join(SYSTEMS)}, not {name!r:.60}."
        )
    return SYSTEMS[name]


def system_options(given: System | None) -> list[tuple[str, str]]:
    """Labels and keys for a menu."""
    own = [] if given is None else [(f"{given.name:.30} (given)", GIVEN)]
    return [*own, *((each.label, name) for name, each in SYSTEMS.items())]
