"""What one request of a warp costs under a model.

Each function takes many requests at once, as an array with a row for each request and a column
for each lane. It holds the lane's offset in bytes, or `IDLE`. All accesses of one array of
requests have the same `width` in bytes, and each is aligned to it.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from oclnb.profiling.counters.models import GpuModel

Integers = NDArray[np.int64]

IDLE = np.iinfo(np.int64).min
BANK_BYTES = 4


def distinct(offsets: Integers, unit: int = 1) -> Integers:
    """How many different blocks of `unit` bytes each request touches."""
    return _firsts(np.sort(offsets, axis=1), unit).sum(axis=1)


def packed_bytes(offsets: Integers, width: int) -> Integers:
    """The bytes that each request would span if neighbouring lanes took neighbouring elements.

    An idle lane between active ones keeps its element, unless lanes share addresses.
    """
    active, addresses = offsets != IDLE, distinct(offsets)
    span = active.shape[1] - active.argmax(axis=1) - active[:, ::-1].argmax(axis=1)
    return width * np.where(addresses == active.sum(axis=1), span, addresses)


def wavefronts(offsets: Integers, width: int, model: GpuModel, *, load: bool) -> Integers:
    """The turns that local memory takes. In one turn, each bank gives one word.

    A request is served in parts of as many lanes as fill the banks once, so half a warp at a time
    for 8 bytes a lane, and a quarter for 16. Lanes in different parts never conflict.
    """
    unit = max(width, BANK_BYTES)
    part = _lanes_in_part(width, model)
    offsets = offsets[:, _order_served(width, model, load=load)]
    turns = _turns(offsets, part, unit, model, shared=load or model.stores_share_words)
    if load and model.pairs_share_loads and part < model.lanes:
        paired = _read_in_pairs(offsets)
        turns[paired] = _turns(offsets[paired], 2 * part, unit, model)
    return turns


def least_wavefronts(offsets: Integers, width: int, model: GpuModel, *, load: bool) -> Integers:
    """The turns that the same lanes would take if no two different words shared a bank."""
    part = _lanes_in_part(width, model)
    active = offsets[:, _order_served(width, model, load=load)] != IDLE
    turns = active.reshape(len(active), -1, part).any(axis=2).sum(axis=1)
    if load and model.pairs_share_loads and part < model.lanes:
        halves = active.reshape(len(active), -1, 2 * part).any(axis=2).sum(axis=1)
        return np.where(_read_in_pairs(offsets), halves, turns)
    return turns


def schedule(request: Integers, width: int, model: GpuModel, *, load: bool) -> dict[int, int]:
    """For one request, the turn in which each active lane is served, counted from 0."""
    unit, part = max(width, BANK_BYTES), _lanes_in_part(width, model)
    if load and model.pairs_share_loads and _read_in_pairs(request)[0]:
        part *= 2
    turns: dict[int, int] = {}
    order = np.arange(model.lanes)[_order_served(width, model, load=load)].tolist()
    for start in range(0, model.lanes, part):
        first_turn = max(turns.values(), default=-1) + 1
        queues: dict[int, list[int]] = {}
        for lane in order[start : start + part]:
            if (offset := int(request[0, lane])) != IDLE:
                queue = queues.setdefault(offset // unit % (model.banks * BANK_BYTES // unit), [])
                wanted = offset // unit if load or model.stores_share_words else lane
                if wanted not in queue:
                    queue.append(wanted)
                turns[lane] = first_turn + queue.index(wanted)
    return turns


def most_on_one_address(offsets: Integers) -> Integers:
    """The most lanes of each request that have the same offset."""
    ordered, columns = np.sort(offsets, axis=1), np.arange(offsets.shape[1])
    starts = np.maximum.accumulate(np.where(_firsts(ordered, 1), columns, 0), axis=1)
    return np.where(ordered == IDLE, 0, columns - starts + 1).max(axis=1)


def _order_served(width: int, model: GpuModel, *, load: bool) -> Integers | slice:
    """The lanes, with those side by side that are served as one part."""
    if not (load and width == 16 and model.crosses_wide_loads):
        return slice(None)
    fours = np.arange(model.lanes).reshape(-1, 8, 4)
    return fours[:, [0, 5, 1, 4, 2, 7, 3, 6]].ravel()


def _lanes_in_part(width: int, model: GpuModel) -> int:
    return min(model.banks * BANK_BYTES // max(width, BANK_BYTES), model.lanes)


def _firsts(ordered: Integers, unit: int) -> NDArray[np.bool_]:
    """Marks the first active lane in each block of `unit` bytes, in rows that are sorted."""
    blocks, firsts = ordered >> (unit.bit_length() - 1), ordered != IDLE
    firsts[:, 1:] &= blocks[:, 1:] != blocks[:, :-1]
    return firsts


def _turns(
    offsets: Integers, part: int, unit: int, model: GpuModel, *, shared: bool = True
) -> Integers:
    """An access of `unit` bytes takes neighbouring banks, which count here as one wide bank.

    `shared` says that one turn serves all the lanes that want the same word.
    """
    ordered = np.sort(offsets.reshape(-1, part), axis=1)
    banks = model.banks * BANK_BYTES // unit
    rows, columns = np.nonzero(_firsts(ordered, unit) if shared else ordered != IDLE)
    bank = ordered[rows, columns] // unit % banks
    words = np.bincount(rows * banks + bank, minlength=len(ordered) * banks)
    return words.reshape(len(offsets), model.lanes // part, banks).max(axis=2).sum(axis=1)


def _read_in_pairs(offsets: Integers) -> NDArray[np.bool_]:
    """Whether all lanes agree with their neighbour, or all with the lane two places away."""
    lanes, paired = np.arange(offsets.shape[1]), np.zeros(len(offsets), bool)
    for distance in (1, 2):
        partners = offsets[:, lanes ^ distance]
        paired |= ((offsets == partners) | (offsets == IDLE) | (partners == IDLE)).all(axis=1)
    return paired
