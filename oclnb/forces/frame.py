"""Between positions in nm and the kernels' fixed-point fractions of a box (common/box.clh)."""

from __future__ import annotations

import functools
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from oclnb.errors import InputError, UnsupportedError
from oclnb.forces import layout
from oclnb.physics.arrays import Floats, Ints, floats
from oclnb.physics.neighbours import pairs_within

Fixed = NDArray[np.uint32]

WHOLE_BOX = 2.0**32
_LOWER_TRIANGLE = np.array([0, 3, 4, 6, 7, 8])
# In a longer box than this a fixed-point step is above 1e-8 nm, so empty space is cut out.
_LONG_EDGE = 50.0
# Up to this length in nm the step is too fine to show in the forces of a liquid.
LONGEST_EDGE = 500.0
# A cluster as long as this in nm is still placed precisely in float32, relative to its centre.
_SHORT_EDGE = 10.0
# Gaps are left this many cut-offs wide: no pair spans one, and the box is over two cut-offs long.
_GAP = 2.5
# This many atoms of a liquid all but certainly show that it has no gap.
_SAMPLE = 4096
# Atoms converted at once. They stay in cache, and leave BLAS's threads asleep: once woken, those
# spin on the cores that a CPU's kernels need.
_BATCH = 4096
# Rounding to a fixed-point step changes an r^-13 force by 5e-6 at about this many steps.
_STEPS_APART = 2.6e6


@dataclass(frozen=True, eq=False)
class Frame:
    """Atoms in a periodic box, as the kernels see them."""

    box: Floats  # (3, 3) nm
    positions: Floats  # (N, 3) nm
    reach: float  # nm: no two atoms that interact are further apart
    shift: int = 0  # what `centred` has added to each atom's first fraction
    squeezed: bool = False  # whether empty stretches may have been cut out of the box

    @functools.cached_property
    def fixed(self) -> Fixed:
        """(N, 3) fractions of the box. They are worked out only if something asks."""
        return self.convert(np.empty(self.positions.shape, np.uint32))

    def convert(self, out: Fixed) -> Fixed:
        """Write the fractions into `out`. Refuses positions that have none."""
        to_fixed(self.positions, self.box, out)
        if self.shift:
            out[:, 0] += np.uint32(self.shift)
        return out

    def has_positions_of(self, other: Frame) -> bool:
        """A few atoms are compared first, as that is enough to tell most frames apart."""
        ours, theirs = self.positions, other.positions
        some = slice(None, None, len(ours) // 16 + 1)
        return ours is theirs or bool((ours[some] == theirs[some]).all() and (ours == theirs).all())

    def centred(self) -> Frame:
        """This frame, shifted so that the widest gap along a is at the box's faces.

        Clusters are runs of atoms along a. One that took atoms from both halves of a droplet on
        the face would be as long as the box.
        """
        if self.box[0, 0] <= _SHORT_EDGE:
            return self
        sample = self.positions[:: len(self.positions) // _SAMPLE + 1]
        with suppress(InputError):  # It would name the wrong atom.
            if len(_slices(sample, self.box)) == 256:
                return self
        slices = _slices(self.positions, self.box)
        gaps = np.diff(slices, append=slices[0] + 256)
        if gaps.max() == 1:
            return self
        shift = int(-(slices[gaps.argmax()] + (gaps.max() + 1) // 2) % 256) << 24
        return replace(self, shift=shift)


def frame_of(positions: Floats, box: Floats | None, cutoff: float) -> Frame:
    """A frame with the same pairs within `cutoff`, at the same separations.

    Without a box, the atoms get one so wide that no pair reaches across its faces.
    """
    if box is not None and box.max() <= _LONG_EDGE:
        return Frame(box, positions, cutoff).centred()
    positions = floats("positions", positions, (None, 3))
    if box is None:  # A cut-off far beyond the furthest pair would only widen the box.
        cutoff = min(cutoff, float(np.linalg.norm(np.ptp(positions, axis=0))) + 1)
    if box is None or not np.tril(box, -1).any():
        edges, squeezed = np.empty(3), np.empty_like(positions)
        for axis in range(3):
            period = None if box is None else box[axis, axis]
            squeezed[:, axis], edges[axis] = _squeeze(positions[:, axis], period, _GAP * cutoff)
        positions, box = squeezed, np.diag(edges)
    frame = Frame(box, positions, cutoff, squeezed=True).centred()
    _refuse_coarse_steps(positions, box, cutoff)
    return frame


def steps_per_nm(box: Floats) -> Floats:
    """(3, 3): positions times this are fixed-point steps along the box vectors."""
    return _steps_per_nm(box.tobytes())


@functools.lru_cache(maxsize=8)
def _steps_per_nm(box: bytes) -> Floats:
    return WHOLE_BOX * np.linalg.inv(np.frombuffer(box).reshape(3, 3))


@functools.lru_cache(maxsize=8)
def _scales(box: bytes) -> Floats | None:
    """For a rectangular box, steps per nm in a batch's shape, which NumPy multiplies quickest."""
    if np.tril(np.frombuffer(box).reshape(3, 3), -1).any():
        return None
    scales = _steps_per_nm(box).diagonal()
    return scales[:1, None] if np.ptp(scales) == 0 else scales[None].repeat(_BATCH, axis=0)


def to_fixed(positions: Floats, box: Floats, out: Fixed | None = None) -> Fixed:
    per_nm, scales = steps_per_nm(box), _scales(box.tobytes())
    fixed = np.empty(positions.shape, np.uint32) if out is None else out
    try:
        with np.errstate(invalid="raise", over="raise"):
            for rows in _batches(len(fixed)):
                nm = positions[rows]
                steps = nm @ per_nm if scales is None else nm * scales[: len(nm)]
                fixed[rows] = steps.astype(np.int64)  # Whole boxes drop out.
    except FloatingPointError:
        floats("positions", positions, (None, 3))  # Raises if one is not finite.
        far = np.abs(positions).max(axis=1).argmax()
        raise InputError(f"atom {far} is too far outside the box, at {positions[far]}") from None
    return fixed


def to_nm(fixed: Fixed, box: Floats) -> Floats:
    return np.concatenate([fixed[rows] @ (box / WHOLE_BOX) for rows in _batches(len(fixed))])


def box_record(box: Floats) -> np.void:
    record: np.void = box_records(box[None])[0]
    return record


def box_records(boxes: Floats) -> NDArray[np.void]:
    """(F,), from (F, 3, 3)."""
    entries = boxes.reshape(-1, 9)[:, _LOWER_TRIANGLE] / WHOLE_BOX
    return entries.astype(np.float32, order="C").view(layout.BOX)[:, 0]


def fractions_per_nm(box: Floats) -> Floats:
    """The most that a step of 1 nm can be along each box vector, as a fraction of that vector.

    It is (3,) for one box, and (F, 3) for boxes (F, 3, 3).
    """
    return np.linalg.norm(np.linalg.inv(box), axis=-2)


def _refuse_coarse_steps(positions: Floats, box: Floats, cutoff: float) -> None:
    """A very long box is precise enough only if no atoms are close to each other."""
    if (edge := box.max()) <= LONGEST_EDGE:
        return
    step = edge / WHOLE_BOX
    pairs = next(pairs_within(positions, box, min(cutoff, _STEPS_APART * step)), None)
    if pairs is not None:
        raise UnsupportedError(
            f"Atoms {pairs.i[0]} and {pairs.j[0]} are {pairs.distances[0]:.2g} nm apart, but the "
            f"kernels hold positions only to {step:.1g} nm, because the system and its cut-off "
            f"need a box of {edge:,.0f} nm. Keep that below {LONGEST_EDGE:,.0f} nm."
        )


def _slices(positions: Floats, box: Floats) -> Ints:
    """Which of 256 slices along a have atoms."""
    return np.flatnonzero(np.bincount(to_fixed(positions, box)[:, 0] >> 24))


def _batches(count: int) -> list[slice]:
    return [slice(first, first + _BATCH) for first in range(0, count, _BATCH)]


def _squeeze(values: Floats, period: float | None, widest: float) -> tuple[Floats, float]:
    """Narrow every empty stretch of one axis to `widest`. Gives the new values and period."""
    wrapped = values if period is None else values % period
    order = np.argsort(wrapped)
    rising = wrapped[order]
    around = widest if period is None else period - (rising[-1] - rising[0])
    reached = np.cumsum(np.minimum(np.append(np.diff(rising), [around]), widest))
    squeezed = np.zeros_like(values)
    squeezed[order[1:]] = reached[:-1]
    return squeezed, reached[-1]
