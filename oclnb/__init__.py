"""OpenCL in Jupyter, made visible.

Names load their package on first use, so `import oclnb` touches no driver and loads neither
matplotlib nor ipywidgets.
"""

from __future__ import annotations

import importlib
from typing import Any

from oclnb.errors import CheckError, Error, InputError, UnsupportedError

__version__ = "0.1.0"

_EXPORTS = {
    "hints": "Hint Recording parse_hint",
    "physics": "Settings System argon reference salt salt_water water",
    "formats": "load_system",
    "opencl": "BuildError BuildOptions DeviceError DryRunError OpenCLError Runtime aligned_empty "
    "devices diagnose inspect_device",
    "nonbonded": "Dynamics Nonbonded compare_strategies",
    "tuning": "InOut KernelWorkload Local Output Sweep SweepResult check_memory compare_builds "
    "run_isolated run_nonbonded",
    "widgets": "ContextPanel DevicePanel DynamicsPanel HintPanel KernelPanel NonbondedPanel "
    "RunPanel SweepPanel Workbench",
}
_HOMES = {name: package for package, names in _EXPORTS.items() for name in names.split()}
_SUBPACKAGES = {*_EXPORTS, "exercises", "plots", "testing"}

__all__ = ["CheckError", "Error", "InputError", "UnsupportedError"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"oclnb.{_HOMES[name]}"), name)
    if name in _SUBPACKAGES:
        return importlib.import_module(f"oclnb.{name}")
    raise AttributeError(f"module 'oclnb' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *_SUBPACKAGES})


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext oclnb` registers the `%%opencl` and `%%hints` cell magics."""
    importlib.import_module("oclnb.magic").register(shell)
