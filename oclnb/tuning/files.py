"""Sweeps as versioned JSON, and as CSV for spreadsheets."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec

from oclnb.errors import InputError
from oclnb.opencl.timing import Clock, Timing
from oclnb.storage import FileKind, csv_text, json_kind, load_json
from oclnb.workers.measurement import Measurement, Status
from oclnb.workloads.space import Axes, format_value, key_of, plain_value, read_axes

if TYPE_CHECKING:
    from oclnb.tuning.results import SweepResult

KIND, VERSION = "sweep", 2
TABLE = FileKind("the table of a sweep", rb"[^\n]*status,median_ms,")

_END = b"\n]}"
_COLUMNS = "status median_ms low_ms high_ms clock relative_error device_name driver reason"


def save(path: str | os.PathLike[str], result: SweepResult) -> Path:
    """Write JSON that has one point on each line and ends with them, so that it can grow."""
    # A list, since the order of the axes matters and that of a JSON object's keys may change.
    axes = [{"name": name, "values": values} for name, values in result.axes.items()]
    facts = {key: value for key, value in vars(result).items() if key != "points"}
    if not result.data_digest:
        del facts["data_digest"]
    header = {"format": f"oclnb-{KIND}", "version": VERSION, **facts, "axes": axes, "points": []}
    points = b",".join(map(_line, result.points))
    opening = json.dumps(header).encode().removesuffix(b"]}")
    return json_kind(KIND).write(path, [opening, points, _END])


def _line(point: Measurement) -> bytes:
    record = {**vars(point), "timing": point.timing and vars(point.timing)}
    return b"\n" + json.dumps(record, allow_nan=False).encode()


class GrowingFile:
    """A sweep's file, which takes each new point in a time that does not grow with the sweep."""

    def __init__(self, path: Path, result: SweepResult) -> None:
        self._path = path
        self._left_as: tuple[int, ...] | None = None
        self._rewrite(result)

    def append(self, result: SweepResult) -> None:
        """Add the last point of `result`; all of it, if the file is not as it was left."""
        if len(result.points) == 1 or self._left_as is None or self._state() != self._left_as:
            self._rewrite(result)
            return
        self._left_as = None
        addition = b"," + _line(result.points[-1]) + _END
        try:
            with open(self._path, "r+b") as file:
                end = file.seek(0, os.SEEK_END)
                # Spaces claim the room first: if the disk fills up, the file is still valid JSON.
                file.write(b" " * (len(addition) - len(_END)))
                file.seek(end - len(_END))
                file.write(addition)
        except OSError as error:
            raise InputError(f"cannot be written: {error.strerror}", self._path) from None
        self._left_as = self._state()

    def _rewrite(self, result: SweepResult) -> None:
        save(self._path, result)
        self._left_as = self._state()

    def _state(self) -> tuple[int, ...] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return (status.st_ino, status.st_size, status.st_mtime_ns) if status.st_size else None


def _parse(data: bytes) -> Any:
    """Spaces at the end of broken JSON show that `append` was cut off. Its point is left out."""
    try:
        return json.loads(data)
    except json.JSONDecodeError:
        if not data.endswith(b" "):
            raise
    # After one byte of an addition, its comma stands in place of the last line break.
    finished, _, _ = re.sub(rb",]} +\Z", b"\n", data).rpartition(b"\n")
    return json.loads(finished.removesuffix(b",") + _END)


_Time = Annotated[float, msgspec.Meta(ge=0, le=sys.float_info.max)]
# Device events that cannot be trusted may be reversed.
_Finite = Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]


class _SavedTiming(msgspec.Struct):
    event_ms: tuple[_Finite, ...]
    wall_ms: tuple[_Time, ...]
    fault: str | None = None


class _SavedPoint(msgspec.Struct):
    """Version 1 has no `time_limit` and no `outside_cause`."""

    variant: dict[str, Any]
    status: Status
    reason: str
    device: str
    driver: str
    error: _Finite | None = None
    timing: _SavedTiming | None = None
    time_limit: _Finite | None = None
    outside_cause: bool | None = None


class _SavedAxis(msgspec.Struct):
    name: str
    values: list[Any]


class _SavedSweep(msgspec.Struct):
    name: str
    fingerprint: str
    axes: list[_SavedAxis]
    size: int
    points: list[_SavedPoint]
    data_digest: str = ""


def load(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The checked fields of a `SweepResult`."""
    document = load_json(path, KIND, VERSION, _parse)
    try:
        saved = msgspec.convert(document, _SavedSweep)
        axes = read_axes({axis.name: axis.values for axis in saved.axes})
        points = _read_points(saved.points, axes)
        if saved.size < max(len(points), 1):
            raise InputError(f"'size' is {saved.size}, but there are {len(points)} points")
    except (InputError, msgspec.ValidationError, UnicodeError) as error:
        raise InputError(str(error), path) from None
    return msgspec.structs.asdict(saved) | {"axes": axes, "points": points}


def _read_points(records: list[_SavedPoint], axes: Axes) -> tuple[Measurement, ...]:
    points: dict[object, Measurement] = {}
    for number, record in enumerate(records, 1):
        try:
            point = _read_point(record, axes)
            if points.setdefault(key_of(point.variant), point) is not point:
                raise InputError(f"{point.label} comes twice")
        except InputError as error:
            raise InputError(f"point {number}: {error.reason}") from None
    return tuple(points.values())


def _read_point(record: _SavedPoint, axes: Axes) -> Measurement:
    if record.variant.keys() != axes.keys():
        raise InputError(f"its variant must set exactly {', '.join(axes)}")
    variant = {name: plain_value(name, record.variant[name]) for name in axes}
    for name, value in variant.items():
        if value not in axes[name]:
            raise InputError(f"{value!r} is not one of the values of {name}")
    if (record.timing is not None) != (record.status == "ok"):
        raise InputError("a point has a timing if, and only if, its status is 'ok'")
    if record.outside_cause is None:  # In version 1, all but the clear faults get a retry.
        compiler_spoke = record.status == "build failed" and "error:" in record.reason
        record.outside_cause = not (compiler_spoke or record.status in ("ok", "wrong", "skipped"))
    fields = msgspec.structs.asdict(record)
    fields.update(variant=variant, timing=record.timing and _read_timing(record.timing))
    return Measurement(**fields)


def _read_timing(record: _SavedTiming) -> Timing:
    timing = Timing(record.event_ms, record.wall_ms, record.fault or None)
    if not record.wall_ms or len(record.event_ms) != len(record.wall_ms):
        raise InputError("both clocks need the same number of samples, at least one")
    if min(timing.samples()) < 0:
        raise InputError("a time is negative")
    return timing


def to_csv(axes: Axes, points: Sequence[Measurement], clock: Clock) -> str:
    """One row a variant. Times are the median and quartiles by `clock`."""
    rows: list[list[object]] = [[*axes, *_COLUMNS.split()]]
    for point in points:
        timing = point.timing
        times = [timing.median(clock), *timing.spread(clock)] if timing else [None] * 3
        values = (point.variant[name] for name in axes)
        row: list[object] = [v if isinstance(v, int | float) else format_value(v) for v in values]
        row += [point.status, *map(_rounded, times), timing and clock, _rounded(point.error)]
        rows.append([*row, point.device, point.driver, point.reason])
    return csv_text(rows)


def _rounded(number: float | None) -> float | None:
    return None if number is None else float(f"{number:.7g}")
