"""What a program did before and after an edit to its kernel, and that edit as a patch."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

from oclnb import display, storage
from oclnb.hints.diagnosis import Diagnosis
from oclnb.opencl import BuildRequest
from oclnb.opencl.programs.bundle import Bundle
from oclnb.opencl.programs.preprocessor.defines import as_option
from oclnb.opencl.programs.preprocessor.unit import assemble
from oclnb.opencl.programs.sources import StrPath, clean_text

PATCH_FILE = storage.FileKind("a patch", rb"--- (a/|/dev/null)|# The edit (is built|overrules)")
_NO_CHANGE = "The workload has the program's own source and defines, so nothing was changed."
_ROWS = 15


@dataclass(frozen=True, repr=False)
class Replacement:
    """What `oclnb.replace_kernel` returns. Printing it gives the kernels before and after.

    Attributes:
        kernel: the workload's kernel.
        before, after: the program's run as it is, and with the edit.
        patch: the edit, as a unified diff.
        changed_options: how the defines and options differ from the program's, in words.
        remarks: on how far the second run can be trusted.
    """

    kernel: str
    before: Diagnosis
    after: Diagnosis
    patch: str
    changed_options: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()

    @property
    def modelled(self) -> bool:
        """Whether it ran on a virtual GPU, so that costs under a model stand in for times."""
        return self.before.recording.modelled_costs is not None

    @property
    def speedups(self) -> dict[str, float]:
        """For each kernel of both runs: what a launch took or cost before, over that after."""
        before, after = _weights(self.before), _weights(self.after)
        return {
            name: (weight / count) / (after[name][1] / after[name][0])
            for name, (count, weight) in before.items()
            if weight and name in after and after[name][1]
        }

    def save_patch(self, path: StrPath) -> Path:
        """Write `patch`, and return the path.

        Args:
            path: the file. It may replace an earlier patch, and nothing else.
        """
        return PATCH_FILE.write(path, self.patch.encode())

    def to_json(self) -> dict[str, Any]:
        """What `oclnb hints --replace --json` prints: the second run, with the first inside it."""
        return self.after.to_json() | {
            "before": self.before.to_json(),
            "replaced": self.kernel,
            "modelled_speedups" if self.modelled else "speedups": self.speedups,
            "patch": self.patch,
            "remarks": [*self._notes(), *self.after.remarks],
        }

    def _caption(self) -> str:
        start = f"Kernels before and after the edit, on {self.after.recording.device}"
        if self.modelled:
            return f"{start}: modelled costs, as shares of the first run's"
        return f"{start}: device times, from one run each"

    def _table(self) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
        before, after, speedups = _weights(self.before), _weights(self.after), self.speedups
        whole = sum(weight for _, weight in before.values()) or 1

        def cell(weight: float) -> str:
            if not weight:
                return ""
            return f"{weight / whole:.1%}" if self.modelled else display.format_ms(weight)

        rows: list[tuple[str, ...]] = []
        for name in sorted(before | after, key=lambda name: name != self.kernel)[:_ROWS]:
            (first, old), (second, new) = before.get(name, (0, 0)), after.get(name, (0, 0))
            launches = f"{first:,}" if first == second else f"{first:,}, then {second:,}"
            gain = f"{speedups[name]:.2f}" if name in speedups else ""
            rows.append((name, launches, cell(old), cell(new), gain))
        totals = (cell(sum(weight for _, weight in run.values())) for run in (before, after))
        rows.append((f"All {len(before | after):,}", "", *totals, ""))
        gain = "Modelled speed-up" if self.modelled else "Speed-up"
        return ("Kernel", "Launches", "Before", "After", gain), rows

    def _notes(self) -> list[str]:
        runs = {"Without the edit": self.before, "With the edit": self.after}
        failures = [f"{when}, {run.reason}." for when, run in runs.items() if run.reason]
        return [
            *self.remarks,
            *failures,
            *self.changed_options,
            *([] if self.patch else [_NO_CHANGE]),
        ]

    def __str__(self) -> str:
        table = display.text_table(*self._table(), numeric=(1, 2, 3, 4))
        return "\n\n".join([f"{self._caption()}\n{table}", "\n".join(self._notes())]).rstrip()

    def __repr__(self) -> str:
        return f"<Replacement of {self.kernel}: {self.after.outcome}>"

    def _repr_html_(self) -> display.Html:
        table = display.html_table(*self._table(), numeric=(1, 2, 3, 4), caption=self._caption())
        notes = (display.note(note, "warning") for note in self._notes())
        return display.join(table, *notes, display.code_block(self.patch) if self.patch else "")


def _weights(run: Diagnosis) -> dict[str, tuple[int, float]]:
    """Each kernel's launches, and their time or modelled cost, which is 0 if it is not known."""
    modelled = run.recording.modelled_costs or {}
    return {
        row.name: (row.count, row.total_ms if row.timed == row.count else modelled.get(row.name, 0))
        for row in run.costs
        if row.kind == "launch"
    }


def define_changes(original: BuildRequest, edit: BuildRequest) -> tuple[str, ...]:
    """The options that the program's build must lose and gain, each in a sentence."""

    def options(request: BuildRequest) -> list[str]:
        defines = (as_option(name, value) for name, value in request.all_defines.items())
        return [
            *defines,
            *request.options.flags("nvidia"),
            *request.options.foreign_flags("nvidia"),
        ]

    old, new = options(original), options(edit)
    changes = {
        "without": [each for each in old if each not in new],
        "with": [each for each in new if each not in old],
    }
    sentences = [
        f"The edit is built {how} {' '.join(each)}." for how, each in changes.items() if each
    ]
    if names := sorted(assemble(edit).replaced.intersection(edit.defines)):
        sentences.append(f"The edit overrules the source's own #define of {', '.join(names)}.")
    return tuple(sentences)


def patch_between(original: BuildRequest, edit: BuildRequest) -> str:
    """Headers are named from the folder that holds them all, and the source after the kernel."""
    old, new = Bundle.of(original), Bundle.of(edit)
    lines = [f"# {' '.join(sentence.split())}\n" for sentence in define_changes(original, edit)]
    lines += _diff(original.title, old.source, new.source)
    for name, text in new.headers.items():
        own = _namesake(name, old.headers)
        if own is not None or clean_text(text) in assemble(edit).files.values():
            lines += _diff(own or name, old.headers.get(own or ""), text)
    return "".join(lines)


def _namesake(name: str, headers: Mapping[str, str]) -> str | None:
    """The header whose path ends most like `name`, as the two may start from different folders."""

    def shared_parts(other: str) -> int:
        return sum(takewhile(bool, map(str.__eq__, name.split("/")[::-1], other.split("/")[::-1])))

    return max(filter(shared_parts, headers), key=shared_parts, default=None)


def _lines(text: str) -> list[str]:
    return re.findall(r".*\n|.+", text)


def _with_line_ends_of(old: str, new: str) -> str:
    """An editor gives plain ones back. Lines that stay get their own, and others the usual one."""
    ending = "\r\n" if 2 * old.count("\r\n") > old.count("\n") else "\n"
    written, edited = _lines(old), _lines(clean_text(new))
    lines = [line.replace("\n", ending) for line in edited]
    matcher = difflib.SequenceMatcher(None, _lines(clean_text(old)), edited)
    for start, place, count in matcher.get_matching_blocks():
        lines[place : place + count] = written[start : start + count]
    return "".join(lines)


def _diff(name: str, old: str | None, new: str) -> Iterator[str]:
    before, after = _lines(old or ""), _lines(_with_line_ends_of(old, new) if old else new)
    names = "/dev/null" if old is None else f"a/{name}", f"b/{name}"
    for line in difflib.unified_diff(before, after, *names):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
