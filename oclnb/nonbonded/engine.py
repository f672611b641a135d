"""The short-range term on the device: from the workspace's positions to its forces."""

from __future__ import annotations

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from oclnb.errors import InputError
from oclnb.forces import ForceTerm, Workspace, layout
from oclnb.forces.frame import Frame, box_record
from oclnb.forces.transfers import Channel
from oclnb.nonbonded.calculation import Calculation
from oclnb.nonbonded.pairlist.lists import Buffers, PairList
from oclnb.nonbonded.pairs14 import EXCLUSION_ALARM, may_need_far_exclusions
from oclnb.nonbonded.programs import PAIRLIST, check_defines, device_defines
from oclnb.opencl import Runtime
from oclnb.opencl.programs import Kernel, Launch, Program, discover
from oclnb.opencl.programs.preprocessor.defines import literal
from oclnb.physics.arrays import Floats
from oclnb.physics.terms.short_range import self_energies

# Fewer cores work on a system so large that their force buffers would take more than this.
_SHARE_BYTES = 512_000_000
_ATOMS_PER_ROW = 64  # Of the partial sums that the host fetches.
# Lists are cut into pieces until a GPU has this many work-groups for each of its compute units.
_GROUPS_PER_UNIT, _MOST_PIECES = 24, 4
_FIXED_SUMS = ("wide_sums", "split_sums")  # common/fixed_point.clh


class Programs:
    """The builds of a calculation, each made on first use. They hold for every box."""

    def __init__(self, rt: Runtime, calculation: Calculation) -> None:
        self.rt, self.calculation = rt, calculation
        self._kernels: dict[bool, Kernel] = {}
        self._of_terms: dict[object, list[Program]] = {}
        self._alarms: dict[tuple[str, ...], bool] = {}

    def force_kernel(self, energies: bool) -> Kernel:
        if energies not in self._kernels:
            request = self.calculation.request.with_defines({"ENERGIES": int(energies)})
            name = self.calculation.kernel.replace("-", "_")
            self._kernels[energies] = request.build(self.rt).kernel(name)
        return self._kernels[energies]

    def of_term(self, term: ForceTerm) -> list[Program]:
        calculation = self.calculation
        asked = tuple(term.requests(calculation.system, calculation.settings, self.rt.device))
        if asked not in self._of_terms:
            self._of_terms[asked] = [calculation.edited(each).build(self.rt) for each in asked]
        return self._of_terms[asked]

    def build_all(self) -> list[Program]:
        forces = [self.force_kernel(energies).program for energies in (False, True)]
        terms = [program for term in self.calculation.bound_terms for program in self.of_term(term)]
        alarm = self.of_term(EXCLUSION_ALARM) if self.needs_alarm(self.calculation.terms) else []
        return [*forces, *terms, *alarm, self.totals]

    def needs_alarm(self, terms: Sequence[ForceTerm]) -> bool:
        """Whether an evaluation of `terms` must look for excluded pairs beyond the cut-off."""
        if (names := tuple(term.name for term in terms)) not in self._alarms:
            system, settings = self.calculation.system, self.calculation.settings
            self._alarms[names] = may_need_far_exclusions(system, settings, terms)
        return self._alarms[names]

    @functools.cached_property
    def totals(self) -> Program:
        """The program that has `add_up`. The pair list's includes it, which saves a build."""
        if self.calculation.kernel == "all-pairs" or "add_up" not in self.pairlist.kernel_names:
            return self.calculation.request.sibling("nonbonded/totals.cl").build(self.rt)
        return self.pairlist

    @functools.cached_property
    def pairlist(self) -> Program:
        """Built from the same edited headers and the same CLUSTER as the force kernel."""
        device, request = self.rt.device, self.calculation.request
        if (offered := discover(request).defines.get("CLUSTER")) is None:
            raise InputError(f"{request.title} must include pairlist/grid.clh for its lists")
        cluster = {"CLUSTER": request.all_defines.get("CLUSTER", offered.default)}
        check_defines(cluster, {})
        if device.kind == "cpu":
            team = {"TEAM": 1, "LANES": device_defines(device)["NATIVE_LANES"]}
        else:
            portable = literal(request.all_defines.get("PORTABLE", 0)) != "0"
            team = {"TEAM": 32, "LANES": 1} | ({} if portable else device_defines(device))
        return request.sibling(PAIRLIST, cluster | team).build(self.rt)


class Work(NamedTuple):
    """The launches of one evaluation, stage by stage. A stage may be empty."""

    place: list[Launch]  # Puts the positions into the slots of the clusters.
    prune: list[Launch]  # Shortens the list, if the atoms have moved far enough.
    parts: list[Launch]  # Compute the pairs, and may run side by side.
    collect: list[Launch]  # Takes the forces out of the slots.
    add_up: list[Launch]  # Adds up any energies.


class Totals(NamedTuple):
    """What nonbonded/totals.cl gives, with the self terms. Energies are in kJ/mol."""

    lj: float
    coulomb: float
    virial: Floats
    potential: float  # The most Coulomb energy of any atom's pairs, over its scaled charge.


class Engine(ABC):
    """One force kernel, bound to one box. It is the `BoundTerm` that writes the forces first."""

    def __init__(self, atoms: Workspace, programs: Programs, frame: Frame) -> None:
        self.programs = programs
        self.space = atoms.extended(box=box_record(frame.box), virials=None, slot_energies=None)
        self.space["pieces"] = 1
        self.space.allocate("status", 1, layout.STATUS.itemsize)
        self._work: dict[bool, Work] = {}
        calculation = programs.calculation
        self.self_energies = self_energies(calculation.system, calculation.settings)
        self._self_totals = [float(each.sum()) for each in self.self_energies]

    @abstractmethod
    def search(self, untraced: cl.CommandQueue | None = None) -> None:
        """Make ready for the positions that are now on the device.

        Args:
            untraced: a queue to do that on, outside the trace.
        """

    def search_launches(self) -> list[Launch]:
        """`search` with no wait. It has failed if the status then says that the list expired."""
        return []

    @abstractmethod
    def _bind(self, energies: bool) -> Work: ...

    def set_box(self, box: Floats) -> None:
        """Take another box, in nm, that is not far from the first. A search must follow."""
        self.space["box"] = box_record(box)

    def work(self, energies: bool) -> Work:
        if energies not in self._work:
            self._work[energies] = self._bind(energies)
        return self._work[energies]

    def launches(self, energies: bool) -> list[Launch]:
        return [launch for stage in self.work(energies) for launch in stage]

    def totals(self) -> Totals:
        """Of the last evaluation with energies. The device's partial sums are added in float64."""
        rows = self._totals.receive(np.float64)  # Each is a layout.TOTALS.
        lj, lj_lost, coulomb, coulomb_lost, *virial, _ = np.einsum("ij->j", rows).tolist()
        sums = lj + lj_lost, coulomb + coulomb_lost, *virial
        return self.totals_from(sums, potential=float(rows[:, -1].max()))

    def totals_from(self, sums: Sequence[float], potential: float = 0.0) -> Totals:
        """From the sums of the pairs' two energies, and of the virial's six numbers."""
        lj, coulomb, *virial = sums
        own_lj, own_coulomb = self._self_totals
        return Totals(own_lj + lj, own_coulomb + coulomb, layout.virial_matrix(*virial), potential)

    def energies(self) -> dict[str, float]:
        totals = self.totals()
        return {"LJ (SR)": totals.lj, "Coulomb (SR)": totals.coulomb}

    def virial(self) -> Floats:
        return self.totals().virial

    @functools.cached_property
    def add_up(self) -> Launch:
        """The last launch of an evaluation with energies."""
        rows, totals = self._totals.shape[0], self._totals.buffer
        kernel = self.programs.totals.kernel("add_up")
        return self.space.over_items(kernel, rows, rows=rows, totals=totals)

    @functools.cached_property
    def _totals(self) -> Channel:
        shape = -(-self.space["atoms"] // _ATOMS_PER_ROW), layout.TOTALS.itemsize // 4
        transfer = self.programs.calculation.transfer
        return Channel(self.space.rt, "totals", shape, np.float32, transfer)


class AllPairs(Engine):
    def search(self, untraced: cl.CommandQueue | None = None) -> None:
        """Every atom meets every other, wherever they are."""

    def _bind(self, energies: bool) -> Work:
        space = self.space
        if energies:
            space.allocate("virials", space["atoms"], 24)
        kernel = self.programs.force_kernel(energies)
        pairs = space.over_items(kernel, space["atoms"])
        return Work([], [], [pairs], [], [self.add_up] if energies else [])


class Clusters(Engine):
    """Either cluster kernel. On a CPU each core has a share; a GPU adds into a single one."""

    def __init__(
        self, atoms: Workspace, programs: Programs, frame: Frame, buffers: Buffers
    ) -> None:
        super().__init__(atoms, programs, frame)
        space, split = self.space, programs.calculation.split
        self.list = PairList(space, programs.pairlist, frame, buffers, split=split)
        self.parts = 2 if split else 1
        self._shared = programs.calculation.kernel == "cpu-clusters"
        slots = space["stride"] = self.list.grid.slots
        affordable = max(_SHARE_BYTES // (32 * slots * self.parts), 2)
        space["shares_per_part"] = min(space.rt.device.cl.max_compute_units, affordable)
        space["share_count"] = space["shares_per_part"] * self.parts if self._shared else 1
        space.allocate("shares", space["share_count"], layout.SHARE.itemsize)
        space.allocate("slot_forces", space["share_count"] * slots, 16)
        for name in (*_FIXED_SUMS, "no_sums"):
            space[name] = None

    def search(self, untraced: cl.CommandQueue | None = None) -> None:
        self.list.search(untraced)
        if self._shared:
            self._deal.enqueue(untraced) if untraced else self._deal()

    def search_launches(self) -> list[Launch]:
        return [*self.list.search_launches, *([self._deal] if self._shared else [])]

    def set_box(self, box: Floats) -> None:
        super().set_box(box)
        self.list.set_box(box)

    def clear(self) -> None:
        """Forget the sums of an evaluation that was cut short."""
        for name in ("slot_forces", "slot_energies", *_FIXED_SUMS):
            if self.space[name] is not None:
                self.space[name].fill(np.uint32(0))

    @property
    def fixed_point(self) -> bool:
        """Whether a force kernel that is bound leaves sums that only `collect` can read."""
        return any(self.space[name] is not None for name in _FIXED_SUMS)

    def collector(self, first: int, end: int, **own: str | None) -> Launch:
        """A launch that adds up the forces of some slots, and writes them atom by atom."""
        kernel = self.programs.pairlist.kernel("collect")
        return self.space.over_items(kernel, end - first, first_slot=first, end_slot=end, **own)

    @functools.cached_property
    def _deal(self) -> Launch:
        return self.space.over_groups(self.programs.pairlist.kernel("deal_shares"), self.parts, 1)

    def _allocate_fixed_sums(self, kernel: Kernel) -> None:
        """A force kernel asks for a kind of fixed-point sums by having a parameter of its name."""
        collected = {each.name for each in self.programs.pairlist.kernel("collect").parameters}
        for name in (each.name for each in kernel.parameters if each.name in _FIXED_SUMS):
            if name not in collected:  # An edited slots.cl reads only floats, so nothing may fit.
                self.space["steps_per_unit"] = np.inf
            elif self.space[name] is None:
                self.space.allocate(name, 5 * self.space["stride"], 8)

    def _bind(self, energies: bool) -> Work:
        space, grid = self.space, self.list.grid
        kernel = self.programs.force_kernel(energies)
        if any(each.name == "pieces" for each in kernel.parameters):  # An edit may have dropped it.
            wanted = _GROUPS_PER_UNIT * space.rt.device.cl.max_compute_units
            doublings = max(round(math.log2(wanted / grid.max_clusters)), 0)
            space["pieces"] = min(2**doublings, _MOST_PIECES)
        pieces = grid.max_clusters * space["pieces"]
        if energies:
            space.allocate("slot_energies", space["share_count"] * grid.slots, 16)
            space.allocate("virials", pieces, 24)
        self._allocate_fixed_sums(kernel)
        groups = space["shares_per_part"] if self._shared else pieces
        parts = [
            space.over_groups(kernel, groups, part=part, **self.list.for_kernel)
            for part in range(self.parts)
        ]
        collect = self.collector(0, grid.spare_slot, energies="energies" if energies else None)
        add_up = [self.add_up] if energies else []
        return Work([self.list.place], self.list.prune, parts, [collect], add_up)
