"""Each atom's energies, which stay on the device until somebody asks for them."""

from __future__ import annotations

import os
import threading
import weakref
from contextlib import suppress
from typing import Any

import numpy as np

from oclnb.errors import Error
from oclnb.forces.transfers import Channel
from oclnb.opencl import Buffer, Runtime
from oclnb.physics.arrays import Floats

# In `result = nonbonded.compute(x)` the last result lives on until the next one is there.
_BUFFERS = 2
_on_a_device: weakref.WeakSet[AtomEnergies] = weakref.WeakSet()


class AtomEnergies:
    """Those of one evaluation. They are fetched before anything could put them out of reach: the
    reuse of their buffer, the end of the runtime, pickling, or a fork.

    Args:
        own: each atom's LJ and Coulomb self term.
        pairs: holds each atom's half of its pairs' energies. None if `own` includes them.
    """

    def __init__(self, own: tuple[Floats, Floats], pairs: Channel | None = None) -> None:
        self._state = own, pairs
        self._lock = threading.RLock()
        if pairs is not None:
            pairs.buffer.rt.before_close.add(self)
            _on_a_device.add(self)

    def fetch(self) -> tuple[Floats, Floats]:
        """Each atom's LJ and Coulomb energy, in kJ/mol."""
        with self._lock:
            (lj, coulomb), channel = self._state
            if channel is not None:
                pairs = channel.receive(np.float32)
                self._state = (lj + pairs[:, 0], coulomb + pairs[:, 1]), None
            return self._state[0]

    def __call__(self) -> None:
        """The last chance to fetch. A context that a kernel has broken must still close."""
        with suppress(Error):
            self.fetch()

    def __reduce__(self) -> tuple[Any, ...]:
        return AtomEnergies, (self.fetch(),)


class EnergyBuffers:
    """Buffers that evaluations write in turn, so that a result can keep its own for a while."""

    def __init__(self, rt: Runtime, atoms: int, strategy: str) -> None:
        self._new = lambda: Channel(rt, "energies", (atoms, 2), np.float32, strategy)
        self._channel = self._new()
        self._holders: dict[Channel, weakref.ref[AtomEnergies]] = {}  # The oldest comes first.

    def vacant(self) -> Buffer:
        """A buffer that the next evaluation may overwrite."""
        if self._channel in self._holders:
            self._channel = self._vacate()
        return self._channel.buffer

    def hand_over(self, own: tuple[Floats, Floats]) -> AtomEnergies:
        """What was written to the vacant buffer, with each atom's self terms `own`."""
        energies = AtomEnergies(own, self._channel)
        self._holders[self._channel] = weakref.ref(energies)
        return energies

    def _vacate(self) -> Channel:
        unwanted = [channel for channel, holder in self._holders.items() if holder() is None]
        if not unwanted and len(self._holders) < _BUFFERS:
            return self._new()
        channel = unwanted[-1] if unwanted else next(iter(self._holders))
        if (holder := self._holders[channel]()) is not None:
            holder.fetch()
        del self._holders[channel]
        return channel


def _fetch_all() -> None:
    for energies in list(_on_a_device):
        energies()


if hasattr(os, "register_at_fork"):  # A forked child cannot use its parent's context.
    os.register_at_fork(before=_fetch_all)
