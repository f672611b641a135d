"""Protein Data Bank files: the first model's atoms and the unit cell."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from oclnb.errors import InputError
from oclnb.formats.coordinates.structure import FIRST_FRAME, Columns, Structure, rising_residues
from oclnb.formats.text import NUMBER, Line, located, quoted
from oclnb.physics.arrays import MAX_ATOMS, Floats, whole_number
from oclnb.physics.box import as_box, box_from_cell

_START = 30
_CELL_COLUMNS = (6, 15, 24, 33, 40, 47, 54)
_SPACED = re.compile(r"\s" + r"\s+".join([r"([-+]?\d{1,6}\.\d{1,17})"] * 3) + r"(?!\S)")
_TOUCHING = re.compile(r"\s" + r"(-?\d{1,4}\.\d{3})\s*" * 2 + r"(-?\d{1,4}\.\d{3})(?!\d{1,2}\s)")


def parse_pdb(text: str, path: Path) -> Structure:
    lines = text.split("\n")
    title, box, notes, atoms, ended = "", None, [], [], False
    for k, line in enumerate(lines):
        record = line[:6] if line.startswith(("ATOM", "HETATM")) else line.lstrip()[:6].upper()
        if record.startswith(("ATOM", "HETATM")):
            if ended:
                notes.append(FIRST_FRAME)
                break
            atoms.append(k)
        elif record.strip() in ("END", "ENDMDL"):
            ended = bool(atoms)
        elif record == "CRYST1" and not (ended and box is not None):
            box = _cell(Line(line.lstrip(), path, k + 1))
        elif record.strip() == "TITLE" and not title:
            title = line.lstrip()[6:].strip()
    if not atoms:
        raise InputError("no ATOM or HETATM records were found", path)
    with located(path):
        whole_number("the number of atoms", len(atoms), 1, MAX_ATOMS)
    if box is None:
        notes.append("The file's cell is missing, zero or the 1 Å placeholder, so there is no box.")

    columns = Columns([lines[k] for k in atoms], _START + 25)
    positions, regular = columns.vectors(_START, 8, 3)
    names, places, residues = columns.words(12, 16), columns.words(16, 17), columns.words(17, 21)
    numbers = columns.words(21, 28)  # with the chain and the insertion code
    for k in np.flatnonzero(~regular).tolist():
        (names[k], residues[k], numbers[k]), positions[k] = _irregular_atom(
            Line(lines[atoms[k]], path, atoms[k] + 1)
        )
        places[k] = ""

    keep = np.ones(len(atoms), bool)
    seen: dict[tuple[str, str], str] = {}
    for k in np.flatnonzero(places != "").tolist():
        keep[k] = seen.setdefault((numbers[k], names[k]), places[k]) == places[k]
    if not keep.all():
        notes.append("Some atoms have alternate locations; the first of each was read.")
    ids = rising_residues(numbers[keep], residues[keep])
    return Structure(
        title, positions[keep] / 10, box, names[keep], residues[keep], ids, notes=tuple(notes)
    )


def _irregular_atom(line: Line) -> tuple[tuple[str, str, str], list[float]]:
    """Labels and position of a record whose columns are shifted, or that has no columns."""
    text = line.text[:200]
    matches = filter(None, (_SPACED.search(text), _TOUCHING.search(text)))
    found = min(matches, key=re.Match.start, default=None)
    # Where a coordinate is missing or damaged, the occupancy must not move up to take its place.
    decimals = [len(word.partition(".")[2]) for word in found.groups()] if found else []
    if not found or "." in text[12 : found.start()] or decimals[2] == 2 < decimals[0]:
        raise line.error(f"expected x, y and z in columns 31 to 54, found {quoted(line.text)}")
    words = re.sub(r"(?i)^\s*(ATOM|HETATM)\s*\S+", "", text[: found.start()]).split()
    if len(words) < 2:
        raise line.error(f"expected an atom name and a residue, found {quoted(line.text)}")
    return (words[0], words[1], " ".join(words[2:])), [float(word) for word in found.groups()]


def _cell(line: Line) -> Floats | None:
    words = line.text.split()[1:7]
    if len(words) < 6 or not all(map(NUMBER.fullmatch, words)):
        edges = _CELL_COLUMNS
        words = [line.text[edges[k] : edges[k + 1]].strip() for k in range(6)]
    cell = np.array([line.real(word, "each length and angle of CRYST1") for word in words])
    if not cell[:3].any() or (cell[:3] == 1).all():
        return None
    with located(line.path, line.number):
        return as_box(box_from_cell(cell[:3] / 10, cell[3:]))
