"""The table of kernel flavours, which feeds the dropdowns, the defines and the tests."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from oclnb.errors import InputError, UnsupportedError
from oclnb.nonbonded.parameters import exact_rules
from oclnb.physics import Settings, System


@dataclass(frozen=True)
class Form:
    """One way to compute one interaction."""

    label: str
    function: str  # in kernels/nonbonded/interactions.clh
    needs: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # of the Settings
    rule: str | None = None  # the function for LJ parameters, or None for the cheapest exact one
    twin: bool = False


_EWALD = {"coulombtype": ("ewald",)}
_SHIFTS = ("potential-shift", "none")
_CUT = {"vdwtype": ("cut-off",), "vdw_modifier": _SHIFTS}


def _switch(modifier: str) -> dict[str, tuple[str, ...]]:
    return {"vdwtype": ("cut-off",), "vdw_modifier": (modifier,)}


def _grid(rule: str) -> dict[str, tuple[str, ...]]:
    return {"vdwtype": ("ewald",), "vdw_modifier": _SHIFTS, "lj_pme_comb_rule": (rule,)}


# In each table the first form that fits is the default, so cheaper ones come first.
ELECTROSTATICS = {
    "cut-off": Form("Plain cut-off", "plain_cutoff", {"coulombtype": ("cut-off",)}),
    "reaction-field": Form(
        "Reaction field", "reaction_field", {"coulombtype": ("reaction-field",)}
    ),
    "ewald": Form("Ewald, analytical", "ewald_analytical", _EWALD),
    "ewald-twin": Form("Ewald, analytical, twin cut-offs", "ewald_analytical", _EWALD, twin=True),
    "ewald-tabulated": Form("Ewald, tabulated", "ewald_tabulated", _EWALD),
    "ewald-tabulated-twin": Form(
        "Ewald, tabulated, twin cut-offs", "ewald_tabulated", _EWALD, twin=True
    ),
}
VAN_DER_WAALS = {
    "geometric": Form("Geometric rule", "shifted", _CUT, "geometric"),
    "lorentz-berthelot": Form("Lorentz-Berthelot rule", "shifted", _CUT, "lorentz_berthelot"),
    "table": Form("Type table", "shifted", _CUT, "from_table"),
    "force-switch": Form("Force switch", "force_switched", _switch("force-switch")),
    "potential-switch": Form("Potential switch", "potential_switched", _switch("potential-switch")),
    "ewald-geometric": Form("LJ-Ewald, geometric", "lj_ewald", _grid("geometric"), "from_table"),
    "ewald-lorentz-berthelot": Form(
        "LJ-Ewald, Lorentz-Berthelot", "lj_ewald", _grid("lorentz-berthelot"), "from_table"
    ),
}
# Where settings are made for a flavour: the start of a switch, and a twin cut-off's rvdw.
_SWITCH_FRACTION, _TWIN_FRACTION = 0.8, 0.9


@dataclass(frozen=True)
class Flavour:
    """One form of electrostatics with one of van der Waals, which together make a kernel.

    Args:
        coulomb: a key of `ELECTROSTATICS`.
        vdw: a key of `VAN_DER_WAALS`.

    Example:
        oclnb.nonbonded.Flavour.of("ewald/force-switch").settings()
    """

    coulomb: str
    vdw: str

    def __post_init__(self) -> None:
        for name, table in ((self.coulomb, ELECTROSTATICS), (self.vdw, VAN_DER_WAALS)):
            if not isinstance(name, str) or name not in table:
                raise UnsupportedError(f"{name!r} is not a flavour; choose from {', '.join(table)}")

    @classmethod
    def of(cls, value: FlavourLike) -> Flavour:
        """From a Flavour, a pair of names, or text such as "ewald/force-switch"."""
        if isinstance(value, Flavour):
            return value
        names = value.split("/") if isinstance(value, str) else value
        if not isinstance(names, tuple | list) or len(names) != 2:
            raise InputError(f"a flavour has two parts, as in 'ewald/table', not {value!r}")
        return cls(*names)

    @classmethod
    def cheapest(cls, system: System, settings: Settings) -> Flavour:
        """The fastest exact flavour, as far as GROMACS's GMX_GPU_NB_* variables leave a choice."""
        rules = exact_rules(system)
        coulomb = [n for n, form in ELECTROSTATICS.items() if not _unmet_need(form, settings)]
        if settings.coulombtype == "ewald":
            twin = settings.rvdw < settings.rcoulomb or "GMX_GPU_NB_EWALD_TWINCUT" in os.environ
            name = "ewald-tabulated" if _tables_wanted() else "ewald"
            coulomb = [f"{name}-twin" if twin else name]
        vdw = [
            name
            for name, form in VAN_DER_WAALS.items()
            if not _unmet_need(form, settings) and form.rule in (None, *rules)
        ]
        return cls(coulomb[0], vdw[0])

    @property
    def forms(self) -> tuple[Form, Form]:
        """The entries of `ELECTROSTATICS` and `VAN_DER_WAALS`."""
        return ELECTROSTATICS[self.coulomb], VAN_DER_WAALS[self.vdw]

    def check(self, system: System, settings: Settings) -> None:
        """Raise, naming the clash, unless this flavour computes exactly these settings."""
        coulomb, vdw = self.forms
        reason = _unmet_need(coulomb, settings) or _unmet_need(vdw, settings)
        if reason is None and settings.rvdw < settings.rcoulomb and not coulomb.twin:
            reason = "it has one cut-off, but rvdw is shorter than rcoulomb; use a twin flavour"
        if reason is None and vdw.rule not in (None, *exact_rules(system)):
            reason = (
                f"the LJ parameters of {system.name} do not follow the {vdw.label}; "
                "use the type table"
            )
        if reason:
            raise UnsupportedError(f"The flavour {self} cannot be used: {reason}.")

    def settings(self, base: Settings | None = None) -> Settings:
        """Settings for this flavour that differ from `base` as little as they can."""
        base = base or Settings()
        coulomb, vdw = self.forms
        changes: dict[str, Any] = {
            name: values[0]
            for name, values in {**coulomb.needs, **vdw.needs}.items()
            if getattr(base, name) not in values
        }
        rvdw = base.rvdw if base.rvdw < base.rcoulomb else _TWIN_FRACTION * base.rcoulomb
        changes["rvdw"] = rvdw = round(rvdw, 9) if coulomb.twin else base.rcoulomb
        if self.vdw.endswith("switch") and not 0 < base.rvdw_switch < rvdw:
            changes["rvdw_switch"] = round(_SWITCH_FRACTION * rvdw, 9)
        return base.replace(**changes)

    def rule(self, system: System) -> str:
        """The function in interactions.clh that gives the LJ parameters of a pair in `system`."""
        return self.forms[1].rule or exact_rules(system)[0]

    def defines(self, system: System) -> dict[str, str | int]:
        """The defines that choose this flavour in the kernels, for `system`."""
        coulomb, vdw = self.forms
        return {
            "COULOMB": coulomb.function if system.charges.any() else "no_charges",
            "TWIN_CUTOFF": int(coulomb.twin),
            "LJ_PARAMETERS": self.rule(system),
            "LJ_SHAPE": vdw.function,
        }

    def __str__(self) -> str:
        return f"{self.coulomb}/{self.vdw}"


FlavourLike = Flavour | tuple[str, str] | str

FLAVOURS = tuple(Flavour(coulomb, vdw) for coulomb in ELECTROSTATICS for vdw in VAN_DER_WAALS)


def _unmet_need(form: Form, settings: Settings) -> str | None:
    for name, values in form.needs.items():
        if getattr(settings, name) not in values:
            return f"it needs {name} = {' or '.join(values)}, not {getattr(settings, name)}"
    return None


def _tables_wanted() -> bool:
    if "GMX_GPU_NB_TAB_EWALD" in os.environ and "GMX_GPU_NB_ANA_EWALD" in os.environ:
        raise InputError("GMX_GPU_NB_ANA_EWALD and GMX_GPU_NB_TAB_EWALD are both set; unset one")
    return "GMX_GPU_NB_TAB_EWALD" in os.environ
