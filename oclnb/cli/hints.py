"""`oclnb hints`: run a pyopencl script unchanged, and report its hints by line."""

from __future__ import annotations

import argparse
import atexit
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from oclnb.cli import add_device_option
from oclnb.errors import InputError
from oclnb.intercept.scripts import diagnose

_STATUS = {"finished": 0, "stopped": 0, "failed": 1, "interrupted": 130}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_device_option(parser, default="an Intel GPU, else the dry run, else the best that works")
    parser.add_argument("--json", action="store_true", help="end with the hints as a line of JSON")
    parser.add_argument("--save", metavar="FILE", help="also save a recording of the run")
    parser.add_argument("script", metavar="SCRIPT.py")
    rest = parser.add_argument("args", nargs=argparse.REMAINDER, help="passed on to the script")
    rest.required = False


def run(args: argparse.Namespace) -> int:
    if args.save and os.path.realpath(args.save) == os.path.realpath(args.script):
        raise InputError("is the script; save the recording elsewhere", args.save)
    with _own_output():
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


@contextmanager
def _own_output() -> Iterator[None]:
    """Keep the report last on standard output, whatever the script does to the two streams."""
    shared = sys.stdout, sys.stderr
    if sys.stdout is not sys.__stdout__ or not all(shared):  # A caller is capturing it.
        yield
        return
    own = [os.fdopen(os.dup(n), "w", 1, shared[0].encoding, "backslashreplace") for n in (1, 2)]
    try:
        yield
    finally:
        for stream in shared:
            with suppress(OSError, ValueError):  # The script may have closed or detached it.
                stream.flush()
        sys.stdout, sys.stderr = own
        atexit.register(_divert_output)  # It runs before the script's own exit handlers.


def _divert_output() -> None:
    os.dup2(sys.stderr.fileno(), 1)
    sys.stdout = sys.stderr
