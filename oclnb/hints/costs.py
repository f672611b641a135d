"""Where a run's device time went, and its hints in the order of the time that they concern."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from oclnb import display
from oclnb.hints.groups import HintGroup, Tally, Total, worst_first

TIME_HEADER = ("Operation", "Name", "Count", "Bytes", "Device time", "Share")
_NUMERIC = (2, 3, 4, 5)
_WORK = ("launch", "write", "read", "map", "unmap", "copy", "fill", "migrate", "native", "batch")


@dataclass(kw_only=True)
class Cost(Tally):
    """One row of the table of kernels and transfers.

    Attributes:
        kind: the operation, such as "launch" or "read".
        name: the kernel or buffer.
        count, total_bytes: how many there were, and their bytes together.
        total_ms, timed: the device time in ms of those that have one, and their number.
        share: its part of all device time, from 0 to 1; None if it has no time.
        modelled_share: on a virtual GPU, a kernel's part of the modelled cost of all kernels.
    """

    kind: str
    name: str
    share: float | None = None
    modelled_share: float | None = None

    @property
    def ms(self) -> float | None:
        """All its device time in ms; None on the dry run, and on a queue without profiling."""
        return self.total_ms if self.timed else None

    def cells(self) -> tuple[str, ...]:
        """Its texts, in the order of the table's columns."""
        size = display.format_bytes(self.total_bytes) if self.total_bytes else ""
        time = "" if self.ms is None else display.format_ms(self.ms)
        if 0 < self.timed < self.count:
            time = f"{time} for {self.timed:,} of them"
        share = "" if self.share is None else f"{self.share:.1%}"
        if self.modelled_share is not None:
            share = f"{self.modelled_share:.1%} (modelled)"
        return self.kind, self.name, f"{self.count:,}", size, time, share


def costs_of(totals: Iterable[Total], modelled: Mapping[str, float] | None = None) -> list[Cost]:
    """Kernels and transfers, longest first. Without times, kernels lead, and then most bytes.

    `modelled` has each kernel's cost on a virtual GPU, by which they are then sorted.
    """
    rows: dict[tuple[str, str], Cost] = {}
    for total in totals:
        # Creating a buffer may copy an array into it.
        if total.kind.removeprefix("failed ") in _WORK or total.copies:
            row = rows.setdefault((total.kind, total.name), Cost(kind=total.kind, name=total.name))
            row.add(total)
    whole = sum(row.total_ms for row in rows.values())
    for row in rows.values():
        row.share = row.total_ms / whole if row.timed and whole else None
        if modelled and row.kind == "launch" and row.name in modelled:
            row.modelled_share = modelled[row.name] / sum(modelled.values())

    def rank(row: Cost) -> tuple[float, ...]:
        weight = row.total_ms or row.modelled_share or 0
        return -weight, row.kind != "launch", -row.total_bytes, -row.count

    return sorted(rows.values(), key=rank)


def time_at_stake(group: HintGroup, totals: Iterable[Total]) -> float:
    """The device time, in ms, of the operations that a hint is about: the most that it can save.

    A hint that came when a kernel was made, such as one about spills, concerns all its launches.
    """
    if group.timed or group.hint.kind.category != "kernel":
        return group.total_ms
    return sum(t.total_ms for t in totals if (t.kind, t.name) == ("launch", group.hint.subject))


def calls_for_action(group: HintGroup) -> bool:
    """Whether a hint reports a fault, a copy, or something about a kernel."""
    hint = group.hint
    return hint.level in ("bad", "error") or bool(hint.copies) or hint.kind.category == "kernel"


def by_cost(groups: Iterable[HintGroup], totals: Sequence[Total] = ()) -> list[HintGroup]:
    """Errors, then the hints that call for action by their time at stake, then the rest.

    Where there are no times, as on the dry run, the order is that of `worst_first`.
    """

    def rank(group: HintGroup) -> tuple[bool, bool, float]:
        urgent = calls_for_action(group)
        return group.hint.level != "error", not urgent, -time_at_stake(group, totals) * urgent

    return sorted(worst_first(groups), key=rank)


def cost_columns(costs: Sequence[Cost]) -> tuple[Sequence[str], list[Sequence[str]]]:
    """The header and the rows. A virtual GPU has no column of times."""
    header, *rows = TIME_HEADER, *(cost.cells() for cost in costs)
    if all(cost.modelled_share is None for cost in costs):
        return header, list(rows)
    return (*header[:4], header[5]), [(*row[:4], row[5]) for row in rows]


def costs_text(costs: Sequence[Cost]) -> str:
    return display.text_table(*cost_columns(costs), numeric=_NUMERIC)


def costs_table(costs: Sequence[Cost], *, caption: object = None) -> display.Html:
    return display.html_table(*cost_columns(costs), numeric=_NUMERIC, caption=caption)
