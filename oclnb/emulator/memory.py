"""The virtual GPU's memory, in which each array lies far from every other.

A pointer's high bits are the number of its array, so the least and the greatest of the lanes'
pointers tell both the array and whether all stay inside it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from oclnb.emulator.ir.syntax import Instruction
from oclnb.emulator.lanes import Integers, Lanes, Value
from oclnb.emulator.place import Place

Action = Literal["load", "store", "atomic"]
Field = tuple[np.dtype[Any], int]
"""A scalar's type, and its offset from the pointer."""

REGION_BITS = 46
_VERBS = {"load": "reads", "store": "writes", "atomic": "updates"}


def address_of(region: int) -> int:
    """Arrays start halfway, so that a pointer before one's start still tells which it came from."""
    return (region << REGION_BITS) + (1 << (REGION_BITS - 1))


@dataclass(eq=False)
class Region:
    """One array or variable.

    Attributes:
        number: the high bits of pointers into it.
        name: as in the source.
        value: as in the IR, such as "%x" or "@kernel.tile".
        space: "global", "constant", "local" or "private".
        nbytes: its size.
        data: its bytes. In local memory a copy for each group of the batch, and in private memory
            one for each work-item, `stride` bytes apart.
        argument: its position among the kernel's arguments, if it is one.
    """

    number: int
    name: str
    value: str
    space: str
    nbytes: int
    data: NDArray[np.uint8] = field(default_factory=lambda: np.zeros(0, np.uint8), repr=False)
    stride: int = 0
    argument: int | None = None

    def __post_init__(self) -> None:
        self.start = address_of(self.number)
        self.writable = self.space != "constant" and self.data.flags.writeable
        self._views: dict[np.dtype[Any], NDArray[Any]] = {}

    @property
    def was_private(self) -> bool:
        """Whether it is a private table, which clang made constant since nothing writes it."""
        return self.value.startswith("@__const.")

    def view(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        if dtype not in self._views:
            whole = len(self.data) // dtype.itemsize * dtype.itemsize
            self._views[dtype] = self.data[:whole].view(dtype)
        return self._views[dtype]


@dataclass(frozen=True, eq=False)
class AccessPoint:
    """An instruction's reading or writing. `places` is its line, and then those that called it."""

    instruction: Instruction
    action: Action
    places: tuple[Place, ...]
    volatile: bool = False


class Piece:
    """The lanes of one access that reach the same region.

    Attributes:
        offsets: each lane's, in bytes from the array's start. A scalar if all have the same.
        index: the same in `region.data`.
        chosen: which lanes of the whole access these are, or None for all.
    """

    __slots__ = ("_elements", "chosen", "index", "lanes", "offsets", "region")

    def __init__(self, region: Region, lanes: Lanes, offsets: Value, chosen: Value = None) -> None:
        self.region, self.lanes, self.offsets, self.chosen = region, lanes, offsets, chosen
        self.index = offsets
        if region.stride:
            owners = lanes.groups if region.space == "local" else lanes.items
            self.index = owners * region.stride + offsets
        self._elements: dict[int, Value] = {}

    def elements(self, size: int) -> Value:
        """The index in elements of `size` bytes, or None if a lane is between two."""
        if size not in self._elements:
            bits = np.bitwise_or.reduce(self.offsets) if self.offsets.ndim else self.offsets
            self._elements[size] = None if bits % size else self.index >> size.bit_length() - 1
        return self._elements[size]

    def get(self, dtype: np.dtype[Any], at: int) -> Value:
        size = dtype.itemsize
        if (index := self.elements(size)) is None or at % size:
            return self.region.data[self.bytes(at, size)].view(dtype)[..., 0]
        view = self.region.view(dtype)
        return view[at // size :].take(index) if index.ndim else view[index + at // size]

    def put(self, dtype: np.dtype[Any], at: int, value: Value) -> None:
        """Of lanes that write to the same place, the last wins."""
        size = dtype.itemsize
        if value.ndim and self.chosen is not None:
            value = value[self.chosen]
        if value.ndim and not self.index.ndim:
            value = value[-1]
        if (index := self.elements(size)) is None or at % size:
            parts = np.array(value, ndmin=1).view(np.uint8).reshape(*value.shape, size)
            self.region.data[self.bytes(at, size)] = parts
        else:
            self.region.view(dtype)[at // size :][index] = value

    def bytes(self, at: int, count: int) -> Integers:
        """The positions in `region.data` of `count` bytes from `at` on, a row for each lane."""
        return np.add.outer(self.index, np.arange(at, at + count))


class Touch:
    """One access by a set of lanes.

    Attributes:
        pointers: each lane's. A scalar if all have the same.
        nbytes: how far each reaches from there.
        pieces: by region. Lanes that stray are in none.
        fields, values: of a store, the scalars that were written.
    """

    __slots__ = ("fields", "lanes", "nbytes", "pieces", "point", "pointers", "values")

    def __init__(
        self, point: AccessPoint, lanes: Lanes, pointers: Value, nbytes: int, pieces: list[Piece]
    ) -> None:
        self.point, self.lanes, self.pointers = point, lanes, pointers
        self.nbytes, self.pieces = nbytes, pieces
        self.fields: Sequence[Field] = ()
        self.values: Sequence[Value] = ()

    def get(self, dtype: np.dtype[Any], at: int) -> Value:
        """A scalar of each lane. One that strays gets zero."""
        return self.merged([piece.get(dtype, at) for piece in self.pieces], dtype)

    def merged(self, values: Sequence[Value], dtype: np.dtype[Any], *shape: int) -> Value:
        """One value for all lanes, of one for each piece."""
        if len(values) == 1 and self.pieces[0].chosen is None:
            return values[0]
        whole = np.zeros((self.lanes.count, *shape), dtype)
        for piece, value in zip(self.pieces, values, strict=True):
            whole[piece.chosen] = value
        return whole


@dataclass(frozen=True)
class Stray:
    """Lanes that reach for memory that is not theirs.

    Attributes:
        point: the access.
        lanes: those that stray.
        region: the array that the first one's pointer came from, if that can be told.
        offset: its distance in bytes from that array's start, or else its pointer.
        nbytes: the size of the access.
    """

    point: AccessPoint
    lanes: Lanes
    region: Region | None
    offset: int
    nbytes: int

    @property
    def words(self) -> str:
        """Such as "reads bytes 400 to 403 of `x`, which has 400"."""
        verb, region = _VERBS[self.point.action], self.region
        if region is None:
            null = abs(self.offset) < 1 << 32
            return f"{verb} through a null pointer" if null else f"{verb} far outside any array"
        if 0 <= self.offset <= region.nbytes - self.nbytes:
            return f"{verb} `{region.name}`, which may only be read"
        span = f"bytes {self.offset:,} to {self.offset + self.nbytes - 1:,}"
        array = f"`{region.name}` in {region.space} memory"
        if region.was_private:
            array = f"the private array `{region.name}`"
        return f"{verb} {span} of {array}, which has {region.nbytes:,}"


def locate(
    regions: dict[int, Region], point: AccessPoint, lanes: Lanes, pointers: Value, nbytes: int
) -> tuple[Touch, Stray | None]:
    """Where the lanes' pointers lead, and which of them lead nowhere."""
    if pointers.ndim:
        low, high = int(np.minimum.reduce(pointers)), int(np.maximum.reduce(pointers))
        pointers = pointers[0] if low == high else pointers
    else:
        low = high = int(pointers)
    region, reads = regions.get(low >> REGION_BITS), point.action == "load"
    inside = region and region.start <= low and high + nbytes <= region.start + region.nbytes
    if region and inside and (reads or region.writable):
        piece = Piece(region, lanes, pointers - np.int64(region.start))
        return Touch(point, lanes, pointers, nbytes, [piece]), None
    pointers = lanes.spread(pointers)
    pieces, lost = [], np.ones(lanes.count, bool)
    for number in np.unique(pointers >> REGION_BITS).tolist():
        if (region := regions.get(number)) and (reads or region.writable):
            offsets = pointers - region.start
            chosen = (offsets >= 0) & (offsets <= region.nbytes - nbytes)
            if some := lanes.where(chosen):
                pieces.append(Piece(region, some, offsets[chosen], chosen))
                lost &= ~chosen
    touch = Touch(point, lanes, pointers, nbytes, pieces)
    if (strays := lanes.where(lost)) is None:
        return touch, None
    pointer = int(pointers[lost.argmax()])
    region = regions.get(pointer >> REGION_BITS)
    return touch, Stray(point, strays, region, pointer - (region.start if region else 0), nbytes)
