"""Turns workloads into launches for the virtual GPU."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyopencl as cl

from oclnb.emulator import (
    Allowance,
    Dispatch,
    HaltedError,
    KernelFaultError,
    LocalSpace,
    OutOfTimeError,
    Texture,
    VirtualProgram,
)
from oclnb.emulator.program import KernelParameter
from oclnb.errors import InputError, UnsupportedError
from oclnb.opencl import BuildRequest, Runtime, devices
from oclnb.opencl.memory.buffers import Memory
from oclnb.opencl.programs import Kernel, Launch
from oclnb.opencl.programs.arguments import convert
from oclnb.opencl.programs.preprocessor.unit import assemble
from oclnb.opencl.programs.signatures import BUILTIN_TYPE, Parameter
from oclnb.profiling.clang import compiling
from oclnb.workers.child import Session, Target
from oclnb.workers.isolation import named
from oclnb.workers.jobs import start
from oclnb.workers.worker import Call
from oclnb.workloads import (
    KernelCrashError,
    KernelTimeoutError,
    KernelWorkload,
    Local,
    Output,
    SameAs,
    StoppedError,
    Verified,
    Workload,
    WrongResultError,
)
from oclnb.workloads.space import Variant
from oclnb.workloads.workload import Parcel, describe_build, varied

_UNEDITED_LIMIT_S = 60.0


@dataclass(frozen=True)
class VirtualLaunch:
    """A `dispatch`, with the `request` that its program was built from."""

    dispatch: Dispatch
    request: BuildRequest

    @property
    def sources(self) -> dict[str, str]:
        """The text of each file."""
        return dict(assemble(self.request).files)


def virtual_program(request: BuildRequest) -> VirtualProgram:
    with compiling(request, "the virtual GPU") as (text, flags):
        return VirtualProgram(text, flags)


@contextmanager
def as_on_a_device(request: BuildRequest) -> Iterator[None]:
    """Raises the errors that `run_isolated` does, for a launch that ends early."""
    kinds = {
        KernelFaultError: KernelCrashError,
        OutOfTimeError: KernelTimeoutError,
        HaltedError: StoppedError,
    }
    try:
        yield
    except (KernelFaultError, OutOfTimeError, HaltedError) as error:
        kind = next(ours for theirs, ours in kinds.items() if isinstance(error, theirs))
        raise kind(f"{describe_build(request)} did not finish. {error}") from error


class VirtualTrial:
    """One variant of a `KernelWorkload`, on arrays of its own. It needs no device.

    Attributes:
        launch: running it fills `outputs`.
        lanes: the width of a warp, with which the unedited kernel runs if it gives the answer.
        outputs: each `Output` and `InOut`, by its parameter's name.
        answers: what they should hold, if the workload says.
        unset: the positions of the arguments that hold nothing until the kernel writes them.
    """

    def __init__(self, workload: KernelWorkload, variant: Variant, lanes: int = 32) -> None:
        self.lanes, self._variant = lanes, variant
        request = varied(workload.request, variant)
        program = virtual_program(request)
        if workload.kernel is None and len(program.signatures) != 1:
            known = ", ".join(program.signatures) or "none"
            raise InputError(f"say which kernel of {request.title} to run; it has {known}")
        name = workload.kernel or next(iter(program.signatures))
        parameters = program.signature(name).parameters
        (whole, group), args, self.answers = workload.resolve(variant)
        if len(args) != len(parameters):
            signature = ", ".join(str(_as_a_driver_gives(each)) for each in parameters)
            raise InputError(
                f"{name}({signature}) takes {len(parameters)} arguments, not {len(args)}"
            )
        self._workload = workload
        self.outputs: dict[str, np.ndarray] = {}
        self._marks: dict[str, Output] = {}
        self._initial: list[np.ndarray] = []
        self.unset = [index for index, arg in enumerate(args) if type(arg) is Output]
        bound: list[Any] = []
        for parameter, arg in zip(parameters, args, strict=True):
            shared = isinstance(arg, SameAs)
            bound.append(bound[arg.index] if shared else self._place(name, parameter, arg))
        sizes = _listed(whole), None if group is None else _listed(group)
        self.launch = VirtualLaunch(Dispatch(program, name, *sizes, bound), request)

    def take_results(self, finished: Dispatch) -> None:
        """Fill the outputs from a copy of the launch that has run."""
        for own, theirs in zip(self.launch.dispatch.args, finished.args, strict=True):
            if isinstance(own, Texture):
                own.pixels[...] = theirs.pixels
            elif isinstance(own, np.ndarray):
                own[...] = theirs

    def verify(self) -> Verified:
        """Judge the outputs. Raises `WrongResultError` unless they are right."""
        if self.answers is None:
            engine = "virtual", self.lanes
            self.answers = self._workload.unedited_outputs(self._variant, engine, self._outputs_of)
        found = list(self.outputs.values())
        return self._workload.judge(self._marks, self._initial, found, self.answers)

    def _outputs_of(self, workload: KernelWorkload) -> list[np.ndarray]:
        trial = VirtualTrial(workload, {}, self.lanes)
        with as_on_a_device(workload.request):
            trial.launch.dispatch.run(self.lanes, allowance=Allowance(_UNEDITED_LIMIT_S, None))
        return list(trial.outputs.values())

    def _place(self, kernel: str, parameter: KernelParameter, arg: Any) -> Any:
        if isinstance(arg, Local):
            return LocalSpace(int(arg.nbytes))
        value = arg
        if isinstance(arg, Output):
            value = arg.initial(self.answers[len(self.outputs)] if self.answers else None)
            self._initial.append(value)
        if parameter.space in ("global", "constant", "value"):
            value = convert(kernel, _as_a_driver_gives(parameter), value)
        if isinstance(value, np.ndarray):
            value = np.array(value, order="C")
        if isinstance(arg, Output):
            self.outputs[parameter.name], self._marks[parameter.name] = value, arg
        is_image = parameter.space == "image" and isinstance(value, np.ndarray)
        return Texture.of(value) if is_image else value


def _listed(size: Any) -> Any:
    return size if np.ndim(size) else [size]


def _as_a_driver_gives(parameter: KernelParameter) -> Parameter:
    base = "int" if parameter.base.startswith("enum ") else parameter.base.removesuffix("*")
    builtin = base if BUILTIN_TYPE.fullmatch(base) else None
    const = "const" in parameter.qualifiers and parameter.space == "global"
    return Parameter(parameter.name, parameter.declared, parameter.space, builtin, const)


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
) -> Any:
    """Run `job(session, workload, variant=variant)` on a CPU device if there is one.

    A mistake in a kernel can there harm nothing but the worker, and our kernels are built without
    any maker's assembly.
    """
    parcel = Parcel.of(workload.with_answer())
    target = Target(_host_device(rt), diagnostics=False)
    work = functools.partial(job, variant=variant)
    call = Call(work, [parcel], parcel.label(variant), target, time_limit, stop=stop)
    try:
        return call.run()
    except WrongResultError as wrong:
        raise named(wrong, call) from None


def _host_device(rt: Runtime | None) -> str | None:
    if rt and rt.device.kind == "cpu" and not rt.dry_run:
        return rt.device.selector
    real = [each for each in devices() if not each.dry_run]
    return min(real, key=lambda d: (d.kind != "cpu", d.vendor != "pocl")).selector if real else None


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
