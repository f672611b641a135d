"""AMBER's trajectories in text: a title, then each frame as rows of ten numbers, and its box."""

from __future__ import annotations

from collections.abc import Generator

import numpy as np

from oclnb.errors import InputError
from oclnb.formats.frames.frame import NM_PER_ANGSTROM, FrameSource, StoredFrame
from oclnb.formats.frames.lines import FrameLines
from oclnb.formats.text import Line, located, quoted
from oclnb.physics.arrays import Floats
from oclnb.physics.box import box_from_cell

_WIDTH, _IN_A_ROW = 8, 10


def mdcrd_frames(source: FrameSource) -> Generator[StoredFrame]:
    full_rows, rest = divmod(3 * source.n_atoms, _IN_A_ROW)
    counts = [_IN_A_ROW] * full_rows + ([rest] if rest else [])
    with FrameLines(source.path) as lines:
        lines.take(1)
        after_atoms = len(lines.peek(len(counts)).rstrip()) // _WIDTH
        # With up to two atoms, a box looks like the next frame.
        has_box = after_atoms in (3, 6) and (after_atoms != counts[0] or source.box is not None)
        counts += [after_atoms] if has_box else []
        while not lines.at_end():
            first = lines.number
            numbers = _numbers(source, first, lines.take_frame(len(counts)), counts)
            positions, cell = np.split(numbers, [3 * source.n_atoms])
            with located(source.path, lines.number - 1):
                box = _box(source, cell)
            yield StoredFrame(None, NM_PER_ANGSTROM * positions.reshape(-1, 3), box, lines.share)


def _numbers(source: FrameSource, first: int, texts: list[str], counts: list[int]) -> Floats:
    numbers: list[float] = []
    for number, (text, count) in enumerate(zip(texts, counts, strict=True), first):
        if len(text := text.rstrip()) != _WIDTH * count:
            raise InputError(
                f"expected {count} numbers of {_WIDTH} columns, found {quoted(text)}. "
                f"Does the file have the system's {source.n_atoms:,} atoms?",
                source.path,
                number,
            )
        line = Line(text, source.path, number)
        fields = (text[start : start + _WIDTH].strip() for start in range(0, len(text), _WIDTH))
        numbers += [line.real(field, "a coordinate") for field in fields]
    return np.array(numbers)


def _box(source: FrameSource, cell: Floats) -> Floats | None:
    """Most files have only the three lengths. The angles are then those of the structure."""
    if not cell[:3].any():
        return None
    lengths = NM_PER_ANGSTROM * cell[:3]
    if len(cell) == 6:
        return box_from_cell(lengths, cell[3:])
    if source.box is None:
        source.note("The file's boxes have no angles, so right angles were assumed.")
        return np.diag(lengths)
    return source.box * (lengths / np.linalg.norm(source.box, axis=1))[:, None]
