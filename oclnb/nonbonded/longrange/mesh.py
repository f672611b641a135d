"""PME on the device: its grids, its tables of waves, and its launches (kernels/pme)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from oclnb.errors import UnsupportedError
from oclnb.forces import Workspace, layout
from oclnb.forces.term import Table
from oclnb.forces.workspace import group_size
from oclnb.nonbonded.programs import groups_that_can_meet
from oclnb.opencl import Device, Launch, Program
from oclnb.opencl.programs import discover
from oclnb.physics import System
from oclnb.physics.arrays import Floats
from oclnb.physics.terms.pme import Grid, MeshSum, spline_moduli, wave_copies, wave_numbers

MESH = np.dtype([(name, "u4") for name in ("a", "b", "c", "row", "plane")])  # pme/mesh.clh
_SUMS = 7  # pme/convolve.cl
_MOST_COUNTS = 2**30  # pme/fixed_point.clh
_BYTES_PER_POINT = 16  # A complex number, and its spare (pme/fft.clh).
# By default: PME_LINES, the work-items of a group, and the bytes of `team_sums`.
_USUAL_LINES, _USUAL_GROUP, _USUAL_TEAM_SUMS = 8, 128, 4096
# A GPU's counts have room for a heap of this many atoms on one point, on top of a density that is
# ten times that of water, in atoms per nm³, or ten times the system's own.
_HEAP, _DENSITY = 8, 1000.0
# With room for more atoms than this on a point, the counts alone would be too coarse.
_FEW_ATOMS = 32
# A CPU's work is dealt out in this many shares for each core, in case one core is held up.
_SHARES_PER_CORE = 2
# On a larger grid than this, a GPU has more work than the host, and separate launches do it sooner.
_SHORT_EDGE = 64


def fits_local_memory(grid: Grid, device: Device) -> bool:
    """Whether a GPU's usual batch of lines does."""
    needed = max(grid) * _USUAL_LINES * _BYTES_PER_POINT + _USUAL_TEAM_SUMS
    return needed < device.cl.local_mem_size


def suits_one_launch(grid: Grid, device: Device) -> bool:
    """Whether to try pme/at_once.cl."""
    return max(grid) <= _SHORT_EDGE and groups_that_can_meet(device, 1) > 0


class BoundMesh:
    """One sum on one grid. The kernels take the box from the workspace, so it may change."""

    def __init__(
        self,
        space: Workspace,
        programs: Sequence[Program],
        system: System,
        what: MeshSum,
        row: str,
        grid: Grid,
        order: int,
    ) -> None:
        self.space, self.what, self.row, self._grid = space, what, row, grid
        self._atoms, self._convolve = programs
        self.order, self._unit_uniform = order, what.uniform_energy(volume=1.0)
        self.set_box(system)
        self._lanes = int(self._convolve.defines["LANES"] or 1)
        self._on_cpu = self._lanes > 1
        self._batch = self._lanes if self._on_cpu else _define(self._convolve, "PME_LINES")
        self._cores = space.rt.device.cl.max_compute_units

        a, b, c = grid
        # A CPU reads 4, 8 or 16 points from any point of a row onwards (pme/cpu_atoms.cl).
        overhang = max(1 << (order - 1).bit_length(), 4) - 1 if self._on_cpu else 0
        stride = _round_up(a + overhang, max(self._lanes, 4))
        rows = _round_up((c // 2 + 1) * b, self._batch)
        space["mesh"] = layout.record(MESH, a=a, b=b, c=c, row=stride, plane=b * stride)
        space["beta"], space["strength"] = what.beta, what.strength
        space["dispersion"] = int(what.dispersion)
        space.put("charges", what.charges.astype(np.float32))
        space.allocate("grid", c * b * stride)
        for part in ("re", "im"):
            space.allocate(part, rows * stride)
        self.energy_buffer = space.allocate("sums", rows * _SUMS)
        space["first_batch"] = 0
        self.tables = [] if self._on_cpu else [Table(self.energy_buffer, rows, _SUMS)]
        self._allocate_counts(c * b * stride)
        self._upload_waves(order, rows)

        pairs_c = _round_up(b * stride, 2 * self._lanes) // 2
        along_b = self._transform("transform_b", (c // 2 + 1) * stride, b)
        before = [self._spread(), self._transform("to_waves", pairs_c, c), along_b]
        after = [along_b, self._transform("from_waves", pairs_c, c), self._gather()]
        self._steps = {
            energies: [*before, self._transform("solve", rows, a, sums=sums), *after]
            for energies, sums in ((False, None), (True, "sums"))
        }
        self._launches = self._at_once() or self._steps

    def set_box(self, system: System) -> None:
        """Take note of a new box, which the workspace has been given. The grid stays."""
        assert system.volume is not None
        self._volume = system.volume
        self._uniform = self._unit_uniform / system.volume

    def launches(self, energies: bool) -> list[Launch]:
        return self._launches[energies]

    def energy_launches(self) -> list[Launch]:
        """The first launches, after which `energies` holds. They leave the forces alone."""
        return self._steps[True][:4]

    def potential_launches(self) -> list[Launch]:
        """After these `energies` holds, and `grid` has the potential. The forces stay."""
        return self._steps[True][:-1]

    def wave_energies(self, contents: Floats) -> Floats:
        """Without the uniform wave, from what `energy_buffer` held in F frames, as (F, floats)."""
        sums = contents.reshape(len(contents), -1, _SUMS, self._lanes)[:, :, 0]
        return np.asarray(sums.sum(axis=(1, 2), dtype=np.float64))

    def energies(self) -> dict[str, float]:
        return self.from_sums(self._totals())[0]

    def virial(self) -> Floats:
        return self.from_sums(self._totals())[1]

    def from_sums(self, sums: Floats) -> tuple[dict[str, float], Floats]:
        """The energy and the virial, from the sums of the columns of `tables`."""
        energy, xx, yy, zz, xy, yz, zx = sums[:_SUMS].tolist()
        energy += self._uniform
        xx, yy, zz = (each - energy / 2 for each in (xx, yy, zz))
        return {self.row: energy}, layout.virial_matrix(xx, yy, zz, xy, yz, zx)

    def _totals(self) -> Floats:
        sums = self.space["sums"].read(np.float32).reshape(-1, _SUMS, self._lanes)
        return sums.sum(axis=0, dtype=np.float64).sum(axis=1)

    def _allocate_counts(self, points: int) -> None:
        """A GPU adds up the charges as whole numbers (pme/fixed_point.clh)."""
        space, charges = self.space, np.abs(self.what.charges)
        space["counts"], space["remainders"], space["charge_per_count"] = None, None, 1.0
        if self._on_cpu:
            return
        crowd = max(_DENSITY * self._volume, 10 * len(charges)) / math.prod(self._grid)
        room = min(_HEAP + crowd, len(charges))
        space["charge_per_count"] = room * (charges.max() or 1.0) / _MOST_COUNTS
        space["counts_per_charge"] = 1 / space["charge_per_count"]
        space.allocate("counts", points)
        if room > _FEW_ATOMS:
            space.allocate("remainders", points)

    def _upload_waves(self, order: int, rows: int) -> None:
        """The tables that `solve` describes, and each axis's roots of unity."""
        space, grid = self.space, self._grid
        for axis, points in zip("abc", grid, strict=True):
            roots = np.exp(-2j * np.pi * np.arange(points) / points)
            space.put(f"roots_{axis}", roots.astype(np.complex64))
        ma, mb, mc = wave_numbers(grid)
        sharp_a, sharp_b, sharp_c = (1 / spline_moduli(points, order) for points in grid)
        space.put("waves_a", np.column_stack([ma, sharp_a]).astype(np.float32))
        columns = mb, mc[:, None], sharp_c[: len(mc), None] * sharp_b, wave_copies(grid[2])[:, None]
        table = np.stack(np.broadcast_arrays(*columns), axis=-1).reshape(-1, 4)
        space.put("waves_bc", np.pad(table, ((0, rows - len(table)), (0, 0))).astype(np.float32))

    def _at_once(self) -> dict[bool, list[Launch]] | None:
        """The steps as one launch, unless the device or the defines rule that out."""
        if "pme_at_once" not in self._convolve.kernel_names:
            return None
        kernel, space = self._convolve.kernel("pme_at_once"), self.space
        size = group_size(kernel)
        if (self._batch, size) != (_USUAL_LINES, _USUAL_GROUP):  # Others might not all fit at once.
            return None
        wanted = max(launch.global_size[0] // size for launch in self._steps[True])
        groups = min(wanted, groups_that_can_meet(space.rt.device, size))
        space.allocate("arrivals", 1)
        scratch = cl.LocalMemory(self._batch * max(self._grid) * _BYTES_PER_POINT)
        return {
            energies: [space.over_groups(kernel, groups, scratch=scratch, sums=sums)]
            for energies, sums in ((False, None), (True, "sums"))
        }

    def _spread(self) -> Launch:
        # Every slab costs a look at all atoms, so there is only one for each core.
        return self._over_atoms("spread", min(self._cores, self._grid[1]))

    def _gather(self) -> Launch:
        return self._over_atoms("gather_forces", _SHARES_PER_CORE * self._cores)

    def _over_atoms(self, name: str, cpu_shares: int) -> Launch:
        kernel, space = self._atoms.kernel(name), self.space
        if self._on_cpu:
            return space.over_groups(kernel, cpu_shares)
        return space.over_groups(kernel, -(-space["atoms"] // _define(self._atoms, "PME_ATOMS")))

    def _transform(self, name: str, lines: int, length: int, **own: Any) -> Launch:
        kernel, space = self._convolve.kernel(name), self.space
        groups, nbytes = -(-lines // self._batch), self._batch * length * _BYTES_PER_POINT
        if not self._on_cpu and _define(self._convolve, "PME_LOCAL"):
            self._check_local_memory(nbytes + 4 * _SUMS * group_size(kernel), length)
            return space.over_groups(kernel, groups, scratch=cl.LocalMemory(nbytes), **own)
        groups = min(groups, _SHARES_PER_CORE * self._cores)
        if "scratch" not in space:  # Large enough for every axis, as they take turns.
            longest = self._batch * max(self._grid) * _BYTES_PER_POINT
            space.allocate("scratch", _SHARES_PER_CORE * self._cores, longest)
        return space.over_groups(kernel, groups, **own)

    def _check_local_memory(self, nbytes: int, length: int) -> None:
        if nbytes > (limit := self.space.rt.device.cl.local_mem_size):
            raise UnsupportedError(
                f"{self._batch} lines of {length} points need {nbytes:,} bytes of local memory, "
                f"and the device has {limit:,}. Lower PME_LINES, or set PME_LOCAL to 0."
            )


def _define(program: Program, name: str) -> int:
    """The value that the program was built with: the given one, or else the source's own."""
    value: Any = program.defines.get(name)
    if value is None:
        value = discover(program.request).defines[name].default
    return int(value)


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
