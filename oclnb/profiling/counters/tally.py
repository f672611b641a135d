"""Watches a launch, and adds up what the requests of its warps cost."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from oclnb.emulator import Batch, Lanes, LaunchObserver, Place, Touch
from oclnb.emulator.lanes import Value
from oclnb.profiling.counters.costing.caches import CacheTrace, Contention
from oclnb.profiling.counters.models import GpuModel
from oclnb.profiling.counters.requests import (
    IDLE,
    Integers,
    distinct,
    least_wavefronts,
    most_on_one_address,
    packed_bytes,
    wavefronts,
)
from oclnb.profiling.counters.sites import AccessSite, KernelSites

MAX_PASSES = 24
_LANES_AT_ONCE, _EVENTS_AT_ONCE = 1 << 18, 1 << 12
_TRACED_GROUPS, _PRIVATE_LINES_IN_A_TURN = 3, 4
_PERIOD = 128  # Requests that differ by a multiple of this many bytes cost the same.
_MIXERS = np.random.default_rng(0).integers(1, 1 << 62, 64) * 2 + 1


class Pass(NamedTuple):
    """One warp's run through a block. These sort by warp, and then by time."""

    warp: int
    time: int
    active: tuple[bool, ...]


class OverBudgetError(Exception):
    """The groups that were chosen do more work than there is time to count."""


class _Event(NamedTuple):
    time: int
    items: Integers
    pointers: Value
    start: int


class SiteTally(LaunchObserver):
    """The sums over all launches of one kernel, scaled up from the groups that were counted.

    Attributes:
        sums: for each access, by the names that `_measure` gives.
        block_sums: for each block, its "requests", "lanes", and the warps that are "divergent".
        worst: for each access, its most wasteful request: the waste, and each lane's offset.
        passes: for each block, its first few.
        reach: for each array in global memory, the bytes up to the last one that was touched.
        lowest: the same up to the first one.
        private_turns: those that private arrays take in the cache, by line and array.
        warp_slots: for each batch, the issue slots of each warp, with a row for each group.
        local_arguments: their names.
        work: the instructions of all the lanes that were counted.
    """

    def __init__(self, sites: KernelSites, model: GpuModel, budget: float) -> None:
        self.sites, self.model, self._budget = sites, model, budget
        self.sums: dict[AccessSite, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        self.block_sums: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        self.worst: dict[AccessSite, tuple[int, Integers]] = {}
        self.passes: dict[str, list[Pass]] = defaultdict(list)
        self.reach: Counter[str] = Counter()
        self.lowest: dict[str, int] = {}
        self.private_turns: dict[tuple[Place, str], float] = defaultdict(float)
        self.work = 0.0
        self.warp_slots: list[tuple[Value, Value]] = []
        self.local_arguments: set[str] = set()
        self.trace, self.contention = CacheTrace(), Contention(model)
        self._events: dict[tuple[AccessSite, ...], list[_Event]] = defaultdict(list)
        self._visits: dict[tuple[str, Lanes], int] = defaultdict(int)
        self._warps: dict[Lanes, Integers] = {}
        self._time = self._held_lanes = self._held_events = self._earlier_warps = 0

    def expect(self, weights: Mapping[int, float]) -> None:
        """Say which groups of the next launch will run, and for how many each stands."""
        self._weight_of, chosen = weights, sorted(weights, key=weights.__getitem__)
        # Where groups differ, those that stand for the fewest do the most.
        middles = (2 * np.arange(_TRACED_GROUPS) + 1) * len(chosen) // (2 * _TRACED_GROUPS)
        self._to_trace = [chosen[0], *(chosen[n] for n in middles[1:])]

    def begin(self, batch: Batch) -> None:
        self._grid = batch.grid
        self._weights = np.array([self._weight_of[n] for n in batch.groups.tolist()], float)
        self._traced = np.isin(batch.groups, self._to_trace)
        self._slots = np.zeros(len(batch.groups) * batch.grid.warps)
        local = (r for r in batch.regions.values() if r.space == "local")
        self.local_arguments |= {each.name for each in local if each.argument is not None}

    def end(self, batch: Batch) -> None:
        self._catch_up()
        self.warp_slots.append((self._slots.reshape(len(batch.groups), -1), self._weights))
        self._earlier_warps += len(self._slots)

    def access(self, touch: Touch) -> None:
        lanes, region = touch.lanes, touch.pieces[0].region
        if sites := self.sites.accesses.get((touch.point.instruction, touch.point.action)):
            self._time += 1
            event = _Event(self._time, lanes.items, touch.pointers, region.start)
            self._events[tuple(sites)].append(event)
            self._hold(lanes)
        elif region.space == "private" and region.stride:
            # The same word of all lanes lies in one cache line. The first warp stands for all.
            words = len(set(lanes.spread(touch.pointers)[: self.model.lanes].tolist()))
            turns = -(-words // _PRIVATE_LINES_IN_A_TURN) * -(-touch.nbytes // 4)
            warps = self._weigh(self._warps_of(lanes)).sum()
            self.private_turns[touch.point.places[0], region.name] += warps * turns
            self._hold(lanes)

    def jump(self, block: str, lanes: Lanes, ways: Sequence[Lanes]) -> None:
        self._time += 1
        self.work += lanes.count * (self.sites.blocks[block].slots + 1)
        if self.work > self._budget:
            raise OverBudgetError
        if len(ways) > 1:
            ways_taken = np.bincount(np.concatenate([self._warps_of(way) for way in ways]))
            self.block_sums[block]["divergent"] += self._weigh(np.flatnonzero(ways_taken > 1)).sum()
        passes, first = self.passes[block], lanes.items[0] // self.model.lanes + self._earlier_warps
        if len(passes) < MAX_PASSES or first < passes[-1].warp:
            self._note_passes(passes, lanes)
        self._visits[block, lanes] += 1
        if self._visits[block, lanes] == 1:
            self._hold(lanes)

    def _hold(self, lanes: Lanes) -> None:
        """Events are measured in bulk, since most of a small one's time goes to NumPy's calls."""
        self._held_lanes += lanes.count
        self._held_events += 1
        if self._held_lanes > _LANES_AT_ONCE or self._held_events > _EVENTS_AT_ONCE:
            self._catch_up()

    def _catch_up(self) -> None:
        for (block, lanes), times in self._visits.items():
            warps, sums = self._warps_of(lanes), self.block_sums[block]
            sums["requests"] += times * self._weigh(warps).sum()
            sums["lanes"] += times * self._weights.take(lanes.groups).sum()
            self._slots[warps] += times * (self.sites.blocks[block].slots + 1)
        for sites, events in self._events.items():
            self._add_requests(sites, events)
        for held in (self._visits, self._events, self._warps):
            held.clear()
        self._held_lanes = self._held_events = 0

    def _warps_of(self, lanes: Lanes) -> Integers:
        if lanes not in self._warps:
            warps = lanes.items // self.model.lanes
            self._warps[lanes] = warps[_starts(warps)]
        return self._warps[lanes]

    def _weigh(self, warps: Integers) -> Value:
        return self._weights.take(warps // self._grid.warps)

    def _note_passes(self, passes: list[Pass], lanes: Lanes) -> None:
        warps, places = np.divmod(lanes.items[: MAX_PASSES * self.model.lanes], self.model.lanes)
        for warp in self._warps_of(lanes)[:MAX_PASSES].tolist():
            if (
                len(passes) >= MAX_PASSES
                and warp + self._earlier_warps >= passes[MAX_PASSES - 1].warp
            ):
                break
            active = np.zeros(self.model.lanes, bool)
            active[places[warps == warp]] = True
            passes.append(Pass(warp + self._earlier_warps, self._time, tuple(active.tolist())))
            passes.sort()
        del passes[MAX_PASSES:]

    def _add_requests(self, sites: Sequence[AccessSite], events: Sequence[_Event]) -> None:
        table, warps, which = _as_table(events, self.model.lanes)
        groups, idle = warps // self._grid.warps, table == IDLE
        # Most kernels make the same few patterns again and again, and each is measured once.
        relative = np.where(idle, -1, (table.max(axis=1, keepdims=True) | _PERIOD - 1) - table)
        keys = relative @ _MIXERS[: self.model.lanes]
        _, firsts, patterns = np.unique(keys, return_index=True, return_inverse=True)
        weights = np.bincount(patterns, self._weights[groups])
        times, starts = np.array([(each.time, each.start) for each in events])[which].T
        numbers = groups + self._earlier_warps // self._grid.warps
        for site in sites:
            shifted = np.where(idle[firsts], IDLE, table[firsts] + site.shift)
            for name, each in self._measure(site, shifted).items():
                self.sums[site][name] += float(weights @ each)
            if site.space != "global":
                continue
            reach = int(table.max()) + site.shift + site.width
            self.reach[site.array] = max(self.reach[site.array], reach)
            lowest = int(table.min(where=~idle, initial=reach))
            self.lowest[site.array] = min(self.lowest.get(site.array, lowest), lowest)
            if site.action == "atomic":
                self.contention.add(site, table, starts, numbers, self._weights[groups])
            elif site.action == "load" and (rows := np.flatnonzero(self._traced[groups])).size:
                self.trace.add(site, table[rows], starts[rows], numbers[rows], times[rows])

    def _measure(self, site: AccessSite, table: Integers) -> dict[str, Integers]:
        """What each request of a site costs. `table` has a row for each, as in requests.py."""
        model, lanes, addresses = self.model, (table != IDLE).sum(axis=1), distinct(table)
        found = {"requests": np.ones_like(lanes), "lanes": lanes}
        if site.space == "global":
            found["bytes"], waste = addresses * site.width, 0 * lanes
            packed = packed_bytes(table, site.width)
            for name, unit in (("sectors", model.sector), ("lines", model.line)):
                found[name] = distinct(table, unit)
                found[f"least_{name}"] = np.minimum(-(-packed // unit), found[name])
                waste += found[name] - found[f"least_{name}"]
        elif site.space == "local":
            load = site.action == "load"
            found["turns"] = wavefronts(table, site.width, model, load=load)
            found["least_turns"] = least_wavefronts(table, site.width, model, load=load)
            waste = found["turns"] - found["least_turns"]
        else:
            found["turns"] = addresses if model.constant_turns else distinct(table, model.line)
            found["least_turns"], waste = found["requests"], found["turns"] - 1
        if site.action == "atomic":
            found["collisions"], found["rounds"] = lanes - addresses, most_on_one_address(table)
            waste = waste + found["collisions"]
        # Of equally wasteful requests, the fullest and then the lowest shows the pattern best.
        scores = waste * (model.lanes + 1) + lanes
        row = np.lexsort((table.max(axis=1), -scores))[0]
        if site not in self.worst or scores[row] > self.worst[site][0]:
            self.worst[site] = int(scores[row]), table[row].copy()
        return found


def _starts(ordered: Integers) -> Value:
    """Marks the first of each run of equal numbers."""
    starts = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    return starts


def _as_table(events: Sequence[_Event], width: int) -> tuple[Integers, Integers, Integers]:
    """A row of offsets for each request, and each row's warp and event."""
    counts = np.array([len(each.items) for each in events])
    ends, items = counts.cumsum(), np.concatenate([each.items for each in events])
    offsets = np.empty(len(items), np.int64)
    for event, end, count in zip(events, ends.tolist(), counts.tolist(), strict=True):
        np.subtract(event.pointers, event.start, out=offsets[end - count : end])
    warps = items >> width.bit_length() - 1
    starts = _starts(warps)
    starts[ends[:-1]] = True
    firsts = np.flatnonzero(starts)
    if len(firsts) * width == len(items):
        table = offsets.reshape(-1, width)
    else:
        table = np.full((len(firsts), width), IDLE)
        table[starts.cumsum() - 1, items & width - 1] = offsets
    return table, warps[firsts], np.searchsorted(ends, firsts, side="right")
