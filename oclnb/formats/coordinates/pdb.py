"""Protein Data Bank files: the first model's atoms and the unit cell."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from oclnb.errors import InputError
from oclnb.formats.coordinates.structure import (
    FIRST_FRAME,
    Columns,
    Rows,
    Structure,
    batches,
)
from oclnb.formats.residues import numbers_in_file, residue_starts
from oclnb.formats.scanning import Notes
from oclnb.formats.text import NUMBER, Line, located, quoted
from oclnb.physics.arrays import Floats, Labels
from oclnb.physics.box import as_box, box_from_cell

_START = 30
_LABELS = slice(12, 27)  # the atom's name, residue and chain
_CELL_COLUMNS = (6, 15, 24, 33, 40, 47, 54)
_SPACED = re.compile(r"\s" + r"\s+".join([r"([-+]?\d{1,6}\.\d{1,17})"] * 3) + r"(?!\S)")
_TOUCHING = re.compile(r"\s" + r"(-?\d{1,4}\.\d{3})\s*" * 2 + r"(-?\d{1,4}\.\d{3})(?!\d{1,2}\s)")
_ATOM = re.compile(r"\s*(ATOM(?![a-z])|HETATM)", re.IGNORECASE)


def parse_pdb(
    lines: Iterator[str], path: Path, n_atoms: int | None = None, first_line: int = 1
) -> Structure:
    """grompp reads on past END and takes every alternate location for an atom of its own.

    So does this, as far as `n_atoms`, the number of atoms in the topology, calls for it.
    """
    model = _FirstModel(path, n_atoms)
    parts = [
        _atoms(*batch, path)
        for batch in batches(model.atom_rows(enumerate(lines, first_line)), path)
    ]
    if not parts:
        raise InputError("no ATOM or HETATM records were found", path)
    joined = map(np.concatenate, zip(*parts, strict=True))
    positions, names, places, residues, chains, numbers = joined
    remarks = [FIRST_FRAME] if model.has_more else []
    if model.box is None:
        remarks.append(
            "The file's cell is missing, zero or the 1 Å placeholder, so there is no box."
        )

    keep = np.ones(len(positions), bool)
    seen: dict[tuple[str, str, str], str] = {}
    for k in np.flatnonzero(places != "").tolist():
        keep[k] = seen.setdefault((chains[k], numbers[k], names[k]), places[k]) == places[k]
    if not keep.all() and len(keep) == n_atoms:
        remarks.append("As in grompp, each alternate location counts as an atom of its own.")
        keep[:] = True
    elif not keep.all():
        remarks.append("Some atoms have alternate locations; the first of each was read.")
    starts = residue_starts(chains[keep], numbers[keep], residues[keep])
    return Structure(
        model.title,
        positions[keep] / 10,
        model.box,
        atom_names=names[keep],
        residue_names=residues[keep],
        residue_ids=numbers_in_file(numbers[keep], starts, largest=9999),
        notes=(*remarks, *model.notes),
    )


def is_atom(text: str) -> bool:
    return text.startswith("ATOM  ") or bool(_ATOM.match(text))


class _FirstModel:
    """Picks out the atoms of the first model, and keeps the title and box that it passes."""

    def __init__(self, path: Path, n_atoms: int | None) -> None:
        self.title, self.has_more, self.notes = "", False, Notes()
        self.box: Floats | None = None
        self._path, self._n_atoms = path, n_atoms

    def atom_rows(self, rows: Rows) -> Rows:
        count, first = 0, ""
        end: Line | None = None  # an END or ENDMDL since the last atom
        cell: Line | None = None  # a CRYST1 since the last atom, which may be the next frame's
        for number, text in rows:
            if is_atom(text):
                if end and self._starts_frame(end, count, text[_LABELS] == first):
                    self.has_more = True
                    break
                if end:
                    self.notes.add(end, "grompp reads on past END, so the atoms below count too.")
                if cell:
                    self._take_cell(cell)
                count, first, end, cell = count + 1, first or text[_LABELS], None, None
                yield number, text
                continue
            record = text.lstrip()[:6].upper().strip()
            if record == "ENDMDL" and count and cell and not end:
                self._take_cell(cell)
                cell = None
            if record in ("END", "ENDMDL") and count and not (end and end.text == "ENDMDL"):
                end = Line(record, self._path, number)
            elif record == "CRYST1":
                cell = Line(text.lstrip(), self._path, number)
            elif record == "TITLE" and not count:  # A long title goes on in numbered lines.
                goes_on = bool(self.title) and text.lstrip()[6:10].strip().isdecimal()
                more = text.lstrip()[10 if goes_on else 6 :].strip()
                self.title = f"{self.title} {more}" if goes_on else self.title or more
        belongs_to_next = self.has_more or (end and end.text == "ENDMDL")
        if cell and (self.box is None or not belongs_to_next):
            self._take_cell(cell)

    def _starts_frame(self, end: Line, count: int, repeats_first_atom: bool) -> bool:
        """Some programs put END between frames, and others between the molecules of one."""
        if end.text == "ENDMDL":
            return True
        return repeats_first_atom if self._n_atoms is None else count >= self._n_atoms

    def _take_cell(self, line: Line) -> None:
        earlier, self.box = self.box, _cell(line)
        if earlier is not None and (self.box is None or (earlier != self.box).any()):
            self.notes.add(line, "As in grompp, this CRYST1 replaces the one before it.")


def _atoms(
    numbers: Sequence[int], texts: Sequence[str], path: Path
) -> tuple[Floats, Labels, Labels, Labels, Labels, Labels]:
    """Positions in Å, names, alternate locations, residue names, chains and residue numbers."""
    columns = Columns(texts, _START + 25)
    positions, regular = columns.vectors(_START, 8, 3)
    names, places, residues = columns.words(12, 16), columns.words(16, 17), columns.words(17, 21)
    chains, ids = columns.words(21, 22), columns.words(22, 28)  # with the insertion code
    for k in np.flatnonzero(~regular).tolist():
        line = Line(texts[k], path, numbers[k])
        words = [line.text[start : start + 8].strip() for start in range(_START, _START + 24, 8)]
        if all(map(NUMBER.fullmatch, words)) and not re.search(r"\d\.\d", line.text[: _START + 1]):
            positions[k] = [line.real(word, "a coordinate") for word in words]
        else:
            (names[k], residues[k], chains[k], ids[k]), positions[k] = _irregular_atom(line)
            places[k] = ""
    return positions, names, places, residues, chains, ids


def _irregular_atom(line: Line) -> tuple[tuple[str, ...], list[float]]:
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
    chain, number = ("", "", *words[2:])[-2:]
    return (*words[:2], chain, number), [float(word) for word in found.groups()]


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
