"""What a `Nonbonded` keeps on its device, and one evaluation with it from upload to download."""

from __future__ import annotations

import numpy as np

from oclnb.forces import BoundTerm, Contribution
from oclnb.forces.frame import frame_of
from oclnb.forces.outlets import Fetched, force_outlet
from oclnb.forces.positions import position_feed
from oclnb.nonbonded.assembly import Assembly, load_atoms
from oclnb.nonbonded.atom_energies import AtomEnergies, EnergyBuffers
from oclnb.nonbonded.engine import Clusters, Programs, Totals
from oclnb.nonbonded.overlaps import HUGE_ENERGY, is_unusual, refuse_contacts, refuse_overlaps
from oclnb.nonbonded.pairlist.lists import Buffers
from oclnb.nonbonded.pairs14 import NB_PAIRS, BoundPairs
from oclnb.nonbonded.result import Energies
from oclnb.nonbonded.split import SplitEvaluation
from oclnb.opencl import Operation
from oclnb.physics import System
from oclnb.physics.arrays import Floats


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
        self._assembly: Assembly | None = None
        self._searched = False  # Whether the list is that of the assembly's frame.
        self._split: SplitEvaluation | None = None
        self.positions = position_feed(rt, count, transfer, split=calculation.split)
        self._energies = EnergyBuffers(rt, count, transfer)
        self.forces = force_outlet(rt, count, transfer)
        self.atoms = load_atoms(rt, calculation).extended(
            positions=self.positions.buffer,
            forces=self.forces.buffer,
            energies=self._energies.vacant(),
        )

    def prepare(self, system: System, *, same_list: bool = False) -> Assembly:
        """Upload the positions, and search if they are new, unless the `same_list` still holds."""
        settings, split = self._calculation.settings, self._calculation.split
        frame = frame_of(system.positions, settings.box_for(system), settings.max_cutoff)
        assembly = self._assembly
        if assembly is None or not assembly.fits(system, frame):
            self._searched, self._assembly, self._split = False, None, None
            assembly = Assembly(self.atoms, self._programs, system, frame, Buffers())
        last, unchanged = assembly.frame, self._searched and assembly.has_box_of(system, frame)
        assembly.follow(system, frame)
        if not (unchanged and split and frame.has_positions_of(last)):
            self.positions.send(frame)
        if (not same_list and self.positions.changed(frame, last)) or not unchanged:
            assembly.engine.search()
            if split and isinstance(assembly.engine, Clusters):
                self._split = SplitEvaluation(assembly.engine)
        self._assembly, self._searched = assembly, True
        return assembly

    def short_range(self, assembly: Assembly, energies: bool) -> tuple[Floats, Energies | None]:
        """The short-range forces, moved off any virtual sites, and any energies that are wanted."""
        forces, parts = self.engine_alone(assembly, energies)
        if not assembly.system.nb_pairs:
            return forces, parts
        listed = assembly.bound(NB_PAIRS)
        assert isinstance(listed, BoundPairs)
        found = self.contribution(listed, assembly.system, energies)
        if parts is not None and found.virial is not None:
            each = listed.pair_energies()
            halves, ends = np.repeat(each / 2, 2, axis=1), listed.pairs.atoms.ravel()
            parts.atoms.add(*(np.bincount(ends, half, len(forces)) for half in halves))
            lj, coulomb = each.sum(axis=1).tolist()
            virial = parts.virial + found.virial
            parts = Energies(parts.lj + lj, parts.coulomb + coulomb, virial, parts.atoms)
        return forces + found.forces, parts

    def engine_alone(self, assembly: Assembly, energies: bool) -> tuple[Floats, Energies | None]:
        """`short_range` without the pairs of [ pairs_nb ]."""
        system, settings = assembly.system, self._calculation.settings
        forces = self.pair_forces(assembly, energies)
        spread, from_sites = system.virtual_sites.spread_with_virial(system.positions, forces)
        if not energies:
            return spread, None
        totals, atoms = self.pair_energies(assembly)
        if is_unusual(totals.potential, settings):
            refuse_overlaps(system, settings, forces, atoms.fetch()[1])
        if system.potential is not None and not abs(totals.lj) <= HUGE_ENERGY:  # Or NaN.
            refuse_contacts(system, settings, atoms.fetch()[0])
        return spread, Energies(totals.lj, totals.coulomb, totals.virial + from_sites, atoms)

    def pair_forces(self, assembly: Assembly, energies: bool) -> Floats:
        """Run the engine, and fetch the forces as it leaves them."""
        space = assembly.engine.space
        if energies and (vacant := self._energies.vacant()) is not space["energies"]:
            space["energies"] = vacant
        if self._split:
            forces, finite = Fetched.of(self._split.run(assembly.frame.fixed, energies))
        else:
            for launch in assembly.engine.launches(energies):
                launch()
            forces, finite = self.forces.fetch()
        if not finite and not space.rt.dry_run:
            refuse_overlaps(assembly.system, self._calculation.settings, forces, None)
        return forces

    def pair_energies(self, assembly: Assembly) -> tuple[Totals, AtomEnergies]:
        """After `pair_forces` with energies: their totals, and those of each atom."""
        return assembly.engine.totals(), self._energies.hand_over(assembly.engine.self_energies)

    def contribution(self, term: BoundTerm, system: System, energies: bool) -> Contribution:
        """A term adds to the forces, so it starts from zeros to give its own."""
        self.forces.buffer.fill(np.uint32(0))
        for launch in term.launches(energies):
            launch()
        forces = self.forces.fetch().forces
        if not energies:
            return Contribution({}, forces, None).spread(system)
        return Contribution(term.energies(), forces, term.virial()).spread(system)

    def launch(self, *, pairs: bool = True, terms: bool = True) -> list[Operation]:
        """Start the kernels for the forces on the latest list, or else on the system's own.

        Args:
            pairs, terms: whether to start those of the short range, and of the further terms.
        """
        assembly = (self._searched and self._assembly) or self.prepare(self._calculation.system)
        launches = assembly.engine.launches(energies=False) if pairs else []
        launches += assembly.term_launches(energies=False) if terms else []
        return [launch() for launch in launches]

    def reload_lj(self, rows: np.ndarray) -> None:
        """Give the atoms other rows of `atom_lj`."""
        self.atoms["atom_lj"].upload(rows)
        self._searched = False  # The cluster kernels read a sorted copy, which a search renews.
