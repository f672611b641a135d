"""All that says what to compute and how, as plain data that can go to another process."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from oclnb.errors import InputError, UnsupportedError
from oclnb.forces import ForceTerm
from oclnb.forces.device_defaults import remembered
from oclnb.forces.transfers import check_strategy
from oclnb.nonbonded import constants, programs
from oclnb.nonbonded.custom.arguments import Arguments, checked_arguments
from oclnb.nonbonded.custom.header import with_header
from oclnb.nonbonded.custom.reference import OwnReference, ReferenceLike, own_reference
from oclnb.nonbonded.flavours import Flavour, FlavourLike
from oclnb.nonbonded.longrange.reciprocal import ReciprocalSum
from oclnb.nonbonded.pairs14 import NB_PAIRS
from oclnb.nonbonded.selection import Refusal, Selection
from oclnb.opencl import BuildOptions, BuildRequest, Runtime
from oclnb.opencl.programs import Define, DefineValue, discover, kernel_root
from oclnb.opencl.programs.preprocessor.discovery import check_overrides
from oclnb.physics import Evaluation, Potential, Settings, System
from oclnb.physics.potential.pairs import BoundPotential
from oclnb.physics.system import with_potential


@dataclass(frozen=True, eq=False, repr=False)
class Calculation:
    """What a `Nonbonded` or a `Dynamics` computes. It holds nothing on a device, and pickles.

    Make one with `Calculation.of`. Every call that takes a workload takes a calculation too.
    Two are equal, and hash alike, if they compute the same for the same atoms in the same way.

    Attributes:
        system, settings, flavour, kernel, terms, transfer, split, arguments: see `Nonbonded`.
        refusals: the terms that are implied, but cannot be computed.
        reference: the user's own right answer, or None.
        request: the build of the force kernel without energies, with all defines and edits.
        fixed_defines: those of its defines that follow from the system, settings and device.
        term_requests: what the terms ask to have built, before the user's defines and edits.
        root: the folder of the shipped kernels, on the machine where this was made.

    Example:
        calculation = oclnb.nonbonded.Calculation.of(rt, oclnb.water(500))
        oclnb.Sweep(calculation, {"CLUSTER": [4, 8]}).run(rt)
        oclnb.Nonbonded.of(rt, calculation).compute()
    """

    system: System
    settings: Settings
    flavour: Flavour
    kernel: str
    terms: tuple[ForceTerm, ...]
    transfer: str
    split: bool
    request: BuildRequest
    fixed_defines: Mapping[str, DefineValue]
    term_requests: tuple[BuildRequest, ...]
    root: Path = field(default_factory=kernel_root)
    arguments: Arguments = field(default_factory=dict)
    reference: Evaluation | OwnReference | None = None
    refusals: tuple[Refusal, ...] = ()

    @classmethod
    def of(
        cls,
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
        reference: ReferenceLike | OwnReference | None = None,
        tuned: bool = True,
    ) -> Calculation:
        """Check the arguments of `Nonbonded`, and fill in the defaults for the device of `rt`.

        Args:
            tuned: whether the defaults include what `tune_device` chose.
        """
        settings, flavour = resolve(rt, system, settings, flavour)
        system = with_potential(system, potential)
        if system.potential is not None:
            BoundPotential(system, settings)  # Refuses now what the atoms or the settings rule out.
        kernel = programs.default_kernel(rt.device) if kernel is None else kernel
        programs.check_kernel(kernel, system.n_atoms, split=split)
        check_strategy(transfer)
        if split and transfer != "copy":
            raise UnsupportedError(f"split work moves data by 'copy', not by {transfer!r}")
        terms, refusals = Selection.of(system, settings, terms, exact=reciprocal)
        others = tuple(r for term in terms for r in term.requests(system, settings, rt.device))
        fixed = {**flavour.defines(system), "FIT_DEGREE": constants.fit_degree(settings)}
        fixed |= {**programs.hardware_defines(rt.device, kernel), "ENERGIES": 0}
        lists = [] if kernel == "all-pairs" else [programs.PAIRLIST]
        request = BuildRequest(
            f"nonbonded/{kernel.replace('-', '_')}.cl",
            defines={**fixed, **(defines or {})},
            source=source,
            overrides=overrides,
            options=options,
            shared_with=[*lists, *(other.path for other in others if other.path)],
        )
        check_overrides(request)
        if tuned and (chosen := remembered(rt.device, kernel)):
            free = _offered(request, request.all_defines)
            request = request.with_defines({n: v for n, v in chosen.items() if n in free})
        request = with_header(request, system, settings)
        made = cls(
            system, settings, flavour, kernel, terms, transfer, split, request, fixed, others
        )
        # A term may fix for itself a name, such as LANES, that is free in another kernel.
        of_terms = {n: v for r in others for n, v in r.defines.items() if n not in made.tunable()}
        programs.check_defines(request.all_defines, of_terms | fixed)
        arguments = checked_arguments(arguments, request)
        answer = own_reference(reference, system, settings)
        return replace(made, arguments=arguments, reference=answer, refusals=refusals)

    def on(self, rt: Runtime) -> Calculation:
        """The same, checked, for the device of `rt` and the kernels' folder on this machine."""
        request, fixed = self.request, self.fixed_defines.items()
        made = Calculation.of(
            rt,
            self.system,
            self.settings,
            kernel=self.kernel,
            flavour=self.flavour,
            defines={n: v for n, v in request.defines.items() if (n, v) not in fixed},
            source=request.source,
            overrides={
                file.relative_to(self.root) if file.is_relative_to(self.root) else file: text
                for file, text in request.overrides.items()
            },
            options=request.options,
            transfer=self.transfer,
            split=self.split,
            terms=self.terms,
            arguments=self.arguments,
            reference=self.reference,
            tuned=False,  # The defines say it all.
        )
        return replace(made, refusals=self.refusals)

    def with_request(self, request: BuildRequest) -> Calculation:
        """The same with other defines, edits or options. They are checked when it is run."""
        if request.path != self.request.path:
            raise InputError(f"this workload runs {self.request.title}, not {request.title}")
        if self.system.potential is not None:
            request = with_header(request, self.system, self.settings)
        return replace(self, request=request)

    def tunable(self) -> dict[str, Define]:
        """The defines that may be set and swept: the force kernel's, then those of the terms."""
        found = _offered(self.request, self.fixed_defines)
        for other in self.term_requests:
            for name, define in _offered(self._with_edits(other), other.defines).items():
                if name not in self.fixed_defines:
                    found.setdefault(name, define)
        return found

    def edited(self, request: BuildRequest) -> BuildRequest:
        """A term's `request` with the user's edits, and with those defines that it offers."""
        request, given = self._with_edits(request), self.request.all_defines
        chosen = {
            name: given[name]
            for name, define in _offered(request, request.defines).items()
            if name in given and not (define.kind == "flag" and given[name] == 0)
        }
        return request.with_defines(chosen)

    def left_out(self) -> tuple[str, ...]:
        """The terms of GROMACS's potential energy that this does not compute."""
        return Selection(self.terms).left_out(self.system, self.settings)

    @property
    def bound_terms(self) -> tuple[ForceTerm, ...]:
        """All that follows the force kernel: any pairs of [ pairs_nb ], and then `terms`."""
        return (NB_PAIRS, *self.terms) if self.system.nb_pairs else self.terms

    def short_range(self) -> Calculation:
        """The same without its further terms, as `terms=()` gives it."""
        return replace(self, terms=(), term_requests=(), refusals=())

    def with_exact_sum(self, rt: Runtime) -> Calculation:
        """The same for the device of `rt`, with the exact reciprocal sum in the place of PME."""
        terms, refusals = Selection(self.terms, self.refusals).with_exact(ReciprocalSum())
        return replace(self, terms=terms, refusals=refusals).on(rt)

    def _with_edits(self, request: BuildRequest) -> BuildRequest:
        edits = {**request.overrides, **self.request.overrides}
        return request.replace(overrides=edits, shared_with=edits)

    def __eq__(self, other: object) -> bool:
        return _same(self, other)

    def __hash__(self) -> int:
        names = tuple(term.name for term in self.terms)
        return hash((self.system.n_atoms, self.settings, self.flavour, self.kernel, names))

    def __repr__(self) -> str:
        return f"<Calculation: {self.system.name}, {self.system.n_atoms:,} atoms, {self.flavour}>"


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


def _same(first: Any, second: Any) -> bool:
    """Equality by contents, through dataclasses, containers and arrays."""
    if first is second:
        return True
    if type(first) is not type(second):
        return False
    if isinstance(first, np.ndarray):
        return np.array_equal(first, second)
    if isinstance(first, BuildRequest):
        return first.is_like(second)
    if isinstance(first, Potential):
        return bool(first.digest == second.digest)
    if is_dataclass(first):
        return all(_same(getattr(first, f.name), getattr(second, f.name)) for f in fields(first))
    if isinstance(first, Mapping):
        return first.keys() == second.keys() and all(_same(first[k], second[k]) for k in first)
    if isinstance(first, tuple | list):
        return len(first) == len(second) and all(map(_same, first, second))
    return bool(first == second)


def _offered(request: BuildRequest, fixed: Mapping[str, DefineValue]) -> dict[str, Define]:
    return {name: d for name, d in discover(request).defines.items() if name not in fixed}
