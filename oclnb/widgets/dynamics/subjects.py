"""The systems that the panel offers, each with conditions that suit it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass

from oclnb.physics import System, argon, salt, salt_water, water

GIVEN = "given"


@dataclass(frozen=True)
class Subject:
    label: str
    code: str | None  # that makes the system; None for the user's own
    make: Callable[[], System]
    temperature: float = 300.0  # K
    hottest: float = 1000.0  # the end of the slider: hot enough to melt or boil it
    dt: float = 0.002  # ps


def _built_in(label: str, builder: Callable[[int], System], size: int, *rest: float) -> Subject:
    make = functools.cache(lambda: builder(size))
    return Subject(label, f"oclnb.{builder.__name__}({size})", make, *rest)


BUILT_IN = {
    "argon": _built_in("Liquid argon", argon, 1000, 87.0, 300.0, 0.01),
    "salt": _built_in("Salt crystal", salt, 4, 300.0, 4000.0, 0.004),
    "salt_water": _built_in("Salt water", salt_water, 500),
    "water": _built_in("Water", water, 500),
}


def subject_of(system: System) -> Subject:
    """The user's system, under the conditions of the built-in one that it resembles."""
    elements = set(system.elements.tolist())
    like = BUILT_IN[
        "argon" if elements == {"Ar"} else "salt" if elements == {"Na", "Cl"} else "water"
    ]
    label = f"{system.name[:40]} ({system.n_atoms:,} atoms)"
    return Subject(label, None, lambda: system, like.temperature, like.hottest, like.dt)
