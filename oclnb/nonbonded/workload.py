"""The nonbonded kernels as a workload, verified against the float64 reference."""

from __future__ import annotations

import hashlib
import threading
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from oclnb.errors import InputError
from oclnb.forces import Contribution, ForceTerm
from oclnb.nonbonded.calculation import Calculation
from oclnb.nonbonded.calculator import Nonbonded
from oclnb.nonbonded.custom.header import is_masked
from oclnb.nonbonded.custom.reference import OwnReference
from oclnb.nonbonded.longrange.pme import PME
from oclnb.nonbonded.longrange.tail import Tail
from oclnb.nonbonded.result import Result
from oclnb.opencl import Operation, Runtime
from oclnb.opencl.programs import BuildRequest, Define, discover
from oclnb.physics import Comparison, Evaluation, Settings, System, compare, reference
from oclnb.physics.arrays import Ints
from oclnb.physics.box import minimum_image
from oclnb.physics.checking import shrinking
from oclnb.physics.checking.further_terms import with_term
from oclnb.workloads.errors import WrongResultError
from oclnb.workloads.space import LOCAL_SIZE, Variant
from oclnb.workloads.workload import Verified, as_workload, varied

SMALL_ATOMS = 64
_OWN_PHYSICS = (
    "If the van der Waals function is meant to differ, give the right answer as "
    "Nonbonded(..., reference=...)."
)


class TermAnswer(NamedTuple):
    """What a term must give. If `note` says so, `checked` is only a part of the term."""

    name: str
    checked: ForceTerm
    note: str
    expected: Contribution

    @classmethod
    def of(cls, term: ForceTerm, system: System, settings: Settings) -> TermAnswer:
        checked, note = term.sample(system, settings)
        return cls(term.name, checked, note, checked.reference(system, settings).spread(system))


class _KnownAnswers:
    """Editing a kernel changes the workload at every run, but not its right answers.

    A thread that asks for one while another works it out waits for that.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._lock = threading.Lock()
        self._short_range: Evaluation | None = None
        self._mesh: TermAnswer | None = None

    @classmethod
    def of(cls, system: System, settings: Settings) -> _KnownAnswers:
        known = _known_answers.get(system)
        if known is None or known.settings != settings:
            known = _known_answers[system] = cls(settings)
        return known

    def short_range(self, system: System) -> Evaluation:
        with self._lock:
            if self._short_range is None:
                self._short_range = reference(system, self.settings)
            return self._short_range

    def of_term(self, term: ForceTerm, system: System) -> TermAnswer:
        """Only PME's is kept. A user's term may hold an array that has been changed since."""
        if type(term) is not PME:
            return TermAnswer.of(term, system, self.settings)
        with self._lock:
            if self._mesh is None or self._mesh.checked != term:
                self._mesh = TermAnswer.of(term, system, self.settings)
            return self._mesh


_known_answers: weakref.WeakKeyDictionary[System, _KnownAnswers] = weakref.WeakKeyDictionary()


@dataclass(frozen=True, eq=False, repr=False)
class NonbondedWorkload:
    """A calculation, and after `with_answer` what its short-range part and its terms must give."""

    calculation: Calculation
    expected: Evaluation | OwnReference | None = None
    answers: tuple[TermAnswer, ...] = ()

    @property
    def system(self) -> System:
        return self.calculation.system

    @property
    def settings(self) -> Settings:
        return self.calculation.settings

    @property
    def request(self) -> BuildRequest:
        return self.calculation.request

    def with_request(self, request: BuildRequest) -> Self:
        return replace(self, calculation=self.calculation.with_request(request))

    def with_defines(self, defines: Variant) -> Self:
        return self.with_request(self.request.with_defines(defines))

    def tunable(self) -> Mapping[str, Define]:
        return self.calculation.tunable()

    def describe(self) -> str:
        how = self.calculation
        positions = hashlib.sha256(self.system.positions.tobytes()).hexdigest()[:8]
        parts = [f"{self.system.n_atoms} atoms at {positions}", repr(self.settings), how.flavour]
        parts += [f"{how.transfer}, split" if how.split else how.transfer, *how.terms]
        parts += [self.system.potential] if self.system.potential else []
        return ", ".join(map(str, parts))

    @property
    def input_digest(self) -> str:
        """Changes with anything in the system or the terms' kernels that bears on the result."""
        system, digest = self.system, hashlib.sha256()
        arrays = [system.positions, system.charges, system.types, system.c6, system.c12]
        arrays += [system.exclusions, np.empty(0) if system.box is None else system.box]
        for batch in system.virtual_sites.batches:
            digest.update(batch.kind.encode())
            arrays += [batch.sites, batch.parents, batch.parameters]
        if system.potential is not None:
            digest.update(system.potential.digest.encode())
        for name, value in sorted(self.calculation.arguments.items()):
            digest.update(name.encode())
            arrays.append(np.asarray(value))
        if self.calculation.reference is not None:  # It decides which variants count as right.
            arrays.append(self.calculation.reference.forces.astype(np.float32))
        with_14 = any("1-4 pairs" in term.covers for term in self.calculation.terms)
        for pairs in filter(None, [system.pairs if with_14 else None, system.nb_pairs]):
            arrays += [pairs.atoms, pairs.c6, pairs.c12, pairs.charge_products(system.charges)]
        for array in arrays:
            digest.update(str(array.shape).encode() + array.astype("<f8").tobytes())
        for request in self.calculation.term_requests:
            digest.update("".join(discover(request).files.values()).encode())
        return digest.hexdigest()[:16]

    def small(self) -> Self:
        """A few atoms in the same box, and so without the sums whose work the box decides."""
        how, system = self.calculation, _around_origin(self.system, SMALL_ATOMS)
        terms = tuple(t for t in how.terms if not any("reciprocal" in each for each in t.covers))
        return type(self)(replace(how, system=system, terms=terms, reference=None))

    def with_answer(self) -> Self:
        """The reference is computed here, once, and not again by each worker."""
        if self.expected is not None:
            return self
        known = _KnownAnswers.of(self.system, self.settings)
        expected = self.calculation.reference or known.short_range(self.system)
        on_device = [term for term in self.calculation.terms if not isinstance(term, Tail)]
        answers = [known.of_term(term, self.system) for term in on_device]
        return replace(self, expected=expected, answers=tuple(answers))

    def prepare(self, rt: Runtime, variant: Variant) -> NonbondedTrial:
        if LOCAL_SIZE in variant:
            raise InputError("the nonbonded kernels take their work-group size from their defines")
        nb = Nonbonded.of(rt, self.calculation.with_request(varied(self.request, variant)))
        nb.build()
        return NonbondedTrial(self, nb)

    def __repr__(self) -> str:
        return f"<NonbondedWorkload {self.request.title}: {self.system.n_atoms:,} atoms>"


class NonbondedTrial:
    """The forces-only build is the one that is timed, so it is verified as well as the full one."""

    def __init__(self, workload: NonbondedWorkload, nb: Nonbonded) -> None:
        self.nb = nb
        self._workload = workload
        self._results: list[Result] = []

    def run(self) -> None:
        if self.nb.rt.dry_run:
            for energies in (False, True):
                self.nb.enqueue(energies=energies)
            return
        # The timed build goes first, while its outputs are still the zeros that they start as.
        self._results = [self.nb.compute(energies=energies) for energies in (False, True)]
        self._results[-1].atom_lj  # noqa: B018 (fetches them, which is among the run's transfers)

    def launch(self) -> list[Operation]:
        return self.nb.launch()

    def reset(self) -> None:
        """Each evaluation clears what it adds into."""

    @property
    def result(self) -> Result:
        return self._results[-1]

    def judged(self) -> tuple[Result, Comparison]:
        """The full result, unless only the forces-only one is wrong."""
        bare, full = self._results
        workload = self._workload.with_answer()
        comparison = self._compare(full, workload, energies=True)
        if comparison.ok and not (fault := self._compare(bare, workload, energies=False)).ok:
            return bare, fault
        return full, comparison

    def with_term(
        self, verdict: Comparison, result: Result, answer: TermAnswer, *, energies: bool = True
    ) -> Comparison:
        """`verdict` with one more term of `result` in it, unless it has found a fault already."""
        if not verdict.ok:
            return verdict
        found = result.contributions[answer.name]
        if answer.note:
            verdict = replace(verdict, notes=(*verdict.notes, answer.note))
            with self.nb.rt.trace.paused():
                found = self.nb.compute_term(answer.checked, energies=energies)
        system, settings = self.nb.system, self.nb.settings
        return with_term(verdict, answer.checked, system, settings, found, answer.expected)

    def narrowed(self, verdict: Comparison, *, energies: bool) -> Comparison:
        """A wrong `verdict`, with the fewest atoms on which the short-range kernel is wrong too."""
        how, made = self.nb.calculation, {}
        if how.reference is not None or how.arguments:  # Both belong to the whole system.
            return verdict

        def probe(few: System, atoms: Ints) -> Result:
            if (key := atoms.tobytes()) not in made:
                alone = replace(how.short_range(), system=few, split=False)
                made[key] = Nonbonded.of(self.nb.rt, alone)
            return made[key].compute(few.positions, energies=energies)

        with self.nb.rt.trace.paused():
            return shrinking.narrowed(verdict, how.system, how.settings, probe)

    def _compare(self, result: Result, workload: NonbondedWorkload, energies: bool) -> Comparison:
        system, settings = workload.system, workload.settings
        verdict = compare(result.short_range, system, settings, expected=workload.expected)
        how = self.nb.calculation
        if (
            not verdict.ok
            and is_masked(how.request)
            and not (how.reference or how.system.potential)
        ):
            verdict = replace(verdict, explanation=f"{verdict.explanation} {_OWN_PHYSICS}")
        for answer in workload.answers:
            verdict = self.with_term(verdict, result, answer, energies=energies)
        return verdict

    def verify(self) -> Verified:
        result, comparison = self.judged()
        if not comparison.ok:
            raise wrong_result(comparison)
        return Verified(result, max(comparison.errors.values()))


as_workload.register(Calculation, lambda calculation: NonbondedWorkload(calculation))
as_workload.register(Nonbonded, lambda nb: NonbondedWorkload(nb.calculation))


def wrong_result(comparison: Comparison) -> WrongResultError:
    errors = list(comparison.errors.values())
    return WrongResultError(comparison.report(), max(errors) if np.isfinite(errors).all() else None)


def _around_origin(system: System, count: int) -> System:
    """The atoms nearest the box's corner, so that there are periodic images among their pairs."""
    if system.n_atoms <= count:
        return system
    box, positions = system.box, system.positions
    offsets = positions - positions[0] if box is None else minimum_image(positions, box)
    return system.among(np.sort(np.linalg.norm(offsets, axis=1).argsort()[:count]))
