"""The times and hints of somebody else's program, by the line that caused them."""

from __future__ import annotations

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from oclnb import display
from oclnb.hints.costs import (
    Cost,
    by_cost,
    calls_for_action,
    costs_table,
    costs_text,
    time_at_stake,
)
from oclnb.hints.groups import HintGroup, explained, tag
from oclnb.hints.log import HintLog
from oclnb.hints.recording import Recording

Outcome = Literal["finished", "stopped", "failed", "interrupted"]

_NOWHERE, _NO_CALLER = "(no line of Python)", "(no transfer or launch)"
_NOTHING_SEEN = "No transfer or launch was seen, so this says nothing about copies."
_ALIGNED_IN_C = "aligned_alloc(4096, size)"
_ROWS, _RANKED = 15, 8  # So that both fit on a first screen.
_ZEROS = (
    "The likely cause is that the dry-run device runs no kernel, so the code read back zeros or "
    "junk. The hints up to that line are real. To run to the end, name a real device, as in "
    "`--device cpu`."
)


class Command(NamedTuple):
    """How to run a diagnosed program again, as `oclnb.capture` does.

    Attributes:
        words: the program and its arguments.
        folder: its working folder.
        device: the real or virtual device that it was given, if one was named.
    """

    words: tuple[str, ...]
    folder: str
    device: str | None = None


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """The result of `oclnb.diagnose`, `oclnb.diagnose_program` and `%%hints`.

    Its `repr` lists the hints by line, and has no times. `report()` has them.

    Attributes:
        recording: everything that was traced.
        code: the text of each line that has hints, by its place, such as "script.py:12".
        outcome: "finished", "interrupted", "stopped" if the code gave up over the dry run's zeros,
            or "failed" for any other error.
        reason: the line and the error, unless it finished.
        remarks: notes on how far the hints can be trusted.
        command: what was run; None for a cell.
        status: a native program's exit status, which is minus the signal if one killed it.
    """

    recording: Recording
    code: Mapping[str, str]
    outcome: Outcome = "finished"
    reason: str = ""
    remarks: tuple[str, ...] = ()
    command: Command | None = None
    status: int | None = None

    @property
    def hints(self) -> HintLog:
        """The hints of all lines together."""
        return self.recording.hints

    @property
    def copied_bytes(self) -> int:
        """All bytes copied between host and device."""
        return self.recording.copied_bytes

    @property
    def costs(self) -> list[Cost]:
        """Each kernel and transfer with its count, bytes, device time and share, longest first."""
        return self.recording.costs

    @property
    def why_stopped(self) -> str:
        """The explanation of the outcome "stopped"; otherwise empty."""
        link = ", at " if self.status is None else ": "
        return f"Stopped early{link}{self.reason}\n{_ZEROS}" if self.outcome == "stopped" else ""

    def by_line(self) -> dict[str, list[HintGroup]]:
        """The groups of each line, in the order of the source."""
        lines, nowhere = defaultdict(list), _NOWHERE if self.status is None else _NO_CALLER
        for group in self.recording.groups:
            lines[group.hint.where or nowhere].append(group)
        return {where: lines[where] for where in sorted(lines, key=_source_order)}

    def report(self) -> str:
        """Where the time goes, the hints that concern most of it, and then all hints by line."""
        rows, ranked = self.costs, self._ranked()
        parts = []
        if rows:
            lines = [self._time_caption(), costs_text(rows[:_ROWS]), _rest(rows[_ROWS:])]
            parts.append("\n".join(lines).rstrip())
        if ranked:
            cells = [
                (stake, g.hint.level, g.hint.source, repr(g).partition("] ")[2])
                for stake, g in ranked
            ]
            table = display.text_table(("At stake", "Level", "From", "Hint"), cells, numeric=(0,))
            parts.append(f"{self._ranking_caption()}\n{table}")
        return "\n\n".join([*parts, repr(self)])

    def to_json(self) -> dict[str, Any]:
        """What `oclnb hints --json` prints. Its "hints" have an entry a kind, level and source."""
        entries: dict[tuple[str, ...], dict[str, Any]] = {}
        for group in by_cost(self.recording.groups, self.recording.totals):
            hint = group.hint
            key = {"kind": hint.kind.name, "level": hint.level, "source": hint.source}
            blank: dict[str, Any] = {**key, "count": 0, "copies": hint.copies, "lines": []}
            entry = entries.setdefault(tuple(key.values()), blank)
            entry["count"] += group.count
            line = {"where": hint.where, "count": group.count, "bytes": group.total_bytes}
            entry["lines"].append(line | {"text": group.sentence(times=False)})
        return {
            "hints": list(entries.values()),
            "kernels": [
                {"name": row.name, "launches": row.count, "ms": row.ms}
                | ({} if row.modelled_share is None else {"modelled_share": row.modelled_share})
                for row in self.costs
                if row.kind == "launch"
            ],
            "transfers": [
                {
                    "kind": r.kind,
                    "name": r.name,
                    "count": r.count,
                    "bytes": r.total_bytes,
                    "ms": r.ms,
                }
                for r in self.costs
                if r.kind != "launch"
            ],
            "hints_from": self.recording.hints_from or self.recording.device,
            "device": self.recording.device,
            "dry_run": self.recording.dry_run,
            "copied_bytes": self.copied_bytes,
            "outcome": self.outcome,
            "reason": self.reason,
            "remarks": list(self.remarks),
        }

    def _time_caption(self) -> str:
        recording = self.recording
        if times := [row.ms for row in self.costs if row.ms is not None]:
            return f"Where the time goes on {recording.device}: {display.format_ms(sum(times))}"
        why = "it runs no kernel" if recording.dry_run else recording.timer_fault
        why = why or "no queue had profiling on, or nothing finished"
        return f"Kernels and transfers on {recording.device}, with no times, because {why}"

    def _ranking_caption(self) -> str:
        source = self.recording.hints_from or self.recording.device
        return f"The hints on {source} that concern the most time"

    def _ranked(self) -> list[tuple[str, HintGroup]]:
        """The costliest hints that call for action, each with its time and share."""
        groups, totals = self.recording.groups, self.recording.totals
        whole = sum(row.total_ms for row in self.costs)
        urgent = filter(calls_for_action, by_cost(groups, totals))
        stakes = [(time_at_stake(group, totals), group) for group in urgent][:_RANKED]
        return [
            (f"{display.format_ms(ms)} ({ms / whole:.1%})", g) for ms, g in stakes if ms and whole
        ]

    def _headline(self) -> str:
        groups, source = self.recording.groups, self.recording.hints_from or self.recording.device
        if not groups:
            return f"No hints on {source}."
        total = sum(group.count for group in groups)
        bad = sum(group.count for group in groups if group.hint.level == "bad")
        return (
            f"{total:,} hint{'s' * (total != 1)} on {source}, {bad:,} bad; "
            f"{display.format_bytes(self.copied_bytes)} copied."
        )

    def notes(self) -> list[str]:
        """The remarks, and how the run ended unless it finished."""
        seen = self.recording.groups or self.recording.totals
        notes = [*self.remarks] if seen else [_NOTHING_SEEN, *self.remarks]
        if self.outcome == "stopped":
            notes.append(self.why_stopped)
        elif self.outcome != "finished":
            how = self.reason or self.outcome
            notes.append(f"The code did not run to its end, so later hints are missing: {how}")
        return notes

    def _advice(self) -> list[str]:
        urgent = (g.hint for g in self.recording.groups if g.hint.level == "bad" or g.hint.copies)
        lines = (f"{hint.title[0].upper()}{hint.title[1:]}. {hint.remedy}" for hint in urgent)
        if self.status is not None:
            lines = (line.replace("oclnb.aligned_empty", _ALIGNED_IN_C) for line in lines)
        return list(dict.fromkeys(lines))

    def __repr__(self) -> str:
        parts = [self._headline()]
        for where, groups in self.by_line().items():
            rows = [
                f"    {g.hint.level:8}{g.hint.source:9}{g.sentence(times=False)}" for g in groups
            ]
            parts.append("\n".join([f"{where}  {self.code.get(where, '')}".rstrip(), *rows]))
        if advice := self._advice():
            bullets = (_wrap(line, "  - ", "    ") for line in advice)
            parts.append("\n".join(["What to try", *bullets]))
        parts += ["\n".join(map(_wrap, note.splitlines())) for note in self.notes()]
        return "\n\n".join(parts)

    def _repr_html_(self) -> display.Html:
        rows = [
            (
                display.join(tag("b", where), _code(self.code.get(where, ""))),
                display.join(*map(_answer, groups)),
            )
            for where, groups in self.by_line().items()
        ]
        header = ("Line", "Hints (click for advice)") if rows else ()
        table = display.html_table(header, rows, caption=self._headline())
        notes = self.notes()
        ending = "" if self.outcome == "finished" else display.note(notes.pop(), "warning")
        remarks = display.note(" ".join(notes)) if notes else ""
        return display.join(*self._first_screen(), table, remarks, ending)

    def _first_screen(self) -> Iterator[display.Html]:
        if rows := self.costs:
            yield costs_table(rows[:_ROWS], caption=self._time_caption())
        if rest := _rest(rows[_ROWS:]):
            yield display.note(rest)
        if ranked := [(stake, explained(group, labelled=True)) for stake, group in self._ranked()]:
            caption = self._ranking_caption()
            yield display.html_table(("At stake", "Hint"), ranked, caption=caption, numeric=(0,))


def _rest(rows: Sequence[Cost]) -> str:
    """Stands for the rows that a table leaves out."""
    share = sum(row.share or 0 for row in rows)
    time = f", with {share:.1%} of the time" if share else ""
    if modelled := sum(row.modelled_share or 0 for row in rows):
        time = f", with {modelled:.1%} of the modelled cost"
    return f"and {len(rows):,} more{time}" if rows else ""


def _answer(group: HintGroup) -> display.Html:
    return explained(replace(group, hint=replace(group.hint, where=None)), labelled=True)


def _code(line: str) -> display.Html:
    style = "font-family:monospace;font-size:90%;overflow-wrap:anywhere"
    return display.Html(f'<div style="{style}">{display.escape(line)}</div>')


def _wrap(text: str, first: str = "", later: str = "") -> str:
    return textwrap.fill(
        text, 100, initial_indent=first, subsequent_indent=later, break_on_hyphens=False
    )


def _source_order(where: str) -> tuple[bool, str, int]:
    match = re.fullmatch(r"(.*?)(\d+)", where)
    return (False, match[1], int(match[2])) if match else (True, where, 0)
