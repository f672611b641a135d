"""Periodic boxes, held as GROMACS holds them: rows a, b, c of a lower triangular matrix, in nm."""

from __future__ import annotations

import math

import numpy as np

from oclnb.errors import InputError
from oclnb.physics.arrays import Floats, floats, read_only
from oclnb.physics.units import without_unit

# A box read from text may be skewed a little past one half by rounding. GROMACS allows the same.
_SKEW_LIMIT = 0.5 * 1.001


def as_box(value: object) -> Floats | None:
    """A reduced (3, 3) box from one edge, three edges or three vectors. None stays None."""
    if value is None:
        return None
    value = without_unit("box", value)
    shape = (value if isinstance(value, np.ndarray) else np.asarray(value, dtype=object)).shape
    if shape not in ((), (1,), (3,), (3, 3)):
        raise InputError(f"box must be one edge, three edges or three vectors, not shape {shape}")
    numbers = floats("box", value, shape)
    # A trajectory has a new box in each frame, and NumPy is slow for nine numbers.
    box = a, b, c = (numbers if shape == (3, 3) else np.eye(3) * numbers).tolist()
    if min(edges := (a[0], b[1], c[2])) <= 0:
        raise InputError(f"box edges must be positive, not {np.array(edges)}; None means no box")
    if max(abs(a[1]), abs(a[2]), abs(b[2])) > 1e-9 * max(*a, *b, *c):
        raise InputError(
            "box rows must be the vectors a, b and c, with a along x and b in the xy plane"
        )
    a[1] = a[2] = b[2] = 0.0
    for row, axis in ((2, 1), (2, 0), (1, 0)):
        skew = box[row][axis] / box[axis][axis]
        if abs(skew) > _SKEW_LIMIT:
            box[row] = (box[row] - np.round(skew) * np.array(box[axis])).tolist()
    return read_only(np.array(box))


def box_from_cell(lengths: Floats, degrees: Floats) -> Floats:
    """Box vectors from a crystallographer's a, b, c and alpha, beta, gamma."""
    cos_alpha, cos_beta, cos_gamma = np.where(degrees == 90, 0.0, np.cos(np.radians(degrees)))
    volume2 = 1 - cos_alpha**2 - cos_beta**2 - cos_gamma**2 + 2 * cos_alpha * cos_beta * cos_gamma
    if not volume2 > 1e-12:
        raise InputError(f"the cell angles {degrees} enclose no volume")
    sin_gamma = np.sqrt(1 - cos_gamma**2)
    c = [cos_beta, (cos_alpha - cos_beta * cos_gamma) / sin_gamma, np.sqrt(volume2) / sin_gamma]
    return lengths[:, None] * np.array([[1, 0, 0], [cos_gamma, sin_gamma, 0], c])


def longest_cutoff(box: Floats) -> float:
    """The longest cut-off that the box allows: half the shortest vector, or less if very skewed."""
    a, b, c = box.tolist()  # Every evaluation asks, and NumPy is slow for nine numbers.
    half_shortest = min(math.hypot(*a), math.hypot(*b), math.hypot(*c)) / 2
    return float(min(half_shortest, a[0], b[1] - abs(c[1]), c[2]))


def wrap(positions: Floats, box: Floats) -> Floats:
    """The image of each position in the brick from the origin to the box's diagonal."""
    for axis in (2, 1, 0):
        positions = positions - np.floor(positions[..., axis, None] / box[axis, axis]) * box[axis]
    return positions


def minimum_image(vectors: Floats, box: Floats | None) -> Floats:
    """The shortest image of each vector, if it is shorter than half of every diagonal entry."""
    if box is not None:
        for axis in (2, 1, 0):
            vectors = vectors - np.round(vectors[..., axis, None] / box[axis, axis]) * box[axis]
    return vectors


def describe_box(box: Floats | None) -> str:
    if box is None:
        return "no box"
    edges = " × ".join(f"{edge:.4g}" for edge in np.linalg.norm(box, axis=1))
    return f"{'triclinic ' if np.tril(box, -1).any() else ''}box {edges} nm"
