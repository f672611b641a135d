"""Runs a whole launch as far as its first fault."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np

from oclnb.emulator import Allowance, Batch, Dispatch, Lanes, Touch
from oclnb.emulator.checks import Culprit, KernelFault, MemoryChecker
from oclnb.emulator.checks.flow import byte_flow
from oclnb.emulator.ir.syntax import Instruction
from oclnb.emulator.ir.variables import debug_info

FAULT_KINDS = ("stray", "unwritten", "race", "barrier", "nan", "wrong")


class _FoundError(Exception):
    """Ends the launch."""


class FaultSearch(MemoryChecker):
    """Runs `dispatch`, which changes its arrays, until a fault of one of the `kinds`.

    The warps of each group run in step, as in a trace. A group goes through the same line events
    whether others run beside it or not, so their count is the fault's time in the group's trace.

    Args:
        dispatch, unset: as for `MemoryChecker`.
        kinds: of `FAULT_KINDS`.
        watched: an argument's position, and an offset in it.

    Attributes:
        fault, time: what was found, and when. The fault is None if there is none.
        last_writer: the group that last wrote the watched byte.
    """

    def __init__(
        self,
        dispatch: Dispatch,
        unset: Collection[int],
        kinds: Collection[str],
        watched: tuple[int, int] | None = None,
    ) -> None:
        super().__init__(dispatch, unset)
        self._dispatch, self._kinds, self._watched = dispatch, kinds, watched
        self._checks_accesses = not {"stray", "unwritten", "race"}.isdisjoint(kinds)
        self.fault: KernelFault | None = None
        self.time = 0
        self.last_writer: int | None = None

    def run(self, width: int, allowance: Allowance) -> None:
        with suppress(_FoundError):
            self._dispatch.run(
                width, observer=self, allowance=allowance, optimise=False, together=True
            )

    def notice(self, fault: KernelFault) -> None:
        if fault.kind in self._kinds:
            position = self._batch.groups.tolist().index(fault.culprits[0].group)
            self.fault, self.time = fault, int(self._events[position]) - 1
            raise _FoundError

    def begin(self, batch: Batch) -> None:
        super().begin(batch)
        self._events = np.zeros(len(batch.groups), np.int64)

    def line(self, instruction: Instruction, lanes: Lanes) -> None:
        self._events[lanes.groups] += 1  # An element that is named many times goes up once.

    def access(self, touch: Touch) -> None:
        if self._checks_accesses:
            super().access(touch)
        flow = byte_flow(self._batch.kernel)
        if touch.point.action == "load":
            flow.loaded(touch)  # This tells the flow which bytes the store only puts back.
            return
        if "nan" in self._kinds:
            self._look_for_nan(touch, flow.stored(touch))
        for piece in touch.pieces if self._watched else ():
            if self._watched and piece.region.argument == self._watched[0]:
                within = self._watched[1] - piece.lanes.spread(piece.offsets)
                if lanes := piece.lanes.where(np.isin(within, np.flatnonzero(flow.stored(touch)))):
                    self.last_writer = int(self._batch.groups[lanes.groups[-1]])

    def _look_for_nan(self, touch: Touch, stored: Sequence[bool] | np.ndarray) -> None:
        info = debug_info(self._batch.kernel)
        for (dtype, at), value in zip(touch.fields, touch.values, strict=True):
            if dtype.kind != "f" or not stored[at] or not np.isnan(value).any():
                continue
            for piece in touch.pieces:
                bad = np.isnan(touch.lanes.spread(value))
                bad = bad if piece.chosen is None else bad[piece.chosen]
                if bad.any() and (name := info.name_of(piece.region)):
                    item, offset = (
                        piece.lanes.items[bad][0],
                        piece.lanes.spread(piece.offsets)[bad][0],
                    )
                    culprit = self.culprit(touch.point.instruction, item, "writes")
                    element = info.element(piece.region, int(offset) + at, dtype.itemsize)
                    text = f"First NaN: {culprit.who} writes it to `{element}`."
                    self.notice(KernelFault("nan", text, (culprit,), name, int(offset) + at))


def wrong_output(words: str, array: str, offset: int, writer: Culprit | None) -> KernelFault:
    """`words` says what an element is, and what it should be."""
    last = f"The last to write it is {writer.who}." if writer else "No work-item writes it."
    return KernelFault(
        "wrong", f"Wrong output: {words}. {last}", (writer,) if writer else (), array, offset
    )
