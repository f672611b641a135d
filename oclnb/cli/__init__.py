"""The `oclnb` command.

Each subcommand is a module of this package with `add_arguments(parser)` and `run(args) -> int`.
Only the one that is asked for is imported.
"""

from __future__ import annotations

import argparse
import importlib
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import oclnb
from oclnb.storage import free_path

__all__ = ["main"]

_INTERRUPTED = 130

COMMANDS = {
    "doctor": "try every OpenCL device, and say how to mend what fails",
    "install-intel-driver": "fetch the driver that sends real hints, with no root and no GPU",
    "energy": "compute the nonbonded energies of a GROMACS system",
    "rerun": "compute them for every frame of a trajectory, and between groups",
    "bench": "time the nonbonded kernel on a GROMACS system",
    "hints": "run a script or any OpenCL program unchanged, and report its times and hints",
    "capture": "save one kernel launch of a script or program as a workload",
    "profile": "count what a captured kernel asks of a GPU, and say what is wasteful",
    "demo": "run the main job without a browser, and save its plots",
    "lab": "open the course in JupyterLab, or serve the workbench as an app",
    "notebooks": "copy the course into a folder",
    "grade": "check a class's answers to the exercises, into a table and a CSV",
    "check": "rerun notebooks, and compare them with their saved output",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. Bad input gives a message, not a traceback."""
    words = list(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream.errors == "strict":
            stream.reconfigure(errors="backslashreplace")  # A terminal may lack "µ" or "Å".
    try:
        parser = _parser(words[0] if words else None)  # Imports the command, which takes a while.
    except KeyboardInterrupt:
        return _INTERRUPTED
    args = parser.parse_args(words)
    if args.command is None:
        parser.print_help()
        return 2
    with _termination_as_interrupt() as received:
        status = _run(args)
    return 128 + received[0] if received and status == _INTERRUPTED else status


@contextmanager
def _termination_as_interrupt() -> Iterator[list[int]]:
    """Makes SIGTERM and SIGHUP act as Ctrl-C, so that a command keeps its work. Lists them."""
    received: list[int] = []
    command_pid = os.getpid()

    def interrupt(number: int, frame: object) -> None:
        if os.getpid() != command_pid:  # A watched script has forked, and is ending its child.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        # `timeout` and batch systems send it twice, and the second must not cut the saving short.
        if not isinstance(sys.exception(), KeyboardInterrupt):
            received.append(number)
            raise KeyboardInterrupt

    numbers = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
    numbers = [each for each in numbers if signal.getsignal(each) == signal.SIG_DFL]
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    for number in numbers:
        signal.signal(number, interrupt)
    try:
        yield received
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _run(args: argparse.Namespace) -> int:
    try:
        status: int = args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (oclnb.Error, OSError) as error:
        print(f"oclnb {args.command}: {error}", file=sys.stderr)
        return 1
    except MemoryError:
        print(f"oclnb {args.command}: out of memory", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    return status


def beside_finished(path: Path) -> Path:
    """Where the output of an unfinished command goes. An earlier one may be whole, and so stays."""
    if not (path.is_file() and path.stat().st_size):
        return path
    stem = f"{path.stem}-unfinished"
    beside = free_path(path.with_stem(stem), numbered=stem)
    print(f"{path} stays as it is, and the unfinished work goes to {beside}.", file=sys.stderr)
    return beside


def add_device_option(
    parser: argparse.ArgumentParser,
    *,
    default: str = "the best that works",
    special: str = "or intel-dry-run",
) -> None:
    """`--device`. `default` describes leaving it out, and `special` ends the list of choices."""
    parser.add_argument(
        "--device",
        metavar="D",
        help=f"gpu, cpu, an id such as 0:1, part of a name, {special} (default: {default})",
    )


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="oclnb", description="OpenCL in Jupyter, made visible.")
    parser.add_argument("--version", action="version", version=f"oclnb {oclnb.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        description = f"{summary[0].upper()}{summary[1:]}."
        subparser = commands.add_parser(name, help=summary, description=description)
        if name == chosen:
            module = importlib.import_module(f"oclnb.cli.{name.replace('-', '_')}")
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)
    return parser
