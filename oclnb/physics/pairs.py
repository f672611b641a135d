"""A topology's 1-4 pairs: atoms that interact with parameters of their own, at any distance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from oclnb.errors import InputError, UnsupportedError
from oclnb.physics.arrays import MAX_ATOMS, Floats, Ints, indices, per_atom

_PARAMETERS = ("c6", "c12", "fudge_qq", "qq")


@dataclass(frozen=True, eq=False, repr=False)
class OneFourPairs:
    """The pairs behind GROMACS's "LJ-14" and "Coulomb-14". One that is listed twice counts twice.

    Each parameter is one number for all pairs, or one for each of the M pairs.

    Attributes:
        atoms: (M, 2), indices from 0.
        c6, c12: in kJ/mol nm⁶ and kJ/mol nm¹², with any fudge factor applied.
        fudge_qq: what the product of the two atoms' charges is multiplied by.
        qq: in e², added to that product. It serves pairs that have charges of their own.
        refusal: why these pairs cannot be computed, or "". The rest of the system still can be.

    Example:
        system.replace(pairs=OneFourPairs([[0, 3]], c6=1e-3, c12=1e-6, fudge_qq=0.5))
    """

    atoms: Ints = field(default_factory=lambda: np.empty((0, 2), np.int32))
    c6: Floats = field(default_factory=lambda: np.zeros(()))
    c12: Floats = field(default_factory=lambda: np.zeros(()))
    fudge_qq: Floats = field(default_factory=lambda: np.ones(()))
    qq: Floats = field(default_factory=lambda: np.zeros(()))
    refusal: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "atoms", indices("pairs", self.atoms, (None, 2), MAX_ATOMS))
        for name in _PARAMETERS:
            values = getattr(self, name)
            if isinstance(values, np.ndarray) and values.ndim == 0:
                values = values.item()
            object.__setattr__(self, name, per_atom(name, values, len(self)))
        if (same := self.atoms[:, 0] == self.atoms[:, 1]).any():
            raise InputError(f"atom {self.atoms[same.argmax(), 0]} is paired with itself")

    def __len__(self) -> int:
        return len(self.atoms)

    def __bool__(self) -> bool:
        """Whether the topology has pairs, even if they are refused."""
        return bool(len(self) or self.refusal)

    def __repr__(self) -> str:
        return f"OneFourPairs({len(self):,} pairs)"

    def check(self) -> None:
        """Raise the `refusal` as an `UnsupportedError`, if there is one."""
        if self.refusal:
            raise UnsupportedError(f"the 1-4 pairs cannot be computed: {self.refusal}")

    def charge_products(self, charges: Floats) -> Floats:
        """(M,) in e²: what stands for qi qj in each pair, given the atoms' `charges` in e."""
        return self.fudge_qq * charges[self.atoms].prod(axis=1) + self.qq

    def tiled(self, starts: Ints) -> OneFourPairs:
        """A copy of these pairs for each offset of the atom indices in `starts`."""
        tiles = {name: np.tile(getattr(self, name), len(starts)) for name in _PARAMETERS}
        atoms = np.add.outer(starts, self.atoms).reshape(-1, 2)
        return OneFourPairs(atoms, **tiles, refusal=self.refusal)

    def among(self, kept: Ints) -> OneFourPairs:
        """The pairs within the rising indices `kept`, numbered by their places in it."""
        inside = np.isin(self.atoms, kept).all(axis=1)
        chosen = {name: getattr(self, name)[inside] for name in _PARAMETERS}
        return replace(self, atoms=kept.searchsorted(self.atoms[inside]), **chosen)

    @classmethod
    def joined(cls, parts: Sequence[OneFourPairs]) -> OneFourPairs:
        """The pairs of all `parts` together, with their indices as they are."""
        arrays = {
            name: np.concatenate([getattr(part, name) for part in (cls(), *parts)])
            for name in ("atoms", *_PARAMETERS)
        }
        return cls(**arrays, refusal=next((part.refusal for part in parts if part.refusal), ""))
