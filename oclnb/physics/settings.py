"""Which nonbonded interactions to compute, in the vocabulary of a GROMACS .mdp file."""

from __future__ import annotations

import dataclasses
import math
import numbers
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from oclnb import display
from oclnb.errors import InputError, UnsupportedError
from oclnb.physics.arrays import Floats, suggestion, whole_number
from oclnb.physics.box import describe_box, longest_cutoff
from oclnb.physics.units import without_unit

if TYPE_CHECKING:
    from oclnb.physics.system import System

COULOMB_CONSTANT = 138.93545764438  # 1/(4π ε0) in kJ mol⁻¹ nm e⁻²

_SHIFTS: dict[str, tuple[str, ...]] = {
    "potential-shift": ("potential-shift-verlet",),
    "none": ("exact-cutoff",),
}
# For each keyword, its values and the other spellings of each.
CHOICES: dict[str, dict[str, tuple[str, ...]]] = {
    "coulombtype": {"cut-off": (), "reaction-field": ("rf",), "ewald": ("pme", "p3m-ad")},
    "coulomb_modifier": _SHIFTS,
    "vdwtype": {"cut-off": (), "ewald": ("pme",)},
    "vdw_modifier": {**_SHIFTS, "force-switch": (), "potential-switch": ()},
    "lj_pme_comb_rule": {"geometric": (), "lorentz-berthelot": ("lb",)},
    "dispcorr": {"no": ("false",), "ener": (), "enerpres": ("true",), "allener": (),
                 "allenerpres": ()},
    "pbc": {"xyz": (), "no": ()},
    "ewald_geometry": {"3d": (), "3dc": ()},
    "ewald_method": {"pme": (), "ewald": (), "p3m-ad": ()},
}  # fmt: skip
_MAY_BE_ZERO = ("epsilon_r", "epsilon_rf", "epsilon_surface", "rvdw_switch", "fourierspacing")
WHOLE_NUMBERS = ("fourier_nx", "fourier_ny", "fourier_nz", "pme_order")


@dataclass(frozen=True, init=False, repr=False)
class Settings:
    """Cut-offs and interaction forms, under the names that a GROMACS .mdp file gives them.

    The default is a reaction field at 1.0 nm, with shifted potentials.

    Args:
        cutoff: sets both `rcoulomb` and `rvdw`, in nm.
        keywords: any of the attributes.

    Attributes:
        coulombtype: "cut-off", "reaction-field" or "ewald".
        coulomb_modifier: "potential-shift" or "none".
        rcoulomb, rvdw: the two cut-offs, in nm. `rvdw` may be shorter only with Ewald.
        epsilon_r, epsilon_rf: the permittivity within the cut-off, and that of the reaction
            field. 0 stands for infinity.
        ewald_rtol, ewald_rtol_lj: the share of the potential that is left at the cut-off.
        ewald_beta: in 1/nm. It overrides `ewald_rtol`.
        ewald_geometry: "3d", or "3dc" to add the correction for a slab in the xy plane.
        epsilon_surface: the permittivity around the periodic system. "Coul. recip." can be
            computed only for 0, which stands for infinity.
        vdwtype: "cut-off" or "ewald".
        vdw_modifier: "potential-shift", "none", "force-switch" or "potential-switch".
        rvdw_switch: where a switch starts, in nm.
        lj_pme_comb_rule: that of LJ-Ewald's grid, "geometric" or "lorentz-berthelot".
        dispcorr: the tail correction, "no", "ener", "enerpres", "allener" or "allenerpres".
        pbc: "xyz", or "no" to ignore the box.
        fourierspacing: the widest spacing of PME's grid, in nm.
        fourier_nx, fourier_ny, fourier_nz: its points along each box vector. 0 leaves that number
            to the spacing.
        pme_order: the points that an atom touches along each axis, from 3 to 12.
        ewald_method: how GROMACS sums Coulomb's reciprocal part: "pme", "p3m-ad", or "ewald" for a
            direct sum. It is what the .mdp gives as coulombtype.

    Example:
        oclnb.Settings(coulombtype="ewald", cutoff=0.9)
    """

    coulombtype: Literal["cut-off", "reaction-field", "ewald"] = "reaction-field"
    coulomb_modifier: Literal["potential-shift", "none"] = "potential-shift"
    rcoulomb: float = 1.0
    epsilon_r: float = 1.0
    epsilon_rf: float = 0.0
    ewald_rtol: float = 1e-5
    ewald_beta: float | None = None
    ewald_geometry: Literal["3d", "3dc"] = "3d"
    epsilon_surface: float = 0.0
    vdwtype: Literal["cut-off", "ewald"] = "cut-off"
    vdw_modifier: Literal["potential-shift", "none", "force-switch", "potential-switch"] = (
        "potential-shift"
    )
    rvdw: float = 1.0
    rvdw_switch: float = 0.0
    ewald_rtol_lj: float = 1e-3
    lj_pme_comb_rule: Literal["geometric", "lorentz-berthelot"] = "geometric"
    dispcorr: Literal["no", "ener", "enerpres", "allener", "allenerpres"] = "no"
    pbc: Literal["xyz", "no"] = "xyz"
    fourierspacing: float = 0.12
    fourier_nx: int = 0
    fourier_ny: int = 0
    fourier_nz: int = 0
    pme_order: int = 4
    ewald_method: Literal["pme", "ewald", "p3m-ad"] = "pme"

    def __init__(self, *, cutoff: float | None = None, **keywords: Any) -> None:
        defaults = {field.name: field.default for field in dataclasses.fields(self)}
        if unknown := keywords.keys() - defaults.keys():
            name = unknown.pop()
            raise InputError(f"Settings has no {name!r}.{suggestion(name, [*defaults, 'cutoff'])}")
        if squash(keywords.get("coulombtype")) == "p3mad":
            defaults["ewald_method"] = "p3m-ad"
        for name, value in {**defaults, **_radii(cutoff), **keywords}.items():
            object.__setattr__(self, name, normalise(name, value))
        self._check_combination()

    @classmethod
    def from_mdp(cls, path: str | os.PathLike[str]) -> Settings:
        """Read the .mdp or .tpr at `path`. What it omits takes GROMACS's default, not ours."""
        from oclnb.formats.mdp import read_mdp

        return read_mdp(path).settings()

    @classmethod
    def from_openmm(cls, system: Any) -> Settings:
        """Those of the NonbondedForce of an `openmm.System`, with PME's grid for its own box."""
        from oclnb.formats.openmm import openmm_settings

        return openmm_settings(system)

    def replace(self, *, cutoff: float | None = None, **changes: Any) -> Settings:
        """A copy with `changes` to any attributes. `cutoff`, in nm, sets both radii."""
        return Settings(**{**dataclasses.asdict(self), **_radii(cutoff), **changes})

    @property
    def max_cutoff(self) -> float:
        """The longer of the two cut-offs, in nm."""
        return max(self.rcoulomb, self.rvdw)

    @property
    def coulomb_factor(self) -> float:
        """f = 1/(4π ε0 εr), in kJ/mol nm/e²."""
        return COULOMB_CONSTANT / self.epsilon_r if self.epsilon_r else 0.0

    @property
    def k_rf(self) -> float:
        """k in 1/r + k r² − c, in 1/nm³; 0 unless there is a reaction field."""
        if self.coulombtype != "reaction-field":
            return 0.0
        inner, outer = self.epsilon_r, self.epsilon_rf
        return ((outer - inner) / (2 * outer + inner) if outer else 0.5) / self.rcoulomb**3

    @property
    def c_rf(self) -> float:
        """c in 1/r + k r² − c, in 1/nm. A reaction field is always shifted; 0 for Ewald."""
        unshifted = self.coulombtype == "cut-off" and self.coulomb_modifier == "none"
        if unshifted or self.coulombtype == "ewald":
            return 0.0
        return 1 / self.rcoulomb + self.k_rf * self.rcoulomb**2

    @property
    def beta(self) -> float:
        """Ewald's splitting parameter in 1/nm, from erfc(β rc) = ewald_rtol; 0 without Ewald."""
        if self.coulombtype != "ewald":
            return 0.0
        return self.ewald_beta or solve_decay(math.erfc, self.ewald_rtol) / self.rcoulomb

    @property
    def ewald_shift(self) -> float:
        """h in erfc(β r)/r − h, in 1/nm."""
        if self.coulombtype != "ewald" or self.coulomb_modifier == "none":
            return 0.0
        return math.erfc(self.beta * self.rcoulomb) / self.rcoulomb

    @property
    def coulomb_self(self) -> float:
        """s in each atom's self energy, −f s q², in 1/nm."""
        return self.beta / math.sqrt(math.pi) if self.coulombtype == "ewald" else self.c_rf / 2

    @property
    def lj_beta(self) -> float:
        """LJ-Ewald's splitting parameter in 1/nm, from g(b rv) = ewald_rtol_lj; otherwise 0."""
        if self.vdwtype != "ewald":
            return 0.0
        return solve_decay(_dispersion_decay, self.ewald_rtol_lj) / self.rvdw

    def box_for(self, system: System) -> Floats | None:
        """The box in force for `system`, or None. Raises if these settings do not fit it."""
        box = system.box if self.pbc == "xyz" else None
        if box is None:
            if "ewald" in (self.coulombtype, self.vdwtype):
                raise InputError(
                    f"Ewald sums need a periodic box, and {system.name} has none. "
                    "Give it a box, or use a reaction field or a plain cut-off."
                )
        elif self.max_cutoff > (limit := longest_cutoff(box)) * (1 + 1e-12):
            fitting = f"{math.floor(limit * 1000) / 1000:g}"
            raise InputError(
                f"The cut-off of {self.max_cutoff:g} nm is more than half the box: {system.name} "
                f"({describe_box(box)}) allows at most {limit:.6g} nm. Shorten the cut-off to "
                f"{fitting} nm, or use a larger system."
            ).about(
                for_scripts=f"That is Settings(cutoff={fitting}), or system.replicate(2, 2, 2)."
            )
        return box

    def describe(self) -> dict[str, str]:
        """The interactions in words, under the headings 'Coulomb' and 'LJ'."""
        coulomb = {
            "cut-off": f"plain cut-off, modifier {self.coulomb_modifier}",
            "reaction-field": f"reaction field, epsilon-rf {self.epsilon_rf or math.inf:g}",
            "ewald": f"Ewald, beta {self.beta:.4f}/nm, modifier {self.coulomb_modifier}",
        }[self.coulombtype]
        if self.coulombtype == "ewald" and self.ewald_geometry == "3dc":
            coulomb += ", slab correction"
        if self.epsilon_r != 1:
            coulomb += f", epsilon-r {self.epsilon_r or math.inf:g}"
        lj = f"Ewald, {self.lj_pme_comb_rule} grid" if self.vdwtype == "ewald" else "cut-off"
        lj += f", modifier {self.vdw_modifier}"
        if self.vdw_modifier.endswith("switch"):
            lj += f" from {self.rvdw_switch:g} nm"
        return {
            "Coulomb": f"{coulomb}, to {self.rcoulomb:g} nm",
            "LJ": f"{lj}, to {self.rvdw:g} nm",
        }

    def _check_combination(self) -> None:
        switched = self.vdw_modifier.endswith("switch")
        radii = f"rvdw ({self.rvdw:g} nm) and rcoulomb ({self.rcoulomb:g} nm)"
        advice = "Make them equal, as Settings(cutoff=...) does."
        if self.rvdw > self.rcoulomb:
            raise UnsupportedError(f"{radii}: rvdw may not be the longer. {advice}")
        if self.rvdw < self.rcoulomb and self.coulombtype != "ewald":
            raise UnsupportedError(
                f"{radii} differ, but twin cut-offs need Ewald, not {self.coulombtype}. {advice}"
            )
        if switched and self.vdwtype == "ewald":
            raise UnsupportedError(f"LJ-Ewald cannot be combined with {self.vdw_modifier}")
        if switched and self.rvdw_switch >= self.rvdw:
            raise InputError(
                f"rvdw_switch ({self.rvdw_switch:g} nm) must be less than rvdw ({self.rvdw:g} nm)"
            )
        if self.pbc == "no" and "ewald" in (self.coulombtype, self.vdwtype):
            raise InputError("Ewald sums need a periodic box, but pbc is 'no'")

    def __repr__(self) -> str:
        shown = [
            f"{field.name}={value!r}"
            for field in dataclasses.fields(self)
            if (value := getattr(self, field.name)) != field.default
            or field.name in ("coulombtype", "rcoulomb", "rvdw")
        ]
        return f"Settings({', '.join(shown)})"

    def _repr_html_(self) -> str:
        rows = {**self.describe(), "Tail correction": self.dispcorr, "Periodic": self.pbc}
        if "ewald" in (self.coulombtype, self.vdwtype):
            points = self.fourier_nx, self.fourier_ny, self.fourier_nz
            grid = " × ".join(str(each or f"one per {self.fourierspacing:g} nm") for each in points)
            grid = f"{grid} points" if any(points) else f"spacing {self.fourierspacing:g} nm"
            rows["Mesh"] = f"{self.ewald_method}, {grid}, order {self.pme_order}"
        return display.html_table((), rows.items(), caption="Settings")


def squash(word: object) -> str:
    """GROMACS ignores case, dashes and underscores in keys and values."""
    return str(word).strip().lower().replace("-", "").replace("_", "").replace(" ", "")


def normalise(name: str, value: Any) -> Any:
    """The stored form of one field's value, or an error that says what the field accepts."""
    if name in CHOICES:
        for choice, aliases in CHOICES[name].items():
            if squash(value) in map(squash, (choice, *aliases)):
                return choice
        raise UnsupportedError(
            f"{name} = {value} is not supported; choose from {', '.join(CHOICES[name])}"
        )
    if name in WHOLE_NUMBERS:
        return whole_number(name, value, 0, 2**31 - 1)
    if name == "ewald_beta" and value is None:
        return None
    value = without_unit(name, value)
    if name.startswith("epsilon") and isinstance(value, numbers.Real) and value == math.inf:
        return 0.0
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}").about(name)
    number = float(value)
    if number < 0 or (number == 0 and name not in _MAY_BE_ZERO):
        raise InputError(f"{name} must be positive, not {number:g}").about(name)
    if name.startswith("ewald_rtol") and number >= 1:
        raise InputError(f"{name} must be less than 1, not {number:g}")
    return number


def solve_decay(function: Callable[[float], float], target: float) -> float:
    """The x at which a function that falls from 1 like a Gaussian reaches `target`."""
    low, high = 0.0, 32.0
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if function(middle) > target else (low, middle)
    return middle


def _dispersion_decay(x: float) -> float:
    return math.exp(-(x**2)) * (1 + x**2 + x**4 / 2)


def _radii(cutoff: float | None) -> dict[str, float]:
    if cutoff is None:
        return {}
    return dict.fromkeys(("rcoulomb", "rvdw"), normalise("cutoff", cutoff))
