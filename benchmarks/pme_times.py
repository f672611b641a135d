"""Times PME's kernels as they run within a step, for peers.py."""

from __future__ import annotations

import numpy as np

from oclnb import PME, Nonbonded, Runtime, Settings, System
from oclnb.tuning.pme import mesh_launches

PARTS = "spread", "FFTs and solve", "gather", "all of PME"
_REPEATS = 20


class MeshTimer:
    def __init__(self, rt: Runtime, system: System, settings: Settings) -> None:
        self._rt, self._short_range = rt, Nonbonded(rt, system, settings, terms=())
        self._launches = mesh_launches(rt, system, settings, PME())
        self._ballast = None if rt.device.kind == "cpu" else rt.buffer("ballast", 2**28)

    def measure(self) -> list[float]:
        """The median in ms of each of PARTS, by the device's events.

        On a CPU, the short-range kernel has just used the caches, and the whole includes the gaps
        between the kernels, as GROMACS's "PME mesh" does. On a GPU it is the sum of the kernels.
        """
        rounds = []
        with self._rt.trace.paused():
            # A GPU that waits for the host counts a part of the wait in the next kernel's time.
            if self._ballast:
                for _ in range(200):
                    self._ballast.fill(np.uint32(0))
            for _ in range(_REPEATS):
                if not self._ballast:
                    self._short_range.launch()
                rounds.append([launch.enqueue() for launch in self._launches])
            self._rt.finish()
        stamps = np.array([[(e.profile.start, e.profile.end) for e in each] for each in rounds])
        ms = (stamps[..., 1] - stamps[..., 0]) / 1e6
        whole = ms.sum(axis=1) if self._ballast else (stamps[:, -1, 1] - stamps[:, 0, 0]) / 1e6
        if len(self._launches) == 1:  # A small grid's steps are one launch.
            return [np.nan, np.nan, np.nan, float(np.median(whole))]
        return list(np.median([ms[:, 0], ms[:, 1:-1].sum(axis=1), ms[:, -1], whole], axis=1))
