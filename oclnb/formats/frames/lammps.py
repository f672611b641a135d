"""LAMMPS's dumps in text: for each frame, some items, of which the last lists the atoms."""

from __future__ import annotations

from collections.abc import Generator

import numpy as np

from oclnb.formats.frames.frame import NM_PER_ANGSTROM, CutOff, FrameSource, StoredFrame
from oclnb.formats.frames.lines import FrameLines
from oclnb.formats.text import Line, quoted
from oclnb.physics.arrays import Floats

# For each style of `units`, its length in nm and its time in ps.
_UNITS = {"real": (NM_PER_ANGSTROM, 1e-3), "metal": (NM_PER_ANGSTROM, 1.0), "nano": (1.0, 1e3)}
_ENDINGS = ("", "u", "s", "su")  # Of x, y and z: wrapped or unwrapped, and as they are or scaled.


def lammps_frames(source: FrameSource) -> Generator[StoredFrame]:
    units = None
    with FrameLines(source.path) as lines:
        while not lines.at_end():
            items, header = _items(source, lines)
            for line in items.get("UNITS", [])[1:]:
                if (units := _UNITS.get(line.text.strip())) is None:
                    raise line.refusal(f"only the units {', '.join(_UNITS)} are read")
            count, step = (_whole_number(items, name, header) for name in ("NUMBER", "TIMESTEP"))
            source.check_atoms(count)
            origin, box, is_periodic = _box(items, header)
            positions = _positions(header, lines.take_frame(count), origin, box)
            if units is None:
                source.note("The dump names no units, so its lengths were taken as Å.")
            nm, ps = units or _UNITS["real"]
            if units and (stated := items.get("TIME", [])[1:]):
                time = float(f"{ps * stated[0].real(stated[0].text.strip(), 'the time'):.15g}")
            else:
                time = source.time_of_step(step)
            yield StoredFrame(time, nm * positions, nm * box if is_periodic else None, lines.share)


def _items(source: FrameSource, lines: FrameLines) -> tuple[dict[str, list[Line]], Line]:
    """The lines of each item before the atoms, by its first word, and the atoms' header."""
    items: dict[str, list[Line]] = {}
    item: list[Line] = []
    for text in lines:
        line, words = Line(text, source.path, lines.number - 1), text.split()
        if words[:2] == ["ITEM:", "ATOMS"] and not lines.at_end():
            return items, line
        if words[:1] == ["ITEM:"] and words[1:]:
            item = items[words[1]] = [line]
        elif words and 0 < len(item) <= 3:
            item.append(line)
        elif words and not lines.at_end():
            raise line.error(f"expected a line such as ITEM: TIMESTEP, found {quoted(text)}")
    raise CutOff


def _whole_number(items: dict[str, list[Line]], name: str, header: Line) -> int:
    if len(item := items.get(name, [])) != 2:
        raise header.error("ITEM: TIMESTEP and ITEM: NUMBER OF ATOMS must come before the atoms")
    return item[1].integer(item[1].text.strip(), item[0].text.strip())


def _box(items: dict[str, list[Line]], header: Line) -> tuple[Floats, Floats, bool]:
    """Its corner, its vectors, and whether it is periodic."""
    if len(item := items.get("BOX", [])) != 4:
        raise header.error("ITEM: BOX BOUNDS and its three lines must come before the atoms")
    words = item[0].text.split()[3:]
    periodic = {word == "pp" for word in words if len(word) == 2 and word[0] in "pfsm"}
    if "abc" in words or len(periodic) > 1:
        raise item[0].refusal(
            "a general triclinic box, or one that is partly periodic, is not read"
        )
    size = 3 if "xy" in words else 2
    rows = [[row.real(w, "a bound") for w in row.fields(size, "bounds")[:size]] for row in item[1:]]
    low, high, (xy, xz, yz) = np.pad(rows, ((0, 0), (0, 3 - size))).T
    # The bounds of a tilted box are those of the brick around it.
    low -= [min(0, xy, xz, xy + xz), min(0, yz), 0]
    high -= [max(0, xy, xz, xy + xz), max(0, yz), 0]
    return (
        low,
        np.diag(high - low) + np.array([[0, 0, 0], [xy, 0, 0], [xz, yz, 0]]),
        periodic != {False},
    )


def _positions(header: Line, texts: list[str], origin: Floats, box: Floats) -> Floats:
    """From the box's corner, and in the order of the atoms' ids, which a dump does not keep."""
    names = header.text.split()[2:]
    ending = next((end for end in _ENDINGS if {axis + end for axis in "xyz"} <= set(names)), None)
    if ending is None or "id" not in names:
        raise header.error("the atoms need the columns id, and x y z or xu, xs or xsu and so on")
    columns = [names.index(name) for name in ("id", *(axis + ending for axis in "xyz"))]
    try:
        table = np.loadtxt(texts, usecols=columns, comments=None, ndmin=2)
    except ValueError as error:
        raise header.error(f"the atoms below cannot be read: {error}") from None
    ids, order = np.unique(table[:, 0], return_index=True)
    if len(ids) < len(texts):
        raise header.error("two of the atoms below have the same id")
    return table[order, 1:] @ box if "s" in ending else table[order, 1:] - origin
