"""The pair list, which is sorted, searched and pruned on the device (kernels/pairlist)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from oclnb.errors import InputError, UnsupportedError
from oclnb.forces import layout
from oclnb.forces.frame import Frame, fractions_per_nm
from oclnb.forces.workspace import Entries, Workspace, group_size
from oclnb.nonbonded.pairlist.grid import Grid, layers_reached
from oclnb.nonbonded.programs import groups_that_can_meet
from oclnb.opencl import Device, Launch, Program
from oclnb.physics.arrays import Floats, floats

MAX_ENTRIES = 2**31
# Added to a list's radius, so that rounding in the search cannot lose a pair at the cut-off.
_ROUNDING = 2e-5
# Outer and inner, in nm: among the fastest for water at 2 fs on a Zen 5 and on an H100.
_CPU_BUFFERS, _GPU_BUFFERS = (0.3, 0.08), (0.4, 0.12)
# For this few atoms a GPU computes the pairs in the buffer sooner than the host launches a pruning.
_FEW_ATOMS, _UNPRUNED_BUFFER = 5_000, 0.5


@dataclass(frozen=True)
class Buffers:
    """How far lists reach past the cut-off, in nm: the searched one, and the pruned one."""

    outer: float = 0.0
    inner: float = 0.0

    @classmethod
    def of(cls, device: Device, atoms: int, outer: float | None, inner: float | None) -> Buffers:
        """From what a user gives. The inner buffer is cut down to the outer one."""
        usual = _CPU_BUFFERS if device.kind == "cpu" else _GPU_BUFFERS
        if device.kind != "cpu" and atoms <= _FEW_ATOMS:
            usual = _UNPRUNED_BUFFER, 1.0
        outer, inner = usual[0] if outer is None else outer, usual[1] if inner is None else inner
        widths = floats("buffer", (outer, inner), (2,))
        if not (widths >= 0.001).all() or widths[0] > 1:
            raise InputError(f"list buffers must be from 0.001 to 1 nm, not {outer} and {inner}")
        return cls(float(widths[0]), float(widths.min()))

    @property
    def pruned(self) -> bool:
        return self.outer > 0


@dataclass(frozen=True, eq=False, repr=False)
class ListedPairs:
    """A pair list read back from the device. Atoms are numbered as in the input; -1 is padding.

    Attributes:
        clusters: (C, atoms per cluster), the atoms of each cluster.
        partners: for each cluster, the atoms that all of its own meet.
    """

    clusters: NDArray[np.int64]
    partners: list[NDArray[np.int64]]

    @property
    def computed(self) -> int:
        """The pairs that the kernel works on, useful or not, leaving out half-empty vectors."""
        return self.clusters.shape[1] * sum(map(len, self.partners))

    def __repr__(self) -> str:
        return f"<ListedPairs: {len(self.clusters):,} clusters, {self.computed:,} pairs>"


class PairList:
    """Puts into the workspace all that a cluster kernel reads."""

    def __init__(
        self,
        space: Workspace,
        program: Program,
        frame: Frame,
        buffers: Buffers,
        *,
        split: bool,
    ) -> None:
        self.space, self.buffers = space, buffers
        self.radius = frame.reach + buffers.outer
        cluster = int(program.defines["CLUSTER"] or 0)
        self.grid = grid = Grid.for_frame(frame, self.radius, cluster, split=split)
        self.set_box(frame.box)
        self._allocate()
        self._size_pool(self._expected_blocks())
        search = space.over_groups(program.kernel("search"), grid.max_clusters)
        self._sort_and_search = [*self._sort(program), search]
        self.place, self.prune = self._place_and_prune(program, frame.reach)

    @property
    def for_kernel(self) -> dict[str, Any]:
        """The entries of the workspace that a force kernel should read as its list."""
        prefix = "pruned_" if self.buffers.pruned else ""
        return {"lists": f"{prefix}lists", "pool": f"{prefix}pool", "details": "pool"}

    def search(self, untraced: cl.CommandQueue | None = None) -> None:
        """Build the list for the workspace's positions, and wait for it."""
        while True:
            for launch in self._sort_and_search:
                launch.enqueue(untraced) if untraced else launch()
            if self.space.rt.dry_run:  # Nothing ran, so the status would be noise.
                return
            status = read_status(self.space, untraced)
            if status["pool_used"] <= self.space["pool_blocks"]:
                return
            self._size_pool(1.1 * int(status["pool_used"]))

    @property
    def search_launches(self) -> list[Launch]:
        """Those of one attempt. If the pool is too small, they leave the list marked as expired."""
        return self._sort_and_search

    def read(self) -> ListedPairs:
        space, size = self.space, self.grid.cluster
        count = read_status(space)["part_start"][layout.ALL_PARTS]
        with space.rt.trace.paused():
            lists = space[self.for_kernel["lists"]].read(layout.LIST)[:count]
            pool = space[self.for_kernel["pool"]].read(np.uint32)
            tags = space["tags"].read(np.uint32).astype(np.int64)
        atoms = np.where(tags == layout.PADDING_TAG, -1, tags // 2)
        partners = [atoms[pool[each["entries"] :][: each["end"]]] for each in lists]
        return ListedPairs(atoms[: count * size].reshape(-1, size), partners)

    def set_box(self, box: Floats) -> None:
        """Search in this box from now on. The grid divides fractions of a box, so it stays."""
        for space, name, values in self.entries_for(box[None]):
            space[name] = values[0]

    def entries_for(self, boxes: Floats) -> Entries:
        """What the search needs to know of each of `boxes` (F, 3, 3), besides the box itself."""
        space, per_nm = self.space, fractions_per_nm(boxes)
        ranges = np.zeros(len(boxes), layout.RANGE)
        ranges["radius"] = radius = self.radius * (1 + _ROUNDING) + _ROUNDING
        ranges["reach"], ranges["drift"] = radius * per_nm, self.buffers.outer / 2 * per_nm
        above = [layers_reached(box, self.radius, self.grid.layers) for box in boxes]
        is_set = "layers_above" in space and set(above) == {space["layers_above"]}
        return [(space, "range", ranges), *([] if is_set else [(space, "layers_above", above)])]

    def _allocate(self) -> None:
        space, grid = self.space, self.grid
        space["grid"] = grid.record()
        for name in ("bin_count", "bin_start"):
            space.allocate(name, grid.columns * (grid.bins + 1))
        space.allocate("column_start", grid.columns + 1)
        for name in ("arrival", "atom_slot"):
            space.allocate(name, grid.atoms)
        space.allocate("binned", grid.slots, 8)
        space.allocate("tags", grid.slots)
        for name in ("slots", "searched", "slot_lj"):
            space.allocate(name, grid.slots, 16)
        space.allocate("lists", grid.max_clusters, layout.LIST.itemsize)
        if self.buffers.pruned:
            space.allocate("pruned_lists", grid.max_clusters, layout.LIST.itemsize)
            space.allocate("pruned_at", grid.slots, 16)

    def _sort(self, program: Program) -> list[Launch]:
        space, grid, kernel = self.space, self.grid, program.kernel
        if "sort_at_once" in program.kernel_names:
            team = group_size(kernel("sort_at_once"))
            groups = max(-(-grid.atoms // team), grid.columns)
            if groups <= groups_that_can_meet(space.rt.device, team):
                space.allocate("arrivals", 1)
                return [space.over_groups(kernel("sort_at_once"), groups)]
        return [
            space.over_items(kernel("count_bins"), grid.atoms),
            space.over_groups(kernel("start_bins"), grid.columns),
            space.over_groups(kernel("start_columns"), 1),
            space.over_items(kernel("fill_bins"), grid.atoms),
            space.over_items(kernel("fill_slots"), grid.atoms),
        ]

    def _place_and_prune(self, program: Program, cutoff: float) -> tuple[Launch, list[Launch]]:
        """The launch that puts the positions into the slots, and any that prunes the list."""
        space, buffers, atoms = self.space, self.buffers, self.grid.atoms
        if not buffers.pruned:
            return space.over_items(program.kernel("place"), atoms), []
        halves = {"search": (buffers.outer / 2) ** 2, "prune": (buffers.inner / 2) ** 2}
        space["limits"] = layout.record(layout.LIMITS, **halves)
        # Enough teams to fill any device, and few enough to cost nothing when no pruning is due.
        teams = min(self.grid.max_clusters, 32 * space.rt.device.cl.max_compute_units)
        radius = (cutoff + buffers.inner) * (1 + _ROUNDING) + _ROUNDING
        place = space.over_items(program.kernel("place_and_check"), atoms)
        return place, [space.over_groups(program.kernel("prune"), teams, prune_radius=radius)]

    def _expected_blocks(self) -> float:
        """A cluster takes room for the atoms in half of a ball around it, and for some details."""
        grid = self.grid
        width = (grid.cluster / grid.density) ** (1 / 3)
        near = grid.density * 2 / 3 * math.pi * (self.radius + 1.2 * width) ** 3
        return grid.max_clusters * ((min(near, grid.atoms) + 80) / layout.LIST_BLOCK + 2)

    def _size_pool(self, blocks: float) -> None:
        entries = math.ceil(blocks) * layout.LIST_BLOCK
        if entries > MAX_ENTRIES:
            raise UnsupportedError(
                f"The pair list would have {entries:.2g} entries, and the limit is "
                f"{MAX_ENTRIES:.2g}: {self.grid.atoms:,} atoms, at {self.grid.density:,.0f} per "
                f"nm³, are too many for a list radius of {self.radius:g} nm."
            )
        self.space["pool_blocks"] = math.ceil(blocks)
        for name in ("pool", "pruned_pool")[: 1 + self.buffers.pruned]:
            self.space[name] = None  # Free the old one first.
            self.space.allocate(name, entries + layout.LIST_BLOCK, clear=False)


def read_status(space: Workspace, queue: cl.CommandQueue | None = None) -> np.void:
    """Waits for the queue. Left out of the trace, where it would only be noise."""
    status = np.zeros(1, layout.STATUS)
    with space.rt.trace.paused():
        space["status"].download(status, queue=queue)
    return status[0]
