"""A run's hints and operations as plain data, which saves to JSON and shows on any machine."""

from __future__ import annotations

import dataclasses
import datetime
import os
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from oclnb import display, storage
from oclnb.errors import InputError
from oclnb.hints.catalogue import kind_named
from oclnb.hints.chrome import save_chrome_trace
from oclnb.hints.costs import Cost, costs_of
from oclnb.hints.groups import HintGroup, Total, groups_table
from oclnb.hints.hint import Hint
from oclnb.hints.kinds import Count, Milliseconds, Source
from oclnb.hints.log import NOTHING_YET, HintLog

_FORMAT, _VERSION = "recording", 4
RECORDING_FILE = storage.json_kind(_FORMAT)
_ModelledCost = Annotated[float, msgspec.Meta(gt=0, lt=1e300)]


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
    nbytes: Count
    start_ms: Milliseconds = field(repr=False)
    ms: Milliseconds | None = field(repr=False)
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
        modelled_costs: on a virtual GPU, that of all launches of each kernel, by name. They serve
            only to compare kernels under one model.

    Example:
        rt.trace.recording().save("lecture.json")
        oclnb.Recording.load("lecture.json").hints
    """

    device: str
    driver: str
    date: str
    dry_run: bool
    levels: tuple[str, ...]
    observed: Count
    groups: tuple[HintGroup, ...]
    totals: tuple[Total, ...]
    operations: tuple[OperationRecord, ...]
    path: Path | None = field(default=None, compare=False)
    timer_fault: str | None = None
    hints_from: str | None = None
    modelled_costs: dict[str, _ModelledCost] | None = field(default=None, hash=False)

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
        return costs_of(self.totals, self.modelled_costs)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write it as JSON, and return the path.

        Args:
            path: the file. It may replace an earlier recording, and nothing else.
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
            return dataclasses.replace(_recording(document), path=Path(path))
        except (msgspec.ValidationError, ValueError) as error:
            raise InputError(f"is a damaged recording: {error}", path) from None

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


class Origin(NamedTuple):
    """The device that a recording is labelled with, under the names of the recording's fields."""

    device: str
    driver: str
    dry_run: bool
    levels: tuple[str, ...]
    timer_fault: str | None = None


def build_recording(
    origin: Origin,
    operations: Iterable[OperationRecord],
    messages: Iterable[tuple[float, Hint]],
    groups: Iterable[HintGroup],
    totals: Iterable[Total],
    observed: int,
) -> Recording:
    """A recording of today, whose timeline starts at 0.

    `messages` are the hints that no operation caused, each after its time in seconds.
    """
    said = [
        OperationRecord("message", hint.kind.name, "host", 0, at * 1e3, None, hints=(hint,))
        for at, hint in messages
    ]
    records = sorted([*operations, *said], key=lambda record: record.start_ms)
    zero = records[0].start_ms if records else 0.0
    return Recording(
        **origin._asdict(),
        date=datetime.date.today().isoformat(),
        observed=observed,
        groups=tuple(groups),
        totals=tuple(totals),
        operations=tuple(
            dataclasses.replace(each, start_ms=each.start_ms - zero, spec=None) for each in records
        ),
    )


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


class _Links(msgspec.Struct):
    """The rows of a saved recording that name a kind of hint, or refer to hints by number."""

    hints: list[dict[str, Any]]
    groups: list[dict[str, Any]]
    operations: list[dict[str, Any]]


def _recording(document: dict[str, Any]) -> Recording:
    """What earlier versions lack gets its default."""
    msgspec.json.encode(document)  # Refuses half a surrogate pair, which could not be shown.
    links = msgspec.convert(document, _Links)
    rows = [row | {"kind": kind_named(str(row.get("kind")))} for row in links.hints]
    hints = msgspec.convert(rows, list[Hint], strict=False)

    def hint_at(number: object) -> Hint:
        if type(number) is not int or not 0 <= number < len(hints):
            raise ValueError(f"there is no hint number {number!r:.40}")
        return hints[number]

    for group in links.groups:
        group["hint"] = hint_at(group.get("hint"))
    for operation in links.operations:
        operation["hints"] = list(map(hint_at, msgspec.convert(operation.get("hints"), list)))
    linked = document | {"groups": links.groups, "operations": links.operations}
    recording = msgspec.convert(linked, Recording, strict=False)
    if not all(group.count for group in recording.groups):
        raise ValueError("a group has a count of 0")
    return recording
