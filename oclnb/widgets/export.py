"""The start that the cells of `Panel.to_python` share."""

from __future__ import annotations

from oclnb.opencl import Runtime
from oclnb.opencl.context import ALL_LEVELS


def python_cell(rt: Runtime | None, *lines: str) -> str:
    """A cell that imports oclnb, opens a runtime like `rt` under that name, and runs `lines`."""
    opening = [] if rt is None else [_runtime_line(rt)]
    return "\n".join(["import oclnb", "", *opening, *lines]) + "\n"


def runtime_call(rt: Runtime) -> str:
    """An expression that opens a runtime like `rt`."""
    levels = "" if rt.levels == ALL_LEVELS else f", levels={list(rt.levels)!r}"
    return f"oclnb.Runtime({rt.device.id!r}, diagnostics={rt.diagnostics}{levels})"


def _runtime_line(rt: Runtime) -> str:
    line = f"rt = {runtime_call(rt)}"
    return line if rt.dry_run else f"{line}  # {' '.join(rt.device.name.split())}"
