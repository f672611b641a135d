"""Finds the user's GROMACS."""

from __future__ import annotations

import os
import shutil

_NAMES = ("gmx", "gmx_mpi", "gmx_d", "gmx_mpi_d")


def gmx_programs() -> list[str]:
    """The one that OCLNB_GMX names, if it exists, and then those on the path."""
    named = os.path.expanduser(os.environ.get("OCLNB_GMX", ""))
    return [program for name in (named, *_NAMES) if name and (program := shutil.which(name))]
