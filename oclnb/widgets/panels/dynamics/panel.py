"""The controls of a run, and the loop that drives it."""

from __future__ import annotations

import dataclasses
import functools
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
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
from oclnb.storage import free_path
from oclnb.widgets.core.card import Status
from oclnb.widgets.core.controls import HtmlView, control, row
from oclnb.widgets.core.export import given_line, python_cell
from oclnb.widgets.core.job import Job
from oclnb.widgets.core.outcome import Inputs, Outcome
from oclnb.widgets.core.panel import Panel, RuntimeLike
from oclnb.widgets.core.saving import saved_note
from oclnb.widgets.panels.dynamics.session import (
    ADJUSTABLE,
    Moment,
    Script,
    ScriptedRun,
    report_interval,
)
from oclnb.widgets.panels.dynamics.view import RunView
from oclnb.widgets.parts.systems import GIVEN, SYSTEMS, BuiltIn, built_in, system_options

_SHORTEST_REPORT = 1 / 30  # Seconds. A small system would flash by, and fill the memory.
_EXAMPLE_STEPS = 500


@dataclass(frozen=True, eq=False)
class _Stage(Inputs):
    """What a run belongs to. Its conditions may change as it goes."""

    system: System
    device: str
    rt: Runtime = field(compare=False)


class DynamicsPanel(Panel[_Stage, Moment]):
    """Dynamics to watch and steer.

    `start` runs it in the background, while other cells work. `run` blocks, and raises on failure.
    Each system keeps its run on each device, until Reset.

    Args:
        rt: a `Runtime`, or a `ContextPanel` to follow.
        system: a `System`, "argon" (the default), "salt", "salt_water" or "water".
        settings: the interactions.
    """

    def __init__(
        self, rt: RuntimeLike, system: System | str | None = None, settings: Settings | None = None
    ) -> None:
        if not isinstance(settings, Settings | None):
            raise InputError("the arguments are a Runtime, a System and Settings, in that order")
        self.settings = settings
        self._given: System | None = None
        self._runs: dict[tuple[System, str], Outcome[_Stage, Moment]] = {}  # The latest last.
        self._checked: _Stage | None = None
        self._take("argon" if system is None else system)
        super().__init__("Dynamics", rt)
        self._view = RunView()
        self.system_choice = control(ipywidgets.Dropdown, "System")
        self.temperature_slider = control(
            ipywidgets.FloatSlider,
            "Temperature (K)",
            step=1,
            readout_format=".0f",
            continuous_update=False,
            width="25em",
        )
        self.thermostat_box = control(ipywidgets.Checkbox, "Thermostat")
        self.dt_box = control(ipywidgets.FloatText, "Time step (fs)", step=0.5, width="11.5em")
        conditions = self.temperature_slider, self.thermostat_box, self.dt_box
        self.watch(self._system_picked, self.system_choice)
        self.watch(self._read_conditions, *conditions)

        def can_run() -> bool:
            return self.read_inputs()[0] is not None

        self.start_button = self.button(
            "Start", lambda: self._advance(None), starts=True, when=can_run, primary=True
        )
        self.pause_button = self.stop_button
        self.pause_button.description = "Pause"
        self.reset_button = self.button(
            "Reset",
            self.reset,
            when=lambda: self.outcome and not self.stale,
            tooltip="Back to time 0",
        )
        self.minimise_button = self.button(
            "Minimise", self.minimise, starts=True, when=can_run, tooltip="Relax close contacts"
        )
        self.path_box = control(ipywidgets.Text, "Trajectory", value="run.trr", width="15em")
        self.save_button = self.button(
            "Save", self.save, when=lambda: self._moment, tooltip="As .trr, with a .gro beside it"
        )
        self._note = HtmlView()
        buttons = self.start_button, self.pause_button, self.reset_button, self.minimise_button
        self.arrange(
            [row(self.system_choice, *buttons, self.path_box, self.save_button), row(*conditions)],
            [self._note, self._view.readout, self._view.pictures],
        )

    @property
    def outcome(self) -> Outcome[_Stage, Moment] | None:
        """The run of the chosen system on this device, or else its latest on another."""
        runs = {
            device: run for (system, device), run in self._runs.items() if system is self.system
        }
        return runs.get(self.rt.device.id) or next(reversed(runs.values()), None)

    @outcome.setter
    def outcome(self, outcome: Outcome[_Stage, Moment] | None) -> None:
        if outcome is not None:
            key = outcome.inputs.system, outcome.inputs.device
            self._runs = {k: run for k, run in self._runs.items() if k != key} | {key: outcome}

    @property
    def history(self) -> History:
        """Every report of the run on show. Safe to read during a run."""
        while self.running and not self.job.is_mine and self._moment is None:
            time.sleep(_SHORTEST_REPORT)  # Its kernels are being built.
        return (self._moment or self._act("Building", lambda run, job: None)).run.dynamics.history

    @property
    def dynamics(self) -> Dynamics:
        """The run itself. Asking for it pauses the panel, so that only one of you drives it."""
        return self._act("Building", lambda run, job: run.follow(self.conditions)).run.dynamics

    def choose(self, system: System | str) -> None:
        """Turn to `system`, given as for the panel, under conditions that suit it."""
        self.pause()
        self._take(system)
        if self._moment is not None:
            self.conditions = self._moment.run.dynamics.conditions
        self.refresh()

    def adjust(self, **changes: Any) -> None:
        """Change the conditions, also during a run.

        Args:
            changes: `dt` in ps, `temperature` in K, and `thermostat` as True or False.
        """
        if unknown := sorted(changes.keys() - ADJUSTABLE):
            choices = ", ".join(ADJUSTABLE)
            raise InputError(f"{unknown[0]!r} cannot be adjusted; choose from {choices}")
        self.conditions = dataclasses.replace(self.conditions, **changes)
        self.refresh()

    def start(self, action: Callable[[], object] | None = None) -> None:
        """Run in the background until `pause`. What goes wrong is shown, and kept in `error`.

        Args:
            action: another of the panel's methods, to call there instead.
        """
        self.current_inputs()
        if not self.running or self.job.stopping.is_set():
            self.pause()
            super().start(action)

    def pause(self, *, wait: bool = True) -> None:
        """Stop at the next report. Without `wait`, return before the run has got there."""
        if not self.job.is_mine:
            self.job.close() if wait else self.stop()

    def run(self, steps: int) -> History:
        """Take `steps` steps now, showing them as they go, and give the history so far."""
        return self._advance(whole_number("steps", steps, 0, MAX_STEP)).run.dynamics.history

    def minimise(self) -> Minimisation:
        """Relax close contacts, which would blow a run up."""
        relaxed = self._act("Minimising", lambda run, job: run.minimise(job.stopping)).minimisation
        assert relaxed is not None
        return relaxed

    def reset(self) -> None:
        """Back to time 0, with the present temperature, thermostat and time step."""
        self._act("Resetting", lambda run, job: run.reset(self.conditions))

    def save(self, path: str | os.PathLike[str] | None = None) -> tuple[Path, Path]:
        """Write the trajectory on show, as `Trajectory.save` does. Also during a run.

        Args:
            path: the .trr file. By default it is the name in the box, with a number added if
                that or its .gro exists.
        """
        if (moment := self._moment) is None:
            raise InputError("there is no trajectory yet: start the run first")
        asked = Path(self.path_box.value.strip() if path is None else path).expanduser()
        numbered = path is None and asked.suffix.lower() == ".trr"
        trajectory = moment.run.dynamics.trajectory
        names, frames = trajectory.save(free_path(asked, ".gro") if numbered else asked)
        so_far = f"That is the run up to about step {moment.report.step:,}. It has gone on since."
        note = saved_note(frames, names, instead_of=asked)
        self.say(display.join(note, display.note(so_far)) if self.running else note)
        return names, frames

    def _ipython_display_(self) -> None:
        self._view.replay.viewer.still.display_after(self)

    # The panel

    def inputs(self) -> _Stage:
        stage, checked = _Stage(self.system, self.rt.device.id, self.rt), self._checked
        stage.rt.require_results("dynamics")
        if checked is None or stage.changed_since(checked):
            Bodies(stage.system, resolve(stage.rt, stage.system, self.settings, None)[0])
            self._checked = stage
        return stage

    def _act(self, activity: str, action: Callable[[ScriptedRun, Job], Any]) -> Moment:
        """Do something to the run of this system on this device, which is built if need be."""

        def work(stage: _Stage, job: Job) -> Moment:
            earlier = self.fresh_value(stage)
            if earlier and (
                earlier.run.dynamics.rt is stage.rt or not earlier.run.dynamics.rt.closed
            ):
                run, moment = earlier.run, earlier
            else:
                job.stage("Building the kernels")
                problem = stage.system, self.settings, self.conditions
                run = job.stoppable(lambda: ScriptedRun(stage.rt, *problem))
                moment = run.moment()
            self.publish(moment)
            job.stage(activity)
            return run.moment(action(run, job))

        self.pause()
        return self.perform(activity, work)

    def _advance(self, steps: int | None) -> Moment:
        """Without a number of `steps`, it goes on at a pace for watching."""

        def advance(run: ScriptedRun, job: Job) -> None:
            first, total = run.dynamics.latest.step, MAX_STEP if steps is None else steps
            while (done := run.dynamics.latest.step - first) < total:
                if job.stopping.is_set() or run.dynamics.rt.device != self.rt.device:
                    return
                earliest = time.monotonic() + _SHORTEST_REPORT
                run.advance(total - done, self.conditions)
                self.publish(run.moment(), at_once=steps is None)
                if steps is None:
                    job.stopping.wait(earliest - time.monotonic())
                else:
                    job.progress(done, steps)

        return self._act("running", advance)

    def idle_status(self, outcome: Outcome[_Stage, Moment] | None, change: str) -> Status:
        if self.read_inputs()[0] is None:
            return "cannot run", "bad"
        if outcome and isinstance(outcome.error, BlowUpError) and not change:
            return "blew up", "bad"
        return super().idle_status(outcome, change)

    def status(self, value: Moment | None) -> Status:
        if value and value.minimisation:
            return "minimised", "neutral"
        return "paused" if value and value.report.step else "ready", "neutral"

    def render(self, inputs: _Stage | None, outcome: Outcome[_Stage, Moment] | None) -> None:
        now, slider, moment = self.conditions, self.temperature_slider, self._moment
        self.put(self.system_choice, self._key, system_options(self._given))
        slider.max = max(self._like.hottest, now.temperature)
        self.put(slider, now.temperature)
        self.put(self.thermostat_box, bool(now.thermostat))
        self.put(self.dt_box, round(now.dt * 1e3, 9))
        others = [
            f"{system.name[:40]} on {run.inputs.rt.device.name}"
            for (system, _), run in self._runs.items()
            if run is not outcome and run.value and run.value.report.step
        ]
        kept = display.note(f"Also kept, to go on with or to save: {'; '.join(others)}.")
        self._note.show((moment and moment.minimisation) or (kept if others else None))
        if inputs is None and moment is None:
            self._view.clear()
        else:
            self._view.render(self.system, moment, is_moving=self.is_performing)

    def python(self, stage: _Stage) -> str:
        """The cell repeats the run, with each adjustment at the step where it was made."""
        moment = self.fresh_value(stage)
        fresh = Script(self.conditions, report_interval(stage.rt, stage.system))
        script, end = (moment.run.script, moment.report.step) if moment else (fresh, 0)
        code = self._like.code(self._like.size_in_motion)
        return python_cell(
            stage.rt,
            given_line("system", stage.system) if self._key == GIVEN else f"system = {code}",
            *script.lines(end or _EXAMPLE_STEPS, self.settings),
            "oclnb.plots.plot_history(dynamics)",
        )

    def choices(self) -> dict[str, Any]:
        conditions = {name: getattr(self.conditions, name) for name in ADJUSTABLE}
        return {"system and conditions": [self._key, conditions]}

    def restore(self, choices: Mapping[str, Any]) -> None:
        for key, conditions in choices.values():
            self.choose(self._given if key == GIVEN and self._given else key)
            self.adjust(**conditions)

    @property
    def _moment(self) -> Moment | None:
        outcome = self.outcome
        return outcome.value if outcome else None

    def _take(self, system: System | str) -> None:
        if isinstance(system, System):
            if system is not self._given:  # The menu will no longer lead to the one before.
                self._runs = {k: run for k, run in self._runs.items() if k[0] is not self._given}
            self._key, self._like, self._given = GIVEN, _resembling(system), system
            self.system = system
        else:
            self._key, self._like = system, built_in(system)
            self.system = _built(self._like)
        self.conditions = Conditions(self._like.dt, self._like.temperature, True, 1.0, seed=0)

    def _system_picked(self) -> None:
        key = self.system_choice.value
        self.choose(self._given if key == GIVEN and self._given else key)

    def _read_conditions(self) -> None:
        if not (typed := self.dt_box.value) > 0:
            raise InputError(f"The time step must be above 0 fs, not {typed:g}.")
        self.adjust(
            dt=round(typed / 1e3, 12),
            temperature=self.temperature_slider.value,
            thermostat=self.thermostat_box.value,
        )


@functools.cache
def _built(kind: BuiltIn) -> System:
    return kind.build(kind.size_in_motion)


def _resembling(system: System) -> BuiltIn:
    """The built-in system whose conditions suit the user's."""
    elements = set(system.elements.tolist())
    return SYSTEMS[
        "argon" if elements == {"Ar"} else "salt" if elements == {"Na", "Cl"} else "water"
    ]
