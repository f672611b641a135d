"""GROMOS-96 coordinate files: named blocks, each closed by END."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from oclnb.errors import InputError
from oclnb.formats.coordinates.gro import box_from_line
from oclnb.formats.coordinates.structure import (
    FIRST_FRAME,
    Columns,
    Rows,
    Structure,
    batches,
)
from oclnb.formats.residues import numbers_in_file, residue_starts
from oclnb.formats.scanning import Notes, scan
from oclnb.formats.text import Line, quoted
from oclnb.physics.arrays import Floats, Labels

_START = 24  # after the residue's number and name, and the atom's name and number
_WIDTH, _DECIMALS = 15, 9
_SPACED = re.compile(r"\s*(\d+)\s+(\S+)\s+(\S+)\s+\d+((?:\s+[-+]?\d*\.\S+){3})\s*")


def parse_g96(
    lines: Iterator[str], path: Path, n_atoms: int | None = None, first_line: int = 1
) -> Structure:
    rows = (
        (k, text) for k, text in enumerate(lines, first_line) if text.strip()[:1] not in ("", "#")
    )
    title, box, positions, velocities = "", None, None, None
    notes, remarks = Notes(), []
    for number, text in rows:
        name = text.strip().upper()
        if name in ("POSITION", "POSITIONRED", "TIMESTEP") and positions is not None:
            remarks.append(FIRST_FRAME)
            break
        if name == "TITLE":
            title_lines = [text.strip() for _, text in _block(rows)]
            title = title or "".join(title_lines[:1])
        elif name in ("POSITION", "POSITIONRED"):
            positions, *labels = _vectors(Line(name, path, number), rows, notes)
        elif name in ("VELOCITY", "VELOCITYRED"):
            velocities = _vectors(Line(name, path, number), rows, notes)[0]
        elif name == "BOX":
            for number, text in _block(rows):
                box = box_from_line(Line(text, path, number), notes)
    if positions is None:
        raise InputError("no POSITION or POSITIONRED block was found", path)
    if box is None:
        remarks.append("The file's BOX block is missing or zero, so there is no box.")
    if velocities is not None and len(velocities) > len(positions):
        raise InputError(f"{len(positions):,} atoms have {len(velocities):,} velocities", path)
    if velocities is not None and len(velocities) < len(positions):
        remarks.append("Only some atoms have velocities; the others are at rest.")
        velocities = np.pad(velocities, ((0, len(positions) - len(velocities)), (0, 0)))
    numbers, residues, names = labels
    ids = numbers_in_file(numbers, residue_starts(numbers, residues), largest=99_999)
    return Structure(title, positions, box, names, residues, ids, velocities, (*remarks, *notes))


def _block(rows: Rows) -> Rows:
    for number, text in rows:
        if text.split(None, 1)[0].upper() == "END":
            return
        yield number, text


def _vectors(header: Line, rows: Rows, notes: Notes) -> tuple[Floats, Labels, Labels, Labels]:
    """A block's vectors, with the residue number, residue name and atom name of each."""
    start = 0 if header.text.endswith("RED") else _START  # "reduced" blocks have no labels
    parts = []
    for numbers, texts in batches(_block(rows), header.path):
        columns = Columns(texts, start + 3 * _WIDTH + 1)
        vectors, regular = columns.vectors(start, _WIDTH, _DECIMALS)
        labels = [columns.words(k, k + 5) for k in (0, 6, 12)]
        if not start:
            labels = [np.full(len(texts), label, "U5") for label in ("1", "UNK", "")]
        for k in np.flatnonzero(~regular).tolist():
            line = Line(texts[k][start:], header.path, numbers[k])
            if start and (spaced := _SPACED.fullmatch(texts[k])):
                labels[0][k], labels[1][k], labels[2][k] = spaced.groups()[:3]
                line = line._replace(text=spaced[4])
            if len(values := scan(line, "rrr", notes)) < 3:
                raise line.error(f"expected x, y and z in {header.text}, found {quoted(texts[k])}")
            vectors[k] = values
        parts.append((vectors, *labels))
    if not parts:
        raise header.error(f"this {header.text} block is empty")
    vectors, numbers_read, residues, names = map(np.concatenate, zip(*parts, strict=True))
    return vectors, numbers_read, residues, names
