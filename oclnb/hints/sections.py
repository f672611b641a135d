"""Hints under headings, so that what is paid at every step stands apart from the rest."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from oclnb.hints.costs import by_cost
from oclnb.hints.groups import HintGroup, Total

FAULTS = "Errors and unknown messages"
EACH_STEP = "Transfers at each step"
KERNELS = "Compiler and launch advice"
SET_UP = "Set-up, paid once"


def in_sections(
    groups: Iterable[HintGroup], totals: Sequence[Total] = ()
) -> dict[str, list[HintGroup]]:
    """The groups under the headings above, and under each heading in the order of `by_cost`."""
    ranked = by_cost(groups, totals)
    looping = any(group.hint.action == "write" and group.count > 1 for group in ranked)
    sections: dict[str, list[HintGroup]] = {FAULTS: [], EACH_STEP: [], KERNELS: [], SET_UP: []}
    for group in ranked:
        sections[_heading(group, looping)].append(group)
    return {heading: found for heading, found in sections.items() if found}


def _heading(group: HintGroup, looping: bool) -> str:
    hint = group.hint
    if hint.kind.category == "other":
        return FAULTS
    if hint.action in ("create", "initialise"):
        return SET_UP
    if hint.kind.category in ("transfer", "alignment"):
        # Where other writes are repeated, a single one has loaded the input.
        return SET_UP if looping and hint.action == "write" and group.count == 1 else EACH_STEP
    return KERNELS if hint.kind.category == "kernel" or hint.action == "launch" else SET_UP
