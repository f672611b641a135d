"""The sizes of a launch, and where each work-item stands in them."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from oclnb.emulator.lanes import Integers, Value

_USUAL_GROUP = 256


@dataclass(frozen=True)
class NDRange:
    """The sizes and the offset in each dimension, and the `width` of a warp.

    Groups are numbered with x fastest, and so are the work-items in one. The last group along a
    dimension may be incomplete.
    """

    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    offset: tuple[int, ...]
    width: int

    @property
    def group_counts(self) -> tuple[int, ...]:
        return tuple(-(-g // n) for g, n in zip(self.global_size, self.local_size, strict=True))

    @property
    def groups(self) -> int:
        return math.prod(self.group_counts)

    @property
    def group_items(self) -> int:
        return math.prod(self.local_size)

    @property
    def warps(self) -> int:
        """Of one group."""
        return -(-self.group_items // self.width)

    @property
    def group_span(self) -> int:
        """The lanes of a group's warps, with those that the last one leaves idle."""
        return self.warps * self.width

    def items_in(self, groups: Integers) -> Value:
        """The work-items that each of these groups has."""
        sizes = [self._extent(groups, axis) for axis in range(len(self.local_size))]
        return math.prod(sizes)

    def ask(self, name: str, axis: int, groups: Value, places: Value) -> Value:
        """What a function such as `get_global_id` gives for these places in these groups."""
        axes = range(len(self.global_size))
        match name:
            case "get_work_dim":
                return len(axes)
            case "get_local_linear_id" | "__oclnb_place_in_group":
                return places
            case "__oclnb_group_items":
                return self.items_in(groups)
            case "get_global_linear_id":
                ids = [self.ask("get_global_id", n, groups, places) - self.offset[n] for n in axes]
                return sum(ids[n] * math.prod(self.global_size[:n]) for n in axes)
            case "get_max_sub_group_size":
                return self.width
            case "get_sub_group_size":
                left = self.items_in(groups) - places // self.width * self.width
                return np.minimum(left, self.width)
            case "get_num_sub_groups":
                return -(-self.items_in(groups) // self.width)
            case "get_enqueued_num_sub_groups":
                return self.warps
            case "get_sub_group_id":
                return places // self.width
            case "get_sub_group_local_id":
                return places % self.width
        if axis not in axes:
            return int(name.endswith(("size", "groups")))
        return self._along(name, axis, groups, places)

    def _along(self, name: str, axis: int, groups: Value, places: Value) -> Value:
        match name:
            case "get_global_id":
                start = self._group_id(groups, axis) * self.local_size[axis] + self.offset[axis]
                return start + self._along("get_local_id", axis, groups, places)
            case "get_local_id" if self.local_size[axis] == 1:
                return 0
            case "get_local_id":
                row = math.prod(self._extent(groups, before) for before in range(axis))
                return places // row % self._extent(groups, axis)
            case "get_group_id":
                return self._group_id(groups, axis)
            case "get_local_size":
                return self._extent(groups, axis)
        fixed = {
            "get_global_size": self.global_size,
            "get_enqueued_local_size": self.local_size,
            "get_num_groups": self.group_counts,
            "get_global_offset": self.offset,
        }
        return fixed[name][axis]

    def _group_id(self, groups: Value, axis: int) -> Value:
        counts = self.group_counts
        return groups // math.prod(counts[:axis]) % counts[axis] if counts[axis] > 1 else 0

    def _extent(self, groups: Value, axis: int) -> Value:
        whole, size = self.global_size[axis], self.local_size[axis]
        if whole % size == 0:
            return size
        return np.minimum(whole - self._group_id(groups, axis) * size, size)


WORK_ITEM_FUNCTIONS = frozenset(
    """
    get_work_dim get_global_size get_global_id get_local_size get_local_id get_num_groups
    get_group_id get_global_offset get_enqueued_local_size get_local_linear_id get_global_linear_id
    get_sub_group_size get_max_sub_group_size get_num_sub_groups get_enqueued_num_sub_groups
    get_sub_group_id get_sub_group_local_id __oclnb_place_in_group __oclnb_group_items
    """.split()  # noqa: SIM905
)


def usual_local_size(global_size: tuple[int, ...]) -> tuple[int, ...]:
    """What a GPU's driver might choose: the largest group that divides the launch, x first."""
    sizes: list[int] = []
    for size in global_size:
        limit = _USUAL_GROUP // math.prod(sizes)
        divisors = [n for n in range(1, limit + 1) if size % n == 0]
        sizes.append(max(divisors, key=lambda n: (n % 32 == 0, n)))
    return tuple(sizes)
