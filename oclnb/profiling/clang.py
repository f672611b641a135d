"""Compiles OpenCL C with clang, for devices that this machine does not have."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from oclnb.emulator import CompilerError
from oclnb.emulator.clang import clang_version, run_clang
from oclnb.opencl import BuildError, BuildRequest
from oclnb.opencl.programs.messages import Message, read_log
from oclnb.opencl.programs.preprocessor.unit import assemble


@contextmanager
def compiling(request: BuildRequest, device: str) -> Iterator[tuple[str, list[str]]]:
    """Gives a request's whole text and flags, and makes a `BuildError` of clang's complaints."""

    def failure(log: str, messages: Sequence[Message]) -> BuildError:
        summary = f"{request.title} failed to build with {clang_version()} for {device}:"
        command = request.command("clang")
        return BuildError(summary, device, request.all_defines, command, log, messages)

    unit = assemble(request)
    if unit.problems:
        raise failure("\n".join(map(str, unit.problems)), unit.problems)
    try:
        yield unit.text, request.options.with_environment().flags("clang")
    except CompilerError as error:
        raise failure(*read_log(str(error), unit)) from None


def compile_with_clang(request: BuildRequest, flags: Sequence[str], device: str) -> str:
    """What clang prints for a request. Its line tables name the user's own files and lines.

    Args:
        request: the source, defines and options.
        flags: the target and the kind of output, such as `-S`. The request's options follow them.
        device: what a `BuildError` calls the target.
    """
    with compiling(request, device) as (text, own):
        # Without a version, compilers take the source for OpenCL C 1.2.
        return run_clang(["-x", "cl", "-gline-tables-only", "-cl-std=CL1.2", *flags, *own], text)
