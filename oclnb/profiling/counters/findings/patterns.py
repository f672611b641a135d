"""Puts into words why one request is wasteful, and what would mend it."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence

import numpy as np

from oclnb.profiling.counters.access import Access, example_of
from oclnb.profiling.counters.models import GpuModel
from oclnb.profiling.counters.requests import (
    BANK_BYTES,
    IDLE,
    Integers,
    distinct,
    least_wavefronts,
    packed_bytes,
    wavefronts,
)

WASTEFUL = 1.5  # An access that takes less than this many times the least is left alone.
_NUMBERS = {1: "one", 2: "two", 3: "three", 4: "four"}
_ENOUGH = 0.7  # A padding is advised if it removes this share of an array's conflicts.


def stride(access: Access, row: int = 0) -> int | None:
    """The bytes between neighbouring lanes, or those in a `row`, if most are equally far apart."""
    active = [(lane, offset) for lane, offset in enumerate(access.example) if offset is not None]
    steps = Counter(
        abs(second - first)
        for (left, first), (right, second) in itertools.pairwise(active)
        if not row or left // row == right // row
    )
    step, count = steps.most_common(1)[0] if steps else (None, 0)
    return step if 3 * count >= 2 * steps.total() else None


def needs(access: Access, model: GpuModel, offsets: Integers | None = None) -> tuple[int, int]:
    """The sectors or turns that its example takes, and the fewest that would do."""
    offsets = example_of(access) if offsets is None else offsets
    if access.space == "global":
        least = -(-int(packed_bytes(offsets, access.width)[0]) // model.sector)
        return int(distinct(offsets, model.sector)[0]), least
    if access.space == "constant":
        return int(distinct(offsets, 1 if model.constant_turns else model.line)[0]), 1
    load = access.action == "load"
    taken = wavefronts(offsets, access.width, model, load=load)
    return int(taken[0]), int(least_wavefronts(offsets, access.width, model, load=load)[0])


def why_banks_conflict(access: Access, model: GpuModel) -> str:
    banks = {n // BANK_BYTES % model.banks for n in access.example if n is not None}
    apart = stride(access)
    if apart == 0 and not model.stores_share_words and access.action != "load":
        return "lanes that write the same word take turns"
    if not apart or apart <= access.width:
        return "several lanes want different words of the same bank"
    hit = f"all hit bank {min(banks)}" if len(banks) == 1 else f"they share {len(banks)} banks"
    return f"the lanes are {apart} bytes apart, so {hit}"


def best_padding(accesses: Sequence[Access], model: GpuModel) -> str | None:
    """The fewest elements to add to each row of an array, found by trying them on its accesses."""
    if accesses[0].row is None:
        return None
    length, size = accesses[0].row

    def conflicts(padding: int) -> float:
        total = 0
        for access in accesses:
            offsets = example_of(access)
            moved = np.where(
                offsets == IDLE, IDLE, offsets + offsets // (length * size) * padding * size
            )
            taken, least = needs(access, model, moved)
            total += (taken - least) * access.sums["requests"]
        return total

    before, widest = conflicts(0), max(access.width for access in accesses)
    for padding in range(1, model.banks):
        # A padding that spoils the alignment would split the wide accesses.
        if padding * size % widest == 0 and conflicts(padding) <= (1 - _ENOUGH) * before:
            return _NUMBERS.get(padding, str(padding))
    return None


def mend_conflict(access: Access, model: GpuModel, *, has_rows: bool) -> str:
    """The advice for an array whose declaration shows no rows. `has_rows` says if the group has."""
    apart = stride(access)
    if apart == 0 and not model.stores_share_words and access.action != "load":
        return "Let one work-item write it."
    if apart and apart >= model.banks * BANK_BYTES // 2 and access.row is None:
        if has_rows:
            return "Pad each row by one."
        every = max(model.banks * BANK_BYTES, apart & -apart) // access.width
        return (
            f"Pad the array by one element after every {every}, with "
            f"`i + (i >> {every.bit_length() - 1})` in place of each index `i`."
        )
    if apart:
        return (
            "Let neighbouring lanes take neighbouring elements, or space them an odd number apart."
        )
    return "Order the elements so that the lanes' indices differ in their lowest bits."


def why_scattered(access: Access, model: GpuModel, *, has_rows: bool) -> tuple[str, str]:
    """The cause and the advice. `has_rows` says that the launch has more than one dimension."""
    apart = stride(access)
    if apart == access.width and _is_one_run(access):
        advice = f"Let each run start on a multiple of {model.sector} bytes."
        return "the lanes are side by side, but not aligned with a sector", advice
    if not apart or apart <= access.width:
        advice = (
            f"Order the data or the work so that the lanes of a {model.warp} stay close together."
        )
        return "the lanes are scattered", advice
    if has_rows and apart >= model.line:
        return f"the lanes are {apart} bytes apart, down a column", (
            "Let get_global_id(0) run along a row. If another access then runs down a column, turn "
            "a tile in local memory."
        )
    return f"the lanes are {apart} bytes apart", (
        "Let neighbouring work-items take neighbouring elements; for a struct, that means an array "
        "for each field."
    )


def _is_one_run(access: Access) -> bool:
    active = [offset for offset in access.example if offset is not None]
    return max(active) - min(active) < len(active) * access.width
