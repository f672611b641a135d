"""A trajectory of any kind, one frame after another."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from oclnb import display
from oclnb.errors import InputError
from oclnb.formats.frames.frame import CutOff, Damage, FrameSource, StoredFrame, TrajectoryFrame
from oclnb.formats.frames.lammps import lammps_frames
from oclnb.formats.frames.library import library_frames
from oclnb.formats.frames.mdcrd import mdcrd_frames
from oclnb.formats.frames.text import g96_frames, gro_frames, pdb_frames, xyz_frames
from oclnb.formats.frames.xtc import decoded, xtc_frames
from oclnb.formats.text import PathLike, as_path, require_file
from oclnb.formats.trr import trr_frames
from oclnb.physics.arrays import floats, whole_number
from oclnb.physics.box import as_box

_ZEROED_ATOMS = 40  # A disk's sector holds the coordinates of more than these.
_BINARY_READERS = {".xtc": xtc_frames, ".trr": trr_frames}
_TEXT_READERS = {
    ".gro": gro_frames,
    ".g96": g96_frames,
    **dict.fromkeys((".pdb", ".ent", ".brk"), pdb_frames),
    **dict.fromkeys((".xyz", ".extxyz"), xyz_frames),
    **dict.fromkeys((".mdcrd", ".trj", ".crdbox"), mdcrd_frames),
    **dict.fromkeys((".lammpstrj", ".lammpsdump", ".dump"), lammps_frames),
}


class TrajectoryFile:
    """Iterate over it for the frames. Few are in memory at a time, and no file is written.

    Args:
        path: an .xtc, .trr, .gro, .g96, .pdb, .xyz, .mdcrd or .lammpstrj, or another file that
            MDAnalysis reads, such as a .dcd or .nc.
        n_atoms: how many atoms each frame must have.
        box: the structure's, in nm. It gives the angles that an .mdcrd lacks.
        dt: the time step in ps, for a file that has steps in place of times.

    Attributes:
        notes: what the latest pass over the file left out or assumed, in sentences.
        share_read: how much of the file that pass has read, from 0 to 1.

    Example:
        for time, positions, box in TrajectoryFile("md.xtc", system.n_atoms):
            nonbonded.compute(positions, box=box)
    """

    def __init__(
        self, path: PathLike, n_atoms: int, *, box: ArrayLike | None = None, dt: float | None = None
    ) -> None:
        self.path, self.n_atoms = as_path(path).absolute(), n_atoms
        self._box, self._dt = as_box(box), None if dt is None else float(floats("dt", dt, ()))
        self.notes: list[str] = []
        self.share_read = 0.0
        require_file(self.path)
        if not self.path.stat().st_size:
            raise InputError("the file is empty", self.path)

    def __iter__(self) -> Generator[TrajectoryFrame]:
        return self.frames()

    def frames(self, *, every: int = 1, done: Iterable[float] = ()) -> Generator[TrajectoryFrame]:
        """Some of the frames. Those of an .xtc that are passed over are not decoded.

        Args:
            every: give only every so many, from the first on.
            done: the times of as many of these as are to be passed over too.
        """
        whole_number("every", every, 1, 10**9)
        source = FrameSource(self.path, self.n_atoms, self._box, self._dt)
        self.notes, self.share_read = source.notes, 0.0
        with contextlib.ExitStack() as stack:
            found = stack.enter_context(contextlib.closing(self._stored(source)))
            wanted: Iterator[StoredFrame] = itertools.islice(found, 0, None, every)
            for time in done:
                if (earlier := next(wanted, None)) is None or earlier.time != time:
                    message = "no longer starts with the frames that are done; make a new Rerun"
                    raise InputError(message, self.path)
            if self._reader is xtc_frames:
                wanted = stack.enter_context(contextlib.closing(decoded(source, wanted)))
            try:
                for frame in wanted:
                    assert frame.time is not None
                    self.share_read = frame.share
                    yield TrajectoryFrame(frame.time, frame.positions, frame.box)
            except Damage as damage:
                raise self._damaged(damage, damage.number or 0) from None
        self.share_read = 1.0

    @property
    def _reader(self) -> Callable[[FrameSource], Generator[StoredFrame]]:
        name = self.path.name.lower()
        text_reader = _TEXT_READERS.get(Path(name.removesuffix(".gz").removesuffix(".bz2")).suffix)
        return text_reader or _BINARY_READERS.get(Path(name).suffix, library_frames)

    def _stored(self, source: FrameSource) -> Generator[StoredFrame]:
        """Every frame, with its number and a time."""
        count, time, zeros = 0, -1.0, None
        try:
            with contextlib.closing(self._reader(source)) as frames:
                for frame in frames:
                    if self._reader is not xtc_frames:
                        source.check_atoms(len(frame.positions))
                        zeros = _checked_zeros(frame.positions, zeros)
                    if frame.time is None:
                        source.note("Frames without a time are counted as 1 ps apart.")
                    time = time + 1 if frame.time is None else frame.time
                    yield frame._replace(time=time, number=count)
                    count += 1
        except CutOff:
            whole = display.format_count(count, "whole frame")
            source.notes.append(f"The last frame of {self.path.name} is cut off, after {whole}.")
        except Damage as damage:
            raise self._damaged(damage, count) from None
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror or error}", self.path) from None
        if not count:
            raise InputError("holds no whole frame with positions", self.path)

    def _damaged(self, damage: Damage, count: int) -> InputError:
        whole = display.format_count(count, "whole frame")
        where = f"is damaged after {whole}" if count else "cannot be read as a trajectory"
        return InputError(f"{where}: {damage}", self.path)


def _checked_zeros(positions: np.ndarray, before: np.ndarray | None) -> np.ndarray:
    """Which coordinates are exactly 0. A long new stretch of them is a block that was lost.

    Those of a frozen wall or a flat system were there in the frame before.
    """
    zeros: np.ndarray = positions == 0
    if before is not None and np.count_nonzero(zeros) >= _ZEROED_ATOMS:
        for atoms in map(np.flatnonzero, (zeros & ~before).T):
            if (atoms[_ZEROED_ATOMS - 1 :] - atoms[: 1 - _ZEROED_ATOMS] < _ZEROED_ATOMS).any():
                raise Damage("a stretch of the next frame's coordinates has become zeros")
    return zeros
