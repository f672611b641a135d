"""Numbers that carry a unit. OpenMM's are converted, and those of other libraries are refused."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oclnb.errors import InputError

# Each unit as powers of OpenMM's, with the arguments that are given in it. An argument that is not
# listed takes no quantity.
_UNITS: list[tuple[dict[str, int], str]] = [
    (
        {"nanometer": 1},
        "positions box sigma r cutoff rcoulomb rvdw rvdw_switch fourierspacing spacings "
        "lattice_constant distance reach bin_width d_oh d_hh buffer cutoffs",
    ),
    ({"nanometer": -1}, "ewald_beta"),
    ({"elementary_charge": 1}, "charges"),
    ({"elementary_charge": 2}, "qq"),
    ({"kilojoule_per_mole": 1}, "epsilon energy lj coulomb virial"),
    ({"kilojoule_per_mole": 1, "nanometer": -1}, "force forces tolerance"),
    ({"kilojoule_per_mole": 1, "nanometer": 6}, "c6"),
    ({"kilojoule_per_mole": 1, "nanometer": 12}, "c12"),
    ({"dalton": 1}, "masses"),
    ({"nanometer": 1, "picosecond": -1}, "velocities"),
    ({"picosecond": 1}, "dt since"),
    ({"picosecond": -1}, "friction"),
    ({"kelvin": 1}, "temperature"),
    ({"molar": 1}, "molarity"),
]
_UNIT_OF = {name: powers for powers, names in _UNITS for name in names.split()}


def without_unit(name: str, value: Any) -> Any:
    """`value` as bare numbers in the unit of the argument `name`. Bare numbers stay as they are."""
    return in_unit(name, value, **_UNIT_OF.get(name, {}))


def in_unit(name: str, value: Any, /, **powers: int) -> Any:
    """`value` as bare numbers in these powers of OpenMM's units, such as `nanometer=-1`."""

    def convert(quantity: Any) -> Any:
        import openmm.unit

        factors = [getattr(openmm.unit, unit) ** n for unit, n in powers.items()]
        wanted = math.prod(factors, start=openmm.unit.dimensionless)
        if not quantity.unit.is_compatible(wanted):
            needed = f"a unit such as {wanted}" if factors else "a bare number"
            raise InputError(f"{name} is given in {quantity.unit}, but needs {needed}")
        return quantity.value_in_unit(wanted)

    return _converted(name, value, convert)


def in_md_units(name: str, value: Any) -> Any:
    """For a value of any dimension: bare numbers in nm, ps, u, e, radians and kJ/mol."""

    def convert(quantity: Any) -> Any:
        import openmm.unit

        powers = {base.name: n for base, n in quantity.unit.iter_base_dimensions()}
        if "temperature" in powers:  # Papers give ε in kelvin, and a formula cannot tell.
            raise InputError(
                f"{name} is given in {quantity.unit}. If it stands for an energy, multiply it by "
                "openmm.unit.MOLAR_GAS_CONSTANT_R; if it is a temperature, give a bare number of K"
            )
        # OpenMM would take a joule for a joule per mole.
        if powers.get("mass", 0) != -powers.get("amount", 0):
            raise InputError(
                f"{name} is given in {quantity.unit}, but energies and masses must be per mole"
            )
        return quantity.value_in_unit_system(openmm.unit.md_unit_system)

    return _converted(name, value, convert)


def _converted(name: str, value: Any, convert: Callable[[Any], Any]) -> Any:
    """Looks into lists too, since NumPy drops the units of what they hold."""
    if type(value).__module__.startswith("openmm.unit") and hasattr(value, "value_in_unit"):
        return convert(value)
    if (unit := getattr(value, "units", getattr(value, "unit", None))) is not None:
        library = type(value).__module__.partition(".")[0]
        raise InputError(
            f"{name} carries the unit '{unit}' of {library}, and only OpenMM's units are "
            "converted. Give bare numbers in nm, ps, u, e, K and kJ/mol."
        )
    if isinstance(value, np.ndarray) and value.dtype == object:
        return _converted(name, value.tolist(), convert)
    if isinstance(value, list | tuple) and not {*map(type, value)} <= {float, int}:
        return [_converted(name, part, convert) for part in value]
    return value
