"""Trajectories, read one frame after another by MDAnalysis.

Its usual readers of .xtc and .trr first pass over the whole file, and save what they learn beside
it. So those two are read through its lower layer, which also gives the box as it was stored.
"""

from __future__ import annotations

import contextlib
import itertools
import re
import warnings
from collections.abc import Generator, Iterator
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np

from oclnb import display
from oclnb.errors import Error, InputError, UnsupportedError
from oclnb.formats.coordinates.gro import parse_gro
from oclnb.formats.coordinates.structure import MAX_STRUCTURE_BYTES
from oclnb.formats.text import NUMBER, PathLike, as_path, read_lines, require_file
from oclnb.physics.arrays import Floats
from oclnb.physics.box import box_from_cell

_NM_PER_ANGSTROM = 0.1
_NO_TIMES = "The file has no times, so its frames are counted as 1 ps apart."


class TrajectoryFrame(NamedTuple):
    """One frame of a trajectory.

    Attributes:
        time: in ps.
        positions: (N, 3), in nm.
        box: the three vectors as rows, in nm, or None if the frame has no box.
    """

    time: float
    positions: Floats
    box: Floats | None


class _CutOff(Exception):
    """The file ends in the middle of a frame."""


def mdanalysis(purpose: str) -> ModuleType:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Importing it also changes the filters.
            import MDAnalysis
    except ImportError:
        raise UnsupportedError(
            f"{purpose} needs MDAnalysis: pip install 'oclnb[trajectories]'"
        ) from None
    return MDAnalysis


class TrajectoryFile:
    """Iterate over it for the frames. One is in memory at a time, and no file is written.

    Args:
        path: an .xtc, .trr, .dcd, .nc, .tng, .gro, .pdb or other file that MDAnalysis reads.
        n_atoms: how many atoms each frame must have.

    Attributes:
        notes: what the latest pass over the file left out or assumed, in sentences.
        share_read: how much of the file that pass has read, from 0 to 1.

    Example:
        for time, positions, box in TrajectoryFile("md.xtc", system.n_atoms):
            nonbonded.compute(positions, box=box)
    """

    def __init__(self, path: PathLike, n_atoms: int) -> None:
        self.path, self.n_atoms = as_path(path).absolute(), n_atoms
        self.notes: list[str] = []
        self.share_read = 0.0
        require_file(self.path)
        if not self.path.stat().st_size:
            raise InputError("the file is empty", self.path)

    def __iter__(self) -> Generator[TrajectoryFrame]:
        self.notes, self.share_read = [], 0.0
        readers = {".xtc": self._xdr, ".trr": self._xdr, ".gro": self._gro}
        suffix = Path(self.path.name.lower().removesuffix(".gz")).suffix
        frames, count = readers[suffix]() if suffix in readers else _quietly(self._other()), 0
        try:
            while (frame := self._next(frames, count)) is not None:
                self._check_atoms(len(frame.positions))
                count += 1
                yield frame
        finally:
            frames.close()
        if not count:
            raise InputError("holds no whole frame with positions", self.path)
        self.share_read = 1.0

    def _next(self, frames: Iterator[TrajectoryFrame], count: int) -> TrajectoryFrame | None:
        whole = display.format_count(count, "whole frame")
        try:
            return next(frames, None)
        except _CutOff:
            self.notes.append(f"The last frame of {self.path.name} is cut off, after {whole}.")
            return None
        except (Error, MemoryError):
            raise
        except Exception as error:  # Each reader has its own ways to fail.
            where = f"is damaged after {whole}" if count else "cannot be read as a trajectory"
            reason = str(error).strip().partition("\n")[0] or type(error).__name__
            raise InputError(f"{where}: {reason}", self.path) from None

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def _check_atoms(self, count: int) -> None:
        if count != self.n_atoms:
            advice = ". Was only a part saved, by compressed-x-grps?" * (count < self.n_atoms)
            raise InputError(
                f"has {count:,} atoms in a frame, but the system has {self.n_atoms:,}{advice}",
                self.path,
            )

    def _xdr(self) -> Generator[TrajectoryFrame]:
        formats = mdanalysis("reading a trajectory").lib.formats.libmdaxdr
        opener = formats.XTCFile if self.path.suffix.lower() == ".xtc" else formats.TRRFile
        size, end = self.path.stat().st_size, 0
        with opener(str(self.path)) as file:
            self._check_atoms(file.n_atoms)
            try:
                for frame in file:
                    end = file._bytes_tell()
                    self.share_read = min(end / size, 1.0)
                    if not getattr(frame, "hasx", True):
                        self._note("Frames with only velocities or forces were left out.")
                        continue
                    # The shortest decimal that gives the stored float32: 0.1, not 0.100000001.
                    time = float(str(np.float32(frame.time)))
                    yield TrajectoryFrame(time, frame.x, frame.box if frame.box.any() else None)
            except OSError:
                if file._bytes_tell() < size:
                    raise
            if end < size:
                if file._bytes_tell() < size:
                    raise OSError("the next frame cannot be decoded")
                raise _CutOff

    def _gro(self) -> Generator[TrajectoryFrame]:
        """MDAnalysis would read only the first frame."""
        lines: Iterator[str] = read_lines(self.path, 100 * MAX_STRUCTURE_BYTES)
        size = read = 0
        for number in itertools.count():
            block = list(itertools.islice(lines, self.n_atoms + 3))
            if not any(map(str.strip, block)):
                return
            if number == 0 and block[1:] and block[1].strip().isdecimal():
                self._check_atoms(int(block[1]))
            # A box that was cut short may still read as one, but every frame's is equally long.
            size = size or len(block[-1].rstrip())
            if len(block) < self.n_atoms + 3 or len(block[-1].rstrip()) < size:
                if (following := next(lines, None)) is None:
                    raise _CutOff
                lines = itertools.chain([following], lines)
            try:
                frame = parse_gro(iter(block), self.path)
            except InputError as error:
                line = error.line and error.line + number * len(block)
                raise InputError(error.reason, self.path, line) from None
            read += sum(map(len, block)) + len(block)
            self.share_read = min(read / self.path.stat().st_size, 1.0)
            if (time := re.search(rf"\bt= *({NUMBER.pattern})", frame.title)) is None:
                self._note(_NO_TIMES)
            yield TrajectoryFrame(float(time[1]) if time else number, frame.positions, frame.box)

    def _other(self) -> Generator[TrajectoryFrame]:
        core = mdanalysis("reading a trajectory").coordinates.core
        try:
            kind = core.get_reader_for(str(self.path))
        except ValueError:
            raise UnsupportedError(
                "is no kind of trajectory that MDAnalysis reads, such as .xtc, .trr or .dcd",
                self.path,
            ) from None
        # A reader that failed to open would fail again when collected, and print a traceback.
        kind = type(kind.__name__, (kind,), {"__del__": lambda reader: None})
        with kind(str(self.path), n_atoms=self.n_atoms) as reader:
            total, count = reader.n_frames, 0
            try:
                for step in reader:
                    if "dt" not in step.data and "time" not in step.data:
                        self._note(_NO_TIMES)
                    count += 1
                    self.share_read = count / total
                    positions = step.positions.astype(float) * _NM_PER_ANGSTROM
                    yield TrajectoryFrame(float(step.time), positions, _box(step.dimensions))
            except (OSError, ValueError, EOFError):
                if count == 0 or count < total - 1:
                    raise
            if count < total or _has_spare_bytes(reader, self.path):
                raise _CutOff


def _quietly(frames: Generator[TrajectoryFrame]) -> Generator[TrajectoryFrame]:
    """MDAnalysis's readers warn of what no energy depends on, such as a missing time step."""
    with contextlib.closing(frames):
        while True:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                frame = next(frames, None)
            if frame is None:
                return
            yield frame


def _box(cell: Floats | None) -> Floats | None:
    if cell is None or not cell[:3].all():
        return None
    return box_from_cell(cell[:3].astype(float) * _NM_PER_ANGSTROM, cell[3:].astype(float))


def _has_spare_bytes(reader: object, path: Path) -> bool:
    """MDAnalysis counts a .dcd's frames by its size, and says nothing of a remainder."""
    file = getattr(reader, "_file", None)
    if file is None or not hasattr(file, "_framesize"):
        return False
    return bool((path.stat().st_size - file._header_size - file._firstframesize) % file._framesize)
