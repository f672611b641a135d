"""What one array or variable held at any time, from a log of what was done to it."""

from __future__ import annotations

import bisect
import operator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oclnb.emulator.lanes import Integers
from oclnb.emulator.memory import AccessPoint, Region

Bytes = NDArray[np.uint8]

_STORES_BETWEEN_COPIES = 64
_FAR_FUTURE = np.iinfo(np.int32).max - 1
_TIME = operator.itemgetter(0)


class LoggedAccess(NamedTuple):
    """At `time`, each of `items` reached the bytes `within` an access at its one of `offsets`.

    An offset may lie outside the array.
    """

    time: int
    point: AccessPoint
    items: Integers
    offsets: Integers
    within: Integers

    def reaching(self, offset: int, nbytes: int) -> Integers:
        """The items that reached any of these bytes."""
        reached = self.offsets[:, None] + self.within
        return self.items[((reached >= offset) & (reached < offset + nbytes)).any(axis=1)]


class MemoryHistory:
    """Logs the stores to a region, with a copy of it now and then, so that few are ever replayed.

    Args:
        region: as the launch changes it.
        initial: its bytes before that, which stay as they are. None if it starts unwritten.

    Attributes:
        accesses: in order. Those of private memory are not kept.
    """

    def __init__(self, region: Region, initial: Bytes | None) -> None:
        self.region = region
        self.accesses: list[LoggedAccess] = []
        self._stores: list[tuple[int, Integers, Integers, Bytes]] = []
        start = np.zeros(len(region.data), np.uint8) if initial is None else initial
        self._copies = [(0, start)]
        """Each with the number of stores that are in it."""
        self._uncopied = 0
        # How long before the far future each byte was first written. Zeros take up no memory.
        self._ages = np.zeros(len(start), np.int32) if initial is None else None

    def log_store(self, time: int, starts: Integers, within: Integers) -> int:
        """Note what the region now has at these bytes. Gives about the memory that this takes."""
        positions, data = starts[:, None] + within, self.region.data
        self._stores.append((time, starts, within, data[positions]))
        if self._ages is not None:
            self._ages[positions] = np.maximum(self._ages[positions], _FAR_FUTURE - time)
        self._uncopied += positions.size
        since = len(self._stores) - self._copies[-1][0]
        if since >= _STORES_BETWEEN_COPIES and self._uncopied >= len(data):
            self._copies.append((len(self._stores), data.copy()))
            self._uncopied = 0
        return 2 * positions.size + starts.nbytes

    def before(self, time: int, positions: Integers | slice) -> tuple[Bytes, NDArray[np.bool_]]:
        """Some bytes as they were before `time`, and which of those nothing had written."""
        count = bisect.bisect_left(self._stores, time, key=_TIME)
        done, data = self._copies[bisect.bisect_right(self._copies, count, key=_TIME) - 1]
        if done < count:
            data = data.copy()
            for _, starts, within, values in self._stores[done:count]:
                data[starts[:, None] + within] = values
        found = data[positions].copy()
        if self._ages is None:
            return found, np.zeros(found.shape, bool)
        return found, self._ages[positions] <= _FAR_FUTURE - time

    def position_of(self, time: int) -> int:
        """In `accesses`, of the first at that time or later."""
        return bisect.bisect_left(self.accesses, time, key=_TIME)

    def between(self, start: int, end: int) -> list[LoggedAccess]:
        return self.accesses[self.position_of(start) : self.position_of(end)]
