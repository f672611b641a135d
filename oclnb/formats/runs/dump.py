"""The text that `gmx dump` prints for a .tpr, whose binary layout changes between releases."""

from __future__ import annotations

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

from oclnb.errors import InputError, UnsupportedError
from oclnb.formats.gmx import gmx_programs
from oclnb.formats.text import require_file


def is_run_file(path: Path) -> bool:
    return path.suffix.lower() == ".tpr"


def dump(path: Path) -> str:
    """Asks the first gmx that is found. The latest answer is kept: a file is often read twice."""
    require_file(path)
    if (named := os.environ.get("OCLNB_GMX")) and not shutil.which(os.path.expanduser(named)):
        raise InputError(f"reading it needs gmx, but OCLNB_GMX names no program: {named}", path)
    if not (programs := gmx_programs()):
        raise UnsupportedError(
            "a .tpr is read through `gmx dump`, and there is no gmx. Put it on the path or name it "
            "in OCLNB_GMX, or bring the .gro, the .top with its .itp files, and the .mdp",
            path,
        )
    status = path.stat()
    return _run(programs[0], path, (status.st_ino, status.st_mtime_ns, status.st_size))


@functools.lru_cache(maxsize=1)
def _run(program: str, path: Path, version: tuple[int, ...]) -> str:
    done = subprocess.run(
        [program, "-quiet", "dump", "-s", str(path.absolute())],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env={**os.environ, "GMX_PRINT_LONGFORMAT": "1"},  # Nine digits of a coordinate, not six.
    )
    if done.returncode or "\ntopology:" not in done.stdout:
        said = re.search(r"^\w[\w /]*:\n(.+?)\n\nFor more", done.stderr[-4000:], re.M | re.S)
        reason = " ".join(said[1].split()) if said else f"it ended with status {done.returncode}"
        raise InputError(
            f"{program} dump cannot read it: {reason[-500:].rstrip('.')}. Name another gmx in "
            "OCLNB_GMX, or bring the .gro, the .top with its .itp files, and the .mdp",
            path,
        )
    return done.stdout
