"""`oclnb rerun`: every nonbonded energy of every frame of a trajectory."""

from __future__ import annotations

import argparse
import json
import os
import sys
from concurrent import futures
from pathlib import Path
from typing import Any

from oclnb import display
from oclnb.cli import beside_finished
from oclnb.cli.inputs import add_group_options, add_input_options, complete_inputs, showing_notes
from oclnb.errors import InputError
from oclnb.formats.frames.xtc import early_decoders
from oclnb.formats.text import as_path
from oclnb.opencl import Runtime
from oclnb.opencl.programs.preprocessor.defines import parse_defines
from oclnb.storage import PNG
from oclnb.trajectories import EnergySeries, Rerun
from oclnb.trajectories.results import PARTNER_TABLE, RESIDUE_TABLE, SERIES_TABLE, group_means

# The options that name a file to write, and what each writes for an ending.
_OUTPUTS = {
    "csv": {".csv": SERIES_TABLE},
    "plot": {".png": PNG},
    "map": {".csv": RESIDUE_TABLE, ".png": PNG},
    "by_residue": {".csv": PARTNER_TABLE, ".png": PNG},
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_options(parser)
    add = parser.add_argument
    add("-x", "--trajectory", required=True, help="frames: .xtc, .trr, .dcd and the like")
    add_group_options(parser, "default: energygrps")
    add("--every", type=int, default=1, metavar="N", help="use only every Nth frame")
    add("--csv", metavar="OUT.csv", help="save every term of every frame")
    add("--plot", metavar="OUT.png", help="save a plot of the terms over time")
    add("--map", metavar="OUT", help="save the residue-by-residue map, as .csv or .png")
    add("--partner", metavar="GROUP", help="give each residue's whole energy with this group")
    add("--by-residue", metavar="OUT", help="save those energies, as .csv or .png")
    add("--residues", metavar="GROUP", help="the residues of both (default: all but the solvent)")


def run(args: argparse.Namespace) -> int:
    complete_inputs(args)
    _check_outputs(args)
    with early_decoders(as_path(args.trajectory)):
        return _run(args)


def _run(args: argparse.Namespace) -> int:
    with futures.ThreadPoolExecutor(1) as opener, showing_notes() as notes:
        opening = opener.submit(Runtime, args.device)  # A GPU's driver is as slow as the files.
        rerun = Rerun.from_files(
            args.trajectory,
            args.conf,
            args.top,
            args.mdp,
            groups=args.groups,
            index=args.index,
            residues=args.residues or bool(args.map),
            partner=args.partner,
            every=args.every,
            kernel=args.kernel,
            flavour=args.flavour,
            defines=parse_defines(args.defines or ()),
        )
        notes += rerun.system.notes
    rt = opening.result()
    try:
        rerun.run(rt)
    finally:  # What is done outlasts an interrupt, and a frame that is refused.
        if len(rerun.result):
            _report(args, rerun, rt)
    return 0


def _check_outputs(args: argparse.Namespace) -> None:
    """Before the work, so that none of it is lost to a slip of the pen."""
    if args.by_residue and not args.partner:
        raise InputError(
            "--by-residue needs the group to go with each residue, as in --partner LIG"
        )
    outputs = {option: path for option in _OUTPUTS if (path := getattr(args, option))}
    for option, path in outputs.items():
        if (kind := _OUTPUTS[option].get(os.path.splitext(path)[1].lower())) is None:
            flag = option.replace("_", "-")
            raise InputError(f"--{flag} writes a {' or a '.join(_OUTPUTS[option])} file", path)
        kind.check(path)
    if len({os.path.realpath(path) for path in outputs.values()}) < len(outputs):
        raise InputError("two outputs have the same name")


def _report(args: argparse.Namespace, rerun: Rerun, rt: Runtime) -> None:
    series = rerun.result
    unfinished = [] if series.complete else [f"Stopped early. These are {series.summary()}."]
    for note in (*series.notes, *unfinished):
        print(f"Note: {note}", file=sys.stderr)
    try:
        _save(args, series)
    finally:
        about = {"device": rt.device.name, "atoms": rerun.system.n_atoms}
        print(json.dumps(_as_json(series) | about) if args.json else _as_text(series, about))


def _save(args: argparse.Namespace, series: EnergySeries) -> None:
    """The tables first, since they hold the work."""
    outputs: list[tuple[str | None, Any, str]] = [
        (args.csv, series, ""),
        (args.map, series.residues, "plot_residue_map"),
        (args.by_residue, series.by_residue, "plot_residue_energies"),
        (args.plot, series, "plot_series"),
    ]
    pictures = {}
    for path, table, plot in outputs:
        if path and not series.complete:
            path = str(beside_finished(Path(path)))
        if path and path.lower().endswith(".png"):
            pictures[path] = plot
        elif path and table is not None:
            table.save(path)
    for path, plot in pictures.items():
        from oclnb import plots  # Matplotlib is slow to load.

        PNG.write(path, plots.style.to_png(getattr(plots, plot)(series)))


def _as_json(series: EnergySeries) -> dict[str, object]:
    answer: dict[str, object] = {
        "time": series.time.tolist(),
        "terms": {name: values.tolist() for name, values in series.terms.items()},
        "totals": {name: values.tolist() for name, values in series.totals.items()},
        **{name: getattr(series, name) for name in ("groups", "complete", "notes", "left_out")},
    }
    if (found := series.residues) is not None:
        tables = {"lj": found.lj.tolist(), "coulomb": found.coulomb.tolist()}
        answer["residues"] = {"names": found.names, **tables}
    if (each := series.by_residue) is not None:
        terms = {kind: values.tolist() for kind, values in each.terms.items()}
        about = {"partner": each.partner, "names": each.names}
        answer["by_residue"] = {**about, "total": each.total.tolist(), "terms": terms}
    return answer


def _as_text(series: EnergySeries, about: dict[str, object]) -> str:
    rows = [(name, f"{mean:.4f}", f"{spread:.4f}") for name, mean, spread in series.statistics()]
    columns, pairs = group_means(series, ".4f")
    blocks = [
        display.text_table((), [*about.items(), ("frames", series.summary())]),
        display.text_table(("Term (kJ/mol)", "Mean", "Standard deviation"), rows, numeric=[1, 2]),
        display.text_table(columns, pairs, numeric=range(1, len(columns))) if pairs else "",
        *(repr(table) for table in (series.residues, series.by_residue) if table is not None),
        f"Left out: {', '.join(series.left_out)}." if series.left_out else "",
    ]
    return "\n\n".join(block for block in blocks if block)
