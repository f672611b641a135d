"""The details of a result, which stay on the device until somebody asks for them."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from oclnb.errors import Error
from oclnb.forces.transfers import Channel
from oclnb.opencl import Buffer, Runtime

# In `result = nonbonded.compute(x)` the last result lives on until the next one is there.
_BUFFERS = 2
_slots: weakref.WeakSet[_Slot] = weakref.WeakSet()


class Kept:
    """Floats of one evaluation. They are fetched before anything could put them out of reach: the
    reuse of their buffer, the end of the runtime, pickling, or a fork.

    Args:
        place: the buffer that holds them, or the floats themselves.
    """

    def __init__(self, place: _Slot | np.ndarray) -> None:
        self._place = place
        self._lock = threading.RLock()

    def fetch(self) -> np.ndarray:
        """The floats, in one dimension."""
        with self._lock:
            if isinstance(self._place, _Slot):
                self._place = self._place.channel.receive(np.float32)
            return self._place

    def __reduce__(self) -> tuple[Any, ...]:
        return Kept, (self.fetch(),)


class _Slot:
    """A buffer, and the result that its contents belong to, for as long as that lives."""

    def __init__(self, rt: Runtime, name: str, floats: int, strategy: str) -> None:
        self.channel = Channel(rt, name, (floats,), np.float32, strategy)
        self.holder: Callable[[], Kept | None] = lambda: None
        rt.before_close.add(self)
        _slots.add(self)

    def empty(self) -> None:
        if (holder := self.holder()) is not None:
            holder.fetch()

    def __call__(self) -> None:
        """The last chance to fetch. A context that a kernel has broken must still close."""
        with suppress(Error):
            self.empty()


class KeptBuffers:
    """Buffers that evaluations write in turn, so that a result can keep its own for a while."""

    def __init__(self, rt: Runtime, name: str, floats: int, strategy: str) -> None:
        self._new = lambda: _Slot(rt, name, floats, strategy)
        self._slot = self._new()
        self._handed_over: list[_Slot] = []  # The oldest comes first.

    def vacant(self) -> Buffer:
        """A buffer that the next evaluation may overwrite."""
        if self._slot in self._handed_over:
            self._slot = self._vacate()
        return self._slot.channel.buffer

    def hand_over(self) -> Kept:
        """What was written to the vacant buffer."""
        kept = Kept(self._slot)
        self._slot.holder = weakref.ref(kept)
        if self._slot not in self._handed_over:
            self._handed_over.append(self._slot)
        return kept

    def _vacate(self) -> _Slot:
        unwanted = [slot for slot in self._handed_over if slot.holder() is None]
        if not unwanted and len(self._handed_over) < _BUFFERS:
            return self._new()
        slot = unwanted[-1] if unwanted else self._handed_over[0]
        slot.empty()
        self._handed_over.remove(slot)
        return slot


def _fetch_all() -> None:
    for slot in list(_slots):
        slot()


if hasattr(os, "register_at_fork"):  # A forked child cannot use its parent's context.
    os.register_at_fork(before=_fetch_all)
