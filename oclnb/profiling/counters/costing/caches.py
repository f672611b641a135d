"""Which reads a compute unit's cache serves, what comes from memory, and what atomics share."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from oclnb.emulator import Allowance, Dispatch, LaunchObserver, Touch
from oclnb.emulator.lanes import Value
from oclnb.profiling.counters.models import GpuModel
from oclnb.profiling.counters.requests import IDLE, Integers, distinct, most_on_one_address
from oclnb.profiling.counters.sites import AccessSite

BURST = 64
"""Memory moves at least this many bytes at a time."""
_MAX_TRACED = 1 << 18  # Lanes' accesses, of a group's reads and of all atomics.


class Reuse(NamedTuple):
    """How one work-group reads an array: so many `reads`, of so many different `elements`."""

    reads: int
    elements: int


@dataclass
class CacheUse:
    """What a few groups' reads show.

    Attributes:
        misses: for each site, the share of its sectors that have to be fetched.
        stalls: for each site, the share of its requests that fetch any.
        used: for each array, the share of the fetched bytes that the group asks for.
        reuse: for each array, in the group that reads it most.
    """

    misses: dict[AccessSite, float] = field(default_factory=dict)
    stalls: dict[AccessSite, float] = field(default_factory=dict)
    used: dict[str, float] = field(default_factory=dict)
    reuse: dict[str, Reuse] = field(default_factory=dict)


class CacheTrace:
    """The first reads of global memory by a few groups, in their order."""

    def __init__(self) -> None:
        self._sites: dict[AccessSite, int] = {}
        self._rows: dict[int, list[tuple[Integers, Integers, Integers]]] = defaultdict(list)
        self._sizes: Counter[int] = Counter()

    def add(
        self, site: AccessSite, table: Integers, starts: Integers, groups: Integers, times: Integers
    ) -> None:
        """`table` has offsets from the `starts` of arrays; the rest has an element for each row."""
        number = self._sites.setdefault(site, len(self._sites))
        for group in np.unique(groups).tolist():
            if self._sizes[group] < _MAX_TRACED:
                own = groups == group
                pointers = _pointers(table[own], starts[own] + site.shift)
                self._rows[group].append((pointers, times[own], np.full(len(pointers), number)))
                self._sizes[group] += pointers.size

    def through_a_cache(self, nbytes: float, sector: int) -> CacheUse:
        """Each group has `nbytes` of the cache to itself."""
        sites, found = list(self._sites), CacheUse()
        sums = np.zeros((4, len(sites)))
        asked: Counter[str] = Counter()
        for rows in self._rows.values():
            table, times, numbers = (np.concatenate(each) for each in zip(*rows, strict=True))
            order = np.argsort(times, kind="stable")
            table, numbers = np.sort(table[order], axis=1), numbers[order]
            firsts = table != IDLE
            firsts[:, 1:] &= table[:, 1:] // sector != table[:, :-1] // sector
            requests = firsts.nonzero()[0]
            missed = requests[_misses(table[firsts] // sector, nbytes / sector)]
            for n, each in enumerate((requests, missed, np.arange(len(table)), np.unique(missed))):
                sums[n] += np.bincount(numbers[each], minlength=len(sites))
            for array in {site.array for site in sites}:
                own = np.array([site.array == array for site in sites])[numbers]
                widths = np.array([site.width for site in sites])[numbers[own]]
                active = table[own] != IDLE
                _, first = np.unique(table[own][active], return_index=True)
                asked[array] += int(widths[active.nonzero()[0][first]].sum())
                reuse = Reuse(int(active.sum()), len(first))
                found.reuse[array] = max(found.reuse.get(array, reuse), reuse)
        fetched: Counter[str] = Counter()
        for site, (sectors, misses, requests, stalls) in zip(sites, sums.T, strict=True):
            if sectors:
                found.misses[site], found.stalls[site] = misses / sectors, stalls / requests
                fetched[site.array] += misses * sector
        found.used = {array: min(asked[array] / n, 1) for array, n in fetched.items() if n}
        return found


def _pointers(table: Integers, starts: Integers) -> Integers:
    return np.where(table == IDLE, IDLE, table + starts[:, None])


def _misses(sectors: Integers, capacity: float) -> Value:
    """A sector is still there if fewer than `capacity` others were fetched since its last use."""
    order = np.argsort(sectors, kind="stable")
    again = sectors[order[1:]] == sectors[order[:-1]]
    now, before = order[1:][again], order[:-1][again]
    missed = np.ones(len(sectors), bool)
    missed[now] = False
    for _ in range(3):  # Each new miss pushes out more.
        fetched = missed.cumsum()
        missed[now] = fetched[now - 1] - fetched[before] > capacity
    return missed


class Contention:
    """The atomics of the counted groups on global memory, which one place serves in turn."""

    def __init__(self, model: GpuModel) -> None:
        self._model = model
        self._rows: dict[tuple[str, bool], list[list[Value]]] = defaultdict(list)
        self._sizes: Counter[tuple[str, bool]] = Counter()
        self._turns: dict[tuple[str, bool], list[float]] = defaultdict(lambda: [0.0, 0.0])

    def add(
        self, site: AccessSite, table: Integers, starts: Integers, groups: Integers, weights: Value
    ) -> None:
        """An atomic holds its cache line for a turn a sector. One that retries also has rivals."""
        model, lanes = self._model, (table != IDLE).sum(axis=1)
        # The compiler makes one atomic of a warp's, if they all go to the same address.
        rounds = np.where(distinct(table) == 1, 1, (most_on_one_address(table) + 1) / 2)
        on_lines = distinct(table, model.sector) * rounds
        for by_address in {False, site.retries}:
            key, turns = (site.array, by_address), lanes if by_address else on_lines
            self._turns[key][0] += float(turns @ weights)
            if self._sizes[key] < 4 * _MAX_TRACED:
                self._turns[key][1] += float(turns @ weights)
                rows, columns = np.nonzero(table != IDLE)
                places = (table[rows, columns] + starts[rows]) // (1 if by_address else model.line)
                self._rows[key].append([places, groups[rows], (turns / lanes)[rows], weights[rows]])
                self._sizes[key] += len(rows)

    @functools.cached_property
    def queues(self) -> dict[tuple[str, bool], float]:
        """By array: the turns on a typical atomic's line, and under True those on its address."""
        found = {}
        for key, rows in self._rows.items():
            places, groups, turns, weights = (np.concatenate(e) for e in zip(*rows, strict=True))
            places = np.unique(places, return_inverse=True)[1]
            pairs = np.unique(places * (groups.max() + 1) + groups, return_inverse=True)[1]
            # Other groups stand for those that were not counted, but an atomic's own does not.
            others = np.bincount(places, turns * weights)[places]
            others -= np.bincount(pairs, turns * weights)[pairs]
            queue = others + np.bincount(pairs, turns)[pairs]
            whole, seen = self._turns[key]
            found[key] = float(np.average(queue, weights=turns * weights)) * whole / seen
        return found


class _Footprint(LaunchObserver):
    """The bursts of each array in global memory that have been read, and written."""

    def __init__(self) -> None:
        self._touched: dict[tuple[str, bool], Value] = {}

    def access(self, touch: Touch) -> None:
        for piece in touch.pieces:
            if (region := piece.region).space == "global":
                key = region.name, touch.point.action != "load"
                if key not in self._touched:
                    self._touched[key] = np.zeros(region.nbytes // BURST + 1, bool)
                for at in range(0, touch.nbytes, BURST):
                    self._touched[key][(piece.offsets + at) // BURST] = True

    def sizes(self) -> Counter[tuple[str, bool]]:
        return Counter({k: BURST * np.count_nonzero(each) for k, each in self._touched.items()})


def traffic_after_neighbours(
    dispatch: Dispatch, model: GpuModel, count: int, allowance: Allowance
) -> dict[tuple[str, bool], float]:
    """By array and by whether they are written: the bytes of a launch that no near group brought.

    A block of about `count` groups is run. Its last corner finds in the shared cache what the
    groups to its left and above it have touched.
    """
    grid = dispatch.grid(model.lanes)
    across, rows = grid.group_counts[0], grid.groups // grid.group_counts[0]
    height = min(rows, 4 if count >= 32 else 2)
    width = min(across, max(count // height, 2))
    y, x = np.indices((height, width))
    groups = (y + (rows - height) // 2) * across + x + (across - width) // 2 // width * width
    corner = (x >= width // 2) & (y >= height // 2)
    footprint, copy = _Footprint(), dispatch.copy()
    copy.run(model.lanes, observer=footprint, groups=groups[~corner], allowance=allowance)
    before = footprint.sizes()
    copy.run(model.lanes, observer=footprint, groups=groups[corner], allowance=allowance)
    return {key: n * grid.groups / corner.sum() for key, n in (footprint.sizes() - before).items()}
