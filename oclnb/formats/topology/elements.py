"""Elements, worked out from what a force field says about atoms."""

from __future__ import annotations

_SYMBOLS = (
    "H He Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge As Se "
    "Br Kr Rb Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba"
)
_ELEMENTS = dict(enumerate(_SYMBOLS.split(), 1))
_BY_MASS = {1: "H", 12: "C", 14: "N", 16: "O", 19: "F", 23: "Na", 31: "P", 32: "S", 35: "Cl"}


def element(atomic_number: int, mass: float) -> str:
    """The symbol, or "" for a virtual site or where neither number nor mass tells."""
    if mass <= 0:
        return ""
    return _ELEMENTS.get(atomic_number) or _BY_MASS.get(round(mass), "")
