"""The energies of one frame after another, with no forces and without waiting in between."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from oclnb.errors import CheckError, Error, InputError, UnsupportedError
from oclnb.forces import BoundTerm, layout
from oclnb.forces.frame import frame_of
from oclnb.forces.transfers import staging_array
from oclnb.formats import TrajectoryFrame
from oclnb.nonbonded.assembly import Assembly
from oclnb.nonbonded.calculation import Calculation
from oclnb.nonbonded.engine import Clusters, Programs
from oclnb.nonbonded.evaluation import Evaluator
from oclnb.nonbonded.longrange.between_groups import parts_of
from oclnb.opencl import Device, Runtime
from oclnb.opencl.errors import translated
from oclnb.physics import Settings, System, reference_pairs
from oclnb.physics.arrays import Floats
from oclnb.physics.terms.groups import GROUP_TERMS, Cells, pair_labels
from oclnb.trajectories.gauges import SHORT_RANGE, Gauge, gauge_of
from oclnb.trajectories.group_sums import GroupSums, sums_request

# md.log's order. A row that is not named here comes after these.
_ROWS = ("LJ-14", "Coulomb-14", "LJ (SR)", "Disper. corr.", "Coulomb (SR)")
_BATCH_BYTES = 16_000_000
_NEAR = 1e6  # nm. Positions beyond it are left to the path that checks them.

# For a row of md.log and a table, (F, cells) in F frames. With no table, the whole row as (F,).
_Energies = dict[tuple[str, Cells | None], Floats]


@dataclass(frozen=True, eq=False)
class RerunPlan:
    """What to compute for each frame. It holds nothing on a device, and pickles."""

    system: System
    settings: Settings
    groups: Cells | None
    residues: Cells | None
    options: Mapping[str, Any]  # Keywords of `Nonbonded`.
    partner: Cells | None = None  # The first group with each of the others.


class FrameEnergies(NamedTuple):
    """The energies of one frame, in kJ/mol."""

    time: float
    names: tuple[str, ...]
    values: Floats
    residues: Floats | None  # (2, cells): LJ and Coulomb
    partner: dict[str, Floats]  # (cells,) for each kind of term, such as "Coul-recip"

    @property
    def terms(self) -> dict[str, float]:
        return dict(zip(self.names, self.values.tolist(), strict=True))


def _most_frames(device: Device) -> int:
    """In a batch, whose results the host looks at all at once. On a CPU that would not pay."""
    return 1 if device.kind == "cpu" else 32


class _Batch:
    """Frames that are under way, and host memory for their positions and their results."""

    def __init__(self, rt: Runtime, engine: Clusters, gauges: list[Gauge]) -> None:
        self.gauges = gauges
        self._buffers = [engine.space["status"], *(b for gauge in gauges for b in gauge.buffers)]
        widths = [6 * engine.space["atoms"], *(buffer.nbytes // 4 for buffer in self._buffers)]
        self.size = min(max(_BATCH_BYTES // (4 * sum(widths)), 1), _most_frames(rt.device))
        self._positions, *self._contents = (
            staging_array(rt, (self.size, width), np.float32) for width in widths
        )
        self.frames: list[tuple[TrajectoryFrame, System, int]] = []  # With the pool's size.
        self.copies: list[Any] = []  # pyopencl would wait for the event of one that is dropped.

    def stage(self, positions: Floats) -> Floats:
        """A copy of the next frame's positions, which a card can fetch by itself."""
        kind = np.float32 if positions.dtype == np.float32 else np.float64
        copy = self._positions[len(self.frames)].view(kind)[: positions.size]
        copy[:] = positions.ravel()
        return copy.reshape(positions.shape)

    def add(
        self, queue: cl.CommandQueue, frame: TrajectoryFrame, system: System, pool: int
    ) -> None:
        """Start the launches that follow a frame's search, and the reading of their results."""
        for gauge in self.gauges:
            for launch in gauge.launches:
                launch.enqueue()
        slot = len(self.frames)
        for buffer, contents in zip(self._buffers, self._contents, strict=True):
            self.copies.append(cl.enqueue_copy(queue, contents[slot], buffer.cl, is_blocking=False))
        self.frames.append((frame, system, pool))
        queue.flush()

    def results(self) -> tuple[Any, _Energies]:
        """Waits. Gives each frame's status, and the energies for each row and each table."""
        self.copies[-1].wait()
        self.copies.clear()
        status, *contents = (each[: len(self.frames)] for each in self._contents)
        systems = [system for _, system, _ in self.frames]
        found: _Energies = {}
        with np.errstate(all="ignore"):  # A frame whose energies are not finite is explained later.
            for gauge in self.gauges:
                own, contents = contents[: len(gauge.buffers)], contents[len(gauge.buffers) :]
                for row, table, energies in gauge.parts(own, systems):
                    found[row, table] = found.get((row, table), 0.0) + energies
        return status.view(layout.STATUS)[:, 0], found


class Meter:
    """Runs the search, the group sums and the energies of the other terms, for one rerun."""

    def __init__(self, rt: Runtime, plan: RerunPlan) -> None:
        rt.require_results("energies")
        self._rt, self._plan = rt, plan
        self._calculation = Calculation.of(rt, plan.system, plan.settings, **plan.options)
        if self._calculation.kernel == "all-pairs":
            raise UnsupportedError("a rerun needs the pair list; choose a cluster kernel")
        self._evaluator = Evaluator(programs := Programs(rt, self._calculation))
        self._sums_program = sums_request(self._calculation).build(rt)
        for term in self._calculation.bound_terms:  # Now, while the first frames are being read.
            programs.of_term(term)
        self._assembly: Assembly | None = None
        self._sums: list[Gauge] = []
        self._terms: list[BoundTerm] = []  # Those that `_gauges` measure, after the `_sums`.
        self._gauges: list[Gauge] = []
        self._spare: list[_Batch] = []
        self._names: tuple[str, ...] = ()

    def measure(self, frame: TrajectoryFrame) -> FrameEnergies:
        (reading,) = self.measure_all([frame])
        return reading

    def measure_all(self, frames: Iterable[TrajectoryFrame]) -> Generator[FrameEnergies]:
        """In their order. An error comes after the frames that precede it."""
        under_way, frames, failure = deque[_Batch](), iter(frames), None
        while True:
            try:
                if (frame := next(frames, None)) is None:
                    break
                self._start(frame, under_way)
            except Error as error:
                failure = error
                break
            last = under_way[-1]
            while len(under_way) > (1 if len(last.frames) == last.size else 2):
                yield from self._finish(under_way.popleft())
        for batch in under_way:
            yield from self._finish(batch)
        if failure:
            raise failure

    def _start(self, frame: TrajectoryFrame, under_way: deque[_Batch], wait: bool = False) -> None:
        """Enqueue all of a frame's work. Only a search that may need a larger pool must `wait`."""
        with self._about(frame):
            system = self._calculation.system
            system = self._evaluator.positions.moved(system, frame.positions, frame.box)
            settings, assembly = self._calculation.settings, self._assembly
            placed = frame_of(system.positions, settings.box_for(system), settings.max_cutoff)
            is_usual = system.positions.min() > -_NEAR and system.positions.max() < _NEAR
            wait = wait or not (is_usual and assembly and assembly.fits(system, placed))
            if wait or assembly is None:
                assembly = self._search(system)
            else:
                assembly.follow(system, placed)
            self._follow_terms()
            batch = self._open_batch(under_way)
            assert isinstance(assembly.engine, Clusters)
            if not wait:
                staged = replace(placed, positions=batch.stage(placed.positions))
                batch.copies.append(self._evaluator.positions.stream(staged))
                assembly.engine.list.start_search()
            batch.add(self._rt.queue, frame, system, assembly.engine.space["pool_blocks"])
        if not under_way or under_way[-1] is not batch:
            under_way.append(batch)

    @contextlib.contextmanager
    def _about(self, frame: TrajectoryFrame) -> Iterator[None]:
        try:
            with self._rt.trace.paused(), translated("in a rerun"):  # The trace would only grow.
                yield
        except InputError as error:
            raise type(error)(f"in the frame at {frame.time:.12g} ps: {error}") from None

    def _search(self, system: System) -> Assembly:
        """The path that checks the positions, makes room for any box and any list, and waits."""
        last, self._assembly = self._assembly, None
        assembly = self._evaluator.prepare(system)
        assert isinstance(assembly.engine, Clusters)
        if assembly is last:  # `prepare` knows nothing of the searches that were only started.
            assembly.engine.search()
        else:
            plan, self._sums, self._gauges, self._terms = self._plan, [], [], []
            self._spare.clear()
            tables = [plan.groups or Cells.whole(system), plan.residues, plan.partner]
            self._sums = [
                GroupSums(assembly.engine, self._sums_program, cells, gives_rows=not n)
                for n, cells in enumerate(tables)
                if cells
            ]
        self._assembly = assembly
        return assembly

    def _follow_terms(self) -> None:
        """The direct Ewald sum is bound anew for each box."""
        assert self._assembly
        terms = self._assembly.terms
        if self._gauges and terms == self._terms:
            return
        plan, self._terms, self._spare = self._plan, terms, []
        tables = [cells for cells in (plan.groups, plan.partner) if cells]
        parts = (part for term in terms for part in parts_of(term))
        self._gauges = [
            *self._sums,
            *(gauge_of(part, self._calculation, tables, plan.residues) for part in parts),
        ]

    def _open_batch(self, under_way: deque[_Batch]) -> _Batch:
        last = under_way[-1] if under_way else None
        if last and last.gauges is self._gauges and len(last.frames) < last.size:
            return last
        assert self._assembly and isinstance(self._assembly.engine, Clusters)
        return (
            self._spare.pop()
            if self._spare
            else _Batch(self._rt, self._assembly.engine, self._gauges)
        )

    def _finish(self, batch: _Batch) -> Iterator[FrameEnergies]:
        with translated("in a rerun"):
            status, found = batch.results()
        frames, batch.frames, plan = batch.frames, [], self._plan
        pools_used, table = status["pool_used"].tolist(), self._table(found)
        is_finite = np.isfinite(table).all(axis=1).tolist()
        with_partner = _by_kind(found, plan.partner)
        if batch.gauges is self._gauges:
            self._spare.append(batch)
        for n, (frame, system, pool) in enumerate(frames):
            if pools_used[n] > pool:  # The list was not made.
                self._start(frame, again := deque[_Batch](), wait=True)
                yield from self._finish(again[0])
                continue
            if not is_finite[n]:
                self._explain(frame, system)
            residues = None
            if plan.residues:
                residues = np.array([found[row, plan.residues][n] for row in SHORT_RANGE])
            partner = {kind: energies[n] for kind, energies in with_partner.items()}
            yield FrameEnergies(frame.time, self._names, table[n], residues, partner)

    def _table(self, found: _Energies) -> Floats:
        """(F, terms): md.log's rows, then those of each two groups, in `gmx energy`'s order."""
        rows = {row: energies for (row, table), energies in found.items() if table is None}
        rows = {row: rows.pop(row) for row in _ROWS if row in rows} | rows
        columns = [np.column_stack(list(rows.values()))]
        kinds, groups = _by_kind(found, self._plan.groups), self._plan.groups
        if groups:
            in_order = groups.place(*np.triu_indices(len(groups.names)))
            by_pair = np.stack([each[:, in_order] for each in kinds.values()], axis=2)
            columns.append(by_pair.reshape(len(by_pair), -1))
        if not self._names:
            pairs = pair_labels(groups.names if groups else ()).values()
            self._names = (*rows, *(f"{kind}:{pair}" for pair in pairs for kind in kinds))
        return np.hstack(columns)

    def _explain(self, frame: TrajectoryFrame, system: System) -> None:
        """Name the atoms that overlap, if that is the cause."""
        with self._about(frame):
            self._evaluator.short_range(self._search(system), energies=True)
            reference_pairs(system, self._calculation.settings)
        raise CheckError(
            f"the energies at {frame.time:.12g} ps are not finite; look for absurd parameters"
        )


def _by_kind(found: _Energies, cells: Cells | None) -> dict[str, Floats]:
    """The energies of one table, under names such as "Coul-SR"."""
    return {
        kind: found[row, cells]
        for row, kind in GROUP_TERMS.items()
        if cells and (row, cells) in found
    }
