"""Finds out whether a launch relies on the lanes of a warp running together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oclnb.emulator.batch import Allowance, Batch
from oclnb.emulator.checks.flow import byte_flow
from oclnb.emulator.checks.races import Race, RaceFinder
from oclnb.emulator.dispatch import Dispatch
from oclnb.emulator.ir.syntax import Instruction
from oclnb.emulator.lanes import Lanes
from oclnb.emulator.memory import Stray, Touch
from oclnb.emulator.observer import LaunchObserver
from oclnb.emulator.place import Place

_NARROW, _WIDE = 32, 64
_WITHIN_A_WARP, _BETWEEN_WARPS = 1, 2
_SAMPLED_GROUPS = 8


class LockStepNeed(NamedTuple):
    """Warps of `lanes` exchange values at `place` with no barrier.

    `race` is a line where different warps do so too, which no lock-step makes right.
    """

    lanes: int
    place: Place
    race: Place | None


def lock_step_needed(dispatch: Dispatch, allowance: Allowance) -> LockStepNeed | None:
    """What some of its work-groups show. The launch's own arrays stay as they are."""
    wide = _exchanges(dispatch, _WIDE, allowance)
    if not wide[_WITHIN_A_WARP]:
        return None
    narrow = _exchanges(dispatch, _NARROW, allowance)
    lanes = _WIDE if narrow[_BETWEEN_WARPS] - wide[_BETWEEN_WARPS] else _NARROW
    return LockStepNeed(lanes, min(wide[_WITHIN_A_WARP]), min(wide[_BETWEEN_WARPS], default=None))


def _exchanges(dispatch: Dispatch, lanes: int, allowance: Allowance) -> dict[int, set[Place]]:
    watch, count = _ExchangeWatch(), dispatch.grid(lanes).groups
    groups = np.unique(np.linspace(0, count - 1, _SAMPLED_GROUPS).astype(np.int64))
    dispatch.copy().run(lanes, optimise=False, observer=watch, groups=groups, allowance=allowance)
    return watch.places


class _ExchangeWatch(LaunchObserver):
    """`places` has the lines of races within a group, by their distance."""

    def __init__(self) -> None:
        self._races = RaceFinder(())
        self.places: dict[int, set[Place]] = {_WITHIN_A_WARP: set(), _BETWEEN_WARPS: set()}

    def begin(self, batch: Batch) -> None:
        self._races.begin(batch, byte_flow(batch.kernel))

    def access(self, touch: Touch) -> None:
        for race in filter(_is_an_exchange, self._races.access(touch)):
            self.places[race.distance].add(race.later.point.places[0])

    def tolerates(self, stray: Stray) -> bool:
        return True

    def fence(self, instruction: Instruction, lanes: Lanes) -> None:
        if instruction.callee == "sub_group_barrier":
            self._races.warp_barrier(instruction, lanes)

    def barrier(self, arrivals: Sequence[tuple[Instruction, Lanes]]) -> None:
        for instruction, lanes in arrivals:
            self._races.barrier(instruction, lanes)


def _is_an_exchange(race: Race) -> bool:
    """Races in plain global memory, as in a search of a graph, are right in any order."""
    points = race.later.point, race.earlier.point
    meant = race.region.space == "local" or all(point.volatile for point in points)
    plain = all(point.action != "atomic" for point in points)
    return meant and plain and not race.unfenced and race.distance <= _BETWEEN_WARPS
