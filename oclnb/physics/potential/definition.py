"""The user's own pair potential, as plain data."""

from __future__ import annotations

import copy
import hashlib
import keyword
import math
import os
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from oclnb import display
from oclnb.errors import InputError, require_type
from oclnb.physics.arrays import Flags, Floats, Ints, floats, read_only, suggestion
from oclnb.physics.potential.roles import SYSTEM_NAMES, Role, assign_roles
from oclnb.physics.potential.spline import Spline
from oclnb.physics.potential.tables import checked_table, read_xvg
from oclnb.physics.settings import Settings
from oclnb.physics.units import in_md_units, in_unit, without_unit

if TYPE_CHECKING:
    from oclnb.physics.potential.formula import Formula
    from oclnb.physics.potential.opencl import PotentialCode

_CURVE, _SPLINE = "[curve]", "[spline]"  # As in symbols.py, which would load SymPy.


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Potential:
    """A pair potential V(r) in kJ/mol, with r in nm, that stands in for Lennard-Jones.

    It acts between all atoms that are not excluded, up to `rvdw`, and is shifted or switched as
    `vdw_modifier` says. Coulomb is computed as before.

    Args:
        formula: an expression in `r`, with + - * / and ** or ^. Definitions may follow it, each
            after a semicolon. It may use the system's own `c6` and `c12`, and each atom's `q`,
            `sigma` and `epsilon`. docs/potentials.md lists the functions.
        parameters: one number; or one for each atom, which the formula combines as `name1` and
            `name2`; or a symmetric table with a row and a column for each of the system's types.
            Add an underscore to a keyword of Python, as in `lambda_=0.5`.

    Attributes:
        formula: the text, or None for a table.

    Example:
        morse = oclnb.Potential("D * ((1 - exp(-a * (r - r0)))**2 - 1)", D=1.0, a=15, r0=0.38)
        oclnb.Nonbonded(rt, system, settings, potential=morse).compute().lj
    """

    formula: str | None
    _values: Mapping[str, Floats]
    _roles: Mapping[str, Role]
    _spline: Spline | None

    def __init__(self, formula: str, /, **parameters: ArrayLike) -> None:
        require_type(formula, str, "a formula as text")
        values = _checked_parameters(parameters)
        vars(self).update(formula=formula, _values=values, _spline=None)
        vars(self)["_roles"] = assign_roles(self._parsed.names, self._parsed.spare_names, values)

    @classmethod
    def from_text(cls, formula: str, values: Mapping[str, ArrayLike]) -> Self:
        """For a `formula` that is being tried out: it takes what it needs of `values`.

        Any other name that needs a value becomes a global parameter of 1. The e of `e^(-r)` is
        Euler's number, whatever `values` holds.
        """
        from oclnb.physics.potential.formula import parse

        names, parameters = parse(formula).names, {}
        for name in names:
            if name in values:
                parameters[name] = values[name]
            elif name[-1] in "12" and np.ndim(values.get(name[:-1], 0)) == 1:
                parameters[name[:-1]] = values[name[:-1]]
            elif name not in SYSTEM_NAMES:
                parameters[name] = 1.0
        return cls(formula, **parameters)

    @classmethod
    def from_table(cls, r: ArrayLike, energy: ArrayLike, force: ArrayLike | None = None) -> Self:
        """A cubic spline through a table. Atoms that are closer than it begins are an error.

        Args:
            r: n rising distances in nm, which reach the cut-off.
            energy: in kJ/mol. It is (n,), or (T, T, n) with a curve for every two types.
            force: −dV/dr in kJ/mol/nm, in the same shape. It must agree with `energy`, from which
                it follows by default.

        Example:
            oclnb.Potential.from_table(*np.loadtxt("potential.txt", unpack=True))
        """
        return cls._of_spline(*checked_table(r, energy, force))

    @classmethod
    def from_xvg(cls, path: str | os.PathLike[str]) -> Self:
        """A table of GROMACS, such as its table6-12.xvg, or any with the columns of `from_table`.

        GROMACS's seven columns are r, f, −f′, g, −g′, h and −h′. The potential is c6 g + c12 h,
        with the system's own coefficients. Coulomb's f must be 1/r or 0, since `Settings` says
        how Coulomb is computed.
        """
        return cls._of_spline(*read_xvg(path))

    @classmethod
    def _of_spline(cls, spline: Spline, curves: Floats | None) -> Self:
        """`curves` says which one a pair has. None stands for c6 and c12 times one curve each."""
        if curves is None:
            values, roles = {}, {name: SYSTEM_NAMES[name] for name in ("c6", "c12")}
        else:
            values = {_CURVE: curves}
            roles = {_CURVE: Role("pair" if curves.ndim else "global", _CURVE)}
        made = cls.__new__(cls)
        vars(made).update(formula=None, _values=values, _roles=roles, _spline=spline)
        return made

    @classmethod
    def morse(cls, D: ArrayLike = 1.0, a: ArrayLike = 15.0, r0: ArrayLike = 0.38) -> Self:
        """A well of depth `D` kJ/mol at `r0` nm, which narrows with `a` in 1/nm."""
        D, a = in_unit("D", D, kilojoule_per_mole=1), in_unit("a", a, nanometer=-1)
        r0 = in_unit("r0", r0, nanometer=1)
        return cls("D * ((1 - exp(-a * (r - r0)))**2 - 1)", D=D, a=a, r0=r0)

    @classmethod
    def buckingham(cls, A: ArrayLike = 9.3e5, B: ArrayLike = 36.6, C: ArrayLike = 0.0054) -> Self:
        """A exp(−B r) − C/r⁶, with `A` in kJ/mol, `B` in 1/nm and `C` in kJ/mol nm⁶."""
        A, B = in_unit("A", A, kilojoule_per_mole=1), in_unit("B", B, nanometer=-1)
        C = in_unit("C", C, kilojoule_per_mole=1, nanometer=6)
        return cls("A * exp(-B * r) - C / r**6", A=A, B=B, C=C)

    @classmethod
    def yukawa(cls, A: ArrayLike = 10.0, kappa: ArrayLike = 5.0) -> Self:
        """A screened charge: `A` in kJ/mol nm, and the inverse screening length `kappa` in 1/nm."""
        A = in_unit("A", A, kilojoule_per_mole=1, nanometer=1)
        kappa = in_unit("kappa", kappa, nanometer=-1)
        return cls("A * exp(-kappa * r) / r", A=A, kappa=kappa)

    @classmethod
    def soft_core(cls, lambda_: ArrayLike = 0.5, alpha: ArrayLike = 0.5) -> Self:
        """The system's own Lennard-Jones, faded in as in free-energy calculations.

        Args:
            lambda_: 1 gives Lennard-Jones, and 0 nothing. In between, V is finite at r = 0.
            alpha: how soft the core is. A pair that lacks c6 or c12 takes σ to be 0.3 nm.
        """
        return cls(
            "lambda * (c12 / s**2 - c6 / s); s = r**6 + alpha * (1 - lambda) * sigma6; "
            "sigma6 = select(c6 * c12, c12 / c6, 0.3**6)",
            lambda_=in_unit("lambda_", lambda_),
            alpha=in_unit("alpha", alpha),
        )

    @property
    def parameters(self) -> dict[str, float | Floats]:
        """The values by name: numbers, and read-only arrays."""
        values = {} if self.formula is None else self._values
        return {name: value if value.ndim else float(value) for name, value in values.items()}

    def replace(self, /, **changes: ArrayLike) -> Self:
        """A copy with other values for some parameters. The same shapes need no new build."""
        values = _checked_parameters(changes)
        if unknown := values.keys() - self.parameters.keys():
            name = unknown.pop()
            raise InputError(f"{self!r} has no parameter {name}.{suggestion(name, self._values)}")
        if self.formula is None:
            return self
        return type(self)(self.formula, **{**self._values, **values})

    def energy(self, r: ArrayLike, /, **values: ArrayLike) -> Floats:
        """V in kJ/mol at the distances `r` in nm, with no cut-off, shift or switch.

        Args:
            values: one pair's own, for each name of the formula that is not global.
        """
        return self._of_one_pair(0, r, values)

    def force(self, r: ArrayLike, /, **values: ArrayLike) -> Floats:
        """−dV/dr in kJ/mol/nm, with the same arguments as `energy`. A positive force repels."""
        return self._of_one_pair(1, r, values)

    @property
    def force_formula(self) -> str | None:
        """−dV/dr as it was derived, or None for a table."""
        from oclnb.physics.potential.symbols import as_text

        return self.formula and as_text(self._parsed.force)

    def opencl(self, settings: Settings | None = None) -> str:
        """The OpenCL functions that the kernels call, with the modifier of `settings`.

        If a system's values take a part of the formula beyond float32, its build has wider numbers.
        """
        are_global = all(role.scope == "global" for role in self._roles.values())
        settings = require_type(settings or Settings(), Settings)
        return self._code(settings, self._global_values() if are_global else None).source

    @property
    def digest(self) -> str:
        """Changes with the formula, the table or any value."""
        digest = hashlib.sha256(repr((self.formula, sorted(self._values))).encode())
        arrays = [self._values[name] for name in sorted(self._values)]
        if spline := self._spline:
            arrays += [np.array([spline.start, spline.end]), spline.pieces, spline.first]
        for array in arrays:
            digest.update(str(array.shape).encode() + array.astype("<f8").tobytes())
        return digest.hexdigest()[:16]

    def for_atoms(self, atoms: Ints) -> Self:
        """The potential for a system made of the `atoms` with these indices, in this order."""
        return self._changed(1, lambda values: values[atoms])

    def _for_types(self, n_atoms: int, used: Flags) -> Self:
        """Checked against a system, which keeps only the `used` of its types."""
        for name, values in self._values.items():
            label = "the table" if name == _CURVE else f"the potential's {name}"
            if values.ndim == 1 and len(values) != n_atoms:
                hint = f" For one value a type, give {name}[system.types]."
                raise InputError(
                    f"{label} has {len(values):,} values, but the system has {n_atoms:,} atoms."
                    + (hint if len(values) == len(used) else "")
                )
            if values.ndim == 2 and len(values) != len(used):
                raise InputError(
                    f"{label} is for {len(values):,} types, but the system has {len(used):,}"
                )
        return self if used.all() else self._changed(2, lambda values: values[np.ix_(used, used)])

    def _changed(self, ndim: int, change: Callable[[Floats], Floats]) -> Self:
        changed = copy.copy(self)
        vars(changed)["_values"] = {
            name: read_only(change(values)) if values.ndim == ndim else values
            for name, values in self._values.items()
        }
        return changed

    @property
    def _parsed(self) -> Formula:
        from oclnb.physics.potential.formula import EULER_NAMES, GROMACS_TABLE, TABLE, parse

        if self.formula is None:
            return TABLE if _CURVE in self._roles else GROMACS_TABLE
        given = [name for name, value in self._values.items() if value.ndim != 1]
        return parse(self.formula, EULER_NAMES.intersection(given))

    def _code(self, settings: Settings, values: Mapping[str, Any] | None) -> PotentialCode:
        """The `values` of some pairs show whether float32 has the range for the formula."""
        from oclnb.physics.potential import float32, forms, opencl, symbols

        scopes = tuple((name, role.scope) for name, role in self._roles.items())
        what = self._parsed, scopes, settings.vdw_modifier
        wide = values is not None and not float32.is_in_range(
            forms.cheapest(*what, wide=False), {**values, **symbols.lengths_of(settings)}
        )
        return opencl.generate(*what, self.formula, wide=wide)

    def _global_values(self) -> dict[str, Any]:
        known = {"pi": math.pi, **self._values}
        values = {
            n: known[role.source] for n, role in self._roles.items() if role.scope == "global"
        }
        return {**values, _SPLINE: self._spline}

    def _derivative(self, order: int, r: ArrayLike, values: Mapping[str, Any]) -> Floats:
        """The energy, the force or the force's slope, for `order` 0, 1 or 2."""
        from oclnb.physics.potential.evaluation import evaluate

        expression = getattr(self._parsed, ("energy", "force", "force_slope")[order])
        return evaluate(expression, {**values, "r": r}) + np.zeros(np.shape(r))

    def _of_one_pair(self, order: int, r: ArrayLike, given: Mapping[str, Any]) -> Floats:
        own = [name for name, role in self._roles.items() if role.scope != "global"]
        if own == [_CURVE]:
            raise InputError("this table has a curve for every two types; use plot_potential")
        if set(own) != given.keys():
            raise InputError(
                f"give one pair's values for exactly these: {', '.join(own) or 'none'}"
            )
        bare = {name: in_md_units(name, value) for name, value in given.items()}
        return self._derivative(order, without_unit("r", r), self._global_values() | bare)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Potential) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        if spline := self._spline:
            start = round(spline.start + 1 / spline.per_step, 12) + 0.0
            return f"<Potential: a table from {start:g} to {spline.end:g} nm>"
        values = [
            f"{name}{'_' * keyword.iskeyword(name)}={_describe(value)}"
            for name, value in self._values.items()
        ]
        return f"Potential({', '.join([repr(self.formula), *values])})"

    def _repr_html_(self) -> display.Html:
        rows = [("V(r)", self.formula or repr(self)[12:-1])]
        if self.formula:
            rows.append(("F(r)", str(self.force_formula)))
            rows += [(name, _describe(value)) for name, value in self._values.items()]
        table = display.html_table((), rows, caption="Potential")
        return display.join(table, display.code_block(self.opencl()))


def _checked_parameters(given: Mapping[str, Any]) -> dict[str, Floats]:
    values = {}
    for spelled, value in given.items():
        name = unicodedata.normalize("NFKC", spelled)
        name = name[:-1] if name.endswith("_") and keyword.iskeyword(name[:-1]) else name
        if name == "r":
            raise InputError("r is the distance, so it cannot be a parameter")
        if name in values:
            raise InputError(f"the parameter {name} is given twice")
        value = in_md_units(name, value)
        shape = value.shape if isinstance(value, np.ndarray) else np.array(value, object).shape
        if len(shape) > 2 or 0 in shape:
            raise InputError(
                f"{name} must be a number, one for each atom, or a table for every two types, "
                f"not of shape {shape}"
            )
        values[name] = array = floats(name, value, shape[:1] * len(shape))
        if not np.allclose(array, array.T, rtol=1e-12, atol=0):
            raise InputError(f"{name} must be symmetric")
    return values


def _describe(value: Floats) -> str:
    if not value.ndim:
        return repr(float(value))
    return f"<{len(value):,} atoms>" if value.ndim == 1 else f"<{len(value)} × {len(value)} types>"
