"""The 25 cases computed by GROMACS in double precision, from OCLNB_REFERENCE_DATA.

Parametrise over `CASE_NAMES`, and call `load_case(reference_data, name)` with the fixture.
"""

import functools
import json
from typing import NamedTuple

import numpy as np

import oclnb

_CASES = {
    "spc": "cut_shift cut_fswitch cut_pswitch cutnone_none rf0_shift rf0_pswitch rf0_ljpme "
    "rf62_shift rf62_fswitch rf62_ljpme pme_shift pme_fswitch pme_pswitch pme_ljpme "
    "pmenone_ljpmenone twin_shift twin_fswitch",
    "peptide": "rf0_shift pme_shift pme_pswitch pme_ljpme pme_ljpmelb pme_shift_nbfix",
    "tip4p": "pme_shift pme_ljpme",
}
CASE_NAMES = [f"{system}/{name}" for system, names in _CASES.items() for name in names.split()]


class Case(NamedTuple):
    """Also serves as the expected result in `oclnb.physics.compare(result, ..., expected=case)`."""

    name: str
    system: oclnb.System
    settings: oclnb.Settings
    lj: float
    coulomb: float
    forces: np.ndarray
    virial: np.ndarray

    def errors(self, result):
        """Relative errors of the two energies, and of the forces and the virial in norm."""
        return {
            term: np.linalg.norm(getattr(result, term) - getattr(self, term))
            / np.linalg.norm(getattr(self, term))
            for term in ("lj", "coulomb", "forces", "virial")
        }

    def check(self, result, tolerance):
        errors = self.errors(result)
        assert all(error <= tolerance for error in errors.values()), f"{self.name}: {errors}"


def case_entries(reference_data):
    entries = json.loads((reference_data / "gromacs" / "cases.json").read_text())
    return {entry["name"]: entry for entry in entries}


def load_case(reference_data, name):
    entry, folder = case_entries(reference_data)[name], reference_data / "gromacs"
    return Case(
        name,
        _system(folder / entry["conf"], folder / entry["top"]),
        oclnb.Settings.from_mdp(folder / entry["mdp"]),
        entry["lj"],
        entry["coulomb"],
        np.load(folder / entry["forces"]).astype(np.float64),
        np.array(entry["virial"]),
    )


_system = functools.cache(oclnb.load_system)
