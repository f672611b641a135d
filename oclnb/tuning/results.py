"""The measurements of a sweep, ranked."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from oclnb import display
from oclnb.display import shorten
from oclnb.errors import CheckError
from oclnb.opencl.timing import Clock, Timing, common_clock
from oclnb.tuning import files
from oclnb.workers.measurement import Measurement, clock_note
from oclnb.workloads.space import Axes, format_value

_ROWS_SHOWN = 8


@dataclass(frozen=True, repr=False)
class SweepResult:
    """A snapshot of a sweep, finished or not.

    Attributes:
        name: the title of the kernel's source.
        fingerprint: tells one kernel and problem from another, so that only the same one resumes.
        axes: the values of each parameter.
        size: how many variants the restriction allows.
        points: the measurements, in the order that they were made.
        data_digest: tells whether a `KernelWorkload`'s arrays and checks were the same throughout.
    """

    name: str
    fingerprint: str
    axes: Axes
    size: int
    points: tuple[Measurement, ...] = ()
    data_digest: str = ""

    @property
    def clock(self) -> Clock:
        """The clock that ranks the variants: the wall clock if any event time was flagged."""
        return common_clock(self._timings())

    @property
    def ranking(self) -> list[Measurement]:
        """The verified variants, fastest first."""
        clock = self.clock
        timed = [(point.timing.median(clock), point) for point in self.points if point.timing]
        return [point for _, point in sorted(timed, key=lambda pair: pair[0])]

    @property
    def failures(self) -> list[Measurement]:
        """The variants that were not verified, each with its reason."""
        return [point for point in self.points if not point.ok]

    @property
    def best(self) -> Measurement:
        """The fastest verified variant. Raises `CheckError` if there is none."""
        if ranking := self.ranking:
            return ranking[0]
        why = f" The first failure: {self.points[0].reason}" if self.points else ""
        raise CheckError(f"No variant of {self.name} has been verified.{why}")

    @property
    def leaders(self) -> list[Measurement]:
        """The fastest variant, and those that noise cannot tell from it: the quartiles overlap."""
        clock = self.clock
        spreads = [(point, point.timing.spread(clock)) for point in self.ranking if point.timing]
        return [point for point, (low, _) in spreads if low <= spreads[0][1][1]]

    def report(self) -> str:
        """The ranking and the failures as plain text, with times."""
        parts = [f"{self.name}: {self.summary()}"]
        if ranking := self.ranking:
            header, rows = self._ranking_cells(ranking)
            parts += [display.text_table(header, rows, numeric=range(len(header))), self._tie()]
        parts += [f"{p.label}: {p.status}. {_brief_reason(p)}" for p in self.failures]
        return "\n".join(filter(None, parts))

    def summary(self) -> str:
        """'12 of 60 variants: 10 verified, 2 skipped'."""
        counts = Counter((point.status, point.verdict) for point in self.points)
        parts = [f"{n} {verdict}" for (_, verdict), n in sorted(counts.items())]
        done = f"{len(self.points)} of {self.size} variants"
        return f"{done}: {', '.join(parts)}" if parts else done

    def to_csv(self) -> str:
        """A table with one row for each variant. Times are in ms, by `clock`."""
        return files.to_csv(self.axes, self.points, self.clock)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a table if `path` ends in .csv, and otherwise JSON that `load` reads."""
        if Path(path).suffix.lower() == ".csv":
            return files.TABLE.write(path, self.to_csv().encode("utf-8-sig", "replace"))
        return files.save(path, self)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> SweepResult:
        """Read the JSON file at `path`, which `save` or a running `Sweep` wrote."""
        return cls(**files.load(path))

    def __repr__(self) -> str:
        return f"<SweepResult of {self.name}: {self.summary()}>"

    def _repr_html_(self) -> display.Html:
        parts = [display.note(f"{self.name}: {self.summary()}", "neutral")]
        if ranking := self.ranking:
            tie = display.note(words, "warning") if (words := self._tie()) else display.Html()
            parts += [self._ranking_table(ranking), tie, clock_note(self._timings())]
        if failures := self.failures:
            parts.append(_failure_table(failures))
        return display.join(*parts)

    def _timings(self) -> list[Timing]:
        return [point.timing for point in self.points if point.timing]

    def _tie(self) -> str:
        if (count := len(self.leaders)) < 2:
            return ""
        return f"No clear winner: the quartiles of {count} variants overlap, the fastest included."

    def _ranking_cells(self, points: list[Measurement]) -> tuple[list[str], list[list[str]]]:
        clock = self.clock
        return [*self.axes, "Median (quartiles)", "Error"], [
            [*(format_value(point.variant[name]) for name in self.axes), *point.cells(clock)[1:]]
            for point in points
        ]

    def _ranking_table(self, ranking: list[Measurement]) -> display.Html:
        shown = ranking[:_ROWS_SHOWN]
        header, rows = self._ranking_cells(shown)
        caption = f"The fastest {len(shown)}" if len(shown) < len(ranking) else "Fastest first"
        return display.html_table(header, rows, caption=caption, numeric=range(len(header)))


def _brief_reason(failure: Measurement) -> str:
    return shorten(" ".join(failure.reason.split()), 300)


def _failure_table(failures: list[Measurement]) -> display.Html:
    shown = failures[:_ROWS_SHOWN]
    rows = [[p.label, p.cells()[0], _brief_reason(p)] for p in shown]
    more = f" (the first {len(shown)} of {len(failures)})" if len(shown) < len(failures) else ""
    return display.html_table(["Variant", "Status", "Reason"], rows, caption=f"Not ranked{more}")
