"""Builds in a child process whose driver has been told to leave its compiler's files behind.

Drivers read those settings once, as they are loaded, so this process cannot use them.
"""

from __future__ import annotations

import os
import pickle
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pyopencl as cl

from oclnb.child_python import python_command
from oclnb.errors import Error
from oclnb.opencl import BuildRequest, Runtime
from oclnb.opencl.programs.resources import KernelInfo
from oclnb.workloads import KernelCrashError, WorkerError

_TIME_LIMIT = 300


class Dumped(NamedTuple):
    """What the driver says of the kernel that it has built."""

    info: KernelInfo
    symbol: str
    driver: str
    lanes: int | None


def build_and_dump(
    request: BuildRequest,
    kernel: str | None,
    device: str,
    folder: Path,
    settings: Mapping[str, str],
) -> Dumped:
    """Build on `device`. `settings` tell its driver to write into `folder`.

    Line tables crash Intel's compiler on some kernels, which are then built without.
    """
    with_lines, without = (
        request.replace(options=request.options.replace(debug=debug)) for debug in (True, False)
    )
    try:
        return _in_a_child(with_lines, kernel, device, folder, settings)
    except KernelCrashError:
        return _in_a_child(without, kernel, device, folder, settings)


def _in_a_child(
    request: BuildRequest,
    kernel: str | None,
    device: str,
    folder: Path,
    settings: Mapping[str, str],
) -> Dumped:
    (folder / "job").write_bytes(pickle.dumps((request, kernel, device)))
    try:
        child = subprocess.run(
            python_command(__name__, "serve", str(folder)),
            env={**os.environ, **settings, "GMX_OCL_NOGENCACHE": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIME_LIMIT,
        )
    except subprocess.TimeoutExpired:
        raise WorkerError(
            f"the compiler did not finish {request.title} in {_TIME_LIMIT} s"
        ) from None
    if not (folder / "answer").exists():
        output = child.stderr.decode(errors="replace")[-1000:]
        raise KernelCrashError(f"the compiler crashed on {request.title}.\n{output}".strip())
    answer = pickle.loads((folder / "answer").read_bytes())
    if isinstance(answer, Error):
        raise answer
    return answer


def serve(folder: str) -> None:
    """The child's side."""
    answer: Dumped | Error
    try:
        answer = _build(*pickle.loads(Path(folder, "job").read_bytes()))
    except Error as error:
        answer = error
    Path(folder, "answer").write_bytes(pickle.dumps(answer))


def _build(request: BuildRequest, name: str | None, device: str) -> Dumped:
    with Runtime(device) as rt:
        program = request.build(rt)
        kernel = program.kernel(name)
        info = kernel.info
        program.binary  # noqa: B018  PoCL makes machine code only when it is asked for.
        lanes: Any = None
        if rt.device.dry_run:
            question = cl.kernel_sub_group_info.MAX_SUB_GROUP_SIZE_FOR_NDRANGE
            group = list(info.required_size or (info.work_group_limit,))
            lanes = kernel.cl.get_sub_group_info(rt.device.cl, question, group)
        return Dumped(info, kernel.cl.function_name, rt.device.driver, lanes)
