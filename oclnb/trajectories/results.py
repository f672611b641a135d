"""What a rerun gives: energies over time, and their means residue by residue."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from oclnb import display
from oclnb.errors import InputError
from oclnb.physics.arrays import Floats, suggestion, whole_number
from oclnb.physics.terms.groups import REST, Cells, GroupEnergies, PairEnergy, pair_labels
from oclnb.quantities import Quantified, Quantities, Quantity, energies, summary
from oclnb.storage import FileKind, csv_text

_MOST_ROWS_SHOWN = 60

SERIES_TABLE = FileKind("a table of energies over time", rb"Time \(ps\),")
RESIDUE_TABLE = FileKind("a table of energies between residues", rb"First,Second,LJ")
PARTNER_TABLE = FileKind("a table of each residue's energy with a group", rb"Residue,Total,")


@dataclass(frozen=True, eq=False, repr=False)
class ResidueMap(GroupEnergies):
    """The short-range energy between every two residues, as a mean over frames.

    Attributes:
        names: of the R residues, such as "LYS 12". If other atoms exist, the last is "rest".
        lj, coulomb: (R, R) in kJ/mol, symmetric. The diagonal is the energy within a residue.
        frames: how many frames the mean is taken over.

    Example:
        series.residues["LYS 1", "ASP 4"].coulomb
    """

    frames: int

    def strongest(self, count: int = 10) -> dict[tuple[str, str], PairEnergy]:
        """The `count` pairs of different residues whose LJ plus Coulomb is furthest from zero."""
        first, second = np.triu_indices(len(self.names) - (self.names[-1] == REST), 1)
        strength = np.abs(self.lj + self.coulomb)[first, second]
        chosen = np.argsort(-strength, kind="stable")[: whole_number("count", count, 0, 10**9)]
        pairs = ((self.names[first[k]], self.names[second[k]]) for k in chosen)
        return {pair: self[pair] for pair in pairs}

    def to_csv(self) -> str:
        """A row for every two residues that came within the cut-off, in kJ/mol."""
        met = np.nonzero(np.triu((self.lj != 0) | (self.coulomb != 0)))
        rows = [
            (self.names[i], self.names[j], float(self.lj[i, j]), float(self.coulomb[i, j]))
            for i, j in zip(*met, strict=True)
        ]
        return csv_text([("First", "Second", "LJ (SR)", "Coulomb (SR)"), *rows])

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write `to_csv` to the file `path`."""
        return RESIDUE_TABLE.write(path, self.to_csv().encode())

    def _quantities(self) -> Quantities:
        return summary("LJ", self.lj, "kJ/mol") | summary("Coulomb", self.coulomb, "kJ/mol")

    def _table(self, form: str) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
        return ("Strongest pairs", "LJ (SR)", "Coulomb (SR)"), [
            (f"{a} – {b}", format(lj, form), format(coulomb, form))
            for (a, b), (lj, coulomb) in self.strongest().items()
        ]


@dataclass(frozen=True, eq=False, repr=False)
class ResidueEnergies(Quantified):
    """Each residue's whole energy with one group, the mesh included, as a mean over frames.

    Attributes:
        partner: the name of that group.
        names: of the R residues, such as "LYS 12". If other atoms exist, the last is "rest".
        terms: (R,) in kJ/mol for each kind, such as "Coul-SR", "LJ-SR" and "Coul-recip".
        frames: how many frames the mean is taken over.

    Example:
        series.by_residue["LYS 12"]["Coul-recip"], series.by_residue.strongest(5)
    """

    partner: str
    names: tuple[str, ...]
    terms: Mapping[str, Floats]
    frames: int

    @property
    def total(self) -> Floats:
        """(R,) in kJ/mol: the sum of the terms."""
        return np.asarray(sum(self.terms.values()))

    def __getitem__(self, name: str) -> dict[str, float]:
        """The "Total" and the terms of one residue."""
        if name not in self.names:
            raise InputError(f"there is no residue {name!r}.{suggestion(str(name), self.names)}")
        place = self.names.index(name)
        return {kind: float(values[place]) for kind, values in self._columns.items()}

    def strongest(self, count: int = 10) -> dict[str, float]:
        """The totals of the `count` residues that are furthest from zero, in kJ/mol."""
        totals = self.total[: len(self.names) - (self.names[-1] == REST)]
        chosen = np.argsort(-np.abs(totals), kind="stable")[
            : whole_number("count", count, 0, 10**9)
        ]
        return {self.names[k]: float(totals[k]) for k in chosen}

    def to_csv(self) -> str:
        """A row for each residue, in kJ/mol."""
        columns = (values.tolist() for values in self._columns.values())
        return csv_text([("Residue", *self._columns), *zip(self.names, *columns, strict=True)])

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write `to_csv` to the file `path`."""
        return PARTNER_TABLE.write(path, self.to_csv().encode())

    @property
    def _columns(self) -> dict[str, Floats]:
        return {"Total": self.total, **self.terms}

    def _table(self, form: str) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
        shown = [*self.strongest(), *(name for name in self.names[-1:] if name == REST)]
        rows = [(name, *(format(value, form) for value in self[name].values())) for name in shown]
        return (f"Strongest with {self.partner}", *self._columns), rows

    def _quantities(self) -> Quantities:
        return summary("total", self.total, "kJ/mol")

    def __repr__(self) -> str:
        header, rows = self._table(".2f")
        return display.text_table(header, rows, numeric=range(1, len(header)))

    def _repr_html_(self) -> str:
        header, rows = self._table(",.3f")
        return display.html_table(header, rows, caption="kJ/mol", numeric=range(1, len(header)))


@dataclass(frozen=True, eq=False, repr=False)
class EnergySeries(Quantified):
    """The nonbonded energies of a trajectory, or of as much of it as has been done.

    Attributes:
        name: of the trajectory's file.
        names: of the terms, as `gmx energy` gives them, such as "Coul. recip." and "LJ-SR:A-B".
        table: (F, 1 + terms). A frame's row has its time in ps, and then the terms in kJ/mol.
        groups: the names of the energy groups, with "rest" for any other atoms.
        complete: whether the end of the trajectory was reached.
        share_done: how much of the file has been read, from 0 to 1.
        notes: what was assumed or left out, such as a last frame that is cut off.
        left_out: the terms of GROMACS's potential energy that are not computed.

    Example:
        series.time, series["Coul-SR:Protein-SOL"].mean(), series["Total:Protein-SOL"]
    """

    name: str
    names: tuple[str, ...]
    table: Floats
    groups: tuple[str, ...] = ()
    complete: bool = False
    share_done: float = 0.0
    notes: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    _residues: tuple[Cells, Floats] | None = None  # With the sums of its cells over the frames.
    _partner: tuple[Cells, dict[str, Floats]] | None = None  # The same, for each kind of term.

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, name: str) -> Floats:
        """One of `terms` or `totals`. Two groups may be named in either order."""
        kind, _, pair = str(name).partition(":")
        known = self.totals if kind == "Total" else self.terms
        labels = pair_labels(self.groups).items() if pair and name not in known else ()
        swapped = [
            f"{kind}:{label}"
            for (i, j), label in labels
            if pair == f"{self.groups[j]}-{self.groups[i]}"
        ]
        for spelling in (name, *swapped):
            if spelling in known:
                return known[spelling]
        raise InputError(f"there is no term {name!r}.{suggestion(str(name), known)}")

    @property
    def time(self) -> Floats:
        """(F,), in ps."""
        return self.table[:, 0]

    @functools.cached_property
    def terms(self) -> Mapping[str, Floats]:
        """(F,) in kJ/mol for each of `names`."""
        return dict(zip(self.names, self.table.T[1:], strict=True))

    @functools.cached_property
    def totals(self) -> Mapping[str, Floats]:
        """(F,) in kJ/mol for each "Total:A-B": the sum of all the terms of those two groups."""
        kinds = _kinds_between_groups(self)
        return {
            f"Total:{pair}": np.sum([self.terms[f"{kind}:{pair}"] for kind in kinds], axis=0)
            for pair in (pair_labels(self.groups).values() if kinds else ())
        }

    @functools.cached_property
    def residues(self) -> ResidueMap | None:
        """The map, or None if no residues were asked for or no frame is done."""
        if self._residues is None:
            return None
        cells, sums = self._residues
        lj, coulomb = cells.square(sums / len(self))
        return ResidueMap(cells.names, lj, coulomb, len(self))

    @functools.cached_property
    def by_residue(self) -> ResidueEnergies | None:
        """Each residue's energy with `partner`, or None if none was named or no frame is done."""
        if self._partner is None:
            return None
        cells, sums = self._partner
        means = {kind: values[1:] / len(self) for kind, values in sums.items()}
        return ResidueEnergies(cells.names[0], cells.names[1:], means, len(self))

    def to_csv(self) -> str:
        """A header, and then the rows of `table`."""
        return csv_text([("Time (ps)", *self.names), *self.table.tolist()])

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write `to_csv` to the file `path`."""
        return SERIES_TABLE.write(path, self.to_csv().encode())

    def summary(self) -> str:
        """Such as "11 frames of md.xtc, from 0 to 1 ps"."""
        text = f"{display.format_count(len(self), 'frame')} of {self.name}"
        if len(self):
            text += f", from {self.time[0]:.12g} to {self.time[-1]:.12g} ps"
        return text if self.complete else f"{text}, unfinished"

    def statistics(self) -> list[tuple[str, float, float]]:
        """Each term's name, mean and standard deviation over the frames, in kJ/mol."""
        return [(name, float(v.mean()), float(v.std())) for name, v in self.terms.items()]

    def _quantities(self) -> Quantities:
        means = {f"mean {name}": mean for name, mean, _ in self.statistics()}
        last = {f"last {name}": float(values[-1]) for name, values in self.terms.items()}
        return {"frames": Quantity(len(self)), **energies(means | last)}

    def __repr__(self) -> str:
        return f"<EnergySeries: {self.summary()}, {len(self.names)} terms>"

    def _repr_html_(self) -> str:
        notes = (display.note(text, "warning") for text in self.notes)
        return display.join(means_table(self), *notes)


def _kinds_between_groups(series: EnergySeries) -> list[str]:
    """The terms that every two groups have, such as "LJ-SR"."""
    if not series.groups:
        return []
    ending = f":{pair_labels(series.groups)[0, 0]}"
    return [name.removesuffix(ending) for name in series.names if name.endswith(ending)]


def group_means(series: EnergySeries, form: str) -> tuple[list[str], list[list[str]]]:
    """A header, and a row of means for every two groups, named as in `GroupEnergies`' table."""
    kinds = _kinds_between_groups(series)
    headings = {"LJ-SR": "LJ (SR)", "Coul-SR": "Coulomb (SR)"}
    headings |= {kind: kind for kind in kinds if kind not in headings}
    rows = []
    for (i, j), pair in pair_labels(series.groups if kinds else ()).items():
        total = series[f"Total:{pair}"]
        numbers = *(series[f"{kind}:{pair}"].mean() for kind in headings), total.mean(), total.std()
        name = f"{series.groups[i]} – {series.groups[j]}"
        rows.append([name, *(format(number, form) for number in numbers)])
    return ["Groups", *headings.values(), "Total", "Its standard deviation"], rows


def means_table(series: EnergySeries) -> display.Html:
    """The `statistics` and `group_means` of a series, and the names of what it leaves out."""
    rows = [(name, f"{mean:,.2f}", f"{spread:,.2f}") for name, mean, spread in series.statistics()]
    header = ("Term (kJ/mol)", "Mean", "Standard deviation")
    shown = rows[:_MOST_ROWS_SHOWN]
    parts = [display.html_table(header, shown, caption=series.summary(), numeric=[1, 2])]
    if hidden := len(rows) - len(shown):
        parts.append(display.note(f"{hidden:,} more terms are not shown."))
    columns, pairs = group_means(series, ",.2f")
    if pairs:
        numeric, caption = range(1, len(columns)), "Means between groups, in kJ/mol"
        first = pairs[:_MOST_ROWS_SHOWN]
        parts.append(display.html_table(columns, first, caption=caption, numeric=numeric))
        if hidden := len(pairs) - len(first):
            parts.append(display.note(f"{hidden:,} more pairs of groups are not shown."))
    if series.left_out:
        parts.append(display.note(f"Left out: {', '.join(series.left_out)}."))
    return display.join(*parts)
