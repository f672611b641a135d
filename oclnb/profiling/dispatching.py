"""Takes the launches that a workload makes on a device, for the virtual GPU."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyopencl as cl

from oclnb.emulator import (
    Dispatch,
    LocalSpace,
)
from oclnb.errors import UnsupportedError
from oclnb.opencl import Device, Runtime, devices
from oclnb.opencl.memory.buffers import Memory
from oclnb.opencl.programs import Kernel, Launch
from oclnb.workers.child import Session, Target
from oclnb.workers.isolation import named
from oclnb.workers.jobs import start
from oclnb.workers.worker import Call
from oclnb.workloads import (
    Workload,
    WrongResultError,
)
from oclnb.workloads.space import Variant
from oclnb.workloads.virtual_trial import VirtualLaunch, virtual_program
from oclnb.workloads.workload import PickledWorkload

LaunchHandler = Callable[[VirtualLaunch], bool]
"""Gets a launch on copies of the device's buffers, and says whether it has run it."""


@contextmanager
def diverted(
    rt: Runtime, handler: LaunchHandler, wanted: Callable[[Kernel], bool] = lambda kernel: True
) -> Iterator[None]:
    """Hands over each launch of the `wanted` kernels that are bound meanwhile."""

    def make_launch(kernel: Kernel, *rest: Any) -> Launch:
        return _Diverted(handler, kernel, *rest) if wanted(kernel) else Launch(kernel, *rest)

    rt.make_launch = make_launch
    try:
        yield
    finally:
        rt.make_launch = Launch


class _Diverted(Launch):
    def __init__(self, handler: LaunchHandler, *args: Any) -> None:
        super().__init__(*args)
        self._handler = handler

    def _enqueue(self, queue: cl.CommandQueue, events: list[cl.Event] | None) -> cl.Event:
        cl.enqueue_barrier(queue, events).wait()
        memories = {id(each): each for each in self._args if isinstance(each, Memory)}
        arrays = {key: np.empty(each.nbytes, np.uint8) for key, each in memories.items()}
        for key, array in arrays.items():
            cl.enqueue_copy(queue, array, memories[key].cl)
        before = {key: array.copy() for key, array in arrays.items()}
        args = [
            LocalSpace(each.size)
            if isinstance(each, cl.LocalMemory)
            else arrays.get(id(each), each)
            for each in self._args
        ]
        request, sizes = self.kernel.program.request, (self.global_size, self.local_size)
        dispatch = Dispatch(virtual_program(request), self.kernel.name, *sizes, args)
        if not self._handler(VirtualLaunch(dispatch, request)):
            return super()._enqueue(queue, events)
        for key, array in arrays.items():
            if not np.array_equal(array, before[key]):
                cl.enqueue_copy(queue, memories[key].cl, array)
        return cl.enqueue_marker(queue)


def in_a_worker(
    job: Callable[..., Any],
    rt: Runtime | None,
    workload: Workload,
    variant: Variant,
    time_limit: float,
    stop: threading.Event | None,
    *,
    verifies: bool = True,
) -> Any:
    """Run `job(session, workload, variant=variant)` on a CPU device if there is one.

    A mistake in a kernel can there harm nothing but the worker, and our kernels are built without
    any maker's assembly. Only a job that `verifies` waits for the workload's answer.
    """
    pickled = PickledWorkload.of(workload.with_answer() if verifies else workload)
    device = _host_device(rt)
    target = Target(device.selector if device else None, diagnostics=False)
    is_card = device is not None and device.kind != "cpu"
    portable = {"PORTABLE": 1} if is_card and "PORTABLE" in workload.tunable() else {}
    work = functools.partial(job, variant={**variant, **portable})
    call = Call(work, [pickled], pickled.label(variant), target, time_limit, stop=stop)
    try:
        return call.run()
    except WrongResultError as wrong:
        raise named(wrong, call) from None


def _host_device(rt: Runtime | None) -> Device | None:
    if rt and rt.device.kind == "cpu" and not rt.dry_run:
        return rt.device
    real = [each for each in devices() if not each.dry_run]
    return min(real, key=lambda d: (d.kind != "cpu", d.vendor != "pocl"), default=None)


def is_its_own(workload: Workload) -> Callable[[Kernel], bool]:
    """Picks the first kernel of the workload's own source that is bound."""
    chosen: list[Kernel] = []

    def wanted(kernel: Kernel) -> bool:
        if not chosen and kernel.program.request.main_file == workload.request.main_file:
            chosen.append(kernel)
        return kernel in chosen

    return wanted


def record_launches(
    session: Session, workload: Workload, *, variant: Variant
) -> list[VirtualLaunch]:
    """A job for `in_a_worker`: the launches of a workload's own kernel, as each was about to run.

    They run on the device, and the answer is checked.
    """
    launches: list[VirtualLaunch] = []

    def keep(launch: VirtualLaunch) -> bool:
        launches.append(launch)
        return False

    with diverted(session.rt, keep, is_its_own(workload)):
        trial = start(session, workload, variant=variant)
    if not launches:
        title = workload.request.title
        raise UnsupportedError(f"the workload launches no kernel of {title} through Kernel.bind")
    recorded = launches.copy()
    session.stage("checking")
    try:
        trial.verify()
    except WrongResultError:
        session.distrust()
        raise
    return recorded
