"""Hands a sweep's variants to this machine's workers, or to the user's executor."""

from __future__ import annotations

import dataclasses
import functools
import os
import queue
import threading
import uuid
from collections.abc import Callable
from concurrent import futures
from dataclasses import dataclass, field
from typing import Any

from oclnb.errors import Error, InputError
from oclnb.hints import Hint
from oclnb.opencl import DeviceError, DryRunError, Runtime
from oclnb.opencl.programs import DriverBuildError
from oclnb.workers import jobs
from oclnb.workers.child import Target
from oclnb.workers.isolation import failure, relay
from oclnb.workers.measurement import Measurement
from oclnb.workers.worker import Call, Listener, close_workers
from oclnb.workloads.errors import StoppedError, WorkerError
from oclnb.workloads.space import DEVICE, Variant
from oclnb.workloads.workload import PickledWorkload

MAX_LOCAL_WORKERS = 4
MAX_SUBMITTED = 64

TraceReport = tuple[list[Any], list[Hint]]
_Settled = tuple[futures.Future[Any], Measurement | BaseException]


@dataclass(frozen=True)
class Task:
    """All that it takes to measure a variant, anywhere."""

    pickled: PickledWorkload
    target: Target
    samples: int
    time_limit: float
    # Dask would otherwise answer a repeated sweep with the results of the first.
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def measure(
        self, variant: Variant, listener: Listener | None, stop: threading.Event | None = None
    ) -> Measurement:
        """A failure of the variant is recorded. One that would befall every variant is raised."""
        target = dataclasses.replace(self.target, device=variant.get(DEVICE, self.target.device))
        job = functools.partial(
            jobs.measure, variant=variant, samples=self.samples, keep_output=False
        )
        label = self.pickled.label(variant)
        call = Call(job, [self.pickled], label, target, self.time_limit, listener, stop)
        try:
            _, error, timing = call.run()
        except Error as fault:
            general = isinstance(fault, DeviceError | DryRunError | DriverBuildError)
            if isinstance(fault, StoppedError) or (general and DEVICE not in variant):
                raise
            return failure(variant, call, fault)
        return Measurement(
            variant, "ok", self.pickled.caveat, call.device, call.driver, error, timing
        )


def measure_variant(task: Task, variant: Variant) -> tuple[Measurement, list[TraceReport]]:
    """What an executor runs. It too uses a worker process, so that a kernel cannot take it down."""
    reports: list[TraceReport] = []
    return task.measure(variant, lambda *report: reports.append(report)), reports


@dataclass
class Dispatcher:
    """Keeps up to `width` variants under way, and hands each to `keep` the moment it is measured.

    `keep` runs on the thread that gets the result, so that a busy caller never delays saving.
    Without an `executor`, this machine's workers compile side by side, and time in turn.
    """

    task: Task
    rt: Runtime | None
    keep: Callable[[Measurement], object]
    width: int
    executor: futures.Executor | None

    def __post_init__(self) -> None:
        self._pending: set[futures.Future[Any]] = set()
        self._settled: queue.SimpleQueue[_Settled] = queue.SimpleQueue()
        self._closed = threading.Event()
        self._threads = futures.ThreadPoolExecutor(self.width, "oclnb sweep")

    @property
    def busy(self) -> bool:
        return bool(self._pending)

    @property
    def has_room(self) -> bool:
        return len(self._pending) < self.width

    def submit(self, variant: Variant) -> None:
        future = self._start(variant)
        self._pending.add(future)
        future.add_done_callback(self._settle)

    def collect(self, timeout: float) -> Measurement | None:
        """The next variant that has been kept, or None after `timeout` seconds."""
        try:
            future, outcome = self._settled.get(timeout=timeout)
        except queue.Empty:
            return None
        self._pending.remove(future)
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    def close(self) -> None:
        self._closed.set()
        for future in self._pending:
            future.cancel()
        if self.executor is None:
            self._threads.shutdown()
            close_workers(keep=1)

    def _start(self, variant: Variant) -> futures.Future[Any]:
        if self.executor is None:
            listener = self._listener(variant)
            return self._threads.submit(self.task.measure, variant, listener, self._closed)
        try:
            return self.executor.submit(measure_variant, self.task, variant)
        except RuntimeError as error:
            raise _executor_failed(error) from error

    def _unpack(self, future: futures.Future[Any]) -> Measurement:
        if self.executor is None:
            return future.result()
        try:
            point, reports = future.result()
        except Error:
            raise
        except Exception as error:
            raise _executor_failed(error) from error
        if listener := self._listener(point.variant):
            for report in reports:
                listener(*report)
        return point

    def _settle(self, future: futures.Future[Any]) -> None:
        if self._closed.is_set():
            return
        try:
            point = self._unpack(future)
            self.keep(point)
            self._settled.put((future, point))
        except BaseException as error:
            self._settled.put((future, error))

    def _listener(self, variant: Variant) -> Listener | None:
        """Only what happened on its own device belongs in a runtime's trace."""
        if self.rt is None or variant.get(DEVICE) not in (None, self.rt.device.selector):
            return None
        return relay(self.rt)


def _executor_failed(error: Exception) -> WorkerError:
    return WorkerError(f"the executor failed with {error!r}. What was measured before is kept.")


def local_workers(count: int) -> int:
    """One for each core, but none that would take longer to start than it can save."""
    text = os.environ.get("OCLNB_WORKERS")
    if text:
        if not text.isdecimal() or int(text) < 1:
            raise InputError(f"OCLNB_WORKERS must be a positive whole number, not {text!r}")
        return int(text)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min(cores or 1, MAX_LOCAL_WORKERS, count // 4))
