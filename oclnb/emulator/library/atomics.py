"""Atomics. Lanes that share an address get what they would if they went one after another."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from oclnb.emulator.errors import KernelFaultError
from oclnb.emulator.lanes import Integers, Lanes, Value
from oclnb.emulator.memory import AccessPoint

if TYPE_CHECKING:
    from oclnb.emulator.batch import Batch

Combine = Callable[[Value, Value], Value]


def _second(old: Value, new: Value) -> Value:
    return new


def _first(old: Value, new: Value) -> Value:
    return old


OPERATIONS: dict[str, tuple[Combine, int | None]] = {
    **{"add": (np.add, None), "sub": (np.add, None), "inc": (np.add, 1), "dec": (np.add, -1)},
    **{"min": (np.minimum, None), "max": (np.maximum, None), "and": (np.bitwise_and, None)},
    **{"or": (np.bitwise_or, None), "xor": (np.bitwise_xor, None), "load": (_first, 0)},
    **dict.fromkeys(("xchg", "exchange", "store", "init"), (_second, None)),
    **dict.fromkeys(("cmpxchg", "compare_exchange_strong", "compare_exchange_weak"), (_second, 0)),
}
"""How each combines the old value with the lane's, and that value if the function takes none."""


def update(
    batch: Batch,
    point: AccessPoint,
    lanes: Lanes,
    pointers: Value,
    combine: Combine,
    amounts: Value,
    wants_old: bool = True,
) -> Value:
    """Combine each lane's amount into memory, and return what the lane found there."""

    def on_one_array(memory: Value, index: Integers, amounts: Value) -> Value:
        if wants_old or not isinstance(combine, np.ufunc):
            return _in_turn(memory, index, amounts, combine)
        combine.at(memory, index, amounts)
        return amounts

    return _by_pieces(batch, point, lanes, pointers, on_one_array, amounts)


def swap(
    batch: Batch, point: AccessPoint, lanes: Lanes, pointers: Value, expected: Value, new: Value
) -> Value:
    """Compare and swap."""

    def on_one_array(memory: Value, index: Integers, expected: Value, new: Value) -> Value:
        found, pending = np.empty_like(new), np.arange(len(index))
        while len(pending):
            found[pending] = now = memory[index[pending]]
            pending = pending[same_bits(now, expected[pending]) & ~same_bits(now, new[pending])]
            firsts = np.unique(index[pending], return_index=True)[1]
            memory[index[pending[firsts]]] = new[pending[firsts]]
            pending = np.delete(pending, firsts)
        return found

    return _by_pieces(batch, point, lanes, pointers, on_one_array, expected, new)


def same_bits(a: Value, b: Value) -> Value:
    return a.view(f"u{a.dtype.itemsize}") == b.view(f"u{b.dtype.itemsize}")


def _by_pieces(
    batch: Batch,
    point: AccessPoint,
    lanes: Lanes,
    pointers: Value,
    operate: Callable[..., Value],
    *operands: Value,
) -> Value:
    dtype = operands[0].dtype
    touch, found = batch.locate(point, lanes, pointers, dtype.itemsize), []
    for piece in touch.pieces:
        if (index := piece.elements(dtype.itemsize)) is None:
            deed = f"makes an atomic on `{piece.region.name}` at an address that is not aligned"
            raise KernelFaultError(batch.blame(point.places[0], piece.lanes, deed))
        chosen = slice(None) if piece.chosen is None else piece.chosen
        own = [lanes.spread(each)[chosen] for each in operands]
        found.append(operate(piece.region.view(dtype), piece.lanes.spread(index), *own))
    batch.observer.access(touch)
    return touch.merged(found, dtype)


def _in_turn(memory: Value, index: Integers, amounts: Value, combine: Combine) -> Value:
    """Sorts the lanes by address, and scans each address's run in steps that double."""
    order = np.argsort(index, kind="stable")
    index, running = index[order], amounts[order]
    step = 1
    while (same := index[step:] == index[:-step]).any():
        running[step:] = np.where(same, combine(running[:-step], running[step:]), running[step:])
        step *= 2
    before = memory[index]
    after = combine(before, running).copy()
    follows = np.flatnonzero(index[1:] == index[:-1]) + 1
    before[follows] = after[follows - 1]
    memory[index] = after  # Of several writes to one element, NumPy keeps the last.
    found = np.empty_like(before)
    found[order] = before
    return found
