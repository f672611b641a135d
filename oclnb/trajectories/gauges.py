"""Each kind of term as a rerun measures it: launches now, and energies from their buffers later.

Nothing here waits for the device, so many frames can be under way at once.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from oclnb.forces import BoundTerm
from oclnb.formats import TrajectoryFrame
from oclnb.nonbonded.calculation import Calculation
from oclnb.nonbonded.longrange import tail
from oclnb.nonbonded.longrange.between_groups import SplitWaveSum, WaveSum
from oclnb.nonbonded.longrange.slab import BoundSlab
from oclnb.nonbonded.pairs14 import BoundPairs
from oclnb.opencl import Buffer, Launch
from oclnb.physics import System, tail_correction
from oclnb.physics.arrays import Floats
from oclnb.physics.terms.groups import Cells
from oclnb.physics.terms.slab import slab_between_groups

Frames = Sequence[TrajectoryFrame]  # Each has the box that is in force.

SHORT_RANGE = ("LJ (SR)", "Coulomb (SR)")


class RowPart(NamedTuple):
    """What a term adds to a row of md.log in F frames: in all (F,), or in a table (F, cells)."""

    row: str
    table: Cells | None
    energies: Floats


class Gauge(Protocol):
    """Its `launches` leave floats in its `buffers`."""

    launches: list[Launch]
    buffers: list[Buffer]

    def parts(self, contents: Sequence[Floats], frames: Frames) -> Iterator[RowPart]:
        """From what each buffer held in F frames, as (F, floats), and those frames."""


def gauge_of(
    term: BoundTerm, calculation: Calculation, tables: Sequence[Cells], pair_map: Cells | None
) -> Gauge:
    """It splits `term` over `tables`, and over `pair_map` too if it is of short range."""
    if isinstance(term, BoundPairs):
        is_mapped = pair_map is not None and term.rows == SHORT_RANGE
        return _Pairs(term, [*tables, pair_map] if pair_map and is_mapped else tables)
    if isinstance(term, WaveSum):
        return _Waves(term, calculation, tables)
    if isinstance(term, BoundSlab):
        return _Slab(calculation, tables)
    assert isinstance(term, tail.BoundTail), term
    return _Tail(calculation)


class _Pairs:
    def __init__(self, term: BoundPairs, tables: Sequence[Cells]) -> None:
        self.launches, self.buffers = term.launches(True), [term.energy_buffer]
        self._term, self._tables = term, tables

    def parts(self, contents: Sequence[Floats], frames: Frames) -> Iterator[RowPart]:
        pairs = self._term.pairs
        for column, row in enumerate(self._term.rows):
            energies = contents[0][:, column : 2 * len(pairs) : 2].astype(float)
            yield RowPart(row, None, energies.sum(axis=1))
            for table in self._tables:
                yield RowPart(row, table, table.add_up(pairs.atoms, energies))


class _Waves:
    def __init__(self, term: WaveSum, calculation: Calculation, tables: Sequence[Cells]) -> None:
        self._split = SplitWaveSum(term, calculation, tables)
        self.launches, self.buffers = self._split.launches, self._split.buffers
        self._row, self._tables = term.row, tables

    def parts(self, contents: Sequence[Floats], frames: Frames) -> Iterator[RowPart]:
        whole, split = self._split.energies(contents, _volumes(frames))
        for table, energies in zip([None, *self._tables], [whole, *split], strict=True):
            yield RowPart(self._row, table, energies)


class _Slab:
    """Three sums over the atoms, which the host takes."""

    def __init__(self, calculation: Calculation, tables: Sequence[Cells]) -> None:
        self.launches, self.buffers = list[Launch](), list[Buffer]()
        self._calculation, self._tables = calculation, tables
        self._whole = Cells.whole(calculation.system)

    def parts(self, contents: Sequence[Floats], frames: Frames) -> Iterator[RowPart]:
        yield RowPart("Coul. recip.", None, self._over(self._whole, frames)[:, 0])
        for table in self._tables:
            yield RowPart("Coul. recip.", table, self._over(table, frames))

    def _over(self, table: Cells, frames: Frames) -> Floats:
        system, settings = self._calculation.system, self._calculation.settings
        moved = (
            system.holding_positions(frame.positions.astype(float), frame.box) for frame in frames
        )
        return np.array([slab_between_groups(each, settings, table) for each in moved])


class _Tail:
    """The correction is a straight line in the density, so two boxes give it for all."""

    def __init__(self, calculation: Calculation) -> None:
        self.launches, self.buffers = list[Launch](), list[Buffer]()
        system = calculation.system
        assert system.box is not None
        both = system, system.holding_positions(system.positions, 2 * system.box)
        energies = [tail_correction(each, calculation.settings).energy for each in both]
        self._slope, self._constant = np.polyfit(1 / _volumes(both), energies, 1)

    def parts(self, contents: Sequence[Floats], frames: Frames) -> Iterator[RowPart]:
        yield RowPart(tail.ROW, None, self._slope / _volumes(frames) + self._constant)


def _volumes(frames: Frames | Sequence[System]) -> Floats:
    boxes = np.array([frame.box for frame in frames])
    return np.asarray(boxes[:, 0, 0] * boxes[:, 1, 1] * boxes[:, 2, 2])
