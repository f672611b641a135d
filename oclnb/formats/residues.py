"""Residues as GROMACS sees them: of which type each is, and which number it has."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from oclnb.formats.text import Line, read_lines
from oclnb.physics.arrays import Flags, Ints, Labels
from oclnb.physics.system import System

MAX_TYPES_BYTES = 10_000_000
OTHER = "Other"

_AT_EITHER_END = (
    "ALA ARG ASN ASP ASPH CYS CYS2 DAB GLN GLU GLUH GLY HID HIE HIP HISD HISE HISH HYP ILE LEU LYS "
    "LYSN MET ORN PHE PRO SER THR TRP TYR VAL"
)
_KNOWN = {
    "Protein": (
        *(end + name for name in _AT_EITHER_END.split() for end in ("", "N", "C")),
        "ABU ACE AIB ARGN ASH ASN1 ASP1 ASPP CT3 CYM CYN CYS1 CYSH CYX DALA GLH GLUP HIS HIS1 HISA",
        "HISB HISP HSD HSE HSP LSN LYN LYP LYSH MELEU MEVAL NAC NH2 NHE NME PGLU PHEH PHEU PHL",
        "TRPH TRPU TYRH TYRU",
    ),
    "DNA": [f"D{base}{end}" for base in "ACGT" for end in ("", "3", "5", "N")],
    "RNA": ["A C G U RA RC RG RU", *(f"R{base}{end}" for base in "ACGTU" for end in "35N")],
    "Water": ["SOL WAT HOH OHH TIP T3P T4P T5P T3H"],
    "Ion": ["LI NA K RB CS MG CA CAL ZN CU CU1 F CL BR I OH NA+ CL- IB+"],
}
# The types of a GROMACS that nobody has edited, by names in capitals.
_USUAL_TYPES = {name: kind for kind, rows in _KNOWN.items() for name in " ".join(rows).split()}
# Names from other programs, such as CHARMM-GUI. To GROMACS they are of the type "Other".
_FOREIGN = {
    "Water": re.compile(r"H2O|HO[45]|SPCE?|TIP[345]P?|OPC3?"),
    "Ion": re.compile(r"SOD|CLA|POT|LIT|CES|(LI|NA|K|RB|CS|MG|CA|ZN|CU|F|CL|BR|I|IB)2?[-+]*"),
}
_NUMBER_AND_CODE = re.compile(r"([-+]?[0-9]{1,9})(?:\.[0-9]*|\s*([^0-9]))?")


def read_residue_types(folders: Iterable[Path]) -> dict[str, str]:
    """The first residuetypes.dat in these folders. As in GROMACS, it replaces the usual table."""
    for path in (folder / "residuetypes.dat" for folder in folders):
        if os.path.isfile(path):
            types: dict[str, str] = {}
            for number, text in enumerate(read_lines(path, MAX_TYPES_BYTES), 1):
                if (line := Line(text.partition(";")[0], path, number)).text.strip():
                    name, kind = line.fields(2, "a residue and its type, as in SEP Protein")[:2]
                    spelt = {usual.lower(): usual for usual in (*_KNOWN, OTHER)}
                    types.setdefault(name.upper(), spelt.get(kind.lower(), kind))
            return types
    return _USUAL_TYPES


def residue_type(name: str, declared: Mapping[str, str] | None = None) -> str:
    """Such as "Protein", "DNA", "RNA", "Water", "Ion" or "Other".

    Args:
        name: of a residue.
        declared: as `System.residue_types`. A name that it lacks has its usual type.
    """
    return (declared or {}).get(name) or _USUAL_TYPES.get(name.upper(), OTHER)


def everyday_type(name: str, declared: Mapping[str, str] | None = None) -> str:
    """As `residue_type`, but it also knows other programs' names for water and ions."""
    if (kind := residue_type(name, declared)) != OTHER:
        return kind
    usual = residue_type(name)
    alike = (kind for kind, names in _FOREIGN.items() if names.fullmatch(name.upper()))
    return usual if usual in _FOREIGN else next(alike, OTHER)


def number_and_code(label: str) -> tuple[int, str] | None:
    """(52, "A") for the residue "52A", whose letter is an insertion code. None for other text."""
    found = _NUMBER_AND_CODE.fullmatch(label.strip())
    return (int(found[1]), found[2] or "") if found else None


def residue_starts(*labels: Ints | Labels) -> Flags:
    """Which atoms begin a residue: the first, and those at which any of the labels changes."""
    return np.concatenate([[True], np.any([each[1:] != each[:-1] for each in labels], axis=0)])


def residues_of(system: System) -> tuple[Ints, Ints]:
    """Each atom's residue, counted from 0, and each residue's first atom."""
    starts = residue_starts(system.residue_ids, system.residue_names, system.insertion_codes)
    return np.cumsum(starts) - 1, np.flatnonzero(starts)


def residue_labels(system: System, atoms: Ints) -> list[str]:
    """Such as "LYS 12" for the residue of each atom. In a second chain it is "LYS 12 #2"."""
    labels, seen = [], dict[str, int]()
    for k in atoms:
        label = f"{system.residue_names[k]} {system.residue_ids[k]}{system.insertion_codes[k]}"
        seen[label] = seen.get(label, 0) + 1
        labels.append(label if seen[label] == 1 else f"{label} #{seen[label]}")
    return labels


def numbers_in_file(
    labels: Sequence[str] | Labels, starts: Flags, *, largest: int | None = None
) -> Ints:
    """Each atom's residue number, from the text in a coordinate file.

    Args:
        labels: that text, for each atom.
        starts: which atoms begin a residue.
        largest: the largest number that fits the columns. After it programs wrap around or turn to
            letters, so the residues are counted on. So is one whose text is no number.
    """
    numbers, last, counting = [], 0, False
    for label in np.asarray(labels)[starts].tolist():
        written = (
            None if counting else (int(label),) if label.isdecimal() else number_and_code(label)
        )
        if last == largest and not (written and written[0] > last):
            written, counting = None, True
        last = written[0] if written and abs(written[0]) < 10**9 else last + 1
        numbers.append(last)
    return np.array(numbers)[np.cumsum(starts) - 1]
