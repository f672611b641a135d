"""The positions at each report."""

from __future__ import annotations

import os
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from oclnb.errors import Error, InputError
from oclnb.formats.coordinates.gro import write_gro
from oclnb.formats.trr import write_trr
from oclnb.physics import System
from oclnb.physics.arrays import Floats
from oclnb.storage import free_path

_BYTES_IN_MEMORY = 16_000_000


class Snapshot(NamedTuple):
    step: int
    time: float  # ps
    positions: NDArray[np.float32]  # (N, 3) nm, with whole molecules


class Trajectory:
    """Snapshots in order, each with a `step`, a `time` in ps and (N, 3) `positions` in nm.

    Every snapshot is kept. Past 16 MB they go to a temporary file, in the folder that `TMPDIR`
    names, which has no name and vanishes with the trajectory.

    Args:
        system: gives the atoms' names and the box.
        snapshots: the first ones.

    Attributes:
        stride: the offers to `add` for each snapshot that is kept, which is always 1.
    """

    stride = 1

    def __init__(self, system: System, snapshots: Iterable[Snapshot] = ()) -> None:
        self.system = system
        self._moments: list[tuple[int, float]] = []  # The step and the time of each snapshot.
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY, buffering=0)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)
        for snapshot in snapshots:
            self.add(*snapshot)

    def add(self, step: int, time: float, positions: Floats | NDArray[np.float32]) -> None:
        """Keep the (N, 3) `positions` in nm of `step`, which is at `time` in ps."""
        rest = memoryview(positions.astype(np.float32).reshape(self.system.n_atoms, 3).tobytes())
        with self._lock:
            try:
                self._file.seek(len(self) * len(rest))
                while rest:
                    rest = rest[self._file.write(rest) :]
            except OSError as error:
                raise Error(
                    f"The snapshot of step {step:,} cannot be written to {tempfile.gettempdir()}: "
                    f"{error.strerror}. The {len(self):,} before it are kept. Make room, or run "
                    "with snapshots=False."
                ) from None
            self._moments.append((step, time))

    def __len__(self) -> int:
        return len(self._moments)

    def __iter__(self) -> Iterator[Snapshot]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, index: int) -> Snapshot: ...
    @overload
    def __getitem__(self, index: slice) -> list[Snapshot]: ...
    def __getitem__(self, index: int | slice) -> Snapshot | list[Snapshot]:
        places = range(len(self))[index]
        if isinstance(places, range):
            return [self[place] for place in places]
        positions = np.empty((self.system.n_atoms, 3), np.float32)
        with self._lock:
            self._file.seek(places * positions.nbytes)
            self._file.readinto(positions.data)
        return Snapshot(*self._moments[places], positions)

    def __reduce__(self) -> tuple[Any, ...]:
        return Trajectory, (self.system, list(self))

    def save(self, path: str | os.PathLike[str]) -> tuple[Path, Path]:
        """Write a .trr file, and beside it a .gro file with the atoms' names. Gives (.gro, .trr).

        That is the order in which `MDAnalysis.Universe` takes them. An existing .gro file, which
        may be the input, is never replaced: the new one is then numbered. A .trr is replaced
        only if oclnb saved it.
        """
        target = Path(path).expanduser()
        if target.suffix.lower() != ".trr":
            raise InputError("a trajectory is saved as .trr; give the name that ending", target)
        write_trr(target, self, self.system.box)
        names = free_path(target.with_suffix(".gro"))
        return write_gro(names, self.system.with_positions(self[0].positions)), target

    def __repr__(self) -> str:
        return f"<Trajectory: {len(self)} snapshots of {self.system.n_atoms:,} atoms>"
