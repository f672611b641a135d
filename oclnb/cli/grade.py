"""`oclnb grade`: a table and a CSV of a class's answers to the exercises."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from oclnb.cli import add_device_option, beside_finished
from oclnb.errors import InputError
from oclnb.exercises import EXERCISES
from oclnb.exercises.grading import GRADES_TABLE, Grades, grade_in_turn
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
    GRADES_TABLE.check(target)
    hand_ins = find_hand_ins(absolute(args.folder), EXERCISES)
    theirs = [each.folder.resolve() for each in hand_ins if each.files]
    if args.csv is None and any(map(Path().resolve().is_relative_to, theirs)):
        raise InputError("would be in a student's folder; give --csv another place", target)
    grades = None
    try:
        with Runtime(args.device) as rt:
            for grades in grade_in_turn(
                rt, args.folder, EXERCISES, seed=args.seed, time_limit=args.time_limit
            ):
                name, progress = grades.latest
                print(f"{name}: {progress.headline}", file=sys.stderr, flush=True)
    finally:  # What is done outlasts Ctrl-C, SIGTERM and any error.
        if grades is not None:
            _report(grades, target, len(hand_ins))
    return 0


def _report(grades: Grades, target: Path, class_size: int) -> None:
    done = len(grades.students)
    if done < class_size:
        target = beside_finished(target)
    try:
        grades.save(target)
    finally:
        print(grades)
    print(f"\nThe remarks are in {target}. --seed {grades.seed} repeats the inputs.")
    if done < class_size:
        print(f"Stopped early: {done} of {class_size} students are graded.", file=sys.stderr)
