"""The other trajectories that MDAnalysis reads, such as .dcd and .nc, by way of a child process."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
from collections.abc import Generator, Iterator
from types import ModuleType
from typing import Any

import numpy as np

from oclnb.errors import InputError, UnsupportedError
from oclnb.formats.frames.decoder import Decoder, DecoderEnded, Parent, in_good_time
from oclnb.formats.frames.frame import (
    NM_PER_ANGSTROM,
    CutOff,
    Damage,
    FrameSource,
    StoredFrame,
    shortest_decimal,
)
from oclnb.physics.arrays import Floats
from oclnb.physics.box import box_from_cell


def require_mdanalysis(purpose: str) -> None:
    """Without importing it, which takes a second."""
    if importlib.util.find_spec("MDAnalysis") is None:
        raise UnsupportedError(f"{purpose} needs MDAnalysis: pip install 'oclnb[trajectories]'")


def mdanalysis(purpose: str) -> ModuleType:
    require_mdanalysis(purpose)
    import MDAnalysis

    return MDAnalysis


def library_frames(source: FrameSource) -> Generator[StoredFrame]:
    require_mdanalysis(f"reading {source.path.name}")
    child = Decoder(__name__, "serve", str(source.path), str(source.n_atoms))
    with contextlib.closing(child):
        try:
            yield from iter(child.receive, None)
        except DecoderEnded as error:
            raise Damage(str(error)) from None


def serve(path: str, n_atoms: str) -> None:
    """What the child runs. It sends each frame, and then None or what went wrong."""
    parent, frames = Parent(), _frames(path, int(n_atoms))
    step = functools.partial(next, frames, None)
    try:
        # Some readers pass over the whole file first.
        while frame := in_good_time(step, os.path.getsize(path)):
            parent.send(frame)
    except (CutOff, UnsupportedError) as error:
        parent.send(error)
    except Exception as error:  # Each reader has its own ways to fail.
        parent.send(Damage(str(error).strip().partition("\n")[0] or type(error).__name__))
    else:
        parent.send(None)


def _frames(path: str, n_atoms: int) -> Iterator[StoredFrame]:
    try:
        kind = mdanalysis("it").coordinates.core.get_reader_for(path)
    except ValueError:
        raise UnsupportedError(
            "is no kind of trajectory that is read, such as .xtc, .trr, .dcd or .pdb", path
        ) from None
    reader = kind(path, n_atoms=n_atoms)
    total, count = reader.n_frames, 0
    try:
        for step in reader:
            count += 1
            positions = step.positions.astype(float) * NM_PER_ANGSTROM
            time = _time(step, reader.format == "DCD")
            yield StoredFrame(time, positions, _box(step.dimensions), count / total)
    except InputError:
        raise
    except (OSError, ValueError, EOFError):
        if count == 0 or count < total - 1:
            raise
    if count < total - 1:  # MDAnalysis ends its loop at an error, and says nothing.
        raise Damage("the next frame cannot be decoded")
    if count < total or _has_spare_bytes(reader, path):
        raise CutOff


def _time(step: Any, is_dcd: bool) -> float | None:
    if "dt" not in step.data and "time" not in step.data:
        return None
    time = float(step.time)
    if (
        is_dcd and step.dt
    ):  # Its step is a float32 in CHARMM's units, so 2 fs come back as 1.9999999.
        return float(f"{time / step.dt * float(f'{step.dt:.6g}'):.12g}")
    return shortest_decimal(time) if float(np.float32(time)) == time else time


def _box(cell: Floats | None) -> Floats | None:
    """None also for the cell of 1 Å that stands for no box."""
    if cell is None or not cell[:3].all() or (cell[:3] == 1).all():
        return None
    return box_from_cell(cell[:3].astype(float) * NM_PER_ANGSTROM, cell[3:].astype(float))


def _has_spare_bytes(reader: object, path: str) -> bool:
    """MDAnalysis counts a .dcd's frames by its size, and says nothing of a remainder."""
    file = getattr(reader, "_file", None)
    if file is None or not hasattr(file, "_framesize"):
        return False
    return bool(
        (os.path.getsize(path) - file._header_size - file._firstframesize) % file._framesize
    )
