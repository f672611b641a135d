"""Counts a launch, or a sample of its work-groups that stands for them all.

The sample is spread over the launch, and shrinks if it runs over the budget. It could miss the
groups that do the work, so the others are run too, uncounted. If they differ from the sample, each
kind of group is sampled by itself. A kernel whose groups wait for each other, or take their work
from an atomic counter, is never sampled.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from oclnb.emulator import Allowance, Batch, Dispatch, Lanes, LaunchObserver, Touch
from oclnb.emulator.lanes import Integers, Value
from oclnb.profiling.counters.models import GpuModel
from oclnb.profiling.counters.sites import KernelSites
from oclnb.profiling.counters.tally import OverBudgetError, SiteTally

MAX_WHOLE_ITEMS = 1 << 16
"""A launch of more work-items is sampled."""
COUNTING_BUDGET, RUNNING_BUDGET = 3e8, 5e8
"""Instructions of all lanes that are counted, and that are run uncounted. Each takes a second."""
_SAMPLE_ITEMS, _SAMPLE_GROUPS = 1 << 14, 32
_SHRINKING = 8
_MISJUDGED = 0.1  # A sample that is further off in instructions or accesses is drawn again.

Weights = dict[int, float]
"""The groups to count, each with the number that it stands for."""


@dataclass(frozen=True)
class Census:
    """What counting some launches of one kernel gave.

    Attributes:
        groups, counted: the work-groups of all launches, and those that were counted.
        by_kinds: whether the groups differ, so that each kind of them was sampled.
        finished: copies of the launches with their results, if every group has run.
    """

    tally: SiteTally
    groups: int
    counted: int
    by_kinds: bool = False
    finished: Sequence[Dispatch] = ()


def take_census(
    dispatches: Sequence[Dispatch], sites: KernelSites, model: GpuModel, allowance: Allowance
) -> Census:
    """Count within the budget. If other groups turn out to do other work, count some of those."""
    grids = [each.grid(model.lanes) for each in dispatches]
    total = sum(grid.groups for grid in grids)

    def count(plans: Sequence[Weights], budget: float) -> tuple[Census, list[Dispatch]]:
        tally, copies = SiteTally(sites, model, budget), [each.copy() for each in dispatches]
        for copy, weights in zip(copies, plans, strict=True):
            tally.expect(weights)
            copy.run(model.lanes, observer=tally, groups=sorted(weights), allowance=allowance)
        return Census(tally, total, sum(map(len, plans))), copies

    if sites.cooperates:  # A sample would wait for ever, or do the work of all.
        census, copies = count([dict.fromkeys(range(grid.groups), 1.0) for grid in grids], np.inf)
        return replace(census, finished=copies)
    sizes = [_first_size(grid.groups, grid.group_items) for grid in grids]
    while True:
        plans = [_spread(range(g.groups), n) for g, n in zip(grids, sizes, strict=True)]
        try:
            census, copies = count(plans, COUNTING_BUDGET if max(sizes) > 1 else np.inf)
            break
        except OverBudgetError:
            sizes = [max(n // _SHRINKING, 1) for n in sizes]
    if census.counted == total:
        return replace(census, finished=copies)
    whole = census.tally.work * total / census.counted < RUNNING_BUDGET
    copies = [each.copy() for each in dispatches]
    surveys = [
        _survey(copy, plan, sites, model, allowance, whole=whole)
        for copy, plan in zip(copies, plans, strict=True)
    ]
    if any(each.shows_wrong(plan) for each, plan in zip(surveys, plans, strict=True)):
        census, _ = count([each.plan(n) for each, n in zip(surveys, sizes, strict=True)], np.inf)
        census = replace(census, by_kinds=True)
    return replace(census, finished=copies if whole else ())


def _first_size(groups: int, items: int) -> int:
    if groups * items <= MAX_WHOLE_ITEMS:
        return groups
    return min(max(_SAMPLE_ITEMS // items, _SAMPLE_GROUPS), groups)


def _spread(groups: range | Integers, count: int) -> Weights:
    """One from each of `count` equal runs of the groups."""
    count = min(count, len(groups))
    edges = -(-np.arange(count + 1) * len(groups) // count)
    # A fixed step could fall in with the kernel's own pattern, such as a matrix's diagonal.
    chosen = np.random.default_rng(0).integers(edges[:-1], edges[1:]).tolist()
    return {int(groups[n]): len(groups) / count for n in chosen}


class _Survey(LaunchObserver):
    """How many instructions and accesses each group has. Those `between` are not run."""

    def __init__(self, sites: KernelSites, between: range) -> None:
        self._sites, self._between = sites, between
        self._parts: list[tuple[Integers, Value]] = []

    def begin(self, batch: Batch) -> None:
        self._work = np.zeros((2, len(batch.groups)))
        self._lanes: Lanes | None = None
        self._steps = [0.0, 0.0]
        self._parts.append((batch.groups, self._work))

    def end(self, batch: Batch) -> None:
        self._turn_to(None)

    def access(self, touch: Touch) -> None:
        self._turn_to(touch.lanes)
        self._steps[1] += 1

    def jump(self, block: str, lanes: Lanes, ways: Sequence[Lanes]) -> None:
        self._turn_to(lanes)
        self._steps[0] += self._sites.blocks[block].slots + 1

    def _turn_to(self, lanes: Lanes | None) -> None:
        if lanes is not self._lanes:
            if self._lanes:
                groups = np.arange(self._work.shape[1] + 1) * self._lanes.crew.group_span
                self._work += np.outer(self._steps, np.diff(self._lanes.items.searchsorted(groups)))
            self._lanes, self._steps = lanes, [0.0, 0.0]

    def _table(self) -> tuple[Integers, Value]:
        return np.concatenate([g for g, _ in self._parts]), np.hstack([w for _, w in self._parts])

    def shows_wrong(self, sample: Weights) -> bool:
        groups, work = self._table()
        counted = np.isin(groups, list(sample))
        typical = work[:, counted].mean(axis=1)
        launched = sum(sample.values())
        total, estimate = work.sum(axis=1) + (launched - len(groups)) * typical, launched * typical
        return bool((abs(estimate - total) > _MISJUDGED * total).any())

    def plan(self, count: int) -> Weights:
        """Groups that do about as much make a kind, which gets its share of `count` samples."""
        groups, work = self._table()
        surveyed = (groups < self._between.start) | (groups >= self._between.stop)
        groups, work = groups[surveyed], work[:, surveyed]
        kinds = np.unique(np.rint(np.log2(work + 1)), axis=1, return_inverse=True)[1].ravel()
        shares = (work / np.maximum(work.sum(axis=1, keepdims=True), 1)).mean(axis=0)
        weights = _spread(self._between, count) if self._between else {}
        for kind in range(kinds.max() + 1):
            own = kinds == kind
            weights |= _spread(groups[own], max(round(count * shares[own].sum()), 1))
        return weights


def _survey(
    dispatch: Dispatch,
    sample: Weights,
    sites: KernelSites,
    model: GpuModel,
    allowance: Allowance,
    *,
    whole: bool,
) -> _Survey:
    """Run every group. If that takes too long, run the sample and the launch's two ends."""
    groups = dispatch.grid(model.lanes).groups
    ends = max(len(sample) // 8, 1)
    between = range(0) if whole or groups <= 2 * ends else range(ends, groups - ends)
    chosen = sorted({*range(ends), *sample, *range(groups - ends, groups)}) if between else None
    survey = _Survey(sites, between)
    dispatch.run(model.lanes, observer=survey, groups=chosen, allowance=allowance)
    return survey
