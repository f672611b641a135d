"""The rules for accesses to memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from oclnb.profiling.counters.access import (
    BYTES_PER_TURN,
    COLLISION_COST,
    VERBS,
    Access,
    cost_of,
)
from oclnb.profiling.counters.costing.bounds import span_of
from oclnb.profiling.counters.costing.caches import Reuse
from oclnb.profiling.counters.findings import patterns
from oclnb.profiling.counters.findings.report import FindingList
from oclnb.profiling.counters.tally import SiteTally

_FULL_ROW_BYTES, _MANY_LINES = 64, 4
_MANY_READERS, _MANY_READS, _MANY_STORES = 4, 32, 4
_TURNS_FOR_A_LOCAL_READ = 0.6  # The compiler joins neighbouring reads of a tile.


def check_accesses(report: FindingList, reuse: Mapping[str, Reuse]) -> None:
    """The wider causes come first, since the advice for a single line would not mend those."""
    _repeated_stores(report)
    _re_reads(report, reuse)
    _narrow_groups(report)
    by_line_and_array = defaultdict(list)
    for access in report.unexplained:
        by_line_and_array[access.place, access.space, access.array].append(access)
    rules = {"global": _scattered, "local": _conflicts, "constant": _constants}
    for (_, space, _), accesses in by_line_and_array.items():
        _collisions(report, accesses)
        rules[space](report, accesses)


def _repeated_stores(report: FindingList) -> None:
    """A work-item keeps a running result in global memory.

    The sites are those of optimised code, so a store that a compiler may put off is not among them.
    """
    for store in [e for e in report.unexplained if (e.space, e.action) == ("global", "store")]:
        if (times := _stores_to_each_address(report.tally, store)) < _MANY_STORES:
            continue
        same = [e for e in report.unexplained if (e.place, e.array) == (store.place, store.array)]
        saving = sum(cost_of(each, report.model) for each in same) * (1 - 1 / times)
        problem = (
            f"a work-item writes the same element of {store.name} {times:,.0f} times; the compiler "
            "has to keep each write if another pointer might reach that element"
        )
        advice = "Keep the value in a private variable, and write it once after the loop."
        if report.add("repeated-store", store, saving, problem, advice):
            report.unexplained = [each for each in report.unexplained if each not in same]


def _stores_to_each_address(tally: SiteTally, store: Access) -> float:
    """How often a lane stores for each time that it works out an address.

    It is 0 if the array is read elsewhere too, since those reads may need each of the values.
    """
    addresses, places = tally.sites.addresses, (store.place, *store.called_from)
    on_array = [site for site in tally.worst if site.array == store.array]
    if not store.array or not all(site in addresses for site in on_array):
        return 0
    own = [site for site in on_array if (site.places, site.action) == (places, "store")]
    written = {addresses[site].varying for site in own}
    if any(addresses[site].varying not in written for site in on_array if site.action == "load"):
        return 0
    targets = {(addresses[site], site.shift) for site in own}
    needed = sum(tally.block_sums[address.block]["lanes"] for address, _ in targets)
    return sum(tally.sums[site]["lanes"] for site in own) / needed if needed else 0


def _re_reads(report: FindingList, reuse: Mapping[str, Reuse]) -> None:
    """The work-items of a group each fetch the same data for themselves."""
    profile, model = report.profile, report.model
    shared = {
        array: each
        for array, each in reuse.items()
        if each.reads >= max(_MANY_READERS * each.elements, _MANY_READS * profile.group_items)
    }
    loads = [each for each in report.unexplained if each.action == "load" and each.array in shared]
    scattered = (e.sums["lines"] >= _MANY_LINES * e.sums["least_lines"] for e in loads)
    if not loads or report.warps < 2 or any(scattered):
        return
    # The cache already keeps most of these reads from memory, so only look-ups can be saved.
    saving = sum(e.sums["lines"] - _TURNS_FOR_A_LOCAL_READ * e.sums["requests"] for e in loads)
    worst = max(loads, key=lambda each: cost_of(each, model))
    times = min(each.reads // each.elements for each in shared.values())
    *others, last = sorted({each.name for each in loads})
    names = f"{', '.join(others)} and {last}" if others else last
    problem = f"a work-group reads each element of {names} {times:,} times from global memory"
    advice = "Load a tile into local memory once, and let the work-items share it."
    if report.add("re-read", worst, saving, problem, advice):
        report.unexplained = [each for each in report.unexplained if each not in loads]


def _narrow_groups(report: FindingList) -> None:
    """Each row of the group is well placed, but so short that a warp spans several."""
    across, model = report.profile.local_size[0], report.model
    if not report.has_rows or across >= model.lanes:
        return
    narrow = [
        access
        for access in _wasteful(report.unexplained, "lines")
        if across * access.width < _FULL_ROW_BYTES
        and (across == 1 or patterns.stride(access, across) in (0, access.width))
    ]
    if narrow:
        worst = max(narrow, key=report.waste)
        lines, least = (
            round(worst.sums[n] / worst.sums["requests"]) for n in ("lines", "least_lines")
        )
        problem = (
            f"{worst.words} touches {lines} cache lines where {least} would do; the work-group "
            f"is only {across} wide, so a {model.warp} spans several short rows"
        )
        enough = min(_FULL_ROW_BYTES // worst.width, model.lanes)
        advice = f"Make the work-group, and any tile, at least {enough} wide."
        if report.add("narrow-group", worst, sum(map(report.waste, narrow)), problem, advice):
            report.unexplained = [each for each in report.unexplained if each not in narrow]


def _conflicts(report: FindingList, accesses: Sequence[Access]) -> None:
    if not (accesses := list(_wasteful(accesses, "turns"))):
        return
    worst, takes = _takes(report, accesses, "turns")
    same = [
        each
        for each in report.profile.accesses
        if (each.space, each.array) == ("local", worst.array)
    ]
    padding = patterns.best_padding(same, report.model)
    spans_rows = report.has_rows and report.profile.local_size[0] < report.model.lanes
    if not padding and spans_rows and patterns.needs(worst, report.model)[0] <= 2:
        return  # A warp that covers several rows of a tile cannot do better both ways.
    advice = _whole_vectors(report, worst) or (
        f"Pad each row by {padding}."
        if padding
        else patterns.mend_conflict(worst, report.model, has_rows=report.has_rows)
    )
    if advice.startswith("Pad") and worst.array in report.tally.local_arguments:
        advice += f" {worst.name} is a `Local` argument, so make that larger too."
    problem = f"{takes}; {patterns.why_banks_conflict(worst, report.model)}"
    report.add("bank-conflict", worst, sum(map(report.waste, accesses)), problem, advice)


def _scattered(report: FindingList, accesses: Sequence[Access]) -> None:
    """A load whose neighbours use the rest of its sectors costs only look-ups in the cache."""
    model = report.model
    spread = [each for each in _wasteful(accesses, "sectors") if not _merged_later(report, each)]
    if unused := list(_wasteful(spread, "fetched")):
        worst, takes = _takes(report, unused, "sectors")
        useful = min(worst.sums["least_fetched"] / worst.sums["fetched"], 1)
        if worst.action != "load":
            useful = worst.sums["bytes"] / (worst.sums["sectors"] * model.sector)
        effect = f"only {useful:.0%} of the bytes that move are used"
    elif spread and _look_ups_outweigh_traffic(report, spread[0].array):
        worst, takes = _takes(report, spread, "sectors")
        lines = worst.sums["lines"] / worst.sums["requests"]
        if worst.sums["lines"] < _MANY_LINES * worst.sums["least_lines"]:
            return
        effect = f"the cache has to look up {lines:.0f} lines for each request"
    else:
        return
    has_rows = len(report.profile.local_size) > 1
    cause, advice = patterns.why_scattered(worst, model, has_rows=has_rows)
    advice = _whole_vectors(report, worst) or advice
    waste = sum(map(report.waste, unused or spread))
    report.add("scattered", worst, waste, f"{takes}; {cause}, so {effect}", advice)


def _whole_vectors(report: FindingList, access: Access) -> str | None:
    """The advice if the lanes' vectors lie side by side, but each is moved in pieces."""
    split = report.tally.sites.split_vector(access.place, access.action, access.array)
    if not split or patterns.stride(access) != split[1]:
        return None
    return (
        "`vload` and `vstore` move one element at a time, since they promise no alignment. Use a "
        f"`{split[0]} *`, if the address is a multiple of {split[1]} bytes."
    )


def _merged_later(report: FindingList, access: Access) -> bool:
    """The shared cache keeps up with stores of half a sector, if others fill the rest."""
    stores = [e for e in report.profile.accesses if (e.action, e.array) == ("store", access.array)]
    written = sum(each.sums.get("bytes", 0) for each in stores)
    halves = access in stores and access.sums["sectors"] <= 2 * access.sums["least_sectors"]
    interleaved = patterns.stride(access) == 2 * access.width
    return halves and interleaved and written >= 0.9 * span_of(report.tally, access.array)


def _look_ups_outweigh_traffic(report: FindingList, array: str) -> bool:
    same = [e for e in report.profile.accesses if (e.space, e.array) == ("global", array)]
    lines, fetched = (sum(each.sums[name] for each in same) for name in ("lines", "fetched"))
    return lines > fetched * report.model.sector / BYTES_PER_TURN


def _constants(report: FindingList, accesses: Sequence[Access]) -> None:
    if report.model.constant_turns and (accesses := list(_wasteful(accesses, "turns"))):
        worst, takes = _takes(report, accesses, "turns")
        problem = f"{takes}; constant memory serves one address at a time"
        if worst.array in report.tally.sites.private_tables:
            problem = (
                f"{takes}; nothing writes this private array, so the compiler keeps it in constant "
                "memory, which serves one address at a time"
            )
        advice = "Keep a table that each lane indexes for itself in global or local memory."
        report.add("constant-turns", worst, sum(map(report.waste, accesses)), problem, advice)


def _collisions(report: FindingList, accesses: Sequence[Access]) -> None:
    atomics = [access for access in accesses if access.action == "atomic"]
    collisions, lanes = (sum(each.sums[n] for each in atomics) for n in ("collisions", "lanes"))
    if 4 * collisions > lanes:
        problem = (
            f"{collisions / lanes:.0%} of the atomics on {atomics[0].name} collide with "
            f"another in their {report.model.warp}, and so have to take turns"
        )
        advice = {
            "global": "Add up within the work-group first, and then do one atomic for it.",
            "local": "Add up in private variables first, or spread the lanes over copies.",
        }[atomics[0].space]
        report.add("atomic-collision", atomics[0], COLLISION_COST * collisions, problem, advice)


def _takes(report: FindingList, accesses: Sequence[Access], unit: str) -> tuple[Access, str]:
    """The worst, and words such as "reading `a` takes 32 sectors where 4 would do"."""
    worst = max(accesses, key=report.waste)
    taken, least = patterns.needs(worst, report.model)
    verbs = " and ".join(VERBS[each] for each in VERBS if each in {a.action for a in accesses})
    always = worst.sums[unit] >= 0.95 * taken * worst.sums["requests"]
    amount = f"{'' if always else 'up to '}{taken} {unit} where {least} would do"
    return worst, f"{verbs} {worst.name} takes {amount}"


def _wasteful(accesses: Iterable[Access], unit: str) -> Iterator[Access]:
    for access in accesses:
        if (
            access.sums.get(unit)
            and access.sums[unit] >= patterns.WASTEFUL * access.sums[f"least_{unit}"]
        ):
            yield access
