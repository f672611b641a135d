"""Finds a clang, and runs it."""

from __future__ import annotations

import functools
import importlib.util
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from oclnb.emulator.errors import CompilerError
from oclnb.errors import UnsupportedError

HEADERS = Path(__file__).with_name("include")

# The release in environment.yml comes first. Those before 15 lack opaque pointers.
_RELEASES = (19, 18, 17, 16, 15, 20, 21, 22)
_TIME_LIMIT = 120
_ADVICE = (
    "`pip install ziglang` brings one on any system, as does "
    "`conda install -c conda-forge clang-19`."
)


class MissingToolError(UnsupportedError):
    """A program or library that this work needs is not installed."""

    def __init__(self, what: str, advice: str = _ADVICE) -> None:
        super().__init__(f"{what} was not found. {advice}")
        self._parts = what, advice

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return type(self), self._parts


def clang_command() -> tuple[str, ...]:
    """What starts clang: this environment's, or else the `ziglang` package's, or the system's."""
    if found := _installed_in(os.path.join(sys.prefix, "bin")):
        return (found,)
    package = importlib.util.find_spec("ziglang")
    if package and package.origin:
        zig = Path(package.origin).with_name("zig.exe" if os.name == "nt" else "zig")
        return (str(zig), "clang", "-isystem", str(HEADERS))  # It comes without OpenCL's header.
    if found := _installed_in(None):
        return (found,)
    raise MissingToolError("clang")


def _installed_in(folders: str | None) -> str | None:
    names = [*(f"clang-{release}" for release in _RELEASES), "clang"]
    return next(filter(None, (shutil.which(name, path=folders) for name in names)), None)


@functools.cache
def clang_version() -> str:
    """Such as "clang 19.1.7"."""
    banner = subprocess.check_output([*clang_command(), "--version"], text=True)
    number = re.search(r"\d+(\.\d+)+", banner)
    return f"clang {number[0]}" if number else "clang"


def run_clang(arguments: Sequence[str], text: str) -> str:
    """What clang makes of `text`. A failure raises `CompilerError`."""
    command = [*clang_command(), *arguments, "-o", "-", "-"]
    try:
        done = subprocess.run(
            command, input=text.encode(), capture_output=True, timeout=_TIME_LIMIT
        )
    except subprocess.TimeoutExpired:
        raise CompilerError(f"The compiler did not finish in {_TIME_LIMIT} s.") from None
    if done.returncode != 0:
        raise CompilerError(done.stderr.decode(errors="replace"))
    return done.stdout.decode(errors="replace").replace("\r\n", "\n")
