"""The device's side of dynamics: its buffers, and the loop that feeds it launches.

The host never waits between steps. It enqueues a batch, and the kernels themselves notice when the
list expires: from then on they return at once. The host finds that in the status after the batch,
searches again, and goes on from the step at which they stopped. So no pair is ever missed.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyopencl as cl

from oclnb.dynamics.bodies import Bodies
from oclnb.dynamics.pace import Pace
from oclnb.forces import layout
from oclnb.forces.frame import Fixed
from oclnb.forces.transfers import staging_array
from oclnb.nonbonded.engine import Clusters
from oclnb.nonbonded.pairlist.lists import read_status
from oclnb.nonbonded.pipeline import ForcePipeline
from oclnb.nonbonded.split import NON_LOCAL_QUEUE, hand_over
from oclnb.opencl import Buffer, Device, Launch, Runtime
from oclnb.physics.arrays import Floats

_STEPS_QUEUE, _TERMS_QUEUE = "steps", "terms"
# Beyond this, `collect`, which reads the slots in order, is worth a launch of its own.
_MANY_ATOMS = 200_000


class BlownUp(NamedTuple):
    atom: int
    step: int


class Checkpoint(NamedTuple):
    """A state on the device that outlives the stepper that it came from."""

    positions: Buffer
    velocities: Buffer

    @classmethod
    def allocate(cls, rt: Runtime, atoms: int) -> Checkpoint:
        return cls(*(rt.buffer(f"kept_{name}", 12 * atoms) for name in cls._fields))


def runs_queues_together(device: Device) -> bool:
    """NVIDIA's driver also starts work without a flush, which would cost what the overlap gains."""
    return device.vendor == "nvidia"


class Stepper:
    """Moves `bodies` under all terms of `pipeline`, whose engine must be a cluster kernel."""

    def __init__(self, pipeline: ForcePipeline, bodies: Bodies) -> None:
        engine = pipeline.engine
        assert isinstance(engine, Clusters)
        self.pipeline, self.engine = pipeline, engine
        self.space, self.rt = engine.space, engine.space.rt
        self.step = 0
        self.searches = 0
        self._pace = Pace()
        # Steps that stay out of the trace need no timestamps, which make a launch dearer.
        split = engine.parts > 1
        self._untimed = self.rt.queue if split else self.rt.new_queue(_STEPS_QUEUE, timed=False)
        space, atoms = self.space, bodies.system.n_atoms
        space["body_count"] = len(bodies.records)
        space.put("bodies", bodies.records)
        space.put("inverse_masses", bodies.inverse_masses.astype(np.float32))
        space.allocate("kinetic", len(bodies.records))
        for name in ("velocities", "downhill"):
            space.allocate(name, atoms, 12)
        self._program = self.rt.build("dynamics/motion.cl")
        self._beside: cl.CommandQueue | None = None  # The queue of the further terms.
        has_terms = bool(pipeline.term_launches(energies=False))
        if has_terms and not split and runs_queues_together(self.rt.device):
            self._beside = self.rt.new_queue(_TERMS_QUEUE, timed=False)
        self._terms_done: list[cl.Event] = []
        beside = int(self._beside is not None)
        self._advance = [
            self.over_bodies("advance", start=0, collected=flag, terms_beside=beside)
            for flag in (0, 1)
        ]
        self._always_collect = has_terms or atoms > _MANY_ATOMS
        buffers = engine.list.buffers
        self._prunes_often = buffers.inner < buffers.outer  # Or else only after a search.
        self._just_searched = False
        self._collected = False  # Whether the forces are in input order, or still in the slots.
        self._close = self.over_bodies("close_step", kick=0.0)
        self._positions = staging_array(self.rt, (atoms, 3), np.uint32)
        self._positions_came = False

    def over_bodies(self, kernel: str, **own: float) -> Launch:
        return self.space.over_items(self._program.kernel(kernel), self.space["body_count"], **own)

    def start(self, step: int) -> None:
        """Take the positions and velocities on the device as those of `step`, and start afresh."""
        self.rt.finish()
        status = layout.record(layout.STATUS, moved_step=step, closed_step=step)
        self.space["status"].upload(np.array([status]))
        self.engine.clear()
        self.step, self._positions_came, self._pace = step, False, Pace()
        self._search()
        self._forces(energies=True)
        self.close(kick=0.0)

    def save(self, checkpoint: Checkpoint) -> None:
        for name, kept in checkpoint._asdict().items():
            self.space[name].copy_to(kept)

    def restore(self, checkpoint: Checkpoint, step: int) -> None:
        for name, kept in checkpoint._asdict().items():
            kept.copy_to(self.space[name])
        self.start(step)

    def advance(self, steps: int) -> BlownUp | None:
        """The last step computes energies, and is the only one that goes into the trace."""
        target, untimed = self.step + steps, self._untimed
        self.rt.finish()
        while self.step < target:
            end = min(self._pace.batch_end(self.step), target)
            renew = end == self._pace.renewal
            for step in range(self.step + 1, end + 1):
                self._step(step, last=step == target, forces=step < end or not renew)
            self._join()
            status = read_status(self.space, None if end == target else untimed)
            self.step = int(status["moved_step"])
            if status["blown_up"]:
                return BlownUp(int(status["blown_up"]) - 1, self.step)
            if status["expired"]:
                self._pace.expired(self.step)
            if status["expired"] or renew:
                self._search(untimed)
                self._forces_of_step(last=self.step == target)
        return None

    def evaluate(self) -> None:
        """Forces and energies, for positions that were changed without a step."""
        self._positions_came = False
        self._forces(energies=True, placed=False)
        if read_status(self.space)["expired"]:
            self._search()
            self._forces(energies=True)

    def close(self, kick: float) -> None:
        """Bring the velocities level with the positions, and find the kinetic energy."""
        self._close.set("kick", kick)
        self._close.enqueue()

    def kinetic_energy(self) -> float:
        """In kJ/mol, as of the last `close`."""
        return float(self.space["kinetic"].read(np.float32).sum(dtype=np.float64))

    def vectors(self, name: str) -> Floats:
        """A buffer of three floats for each atom, as (N, 3) in float64."""
        return self.space[name].read(np.float32).reshape(-1, 3).astype(np.float64)

    def positions(self) -> Fixed:
        if self._positions_came:
            self.rt.finish()
        else:
            self.space["positions"].download(self._positions)
        return self._positions

    def _search(self, queue: cl.CommandQueue | None = None) -> None:
        self.engine.search(queue or self.rt.queue)
        self.searches += 1
        self._just_searched = True
        self._pace.searched(self.step)

    def _step(self, step: int, *, last: bool, forces: bool) -> None:
        move = self._advance[self._collected]
        move.set(0, np.uint32(step - 1))
        if last:
            self.rt.finish()
            move()
        else:
            moved = move.enqueue(self._untimed, self._terms_done)
        if forces and not last and self._beside and not self.engine.fixed_point:
            self._forces_side_by_side(moved)
        elif forces:
            self._forces_of_step(last=last)

    def _forces_side_by_side(self, moved: cl.Event) -> None:
        """The small kernels of PME leave most of a GPU idle, so they run beside the pairs."""
        work, after = self.engine.work(energies=False), [moved]
        for launch in self._pruning() + work.parts:
            launch.enqueue(self._untimed)
        for launch in self.pipeline.term_launches(energies=False):
            self._terms_done, after = [launch.enqueue(self._beside, after)], []
        self._collected = False

    def _pruning(self) -> list[Launch]:
        due, self._just_searched = self._prunes_often or self._just_searched, False
        return self.engine.list.prune if due else []

    def _join(self) -> None:
        if self._beside:
            self._untimed.flush()
            self._beside.finish()

    def _forces_of_step(self, *, last: bool) -> None:
        if last:
            self._untimed.finish()
            self._forces(energies=True, traced=True)
        else:
            self._forces(energies=False, queue=self._untimed)

    def _forces(
        self,
        *,
        energies: bool,
        traced: bool = False,
        placed: bool = True,
        queue: cl.CommandQueue | None = None,
    ) -> None:
        """A move and a search both leave the positions `placed` in the slots."""
        work = self.engine.work(energies)
        run = Launch.__call__ if traced else Launch.enqueue
        for launch in ([] if placed else work.place) + self._pruning():
            run(launch, queue)
        if len(work.parts) == 1:
            run(work.parts[layout.LOCAL], queue)
        elif traced:
            self._split(work.parts, download=True)
        else:
            with self.rt.trace.paused():
                self._split(work.parts, download=False)
        self._collected = energies or self._always_collect or self.engine.fixed_point
        if self._collected:
            for launch in work.collect + work.add_up + self.pipeline.term_launches(energies):
                run(launch, queue)

    def _split(self, parts: list[Launch], *, download: bool) -> None:
        """The non-local queue also fetches a report's positions, while the local kernel runs."""
        rt, other = self.rt, self.rt.new_queue(NON_LOCAL_QUEUE)
        placed = hand_over(rt, rt.queue, "positions are placed")
        parts[layout.LOCAL]()
        rt.trace.flush()
        if download:
            self.space["positions"].download(
                self._positions, blocking=False, queue=other, wait_for=placed
            )
        self._positions_came = download
        parts[layout.NON_LOCAL](other, wait_for=placed)
        done = hand_over(rt, other, "non-local forces are done")
        rt.trace.marker(wait_for=done, name="wait for non-local forces")
