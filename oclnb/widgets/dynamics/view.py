"""What the panel shows of a run: a line of numbers, the atoms in 3D, and the live figure."""

from __future__ import annotations

import threading
import time

from oclnb import display
from oclnb.dynamics import Dynamics, Report
from oclnb.physics import System
from oclnb.plots.dashboard import Dashboard
from oclnb.widgets.core.controls import FigureView, HtmlView, row
from oclnb.widgets.core.theme import MUTED
from oclnb.widgets.dynamics.session import RecentStructure
from oclnb.widgets.viewer.film import Film

_DRAWING_SHARE = 0.2  # Drawing holds the interpreter, which the steps and other cells need too.
_SHORTEST_FRAME = 0.15  # Seconds. A picture is about 250 kB, and may have far to go.
_NS_PER_DAY = 86.4  # at one ps a second


class RunView:
    def __init__(self) -> None:
        self.readout, self.figure = HtmlView(), FigureView()
        self.film = Film()
        self.film.widget.layout.flex = "1 1 320px"
        self.pictures = row(self.film.widget, self.figure)
        self._lock = threading.Lock()
        self._parts: tuple[Dashboard, RecentStructure] | None = None
        self._seen: Report | None = None
        self._next_drawing = 0.0
        self._since: tuple[float, float] | None = None  # the wall clock, and the run's own

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next_drawing

    def clear(self) -> None:
        with self._lock:
            self._parts = None
            self.readout.clear()
            self.figure.clear()
            self.film.clear()

    def start_clock(self, dynamics: Dynamics) -> None:
        self._since = time.monotonic(), dynamics.latest.time

    def draw(
        self,
        system: System,
        dynamics: Dynamics | None,
        *,
        afresh: bool = False,
    ) -> None:
        """Without `dynamics`, the system as it starts. `afresh` forgets the frames so far."""
        with self._lock:
            began = time.monotonic()
            if self._parts is None or self._parts[0].system is not system:
                self._parts, self._seen = (Dashboard(system), RecentStructure(system)), None
            dashboard, structure = self._parts
            latest = dynamics.latest if dynamics else None
            positions = dynamics.positions if dynamics else system.positions
            if afresh:
                structure.clear()
                self._since = None
            if afresh or latest is None or latest is not self._seen:
                structure.add(positions)
            self._seen = latest
            history = dynamics.history if dynamics else None
            self.film.show_live(system, positions)
            dashboard.update(history, structure.curves())
            self.readout.show(self._numbers(latest))
            self.figure.show(dashboard.figure, dashboard.to_png())
            if self.film.viewer.fault:  # Then a still picture is all that can move.
                self.film.viewer.keep_picture()
            took = time.monotonic() - began
            self._next_drawing = began + max(_SHORTEST_FRAME, took / _DRAWING_SHARE)

    def _numbers(self, report: Report | None) -> display.Html:
        labels = "Step", "Time", "Temperature", "Potential energy", "Total energy", "Pace"
        values = ["–"] * len(labels)
        if report is not None:
            values[:3] = f"{report.step:,}", f"{report.time:,.2f} ps", f"{report.temperature:.0f} K"
            values[3:5] = (f"{energy:,.1f} kJ/mol" for energy in (report.potential, report.total))
        if report is not None and self._since and report.time > self._since[1]:
            pace = (report.time - self._since[1]) / (time.monotonic() - self._since[0])
            values[5] = f"{pace * _NS_PER_DAY:,.1f} ns/day"
        cells = "".join(
            f'<div style="flex:0 0 {width}em;white-space:nowrap">'
            f'<div style="color:{MUTED};font-size:90%">{label}</div>{value.replace("-", "−")}</div>'
            for label, value, width in zip(labels, values, (6, 7, 7, 11, 11, 9), strict=True)
        )
        style = "display:flex;flex-wrap:wrap;gap:2px 8px;font-variant-numeric:tabular-nums"
        return display.Html(f'<div style="{style}">{cells}</div>')
