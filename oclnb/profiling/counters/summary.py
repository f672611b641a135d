"""Gathers what was counted at each site by lines of the source, and makes a profile of it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from oclnb.emulator import Allowance, Dispatch, LocalSpace, Place
from oclnb.profiling.counters.access import Access, cost_of, issue_cost
from oclnb.profiling.counters.costing import bounds
from oclnb.profiling.counters.costing.caches import CacheUse, traffic_after_neighbours
from oclnb.profiling.counters.costing.verdict import KernelVerdict, Residency, obstacles_to
from oclnb.profiling.counters.counts import Counts
from oclnb.profiling.counters.findings.lanes import check_lanes
from oclnb.profiling.counters.findings.launch import check_launch
from oclnb.profiling.counters.findings.memory import check_accesses
from oclnb.profiling.counters.findings.report import FindingList
from oclnb.profiling.counters.reading.pressure import registers_needed
from oclnb.profiling.counters.requests import IDLE
from oclnb.profiling.counters.result import Profile
from oclnb.profiling.counters.sampling import Census
from oclnb.profiling.counters.tally import MAX_PASSES, Pass, SiteTally
from oclnb.workloads.virtual_trial import VirtualLaunch
from oclnb.workloads.workload import describe_build


def summarise(launch: VirtualLaunch, census: Census, allowance: Allowance) -> Profile:
    """`launch` is the first of those that were counted."""
    tally, dispatch, model = census.tally, launch.dispatch, census.tally.model
    kernel, sampled = dispatch.program.kernel(dispatch.kernel), census.counted < census.groups
    sizes = _array_sizes(dispatch) if sampled else tally.reach
    verdict, demand, cache = _judge(dispatch, census, allowance)
    accesses = _accesses(tally, cache)
    lines = _lines(tally, accesses)
    costs = {place: issue_cost(counts, model) for place, counts in lines.items()}
    for access in accesses:
        costs[access.place] += cost_of(access, model)
    cost = sum(costs.values()) or 1.0
    profile = Profile(
        kernel=kernel.name,
        start=kernel.locations.start,
        label=describe_build(launch.request),
        model=model,
        local_size=dispatch.grid(model.lanes).local_size,
        groups=census.groups,
        recorded_groups=census.counted,
        sampled=sampled,
        verdict=verdict,
        totals=Counts(sum(map(Counter, lines.values()), Counter()), model),
        lines=lines,
        costs={place: each / cost for place, each in costs.items()},
        findings=[],
        accesses=accesses,
        passes=_passes(tally),
        traffic=_traffic(accesses, sizes),
        notes=_notes(dispatch, census, kernel.locations.start.file),
        sources=launch.sources,
    )
    report = FindingList(profile, cost, tally)
    check_launch(report, demand)
    check_accesses(report, cache.reuse)
    check_lanes(report)
    return replace(profile, findings=sorted(report.found, key=lambda finding: -finding.share))


def _array_sizes(dispatch: Dispatch) -> dict[str, int]:
    named = zip(dispatch.program.signature(dispatch.kernel).parameters, dispatch.args, strict=True)
    return {each.name: value.nbytes for each, value in named if isinstance(value, np.ndarray)}


def _judge(
    dispatch: Dispatch, census: Census, allowance: Allowance
) -> tuple[KernelVerdict, bounds.Demand, CacheUse]:
    tally, model, chip = census.tally, census.tally.model, census.tally.model.chip
    kernel, grid = dispatch.program.kernel(dispatch.kernel), dispatch.grid(model.lanes)
    local = kernel.local_bytes + sum(a.nbytes for a in dispatch.args if isinstance(a, LocalSpace))
    held = Residency.of(model, grid.group_items, local, registers_needed(kernel))
    together = min(held.groups, -(-census.groups // chip.units))
    cache = tally.trace.through_a_cache(chip.cache_bytes / together, model.sector)
    bounds.keep_small_arrays(tally, cache, census.groups)
    least, near = bounds.least_traffic(tally, cache), {}
    in_waves = grid.groups > chip.units * held.groups and not tally.sites.cooperates
    if in_waves and any(bounds.overflow(each, model) for each in least.values()):
        near = traffic_after_neighbours(dispatch, model, min(census.counted, 64), allowance)
    demand = bounds.demand_of(tally, cache, held, census.groups, least, near)
    filled = min(census.groups * grid.warps / (chip.units * chip.warps), held.occupancy)
    obstacles = obstacles_to(model, grid.group_items, local)
    figures = held, filled, kernel.private_bytes, demand.bounds, demand.cost, demand.cost_at_scale
    return KernelVerdict(chip.name, obstacles, *figures), demand, cache


def _notes(dispatch: Dispatch, census: Census, home: str) -> list[str]:
    notes, tally = [], census.tally
    if census.counted < census.groups:
        sample = (
            f"The launch was sampled: {census.counted:,} of its {census.groups:,} work-groups were "
            "counted, and the counts are scaled up to the whole."
        )
        kinds = " They differ in their work, so each kind of them was sampled."
        notes.append(sample + kinds if census.by_kinds else sample)
        sites = (site for each in tally.sites.accesses.values() for site in each)
        unseen = {site.places[0] for site in sites} - {site.places[0] for site in tally.sums}
        if unseen and not census.finished:
            where = ", ".join(place.words(home) for place in sorted(unseen)[:5])
            notes.append(f"No counted group reaches the accesses at {where}. Others may.")
    if (
        dispatch.local_size is None
        and not dispatch.program.signature(dispatch.kernel).required_size
    ):
        shape = " by ".join(map(str, dispatch.grid(tally.model.lanes).local_size))
        notes.append(f"The launch leaves the size of its groups to the driver; {shape} is assumed.")
    for name, place in tally.sites.uncounted.items():
        notes.append(
            f"The memory that `{name}` reaches, as at {place.words(home)}, is not counted."
        )
    return notes


def _accesses(tally: SiteTally, cache: CacheUse) -> list[Access]:
    """Sites that look alike, such as the copies in an unrolled loop, become one access."""
    alike = defaultdict(list)
    for site in tally.worst:
        alike[site.places, site.space, site.action, site.array, site.width, site.row].append(site)
    accesses = []
    for (places, *what), sites in alike.items():
        sums: dict[str, float] = defaultdict(float)
        for site in sites:
            own = dict(tally.sums[site])
            if site in cache.misses:
                own["fetched"] = own["sectors"] * cache.misses[site]
                own["least_fetched"] = own["fetched"] * cache.used.get(site.array, 1)
            elif site.space == "global":
                own["fetched"], own["least_fetched"] = own["sectors"], own["least_sectors"]
            for name, count in own.items():
                sums[name] += count
        _, offsets = max((tally.worst[site] for site in sites), key=lambda worst: worst[0])
        example = tuple(None if offset == IDLE else offset for offset in offsets.tolist())
        rounded = {name: round(count) for name, count in sums.items()}
        accesses.append(Access(places[0], places[1:], *what, rounded, example))  # type: ignore[call-arg, arg-type]
    return sorted(accesses, key=lambda access: access.place)


def _lines(tally: SiteTally, accesses: Sequence[Access]) -> dict[Place, Counts]:
    lines: dict[Place, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for access in accesses:
        for name, count in access.counters.items():
            lines[access.place][name] += count
    for label, sums in tally.block_sums.items():
        site = tally.sites.blocks[label]
        for place, work in site.work.items():
            lines[place]["active_lanes"] += work["instructions"] * sums["lanes"]
            for name, count in work.items():
                lines[place][name] += count * sums["lanes" if "operations" in name else "requests"]
        if site.branch:
            lines[site.branch]["branches"] += sums["requests"]
            lines[site.branch]["divergent_branches"] += sums["divergent"]
    return {place: Counts(lines[place], tally.model) for place in sorted(lines)}


def _passes(tally: SiteTally) -> dict[Place, list[tuple[bool, ...]]]:
    """A line that has parts in several blocks is shown by those that do the most of its work."""
    blocks: dict[Place, list[tuple[int, list[Pass]]]] = defaultdict(list)
    for label, passes in tally.passes.items():
        for place, work in tally.sites.blocks[label].work.items():
            blocks[place].append((work["instructions"], passes))
    shown = {}
    for place, parts in blocks.items():
        most = max(size for size, _ in parts)
        passes = sorted(each for size, some in parts if 2 * size > most for each in some)
        shown[place] = [each.active for each in passes[:MAX_PASSES]]
    return shown


def _traffic(accesses: Sequence[Access], sizes: dict[str, int]) -> int:
    """An ideal cache moves each byte of an array at most once in each direction."""
    asked: Counter[tuple[str, str]] = Counter()
    for access in accesses:
        if access.space == "global":
            for action in ("load", "store") if access.action == "atomic" else (access.action,):
                asked[access.array, action] += access.sums["bytes"]
    return sum(min(count, sizes.get(array, count)) for (array, _), count in asked.items())
