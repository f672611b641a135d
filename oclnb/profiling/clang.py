"""Clang and its companions, which compile OpenCL C for devices that this machine does not have."""

from __future__ import annotations

import functools
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence

from oclnb.emulator.clang import MissingToolError
from oclnb.errors import UnsupportedError
from oclnb.opencl import BuildError, BuildRequest
from oclnb.opencl.programs.messages import read_log
from oclnb.opencl.programs.preprocessor.unit import assemble

# The release in environment.yml comes first. Those before 15 lack opaque pointers.
_RELEASES = (19, 18, 17, 16, 15, 20, 21, 22)
_TIME_LIMIT = 120
_ADVICE = (
    "With conda, `conda install -c conda-forge clang-19 llvm-spirv-19 rocm-device-libs`. "
    "On Debian or Ubuntu, `apt install clang llvm-spirv-N rocm-device-libs`, where N is the "
    "version of that clang, at least 15."
)


def find_tool(name: str) -> str:
    """The path of an LLVM program, such as "clang": from this environment, or else the system."""
    for folders in (os.path.join(sys.prefix, "bin"), None):
        for suffix in (*(f"-{release}" for release in _RELEASES), ""):
            if found := shutil.which(name + suffix, path=folders):
                return found
    raise MissingToolError(name, _ADVICE)


@functools.cache
def clang_version() -> str:
    """Such as "clang 19.1.7"."""
    banner = subprocess.check_output([find_tool("clang"), "--version"], text=True)
    number = re.search(r"\d+(\.\d+)+", banner)
    return f"clang {number[0]}" if number else "clang"


def run_tool(name: str, arguments: Sequence[str], given: bytes) -> bytes:
    """What an LLVM program prints when it reads `given`. A failure raises `UnsupportedError`."""
    command = [find_tool(name), *arguments]
    try:
        done = subprocess.run(command, input=given, capture_output=True, timeout=_TIME_LIMIT)
    except subprocess.TimeoutExpired:
        raise UnsupportedError(f"{name} did not finish in {_TIME_LIMIT} s") from None
    if done.returncode != 0:
        words = "\n".join(done.stderr.decode(errors="replace").strip().splitlines()[:6])
        raise UnsupportedError(f"{name} cannot translate this kernel:\n{words}")
    return done.stdout


def compile_with_clang(request: BuildRequest, flags: Sequence[str], device: str) -> str:
    """What clang prints for a request. Its line tables name the user's own files and lines.

    Args:
        request: the source, defines and options.
        flags: the target and the kind of output, such as `-S`. The request's options follow them.
        device: what a `BuildError` calls the target.
    """
    unit = assemble(request)
    # Without a version, compilers take the source for OpenCL C 1.2.
    options = ["-cl-std=CL1.2", *flags, *request.options.with_environment().flags("clang")]
    command = [find_tool("clang"), "-x", "cl", "-gline-tables-only", *options, "-o", "-", "-"]
    log, messages = "\n".join(map(str, unit.problems)), tuple(unit.problems)
    if not unit.problems:
        try:
            done = subprocess.run(
                command, input=unit.text.encode(), capture_output=True, timeout=_TIME_LIMIT
            )
        except subprocess.TimeoutExpired:
            log = f"The compiler did not finish in {_TIME_LIMIT} s."
        else:
            if done.returncode == 0:
                return done.stdout.decode(errors="replace")
            log, messages = read_log(done.stderr.decode(errors="replace"), unit)
    summary = f"{request.title} failed to build with {clang_version()} for {device}:"
    raise BuildError(summary, device, request.all_defines, request.command("clang"), log, messages)
