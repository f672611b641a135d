"""A run's hints and operations as plain data, which saves to JSON and shows on any machine."""

from __future__ import annotations

import dataclasses
import math
import os
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

from oclnb import display, storage
from oclnb.errors import InputError
from oclnb.hints.catalogue import kind_named
from oclnb.hints.chrome import save_chrome_trace
from oclnb.hints.costs import Cost, costs_of
from oclnb.hints.groups import HintGroup, Total, groups_table
from oclnb.hints.hint import Hint
from oclnb.hints.kinds import Level, Source
from oclnb.hints.log import NOTHING_YET, HintLog

_FORMAT, _VERSION = "recording", 3
RECORDING_FILE = storage.json_kind(_FORMAT)


@dataclass(frozen=True)
class OperationRecord:
    """A finished operation, as plain data.

    Attributes:
        kind: as for `Operation`, or "message" for a hint that no traced operation caused.
        name: the buffer or kernel.
        queue: the queue's name.
        nbytes: the bytes that it moved or allocated.
        start_ms: when it started, in ms.
        ms: its device time in ms, if it had one.
        copies, source: whether it copied between host and device, and who says so.
        hints: the hints that it caused.
        spec: how it was asked for, for replays. This is not saved.
    """

    kind: str
    name: str
    queue: str
    nbytes: int
    start_ms: float = field(repr=False)
    ms: float | None = field(repr=False)
    copies: bool | None = None
    source: Source | None = None
    hints: tuple[Hint, ...] = ()
    spec: object = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, repr=False, kw_only=True)
class Recording:
    """What `rt.trace.recording()` saw, as plain data that shows on any machine.

    Attributes:
        device, driver, date: where and when it was made.
        dry_run: whether the device was the dry run, which has no times.
        levels: the levels that the driver was asked for; none if it was silent.
        observed: how many operations had the chance to cause a hint.
        groups, totals: all hints and all operations, with repeats added up.
        operations: the latest operations, one by one.
        path: the file that it was loaded from.
        timer_fault: why the device's times were left out, if they were.
        hints_from: the dry-run device that gave the hints, if they are a second opinion.

    Example:
        rt.trace.recording().save("lecture.json")
        oclnb.Recording.load("lecture.json").hints
    """

    device: str
    driver: str
    date: str
    dry_run: bool
    levels: tuple[str, ...]
    observed: int
    groups: tuple[HintGroup, ...]
    totals: tuple[Total, ...]
    operations: tuple[OperationRecord, ...]
    path: Path | None = field(default=None, compare=False)
    timer_fault: str | None = None
    hints_from: str | None = None

    @property
    def label(self) -> str:
        """The caption that marks it as a recording wherever it is shown."""
        opinion = f", with hints from {self.hints_from}" if self.hints_from else ""
        return f"Recording from {self.device}{opinion}"

    @cached_property
    def hints(self) -> HintLog:
        """The hints, as the runtime's log had them."""
        latest = (hint for operation in self.operations for hint in operation.hints)
        return HintLog.restored(self.groups, latest)

    @property
    def copied_bytes(self) -> int:
        """All bytes copied between host and device."""
        return sum(total.total_bytes for total in self.totals if total.copies)

    @property
    def costs(self) -> list[Cost]:
        """Each kernel and transfer with its count, bytes, device time and share, longest first."""
        return costs_of(self.totals)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write it as JSON, and return the path.

        Args:
            path: the file, which is replaced in one step.
        """
        numbers: dict[Hint, int] = {}

        def number(hint: Hint) -> int:
            return numbers.setdefault(hint, len(numbers))

        content = _plain(
            self,
            groups=[_plain(group, hint=number(group.hint)) for group in self.groups],
            totals=[_plain(total) for total in self.totals],
            operations=[_plain(op, hints=list(map(number, op.hints))) for op in self.operations],
        )
        content["hints"] = [_plain(hint, kind=hint.kind.name) for hint in numbers]
        return storage.save_json(path, _FORMAT, _VERSION, content)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Recording:
        """Read a recording. A damaged one raises `InputError`.

        Args:
            path: a file that `save` wrote, in this release or an earlier one.
        """
        document = storage.load_json(path, _FORMAT, _VERSION)
        try:
            if document["version"] == 1:
                hints = [{**row, "maps_copy": False} for row in _rows(document, "hints")]
                document |= {"hints": hints, "timer_fault": None}
            if document["version"] < 3:
                document["hints_from"] = None
            return dataclasses.replace(_recording(document), path=Path(path))
        except InputError as error:
            raise InputError(f"is a damaged recording: {error.reason}", path) from None

    def save_chrome_trace(self, path: str | os.PathLike[str]) -> Path:
        """Write the timeline for Perfetto (ui.perfetto.dev) or chrome://tracing.

        Args:
            path: the JSON file to write.
        """
        return save_chrome_trace(self, path)

    def __repr__(self) -> str:
        return f"{self.label}\n{self.hints!r}"

    def _repr_html_(self) -> display.Html:
        banner = display.note(f"{self.label} ({self.driver}), made on {self.date}.", "warning")
        body = groups_table(self.groups) if self.groups else display.note(NOTHING_YET)
        return display.join(banner, body)


def recording_of(run: object) -> Recording:
    """The recording of a Runtime, a Trace or a Diagnosis, or a Recording itself."""
    found = getattr(getattr(run, "trace", run), "recording", run)
    found = found() if callable(found) and found is not run else found
    if not isinstance(found, Recording):
        raise InputError(
            f"expected a Runtime, a trace, a Recording or a Diagnosis, not {type(run).__name__}"
        )
    return found


def with_times(hinted: Recording, timed: Recording) -> Recording:
    """The operations of `timed`, each with the hints of its twin in the dry run `hinted`.

    An operation without a twin keeps oclnb's own estimates.
    """
    twins: defaultdict[tuple[str, str], deque[OperationRecord]] = defaultdict(deque)
    for operation in hinted.operations:
        twins[operation.kind, operation.name].append(operation)

    def merged(operation: OperationRecord) -> OperationRecord:
        if not (waiting := twins[operation.kind, operation.name]):
            return operation
        twin = waiting.popleft()
        return dataclasses.replace(
            operation, hints=twin.hints, copies=twin.copies, source=twin.source
        )

    return dataclasses.replace(
        timed,
        device=f"{timed.device}, with hints from {hinted.device}",
        operations=tuple(map(merged, timed.operations)),
        groups=hinted.groups,
        totals=hinted.totals,
    )


def _plain(record: Any, **converted: object) -> dict[str, Any]:
    saved = (part.name for part in dataclasses.fields(record) if part.compare)
    return {name: getattr(record, name) for name in saved} | converted


def _recording(document: Mapping[str, Any]) -> Recording:
    hints = [
        _read(Hint, row, kind=kind_named(_get(row, "kind"))) for row in _rows(document, "hints")
    ]

    def hint_at(number: object) -> Hint:
        if type(number) is not int or not 0 <= number < len(hints):
            raise InputError(f"there is no hint number {number!r}")
        return hints[number]

    groups = [
        _read(HintGroup, row, hint=hint_at(row.get("hint"))) for row in _rows(document, "groups")
    ]
    if not all(group.count for group in groups):
        raise InputError("a group has a count of 0")
    return _read(
        Recording,
        document,
        levels=tuple(_checked("levels", "Level", level) for level in _list(document, "levels")),
        groups=tuple(groups),
        totals=tuple(_read(Total, row) for row in _rows(document, "totals")),
        operations=tuple(
            _read(OperationRecord, row, hints=tuple(map(hint_at, _list(row, "hints"))))
            for row in _rows(document, "operations")
        ),
    )


def _read(cls: Any, row: Mapping[str, Any], **converted: object) -> Any:
    """A dataclass from a JSON object, with each plain field checked against its annotation."""
    plain = (p for p in dataclasses.fields(cls) if p.compare and p.name not in converted)
    return cls(**{part.name: _get(row, part.name, part.type) for part in plain}, **converted)


def _get(row: Mapping[str, Any], name: str, annotation: object = "str") -> Any:
    if name not in row:
        raise InputError(f"{name!r} is missing")
    return _checked(name, str(annotation), row[name])


def _checked(name: str, annotation: str, value: Any) -> Any:
    wanted, optional, _ = annotation.partition(" | None")
    number = type(value) in (int, float) and 0 <= value < 2**63
    valid = {
        "str": isinstance(value, str) and not any("\ud800" <= c <= "\udfff" for c in value),
        "bool": isinstance(value, bool),
        "int": number and value == math.floor(value),
        "float": number,
        "Level": value in get_args(Level),
        "Source": value in get_args(Source),
    }[wanted]
    if not valid and not (optional and value is None):
        raise InputError(f"{name!r} cannot be {repr(value)[:60]}")
    return int(value) if valid and wanted == "int" else value


def _list(row: Mapping[str, Any], name: str) -> list[Any]:
    if not isinstance(row.get(name), list):
        raise InputError(f"{name!r} must be a list")
    return row[name]


def _rows(document: Mapping[str, Any], name: str) -> Iterable[Mapping[str, Any]]:
    rows = _list(document, name)
    if not all(isinstance(row, dict) for row in rows):
        raise InputError(f"{name!r} must be a list of objects")
    return rows
