"""What a `Nonbonded` keeps on its device, and one evaluation with it from upload to download."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oclnb.forces import BoundTerm, Contribution
from oclnb.forces.downloads import Fetched, WideningDownload, force_download
from oclnb.forces.frame import frame_of
from oclnb.forces.kept import KeptBuffers
from oclnb.forces.positions import ConvertingFeed, position_feed
from oclnb.nonbonded.engine import Clusters, Programs, Totals
from oclnb.nonbonded.overlaps import HUGE_ENERGY, refuse_contacts, refuse_overlaps, usual_potential
from oclnb.nonbonded.pairlist.lists import Buffers
from oclnb.nonbonded.pairs14 import NB_PAIRS, BoundPairs
from oclnb.nonbonded.pipeline import ForcePipeline, load_atoms
from oclnb.nonbonded.result import AtomEnergies, Energies, KeptForces, TermSums
from oclnb.nonbonded.split import SplitEvaluation
from oclnb.opencl import Launch, Operation
from oclnb.physics import System
from oclnb.physics.arrays import Floats

_OF_THE_ENGINE = ("energies", "virials", "pieces", "charges", "status")  # For `gather_results`.


class Found(NamedTuple):
    """What an evaluation gives, in the form that a `Result` holds it."""

    forces: Floats
    energies: Energies | None
    sums: Sequence[TermSums]
    parts: Sequence[Floats] | KeptForces
    alarmed: bool = False  # If so, the forces hold NaN, and need `FarExclusions`.


class Evaluator:
    """Its methods work on the positions of the last `prepare`. After an interrupt, make a new one.

    Attributes:
        positions, forces: their ways to and from the device.
        atoms: the buffers that hold for any positions and any box.
    """

    def __init__(self, programs: Programs) -> None:
        rt, calculation = programs.rt, programs.calculation
        count, transfer = calculation.system.n_atoms, calculation.transfer
        self._programs, self._calculation = programs, calculation
        self._pipeline: ForcePipeline | None = None
        self._searched = False  # Whether the list is that of the pipeline's frame.
        self._split: SplitEvaluation | None = None
        self.positions = position_feed(rt, count, transfer, split=calculation.split)
        self._energies = KeptBuffers(rt, "energies", 2 * count, transfer)
        self._most_terms = len(calculation.terms) + 2  # With the exact sum and far exclusions.
        self.forces = force_download(rt, count, transfer, self._most_terms)
        self.atoms = load_atoms(rt, calculation).extended(
            positions=self.positions.buffer,
            forces=self.forces.buffer,
            term_forces=self.forces.term_buffer,
            energies=self._energies.vacant(),
        )
        system = calculation.system
        # The host must see each term's forces to move them off virtual sites.
        self._in_one_go = isinstance(self.positions, ConvertingFeed) and not (
            len(system.virtual_sites) or system.nb_pairs
        )
        self._terms_are_clear = False  # Whether the terms' buffer holds zeros.

    def prepare(
        self, system: System, *, same_list: bool = False, wait: bool = True
    ) -> ForcePipeline:
        """Upload the positions, and search if they are new, unless the `same_list` still holds.

        Args:
            wait: False lets a card go on unchecked. Only `evaluate` may follow then.
        """
        settings, split = self._calculation.settings, self._calculation.split
        frame = frame_of(system.positions, settings.box_for(system), settings.max_cutoff)
        pipeline = self._pipeline
        if pipeline is None or not pipeline.fits(system, frame):
            self._searched, self._pipeline, self._split = False, None, None
            pipeline = ForcePipeline(self.atoms, self._programs, system, frame, Buffers())
        last, unchanged = pipeline.frame, self._searched and pipeline.has_box_of(system, frame)
        pipeline.follow(system, frame)
        if not (unchanged and split and frame.has_positions_of(last)):
            self.positions.send(frame)
        if self._in_one_go and self._searched and not wait:
            if not (unchanged and (same_list or frame.positions is last.positions)):
                for launch in pipeline.engine.search_launches():
                    launch()
        elif (not same_list and self.positions.changed(frame, last)) or not unchanged:
            pipeline.engine.search()
            if split and isinstance(pipeline.engine, Clusters):
                self._split = SplitEvaluation(pipeline.engine)
        if pipeline is not self._pipeline and isinstance(self.positions, ConvertingFeed):
            self.positions.place_in(pipeline.engine.space)  # Only now has each atom a slot.
        self._pipeline, self._searched = pipeline, True
        return pipeline

    def evaluate(
        self,
        pipeline: ForcePipeline,
        terms: Sequence[BoundTerm],
        energies: bool,
        alarm: Sequence[Launch] = (),
    ) -> Found:
        """The short range and `terms` together. The `alarm` runs with the first of them."""
        if self._in_one_go:
            if found := self._evaluate_in_one_go(pipeline, terms, energies, alarm):
                return found
            # Go through it again step by step, which mends a full pool and names any other fault.
            self.positions.changed(pipeline.frame, pipeline.frame)
            pipeline.engine.search()
        forces, short = self.short_range(pipeline, energies)
        each = [
            self.contribution(term, pipeline.system, energies, () if n else alarm)
            for n, term in enumerate(terms)
        ]
        alarmed = bool(alarm) and bool(np.isnan(each[0].forces.max()))
        parts = [forces, *(one.forces for one in each)]
        sums = [TermSums(one.energies, one.virial) for one in each]
        return Found(sum(parts[1:], forces), short, sums, parts, alarmed)

    def _evaluate_in_one_go(
        self,
        pipeline: ForcePipeline,
        terms: Sequence[BoundTerm],
        energies: bool,
        alarm: Sequence[Launch],
    ) -> Found | None:
        """On a card, where each wait costs as much as a kernel. None if anything is amiss."""
        engine, download, feed = pipeline.engine, self.forces, self.positions
        assert isinstance(download, WideningDownload) and isinstance(feed, ConvertingFeed)
        if terms and not self._terms_are_clear:
            download.term_buffer.fill(np.uint32(0))
            self._terms_are_clear = True
        self._vacate_energies(pipeline)
        work = engine.work(energies)
        for launch in (*work.parts, *work.collect):
            launch()
        own = {name: engine.space[name] for name in _OF_THE_ENGINE}
        own |= {"kept": self._details.vacant(), "findings": feed.findings}
        own["usual_potential"] = usual_potential(self._calculation.settings)
        tables = [getattr(term, "tables", ()) if energies else () for term in terms]
        for number, term in enumerate(terms, 1):
            for launch in term.launches(energies):
                launch()
            for launch in alarm if number == 1 else ():
                launch.enqueue()
            download.gather(number, energies, tables[number - 1], **own)
        if not terms:
            download.gather(0, energies, (), **own)
        (forces, all_is_well), sums = download.fetch_gathered(1 + len(terms) if energies else 0)
        if not all_is_well:
            return None
        kept = self._details.hand_over()
        parts = KeptForces(kept, len(forces)) if terms else ()
        if not energies:
            return Found(forces, None, [TermSums({}, None)] * len(terms), parts)
        totals = engine.totals_from(sums[0].tolist())
        atoms = AtomEnergies(engine.self_energies, kept)
        self._refuse_absurd(pipeline.system, totals, atoms, forces)
        found = [
            TermSums(*term.from_sums(row)) if given else TermSums(term.energies(), term.virial())  # type: ignore[attr-defined]
            for term, given, row in zip(terms, tables, sums[1:], strict=True)
        ]
        return Found(
            forces, Energies(totals.lj, totals.coulomb, totals.virial, atoms), found, parts
        )

    @functools.cached_property
    def _details(self) -> KeptBuffers:
        """Each atom's two energies, and the forces of the short range and of each term."""
        floats = (2 + 3 * (1 + self._most_terms)) * self._calculation.system.n_atoms
        return KeptBuffers(self._programs.rt, "details", floats, "copy")

    def short_range(
        self, pipeline: ForcePipeline, energies: bool
    ) -> tuple[Floats, Energies | None]:
        """The short-range forces, moved off any virtual sites, and any energies that are wanted."""
        forces, parts = self.engine_alone(pipeline, energies)
        if not pipeline.system.nb_pairs:
            return forces, parts
        listed = pipeline.bound(NB_PAIRS)
        assert isinstance(listed, BoundPairs)
        found = self.contribution(listed, pipeline.system, energies)
        if parts is not None and found.virial is not None:
            each = listed.pair_energies()
            halves, ends = np.repeat(each / 2, 2, axis=1), listed.pairs.atoms.ravel()
            shares = (np.bincount(ends, half, len(forces)) for half in halves)
            own_lj, own_coulomb = map(np.add, parts.atoms.own, shares)
            atoms = AtomEnergies((own_lj, own_coulomb), parts.atoms.pairs)
            lj, coulomb = each.sum(axis=1).tolist()
            virial = parts.virial + found.virial
            parts = Energies(parts.lj + lj, parts.coulomb + coulomb, virial, atoms)
        return forces + found.forces, parts

    def engine_alone(
        self, pipeline: ForcePipeline, energies: bool
    ) -> tuple[Floats, Energies | None]:
        """`short_range` without the pairs of [ pairs_nb ]."""
        system = pipeline.system
        forces = self.pair_forces(pipeline, energies)
        spread, from_sites = system.virtual_sites.spread_with_virial(system.positions, forces)
        if not energies:
            return spread, None
        totals, atoms = self.pair_energies(pipeline)
        self._refuse_absurd(system, totals, atoms, forces)
        return spread, Energies(totals.lj, totals.coulomb, totals.virial + from_sites, atoms)

    def _refuse_absurd(
        self, system: System, totals: Totals, atoms: AtomEnergies, forces: Floats
    ) -> None:
        """Atoms can overlap and yet give finite numbers."""
        settings = self._calculation.settings
        if totals.potential > usual_potential(settings):
            refuse_overlaps(system, settings, forces, atoms.fetch()[1])
        if system.potential is not None and not abs(totals.lj) <= HUGE_ENERGY:  # Or NaN.
            refuse_contacts(system, settings, atoms.fetch()[0])

    def _engine_launches(self, pipeline: ForcePipeline, energies: bool) -> list[Launch]:
        work = pipeline.engine.work(energies)
        if isinstance(self.positions, ConvertingFeed):  # It has placed the positions itself.
            work = work._replace(place=[])
        return [launch for stage in work for launch in stage]

    def _vacate_energies(self, pipeline: ForcePipeline) -> None:
        if (vacant := self._energies.vacant()) is not pipeline.engine.space["energies"]:
            pipeline.engine.space["energies"] = vacant

    def pair_forces(self, pipeline: ForcePipeline, energies: bool) -> Floats:
        """Run the engine, and fetch the forces as it leaves them."""
        space = pipeline.engine.space
        if energies:
            self._vacate_energies(pipeline)
        if self._split:
            forces, finite = Fetched.of(self._split.run(pipeline.frame.fixed, energies))
        else:
            for launch in self._engine_launches(pipeline, energies):
                launch()
            forces, finite = self.forces.fetch()
        if not finite and not space.rt.dry_run:
            refuse_overlaps(pipeline.system, self._calculation.settings, forces, None)
        return forces

    def pair_energies(self, pipeline: ForcePipeline) -> tuple[Totals, AtomEnergies]:
        """After `pair_forces` with energies: their totals, and those of each atom."""
        engine = pipeline.engine
        return engine.totals(), AtomEnergies(engine.self_energies, self._energies.hand_over())

    def contribution(
        self, term: BoundTerm, system: System, energies: bool, alarm: Sequence[Launch] = ()
    ) -> Contribution:
        """A term adds to the forces, so it starts from zeros to give its own."""
        self._terms_are_clear = False
        self.forces.term_buffer.fill(np.uint32(0))
        for launch in term.launches(energies):
            launch()
        for launch in alarm:
            launch.enqueue()
        forces = self.forces.fetch_term().forces
        if not energies:
            return Contribution({}, forces, None).spread(system)
        return Contribution(term.energies(), forces, term.virial()).spread(system)

    def launch(self, *, pairs: bool = True, terms: bool = True) -> list[Operation]:
        """Start the kernels for the forces on the latest list, or else on the system's own.

        Args:
            pairs, terms: whether to start those of the short range, and of the further terms.
        """
        pipeline = (self._searched and self._pipeline) or self.prepare(self._calculation.system)
        self._terms_are_clear &= not terms
        launches = self._engine_launches(pipeline, energies=False) if pairs else []
        launches += pipeline.term_launches(energies=False) if terms else []
        return [launch() for launch in launches]

    def launch_terms(self, pipeline: ForcePipeline, energies: bool) -> None:
        """Start the further terms, and fetch nothing."""
        self._terms_are_clear = False
        for launch in pipeline.term_launches(energies):
            launch()

    def reload_lj(self, rows: np.ndarray) -> None:
        """Give the atoms other rows of `atom_lj`."""
        self.atoms["atom_lj"].upload(rows)
        self._searched = False  # The cluster kernels read a sorted copy, which a search renews.
