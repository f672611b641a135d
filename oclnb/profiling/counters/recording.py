"""Runs a workload with an instrumented build in the place of its kernel."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyopencl as cl

from oclnb.errors import UnsupportedError
from oclnb.opencl import Buffer, Device, devices
from oclnb.opencl.errors import translated
from oclnb.opencl.programs import Kernel, Launch
from oclnb.opencl.programs.compilation.compiler import compile_spirv
from oclnb.opencl.trace.interrupts import new_kernel
from oclnb.profiling.counters.instrumenting.build import InstrumentedBuild, instrument
from oclnb.profiling.counters.models import GpuModel
from oclnb.profiling.counters.requests import Integers
from oclnb.profiling.counters.sampling import LogPlan
from oclnb.workers.child import Session
from oclnb.workers.jobs import start
from oclnb.workloads import Trial, Workload, WrongResultError
from oclnb.workloads.space import Variant

_MAX_RUNS = 5
_USUAL_GROUP = 256
_IL_VERSION = 0x105B


def recording_device(preferred: Device) -> Device:
    """Counts do not depend on the device that runs the kernel, so any that takes SPIR-V will do.

    A CPU comes first: there a mistake in the kernel can harm nothing but the worker.
    """
    if preferred.vendor == "pocl" and preferred.kind == "cpu" and _takes_spirv(preferred):
        return preferred
    able = [each for each in (preferred, *devices()) if _takes_spirv(each)]
    if not able:
        raise UnsupportedError(
            "The profiler runs its instrumented kernel on a device that takes SPIR-V, and none "
            "here does. Install PoCL with `conda install -c conda-forge pocl`, or Intel's driver "
            "for any x86-64 processor with `pip install 'oclnb[cpu]'`."
        )
    return min(able, key=lambda each: (each.kind != "cpu", each.vendor != "pocl"))


def _takes_spirv(device: Device) -> bool:
    with suppress(cl.Error):
        return not device.dry_run and "SPIR-V" in str(device.cl.get_info(_IL_VERSION))  # type: ignore[arg-type]
    return False


class RecordedLaunch(Launch):
    """A launch of an instrumented kernel. Its log holds the last time that it was enqueued."""

    local_size: tuple[int, ...]

    def __init__(
        self, kernel: Kernel, handle: cl.Kernel, *rest: Any, plan: LogPlan | None, model: GpuModel
    ) -> None:
        super().__init__(kernel, handle, *rest)
        self.size_was_chosen = rest[1] is None
        if self.size_was_chosen:
            self.local_size = _usual_local_size(self.global_size)
        items, context = math.prod(self.local_size), self._rt.context
        self.plan = plan or LogPlan.first(math.prod(self.global_size) // items, items)
        self.ran = False
        self._fresh_cursors = self.plan.cursors(model)
        table = np.array([len(self.plan.chosen), *self.plan.chosen], np.int64)
        flags = cl.mem_flags.READ_WRITE
        with translated("for the profiler's log"):
            self._table = cl.Buffer(context, flags | cl.mem_flags.COPY_HOST_PTR, hostbuf=table)
            self._cursors = cl.Buffer(context, flags, self._fresh_cursors.nbytes)
            self._log = cl.Buffer(context, flags, 16 * int(self.plan.room.sum()))
            for index, buffer in enumerate((self._table, self._cursors, self._log)):
                handle.set_arg(len(kernel.parameters) + index, buffer)

    def _enqueue(self, queue: cl.CommandQueue, events: list[cl.Event] | None) -> cl.Event:
        cl.enqueue_copy(queue, self._cursors, self._fresh_cursors)
        self.ran = True
        return super()._enqueue(queue, events)

    def needed(self) -> Integers:
        """The entries that each work-item has written, or would have with room enough."""
        cursors = np.empty_like(self._fresh_cursors)
        cl.enqueue_copy(self._rt.queue, cursors, self._cursors)
        if not np.array_equal(cursors[..., 1:], self._fresh_cursors[..., 1:]):
            raise WrongResultError("it wrote outside its buffers; check_memory finds the line")
        return cursors[..., 0] - self._fresh_cursors[..., 0]

    def log(self) -> Integers:
        """All entries, as rows of two numbers. Those that nobody wrote hold anything."""
        shape, reading = (int(self.plan.room.sum()), 2), cl.map_flags.READ
        dtype = np.dtype(np.int64)
        return cl.enqueue_map_buffer(self._rt.queue, self._log, reading, 0, shape, dtype)[0]

    def buffer_sizes(self) -> dict[str, int]:
        named = zip(self.kernel.parameters, self._args, strict=True)
        return {each.name: value.nbytes for each, value in named if isinstance(value, Buffer)}


class Recorder:
    """Records the first kernel of its own source that a workload binds. The rest run as usual."""

    kernel: Kernel
    build: InstrumentedBuild

    def __init__(
        self, session: Session, workload: Workload, variant: Variant, model: GpuModel
    ) -> None:
        self._session, self._workload, self._variant, self._model = (
            session,
            workload,
            variant,
            model,
        )
        self._program: cl.Program | None = None
        self._plans: list[LogPlan] = []
        self._launches: list[RecordedLaunch] = []

    def run(self) -> list[RecordedLaunch]:
        """Run the workload until its logs have fitted, and check its answer."""
        try:
            for _ in range(_MAX_RUNS):
                trial = self._run_once()
                needs = [(launch.plan, launch.needed()) for launch in self._launches]
                if all((needed <= plan.room).all() for plan, needed in needs):
                    self._session.stage("checking")
                    trial.verify()
                    return [launch for launch in self._launches if launch.ran]
                self._plans = [plan.refined(needed) for plan, needed in needs]
        except WrongResultError as wrong:
            self._session.distrust()
            start(self._session, self._workload, variant=self._variant).verify()
            raise WrongResultError(
                f"it is right as it stands, but not when instrumented: {wrong}. The usual cause is "
                "a data race or a read of memory that nothing wrote; check_memory finds those."
            ) from None
        raise UnsupportedError(
            f"{self.kernel.name} takes longer with each run, so no log can hold it"
        )

    def _run_once(self) -> Trial:
        rt, self._launches = self._session.rt, []
        rt.make_launch = self._make_launch
        try:
            trial = start(self._session, self._workload, variant=self._variant)
        finally:
            rt.make_launch = Launch
        if not any(launch.ran for launch in self._launches):
            title = self._workload.request.title
            raise UnsupportedError(
                f"the workload launches no kernel of {title} through Kernel.bind"
            )
        return trial

    def _make_launch(self, kernel: Kernel, handle: cl.Kernel, *rest: Any) -> Launch:
        plain = Launch(kernel, handle, *rest)  # It also says what is wrong with the sizes.
        if kernel.program.request.main_file != self._workload.request.main_file:
            return plain
        if self._launches and kernel is not self._launches[0].kernel:
            return plain
        self.kernel, index = kernel, len(self._launches)
        plan = self._plans[index] if index < len(self._plans) else None
        launch = RecordedLaunch(kernel, self._instrumented(), *rest, plan=plan, model=self._model)
        self._launches.append(launch)
        return launch

    def _instrumented(self) -> cl.Kernel:
        rt, request = self._session.rt, self.kernel.program.request
        if self._program is None:
            self._session.stage("building")  # A workload may bind its kernel only when it runs.
            features = [each.name for each in _features(rt.device)]
            request = request.replace(options=request.options.replace(optimise=True, debug=False))
            self.build = instrument(request, self.kernel.name, [*rt.device.extensions, *features])
            outcome = compile_spirv(rt.context, rt.device.cl, self.build.spirv)
            if outcome.failure:
                summary = f"{rt.device.name} cannot build {request.title} when it is instrumented"
                raise UnsupportedError(f"{summary}:\n{outcome.log or outcome.failure}")
            self._program = outcome.program
            self._session.stage("running")
        with translated(f"for {self.kernel.name}"):
            return new_kernel(self._program, self.build.symbol)


def _features(device: Device) -> Sequence[Any]:
    with suppress(cl.Error, AttributeError):
        return device.cl.opencl_c_features
    return ()


def _usual_local_size(global_size: tuple[int, ...]) -> tuple[int, ...]:
    """What a GPU's driver might choose: the largest group that divides the launch, x first."""
    sizes: list[int] = []
    for size in global_size:
        limit = _USUAL_GROUP // math.prod(sizes)
        divisors = [n for n in range(1, limit + 1) if size % n == 0]
        sizes.append(max(divisors, key=lambda n: (n % 32 == 0, n)))
    return tuple(sizes)
