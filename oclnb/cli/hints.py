"""`oclnb hints`: run a pyopencl script unchanged, and report its hints by line."""

from __future__ import annotations

import argparse
import json
import sys

from oclnb.cli import add_device_option
from oclnb.opencl.scripts import diagnose

_STATUS = {"finished": 0, "stopped": 0, "failed": 1, "interrupted": 130}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_device_option(parser, default="an Intel GPU, else the dry run, else the best that works")
    parser.add_argument("--json", action="store_true", help="end with the hints as a line of JSON")
    parser.add_argument("--save", metavar="FILE", help="also save a recording of the run")
    parser.add_argument("script", metavar="SCRIPT.py")
    rest = parser.add_argument("args", nargs=argparse.REMAINDER, help="passed on to the script")
    rest.required = False


def run(args: argparse.Namespace) -> int:
    diagnosis = diagnose(args.script, args.args, device=args.device)
    print()  # The script may have left its last line open.
    print(json.dumps(diagnosis.to_json()) if args.json else diagnosis, flush=True)
    if diagnosis.outcome == "failed":
        print(f"oclnb hints: the script failed at {diagnosis.reason}", file=sys.stderr)
    elif diagnosis.outcome == "stopped" and args.json:
        print(f"oclnb hints: {diagnosis.why_stopped}", file=sys.stderr)
    if args.save:
        diagnosis.recording.save(args.save)
    return _STATUS[diagnosis.outcome]
