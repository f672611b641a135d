"""Finds reads of memory that nothing has written."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oclnb.emulator.batch import Batch
from oclnb.emulator.checks.flow import ByteFlow, is_block_copy
from oclnb.emulator.ir.syntax import Instruction
from oclnb.emulator.lanes import Lanes
from oclnb.emulator.memory import Piece, Region, Touch

_WORDS = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
_OVERWRITING = ("_xchg", "_exchange", "_store", "_init")


class UnwrittenRead(NamedTuple):
    """The `lanes` that make it, and the first one's bytes in `region`."""

    lanes: Lanes
    region: Region
    offset: int
    nbytes: int


class UnwrittenBytes:
    """Keeps a mark for each byte of local and private memory, and of the `unset` arguments.

    A copy of a vector or a struct that is written in part takes the marks along, since the rest may
    be padding, or never be used.
    """

    def __init__(self, unset: Collection[int]) -> None:
        self._unset = unset
        self._marks: dict[int, NDArray[np.uint8]] = {}
        self._carried: dict[Instruction, tuple[Lanes, NDArray[np.uint8]]] = {}
        self._filled: dict[int, int] = {}
        """For a variable, the serial of some lanes that have written all of theirs."""

    def begin(self, batch: Batch, flow: ByteFlow) -> None:
        self._flow = flow
        self._carried.clear()
        self._filled.clear()
        for number, region in batch.regions.items():
            is_variable = region.space == "private" and region.argument is None
            is_output = region.argument in self._unset and number not in self._marks
            if is_variable or is_output or region.space == "local":
                self._marks[number] = np.ones(len(region.data) + -len(region.data) % 8, np.uint8)

    def is_filled(self, touch: Touch) -> bool:
        """A quick test, which most accesses pass: they reach a variable that is wholly written."""
        instruction = touch.point.instruction
        if len(touch.pieces) != 1 or instruction in self._carried:
            return False
        if instruction.opcode == "call" or instruction in self._flow.copies:
            return False
        serial, lanes = self._filled.get(touch.pieces[0].region.number), touch.lanes
        return serial in (lanes.serial, lanes.crew.everyone.serial, *lanes.within)

    def access(self, touch: Touch) -> list[UnwrittenRead]:
        action, callee = touch.point.action, touch.point.instruction.callee
        overwrites = action == "store" or callee.removesuffix("_explicit").endswith(_OVERWRITING)
        found = [] if overwrites else list(self._load(touch))
        if action != "load":
            self._store(touch)
        return found

    def _load(self, touch: Touch) -> Iterator[UnwrittenRead]:
        fate, instruction = self._flow.loaded(touch), touch.point.instruction
        self._carried.pop(instruction, None)
        for piece in touch.pieces:
            if (marks := self._marks.get(piece.region.number)) is None:
                continue
            words, index = _as_words(marks, piece, touch.nbytes)
            if not words[index].any():
                continue
            shape = piece.lanes.count, touch.nbytes
            rows = np.broadcast_to(marks[piece.bytes(0, touch.nbytes)], shape).copy()
            wrong = rows[:, fate.used].any(axis=1)
            if fate.copied.any():
                wrong |= rows[:, fate.copied].all(axis=1)
            if lanes := piece.lanes.where(wrong):
                first = int(wrong.argmax())
                meant = np.flatnonzero(rows[first] & (fate.used | fate.copied))
                offset = int(piece.lanes.spread(piece.offsets)[first] + meant[0])
                yield UnwrittenRead(lanes, piece.region, offset, int(meant[-1] - meant[0]) + 1)
            rows[wrong] = 0  # One mistake is reported once, and not again for each copy.
            if piece.chosen is None:
                self._carried[instruction] = touch.lanes, rows

    def _store(self, touch: Touch) -> None:
        stored, carried = self._flow.stored(touch), self._carried_into(touch)
        for piece in touch.pieces:
            if (marks := self._marks.get(piece.region.number)) is None:
                continue
            if carried is None and stored.all():
                words, index = _as_words(marks, piece, touch.nbytes)
                words[index] = 0
                if piece.region.space == "private" and touch.nbytes == piece.region.nbytes:
                    self._filled[piece.region.number] = piece.lanes.serial
                continue
            self._filled.pop(piece.region.number, None)
            shape = piece.lanes.count, touch.nbytes
            positions = np.broadcast_to(piece.bytes(0, touch.nbytes), shape)[:, stored]
            own = slice(None) if piece.chosen is None else piece.chosen
            marks[positions] = 0 if carried is None else carried[own][:, stored]

    def _carried_into(self, touch: Touch) -> NDArray[np.uint8] | None:
        """The marks of the bytes that a store copies, a row for each lane. None if it has none."""
        store, carried = touch.point.instruction, None
        copies = self._flow.copies.get(store, [])
        for load, origins in [(store, np.arange(touch.nbytes))] if is_block_copy(store) else copies:
            lanes, rows = self._carried.get(load, (None, None))
            if rows is not None and lanes is touch.lanes:
                if carried is None:
                    carried = np.zeros((len(rows), touch.nbytes), np.uint8)
                targets = np.flatnonzero(origins[: touch.nbytes] >= 0)
                carried[:, targets] = rows[:, origins[targets]]
        return carried


def _as_words(marks: NDArray[np.uint8], piece: Piece, nbytes: int) -> tuple[NDArray, NDArray]:
    """The marks and an index of all that a piece reaches, with one element a lane if that fits."""
    if nbytes in _WORDS and (index := piece.elements(nbytes)) is not None:
        return marks.view(_WORDS[nbytes]), index
    return marks, piece.bytes(0, nbytes)
