"""Sweeps as versioned JSON, and as CSV for spreadsheets."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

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


def load(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The checked fields of a `SweepResult`."""
    document = load_json(path, KIND, VERSION, _parse)
    try:
        listed = _field(document, "axes", list)
        axes = read_axes({_field(a, "name", str): _field(a, "values", list) for a in listed})
        points = _read_points(_field(document, "points", list), axes)
        size = _field(document, "size", int)
        if size < max(len(points), 1):
            raise InputError(f"'size' is {size}, but there are {len(points)} points")
        texts = {key: _field(document, key, str) for key in ("name", "fingerprint")}
    except InputError as error:
        raise InputError(error.reason, path) from None
    return {**texts, "axes": axes, "size": size, "points": points}


def _field(record: object, key: str, *types: type) -> Any:
    if not isinstance(record, dict):
        raise InputError(f"expected an object with {key!r}, not {record!r:.40}")
    if key not in record and type(None) not in types:
        raise InputError(f"{key!r} is missing")
    if type(record.get(key)) not in types:
        raise InputError(f"{key!r} must be of type {types[0].__name__}, not {record[key]!r:.40}")
    return record.get(key)


def _read_points(records: list[Any], axes: Axes) -> tuple[Measurement, ...]:
    points: dict[object, Measurement] = {}
    for number, record in enumerate(records, 1):
        try:
            point = _read_point(record, axes)
            if points.setdefault(key_of(point.variant), point) is not point:
                raise InputError(f"{point.label} comes twice")
        except InputError as error:
            raise InputError(f"point {number}: {error.reason}") from None
    return tuple(points.values())


def _read_point(record: object, axes: Axes) -> Measurement:
    given = _field(record, "variant", dict)
    if given.keys() != axes.keys():
        raise InputError(f"its variant must set exactly {', '.join(axes)}")
    variant = {name: plain_value(name, given[name]) for name in axes}
    for name, value in variant.items():
        if value not in axes[name]:
            raise InputError(f"{value!r} is not one of the values of {name}")
    status = _field(record, "status", str)
    if status not in get_args(Status):
        raise InputError(f"{status!r:.40} is not one of {', '.join(get_args(Status))}")
    timing = _field(record, "timing", dict, type(None))
    if (timing is not None) != (status == "ok"):
        raise InputError("a point has a timing if, and only if, its status is 'ok'")
    error = _field(record, "error", float, int, type(None))
    limit = _field(record, "time_limit", float, int, type(None))
    outside_cause = _field(record, "outside_cause", bool, type(None))
    if outside_cause is None:  # Version 1 kept neither, so all but the clear faults get a retry.
        compiler_spoke = status == "build failed" and "error:" in _field(record, "reason", str)
        outside_cause = not (compiler_spoke or status in ("ok", "wrong", "skipped"))
    return Measurement(
        variant,
        status,
        error=None if error is None else _numbers("error", [error])[0],
        timing=None if timing is None else _read_timing(timing),
        time_limit=None if limit is None else _numbers("time_limit", [limit])[0],
        outside_cause=outside_cause,
        **{key: _field(record, key, str) for key in ("reason", "device", "driver")},
    )


def _read_timing(record: dict[str, Any]) -> Timing:
    event_ms, wall_ms = (_numbers(k, _field(record, k, list)) for k in ("event_ms", "wall_ms"))
    timing = Timing(event_ms, wall_ms, _field(record, "fault", str, type(None)) or None)
    if not wall_ms or len(event_ms) != len(wall_ms):
        raise InputError("both clocks need the same number of samples, at least one")
    if min(*timing.samples(), *wall_ms) < 0:
        raise InputError("a time is negative")
    return timing


def _numbers(key: str, values: list[Any]) -> tuple[float, ...]:
    for value in values:
        if type(value) not in (int, float) or not abs(value) <= sys.float_info.max:
            raise InputError(f"{key!r} must hold finite numbers, not {value!r:.40}")
    return tuple(map(float, values))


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
