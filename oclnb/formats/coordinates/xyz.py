"""XYZ files in ångström, with the box and columns of extended XYZ if the comment names them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from oclnb.formats.coordinates.structure import FIRST_FRAME, Structure, atom_count, batches
from oclnb.formats.scanning import Notes
from oclnb.formats.text import Line, located
from oclnb.physics.arrays import Floats, Labels
from oclnb.physics.box import as_box


def parse_xyz(
    lines: Iterator[str], path: Path, n_atoms: int | None = None, first_line: int = 1
) -> Structure:
    numbered = enumerate(lines, first_line)
    rows = ((k, text) for k, text in numbered if text and not text.isspace())
    number, text = next(rows)
    count_line, oddities = Line(text, path, number), Notes()
    count = atom_count(count_line, oddities)
    comment = Line(next(numbered, (0, ""))[1], path, number + 1)
    parts = [_atoms(*batch, comment) for batch in batches(islice(rows, count), path)]
    if (found := sum(len(names) for _, names in parts)) < count:
        raise count_line.error(
            f"{count:,} atoms are announced, but only {found:,} follow the comment line"
        )
    positions, names = map(np.concatenate, zip(*parts, strict=True))

    box = _lattice(comment)
    notes = ['The file has no periodic Lattice="...", so there is no box.'] if box is None else []
    for number, text in islice(rows, 1):
        if not text.strip().isdigit():
            after = Line(text, path, number)
            raise after.error(f"{count:,} atoms are announced, but more lines follow")
        notes.append(FIRST_FRAME)
    return Structure(
        "" if "=" in comment.text else comment.text.strip(),
        positions / 10,
        box,
        atom_names=names,
        residue_names=np.full(count, "UNK"),
        residue_ids=np.arange(1, count + 1),
        notes=(*notes, *oddities),
    )


def _atoms(numbers: Sequence[int], texts: Sequence[str], comment: Line) -> tuple[Floats, Labels]:
    name_column, x_column = _columns(comment)
    positions = np.full((len(texts), 3), np.nan)
    with suppress(ValueError):
        positions = np.loadtxt(texts, usecols=range(x_column, x_column + 3), comments=None, ndmin=2)
    for k in np.flatnonzero(~np.isfinite(positions).all(axis=1)).tolist():
        line = Line(texts[k], comment.path, numbers[k])
        words = line.fields(x_column + 3, "a name, x, y and z")[x_column : x_column + 3]
        positions[k] = [line.real(word, "a coordinate") for word in words]
    names = [text.split(None, name_column + 1)[name_column] for text in texts]
    return positions, np.array(names, "U8")


def _value(comment: Line, key: str) -> str | None:
    found = re.search(rf"""(?i)\b{key}\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+))""", comment.text)
    return found and (found[1] or found[2] or found[3] or "")


def _columns(comment: Line) -> tuple[int, int]:
    """The columns of the name and of x."""
    parts = (_value(comment, "Properties") or "species:S:1:pos:R:3").lower().split(":")
    starts, column = {}, 0
    for name, width in zip(parts[::3], parts[2::3], strict=False):
        starts[name] = column
        column += max(comment.integer(width, "a width in Properties"), 0)
    if not starts.get("pos", 1000) < 1000:
        raise comment.error("Properties names no 'pos' column")
    return min(starts.get("species", 0), starts["pos"] + 2), starts["pos"]


def _lattice(comment: Line) -> Floats | None:
    lattice = _value(comment, "Lattice")
    periodic = {word[0] in "tT1" for word in (_value(comment, "pbc") or "T").split()}
    if lattice is None or periodic == {False}:
        return None
    if len(periodic) > 1:
        raise comment.refusal("a box that is periodic in only some directions is not supported")
    numbers = [comment.real(word, "each entry of Lattice") for word in lattice.split()]
    if len(numbers) != 9:
        raise comment.error(f"Lattice must hold 9 numbers, not {len(numbers)}")
    with located(comment.path, comment.number):
        return as_box(np.reshape(numbers, (3, 3)) / 10) if any(numbers) else None
