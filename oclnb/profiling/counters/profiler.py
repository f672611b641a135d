"""`oclnb.profile`."""

from __future__ import annotations

import functools
import threading

from oclnb.errors import require_type
from oclnb.nonbonded.workload import NonbondedWorkload
from oclnb.opencl import Runtime
from oclnb.profiling.clang import find_tool
from oclnb.profiling.counters.models import GpuModel, model_named
from oclnb.profiling.counters.recording import Recorder, recording_device
from oclnb.profiling.counters.result import Profile
from oclnb.profiling.counters.summary import summarise
from oclnb.workers.child import Session, Target
from oclnb.workers.isolation import named, plain_variant
from oclnb.workers.worker import Call
from oclnb.workloads import Workload, WorkloadLike, WrongResultError, as_workload
from oclnb.workloads.space import Variant
from oclnb.workloads.workload import Parcel

TIME_LIMIT_S = 20.0


def profile(
    rt: Runtime,
    workload: WorkloadLike,
    variant: Variant | None = None,
    *,
    model: str = "nvidia",
    time_limit: float = TIME_LIMIT_S,
    stop: threading.Event | None = None,
) -> Profile:
    """Count, line by line, what a kernel would ask of a GPU, and say what is wasteful.

    An instrumented build runs in a worker process, and its answer is checked. No GPU is needed.

    Args:
        rt: any device, the dry run included. The instrumented build runs on a CPU if it can.
        workload: a `KernelWorkload`, or a `Nonbonded`, of which the forces-only kernel is counted.
        variant: values for defines, and optionally for "local_size".
        model: whose GPUs to count for: "nvidia", "amd" or "intel".
        time_limit: seconds allowed for the launch. Building has its own allowance.
        stop: another thread can end the run by setting it.

    Raises:
        BuildError, WrongResultError, KernelCrashError, KernelTimeoutError: as `run_isolated` does.
        UnsupportedError: clang, llvm-spirv or a device that takes SPIR-V is missing.

    Example:
        profile = oclnb.profile(rt, workload, {"PADDING": 0})
        print(profile.findings[0], profile.totals["local_load_wavefronts"])
    """
    require_type(rt, Runtime, "a Runtime as the first argument")
    rules, variant, workload = model_named(model), plain_variant(variant), as_workload(workload)
    for tool in ("clang", "llvm-spirv"):
        find_tool(tool)
    target = Target(recording_device(rt.device).selector, diagnostics=False)
    parcel = Parcel.of(workload.with_answer())
    job = functools.partial(_count, variant=variant, model=rules)
    call = Call(job, [parcel], parcel.label(variant), target, time_limit, stop=stop)
    try:
        result: Profile = call.run()
    except WrongResultError as wrong:
        raise named(wrong, call) from None
    if isinstance(workload, NonbondedWorkload):
        result.notes.append(_NONBONDED_NOTES[workload.calculation.kernel == "cpu-clusters"])
    return result


_NONBONDED_NOTES = {
    False: "The kernel is counted in its portable form, without the PTX that it uses on NVIDIA.",
    True: 'This kernel is made for CPUs. What a GPU would run is kernel="gpu-clusters".',
}


def _count(session: Session, workload: Workload, *, variant: Variant, model: GpuModel) -> Profile:
    recorder = Recorder(session, workload, variant, model)
    return summarise(recorder, recorder.run(), model)
