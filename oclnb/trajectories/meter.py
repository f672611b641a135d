"""The energies of one frame after another, with no forces."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from oclnb.errors import CheckError, InputError, UnsupportedError
from oclnb.forces.guard import guarded
from oclnb.forces.term import energy_launches
from oclnb.formats import TrajectoryFrame
from oclnb.nonbonded import Nonbonded
from oclnb.nonbonded.assembly import Assembly
from oclnb.nonbonded.engine import Clusters
from oclnb.nonbonded.pairs14 import BoundPairs
from oclnb.opencl import Program, Runtime
from oclnb.physics import Settings, System, reference_pairs
from oclnb.physics.arrays import Floats
from oclnb.physics.terms.contribution import add_rows
from oclnb.physics.terms.groups import pair_labels
from oclnb.trajectories.group_sums import Cells, GroupSums, sums_request

# md.log's order. A row that is not named here comes after these.
_ROWS = ("LJ-14", "Coulomb-14", "LJ (SR)", "Disper. corr.", "Coulomb (SR)")


@dataclass(frozen=True, eq=False)
class RerunPlan:
    """What to compute for each frame. It holds nothing on a device, and pickles."""

    system: System
    settings: Settings
    groups: Cells | None
    residues: Cells | None
    options: Mapping[str, Any]  # Keywords of `Nonbonded`.


class FrameEnergies(NamedTuple):
    """The energies of one frame, in kJ/mol."""

    time: float
    terms: dict[str, float]
    residues: Floats | None  # (2, cells): LJ and Coulomb


class Meter(Nonbonded):
    """A calculator that runs the search, the group sums and the energies of the other terms."""

    def __init__(self, rt: Runtime, plan: RerunPlan) -> None:
        rt.require_results("energies")
        super().__init__(rt, plan.system, plan.settings, **plan.options)
        if self.kernel == "all-pairs":
            raise UnsupportedError("a rerun needs the pair list; choose a cluster kernel")
        self._plan = plan
        whole = Cells(("System",), np.zeros(plan.system.n_atoms, np.int32))
        self._tables = [plan.groups or whole, *([plan.residues] if plan.residues else [])]
        self._sums: list[GroupSums] = []
        self._engine: Clusters | None = None  # The one that `_sums` are bound to.

    @guarded
    def measure(self, frame: TrajectoryFrame) -> FrameEnergies:
        try:
            with self.rt.trace.paused():  # The trace would grow with the frames.
                return self._measure(frame)
        except InputError as error:
            raise type(error)(f"in the frame at {frame.time:.12g} ps: {error}") from None

    def _measure(self, frame: TrajectoryFrame) -> FrameEnergies:
        system = self._evaluator.positions.moved(self.system, frame.positions, frame.box)
        assembly = self._evaluator.prepare(system)
        assert isinstance(assembly.engine, Clusters)
        self._bind(assembly.engine)
        for sums in self._sums:
            sums.launch()
        for term in assembly.terms:
            for launch in energy_launches(term):
                launch.enqueue()

        terms: dict[str, float] = {}
        short_range, *residues = (sums.read() for sums in self._sums)
        terms["LJ (SR)"], terms["Coulomb (SR)"] = short_range.sum(axis=1).tolist()
        by_cell = {"Coul-SR": short_range[1], "LJ-SR": short_range[0]}
        for term in assembly.terms:
            terms = add_rows([terms, term.energies()])
            if isinstance(term, BoundPairs) and term.pairs is system.nb_pairs:
                for cells, table in zip(self._tables, (short_range, *residues), strict=True):
                    table += cells.add_up(term.pairs.atoms, term.pair_energies())
            elif isinstance(term, BoundPairs) and term.pairs is system.pairs and self._plan.groups:
                lj, coulomb = self._plan.groups.add_up(system.pairs.atoms, term.pair_energies())
                by_cell |= {"Coul-14": coulomb, "LJ-14": lj}
        if not np.isfinite(sum(terms.values())):
            self._explain(assembly, frame.time)
        rows = {name: terms.pop(name) for name in _ROWS if name in terms} | terms
        for pair, cell in self._pairs_of_groups.items():
            rows |= {f"{kind}:{pair}": float(values[cell]) for kind, values in by_cell.items()}
        return FrameEnergies(frame.time, rows, residues[0] if residues else None)

    def _bind(self, engine: Clusters) -> None:
        if engine is not self._engine:
            self._engine, self._sums = None, []
            self._sums = [
                GroupSums(engine, self._sums_program, cells, self.system, self.settings)
                for cells in self._tables
            ]
            self._engine = engine

    @functools.cached_property
    def _sums_program(self) -> Program:
        return sums_request(self.calculation).build(self.rt)

    @functools.cached_property
    def _pairs_of_groups(self) -> dict[str, int]:
        """The cell of each "A-B", in the order of `gmx energy`."""
        names = self._plan.groups.names if self._plan.groups else ()
        labels = pair_labels(names)
        return {label: int(Cells.place(*np.array(pair))) for pair, label in labels.items()}

    def _explain(self, assembly: Assembly, time: float) -> None:
        """Name the atoms that overlap, if that is the cause."""
        self._evaluator.short_range(assembly, energies=True)
        reference_pairs(assembly.system, self.settings)
        raise CheckError(
            f"the energies at {time:.12g} ps are not finite; look for absurd parameters"
        )
