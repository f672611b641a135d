"""A potential on the atoms of one system, in float64, shifted or switched as the settings say."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from oclnb.errors import InputError, UnsupportedError
from oclnb.physics import combination
from oclnb.physics.arrays import Flags, Floats, Ints
from oclnb.physics.potential.spline import Spline
from oclnb.physics.settings import Settings
from oclnb.physics.system import System

if TYPE_CHECKING:
    from oclnb.physics.potential.opencl import PotentialCode

# The kernels never see a shorter distance, in nm (TINY_R2 in interactions.clh).
_NEAREST = 1e-6
_MOST_SAMPLED = 24  # Kinds of atom, for the checks that try every two of them.
_BATCH = 16_384  # Pairs. A long formula holds many arrays of this length.


class BoundPotential:
    """The `potential` of a system, checked against its atoms and the settings.

    Attributes:
        values: by each name of the formula: one number, one for each atom, or (T, T).
        acts: (N,). It is false for an atom whose values make the formula zero with every partner.
    """

    def __init__(self, system: System, settings: Settings) -> None:
        assert system.potential is not None
        self.system, self.settings, self.potential = system, settings, system.potential
        self.roles, self.spline = self.potential._roles, self.potential._spline
        if settings.vdwtype == "ewald":
            raise UnsupportedError(
                "LJ-Ewald is for Lennard-Jones; a Potential needs vdwtype cut-off"
            )
        if (spline := self.spline) and spline.end < settings.rvdw * (1 - 1e-9):
            raise InputError(
                f"the table ends at {spline.end:g} nm, before the cut-off of {settings.rvdw:g} nm"
            )
        self.values: dict[str, Any] = self.potential._global_values()
        for name, (scope, source) in self.roles.items():
            if scope != "global":
                given = self.potential._values.get(source)
                self.values[name] = _from_system(system, source) if given is None else given
        first_of_kind, kinds = self._kinds()
        acting = ~self._silent(first_of_kind)
        self.acts: Flags = acting[kinds]
        self._sample = self._sampled(first_of_kind[acting])
        self._check(self._sample)

    @functools.cached_property
    def code(self) -> PotentialCode:
        i, j = self._sample[np.array(np.triu_indices(len(self._sample)))]
        return self.potential._code(self.settings, self.of_pairs(i, j))

    def of_pairs(self, i: Ints, j: Ints) -> dict[str, Any]:
        """The values for the atoms `i` with the atoms `j`."""
        index = {"i": i, "j": j, "pair": (self.system.types[i], self.system.types[j])}
        return self.values | {
            name: self.values[name][index[scope]]
            for name, (scope, _) in self.roles.items()
            if scope != "global"
        }

    def is_singular(self, i: Ints, j: Ints) -> Flags:
        """Whether these pairs cannot be in the same place."""
        at_contact = self.potential._derivative(0, np.zeros(len(i)), self.of_pairs(i, j))
        return self.acts[i] & self.acts[j] & ~np.isfinite(at_contact)

    def term(self, i: Ints, j: Ints, r: Floats) -> tuple[Floats, Floats]:
        """V and F/r of pairs that are not excluded. Raises where the formula has no value."""
        v, f = np.zeros((2, len(r)))
        some = np.flatnonzero(self.acts[i] & self.acts[j] & (r < self.settings.rvdw))
        for batch in np.split(some, range(_BATCH, len(some), _BATCH)):
            v[batch], f[batch] = self._acting(i[batch], j[batch], np.maximum(r[batch], _NEAREST))
        return v, f

    def _acting(self, i: Ints, j: Ints, r: Floats) -> tuple[Floats, Floats]:
        values = self.of_pairs(i, j)
        if (spline := self.spline) and (outside := r < self._table_begins(spline, values)).any():
            n = int(outside.argmax())
            raise InputError(
                f"{self.pair_label(i[n], j[n])} are {r[n]:.4g} nm apart, which is closer than the "
                "table has values. Begin the table at a shorter distance."
            )
        with np.errstate(all="ignore"):
            energy, force = self.curves(r, values)
            undefined = ~np.isfinite(energy + force)
        if undefined.any():
            n = int(undefined.argmax())
            raise InputError(
                f"the potential gives an energy of {energy[n]:g} and a force of {force[n]:g} for "
                f"{self.pair_label(i[n], j[n])} at {r[n]:.4g} nm. "
                "Look for a division by 0 or a bad root."
            )
        return energy, force / r

    def _table_begins(self, spline: Spline, values: dict[str, Any]) -> Floats:
        if "c6" in self.roles:  # GROMACS's table, in which each pair has both curves.
            return spline.begins.max(keepdims=True)
        (name,) = self.roles
        return spline.begins[values[name].astype(int)]

    def pair_label(self, i: int, j: int) -> str:
        if i == j:
            return f"two atoms like {self.system.atom_label(int(i))}"
        return " and ".join(map(self.system.atom_label, sorted((int(i), int(j)))))

    def unmodified(self, r: Floats, values: dict[str, Any]) -> tuple[Floats, Floats]:
        """V and F of the formula as it stands, for the result of `of_pairs`."""
        return self.potential._derivative(0, r, values), self.potential._derivative(1, r, values)

    def curves(self, r: Floats, values: dict[str, Any]) -> tuple[Floats, Floats]:
        """V and F under the modifier, for distances within the cut-off."""
        settings, derivative = self.settings, self.potential._derivative
        v, f = self.unmodified(r, values)
        at_cutoff = functools.partial(derivative, r=settings.rvdw, values=values)
        width = settings.rvdw - settings.rvdw_switch
        u = np.maximum(r - settings.rvdw_switch, 0)
        match settings.vdw_modifier:
            case "potential-shift":
                return v - at_cutoff(0), f
            case "potential-switch":
                z = u / width
                on, fall = 1 - z**3 * (10 - 15 * z + 6 * z**2), 30 * (z - z**2) ** 2 / width
                return v * on, f * on + v * fall
            case "force-switch":  # a u² + b u³ takes the force and its slope to zero.
                force, slope = at_cutoff(1), at_cutoff(2)
                a, b = (
                    (slope * width - 3 * force) / width**2,
                    (2 * force - slope * width) / width**3,
                )
                shift = at_cutoff(0) - width**3 * (a / 3 + b * width / 4)
                return v - u**3 * (a / 3 + b * u / 4) - shift, f + u**2 * (a + b * u)
        return v, f

    def _kinds(self) -> tuple[Ints, Ints]:
        """Atoms with the same values are of one kind: the first of each, and each atom's kind."""
        kinds = self.system.types
        for name, role in self.roles.items():
            if role.scope == "i":
                _, ranks = np.unique(self.values[name], return_inverse=True)
                _, kinds = np.unique(ranks * (int(kinds.max()) + 1) + kinds, return_inverse=True)
        return np.unique(kinds, return_index=True)[1], kinds

    def _silent(self, atoms: Ints) -> Flags:
        from oclnb.physics.potential.evaluation import vanishes

        one_of_each_type = np.unique(self.system.types, return_index=True)[1]
        known = self.of_pairs(atoms[:, None], one_of_each_type[None])
        for name in [name for name, role in self.roles.items() if role.scope == "j"]:
            del known[name]
        zero = np.atleast_2d(vanishes(self.potential._parsed.energy, known))
        return np.broadcast_to(zero.all(axis=1), len(atoms))

    def _sampled(self, atoms: Ints) -> Ints:
        """A few of the atoms, with those that have the lowest and the highest of each value."""
        if len(atoms) <= _MOST_SAMPLED // 4:
            return atoms
        types, first_of_type = np.unique(self.system.types[atoms], return_index=True)
        chosen: list[int] = []
        for name, (scope, _) in self.roles.items():
            if scope == "i":
                chosen += [self.values[name][atoms].argmin(), self.values[name][atoms].argmax()]
            elif scope == "pair":
                table = self.values[name][np.ix_(types, types)]
                extremes = np.unravel_index([table.argmin(), table.argmax()], table.shape)
                chosen += first_of_type[np.ravel(extremes)].tolist()
        chosen += np.linspace(0, len(atoms) - 1, _MOST_SAMPLED // 4, dtype=int).tolist()
        return atoms[list(dict.fromkeys(chosen))[:_MOST_SAMPLED]]

    def _check(self, atoms: Ints) -> None:
        """Refuse a formula that has no value at the cut-off, or one for each order of two atoms."""
        i, j = np.repeat(atoms, len(atoms)), np.tile(atoms, len(atoms))
        self.term(i, j, np.full(len(i), self.settings.rvdw * (1 - 1e-9)))
        if not any(role.scope == "i" for role in self.roles.values()):
            return
        r = self.settings.rvdw * np.linspace(0.13, 0.97, 8)[:, None]
        one, other = (self.potential._derivative(0, r, self.of_pairs(*p)) for p in ((i, j), (j, i)))
        size = np.nan_to_num(np.abs(one), posinf=0).max(axis=1, initial=0, keepdims=True)
        with np.errstate(invalid="ignore"):
            uneven = np.abs(one - other) > 1e-9 * size
        for n in np.flatnonzero(uneven.any(axis=0)):
            first, second = map(self.system.atom_label, (int(i[n]), int(j[n])))
            raise InputError(
                f"the formula changes when {first} and {second} swap places. It must be the same "
                "for both orders, as (a1 + a2) / 2 and sqrt(a1 * a2) are."
            )


def _from_system(system: System, name: str) -> Floats:
    sigma, epsilon = combination.to_sigma_epsilon(np.diag(system.c6), np.diag(system.c12))
    own = {"q": system.charges, "c6": system.c6, "c12": system.c12}
    return (own | {"sigma": sigma[system.types], "epsilon": epsilon[system.types]})[name]
