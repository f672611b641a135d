"""NIST's Lennard-Jones and SPC/E sample configurations, from OCLNB_REFERENCE_DATA.

Parametrise over `NIST_NAMES`, and call `load_nist(reference_data, name)` with the fixture.
"""

import json
import math
from typing import NamedTuple

import numpy as np

import oclnb
from oclnb.physics import wave_vectors
from oclnb.physics.settings import COULOMB_CONSTANT

# Fluid, configuration and cut-off in NIST's units.
NIST_NAMES = [f"lj/{k}/{cutoff}" for k in (1, 2) for cutoff in (3, 4)]
NIST_NAMES += [f"spce/{k}/{cutoff}" for k in (1, 2) for cutoff in (9, 10)]
_UNSHIFTED = {"coulomb_modifier": "none", "vdw_modifier": "none", "dispcorr": "allener"}


class Published(NamedTuple):
    value: float
    rounding: float  # half a unit in the last published digit


class Nist(NamedTuple):
    """`terms` is in kJ/mol. Lennard-Jones cases have lj, tail and virial_trace; SPC/E has lj,
    tail, coulomb (real + self + intra), reciprocal (over `waves`), and real, self and intra.
    """

    name: str
    system: oclnb.System
    settings: oclnb.Settings
    terms: dict
    waves: object = None

    def check(self, tolerance=0.0, **found):
        """Each given term must match to the published digits or to the relative `tolerance`."""
        assert found
        for term, value in found.items():
            expected, rounding = self.terms[term]
            allowed = max(rounding, tolerance * abs(expected))
            assert abs(value - expected) <= allowed, f"{self.name} {term}: {value} != {expected}"


def load_nist(reference_data, name):
    fluid, number, cutoff = name.split("/")
    table = json.loads((reference_data / "nist" / "expected.json").read_text())[fluid]
    file = f"{fluid}_sample_config_periodic{number}.txt"
    (case,) = (
        case
        for case in table["cases"]
        if (case["file"], case["cutoff"]) == (file, float(cutoff))
        and case.get("scheme", "truncated") == "truncated"
    )
    positions = np.loadtxt(reference_data / "nist" / file, skiprows=2, usecols=(1, 2, 3))
    return (_lennard_jones if fluid == "lj" else _spce)(name, table, case, positions)


def _published(value, digits, unit=1.0):
    last_digit = 10.0 ** (math.floor(math.log10(abs(value))) + 1 - digits)
    return Published(value * unit, abs(unit) * last_digit / 2)


def _lennard_jones(name, table, case, positions):
    system = oclnb.System.from_arrays(positions, sigma=1.0, epsilon=1.0, box=case["box"], name=name)
    settings = oclnb.Settings(coulombtype="cut-off", cutoff=case["cutoff"], **_UNSHIFTED)
    published = case["published"]
    terms = {
        "lj": _published(published["U_pair"], 5),
        "tail": _published(published["U_LRC"], 5),
        "virial_trace": _published(published["W_pair"], 5, -0.5),
    }
    return Nist(name, system, settings, terms)


def _spce(name, table, case, positions):
    kelvin, n = table["kJ_per_mol_per_K"], case["n_molecules"]
    system = oclnb.System.from_arrays(
        positions / 10,
        charges=np.tile([table["q_O"], table["q_H"], table["q_H"]], n),
        sigma=np.tile([table["sigma"] / 10, 0, 0], n),
        epsilon=np.tile([table["epsilon_over_kB"] * kelvin, 0, 0], n),
        box=case["box"] / 10,
        exclusions=np.add.outer(3 * np.arange(n), [[0, 1], [0, 2], [1, 2]]).reshape(-1, 2),
        name=name,
    )
    settings = oclnb.Settings(
        coulombtype="ewald",
        cutoff=case["cutoff"] / 10,
        ewald_beta=case["alpha"] * 10,
        # NIST used the constants of 2010.
        epsilon_r=COULOMB_CONSTANT / (table["coulomb_factor_K_Angstrom"] * kelvin / 10),
        **_UNSHIFTED,
    )
    columns = {"lj": "disp", "tail": "LRC", "reciprocal": "fourier"}
    columns |= {term: term for term in ("real", "self", "intra")}
    terms = {
        term: _published(case["published"][f"E_{column}"], 6, kelvin)
        for term, column in columns.items()
    }
    terms["coulomb"] = Published(*np.sum([terms[t] for t in ("real", "self", "intra")], axis=0))
    return Nist(name, system, settings, terms, wave_vectors(system.box, settings, max_n2=26))
