"""GROMACS's compressed trajectories.

The headers are read here, which finds every frame without decoding it. MDAnalysis then decodes the
frames that are wanted, in several processes side by side, into memory that is shared with this one.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import mmap
import os
import struct
import tempfile
from collections import deque
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from oclnb.errors import UnsupportedError
from oclnb.formats.frames.decoder import Decoder, DecoderEnded, Parent, in_good_time
from oclnb.formats.frames.frame import CutOff, Damage, FrameSource, StoredFrame, shortest_decimal
from oclnb.formats.frames.library import mdanalysis, require_mdanalysis

_MAGIC = 1995
_HEADER = struct.Struct(">3if9fi")  # The magic number, atoms, step, time, box, and atoms again.
_PACKING = struct.Struct(">f3i3iii")  # The precision, the bounds, a table's index, and the bytes.
_MOST_UNPACKED = 9  # So few atoms are stored as plain floats.
_SEARCH_BYTES = 1 << 26

_MOST_DECODERS = 8
_BATCH_BYTES, _MOST_FRAMES = 2_000_000, 64  # In a batch. Each decoder has two of them under way.


class Packed(NamedTuple):
    """Where a frame starts, and the least and the greatest coordinates that its header promises."""

    offset: int
    precision: float
    bounds: tuple[int, ...]


def xtc_frames(source: FrameSource) -> Generator[StoredFrame]:
    """Their positions are `Packed`, for `decoded`."""
    size, n_atoms, offset = source.path.stat().st_size, source.n_atoms, 0
    mark = struct.pack(">2i", _MAGIC, n_atoms)
    with source.path.open("rb", buffering=0) as file:
        head = file.read(_HEADER.size + _PACKING.size)
        if head[:4] == mark[:4] and len(head) >= len(mark):
            source.check_atoms(int.from_bytes(head[4:8], "big"))
        while offset < size:
            if not mark.startswith(head[: len(mark)]):
                raise Damage("the next frame does not start as one of an .xtc")
            frame, length = _described(head, offset, n_atoms)
            file.seek(offset + length)
            head = file.read(_HEADER.size + _PACKING.size)
            # A killed job leaves half a frame, and the next part may have been put behind it.
            in_order = offset + length <= size and mark.startswith(head[: len(mark)])
            if not in_order and mark in _bytes_at(file, offset + 1, length + len(mark) - 2):
                raise Damage("the next frame is cut short, and another one follows it")
            if (offset := offset + length) > size:
                raise CutOff
            yield frame._replace(share=offset / size)


def _described(head: bytes, offset: int, n_atoms: int) -> tuple[StoredFrame, int]:
    """The frame that starts with `head`, and its length in bytes."""
    is_packed = n_atoms > _MOST_UNPACKED
    if len(head) < _HEADER.size + (_PACKING.size if is_packed else 0):
        raise CutOff
    _, _, _, time, *box, count = _HEADER.unpack_from(head)
    packed, length = Packed(offset, 0, ()), _HEADER.size + 12 * n_atoms
    is_sound = count == n_atoms and math.isfinite(time + sum(box))
    if is_packed:
        precision, *bounds, index, n_bytes = _PACKING.unpack_from(head, _HEADER.size)
        packed = Packed(offset, precision, tuple(bounds))
        length = _HEADER.size + _PACKING.size + n_bytes + -n_bytes % 4
        is_sound &= 0 < precision < math.inf and 0 <= index <= 72 and 0 < n_bytes <= 15 * n_atoms
    if not is_sound:
        raise Damage("the header of the next frame makes no sense")
    cell = np.reshape(box, (3, 3)) if any(box) else None
    return StoredFrame(shortest_decimal(time), packed, cell, 0.0), length


def _bytes_at(file: BinaryIO, offset: int, count: int) -> bytes:
    file.seek(offset)
    return file.read(min(count, _SEARCH_BYTES))


def decoded(source: FrameSource, frames: Iterator[StoredFrame]) -> Generator[StoredFrame]:
    """`frames` in their order, with positions. An error among them comes after those before it."""
    require_mdanalysis("reading an .xtc")
    size = min(max(_BATCH_BYTES // (12 * source.n_atoms), 1), _MOST_FRAMES)
    count = _decoder_count()
    decoders: list[_XtcDecoder] = []
    under_way: deque[tuple[_XtcDecoder, list[StoredFrame]]] = deque()
    failure: Exception | None = None
    turns = itertools.cycle(range(count))

    def keep_busy() -> None:
        nonlocal failure
        while len(under_way) < 2 * count:
            batch: list[StoredFrame] = []
            try:
                batch.extend(itertools.islice(frames, size))
            except Exception as error:
                failure = error
            if not batch:
                return
            if (turn := next(turns)) == len(decoders):
                decoders.append(_waiting.pop() if _waiting else _XtcDecoder())
                decoders[turn].open(source, size)
            decoders[turn].submit([frame.positions for frame in batch])
            under_way.append((decoders[turn], batch))

    try:
        keep_busy()
        while under_way:
            decoder, batch = under_way.popleft()
            done = decoder.collect()
            if len(done) == len(batch):
                keep_busy()
            for frame, positions in zip(batch, done, strict=False):
                yield frame._replace(positions=positions)
            if len(done) < len(batch):
                raise Damage("the next frame cannot be decoded", batch[len(done)].number)
    finally:
        for decoder in decoders:
            decoder.close()
    if failure:
        raise failure


_waiting: list[_XtcDecoder] = []  # Those of `early_decoders`, which any reading may take.


@contextlib.contextmanager
def early_decoders(path: Path) -> Iterator[None]:
    """Start those that this file will need. They take as long to load as a run's files to read."""
    is_xtc = path.suffix.lower() == ".xtc" and os.path.isfile(path)
    batches = 1 + 3 * path.stat().st_size // _BATCH_BYTES if is_xtc else 0  # Packed to a third.
    try:
        _waiting.extend(_XtcDecoder() for _ in range(min(batches, _decoder_count())))
        yield
    finally:
        while _waiting:
            _waiting.pop().close()


def _decoder_count() -> int:
    """Half of the cores are left to the rest of the work."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(max((cores or 1) // 2, 1), _MOST_DECODERS)


def _slot_type(n_frames: int, n_atoms: int) -> np.dtype[np.void]:
    """A batch in shared memory. `done` counts its frames, so that they outlast a crash."""
    return np.dtype([("done", np.int32), ("positions", np.float32, (n_frames, n_atoms, 3))])


class _XtcDecoder:
    """One process, which fills two slots in turn."""

    def __init__(self) -> None:
        self._shared = tempfile.TemporaryFile()  # noqa: SIM115
        self._child = Decoder(__name__, "serve", shared=self._shared)
        self._submitted = self._collected = 0

    def open(self, source: FrameSource, n_frames: int) -> None:
        slot = _slot_type(n_frames, source.n_atoms)
        self._shared.write(bytes(2 * slot.itemsize))  # A full disk fails here, not in the child.
        self._shared.flush()
        self._slots = np.frombuffer(mmap.mmap(self._shared.fileno(), 2 * slot.itemsize), slot)
        self._child.send((str(source.path), slot))

    def submit(self, batch: list[Packed]) -> None:
        self._slots["done"][self._submitted % 2] = 0
        self._child.send([tuple(packed) for packed in batch])
        self._submitted += 1

    def collect(self) -> Any:
        """The positions of the oldest batch, up to any frame that is damaged."""
        with contextlib.suppress(DecoderEnded):
            self._child.receive()
        slot = self._slots[self._collected % 2]
        self._collected += 1
        return slot["positions"][: slot["done"]].copy()

    def close(self) -> None:
        self._child.close()
        self._shared.close()


def serve() -> None:
    """What a decoder runs. Its first message names the file, and each further one a batch."""
    parent = Parent()
    messages = parent.messages()
    try:
        library = mdanalysis("reading an .xtc").lib.formats.libmdaxdr
        path, kind = next(messages)
        file = library.XTCFile(path)
    except Exception as error:
        parent.send(UnsupportedError(f"MDAnalysis could not open the .xtc: {error!r}"))
        return
    slots = np.frombuffer(mmap.mmap(parent.shared, 2 * kind.itemsize), kind)
    for slot, batch in zip(itertools.cycle(slots), messages):
        in_good_time(functools.partial(_decode, file, batch, slot), slot.nbytes)
        parent.send(None)


def _decode(file: Any, batch: list[Packed], slot: Any) -> None:
    for n, (offset, precision, bounds) in enumerate(batch):
        file._bytes_seek(offset)
        positions = file.read().x
        # The format has no checksum, but coordinates from damaged bits seldom keep their bounds.
        axes = np.ascontiguousarray(positions.T)
        found = np.concatenate([axes.min(axis=1), axes.max(axis=1)]) * np.float64(precision)
        if bounds and not (np.abs(found - bounds) <= 0.5 + 1e-6 * np.abs(found)).all():
            return
        slot["positions"][n] = positions
        slot["done"] = n + 1
