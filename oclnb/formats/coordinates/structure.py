"""What a coordinate file holds, and the fixed-width columns that most formats have."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from oclnb.errors import InputError
from oclnb.formats.scanning import Notes, leading_integer
from oclnb.formats.text import Line, PathLike
from oclnb.physics.arrays import MAX_ATOMS, Flags, Floats, Ints, Labels
from oclnb.physics.box import describe_box

MAX_STRUCTURE_BYTES = 2_000_000_000
FIRST_FRAME = "The file holds more than one frame; the first was read."
_BATCH = 1 << 16

Rows = Iterator[tuple[int, str]]  # lines, each with its number


@dataclass(frozen=True, eq=False, repr=False)
class Structure:
    """Coordinates without a force field, as `read_structure` gives them, in the file's order.

    Attributes:
        title: the file's title, which may be empty.
        positions: shape (N, 3), in nm.
        box: the three box vectors as rows, in nm, or None if the file has no box.
        atom_names: shape (N,).
        residue_names: shape (N,).
        residue_ids: shape (N,). The file's numbers, which are counted on where they wrap around.
        velocities: shape (N, 3), in nm/ps, or None if the file has none.
        notes: what the reader had to assume, in sentences.
    """

    title: str
    positions: Floats
    box: Floats | None
    atom_names: Labels
    residue_names: Labels
    residue_ids: Ints
    velocities: Floats | None = None
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"Structure({self.title!r}, {len(self.positions):,} atoms, {describe_box(self.box)})"


def batches(rows: Rows, path: PathLike) -> Iterator[tuple[tuple[int, ...], tuple[str, ...]]]:
    """Numbers and texts of atoms' lines, a batch at a time, so that few are in memory as text."""
    total = 0
    while batch := list(islice(rows, _BATCH)):
        if (total := total + len(batch)) > MAX_ATOMS:
            raise InputError(f"has more atoms than the limit of {MAX_ATOMS:,}", path)
        numbers, texts = zip(*batch, strict=True)
        yield numbers, texts


def atom_count(line: Line, notes: Notes) -> int:
    word = line.fields(1, "the number of atoms")[0]
    count = leading_integer(line, word, "the number of atoms", notes)
    if not 1 <= count <= MAX_ATOMS:
        raise line.error(f"the number of atoms must be between 1 and {MAX_ATOMS:,}, not {count:,}")
    return count


class Columns:
    """Lines as a matrix of characters, so that a field of a million lines is one array."""

    def __init__(self, lines: Sequence[str], width: int) -> None:
        try:
            rows = np.array(lines, dtype=f"S{width}")
        except UnicodeEncodeError:
            rows = np.array([line.encode("ascii", "replace") for line in lines], dtype=f"S{width}")
        self.characters = rows.view(np.uint8).reshape(len(lines), width)

    def words(self, start: int, stop: int) -> Labels:
        """The field of each line, without spaces around it."""
        wide = self.characters[:, start:stop].astype(np.uint32)
        return np.char.strip(wide.view(f"U{stop - start}")[:, 0])

    def is_digit(self, column: int) -> Flags:
        return self.characters[:, column] - np.uint8(ord("0")) < 10

    def vectors(self, start: int, width: int, decimals: int) -> tuple[Floats, Flags]:
        """Three numbers from each line, and which lines have them in exactly this layout."""
        values = np.empty((len(self.characters), 3))
        regular = np.ones(len(values), bool)
        for axis in range(3):
            field = self.characters[:, start + axis * width : start + (axis + 1) * width]
            values[:, axis], good = _fixed_point(np.ascontiguousarray(field.T), decimals)
            regular &= good
        return values, regular & ~self.is_digit(start + 3 * width)


def _fixed_point(columns: NDArray[np.uint8], decimals: int) -> tuple[Floats, Flags]:
    """Read spaces, an optional minus, digits, a point and `decimals` digits, a column at a time."""
    point = len(columns) - decimals - 1
    good = columns[point] == ord(".")
    total = np.zeros(len(good))
    begun, negative = np.zeros((2, len(good)), bool)
    for place, column in enumerate(columns):
        if place == point:
            begun[:] = True
            continue
        digit = column - np.uint8(ord("0"))
        is_digit, is_minus = digit < 10, column == ord("-")
        good &= is_digit | (~begun & (is_minus | (column == ord(" "))))
        begun |= is_digit | is_minus
        negative |= is_minus
        total = 10 * total + digit * is_digit
    return np.where(negative, -total, total) / 10.0**decimals, good
