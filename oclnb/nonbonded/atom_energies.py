"""Each atom's energies, which stay on the device until somebody asks for them."""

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
from oclnb.physics.arrays import Floats

# In `result = nonbonded.compute(x)` the last result lives on until the next one is there.
_BUFFERS = 2
_slots: weakref.WeakSet[_Slot] = weakref.WeakSet()


class AtomEnergies:
    """Those of one evaluation. They are fetched before anything could put them out of reach: the
    reuse of their buffer, the end of the runtime, pickling, or a fork.

    Args:
        own: each atom's LJ and Coulomb self term.
        pairs: holds each atom's half of its pairs' energies. None if `own` includes them.
    """

    def __init__(self, own: tuple[Floats, Floats], pairs: _Slot | None = None) -> None:
        self._state = own, pairs
        self._lock = threading.RLock()

    def fetch(self) -> tuple[Floats, Floats]:
        """Each atom's LJ and Coulomb energy, in kJ/mol."""
        with self._lock:
            (lj, coulomb), slot = self._state
            if slot is not None:
                pairs = slot.channel.receive(np.float32)
                self._state = (lj + pairs[:, 0], coulomb + pairs[:, 1]), None
            return self._state[0]

    def add(self, lj: Floats, coulomb: Floats) -> None:
        """Add each atom's share of energies that the force kernel does not know of."""
        with self._lock:
            own, slot = self._state
            self._state = (own[0] + lj, own[1] + coulomb), slot

    def __reduce__(self) -> tuple[Any, ...]:
        return AtomEnergies, (self.fetch(),)


class _Slot:
    """A buffer of energies, and the result that they belong to, for as long as that lives."""

    def __init__(self, rt: Runtime, atoms: int, strategy: str) -> None:
        self.channel = Channel(rt, "energies", (atoms, 2), np.float32, strategy)
        self.holder: Callable[[], AtomEnergies | None] = lambda: None
        rt.before_close.add(self)
        _slots.add(self)

    def empty(self) -> None:
        if (holder := self.holder()) is not None:
            holder.fetch()

    def __call__(self) -> None:
        """The last chance to fetch. A context that a kernel has broken must still close."""
        with suppress(Error):
            self.empty()


class EnergyBuffers:
    """Buffers that evaluations write in turn, so that a result can keep its own for a while."""

    def __init__(self, rt: Runtime, atoms: int, strategy: str) -> None:
        self._new = lambda: _Slot(rt, atoms, strategy)
        self._slot = self._new()
        self._handed_over: list[_Slot] = []  # The oldest comes first.

    def vacant(self) -> Buffer:
        """A buffer that the next evaluation may overwrite."""
        if self._slot in self._handed_over:
            self._slot = self._vacate()
        return self._slot.channel.buffer

    def hand_over(self, own: tuple[Floats, Floats]) -> AtomEnergies:
        """What was written to the vacant buffer, with each atom's self terms `own`."""
        energies = AtomEnergies(own, self._slot)
        self._slot.holder = weakref.ref(energies)
        if self._slot not in self._handed_over:
            self._handed_over.append(self._slot)
        return energies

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
