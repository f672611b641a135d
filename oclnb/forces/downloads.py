"""The way of the kernels' forces to the caller, who gets a float64 array to keep."""

from __future__ import annotations

import functools
import os
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from oclnb.forces import positions
from oclnb.forces.term import Table
from oclnb.forces.transfers import Channel
from oclnb.forces.workspace import Workspace
from oclnb.opencl import Launch, Program, Runtime, aligned_empty
from oclnb.opencl.errors import translated
from oclnb.opencl.memory.alignment import padded_bytes
from oclnb.physics.arrays import Floats

# In `result = nonbonded.compute(x)` the last result lives on until the next one is there. Each
# holds one array for the short range, and one for each of a few terms.
_PINNED_ARRAYS = 6
_BOUND_LAUNCHES = 64
# nonbonded/widen.cl leaves this many sums for each term, each in as many parts as suit the atoms.
_COLUMNS, _ATOMS_PER_PART, _MOST_PARTS = 8, 32, 1024
_NO_TABLE = Table(None, 0, 0)
_lenders: weakref.WeakSet[PinnedArrays] = weakref.WeakSet()


class Fetched(NamedTuple):
    forces: Floats
    finite: bool

    @classmethod
    def of(cls, forces: np.ndarray) -> Fetched:
        """From float32. A pair's forces are opposite, so the largest shows any infinity."""
        return cls(forces.astype(np.float64), bool(np.isfinite(forces.max())))


class ForceDownload:
    """Fetches the forces by a strategy, and widens them on the host.

    Attributes:
        channel, buffer: the forces on the device, in float32.
        term_buffer: the one that further terms add to.
    """

    def __init__(self, rt: Runtime, atoms: int, strategy: str) -> None:
        self.channel = Channel(rt, "forces", (atoms, 3), np.float32, strategy)
        self.buffer = self.term_buffer = self.channel.buffer

    def fetch(self) -> Fetched:
        """Wait for the main queue, and give what it left in `buffer`."""
        with self.channel.received() as forces:
            return Fetched.of(forces)

    def fetch_term(self) -> Fetched:
        """The same for `term_buffer`."""
        return self.fetch()


class WideningDownload(ForceDownload):
    """Has a card widen and check the forces, and copy them straight into the caller's array.

    Args:
        terms: the most that `gather` may be given, beside the short range.
    """

    def __init__(self, rt: Runtime, atoms: int, terms: int) -> None:
        super().__init__(rt, atoms, "copy")
        self._space = space = Workspace(rt, count=3 * atoms, forces=self.buffer)
        self._width = min(-(-atoms // _ATOMS_PER_PART), _MOST_PARTS)
        length = 3 * atoms + 1 + (1 + terms) * _COLUMNS * self._width
        self.term_buffer = space.allocate("term_forces", 3 * atoms)
        space.allocate("wide_forces", length, 8)
        self._arrays = PinnedArrays(rt, length)
        self._launches: dict[tuple[object, ...], Launch] = {}

    def fetch(self) -> Fetched:
        self._widen()
        return self.fetch_gathered(0)[0]

    def fetch_term(self) -> Fetched:
        self.term_buffer.copy_to(self.buffer)
        return self.fetch()

    def gather(self, term: int, energies: bool, tables: Sequence[Table], /, **own: Any) -> None:
        """Launch `gather_results`, which explains `term`, its `tables` and its `own` arguments."""
        key = (term, energies, *tables, *own.values())
        if key not in self._launches:
            if len(self._launches) >= _BOUND_LAUNCHES:  # They would keep old buffers alive.
                self._launches.clear()
            for prefix, table in zip(
                ("", "second_"), (*tables, _NO_TABLE, _NO_TABLE), strict=False
            ):
                own |= {
                    prefix + n: v for n, v in zip(("table", "rows", "columns"), table, strict=True)
                }
            kernel, width = self._program.kernel("gather_results"), self._width if energies else 0
            items = max(self._space["count"], 2 * _COLUMNS * width)
            self._launches[key] = self._space.over_items(
                kernel, items, term=term, width=width, **own
            )
        self._launches[key]()

    def fetch_gathered(self, parts: int) -> tuple[Fetched, Floats]:
        """Waits. Gives the forces, and eight sums for each of the first `parts`."""
        wide, count = self._space["wide_forces"], self._space["count"]
        array = self._arrays.lend()[: count + 1 + parts * _COLUMNS * self._width]
        wide.download(array)
        if failed := bool(array[count]):
            wide.fill(np.uint32(0))
        sums = array[count + 1 :].reshape(parts, _COLUMNS, self._width).sum(axis=2)
        return Fetched(array[:count].reshape(-1, 3), not failed), sums

    @functools.cached_property
    def _program(self) -> Program:
        return self._space.rt.build("nonbonded/widen.cl")

    @functools.cached_property
    def _widen(self) -> Launch:
        return self._space.over_items(self._program.kernel("widen"), self._space["count"])


class PinnedArrays:
    """A few float64 arrays that a card can write directly, each lent until nothing refers to it.

    They are NumPy's own memory, which the driver pins while a buffer uses it. Memory of the
    driver's would keep the context alive, and be shared with any forked child.
    """

    def __init__(self, rt: Runtime, length: int) -> None:
        self._rt, self._length = rt, length
        self._loans: dict[cl.Buffer, weakref.ref[np.ndarray]] = {}
        _lenders.add(self)

    def lend(self) -> Floats:
        """An array that nobody else holds. It is an ordinary one if all pinned ones are in use."""
        pin = next((pin for pin, loan in self._loans.copy().items() if loan() is None), None)
        if pin is None and len(self._loans) >= _PINNED_ARRAYS:
            return np.empty(self._length)
        pin = self._pin() if pin is None else pin
        # Past a memoryview NumPy looks for no base, so every view of the array keeps it alive.
        pages: Any = pin.hostbuf
        array = np.frombuffer(memoryview(pages), np.float64, self._length)
        self._loans[pin] = weakref.ref(array)
        return array

    def forget(self) -> None:
        """After a fork, an older Linux may give us other pages than those that are pinned."""
        self._loans = {}

    def _pin(self) -> cl.Buffer:
        queue, pages = self._rt.queue, padded_bytes(aligned_empty(self._length, np.float64))
        with translated("for pinned host memory"), self._rt.trace.paused():
            pin = cl.Buffer(self._rt.context, cl.mem_flags.USE_HOST_PTR, hostbuf=pages)
            flags: Any = cl.map_flags.READ
            mapped: Any = cl.enqueue_map_buffer(queue, pin, flags, 0, pages.shape, pages.dtype)[0]
            mapped.base.release(queue).wait()
        return pin


def force_download(rt: Runtime, atoms: int, strategy: str, terms: int) -> ForceDownload:
    """The other strategies are there to show how the kernels' own floats travel."""
    if strategy == "copy" and positions.converts_on(rt.device):
        return WideningDownload(rt, atoms, terms)
    return ForceDownload(rt, atoms, strategy)


def _forget_all() -> None:
    for lender in list(_lenders):
        lender.forget()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_parent=_forget_all)
