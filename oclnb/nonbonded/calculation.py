"""All that says what to compute and how, as plain data that can go to another process."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from oclnb.errors import InputError, UnsupportedError
from oclnb.forces import ForceTerm
from oclnb.forces.device_defaults import remembered
from oclnb.forces.transfers import check_strategy
from oclnb.nonbonded import constants, programs
from oclnb.nonbonded.custom.arguments import Arguments, checked_arguments
from oclnb.nonbonded.custom.header import with_header
from oclnb.nonbonded.custom.reference import OwnReference, ReferenceLike, own_reference
from oclnb.nonbonded.flavours import Flavour, FlavourLike
from oclnb.opencl import BuildOptions, BuildRequest, Runtime
from oclnb.opencl.programs import Define, DefineValue, discover, kernel_root
from oclnb.opencl.programs.preprocessor.discovery import check_overrides
from oclnb.physics import Evaluation, Potential, Settings, System, left_out
from oclnb.physics.potential.pairs import BoundPotential
from oclnb.physics.system import with_potential


@dataclass(frozen=True, eq=False, repr=False)
class Calculation:
    """What a `Nonbonded` or a `Dynamics` computes. It holds nothing on a device, and pickles.

    Make one with `Calculation.of`. Every call that takes a workload takes a calculation too.

    Attributes:
        system, settings, flavour, kernel, terms, transfer, split, arguments: see `Nonbonded`.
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
        terms: Iterable[ForceTerm] = (),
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
        check_terms(terms := tuple(terms))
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
        return replace(made, arguments=arguments, reference=answer)

    def on(self, rt: Runtime) -> Calculation:
        """The same, checked, for the device of `rt` and the kernels' folder on this machine."""
        request, fixed = self.request, self.fixed_defines.items()
        return Calculation.of(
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

    def left_out(self, *more: ForceTerm) -> tuple[str, ...]:
        """The terms of GROMACS's energy that neither this nor any of `more` computes."""
        covered = {entry for term in (*self.terms, *more) for entry in term.covers}
        return tuple(name for name in left_out(self.system, self.settings) if name not in covered)

    def _with_edits(self, request: BuildRequest) -> BuildRequest:
        edits = {**request.overrides, **self.request.overrides}
        return request.replace(overrides=edits, shared_with=edits)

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


def check_terms(terms: Sequence[ForceTerm]) -> None:
    """Refuse what is no term, and two terms that would count the same energy twice."""
    for term in terms:
        if not isinstance(term, ForceTerm):
            raise InputError(f"expected an oclnb.forces.ForceTerm, not {type(term).__name__}")
    for first, second in itertools.combinations(terms, 2):
        for shared in {first.name, *first.covers} & {second.name, *second.covers}:
            raise InputError(f"{first!r} and {second!r} both compute the {shared}; keep one")


def _offered(request: BuildRequest, fixed: Mapping[str, DefineValue]) -> dict[str, Define]:
    return {name: d for name, d in discover(request).defines.items() if name not in fixed}
