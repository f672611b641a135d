"""The cost of a launch: the largest of several bounds, softened where they are close.

The unit is a cycle of the model's chip. The constants were fitted to an H100, and the other models
borrow them; benchmarks/speedups.py compares the result with that GPU.

The bounds are worked out as follows:

- memory: the bytes that the shared cache cannot keep. A block of neighbouring groups shows what
  they bring in for each other.
- shared cache: all stores and atomics, and the reads that miss when three groups are replayed
  through the compute unit's own cache.
- cache: a turn for each cache line of a request, each turn of local or constant memory, and
  private arrays.
- instructions: each is weighted by its kind, from a half for an address to 80 for `pow`.
- latency: a group's lifetime, over the groups that are resident at once. Independent reads overlap.
- atomics: the queue at a typical atomic's cache line. A loop of compare-and-swap is retried for
  half of its rivals.
- groups: a fixed cost for starting each.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from oclnb.profiling.counters.costing.caches import CacheUse
from oclnb.profiling.counters.costing.verdict import Residency
from oclnb.profiling.counters.models import GpuModel
from oclnb.profiling.counters.sites import AccessSite
from oclnb.profiling.counters.tally import SiteTally

_SOFTNESS = 3  # The cost is this norm of the bounds.
_MANY_WAVES = 100  # Of groups, after which the slowest one no longer matters.
# What occupies a compute unit, or its way to the shared cache.
_GROUP_START = 146
_FETCHED_BYTE, _LINE_READ, _LINE_WRITTEN = 0.045, 2.0, 4.2
_LOCAL_ATOMIC, _CONSTANT_TURN = 2, 2
# What one warp waits for.
_NEAR, _SHARED_CACHE, _MEMORY = 30, 260, 700
_START_AND_END, _BARRIER, _INSTRUCTION = 350, 40, 3
# What atomics on one place wait for each other: a true one, and a compare-and-swap that succeeds.
_ATOMIC_TURN, _RETRY = 2.2, 300

Traffic = Mapping[tuple[str, bool], float]
"""Bytes, by array and by whether they are written."""


@dataclass(frozen=True)
class Demand:
    """What a launch asks of a GPU, in cycles.

    Attributes:
        groups: of the launch.
        resident: the groups that a compute unit holds.
        on_units: for each bound that the compute units share, what one unit alone would take.
        on_chip: the same for those of the whole chip.
        lifetime, longest: of the average and the slowest group, on an otherwise idle GPU.
    """

    model: GpuModel
    groups: int
    resident: int
    on_units: dict[str, float]
    on_chip: dict[str, float]
    lifetime: float
    longest: float

    @property
    def bounds(self) -> dict[str, float]:
        units = self.model.chip.units
        share = -(-self.groups // units) / self.groups
        waves = self.groups / (units * self.resident)
        return {
            **{name: float(cycles) for name, cycles in self.on_chip.items()},
            **{name: float(cycles * share) for name, cycles in self.on_units.items()},
            "latency": float(max(waves * self.lifetime, self.longest)),
            "groups": self.groups / units * _GROUP_START,
        }

    @property
    def cost(self) -> float:
        return float(np.linalg.norm(list(self.bounds.values()), _SOFTNESS))

    @property
    def cost_at_scale(self) -> float:
        """The launch's share of the cost of so many like it that no compute unit is idle."""
        copies = self.model.chip.units * self.resident * _MANY_WAVES
        on_units, on_chip = (
            {name: cycles * copies for name, cycles in each.items()}
            for each in (self.on_units, self.on_chip)
        )
        many = replace(self, groups=self.groups * copies, on_units=on_units, on_chip=on_chip)
        return many.cost / copies

    def gain_by_cutting(self, bound: str, share: float) -> float:
        """The share of the cost that would go with a `share` of one bound."""
        rest = [n * (1 - share) if name == bound else n for name, n in self.bounds.items()]
        return 1 - float(np.linalg.norm(rest, _SOFTNESS)) / self.cost

    def gain_with(self, **changes: float) -> float:
        """The share of the cost that would go if some attributes were other."""
        return 1 - replace(self, **changes).cost / self.cost  # type: ignore[arg-type]


def span_of(tally: SiteTally, array: str) -> int:
    return tally.reach[array] - tally.lowest[array]


def keep_small_arrays(tally: SiteTally, cache: CacheUse, groups: int) -> None:
    """A compute unit fetches an array that fits in its cache only once, for all its groups."""
    chip, fetched, used = tally.model.chip, _fetched(tally, cache), dict(cache.used)
    for site in cache.misses:
        nbytes, span = fetched[site.array, False], span_of(tally, site.array)
        if nbytes and 2 * span <= chip.cache_bytes and groups > chip.units:
            share = min(max(span, tally.model.sector) * chip.units / nbytes, 1)
            cache.misses[site] *= share
            cache.stalls[site] *= share
            cache.used[site.array] = min(used.get(site.array, 1) / share, 1)


def least_traffic(tally: SiteTally, cache: CacheUse) -> Traffic:
    """What moves if the shared cache keeps everything that it has once had."""
    return {key: min(n, span_of(tally, key[0])) for key, n in _fetched(tally, cache).items()}


def _fetched(tally: SiteTally, cache: CacheUse) -> Traffic:
    fetched: dict[tuple[str, bool], float] = defaultdict(float)
    for site, sums in tally.sums.items():
        if site.space == "global":
            nbytes = sums["sectors"] * cache.misses.get(site, 1) * tally.model.sector
            fetched[site.array, site.action != "load"] += nbytes
    return fetched


def overflow(nbytes: float, model: GpuModel) -> float:
    """From 0 for data that stays in the shared cache, to 1 for data that is gone when reused."""
    return float(np.clip(2 * nbytes / model.chip.shared_cache_bytes - 1, 0, 1))


def footprint(least: Traffic) -> float:
    arrays = {array for array, _ in least}
    return sum(max(least.get((array, written), 0) for written in (False, True)) for array in arrays)


def demand_of(
    tally: SiteTally, cache: CacheUse, held: Residency, groups: int, least: Traffic, near: Traffic
) -> Demand:
    """`near` is the traffic if the shared cache keeps only what neighbouring groups brought."""
    model, chip = tally.model, tally.model.chip
    # A launch is taken to be one of many, so data that fits is in the shared cache already.
    cold = overflow(footprint(least), model)
    moved = {
        key: cold * (n + max(near.get(key, 0) - n, 0) * overflow(n, model))
        for key, n in least.items()
    }
    look_ups, shared = sum(tally.private_turns.values()), 0.0
    tries, atomics = _tries(tally, held), 0.0
    for (array, by_address), turns in tally.contention.queues.items():
        cycles = _RETRY if by_address else _ATOMIC_TURN * tries.get(array, 1)
        atomics = max(atomics, turns * cycles)
    fetched: dict[str, float] = defaultdict(float)
    for site, sums in tally.sums.items():
        if site.space != "global":
            rounds = sums.get("rounds", 0) * (4 if site.retries else 1)
            slow = site.space == "constant" and model.constant_turns
            look_ups += (_CONSTANT_TURN - 1) * (sums["turns"] - sums["requests"]) if slow else 0
            look_ups += sums["turns"] + _LOCAL_ATOMIC * rounds
            continue
        misses, reads = cache.misses.get(site, 1), site.action == "load"
        nbytes = sums["sectors"] * misses * model.sector
        lines = sums["lines"] * misses * (_LINE_READ if reads else _LINE_WRITTEN)
        look_ups += sums["lines"]
        shared += max(nbytes * _FETCHED_BYTE, lines)
        if site.retries:
            atomics = max(atomics, lines * (tries[site.array] - 1) / chip.units)
        fetched[site.array] += nbytes if reads else 0

    def latency(site: AccessSite) -> float:
        if site.space != "global":
            return _NEAR
        if site.action == "atomic":
            return _SHARED_CACHE * (2 if site.retries else 1)
        from_memory = min(moved.get((site.array, False), 0) / (fetched[site.array] or 1), 1)
        miss = _SHARED_CACHE + from_memory * (_MEMORY - _SHARED_CACHE)
        return _NEAR + cache.stalls.get(site, 1) * (miss - _NEAR)

    slots = waiting = 0.0
    for label, sums in tally.block_sums.items():
        block = tally.sites.blocks[label]
        barriers = sum(work["barriers"] for work in block.work.values())
        waits = sum(
            times * max(latency(site) for site in block.reads if site.space == space)
            for space, times in block.waits.items()
            if times
        )
        slots += sums["requests"] * block.slots
        waiting += sums["requests"] * (waits + _BARRIER * barriers + _INSTRUCTION * block.slots)
    look_ups += slots * held.spills / 4 / (held.registers + held.spills / 4) / 2
    slowest = np.concatenate([each.max(axis=1) for each, _ in tally.warp_slots])
    weights = np.concatenate([each for _, each in tally.warp_slots])
    for_a_slot = waiting / sum(float(w @ each.sum(axis=1)) for each, w in tally.warp_slots)
    # Without barriers, a warp that has finished makes room for another.
    held_back = any(
        work["barriers"] for b in tally.sites.blocks.values() for work in b.work.values()
    )
    usual = slowest if held_back else np.concatenate([e.mean(axis=1) for e, _ in tally.warp_slots])
    return Demand(
        model,
        groups,
        held.groups,
        on_units={
            "shared cache": shared,
            "cache": look_ups,
            "instructions": slots * model.lanes / chip.issue_lanes,
        },
        on_chip={
            "memory": sum(moved.values()) / chip.bytes_per_cycle,
            "atomics": atomics,
        },
        lifetime=_START_AND_END + for_a_slot * float(np.average(usual, weights=weights)),
        longest=_START_AND_END + for_a_slot * float(slowest.max()),
    )


def _tries(tally: SiteTally, held: Residency) -> dict[str, float]:
    """By array, the compare-and-swaps for each that succeeds: half of its rivals come first."""
    at_once = tally.model.chip.units * held.warps * tally.model.lanes
    lanes: dict[str, float] = defaultdict(float)
    for site, sums in tally.sums.items():
        if site.retries and site.space == "global":
            lanes[site.array] += sums["lanes"]
    queues = tally.contention.queues
    return {a: 1 + (queues[a, True] - 1) * min(at_once / n, 1) / 2 for a, n in lanes.items()}
