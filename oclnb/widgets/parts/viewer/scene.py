"""What the 3D view draws of a system: which atoms, where, how large, and with which bonds."""

from __future__ import annotations

import numpy as np

from oclnb.formats.residues import everyday_type, residues_of
from oclnb.physics import System
from oclnb.physics.arrays import Flags, Floats, Ints
from oclnb.physics.box import minimum_image

MOST_ATOMS = 20_000
NEARBY = 0.7  # nm
# Covalent radii in nm, which decide what is a bond.
_COVALENT = {"H": 0.032, "C": 0.076, "N": 0.071, "O": 0.066, "P": 0.107, "S": 0.105, "": 0.076}
_OTHER_COVALENT = 0.12
_BOND_SLACK = 0.04  # Less than separates two atoms that are bonded to the same third.
_BALL_RADIUS = {"H": 0.025}
_OTHER_BALL = 0.04
_LONE_SCALE = 2.5  # An atom without bonds can be larger, and hide nothing.


def is_water(system: System) -> Flags:
    """For each atom, whether its residue is water."""
    names, index = np.unique(system.residue_names, return_inverse=True)
    types = np.array([everyday_type(name, system.residue_types) for name in names])
    return types[index] == "Water"


class Scene:
    """The atoms to draw. Virtual sites are left out, and so are the furthest of a large system.

    Args:
        system: the atoms.
        focus: the atom to keep in the middle; by default the middle of the box is.
        only_nearby: whether to leave out all residues but those close to `focus`.
        hide_water: whether to leave out all water but the molecule of `focus`.

    Attributes:
        atoms: the index in the system of each atom that is drawn.
        bonds: (M, 2), as positions in `atoms`.
        radii: of each ball, in nm.
        remark: a sentence that says so if atoms are left out.
    """

    def __init__(
        self,
        system: System,
        focus: int | None = None,
        only_nearby: bool = False,
        hide_water: bool = False,
    ) -> None:
        self.system = system
        residue, firsts = residues_of(system)
        self._leaders = firsts[residue]
        wanted = ~is_water(system) if hide_water else np.ones(system.n_atoms, bool)
        if focus is not None:
            wanted |= residue == residue[focus]
        wanted[system.virtual_sites.indices] = False
        self._focus = focus if only_nearby or wanted.sum() > MOST_ATOMS else None
        self.atoms, self.remark = self._choose(wanted, only_nearby)
        self.bonds = self._find_bonds()
        balls = np.array([_BALL_RADIUS.get(e, _OTHER_BALL) for e in system.elements[self.atoms]])
        is_bonded = np.isin(np.arange(len(self.atoms)), self.bonds)
        self.radii = np.where(is_bonded, balls, _LONE_SCALE * balls)

    def place(self, positions: Floats) -> Floats:
        """Where the drawn atoms go, in nm. Residues stay whole."""
        return self._whole(positions)[self.atoms]

    @property
    def box(self) -> Floats | None:
        """The box to outline. A part of the system has none."""
        return None if self.remark else self.system.box

    def _whole(self, positions: Floats) -> Floats:
        box, leaders = self.system.box, positions[self._leaders]
        if box is None:
            return positions
        within = minimum_image(positions - leaders, box)
        if self._focus is None:  # Into the cell that is outlined, which may be slanted.
            return leaders - np.floor(leaders @ np.linalg.inv(box)) @ box + within
        return minimum_image(leaders - positions[self._focus], box) + within

    def _choose(self, drawn: Flags, only_nearby: bool) -> tuple[Ints, str]:
        system, focus = self.system, self._focus
        if focus is None and drawn.sum() <= MOST_ATOMS:
            return np.flatnonzero(drawn), ""
        points = self._whole(system.positions)
        centre = points.mean(axis=0) if focus is None else points[focus]
        distances = np.linalg.norm(points[self._leaders] - centre, axis=1)
        reach = np.sort(distances[drawn])[min(MOST_ATOMS, int(drawn.sum())) - 1]
        reach = min(reach, NEARBY) if only_nearby else reach
        near = distances <= reach
        if focus is not None:  # Its own residue may be a long one.
            near |= (self._leaders == self._leaders[focus]) & (
                np.linalg.norm(points - centre, axis=1) <= reach
            )
        atoms = np.flatnonzero(drawn & near)[:MOST_ATOMS]
        place = "the middle" if focus is None else "the worst atom"
        return atoms, f"{len(atoms):,} of {system.n_atoms:,} atoms are drawn, around {place}."

    def _find_bonds(self) -> Ints:
        """A system keeps no bonds, but bonded atoms are excluded pairs that lie close together."""
        system = self.system
        slots = np.full(system.n_atoms, -1)
        slots[self.atoms] = np.arange(len(self.atoms))
        pairs = slots[system.exclusions]
        pairs = pairs[(pairs >= 0).all(axis=1)]
        positions, elements = system.positions[self.atoms], system.elements[self.atoms]
        radii = np.array([_COVALENT.get(element, _OTHER_COVALENT) for element in elements])
        offsets = minimum_image(positions[pairs[:, 0]] - positions[pairs[:, 1]], system.box)
        return pairs[np.linalg.norm(offsets, axis=1) < radii[pairs].sum(axis=1) + _BOND_SLACK]
