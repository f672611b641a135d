"""Which terms an .mdp and a topology imply."""

from __future__ import annotations

from oclnb.forces import ForceTerm
from oclnb.nonbonded.longrange.pme import LJPME, PME
from oclnb.nonbonded.longrange.reciprocal import ReciprocalSum
from oclnb.nonbonded.pairs14 import Pairs14
from oclnb.physics import Settings, System, pme_grid


def all_terms(system: System, settings: Settings, *, exact: bool = False) -> list[ForceTerm]:
    """The terms that give every nonbonded row of md.log, together with the short-range kernel.

    As in GROMACS, PME's grid is chosen here from the system's box, and stays if the box changes.

    Args:
        system: the atoms. Their topology may have 1-4 pairs.
        settings: the interactions, with PME's grid and order.
        exact: sums Coulomb's reciprocal part exactly, in place of the settings' own method.

    Example:
        terms = oclnb.all_terms(system, settings)
        result = oclnb.Nonbonded(rt, system, settings, terms=terms).compute()
        result.terms, result.total_forces
    """
    terms: list[ForceTerm] = [Pairs14()] if system.pairs else []
    if exact:
        terms.append(ReciprocalSum())
    elif settings.coulombtype == "ewald" and settings.ewald_method == "ewald":
        # To GROMACS's direct sum, the numbers of points are the most periods that a wave may have.
        terms.append(ReciprocalSum(limits=pme_grid(settings.box_for(system), settings)))
    elif settings.coulombtype == "ewald":
        terms.append(PME().fixed_for(system, settings))
    if settings.vdwtype == "ewald":
        terms.append(LJPME().fixed_for(system, settings))
    return terms
