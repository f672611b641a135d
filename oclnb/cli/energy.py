"""`oclnb energy`: the nonbonded energies of a GROMACS system."""

from __future__ import annotations

import argparse
import io
import json
from dataclasses import replace

import numpy as np

from oclnb import display
from oclnb.cli.inputs import add_input_options, describe, open_nonbonded
from oclnb.errors import CheckError
from oclnb.formats import read_energies
from oclnb.nonbonded import PME, EnergyRows, Nonbonded, Result, all_terms, energy_rows
from oclnb.physics.terms.groups import GroupEnergies
from oclnb.storage import NPY


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_options(parser)
    add = parser.add_argument
    add("--all", action="store_true", help="every nonbonded row of md.log: PME and 1-4 pairs too")
    add("--against", metavar="FILE", help="as --all, beside the rows of this md.log or .edr")
    add("--time", type=float, metavar="PS", help="the frame of that file (default: its first)")
    add(
        "--forces",
        metavar="OUT.npy",
        help="save the short-range forces, or with --all the sum of all; (N, 3) in kJ/mol/nm",
    )
    add("--reciprocal", action="store_true", help="sum Coulomb's reciprocal part exactly")
    add("--groups", nargs="*", metavar="NAME", help="split the energies by these groups, or by all")


def run(args: argparse.Namespace) -> int:
    if args.forces:
        NPY.check(args.forces)
    args.all = args.all or args.against is not None
    against = None if args.against is None else read_energies(args.against)
    energy_rows({}, against, time=args.time)  # A time that has no frame is refused before the work.
    nonbonded = open_nonbonded(args, "energies")
    if args.all:
        terms = all_terms(nonbonded.system, nonbonded.settings, exact=args.reciprocal)
        nonbonded = Nonbonded.of(nonbonded.rt, replace(nonbonded.calculation, terms=tuple(terms)))
    result = nonbonded.compute(reciprocal=args.reciprocal and not args.all)
    if not np.isfinite([result.total, result.total_forces.sum()]).all():
        raise CheckError("the energies or forces are not finite; look for absurd parameters")
    groups = None if args.groups is None else nonbonded.group_energies(args.groups or None)
    if args.forces:
        np.save(saved := io.BytesIO(), result.total_forces if args.all else result.forces)
        NPY.write(args.forces, saved.getvalue())
    rows = energy_rows(result.terms, against, time=args.time) if args.all else None
    print((_as_json if args.json else _as_text)(nonbonded, result, groups, rows))
    return 0


def _as_json(
    nonbonded: Nonbonded, result: Result, groups: GroupEnergies | None, rows: EnergyRows | None
) -> str:
    answer = {"lj": result.lj, "coulomb": result.coulomb, "virial": result.virial.tolist()}
    for name, term in (("reciprocal", result.reciprocal), ("tail", result.tail)):
        if term is not None:
            answer[name] = term.energy
    if rows is not None:
        answer |= {"terms": rows.ours, "total_virial": result.total_virial.tolist()}
        answer |= {"gromacs": rows.theirs} if rows.source else {}
    if mesh := _mesh(nonbonded):
        answer["pme"] = {"grid": mesh.grid, "order": mesh.order}
    if groups is not None:
        answer["groups"] = [{"groups": k, **v._asdict()} for k, v in groups.pairs().items()]
    return json.dumps({**answer, "left_out": result.left_out, **describe(nonbonded)})


def _as_text(
    nonbonded: Nonbonded, result: Result, groups: GroupEnergies | None, rows: EnergyRows | None
) -> str:
    terms = [(name, f"{value:.4f}") for name, value in result.terms.items()]
    about = {**describe(nonbonded), **nonbonded.settings.describe()}
    if (mesh := _mesh(nonbonded)) and isinstance(mesh.grid, tuple):
        about["PME"] = f"grid {' × '.join(map(str, mesh.grid))}, order {mesh.order}"
    part, tensor = ("Nonbonded", result.total_virial) if rows else ("Short-range", result.virial)
    virial = [[f"{value:.3f}" for value in row] for row in tensor]
    blocks = [
        display.text_table((), about.items()),
        str(rows) if rows else display.text_table(("Term", "kJ/mol"), terms, numeric=[1]),
        f"{part} virial (kJ/mol)\n" + display.text_table((), virial, numeric=range(3)),
        "" if groups is None else repr(groups),
        f"Left out: {', '.join(result.left_out)}." if result.left_out else "",
    ]
    return "\n\n".join(filter(None, blocks))


def _mesh(nonbonded: Nonbonded) -> PME | None:
    return next((term for term in nonbonded.calculation.terms if isinstance(term, PME)), None)
