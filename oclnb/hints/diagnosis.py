"""The hints of plain pyopencl code, by the line of Python that caused them."""

from __future__ import annotations

import re
import textwrap
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from oclnb import display
from oclnb.hints.groups import HintGroup, explained, tag
from oclnb.hints.log import HintLog
from oclnb.hints.recording import Recording

Outcome = Literal["finished", "stopped", "failed", "interrupted"]

_NOWHERE = "(no line of Python)"
_NO_HINTS = (
    "No pyopencl transfer or launch was seen, so this says nothing about copies. (Those of an "
    "oclnb Runtime are in its own `hints`.)"
)
_ZEROS = (
    "The likely cause is that the dry-run device runs no kernel, so the code read back zeros or "
    "junk. The hints up to that line are real. To run to the end, name a real device, as in "
    "`--device cpu`."
)


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """The hints of plain pyopencl code: the result of `oclnb.diagnose` and of `%%hints`.

    Attributes:
        recording: everything that was traced.
        code: the text of each line that has hints, by its place, such as "script.py:12".
        outcome: "finished", "interrupted", "stopped" if the code gave up over the dry run's zeros,
            or "failed" for any other error.
        reason: the line and the error, unless it finished.
        remarks: notes on how far the hints can be trusted.
    """

    recording: Recording
    code: Mapping[str, str]
    outcome: Outcome = "finished"
    reason: str = ""
    remarks: tuple[str, ...] = ()

    @property
    def hints(self) -> HintLog:
        """The hints of all lines together."""
        return self.recording.hints

    @property
    def copied_bytes(self) -> int:
        """All bytes copied between host and device."""
        return self.recording.copied_bytes

    @property
    def why_stopped(self) -> str:
        """The explanation of the outcome "stopped"; otherwise empty."""
        return f"Stopped early, at {self.reason}\n{_ZEROS}" if self.outcome == "stopped" else ""

    def by_line(self) -> dict[str, list[HintGroup]]:
        """The groups of each line, in the order of the source."""
        lines = defaultdict(list)
        for group in self.recording.groups:
            lines[group.hint.where or _NOWHERE].append(group)
        return {where: lines[where] for where in sorted(lines, key=_source_order)}

    def to_json(self) -> dict[str, Any]:
        """One entry for each kind, level and source, with the lines that make up its count."""
        entries: dict[tuple[str, ...], dict[str, Any]] = {}
        for group in self.recording.groups:
            hint = group.hint
            key = {"kind": hint.kind.name, "level": hint.level, "source": hint.source}
            blank: dict[str, Any] = {**key, "count": 0, "copies": hint.copies, "lines": []}
            entry = entries.setdefault(tuple(key.values()), blank)
            entry["count"] += group.count
            line = {"where": hint.where, "count": group.count, "bytes": group.total_bytes}
            entry["lines"].append(line | {"text": group.sentence(times=False)})
        return {
            "hints": list(entries.values()),
            "device": self.recording.device,
            "dry_run": self.recording.dry_run,
            "copied_bytes": self.copied_bytes,
            "outcome": self.outcome,
            "reason": self.reason,
        }

    def _headline(self) -> str:
        groups = self.recording.groups
        if not groups:
            return f"No hints on {self.recording.device}."
        total = sum(group.count for group in groups)
        bad = sum(group.count for group in groups if group.hint.level == "bad")
        return (
            f"{total:,} hint{'s' * (total != 1)} on {self.recording.device}, {bad:,} bad; "
            f"{display.format_bytes(self.copied_bytes)} copied."
        )

    def _notes(self) -> list[str]:
        notes = [*self.remarks] if self.recording.groups else [_NO_HINTS, *self.remarks]
        if self.outcome == "stopped":
            notes.append(self.why_stopped)
        elif self.outcome != "finished":
            notes.append(
                f"The code did not run to its end ({self.outcome}); later hints are missing."
            )
        return notes

    def _advice(self) -> list[str]:
        urgent = (g.hint for g in self.recording.groups if g.hint.level == "bad" or g.hint.copies)
        lines = (f"{hint.title[0].upper()}{hint.title[1:]}. {hint.remedy}" for hint in urgent)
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
        parts += ["\n".join(map(_wrap, note.splitlines())) for note in self._notes()]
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
        notes = self._notes()
        ending = "" if self.outcome == "finished" else display.note(notes.pop(), "warning")
        return display.join(table, display.note(" ".join(notes)) if notes else "", ending)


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
