"""GROMACS's binary energy files, from version 4.5 on.

Every count is checked against the bytes that are left before it is used, so damage can neither
hang the reader nor fill the memory. pyedr, which trusts the counts, does both.
"""

from __future__ import annotations

import math
import struct
from array import array
from pathlib import Path
from typing import BinaryIO

import numpy as np

from oclnb import display
from oclnb.errors import InputError, warn
from oclnb.formats.text import require_file
from oclnb.physics.arrays import Floats

_FILE_MAGIC, _FRAME_MAGIC, _VERSION = -55555, -7777777, 5
# A frame starts with -2e10, which shows the precision of its numbers.
_SINGLE, _DOUBLE = (struct.pack(f">{real}i", -2e10, _FRAME_MAGIC) for real in "fd")
_FILE_START = struct.pack(">2i", _FILE_MAGIC, _VERSION)
_ITEM_BYTES = {0: 4, 1: 4, 2: 8, 3: 8, 4: 4}  # int, float, double, int64 and a padded character
_STRINGS = 5


class _Fields:
    """Takes big-endian fields from a file. Raises EOFError where the file ends too soon."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file, self.left = file, size

    def take(self, count: int) -> bytes:
        if count < 0:
            raise ValueError("a count is negative")
        if count > self.left:
            raise EOFError
        self.left -= count
        return self._file.read(count)

    def unpack(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(f">{layout}", self.take(struct.calcsize(f">{layout}")))

    def text(self) -> str:
        (length,) = self.unpack("i")
        return self.take(length + -length % 4)[:length].decode(errors="replace")

    def repeats(self, count: int) -> range:
        """For a loop that takes at least four bytes in each turn."""
        if not 0 <= 4 * count <= self.left:
            raise EOFError
        return range(count)


def read_edr(path: Path) -> tuple[Floats, dict[str, Floats]]:
    """The times, and each term over them, up to any damage."""
    require_file(path)
    table, names, count = array("d"), list[str](), 0
    with path.open("rb") as file:
        fields = _Fields(file, path.stat().st_size)
        try:
            names = _names(fields)
        except (ValueError, EOFError) as error:
            reason = str(error) or "it ends too soon"
            raise InputError(f"cannot be read as an .edr: {reason}", path) from None
        while fields.left:
            start = file.tell()
            try:
                row = _frame(fields, len(names))
            except (ValueError, EOFError) as error:
                file.seek(start + len(_DOUBLE))
                # A frame that runs past the end is just cut off, unless another starts within it.
                if isinstance(error, ValueError) or _SINGLE[4:] in file.read(1 << 24):
                    whole = display.format_count(count, "whole frame")
                    damage = InputError(f"is damaged after {whole}", path)
                    if not count:
                        raise damage from None
                    warn(f"{damage}. The rest is left out.", stacklevel=3)
                break
            table.extend(row)
            count += bool(row)
    time, *terms = np.array(table).reshape(count, 1 + len(names)).T
    return time, dict(zip(names, terms, strict=True))


def _names(fields: _Fields) -> list[str]:
    magic, version, count = fields.unpack("3i")
    if magic != _FILE_MAGIC:
        raise ValueError("it does not start as one")
    if version != _VERSION:
        raise ValueError(f"it has version {version}, not {_VERSION}; gmx eneconv may convert it")
    names_and_units = [(fields.text(), fields.text()) for _ in fields.repeats(count)]
    return [name for name, _ in names_and_units]


def _frame(fields: _Fields, n_terms: int) -> list[float]:
    """The time and the terms, or nothing for a frame that has only blocks of other data."""
    start = fields.take(len(_SINGLE))
    if start != _SINGLE and start + fields.take(4) != _DOUBLE:
        raise ValueError("no frame starts here")
    real = np.dtype(">f4" if start == _SINGLE else ">f8")
    version, time, _, summed, _, _, count, _, n_blocks = fields.unpack("idqiqdiii")
    if version != _VERSION or count not in (0, n_terms) or not math.isfinite(time):
        raise ValueError("the header makes no sense")
    parts = []  # The type and the length of each part of each block.
    for _ in fields.repeats(n_blocks):
        parts += [fields.unpack("ii") for _ in fields.repeats(fields.unpack("ii")[1])]
    fields.take(12)
    each = 3 if summed > 0 else 1  # A term may be followed by two running sums.
    body = fields.take(count * each * real.itemsize)
    if any(mark in body for mark in (_SINGLE, _DOUBLE, _FILE_START)):
        raise ValueError("another frame or file starts within this frame")
    for kind, length in parts:
        if kind == _STRINGS:
            for _ in fields.repeats(length):
                fields.take(4)
                fields.text()
        else:
            fields.take(_ITEM_BYTES.get(kind, -1) * length)
    return [time, *np.frombuffer(body, real)[::each].tolist()] if count else []
