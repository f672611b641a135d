"""Hints under headings, so that what is paid at every step stands apart from the rest."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from oclnb.hints.costs import by_cost
from oclnb.hints.groups import HintGroup, Total

FAULTS = "Errors and unknown messages"
EACH_STEP = "Transfers at each step"
OCCASIONAL = "Occasional transfers"
KERNELS = "Compiler and launch advice"
SET_UP = "Set-up, paid once"


def in_sections(
    groups: Iterable[HintGroup], totals: Sequence[Total] = ()
) -> dict[str, list[HintGroup]]:
    """The groups under the headings above, and under each heading in the order of `by_cost`."""
    ranked = by_cost(groups, totals)
    looping = any(group.hint.action == "write" and group.count > 1 for group in ranked)
    steps = _steps(ranked, totals)
    headings = FAULTS, EACH_STEP, OCCASIONAL, KERNELS, SET_UP
    sections: dict[str, list[HintGroup]] = {heading: [] for heading in headings}
    for group in ranked:
        sections[_heading(group, looping, steps)].append(group)
    return {heading: found for heading, found in sections.items() if found}


def _steps(groups: Sequence[HintGroup], totals: Sequence[Total]) -> int:
    """A step has a transfer and a launch. Either may come several times, so the fewer count."""
    transfers = max((g.count for g in groups if g.hint.kind.category == "transfer"), default=0)
    launches = max((total.count for total in totals if total.kind == "launch"), default=transfers)
    return min(transfers, launches)


def _heading(group: HintGroup, looping: bool, steps: int) -> str:
    hint = group.hint
    if hint.kind.category == "other":
        return FAULTS
    if hint.action in ("create", "initialise"):
        return SET_UP
    if hint.kind.category in ("transfer", "alignment"):
        # Where other writes are repeated, a single one has loaded the input.
        if looping and hint.action == "write" and group.count == 1:
            return SET_UP
        return EACH_STEP if 2 * group.count >= steps else OCCASIONAL
    return KERNELS if hint.kind.category == "kernel" or hint.action == "launch" else SET_UP
