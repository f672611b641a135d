"""The force-field parameters of the built-in systems. Units: nm, kJ/mol, e, u."""

from __future__ import annotations

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Atom:
    name: str
    element: str
    mass: float
    charge: float = 0.0
    sigma: float = 0.0
    epsilon: float = 0.0


@dataclass(frozen=True)
class Liquid:
    """A liquid of rigid molecules in which only the first atom has Lennard-Jones terms."""

    name: str
    residue: str
    atoms: tuple[Atom, ...]
    shape: tuple[tuple[float, float, float], ...]  # positions relative to the first atom
    density: float  # molecules per nm³
    contact: float  # nm: the first atoms of two molecules rarely come closer

    def edge(self, n_molecules: int) -> float:
        """The edge of the cube that this many molecules fill."""
        return math.cbrt(n_molecules / self.density)


# Simple point charge water: O-H bonds of 0.1 nm at the tetrahedral angle.
SPC_OH = 0.1
SPC_HH = 2 * SPC_OH * math.sin(math.radians(109.47 / 2))
_SPC_HEIGHT = math.sqrt(SPC_OH**2 - SPC_HH**2 / 4)
SPC = Liquid(
    name="water",
    residue="SOL",
    atoms=(
        Atom("OW", "O", 15.9994, -0.82, 0.316557, 0.650194),
        Atom("HW1", "H", 1.008, 0.41),
        Atom("HW2", "H", 1.008, 0.41),
    ),
    shape=((0.0, 0.0, 0.0), (SPC_HH / 2, _SPC_HEIGHT, 0.0), (-SPC_HH / 2, _SPC_HEIGHT, 0.0)),
    density=33.35,  # 0.998 g/cm³
    contact=0.265,
)

ARGON = Liquid(
    name="argon",
    residue="AR",
    atoms=(Atom("AR", "Ar", 39.948, 0.0, 0.3405, 0.996),),
    shape=((0.0, 0.0, 0.0),),
    density=21.0,  # 1.393 g/cm³, as at the boiling point of 87 K
    contact=0.335,
)

# Joung and Cheatham's ions for SPC/E water, which also keep the crystal near its real size.
SODIUM = Atom("NA", "Na", 22.98977, 1.0, 0.215954, 1.475453)
CHLORIDE = Atom("CL", "Cl", 35.453, -1.0, 0.483045, 0.053493)
ROCK_SALT_EDGE = 0.564  # nm: the cubic cell of four ion pairs
