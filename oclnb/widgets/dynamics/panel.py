"""The controls of a run, and the loop that drives it."""

from __future__ import annotations

import dataclasses
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ipywidgets

from oclnb import display
from oclnb.dynamics import BlowUpError, Conditions, Dynamics, History, Minimisation
from oclnb.dynamics.bodies import Bodies
from oclnb.dynamics.simulation import MAX_STEP
from oclnb.errors import InputError
from oclnb.nonbonded.calculation import resolve
from oclnb.opencl import Runtime
from oclnb.physics import Settings, System
from oclnb.physics.arrays import whole_number
from oclnb.widgets.background import BackgroundJob, RerunWatch
from oclnb.widgets.connected import RuntimeLike, RuntimePanel, runtime_of
from oclnb.widgets.core.controls import HtmlView, control, row
from oclnb.widgets.core.export import given_line, python_cell
from oclnb.widgets.core.saving import saved_note, unused
from oclnb.widgets.dynamics.session import ADJUSTABLE, Script, ScriptedRun, report_interval
from oclnb.widgets.dynamics.subjects import BUILT_IN, GIVEN, subject_of
from oclnb.widgets.dynamics.view import RunView

_SHORTEST_REPORT = 1 / 30  # Seconds. A small system would flash by, and fill the memory.
_FIRST_PICTURE_DELAY = 0.1  # The cell ends first, and one that goes on to `run` needs none.
_EXAMPLE_STEPS = 500


class DynamicsPanel(RuntimePanel):
    """Dynamics to watch and steer.

    `start` runs it in the background, while other cells work. `run` blocks, and raises on failure.

    Args:
        rt: a `Runtime`, or a `ContextPanel` to follow.
        system: a `System`, "argon" (the default), "salt", "salt_water" or "water".
        settings: the interactions.
    """

    def __init__(
        self, rt: RuntimeLike, system: System | str | None = None, settings: Settings | None = None
    ) -> None:
        self._subjects = dict(BUILT_IN)
        key = self._offer("argon" if system is None else system)
        if not isinstance(rt, RuntimeLike) or not isinstance(settings, Settings | None):
            raise InputError("the arguments are a Runtime, a System and Settings, in that order")
        super().__init__("Dynamics", rt)
        self.settings = settings
        self.running = False
        """Whether steps are being taken."""
        self._session: ScriptedRun | None = None
        self._preparing = threading.Lock()
        self._view = RunView()
        self._job = self.own(BackgroundJob(self.showing_errors))
        self.own(RerunWatch(self.close))
        self._build()
        self.choose(key)

    def _build(self) -> None:
        self.system_choice = control(ipywidgets.Dropdown, "System")
        self.temperature_slider = control(
            ipywidgets.FloatSlider,
            "Temperature (K)",
            step=1,
            readout_format=".0f",
            continuous_update=False,
            width="25em",
        )
        self.thermostat_box = control(ipywidgets.Checkbox, "Thermostat", value=True)
        self.dt_box = control(ipywidgets.FloatText, "Time step (fs)", step=0.5, width="11.5em")
        inputs = self.temperature_slider, self.thermostat_box, self.dt_box
        self.watch(lambda: self.choose(self.system_choice.value), self.system_choice)
        self.watch(self._read_conditions, *inputs)
        self.start_button = self.button("Start", self.start, primary=True)
        self.pause_button = self.button("Pause", lambda: self.pause(wait=False), while_busy=True)
        self.reset_button = self.button("Reset", self.reset, tooltip="Back to time 0")
        self.minimise_button = self.button(
            "Minimise", self._start_minimising, tooltip="Relax close contacts"
        )
        self.path_box = control(ipywidgets.Text, "Trajectory", value="run.trr", width="15em")
        self.save_button = self.button("Save", self.save, tooltip="As .trr, with a .gro beside it")
        self._note = HtmlView()
        buttons = self.start_button, self.pause_button, self.reset_button, self.minimise_button
        self.arrange(
            [
                row(self.system_choice, *buttons, self.path_box, self.save_button),
                row(*inputs),
            ],
            [self._note, self._view.readout, self._view.pictures],
        )

    @property
    def history(self) -> History:
        """Every report since the last reset. Safe to read during a run."""
        return self._prepare().dynamics.history

    @property
    def dynamics(self) -> Dynamics:
        """The run itself. Asking for it pauses the panel, so that only one of you drives it."""
        self.pause()
        session = self._prepare()
        session.follow(self.conditions)
        return session.dynamics

    def choose(self, system: System | str) -> None:
        """Start afresh with `system`, given as for the panel, under conditions that suit it."""
        key = self._offer(system)
        self.pause()
        self._subject = subject = self._subjects[key]
        self.system = subject.make()
        with self.quietly():
            self.system_choice.options = [(s.label, name) for name, s in self._subjects.items()]
            self.system_choice.value = key
            self.temperature_slider.max = subject.hottest
        self.conditions = Conditions(subject.dt, subject.temperature, True, friction=1.0, seed=0)
        self.adjust()
        self._start_afresh()

    def set_runtime(self, rt: RuntimeLike) -> None:
        """Start afresh on the device of `rt`. What cannot run there is explained, not raised.

        A `ContextPanel` is followed. While it keeps to the same device, the run goes on.
        """
        runtime = runtime_of(rt)
        goes_on = not isinstance(rt, Runtime) and runtime.device == self.rt.device
        if not goes_on:
            self.pause()
        super().set_runtime(rt)
        if not goes_on:
            self._start_afresh()

    def _start_afresh(self) -> None:
        self.pause()
        self._session = None
        self._note.clear()
        self.clear_error()
        with self.showing_errors():
            self._check()
        if self.error is not None:
            self._view.clear()
            self._show_state("cannot run", "bad")
            self.start_button.disabled = self.minimise_button.disabled = True
            return
        self._show_state("ready")
        self._job.start(self._first_picture)

    def adjust(self, **changes: Any) -> None:
        """Change the conditions, also during a run.

        Args:
            changes: `dt` in ps, `temperature` in K, and `thermostat` as True or False.
        """
        for name in changes.keys() - ADJUSTABLE:
            raise InputError(f"{name!r} cannot be adjusted; choose from {', '.join(ADJUSTABLE)}")
        self.conditions = now = dataclasses.replace(self.conditions, **changes)
        with self.quietly():
            self.temperature_slider.max = max(self.temperature_slider.max, now.temperature)
            self.temperature_slider.value = now.temperature
            self.thermostat_box.value = bool(now.thermostat)
            self.dt_box.value = round(now.dt * 1e3, 9)

    def start(self) -> None:
        """Run in the background until `pause`. What goes wrong is shown, and kept in `error`."""
        self._check()
        if not self.running or self._job.stopping.is_set():
            self.pause()
            self.running = True
            self._job.start(lambda: self._advance(MAX_STEP, live=True))

    def pause(self, *, wait: bool = True) -> None:
        """Stop at the next report. Without `wait`, return before the run has got there."""
        if wait:
            self._job.stop()
        elif self.running:
            self._job.stopping.set()
            self._show_state("paused")

    def run(self, steps: int) -> History:
        """Take `steps` steps now, showing them as they go, and give the history so far."""
        count = whole_number("steps", steps, 0, MAX_STEP)
        self.pause()
        self._advance(count, live=False)
        return self.history

    def minimise(self) -> Minimisation:
        """Relax close contacts, which would blow a run up."""
        self.pause()
        with self._working("minimising", "minimised") as session, self.busy("Minimising"):
            outcome = session.minimise()
            self._draw(afresh=True)
        self._note.show(outcome)
        return outcome

    def reset(self) -> None:
        """Back to time 0, with the present temperature, thermostat and time step."""
        self.pause()
        with self._working("resetting…", "ready") as session:
            session.reset(self.conditions)
            self._draw(afresh=True)

    def save(self, path: str | os.PathLike[str] | None = None) -> tuple[Path, Path]:
        """Write the trajectory so far, as `Trajectory.save` does. Also during a run.

        Args:
            path: the .trr file. By default it is the name in the box, with a number added if
                that or its .gro exists.
        """
        if self._session is None:
            raise InputError("there is no trajectory yet: start the run first")
        trajectory = self._session.dynamics.trajectory
        asked = Path(self.path_box.value.strip() if path is None else path).expanduser()
        numbered = path is None and asked.suffix.lower() == ".trr"
        names, frames = trajectory.save(unused(asked, ".gro") if numbered else asked)
        self._note.show(saved_note(frames, names, instead_of=asked))
        return names, frames

    def to_python(self) -> str:
        """A cell that repeats the run, with each adjustment at the step where it was made."""
        code, session = self._subject.code, self._session
        if session and session.dynamics.latest.step:
            script, end = session.script, session.dynamics.latest.step
        else:
            fresh = Script(self.conditions, report_interval(self.rt, self.system))
            script, end = session.script if session else fresh, _EXAMPLE_STEPS
        return python_cell(
            self.rt,
            f"system = {code}" if code else given_line("system", self.system),
            *script.lines(end, self.settings),
            "oclnb.plots.plot_history(dynamics)",
        )

    def _offer(self, system: System | str) -> str:
        """Its key among the subjects."""
        if isinstance(system, System):
            self._subjects = {GIVEN: subject_of(system), **BUILT_IN}
            return GIVEN
        if not isinstance(system, str) or system not in self._subjects:
            names = ", ".join(map(repr, BUILT_IN))
            raise InputError(f"system must be a System or one of {names}, not {system!r:.60}")
        return system

    def _start_minimising(self) -> None:
        self.minimise_button.disabled = True  # At once, or a double click would minimise twice.
        self._job.start(self.minimise)

    def _check(self) -> None:
        Bodies(self.system, resolve(self.rt, self.system, self.settings, None)[0])
        self.rt.require_results("dynamics")

    def _read_conditions(self) -> None:
        try:
            self.adjust(
                dt=round(self.dt_box.value / 1e3, 12),
                temperature=self.temperature_slider.value,
                thermostat=self.thermostat_box.value,
            )
        except InputError:
            typed = self.dt_box.value
            self.adjust()
            raise InputError(f"The time step must be above 0 fs, not {typed:g}.") from None

    def _prepare(self) -> ScriptedRun:
        with self._preparing:
            if self._session is None:
                problem = self.system, self.settings, self.conditions
                self._session = ScriptedRun(self.rt, *problem)
            return self._session

    def _first_picture(self) -> None:
        if not self._job.stopping.wait(_FIRST_PICTURE_DELAY):
            self._draw(afresh=True)

    def _advance(self, steps: int, *, live: bool) -> None:
        self.running = True
        with self._working("running", "paused") as session:
            dynamics, stopping = session.dynamics, self._job.stopping
            first = dynamics.latest.step
            self._view.start_clock(dynamics)
            try:
                while (done := dynamics.latest.step - first) < steps:
                    if live and stopping.is_set():
                        break
                    earliest = time.monotonic() + _SHORTEST_REPORT
                    session.advance(steps - done, self.conditions)
                    if self._view.due:
                        self._draw(moving=True)
                    elif live:
                        with dynamics.rt.trace.paused():
                            self._view.film.show_live(self.system, dynamics.positions)
                    if live:
                        stopping.wait(earliest - time.monotonic())
                    else:
                        self.progress(done, steps)
            finally:
                self._bar.layout.visibility = "hidden"
                if not self.rt.closed:
                    self._draw()

    @contextmanager
    def _working(self, during: str, after: str) -> Iterator[ScriptedRun]:
        ending: tuple[str, display.Tone] = "stopped", "bad"
        self.clear_error()
        self._note.clear()
        try:
            if self._session is None:
                self._show_state("building", working=True)
                with self.busy("Building the kernels"):
                    self._prepare()
            session = self._prepare()
            self._show_state(during, "good" if self.running else "neutral", working=True)
            yield session
            ending = after, "neutral"
        except BlowUpError:
            ending = "blew up", "bad"
            raise
        finally:
            self.running = False
            self._show_state(*ending)
            self.notify()

    def _draw(self, *, afresh: bool = False, moving: bool = False) -> None:
        dynamics = self._session.dynamics if self._session else None
        with (dynamics.rt if dynamics else self.rt).trace.paused():
            self._view.draw(self.system, dynamics, afresh=afresh)
        if not moving:
            self._view.film.pause(dynamics.trajectory if dynamics else None)

    def _ipython_display_(self) -> None:
        self._view.film.viewer.still.display_after(self)

    def _show_state(self, text: str, tone: display.Tone = "neutral", working: bool = False) -> None:
        self.set_status(text, tone)
        self.start_button.disabled = self.minimise_button.disabled = working
        self.pause_button.disabled = not (working and self.running)
        self.reset_button.disabled = self.save_button.disabled = self._session is None
