"""`memcpy` and `memset`, with which clang copies structs and clears arrays."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from oclnb.emulator.lanes import Lanes, Value
from oclnb.emulator.memory import AccessPoint

if TYPE_CHECKING:
    from oclnb.emulator.batch import Batch

_BYTE = np.dtype(np.uint8)
_BYTES_AT_ONCE = 1 << 22


def copy(
    batch: Batch,
    reading: AccessPoint,
    writing: AccessPoint,
    lanes: Lanes,
    targets: Value,
    sources: Value,
    counts: Value,
) -> None:
    for some, count, (target, source) in _in_shares(lanes, counts, targets, sources):
        touch = batch.load(reading, some, source, count)
        rows = [piece.region.data[piece.bytes(0, count)] for piece in touch.pieces]
        _write(batch, writing, some, target, count, touch.merged(rows, _BYTE, count))


def fill(
    batch: Batch, writing: AccessPoint, lanes: Lanes, targets: Value, values: Value, counts: Value
) -> None:
    for some, count, (target, value) in _in_shares(lanes, counts, targets, values):
        _write(batch, writing, some, target, count, np.asarray(value).view(_BYTE)[..., None])


def _write(
    batch: Batch, point: AccessPoint, lanes: Lanes, pointers: Value, count: int, rows: Value
) -> None:
    touch = batch.locate(point, lanes, pointers, count)
    for piece in touch.pieces:
        own = rows if rows.ndim == 1 or piece.chosen is None else rows[piece.chosen]
        piece.region.data[piece.bytes(0, count)] = (
            own[-1] if own.ndim > piece.index.ndim + 1 else own
        )
    batch.observer.access(touch)


def _in_shares(
    lanes: Lanes, counts: Value, *values: Value
) -> Iterator[tuple[Lanes, int, list[Value]]]:
    """Lanes that move the same number of bytes, whole warps of them if they are too many."""
    for count in np.unique(counts).tolist():
        chosen = lanes.spread(counts == count)
        shares = lanes.items // max(_BYTES_AT_ONCE // max(count, 1) // 64 * 64, 1)
        for share in np.unique(shares).tolist() if count else ():
            own = chosen & (shares == share)
            if some := lanes.where(own):
                yield some, count, [each[own] if each.ndim else each for each in values]
