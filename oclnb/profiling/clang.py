"""Compiles OpenCL C with clang, for devices that this machine does not have."""

from __future__ import annotations

from collections.abc import Sequence

from oclnb.emulator.clang import run_clang
from oclnb.opencl import BuildRequest
from oclnb.workloads.virtual_trial import compiling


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
