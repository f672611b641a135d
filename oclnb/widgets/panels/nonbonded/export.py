"""A NonbondedPanel's state, written out as Python."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from oclnb.nonbonded import Calculation
from oclnb.nonbonded.custom.header import without_header
from oclnb.opencl import Runtime
from oclnb.opencl.programs.export import build_arguments
from oclnb.physics import Potential
from oclnb.widgets.core.export import given_line, runtime_call

if TYPE_CHECKING:
    from oclnb.widgets.panels.nonbonded.choices import Choices


def run_lines(
    rt: Runtime, choices: Choices, time_limit: float, hints_from: Runtime | None
) -> list[str]:
    """Lines that run `nb` as the panel does, and print what it shows."""
    options = f"time_limit={time_limit:g}"
    if rt.dry_run:
        return [f"oclnb.workers.collect_hints(rt, nb, {options})", "print(rt.hints)"]
    more = "".join(f", {name}={value}" for name, value in choices.run_options().items())
    rows = "run.result.terms"
    if log := choices.source.gromacs_path:
        rows = (
            f"oclnb.nonbonded.energy_rows({rows}, {str(log)!r}, system=system, settings=settings)"
        )
    lines = [f"run = oclnb.run_nonbonded(nb, {options}{more})", f"print({rows})"]
    lines.append('print(f"The kernel takes {run.timings.kernel_ms:.3g} ms.")')
    if hints_from is not None:
        lines += [f"intel = {runtime_call(hints_from)}"]
        lines += [f"oclnb.workers.collect_hints(intel, nb, {options})", "print(intel.hints)"]
    return lines


def calculator_lines(choices: Choices, builds: Mapping[str, Any]) -> list[str]:
    """Lines that make the system and the settings, and a `Nonbonded` for each workload."""
    problem = [choices.source.line, f"settings = oclnb.{choices.settings!r}"]
    if choices.potential is not None:
        problem += [
            _potential_line(choices.potential),
            "system = system.replace(potential=potential)",
        ]
    calls = [f"{name} = {_call(build.calculation, choices)}" for name, build in builds.items()]
    return [*problem, *calls]


def _potential_line(potential: Potential) -> str:
    if potential.formula and all(isinstance(each, float) for each in potential.parameters.values()):
        return f"potential = oclnb.{potential!r}"
    return given_line("potential", potential)


def _call(what: Calculation, choices: Choices) -> str:
    fixed = what.fixed_defines
    own = {name: value for name, value in what.request.defines.items() if name not in fixed}
    chosen = {"kernel": what.kernel, "flavour": str(what.flavour), "transfer": what.transfer}
    _path, *edits = build_arguments(without_header(what.request).replace(defines=own))
    arguments = ["rt, system, settings", *(f"{k}={v!r}" for k, v in chosen.items()), *edits]
    arguments += [] if choices.all_terms else ["terms=()"]
    arguments += ["reciprocal=True"] if choices.sums_reciprocal else []
    return "oclnb.Nonbonded(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"
