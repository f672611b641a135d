"""Odd files that grompp accepts, each a small edit of the brine sample."""

from pathlib import Path
from typing import NamedTuple

DATA = Path(__file__).parents[1] / "formats" / "data"


class Oddity(NamedTuple):
    suffix: str
    old: str
    new: str
    note: str = ""  # a pattern that the notes must match; without one there must be no notes


def write_case(folder, case):
    """Write topol.top and the coordinates, and return the path of the latter."""
    conf = folder / f"conf.{'gro' if case.suffix == 'top' else case.suffix}"
    for path in (conf, folder / "topol.top"):
        text = (DATA / f"brine{path.suffix}").read_text()
        if path.suffix == f".{case.suffix}":
            assert case.old in text
            text = text.replace(case.old, case.new)
        path.write_text(text)
    (folder / "ion.itp").write_text(f"{_ION} 0.5\n")
    return conf


def _ion(new, note=""):
    return Oddity("top", _ION, new, note)


_ION = "1 Na 1 NA NA 1"
_EITHER = f"\n{_ION} 0.5\n#else\n{_ION} 0.25\n#endif"
_BOX = "   2.40000   2.50000   2.60000"
_XYZ = "   0.500   0.600   0.200"
_CELL = "CRYST1   24.000   25.000   26.000  90.00  90.00  90.00 P 1           1\n"
_STOPS = r":\d+: grompp stops reading"

ODDITIES = {
    "count with a point": Oddity("top", "SOL 2\nNA", "SOL 2.0\nNA"),
    "count with a fraction": Oddity("top", "NA  1", "NA 1.9", _STOPS),
    "count with an exponent": Oddity("top", "NA  1", "NA 1e3", _STOPS),
    "count with a sign": Oddity("top", "NA  1", "NA +01"),
    "count and more": Oddity("top", "NA  1", "NA 1 000", _STOPS),
    "nrexcl with a point": Oddity("top", "NA 1\n\n[ atoms", "NA 1.0\n\n[ atoms"),
    "rule with a point": Oddity("top", "1 2 yes", "1.0 2.0 yes"),
    "Fortran exponent": Oddity("top", "1.475453", "1.475453d-1", _STOPS),
    "unfinished exponent": Oddity("top", "1.475453", "1.475453e", _STOPS),
    "type's charge, unfinished": Oddity("top", "22.99   1.0", "0x17 0.5e", "grompp reads"),
    "type's number with a point": Oddity("top", "Na 11 ", "Na 11.0 "),
    "exclusion with a point": Oddity("top", "1 2 3\n", "1 2.0 3\n", _STOPS),
    "exclusions with commas": Oddity("top", "1 2 3\n", "1 2, 3\n", _STOPS),
    "settle with a point": Oddity("top", "1 1 0.1 0.1633", "1 1 0.1 0.1633nm", _STOPS),
    "section without its bracket": Oddity("top", "[ system ]", "[ system"),
    "section with dashes": Oddity("top", "[ moleculetype ]", "[Molecule-Type] x"),
    "text before the first section": Oddity("top", "; Two", "* Two"),
    "numbers with points": _ion("1.0 Na 1 NA NA 1.0 0.5"),
    "insertion code": _ion("1 Na 1A NA NA 1 0.5"),
    "hexadecimal charge": _ion(f"{_ION} 0x1p-1"),
    "charge with a suffix": _ion(f"{_ION} 0.5f 22.99", _STOPS),
    "charge touching the mass": _ion(f"{_ION} 0.5+22.99"),
    "word for a charge": _ion(f"{_ION} qtot 0.5", _STOPS),
    "unused B state": _ion(f"{_ION} 0.5 22.99 OW 0 16", "state A is used"),
    "comment after ifdef": _ion(f"#define X\n#ifdef X ; why{_EITHER}", "top:36: .* never sees"),
    "comment after ifndef": _ion(f"#define X\n#ifndef X /* a */{_EITHER}", "never sees"),
    "comment after undef": _ion(f"#define X\n#undef X ; a\n#ifdef X{_EITHER}", "never sees"),
    "comment touching a name": _ion(f"#define X;a\n#ifdef X{_EITHER}", "as the name"),
    "spaces in a directive": _ion(f"  #  define X\n\t# ifdef\tX  {_EITHER}"),
    "comment touching else": _ion(f"#ifdef X\n#else;a\n{_ION} 2\n#endif\n{_ION}", "skips"),
    "comment after endif": _ion(f"#ifdef X{_EITHER} ; X"),
    "second else": _ion(f"#ifndef X\n#else\n{_ION} 2\n#else\n{_ION}\n#endif", "reverses"),
    "no endif": _ion(f"#ifndef X\n{_ION} 0.5", "no #endif"),
    "skipped nonsense": _ion(f"#ifdef X\n#pragma once\n#if 1\n#endif\n{_ION}", "skips"),
    "define of a later define": _ion(f"#define A B\n#define B 0.5\n{_ION} A"),
    "define of an earlier define": _ion(f"#define B 0.5\n#define A B\n{_ION} A", "not replace B"),
    "defined twice": _ion(f"#define A 2\n#define A 0.5\n{_ION} A"),
    "defined again as a switch": _ion(f"#define A 2\n#define A\n{_ION} A 0.5", _STOPS),
    "define with a dash": _ion(f"#define q-ion 0.5\n{_ION} q-ion"),
    "define after a minus": _ion(f"#define Q 0.5\n{_ION} -Q"),
    "define of a number": _ion(f"#define 75 25\n{_ION} 0.75"),
    "define with a comment": _ion("#define G 1 ; a\n1 Na 1 NA NA G 0.5", "hides the rest"),
    "include without its quote": _ion('#include "ion.itp'),
    "include in angle brackets": _ion("#include <ion.itp> ; a"),
    "continued line": _ion(f"{_ION} \\\n0.5"),
    "continued line with a space": _ion(f"{_ION} \\ \n0.5", _STOPS),
    "continued comment": _ion(f"; a \\\n{_ION} 2\n{_ION} 0.5", "skips this line"),
    "gro count and more": Oddity("gro", "    7\n", "7.0 atoms\n"),
    "gro count with a comment": Oddity("gro", "Two waters and an ion\n    7", "\n7 ; atoms"),
    "gro with a Fortran exponent": Oddity("gro", "   0.500", "  0.5d-1", "first letter"),
    "gro without a title": Oddity("gro", "Two waters and an ion", ""),
    "gro with a number for a title": Oddity("gro", "Two waters and an ion", "300"),
    "gro box and a comment": Oddity("gro", _BOX, f"{_BOX} ; nm", _STOPS),
    "gro box and angles": Oddity("gro", _BOX, f"{_BOX} 90 90 90", _STOPS),
    "gro box of ten": Oddity("gro", _BOX, f"{_BOX} 0 0 0.5 0 0 0 7", _STOPS),
    "gro box of integers": Oddity("gro", _BOX, "3 3 3"),
    "gro with text after it": Oddity("gro", _BOX, f"{_BOX}\nEND"),
    "gro with stars": Oddity("gro", _XYZ, f"{_XYZ}********  0.2000  0.3000", "no velocity"),
    "gro with nan": Oddity("gro", _XYZ, f"{_XYZ}     nan     nan     nan", "no velocity"),
    "gro with one velocity": Oddity("gro", _XYZ, f"{_XYZ}  0.1000", "no velocity"),
    "gro with a comment": Oddity("gro", _XYZ, f"{_XYZ} ; ion", "no velocity"),
    "gro with free fields": Oddity("gro", _XYZ, " 5.0e-01     0.6 .2     "),
    "gro with a whole number": Oddity("gro", _XYZ, "       1   0.600   0.200"),
    "gro with stars for a number": Oddity("gro", "NA    7", "NA*****"),
    "pdb with END inside": Oddity("pdb", "TER\n", "END\n", "pdb:9: grompp reads on past END"),
    "pdb with a late cell": Oddity("pdb", "TER\n", _CELL.replace("24", "29"), "replaces"),
    "pdb with long names": Oddity("pdb", " HW2 SOL", " HW1BSOL"),
    "pdb with short lines": Oddity("pdb", "  1.00  0.00          Na", ""),
    "pdb with free fields": Oddity("pdb", "   5.000   6.000", " 5.0e+00       6"),
    "pdb with two models": Oddity("pdb", "END\n", "ENDMDL\nATOM      1  OW\n", "the first"),
    "pdb with MODEL inside": Oddity("pdb", "TER\n", "MODEL        2\n"),
    "g96 as written": Oddity("g96", "TITLE", "TITLE"),
    "g96 with text after END": Oddity("g96", "END\nBOX", "END of atoms\nBOX"),
    "g96 with comments": Oddity("g96", "POSITION\n", "POSITION\n# nm\n"),
    "g96 with a time": Oddity("g96", "POSITION\n", "TIMESTEP\n 0 0.0\nEND\nPOSITION\n"),
    "g96 with free fields": Oddity("g96", "    0.500000000    0.600000000", " 0.5 6e-1"),
    "g96 with a slanted box": Oddity("g96", "2.600000000", "2.6 0 0 0.5 0 0.4 0.3"),
    "g96 with another block": Oddity("g96", "BOX\n", "REMARK\nnone\nEND\nBOX\n"),
}
