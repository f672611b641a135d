"""GROMACS's full-precision trajectory format: big-endian frames, one after another."""

from __future__ import annotations

import math
import os
import struct
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from oclnb.formats.frames.frame import CutOff, Damage, FrameSource, StoredFrame, shortest_decimal
from oclnb.physics.arrays import Floats
from oclnb.storage import FileKind

_MAGIC, _VERSION = 1993, b"GMX_trn_file"
# GROMACS's own is somebody's input, and must never be replaced. Ours have a lambda of minus zero.
_OUR_LAMBDA = -0.0
TRR_FILE = FileKind("a trajectory that oclnb saved", rb".{12}%s.{56}\x80\0\0\0" % _VERSION)
_MARK = struct.pack(">3i", _MAGIC, len(_VERSION) + 1, len(_VERSION)) + _VERSION
# The bytes of each block: input record, energies, box, virial, pressure, topology, symbols,
# positions, velocities and forces. Then the number of atoms, the step, and a count of energies.
_SIZES = struct.Struct(">13i")


def write_trr(
    path: str | os.PathLike[str], frames: Iterable[tuple[int, float, ArrayLike]], box: Floats | None
) -> Path:
    """Each frame is a step, a time in ps, and positions (N, 3) in nm."""
    return TRR_FILE.write(path, _blocks(frames, box))


def _blocks(frames: Iterable[tuple[int, float, ArrayLike]], box: Floats | None) -> Iterator[bytes]:
    cell = b"" if box is None else box.astype(">f4").tobytes()
    for step, time, positions in frames:
        points = np.asarray(positions, ">f4")
        sizes = 0, 0, len(cell), 0, 0, 0, 0, points.nbytes, 0, 0
        yield from [
            _MARK,
            struct.pack(">13i2f", *sizes, len(points), step % 2**31, 0, time, _OUR_LAMBDA),
            cell,
            points.tobytes(),
        ]


def trr_frames(source: FrameSource) -> Generator[StoredFrame]:
    """In the precision of the file."""
    size, n_atoms, offset = source.path.stat().st_size, source.n_atoms, 0
    with source.path.open("rb") as file:
        while offset < size:
            head = file.read(len(_MARK) + _SIZES.size)
            if not _MARK.startswith(head[: len(_MARK)]):
                raise Damage("the next frame does not start as one of a .trr")
            if len(head) < len(_MARK) + _SIZES.size:
                raise CutOff
            _, _, *tensors, _, _, x, v, f, count, _, _ = _SIZES.unpack_from(head, len(_MARK))
            if not offset:
                source.check_atoms(count)
            widths = {each / 9 for each in tensors} | {each / (3 * n_atoms) for each in (x, v, f)}
            if count != n_atoms or widths - {0} not in ({4}, {8}):
                raise Damage("the header of the next frame makes no sense")
            width = int(max(widths))
            length = 2 * width + sum(tensors) + x + v + f  # The time and lambda come first.
            body = file.read(length)
            following = file.read(len(_MARK))
            in_order = len(body) == length and _MARK.startswith(following)
            if not in_order and _MARK in head[1:] + body + following[:-1]:
                raise Damage("the next frame is cut short, and another one follows it")
            if len(body) < length:
                raise CutOff
            offset = file.seek(offset + len(head) + length)
            if not x:
                source.note("Frames with only velocities or forces were left out.")
                continue
            numbers = np.frombuffer(body, f">f{width}", 2 + (sum(tensors) + x) // width)
            numbers = numbers.astype(f"=f{width}")
            time, box = float(numbers[0]), numbers[2 : 2 + tensors[0] // width]
            if not math.isfinite(time):
                raise Damage("the time of the next frame is no number")
            yield StoredFrame(
                shortest_decimal(time) if width == 4 else float(f"{time:.15g}"),
                numbers[-3 * n_atoms :].reshape(-1, 3),
                box.reshape(3, 3) if box.any() else None,
                offset / size,
            )
