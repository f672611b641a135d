"""Sets of work-items that run an instruction together, and the registers that hold their values.

A value is a NumPy array with an element for each lane of a set, or a NumPy scalar if all lanes
have the same. No array is ever changed once it is a value.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Value = Any
Integers = NDArray[np.int64]

_GENERATIONS, _REMEMBERED = 12, 64
_serials = itertools.count()


class Lanes:
    """Work-items at the same instruction, in rising order. They may be of many warps and groups.

    Attributes:
        count: how many they are.
        index: their positions in the crew, or None for all of it.
        serial: tells this set from others.
        within: the serials of some sets that contain it, nearest first.
        positions: where they stand in the first of those, if known.
    """

    def __init__(
        self,
        crew: Crew,
        index: Integers | None,
        within: tuple[int, ...] = (),
        positions: Integers | None = None,
    ) -> None:
        self.crew, self.index, self.within, self.positions = crew, index, within, positions
        self.count = len(crew.items if index is None else index)
        self.serial = next(_serials)

    @functools.cached_property
    def items(self) -> Integers:
        """Each one's number in its batch. Over the width, that gives its warp and its lane."""
        return self.crew.items if self.index is None else self.crew.items.take(self.index)

    @functools.cached_property
    def groups(self) -> Integers:
        """The position of each one's work-group in the batch."""
        return self.items // self.crew.group_span

    def where(self, chosen: Value) -> Lanes | None:
        """Those for which `chosen` is true, or None if there are none."""
        count = np.count_nonzero(chosen)
        if count == 0 or count == chosen.size:
            return self if count else None
        self.crew.remember(self)
        positions = chosen.nonzero()[0]
        index = positions if self.index is None else self.index.take(positions)
        return Lanes(self.crew, index, (self.serial, *self.within[:_GENERATIONS]), positions)

    def spread(self, value: Value) -> NDArray[Any]:
        """A value as an array, even if all lanes have the same."""
        return value if value.ndim else np.full(self.count, value)


class Crew:
    """The work-items of a batch that take a turn together: one warp of each group, or all.

    Args:
        items: their numbers in the batch.
        group_span: the numbers that a group takes up, which is a whole number of warps.
        registers: how many the kernel needs.
    """

    def __init__(self, items: Integers, group_span: int, registers: int) -> None:
        self.items, self.group_span = items, group_span
        self.everyone = Lanes(self, None)
        self.registers = [Register() for _ in range(registers)]
        self.identities: dict[tuple[str, int], Register] = {}
        """What `get_global_id` and its kin have given."""
        self._parted: dict[int, Lanes] = {}

    def remember(self, lanes: Lanes) -> None:
        self._parted[lanes.serial] = lanes
        if len(self._parted) > _REMEMBERED:
            del self._parted[next(iter(self._parted))]

    def join(self, parts: Sequence[Lanes]) -> Lanes:
        """One set of several. If they parted from one, it is that, which registers still know."""
        count = sum(part.count for part in parts)
        if count == self.everyone.count:
            return self.everyone
        within = [n for n in parts[0].within if all(n in part.within for part in parts[1:])]
        if within and (parent := self._parted.get(within[0])) and parent.count == count:
            return parent
        index = np.concatenate([part.index for part in parts if part.index is not None])
        return Lanes(self, np.sort(index, kind="stable"), tuple(within))

    def dissolve(self) -> None:
        """Free the arrays now. Lanes and their crew refer to each other."""
        vars(self).clear()


class Register:
    """A scalar of each work-item that lives from one block to another.

    It keeps the last value as it was written, since the same lanes mostly read it. Only when other
    lanes come does it spread that over an array for the whole crew.
    """

    __slots__ = ("_all", "_lanes", "_reader", "_seen", "_spread", "_value")
    _lanes: Lanes

    def __init__(self) -> None:
        self._all: Value = None
        self._value: Value = None
        self._seen: Value = None
        self._reader: Lanes | None = None
        self._spread = False

    def read(self, lanes: Lanes) -> Value:
        writers, value = self._lanes, self._value
        if lanes is writers:
            return value
        if lanes is self._reader:
            return self._seen
        if not value.ndim and (self._all is None or writers.serial in lanes.within):
            return value
        if lanes.positions is not None and lanes.within[0] == writers.serial:
            seen = value.take(lanes.positions)
        elif lanes.index is None:
            seen = self._of_everyone().copy()
        else:
            seen = self._of_everyone().take(lanes.index)
        self._reader, self._seen = lanes, seen
        return seen

    def write(self, lanes: Lanes, value: Value) -> None:
        if self._value is not None and lanes is not (writers := self._lanes):
            if lanes.index is None:
                self._all = None
            elif writers.index is None:
                self._all = np.full(writers.count, self._value, self._value.dtype)
            elif lanes.serial not in writers.within:
                self._of_everyone()
        self._lanes, self._value, self._spread = lanes, value, False
        self._reader = self._seen = None

    def _of_everyone(self) -> Value:
        if self._lanes.index is None:
            return self._value
        if not self._spread:
            if self._all is None:
                self._all = np.zeros(self._lanes.crew.everyone.count, self._value.dtype)
            self._all[self._lanes.index], self._spread = self._value, True
        return self._all
