"""`oclnb.emulate`."""

from __future__ import annotations

import functools
import threading
from dataclasses import dataclass

import numpy as np

from oclnb import display
from oclnb.emulator import Allowance
from oclnb.profiling.counters.models import GpuModel, model_for
from oclnb.profiling.dispatching import diverted, in_a_worker
from oclnb.quantities import Quantified, Quantities, summary
from oclnb.workers.child import Session
from oclnb.workers.isolation import plain_variant
from oclnb.workers.jobs import start
from oclnb.workers.worker import check_time_limit
from oclnb.workloads import (
    KernelWorkload,
    Trial,
    Workload,
    WorkloadLike,
    WrongResultError,
    as_workload,
)
from oclnb.workloads.outputs import describe_gaps
from oclnb.workloads.space import Variant
from oclnb.workloads.virtual_trial import VirtualLaunch, VirtualTrial, as_on_a_device
from oclnb.workloads.workload import describe_build, varied


@dataclass(frozen=True, repr=False, eq=False)
class Emulation(Quantified):
    """What a kernel gave on the virtual GPU.

    Attributes:
        label: its file and defines.
        model: whose warps it ran with.
        outputs: an array for each `Output` and `InOut`, right or wrong. For a `Nonbonded`, the
            forces.
        printed: what the kernel wrote with printf.
        fault: why the outputs are not the workload's answer, or None.
        gaps: if it has no answer, how many values are NaN or were never written, or "".
    """

    label: str
    model: GpuModel
    outputs: list[np.ndarray]
    printed: str
    fault: str | None
    gaps: str = ""

    @property
    def ok(self) -> bool:
        """Whether the workload has nothing against the outputs."""
        return self.fault is None

    def check(self) -> None:
        """Raise `WrongResultError` unless `ok`."""
        if self.fault:
            raise WrongResultError(self._verdict)

    @property
    def _verdict(self) -> str:
        where = f"on the virtual GPU, with {self.model.warp}s of {self.model.lanes}"
        if self.fault:
            return f"{self.label} gave a wrong result {where}: {self.fault}"
        return f"{self.label} ran {where}{self.gaps and '; '}{self.gaps}."

    def _quantities(self) -> Quantities:
        summaries = [summary(f"output {n}", array) for n, array in enumerate(self.outputs, 1)]
        return {name: quantity for each in summaries for name, quantity in each.items()}

    def __str__(self) -> str:
        outputs = [f"Output {n}: {array}" for n, array in enumerate(self.outputs, 1)]
        return "\n".join([self._verdict, *outputs, self.printed]).rstrip()

    def __repr__(self) -> str:
        remark = self.gaps if self.ok else "wrong result"
        return f"<Emulation of {self.label}{remark and ': '}{remark}>"

    def _repr_html_(self) -> display.Html:
        printed = display.code_block(self.printed) if self.printed.strip() else ""
        return display.join(display.note(self._verdict, "good" if self.ok else "warning"), printed)


def emulate(
    workload: WorkloadLike,
    variant: Variant | None = None,
    *,
    model: str | None = None,
    time_limit: float = 60.0,
    stop: threading.Event | None = None,
) -> Emulation:
    """Run a kernel on the virtual GPU, whose warps keep in lock-step as a real one's do.

    Args:
        workload: a `KernelWorkload`, which needs no OpenCL device. Or a `Nonbonded`, all of whose
            kernels are emulated while a device holds the buffers.
        variant: values for defines, and optionally for "local_size".
        model: a key of `oclnb.profiling.MODELS`, which gives the width of a warp.
            By default "nvidia", or "amd" for a workload whose `lock_step` is 64.
        time_limit: seconds allowed for running.
        stop: another thread can end the run by setting it.

    Raises:
        BuildError: clang does not accept the source.
        UnsupportedError: the kernel needs something that cannot be emulated, or clang is missing.
        KernelCrashError, KernelTimeoutError: it strays outside its arrays, or does not end. The
            message names the line.

    Example:
        (y,) = oclnb.emulate(workload, model="amd").outputs
    """
    rules, variant, workload = (
        model_for(workload, model),
        plain_variant(variant),
        as_workload(workload),
    )
    check_time_limit(time_limit)
    if not isinstance(workload, KernelWorkload):
        job = functools.partial(_emulate_every_kernel, model=rules)
        emulation: Emulation = in_a_worker(job, None, workload, variant, time_limit, stop)
        return emulation
    trial = VirtualTrial(workload, variant, rules.lanes)
    request = trial.launch.request
    with as_on_a_device(request):
        printed = trial.launch.dispatch.run(rules.lanes, allowance=Allowance(time_limit, stop))
    outputs = list(trial.outputs.values())
    gaps = describe_gaps(outputs) if workload.unedited else ""
    return Emulation(describe_build(request), rules, outputs, printed, fault_of(trial), gaps)


def fault_of(trial: Trial | VirtualTrial) -> str | None:
    try:
        trial.verify()
    except WrongResultError as wrong:
        return str(wrong)
    return None


def _emulate_every_kernel(
    session: Session, workload: Workload, *, variant: Variant, model: GpuModel
) -> Emulation:
    printed: list[str] = []

    def run(launch: VirtualLaunch) -> bool:
        with as_on_a_device(launch.request):
            printed.append(launch.dispatch.run(model.lanes))
        return True

    with diverted(session.rt, run):
        trial = start(session, workload, variant=variant)
        fault = fault_of(trial)
    result = getattr(trial, "result", None)
    outputs = [] if result is None else [np.array(result.forces)]
    label = describe_build(varied(workload.request, variant))
    return Emulation(label, model, outputs, "".join(printed), fault)
