"""`oclnb bench`: the time that the forces of a GROMACS system take."""

from __future__ import annotations

import argparse
import functools
import json
import sys

from oclnb.cli.first_use import run_job
from oclnb.cli.inputs import add_input_options, add_term_options, describe
from oclnb.nonbonded import Nonbonded
from oclnb.nonbonded.timings import repeats_that_fit

_REPEATS = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_options(parser)
    add_term_options(parser)
    parser.add_argument(
        "--repeats", type=int, help=f"samples of each stage ({_REPEATS}, or fewer if they are slow)"
    )


def run(args: argparse.Namespace) -> int:
    run_job(args, functools.partial(_report, args), timed=True)
    return 0


def _report(args: argparse.Namespace, nonbonded: Nonbonded) -> None:
    if (repeats := args.repeats) is None:
        repeats = repeats_that_fit(nonbonded.time(1, stages=["step"]).step_ms, _REPEATS)
    timings = nonbonded.time(repeats)
    for refusal in nonbonded.calculation.refusals:
        print(f"Note: {refusal}", file=sys.stderr)
    if not args.json:
        print(timings)
        return
    medians = {f"{stage}_ms": timings.median(stage) for stage in timings.samples}
    facts = {"kernel_clock": timings.clock("kernel"), "repeats": repeats}
    print(json.dumps({"pairlist_ms": 0.0, **medians, **facts, **describe(nonbonded)}))
