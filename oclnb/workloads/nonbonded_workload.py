"""The nonbonded kernels as a workload, verified against the float64 reference."""

from __future__ import annotations

import copy
import hashlib
import weakref
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from oclnb.errors import InputError
from oclnb.nonbonded import Nonbonded, Result
from oclnb.opencl import Operation, Runtime
from oclnb.opencl.programs import BuildRequest, Define, discover, kernel_root
from oclnb.physics import Comparison, Evaluation, Settings, System, compare, reference
from oclnb.physics.box import minimum_image
from oclnb.workloads.errors import WrongResultError
from oclnb.workloads.space import LOCAL_SIZE, Variant
from oclnb.workloads.workload import Verified, Workload, varied

SMALL_ATOMS = 64

# Editing a kernel changes the workload at every run, but not its right answer.
_references: weakref.WeakKeyDictionary[System, tuple[Settings, Evaluation]]
_references = weakref.WeakKeyDictionary()


class NonbondedWorkload:
    """All that a `Nonbonded` was given but its runtime, so that a worker can make it again."""

    def __init__(self, nb: Nonbonded) -> None:
        self.system, self.settings, self.request = nb.system, nb.settings, nb.request
        self.kernel, self.flavour = nb.kernel, nb.flavour
        self.transfer, self.split = nb.transfer, nb.split
        self._fixed = nb.fixed_defines
        self._root = kernel_root()
        self._expected: Evaluation | None = None

    def with_request(self, request: BuildRequest) -> Self:
        if request.path != self.request.path:
            raise InputError(f"this workload runs {self.request.title}, not {request.title}")
        return self._with(request=request)

    def with_defines(self, defines: Variant) -> Self:
        return self.with_request(self.request.with_defines(defines))

    def tunable(self) -> Mapping[str, Define]:
        return {n: d for n, d in discover(self.request).defines.items() if n not in self._fixed}

    def describe(self) -> str:
        positions = hashlib.sha256(self.system.positions.tobytes()).hexdigest()[:8]
        return (
            f"{self.system.n_atoms} atoms at {positions}, {self.settings!r}, {self.flavour}, "
            f"{self.transfer}{', split' * self.split}"
        )

    @property
    def input_digest(self) -> str:
        """Changes with anything in the system that bears on the energies or the work."""
        system, digest = self.system, hashlib.sha256()
        arrays = [system.positions, system.charges, system.types, system.c6, system.c12]
        arrays += [system.exclusions, np.empty(0) if system.box is None else system.box]
        for batch in system.virtual_sites.batches:
            digest.update(batch.kind.encode())
            arrays += [batch.sites, batch.parents, batch.parameters]
        for array in arrays:
            digest.update(str(array.shape).encode() + array.astype("<f8").tobytes())
        return digest.hexdigest()[:16]

    def small(self) -> Self:
        return self._with(system=_around_origin(self.system, SMALL_ATOMS), _expected=None)

    def with_answer(self) -> Self:
        """The reference is computed here, once, and not again by each worker."""
        if self._expected is not None:
            return self
        settings, expected = _references.get(self.system, (None, None))
        if expected is None or settings != self.settings:
            expected = reference(self.system, self.settings)
            _references[self.system] = self.settings, expected
        return self._with(_expected=expected)

    def compare(self, result: Result | np.ndarray) -> Comparison:
        return compare(result, self.system, self.settings, expected=self._expected)

    def prepare(self, rt: Runtime, variant: Variant) -> NonbondedTrial:
        if LOCAL_SIZE in variant:
            raise InputError("the nonbonded kernels take their work-group size from their defines")
        request = varied(self.request, variant)
        # This device may need other fixed defines, and this machine may keep its kernels elsewhere.
        defines = {n: v for n, v in request.defines.items() if (n, v) not in self._fixed.items()}
        overrides = {
            file.relative_to(self._root) if file.is_relative_to(self._root) else file: text
            for file, text in request.overrides.items()
        }
        nb = Nonbonded(
            rt,
            self.system,
            self.settings,
            kernel=self.kernel,
            flavour=self.flavour,
            defines=defines,
            source=request.source,
            overrides=overrides,
            options=request.options,
            transfer=self.transfer,
            split=self.split,
        )
        nb.build()
        return NonbondedTrial(self, nb)

    def _with(self, **changes: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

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
            self.nb.enqueue()
            return
        # The timed build goes first, while its outputs are still the zeros that they start as.
        self._results = [self.nb.compute(energies=energies) for energies in (False, True)]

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
        comparison = self._workload.compare(full)
        if comparison.ok and not (fault := self._workload.compare(bare.forces)).ok:
            return bare, fault
        return full, comparison

    def verify(self) -> Verified:
        result, comparison = self.judged()
        if not comparison.ok:
            raise wrong_result(comparison)
        return Verified(result, max(comparison.errors.values()))


WorkloadLike = Workload | Nonbonded


def as_workload(subject: WorkloadLike) -> Workload:
    """A workload as it is, and a `Nonbonded` as one."""
    if isinstance(subject, Nonbonded):
        return NonbondedWorkload(subject)
    if not isinstance(subject, Workload):
        raise InputError(f"expected a KernelWorkload or a Nonbonded, not {type(subject).__name__}")
    return subject


def wrong_result(comparison: Comparison) -> WrongResultError:
    errors = list(comparison.errors.values())
    return WrongResultError(comparison.report(), max(errors) if np.isfinite(errors).all() else None)


def _around_origin(system: System, count: int) -> System:
    """The atoms nearest the box's corner, so that there are periodic images among their pairs."""
    if system.n_atoms <= count:
        return system
    box, positions = system.box, system.positions
    offsets = positions - positions[0] if box is None else minimum_image(positions, box)
    kept = np.sort(np.linalg.norm(offsets, axis=1).argsort()[:count])
    exclusions = system.exclusions[np.isin(system.exclusions, kept).all(axis=1)]
    return System(
        positions[kept],
        system.charges[kept],
        system.types[kept],
        system.c6,
        system.c12,
        box=box,
        exclusions=kept.searchsorted(exclusions),
    )
