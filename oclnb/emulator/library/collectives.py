"""What the lanes of a sub-group, which is a warp, or the work-items of a group do together.

The functions work on a table with a row for each team and a column for each of its members, and
on a like table that says which of those are active.
"""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from oclnb.emulator.lanes import Lanes, Value
from oclnb.emulator.library.integers import clz, ctz, popcount

if TYPE_CHECKING:
    from oclnb.emulator.batch import Batch

_NAME = re.compile(r"(?:get_)?(sub|work)_group_(?:non_uniform_)?(\w+)")
_COMBINE = {"add": np.add, "min": np.fmin, "max": np.fmax}


class _Teams:
    """`own` picks each lane's cell from a table; `rows` and `columns` are its two indices."""

    def __init__(self, lanes: Lanes, size: int, values: Value, active: Value = None) -> None:
        self.size, (self.rows, self.columns) = size, np.divmod(lanes.items, size)
        if active is None:
            self.rows = np.cumsum(np.diff(self.rows, prepend=self.rows[0]) != 0)
            self.active = np.zeros((self.rows[-1] + 1, size), bool)
            self.values = np.zeros(self.active.shape, values.dtype)
            self.active[self.rows, self.columns] = True
            self.values[self.rows, self.columns] = values
        else:
            self.values, self.active = values, active
        self.own = self.rows, self.columns

    def of_member(self, column: Value) -> Value:
        """As on NVIDIA's GPUs, a lane that asks for one outside its warp gets its own value."""
        inside = (column >= 0) & (column < self.size)
        return self.values[self.rows, np.where(inside, column, self.columns)]

    def scanned(self, name: str) -> tuple[Value, Value]:
        """The running results along each row, and the value that changes no result."""
        dtype = self.values.dtype
        limits = (
            (np.inf, -np.inf) if dtype.kind == "f" else (np.iinfo(dtype).max, np.iinfo(dtype).min)
        )
        neutral = dtype.type({"add": 0, "min": limits[0], "max": limits[1]}[name])
        padded = np.where(self.active, self.values, neutral)
        return _COMBINE[name].accumulate(padded, axis=1, dtype=dtype), neutral


def _reduce(name: str, teams: _Teams) -> Value:
    return teams.scanned(name)[0][teams.rows, -1]


def _scan_inclusive(name: str, teams: _Teams) -> Value:
    return teams.scanned(name)[0][teams.own]


def _scan_exclusive(name: str, teams: _Teams) -> Value:
    running, neutral = teams.scanned(name)
    return np.where(teams.columns > 0, running[teams.rows, teams.columns - 1], neutral)


def _first(teams: _Teams) -> Value:
    return teams.active.argmax(axis=1)[teams.rows]


def _all_equal(teams: _Teams) -> Value:
    firsts = np.take_along_axis(teams.values, teams.active.argmax(axis=1)[:, None], axis=1)
    return ((teams.values == firsts) | ~teams.active).all(axis=1)[teams.rows]


def _words(bits: Value) -> list[Value]:
    """A warp has at most 64 lanes, and a ballot is a `uint4`."""
    return [bits & np.uint64(0xFFFFFFFF), bits >> np.uint64(32), 0, 0]


def _ballot(teams: _Teams) -> list[Value]:
    bits = (teams.values != 0).astype(np.uint64) << np.arange(teams.size, dtype=np.uint64)
    return _words(bits.sum(axis=1, dtype=np.uint64)[teams.rows])


def _below(count: Value) -> Value:
    """The lowest `count` bits. NumPy shifts by 64 to zero."""
    return ~(~np.zeros(np.shape(count), np.uint64) << np.asarray(count, np.uint64))


_TOGETHER: dict[str, Callable[..., Value]] = {
    "all": lambda teams: ((teams.values != 0) | ~teams.active).all(axis=1)[teams.rows],
    "any": lambda teams: ((teams.values != 0) & teams.active).any(axis=1)[teams.rows],
    "all_equal": _all_equal,
    "elect": lambda teams: teams.columns == _first(teams),
    "ballot": _ballot,
    "broadcast": _Teams.of_member,
    "broadcast_first": lambda teams: teams.of_member(_first(teams)),
    "shuffle": lambda teams, lane: teams.of_member(lane % teams.size),
    "shuffle_xor": lambda teams, mask: teams.of_member(teams.columns ^ mask),
    "shuffle_up": lambda teams, step: teams.of_member(teams.columns - step),
    "shuffle_down": lambda teams, step: teams.of_member(teams.columns + step),
    **{
        f"{function.__name__[1:]}_{name}": functools.partial(function, name)
        for function in (_reduce, _scan_inclusive, _scan_exclusive)
        for name in _COMBINE
    },
}
# These take the lane's place, the bits of all the warp's lanes, and then any ballot as one number.
_OF_BALLOTS: dict[str, Callable[..., Value]] = {
    "eq_mask": lambda lane, warp: _words(_below(lane + 1) ^ _below(lane)),
    "lt_mask": lambda lane, warp: _words(_below(lane)),
    "le_mask": lambda lane, warp: _words(_below(lane + 1)),
    "gt_mask": lambda lane, warp: _words(warp & ~_below(lane + 1)),
    "ge_mask": lambda lane, warp: _words(warp & ~_below(lane)),
    "inverse_ballot": lambda lane, warp, bits: bits >> lane.astype(np.uint64) & 1,
    "ballot_bit_extract": lambda lane, warp, bits, n: bits >> n.astype(np.uint64) & 1,
    "ballot_bit_count": lambda lane, warp, bits: popcount(bits & warp),
    "ballot_inclusive_scan": lambda lane, warp, bits: popcount(bits & _below(lane + 1)),
    "ballot_exclusive_scan": lambda lane, warp, bits: popcount(bits & _below(lane)),
    "ballot_find_lsb": lambda lane, warp, bits: ctz(bits & warp),
    "ballot_find_msb": lambda lane, warp, bits: 63 - clz(bits & warp),
}


def is_known(name: str) -> bool:
    found = _NAME.fullmatch(name)
    return bool(found and (found[2] in _TOGETHER or found[2] in _OF_BALLOTS))


def named(name: str) -> Callable[..., Sequence[Value]]:
    """It takes the batch, the lanes and the arguments' scalars, and returns the result's."""
    found = _NAME.fullmatch(name)
    assert found
    if found[2] in _OF_BALLOTS:
        return functools.partial(_on_ballots, _OF_BALLOTS[found[2]])
    return functools.partial(_in_warps if found[1] == "sub" else _in_groups, _TOGETHER[found[2]])


def _listed(result: Value) -> Sequence[Value]:
    return result if isinstance(result, list) else [result]


def _in_warps(
    function: Callable[..., Value], batch: Batch, lanes: Lanes, *args: Value
) -> Sequence[Value]:
    teams = _Teams(lanes, batch.grid.width, args[0] if args else np.int32(0))
    return _listed(function(teams, *(each.astype(np.int64) for each in args[1:])))


def _in_groups(
    function: Callable[..., Value], batch: Batch, lanes: Lanes, key: object, *ids: Value
) -> Sequence[Value]:
    """The values were left under `key` before a barrier. `ids` are those of a broadcast."""
    grid = batch.grid
    values = batch.shared[key].reshape(-1, grid.group_span)
    items = np.broadcast_to(grid.items_in(batch.groups), len(values))
    teams = _Teams(lanes, grid.group_span, values, np.arange(grid.group_span) < items[:, None])
    sides = (batch.ask(("get_local_size", axis), lanes) for axis in range(len(ids) - 1))
    rows = list(itertools.accumulate(sides, np.multiply, initial=np.int64(1)))
    place = [sum(each.astype(np.int64) * rows[n] for n, each in enumerate(ids))] if ids else []
    return _listed(function(teams, *place))


def _on_ballots(
    function: Callable[..., Value], batch: Batch, lanes: Lanes, *args: Value
) -> Sequence[Value]:
    warp = _below(lanes.spread(batch.ask(("get_sub_group_size", 0), lanes)))
    words = [lanes.spread(each).astype(np.uint64) for each in args]
    ballot = [words[0] | words[1] << 32, *words[4:]] if words else []
    return _listed(function(lanes.items % batch.grid.width, warp, *ballot))
