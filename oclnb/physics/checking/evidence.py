"""A wrong result beside the right one, as the suspects in `diagnosis.py` get it."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from oclnb.physics.arrays import Floats
from oclnb.physics.settings import Settings
from oclnb.physics.system import System
from oclnb.physics.terms.short_range import reference

Terms = Mapping[str, Floats]  # any of "lj", "coulomb", "forces" and "virial"

TERM_NAMES = {
    "lj": "LJ energy",
    "coulomb": "Coulomb energy",
    "forces": "forces",
    "virial": "virial",
}
_FIT = 0.02  # a suspect must account for all but this share of the error


class LikelyCause(NamedTuple):
    cause: str
    explanation: str


@dataclasses.dataclass(frozen=True)
class Evidence:
    system: System
    settings: Settings
    found: Terms
    expected: Terms
    errors: Mapping[str, float]
    wrong: tuple[str, ...]  # the terms beyond the tolerance, forces first
    worst_atom: int | None

    def fits(self, predicted: Terms) -> bool:
        """Whether the prediction removes nearly all the error from the first wrong term."""
        term = self.wrong[0]
        error = np.linalg.norm(self.found[term] - self.expected[term])
        return bool(np.linalg.norm(self.found[term] - predicted[term]) < _FIT * error)

    def predict(self, settings: Settings | None = None, **changes: object) -> Terms:
        result = reference(self.system.replace(**changes), settings or self.settings)
        return {term: np.asarray(getattr(result, term)) for term in TERM_NAMES}
