"""Finds work-items that meet at a barrier in different turns of a loop."""

from __future__ import annotations

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from oclnb.emulator.batch import Batch
from oclnb.emulator.ir.syntax import Instruction
from oclnb.emulator.lanes import Integers, Lanes


class LoopTurns:
    """Counts each work-item's turns of the loops that have a barrier in them."""

    def __init__(self, batch: Batch) -> None:
        graph, self._span = batch.kernel.graph, batch.grid.group_span
        barriers = [each for each in batch.kernel.segments if each.ending == "barrier"]
        self._around: dict[Instruction, list[Integers]] = defaultdict(list)
        self._begun_by: dict[str, Integers] = {}
        self._entered_from: dict[str, list[Integers]] = defaultdict(list)
        for loop in graph.loops():
            repeated = graph.repeated_in(loop)
            if inside := [each.last for each in barriers if each.block in repeated]:
                turns = np.zeros(len(batch.groups) * self._span, np.int64)
                self._begun_by[loop.header] = turns
                for barrier in inside:
                    self._around[barrier].append(turns)
                for block in set(graph.predecessors[loop.header]) - loop.blocks:
                    self._entered_from[block].append(turns)

    def leave(self, block: str, lanes: Lanes) -> None:
        for turns in self._entered_from.get(block, ()):
            turns[lanes.items] = 0
        if block in self._begun_by:
            self._begun_by[block][lanes.items] += 1

    def apart(self, barrier: Instruction, waiting: NDArray[np.bool_]) -> tuple[int, int] | None:
        """Two of one group that are `waiting` in different turns, the one that is behind first."""
        for turns in self._around.get(barrier, ()):
            by_group = np.ma.masked_array(turns, ~waiting).reshape(-1, self._span)
            differ = np.ma.filled(by_group.min(axis=1) != by_group.max(axis=1), False)
            if differ.any():
                position = int(differ.argmax())
                first, group = position * self._span, by_group[position]
                return first + int(group.argmin()), first + int(group.argmax())
        return None
