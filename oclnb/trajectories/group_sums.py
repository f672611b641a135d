"""Short-range energies between groups, summed on the device (kernels/nonbonded/group_sums.cl)."""

from __future__ import annotations

import numpy as np

from oclnb.nonbonded.calculation import Calculation
from oclnb.nonbonded.engine import Clusters
from oclnb.opencl import BuildRequest, Program
from oclnb.physics import Settings, System
from oclnb.physics.arrays import Floats, Ints
from oclnb.physics.terms.short_range import self_energies

_MOST_BYTES = 256_000_000  # For all copies of a table. Fewer cores work on a very large one.
_GPU_COPIES, _GPU_BYTES = 64, 4_000_000  # Only in a small table do a GPU's atomics crowd.
_CACHE_LINE = 16  # In counts. Two cores must not write to one line.


class Cells:
    """A triangular table with a cell for every two groups, and which group each atom is in."""

    def __init__(self, names: tuple[str, ...], index: Ints) -> None:
        self.names, self.index = names, index
        self.count = len(names) * (len(names) + 1) // 2

    @staticmethod
    def place(first: Ints, second: Ints) -> Ints:
        """The cell of each two groups, given by their numbers."""
        high = np.maximum(first, second)
        return high * (high + 1) // 2 + np.minimum(first, second)

    def add_up(self, atoms: Ints, energies: Floats) -> Floats:
        """(2, cells), from pairs of `atoms` (M, 2) and two kinds of `energies` (2, M)."""
        places = self.place(*self.index[atoms.T])
        return np.array([np.bincount(places, each, self.count) for each in energies], float)

    def square(self, cells: Floats) -> Floats:
        """(..., G, G) and symmetric, from (..., cells)."""
        return cells[..., self.place(*np.indices((len(self.names),) * 2))]


def sums_request(calculation: Calculation) -> BuildRequest:
    """With the physics of the calculation's force kernel."""
    defines = {**calculation.request.all_defines, "ENERGIES": 1}
    wide = calculation.kernel == "cpu-clusters"
    defines["LANES"] = defines.get("LANES", defines.get("NATIVE_LANES", 8)) if wide else 1
    return calculation.request.sibling("nonbonded/group_sums.cl", defines)


class GroupSums:
    """The sums for one table, bound to one pair list."""

    def __init__(
        self, engine: Clusters, program: Program, cells: Cells, system: System, settings: Settings
    ) -> None:
        self._space = space = engine.space.extended()
        self._engine = engine
        each_with_itself = np.repeat(np.arange(system.n_atoms), 2).reshape(-1, 2)
        self._own = cells.add_up(each_with_itself, np.array(self_energies(system, settings)))

        length = (2 * cells.count // _CACHE_LINE + 2) * _CACHE_LINE
        if program.defines["LANES"] == 1:
            copies = max(min(_GPU_COPIES, _GPU_BYTES // (8 * length)), 1)
            work_groups = engine.list.grid.max_clusters
        else:
            cores = space.rt.device.cl.max_compute_units
            copies = work_groups = max(min(cores, _MOST_BYTES // (8 * length)), 1)
        space["copies"], space["copy_length"], space["sum_count"] = copies, length, 2 * cells.count
        space.put("atom_groups", cells.index.astype(np.uint32))
        space.allocate("slot_groups", space["stride"])
        space.allocate("group_counts", copies * length, 8)
        space.allocate("large_energies", 2 * cells.count)
        space.allocate("group_energies", 2 * cells.count)
        self._launches = [
            space.over_items(program.kernel("label_slots"), space["stride"]),
            space.over_groups(program.kernel("group_sums"), work_groups, **engine.list.for_kernel),
            space.over_items(program.kernel("collect_sums"), 2 * cells.count),
        ]

    def launch(self) -> None:
        """Start on the engine's latest list. Its box, and its pool if that grew, may be new."""
        for name in ("box", "pool"):
            if self._space[name] is not self._engine.space[name]:
                self._space[name] = self._engine.space[name]
        for launch in self._launches:
            launch.enqueue()

    def read(self) -> Floats:
        """(2, cells) in kJ/mol: LJ and Coulomb, with each atom's self terms in its own group."""
        return self._own + self._space["group_energies"].read(np.float32).reshape(-1, 2).T
