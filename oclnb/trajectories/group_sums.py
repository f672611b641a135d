"""Short-range energies between groups, summed on the device (kernels/nonbonded/group_sums.cl)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from oclnb.nonbonded.calculation import Calculation
from oclnb.nonbonded.engine import Clusters
from oclnb.opencl import BuildRequest, Program
from oclnb.physics.arrays import Floats
from oclnb.physics.terms.groups import Cells
from oclnb.physics.terms.short_range import self_energies
from oclnb.trajectories.gauges import SHORT_RANGE, Frames, RowPart

_MOST_BYTES = 256_000_000  # For all copies of a table. Fewer cores work on a very large one.
_GPU_COPIES, _GPU_BYTES = 64, 4_000_000  # Only in a small table do a GPU's atomics crowd.
_CACHE_LINE = 16  # In counts. Two cores must not write to one line.


def sums_request(calculation: Calculation) -> BuildRequest:
    """With the physics of the calculation's force kernel."""
    defines = {**calculation.request.all_defines, "ENERGIES": 1}
    wide = calculation.kernel == "cpu-clusters"
    defines["LANES"] = defines.get("LANES", defines.get("NATIVE_LANES", 8)) if wide else 1
    return calculation.request.sibling("nonbonded/group_sums.cl", defines)


class GroupSums:
    """The `Gauge` of one table, bound to one pair list. The first table also `gives_rows`."""

    def __init__(
        self, engine: Clusters, program: Program, cells: Cells, *, gives_rows: bool
    ) -> None:
        self._space = space = engine.space.part()  # It follows the box, and the pool as that grows.
        self._cells, self._gives_rows = cells, gives_rows
        system, settings = engine.programs.calculation.system, engine.programs.calculation.settings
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
        space["first_only"] = int(cells.first_only)
        space.put("atom_groups", cells.index.astype(np.uint32))
        space.allocate("slot_groups", space["stride"])
        space.allocate("group_counts", copies * length, 8)
        space.allocate("large_energies", 2 * cells.count)
        self.buffers = [space.allocate("group_energies", 2 * cells.count)]
        self.launches = [
            space.over_items(program.kernel("label_slots"), space["stride"]),
            space.over_groups(program.kernel("group_sums"), work_groups, **engine.list.for_kernel),
            space.over_items(program.kernel("collect_sums"), 2 * cells.count),
        ]

    def parts(self, contents: Sequence[Floats], frames: Frames) -> Iterator[RowPart]:
        """Each atom's self terms count within its own group."""
        for column, row in enumerate(SHORT_RANGE):
            energies = self._own[column] + contents[0][:, column::2]
            yield RowPart(row, self._cells, energies)
            if self._gives_rows:
                yield RowPart(row, None, energies.sum(axis=1))
