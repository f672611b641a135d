"""The calls into a driver's compiler.

They bypass `pyopencl.Program.build`, which adds its own install path as an include folder, keeps a
cache of its own, and turns any log into a warning.
"""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
import threading
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyopencl as cl

from oclnb.opencl.errors import OpenCLError, from_pyopencl, translated

_TALLY = re.compile(rb"^\d+ (warnings?|errors?)( and \d+ errors?)? generated\.\r?\n", re.MULTILINE)
_stderr_lock = threading.Lock()


@dataclass(frozen=True)
class Compilation:
    program: cl.Program
    log: str
    failure: OpenCLError | None


def compile_source(
    context: cl.Context, device: cl.Device, text: str, flags: Sequence[str]
) -> Compilation:
    with translated():
        raw = cl._cl._Program(context, text.encode(errors="replace").decode())
    with _without_tallies():
        failure = _build(raw, device, flags)
    try:
        log = str(raw.get_build_info(device, cl.program_build_info.LOG) or "")
    except UnicodeDecodeError as error:  # A compiler may cut a quoted line inside a character.
        log = error.object.decode(errors="replace")
    except cl.Error:
        log = ""
    return Compilation(cl.Program(raw), log, failure)


def cache_breaker(*, ptx_too: bool) -> str:
    """Text that makes a source new to NVIDIA's caches, since a hit in them comes with no log.

    A comment would not count. Registers are logged by the step from PTX to machine code, which
    only a variable reaches.
    """
    stamp = uuid.uuid4().hex
    return f"__constant char oclnb_{stamp} = 0;\n" if ptx_too else f"typedef int oclnb_{stamp};\n"


def load_binary(
    context: cl.Context, device: cl.Device, binary: bytes, flags: Sequence[str]
) -> cl.Program | None:
    """None if the driver no longer accepts it."""
    try:
        raw = cl._cl._Program(context, [device], [binary])
    except cl.Error:
        return None
    return None if _build(raw, device, flags) else cl.Program(raw)


def binary_of(program: cl.Program) -> bytes:
    with translated():
        return bytes(program.binaries[0])


def _build(raw: cl._cl._Program, device: cl.Device, flags: Sequence[str]) -> OpenCLError | None:
    try:
        raw._build(options=" ".join(flags).encode(), devices=[device])
    except cl.Error as error:
        return from_pyopencl(error)
    return None


@contextlib.contextmanager
def _without_tallies() -> Iterator[None]:
    """Drop the "1 error generated." that Clang writes to stderr; anything else is passed on."""
    with _stderr_lock, contextlib.ExitStack() as stack:
        try:
            capture = stack.enter_context(tempfile.TemporaryFile())
            stderr = stack.enter_context(open(os.dup(2), "wb"))
        except OSError:  # No temporary folder, or no stderr.
            yield
            return
        os.dup2(capture.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)
            capture.seek(0)
            stderr.write(_TALLY.sub(b"", capture.read()))
