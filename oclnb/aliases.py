"""Keeps the import paths of earlier releases working. oclnb's own code uses none of them."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# A released path -> where it leads today. The modules inside a package follow the package.
ALIASES = {
    "formats.gro": "formats.coordinates.gro",
    "formats.structure": "formats.coordinates.structure",
    "nonbonded.dynamics": "dynamics",
    "nonbonded.strategies": "profiling.strategies",
    "nonbonded.transfers": "forces.transfers",
    "opencl.alignment": "opencl.memory.alignment",
    "opencl.build": "opencl.programs",
    "opencl.build.defines": "opencl.programs.preprocessor.defines",
    "opencl.build.discovery": "opencl.programs.preprocessor.discovery",
    "opencl.devices": "opencl.hardware.devices",
    "opencl.dryrun": "opencl.hardware.dryrun",
    "opencl.health": "opencl.hardware.health",
    "opencl.images": "opencl.memory.images",
    "opencl.inspector": "opencl.hardware.inspector",
    "opencl.limits": "opencl.hardware.limits",
    "opencl.operation": "opencl.trace.operation",
    "opencl.scripts": "intercept.scripts",
    "opencl.selection": "opencl.hardware.selection",
    "opencl.svm": "opencl.memory.svm",
    "physics.comparison": "physics.checking.comparison",
    "physics.evaluation": "physics.terms.short_range",
    "physics.ewald": "physics.terms.ewald",
    "physics.groups": "physics.terms.groups",
    "physics.potentials": "physics.terms.potentials",
    "physics.tail": "physics.terms.tail",
    "tuning.errors": "workloads.errors",
    "tuning.isolation": "workers.isolation",
    "tuning.kernel_workload": "workloads.kernel_workload",
    "tuning.measurement": "workers.measurement",
    "tuning.memory_check": "profiling.memory_check",
    "tuning.nonbonded_run": "workers.nonbonded_run",
    "tuning.nonbonded_workload": "workloads.nonbonded_workload",
    "tuning.outputs": "workloads.outputs",
    "tuning.peaks": "profiling.peaks",
    "tuning.roofline": "profiling.roofline",
    "tuning.scaling": "profiling.scaling",
    "tuning.work": "profiling.work",
    "tuning.worker": "workers.worker",
    "tuning.workload": "workloads.workload",
    # Names that a package exported, and that another package defines today.
    "opencl:diagnose": "intercept",
    "nonbonded:BlowUpError": "dynamics",
    "nonbonded:Dynamics": "dynamics",
    "nonbonded:History": "dynamics",
    "nonbonded:Minimisation": "dynamics",
    "nonbonded:Report": "dynamics",
    "nonbonded:Trajectory": "dynamics",
    "nonbonded:StrategyRun": "profiling",
    "nonbonded:StrategyRuns": "profiling",
    "nonbonded:compare_strategies": "profiling",
    "tuning:KernelCrashError": "workloads",
    "tuning:KernelTimeoutError": "workloads",
    "tuning:StoppedError": "workloads",
    "tuning:WorkerError": "workloads",
    "tuning:WrongResultError": "workloads",
    "tuning:KernelWorkload": "workloads",
    "tuning:Local": "workloads",
    "tuning:WorkloadLike": "workloads",
    "tuning:as_workload": "workloads",
    "tuning:InOut": "workloads",
    "tuning:Output": "workloads",
    "tuning:Trial": "workloads",
    "tuning:Verified": "workloads",
    "tuning:Workload": "workloads",
    "tuning:IsolatedRun": "workers",
    "tuning:collect_hints": "workers",
    "tuning:run_isolated": "workers",
    "tuning:Measurement": "workers",
    "tuning:NonbondedRun": "workers",
    "tuning:run_nonbonded": "workers",
    "tuning:close_workers": "workers",
    "tuning:MemoryReport": "profiling",
    "tuning:check_memory": "profiling",
    "tuning:peak_bandwidth": "profiling",
    "tuning:peak_flops": "profiling",
    "tuning:Roofline": "profiling",
    "tuning:RooflinePoint": "profiling",
    "tuning:measure_roofline": "profiling",
    "tuning:Scaling": "profiling",
    "tuning:measure_scaling": "profiling",
    "tuning:PairCount": "profiling",
    "tuning:count_pairs": "profiling",
    "tuning:flops": "profiling",
}


def _moved_module(path: str) -> str | None:
    inner = path.removeprefix("oclnb.")
    package, _, module = inner.rpartition(".")
    if inner in ALIASES:
        return f"oclnb.{ALIASES[inner]}"
    return f"oclnb.{ALIASES[package]}.{module}" if package in ALIASES else None


class AliasImporter(MetaPathFinder, Loader):
    """Answers an import of a released path with today's module itself, not with a copy."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        today = _moved_module(fullname) if fullname.startswith("oclnb.") else None
        return ModuleSpec(fullname, self, origin=today) if today else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(str(_moved_module(module.__name__)))


def serve(package_name: str) -> None:
    """Give a package the attributes that it had in a release, each loaded on first use."""
    package, prefix = sys.modules[package_name], package_name.removeprefix("oclnb.")
    names = [alias.partition(":")[2] for alias in ALIASES if alias.startswith(f"{prefix}:")]

    def find(name: str) -> object:
        if name in names:
            return getattr(importlib.import_module(f"oclnb.{ALIASES[f'{prefix}:{name}']}"), name)
        if today := _moved_module(f"{package_name}.{name}"):
            return importlib.import_module(today)
        raise AttributeError(f"module {package_name!r} has no attribute {name!r}")

    # Importing a module binds its name in the package. Where a function has that name, as
    # `opencl.devices` does, the module must count as imported already.
    for name in package.__all__:
        if today := _moved_module(f"{package_name}.{name}"):
            sys.modules[f"{package_name}.{name}"] = importlib.import_module(today)
    vars(package).update(__getattr__=find, __all__=[*package.__all__, *names])
