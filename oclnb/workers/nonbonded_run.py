"""One call that runs an edited nonbonded kernel safely, checks it, and times each stage."""

from __future__ import annotations

import functools
import math
import threading
from dataclasses import dataclass, replace

import numpy as np

from oclnb import display
from oclnb.errors import InputError
from oclnb.nonbonded import STAGES, Nonbonded, Result, Timings
from oclnb.opencl.timing import WARM_UPS, check_samples
from oclnb.physics import (
    Comparison,
    GroupEnergies,
    Settings,
    System,
    reference_reciprocal,
    wave_vectors,
)
from oclnb.workers.child import Session, Target
from oclnb.workers.isolation import named, relay
from oclnb.workers.jobs import first_run
from oclnb.workers.worker import TIME_LIMIT_S, Call
from oclnb.workloads.nonbonded_workload import NonbondedWorkload, wrong_result
from oclnb.workloads.workload import Parcel

_QUICK_PAIRS = 25e6  # about 120,000 atoms of water at a cut-off of 1 nm
_QUICK_WAVE_TERMS = 1e8  # Atoms times waves that NumPy sums in a few seconds.
_LIQUID_DENSITY = 100  # atoms in a nm³, for a system with no box


@dataclass(frozen=True, repr=False, eq=False)
class NonbondedRun:
    result: Result
    comparison: Comparison | None
    """Of `result` with the float64 reference. None if that was left out."""
    timings: Timings | None
    """None if the result is wrong."""
    printed: str = ""
    """What the kernel wrote with printf."""
    groups: GroupEnergies | None = None
    expected_reciprocal: float | None = None
    """The float64 energy of the reciprocal sum, if all of it was checked."""

    def __repr__(self) -> str:
        if self.comparison is None:
            return "<NonbondedRun: not checked>"
        return f"<NonbondedRun: {'verified' if self.comparison.ok else 'wrong'}>"

    def _repr_html_(self) -> display.Html:
        parts = [
            part._repr_html_()
            for part in (self.result, self.comparison, self.groups, self.timings)
            if part is not None
        ]
        printed = display.code_block(self.printed) if self.printed.strip() else ""
        return display.join(*map(display.Html, parts), printed)


def run_nonbonded(
    nb: Nonbonded,
    *,
    repeats: int = 20,
    check: bool = True,
    reference: bool = True,
    reciprocal: bool = False,
    groups: bool = False,
    time_limit: float = TIME_LIMIT_S,
    stop: threading.Event | None = None,
) -> NonbondedRun:
    """`nb.compute()` and `nb.time(repeats)` in a worker process, checked against the reference.

    Hints and transfers reach `nb.rt` as they happen. It raises what `run_isolated` raises, but
    with `check=False` a wrong result is returned, for its comparison. `reference=False` leaves
    the check out. `reciprocal` adds Ewald's reciprocal sum, and `groups` the group energies.
    """
    if not isinstance(nb, Nonbonded):
        raise InputError(f"expected a Nonbonded, not {type(nb).__name__}")
    check_samples(repeats)
    nb.rt.require_results("energies or times")
    workload = NonbondedWorkload(nb)
    # A long reference is left to the worker, where it can be stopped.
    here = reference and reference_is_quick(nb.system, nb.settings)
    parcel = Parcel.of(workload.with_answer() if here else workload)
    job = functools.partial(
        _evaluate, repeats=repeats, reference=reference, reciprocal=reciprocal, groups=groups
    )
    call = Call(job, [parcel], parcel.label({}), Target.of(nb.rt), time_limit, relay(nb.rt), stop)
    run: NonbondedRun = call.run()
    if check and run.comparison is not None and not run.comparison.ok:
        raise named(wrong_result(run.comparison), call)
    return replace(run, printed=call.printed)


def reference_is_quick(system: System, settings: Settings) -> bool:
    """Whether the float64 reference takes a few seconds at most."""
    density = system.n_atoms / system.volume if system.volume else _LIQUID_DENSITY
    neighbours = min(system.n_atoms, density * 4 / 3 * math.pi * settings.max_cutoff**3)
    return system.n_atoms * max(neighbours / 2, 50) <= _QUICK_PAIRS


def _evaluate(
    session: Session,
    workload: NonbondedWorkload,
    *,
    repeats: int,
    reference: bool,
    reciprocal: bool,
    groups: bool,
) -> NonbondedRun:
    if reference:
        session.stage("checking")
        workload = workload.with_answer()
    session.stage("building")
    trial = workload.prepare(session.rt, {})
    first_run(session, trial)
    session.stage("checking")
    result, comparison = trial.judged() if reference else (trial.result, None)
    nb, expected = trial.nb, None
    if reciprocal and (comparison is None or comparison.ok):
        result = nb.compute(reciprocal=True)
        if comparison is not None:
            comparison, expected = _check_reciprocal(nb, result, comparison)
    if comparison is not None and not comparison.ok:
        session.distrust()
        return NonbondedRun(result, comparison, None, expected_reciprocal=expected)
    with session.rt.trace.paused():
        split = nb.group_energies() if groups else None
    session.stage("timing", launches=(WARM_UPS + repeats) * len(STAGES))
    timings = nb.time(repeats)
    return NonbondedRun(result, comparison, timings, groups=split, expected_reciprocal=expected)


def _check_reciprocal(
    nb: Nonbonded, result: Result, short_range: Comparison
) -> tuple[Comparison, float | None]:
    """The verdict with the reciprocal sum in it. A long sum is checked on a part of its waves."""
    waves, notes = wave_vectors(nb.settings.box_for(nb.system), nb.settings), short_range.notes
    if (every := math.ceil(len(waves) * nb.system.n_atoms / _QUICK_WAVE_TERMS)) > 1:
        some = {name: getattr(waves, name)[::every] for name in ("indices", "vectors", "weights")}
        waves = replace(waves, **some)
        notes += (f"The reciprocal sum was checked on one wave in {every}.",)
        with nb.rt.trace.paused():
            result = nb.compute(reciprocal=waves)
    expected, errors = reference_reciprocal(nb.system, nb.settings, waves), {}
    # In a crystal the sum is almost nothing, so errors are relative to a small part of the rest.
    floor = 1e-3 * np.abs(short_range.expected.atom_coulomb).sum()
    floors = {
        "energy": floor,
        "forces": 1e-2 * short_range.expected.pair_force_norm,
        "virial": floor,
    }
    for part, least in floors.items():
        found, wanted = getattr(result.reciprocal, part), getattr(expected, part)
        error = np.linalg.norm(found - wanted) / max(np.linalg.norm(wanted), least, 1e-30)
        errors[f"Coul. recip. {part}"] = float(np.nan_to_num(error, nan=np.inf, posinf=np.inf))
    verdict = replace(short_range, errors={**short_range.errors, **errors}, notes=notes)
    if wrong := [name for name, error in errors.items() if error > verdict.tolerance]:
        explanation = f"The short-range part is right, but not {' or '.join(wrong)}."
        verdict = replace(
            verdict,
            cause="reciprocal sum",
            explanation=explanation,
            worst_atom=None,
            worst_atom_label="",
        )
    return verdict, expected.energy if every <= 1 else None
