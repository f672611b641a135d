"""Builds in a worker whose driver has been told to leave its compiler's files behind.

Drivers read those settings once, as they are loaded, so this process cannot use them.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from contextlib import closing
from typing import Any, NamedTuple

import pyopencl as cl

from oclnb.opencl import BuildRequest
from oclnb.opencl.programs.resources import KernelInfo
from oclnb.workers.child import Session, Target
from oclnb.workers.worker import Call, Worker
from oclnb.workloads import KernelCrashError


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
    settings: Mapping[str, str],
) -> Dumped:
    """Build on `device`. `settings` tell its driver where to leave its files.

    Line tables crash Intel's compiler on some kernels, which are then built without.
    """
    with closing(Worker({**settings, "GMX_OCL_NOGENCACHE": "1"})) as worker:

        def build(*, line_tables: bool) -> Dumped:
            wanted = request.replace(options=request.options.replace(debug=line_tables))
            job = functools.partial(_build, request=wanted, name=kernel)
            dumped: Dumped = worker.run(Call(job, [], request.title, Target(device)))
            return dumped

        try:
            return build(line_tables=True)
        except KernelCrashError:
            return build(line_tables=False)


def _build(session: Session, *, request: BuildRequest, name: str | None) -> Dumped:
    rt = session.rt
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
