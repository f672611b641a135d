"""A run in words and tables: its energies beside the reference, and the verdict."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from oclnb import display
from oclnb.errors import InputError
from oclnb.nonbonded import EnergyRows, NonbondedRun, Timings, energy_rows
from oclnb.opencl import Runtime
from oclnb.physics.checking.evidence import TERM_NAMES
from oclnb.plots.atoms import verdict
from oclnb.plots.energies import energy_terms
from oclnb.widgets.panels.nonbonded.choices import Choices

_ERROR_KEYS = {"LJ (SR)": "lj", "Coulomb (SR)": "coulomb"}


@dataclass(frozen=True)
class RunReport:
    """A run with what it was made from, which the controls may since have left behind."""

    run: NonbondedRun
    rt: Runtime
    choices: Choices
    terms: dict[str, float]
    """Empty if the forces-only build was the one at fault."""
    expected: dict[str, float]
    change: display.Html | None = None
    """What an edit has done to the time since the last run."""

    @classmethod
    def of(cls, run: NonbondedRun, rt: Runtime, choices: Choices) -> RunReport:
        terms: dict[str, float] = {}
        with suppress(InputError):
            terms = run.result.terms
        expected = {} if run.comparison is None else energy_terms(run.comparison)
        return cls(run, rt, choices, terms, {**expected, **run.expected_terms})

    @property
    def status(self) -> tuple[str, display.Tone]:
        comparison = self.run.comparison
        if comparison is None:
            return ("not checked", "warning") if self._finite else ("not finite", "bad")
        return verdict(comparison), "good" if comparison.ok else "bad"

    @property
    def _finite(self) -> bool:
        forces = self.run.result.short_range.forces
        return bool(np.isfinite([*self.terms.values(), forces.sum()]).all())

    def _repr_html_(self) -> display.Html:
        run, header = self.run, ["kJ/mol", "Kernel", "Reference", "Error"]
        system, log = self.choices.system, self.choices.source.gromacs if self.terms else None
        beside = energy_rows(self.terms, log, system=system, settings=self.choices.settings)
        header += ["GROMACS", "Difference"] if beside.source else []
        caption = f"{system.name[:40]}, {system.n_atoms:,} atoms, on {self.rt.device.name}"
        left_out = ", ".join(run.result.left_out)
        return display.join(
            self.change or "",
            display.html_table(header, self._rows(beside), caption=caption, numeric=range(1, 6)),
            self._verdict(),
            _about_gromacs(beside),
            *(display.note(str(each), "warning") for each in run.result.refusals),
            display.note(f"Left out: {left_out}.") if left_out else "",
            _folded("By group", run.groups._repr_html_()) if run.groups else "",
            _folded(_main_times(run.timings), run.timings._repr_html_()) if run.timings else "",
            display.code_block(run.printed) if run.printed.strip() else "",
        )

    def _rows(self, beside: EnergyRows) -> list[tuple[str, ...]]:
        errors = {} if self.run.comparison is None else dict(self.run.comparison.errors)
        rows: list[tuple[str, ...]] = []
        for name, value in beside.ours.items():
            error = errors.pop(_ERROR_KEYS.get(name, f"{name} energy"), None)
            rows.append((name, _energy(value), _energy(self.expected.get(name)), _error(error)))
        if self.terms and not self.run.result.refusals:
            whole = self.terms.keys() <= self.expected.keys()
            sums = sum(self.terms.values()), sum(self.expected.values()) if whole else None
            rows.append(("Sum", *map(_energy, sums), ""))
        rest = [
            (_as_heading(TERM_NAMES.get(term, term)), "", "", _error(e))
            for term, e in errors.items()
        ]
        return _with_gromacs([*rows, *rest], beside) if beside.source else [*rows, *rest]

    def _verdict(self) -> display.Html:
        comparison = self.run.comparison
        if comparison is None:
            if not self._finite:
                return display.note("Some energies or forces are NaN or infinite.", "bad")
            text = "Not checked. “Verify” computes the reference, which is slow on a large system."
            return display.note(text, "warning")
        if comparison.ok:
            text = f"Errors are relative, and within {comparison.tolerance:.2g} of float64."
            return display.note(" ".join([text, *comparison.notes]), "good")
        lines = [f"Differs from the reference. {comparison.explanation}"]
        if comparison.worst_atom_label:
            lines.append(f"Worst atom: {comparison.worst_atom_label}.")
        if not self.terms:
            lines.append("The fault is in the forces-only build, with ENERGIES=0.")
        smallest = comparison.smallest._repr_html_() if comparison.smallest else ""
        return display.join(display.note("\n".join([*lines, *comparison.notes]), "bad"), smallest)


def _with_gromacs(rows: list[tuple[str, ...]], beside: EnergyRows) -> list[tuple[str, ...]]:
    """Two more columns. The rows that only GROMACS has come after the kernel's own."""
    only_theirs = [(name, "", "", "") for name in beside.theirs if name not in beside.ours]
    rows = [*rows[: len(beside.ours)], *only_theirs, *rows[len(beside.ours) :]]
    differences = beside.differences
    return [(*r, _energy(beside.theirs.get(r[0])), _error(differences.get(r[0]))) for r in rows]


def _about_gromacs(beside: EnergyRows) -> str:
    if beside.remark:
        return display.note(beside.remark, "warning")
    return display.note(f"Every row agrees with {beside.source}.", "good") if beside.source else ""


def _as_heading(words: str) -> str:
    return words[:1].upper() + words[1:]  # `capitalize` would spoil "LJ".


def _energy(value: float | None) -> str:
    return "" if value is None else format(value, ",.2f" if abs(value) < 1e12 else ".3e")


def _error(value: float | None) -> str:
    return "" if value is None else f"{value:.1e}"


def _main_times(timings: Timings) -> str:
    names = {"kernel": "Kernel", "step": "step", "pairlist": "pair list"}
    return ", ".join(
        f"{name} <b>{display.format_ms(timings.median(stage))}</b>"
        for stage, name in names.items()
        if stage in timings.samples
    )


def _folded(title: str, markup: str) -> display.Html:
    return display.Html(f"<details><summary>{title}</summary>{markup}</details>")
