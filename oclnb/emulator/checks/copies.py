"""Finds accesses to memory that an asynchronous copy may still be using.

The macros of include/virtual_gpu.h copy at once, from `__from` to `__to`. They put the copy's event
in the variable `__event`, and each event that is waited for in `__awaited`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oclnb.emulator.batch import Batch
from oclnb.emulator.checks.flow import ByteFlow
from oclnb.emulator.ir.syntax import Instruction, value_of
from oclnb.emulator.lanes import Lanes
from oclnb.emulator.memory import AccessPoint, Piece, Region, Touch


class EarlyAccess(NamedTuple):
    """The work-item `item` reaches bytes of `region`, which `copier` reads or writes at `copy`."""

    item: int
    copier: int
    copy: AccessPoint
    region: Region
    offset: int


class PendingCopies:
    """Marks the bytes of each copy of a batch, until its group has waited for the event."""

    def __init__(self, batch: Batch, flow: ByteFlow) -> None:
        self._function, self._flow, self._span = batch.kernel.function, flow, batch.grid.group_span
        self._has_copies = any(each.name == "__event" for each in batch.kernel.variables)
        self._latest_event = np.zeros(len(batch.groups) * self._span, np.int64)
        self._marks: dict[tuple[int, str], NDArray[np.int32]] = {}
        """By region and by what copies do there, the number of each byte's latest part of one."""
        self._parts: dict[int, tuple[int, AccessPoint]] = {}
        """For each that is pending, a work-item and its access."""
        self._count = 0
        self._pending: dict[tuple[int, int], list[int]] = {}
        """The parts, by the position of their group and their event."""
        self._awaited: dict[int, set[int]] = {}

    def access(self, touch: Touch) -> Iterator[EarlyAccess]:
        for piece in touch.pieces if self._has_copies else ():
            if piece.region.space != "private":
                yield from self._check(touch, piece)
                if self._is_of_a_copy(touch.point.instruction):
                    self._mark(touch, piece)
            elif touch.values and piece.region.name == "__event":
                self._latest_event[touch.lanes.items] = touch.values[0]
            elif touch.values and piece.region.name == "__awaited":
                events = touch.lanes.spread(touch.values[0]).tolist()
                for group, event in set(zip(touch.lanes.groups.tolist(), events, strict=True)):
                    self._awaited.setdefault(group, set()).add(event)

    def barrier(self, lanes: Lanes) -> None:
        """A wait ends in a barrier, by which every warp has done its share of the copy."""
        for group in np.unique(lanes.groups).tolist() if self._awaited else ():
            for event in self._awaited.pop(group, ()):
                for part in self._pending.pop((group, event), ()):
                    del self._parts[part]

    def _is_of_a_copy(self, access: Instruction) -> bool:
        if access.opcode not in ("load", "store"):
            return False
        pointer = value_of(access.operands[1])
        for opcode in ("getelementptr", "load"):
            maker = self._function.definitions.get(pointer)
            if not maker or maker.opcode != opcode:
                return False
            pointer = value_of(maker.operands[1])
        return pointer.startswith(("%__to", "%__from"))

    def _mark(self, touch: Touch, piece: Piece) -> None:
        region, lanes = piece.region, piece.lanes
        groups, firsts, inverse = np.unique(lanes.groups, return_index=True, return_inverse=True)
        key = region.number, touch.point.action
        if key not in self._marks:
            self._marks[key] = np.zeros(len(region.data), np.int32)
        positions = np.broadcast_to(piece.bytes(0, touch.nbytes), (lanes.count, touch.nbytes))
        self._marks[key][positions] = self._count + 1 + inverse[:, None]
        for group, item in zip(groups.tolist(), lanes.items[firsts].tolist(), strict=True):
            self._count += 1
            self._parts[self._count] = item, touch.point
            self._pending.setdefault((group, int(self._latest_event[item])), []).append(self._count)

    def _check(self, touch: Touch, piece: Piece) -> Iterator[EarlyAccess]:
        """Another group's copy is left to the search for races."""
        region, lanes, loads = piece.region, piece.lanes, touch.point.action == "load"
        for action in ("store",) if loads else ("store", "load"):
            if not self._parts or (marks := self._marks.get((region.number, action))) is None:
                continue
            fate = self._flow.loaded(touch) if loads else None
            meant = fate.used | fate.copied if fate else self._flow.stored(touch)
            found = np.broadcast_to(
                marks[piece.bytes(0, len(meant))] * meant, (lanes.count, len(meant))
            )
            for part in sorted(self._parts.keys() & np.unique(found).tolist()):
                copier, copy = self._parts[part]
                own = (found == part) & (lanes.groups == copier // self._span)[:, None]
                if own.any():
                    lane, byte = np.argwhere(own)[0]
                    offset = int(lanes.spread(piece.offsets)[lane] + byte)
                    yield EarlyAccess(int(lanes.items[lane]), copier, copy, region, offset)
                    break
