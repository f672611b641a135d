"""One run behind the panel: its `Dynamics`, its recent structure, and what was done to it."""

from __future__ import annotations

import dataclasses
import functools
import operator
import threading
from collections import Counter, deque
from dataclasses import dataclass

import numpy as np

from oclnb.dynamics import Conditions, Dynamics, Minimisation, Report
from oclnb.errors import UnsupportedError
from oclnb.opencl import Runtime
from oclnb.physics import RadialDistribution, Settings, System, radial_distribution
from oclnb.physics.arrays import Floats, Ints
from oclnb.physics.box import longest_cutoff
from oclnb.physics.rdf import heavy_atoms

ADJUSTABLE = "dt", "temperature", "thermostat"
MAX_REPORTS = 300_000  # About 80 MB, and hours of watching. The trajectory bounds itself.
_RECENT_FRAMES = 12  # Few enough for g(r) to follow a crystal as it melts.
_MOST_CURVES, _MOST_CENTRES = 3, 5_000
_BINS = 100


def report_interval(rt: Runtime, system: System) -> int:
    """Steps between reports: few enough that a pause never waits long for the next."""
    most, atom_steps = (20, 200_000) if rt.device.kind == "cpu" else (100, 20_000_000)
    return max(1, min(most, atom_steps // system.n_atoms))


class RecentStructure:
    """g(r) over the latest frames, around the commonest heavy element."""

    def __init__(self, system: System) -> None:
        self._system = system
        self._frames: deque[list[RadialDistribution]] = deque(maxlen=_RECENT_FRAMES)
        heavy, rng = heavy_atoms(system), np.random.default_rng(0)
        self._kinds: list[Ints] = [  # A random part of the atoms has the g(r) of them all.
            rng.permutation(np.flatnonzero(heavy & (system.elements == element)))[:_MOST_CENTRES]
            for element, _ in Counter(system.elements[heavy]).most_common(_MOST_CURVES)
        ]

    def add(self, positions: Floats) -> None:
        system, centres = self._system.with_positions(positions), self._kinds[0]
        assert system.box is not None
        reach = min(1.0, longest_cutoff(system.box))
        self._frames.append(
            [
                radial_distribution(system, kind, centres, reach=reach, bin_width=reach / _BINS)
                for kind in self._kinds
                if kind is not centres or len(kind) > 1
            ]
        )

    def clear(self) -> None:
        self._frames.clear()

    def curves(self) -> list[RadialDistribution]:
        return [functools.reduce(operator.add, each) for each in zip(*self._frames, strict=True)]


class Script:
    """The calls that repeat a run. The steps between them follow from where each was made."""

    def __init__(self, conditions: Conditions, report_every: int) -> None:
        self._first, self._every = conditions, report_every
        self._calls: list[tuple[int, str]] = []

    def add(self, step: int, call: str) -> None:
        self._calls.append((step, call))

    def lines(self, end: int, settings: Settings | None) -> list[str]:
        opening = [] if settings is None else [f"settings = oclnb.{settings!r}"]
        given = "rt, system" if settings is None else "rt, system, settings"
        start = _keywords({name: getattr(self._first, name) for name in ADJUSTABLE})
        lines, reached = [*opening, f"dynamics = oclnb.Dynamics({given}, {start})"], 0
        for step, call in [*self._calls, (end, "")]:
            if step > reached:
                lines.append(f"dynamics.run({step - reached}, report_every={self._every})")
                reached = step
            if call:
                lines.append(f"dynamics.{call}")
        return lines


@dataclass(frozen=True, eq=False)
class Moment:
    """A run as it was at one report. Any thread may draw this, while the run goes on."""

    run: ScriptedRun
    report: Report
    positions: Floats
    minimisation: Minimisation | None
    """The one that has just been done, if any."""


class ScriptedRun:
    """Its work stays out of the runtime's trace, which other cells may be studying."""

    def __init__(
        self,
        rt: Runtime,
        system: System,
        settings: Settings | None,
        conditions: Conditions,
    ) -> None:
        with rt.trace.paused():
            self.dynamics = Dynamics(rt, system, settings, **dataclasses.asdict(conditions))
        self.report_every = report_interval(rt, system)
        self.script, self._reports = Script(conditions, self.report_every), 0

    def moment(self, minimisation: Minimisation | None = None) -> Moment:
        with self.dynamics.rt.trace.paused():
            return Moment(self, self.dynamics.latest, self.dynamics.positions, minimisation)

    def advance(self, steps: int, conditions: Conditions) -> None:
        """Up to the next report."""
        dynamics = self.dynamics
        if self._reports >= MAX_REPORTS:
            raise UnsupportedError(
                f"The panel keeps at most {MAX_REPORTS:,} reports. Press “Save” for the "
                "trajectory, and then “Reset”."
            )
        self.follow(conditions)
        with dynamics.rt.trace.paused():
            dynamics.run(min(steps, self.report_every), report_every=self.report_every)
        self._reports += 1

    def follow(self, conditions: Conditions) -> None:
        now, wanted = map(dataclasses.asdict, (self.dynamics.conditions, conditions))
        if changes := {name: wanted[name] for name in ADJUSTABLE if wanted[name] != now[name]}:
            self.dynamics.adjust(**changes)
            self.script.add(self.dynamics.latest.step, f"adjust({_keywords(changes)})")

    def minimise(self, stop: threading.Event) -> Minimisation:
        step = self.dynamics.latest.step
        with self.dynamics.rt.trace.paused():
            relaxed = self.dynamics.minimise(stop=stop)
        self.script.add(step, f"minimise({relaxed.tried if stop.is_set() else ''})")
        return relaxed

    def reset(self, conditions: Conditions) -> None:
        self.follow(conditions)
        with self.dynamics.rt.trace.paused():
            self.dynamics.reset()
        self.script, self._reports = Script(conditions, self.report_every), 0


def _keywords(values: dict[str, object]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in values.items())
