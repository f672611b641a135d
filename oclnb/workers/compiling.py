"""The jobs that fill the compilers' caches before a run. None of them runs a kernel.

Most drivers finish a program when it is built. PoCL makes a kernel's machine code at its first
launch, for that size of work-group. Its "basic" device shares the cache on disk with the usual one,
and compiles as soon as a launch is enqueued. So a launch there that waits for ever leaves the code
that the real one will need. Asking for binaries would compile each kernel twice, used or not.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import pyopencl as cl

from oclnb.errors import Error
from oclnb.opencl import BuildRequest, Device, Program, Runtime
from oclnb.opencl.programs.compilation.compiler import compile_source
from oclnb.workers.child import Session
from oclnb.workloads.errors import StoppedError
from oclnb.workloads.kernel_workload import KernelWorkload
from oclnb.workloads.workload import Workload

_MOST_LAUNCHES = 1000  # A host's loop may wait for a result that never comes.
_Sizes = tuple[int, ...]
_Launches = dict[tuple[int, str, _Sizes, _Sizes | None], cl.Kernel]


def compiler_variables(device: Device) -> dict[str, str]:
    """The environment of a process that is to run `compile_all` for `device`."""
    return {"POCL_DEVICES": "basic"} if _compiles_at_launch(device) else {}


def compile_all(session: Session, workload: Workload) -> list[BuildRequest]:
    """Compile all that a run of `workload` needs, and return the builds that it made."""
    rt, requests = session.rt, []
    build = rt.build_request

    def build_unless_superseded(request: BuildRequest) -> Program:
        session.checkpoint()
        requests.append(request)
        return build(request)

    if isinstance(workload, KernelWorkload) and callable(workload.expected):
        workload = workload.replace(expected=None)  # The answer may take long to work out.
    with _replaced(rt, "build_request", build_unless_superseded), _launches_withheld() as launches:
        trial = workload.prepare(rt, {})
        if _compiles_at_launch(rt.device):
            with contextlib.suppress(Error):  # Its results are whatever was in memory.
                trial.run()
    for (*_, global_size, local_size), kernel in launches.items():
        session.checkpoint()
        queue, never = _blocked_queue(rt)
        cl.enqueue_nd_range_kernel(queue, kernel, global_size, local_size, wait_for=[never])
    return requests


def load_builds(session: Session, workload: Workload, *, requests: Sequence[BuildRequest]) -> None:
    """Bring builds from the caches into this process. `workload` comes along for its imports."""
    for request in requests:
        session.checkpoint()
        request.build(session.rt)


def load_compiler(session: Session) -> None:
    """PoCL takes a second to load its library, at the first source that is not in its cache."""
    session.checkpoint()
    _compile_something_new(session.rt)


@functools.cache
def _compile_something_new(rt: Runtime) -> None:
    source = f"__kernel void unseen_{uuid.uuid4().hex}(__global float *x) {{ *x = sqrt(*x); }}"
    compile_source(rt.context, rt.device.cl, source, ())


def _compiles_at_launch(device: Device) -> bool:
    return device.vendor == "pocl" and device.kind == "cpu"


@functools.cache
def _blocked_queue(rt: Runtime) -> tuple[cl.CommandQueue, cl.UserEvent]:
    """A queue that nothing finishes, and an event that nothing sets."""
    return cl.CommandQueue(rt.context), cl.UserEvent(rt.context)


@contextlib.contextmanager
def _launches_withheld() -> Iterator[_Launches]:
    """Every launch in this process is only noted, whether it comes from oclnb or plain pyopencl."""
    launches: _Launches = {}
    count = itertools.count(1)

    def note(
        queue: cl.CommandQueue, kernel: cl.Kernel, whole: Any, group: Any, *_: Any, **__: Any
    ) -> cl.Event:
        if next(count) > _MOST_LAUNCHES:
            raise StoppedError("the workload goes on launching")
        key = kernel.program.int_ptr, kernel.function_name, tuple(whole), group and tuple(group)
        if key not in launches:
            launches[key] = _without_buffers(kernel)
        return cl.enqueue_marker(queue)

    name = "enqueue_nd_range_kernel"
    with _replaced(cl, name, note), _replaced(cl._cl, name, note):
        yield launches


def _without_buffers(kernel: cl.Kernel) -> cl.Kernel:
    """A copy with null pointers, since a launch that never ends would keep its buffers."""
    copy = kernel.clone()
    for index in range(copy.num_args):
        if str(copy.get_arg_info(index, cl.kernel_arg_info.TYPE_NAME)).endswith("*"):
            space = copy.get_arg_info(index, cl.kernel_arg_info.ADDRESS_QUALIFIER)
            if space != cl.kernel_arg_address_qualifier.LOCAL:
                copy._set_arg_null(index)  # type: ignore[attr-defined]
    return copy


@contextlib.contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)
