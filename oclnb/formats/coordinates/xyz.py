"""XYZ files in ångström, with the box and columns of extended XYZ if the comment names them."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from oclnb.errors import InputError
from oclnb.formats.coordinates.structure import FIRST_FRAME, Structure, atom_count
from oclnb.formats.text import Line, located
from oclnb.physics.arrays import Floats
from oclnb.physics.box import as_box


def parse_xyz(text: str, path: Path) -> Structure:
    lines = text.rstrip().split("\n")
    at = next((k for k, line in enumerate(lines) if line.strip()), 0)
    count = atom_count(Line(lines[at], path, at + 1))
    filled = [k for k in range(at + 2, len(lines)) if lines[k] and not lines[k].isspace()]
    if len(filled) < count:
        raise InputError(
            f"{count:,} atoms are announced, but only {len(filled):,} follow the comment line",
            path,
            at + 1,
        )
    comment = Line(lines[at + 1], path, at + 2)
    name_column, x_column = _columns(comment)
    rows = [lines[k] for k in filled[:count]]

    positions = np.full((count, 3), np.nan)
    with suppress(ValueError):
        positions = np.loadtxt(rows, usecols=range(x_column, x_column + 3), comments=None, ndmin=2)
    for k in np.flatnonzero(~np.isfinite(positions).all(axis=1)).tolist():
        line = Line(rows[k], path, filled[k] + 1)
        words = line.fields(x_column + 3, "a name, x, y and z")[x_column : x_column + 3]
        positions[k] = [line.real(word, "a coordinate") for word in words]
    names = np.array([row.split(None, name_column + 1)[name_column] for row in rows], "U8")

    box = _lattice(comment)
    notes = ['The file has no periodic Lattice="...", so there is no box.'] if box is None else []
    if len(filled) > count:
        after = Line(lines[filled[count]], path, filled[count] + 1)
        if not after.text.strip().isdigit():
            raise after.error(f"{count:,} atoms are announced, but more lines follow")
        notes.append(FIRST_FRAME)
    return Structure(
        "" if "=" in comment.text else comment.text.strip(),
        positions / 10,
        box,
        atom_names=names,
        residue_names=np.full(count, "UNK"),
        residue_ids=np.arange(1, count + 1),
        notes=tuple(notes),
    )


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
