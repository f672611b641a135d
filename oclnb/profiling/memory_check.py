"""`oclnb.check_memory`."""

from __future__ import annotations

import functools
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from oclnb import display
from oclnb.emulator import Allowance
from oclnb.emulator.checks import KernelFault, MemoryChecker
from oclnb.errors import CheckError, Error, UnsupportedError
from oclnb.opencl.programs import Message
from oclnb.profiling.counters.models import model_for
from oclnb.profiling.dispatching import diverted, in_a_worker
from oclnb.workers.child import Session
from oclnb.workers.isolation import plain_variant
from oclnb.workers.jobs import start
from oclnb.workers.worker import BUILD_LIMIT_S, check_time_limit
from oclnb.workloads import KernelTimeoutError, KernelWorkload, StoppedError, Workload
from oclnb.workloads.space import Variant
from oclnb.workloads.virtual_trial import VirtualLaunch, VirtualTrial, as_on_a_device
from oclnb.workloads.workload import WorkloadLike, as_workload, describe_build, varied

MAX_INPUT_BYTES = 16_000_000
_ADVICE = "Checking is far slower than a device: give the workload small=."


@dataclass(frozen=True, repr=False)
class MemoryReport:
    """Stray accesses, reads of unwritten memory, data races and divergent barriers.

    Attributes:
        label: the kernel's title and defines.
        faults: each once for its lines, with its kind and its work-items.
    """

    label: str
    faults: tuple[KernelFault, ...]

    @property
    def messages(self) -> tuple[Message, ...]:
        """The faults as a compiler would give them. One that has two lines stands at both."""
        return tuple(
            Message("error", _words(fault), *place)
            for fault in self.faults
            for place in dict.fromkeys(culprit.place for culprit in fault.culprits)
        )

    @property
    def ok(self) -> bool:
        """Whether no fault was found."""
        return not self.faults

    def check(self) -> None:
        """Raise `CheckError` if anything was found."""
        if self.faults:
            raise CheckError(str(self))

    def __str__(self) -> str:
        if self.ok:
            return (
                f"{self.label} has no invalid access, uninitialised read, data race or divergent "
                "barrier on this input."
            )
        errors = [Message("error", _words(each), *each.culprits[0].place) for each in self.faults]
        return "\n".join([f"{self.label} misuses memory:", *map(str, errors)])

    def __repr__(self) -> str:
        return f"<MemoryReport of {self.label}: {'clean' if self.ok else 'faults found'}>"

    def _repr_html_(self) -> display.Html:
        if self.ok:
            return display.note(self, "good")
        rows = [(str(fault.culprits[0].place), _words(fault)) for fault in self.faults]
        return display.html_table(["Line", "Fault"], rows, caption=f"Memory check of {self.label}")


def _words(fault: KernelFault) -> str:
    return f"{fault.text} This happens {fault.count:,} times." if fault.count > 1 else fault.text


def check_memory(
    workload: WorkloadLike,
    variant: Variant | None = None,
    *,
    model: str | None = None,
    time_limit: float = 60.0,
    stop: threading.Event | None = None,
) -> MemoryReport:
    """Launch `workload.small()` once on the virtual GPU, and watch every access.

    Args:
        workload: a `KernelWorkload`, or a `Nonbonded`, whose pair list is checked too.
        variant: values for defines, and optionally for "local_size".
        model: a key of `oclnb.profiling.MODELS`, which gives the width of a warp.
            By default "nvidia", or "amd" for a workload whose `lock_step` is 64.
        time_limit: seconds allowed for the launch.
        stop: another thread can end the check by setting it.

    Raises:
        UnsupportedError: the kernel cannot be emulated, or its input is too large.

    Example:
        oclnb.check_memory(workload).check()
    """
    small, variant = as_workload(workload).small(), plain_variant(variant)
    width = model_for(as_workload(workload), model).lanes
    check_time_limit(time_limit)
    faults: list[KernelFault] = []
    if isinstance(small, KernelWorkload):
        trial = VirtualTrial(small, variant, width)
        with _unless_explained_by(faults):
            _check(trial.launch, trial.unset, width, Allowance(time_limit, stop), faults)
    else:
        job = functools.partial(_check_every_kernel, width=width, time_limit=time_limit)
        faults = in_a_worker(job, None, small, variant, time_limit + BUILD_LIMIT_S, stop)
    return MemoryReport(describe_build(varied(small.request, variant)), tuple(faults))


def _check(
    launch: VirtualLaunch,
    unset: Collection[int],
    width: int,
    allowance: Allowance,
    faults: list[KernelFault],
) -> None:
    """Adds to `faults` those on lines that it lacks, even if the launch ends early."""
    arrays = {id(arg): getattr(arg, "nbytes", 0) for arg in launch.dispatch.args}
    if sum(arrays.values()) > MAX_INPUT_BYTES:
        limit = display.format_bytes(MAX_INPUT_BYTES)
        raise UnsupportedError(f"The input is over {limit}. {_ADVICE}")
    checker, known = MemoryChecker(launch.dispatch, unset), set(map(_lines, faults))
    try:
        with as_on_a_device(launch.request):
            launch.dispatch.run(width, optimise=False, observer=checker, allowance=allowance)
    except KernelTimeoutError as error:
        raise KernelTimeoutError(f"{error} {_ADVICE}") from error
    finally:
        faults += [fault for fault in checker.faults if _lines(fault) not in known]


def _lines(fault: KernelFault) -> object:
    return fault.kind, fault.array, frozenset((each.place, each.verb) for each in fault.culprits)


@contextmanager
def _unless_explained_by(faults: list[KernelFault]) -> Iterator[None]:
    """After a fault anything may go wrong, and then the fault is what should be told."""
    try:
        yield
    except Error as error:
        if not faults or isinstance(error, StoppedError):
            raise


def _check_every_kernel(
    session: Session, workload: Workload, *, variant: Variant, width: int, time_limit: float
) -> list[KernelFault]:
    faults: list[KernelFault] = []

    def check(launch: VirtualLaunch) -> bool:
        _check(launch, (), width, Allowance(time_limit), faults)
        return True

    with _unless_explained_by(faults), diverted(session.rt, check):
        start(session, workload, variant=variant)
    return faults
