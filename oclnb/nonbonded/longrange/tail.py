"""The Lennard-Jones tail correction as a term. It has no forces, and is computed on the host."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oclnb.forces import BoundTerm, Contribution, ForceTerm, Workspace
from oclnb.opencl import BuildRequest, Device, Launch, Program
from oclnb.physics import Settings, System, tail_correction
from oclnb.physics.arrays import Floats
from oclnb.physics.terms.tail import TailCorrection

ROW = "Disper. corr."


@dataclass(frozen=True)
class Tail(ForceTerm):
    """GROMACS's "Disper. corr.", as `settings.dispcorr` asks for it. A result has it as `tail`."""

    name = "tail correction"
    covers = ("tail correction",)

    def requests(self, system: System, settings: Settings, device: Device) -> list[BuildRequest]:
        """Nothing is compiled."""
        return []

    def bind(
        self, space: Workspace, programs: Sequence[Program], system: System, settings: Settings
    ) -> BoundTerm:
        """The result follows the box."""
        return BoundTail(system, settings)

    def reference(self, system: System, settings: Settings) -> Contribution:
        """The same numbers, with forces of zero."""
        tail = tail_correction(system, settings)
        return Contribution({ROW: tail.energy}, np.zeros_like(system.positions), tail.virial)


class BoundTail:
    def __init__(self, system: System, settings: Settings) -> None:
        self._system, self._settings = system, settings

    def set_box(self, system: System) -> None:
        self._system = system
        vars(self).pop("correction", None)

    @functools.cached_property
    def correction(self) -> TailCorrection:
        return tail_correction(self._system, self._settings)

    def launches(self, energies: bool) -> list[Launch]:
        return []

    def energies(self) -> dict[str, float]:
        return {ROW: self.correction.energy}

    def virial(self) -> Floats:
        return self.correction.virial
