"""Every nonbonded energy, frame by frame, as `mdrun -rerun` gives it."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import threading
from collections.abc import Generator, Iterator
from concurrent import futures
from typing import Any

import numpy as np

from oclnb.errors import InputError, require_type
from oclnb.formats import TrajectoryFile, TrajectoryFrame, load_system, read_index, select_groups
from oclnb.formats.frames.library import require_mdanalysis
from oclnb.formats.mdp import read_mdp
from oclnb.formats.runs.dump import is_run_file
from oclnb.formats.selection import Atoms, GroupChoice, Index
from oclnb.formats.text import PathLike, as_path, located
from oclnb.nonbonded.selection import Selection
from oclnb.opencl import Runtime
from oclnb.physics import Settings, System, partition
from oclnb.physics.arrays import Floats, read_only, suggestion, whole_number
from oclnb.physics.system import with_potential
from oclnb.physics.terms.groups import Cells
from oclnb.quantities import Quantified, Quantities
from oclnb.trajectories.dispatch import readings_from
from oclnb.trajectories.meter import FrameEnergies, Meter, RerunPlan
from oclnb.trajectories.progress import Progress, progress_bar
from oclnb.trajectories.residues import map_cells, partner_cells
from oclnb.trajectories.results import EnergySeries
from oclnb.workers.child import Target

_OPTIONS = ("kernel", "flavour", "defines", "overrides", "arguments", "potential")


class Rerun(Quantified):
    """Follows every nonbonded energy over a trajectory, each frame in its own box.

    Args:
        system, settings: the atoms and their interactions. PME's grid suits the system's box.
        trajectory: an .xtc, .trr or other file of `TrajectoryFile`. Nothing is written beside it.
        groups: the energy groups, as for `formats.select_groups`: names such as "Backbone" and
            "SOL", or MDAnalysis selections. No two may share an atom.
        index: an .ndx file, or a mapping from names to indices, in which names are looked up first.
        residues: the atoms of a residue-by-residue map, given as one group is. True takes all but
            water and ions.
        partner: a group, such as a ligand, with which each residue's whole energy is wanted. The
            residues are those of `residues`, or else all but water and ions.
        every: use only every so many frames, from the first on.
        dt: the time step in ps, for a file that has steps in place of times, as a LAMMPS dump does.
        options: `kernel`, `flavour`, `defines`, `overrides`, `arguments` and `potential`, as for
            `Nonbonded`.

    Attributes:
        result: the `EnergySeries` so far. It outlasts an interrupt or an error.

    Example:
        rerun = oclnb.Rerun(system, settings, "md.xtc", groups=["Protein", "SOL"])
        rerun.run(rt)["Coul-SR:Protein-SOL"].mean()
    """

    def __init__(
        self,
        system: System,
        settings: Settings,
        trajectory: PathLike,
        *,
        groups: GroupChoice | None = None,
        index: Index | None = None,
        residues: Atoms | bool | None = None,
        partner: Atoms | None = None,
        every: int = 1,
        dt: float | None = None,
        **options: Any,
    ) -> None:
        system = with_potential(require_type(system, System), options.pop("potential", None))
        self.system, self.settings = system, require_type(settings, Settings)
        for name in options.keys() - _OPTIONS:
            known = [*_OPTIONS, "groups", "index", "residues", "partner", "every", "dt"]
            raise InputError(f"{name!r} is not a keyword here.{suggestion(name, known)}")
        self._every = whole_number("every", every, 1, 10**9)
        self._file = TrajectoryFile(trajectory, system.n_atoms, box=system.box, dt=dt)
        require_mdanalysis("a rerun")
        settings.box_for(system)
        chosen = select_groups(system, () if groups is None else groups, index=index)
        cells = Cells(*partition(system, chosen)) if chosen else None
        self._plan = RerunPlan(
            system,
            settings,
            cells,
            residues=map_cells(system, residues, index),
            options=options,
            partner=partner_cells(system, partner, residues, index),
        )

        selection = Selection.of(system, settings)
        self._refusals = tuple(map(str, selection.refusals))
        self.result = EnergySeries(
            self._file.path.name,
            names=(),
            table=np.empty((0, 1)),
            groups=cells.names if cells else (),
            left_out=selection.left_out(system, settings),
        )
        self._rows = np.empty((0, 1))  # The result's table is its start. It doubles when full.
        self._running = threading.Lock()

    @classmethod
    def from_files(
        cls,
        trajectory: PathLike,
        conf: PathLike,
        top: PathLike | None = None,
        mdp: PathLike | None = None,
        *,
        groups: GroupChoice | None = None,
        index: PathLike | None = None,
        **keywords: Any,
    ) -> Rerun:
        """From the files of a GROMACS run. Names of groups mean what they would to grompp.

        Args:
            trajectory: the frames.
            conf, top, mdp: as for `load_system`. A .tpr as `conf` stands for all three.
            groups: by default `energygrps`. An empty list gives none.
            index: an .ndx file.
            keywords: the other keywords of `Rerun`.

        Example:
            oclnb.Rerun.from_files("md.xtc", "md.tpr", residues=True).run()
        """
        system = load_system(conf, top, mdp=mdp)
        run_files = [name for name in (top, conf) if name and is_run_file(as_path(name))]
        if mdp is None and not run_files:
            raise InputError("name the run's parameters too, as in mdp='md.mdp'")
        parameters = read_mdp(mdp or run_files[0])
        keywords.setdefault("dt", parameters.time_step())
        listed = None if index is None else read_index(index)
        if groups is None:
            with located(parameters.path):
                groups = select_groups(system, parameters.energy_groups(), index=listed)
        return cls(
            system, parameters.settings(), trajectory, groups=groups, index=listed, **keywords
        )

    def run(
        self,
        rt: Runtime | str | None = None,
        *,
        executor: futures.Executor | None = None,
        progress: Progress | bool = True,
        stop: threading.Event | None = None,
    ) -> EnergySeries:
        """Compute the frames that are not yet in `result`, and return it.

        So a second call goes on after an interrupt, or takes in what a running job has added.

        Args:
            rt: the device, as a `Runtime` or by name. By default it is the best that works.
            executor: where to compute batches of frames, such as a Dask client's `get_executor()`.
            progress: whether to show a bar, or a function that gets the result after each frame.
            stop: set it, from `progress` or another thread, to return what is done so far.
        """
        if not isinstance(executor, futures.Executor | None):
            raise InputError(
                f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}; "
                "for Dask, pass client.get_executor()"
            )
        if not self._running.acquire(blocking=False):
            raise InputError("this rerun is running already")
        stop = stop or threading.Event()
        with contextlib.ExitStack() as stack:
            stack.callback(self._running.release)
            self.result = dataclasses.replace(self.result, complete=False)
            if progress is True:
                progress = stack.enter_context(progress_bar(len(self.result)))
            shares: list[float] = []
            frames = stack.enter_context(contextlib.closing(self._frames(shares)))
            readings = self._readings(rt, executor, frames, stop)
            for reading in stack.enter_context(contextlib.closing(readings)):
                self._keep(reading, shares.pop(0))
                if progress:
                    progress(self.result)
                if stop.is_set():
                    break
        if not stop.is_set():
            notes = (*self._refusals, *self._file.notes)
            self.result = dataclasses.replace(self.result, complete=True, share_done=1, notes=notes)
        return self.result

    def __repr__(self) -> str:
        return f"<Rerun of {self.system.name}: {self.result.summary()}>"

    def _repr_html_(self) -> str:
        return self.result._repr_html_()

    def _quantities(self) -> Quantities:
        return self.result._quantities()

    def _frames(self, shares: list[float]) -> Generator[TrajectoryFrame]:
        """Those that are still to do. `shares` gets how far into the file each of them ends."""
        has_box = self.settings.box_for(self.system) is not None
        no_box = "Frames without a box were given that of the structure."
        wanted = self._file.frames(every=self._every, done=self.result.time.tolist())
        with contextlib.closing(wanted):
            for frame in wanted:
                if has_box and frame.box is None and no_box not in self._file.notes:
                    self._file.notes.append(no_box)
                shares.append(self._file.share_read)
                yield frame if self.settings.pbc == "xyz" else frame._replace(box=None)

    def _readings(
        self,
        rt: Runtime | str | None,
        executor: futures.Executor | None,
        frames: Iterator[TrajectoryFrame],
        stop: threading.Event,
    ) -> Generator[FrameEnergies]:
        if executor is not None:
            target = Target.of(rt) if isinstance(rt, Runtime) else Target(rt)
            yield from readings_from(executor, self._plan, target, frames, stop)
            return
        with contextlib.nullcontext(rt) if isinstance(rt, Runtime) else Runtime(rt) as runtime:
            with futures.ThreadPoolExecutor(1) as reader:  # Decoders start while the kernels load.
                first = reader.submit(list, itertools.islice(frames, 1))
                meter = Meter(runtime, self._plan)
            yield from meter.measure_all(itertools.chain(first.result(), frames))

    def _keep(self, reading: FrameEnergies, share: float) -> None:
        """`result` is replaced in one step, so an interrupt never leaves half a frame in it."""
        done, count = self.result, len(self.result)
        # Only some frames may have the rows of far exclusions. In the others these are 0.
        names = max(reading.names, done.names, key=len)
        if count == len(self._rows) or len(names) > len(done.names):
            rows = np.zeros((2 * count + 1, 1 + len(names)))
            rows[:count, [0, *(1 + names.index(name) for name in done.names)]] = done.table
            self._rows = rows
        values = reading.values
        if len(reading.names) < len(names):
            values = np.array([*(dict.fromkeys(names, 0.0) | reading.terms).values()])
        self._rows[count, 0], self._rows[count, 1:] = reading.time, values
        residues: tuple[Cells, Floats] | None = None
        if self._plan.residues and reading.residues is not None:
            before = done._residues[1] if done._residues else 0.0
            residues = self._plan.residues, before + reading.residues
        partner = None
        if self._plan.partner:
            sums = done._partner[1] if done._partner else {}
            partner = (
                self._plan.partner,
                {**sums, **{k: sums.get(k, 0) + v for k, v in reading.partner.items()}},
            )
        self.result = dataclasses.replace(
            done,
            names=names,
            table=read_only(self._rows[: count + 1]),
            share_done=share,
            notes=(*self._refusals, *self._file.notes),
            _residues=residues,
            _partner=partner,
        )
