"""The start that the cells of `Panel.to_python` share."""

from __future__ import annotations

from oclnb.opencl import Runtime
from oclnb.opencl.context import ALL_LEVELS


def python_cell(rt: Runtime | None, *lines: str) -> str:
    """A cell that imports oclnb, opens a runtime like `rt` under that name, and runs `lines`."""
    opening = [] if rt is None else [_runtime_line(rt)]
    return "\n".join(["import oclnb", "", *opening, *lines]) + "\n"


def _runtime_line(rt: Runtime) -> str:
    levels = "" if rt.levels == ALL_LEVELS else f", levels={list(rt.levels)!r}"
    line = f"rt = oclnb.Runtime({rt.device.id!r}, diagnostics={rt.diagnostics}{levels})"
    return line if rt.dry_run else f"{line}  # {' '.join(rt.device.name.split())}"
