"""Writes custom.clh, which adapts the kernels to a van der Waals function that is not ours."""

from __future__ import annotations

import re
import zlib
from collections.abc import Mapping
from pathlib import Path

from oclnb.errors import InputError
from oclnb.opencl import BuildRequest
from oclnb.opencl.programs.preprocessor.directives import parse_file
from oclnb.opencl.programs.sources import clean_text, read_source
from oclnb.physics import Settings, System
from oclnb.physics.potential.pairs import BoundPotential

HEADER = "custom.clh"
# Of the code in the Lennard-Jones part of the shipped interactions.clh. Comparing with the file
# itself would miss an edit that was saved to it.
SHIPPED_LJ_CHECKSUM = 0xE531021F
_LJ_PART = re.compile(
    r"^// -+ Lennard-Jones parameters.*?^// -+ One pair", re.DOTALL | re.MULTILINE
)
_CHOOSES_LJ = re.compile(r"#\s*undef\s+LJ_(SHAPE|PARAMETERS)\b")
# With the shipped function, the CPU's kernel puts the coefficients in the place of these numbers.
_READS_LJ_NUMBERS = re.compile(r"\blj\.[xyz]")
_WIDE = '#include "nonbonded/wide.clh"'
_CHOICE = """\
#undef LJ_PARAMETERS
#define LJ_PARAMETERS potential_values
#undef LJ_SHAPE
#define LJ_SHAPE potential
"""


def with_header(request: BuildRequest, system: System, settings: Settings) -> BuildRequest:
    """`request` with the custom.clh that its physics needs. One that the user edited stays."""
    files, potential = build_files(request), system.potential
    header = next((file for file in files if file.name == HEADER), None)
    if potential is not None and header is None:
        raise InputError(
            f"to run a Potential, {request.title} must call the function in "
            "nonbonded/van_der_waals.clh, as the shipped kernels do"
        )
    if header is None:
        return request
    code = None if potential is None else BoundPotential(system, settings).code.source
    if _is_edited(header, text := files.pop(header)):
        if (potential is not None) != ("potential_values" in text):
            raise InputError(
                f"the edited {HEADER} {'lacks' if potential else 'has'} the functions of a "
                f"Potential, but there is {'one' if potential else 'none'} here. Undo the edit."
            )
        if code is not None and (_WIDE in code) != (_WIDE in text):
            raise InputError(
                f"the edited {HEADER} was written for values of another range, which are laid out "
                "differently. Undo the edit, and make it again in the new text."
            )
        return request
    if code is not None:
        body = f"{code}\n{_CHOICE}{_masks(settings)}"
    elif _has_own_lj(files):
        body = _masks(settings)
    else:
        return without_header(request)
    return request.replace(overrides={**request.overrides, header: _signed(body)})


def without_header(request: BuildRequest) -> BuildRequest:
    """`request` with only the user's own edits."""
    kept = {file: text for file, text in request.overrides.items() if not _is_signed(text)}
    return request if len(kept) == len(request.overrides) else request.replace(overrides=kept)


def is_masked(request: BuildRequest) -> bool:
    """Whether the build's function may act between atoms that have no LJ coefficients."""
    return any(
        file.name == HEADER and re.search(r"#define MASK_PADDING 1", text)
        for file, text in request.overrides.items()
    )


def build_files(request: BuildRequest) -> dict[Path, str]:
    """The text of every file that the force kernel can include, with the user's edits."""
    files = request.tree().reachable([request.main_file])
    return {Path(file): text for file, text in files.items()}


def lj_checksum(interactions: str) -> int:
    """Changes with the code of the Lennard-Jones functions, but not with comments or spacing."""
    part = _LJ_PART.search(interactions)
    code = "".join(parse_file(part[0]).code) if part else ""
    return zlib.crc32("".join(code.split()).encode())


def _has_own_lj(files: Mapping[Path, str]) -> bool:
    return any(
        _CHOOSES_LJ.search(text)
        or (file.name == "interactions.clh" and lj_checksum(text) != SHIPPED_LJ_CHECKSUM)
        or (file.name == "tile.clh" and _READS_LJ_NUMBERS.search(text))
        for file, text in files.items()
    )


def _masks(settings: Settings) -> str:
    excluded = int(settings.vdwtype != "ewald")
    return (
        "#define MASK_PADDING 1\n"
        f"#define MASK_EXCLUDED {excluded} // Under LJ-Ewald, excluded pairs keep a correction.\n"
    )


def _signed(body: str) -> str:
    """The checksum tells a text that we wrote, and may replace, from one that was edited since."""
    return f"// Written by oclnb, checksum {zlib.crc32(body.encode()):08x}.\n{body}"


def _is_signed(text: str) -> bool:
    text = clean_text(text)
    return text == _signed(text.partition("\n")[2])


def _is_edited(header: Path, text: str) -> bool:
    is_as_saved = header.is_file() and clean_text(text) == read_source(header)
    return not (is_as_saved or _is_signed(text))
