"""All terms of a calculation on a device. `Nonbonded` and `Dynamics` both run one of these."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oclnb.forces import BoundTerm, ForceTerm, Workspace
from oclnb.forces.frame import Frame, box_record, box_records, frame_of, to_fixed
from oclnb.forces.workspace import Entries
from oclnb.nonbonded import constants, parameters
from oclnb.nonbonded.calculation import Calculation
from oclnb.nonbonded.custom.arguments import load_arguments, name_taken
from oclnb.nonbonded.custom.header import is_masked
from oclnb.nonbonded.engine import AllPairs, Clusters, Programs
from oclnb.nonbonded.pairlist.lists import Buffers
from oclnb.nonbonded.pairs14 import EXCLUSION_ALARM
from oclnb.opencl import Launch, Runtime
from oclnb.physics import System
from oclnb.physics.arrays import Floats
from oclnb.physics.box import longest_cutoff
from oclnb.physics.potential.pairs import BoundPotential
from oclnb.physics.terms.contribution import add_rows

# The pair list's grid suits a box whose vectors are within this share of those it was made for.
_BOX_LEEWAY = 0.1


def load_atoms(rt: Runtime, calculation: Calculation) -> Workspace:
    """A workspace with everything that depends on neither the positions nor the box."""
    system, settings, flavour = calculation.system, calculation.settings, calculation.flavour
    table, atom_lj, has_lj = _van_der_waals(calculation)
    k = constants.constants(settings, len(system.c6) + 1)
    space = Workspace(rt, atoms=system.n_atoms, k=k, ewald_table=None)
    custom = system.potential is not None or is_masked(calculation.request)
    steps = parameters.steps_per_unit(system, settings, custom=custom)
    space["steps_per_unit"], space["units_per_step"] = steps, 1 / steps
    space.put("charges", parameters.scaled_charges(system, settings))
    space.put("atom_lj", atom_lj)
    space.put("atom_tags", parameters.atom_tags(has_lj))
    space.put("lj_table", table)
    if flavour.forms[0].function == "ewald_tabulated":
        space.put("ewald_table", constants.ewald_table(settings))
    start, partners = parameters.exclusion_lists(system)
    space.put("exclusion_start", start)
    space.put("partners", partners)
    load_arguments(space, calculation.arguments, calculation.request)
    return space


def _van_der_waals(calculation: Calculation) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The table, each atom's row, and whether each atom must meet the van der Waals function."""
    system, settings = calculation.system, calculation.settings
    if system.potential is not None:
        from oclnb.nonbonded.custom.values import potential_arrays  # It loads SymPy.

        bound = BoundPotential(system, settings)
        return *potential_arrays(bound), bound.acts
    table = parameters.lj_table(system, settings)
    has_lj = table[1:].any(axis=(1, 2))[system.types] | is_masked(calculation.request)
    return table, parameters.atom_lj(system, calculation.flavour.rule(system)), has_lj


class ForcePipeline:
    """The short-range `engine`, which writes the forces, and the `terms` that add to them.

    It holds for boxes near its first. Others need another pipeline, but no build and no `atoms`.

    Args:
        atoms: from `load_atoms`, with buffers for `positions`, `forces` and `energies` added.
            The terms add to `term_forces`, which may be the same buffer as `forces`.
        system, frame: the atoms in their box, and the same as the short-range kernel sees them.
        buffers: how far the pair lists reach past the cut-off.
    """

    def __init__(
        self, atoms: Workspace, programs: Programs, system: System, frame: Frame, buffers: Buffers
    ) -> None:
        calculation, self._programs = programs.calculation, programs
        self.system, self.frame, self._atoms = system, frame, atoms
        self._first_box, self._terms = frame.box, (*calculation.bound_terms, EXCLUSION_ALARM)
        self._leeway = _BOX_LEEWAY * np.diag(frame.box)
        self.engine = (
            AllPairs(atoms, programs, frame)
            if calculation.kernel == "all-pairs"
            else Clusters(atoms, programs, frame, buffers)
        )
        for name in calculation.arguments:
            if name in atoms and self.engine.space[name] is not atoms[name]:
                raise name_taken(name)
        self._bound: dict[int, tuple[BoundTerm, Workspace]] = {}  # By the place among the terms.

    @property
    def terms(self) -> list[BoundTerm]:
        """The calculation's `bound_terms`. Each is built and bound on first use."""
        return [self.bound(term) for term in self._programs.calculation.bound_terms]

    def alarm(self, terms: Sequence[ForceTerm]) -> Sequence[Launch]:
        """The launch of `ExclusionAlarm`, if an evaluation of `terms` needs it."""
        needed = self._programs.needs_alarm(terms)
        return self.bound(EXCLUSION_ALARM).launches(False) if needed else ()

    def bound(self, term: ForceTerm) -> BoundTerm:
        """A term on the device. Unless it is the calculation's, it holds for these positions."""
        places = [n for n, own in enumerate(self._terms) if own is term]
        if not places:
            return self._bind(term, self._term_space())
        if places[0] not in self._bound:
            space = self._term_space()
            self._bound[places[0]] = self._bind(term, space), space
        return self._bound[places[0]][0]

    def fits(self, system: System, frame: Frame) -> bool:
        """Whether these positions can be computed without a new pipeline."""
        if frame.reach != self.frame.reach or frame.squeezed != self.frame.squeezed:
            return False
        if self.has_box_of(system, frame):
            return True
        if frame.squeezed or self._programs.calculation.split:
            return False
        return bool((np.abs(frame.box - self._first_box) <= self._leeway).all())

    def can_follow(self, positions: Floats, box: Floats) -> bool:
        """Whether a frame in this box needs no more than its `entries_for`."""
        reach = self.frame.reach
        if self.frame.squeezed or not (np.abs(box - self._first_box) <= self._leeway).all():
            return False
        follows = all(hasattr(bound, "set_box") for bound, _ in self._bound.values())
        if not follows or reach > longest_cutoff(box):
            return False
        frame = frame_of(positions, box, reach)
        return frame.shift == self.frame.shift and not frame.squeezed

    def entries_for(self, boxes: Floats) -> Entries:
        """What the kernels know of each of `boxes` (F, 3, 3). Afterwards `follow` the last."""
        assert isinstance(self.engine, Clusters)
        spaces = [self.engine.space, *(space for _, space in self._bound.values())]
        records = list(box_records(boxes))
        return [(space, "box", records) for space in spaces] + self.engine.list.entries_for(boxes)

    def has_box_of(self, system: System, frame: Frame) -> bool:
        """Whether the box is exactly that of the latest positions."""
        if frame.box is self.frame.box and system.box is self.system.box:
            return True
        same_frame = frame.box.tolist() == self.frame.box.tolist()
        return same_frame and np.array_equal(np.asarray(system.box), np.asarray(self.system.box))

    def follow(self, system: System, frame: Frame) -> None:
        """Take note of new positions in a box that `fits`. The caller uploads those of `frame`."""
        same_box = self.has_box_of(system, frame)
        same_place = same_box and frame.shift == self.frame.shift and not frame.squeezed
        self.system, self.frame = system, frame
        for _, space in () if same_place else self._bound.values():
            self._place(space)
        if same_box:
            return
        self.engine.set_box(frame.box)
        for n, (bound, space) in self._bound.items():
            if set_box := getattr(bound, "set_box", None):
                set_box(system)
            else:
                self._bound[n] = self._bind(self._terms[n], space), space

    def _term_space(self) -> Workspace:
        return self._atoms.extended(forces=self._atoms["term_forces"])

    def _bind(self, term: ForceTerm, space: Workspace) -> BoundTerm:
        self._place(space)
        settings = self._programs.calculation.settings
        return term.bind(space, self._programs.of_term(term), self.system, settings)

    def term_launches(self, energies: bool) -> list[Launch]:
        """The launches that follow the engine's."""
        return [launch for term in self.terms for launch in term.launches(energies)]

    def energies(self) -> dict[str, float]:
        """Those of the last evaluation with energies, in kJ/mol, under md.log's names."""
        everything: list[BoundTerm] = [self.engine, *self.terms]
        return add_rows(term.energies() for term in everything)

    def _place(self, space: Workspace) -> None:
        """Terms may reach past the cut-off, so they get the true box, with no gaps cut out."""
        box, shift = self.frame.box, self.frame.shift
        true_box = self._programs.calculation.settings.box_for(self.system)
        if self.frame.squeezed and true_box is not None:
            box, shift = true_box, 0
            space.put("positions", to_fixed(self.system.positions, box))
        elif true_box is None and (self.system.pairs or self.system.nb_pairs):
            # No listed pair may span a gap that is cut out.
            positions = self.system.positions
            ends = np.concatenate([self.system.pairs.atoms, self.system.nb_pairs.atoms]).T
            lengths = np.linalg.norm(np.subtract(*positions[ends]), axis=1)
            wider = frame_of(positions, None, lengths.max(initial=self.frame.reach))
            box, shift = wider.box, wider.shift
            space.put("positions", wider.fixed)
        space["box"] = box_record(box)
        if "shift" not in space or space["shift"] != shift:
            space["shift"] = shift
