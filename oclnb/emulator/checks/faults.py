"""What a check finds, as data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from oclnb.emulator.grid import NDRange
from oclnb.emulator.place import Place

FaultKind = Literal["stray", "unwritten", "race", "barrier", "nan", "wrong"]
Reach = Literal["within a warp", "between warps", "between work-groups"]

VERBS = {"load": "reads", "store": "writes", "atomic": "updates"}


@dataclass(frozen=True)
class Culprit:
    """A work-item, and what it does.

    Attributes:
        place: the file and line.
        verb: "reads", "writes", "updates" for an atomic, "waits" or "returns".
        group, item: the number of its work-group, and its own in that group. Both count x fastest.
        global_id: in each dimension.
    """

    place: Place
    verb: str
    group: int
    item: int
    global_id: tuple[int, ...]

    @classmethod
    def of(cls, grid: NDRange, number: int, place: Place, verb: str) -> Culprit:
        """`number` is the group's number times `grid.group_span`, plus the item's."""
        group, item = divmod(int(number), grid.group_span)
        axes = range(len(grid.global_size))
        ids = tuple(int(grid.ask("get_global_id", axis, group, item)) for axis in axes)
        return cls(place, verb, group, item, ids)

    @property
    def who(self) -> str:
        """Such as "work-item (3, 0)"."""
        return f"work-item {self.global_id if len(self.global_id) > 1 else self.global_id[0]}"


@dataclass(frozen=True)
class KernelFault:
    """One mistake of a kernel, where it first shows.

    Attributes:
        kind: "stray", "unwritten", "race" or "barrier"; from the debugger also "nan" and "wrong".
        text: what happens, in a sentence.
        culprits: the work-item at fault. A race has the earlier one second, and a barrier one that
            does not come.
        array, offset: the memory's name and the first byte, if it is about memory.
        reach: of a race, "within a warp", "between warps" or "between work-groups". None if it
            is with an asynchronous copy.
        count: how often a work-item makes this stray or unwritten access.
    """

    kind: FaultKind
    text: str
    culprits: tuple[Culprit, ...]
    array: str | None = None
    offset: int | None = None
    reach: Reach | None = None
    count: int = 1

    def __str__(self) -> str:
        return f"{self.culprits[0].place}: {self.text}" if self.culprits else self.text
