"""Which terms the settings and a topology imply, and which of them cannot be computed."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from oclnb.errors import InputError, UnsupportedError
from oclnb.forces import ForceTerm
from oclnb.nonbonded.longrange.pme import LJPME, PME
from oclnb.nonbonded.longrange.reciprocal import ReciprocalSum
from oclnb.nonbonded.longrange.tail import Tail
from oclnb.nonbonded.pairs14 import FarExclusions, Pairs14
from oclnb.physics import Settings, System, left_out, pme_grid, tail_correction
from oclnb.physics.terms.far_exclusions import has_far_exclusions

(_RECIPROCAL,) = ReciprocalSum.covers


class Refusal(NamedTuple):
    """A term that the settings or the topology imply, and that cannot be computed.

    Attributes:
        name: as in `physics.left_out`.
        reason: why, and what to do instead.
    """

    name: str
    reason: str

    @property
    def has_forces(self) -> bool:
        """Whether the forces lack something too, and not only the energy and the virial."""
        return self.name != Tail.name

    def __str__(self) -> str:
        return f"The {self.name} cannot be computed: {self.reason}"


class Selection(NamedTuple):
    """The terms to compute beside the short-range part, and those that had to be refused."""

    terms: tuple[ForceTerm, ...] = ()
    refusals: tuple[Refusal, ...] = ()

    @classmethod
    def of(
        cls,
        system: System,
        settings: Settings,
        terms: Iterable[ForceTerm] | None = None,
        *,
        exact: bool = False,
    ) -> Selection:
        """What `terms=` and `reciprocal=` of `Nonbonded` stand for."""
        given = () if terms is None else tuple(terms)
        check_terms(given)
        if terms is None:
            names = [name for name in left_out(system, settings) if name in _TERMS]
        else:  # The tail correction costs nothing, so only the short range alone goes without.
            names = [Tail.name] if given and settings.dispcorr != "no" else []
        covered = {name for term in given for name in term.covers}
        # As in GROMACS, a grid stays when the box changes.
        chosen = [t.fixed_for(system, settings) if isinstance(t, PME) else t for t in given]
        refusals = []
        for name in names:
            if name in covered or (exact and name == _RECIPROCAL):
                continue
            try:
                chosen.append(_TERMS[name](system, settings))
            except UnsupportedError as error:
                refusals.append(Refusal(name, str(error)))
        if terms is None and has_far_exclusions(system, settings):
            chosen.append(FarExclusions())
        selection = cls(tuple(chosen), tuple(refusals))
        return selection.with_exact(ReciprocalSum()) if exact else selection

    def with_exact(self, exact: ReciprocalSum) -> Selection:
        """The same, with `exact` in the place of any other reciprocal Coulomb sum."""
        others = [term for term in self.terms if _RECIPROCAL not in term.covers]
        refusals = tuple(each for each in self.refusals if each.name != _RECIPROCAL)
        return Selection((*others, exact), refusals)

    def left_out(self, system: System, settings: Settings) -> tuple[str, ...]:
        """The terms of GROMACS's potential energy that none of `terms` computes."""
        covered = {name for term in self.terms for name in term.covers}
        return tuple(name for name in left_out(system, settings) if name not in covered)


def all_terms(system: System, settings: Settings, *, exact: bool = False) -> list[ForceTerm]:
    """The terms that `Nonbonded` and `Dynamics` compute by default, beside the short range.

    As in GROMACS, PME's grid is chosen here from the system's box, and stays if the box changes.

    Args:
        system: the atoms. Their topology may have 1-4 pairs.
        settings: the interactions, with PME's grid and order.
        exact: sums Coulomb's reciprocal part exactly, in place of the settings' own method.

    Raises:
        UnsupportedError: one of the terms cannot be computed.

    Example:
        terms = [*oclnb.all_terms(system, settings), MySprings()]
        oclnb.Nonbonded(rt, system, settings, terms=terms).compute()
    """
    selection = Selection.of(system, settings, exact=exact)
    refuse(selection.refusals)
    return list(selection.terms)


def refuse(refusals: Sequence[Refusal], preamble: str = "") -> None:
    """Raise, if there are any `refusals`."""
    if refusals:
        raise UnsupportedError(preamble + " ".join(map(str, refusals)))


def check_terms(terms: Sequence[ForceTerm]) -> None:
    """Refuse what is no term, and two terms that would count the same energy twice."""
    for term in terms:
        if not isinstance(term, ForceTerm):
            raise InputError(f"expected an oclnb.forces.ForceTerm, not {type(term).__name__}")
    for first, second in itertools.combinations(terms, 2):
        if shared := {first.name, *first.covers} & {second.name, *second.covers}:
            raise InputError(f"{first!r} and {second!r} both compute the {min(shared)}; keep one")


def _pairs(system: System, settings: Settings) -> ForceTerm:
    if system.pairs.refusal:
        raise UnsupportedError(system.pairs.refusal)
    return Pairs14()


def _coulomb(system: System, settings: Settings) -> ForceTerm:
    if settings.ewald_method != "ewald":
        return PME().fixed_for(system, settings)
    # To GROMACS's direct sum, the numbers of points are the most periods that a wave may have.
    direct = ReciprocalSum(limits=pme_grid(settings.box_for(system), settings))
    direct.waves_for(system, settings)  # Refuses a sum that would take too long.
    return direct


def _tail(system: System, settings: Settings) -> ForceTerm:
    tail_correction(system, settings)  # Refuses a potential, and a system without a box.
    return Tail()


# For each nonbonded entry of `physics.left_out`, what makes its term.
_TERMS = {
    "1-4 pairs": _pairs,
    _RECIPROCAL: _coulomb,
    "reciprocal LJ sum": lambda system, settings: LJPME().fixed_for(system, settings),
    Tail.name: _tail,
}
