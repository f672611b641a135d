"""GROMACS's .gro coordinate files."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from oclnb.errors import InputError
from oclnb.formats.coordinates.structure import (
    FIRST_FRAME,
    Columns,
    Structure,
    atom_count,
    rising_residues,
)
from oclnb.formats.text import NUMBER, Line, PathLike, as_path, located, quoted
from oclnb.physics.arrays import Floats, whole_number
from oclnb.physics.box import as_box
from oclnb.physics.system import System
from oclnb.storage import write_atomically

_START = 20  # residue number, residue name, atom name and atom number take five columns each
_MAX_WIDTH = 24
# Where each number of the last line goes: the diagonal comes first.
_BOX_ROWS, _BOX_COLUMNS = [0, 1, 2, 0, 0, 1, 1, 2, 2], [0, 1, 2, 1, 2, 0, 2, 0, 1]
_LOOSE_LABELS = re.compile(r"\s*(-?\d+)\s*(\S+)\s+(\S+)")


def parse_gro(text: str, path: Path) -> Structure:
    lines = text.rstrip().split("\n")
    at = 1  # the count follows the title, which may be empty
    while at + 1 < len(lines) and not (
        lines[at].strip().isdigit() or (lines[at - 1].strip() and lines[at].strip())
    ):
        at += 1
    if len(lines) < 2:
        raise InputError("a .gro file needs a title, the number of atoms, and the atoms", path)
    count = atom_count(Line(lines[at], path, at + 1))
    filled = [k for k in range(at + 1, len(lines)) if lines[k] and not lines[k].isspace()]
    rows = [lines[k] for k in filled[:count]]
    if len(rows) < count or (len(filled) == count and _is_box(rows[-1])):
        found = len(rows) - (bool(rows) and _is_box(rows[-1]))
        raise InputError(f"{count:,} atoms are announced, but only {found:,} follow", path, at + 1)

    width, decimals = _layout(rows[0])
    columns = Columns(rows, _START + 6 * width + 1)
    positions, regular = columns.vectors(_START, width, decimals)
    velocities, moving = columns.vectors(_START + 3 * width, width, decimals + 1)
    regular &= moving | ~(columns.characters[:, _START + 3 * width :] > ord(" ")).any(axis=1)
    labels = [columns.words(start, start + 5) for start in (0, 5, 10)]
    for k in np.flatnonzero(~regular).tolist():
        names, numbers = _irregular_atom(Line(rows[k], path, filled[k] + 1))
        labels[0][k], labels[1][k], labels[2][k] = names
        positions[k], moving[k] = numbers[:3], len(numbers) == 6
        velocities[k] = numbers[3:] or 0

    notes, box = [], None
    if len(filled) > count:
        box = _box(Line(lines[filled[count]], path, filled[count] + 1), count)
    if box is None:
        notes.append("The file's box is missing or zero, so there is no box.")
    if len(filled) > 2 * count + 1:
        notes.append(FIRST_FRAME)
    if moving.any() and not moving.all():
        notes.append("Only some atoms have velocities; the others are at rest.")
    return Structure(
        lines[at - 1].strip(),
        positions,
        box,
        atom_names=labels[2],
        residue_names=labels[1],
        residue_ids=rising_residues(labels[0], labels[1]),
        velocities=np.where(moving[:, None], velocities, 0.0) if moving.any() else None,
        notes=tuple(notes),
    )


def _layout(row: str) -> tuple[int, int]:
    """Width and decimals of a coordinate. As in GROMACS, the decimal points' spacing decides."""
    first = row.find(".", _START)
    width = row.find(".", first + 1) - first
    decimals = _START + width - first - 1
    return (width, decimals) if first > 0 and 0 < decimals < width - 1 < _MAX_WIDTH else (8, 3)


def _irregular_atom(line: Line) -> tuple[tuple[str, ...], list[float]]:
    """Labels and numbers of a line whose columns are shifted, or that has no columns."""
    text = line.text.rstrip()
    head, words = _by_decimal_points(text) or _by_spaces(text)
    loose = _LOOSE_LABELS.match(head[:64])
    if len(words) not in (3, 6) or not (loose or len(head) >= _START):
        raise line.error(
            "expected an atom (residue, name, number, x, y, z and perhaps a velocity, with "
            f"decimal points), found {quoted(text)}"
        )
    in_columns = not loose or (len(head) >= _START and "\t" not in head and " " not in head[4])
    names = tuple(head[k : k + 5].strip() for k in (0, 5, 10))
    return (
        names if in_columns or not loose else loose.groups(),
        [line.real(word, "a coordinate") for word in words],
    )


def _by_decimal_points(text: str) -> tuple[str, list[str]] | None:
    """Fields of equal width, which may touch, wherever they start."""
    points = [match.start() for match in re.finditer(r"\.", text) if match.start() >= _START]
    if len(points) not in (3, 6) or "\t" in text:
        return None
    width, start = points[1] - points[0], points[0] - 4
    if len(text) != start + width * len(points):
        return None
    words = [text[k : k + width].lstrip() for k in range(start, len(text), width)]
    return (text[:start], words) if all(map(NUMBER.fullmatch, words)) else None


def _by_spaces(text: str) -> tuple[str, list[str]]:
    words: list[str] = []
    while len(words) < 7 and len(parts := text.rsplit(None, 1)) == 2 and "." in parts[1]:
        text = parts[0]
        words.insert(0, parts[1])
    # Unless the atom number stands alone before them, it may have run into the first number.
    return text, words if text[-1:].isdigit() and _ends_with_atom_number(text) else []


def _ends_with_atom_number(head: str) -> bool:
    return head.split()[-1].isdigit() or len(head) == _START or head[-5:].isdigit()


def _is_box(text: str) -> bool:
    words = text.split()
    return len(words) in (3, 9) and all(map(NUMBER.fullmatch, words))


def _box(line: Line, count: int) -> Floats | None:
    words = line.text.split()
    if not _is_box(line.text):  # edges of 1000 nm fill their ten columns
        words = [line.text[k : k + 10].strip() for k in range(0, len(line.text.rstrip()), 10)]
        if not (_is_box(" ".join(words)) and all(word[-6:-5] == "." for word in words)):
            raise line.error(
                f"expected a box of 3 or 9 numbers after {count:,} atoms, found "
                f"{quoted(line.text)}. Is the number of atoms at the top right?"
            )
    box = np.zeros((3, 3))
    box[_BOX_ROWS[: len(words)], _BOX_COLUMNS[: len(words)]] = [float(word) for word in words]
    with located(line.path, line.number):
        return as_box(box) if box.any() else None


def format_gro(system: System, *, decimals: int = 3) -> str:
    """One frame. Frames joined end to end make a trajectory that VMD and GROMACS read."""
    decimals = whole_number("decimals", decimals, 1, 12)
    width = decimals + 5
    layout = "%5d%-5.5s%5.5s%5d" + f"%{width}.{decimals}f" * 3
    numbers = system.positions
    if system.velocities is not None:
        layout += f"%{width}.{decimals + 1}f" * 3
        numbers = np.hstack([numbers, system.velocities])
    atoms = zip(
        (system.residue_ids % 100_000).tolist(),
        system.residue_names.tolist(),
        system.atom_names.tolist(),
        (np.arange(1, system.n_atoms + 1) % 100_000).tolist(),
        *numbers.T.tolist(),
        strict=True,
    )
    rows = [layout % atom for atom in atoms]
    for index, row in enumerate(rows):
        if len(row) != _START + width * numbers.shape[1]:
            raise InputError(
                f"the position or velocity of {system.atom_label(index)} is too large for a .gro"
            )
    box = np.zeros((3, 3)) if system.box is None else system.box
    edges = box[_BOX_ROWS, _BOX_COLUMNS][: 9 if np.tril(box, -1).any() else 3]
    places = max(decimals, 5)
    last = "".join(f" {edge:{places + 4}.{places}f}" for edge in edges)
    return "\n".join([" ".join(system.name.split()), f"{system.n_atoms:5d}", *rows, last, ""])


def write_gro(path: PathLike, system: System, *, decimals: int = 3, append: bool = False) -> Path:
    """Save positions, box and any velocities. With `append`, add a frame to the file."""
    target, frame = as_path(path), format_gro(system, decimals=decimals)
    if not append:
        return write_atomically(target, frame.encode())
    try:
        with target.open("ab") as file:
            file.write(frame.encode())
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", target) from None
    return target
