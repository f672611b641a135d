"""What the cells of `Panel.to_python` share: their start, and inputs that cannot be written out."""

from __future__ import annotations

import hashlib
import weakref
from pathlib import Path

import cloudpickle

from oclnb import __version__
from oclnb.errors import InputError
from oclnb.opencl import Runtime
from oclnb.opencl.context import ALL_LEVELS
from oclnb.opencl.folders import cache_folder
from oclnb.storage import write_atomically

_copies: dict[int, Path] = {}  # By the id of the object, for as long as that lives.


def python_cell(rt: Runtime | None, *lines: str) -> str:
    """A cell that imports oclnb, opens a runtime like `rt` under that name, and runs `lines`."""
    imports = ["import oclnb"]
    if any("pickle.loads(" in line for line in lines):
        imports = ["import pickle", "from pathlib import Path", "", *imports]
    opening = [] if rt is None else [_runtime_line(rt)]
    return "\n".join([*imports, "", *opening, *lines]) + "\n"


def runtime_call(rt: Runtime) -> str:
    """An expression that opens a runtime like `rt`."""
    levels = "" if rt.levels == ALL_LEVELS else f", levels={list(rt.levels)!r}"
    return f"oclnb.Runtime({rt.device.id!r}, diagnostics={rt.diagnostics}{levels})"


def given_line(name: str, given: object) -> str:
    """Code that sets `name` to an object that the panel was given, from a copy in the cache.

    Arrays and functions have no source text, and the cell must run in a new kernel too.
    """
    path = _copies.get(id(given))
    if path is None or not path.is_file():
        path = _copies[id(given)] = _store(name, given)
        weakref.finalize(given, _copies.pop, id(given), None)
    return (
        "# A copy of what the panel was given. To keep this cell, put your own code here.\n"
        f"{name} = pickle.loads(Path({str(path)!r}).read_bytes())"
    )


def _store(name: str, given: object) -> Path:
    folder = cache_folder("exported")
    try:
        data = cloudpickle.dumps(given)
    except Exception as error:  # Pickling runs the object's own code, which may raise anything.
        raise InputError(f"`{name}` cannot be copied for the cell: {error}") from None
    digest = hashlib.sha256(data).hexdigest()[:12]
    # A pickle holds inner classes, so it suits only the release that wrote it.
    return write_atomically(folder / f"{name}-{digest}-oclnb-{__version__}.pickle", data)


def _runtime_line(rt: Runtime) -> str:
    line = f"rt = {runtime_call(rt)}"
    return line if rt.dry_run else f"{line}  # {' '.join(rt.device.name.split())}"
