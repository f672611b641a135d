"""Which molecules are rigid waters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from oclnb.errors import InputError
from oclnb.physics.arrays import MAX_ATOMS, Floats, Ints, indices, per_atom


@dataclass(frozen=True, eq=False, repr=False)
class RigidWaters:
    """The water molecules that dynamics holds rigid.

    Attributes:
        oxygens: the index of each oxygen, which its two hydrogens follow.
        d_oh, d_hh: the O-H and H-H distances in nm, one for each water.
    """

    oxygens: Ints = field(default_factory=lambda: np.empty(0, np.int32))
    d_oh: Floats = field(default_factory=lambda: np.empty(0))
    d_hh: Floats = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        object.__setattr__(self, "oxygens", indices("oxygens", self.oxygens, (None,), MAX_ATOMS))
        for name in ("d_oh", "d_hh"):
            object.__setattr__(self, name, per_atom(name, getattr(self, name), len(self)))
        if not ((self.d_hh > 0) & (self.d_hh < 2 * self.d_oh)).all():
            raise InputError("the O-H and H-H distances of a rigid water do not form a triangle")

    def __len__(self) -> int:
        return len(self.oxygens)

    def __repr__(self) -> str:
        return f"RigidWaters({len(self)} molecules)"

    def tiled(self, starts: Ints) -> RigidWaters:
        """A copy of these waters for each offset in `starts`."""
        return RigidWaters(
            np.add.outer(starts, self.oxygens).ravel(),
            np.tile(self.d_oh, len(starts)),
            np.tile(self.d_hh, len(starts)),
        )

    @classmethod
    def joined(cls, parts: Sequence[RigidWaters]) -> RigidWaters:
        """The waters of all `parts` together, with their indices as they are."""
        return cls(
            np.concatenate([part.oxygens for part in parts]),
            np.concatenate([part.d_oh for part in parts]),
            np.concatenate([part.d_hh for part in parts]),
        )
