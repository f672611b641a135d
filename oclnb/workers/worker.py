"""Runs jobs in spawned, reused worker processes, under a time limit."""

from __future__ import annotations

import atexit
import contextlib
import os
import pickle
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import cloudpickle

from oclnb.errors import Error, InputError, set_for_block
from oclnb.hints import Hint
from oclnb.opencl import OpenCLError
from oclnb.opencl.errors import driver_fault
from oclnb.opencl.programs import DriverBuildError
from oclnb.opencl.programs.disks import full_disk
from oclnb.workers.child import Order, Stage, Target
from oclnb.workers.gate import GATE
from oclnb.workers.process import Message, Process
from oclnb.workloads.errors import KernelCrashError, KernelTimeoutError, StoppedError
from oclnb.workloads.workload import PickledWorkload

TIME_LIMIT_S = 10.0
BUILD_LIMIT_S = 300.0
REFUSED_LAUNCH = (-54, -55)  # The work-group does not fit. That does the context no harm.

_OUT_OF_MEMORY = (-4, -6)  # On the device, and on the host.
_POLL_S = 0.05
_SUPERSEDED_STEP_S = 3.0  # A new process would take about as long to get its compiler ready.

Listener = Callable[[list[Any], list[Hint]], None]
"""Takes a worker's operation records, and the hints that belong to no operation."""

_stage_watcher: ContextVar[Callable[[Stage], object]] = ContextVar("stage watcher")


def watching_stages(
    watcher: Callable[[Stage], object],
) -> contextlib.AbstractContextManager[object]:
    """Tell `watcher` of each stage of the jobs that this thread runs meanwhile."""
    return set_for_block(_stage_watcher, watcher)


@dataclass
class Call:
    """One job for a worker. The fields after `superseded` are filled in while it runs.

    `stop` ends the job together with its process. `superseded` lets it reach its next checkpoint,
    unless that takes long or keeps another job from timing.
    """

    job: Callable[..., Any]
    workloads: Sequence[PickledWorkload]
    label: str
    target: Target
    time_limit: float = TIME_LIMIT_S
    listener: Listener | None = None
    stop: threading.Event | None = None
    on_preview: Callable[[Any], object] | None = None
    superseded: threading.Event | None = None
    gives_way: bool = field(default=False, init=False)
    device: str = field(default="", init=False)
    driver: str = field(default="", init=False)
    printed: str = field(default="", init=False)

    def __post_init__(self) -> None:
        check_time_limit(self.time_limit)

    def run(self) -> Any:
        """Run the job in an idle worker, or a new one."""
        with _POOL.lease() as worker:
            return worker.run(self)

    def run_ahead(self) -> None:
        """Run the job only to ready a worker, unless one is at work.

        It gives way to the next job at a checkpoint, and that job gets its worker.
        """
        with _POOL.readying:
            if not (_POOL.wanted or (self.stop and self.stop.is_set())):
                self.gives_way = True
                with _POOL.taken() as worker:
                    worker.run(self)

    @property
    def is_superseded(self) -> bool:
        return self.superseded is not None and self.superseded.is_set()


def check_time_limit(seconds: float) -> None:
    if not (isinstance(seconds, int | float) and seconds > 0):
        fault = f"time_limit must be a positive number of seconds, not {seconds!r}"
        raise InputError(fault).about("time_limit")


class Worker:
    """Starts its process when needed, and replaces it after anything that may have harmed it.

    Args:
        variables: further environment variables, which its drivers read as they load.
    """

    def __init__(self, variables: Mapping[str, str] | None = None) -> None:
        self._variables = variables or {}
        self._process: Process | None = None
        self._holding: list[str] = []
        _POOL.everyone.add(self)

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def run(self, call: Call) -> Any:
        try:
            return self._attempt(call)
        except KernelCrashError as crash:
            if not crash.outside_cause:
                raise
        return self._attempt(call)  # An earlier job may have damaged the process.

    def close(self) -> None:
        process, self._process, self._holding = self._process, None, []
        if process is not None:
            process.kill()

    def disown(self) -> None:
        if self._process is not None:
            self._process.disown()

    def _attempt(self, call: Call) -> Any:
        if self._process is not None and not self._process.usable:
            self.close()
        watch = _Watch(call)
        try:
            with watch:
                process = self._process = self._process or Process(self._variables)
                process.send(self._order(call))
                kind, *content = self._follow(process, watch)
                call.printed = process.take_output()
            if kind == "exit":
                raise _crash(call, watch.stage, process.cause_of_death())
            outcome = pickle.loads(content[0])
            if isinstance(outcome, OpenCLError) and outcome.code not in REFUSED_LAUNCH:
                if watch.stage == "building":
                    raise outcome
                crash = KernelCrashError(f"{call.label} failed on the device: {outcome}")
                crash.outside_cause = outcome.code in _OUT_OF_MEMORY
                raise crash
        except BaseException:
            self.close()
            raise
        if watch.retire:
            self.close()
        if kind == "error":
            raise outcome
        return outcome

    def _order(self, call: Call) -> Order:
        workloads = [
            (p.token, None if p.token in self._holding else p.data) for p in call.workloads
        ]
        self._holding = []
        folder = None
        with contextlib.suppress(OSError):
            folder = os.getcwd()
        return Order(cloudpickle.dumps(call.job), workloads, call.target, folder, dict(os.environ))

    def _follow(self, process: Process, watch: _Watch) -> Message:
        """Serve the worker's reports until its job ends."""
        call = watch.call
        while True:
            match message := process.receive(_POLL_S):
                case ("done" | "error" | "exit", *_):
                    return message
                case ("stage", stage, launches):
                    watch.enter(stage, launches)
                    if stage == "timing":
                        process.send("go")
                case ("checkpoint",):
                    watch.enter("building", 1)
                    ends = call.is_superseded or (call.gives_way and _POOL.wanted)
                    process.send("end" if ends else "go")
                case ("preview", data) if call.on_preview:
                    call.on_preview(pickle.loads(data))
                case ("compiling",):
                    watch.allow_compiling()
                case ("trace", records, hints) if call.listener:
                    call.listener(records, hints)
                case ("device", name, driver):
                    call.device, call.driver = name, driver
                case ("holding", tokens):
                    self._holding = tokens
                case ("retire",):
                    watch.retire = True
            watch.check()


class _Watch(contextlib.ExitStack):
    """The stage that a job is in, with its deadline and its place at the gate."""

    def __init__(self, call: Call) -> None:
        super().__init__()
        self.call = call
        self.stage: Stage = "building"
        self.retire = False
        self._limit = self._deadline = self._began = 0.0

    def __enter__(self) -> _Watch:
        self.enter_context(GATE.shared())
        self.enter("building", 1)
        return self

    def enter(self, stage: Stage, launches: int) -> None:
        if watcher := _stage_watcher.get(None):
            watcher(stage)
        if "timing" in (stage, self.stage):
            self.close()
            self.enter_context(GATE.alone() if stage == "timing" else GATE.shared())
        self.stage = stage
        self._limit = self.call.time_limit * launches
        if stage in ("building", "checking"):
            self._limit = max(self._limit, BUILD_LIMIT_S)
        self._began = time.monotonic()
        self._deadline = self._began + self._limit

    def allow_compiling(self) -> None:
        now = time.monotonic()
        if now < self._began + BUILD_LIMIT_S:
            self._deadline = max(self._deadline, now + self._limit)

    def check(self) -> None:
        call = self.call
        if call.stop is not None and call.stop.is_set():
            raise StoppedError(f"{call.label} was stopped")
        is_long = time.monotonic() > self._began + _SUPERSEDED_STEP_S
        if call.is_superseded and (is_long or GATE.is_awaited):
            raise StoppedError(f"{call.label} was superseded")
        if time.monotonic() > self._deadline:
            suspects = ". Look for an endless loop, or a barrier that some work-items never reach"
            raise KernelTimeoutError(
                f"{call.label} was still {self.stage} after {self._limit:g} s, and was stopped"
                f"{suspects if self.stage == 'running' else ''}. "
                "Raise time_limit if it only needs longer."
            ).about("time_limit")


def _crash(call: Call, stage: Stage, cause: str) -> Error:
    """The error for a worker that died. `cause` is its signal or exit status."""
    summary = f"{call.label} crashed its worker process while {stage} ({cause})."
    # PoCL ends the process if it cannot write a file, in a build or at a kernel's first launch.
    if cause not in ("SIGSEGV", "SIGKILL") and (remedy := full_disk()):
        return DriverBuildError(f"{summary} {remedy}", call.device)
    fault = driver_fault(call.printed)
    if cause == "SIGKILL":
        advice = "It was killed from outside, perhaps for lack of memory."
    elif stage == "building":
        advice = "The kernel had not been launched, so suspect the driver; run `oclnb doctor`."
    else:
        advice = "The usual cause is a read or write outside a buffer; check_memory finds the line."
    last_words = "\n".join(call.printed.strip().splitlines()[-8:])
    crash = KernelCrashError(f"{summary} {fault or advice}\n{last_words}".strip()).about(
        "check_memory"
    )
    crash.outside_cause = cause == "SIGKILL" or stage == "building" or fault is not None
    return crash


class _Pool:
    """The idle workers. The one used last is used next, as its caches are the warmest."""

    def __init__(self) -> None:
        self.idle: list[Worker] = []
        self.everyone: weakref.WeakSet[Worker] = weakref.WeakSet()
        self.readying = threading.RLock()
        self.wanted: list[object] = []  # An entry for each job that has a worker, or waits for one.

    @contextlib.contextmanager
    def lease(self) -> Iterator[Worker]:
        self.wanted.append(claim := object())
        try:
            with self.readying:  # The worker that is being readied is the one to have.
                pass
            with self.taken() as worker:
                yield worker
        finally:
            self.wanted.remove(claim)

    @contextlib.contextmanager
    def taken(self) -> Iterator[Worker]:
        try:
            worker = self.idle.pop()
        except IndexError:
            worker = Worker()
        try:
            yield worker
        finally:
            if worker.pid is not None:
                self.idle.append(worker)

    def forget(self) -> None:
        """A forked copy of this process must neither use the workers nor keep them alive."""
        for worker in list(self.everyone):
            worker.disown()
        self.idle, self.wanted, self.readying = [], [], threading.RLock()


_POOL = _Pool()


def has_idle_worker() -> bool:
    return bool(_POOL.idle)


def close_workers(*, keep: int = 0) -> None:
    """End the idle worker processes, and so free their memory. New ones start when needed.

    Args:
        keep: how many idle workers stay. They are the ones that were used last.
    """
    with contextlib.suppress(IndexError):
        while len(_POOL.idle) > keep:
            _POOL.idle.pop(0).close()


atexit.register(close_workers)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_POOL.forget)
