"""The nonbonded rows of md.log: oclnb's beside those that GROMACS wrote."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from oclnb import display
from oclnb.errors import InputError
from oclnb.formats import EnergyFile, read_energies
from oclnb.formats.text import PathLike
from oclnb.physics import Settings, System
from oclnb.quantities import Quantified, Quantities, energies

# In the order of md.log.
ROWS = (
    *("LJ-14", "Coulomb-14", "LJ (SR)", "Buck.ham (SR)", "Disper. corr.", "Coulomb (SR)"),
    *("Coul. recip.", "LJ recip."),
)
# GROMACS's mixed precision is off by up to 2e-5, and its log has six digits.
_CLOSE = 1e-4
_WHY_APART = (
    "Check that the run used these very files. Unless continuation = yes, mdrun also applies "
    "constraints before its first step; later it may tune rcoulomb and PME's grid, which moves "
    "energy between the two Coulomb rows."
)
# GROMACS integrates the tail from the next point of a table, whose spacing in nm is this in mixed
# precision, and a quarter of it in double precision.
_TABLE_SPACING = 0.002


@dataclass(frozen=True, repr=False)
class EnergyRows(Quantified):
    """Energies in kJ/mol under md.log's names, and perhaps GROMACS's own. See `energy_rows`.

    Attributes:
        ours: in the order of md.log.
        theirs: the nonbonded rows of GROMACS's file. It is empty if there is no file.
        source: the name of that file, and the time of the frame.
        known: for each row in which GROMACS is known to be off for this input, the reason.
    """

    ours: Mapping[str, float]
    theirs: Mapping[str, float]
    source: str = ""
    known: Mapping[str, str] = field(default_factory=dict)

    @property
    def differences(self) -> dict[str, float]:
        """For each row that both have, the difference over the larger of the two."""
        return {
            name: abs(value - self.theirs[name]) / (max(abs(value), abs(self.theirs[name])) or 1)
            for name, value in self.ours.items()
            if name in self.theirs
        }

    @property
    def remark(self) -> str:
        """Words on the rows that are more than 1e-4 apart or that one side lacks, if any."""
        if not self.source:
            return ""
        apart = [name for name, gap in self.differences.items() if not gap <= _CLOSE]
        explained = [
            f'"{name}" differs: {self.known[name]}' for name in apart if name in self.known
        ]
        apart = [name for name in apart if name not in self.known]
        apart += [name for name, value in self.ours.items() if value and name not in self.theirs]
        lacking = [name for name, value in self.theirs.items() if value and name not in self.ours]
        sentences = [
            *explained,
            f"Only {self.source} has {_quoted(lacking)}." if lacking else "",
            f"These differ from {self.source}: {_quoted(apart)}. {_WHY_APART}" if apart else "",
        ]
        return " ".join(filter(None, sentences))

    def _table(self) -> tuple[Sequence[str], list[Sequence[str]]]:
        if not self.source:
            return ("Term", "kJ/mol"), [(name, _number(value)) for name, value in self.ours.items()]
        gaps = {name: f"{gap:.1e}" for name, gap in self.differences.items()}
        rows: list[Sequence[str]] = [
            (name, _number(self.ours.get(name)), _number(self.theirs.get(name)), gaps.get(name, ""))
            for name in _in_order({**self.ours, **self.theirs})
        ]
        return ("Term", "oclnb (kJ/mol)", self.source, "Relative difference"), rows

    def __str__(self) -> str:
        table = display.text_table(*self._table(), numeric=[1, 2, 3])
        return "\n".join(filter(None, [table, self.remark]))

    def _quantities(self) -> Quantities:
        return energies(self.ours)

    def __repr__(self) -> str:
        return f"<EnergyRows: {', '.join(self.ours)}>"

    def _repr_html_(self) -> str:
        table = display.html_table(*self._table(), numeric=[1, 2, 3])
        return display.join(table, display.note(self.remark, "warning") if self.remark else "")


def energy_rows(
    terms: Mapping[str, float],
    against: EnergyFile | PathLike | None = None,
    *,
    time: float | None = None,
    system: System | None = None,
    settings: Settings | None = None,
) -> EnergyRows:
    """Put energies in the order of md.log, beside those of a run of GROMACS.

    Args:
        terms: in kJ/mol, such as `Result.terms`.
        against: an md.log or an .edr.
        time: of its frame, in ps; by default the first, which belongs to the run's own structure.
        system, settings: what was computed. With them, the remark tells where GROMACS is off.

    Example:
        nonbonded = oclnb.Nonbonded(rt, system, settings)
        oclnb.nonbonded.energy_rows(nonbonded.compute().terms, "md.log")
    """
    if against is None:
        if time is not None:
            raise InputError("a time chooses a frame of an md.log or .edr, and none was given")
        return EnergyRows(_in_order(terms), {})
    if time is not None and not math.isfinite(time):
        raise InputError(f"the time must be a finite number, not {time}")
    file = against if isinstance(against, EnergyFile) else read_energies(against)
    frame = file.first() if time is None else file.at(time)
    theirs = {name: value for name, value in frame.items() if name in (*ROWS, *terms)}
    source = f"{file.name} at {file.time[0] if time is None else time:g} ps"
    rows = EnergyRows(_in_order(terms), _in_order(theirs), source)
    if system is None or settings is None:
        return rows
    return replace(rows, known=_known_faults(rows.differences, system, settings))


def _known_faults(gaps: Mapping[str, float], system: System, settings: Settings) -> dict[str, str]:
    """The rows in which GROMACS departs from its own formulas, by as much as `gaps` show."""
    known = {}
    switched = settings.vdw_modifier.endswith("switch")
    radii = (settings.rvdw_switch, settings.rvdw) if switched else (settings.rvdw,)
    rounded = [r for r in radii if abs(math.remainder(r, _TABLE_SPACING)) > 1e-9]
    # The correction goes as r⁻³, so a radius that moves changes it by three times as much.
    if rounded and gaps.get("Disper. corr.", 0.0) <= 3 * _TABLE_SPACING / min(rounded):
        known["Disper. corr."] = (
            f"GROMACS rounds {min(rounded):g} nm to a point of its table, which has one every "
            f"{_TABLE_SPACING:g} nm in mixed precision. oclnb's is the value at the exact radius."
        )
    direct = settings.coulombtype == "ewald" and settings.ewald_method == "ewald"
    if direct and system.box is not None and np.tril(system.box, -1).any():
        known["Coul. recip."] = (
            "with coulombtype = Ewald, GROMACS sums the waves of a rectangular box, and this one "
            "is triclinic. oclnb's value is right, and GROMACS comes close to it with PME."
        )
    return known


def _in_order(terms: Mapping[str, float]) -> dict[str, float]:
    return {name: terms[name] for name in (*ROWS, *terms) if name in terms}


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}"
