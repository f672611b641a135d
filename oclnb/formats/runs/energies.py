"""The energies that GROMACS itself wrote, from an md.log or an .edr."""

from __future__ import annotations

import itertools
import math
import re
from array import array
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from oclnb import display
from oclnb.errors import InputError
from oclnb.formats.frames.frame import shortest_decimal
from oclnb.formats.runs.edr import read_edr
from oclnb.formats.text import NUMBER, Line, PathLike, as_path, extension, read_lines
from oclnb.physics.arrays import Floats

MAX_LOG_BYTES = 2_000_000_000
# A name in md.log is padded to 15 characters. GROMACS 2021 has longer ones, which push the rest on.
_LONG_NAMES = (
    *("Periodic Improper Dih.", "Flat-bottom posres", "Restricted Angles", "Dih. Rest. Viol."),
    "dVtemperature/dl",
)
_NAME = re.compile("|".join([*map(re.escape, _LONG_NAMES), ".{1,15}"]))
_ENERGY = re.compile(r"-?(\d\.\d+e[-+]\d{2,3}|nan|inf)")


@dataclass(frozen=True, eq=False, repr=False)
class EnergyFile:
    """What `read_energies` gives.

    Attributes:
        name: of the file.
        time: (F,), in ps. For a minimisation it counts steps.
        terms: (F,) for each of GROMACS's names. Energies are in kJ/mol; an md.log has six digits.
    """

    name: str
    time: Floats
    terms: Mapping[str, Floats]

    def first(self) -> dict[str, float]:
        """The terms of the first frame, which belong to the structure that the run started from."""
        return self._frame(0)

    def at(self, time: float) -> dict[str, float]:
        """The terms of the frame at `time`, in ps. Without one, the error names the nearest."""
        nearest = int(np.abs(self.time - time).argmin())
        stored = float(self.time[nearest])
        # A log has five decimals. A rerun has its trajectory's times, which are float32.
        meant = (
            shortest_decimal(stored) if abs(float(np.float32(stored)) - stored) < 1e-5 else stored
        )
        if not min(abs(stored - time), abs(meant - time)) < 1e-5:
            raise InputError(
                f"has no frame at {time:.12g} ps; the nearest is at {meant:.12g} ps", self.name
            )
        return self._frame(nearest)

    def _frame(self, index: int) -> dict[str, float]:
        found = {name: float(values[index]) for name, values in self.terms.items()}
        return {name: value for name, value in found.items() if not math.isnan(value)}

    def __repr__(self) -> str:
        return f"<EnergyFile: {self.name}, {display.format_count(len(self.time), 'frame')}>"


def read_energies(path: PathLike) -> EnergyFile:
    """Read GROMACS's own energies. A last frame that is cut off is left out.

    Of a damaged .edr the frames before the damage are given, with a warning.

    Args:
        path: an .edr, or the log of an mdrun.

    Raises:
        InputError: the file cannot be read, or holds no energies.

    Example:
        oclnb.formats.read_energies("md.log").first()["Coulomb-14"]
    """
    file = as_path(path)
    time, terms = read_edr(file) if extension(file) == ".edr" else _read_log(file)
    if not len(time):
        raise InputError("holds no energies. Expected the md.log or the .edr of an mdrun", file)
    return EnergyFile(file.name, time, terms)


def _read_log(path: Path) -> tuple[Floats, dict[str, Floats]]:
    times = array("d")
    columns: dict[str, array[float]] = {}
    rows = (Line(text, path, n) for n, text in enumerate(read_lines(path, MAX_LOG_BYTES), 1))
    time = None  # Of the step whose table comes next. The table of averages follows no step.
    for line in rows:
        words = line.text.split()
        if words[:2] == ["Step", "Time"]:
            values = next(rows, line).text.split()
            time = float(values[1]) if values[1:] and NUMBER.fullmatch(values[1]) else None
        elif "A V E R A G E S" in line.text:
            time = None
        elif words == ["Energies", "(kJ/mol)"] and time is not None and (table := _table(rows)):
            for name in table.keys() - columns.keys():  # An appended run may have other terms.
                columns[name] = array("d", [math.nan] * len(times))
            for name in (*table, *(columns.keys() - table.keys())):
                columns[name] = columns.pop(name)  # This keeps the order of the table.
                columns[name].append(table.get(name, math.nan))
            times.append(time)
            time = None
    return np.array(times), {name: np.array(values) for name, values in columns.items()}


def _table(rows: Iterator[Line]) -> dict[str, float]:
    """Lines of names and of numbers in turn. It is empty if the file ends before their sum."""
    table: dict[str, float] = {}
    for heading in itertools.takewhile(lambda line: line.text.strip(), rows):
        names = [name.strip() for name in _NAME.findall(heading.text.rstrip())]
        numbers = next(rows, heading)
        words = numbers.text.split()
        if len(words) == len(names) and all(map(_ENERGY.fullmatch, words)):
            table.update(zip(names, map(float, words), strict=True))
        elif next(rows, None) is not None:
            raise numbers.error(f"expected {len(names)} energies, under {', '.join(names)}")
    return table if "Potential" in table else {}
