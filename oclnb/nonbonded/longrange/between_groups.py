"""A reciprocal sum, split between groups of atoms (kernels/nonbonded/potentials.cl).

The sum is quadratic in the charges. So A's energy with B is that of B's charges in the potential of
A's alone, and A's with itself is half that of its own. The group with the most charges, which is
usually the solvent, needs no run of its own: it gets what the others leave of the whole.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from oclnb.forces import BoundTerm
from oclnb.forces.term import BoundSum
from oclnb.nonbonded.calculation import Calculation
from oclnb.nonbonded.longrange.mesh import BoundMesh
from oclnb.nonbonded.longrange.pme import PME
from oclnb.nonbonded.longrange.reciprocal import BoundWaves, ReciprocalSum
from oclnb.nonbonded.pipeline import ForcePipeline
from oclnb.opencl import Launch
from oclnb.physics.arrays import Floats
from oclnb.physics.terms.groups import GROUP_TERMS, Cells
from oclnb.physics.terms.slab import slab_between_groups

WaveSum = BoundMesh | BoundWaves

_ALL_GROUPS = 0xFFFFFFFF


def parts_of(term: BoundTerm) -> Sequence[BoundTerm]:
    return term.parts if isinstance(term, BoundSum) else [term]


def mesh_between_groups(
    pipeline: ForcePipeline, calculation: Calculation, cells: Cells
) -> dict[str, Floats]:
    """(G, G) in kJ/mol for each reciprocal sum, such as "Coul-recip", at the latest positions."""
    system, found = pipeline.system, dict[str, Floats]()
    for term in calculation.terms:
        if not isinstance(term, PME | ReciprocalSum):
            continue
        for part in parts_of(pipeline.bound(replace(term))):  # A copy, since it is taken over.
            if isinstance(part, WaveSum):
                split = SplitWaveSum(part, calculation, [cells])
                for launch in split.launches:
                    launch()
                contents = [buffer.read(np.float32)[None] for buffer in split.buffers]
                row, energies = (
                    part.row,
                    split.energies(contents, np.array([system.volume]))[1][0][0],
                )
            else:
                row, energies = (
                    "Coul. recip.",
                    slab_between_groups(system, calculation.settings, cells),
                )
            found[GROUP_TERMS[row]] = found.get(GROUP_TERMS[row], 0) + cells.square(energies)
    return found


class _Probes:
    """For one table: the groups that are run alone, and the atoms whose energies are taken."""

    def __init__(self, cells: Cells, charges: Floats, start: int) -> None:
        self.cells, self.start, size = cells, start, len(cells.names)
        charged = np.flatnonzero(charges)
        counts = np.bincount(cells.index[charged], minlength=size)
        spared = 1 if cells.first_only else 0  # The first row needs the first group's own run.
        self.largest = spared + int(counts[spared:].argmax())
        counts[self.largest] = 0
        self.probed = np.flatnonzero(counts)
        self.sources = self.probed[self.probed == 0] if cells.first_only else self.probed
        atoms = charged[cells.index[charged] != self.largest]
        self.atoms = atoms[np.argsort(cells.index[atoms], kind="stable")]
        self._firsts = (np.cumsum(counts) - counts)[self.probed]
        self.runs = [*self.sources.tolist(), _ALL_GROUPS] if len(self.sources) else []
        self.end = start + len(self.runs) * len(self.atoms)
        net = np.bincount(cells.index, charges, size)
        first, second = cells.members()
        self.charge_products = net[first] * net[second] * np.where(first == second, 1, 2)

    def of_waves(self, energies: Floats, totals: Floats) -> Floats:
        """(F, cells), from the kernels' `energies` and the sum's `totals` in F frames."""
        cells, frames = self.cells, len(totals)
        table = np.zeros((frames, cells.count))
        if self.runs:
            by_atom = energies[:, self.start : self.end].reshape(frames, len(self.runs), -1)
            by_group = np.zeros((frames, len(self.runs), len(cells.names)))
            by_group[..., self.probed] = np.add.reduceat(by_atom, self._firsts, 2, dtype=float)
            rows, with_all = by_group[:, :-1], by_group[:, -1, self.sources]
            rows[..., self.largest] = with_all - rows.sum(axis=2)
            rows[:, np.arange(len(self.sources)), self.sources] /= 2
            table[:, cells.place(self.sources[:, None], np.arange(len(cells.names)))] = rows
        if not cells.first_only:
            own = cells.place(np.array(self.largest), np.array(self.largest))
            table[:, own] = totals - table.sum(axis=1)
        return table


class SplitWaveSum:
    """Takes over a bound sum, whose charges it changes from one launch to the next.

    Attributes:
        launches: after them the `buffers` hold what `energies` needs.
    """

    def __init__(self, part: WaveSum, calculation: Calculation, tables: Sequence[Cells]) -> None:
        self._part, self._tables = part, list[_Probes]()
        for cells in tables:
            start = self._tables[-1].end if self._tables else 0
            self._tables.append(_Probes(cells, part.what.charges, start))
        self._uniform = replace(part.what, charges=np.ones(1)).uniform_energy(volume=1.0)
        self._net_charge = float(part.what.charges.sum())
        self.launches, self.buffers = part.energy_launches(), [part.energy_buffer]
        if self._tables and self._tables[-1].end:
            self.launches = self._bind(calculation)

    def _bind(self, calculation: Calculation) -> list[Launch]:
        part = self._part
        part.space.allocate("charges", len(part.what.charges))
        self._space = space = part.space.part()
        space.put("all_charges", part.what.charges.astype(np.float32))
        self.buffers.append(space.allocate("probe_energies", self._tables[-1].end))
        defines = {"PME_ORDER": part.order} if isinstance(part, BoundMesh) else {}
        program = calculation.request.sibling("nonbonded/potentials.cl", defines).build(space.rt)
        probe = "probe_grid" if isinstance(part, BoundMesh) else "probe_waves"
        launches = []
        for table in (table for table in self._tables if table.runs):
            count = len(table.atoms)
            given = {
                "atom_groups": space.put("atom_groups", table.cells.index.astype(np.uint32)),
                "probes": space.put("probes", table.atoms.astype(np.uint32)),
                "probe_count": count,
            }
            for n, group in enumerate(table.runs):
                own = given | {"group": group, "start": table.start + n * count}
                launches += [
                    space.over_items(program.kernel("keep_group"), space["atoms"], **own),
                    *part.potential_launches(),
                    space.over_items(program.kernel(probe), count, **own),
                ]
        return launches

    def energies(self, contents: Sequence[Floats], volumes: Floats) -> tuple[Floats, list[Floats]]:
        """The sum (F,), and each table (F, cells), in kJ/mol.

        The uniform wave goes as the square of the net charge, which gives each cell the product of
        the net charges of its two groups.

        Args:
            contents: what each of `buffers` held in F frames, as (F, floats).
            volumes: (F,), in nm³.
        """
        waves, uniform = self._part.wave_energies(contents[0]), self._uniform / volumes
        tables = [
            table.of_waves(contents[-1], waves) + np.outer(uniform, table.charge_products)
            for table in self._tables
        ]
        return waves + uniform * self._net_charge**2, tables
