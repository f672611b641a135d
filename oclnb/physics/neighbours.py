"""Every pair of points within a distance, in linear time and bounded memory.

Points are sorted into columns along z, so the candidates for a point are one slice of each
nearby column. Only occupied places cost anything, which keeps uneven and unbounded systems cheap.
Periodic images are explicit copies of the points near the faces of the box.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oclnb.physics.arrays import Floats, Ints, dot, ragged_range
from oclnb.physics.box import wrap

_CANDIDATES_PER_BATCH = 60_000  # keeps the temporary arrays in cache
_POINTS_PER_BLOCK = 4096
_LAYERS_PER_WIDTH = 8
_MAX_COLUMNS_PER_AXIS = 500_000  # keeps cell numbers within 63 bits


class Pairs(NamedTuple):
    i: Ints
    j: Ints
    vectors: Floats  # (M, 3): from the image of j to i
    distances: Floats


def pairs_within(positions: Floats, box: Floats | None, reach: float) -> Iterator[Pairs]:
    """Yield batches that hold each pair closer than `reach` exactly once."""
    points = positions if box is None else wrap(positions, box)
    columns = _Columns(points, reach)
    yield from columns.search(columns.points, columns.order, among_themselves=True)
    if box is not None:
        images, owners = _images(columns.points, box, reach)
        yield from columns.search(images, columns.order[owners], among_themselves=False)


def _images(points: Floats, box: Floats, reach: float) -> tuple[Floats, Ints]:
    """Copies within `reach` of the brick, for one of each two opposite lattice translations."""
    brick = np.diag(box)
    span = np.ceil((brick + reach) @ np.abs(np.linalg.inv(box))).astype(int)
    steps = itertools.product(*(range(-n, n + 1) for n in span))
    shifts = np.array([step for step in steps if step > (0, 0, 0)]) @ box
    shifts = shifts[(np.abs(shifts) < brick + reach).all(axis=1)]
    outer = np.flatnonzero((np.abs(points - brick / 2) >= brick / 2 - reach).any(axis=1))
    centred = points[outer] - brick / 2
    owners = [outer[(np.abs(centred + s) < brick / 2 + reach).all(axis=1)] for s in shifts]
    images = [points[owner] + shift for owner, shift in zip(owners, shifts, strict=True)]
    return np.concatenate(images), np.concatenate(owners)


class _Columns:
    """Points sorted by column, and by height within each column."""

    def __init__(self, points: Floats, reach: float) -> None:
        extent = np.ptp(points, axis=0)
        crowded = len(points) * reach**3 > 8 * np.prod(extent + reach)
        self.span = 2 if crowded else 1  # narrow columns waste fewer candidates, but cost more
        self.reach = reach
        self.width = max(reach / self.span, extent.max() / _MAX_COLUMNS_PER_AXIS)
        self.cell = self.width / np.array([1, 1, _LAYERS_PER_WIDTH])
        margin = (2 * self.span + 1) * self.width
        self.origin = points.min(axis=0) - margin
        _, rows, layers = ((extent + 2 * margin) / self.cell).astype(np.int64) + 1
        self.strides = np.array([rows * layers, layers, 1])
        keys = ((points - self.origin) / self.cell).astype(np.int64) @ self.strides
        self.order = np.argsort(keys, kind="stable")
        self.keys, self.points = keys[self.order], points[self.order]

    def search(self, queries: Floats, names: Ints, *, among_themselves: bool) -> Iterator[Pairs]:
        nearby = itertools.product(range(-self.span, self.span + 1), repeat=2)
        steps = np.array([step for step in nearby if step >= (0, 0) or not among_themselves])
        for first in range(0, len(queries), _POINTS_PER_BLOCK):
            block = np.arange(first, min(first + _POINTS_PER_BLOCK, len(queries)))
            starts, stops = self._slices(queries[block], steps)
            if among_themselves:
                starts[0] = block + 1  # in its own column, a point meets only those after it
            counts = np.maximum(stops - starts, 0)
            batch_of = np.cumsum(counts.sum(axis=0)) // _CANDIDATES_PER_BATCH
            for batch in np.split(block - first, np.flatnonzero(np.diff(batch_of)) + 1):
                j = ragged_range(starts[:, batch].T.ravel(), counts[:, batch].T.ravel())
                i = np.repeat(block[batch], counts[:, batch].sum(axis=0))
                vectors = queries.take(i, axis=0) - self.points.take(j, axis=0)
                distances = np.sqrt(dot(vectors, vectors))
                near = np.flatnonzero(distances < self.reach)
                if near.size:
                    vectors = vectors.take(near, axis=0)
                    yield Pairs(names[i[near]], self.order[j[near]], vectors, distances[near])

    def _slices(self, queries: Floats, steps: Ints) -> tuple[Ints, Ints]:
        """For each step to a nearby column and each query, the slice of points within reach."""
        place = (queries - self.origin) / self.cell
        column = place[:, :2].astype(np.int64) + steps[:, None]
        gap = np.maximum(np.abs(column + 0.5 - place[:, :2]) - 0.5, 0) * self.width
        height2 = (self.reach * (1 + 1e-9)) ** 2 - dot(gap, gap)
        height = np.sqrt(np.maximum(height2, 0)) / self.cell[2]
        base = column @ self.strides[:2]
        starts = self.keys.searchsorted(base + (place[:, 2] - height).astype(np.int64))
        stops = self.keys.searchsorted(base + (place[:, 2] + height).astype(np.int64), "right")
        return starts, np.where(height2 > 0, stops, starts)
