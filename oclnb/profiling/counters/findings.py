"""The rules that find what costs more than it need."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from oclnb.display import format_count
from oclnb.profiling.counters import patterns
from oclnb.profiling.counters.access import (
    BARRIER_COST,
    BYTES_PER_TURN,
    COLLISION_COST,
    VERBS,
    Access,
    cost_of,
    issue_cost,
    least_cost_of,
)
from oclnb.profiling.counters.result import Finding, FindingKind, Profile
from oclnb.profiling.counters.tally import Reuse
from oclnb.profiling.place import Place

# A finding is reported if at least this share of the kernel's cost is at stake. Every kernel has
# some idle lanes, whereas a bank conflict is usually cheap to mend.
_LEAST_SHARE: dict[FindingKind, float] = {
    "bank-conflict": 0.01,
    "scattered": 0.03,
    "atomic-collision": 0.03,
    "constant-turns": 0.05,
    "narrow-group": 0.08,
    "idle-lanes": 0.15,
    "partial-warp": 0.2,
    "re-read": 0.25,
    "short-reduction": 0.3,
}
_FULL_ROW_BYTES = 64
_MANY_READERS, _MANY_READS = 4, 32


def find(profile: Profile, cost: float, reuse: Mapping[str, Reuse]) -> list[Finding]:
    """The findings, worst first. `cost` is that of the whole kernel."""
    return _Rules(profile, cost).apply(reuse)


class _Rules:
    """An access or a line that one rule has explained is left alone by those after it."""

    def __init__(self, profile: Profile, cost: float) -> None:
        self._profile, self._model, self._cost = profile, profile.model, cost
        self._found: list[Finding] = []
        self._unexplained = list(profile.accesses)
        self._has_rows = profile.group_items > profile.local_size[0]
        self._warps = -(-profile.group_items // self._model.lanes)

    def apply(self, reuse: Mapping[str, Reuse]) -> list[Finding]:
        self._partial_warps()
        self._re_reads(reuse)
        self._narrow_groups()
        for accesses in self._by_line_and_array():
            self._collisions(accesses)
            {"global": self._scattered, "local": self._conflicts, "constant": self._constants}[
                accesses[0].space
            ](accesses)
        self._idle_lanes(but=self._short_reduction())
        return sorted(self._found, key=lambda finding: -finding.share)

    def _report(
        self, kind: FindingKind, where: Access | Place, cost: float, problem: str, advice: str
    ) -> bool:
        place, *callers = (
            (where.place, *where.called_from) if isinstance(where, Access) else [where]
        )
        home, share = self._profile.start.file, min(cost / self._cost, 1.0)
        if share < _LEAST_SHARE[kind]:
            return False
        called = f", called from {callers[-1].words(home)}" if callers else ""
        text = f"{place.words(home)}{called}: {problem}. {advice}"
        self._found.append(Finding(kind, place, text, advice, share))
        return True

    def _by_line_and_array(self) -> Iterable[list[Access]]:
        groups = defaultdict(list)
        for access in self._unexplained:
            groups[access.place, access.space, access.array].append(access)
        return groups.values()

    def _waste(self, access: Access) -> float:
        return least_cost_of(access, self._model, "") - least_cost_of(access, self._model)

    def _takes(self, accesses: Sequence[Access], unit: str) -> tuple[Access, str]:
        """The worst, and words such as "reading `a` takes 32 sectors where 4 would do"."""
        worst = max(accesses, key=self._waste)
        taken, least = patterns.needs(worst, self._model)
        verbs = " and ".join(VERBS[each] for each in VERBS if each in {a.action for a in accesses})
        always = worst.sums[unit] >= 0.95 * taken * worst.sums["requests"]
        amount = f"{'' if always else 'up to '}{taken} {unit} where {least} would do"
        return worst, f"{verbs} {worst.name} takes {amount}"

    def _conflicts(self, accesses: Sequence[Access]) -> None:
        if not (accesses := list(_wasteful(accesses, "turns"))):
            return
        worst, takes = self._takes(accesses, "turns")
        same = [
            each
            for each in self._profile.accesses
            if (each.space, each.array) == ("local", worst.array)
        ]
        padding = patterns.best_padding(same, self._model)
        spans_rows = self._has_rows and self._profile.local_size[0] < self._model.lanes
        if not padding and spans_rows and patterns.needs(worst, self._model)[0] <= 2:
            return  # A warp that covers several rows of a tile cannot do better both ways.
        advice = (
            f"Pad each row by {padding}." if padding else patterns.mend_conflict(worst, self._model)
        )
        problem = f"{takes}; {patterns.why_banks_conflict(worst, self._model)}"
        self._report("bank-conflict", worst, sum(map(self._waste, accesses)), problem, advice)

    def _scattered(self, accesses: Sequence[Access]) -> None:
        if accesses := list(_wasteful(accesses, "sectors")):
            worst, takes = self._takes(accesses, "sectors")
            has_rows = len(self._profile.local_size) > 1
            cause, advice = patterns.why_scattered(worst, self._model, has_rows=has_rows)
            useful = worst.sums["bytes"] / (worst.sums["sectors"] * self._model.sector)
            problem = f"{takes}; {cause}, so only {useful:.0%} of the bytes that move are used"
            self._report("scattered", worst, sum(map(self._waste, accesses)), problem, advice)

    def _constants(self, accesses: Sequence[Access]) -> None:
        if accesses := list(_wasteful(accesses, "turns")):
            worst, takes = self._takes(accesses, "turns")
            problem = f"{takes}; constant memory serves one address at a time"
            advice = "Keep a table that each lane indexes for itself in global or local memory."
            self._report("constant-turns", worst, sum(map(self._waste, accesses)), problem, advice)

    def _collisions(self, accesses: Sequence[Access]) -> None:
        atomics = [access for access in accesses if access.action == "atomic"]
        collisions, lanes = (sum(each.sums[n] for each in atomics) for n in ("collisions", "lanes"))
        if 4 * collisions > lanes:
            problem = (
                f"{collisions / lanes:.0%} of the atomics on {atomics[0].name} collide with "
                f"another in their {self._model.warp}, and so have to take turns"
            )
            advice = {
                "global": "Add up within the work-group first, and then do one atomic for it.",
                "local": "Add up in private variables first, or spread the lanes over copies.",
            }[atomics[0].space]
            self._report(
                "atomic-collision", atomics[0], COLLISION_COST * collisions, problem, advice
            )

    def _re_reads(self, reuse: Mapping[str, Reuse]) -> None:
        """The work-items of a group each fetch the same data for themselves."""
        profile, model = self._profile, self._model
        shared = {
            array: each
            for array, each in reuse.items()
            if each.reads >= max(_MANY_READERS * each.elements, _MANY_READS * profile.group_items)
        }
        loads = [
            each for each in self._unexplained if each.action == "load" and each.array in shared
        ]
        if not loads or self._warps < 2:
            return
        once = profile.groups * sum(each.sectors for each in shared.values())
        saving = sum(cost_of(each, model) for each in loads) - once * model.sector / BYTES_PER_TURN
        worst = max(loads, key=lambda each: cost_of(each, model))
        times = min(each.reads // each.elements for each in shared.values())
        *others, last = sorted({each.name for each in loads})
        names = f"{', '.join(others)} and {last}" if others else last
        problem = f"a work-group reads each element of {names} {times:,} times from global memory"
        advice = "Load a tile into local memory once, and let the work-items share it."
        if self._report("re-read", worst, saving, problem, advice):
            self._unexplained = [each for each in self._unexplained if each not in loads]

    def _narrow_groups(self) -> None:
        """Each row of the group is well placed, but so short that a warp spans several."""
        across, model = self._profile.local_size[0], self._model
        if not self._has_rows or across >= model.lanes:
            return
        narrow = [
            access
            for access in _wasteful(self._unexplained, "lines")
            if across * access.width < _FULL_ROW_BYTES
            and (across == 1 or patterns.stride(access) == access.width)
        ]
        if narrow:
            worst = max(narrow, key=self._waste)
            lines, least = (
                round(worst.sums[n] / worst.sums["requests"]) for n in ("lines", "least_lines")
            )
            problem = (
                f"{worst.words} touches {lines} cache lines where {least} would do; the work-group "
                f"is only {across} wide, so a {model.warp} spans several short rows"
            )
            enough = min(_FULL_ROW_BYTES // worst.width, model.lanes)
            advice = f"Make the work-group, and any tile, at least {enough} wide."
            if self._report("narrow-group", worst, sum(map(self._waste, narrow)), problem, advice):
                self._unexplained = [each for each in self._unexplained if each not in narrow]

    def _partial_warps(self) -> None:
        items, model = self._profile.group_items, self._model
        idle = 1 - items / (self._warps * model.lanes)
        if self._profile.groups > 1:
            problem = (
                f"a work-group of {items} leaves {idle:.0%} of its lanes idle, since a "
                f"{model.warp} has {model.lanes}"
            )
            advice = f"Make the work-group's size a multiple of {model.lanes}."
            self._report("partial-warp", self._profile.start, idle * self._cost, problem, advice)

    def _short_reduction(self) -> Place | None:
        """A tree of sums in local memory that outweighs the reading of what it adds up."""
        profile = self._profile
        steps = round(profile.totals["barriers"] / (profile.groups * self._warps or 1))
        items = profile.groups * profile.group_items
        stores: dict[Place, int] = defaultdict(int)
        for access in profile.accesses:
            line = profile.lines[access.place]
            if (access.space, access.action) == ("local", "store") and line["local_load_requests"]:
                stores[access.place] += access.sums["lanes"]
        # A tree over n values has n - 1 sums, however many steps it takes.
        trees = [place for place, lanes in stores.items() if 0.4 * items <= lanes < items]
        if (
            not trees
            or not 3 <= steps <= profile.group_items.bit_length() + 2
            or profile.groups < 2
        ):
            return None
        place = max(trees, key=profile.costs.__getitem__)
        cost = BARRIER_COST * profile.totals["barriers"] + issue_cost(
            profile.lines[place], self._model
        )
        cost += sum(
            least_cost_of(each, self._model) for each in profile.accesses if each.place == place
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
        return place if self._report("short-reduction", place, cost, problem, advice) else None

    def _idle_lanes(self, *, but: Place | None) -> None:
        profile = self._profile
        filled = profile.group_items / (self._warps * self._model.lanes)
        idle = {place: 1 - counts.active_share / filled for place, counts in profile.lines.items()}
        wasted = {
            place: share * profile.costs[place] * self._cost
            for place, share in idle.items()
            if share >= 0.4 and place != but
        }
        # The sectors that a request moves do not depend on how many of its lanes are idle.
        for access in profile.accesses:
            if access.place in wasted and access.space == "global":
                wasted[access.place] -= idle[access.place] * cost_of(access, self._model)
        branches = [
            place for place, counts in profile.lines.items() if counts["divergent_branches"]
        ]
        if not wasted or not branches:
            return
        place = max(wasted, key=wasted.__getitem__)
        branch = max(branches, key=lambda each: profile.lines[each]["divergent_branches"])
        problem = (
            f"{idle[place]:.0%} of the lanes sit idle here; the branch that diverges most often is "
            f"at {branch.words(profile.start.file)}"
        )
        advice = "Give neighbouring work-items the same path and the same number of turns."
        self._report("idle-lanes", place, sum(wasted.values()), problem, advice)


def _wasteful(accesses: Iterable[Access], unit: str) -> Iterator[Access]:
    for access in accesses:
        if (
            unit in access.sums
            and access.sums[unit] >= patterns.WASTEFUL * access.sums[f"least_{unit}"]
        ):
            yield access
