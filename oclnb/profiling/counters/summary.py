"""Gathers what was counted at each site of the instrumented build by lines of the source."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from oclnb.emulator.place import Place
from oclnb.profiling.counters.access import Access, cost_of, issue_cost
from oclnb.profiling.counters.counts import Counts
from oclnb.profiling.counters.findings.lanes import check_lanes
from oclnb.profiling.counters.findings.memory import check_accesses
from oclnb.profiling.counters.findings.report import FindingList
from oclnb.profiling.counters.models import GpuModel
from oclnb.profiling.counters.recording import RecordedLaunch, Recorder
from oclnb.profiling.counters.requests import IDLE
from oclnb.profiling.counters.result import Profile
from oclnb.profiling.counters.sites import AccessSite, BlockSite
from oclnb.profiling.counters.tally import MAX_PASSES, Pass, SiteTally
from oclnb.workloads.workload import describe_build


def summarise(recorder: Recorder, launches: Sequence[RecordedLaunch], model: GpuModel) -> Profile:
    build, program = recorder.build, recorder.kernel.program
    tally = SiteTally(build.sites, model)
    for launch in launches:
        tally.add(launch.plan, launch.needed(), launch.log())
    accesses = _accesses(tally)
    lines = _lines(tally, accesses)
    costs = {place: issue_cost(counts, model) for place, counts in lines.items()}
    for access in accesses:
        costs[access.place] += cost_of(access, model)
    cost = sum(costs.values()) or 1.0
    groups = sum(launch.plan.groups for launch in launches)
    recorded = sum(len(launch.plan.recorded) for launch in launches)
    thinning = max(launch.plan.thinning for launch in launches)
    sampled = recorded < groups or thinning > 1
    notes = [_sampling_note(groups, recorded, thinning)] if sampled else []
    if launches[0].size_was_chosen:
        shape = " by ".join(map(str, launches[0].local_size))
        notes.append(f"The launch leaves the size of its groups to the driver; {shape} is assumed.")
    for name, place in build.uncounted.items():
        where = place.words(build.start.file)
        notes.append(f"The memory that `{name}` reaches, as at {where}, is not counted.")
    profile = Profile(
        kernel=recorder.kernel.name,
        start=build.start,
        label=describe_build(program.request),
        model=model,
        local_size=launches[0].local_size,
        groups=groups,
        recorded_groups=recorded,
        sampled=sampled,
        totals=Counts(sum(map(Counter, lines.values()), Counter()), model),
        lines=lines,
        costs={place: each / cost for place, each in costs.items()},
        findings=[],
        accesses=accesses,
        passes=_passes(tally),
        traffic=_traffic(accesses, launches[0].buffer_sizes() if sampled else tally.reach),
        notes=notes,
        sources=dict(program.unit.files),
    )
    report = FindingList(profile, cost)
    check_accesses(report, tally.reuse)
    check_lanes(report)
    return replace(profile, findings=sorted(report.found, key=lambda finding: -finding.share))


def _sampling_note(groups: int, recorded: int, thinning: int) -> str:
    turns = f", and in them one in {thinning:,} turns of each loop," if thinning > 1 else ""
    return (
        f"The launch was sampled: {recorded:,} of its {groups:,} work-groups{turns} were counted, "
        "and the counts are scaled up to the whole."
    )


def _accesses(tally: SiteTally) -> list[Access]:
    """Sites that look alike, such as the copies in an unrolled loop, become one access."""
    alike = defaultdict(list)
    for number in sorted(tally.worst):
        if isinstance(site := tally.sites[number], AccessSite):
            alike[site].append(number)
    accesses = []
    for site, numbers in alike.items():
        names = tally.sums[numbers[0]]
        sums = {name: round(sum(tally.sums[n][name] for n in numbers)) for name in names}
        _, offsets = max((tally.worst[n] for n in numbers), key=lambda worst: worst[0])
        example = tuple(None if offset == IDLE else offset for offset in offsets.tolist())
        what = site.space, site.action, site.array, site.width, site.row
        accesses.append(Access(site.places[0], site.places[1:], *what, sums, example))
    return sorted(accesses, key=lambda access: access.place)


def _lines(tally: SiteTally, accesses: Sequence[Access]) -> dict[Place, Counts]:
    lines: dict[Place, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for access in accesses:
        for name, count in access.counters.items():
            lines[access.place][name] += count
    for number, sums in tally.sums.items():
        if not isinstance(site := tally.sites[number], BlockSite):
            continue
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
    for number, passes in tally.passes.items():
        if isinstance(site := tally.sites[number], BlockSite):
            for place, work in site.work.items():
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
