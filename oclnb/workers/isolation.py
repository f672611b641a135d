"""Runs a kernel where it cannot harm this process."""

from __future__ import annotations

import functools
import math
import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from oclnb import display
from oclnb.emulator import Allowance
from oclnb.emulator.clang import MissingToolError
from oclnb.errors import Error, InputError, UnsupportedError
from oclnb.hints import Hint
from oclnb.opencl import OpenCLError, Runtime
from oclnb.opencl.hardware.limits import UnevenGroupsError
from oclnb.opencl.programs import BuildError, DriverBuildError, MissingExtensionError
from oclnb.opencl.timing import Timing, check_samples
from oclnb.quantities import Quantified, Quantities, summary
from oclnb.workers import jobs
from oclnb.workers.child import Target
from oclnb.workers.measurement import Measurement, Status
from oclnb.workers.worker import REFUSED_LAUNCH, TIME_LIMIT_S, Call, Listener
from oclnb.workloads.errors import KernelCrashError, KernelTimeoutError, WrongResultError
from oclnb.workloads.kernel_workload import KernelWorkload
from oclnb.workloads.space import DEVICE, Variant, plain_value
from oclnb.workloads.virtual_trial import VirtualTrial, as_on_a_device
from oclnb.workloads.workload import (
    PickledWorkload,
    WorkloadLike,
    as_workload,
    name_build,
)

_STATUSES: dict[type[Error], Status] = {
    WrongResultError: "wrong",
    MissingExtensionError: "skipped",
    BuildError: "build failed",
    UnsupportedError: "skipped",
    KernelCrashError: "crashed",
    KernelTimeoutError: "timed out",
}

_EMULATED = (
    "The device does not give this kernel's answer, so it ran on the virtual GPU, with {} lanes in "
    "lock-step. That has no times: profile it, and compare the profiles."
)
_LEAST_EMULATION_S = 60.0
_FAILURES_OF_A_DEVICE = (
    WrongResultError,
    BuildError,
    KernelCrashError,
    KernelTimeoutError,
    UnevenGroupsError,
)


@dataclass(frozen=True, repr=False, eq=False)
class IsolatedRun(Quantified):
    """A verified run.

    Attributes:
        output: an array, a tuple of them, or a nonbonded result.
        error: the output's relative error, where the workload can tell.
        timing: the samples, in ms. None if it ran on the virtual GPU.
        printed: what the kernel wrote with printf.
        measurement: the same run as a sweep would record it.
        lock_step: the lanes of a warp, if it ran on the virtual GPU.
    """

    output: Any
    error: float | None
    timing: Timing | None
    printed: str
    measurement: Measurement
    lock_step: int | None = None

    def _quantities(self) -> Quantities:
        if isinstance(self.output, Quantified):
            return self.output._quantities()
        outputs = self.output if isinstance(self.output, tuple) else (self.output,)
        summaries = [summary(f"output {n}", array) for n, array in enumerate(outputs, 1)]
        return {name: quantity for each in summaries for name, quantity in each.items()}

    def __repr__(self) -> str:
        return f"<IsolatedRun {self.measurement.label}: {self.measurement.verdict}>"

    def _repr_html_(self) -> display.Html:
        printed = display.code_block(self.printed) if self.printed.strip() else ""
        why = display.note(_EMULATED.format(self.lock_step)) if self.lock_step else ""
        return display.join(self.measurement._repr_html_(), why, printed)


def run_isolated(
    rt: Runtime,
    workload: WorkloadLike,
    variant: Variant | None = None,
    *,
    samples: int = 7,
    time_limit: float = TIME_LIMIT_S,
    stop: threading.Event | None = None,
) -> IsolatedRun:
    """Build, verify and time a workload in a worker process.

    A `KernelWorkload` with `lock_step` that fails on the device runs on the virtual GPU, untimed.

    Args:
        rt: the device. It gets the hints and transfers as they happen.
        workload: a `KernelWorkload` or a `Nonbonded`.
        variant: values for defines, and optionally for "local_size".
        samples: timed launches, after the warm-up.
        time_limit: seconds allowed for one launch. Building has its own allowance.
        stop: another thread can end the run by setting it.

    Raises:
        BuildError, WrongResultError, KernelCrashError, KernelTimeoutError: each names the kernel
            and its defines, and the next run works as usual.

    Example:
        oclnb.run_isolated(rt, workload, {"TILE": 16}).timing.median()
    """
    check_samples(samples)
    rt.require_results("results or times")
    variant, workload = plain_variant(variant), as_workload(workload).with_answer()
    pickled = PickledWorkload.of(workload)
    job = functools.partial(jobs.measure, variant=variant, samples=samples, keep_output=True)
    call = Call(job, [pickled], pickled.label(variant), Target.of(rt), time_limit, relay(rt), stop)
    try:
        output, error, timing = call.run()
    except _FAILURES_OF_A_DEVICE as failed:
        if isinstance(workload, KernelWorkload) and workload.lock_step:
            allowance = Allowance(max(time_limit, _LEAST_EMULATION_S), stop)
            with suppress(MissingToolError):  # The device's word is then all that there is.
                return _run_emulated(workload, variant, workload.lock_step, allowance)
        if isinstance(failed, WrongResultError):
            raise named(failed, call) from None
        raise
    caveat = jobs.caveat_for(workload, output, error)
    measurement = Measurement(variant, "ok", caveat, call.device, call.driver, error, timing)
    return IsolatedRun(output, error, timing, call.printed, measurement)


def _run_emulated(
    workload: KernelWorkload, variant: Variant, lanes: int, allowance: Allowance
) -> IsolatedRun:
    trial = VirtualTrial(workload, variant, lanes)
    with as_on_a_device(trial.launch.request):
        printed = trial.launch.dispatch.run(lanes, allowance=allowance)
    try:
        output, error = trial.verify()
    except WrongResultError as wrong:
        label = name_build(trial.launch.request)
        message = f"{label} gave a wrong result, on the virtual GPU too: {wrong}\n{printed}"
        raise WrongResultError(message.strip(), wrong.error, wrong.first) from None
    caveat = jobs.caveat_for(workload, output, error)
    measurement = Measurement(variant, "ok", caveat, "The virtual GPU", error=error)
    return IsolatedRun(output, error, None, printed, measurement, lanes)


def collect_hints(
    rt: Runtime,
    workload: WorkloadLike,
    variant: Variant | None = None,
    *,
    time_limit: float = TIME_LIMIT_S,
    stop: threading.Event | None = None,
) -> list[Hint]:
    """The hints from building a workload and launching it once in a worker process.

    Args:
        rt: the device, which may be the dry run.
        workload: a `KernelWorkload` or a `Nonbonded`.
        variant: values for defines, and optionally for "local_size".
        time_limit: seconds allowed for the launch.
        stop: another thread can end the run by setting it.
    """
    variant, pickled = plain_variant(variant), PickledWorkload.of(as_workload(workload))
    hints: list[Hint] = []
    job = functools.partial(jobs.launch_once, variant=variant)
    listener = relay(rt, hints)
    Call(job, [pickled], pickled.label(variant), Target.of(rt), time_limit, listener, stop).run()
    return hints


def plain_variant(variant: Variant | None) -> Variant:
    if variant and DEVICE in variant:
        raise InputError("a single run uses the device of its Runtime; leave 'device' out")
    return {name: plain_value(name, value) for name, value in (variant or {}).items()}


def relay(rt: Runtime, seen: list[Hint] | None = None) -> Listener:
    """Passes a worker's operations and hints on to `rt`, and its hints also to `seen`."""

    def listen(records: list[Any], hints: list[Hint]) -> None:
        for hint in hints:
            rt.hints.add(hint)
        rt.trace.adopt(records)
        if seen is not None:
            seen.extend([*hints, *(hint for record in records for hint in record.hints)])

    return listen


def named(wrong: WrongResultError, call: Call) -> WrongResultError:
    """The error with the kernel's name, its defines, and anything that it printed."""
    message = f"{call.label} gave a wrong result: {wrong}\n{call.printed}".strip()
    return WrongResultError(message, wrong.error)


def failure(variant: Variant, call: Call, error: Error) -> Measurement:
    """The record of a variant that raised `error`."""
    statuses = [status for kind, status in _STATUSES.items() if isinstance(error, kind)]
    status: Status = statuses[0] if statuses else "failed"
    if isinstance(error, OpenCLError) and error.code in REFUSED_LAUNCH:
        status = "skipped"
    size = error.error if isinstance(error, WrongResultError) else None
    limit = call.time_limit if status == "timed out" and math.isfinite(call.time_limit) else None
    outside = status == "failed" or _has_outside_cause(error)
    return Measurement(
        variant, status, str(error), call.device, call.driver, size, None, limit, outside
    )


def _has_outside_cause(error: Error) -> bool:
    if isinstance(error, BuildError):
        return isinstance(error, DriverBuildError) or error.file is None
    return isinstance(error, KernelCrashError) and error.outside_cause
