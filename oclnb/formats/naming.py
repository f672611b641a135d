"""Elements and groups, worked out from what a force field says about atoms and residues."""

from __future__ import annotations

import re
from collections.abc import Collection

_SYMBOLS = (
    "H He Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge As Se "
    "Br Kr Rb Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba"
)
_ELEMENTS = dict(enumerate(_SYMBOLS.split(), 1))
_BY_MASS = {1: "H", 12: "C", 14: "N", 16: "O", 19: "F", 23: "Na", 31: "P", 32: "S", 35: "Cl"}
_WATER = {"SOL", "WAT", "HOH", "H2O", "HO4", "HO5", "SPC", "SPCE", "TIP3", "TIP4", "TIP5", "OPC"}
_AMINO_ACIDS = (
    "ALA ARG ASN ASP CYS GLN GLU GLY HIS ILE LEU LYS MET PHE PRO SER THR TRP TYR VAL "
    "ACE NME NH2 ASH CYM CYX GLH HID HIE HIP HSD HSE HSP LYN"
)
_RARE_AMINO_ACIDS = "ABU AIB CT3 DAB DALA HYP LSN LYP CYN MELEU MEVAL NAC NHE ORN PGLU PHL"
_IONS = "K NA CA MG CL ZN CU CU1 LI RB CS F BR I OH CAL IB SOD CLA POT"
_PROTEIN = {end + name for name in _AMINO_ACIDS.split() for end in ("", "N", "C")}


def element(atomic_number: int, mass: float) -> str:
    """The symbol, or "" for a virtual site or where neither number nor mass tells."""
    if mass <= 0:
        return ""
    return _ELEMENTS.get(atomic_number) or _BY_MASS.get(round(mass), "")


def family(residue_names: Collection[str], *, is_ion: bool) -> str | None:
    """ "Water", "Ions" or "Protein" for a molecule made of these residues, or None."""
    names = {name.upper() for name in residue_names}
    if names <= _WATER:
        return "Water"
    if is_ion:
        return "Ions"
    return "Protein" if any({name, name[:3]} & _PROTEIN for name in names) else None


def residue_kind(residue_name: str) -> str:
    """As GROMACS sorts residues: "Protein", "DNA", "RNA", "Water", "Ion" or "Other"."""
    name = residue_name.upper()
    if name in _WATER or re.fullmatch("OHH|TIP|T[345]P|T3H", name):
        return "Water"
    if name.rstrip("+-") in _IONS.split():
        return "Ion"
    if re.fullmatch("D[ACGT][35N]?", name):
        return "DNA"
    if re.fullmatch("[ACGU]|R[ACGTU][35N]?", name):
        return "RNA"
    return (
        "Protein" if {name, name[:3]} & _PROTEIN or name in _RARE_AMINO_ACIDS.split() else "Other"
    )
