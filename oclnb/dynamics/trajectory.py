"""The positions at each report."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oclnb.errors import InputError
from oclnb.formats.coordinates.gro import write_gro
from oclnb.formats.trr import write_trr
from oclnb.physics import System
from oclnb.physics.arrays import Floats

MAX_BYTES = 400_000_000


class Snapshot(NamedTuple):
    step: int
    time: float  # ps
    positions: NDArray[np.float32]  # (N, 3) nm, with whole molecules


class Trajectory:
    """Snapshots in order, each with a `step`, a `time` in ps and (N, 3) `positions` in nm.

    Past `MAX_BYTES`, every other one is dropped and `stride` doubles.

    Args:
        system: gives the atoms' names and the box.
    """

    def __init__(self, system: System) -> None:
        self.system = system
        self.stride = 1
        self._snapshots: list[Snapshot] = []
        self._offered = 0

    def add(self, step: int, time: float, positions: Floats) -> None:
        """Offer the (N, 3) `positions` in nm at `time` in ps. One offer in `stride` is kept."""
        if self._offered % self.stride == 0:
            self._snapshots.append(Snapshot(step, time, positions.astype(np.float32)))
        self._offered += 1
        if len(self) > 2 and len(self) * 12 * self.system.n_atoms > MAX_BYTES:
            self._snapshots, self.stride = self._snapshots[::2], 2 * self.stride

    def __len__(self) -> int:
        return len(self._snapshots)

    def __iter__(self) -> Iterator[Snapshot]:
        return iter(list(self._snapshots))

    def __getitem__(self, index: int) -> Snapshot:
        return self._snapshots[index]

    def save(self, path: str | os.PathLike[str]) -> tuple[Path, Path]:
        """Write a .trr file, and beside it a .gro file with the atoms' names. Gives (.gro, .trr).

        That is the order in which `MDAnalysis.Universe` takes them. An existing .gro file, which
        may be the input, is never replaced: the new one is then numbered.
        """
        target = Path(path).expanduser()
        if target.suffix.lower() != ".trr":
            raise InputError("a trajectory is saved as .trr; give the name that ending", target)
        write_trr(target, self, self.system.box)
        names, number = target.with_suffix(".gro"), 1
        while names.exists():
            names = target.with_name(f"{target.stem}-{(number := number + 1)}.gro")
        return write_gro(names, self.system.with_positions(self[0].positions)), target

    def __repr__(self) -> str:
        return f"<Trajectory: {len(self)} snapshots of {self.system.n_atoms:,} atoms>"
