"""Repeats added up: hints into sentences, and operations into totals."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from oclnb.display import Html, badge, format_bytes, format_ms, html_table, join, note, text_table
from oclnb.hints.hint import LEVEL_TONES, Hint
from oclnb.hints.kinds import Count, Milliseconds, Source

OTHERS = "(others)"
_TOTAL_HEADER = ("Operation", "Name", "Count", "Bytes", "Verdict")
_NO_OPERATIONS = "No operations have been traced."
_DOING = {
    "create": "creating",
    "write": "writing",
    "read": "reading",
    "map": "mapping",
    "unmap": "unmapping",
    "launch": "launching",
}


@dataclass(kw_only=True)
class Tally:
    """How often something happened, with the bytes and device time of all those times together.

    `timed` counts the ones whose time is known and is in `total_ms`.
    """

    count: Count = 0
    total_bytes: Count = 0
    total_ms: Milliseconds = 0.0
    timed: Count = 0

    @property
    def mean_ms(self) -> float | None:
        return self.total_ms / self.timed if self.timed else None

    def add(self, other: Tally) -> None:
        """Count another tally into this one.

        Args:
            other: the tally to add, which stays as it is.
        """
        self.count += other.count
        self.total_bytes += other.total_bytes
        self.total_ms += other.total_ms
        self.timed += other.timed


@dataclass(repr=False)
class Total(Tally):
    """All operations of one kind on one object that had the same verdict.

    Attributes:
        kind: the operation, such as "write" or "launch".
        name: the buffer or kernel.
        copies: whether data was copied between host and device; None if that was not its job.
        source: who says so, "driver" or "estimate".
        count, total_bytes: how many there were, and their bytes together.
        total_ms, timed: the device time in ms of those that have one, and their number.
    """

    kind: str
    name: str
    copies: bool | None
    source: Source | None

    @property
    def verdict(self) -> str:
        """Such as "copy (driver)"; empty if the operation is no transfer."""
        return verdict_text(self.copies, self.source)

    def __repr__(self) -> str:
        return f"Total({self.kind} {self.name!r}, {self.count} times, {self.total_bytes} bytes)"


@dataclass(repr=False)
class HintGroup(Tally):
    """All repeats of a hint about one object.

    Attributes:
        hint: the first of them, as the example.
        count: how many there were.
        total_bytes: the bytes of their operations together.
        total_ms, timed: the device time in ms of those that have one, and their number.
    """

    hint: Hint

    def sentence(self, *, times: bool = True) -> str:
        """Such as "reading `forces` copied 972 kB in 0.4 ms, 200 times".

        Args:
            times: whether to give the mean time, which differs from run to run.
        """
        hint = self.hint
        repeats = f", {self.count:,} times" if self.count > 1 else ""
        detail = f" ({hint.detail})" if hint.detail else ""
        if hint.kind.category == "other":
            return f"{hint.detail}{repeats}"
        if hint.subject is None:
            return f"{hint.title}{detail}{repeats}"
        doing = f"{_DOING.get(hint.action or '', '')} `{hint.subject}`".lstrip()
        if hint.action == "initialise":
            doing = f"copying {format_bytes(hint.nbytes)} into the new `{hint.subject}`"
        if hint.kind.category != "transfer" or hint.doubted or not self.total_bytes:
            return f"{doing}: {hint.title}{detail}{repeats}"
        size = format_bytes(self.total_bytes / self.count)
        if self.total_bytes != hint.nbytes * self.count:
            size = f"an average of {size}"
        took = f" in {format_ms(self.mean_ms)}" if times and self.mean_ms else ""
        if hint.copies:
            return f"{doing} copied {size}{took}{repeats}"
        return f"{doing} shared {size} without a copy{took}{repeats}"

    def __repr__(self) -> str:
        place = f"{self.hint.where}: " if self.hint.where else ""
        return f"[{self.hint.level}, {self.hint.source}] {place}{self.sentence(times=False)}"


def verdict_text(copies: bool | None, source: str | None) -> str:
    """Such as "copy (driver)" or "zero-copy (estimate)"; empty where none applies."""
    return "" if copies is None else f"{'copy' if copies else 'zero-copy'} ({source})"


def totals_text(totals: Sequence[Total]) -> str:
    rows = list(map(_total_row, totals))
    return text_table(_TOTAL_HEADER, rows, numeric=(2, 3)) if rows else _NO_OPERATIONS


def totals_table(totals: Sequence[Total]) -> Html:
    rows = [(*_total_row(t), "" if t.mean_ms is None else format_ms(t.mean_ms)) for t in totals]
    table = html_table((*_TOTAL_HEADER, "Mean time"), rows, numeric=(2, 3, 5))
    return table if rows else note(_NO_OPERATIONS)


def _total_row(total: Total) -> tuple[str, ...]:
    size = format_bytes(total.total_bytes) if total.total_bytes else ""
    return total.kind, total.name, f"{total.count:,}", size, total.verdict


def worst_first(groups: Iterable[HintGroup]) -> list[HintGroup]:
    """Errors, then bad hints and other copies, then the rest; by bytes moved within each."""
    order = list(LEVEL_TONES)

    def rank(group: HintGroup) -> tuple[int, bool, int]:
        return order.index(group.hint.level), not group.hint.copies, -group.total_bytes

    return sorted(groups, key=rank)


def groups_table(groups: Iterable[HintGroup], *, caption: object = None) -> Html:
    """One row a group, each opening to show what it means and what to try."""
    rows = [(*_badges(group.hint), explained(group)) for group in groups]
    return html_table(("Level", "From", "Hint (click for advice)"), rows, caption=caption)


def explained(group: HintGroup, *, labelled: bool = False) -> Html:
    """A group's sentence, folding out to its meaning, remedy, kind and raw text."""
    hint = group.hint
    parts = group.sentence().split("`") if hint.kind.category != "other" else [group.sentence()]
    sentence = join(*(tag("b", part) if at % 2 else part for at, part in enumerate(parts)))
    place = f"{hint.where}: " if hint.where else ""
    return join(
        Html('<details style="overflow-wrap:anywhere"><summary style="cursor:pointer">'),
        join(*_badges(hint), "", separator=" ") if labelled else "",
        place,
        sentence,
        Html("</summary>"),
        tag("div", hint.meaning),
        tag("div", join(tag("b", "Try: "), hint.remedy)),
        tag("div", tag("small", f"{hint.kind.name}: {hint.text}")),
        Html("</details>"),
    )


def _badges(hint: Hint) -> tuple[Html, Html]:
    source = badge(hint.source, "warning" if hint.source == "estimate" else "neutral")
    return badge(hint.level, LEVEL_TONES[hint.level]), source


def tag(name: str, content: object) -> Html:
    return join(Html(f"<{name}>"), content, Html(f"</{name}>"))
