"""`oclnb energy`: the nonbonded energies of a GROMACS system."""

from __future__ import annotations

import argparse
import functools
import io
import json

import numpy as np

from oclnb import display
from oclnb.cli.first_use import run_job
from oclnb.cli.inputs import (
    add_group_options,
    add_input_options,
    add_term_options,
    describe,
    showing_notes,
)
from oclnb.errors import CheckError
from oclnb.formats import EnergyFile, read_energies, select_groups
from oclnb.nonbonded import PME, EnergyRows, Nonbonded, Result, energy_rows
from oclnb.physics.terms.groups import GroupEnergies
from oclnb.storage import NPY


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_options(parser)
    add_term_options(parser)
    add = parser.add_argument
    add("--against", metavar="FILE", help="show the rows beside those of this md.log or .edr")
    add("--time", type=float, metavar="PS", help="the frame of that file (default: its first)")
    add("--forces", metavar="OUT.npy", help="save the forces, (N, 3) in kJ/mol/nm")
    add_group_options(parser, "with no names, the topology's")


def run(args: argparse.Namespace) -> int:
    if args.forces:
        NPY.check(args.forces)
    with showing_notes():
        against = None if args.against is None else read_energies(args.against)
    energy_rows({}, against, time=args.time)  # A time that has no frame is refused before the work.
    run_job(args, functools.partial(_report, args, against))
    return 0


def _report(args: argparse.Namespace, against: EnergyFile | None, nonbonded: Nonbonded) -> None:
    with showing_notes():
        chosen = select_groups(nonbonded.system, args.groups or (), index=args.index)
    result = nonbonded.compute()
    forces = (result.short_range if result.refusals else result).forces
    if not np.isfinite([*result.terms.values(), forces.sum()]).all():
        raise CheckError("the energies or forces are not finite; look for absurd parameters")
    groups = None if args.groups is None else nonbonded.group_energies(chosen or None)
    if args.forces:
        np.save(saved := io.BytesIO(), result.forces)
        NPY.write(args.forces, saved.getvalue())
    system, settings = nonbonded.system, nonbonded.settings
    rows = energy_rows(result.terms, against, time=args.time, system=system, settings=settings)
    print((_as_json if args.json else _as_text)(nonbonded, result, groups, rows))


def _as_json(
    nonbonded: Nonbonded, result: Result, groups: GroupEnergies | None, rows: EnergyRows
) -> str:
    answer: dict[str, object] = {"lj": result.lj, "coulomb": result.coulomb, "terms": rows.ours}
    for name, term in (("reciprocal", result.reciprocal), ("tail", result.tail)):
        if term is not None:
            answer[name] = term.energy
    if result.refusals:
        answer["refused"] = dict(result.refusals)
    else:
        virial = result.virial.tolist()
        answer |= {"total": result.total, "virial": virial, "total_virial": virial}
    if rows.source:
        answer |= {"gromacs": rows.theirs, "remark": rows.remark}
    if mesh := _mesh(nonbonded):
        answer["pme"] = {"grid": mesh.grid, "order": mesh.order}
    if groups is not None:
        places = zip(*np.triu_indices(len(groups.names)), strict=True)
        answer["groups"] = [
            {"groups": pair, **short._asdict(), **{k: v[at] for k, v in groups.mesh.items()}}
            for at, (pair, short) in zip(places, groups.pairs().items(), strict=True)
        ]
    return json.dumps({**answer, "left_out": result.left_out, **describe(nonbonded)})


def _as_text(
    nonbonded: Nonbonded, result: Result, groups: GroupEnergies | None, rows: EnergyRows
) -> str:
    about = {**describe(nonbonded), **nonbonded.settings.describe()}
    if (mesh := _mesh(nonbonded)) and isinstance(mesh.grid, tuple):
        about["PME"] = f"grid {' × '.join(map(str, mesh.grid))}, order {mesh.order}"
    blocks = [
        display.text_table((), about.items()),
        str(rows),
        "\n".join(map(str, result.refusals)) or _sums(result),
        "" if groups is None else groups.as_text(),
        f"Left out: {', '.join(result.left_out)}." if result.left_out else "",
    ]
    return "\n\n".join(filter(None, blocks))


def _sums(result: Result) -> str:
    virial = [[f"{value:.3f}" for value in row] for row in result.virial]
    table = display.text_table((), virial, numeric=range(3))
    return f"Sum of these rows: {result.total:.4f} kJ/mol\n\nTheir virial (kJ/mol)\n{table}"


def _mesh(nonbonded: Nonbonded) -> PME | None:
    return next((term for term in nonbonded.calculation.terms if isinstance(term, PME)), None)
