"""One evaluation as local and non-local work on two queues, as a GROMACS rank does it.

The top layers of the box play the halo that a neighbouring rank would send. Lists of the local
part never reach it, so the halo's positions can come in, and its forces go out, while the local
kernel runs:

    main        write local   marker A   local kernel ........................   wait B   read local
    non-local   write halo    wait A     non-local kernel   marker B   read halo
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyopencl as cl

from oclnb.forces import layout
from oclnb.forces.frame import Fixed
from oclnb.forces.transfers import staging_array
from oclnb.nonbonded.engine import Clusters
from oclnb.opencl import Launch, Operation, Runtime

NON_LOCAL_QUEUE = "non-local"


def hand_over(rt: Runtime, queue: cl.CommandQueue, name: str) -> Operation:
    """A marker that another queue may wait for. Without the flush it could wait for ever."""
    marker = rt.trace.marker(queue, name=name)
    rt.trace.flush(queue)
    return marker


class _Domain(NamedTuple):
    queue: cl.CommandQueue
    slots: slice


class SplitEvaluation:
    """Holds until the next search. Data travels in slot order, so that each domain is one block."""

    def __init__(self, engine: Clusters) -> None:
        self._engine, self._rt = engine, engine.space.rt
        space, grid = engine.space, engine.list.grid
        with self._rt.trace.paused():
            self._slot_of = space["atom_slot"].read(np.uint32)
            halo, end = space["column_start"].read(np.uint32)[[grid.first_halo_column, -1]].tolist()
            self._slots = staging_array(self._rt, (grid.slots, 4), np.uint32)
            space["slots"].download(self._slots)
        self._forces = staging_array(self._rt, (grid.slots, 3), np.float32)
        self._local = _Domain(self._rt.queue, slice(0, halo))
        self._halo = _Domain(self._rt.new_queue(NON_LOCAL_QUEUE), slice(halo, end))
        if "slot_order" not in space:
            space.put("slot_order", 2 * np.arange(grid.slots, dtype=np.uint32))
            space.allocate("sorted_forces", grid.slots, 12)
            space.allocate("sorted_energies", grid.slots, 8)
        self._collectors: dict[tuple[bool, bool], Launch] = {}

    def run(self, fixed: Fixed, energies: bool) -> np.ndarray:
        """The forces, in input order."""
        rt, local, halo = self._rt, self._local, self._halo
        kernels = self._engine.work(energies).parts
        self._slots[self._slot_of, :3] = fixed
        self._write(local)
        arrived = hand_over(rt, local.queue, "local positions are in")
        kernels[layout.LOCAL](local.queue)
        rt.trace.flush(local.queue)

        self._write(halo)
        kernels[layout.NON_LOCAL](halo.queue, wait_for=arrived)
        finished = hand_over(rt, halo.queue, "non-local forces are done")
        reads = [self._read(halo, energies, None), self._read(local, energies, finished)]
        for read in filter(None, reads):
            read.wait()
        if energies:
            self._add_up()
        return self._forces[self._slot_of]

    def _add_up(self) -> None:
        """Leave the energies where an evaluation in one part does, in input order."""
        space = self._engine.space
        by_slot = space["sorted_energies"].read(np.float32).reshape(-1, 2)
        space["energies"].upload(by_slot[self._slot_of])
        self._engine.add_up()

    def _write(self, domain: _Domain) -> None:
        if (block := self._slots[domain.slots]).size:
            self._engine.space["slots"].upload(
                block, offset=16 * domain.slots.start, blocking=False, queue=domain.queue
            )

    def _read(self, domain: _Domain, energies: bool, after: Operation | None) -> Operation | None:
        if not (block := self._forces[domain.slots]).size:
            return None
        key = domain is self._halo, energies
        if key not in self._collectors:
            self._collectors[key] = self._engine.collector(
                domain.slots.start,
                domain.slots.stop,
                tags="slot_order",
                forces="sorted_forces",
                energies="sorted_energies" if energies else None,
            )
        self._collectors[key](domain.queue, wait_for=after)
        read = self._engine.space["sorted_forces"].download(
            block, offset=12 * domain.slots.start, blocking=False, queue=domain.queue
        )
        self._rt.trace.flush(domain.queue)
        return read
