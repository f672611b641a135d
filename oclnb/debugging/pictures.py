"""A step as rows and grids of cells, for a plot or a panel to draw."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oclnb.debugging.history import LoggedAccess, MemoryHistory
from oclnb.debugging.step import (
    DebugStep,
    bytes_of,
    decode,
    history_named,
    shape_of,
    stands_for_an_array,
)
from oclnb.emulator.ir.variables import SourceType

_ROWS_OF_A_VARIABLE = 12
_USUAL_COLUMNS, _MOST_COLUMNS = 16, 40
_MOST_CELLS = {"local": 1100, "global": 256, "constant": 128}
_NEARBY_ACCESSES = 48


class VariableRow(NamedTuple):
    """One number of a variable, such as `f.x`, in each work-item.

    Attributes:
        values: masked where nothing has written it. Idle work-items have theirs too.
        changed: for each, whether the step before gave it another value.
        more: how many further numbers of the variable have no row.
    """

    name: str
    values: Any
    changed: NDArray[np.bool_]
    more: int = 0

    @property
    def is_uniform(self) -> bool:
        return len(set(map(str, self.values.tolist()))) == 1


class ArrayCell(NamedTuple):
    """One number of an array. `value` is None if nothing has written it.

    `readers` and `writers` are the work-items that are about to reach it.
    """

    name: str
    offset: int
    nbytes: int
    value: Any
    readers: tuple[int, ...]
    writers: tuple[int, ...]


class ArrayPicture(NamedTuple):
    """An array, or of a large one the rows that the work-group is busy with.

    Attributes:
        declared: such as "local float[64]".
        rows: by their number, each with the index of its first element and its cells.
        row_count: of the whole array.
    """

    name: str
    declared: str
    rows: dict[int, tuple[str, list[ArrayCell]]]
    row_count: int

    @property
    def description(self) -> str:
        shown = len(self.rows)
        part = f", {shown} of {self.row_count:,} rows" if shown < self.row_count else ""
        return self.declared + part

    @property
    def cells(self) -> list[ArrayCell]:
        return [cell for _, row in self.rows.values() for cell in row]

    @property
    def is_touched(self) -> bool:
        return any(cell.readers or cell.writers for cell in self.cells)


def variable_rows(step: DebugStep, names: Iterable[str] | None = None) -> list[VariableRow]:
    """Of the line's own function. By default without the kernel's pointers that have not moved."""
    trace, visible, rows = step.trace, step.frames()[0][1], []
    for name in step.variables if names is None else names:
        variable = visible[name]
        now, before = (bytes_of(trace, each.time, variable) for each in (step, step.back()))
        differs = (now[0] != before[0]) | (now[1] != before[1])
        scalars = variable.kind.scalars()
        for path, at, kind in itertools.islice(scalars, _ROWS_OF_A_VARIABLE):
            part = slice(at, at + kind.size)
            values = decode(trace, kind, now[0][:, part], now[1][:, part])
            is_plain = stands_for_an_array(trace, variable) and (values == f"&{name}[0]").all()
            if names is not None or not is_plain:
                rows.append(VariableRow(name + path, values, differs[:, part].any(axis=1)))
        if more := sum(1 for _ in scalars):
            rows[-1] = rows[-1]._replace(more=more)
    return rows


def arrays_in_use(step: DebugStep) -> list[str]:
    """Those that the work-group reaches at any time, with local memory first."""
    histories = dict.fromkeys(step.trace.arrays.values())
    used = [each.region for each in histories if each.accesses]
    return [region.name for region in sorted(used, key=lambda region: region.space != "local")]


def array_picture(step: DebugStep, name: str, focus: int | None = None) -> ArrayPicture:
    """`focus` is the offset of a byte that must be in the picture."""
    trace, history = step.trace, history_named(step.trace, name)
    kind, shape = trace.info.type_of(history.region), shape_of(trace, history)
    element, count = kind.innermost, int(np.prod(shape))
    scalars = list(element.scalars()) or [("", 0, SourceType("uchar", 1, np.dtype(np.uint8)))]
    is_table = len(shape) > 1 and _USUAL_COLUMNS // 4 < shape[-1] * len(scalars) <= _MOST_COLUMNS
    in_a_row = shape[-1] if is_table else max(_USUAL_COLUMNS // len(scalars), 1)
    row_count, row_bytes = -(-count // in_a_row), in_a_row * element.size
    most = max(_MOST_CELLS[history.region.space] // (in_a_row * len(scalars)), 1)
    chosen = set() if row_count > most else set(range(row_count))
    for offset in _offsets_of_interest(step, history, focus, row_bytes):
        if len(chosen) >= min(most, row_count):
            break
        chosen |= {offset // row_bytes} if 0 <= offset < kind.size else set()
    numbers = np.array(sorted(chosen or {0}))
    indices = (numbers[:, None] * in_a_row + np.arange(in_a_row)).ravel()
    indices = indices[indices < count]
    data, hidden = history.before(
        step.time, indices[:, None] * element.size + np.arange(element.size)
    )
    columns = [
        decode(trace, part, data[:, at : at + part.size], hidden[:, at : at + part.size]).tolist()
        for _, at, part in scalars
    ]
    accesses = history.between(step.time, trace.end_of(step.number))
    offsets = np.add.outer(indices * element.size, [at for _, at, _ in scalars]).ravel()
    readers, writers = (_items_by_offset(accesses, offsets, loads) for loads in (True, False))
    rows: dict[int, tuple[str, list[ArrayCell]]] = {}
    for position, index in enumerate(indices.tolist()):
        start = index * element.size
        path = "".join(f"[{n}]" for n in np.unravel_index(index, kind.dimensions)) if shape else ""
        cells = rows.setdefault(index // in_a_row, (path, []))[1]
        for (more, at, part), values in zip(scalars, columns, strict=True):
            reaching = readers.get(start + at, ()), writers.get(start + at, ())
            cells.append(
                ArrayCell(name + path + more, start + at, part.size, values[position], *reaching)
            )
    return ArrayPicture(name, f"{history.region.space} {kind.name}", rows, row_count)


def _offsets_of_interest(
    step: DebugStep, history: MemoryHistory, focus: int | None, grain: int
) -> Iterator[int]:
    """The focus, then what this step reaches, then what the nearest other steps do."""
    yield from () if focus is None else (focus,)
    start, end = map(history.position_of, (step.time, step.trace.end_of(step.number)))
    earlier = history.accesses[max(start - _NEARBY_ACCESSES, 0) : start][::-1]
    later = history.accesses[end : end + _NEARBY_ACCESSES]
    nearby = filter(None, itertools.chain(*itertools.zip_longest(earlier, later)))
    for access in itertools.chain(history.accesses[start:end], nearby):
        yield from (np.unique(access.offsets // grain) * grain).tolist()


def _items_by_offset(
    accesses: list[LoggedAccess], offsets: NDArray[np.int64], loads: bool
) -> dict[int, tuple[int, ...]]:
    found: dict[int, dict[int, None]] = {}
    for access in (each for each in accesses if (each.point.action == "load") == loads):
        reached = access.offsets[:, None] + access.within
        lanes, columns = np.nonzero(np.isin(reached, offsets))
        for offset, item in zip(
            reached[lanes, columns].tolist(), access.items[lanes].tolist(), strict=True
        ):
            found.setdefault(offset, {})[item] = None
    return {offset: tuple(items) for offset, items in found.items()}


def number_text(value: Any, digits: int = 4) -> str:
    """What a cell shows. One that is unwritten shows nothing."""
    if isinstance(value, float):
        return f"{value:.{digits}g}".replace("e+0", "e").replace("e-0", "e-").replace("nan", "NaN")
    return "" if value is None else str(value)


def exact_text(value: Any) -> str:
    """With the fewest digits that tell a float from every other of its precision."""
    if not isinstance(value, float):
        return number_text(value)
    with np.errstate(over="ignore"):
        single = np.float32(value)
    kind = np.float32 if float(single) == value else float
    return next(
        text
        for digits in range(7, 18)
        if kind(text := number_text(value, digits)) == value or digits == 17
    )


def telling_digits(values: Iterable[Any]) -> int:
    """From 4 to 7 digits: enough for whole parts, and to tell most unlike `values` apart."""
    numbers = {each for each in values if isinstance(each, float) and math.isfinite(each)}
    whole = max((len(f"{abs(each):.0f}") for each in numbers if abs(each) < 1e7), default=0)
    for digits in range(max(whole, 4), 7):
        if len({f"{each:.{digits}g}" for each in numbers}) >= 0.9 * len(numbers):
            return digits
    return 7


def shades(values: list[Any]) -> list[float]:
    """Where each lies between the least and the greatest, from 0 to 1. NaN if it is no number."""
    numbers = np.array(
        [each if isinstance(each, int | float) else np.nan for each in values], float
    )
    numbers[np.isinf(numbers)] = np.nan
    if np.isnan(numbers).all():
        return numbers.tolist()
    low, high = np.nanmin(numbers), np.nanmax(numbers)
    return ((numbers - low) / (high - low or 1)).tolist()
