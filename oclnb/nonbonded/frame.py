"""Between positions in nm and the kernels' fixed-point fractions of a box (common/box.clh)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oclnb.errors import InputError
from oclnb.nonbonded import layout
from oclnb.physics.arrays import Floats

Fixed = NDArray[np.uint32]

WHOLE_BOX = 2.0**32
# In a longer box than this a fixed-point step is above 1e-8 nm, so empty space is cut out.
_LONG_EDGE = 50.0
# Gaps are left this many cut-offs wide: no pair spans one, and the box is over two cut-offs long.
_GAP = 2.5


class Frame(NamedTuple):
    """Atoms in a periodic box, as the kernels see them."""

    box: Floats  # (3, 3) nm
    fixed: Fixed  # (N, 3)


def frame_of(positions: Floats, box: Floats | None, cutoff: float) -> Frame:
    """A frame with the same pairs within `cutoff`, at the same separations.

    Without a box, the atoms get one so wide that no pair reaches across its faces.
    """
    if box is not None and (box.max() <= _LONG_EDGE or np.tril(box, -1).any()):
        return Frame(box, to_fixed(positions, box))
    edges, squeezed = np.empty(3), np.empty_like(positions)
    for axis in range(3):
        period = None if box is None else box[axis, axis]
        squeezed[:, axis], edges[axis] = _squeeze(positions[:, axis], period, _GAP * cutoff)
    return Frame(np.diag(edges), to_fixed(squeezed, np.diag(edges)))


def to_fixed(positions: Floats, box: Floats) -> Fixed:
    per_nm, fixed = WHOLE_BOX * np.linalg.inv(box), np.empty(positions.shape, np.uint32)
    try:
        with np.errstate(invalid="raise", over="raise"):
            for rows in _batches(len(fixed)):
                fixed[rows] = (positions[rows] @ per_nm).astype(np.int64)  # Whole boxes drop out.
    except FloatingPointError:
        far = np.abs(positions).max(axis=1).argmax()
        raise InputError(f"atom {far} is too far outside the box, at {positions[far]}") from None
    return fixed


def to_nm(fixed: Fixed, box: Floats) -> Floats:
    return np.concatenate([fixed[rows] @ (box / WHOLE_BOX) for rows in _batches(len(fixed))])


def box_record(box: Floats) -> np.void:
    entries = box[np.tril_indices(3)] / WHOLE_BOX
    return layout.record(layout.BOX, **dict(zip(layout.BOX.names or (), entries, strict=True)))


def fractions_per_nm(box: Floats) -> Floats:
    """The most that a step of 1 nm can be along each box vector, as a fraction of that vector."""
    return np.linalg.norm(np.linalg.inv(box), axis=0)


def _batches(count: int) -> list[slice]:
    """Small enough to stay in cache, and to leave BLAS's threads asleep: once woken, they spin on
    the cores that a CPU's kernels need."""
    return [slice(first, first + 4096) for first in range(0, count, 4096)]


def _squeeze(values: Floats, period: float | None, widest: float) -> tuple[Floats, float]:
    """Narrow every empty stretch of one axis to `widest`. Gives the new values and period."""
    wrapped = values if period is None else values % period
    order = np.argsort(wrapped)
    rising = wrapped[order]
    around = widest if period is None else period - (rising[-1] - rising[0])
    reached = np.cumsum(np.minimum(np.append(np.diff(rising), around), widest))
    squeezed = np.zeros_like(values)
    squeezed[order[1:]] = reached[:-1]
    return squeezed, reached[-1]
