"""Which work-groups of a launch are recorded, and how much of the log each work-item gets."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from oclnb.profiling.counters.models import GpuModel
from oclnb.profiling.counters.requests import Integers

MAX_ENTRIES = 1 << 22
"""Of a launch's log, at 16 bytes each."""
MAX_WHOLE_ITEMS = 1 << 16
"""A launch of more work-items is sampled."""
_SAMPLE_ITEMS, _SAMPLE_GROUPS = 1 << 14, 32
# A loop that waits for other work-items may take more turns in the next run.
_SPARE_SHARE, _SPARE_ENTRIES = 1.125, 4


@dataclass(frozen=True, eq=False)
class LogPlan:
    """What one run of a launch records.

    Attributes:
        groups: the number of work-groups in the launch.
        chosen: one group from each of as many equal runs of groups.
        room: the entries for each of their work-items, by group. A row of zeros is not recorded.
        thinning: only one in so many turns of loops is recorded. A power of two.
    """

    groups: int
    chosen: Integers
    room: Integers
    thinning: int = 1

    @classmethod
    def first(cls, groups: int, items: int) -> LogPlan:
        """An equal share of the log for each, as nothing is known yet. A group has `items`."""
        count = groups
        if groups * items > MAX_WHOLE_ITEMS:
            count = min(max(_SAMPLE_ITEMS // items, _SAMPLE_GROUPS), groups)
        edges = -(-np.arange(count + 1) * groups // count)
        # A fixed step could fall in with the kernel's own pattern, such as a matrix's diagonal.
        chosen = np.random.default_rng(0).integers(edges[:-1], edges[1:])
        return cls(groups, chosen, np.full((count, items), MAX_ENTRIES // (count * items)))

    @property
    def recorded(self) -> Integers:
        """The rows of `room` that are in use."""
        return np.flatnonzero(self.room[:, 0])

    @property
    def starts(self) -> Integers:
        """Where each work-item's entries begin."""
        return self.room.cumsum().reshape(self.room.shape) - self.room

    def cursors(self, model: GpuModel) -> Integers:
        """Each work-item's `oclnb_Cursor`; see recorder.clh."""
        rows, items = np.indices(self.room.shape)
        warps = rows * self.room.shape[1] + items // model.lanes
        ends = np.where(self.room > 0, self.starts + self.room, 0)
        return np.stack([self.starts, ends, np.full_like(ends, self.thinning - 1), warps], axis=-1)

    def refined(self, needed: Integers) -> LogPlan:
        """The plan for another run, after one in which the work-items `needed` so many entries."""
        wanted = np.ceil(needed * _SPARE_SHARE).astype(np.int64) + _SPARE_ENTRIES
        rows = recorded = self.recorded
        while len(rows) > 1 and (excess := wanted[rows].sum() / MAX_ENTRIES) > 1:
            count = max(min(int(len(rows) / excess), len(rows) - 1), 1)
            rows = recorded[(2 * np.arange(count) + 1) * len(recorded) // (2 * count)]
        room = np.zeros_like(wanted)
        room[rows] = wanted[rows]
        if room.sum() <= MAX_ENTRIES:
            return replace(self, room=room)
        # Even one group is too much. Its share of the turns varies by chance, so leave it room.
        factor = 2 ** math.ceil(math.log2(2 * room.sum() / MAX_ENTRIES))
        room[rows] = np.maximum(room[rows] * MAX_ENTRIES // room.sum(), 1)
        return replace(self, room=room, thinning=self.thinning * factor)
