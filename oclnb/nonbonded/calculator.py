"""Nonbonded energies and forces of one system on one device."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from oclnb.errors import InputError, UnsupportedError
from oclnb.forces.frame import Frame, frame_of
from oclnb.forces.guard import Guarded, guarded
from oclnb.forces.transfers import Channel
from oclnb.nonbonded import parameters
from oclnb.nonbonded.engine import Clusters, Engine, load_atoms, make_engine, physics_defines
from oclnb.nonbonded.flavours import Flavour, FlavourLike
from oclnb.nonbonded.longrange.reciprocal import compute_reciprocal
from oclnb.nonbonded.overlaps import refuse_overlaps
from oclnb.nonbonded.pairlist.lists import ListedPairs
from oclnb.nonbonded.programs import Programs
from oclnb.nonbonded.result import Energies, Result
from oclnb.nonbonded.split import SplitEvaluation
from oclnb.nonbonded.timings import STAGES, Timings, wall_samples
from oclnb.opencl import BuildOptions, BuildRequest, Operation, Runtime
from oclnb.opencl.programs import DefineValue
from oclnb.opencl.timing import check_samples, time_launches
from oclnb.physics import Settings, System, left_out
from oclnb.physics.arrays import Floats
from oclnb.physics.terms.ewald import WaveVectors
from oclnb.physics.terms.groups import GroupEnergies, Groups, partition
from oclnb.physics.terms.short_range import self_energies
from oclnb.physics.terms.tail import TailCorrection, tail_correction

ARGUMENTS = "rt system settings kernel flavour defines source overrides options transfer split"


class Nonbonded(Guarded):
    """Lennard-Jones and Coulomb within the cut-off. Kernels are built on first use.

    Args:
        settings: by default `Settings()`, or what the flavour needs if one is given.
        kernel: a key of `KERNELS`; by default the tuned one for the device.
        flavour: one of `FLAVOURS`, or text such as "ewald-tabulated/table"; by default the
            cheapest that is exact.
        defines: the kernel's tuning choices, such as CLUSTER.
        source, overrides, options: an edited kernel, its edited headers, and how to compile them,
            as in `BuildRequest`.
        transfer: a key of `STRATEGIES`.
        split: run as local and non-local work on two queues, with transfers beside the kernels.
    """

    _READ_ONLY: ClassVar = {
        **dict.fromkeys(ARGUMENTS.split(), "make a new Nonbonded with it"),
        "positions": "give them to compute()",
    }

    def __init__(
        self,
        rt: Runtime,
        system: System,
        settings: Settings | None = None,
        *,
        kernel: str | None = None,
        flavour: FlavourLike | None = None,
        defines: Mapping[str, Any] | None = None,
        source: str | None = None,
        overrides: Mapping[Any, str] | None = None,
        options: BuildOptions | Sequence[str] | str | None = None,
        transfer: str = "copy",
        split: bool = False,
    ) -> None:
        self.rt, self.system, self.transfer, self.split = rt, system, transfer, split
        self.settings, self.flavour = resolve(rt, system, settings, flavour)
        if split:
            rt.require_results("pair list to split")
        if split and transfer != "copy":
            raise UnsupportedError(f"split work moves data by 'copy', not by {transfer!r}")
        physics = physics_defines(system, self.settings, self.flavour)
        edits = {"source": source, "overrides": overrides, "options": options}
        self._programs = Programs(rt, kernel, physics, defines, **edits)
        self._programs.check_fit(system.n_atoms, split=split)
        self._this_thread = threading.local()  # Its `system` has the positions last computed.
        self._allocate()
        super().__init__()

    @property
    def kernel(self) -> str:
        return self._programs.kernel

    @property
    def request(self) -> BuildRequest:
        """The build of the force kernel, without energies."""
        return self._programs.request

    @property
    def fixed_defines(self) -> dict[str, DefineValue]:
        """The defines of `request` that follow from the system, the settings and the device."""
        return dict(self._programs.fixed_defines)

    @guarded
    def compute(
        self,
        positions: ArrayLike | None = None,
        *,
        energies: bool = True,
        reciprocal: bool | WaveVectors = False,
    ) -> Result:
        """Evaluate at `positions` (N, 3) in nm, or else at the system's own.

        `energies=False` gives forces only, faster. `reciprocal=True` adds Ewald's reciprocal sum,
        and `physics.wave_vectors` in its place chooses the waves.
        """
        self.rt.require_results("energies or forces")
        system = self.system if positions is None else self.system.with_positions(positions)
        self._this_thread.system = system
        return self._compute(system, energies, reciprocal)

    @guarded
    def group_energies(
        self, groups: Groups = None, *, positions: ArrayLike | None = None
    ) -> GroupEnergies:
        """Energies between groups: by default the system's own; see `physics.partition`.

        They are for `positions` (N, 3) in nm, or else for those of this thread's last `compute`.
        """
        self.rt.require_results("energies")
        system = getattr(self._this_thread, "system", self.system)
        system = system if positions is None else system.with_positions(positions)
        names, index = partition(system, groups)
        rows = parameters.atom_lj(system, self.flavour.rule(system))
        own = np.array(self_energies(system, self.settings))
        tables = np.empty((2, len(names), len(names)))
        for other in range(len(names)):
            rows[:, 3] = index == other  # Only energy with these atoms counts.
            self._reload_lj(rows)
            result = self._compute(system)
            halves = np.array([result.atom_lj, result.atom_coulomb]) - own * (index != other)
            tables[:, :, other] = [np.bincount(index, each, len(names)) for each in halves]
        rows[:, 3] = 1
        self._reload_lj(rows)
        return GroupEnergies(
            names, *(tables + tables.transpose(0, 2, 1) * (1 - np.eye(len(names))))
        )

    def build(self) -> None:
        """Build now what `compute` would build on first use. Launches nothing."""
        self._programs.build_all()

    @guarded
    def enqueue(self) -> None:
        """One forces-only evaluation with its transfers, for the sake of its hints and its trace.

        Unlike `compute`, this works on the dry-run device.
        """
        with np.errstate(invalid="ignore"):  # The dry run's "forces" are whatever was in memory.
            self._evaluate(self.system, energies=False)

    @guarded
    def launch(self) -> list[Operation]:
        """Start only the device's work for one forces-only evaluation, on the latest list."""
        return self._launch()

    @guarded
    def time(self, repeats: int = 20, *, stages: Iterable[str] = tuple(STAGES)) -> Timings:
        """Time each stage after warming up. The repeats stay out of the trace and the hints."""
        rt, wanted = self.rt, set(stages)
        rt.require_results("times")
        check_samples(repeats)
        for stage in wanted - STAGES.keys():
            raise InputError(f"there is no stage {stage!r}; choose from {', '.join(STAGES)}")
        with rt.trace.paused():
            self._compute(self.system, energies=False)
            frame = self._frame(self.system)
            engine = self._prepare(frame)
            # Each stage, and what to do untimed before it: a driver may skip a repeated download.
            actions: dict[str, tuple[Callable[[], object], ...]] = {
                "upload": (lambda: self._positions.send(frame.fixed),),
                "download": (lambda: self._forces.receive(np.float32), self._launch),
                "step": (
                    lambda: self._compute(self.system.with_positions(self.system.positions), False),
                ),
            }
            if isinstance(engine, Clusters):
                actions["pairlist"] = (engine.search,)
            samples, fault = {}, None
            for stage in (stage for stage in STAGES if stage in wanted):
                if stage == "kernel":
                    timing = time_launches(self._launch, repeats)
                    samples[stage], fault = timing.samples(), timing.fault
                elif stage in actions:
                    samples[stage] = wall_samples(rt, repeats, *actions[stage])
        return Timings(samples, self.kernel, rt.device.name, self.system.n_atoms, fault)

    @guarded
    def pair_list(self) -> ListedPairs:
        """The list that the cluster kernels use for the system's own positions."""
        self.rt.require_results("pair list")
        engine = self._prepare(self._frame(self.system))
        if not isinstance(engine, Clusters):
            raise UnsupportedError("the all-pairs kernel has no pair list")
        return engine.list.read()

    @functools.cached_property
    def _tail(self) -> TailCorrection | None:
        return (
            None if self.settings.dispcorr == "no" else tail_correction(self.system, self.settings)
        )

    def _allocate(self) -> None:
        rt, shape = self.rt, (self.system.n_atoms, 3)
        self._engine: Engine | None = None
        self._listed: Frame | None = None  # what the engine last searched
        self._split: SplitEvaluation | None = None
        self._positions = Channel(rt, "positions", shape, np.uint32, self.transfer)
        self._forces = Channel(rt, "forces", shape, np.float32, self.transfer)
        self._atoms = load_atoms(rt, self.system, self.settings, self.flavour).extended(
            positions=self._positions.buffer, forces=self._forces.buffer
        )

    def _recover(self) -> None:
        self.rt.finish()
        self._allocate()

    def _compute(
        self, system: System, energies: bool = True, reciprocal: bool | WaveVectors = False
    ) -> Result:
        forces = self._evaluate(system, energies)
        parts = self._read_energies() if energies else None
        refuse_overlaps(system, self.settings, forces, parts and parts.atom_coulomb)
        forces, from_sites = system.virtual_sites.spread_with_virial(system.positions, forces)
        waves = reciprocal if isinstance(reciprocal, WaveVectors) else None
        summed = waves is not None or bool(reciprocal)
        return Result(
            forces,
            self.kernel,
            self.flavour,
            self.rt.device.name,
            left_out(system, self.settings, reciprocal=summed),
            parts and parts._replace(virial=parts.virial + from_sites),
            compute_reciprocal(self._atoms, system, self.settings, waves) if summed else None,
            self._tail if energies else None,
        )

    def _launch(self) -> list[Operation]:
        engine = (self._listed and self._engine) or self._prepare(self._frame(self.system))
        return [launch() for launch in engine.work(energies=False).in_order]

    def _reload_lj(self, rows: np.ndarray) -> None:
        self._atoms["atom_lj"].upload(rows)
        self._listed = None  # The sort is what takes them to the slots.

    def _frame(self, system: System) -> Frame:
        return frame_of(system.positions, self.settings.box_for(system), self.settings.max_cutoff)

    def _prepare(self, frame: Frame) -> Engine:
        """Upload the positions, and search if they are new."""
        listed, engine = self._listed, self._engine
        if engine is None or not engine.fits(frame):
            listed = self._engine = self._split = None
            engine = make_engine(self._atoms, self._programs, frame, split=self.split)
        unchanged = listed is not None and np.array_equal(listed.fixed, frame.fixed)
        if not (unchanged and self.split):
            self._positions.send(frame.fixed)
        if not unchanged:
            self._listed = None
            engine.search()
            if self.split and isinstance(engine, Clusters):
                self._split = SplitEvaluation(engine)
        self._engine, self._listed = engine, frame
        return engine

    def _evaluate(self, system: System, energies: bool) -> Floats:
        frame = self._frame(system)
        engine = self._prepare(frame)
        if self._split:
            return self._split.run(frame.fixed, energies)
        for launch in engine.work(energies).in_order:
            launch()
        return self._forces.receive(np.float64)

    def _read_energies(self) -> Energies:
        assert self._engine is not None
        if self._split:
            pairs = self._split.atom_energies()
        else:
            pairs = self._atoms["energies"].read(np.float32).reshape(-1, 2)
        lj, coulomb = self_energies(self.system, self.settings)
        return Energies(lj + pairs[:, 0], coulomb + pairs[:, 1], self._engine.virial())

    def __repr__(self) -> str:
        return f"<Nonbonded: {self.system.name}, {self.system.n_atoms:,} atoms, {self.flavour}>"


def resolve(
    rt: Runtime, system: System, settings: Settings | None, flavour: FlavourLike | None
) -> tuple[Settings, Flavour]:
    """The settings and flavour in force, checked against each other and the system."""
    for value, kind in ((rt, Runtime), (system, System), (settings or Settings(), Settings)):
        if not isinstance(value, kind):
            raise InputError(
                f"expected an oclnb.{kind.__name__}, not {type(value).__name__}: "
                "the arguments are a runtime, a system and settings, in that order"
            )
    chosen = None if flavour is None else Flavour.of(flavour)
    settings = settings or (chosen.settings() if chosen else Settings())
    settings.box_for(system)
    chosen = chosen or Flavour.cheapest(system, settings)
    chosen.check(system, settings)
    return settings, chosen
