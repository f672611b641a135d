"""Nonbonded energies and forces of one system on one device."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from oclnb.errors import InputError, UnsupportedError
from oclnb.forces import Contribution, ForceTerm
from oclnb.forces.guard import Guarded, guarded
from oclnb.forces.positions import KeptSystem
from oclnb.formats.selection import GroupChoice, select_groups
from oclnb.nonbonded.calculation import Calculation
from oclnb.nonbonded.custom.arguments import Arguments
from oclnb.nonbonded.custom.reference import ReferenceLike
from oclnb.nonbonded.engine import Clusters, Programs
from oclnb.nonbonded.evaluation import Evaluator
from oclnb.nonbonded.flavours import FlavourLike
from oclnb.nonbonded.longrange.between_groups import mesh_between_groups
from oclnb.nonbonded.longrange.reciprocal import ReciprocalSum
from oclnb.nonbonded.longrange.tail import BoundTail
from oclnb.nonbonded.pairlist.lists import ListedPairs
from oclnb.nonbonded.pairs14 import FarExclusions
from oclnb.nonbonded.pipeline import ForcePipeline
from oclnb.nonbonded.result import Result
from oclnb.nonbonded.selection import Selection, check_terms
from oclnb.nonbonded.timings import STAGES, Timings, repeats_that_fit, time_on_host
from oclnb.opencl import BuildOptions, BuildRequest, Operation, Program, Runtime
from oclnb.opencl.programs import DefineValue
from oclnb.opencl.timing import check_samples, time_launches
from oclnb.physics import Potential, Settings, System
from oclnb.physics.terms.ewald import WaveVectors
from oclnb.physics.terms.groups import Cells, GroupEnergies, partition
from oclnb.physics.terms.short_range import listed_interactions, self_energies

ARGUMENTS = (
    "rt system settings kernel flavour defines source overrides options transfer split terms "
    "reciprocal potential arguments reference calculation"
)


class Nonbonded(Guarded):
    """Every nonbonded term that the settings and topology imply. Kernels are built on first use.

    Args:
        rt: the runtime whose device computes.
        system: the atoms.
        settings: by default `Settings()`, or what the flavour needs if one is given.
        kernel: a key of `KERNELS`; by default the tuned one for the device.
        flavour: one of `FLAVOURS`, or text such as "ewald-tabulated/table"; by default the
            cheapest that is exact.
        defines: the tuning choices of the kernel, such as CLUSTER, and of the terms.
        source, overrides, options: an edited kernel, its edited headers, and how to compile them,
            as in `BuildRequest`. The overrides apply to the files of the terms too.
        transfer: a key of `STRATEGIES`.
        split: run as local and non-local work on two queues, with transfers beside the kernels.
        terms: the `ForceTerm`s beside the short-range part; by default `all_terms`. `()` gives
            that part alone. Any other choice keeps the tail correction.
        reciprocal: puts Ewald's exact reciprocal sum in the place of PME.
        potential: stands in for Lennard-Jones. The attribute `system` is a copy that has it.
        arguments: numbers and arrays, by name, for parameters that an edited kernel adds, and for
            fields added to the end of `Constants` in interactions.clh.
        reference: what sweeps and runs hold hand-edited physics against: a `Potential`, a mapping
            with "forces" and any of "lj", "coulomb" and "virial", or a function of the system and
            the settings that gives one.

    Attributes:
        calculation: all arguments but `rt`, as one `Calculation`.

    Example:
        nonbonded = oclnb.Nonbonded(oclnb.Runtime(), oclnb.water(500))
        result = nonbonded.compute()
        result.lj, result.coulomb, result.forces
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
        terms: Iterable[ForceTerm] | None = None,
        reciprocal: bool = False,
        potential: Potential | None = None,
        arguments: Arguments | None = None,
        reference: ReferenceLike | None = None,
    ) -> None:
        edits: dict[str, Any] = {"source": source, "overrides": overrides, "options": options}
        edits |= {"potential": potential, "arguments": arguments, "reference": reference}
        how: dict[str, Any] = {"kernel": kernel, "transfer": transfer, "split": split}
        how["reciprocal"] = reciprocal
        calculation = Calculation.of(
            rt, system, settings, flavour=flavour, defines=defines, terms=terms, **edits, **how
        )
        self._start(rt, calculation)

    @classmethod
    def of(cls, rt: Runtime, calculation: Calculation) -> Self:
        """A calculator on `rt` for a `Calculation`, which may have been made for another device."""
        made = cls.__new__(cls)
        made._start(rt, calculation.on(rt))
        return made

    def _start(self, rt: Runtime, calculation: Calculation) -> None:
        self.rt, self.calculation, self.kernel = rt, calculation, calculation.kernel
        self.system, self.settings = calculation.system, calculation.settings
        self.potential = calculation.system.potential
        self.flavour, self.transfer = calculation.flavour, calculation.transfer
        self.split = calculation.split
        if self.split:
            rt.require_results("pair list to split")
        self._programs = Programs(rt, calculation)
        self._selection = Selection(calculation.terms, calculation.refusals)
        self._this_thread = threading.local()  # Its `kept` has the positions last computed.
        self._evaluator = Evaluator(self._programs)
        super().__init__()

    @property
    def program(self) -> Program:
        """The build of `request`, which is made on first use."""
        return self._programs.force_kernel(energies=False).program

    @property
    def request(self) -> BuildRequest:
        """The build of the force kernel, without energies."""
        return self.calculation.request

    @property
    def fixed_defines(self) -> dict[str, DefineValue]:
        """The defines of `request` that follow from the system, the settings and the device."""
        return dict(self.calculation.fixed_defines)

    @guarded
    def compute(
        self,
        positions: ArrayLike | None = None,
        *,
        box: ArrayLike | None = None,
        energies: bool = True,
        reciprocal: bool | WaveVectors = False,
    ) -> Result:
        """Evaluate the energies, forces and virial.

        Args:
            positions: (N, 3) in nm; by default the system's own.
            box: one edge, three edges or three vectors in nm; by default the system's own. The
                positions are not scaled with it, and nothing is built again.
            energies: False gives forces only, faster.
            reciprocal: True puts Ewald's exact reciprocal sum in the place of PME, for this call.
                The result of `physics.wave_vectors` does too, and chooses the waves.
        """
        self.rt.require_results("energies or forces")
        system = self._evaluator.positions.moved(self.system, positions, box)
        waves = reciprocal if isinstance(reciprocal, WaveVectors) else None
        selection = self._selection
        if waves is not None or reciprocal:
            selection = selection.with_exact(ReciprocalSum(waves))
        self._this_thread.kept = kept = KeptSystem(system)
        pipeline = self._evaluator.prepare(system, wait=False)
        if system is not self.system:
            self._evaluator.positions.keep(kept, pipeline.frame)
        return self._compute(pipeline, energies, selection)

    @guarded
    def compute_term(self, term: ForceTerm, *, energies: bool = True) -> Contribution:
        """Evaluate any one term by itself, at the system's own positions.

        Args:
            term: it need not be one of `terms`, and is built with the same defines and edits.
            energies: False gives forces only.
        """
        self.rt.require_results("energies or forces")
        check_terms([term])
        bound = self._evaluator.prepare(self.system).bound(term)
        return self._evaluator.contribution(bound, self.system, energies)

    @guarded
    def group_energies(
        self,
        groups: GroupChoice | None = None,
        *,
        positions: ArrayLike | None = None,
        box: ArrayLike | None = None,
        mesh: bool = True,
    ) -> GroupEnergies:
        """The energies between groups of atoms, in kJ/mol.

        Args:
            groups: as for `formats.select_groups`; by default the system's own.
            positions, box: in nm; by default those of this thread's last `compute`.
            mesh: False leaves out the reciprocal sums, as GROMACS does.

        Example:
            nonbonded.group_energies(["Water", "NA"])["Water", "NA"].coulomb
        """
        self.rt.require_results("energies")
        system = getattr(self._this_thread, "kept", KeptSystem(self.system)).fetch()
        system = self._evaluator.positions.moved(system, positions, box)
        chosen = None if groups is None else select_groups(self.system, groups)
        names, index = partition(system, chosen)
        waves = {}
        if mesh:
            pipeline = self._evaluator.prepare(system)
            waves = mesh_between_groups(pipeline, self.calculation, Cells(names, index))
        rows = self._evaluator.atoms["atom_lj"].read(np.float32).reshape(-1, 4)
        own = np.array(self_energies(system, self.settings))
        tables = np.empty((2, len(names), len(names)))
        for other in range(len(names)):
            rows[:, 3] = index == other  # Only energy with these atoms counts.
            self._evaluator.reload_lj(rows)
            _, parts = self._evaluator.engine_alone(self._evaluator.prepare(system), energies=True)
            assert parts is not None
            halves = np.array(parts.atoms.fetch()) - own * (index != other)
            tables[:, :, other] = [np.bincount(index, each, len(names)) for each in halves]
        listed, *energies = listed_interactions(system, self.settings, system.nb_pairs)[:3]
        for table, each in zip(tables, energies, strict=True):
            np.add.at(table, (index[listed.i], index[listed.j]), each)
        rows[:, 3] = 1
        self._evaluator.reload_lj(rows)
        return GroupEnergies(
            names, *(tables + tables.transpose(0, 2, 1) * (1 - np.eye(len(names)))), mesh=waves
        )

    def build(self) -> None:
        """Build now what `compute` would build on first use. Launches nothing."""
        self._programs.build_all()

    @guarded
    def enqueue(self, *, energies: bool = False) -> None:
        """One evaluation with its transfers, for the sake of its hints and its trace.

        Unlike `compute`, this works on the dry-run device.

        Args:
            energies: whether to compute and fetch the energies too, those of each atom included.
        """
        with np.errstate(all="ignore"):  # The dry run's numbers are whatever was in memory.
            pipeline = self._evaluator.prepare(self.system)
            self._evaluator.pair_forces(pipeline, energies)
            if energies:
                self._evaluator.pair_energies(pipeline)[1].fetch()
        self._evaluator.launch_terms(pipeline, energies)

    @guarded
    def launch(self) -> list[Operation]:
        """Start only the device's work for one forces-only evaluation, on the latest list."""
        return self._evaluator.launch()

    @guarded
    def time(self, repeats: int | None = None, *, stages: Iterable[str] = tuple(STAGES)) -> Timings:
        """Time each stage in ms, after warming up. The repeats stay out of the trace and hints.

        Args:
            repeats: how many samples to take of each stage. By default 20, and down to 5 if
                they are slow.
            stages: keys of `STAGES`.
        """
        rt, wanted = self.rt, set(stages)
        rt.require_results("times")
        if repeats is not None:
            check_samples(repeats)
        if unknown := wanted - STAGES.keys():
            stage = unknown.pop()
            raise InputError(f"there is no stage {stage!r}; choose from {', '.join(STAGES)}")
        with rt.trace.paused():
            pipeline = self._evaluator.prepare(self.system)
            engine, frame = pipeline.engine, pipeline.frame
            further = bool(wanted & {"terms", "full_step"} and pipeline.term_launches(False))
            self._compute(pipeline, False, self._selection if further else Selection())
            pairs = functools.partial(self._evaluator.launch, terms=False)
            on_device = {"kernel": pairs}
            # Each stage, and what to do untimed before it: a driver may skip a repeated download.
            actions: dict[str, tuple[Callable[[], object], ...]] = {
                "upload": (lambda: self._evaluator.positions.channel.send(frame.fixed),),
                "download": (
                    lambda: self._evaluator.forces.channel.receive(np.float32),
                    pairs,
                ),
                "step": (lambda: self._step(Selection()),),
            }
            if further:
                on_device["terms"] = functools.partial(self._evaluator.launch, pairs=False)
                actions["full_step"] = (lambda: self._step(self._selection),)
            if isinstance(engine, Clusters):
                actions["pairlist"] = (engine.search,)
            if repeats is None:
                repeats = repeats_that_fit(time_on_host(rt, 1, *actions["step"]).median())
            timings = {}
            for stage in (stage for stage in STAGES if stage in wanted):
                if stage in on_device:
                    timings[stage] = time_launches(on_device[stage], repeats)
                elif stage in actions:
                    timings[stage] = time_on_host(rt, repeats, *actions[stage])
        return Timings(timings, self.kernel, rt.device.name, self.system.n_atoms)

    @guarded
    def pair_list(self) -> ListedPairs:
        """The list that the cluster kernels use for the system's own positions."""
        self.rt.require_results("pair list")
        engine = self._evaluator.prepare(self.system).engine
        if not isinstance(engine, Clusters):
            raise UnsupportedError("the all-pairs kernel has no pair list")
        return engine.list.read()

    def _recover(self) -> None:
        self.rt.finish()
        self._evaluator = Evaluator(self._programs)

    def _step(self, selection: Selection) -> None:
        """All that `compute(x, energies=False)` does with new positions, except to search."""
        system = self._evaluator.positions.moved(self.system, self.system.positions, None)
        self._compute(self._evaluator.prepare(system, same_list=True, wait=False), False, selection)

    def _compute(self, pipeline: ForcePipeline, energies: bool, selection: Selection) -> Result:
        tail, terms, on_device = None, [], []
        for term in selection.terms:
            if isinstance(bound := pipeline.bound(term), BoundTail):
                tail = bound.correction if energies else None
            else:
                terms.append(term)
                on_device.append(bound)
        # The host has looked for far exclusions at the system's own positions.
        alarm = () if pipeline.system is self.system else pipeline.alarm(terms)
        found = self._evaluator.evaluate(pipeline, on_device, energies, alarm)
        if found.alarmed:
            corrected = selection._replace(terms=(*selection.terms, FarExclusions()))
            return self._compute(pipeline, energies, corrected)
        return Result(
            found.forces,
            self.kernel,
            self.flavour,
            self.rt.device.name,
            selection.left_out(pipeline.system, self.settings),
            found.energies,
            tail=tail,
            force_terms=tuple(terms),
            _sums=found.sums,
            _parts=found.parts,
            refusals=selection.refusals,
            potential=self.potential,
        )

    def __repr__(self) -> str:
        return f"<Nonbonded: {self.system.name}, {self.system.n_atoms:,} atoms, {self.flavour}>"
