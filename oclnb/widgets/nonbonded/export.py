"""A NonbondedPanel's state, written out as Python."""

from __future__ import annotations

from collections.abc import Sequence

from oclnb.nonbonded import Calculation
from oclnb.nonbonded.custom.header import without_header
from oclnb.opencl import Runtime
from oclnb.opencl.programs.export import build_arguments
from oclnb.physics import Potential
from oclnb.widgets.core.export import given_line, python_cell
from oclnb.widgets.nonbonded.choices import Choices


def run_cell(
    rt: Runtime, what: Calculation, choices: Choices, time_limit: float, plot: Sequence[str]
) -> str:
    lines = calculator_lines(choices, nb=what)
    options = f"time_limit={time_limit:g}"
    if rt.dry_run:
        lines += [f"oclnb.workers.collect_hints(rt, nb, {options})", "print(rt.hints)"]
    else:
        options += "".join(f", {name}={value}" for name, value in choices.run_options().items())
        lines += [f"run = oclnb.run_nonbonded(nb, {options})", "print(run.result.terms)"]
        if log := choices.source.gromacs_path:
            lines[-1] = f"print(oclnb.nonbonded.energy_rows(run.result.terms, {str(log)!r}))"
    return python_cell(rt, *lines, *plot)


def calculator_lines(choices: Choices, **builds: Calculation) -> list[str]:
    """Lines that make the system and the settings, and then a `Nonbonded` under each name."""
    problem = [choices.source.line, f"settings = oclnb.{choices.settings!r}"]
    if choices.potential is not None:
        problem += [
            _potential_line(choices.potential),
            "system = system.replace(potential=potential)",
        ]
    return [*problem, *(f"{name} = {_call(what, choices)}" for name, what in builds.items())]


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
