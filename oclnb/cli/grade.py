"""`oclnb grade`: a table and a CSV of a class's answers to the exercises."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from oclnb.cli import add_device_option
from oclnb.errors import InputError
from oclnb.exercises import EXERCISES, Progress, grade
from oclnb.exercises.hand_ins import find_hand_ins
from oclnb.opencl import Runtime
from oclnb.opencl.programs.sources import absolute, unused_name
from oclnb.workers.worker import TIME_LIMIT_S


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="holds a folder for each student")
    add("--csv", metavar="OUT.csv", type=Path, help="(default: grades.csv, or a free name like it)")
    add("--seed", type=int, metavar="N", help="repeat the inputs of an earlier grading")
    add(
        "--time-limit",
        type=float,
        default=TIME_LIMIT_S,
        metavar="S",
        help="seconds allowed for one run of an answer (default: %(default)g)",
    )
    add_device_option(parser)


def run(args: argparse.Namespace) -> int:
    target = args.csv or Path("grades.csv")
    if args.csv is None and os.path.lexists(target):  # The lecturer may have added marks to it.
        target = unused_name(target.name, "new", Path())
    _check_target(target, absolute(args.folder), chosen=args.csv is not None)
    with Runtime(args.device) as rt:
        grades = grade(rt, args.folder, seed=args.seed, time_limit=args.time_limit, on_student=_say)
    try:
        grades.save(target)
    finally:
        print(grades)
    print(f"\nThe remarks are in {target}. --seed {grades.seed} repeats the inputs.")
    return 0


def _check_target(target: Path, folder: Path, *, chosen: bool) -> None:
    """Refuse at once what would otherwise fail only after the whole class has been graded."""
    hand_ins, place = find_hand_ins(folder, EXERCISES), target.resolve().parent
    if target.is_dir() or not (place.is_dir() and os.access(place, os.W_OK)):
        raise InputError("cannot be written; give --csv a file in a folder that exists", target)
    theirs = [each.folder.resolve() for each in hand_ins if each.files]
    if not chosen and any(map(place.is_relative_to, theirs)):
        raise InputError("would be in a student's folder; give --csv another place", target)


def _say(name: str, progress: Progress) -> None:
    print(f"{name}: {progress.headline}", file=sys.stderr, flush=True)
