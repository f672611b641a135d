"""Turns a launch's log into the requests that its warps made, and adds up what those cost."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from oclnb.profiling.counters.models import GpuModel
from oclnb.profiling.counters.requests import (
    IDLE,
    Integers,
    distinct,
    least_wavefronts,
    packed_bytes,
    wavefronts,
)
from oclnb.profiling.counters.sampling import LogPlan
from oclnb.profiling.counters.sites import SITE_BITS, AccessSite, Site
from oclnb.workloads import WrongResultError

MAX_PASSES = 24
_ENTRIES_AT_ONCE, _REQUESTS_AT_ONCE = 1 << 19, 1 << 14
_SITE_MASK = (1 << SITE_BITS) - 1


class Pass(NamedTuple):
    """One warp's run through a block. These sort roughly in the order in which they ran."""

    warp: int
    position: int
    active: tuple[bool, ...]


class Reuse(NamedTuple):
    """How one work-group reads an array: so many `reads`, of so many different `elements`."""

    reads: int
    elements: int
    sectors: int


class SiteTally:
    """The sums over all launches of one build, scaled up from what was recorded.

    Attributes:
        sums: for each site, by the names that `_measure` gives.
        worst: for each access, its most wasteful request: the waste, and each lane's offset.
        passes: for each block, its first few.
        reuse: for each array in global memory, in the busiest group.
        reach: for each array in global memory, the bytes up to the last one that was touched.
    """

    def __init__(self, sites: Sequence[Site], model: GpuModel) -> None:
        self.sites, self.model = sites, model
        self.sums: dict[int, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        self.worst: dict[int, tuple[int, Integers]] = {}
        self.passes: dict[int, list[Pass]] = defaultdict(list)
        self.reuse: dict[str, Reuse] = {}
        self.reach: Counter[str] = Counter()

    def add(self, plan: LogPlan, written: Integers, log: Integers) -> None:
        """Count a launch whose work-items have each `written` so many entries."""
        lanes, items = self.model.lanes, written.shape[1]
        # From here on a row is a warp. The last one of a group may have lanes that do not exist.
        padding = ((0, 0), (0, -items % lanes))
        counts, starts = (
            np.pad(each, padding).reshape(-1, lanes) for each in (written, plan.starts)
        )
        batch = counts.sum(axis=1).cumsum() // _ENTRIES_AT_ONCE
        for warps in np.split(np.arange(len(counts)), np.flatnonzero(np.diff(batch)) + 1):
            self._add_warps(plan, int(warps[0]), counts[warps], starts[warps], log)
        if plan.thinning == 1:
            busiest = written.sum(axis=1).argmax()
            self._find_reuse(log[_entries(written[busiest], plan.starts[busiest])[2]])

    def _add_warps(
        self, plan: LogPlan, first_warp: int, counts: Integers, starts: Integers, log: Integers
    ) -> None:
        owners, positions, indices = _entries(counts.ravel(), starts.ravel())
        keys, values = log[indices].T
        sites, (warps, lanes) = keys & _SITE_MASK, np.divmod(owners, self.model.lanes)
        if sites.max(initial=0) >= len(self.sites):
            raise WrongResultError("it wrote outside its buffers; check_memory finds the line")
        # Entries belong to one request if they agree in site, turn and warp. Numbering the sites
        # and turns first lets all three fit one number, which sorts by site.
        _, turns = np.unique(keys >> SITE_BITS, return_inverse=True)
        requests = (sites * len(counts) + warps) * (len(keys) + 1) + turns
        order = requests.argsort()
        edges = np.flatnonzero(np.diff(requests[order], prepend=-1, append=-1))
        heads = order[edges[:-1]]
        for first, last in _runs(sites[heads]):
            entries = order[edges[first] : edges[last]]
            rows = np.repeat(np.arange(last - first), np.diff(edges[first : last + 1]))
            table = np.full((last - first, self.model.lanes), IDLE)
            table[rows, lanes[entries]] = values[entries]
            site, in_loop = int(sites[heads[first]]), keys[heads[first]] >> SITE_BITS != 0
            weight = plan.groups / len(plan.recorded) * (plan.thinning if in_loop else 1)
            for name, each in self._measure(site, table).items():
                self.sums[site][name] += weight * float(each.sum())
            if not isinstance(self.sites[site], AccessSite) and len(self.passes[site]) < MAX_PASSES:
                times = np.maximum.reduceat(positions[entries], edges[first:last] - edges[first])
                by_warp = first_warp + warps[heads[first:last]]
                self.passes[site] += [
                    Pass(int(by_warp[row]), int(times[row]), tuple((table[row] != IDLE).tolist()))
                    for row in np.lexsort((times, by_warp))[:MAX_PASSES]
                ]

    def _measure(self, number: int, table: Integers) -> dict[str, Integers]:
        """What each request of a site costs. `table` has a row for each, as in requests.py."""
        site, model = self.sites[number], self.model
        lanes = (table != IDLE).sum(axis=1)
        found = {"requests": np.ones_like(lanes), "lanes": lanes}
        if not isinstance(site, AccessSite):
            return found | ({"divergent": np.sign(distinct(table) - 1)} if site.branch else {})
        addresses = distinct(table)
        if site.space == "global":
            found["bytes"] = addresses * site.width
            packed = packed_bytes(table, site.width)
            for name, unit in (("sectors", model.sector), ("lines", model.line)):
                found[name] = distinct(table, unit)
                found[f"least_{name}"] = np.minimum(-(-packed // unit), found[name])
            waste = (
                found["sectors"] - found["least_sectors"] + found["lines"] - found["least_lines"]
            )
            self.reach[site.array] = max(self.reach[site.array], int(table.max()) + site.width)
        elif site.space == "local":
            load = site.action == "load"
            found["turns"] = wavefronts(table, site.width, model, load=load)
            found["least_turns"] = least_wavefronts(table, site.width, model, load=load)
            waste = found["turns"] - found["least_turns"]
        else:  # Constant memory gives one address at a time, to all lanes that want it.
            found["turns"], found["least_turns"], waste = (
                addresses,
                found["requests"],
                addresses - 1,
            )
        if site.action == "atomic":
            found["collisions"] = lanes - addresses
            waste = waste + found["collisions"]
        # Of equally wasteful requests, the fullest shows the pattern best.
        scores = waste * (model.lanes + 1) + lanes
        row = scores.argmax()
        if number not in self.worst or scores[row] > self.worst[number][0]:
            self.worst[number] = int(scores[row]), table[row].copy()
        return found

    def _find_reuse(self, entries: Integers) -> None:
        readers = defaultdict(list)
        for number, site in enumerate(self.sites):
            if isinstance(site, AccessSite) and (site.space, site.action) == ("global", "load"):
                readers[site.array].append(number)
        sites = entries[:, 0] & _SITE_MASK
        for array, numbers in readers.items():
            offsets = np.sort(entries[np.isin(sites, numbers), 1])[None]
            if offsets.size:
                elements, sectors = (int(distinct(offsets, n)[0]) for n in (1, self.model.sector))
                self.reuse[array] = Reuse(offsets.size, elements, sectors)


def _entries(counts: Integers, starts: Integers) -> tuple[Integers, Integers, Integers]:
    """For each entry of some work-items: whose it is, its place among theirs, and in the log."""
    owners = np.repeat(np.arange(len(counts)), counts)
    positions = np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
    return owners, positions, starts[owners] + positions


def _runs(sites: Integers) -> Iterator[tuple[int, int]]:
    """The stretches in which the site stays the same, cut short enough to bound the memory."""
    edges = np.flatnonzero(np.diff(sites, prepend=-1, append=-1)).tolist()
    for start, end in itertools.pairwise(edges):
        for first in range(start, end, _REQUESTS_AT_ONCE):
            yield first, min(first + _REQUESTS_AT_ONCE, end)
