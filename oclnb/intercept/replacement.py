"""What a program did before and after an edit to its kernel, and that edit as a patch."""

from __future__ import annotations

import difflib
import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from oclnb import display, storage
from oclnb.hints.diagnosis import Diagnosis
from oclnb.opencl import BuildRequest
from oclnb.opencl.programs.bundle import Bundle
from oclnb.opencl.programs.preprocessor.defines import as_option
from oclnb.opencl.programs.preprocessor.unit import assemble
from oclnb.opencl.programs.sources import StrPath, clean_text

PATCH_FILE = storage.FileKind(
    "a patch", rb"--- (a/|/dev/null)|# The edit (is built|overrules|applies)"
)
_NO_CHANGE = "The workload has the program's own source and defines, so nothing was changed."
_STRING = "(source string)"
_BY_HAND = (
    f"The edit applies to {_STRING} only by hand: the program passes that text to OpenCL, and no "
    "single file was found that holds just that."
)
_MOST_FILES_SEARCHED = 5000
_ROWS = 15
# By chance alone, seven launches all come out faster, or all slower, once in 64 tries.
_LEAST_LAUNCHES = 8
_LEAST_CHANGE = 1.05  # The launches of one run share some noise, such as the clock's speed.
_TOO_FEW, _UNCLEAR = "too few launches", "no clear difference"
_METHOD = (
    "The times include each kernel's first launch, which may compile it. A speed-up leaves that "
    f"one out, and is given only if there are {_LEAST_LAUNCHES} or more launches and they agree."
)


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
        """By kernel: what a launch took or cost before, over that after.

        A timed kernel is left out if it has too few launches, or they show no clear difference.
        """
        return {name: gain for name, gain in self._gains().items() if not isinstance(gain, str)}

    def _gains(self) -> dict[str, float | str]:
        """For each kernel of both runs, its speed-up or why it has none."""
        before, after = _weights(self.before), _weights(self.after)
        gains: dict[str, float | str] = {}
        for name, (count, weight) in before.items():
            later_count, later_weight = after.get(name, (0, 0))
            if not (weight and later_weight):
                continue
            if self.modelled:
                gains[name] = (weight / count) / (later_weight / later_count)
            elif self.patch:
                gains[name] = timed_speedup(_times(self.before, name), _times(self.after, name))
            else:
                gains[name] = _UNCLEAR
        return gains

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
        before, after = _weights(self.before), _weights(self.after)
        gains = {n: g if isinstance(g, str) else f"{g:.2f}" for n, g in self._gains().items()}
        whole = sum(weight for _, weight in before.values()) or 1

        def cell(weight: float) -> str:
            if not weight:
                return ""
            return f"{weight / whole:.1%}" if self.modelled else display.format_ms(weight)

        rows: list[tuple[str, ...]] = []
        for name in sorted(before | after, key=lambda name: name != self.kernel)[:_ROWS]:
            (first, old), (second, new) = before.get(name, (0, 0)), after.get(name, (0, 0))
            launches = f"{first:,}" if first == second else f"{first:,}, then {second:,}"
            rows.append((name, launches, cell(old), cell(new), gains.get(name, "")))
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
        notes = self._notes() if self.modelled else [*self._notes(), _METHOD]
        return "\n\n".join([f"{self._caption()}\n{table}", "\n".join(notes)]).rstrip()

    def __repr__(self) -> str:
        return f"<Replacement of {self.kernel}: {self.after.outcome}>"

    def _repr_html_(self) -> display.Html:
        table = display.html_table(*self._table(), numeric=(1, 2, 3, 4), caption=self._caption())
        notes = (display.note(note, "warning") for note in self._notes())
        method = "" if self.modelled else display.note(_METHOD)
        patch = display.code_block(self.patch) if self.patch else ""
        return display.join(table, *notes, method, patch)


def timed_speedup(before: Sequence[float], after: Sequence[float]) -> float | str:
    """The median ratio of a kernel's times in two runs, or why they support none.

    Each launch is held against its twin, since a program may launch a kernel at several sizes.
    Nine in ten of the ratios must lie on one side.
    """
    ratios = [old / new for old, new in zip(before[1:], after[1:], strict=False) if old and new]
    if len(ratios) < _LEAST_LAUNCHES - 1:
        return _TOO_FEW
    ratios.sort()
    outliers = len(ratios) // 10
    if ratios[outliers] > _LEAST_CHANGE or ratios[-1 - outliers] < 1 / _LEAST_CHANGE:
        return float(np.median(ratios))
    return _UNCLEAR


def _times(run: Diagnosis, kernel: str) -> list[float]:
    launches = (each for each in run.recording.operations if each.kind == "launch")
    return [each.ms or 0 for each in launches if each.name == kernel]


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


def patch_between(original: BuildRequest, edit: BuildRequest, folder: StrPath | None = None) -> str:
    """The headers, and the file that holds the source, are named from the working `folder`.

    If they lie elsewhere, they are named from the folder that holds them all, and a line says so.
    """
    (old, root), new = Bundle.with_root(original), Bundle.of(edit)
    sentences, prefix, headers = list(define_changes(original, edit)), "", list[str]()
    home, here = Path(os.path.realpath(root)), os.path.realpath(folder or ".")
    if os.path.isdir(root) and home.is_relative_to(here):
        prefix = home.relative_to(here).as_posix()
    for name, text in new.headers.items():
        own = _namesake(name, old.headers)
        if own is not None or clean_text(text) in assemble(edit).files.values():
            path = posixpath.normpath(posixpath.join(prefix, own or name))
            headers += _diff(path, old.headers.get(own or ""), text)
    is_elsewhere = os.path.isdir(root) and not prefix
    start, file = root if headers and is_elsewhere else here, None
    if has_changed := clean_text(old.source) != clean_text(new.source):
        file = _file_holding(old.source, start)
        if not file and is_elsewhere and not headers and (file := _file_holding(old.source, root)):
            start = root
    if start != here:
        sentences.append(f"The edit applies with `patch -p1` in {root}")
    if has_changed and not file:
        sentences.append(_BY_HAND)
    comments = (f"# {' '.join(sentence.split())}\n" for sentence in sentences)
    return "".join([*comments, *headers, *_diff(file or _STRING, old.source, new.source)])


def _file_holding(source: str, folder: str) -> str | None:
    """The one file below `folder` from which the program may have read its source."""
    wanted, found = source.encode(errors="surrogateescape"), []
    for path in islice(Path(folder).rglob("*"), _MOST_FILES_SEARCHED):
        with suppress(OSError):
            if (
                path.is_file()
                and path.stat().st_size == len(wanted)
                and path.read_bytes() == wanted
            ):
                found.append(path.relative_to(folder).as_posix())
    return found[0] if len(found) == 1 else None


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
