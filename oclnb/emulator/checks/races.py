"""Finds two accesses to one byte, by different work-items, that no barrier puts in order.

The work-items of a warp have consecutive numbers, and so have those of a group. So of all that
have read a byte, the lowest and the highest tell whether any is of another warp or another group.
Only those two are kept, and likewise of those that wrote it.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oclnb.emulator.batch import Batch
from oclnb.emulator.checks.flow import ByteFlow, ByteMask, is_block_copy
from oclnb.emulator.ir.syntax import Instruction
from oclnb.emulator.lanes import Integers, Lanes
from oclnb.emulator.memory import AccessPoint, Piece, Region, Touch

# A "guess" is a read that a compare-and-swap goes on to verify.
_CONFLICTS = {
    "load": ("store", "atomic"),
    "guess": ("store",),
    "atomic": ("store", "load"),
    "store": ("store", "load", "guess", "atomic"),
}
_FENCE_FLAGS = {"local": 1, "global": 2}
# A stamp has a work-item's number above the serial of its access. 0 is none. For the lowest, the
# number's bits are inverted, so that the greatest stamp is the one to keep.
_SERIAL_BITS = 32
_INVERSIONS = np.array([[(1 << 31) - 1], [0]])
_MOST_RIVALS = 16  # Earlier accesses that are looked at for each new one.


class RacingAccess(NamedTuple):
    """A work-item's `number` in the launch, and its access."""

    number: int
    point: AccessPoint


class Race(NamedTuple):
    """`distance` is 1 within a warp, 2 between warps and 3 between groups.

    `unfenced` says that a barrier lies between the two, but not one for this kind of memory.
    """

    later: RacingAccess
    earlier: RacingAccess
    region: Region
    offset: int
    nbytes: int
    distance: int
    unfenced: bool


class _History:
    """The stamps of one array. A cell is 4 bytes, until an access needs smaller ones."""

    def __init__(self, region: Region) -> None:
        self.region, self.grain = region, 4
        self.stamps: dict[str, Integers] = {}
        self.contents = np.zeros(len(region.data) + 3, np.uint8)
        """What was last stored."""

    def cells(self, piece: Piece, mask: ByteMask) -> Integers:
        """Those of the bytes in `mask`, a row for each lane."""
        while self.grain > 1 and not self._fits(piece, mask):
            self.grain //= 2
            self.stamps = {key: each.repeat(2, axis=1) for key, each in self.stamps.items()}
        starts = piece.lanes.spread(piece.index) // self.grain
        return starts[:, None] + np.flatnonzero(mask[:: self.grain])

    def of(self, action: str) -> Integers:
        if action not in self.stamps:
            count = -(-len(self.region.data) // 4) * 4 // self.grain
            self.stamps[action] = np.zeros((2, count), np.int64)
        return self.stamps[action]

    def as_cells(self, data: NDArray[np.uint8]) -> NDArray[Any]:
        return data[..., : data.shape[-1] // self.grain * self.grain].view(f"u{self.grain}")

    def _fits(self, piece: Piece, mask: ByteMask) -> bool:
        if len(mask) % self.grain or piece.elements(self.grain) is None:
            return False
        return bool((mask[:: self.grain].repeat(self.grain) == mask).all())


class RaceFinder:
    """Watches local and global memory, but for the arguments that are `read_only`."""

    def __init__(self, read_only: Collection[int]) -> None:
        self._read_only = read_only
        self._histories: dict[int, _History] = {}
        self._accesses: list[AccessPoint] = []
        """By their serials."""
        self._copied: Touch | None = None

    def begin(self, batch: Batch, flow: ByteFlow) -> None:
        self._grid, self._groups, self._flow = batch.grid, batch.groups, flow
        self._histories = {n: h for n, h in self._histories.items() if h.region.space == "global"}
        # The serial of the first access after each group's and each warp's last barrier.
        count, warps = len(batch.groups), len(batch.groups) * batch.grid.warps
        self._groups_since = {key: np.zeros(count, np.int64) for key in (*_FENCE_FLAGS, "any")}
        self._warps_since = {key: np.zeros(warps, np.int64) for key in _FENCE_FLAGS}

    def barrier(self, instruction: Instruction, lanes: Lanes) -> None:
        for space in (*_fenced(instruction), "any"):
            self._groups_since[space][lanes.groups] = len(self._accesses)

    def warp_barrier(self, instruction: Instruction, lanes: Lanes) -> None:
        for space in _fenced(instruction):
            self._warps_since[space][lanes.items // self._grid.width] = len(self._accesses)

    def access(self, touch: Touch) -> Iterator[Race]:
        if touch.point.action == "load" and is_block_copy(touch.point.instruction):
            self._copied = touch
        for piece in touch.pieces:
            region = piece.region
            if region.space in _FENCE_FLAGS and region.argument not in self._read_only:
                self._accesses.append(touch.point)
                yield from self._check(touch, piece)

    def _check(self, touch: Touch, piece: Piece) -> Iterator[Race]:
        region, lanes, point = piece.region, piece.lanes, touch.point
        if region.number not in self._histories:
            self._histories[region.number] = _History(region)
        history = self._histories[region.number]
        action = "guess" if point.instruction in self._flow.guesses else point.action
        loads = point.action == "load"
        mask = np.any(self._flow.loaded(touch), axis=0) if loads else self._flow.stored(touch)
        rows = history.cells(piece, mask)
        cells, items = rows.ravel(), lanes.items.repeat(rows.shape[1])
        positions, places = np.divmod(items, self._grid.group_span)
        numbers = self._groups[positions] * self._grid.group_span + places

        def distances(stamps: Integers) -> Integers:
            return self._distances(stamps, numbers, items, region.space)

        own = history.of(action)
        before = own[:, cells]
        superseded = distances(before) == 0
        for side, inversion in enumerate(_INVERSIONS):
            own[side, cells[superseded[side]]] = 0
            stamps = (numbers ^ inversion) << _SERIAL_BITS | len(self._accesses) - 1
            np.maximum.at(own[side], cells, stamps)
        rivals: list[tuple[Integers, Any]] = [
            (history.stamps[other][:, cells], True)
            for other in _CONFLICTS[action]
            if other != action and other in history.stamps
        ]
        if action == "store":  # Two stores of the same value do no harm.
            now, contents = history.as_cells(region.data)[cells], history.as_cells(history.contents)
            rivals.append((before, contents[cells] != now))
            contents[cells] = now
            if (meant := self._bytes_stored(touch, piece)) is not None:
                differs = history.as_cells(meant)[:, mask[:: history.grain]].ravel() != now
                rivals.append((own[:, cells], differs))
        for stamps, harmful in rivals:
            found = distances(stamps) * harmful
            for side, n in _farthest(found, stamps):
                number, serial = divmod(int(stamps[side, n]), 1 << _SERIAL_BITS)
                earlier = RacingAccess(number ^ int(_INVERSIONS[side, 0]), self._accesses[serial])
                later = RacingAccess(int(numbers[n]), point)
                offset = int(cells[n]) * history.grain
                offset %= region.stride or len(region.data)
                distance = int(found[side, n])
                unfenced = distance < 3 and serial < self._groups_since["any"][positions[n]]
                yield Race(later, earlier, region, offset, history.grain, distance, unfenced)

    def _distances(
        self, stamps: Integers, numbers: Integers, items: Integers, space: str
    ) -> Integers:
        """How far each stamp's work-item is from the lane's, or 0 if they are in order."""
        span, width = self._grid.group_span, self._grid.width
        others, serials = stamps >> _SERIAL_BITS ^ _INVERSIONS, stamps & (1 << _SERIAL_BITS) - 1
        same_group, same_warp = (
            others // span == numbers // span,
            others // width == numbers // width,
        )
        in_order = (stamps == 0) | (others == numbers)
        in_order |= same_group & (serials < self._groups_since[space][items // span])
        in_order |= same_warp & (serials < self._warps_since[space][items // width])
        return np.where(in_order, 0, 3 - same_group.astype(np.int64) - same_warp)

    def _bytes_stored(self, touch: Touch, piece: Piece) -> NDArray[np.uint8] | None:
        """What each lane meant to store, whichever of them won. None for a `memset`."""
        rows = np.zeros((touch.lanes.count, touch.nbytes), np.uint8)
        if (source := self._copied) and source.point.instruction is touch.point.instruction:
            parts = [each.region.data[each.bytes(0, touch.nbytes)] for each in source.pieces]
            rows[:] = source.merged(parts, rows.dtype, touch.nbytes)
        elif not touch.fields:
            return None
        for (dtype, at), value in zip(touch.fields, touch.values, strict=True):
            raw = np.array(value, ndmin=1).view(np.uint8)
            rows[:, at : at + dtype.itemsize] = raw.reshape(-1, dtype.itemsize)
        return rows if piece.chosen is None else rows[piece.chosen]


def _farthest(distances: Integers, stamps: Integers) -> list[tuple[int, int]]:
    """For each earlier access that races, the side and the position of its farthest rival."""
    if not distances.any():
        return []
    lanes, sides = np.nonzero(distances.T)
    order = np.argsort(-distances[sides, lanes], kind="stable")
    sides, lanes = sides[order], lanes[order]
    firsts = np.unique(stamps[sides, lanes] & (1 << _SERIAL_BITS) - 1, return_index=True)[1]
    return [(int(sides[n]), int(lanes[n])) for n in np.sort(firsts)[:_MOST_RIVALS]]


def _fenced(barrier: Instruction) -> list[str]:
    """The kinds of memory that a barrier names. If that cannot be told, both."""
    flags = barrier.callee.endswith("barrier") and re.search(r" (\d+)$", barrier.operands[0])
    return [space for space, flag in _FENCE_FLAGS.items() if not flags or int(flags[1]) & flag]
