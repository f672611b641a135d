"""Trajectories that are one coordinate file after another: .gro, .g96, .pdb and .xyz."""

from __future__ import annotations

import re
from collections.abc import Callable, Generator

from oclnb.formats.coordinates.g96 import parse_g96
from oclnb.formats.coordinates.gro import parse_gro
from oclnb.formats.coordinates.pdb import is_atom, parse_pdb
from oclnb.formats.coordinates.structure import Structure
from oclnb.formats.coordinates.xyz import parse_xyz
from oclnb.formats.frames.frame import CutOff, FrameSource, StoredFrame
from oclnb.formats.frames.lines import FrameLines
from oclnb.formats.text import NUMBER, Line

_TIME = re.compile(rf"\bt *= *({NUMBER.pattern})")
_XYZ_TIME = re.compile(
    rf"""\btime\s*[=:]\s*["']?({NUMBER.pattern})(?: *([fpn]s)\b(?!\s*=))?""", re.I
)
_XYZ_STEP = re.compile(r"\btimestep: *([0-9]{1,18})", re.I)  # As LAMMPS writes it.
_PICOSECONDS = {"fs": 1e-3, "ps": 1.0, "ns": 1e3}
_COUNT = re.compile(r"\s*[0-9]{1,18}\s*")


def gro_frames(source: FrameSource) -> Generator[StoredFrame]:
    with FrameLines(source.path) as lines:
        while not lines.at_end():
            while not lines.peek().strip() and not _COUNT.fullmatch(lines.peek(1)):
                lines.take(1)
            _check_count(source, lines, 1)
            frame = _parsed(source, parse_gro, lines.number, lines.take_frame(source.n_atoms + 3))
            yield StoredFrame(_time_in(frame.title), frame.positions, frame.box, lines.share)


def xyz_frames(source: FrameSource) -> Generator[StoredFrame]:
    with FrameLines(source.path) as lines:
        while not lines.at_end():
            while not lines.peek().strip():
                lines.take(1)
            _check_count(source, lines, 0)
            comment = lines.peek(1)
            frame = _parsed(source, parse_xyz, lines.number, lines.take_frame(source.n_atoms + 2))
            yield StoredFrame(_xyz_time(source, comment), frame.positions, frame.box, lines.share)


def _xyz_time(source: FrameSource, comment: str) -> float | None:
    if found := _XYZ_TIME.search(comment):
        if not found[2]:
            source.note("The file's times have no unit. They were taken as fs, as is usual in XYZ.")
        return float(f"{float(found[1]) * _PICOSECONDS[(found[2] or 'fs').lower()]:.15g}")
    if found := _XYZ_STEP.search(comment):
        return source.time_of_step(int(found[1]))
    return _time_in(comment)


def g96_frames(source: FrameSource) -> Generator[StoredFrame]:
    with FrameLines(source.path) as lines:
        had_box = False
        while not lines.at_end():
            first, (texts, blocks) = lines.number, _g96_blocks(lines)
            if lines.at_end() and had_box and "BOX" not in blocks:
                raise CutOff
            had_box = "BOX" in blocks
            if "POSITION" not in blocks:
                source.note("Frames with only velocities or forces were left out.")
                continue
            frame = _parsed(source, parse_g96, first, texts)
            time = _time_in(frame.title)
            for text in blocks.get("TIMESTEP", [])[:1]:
                line = Line(text, source.path, first + texts.index(text))
                time = line.real(line.fields(2, "a step and a time")[1], "the time")
            yield StoredFrame(time, frame.positions, frame.box, lines.share)


def _g96_blocks(lines: FrameLines) -> tuple[list[str], dict[str, list[str]]]:
    """The lines of the next frame, and those within each of its blocks."""
    texts, blocks = list[str](), dict[str, list[str]]()
    while not lines.at_end():
        name = lines.peek().strip().upper().removesuffix("RED")
        has_vectors = "POSITION" in blocks or "VELOCITY" in blocks
        if name in blocks or (name in ("TITLE", "TIMESTEP") and has_vectors):
            break
        if not name or name.startswith("#"):
            texts += lines.take(1)
            continue
        block = lines.take_through(lambda text: text.strip().upper() == "END")
        texts += block
        blocks[name] = [text for text in block[1:-1] if text.strip()[:1] not in ("", "#")]
    return texts, blocks


def pdb_frames(source: FrameSource) -> Generator[StoredFrame]:
    """A CRYST1 holds until the next one, since many programs write only the first."""
    with FrameLines(source.path) as lines:
        box = None
        while not lines.at_end():
            first, texts = lines.number, _pdb_model(source, lines)
            if not texts:
                return
            frame = _parsed(source, parse_pdb, first, texts)
            if any(_record(text) == "CRYST1" for text in texts if not text.startswith("ATOM")):
                box = frame.box
            yield StoredFrame(_time_in(frame.title), frame.positions, box, lines.share)


def _pdb_model(source: FrameSource, lines: FrameLines) -> list[str]:
    """The lines of the next frame, which ends in ENDMDL or END, or where another one starts."""
    is_first, count, first_atom = lines.number == 1, 0, ""
    texts, since_atom = list[str](), list[str]()
    for text in lines:
        if not is_atom(text):
            since_atom.append(text)
            continue
        if since_atom:
            records = set(map(_record, since_atom))
            is_full = count >= source.n_atoms or text[:27] == first_atom
            ends = {"ENDMDL", "MODEL", *(("END", "CRYST1", "TITLE") if is_full else ())}
            if count and records & ends:
                lines.put_back([text])
                break
            texts, since_atom = texts + since_atom, []
        texts.append(text)
        count, first_atom = count + 1, first_atom or text[:27]
    else:
        records = set(map(_record, since_atom))
        if not count and not records & {"MODEL", "CRYST1", "TITLE"}:
            return []
        if not count or not records & {"END", "ENDMDL"}:
            in_mid_line = lines.ends_abruptly and not since_atom and len(texts[-1]) < 54
            if in_mid_line or (count < source.n_atoms and not is_first):
                raise CutOff
    closing = (n + 1 for n, text in enumerate(since_atom) if _record(text) in ("END", "ENDMDL"))
    end = next(closing, len(since_atom) if is_first and lines.at_end() else 0)
    lines.put_back(since_atom[end:])
    return texts + since_atom[:end]


def _record(text: str) -> str:
    return text.lstrip()[:6].upper().strip()


def _check_count(source: FrameSource, lines: FrameLines, ahead: int) -> None:
    """Before the frame is taken, since with other atoms it has another length."""
    if _COUNT.fullmatch(lines.peek(ahead)) and (lines.peek(ahead + 1) or lines.peek(ahead + 2)):
        source.check_atoms(int(lines.peek(ahead)))


def _parsed(
    source: FrameSource, parse: Callable[..., Structure], first: int, texts: list[str]
) -> Structure:
    frame = parse(iter(texts), source.path, source.n_atoms, first)
    for note in frame.notes:
        if note.startswith(str(source.path)):  # It is about a line, and not about the whole file.
            source.note(note)
    return frame


def _time_in(title: str) -> float | None:
    """As trjconv writes it: "Protein t= 50.00000 step= 25000"."""
    return next((float(time) for time in reversed(_TIME.findall(title))), None)
