"""The device's work for one evaluation: from the workspace's positions to its forces."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from oclnb.forces import layout
from oclnb.forces.frame import Frame, box_record
from oclnb.forces.workspace import Workspace
from oclnb.nonbonded import constants, parameters
from oclnb.nonbonded.flavours import Flavour
from oclnb.nonbonded.pairlist.lists import Buffers, PairList
from oclnb.nonbonded.programs import Programs
from oclnb.opencl import Runtime
from oclnb.opencl.programs import Launch
from oclnb.physics import Settings, System
from oclnb.physics.arrays import Floats

# Fewer cores work on a system so large that their force buffers would take more than this.
_SHARE_BYTES = 512_000_000


class Work(NamedTuple):
    """The launches of one evaluation. Its parts may run side by side."""

    before: list[Launch]
    parts: list[Launch]
    after: list[Launch]

    @property
    def in_order(self) -> list[Launch]:
        return [*self.before, *self.parts, *self.after]


def physics_defines(system: System, settings: Settings, flavour: Flavour) -> dict[str, str | int]:
    return {**flavour.defines(system), "FIT_DEGREE": constants.fit_degree(settings)}


def load_atoms(rt: Runtime, system: System, settings: Settings, flavour: Flavour) -> Workspace:
    """A workspace with everything that does not depend on the positions."""
    table = parameters.lj_table(system, settings)
    k = constants.constants(settings, len(table))
    space = Workspace(rt, atoms=system.n_atoms, k=k, ewald_table=None)
    space.put("charges", parameters.scaled_charges(system, settings))
    space.put("atom_lj", parameters.atom_lj(system, flavour.rule(system)))
    space.put("atom_tags", parameters.atom_tags(system, table))
    space.put("lj_table", table)
    if flavour.forms[0].function == "ewald_tabulated":
        space.put("ewald_table", constants.ewald_table(settings))
    start, partners = parameters.exclusion_lists(system)
    space.put("exclusion_start", start)
    space.put("partners", partners)
    space.allocate("energies", system.n_atoms, 8)
    return space


class Engine(ABC):
    """One force kernel, bound to one box."""

    def __init__(self, atoms: Workspace, programs: Programs, frame: Frame) -> None:
        self.programs, self._box, self._reach = programs, frame.box, frame.reach
        self.space = atoms.extended(box=box_record(frame.box), virials=None, slot_energies=None)
        self.space.allocate("status", 1, layout.STATUS.itemsize)
        self._work: dict[bool, Work] = {}
        self._virial_rows = 0

    @abstractmethod
    def search(self, *, traced: bool = True) -> None:
        """Make ready for the positions that are now on the device."""

    @abstractmethod
    def _bind(self, energies: bool) -> Work: ...

    def fits(self, frame: Frame) -> bool:
        return frame.reach == self._reach and np.array_equal(frame.box, self._box)

    def work(self, energies: bool) -> Work:
        if energies not in self._work:
            self._work[energies] = self._bind(energies)
        return self._work[energies]

    def virial(self) -> Floats:
        """Of the last evaluation with energies. The device's partial sums are added in float64."""
        rows = self.space["virials"].read(np.float32, (max(self._virial_rows, 1), 6))
        xx, yy, zz, xy, yz, zx = rows.sum(axis=0, dtype=np.float64)
        return np.array([[xx, xy, zx], [xy, yy, yz], [zx, yz, zz]])


class AllPairs(Engine):
    def search(self, *, traced: bool = True) -> None:
        self._virial_rows = self.space["atoms"]

    def _bind(self, energies: bool) -> Work:
        space = self.space
        if energies:
            space.allocate("virials", space["atoms"], 24)
        kernel = self.programs.force_kernel(energies)
        return Work([], [space.over_items(kernel, space["atoms"])], [])


class Clusters(Engine):
    """Either cluster kernel. On a CPU each core has a share; a GPU adds into a single one."""

    def __init__(
        self,
        atoms: Workspace,
        programs: Programs,
        frame: Frame,
        buffers: Buffers,
        *,
        split: bool,
    ) -> None:
        super().__init__(atoms, programs, frame)
        space = self.space
        self.list = PairList(space, programs.pairlist, frame, buffers, split=split)
        self.parts = 2 if split else 1
        self._shared = programs.kernel == "cpu-clusters"
        slots = space["stride"] = self.list.grid.slots
        affordable = max(_SHARE_BYTES // (32 * slots * self.parts), 2)
        space["shares_per_part"] = min(space.rt.device.cl.max_compute_units, affordable)
        space["share_count"] = space["shares_per_part"] * self.parts if self._shared else 1
        space.allocate("shares", space["share_count"], layout.SHARE.itemsize)
        space.allocate("slot_forces", space["share_count"] * slots, 16)

    def search(self, *, traced: bool = True) -> None:
        self._virial_rows = self.list.search(traced=traced)
        if self._shared:
            self._deal() if traced else self._deal.enqueue()

    def clear(self) -> None:
        """Forget the sums of an evaluation that was cut short."""
        for buffer in filter(None, (self.space["slot_forces"], self.space["slot_energies"])):
            buffer.fill(np.uint32(0))

    def collector(self, first: int, end: int, **own: str | None) -> Launch:
        """A launch that adds up the forces of some slots, and writes them atom by atom."""
        kernel = self.programs.pairlist.kernel("collect")
        return self.space.over_items(kernel, end - first, first_slot=first, end_slot=end, **own)

    @functools.cached_property
    def _deal(self) -> Launch:
        return self.space.over_groups(self.programs.pairlist.kernel("deal_shares"), self.parts, 1)

    def _bind(self, energies: bool) -> Work:
        space, grid = self.space, self.list.grid
        kernel = self.programs.force_kernel(energies)
        if energies:
            space.allocate("slot_energies", space["share_count"] * grid.slots, 16)
            space.allocate("virials", grid.max_clusters, 24)
        groups = space["shares_per_part"] if self._shared else grid.max_clusters
        parts = [
            space.over_groups(kernel, groups, part=part, **self.list.for_kernel)
            for part in range(self.parts)
        ]
        collect = self.collector(0, grid.spare_slot, energies="energies" if energies else None)
        return Work(self.list.refresh, parts, [collect])


def make_engine(
    atoms: Workspace, programs: Programs, frame: Frame, *, split: bool = False
) -> Engine:
    """An engine for positions that stay as they are: its list has no buffer."""
    if programs.kernel == "all-pairs":
        return AllPairs(atoms, programs, frame)
    return Clusters(atoms, programs, frame, Buffers(), split=split)
