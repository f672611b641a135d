"""Dynamics as users see it: run, report, adjust, reset."""

from __future__ import annotations

import dataclasses
import math
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from oclnb.dynamics.bodies import Bodies
from oclnb.dynamics.conditions import BOLTZMANN, Conditions
from oclnb.dynamics.history import History, Report
from oclnb.dynamics.minimiser import Minimisation, minimise
from oclnb.dynamics.stepper import BlownUp, Checkpoint, Stepper
from oclnb.dynamics.trajectory import Trajectory
from oclnb.errors import Error, InputError, UnsupportedError
from oclnb.forces import ForceTerm
from oclnb.forces.frame import Frame, to_nm
from oclnb.forces.guard import Guarded, guarded
from oclnb.nonbonded.calculation import Calculation
from oclnb.nonbonded.calculator import ARGUMENTS
from oclnb.nonbonded.custom.arguments import Arguments
from oclnb.nonbonded.engine import Programs
from oclnb.nonbonded.flavours import FlavourLike
from oclnb.nonbonded.overlaps import refuse_overlaps
from oclnb.nonbonded.pairlist.lists import Buffers
from oclnb.nonbonded.pairs14 import FarExclusions, may_need_far_exclusions
from oclnb.nonbonded.pipeline import ForcePipeline, load_atoms
from oclnb.nonbonded.selection import refuse
from oclnb.opencl import BuildOptions, Runtime
from oclnb.physics import Potential, Settings, System
from oclnb.physics.arrays import Floats, floats, whole_number

MAX_STEP = 2**32 - 1


class BlowUpError(Error):
    """The run became unstable. It has been taken back to its last report."""


class Dynamics(Guarded):
    """Velocity Verlet on the device, for single atoms, ions and rigid water.

    Args:
        rt, system, settings: as for `Nonbonded`. The system needs masses and a box.
        dt: the time step in ps.
        temperature: in K; of the thermostat, and of the first velocities if the system has none.
        thermostat: Langevin's, with `friction` in 1/ps. Without it the energy is constant.
        seed: for the first velocities and the thermostat.
        reciprocal: puts Ewald's exact sum in the place of PME, which is slow for large systems.
        buffer, inner_buffer: how many nm the searched and the pruned list reach past the cut-off.
            They change the speed only: either list is renewed before it could miss a pair.
        split: run the forces as local and non-local work on two queues.
        kernel, flavour, defines, source, overrides, options: as for `Nonbonded`.
        terms, potential, arguments: likewise.

    Attributes:
        calculation: the `Calculation` that gives the forces.
        trajectory: the positions at each report.
        left_out: the terms of GROMACS's potential energy that do not act.

    Example:
        dynamics = oclnb.Dynamics(oclnb.Runtime(), oclnb.water(500), temperature=300)
        dynamics.minimise(20)
        dynamics.run(200).temperature
    """

    _READ_ONLY: ClassVar = {
        **dict.fromkeys(
            [*ARGUMENTS.split(), "buffer", "inner_buffer", "left_out"],
            "make a new Dynamics, from state() to go on where this one is",
        ),
        **dict.fromkeys([*Conditions.__annotations__, "conditions"], "use adjust()"),
    }

    def __init__(
        self,
        rt: Runtime,
        system: System,
        settings: Settings | None = None,
        *,
        dt: float = 0.002,
        temperature: float = 300.0,
        thermostat: bool = True,
        friction: float = 1.0,
        seed: int = 0,
        reciprocal: bool = False,
        buffer: float | None = None,
        inner_buffer: float | None = None,
        split: bool = False,
        kernel: str | None = None,
        flavour: FlavourLike | None = None,
        defines: Mapping[str, Any] | None = None,
        source: str | None = None,
        overrides: Mapping[Any, str] | None = None,
        options: BuildOptions | Sequence[str] | str | None = None,
        terms: Iterable[ForceTerm] | None = None,
        potential: Potential | None = None,
        arguments: Arguments | None = None,
    ) -> None:
        if kernel == "all-pairs":
            raise UnsupportedError("dynamics needs a cluster kernel, not all-pairs")
        edits: dict[str, Any] = {"source": source, "overrides": overrides, "options": options}
        edits |= {"potential": potential, "arguments": arguments}
        how: dict[str, Any] = {"kernel": kernel, "flavour": flavour, "split": split}
        how["reciprocal"] = reciprocal
        self.calculation = calculation = Calculation.of(
            rt, system, settings, defines=defines, terms=terms, **edits, **how
        )
        self.rt, self.flavour = rt, calculation.flavour
        self.system, self.potential = calculation.system, calculation.system.potential
        self.settings = settings = calculation.settings
        self._conditions = Conditions(dt, temperature, thermostat, friction, seed)
        self.left_out = calculation.left_out()
        refuse(calculation.refusals)
        self._bodies = bodies = Bodies(system, settings)
        rt.require_results("dynamics")
        if bodies.has_loose_exclusions and may_need_far_exclusions(
            system, settings, calculation.terms
        ):
            corrected = dataclasses.replace(
                calculation, terms=(*calculation.terms, FarExclusions())
            )
            self.calculation = calculation = corrected.on(rt)
        self._buffers = Buffers.of(rt.device, system.n_atoms, buffer, inner_buffer)
        self._programs = Programs(rt, calculation)
        start = Frame(bodies.box, system.positions, settings.max_cutoff)
        self._start = start.centred()
        self._stepper = self._new_stepper()
        self._checkpoints = [Checkpoint.allocate(rt, system.n_atoms) for _ in range(2)]
        self._log: list[tuple[Report, Checkpoint]] = []  # Only the last checkpoint still holds.
        self._thermostat: tuple[tuple[float, float | None], ...] = ()
        self.trajectory = Trajectory(self.system)
        super().__init__()
        self.reset()

    @property
    def conditions(self) -> Conditions:
        """The time step and the thermostat, as `adjust` last left them."""
        return self._conditions

    @property
    def latest(self) -> Report:
        """The last report, which is that of the present state."""
        return self._log[-1][0]

    @property
    def history(self) -> History:
        """Every report since the last reset."""
        return self._history_from(0)

    @property
    def searches(self) -> int:
        """How often the pair list has been built."""
        return self._stepper.searches

    @property
    @guarded
    def energies(self) -> dict[str, float]:
        """The terms of the potential energy now, in kJ/mol, under the names of GROMACS's md.log."""
        return self._stepper.pipeline.energies()

    @property
    @guarded
    def positions(self) -> Floats:
        """(N, 3) in nm, with whole molecules whose first atom is in the box."""
        return self._read_positions()

    @property
    @guarded
    def velocities(self) -> Floats:
        """(N, 3) in nm/ps."""
        return self._stepper.vectors("velocities")

    @property
    @guarded
    def forces(self) -> Floats:
        """(N, 3) in kJ/mol/nm, of all terms, with those on virtual sites moved to their parents."""
        return self.system.virtual_sites.spread(
            self._read_positions(), self._stepper.vectors("forces")
        )

    @guarded
    def state(self) -> System:
        """The system as it is now, with its velocities."""
        positions, velocities = self._read_positions(), self._stepper.vectors("velocities")
        return self.system.replace(positions=positions, velocities=velocities)

    @guarded
    def run(self, steps: int, *, report_every: int = 50, snapshots: bool = True) -> History:
        """Advance, and give the reports of this run, from its start to its end.

        Args:
            steps: how many time steps to take.
            report_every: the steps between reports. Each report adds to `history`.
            snapshots: whether each report also adds its positions to `trajectory`.

        Raises:
            BlowUpError: after it, as after an interrupt, the state is that of the last report.
        """
        end = self.latest.step + whole_number("steps", steps, 0, MAX_STEP - self.latest.step)
        every = whole_number("report_every", report_every, 1, MAX_STEP)
        first, stepper, dt = len(self._log) - 1, self._stepper, self.conditions.dt
        while (count := min(every, end - self.latest.step)) > 0:
            if blown := stepper.advance(count):
                raise self._blow_up(blown)
            stepper.close(kick=dt / 2)
            self._report(self.latest.time + count * dt, snapshot=snapshots)
        return self._history_from(first)

    @guarded
    def minimise(
        self, max_steps: int = 200, *, tolerance: float = 100.0, stop: threading.Event | None = None
    ) -> Minimisation:
        """Go downhill by steepest descent. The clock stands still.

        Args:
            max_steps: the most steps to try.
            tolerance: stop once no force is above this, in kJ/mol/nm.
            stop: another thread can set it to end early. What has been gained stays.
        """
        limit = whole_number("max_steps", max_steps, 0, MAX_STEP)
        enough = float(floats("tolerance", tolerance, ()))
        lowest = self._spare_checkpoint()
        with self.rt.trace.paused():
            self._stepper.save(lowest)
        try:
            with self.rt.trace.paused():
                outcome = minimise(
                    self._stepper, lowest.positions, limit, enough, stop or threading.Event()
                )
        except KeyboardInterrupt:  # The stepper may have stopped anywhere, but the gain stays.
            self._recover()
            self._settle_at(lowest)
            raise
        self._settle_at(lowest)
        return outcome

    @guarded
    def adjust(self, **changes: Any) -> None:
        """Change `dt`, `temperature`, `thermostat`, `friction` or `seed` for the steps to come."""
        known = [field.name for field in dataclasses.fields(Conditions)]
        if unknown := changes.keys() - known:
            name = unknown.pop()
            raise InputError(f"{name!r} cannot be adjusted; choose from {', '.join(known)}")
        self._conditions = dataclasses.replace(self.conditions, **changes)
        self._stepper.space["step"] = self.conditions.record()
        earlier = [setting for setting in self._thermostat if setting[0] < self.latest.time]
        self._thermostat = (*earlier, (self.latest.time, self.conditions.target))

    @guarded
    def reset(self) -> None:
        """Back to the system's own positions and time 0, under the present conditions."""
        stepper, given, now = self._stepper, self.system.velocities, self.conditions
        drawn = given is None or not given.any()
        velocities = self._bodies.random_velocities(now.temperature, now.seed) if drawn else given
        self.rt.finish()
        stepper.space["positions"].upload(self._start.fixed)
        stepper.space["velocities"].upload(np.asarray(velocities, np.float32))
        stepper.over_bodies("descend", scale=0.0).enqueue()
        stepper.start(0)
        refuse_overlaps(self.system, self.settings, self._stepper.vectors("forces"), None)
        if drawn and (found := self._temperature(stepper.kinetic_energy())) > 0:
            exact = self._stepper.vectors("velocities") * math.sqrt(now.temperature / found)
            stepper.space["velocities"].upload(exact.astype(np.float32))
            stepper.close(kick=0.0)
        self._report(0.0, snapshot=True, anew=True)
        self._thermostat = ((0.0, now.target),)

    def _new_stepper(self) -> Stepper:
        atoms = load_atoms(self.rt, self.calculation)
        atoms["step"] = self.conditions.record()
        for name in ("positions", "forces"):
            atoms.allocate(name, self.system.n_atoms, 12)
        atoms["term_forces"] = atoms["forces"]
        atoms.allocate("energies", self.system.n_atoms, 8)
        pipeline = ForcePipeline(atoms, self._programs, self.system, self._start, self._buffers)
        return Stepper(pipeline, self._bodies)

    def _recover(self) -> None:
        """Go back to the last report."""
        self.rt.finish()
        (report, checkpoint), stepper = self._log[-1], self._new_stepper()
        stepper.searches = self.searches
        stepper.restore(checkpoint, report.step)
        self._stepper = stepper

    def _settle_at(self, relaxed: Checkpoint) -> None:
        """At step 0 the record starts anew, so that the plots start from the relaxed state."""
        step, time = self.latest.step, self.latest.time
        self._stepper.restore(relaxed, step)
        self._report(time, snapshot=step == 0, anew=step == 0)

    def _spare_checkpoint(self) -> Checkpoint:
        """The one that the last report does not need."""
        first, second = self._checkpoints
        return second if self._log and self._log[-1][1] is first else first

    def _history_from(self, first: int) -> History:
        reports = tuple(report for report, _ in self._log[first:])
        return History(reports, self.system.n_atoms, self._thermostat)

    def _potential(self) -> tuple[float, float]:
        """The energies as a `Report` has them: all that is not Coulomb's counts as `lj`."""
        energies = self._stepper.pipeline.energies()
        coulomb = [energies.pop(name) for name in list(energies) if name.startswith("Coul")]
        return sum(energies.values()), sum(coulomb)

    def _temperature(self, kinetic: float) -> float:
        freedom = self._bodies.degrees_of_freedom(thermostat=self.conditions.thermostat)
        return 2 * kinetic / (BOLTZMANN * freedom)

    def _report(self, time: float, *, snapshot: bool, anew: bool = False) -> None:
        step, kinetic = self._stepper.step, self._stepper.kinetic_energy()
        report = Report(step, time, *self._potential(), kinetic, self._temperature(kinetic))
        if not anew and not math.isfinite(report.total):
            atom = np.isfinite(self._stepper.vectors("forces")).all(axis=1).argmin()
            raise self._blow_up(BlownUp(int(atom), step))
        positions = self._read_positions() if snapshot else None
        trajectory = Trajectory(self.system) if anew else self.trajectory
        self._stepper.save(checkpoint := self._spare_checkpoint())
        # One statement makes it the last report, so an interrupt comes wholly before or after.
        if anew:
            vars(self).update(_log=[(report, checkpoint)], trajectory=trajectory)
        else:
            self._log.append((report, checkpoint))
        if positions is not None:
            trajectory.add(step, time, positions)

    def _read_positions(self) -> Floats:
        fixed = self._stepper.positions() - np.array([self._start.shift, 0, 0], np.uint32)
        return self._bodies.whole(to_nm(fixed, self._bodies.box))

    def _blow_up(self, blown: BlownUp) -> BlowUpError:
        dt = self.conditions.dt
        return BlowUpError(
            f"The run blew up by step {blown.step:,}: {self.system.atom_label(blown.atom)} moved "
            f"impossibly far in one step of {1000 * dt:g} fs ({dt:g} ps). Minimise first, or use a "
            f"shorter step or a lower temperature. The state is back at step {self.latest.step:,}."
        )

    def __repr__(self) -> str:
        atoms = self.system.n_atoms
        return f"<Dynamics: {self.system.name}, {atoms:,} atoms, at step {self.latest.step:,}>"
