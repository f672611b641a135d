"""The way of a caller's positions to the kernels, in as few passes over them as possible."""

from __future__ import annotations

import functools
import weakref

import numpy as np
from numpy.typing import ArrayLike
from pyopencl import cltypes

from oclnb.forces.copying import copy_into
from oclnb.forces.frame import Frame, steps_per_nm, to_fixed
from oclnb.forces.transfers import Channel, staging_array
from oclnb.forces.workspace import Workspace
from oclnb.opencl import Device, Launch, Operation, Runtime
from oclnb.physics import System
from oclnb.physics.arrays import Floats, read_only, real_numbers

# The latest positions, the next ones, and those that another thread computed last.
_PINNED_ARRAYS = 3


class PositionFeed:
    """Converts positions to fractions of the box on the host, and sends them by a strategy.

    Attributes:
        buffer: the fractions on the device.
    """

    _NEEDS_OWN_COPY = False  # Even of a system's own positions.

    def __init__(self, rt: Runtime, atoms: int, strategy: str) -> None:
        self._channel = Channel(rt, "positions", (atoms, 3), np.uint32, strategy)
        self.buffer = self._channel.buffer

    def moved(self, system: System, positions: ArrayLike | None, box: ArrayLike | None) -> System:
        """`system` with a copy of any new positions, and with any new box.

        Converting them shows whether they are finite, so that is left to `send` and `check`.
        """
        given = system.positions if positions is None else positions
        if positions is None and box is None and not self._NEEDS_OWN_COPY:
            return system
        if len(system.virtual_sites):
            return system.with_positions(given, box=box)
        kept = self._memory()
        copy_into(kept, real_numbers("positions", given, kept.shape))
        return system.holding_positions(read_only(kept), box)

    def send(self, frame: Frame) -> None:
        """Put the fractions of `frame` into `buffer`, ahead of the main queue's next command."""
        with self._channel.sending() as target:
            frame.convert(target)

    def check(self, frame: Frame) -> None:
        """After `send`, refuse positions that have no fractions, if that has not happened yet."""

    def _memory(self) -> Floats:
        return np.empty(self._channel.shape)


class ConvertingFeed(PositionFeed):
    """Leaves converting and checking to a card, where NumPy would need several passes.

    The one copy that must be made of the caller's array goes to pinned memory, from where the card
    fetches it. That memory is used again once no `System` refers to it.
    """

    _NEEDS_OWN_COPY = True

    def __init__(self, rt: Runtime, atoms: int) -> None:
        super().__init__(rt, atoms, "copy")
        self._space = Workspace(rt, atoms=atoms, positions=self.buffer)
        self._lent: list[tuple[Floats, weakref.ref[Floats]]] = []
        self._upload: Operation | None = None
        self._converts_for: tuple[bytes, int] | None = None

    def send(self, frame: Frame) -> None:
        if not any(lent() is frame.positions for _, lent in self._lent):
            super().send(frame)
            return
        if (key := (frame.box.tobytes(), frame.shift)) != self._converts_for:
            self._converts_for = key
            self._space["shift"] = frame.shift
            for axis, steps in zip("xyz", steps_per_nm(frame.box), strict=True):
                self._space[f"per_{axis}"] = cltypes.make_double3(*steps)  # type: ignore[attr-defined]
        convert = self._convert
        self._upload = self._space["coordinates"].upload(frame.positions, blocking=False)
        convert()

    def check(self, frame: Frame) -> None:
        if self._upload is None:
            return
        failed = np.zeros(1, np.uint32)
        with self._space.rt.trace.paused():
            self._space["failed"].download(failed)
        if failed[0]:
            to_fixed(frame.positions, frame.box)  # Raises, and names the atom.

    @functools.cached_property
    def _convert(self) -> Launch:
        space = self._space
        space.allocate("coordinates", space["atoms"], 24, clear=False)
        space.allocate("failed", 1)
        program = space.rt.build("pairlist/fractions.cl")
        return space.over_items(program.kernel("to_fractions"), space["atoms"])

    def _memory(self) -> Floats:
        """Pinned memory that nothing else refers to, if there is any."""
        if self._upload is not None:
            self._upload.wait()  # Until then it refers to its array.
        free = next((n for n, (_, lent) in enumerate(self._lent) if lent() is None), None)
        if free is not None:
            memory, _ = self._lent.pop(free)
        elif len(self._lent) < _PINNED_ARRAYS:
            memory = staging_array(self._space.rt, (self._space["atoms"], 3), np.float64)
        else:
            return super()._memory()
        # Views of an array made from a memoryview keep that array alive, not the memory's owner.
        array = np.asarray(memory.data)
        self._lent.append((memory, weakref.ref(array)))
        return array


def converts_on(device: Device) -> bool:
    """Where memory is shared, doubles would only be more bytes to copy."""
    return not (device.unified_memory or device.dry_run) and "cl_khr_fp64" in device.extensions


def position_feed(rt: Runtime, atoms: int, strategy: str, *, split: bool) -> PositionFeed:
    """The other strategies, and split work, are there to show how the fractions travel."""
    if strategy == "copy" and not split and converts_on(rt.device):
        return ConvertingFeed(rt, atoms)
    return PositionFeed(rt, atoms, strategy)
