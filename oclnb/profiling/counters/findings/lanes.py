"""The rules for lanes that have nothing to do."""

from __future__ import annotations

from collections import Counter, defaultdict

from oclnb.display import format_count
from oclnb.emulator.place import Place
from oclnb.profiling.counters.access import (
    BARRIER_COST,
    issue_cost,
    least_cost_of,
)
from oclnb.profiling.counters.findings.report import FindingList


def check_lanes(report: FindingList) -> None:
    _partial_warps(report)
    _idle_lanes(report, but=_short_reduction(report))


def _partial_warps(report: FindingList) -> None:
    items, model = report.profile.group_items, report.model
    idle = 1 - items / (report.warps * model.lanes)
    if report.profile.groups > 1:
        problem = (
            f"a work-group of {items} leaves {idle:.0%} of its lanes idle, since a "
            f"{model.warp} has {model.lanes}"
        )
        advice = f"Make the work-group's size a multiple of {model.lanes}."
        report.add("partial-warp", report.profile.start, idle * report.cost, problem, advice)


def _short_reduction(report: FindingList) -> Place | None:
    """A tree of sums in local memory that outweighs the reading of what it adds up."""
    profile = report.profile
    steps = round(profile.totals["barriers"] / (profile.groups * report.warps or 1))
    items = profile.groups * profile.group_items
    stores: dict[Place, int] = defaultdict(int)
    for access in profile.accesses:
        line = profile.lines[access.place]
        if (access.space, access.action) == ("local", "store") and line["local_load_requests"]:
            stores[access.place] += access.sums["lanes"]
    # A tree over n values has n - 1 sums, however many steps it takes.
    trees = [place for place, lanes in stores.items() if 0.4 * items <= lanes < items]
    if not trees or not 3 <= steps <= profile.group_items.bit_length() + 2 or profile.groups < 2:
        return None
    place = max(trees, key=profile.costs.__getitem__)
    cost = BARRIER_COST * profile.totals["barriers"] + issue_cost(
        profile.lines[place], report.model
    )
    cost += sum(
        least_cost_of(each, report.model) for each in profile.accesses if each.place == place
    )
    reads = sum(
        e.sums["lanes"] for e in profile.accesses if (e.space, e.action) == ("global", "load")
    )
    idle, values = 1 - stores[place] / (steps * items), max(round(reads / items), 1)
    problem = (
        f"the group's reduction takes {steps} barriers with {idle:.0%} of the lanes idle "
        f"between them, while a work-item reads only {format_count(values, 'value')} from "
        "global memory"
    )
    advice = "Launch fewer work-groups, and let each work-item first add up 16 or more values."
    return place if report.add("short-reduction", place, cost, problem, advice) else None


def _idle_lanes(report: FindingList, *, but: Place | None) -> None:
    profile = report.profile
    filled = profile.group_items / (report.warps * report.model.lanes)
    idle = {place: 1 - counts.active_share / filled for place, counts in profile.lines.items()}
    wasted = {
        place: share * issue_cost(profile.lines[place], report.model)
        for place, share in idle.items()
        if share >= 0.4 and place != but
    }
    # Idle lanes do not change the sectors that move, and bank conflicts are not their doing.
    for access in profile.accesses:
        if access.place in wasted and access.space != "global":
            wasted[access.place] += idle[access.place] * least_cost_of(access, report.model)
    for place in sorted(wasted, key=wasted.__getitem__, reverse=True):
        if branch := _branch_that_idles(report, place):
            where = "on this line" if branch == place else f"at {branch.words(profile.start.file)}"
            problem = f"{idle[place]:.0%} of the lanes sit idle here, after the branch {where}"
            advice = "Give neighbouring work-items the same path and the same number of turns."
            report.add("idle-lanes", place, sum(wasted.values()), problem, advice)
            return


def _branch_that_idles(report: FindingList, place: Place) -> Place | None:
    """Of the branches that decide who runs a line, the one that parts the most warps."""
    sites, sums = report.tally.sites, report.tally.block_sums

    def idle_lanes(label: str) -> float:
        absent = sums[label]["requests"] * report.model.lanes - sums[label]["lanes"]
        return absent * sites.blocks[label].work.get(place, Counter())["instructions"]

    block = max(sums, key=idle_lanes)
    parting = [label for label in sums if sums[label]["divergent"]]
    deciding = [label for label in parting if block in sites.graph.governed_by(label)]
    if not deciding:
        return None
    return sites.blocks[max(deciding, key=lambda label: sums[label]["divergent"])].branch
