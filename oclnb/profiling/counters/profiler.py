"""`oclnb.profile`."""

from __future__ import annotations

import functools
import threading
from collections.abc import Sequence

from oclnb.emulator import Allowance
from oclnb.errors import Error, require_type
from oclnb.nonbonded.workload import NonbondedWorkload
from oclnb.opencl import Runtime
from oclnb.opencl.hardware.devices import real_devices
from oclnb.profiling.counters.models import GpuModel, model_for
from oclnb.profiling.counters.result import Profile
from oclnb.profiling.counters.sampling import Census, take_census
from oclnb.profiling.counters.sites import sites_of
from oclnb.profiling.counters.summary import summarise
from oclnb.profiling.dispatching import in_a_worker, record_launches
from oclnb.workers.isolation import plain_variant
from oclnb.workers.jobs import verify
from oclnb.workers.worker import check_time_limit
from oclnb.workloads import (
    KernelTimeoutError,
    KernelWorkload,
    StoppedError,
    WorkloadLike,
    WrongResultError,
    as_workload,
)
from oclnb.workloads.space import Variant
from oclnb.workloads.virtual_trial import VirtualLaunch, VirtualTrial, as_on_a_device
from oclnb.workloads.workload import name_build

TIME_LIMIT_S = 20.0
_ROUNDING = 1e-5  # Integers are held to be exact, but those of fixed point come from floats.
_PORTABLE = (
    "The kernel is counted in its portable form, under every model. On a real NVIDIA GPU it adds "
    "up the forces with that maker's own instructions, so findings on atomics do not hold there."
)
_FOR_CPUS = (
    "This kernel is made for CPUs, and has so few work-items that it is counted on only {} atoms. "
    'What a GPU would run is kernel="gpu-clusters".'
)


def profile(
    rt: Runtime | None,
    workload: WorkloadLike,
    variant: Variant | None = None,
    *,
    model: str | None = None,
    time_limit: float = TIME_LIMIT_S,
    stop: threading.Event | None = None,
) -> Profile:
    """Count, line by line, what a kernel would ask of a GPU, and say what is wasteful.

    The kernel runs on the virtual GPU, and its answer is checked.

    Args:
        rt: any device, the dry run included, or None. A device is used only to prepare a
            `Nonbonded`, and to check an answer that the virtual GPU leaves in doubt.
        workload: a `KernelWorkload`, or a `Nonbonded`, of which the forces-only kernel is counted.
        variant: values for defines, and optionally for "local_size".
        model: whose GPUs to count for: "nvidia", "amd", "intel" or "rdna".
            By default "nvidia", or "amd" for a workload whose `lock_step` is 64.
        time_limit: seconds allowed for running. Building has its own allowance.
        stop: another thread can end the run by setting it.

    Raises:
        BuildError, WrongResultError, KernelCrashError, KernelTimeoutError: as `run_isolated` does.
        UnsupportedError: clang is missing, or the kernel needs something that cannot be emulated.

    Example:
        profile = oclnb.profile(rt, workload, {"PADDING": 0})
        print(profile.findings[0], profile.totals["local_load_wavefronts"])
    """
    if rt is not None:
        require_type(rt, Runtime, "a Runtime as the first argument")
    rules, variant, workload = (
        model_for(workload, model),
        plain_variant(variant),
        as_workload(workload),
    )
    check_time_limit(time_limit)
    if not isinstance(workload, KernelWorkload):
        notes = []
        if isinstance(workload, NonbondedWorkload):
            notes = [_PORTABLE]
            if workload.calculation.kernel == "cpu-clusters":
                workload = workload.small()
                notes = [_FOR_CPUS.format(workload.system.n_atoms)]
        launches = in_a_worker(record_launches, rt, workload, variant, time_limit, stop)
        result, _ = profile_launches(launches, rules, time_limit, stop)
        result.notes.extend(notes)
        return result
    trial = VirtualTrial(workload, variant, rules.lanes)
    result, census = profile_launches([trial.launch], rules, time_limit, stop)
    is_right_on_a_cpu = functools.partial(_is_right, rt, workload, variant, time_limit, stop)
    if census.finished:
        trial.take_results(census.finished[0])
    elif is_right_on_a_cpu():
        return result
    else:  # A kernel that relies on lock-step is wrong on a CPU, so it must all be emulated.
        with as_on_a_device(trial.launch.request):
            trial.launch.dispatch.run(rules.lanes, allowance=Allowance(time_limit, stop))
    try:
        trial.verify()
    except WrongResultError as wrong:
        if wrong.error is not None and wrong.error < _ROUNDING:
            result.notes.append(f"The result differs from the answer, as by rounding: {wrong}.")
        elif census.finished and is_right_on_a_cpu():
            result.notes.append(
                f"The result is right on a CPU, but not on the virtual GPU: {wrong}. If rounding "
                "cannot explain that, the counts may be off too; check_memory finds races."
            )
        else:
            label = name_build(trial.launch.request)
            message = f"{label} gave a wrong result: {wrong}"
            if workload.lock_step not in (None, rules.lanes):
                message += f". Try a model with the {workload.lock_step} lanes that it may rely on"
            raise WrongResultError(message, wrong.error) from None
    return result


def _is_right(
    rt: Runtime | None,
    workload: KernelWorkload,
    variant: Variant,
    time_limit: float,
    stop: threading.Event | None,
) -> bool:
    """On a device. It is not if there is none, or if that cannot build or launch the kernel."""
    if not real_devices():
        return False
    try:
        in_a_worker(verify, rt, workload, variant, time_limit, stop)
    except (KernelTimeoutError, StoppedError):
        raise
    except Error:
        return False
    return True


def profile_launches(
    launches: Sequence[VirtualLaunch],
    model: GpuModel,
    time_limit: float,
    stop: threading.Event | None,
) -> tuple[Profile, Census]:
    """Count some launches of one kernel. Their own arrays stay as they are."""
    first = launches[0]
    sites = sites_of(first.dispatch.program.kernel(first.dispatch.kernel))
    allowance = Allowance(time_limit, stop)
    with as_on_a_device(first.request):
        census = take_census([each.dispatch for each in launches], sites, model, allowance)
        return summarise(first, census, allowance), census
