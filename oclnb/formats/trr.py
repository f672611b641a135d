"""Writes GROMACS's full-precision trajectory format: big-endian frames, one after another."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from oclnb.physics.arrays import Floats
from oclnb.storage import FileKind

_MAGIC, _VERSION = 1993, b"GMX_trn_file"
TRR_FILE = FileKind("a .trr trajectory", rb".{12}" + _VERSION)


def write_trr(
    path: str | os.PathLike[str], frames: Iterable[tuple[int, float, ArrayLike]], box: Floats | None
) -> Path:
    """Each frame is a step, a time in ps, and positions (N, 3) in nm."""
    cell = b"" if box is None else box.astype(">f4").tobytes()
    parts = []
    for step, time, positions in frames:
        points = np.asarray(positions, ">f4")
        # The bytes of each block: input record, energies, box, virial, pressure, topology,
        # symbols, positions, velocities and forces.
        sizes = 0, 0, len(cell), 0, 0, 0, 0, points.nbytes, 0, 0
        parts += [
            struct.pack(">3i", _MAGIC, len(_VERSION) + 1, len(_VERSION)) + _VERSION,
            struct.pack(">13i2f", *sizes, len(points), step % 2**31, 0, time, 0.0),
            cell,
            points.tobytes(),
        ]
    return TRR_FILE.write(path, parts)
