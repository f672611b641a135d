"""A workload in words, and as Python."""

from __future__ import annotations

from collections.abc import Mapping

from oclnb.display import shorten
from oclnb.nonbonded.workload import NonbondedWorkload
from oclnb.opencl.programs.export import build_call
from oclnb.widgets.core.export import given_line
from oclnb.workloads import Workload
from oclnb.workloads.workload import fingerprint


def name_problem(workload: Workload) -> str:
    """Such as "water, 3,000 atoms, cut-off 1 nm, reaction-field/geometric, transfers by copy"."""
    if not isinstance(workload, NonbondedWorkload):
        return f"{workload.request.title}: {workload.describe()}"
    how, system = workload.calculation, workload.system
    return (
        f"{system.name[:40]}, {system.n_atoms:,} atoms, cut-off {how.settings.max_cutoff:g} nm, "
        f"{how.flavour}, transfers: {how.transfer}"
        + (f", {shorten(repr(system.potential), 70)}" if system.potential else "")
    )


def same_build(a: Workload, b: Workload) -> bool:
    """Whether nothing sets them apart but, perhaps, defines that are given their default values."""

    def essence(workload: Workload) -> str:
        offered, given = workload.tunable(), workload.request.all_defines
        idle = [name for name in offered.keys() & given if given[name] == offered[name].default]
        return fingerprint(workload, swept=[n for n in idle if offered[n].kind != "flag"])

    return essence(a) == essence(b)


def workload_lines(given: Workload, builds: Mapping[str, Workload]) -> list[str]:
    """Python that sets `workload` to what a panel was given, and each name to its build."""
    lines = [given_line("workload", given)]
    for name, build in builds.items():
        if not _same_problem(given, build):
            lines.append(given_line(name, build))
        elif build.request.is_like(given.request):
            lines.append(f"{name} = workload")
        else:
            lines.append(f"request = {build_call(build.request, 'oclnb.opencl.BuildRequest')}")
            lines.append(f"{name} = oclnb.workloads.as_workload(workload).with_request(request)")
    return lines


def _same_problem(given: Workload, build: Workload) -> bool:
    if isinstance(given, NonbondedWorkload) and given.request.path != build.request.path:
        return False
    return fingerprint(given.with_request(build.request)) == fingerprint(build)
