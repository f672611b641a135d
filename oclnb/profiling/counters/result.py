"""A kernel's profile, as plain data."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from oclnb import display
from oclnb.emulator.place import Place
from oclnb.errors import InputError
from oclnb.profiling.counters.access import Access
from oclnb.profiling.counters.costing.verdict import KernelVerdict
from oclnb.profiling.counters.counts import Counts
from oclnb.profiling.counters.models import GpuModel
from oclnb.quantities import Quantified, Quantities, Quantity

FindingKind = Literal[
    "bank-conflict",
    "scattered",
    "narrow-group",
    "re-read",
    "repeated-store",
    "atomic-collision",
    "constant-turns",
    "partial-warp",
    "short-reduction",
    "idle-lanes",
    "contention",
    "few-work-items",
    "small-groups",
    "low-occupancy",
    "costly-function",
    "private-array",
    "cannot-launch",
]

_HEADER = "Line", "Cost", "Requests", "Sectors", "Useful", "Wavefronts", "Conflicts", "Collisions"
_HEADER_REST = "Active", "Divergent", "Barriers", "FLOP", "Source"
_MAX_ROWS = 30


@dataclass(frozen=True, repr=False)
class Finding:
    """Something that makes a kernel cost more than it need.

    Attributes:
        kind: a short name for the cause, such as "bank-conflict".
        place: the file and line.
        text: the whole sentence: the line, what is wrong there, and what to do about it.
        advice: the last of these alone.
        share: the part of the kernel's cost that is at stake, from 0 to 1.
    """

    kind: FindingKind
    place: Place
    text: str
    advice: str
    share: float

    @property
    def file(self) -> str:
        """The file of `place`."""
        return self.place.file

    @property
    def line(self) -> int:
        """The line of `place`."""
        return self.place.line

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Finding: {self.text}>"


@dataclass(frozen=True, repr=False, eq=False)
class Profile(Quantified):
    """What `oclnb.profile` returns. Printing it gives the whole report.

    Attributes:
        kernel: the kernel's name.
        start: the line of that name.
        label: its file and defines.
        model: what it was counted under.
        local_size: the shape of a work-group.
        groups: the work-groups that were launched.
        recorded_groups: those that were counted. All counts are scaled to the whole launch.
        sampled: whether the counts are estimates from a part of the launch.
        verdict: whether it can be launched, its occupancy, and what bounds its speed.
        totals: every counter, for the whole kernel.
        lines: the same for each line that does anything, by `(file, line)`.
        costs: each line's share of a weighted sum of the counters, from 0 to 1.
        findings: what costs more than it need, worst first. A clean kernel has none.
        accesses: what each line does to each array.
        passes: for each line, which lanes were active the first few times that a warp ran it.
        traffic: the bytes that must cross to and from global memory even with ideal caches.
        notes: what a reader should know of how it was counted, such as the sampling.
        sources: the text of each file.
    """

    kernel: str
    start: Place
    label: str
    model: GpuModel
    local_size: tuple[int, ...]
    groups: int
    recorded_groups: int
    sampled: bool
    verdict: KernelVerdict
    totals: Counts
    lines: Mapping[Place, Counts]
    costs: Mapping[Place, float]
    findings: list[Finding]
    accesses: list[Access]
    passes: Mapping[Place, list[tuple[bool, ...]]]
    traffic: int
    notes: list[str]
    sources: Mapping[str, str]

    @property
    def group_items(self) -> int:
        """The work-items in a group."""
        return math.prod(self.local_size)

    @property
    def all_clear(self) -> str:
        """What to say if there are no findings."""
        return "Nothing stands out in the sample." if self.sampled else "Nothing stands out."

    def place(self, line: int | tuple[str, int] | None = None, file: str | None = None) -> Place:
        """The key of a line in `lines`. Raises `InputError` if nothing was counted there.

        Args:
            line: its number, or a key. By default the first finding's line, or else the costliest.
            file: a path, or just a file's name. By default the kernel's own file.
        """
        if line is None:
            costliest = max(self.costs, key=self.costs.__getitem__, default=self.start)
            # A finding about the whole group stands at the kernel's name, which has no counts.
            line = next((f.place for f in self.findings if f.place in self.lines), costliest)
        if isinstance(line, tuple):
            file, line = line
        wanted = self.start.file if file is None else str(file)
        known = [
            place
            for place in self.lines
            if place.file == wanted or place.file.replace("\\", "/").endswith(f"/{wanted}")
        ]
        for place in known:
            if place.line == line:
                return place
        others = ", ".join(str(place.line) for place in known) or "none"
        where = Place(wanted, line).words()
        raise InputError(f"nothing was counted at {where}; lines with counts there: {others}")

    def line(self, line: int, file: str | None = None) -> Counts:
        """The counters of one line.

        Args:
            line: its number.
            file: a path, or just a file's name. By default the kernel's own file.
        """
        return self.lines[self.place(line, file)]

    def to_dict(self) -> dict[str, Any]:
        """The counters, findings and notes, as `oclnb profile --json` prints them."""
        return {
            "kernel": self.kernel,
            "model": self.model.name,
            "checked_against": self.model.checked,
            "groups": self.groups,
            "recorded_groups": self.recorded_groups,
            "sampled": self.sampled,
            "verdict": self.verdict.to_dict(),
            "totals": dict(self.totals),
            "lines": [{**place._asdict(), **counts} for place, counts in self.lines.items()],
            "findings": [
                {"kind": each.kind, **each.place._asdict(), "share": each.share, "text": each.text}
                for each in self.findings
            ],
            "notes": [self.model.caveat, *self.notes],
        }

    def _rows(self) -> list[tuple[str, ...]]:
        """The costliest lines in the order of the source, and the totals."""
        shown = sorted(sorted(self.costs, key=self.costs.__getitem__)[-_MAX_ROWS:])
        rows = []
        for place in shown:
            source = self.sources.get(place.file, "").split("\n")[place.line - 1 : place.line]
            where = place.words(self.start.file).removeprefix("line ")
            text = display.shorten("".join(source).strip(), 48)
            rows.append((where, f"{self.costs[place]:.0%}", *_cells(self.lines[place]), text))
        hidden = len(self.lines) - len(shown)
        rest = f"with {display.format_count(hidden, 'cheaper line')}" if hidden else ""
        return [*rows, ("All", "100%", *_cells(self.totals), rest)]

    def _table(self) -> tuple[list[str], list[list[str]]]:
        """The header and rows, without the columns that would be empty."""
        header, rows = [*_HEADER, *_HEADER_REST], self._rows()
        kept = [n for n in range(len(header)) if any(row[n] for row in rows)]
        return [header[n] for n in kept], [[row[n] for n in kept] for row in rows]

    def __str__(self) -> str:
        header, rows = self._table()
        table = display.text_table(header, rows, numeric=range(1, len(header) - 1))
        findings = "\n".join(map(str, self.findings)) or self.all_clear
        notes = "\n".join([self.model.caveat, *self.notes])
        title = f"{self.kernel} in {self.label}"
        return "\n\n".join([title, findings, str(self.verdict), table, notes])

    def _quantities(self) -> Quantities:
        """A list that atomics fill changes its order, which moves the counts a little."""
        return {name: Quantity(count, 0.05 * count) for name, count in self.totals.items()}

    def __repr__(self) -> str:
        how = f"counts under the {self.model.name} model{', sampled' if self.sampled else ''}"
        findings = display.format_count(len(self.findings), "finding")
        return f"<Profile of {self.kernel}: {findings}; {how}>"

    def _repr_html_(self) -> display.Html:
        header, rows = self._table()
        findings = [display.note(display.prose(each.text), "warning") for each in self.findings]
        caption = f"{self.kernel} in {self.label}"
        return display.join(
            *(findings or [display.note(self.all_clear, "good")]),
            display.note(str(self.verdict)),
            display.html_table(header, rows, caption=caption, numeric=range(1, len(header) - 1)),
            display.note("\n".join([self.model.caveat, *self.notes])),
        )


def _cells(counts: Counts) -> list[str]:
    def number(count: int) -> str:
        return f"{count:,}" if count else ""

    sectors = counts.sum_of("global", "sectors")
    return [
        *(number(counts.sum_of("global", "requests")), number(sectors)),
        f"{counts.useful_share:.0%}" if sectors else "",
        *(number(counts.sum_of("local", "wavefronts")), number(counts.bank_conflicts)),
        number(counts["atomic_collisions"]),
        f"{counts.active_share:.0%}" if counts["instructions"] else "",
        *(number(counts[name]) for name in ("divergent_branches", "barriers", "float_operations")),
    ]
