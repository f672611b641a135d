"""GROMACS's .gro coordinate files."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from oclnb.errors import InputError
from oclnb.formats.coordinates.structure import (
    FIRST_FRAME,
    Columns,
    Rows,
    Structure,
    atom_count,
    batches,
)
from oclnb.formats.residues import numbers_in_file, residue_starts
from oclnb.formats.scanning import Notes, scan
from oclnb.formats.text import NUMBER, Line, PathLike, as_path, located, quoted
from oclnb.physics.arrays import Flags, Floats, Labels, whole_number
from oclnb.physics.box import as_box
from oclnb.physics.system import System
from oclnb.storage import FileKind, append_atomically, write_atomically

_GRO_FILE = FileKind("a .gro file", rb"[^\n]*\n *\d+\s*\n[ \d]{4}\d")
_START = 20  # residue number, residue name, atom name and atom number take five columns each
_MAX_WIDTH = 24
# Where each number of the last line goes: the diagonal comes first.
_BOX_ROWS, _BOX_COLUMNS = [0, 1, 2, 0, 0, 1, 1, 2, 2], [0, 1, 2, 1, 2, 0, 2, 0, 1]
_LOOSE_LABELS = re.compile(r"\s*(-?\d+)\s*(\S+)\s+(\S+)")
_ONE_NUMBER = re.compile(rf"\s*({NUMBER.pattern})([A-Za-z][\w+-]*)?\s*")


def parse_gro(
    lines: Iterator[str], path: Path, n_atoms: int | None = None, first_line: int = 1
) -> Structure:
    notes, remarks = Notes(), []
    numbered = enumerate(lines, first_line)
    title, count_line = _header(numbered, path)
    count = atom_count(count_line, notes)
    rows = ((k, text) for k, text in numbered if text and not text.isspace())

    parts, layout = [], None
    for numbers, texts in batches(_atom_rows(rows, count, count_line), path):
        layout = layout or _layout(texts[0])
        parts.append(_atoms(numbers, texts, layout, path, notes))
    joined = map(np.concatenate, zip(*parts, strict=True))
    positions, velocities, moving, residue_numbers, residue_names, atom_names = joined

    box = None
    for number, text in islice(rows, 1):
        if not _is_box(text):
            raise InputError(
                f"expected a box of 3 or 9 numbers after {count:,} atoms, found "
                f"{quoted(text)}. Is the number of atoms at the top right?",
                path,
                number,
            )
        box = box_from_line(Line(text, path, number), notes)
    if box is None:
        remarks.append("The file's box is missing or zero, so there is no box.")
    if len(list(islice(rows, 3))) == 3:
        remarks.append(FIRST_FRAME)
    if moving.any() and not moving.all():
        remarks.append("Only some atoms have velocities; the others are at rest.")
    starts = residue_starts(residue_numbers, residue_names)
    return Structure(
        title,
        positions,
        box,
        atom_names=atom_names,
        residue_names=residue_names,
        residue_ids=numbers_in_file(residue_numbers, starts, largest=99_999),
        velocities=velocities if moving.any() else None,
        notes=(*remarks, *notes),
    )


def _header(rows: Rows, path: Path) -> tuple[str, Line]:
    """The title, which may be empty, and the line with the number of atoms."""
    title = next(rows, (1, ""))[1].strip()
    for number, text in rows:
        is_count = re.fullmatch(r"\s*\d+(\.0*| +atoms)?\s*(;.*)?", text)
        if is_count or (title and text.strip()):
            return title, Line(text, path, number)
        title = text.strip()
    raise InputError("a .gro file needs a title, the number of atoms, and the atoms", path)


def _atom_rows(rows: Rows, count: int, count_line: Line) -> Rows:
    """The next `count` rows. Raises if the file ends, or its box comes, before the last of them."""
    found, last = 0, None
    for row in islice(rows, count):
        if last:
            yield last
        found, last = found + 1, row
    if last is not None and _is_box(last[1]) and len(last[1].split()) in (3, 9):
        found -= 1
    if found < count or last is None:
        raise count_line.error(f"{count:,} atoms are announced, but only {found:,} follow")
    yield last


def _atoms(
    numbers: Sequence[int], texts: Sequence[str], layout: tuple[int, int], path: Path, notes: Notes
) -> tuple[Floats, Floats, Flags, Labels, Labels, Labels]:
    """Positions, velocities, which atoms have one, residue numbers, residue names, atom names."""
    width, decimals = layout
    columns = Columns(texts, _START + 6 * width + 1)
    positions, regular = columns.vectors(_START, width, decimals)
    velocities, moving = columns.vectors(_START + 3 * width, width, decimals + 1)
    regular &= moving | ~(columns.characters[:, _START + 3 * width :] > ord(" ")).any(axis=1)
    ids, residues, names = (columns.words(start, start + 5) for start in (0, 5, 10))
    for k in np.flatnonzero(~regular).tolist():
        line = Line(texts[k], path, numbers[k])
        if (values := _in_columns(line, width, notes)) is None:
            (ids[k], residues[k], names[k]), values = _irregular_atom(line)
        positions[k], moving[k] = values[:3], len(values) == 6
        velocities[k] = values[3:] or 0
    return positions, np.where(moving[:, None], velocities, 0.0), moving, ids, residues, names


def _in_columns(line: Line, width: int, notes: Notes) -> list[float] | None:
    """What grompp reads: one number anywhere in each field, and 0 for a damaged velocity."""
    fields = [line.text[_START + k * width :][:width] for k in range(6)]
    position = [found for field in fields[:3] if (found := _ONE_NUMBER.fullmatch(field))]
    if len(position) < 3 or re.search(r"\d\.\d", line.text[: _START + 1]):
        return None
    if any(found[2] for found in position):
        notes.add(line, "grompp ignores a coordinate from its first letter on.")
    velocity = [NUMBER.match(field.strip()) for field in fields[3:]]
    if not all(velocity) and (rest := "".join(fields[3:])).strip():
        notes.add(line, f"{quoted(rest)} is no velocity. As in grompp, what is unreadable is 0.")
    words = [found[1] for found in position]
    words += [found[0] if found else "0" for found in velocity] if any(velocity) else []
    return [line.real(word, "a coordinate") for word in words]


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
    return bool(re.match(rf"(\s*(?>{NUMBER.pattern})){{3}}", text))


def box_from_line(line: Line, notes: Notes) -> Floats | None:
    """Three edges or all nine components. As in grompp, whatever else follows is ignored."""
    if re.fullmatch(r"([ \d-]{4}\.\d{5})+\s*", line.text):  # edges of 1000 nm fill their columns
        line = line._replace(text=" ".join(re.findall(".{10}", line.text)))
    layout = "r" * 9 if len(scan(line, "r" * 9)) == 9 else "rrr"
    numbers = scan(line, layout, notes)
    if len(numbers) < 3:
        raise line.error(f"expected a box of 3 or 9 numbers, found {quoted(line.text)}")
    box = np.zeros((3, 3))
    box[_BOX_ROWS[: len(numbers)], _BOX_COLUMNS[: len(numbers)]] = numbers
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
        np.fmod(system.residue_ids, 100_000).tolist(),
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
    """Save a system's positions, box and any velocities as a .gro file.

    If writing fails, the file stays as it was. So does an existing file that is no .gro.

    Args:
        path: the file to write.
        system: what to save. Positions are written in nm and velocities in nm/ps.
        decimals: digits after the point of each position, from 1 to 12. Velocities get one more.
        append: add a frame to the end of the file instead of replacing it.

    Returns:
        The path of the file.

    Raises:
        InputError: the file cannot be written, or a number does not fit its columns.

    Example:
        write_gro("water.gro", oclnb.water(216), decimals=5)
    """
    _GRO_FILE.check(as_path(path))
    write = append_atomically if append else write_atomically
    return write(as_path(path), format_gro(system, decimals=decimals).encode())
