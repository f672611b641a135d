"""The way of a caller's positions to the kernels, in as few passes over them as possible."""

from __future__ import annotations

import functools
import weakref
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from oclnb.forces.frame import WHOLE_BOX, Frame, steps_per_nm, to_fixed
from oclnb.forces.transfers import Channel
from oclnb.forces.workspace import Entries, Workspace
from oclnb.opencl import Buffer, Device, Launch, Runtime
from oclnb.physics import System
from oclnb.physics.arrays import Floats, read_only, real_numbers

_DOUBLE3 = np.dtype([(f"s{n}", "f8") for n in range(4)])  # It takes the room of four.


class KeptSystem:
    """A system for later use. The only copy of its positions may be the one on the device."""

    def __init__(self, system: System) -> None:
        self.system = system
        self.buffer: Buffer | None = None

    def fetch(self) -> System:
        if self.buffer is not None:
            given = self.system.positions
            self.system = self.system.holding_positions(self.buffer.read(given.dtype, given.shape))
            self.buffer = None
        return self.system


class Conversion(NamedTuple):
    """A launch that turns the positions in `source` into fractions, given a frame's `entries`."""

    source: Buffer
    launch: Launch
    entries: Entries


class PositionFeed:
    """Converts positions to fractions of the box on the host, and sends them by a strategy.

    Attributes:
        channel, buffer: the fractions on the device.
    """

    def __init__(self, rt: Runtime, atoms: int, strategy: str) -> None:
        self.channel = Channel(rt, "positions", (atoms, 3), np.uint32, strategy)
        self.buffer = self.channel.buffer

    def moved(self, system: System, positions: ArrayLike | None, box: ArrayLike | None) -> System:
        """`system` with any new positions and any new box, for one evaluation; see `keep`.

        Converting the positions will show whether they are finite.
        """
        if positions is None and box is None:
            return system
        given = system.positions if positions is None else positions
        if len(system.virtual_sites):
            return system.with_positions(given, box=box)
        array = self._taken(real_numbers("positions", given, system.positions.shape))
        return system.holding_positions(read_only(array), box)

    def send(self, frame: Frame) -> None:
        """Put the fractions of `frame` into `buffer`, ahead of the main queue's next command."""
        # A CPU's driver takes longer to wake its threads and then ours than to copy.
        with self.channel.sending(blocking=self.buffer.rt.device.kind != "cpu") as target:
            frame.convert(target)

    def conversion(self, boxes: Floats, shift: int) -> Conversion | None:
        """For frames of float32 positions in `boxes` (F, 3, 3). None if the host must convert."""
        return None

    def changed(self, frame: Frame, last: Frame) -> bool:
        """After `send`: whether the positions differ from the last. Refuses any that are bad."""
        return not frame.has_positions_of(last)

    def keep(self, kept: KeptSystem, frame: Frame) -> None:
        """After `send`: make `kept` independent of the array that the caller gave."""

    def _taken(self, given: np.ndarray) -> np.ndarray:
        return given.astype(np.float64, order="C")


class ConvertingFeed(PositionFeed):
    """Sends the caller's own array to a card, which converts, checks, compares and keeps it.

    On the host, each of those passes would take longer than the force kernel.
    """

    def __init__(self, rt: Runtime, atoms: int) -> None:
        super().__init__(rt, atoms, "copy")
        self._space = Workspace(rt, atoms=atoms, positions=self.buffer, atom_slot=None, slots=None)
        self._converts_for: tuple[object, ...] = ()
        self._kept: weakref.ref[KeptSystem] | None = None

    def send(self, frame: Frame) -> None:
        space, single = self._space, frame.positions.dtype == np.float32
        if self._kept and (kept := self._kept()):
            kept.fetch()
        if (key := (frame.box.tobytes(), frame.shift, single)) != self._converts_for:
            self._converts_for = key
            space["shift"], space["single"] = frame.shift, int(single)
            space["per_x"], space["per_y"], space["per_z"] = _double3s(steps_per_nm(frame.box))
        convert = self._convert
        # The driver copies while we enqueue. An evaluation waits for the queue before it ends.
        space["coordinates"].upload(np.ascontiguousarray(frame.positions), blocking=False)
        convert()

    def conversion(self, boxes: Floats, shift: int) -> Conversion:
        """Only after a first `send`."""
        space, steps = self._space, _double3s(WHOLE_BOX * np.linalg.inv(boxes))
        self._converts_for, space["shift"], space["single"] = (), shift, 1
        entries = [(space, f"per_{axis}", steps[:, n]) for n, axis in enumerate("xyz")]
        return Conversion(space["coordinates"], self._convert, entries)

    def changed(self, frame: Frame, last: Frame) -> bool:
        findings = np.zeros(2, np.uint32)
        with self._space.rt.trace.paused():
            self._space["findings"].download(findings)
            moved, failed = findings
            if moved:
                self._space["findings"].fill(np.uint32(0))
        if failed:
            to_fixed(frame.positions, frame.box)  # Raises, and names the atom.
        return bool(moved)

    def place_in(self, engine: Workspace) -> None:
        """From now on, `send` also puts the positions into any slots that `engine` has."""
        for name in ("atom_slot", "slots"):
            self._space[name] = engine[name] if name in engine else None  # noqa: SIM401

    @property
    def findings(self) -> Buffer:
        """After `send`: the flags of pairlist/fractions.cl, for a kernel to look at."""
        findings: Buffer = self._space["findings"]
        return findings

    def keep(self, kept: KeptSystem, frame: Frame) -> None:
        if frame.positions is kept.system.positions:
            kept.buffer, self._kept = self._space["coordinates"], weakref.ref(kept)
        else:  # The device got positions with the gaps cut out.
            kept.system = kept.system.with_positions(kept.system.positions)

    def _taken(self, given: np.ndarray) -> np.ndarray:
        if given.dtype in (np.float32, np.float64) and given.flags.c_contiguous:
            return given.view()
        return super()._taken(given)

    @functools.cached_property
    def _convert(self) -> Launch:
        space = self._space
        space.allocate("coordinates", space["atoms"], 24, clear=False)
        space.allocate("findings", 2)
        program = space.rt.build("pairlist/fractions.cl")
        return space.over_items(program.kernel("to_fractions"), space["atoms"])


def _double3s(rows: Floats) -> np.ndarray:
    padded = np.zeros((*rows.shape[:-1], 4))
    padded[..., :3] = rows
    return padded.view(_DOUBLE3)[..., 0]


def converts_on(device: Device) -> bool:
    """Where memory is shared, doubles would only be more bytes to copy."""
    return not (device.unified_memory or device.dry_run) and "cl_khr_fp64" in device.extensions


def position_feed(rt: Runtime, atoms: int, strategy: str, *, split: bool) -> PositionFeed:
    """The other strategies, and split work, are there to show how the fractions travel."""
    if strategy == "copy" and not split and converts_on(rt.device):
        return ConvertingFeed(rt, atoms)
    return PositionFeed(rt, atoms, strategy)
