"""What the readers of trajectories share.

Each reader is a generator that takes a `FrameSource` and gives a `StoredFrame` for each frame. It
raises `CutOff` if the file ends within a frame, and `Damage` if it cannot go on.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from oclnb.errors import InputError
from oclnb.physics.arrays import Floats

NM_PER_ANGSTROM = 0.1
_MOST_NOTES = 20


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


class StoredFrame(NamedTuple):
    """A frame as a reader finds it. The positions of an .xtc are still to be decoded."""

    time: float | None
    positions: Any
    box: Floats | None
    share: float  # Of the file, up to the end of this frame.
    number: int = 0  # How many frames come before it. `TrajectoryFile` counts them.


class CutOff(Exception):
    """The file ends in the middle of a frame."""


class Damage(Exception):
    """A frame cannot be read. `number` says which, where it is not the one after the last found."""

    def __init__(self, reason: str, number: int | None = None) -> None:
        super().__init__(reason)
        self.number = number


@dataclass
class FrameSource:
    """One pass over a trajectory: what is known beforehand, and what had to be assumed."""

    path: Path
    n_atoms: int
    box: Floats | None
    dt: float | None
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes and len(self.notes) < _MOST_NOTES:
            self.notes.append(text)

    def check_atoms(self, count: int) -> None:
        if count != self.n_atoms:
            advice = (
                ". Was only a part saved, by compressed-x-grps?" if count < self.n_atoms else ""
            )
            raise InputError(
                f"has {count:,} atoms in a frame, but the system has {self.n_atoms:,}{advice}",
                self.path,
            )

    def time_of_step(self, step: int) -> float:
        if self.dt is None:
            self.note("The file has steps and no times, and no dt was given, so times are steps.")
            return step
        self.note(f"The file has steps and no times. A step was taken as dt = {self.dt:g} ps.")
        return float(f"{step * self.dt:.15g}")


def shortest_decimal(stored: float) -> float:
    """The number that was meant by a float32: 0.1, not 0.100000001."""
    return float(str(np.float32(stored)))
