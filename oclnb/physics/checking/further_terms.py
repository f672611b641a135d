"""The terms beside the short-range part, in the verdict on a whole result."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from oclnb.physics.arrays import Floats
from oclnb.physics.settings import Settings
from oclnb.physics.system import System
from oclnb.physics.terms.contribution import Contribution
from oclnb.physics.terms.ewald import reference_reciprocal
from oclnb.physics.terms.far_exclusions import has_far_exclusions, reference_far_exclusions
from oclnb.physics.terms.one_four import reference_pairs
from oclnb.physics.terms.pme import reference_pme

if TYPE_CHECKING:
    from oclnb.physics.checking.comparison import Comparison


def further_forces(system: System, settings: Settings) -> Floats:
    """(N, 3) in kJ/mol/nm: those of all terms that are implied beside the short-range part."""
    pairs = reference_pairs(system, settings).forces
    if has_far_exclusions(system, settings):
        pairs += reference_far_exclusions(system, settings).forces
    forces = system.virtual_sites.spread(system.positions, pairs)
    if settings.coulombtype == "ewald":
        method = reference_reciprocal if settings.ewald_method == "ewald" else reference_pme
        forces = forces + method(system, settings).forces
    if settings.vdwtype == "ewald":
        forces = forces + reference_pme(system, settings, dispersion=True).forces
    return forces


def with_term(
    verdict: Comparison,
    term: Any,
    system: System,
    settings: Settings,
    found: Contribution,
    expected: Contribution,
) -> Comparison:
    """`verdict`, which has passed the short-range part, with the errors of a `ForceTerm`."""
    # In a crystal a term can be almost nothing, so errors are relative to a small part of the rest.
    least_energy = 1e-3 * np.abs(getattr(verdict.expected, "atom_coulomb", 0.0)).sum()
    least_force = 1e-1 * getattr(verdict.expected, "pair_force_norm", 0.0)
    label, errors = " and ".join(expected.energies), {}
    error = _error(found.forces, expected.forces, least_force)
    if error > verdict.tolerance and hasattr(term, "force_parts"):  # It costs a second reference.
        least_force = max(least_force, term.force_parts(system, settings))
    errors[f"{label} forces"] = _error(found.forces, expected.forces, least_force)
    if found.virial is not None:
        for row, wanted in expected.energies.items():
            errors[f"{row} energy"] = _error(found.energies.get(row, np.nan), wanted, least_energy)
        errors[f"{label} virial"] = _error(found.virial, expected.virial, least_energy)
    verdict = replace(verdict, errors={**verdict.errors, **errors})
    if wrong := [part for part, error in errors.items() if error > verdict.tolerance]:
        explanation = f"The short-range part is right, but not {' or '.join(wrong)}."
        return replace(
            verdict, cause=term.name, explanation=explanation, worst_atom=None, worst_atom_label=""
        )
    return verdict


def _error(found: object, wanted: object, least: float) -> float:
    found, wanted = np.asarray(found, float), np.asarray(wanted, float)
    error = np.linalg.norm(found - wanted) / max(np.linalg.norm(wanted), least, 1e-30)
    return float(np.nan_to_num(error, nan=np.inf, posinf=np.inf))
