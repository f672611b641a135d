"""`oclnb energy`: the nonbonded energies of a GROMACS system."""

from __future__ import annotations

import argparse
import io
import json
import os

import numpy as np

from oclnb import display
from oclnb.cli.inputs import add_input_options, describe, open_nonbonded
from oclnb.errors import CheckError, InputError
from oclnb.nonbonded import Nonbonded, Result
from oclnb.physics.terms.groups import GroupEnergies
from oclnb.storage import write_atomically


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_options(parser)
    add = parser.add_argument
    add("--forces", metavar="OUT.npy", help="save the short-range forces, (N, 3) in kJ/mol/nm")
    add("--reciprocal", action="store_true", help="also sum Ewald's reciprocal part, directly")
    add("--groups", nargs="*", metavar="NAME", help="split the energies by these groups, or by all")


def run(args: argparse.Namespace) -> int:
    nonbonded = open_nonbonded(args, "energies")
    if args.forces and os.path.exists(args.forces):
        for given in (args.conf, args.top, args.mdp):
            if os.path.samefile(args.forces, given):
                raise InputError("is one of the inputs; save the forces elsewhere", args.forces)
    result = nonbonded.compute(reciprocal=args.reciprocal)
    if not np.isfinite([result.total, result.forces.sum()]).all():
        raise CheckError("the energies or forces are not finite; look for absurd parameters")
    groups = None if args.groups is None else nonbonded.group_energies(args.groups or None)
    if args.forces:
        np.save(saved := io.BytesIO(), result.forces)
        write_atomically(args.forces, saved.getvalue())
    print((_as_json if args.json else _as_text)(nonbonded, result, groups))
    return 0


def _as_json(nonbonded: Nonbonded, result: Result, groups: GroupEnergies | None) -> str:
    answer = {"lj": result.lj, "coulomb": result.coulomb, "virial": result.virial.tolist()}
    for name, term in (("reciprocal", result.reciprocal), ("tail", result.tail)):
        if term is not None:
            answer[name] = term.energy
    if groups is not None:
        answer["groups"] = [{"groups": k, **v._asdict()} for k, v in groups.pairs().items()]
    return json.dumps({**answer, "left_out": result.left_out, **describe(nonbonded)})


def _as_text(nonbonded: Nonbonded, result: Result, groups: GroupEnergies | None) -> str:
    terms = [(name, f"{value:.4f}") for name, value in result.terms.items()]
    virial = [[f"{value:.3f}" for value in row] for row in result.virial]
    blocks = [
        display.text_table(
            (), [*describe(nonbonded).items(), *nonbonded.settings.describe().items()]
        ),
        display.text_table(("Term", "kJ/mol"), terms, numeric=[1]),
        "Short-range virial (kJ/mol)\n" + display.text_table((), virial, numeric=range(3)),
        "" if groups is None else repr(groups),
        f"Left out: {', '.join(result.left_out)}." if result.left_out else "",
    ]
    return "\n\n".join(filter(None, blocks))
