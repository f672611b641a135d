"""OpenCL in Jupyter, made visible.

Names load their package on first use, so `import oclnb` touches no driver and loads neither
matplotlib nor ipywidgets.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from oclnb.errors import (
    CheckError as CheckError,
    Error as Error,
    InputError as InputError,
    UnsupportedError as UnsupportedError,
)

if TYPE_CHECKING:  # What editors and type checkers see. A test holds it equal to `_EXPORTS`.
    from oclnb import (
        debugging as debugging,
        dynamics as dynamics,
        exercises as exercises,
        formats as formats,
        hints as hints,
        intercept as intercept,
        nonbonded as nonbonded,
        opencl as opencl,
        physics as physics,
        plots as plots,
        profiling as profiling,
        testing as testing,
        trajectories as trajectories,
        tuning as tuning,
        widgets as widgets,
        workers as workers,
        workloads as workloads,
    )
    from oclnb.debugging import debug as debug
    from oclnb.dynamics import Dynamics as Dynamics
    from oclnb.formats import load_system as load_system
    from oclnb.hints import Hint as Hint, Recording as Recording, parse_hint as parse_hint
    from oclnb.intercept import (
        capture as capture,
        diagnose as diagnose,
        diagnose_program as diagnose_program,
        replace_kernel as replace_kernel,
        trace_plain_calls as trace_plain_calls,
    )
    from oclnb.nonbonded import (
        LJPME as LJPME,
        PME as PME,
        Nonbonded as Nonbonded,
        all_terms as all_terms,
        run_nonbonded as run_nonbonded,
    )
    from oclnb.opencl import (
        BuildError as BuildError,
        BuildOptions as BuildOptions,
        DeviceError as DeviceError,
        DryRunError as DryRunError,
        OpenCLError as OpenCLError,
        Runtime as Runtime,
        aligned_empty as aligned_empty,
        devices as devices,
        inspect_device as inspect_device,
        install_intel_driver as install_intel_driver,
    )
    from oclnb.physics import (
        Potential as Potential,
        Settings as Settings,
        System as System,
        argon as argon,
        reference as reference,
        salt as salt,
        salt_water as salt_water,
        water as water,
    )
    from oclnb.profiling import (
        assembly as assembly,
        check_memory as check_memory,
        compare_strategies as compare_strategies,
        emulate as emulate,
        profile as profile,
    )
    from oclnb.trajectories import EnergySeries as EnergySeries, Rerun as Rerun
    from oclnb.tuning import (
        Sweep as Sweep,
        SweepResult as SweepResult,
        compare_builds as compare_builds,
        forget_tuning as forget_tuning,
        survey_pme as survey_pme,
        tune_device as tune_device,
    )
    from oclnb.widgets import (
        AssemblyPanel as AssemblyPanel,
        AtomViewer as AtomViewer,
        ContextPanel as ContextPanel,
        DebugPanel as DebugPanel,
        DevicePanel as DevicePanel,
        DynamicsPanel as DynamicsPanel,
        HintPanel as HintPanel,
        KernelPanel as KernelPanel,
        NonbondedPanel as NonbondedPanel,
        ProfilePanel as ProfilePanel,
        RerunPanel as RerunPanel,
        RunPanel as RunPanel,
        SweepPanel as SweepPanel,
        Workbench as Workbench,
    )
    from oclnb.workers import run_isolated as run_isolated
    from oclnb.workloads import (
        InOut as InOut,
        KernelWorkload as KernelWorkload,
        Local as Local,
        Output as Output,
    )

__version__ = "0.2.0"

_EXPORTS = {
    "errors": "CheckError Error InputError UnsupportedError",
    "debugging": "debug",
    "dynamics": "Dynamics",
    "formats": "load_system",
    "hints": "Hint Recording parse_hint",
    "intercept": "capture diagnose diagnose_program replace_kernel trace_plain_calls",
    "nonbonded": "LJPME Nonbonded PME all_terms run_nonbonded",
    "opencl": "BuildError BuildOptions DeviceError DryRunError OpenCLError Runtime aligned_empty "
    "devices inspect_device install_intel_driver",
    "physics": "Potential Settings System argon reference salt salt_water water",
    "profiling": "assembly check_memory compare_strategies emulate profile",
    "trajectories": "EnergySeries Rerun",
    "tuning": "Sweep SweepResult compare_builds forget_tuning survey_pme tune_device",
    "widgets": "AssemblyPanel AtomViewer "
    "ContextPanel DebugPanel DevicePanel DynamicsPanel HintPanel KernelPanel "
    "NonbondedPanel ProfilePanel RerunPanel RunPanel SweepPanel Workbench",
    "workers": "run_isolated",
    "workloads": "InOut KernelWorkload Local Output",
}
_HOMES = {name: package for package, names in _EXPORTS.items() for name in names.split()}
_SUBPACKAGES = {*_EXPORTS, "exercises", "plots", "testing"}

if not TYPE_CHECKING:  # A type checker that saw `__getattr__` would accept any misspelt name.
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        if name in _HOMES:
            return getattr(importlib.import_module(f"oclnb.{_HOMES[name]}"), name)
        if name in _SUBPACKAGES:
            return importlib.import_module(f"oclnb.{name}")
        raise AttributeError(f"module 'oclnb' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*_HOMES, *_SUBPACKAGES})


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext oclnb` registers the `%%opencl` and `%%hints` cell magics."""
    importlib.import_module("oclnb.magic").register(shell)
