"""The user's own right answer, for a kernel whose physics was edited by hand."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from oclnb.errors import InputError
from oclnb.physics import Evaluation, Potential, Settings, System, reference
from oclnb.physics.arrays import Floats, floats
from oclnb.physics.units import without_unit

ReferenceLike = Potential | Evaluation | Mapping[str, Any] | Callable[[System, Settings], Any]


@dataclass(frozen=True, eq=False, repr=False)
class OwnReference:
    """Short-range forces, and any of the energies and the virial. What is None is not checked."""

    forces: Floats
    lj: float | None = None
    coulomb: float | None = None
    virial: Floats | None = None

    # A check keeps its tolerance above a share of these, and a bare answer does not give them.
    atom_lj = atom_coulomb = pair_force_norm = 0.0


def own_reference(
    given: ReferenceLike | OwnReference | None, system: System, settings: Settings
) -> Evaluation | OwnReference | None:
    """The answer as plain data. A function is called here, once, so no worker needs it."""
    if given is None:
        return None
    if isinstance(given, Potential):
        return reference(system, settings, potential=given)
    answer = given(system, settings) if callable(given) else given
    shapes = {"forces": (system.n_atoms, 3), "lj": (), "coulomb": (), "virial": (3, 3)}
    if isinstance(answer, np.ndarray):
        answer = {"forces": answer}
    if isinstance(answer, Mapping):
        if unknown := answer.keys() - shapes:
            name = unknown.pop()
            raise InputError(f"a reference has {', '.join(shapes)}, but no {name!r}")
        found = {name: answer.get(name) for name in shapes}
    else:
        found = {name: getattr(answer, name, None) for name in shapes}
    if found["forces"] is None:
        raise InputError(
            "a reference needs forces, as in reference={'forces': ..., 'lj': ...}; "
            f"this {type(answer).__name__} has none"
        )
    parts: dict[str, Any] = {
        name: floats(f"the reference's {name}", without_unit(name, value), shapes[name])[()]
        for name, value in found.items()
        if value is not None
    }
    return answer if isinstance(answer, Evaluation) else OwnReference(**parts)
