"""`oclnb hints`: run a script or program unchanged, and report its times and hints."""

from __future__ import annotations

import argparse
import atexit
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from oclnb.cli import add_device_option
from oclnb.cli.programs import USAGE, Runnable, add_subject_arguments, subject_of
from oclnb.errors import InputError
from oclnb.hints import Diagnosis
from oclnb.hints.recording import RECORDING_FILE
from oclnb.intercept.native.programs import diagnose_program
from oclnb.intercept.replacement import PATCH_FILE
from oclnb.intercept.replacing import replace_kernel
from oclnb.intercept.scripts import diagnose

_STATUS = {"finished": 0, "stopped": 0, "failed": 1, "interrupted": 130}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [--device D] [--second-opinion] [--json] [--save FILE] "
        f"[--replace FILE.oclnb [--patch FILE]] {USAGE}"
    )
    add_device_option(
        parser,
        default="a program's own choice; for a script, the best that works",
        special="intel-dry-run, virtual-nvidia or virtual-amd",
    )
    parser.add_argument(
        "--second-opinion",
        action=argparse.BooleanOptionalAction,
        help="get Intel's hints from a replay on the dry run (default: unless D is a real device)",
    )
    parser.add_argument("--json", action="store_true", help="end with the report as a line of JSON")
    parser.add_argument("--save", metavar="FILE", help="also save a recording of the run")
    parser.add_argument(
        "--replace",
        metavar="FILE.oclnb",
        help="run it again with that file's source and defines, and compare its kernels",
    )
    parser.add_argument("--patch", metavar="FILE", help="with --replace, save the edit as a patch")
    add_subject_arguments(parser)


def run(args: argparse.Namespace) -> int:
    subject = subject_of(args)
    if args.save:
        RECORDING_FILE.check(args.save)
    if args.patch and not args.replace:
        raise InputError("--patch saves the edit that --replace names; give that too")
    if args.patch:
        PATCH_FILE.check(args.patch)
    replacement = None
    if args.replace:
        replacement = replace_kernel(
            args.replace,
            subject.command(),
            device=args.device,
            second_opinion=bool(args.second_opinion),
        )
        diagnosis = replacement.after
    else:
        diagnosis = _diagnose(subject, args.device, args.second_opinion)
    try:
        print()  # The program may have left its last line open.
        if args.json:
            print(json.dumps((replacement or diagnosis).to_json()), flush=True)
        else:
            print(diagnosis.report(), *filter(None, [replacement]), sep="\n\n", flush=True)
    finally:  # The terminal, or the reader of a pipe, may be gone.
        if args.save:
            diagnosis.recording.save(args.save)
        if replacement and args.patch:
            replacement.save_patch(args.patch)
    status = diagnosis.status
    if diagnosis.outcome == "failed":
        opening = "the script failed at " if status is None else ""
        print(f"oclnb hints: {opening}{diagnosis.reason}", file=sys.stderr)
    elif diagnosis.outcome == "stopped" and args.json:
        print(f"oclnb hints: {diagnosis.why_stopped}", file=sys.stderr)
    if status is None or diagnosis.outcome == "stopped":
        return _STATUS[diagnosis.outcome]
    return status if status >= 0 else 128 - status  # As a shell reports a signal.


def _diagnose(subject: Runnable, device: str | None, second_opinion: bool | None) -> Diagnosis:
    if subject.kind == "program":
        command = [subject.name, *subject.args]
        return diagnose_program(command, device=device, second_opinion=second_opinion)
    with _own_output():
        return diagnose(
            subject.name,
            subject.args,
            device=device,
            module=subject.kind == "module",
            second_opinion=second_opinion,
        )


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
