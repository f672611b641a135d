"""What the panel shows of a run: a line of numbers, the atoms in 3D, and the live figure."""

from __future__ import annotations

import time
from collections import deque

from oclnb import display
from oclnb.dynamics import Report
from oclnb.physics import System
from oclnb.plots.dashboard import Dashboard
from oclnb.widgets.core.controls import FigureView, HtmlView, row
from oclnb.widgets.core.theme import MUTED
from oclnb.widgets.panels.dynamics.replay import Replay
from oclnb.widgets.panels.dynamics.session import Moment, RecentStructure
from oclnb.widgets.parts.viewer.scene import MOST_ATOMS

_DRAWING_SHARE = 0.2  # Drawing holds the interpreter, which the steps and other cells need too.
_SHORTEST_FRAME = 0.15  # Seconds. A picture is about 250 kB, and may have far to go.
# A browser with no GPU takes about 15 µs of the cores to draw an atom. Steps on the CPU need those
# too, so each atom beyond the first few thousand delays the next 3D frame by this many seconds.
_REST_PER_ATOM, _FEW_ATOMS = 50e-6, 3000
_NS_PER_DAY = 86.4  # at one ps a second


class RunView:
    def __init__(self) -> None:
        self.readout, self.figure = HtmlView(), FigureView()
        self.replay = Replay()
        self.replay.widget.layout.flex = "1 1 320px"
        self.pictures = row(self.replay.widget, self.figure)
        self._parts: tuple[Dashboard, RecentStructure] | None = None
        self._shown: tuple[object, ...] = ()
        self._in_structure: Report | None = None
        self._trajectory: object = None
        self._next_drawing = self._next_move = 0.0
        # The wall clock and the run's own, at so few reports that the pace follows the controls.
        self._clocks: deque[tuple[float, float]] = deque(maxlen=20)
        self._pace: float | None = None

    def clear(self) -> None:
        self._parts, self._shown = None, ()
        self.readout.clear()
        self.figure.clear()
        self.replay.clear()

    def render(self, system: System, moment: Moment | None, *, is_moving: bool) -> None:
        """Without a `moment`, the system as it starts. While it moves, the plots lag a little."""
        if self._shown == (shown := (system, moment, is_moving)):
            return
        self._shown, began = shown, time.monotonic()
        positions = moment.positions if moment else system.positions
        report, dynamics = (moment.report, moment.run.dynamics) if moment else (None, None)
        trajectory = dynamics.trajectory if dynamics else None
        self._keep_pace(report if is_moving else None)
        if not is_moving or began >= self._next_move:
            self.replay.show_live(system, positions)
            shares_cores = is_moving and dynamics and dynamics.rt.device.kind == "cpu"
            many = min(system.n_atoms, MOST_ATOMS) - _FEW_ATOMS if shares_cores else 0
            self._next_move = began + many * _REST_PER_ATOM
        if is_moving and began < self._next_drawing:
            return
        if self._parts is None or self._parts[0].system is not system:
            self._parts, self._trajectory = (Dashboard(system), RecentStructure(system)), self
        dashboard, structure = self._parts
        if trajectory is not self._trajectory:  # Each reset begins a new one.
            structure.clear()
            self._trajectory, self._in_structure, self._pace = trajectory, None, None
        if report is None or report is not self._in_structure:
            structure.add(positions)
            self._in_structure = report
        dashboard.update(dynamics.history if dynamics else None, structure.curves())
        self.readout.show(self._numbers(report))
        self.figure.show(dashboard.figure, dashboard.to_png())
        if not is_moving:
            self.replay.pause(trajectory)
        elif self.replay.viewer.fault:  # Then a still picture is all that can move.
            self.replay.viewer.keep_picture()
        took = time.monotonic() - began
        self._next_drawing = began + max(_SHORTEST_FRAME, took / _DRAWING_SHARE)

    def _keep_pace(self, report: Report | None) -> None:
        if report is None:
            self._clocks.clear()
            return
        self._clocks.append((now := time.monotonic(), report.time))
        then, reached = self._clocks[0]
        if report.time > reached and now > then:
            self._pace = (report.time - reached) / (now - then)

    def _numbers(self, report: Report | None) -> display.Html:
        labels = "Step", "Time", "Temperature", "Potential energy", "Total energy", "Pace"
        values = ["–"] * len(labels)
        if report is not None:
            values[:3] = f"{report.step:,}", f"{report.time:,.2f} ps", f"{report.temperature:.0f} K"
            values[3:5] = (f"{energy:,.1f} kJ/mol" for energy in (report.potential, report.total))
        if self._pace is not None:
            values[5] = f"{self._pace * _NS_PER_DAY:,.1f} ns/day"
        cells = "".join(
            f'<div style="flex:0 0 {width}em;white-space:nowrap">'
            f'<div style="color:{MUTED};font-size:90%">{label}</div>{value.replace("-", "−")}</div>'
            for label, value, width in zip(labels, values, (6, 7, 7, 11, 11, 9), strict=True)
        )
        style = "display:flex;flex-wrap:wrap;gap:2px 8px;font-variant-numeric:tabular-nums"
        return display.Html(f'<div style="{style}">{cells}</div>')
