"""Reads the layer's records while the program runs, and deletes each file once it is read.

A record is its size (4 bytes), its type and its number of words (2 each), the words (8 each), and
then text. Each process writes a series of files, named PID-SERIES-PARENT.NUMBER.
"""

from __future__ import annotations

import mmap
import os
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cache
from pathlib import Path
from typing import Protocol

Words = tuple[int, ...]

_HEADER = struct.Struct("IHH")
_FILE = re.compile(r"(\d+)-(\d+)-(\d+)\.(\d+)")


class RecordType(IntEnum):
    """In the order of layer.h. The comments list the words, and after a semicolon the text."""

    START = 0  # pid
    LOST = auto()  # (The disk is full, and nothing follows.)
    NO_GPU = auto()  # the kinds of device, GPUs among them, that a platform was asked for in vain
    LOOKED_UP = auto()  # nothing; an extension's function whose work has no record
    SVM_FREE = auto()  # address
    NEW_BATCH = auto()  # a command buffer or a migration; which of the two it is
    PART = auto()  # batch, the type of a call's record, that record's own words
    SITE = auto()  # address, its offset in a library; the library's path
    DEVICE = auto()  # device, diagnostics, type, vendor, unified, alignment, IP version; names
    CONTEXT = auto()  # context, its first device
    QUEUE = auto()  # thread, queue, device, whether we turned profiling on
    MESSAGE = auto()  # thread (0 outside a recorded call), level, context, time; the message
    HEADER = auto()  # program; name, source
    BUILD = auto()  # program; options, working folder, source
    LINK = auto()  # program, the programs that it is made of
    TO_BINARY = auto()  # program, the hash of a binary that was taken from it
    FROM_BINARY = auto()  # program, the hash of the binary that it was made from
    SAMPLER = auto()  # sampler, whether it is normalised, addressing mode, filter mode
    KERNEL = auto()  # kernel, program, required group size; its name, its parameters' names
    CLONE = auto()  # kernel, original
    ARGUMENT = auto()  # kernel, index, size, whether it is an SVM pointer; the value
    TIME = auto()  # id, error, queued, start, end
    QUESTION = auto()  # id; perhaps the words of a coming LAUNCH, or a program to replace
    CAPTURED = auto()  # as TIME
    BAD_EDIT = auto()  # program; the build log of what was to replace it
    # The rest are calls, whose words start with: thread, time, id (0 if no TIME will follow),
    # the queue or context, and three callers.
    FAILED = auto()  # the first word of the call's own record, that record's type, error
    BATCH = auto()  # batch
    BUFFER = auto()  # buffer, flags, size, host address
    SUB_BUFFER = auto()  # buffer, parent, origin, size
    IMAGE = (
        auto()
    )  # as BUFFER, then type, channel order and type, bytes a pixel, depth, height, width
    SVM = auto()  # address, size
    READ = auto()  # buffer, blocking, host address, offset, size
    WRITE = auto()
    READ_RECT = auto()  # buffer, blocking, host address, two origins, region, four pitches
    WRITE_RECT = auto()
    READ_IMAGE = auto()  # image, blocking, host address, region
    WRITE_IMAGE = auto()
    MAP = auto()  # buffer, host address, flags, offset, size
    MAP_IMAGE = auto()  # image, host address, flags, pixels
    UNMAP = auto()  # buffer or image, host address
    COPY = auto()  # target, count, the image whose pixels are counted (0 for bytes)
    FILL = auto()
    SVM_COPY = auto()  # target address, blocking, source address, size
    MIGRATE = auto()  # memory, size (0 for all), whether its content moves. Only as a PART.
    NATIVE = auto()  # the function's address
    LAUNCH = auto()  # kernel, dimensions, three each of global size, local size and offset


class RecordTaker(Protocol):
    def take(self, kind: int, words: Words, text: bytes) -> None: ...


@dataclass
class _Series:
    pid: int
    taker: RecordTaker
    offset: int = 0  # In its oldest file.


class RecordFolder:
    """`new_taker(pid, parent)` makes what takes a process's records; `parent` is that of the
    process that it was forked from, if that is known."""

    def __init__(self, path: Path, new_taker: Callable[..., RecordTaker]) -> None:
        self._path, self._new_taker = path, new_taker
        self._series: dict[int, _Series] = {}

    def read(self) -> list[int]:
        """Pass on all that is new. Returns the processes that may write more."""
        # In this order, so that a process which has ended is sure to have all its files listed.
        ended = [number for number, series in self._series.items() if not _is_running(series.pid)]
        matches = filter(None, map(_FILE.fullmatch, os.listdir(self._path)))
        files = sorted((int(m[2]), int(m[4]), int(m[1]), int(m[3]), m[0]) for m in matches)
        newest = {number: name for number, *_, name in files}
        for number, _, pid, parent, name in files:
            if number not in self._series:
                inherited = self._series[parent].taker if parent in self._series else None
                self._series[number] = _Series(pid, self._new_taker(pid, inherited))
            series = self._series[number]
            series.offset = _pass_on(self._path / name, series.offset, series.taker)
            if name != newest[number] or number in ended:
                os.unlink(self._path / name)
                series.offset = 0
        for number in ended:
            del self._series[number]
        return [series.pid for series in self._series.values() if _is_running(series.pid)]


def strings(text: bytes) -> list[str]:
    """The strings of a record's text, each of which ends in a NUL."""
    return text.decode(errors="replace").split("\0")[:-1]


def _pass_on(file: Path, offset: int, taker: RecordTaker) -> int:
    """Each whole record from `offset` on. Returns the offset of the next one."""
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
        # The layer writes a record's size last, so the rest may be read only after that.
        while data[offset : offset + 4] not in (b"\0\0\0\0", b""):
            size, kind, count = _HEADER.unpack_from(data, offset)
            words = _words(count).unpack_from(data, offset + _HEADER.size)
            text = data[offset + _HEADER.size + 8 * count : offset + size]
            offset += (size + 7) & ~7
            taker.take(kind, words, text)
    return offset


@cache
def _words(count: int) -> struct.Struct:
    return struct.Struct(f"{count}Q")


def _is_running(pid: int) -> bool:
    try:
        state = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return False
    # A process whose main thread has left shows as a zombie while its other threads work on.
    return bool(state) and (state[0] != b"Z" or int(state[17]) > 1)
