"""The places in a kernel at which the instrumented build writes to its log."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from oclnb.emulator.place import Place

Space = Literal["global", "local", "constant"]
Action = Literal["load", "store", "atomic"]

SITE_BITS = 20
"""An entry of the log has its site in this many low bits, and its turn above. See recorder.clh."""


@dataclass(frozen=True)
class AccessSite:
    """One memory instruction. It logs its distance in bytes from the start of `array`.

    `places` is its line, and then each line from which its helper function was called. `row` is
    the number of elements in a row of a two-dimensional local array, and their size.
    """

    places: tuple[Place, ...]
    space: Space
    action: Action
    array: str
    width: int
    row: tuple[int, int] | None


@dataclass(frozen=True, eq=False)
class BlockSite:
    """Instructions that run together. It logs which way its last one jumps.

    `work` is what one lane does in it, by line and counter. `branch` is the line of its last
    instruction, if that can go more than one way.
    """

    work: dict[Place, Counter[str]]
    branch: Place | None


Site = AccessSite | BlockSite
