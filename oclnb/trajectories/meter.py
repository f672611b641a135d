"""The energies of one frame after another, with no forces and without waiting in between."""

from __future__ import annotations

import contextlib
import functools
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from oclnb.errors import CheckError, Error, InputError, UnsupportedError
from oclnb.forces import BoundTerm
from oclnb.formats import TrajectoryFrame
from oclnb.nonbonded.calculation import Calculation
from oclnb.nonbonded.engine import Clusters, Programs
from oclnb.nonbonded.evaluation import Evaluator
from oclnb.nonbonded.longrange.between_groups import parts_of
from oclnb.nonbonded.pairs14 import FarExclusions
from oclnb.nonbonded.pipeline import ForcePipeline
from oclnb.opencl import Runtime
from oclnb.opencl.errors import translated
from oclnb.physics import Settings, System, reference_pairs
from oclnb.physics.arrays import Floats
from oclnb.physics.box import as_box
from oclnb.physics.terms.far_exclusions import has_far_exclusions
from oclnb.physics.terms.groups import GROUP_TERMS, Cells, pair_labels
from oclnb.trajectories.batches import FrameBatch, RowEnergies
from oclnb.trajectories.gauges import SHORT_RANGE, Gauge, gauge_of
from oclnb.trajectories.group_sums import GroupSums, sums_request

# md.log's order. A row that is not named here comes after these.
_ROWS = ("LJ-14", "Coulomb-14", "LJ (SR)", "Disper. corr.", "Coulomb (SR)")
_NEAR = 1e6  # nm. Positions beyond it are left to the path that checks them.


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
        self._queue = rt.new_queue("rerun", timed=False)  # Times would double a launch's cost.
        self._pipeline: ForcePipeline | None = None
        self._sums: list[Gauge] = []
        self._terms: list[BoundTerm] = []  # Those that `_gauges` measure, after the `_sums`.
        self._gauges: list[Gauge] = []
        self._spare: list[FrameBatch] = []
        self._batch_size = 1
        self._names: tuple[str, ...] = ()

    def measure(self, frame: TrajectoryFrame) -> FrameEnergies:
        (reading,) = self.measure_all([frame])
        return reading

    def measure_all(self, frames: Iterable[TrajectoryFrame]) -> Generator[FrameEnergies]:
        """In their order. An error comes after the frames that precede it.

        Usual frames go in batches, and the device works on one while the host fills the next. Any
        other frame, such as the first, waits for those before it and goes alone.
        """
        under_way, gathered, frames = deque[FrameBatch](), list[TrajectoryFrame](), iter(frames)
        while True:
            try:
                frame, failure = next(frames, None), None
            except Error as error:
                frame, failure = None, error
            if usual := frame and self._as_usual(frame):
                gathered.append(usual)
                if len(gathered) < self._batch_size:
                    continue
            if gathered:
                under_way.append(self._start(gathered))
                gathered = []
            while len(under_way) > (1 if usual else 0):
                yield from self._finish(under_way.popleft())
            if failure:
                raise failure
            if frame is None:
                return
            if not usual:
                yield from self._finish(self._start_alone(frame))

    def _as_usual(self, frame: TrajectoryFrame) -> TrajectoryFrame | None:
        """With its box and virtual sites, if it is sound and needs nothing new on the device."""
        pipeline, system, positions = self._pipeline, self._calculation.system, frame.positions
        if pipeline is None or positions.shape != system.positions.shape:
            return None
        try:
            box = system.box if frame.box is None else as_box(frame.box)
            if box is None or not -_NEAR < positions.min() <= positions.max() < _NEAR:
                return None
            if len(system.virtual_sites):
                positions = system.with_positions(positions, box=box).positions
            is_usual = pipeline.can_follow(positions, box)
        except InputError:
            return None
        return TrajectoryFrame(frame.time, positions, box) if is_usual else None

    def _start(self, frames: list[TrajectoryFrame]) -> FrameBatch:
        assert self._pipeline
        with self._rt.trace.paused(), translated("in a rerun"):  # The trace would only grow.
            batch = self._vacant_batch()
            batch.start(frames, self._evaluator.positions)
            _, positions, box = frames[-1]
            assert box is not None
            last = self._calculation.system.holding_positions(positions, box)
            self._pipeline.follow(last, replace(self._pipeline.frame, box=box, positions=positions))
        return batch

    def _start_alone(self, frame: TrajectoryFrame) -> FrameBatch:
        with self._about(frame):
            system = self._search(frame).system
            self._follow_terms()
            batch = self._vacant_batch()
            batch.start_searched(frame._replace(positions=system.positions, box=system.box))
        return batch

    @contextlib.contextmanager
    def _about(self, frame: TrajectoryFrame) -> Iterator[None]:
        try:
            with self._rt.trace.paused(), translated("in a rerun"):
                yield
        except InputError as error:
            raise type(error)(f"in the frame at {frame.time:.12g} ps: {error}") from None

    def _search(self, frame: TrajectoryFrame) -> ForcePipeline:
        """Check the frame, make room for its box and its list, and wait for that list."""
        self._queue.finish()
        last, self._pipeline, system = self._pipeline, None, self._calculation.system
        system = self._evaluator.positions.moved(system, frame.positions, frame.box)
        pipeline = self._evaluator.prepare(system)
        assert isinstance(pipeline.engine, Clusters)
        if pipeline is last:  # `prepare` cannot know whether a batch's search found room.
            pipeline.engine.search()
        else:
            plan, self._sums, self._gauges, self._spare = self._plan, [], [], []
            tables = [plan.groups or Cells.whole(system), plan.residues, plan.partner]
            self._sums = [
                GroupSums(pipeline.engine, self._sums_program, cells, gives_rows=not n)
                for n, cells in enumerate(tables)
                if cells
            ]
        self._pipeline = pipeline
        return pipeline

    def _follow_terms(self) -> None:
        """The direct Ewald sum is bound anew for each box."""
        assert self._pipeline
        terms = self._pipeline.terms
        if self._gauges and terms == self._terms:
            return
        plan, self._terms, self._spare = self._plan, terms, []
        tables = [cells for cells in (plan.groups, plan.partner) if cells]
        parts = (part for term in terms for part in parts_of(term))
        self._gauges = [
            *self._sums,
            *(gauge_of(part, self._calculation, tables, plan.residues) for part in parts),
        ]

    def _vacant_batch(self) -> FrameBatch:
        assert self._pipeline
        batch = (
            self._spare.pop()
            if self._spare
            else FrameBatch(
                self._queue,
                self._pipeline,
                self._gauges,
                self._pipeline.alarm(self._calculation.terms),
            )
        )
        self._batch_size = batch.size
        self._rt.queue.finish()  # New buffers are cleared on the main queue.
        return batch

    def _finish(self, batch: FrameBatch) -> Iterator[FrameEnergies]:
        with translated("in a rerun"):
            had_room, found = batch.results()
        frames, plan, table = batch.frames, self._plan, self._table(found)
        is_finite, with_partner = np.isfinite(table).all(axis=1), _by_kind(found, plan.partner)
        if batch.gauges is self._gauges:
            self._spare.append(batch)
        for n, frame in enumerate(frames):
            if not had_room[n]:
                yield from self._finish(self._start_alone(frame))
                continue
            if not is_finite[n]:
                self._explain(frame)
            if batch.alarmed and self._has_far_exclusions(frame):
                yield self._correcting.measure(frame)
                continue
            residues = None
            if plan.residues:
                residues = np.array([found[row, plan.residues][n] for row in SHORT_RANGE])
            partner = {kind: energies[n] for kind, energies in with_partner.items()}
            yield FrameEnergies(frame.time, self._names, table[n], residues, partner)

    def _has_far_exclusions(self, frame: TrajectoryFrame) -> bool:
        moved = self._calculation.system.holding_positions(frame.positions.astype(float), frame.box)
        return has_far_exclusions(moved, self._plan.settings)

    @functools.cached_property
    def _correcting(self) -> Meter:
        """For the frames that have an excluded pair beyond the cut-off. It gives further rows."""
        options = {**self._plan.options, "terms": (*self._calculation.terms, FarExclusions())}
        return Meter(self._rt, replace(self._plan, options=options))

    def _table(self, found: RowEnergies) -> Floats:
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

    def _explain(self, frame: TrajectoryFrame) -> None:
        """Name the atoms that overlap, if that is the cause."""
        with self._about(frame):
            self._evaluator.short_range(pipeline := self._search(frame), energies=True)
            reference_pairs(pipeline.system, self._calculation.settings)
        raise CheckError(
            f"the energies at {frame.time:.12g} ps are not finite; look for absurd parameters"
        )


def _by_kind(found: RowEnergies, cells: Cells | None) -> dict[str, Floats]:
    """The energies of one table, under names such as "Coul-SR"."""
    return {
        kind: found[row, cells]
        for row, kind in GROUP_TERMS.items()
        if cells and (row, cells) in found
    }
