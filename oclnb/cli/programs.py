"""How `oclnb hints` and `oclnb capture` are told what to run."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
from typing import Literal, NamedTuple

from oclnb.errors import InputError
from oclnb.storage import read_bytes

USAGE = "(SCRIPT.py | -m MODULE | -- PROGRAM) [ARGS ...]"


class Runnable(NamedTuple):
    kind: Literal["script", "module", "program"]
    name: str
    args: list[str]

    def command(self) -> list[str]:
        """The words that start it in a process of its own."""
        if self.kind == "script":
            read_bytes(self.name, 10**9)  # Names a missing script as any other missing file.
        python = {"script": [sys.executable], "module": [sys.executable, "-m"], "program": []}
        return [*python[self.kind], self.name, *self.args]


def add_subject_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-m", dest="module", nargs=argparse.REMAINDER, help="a Python module, and its arguments"
    )
    rest = parser.add_argument(
        "words",
        nargs=argparse.REMAINDER,
        metavar="SCRIPT.py | -- PROGRAM",
        help="a pyopencl script or any other program, and its arguments",
    )
    rest.required = False


def subject_of(args: argparse.Namespace) -> Runnable:
    words = list(args.words or ())
    if args.module:
        return Runnable("module", args.module[0], [*args.module[1:], *words])
    marked = words[:1] == ["--"]
    if not words[marked:]:
        raise InputError(f"say what to run: {USAGE}")
    name, *rest = words[marked:]
    is_script = name.endswith((".py", ".ipynb")) or not (marked or _is_program(name))
    return Runnable("script" if is_script else "program", name, rest)


def _is_program(name: str) -> bool:
    """Whether `name`, given without `--`, is plainly no Python script."""
    if not os.path.isfile(name):
        return shutil.which(name) is not None
    with open(name, "rb") as file:
        line = file.readline(200)
    return line.startswith(b"\x7fELF") or (line.startswith(b"#!") and b"python" not in line)
