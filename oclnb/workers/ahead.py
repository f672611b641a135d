"""Compiles a workload in the background, so that its run finds every build in the caches."""

from __future__ import annotations

import atexit
import contextlib
import functools
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from oclnb.errors import Error, collecting_warnings
from oclnb.opencl import BuildRequest, Runtime
from oclnb.workers import compiling
from oclnb.workers.child import Target
from oclnb.workers.worker import Call, Worker, has_idle_worker
from oclnb.workloads.workload import PickledWorkload, Workload

_log = logging.getLogger("oclnb")
_POLL_S = 0.05
_CLOSING_S = 2.0
_BUILDS_PER_PROCESS = 50  # PoCL keeps each program that has a launch waiting.


@dataclass(eq=False)
class _WantedBuild:
    make_workload: Callable[[], Workload]
    due: threading.Event = field(default_factory=threading.Event)
    superseded: threading.Event = field(default_factory=threading.Event)
    settled: threading.Event = field(default_factory=threading.Event)
    """Set once a run need not wait: it is built, has failed, or is left to the run."""
    begun: bool = False


class BackgroundBuilder:
    """A process that compiles for one device, and runs nothing.

    It reports nothing either. The run meets any fault again, and gets its own hints and log.

    Args:
        rt: the device.
        is_busy: whether a run is under way, which all but its own builds must wait for.
    """

    def __init__(self, rt: Runtime, is_busy: Callable[[], bool]) -> None:
        self._target, self._is_busy = Target.of(rt), is_busy
        self._readies_runs = not rt.dry_run
        self._worker = Worker(compiling.compiler_variables(rt.device))
        self._builds = 0
        self._order: _WantedBuild | None = None
        self._threads: list[threading.Thread] = []
        self._turn = threading.Lock()
        self._making = threading.Lock()
        self._closed = threading.Event()
        atexit.register(self.close)

    def build(self, make_workload: Callable[[], Workload], delay: float) -> None:
        """Begin after `delay` seconds. What was asked for earlier ends after its present step."""
        self.cancel()
        self._order = order = _WantedBuild(make_workload)
        thread = threading.Thread(
            target=self._work, args=[order, delay], name="oclnb builds", daemon=True
        )
        thread.start()
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]

    def hurry(self) -> None:
        """Cut the delay short."""
        if self._order is not None:
            self._order.due.set()

    def wait(self, check: Callable[[], object]) -> None:
        """Wait for the latest build if it has begun, or else leave it to the caller's run.

        `check` is called meanwhile, and may raise.
        """
        if (order := self._order) is None:
            return
        if not order.begun:
            order.settled.set()
        while not order.settled.wait(_POLL_S):
            check()

    def cancel(self) -> None:
        """What was asked for is no longer wanted."""
        if (order := self._order) is not None:
            for event in (order.superseded, order.settled, order.due):
                event.set()

    def join(self, timeout: float | None = None) -> None:
        """Wait until there is nothing left to do."""
        for thread in self._threads:
            thread.join(timeout)

    def close(self) -> None:
        """End the process, even in the middle of a build."""
        atexit.unregister(self.close)
        self._closed.set()
        self.cancel()
        with self._turn:
            self._worker.close()
        self.join(_CLOSING_S)

    def _work(self, order: _WantedBuild, delay: float) -> None:
        order.due.wait(delay)
        try:
            with self._making, collecting_warnings():  # It may work out a long reference.
                if order.superseded.is_set():
                    return
                workload = PickledWorkload.of(order.make_workload())
            self._carry_out(order, workload)
        except Exception:
            _log.debug("A build in the background has failed", exc_info=True)
        finally:
            order.settled.set()

    def _carry_out(self, order: _WantedBuild, workload: PickledWorkload) -> None:
        def call(job: Callable[..., Any], *workloads: PickledWorkload) -> Call:
            label, stop = workload.label({}), self._closed
            return Call(job, workloads, label, self._target, stop=stop, superseded=order.superseded)

        def load(requests: list[BuildRequest]) -> None:
            job = functools.partial(compiling.load_builds, requests=requests)
            call(job, workload).run_ahead()

        if self._readies_runs and not (has_idle_worker() or self._is_busy()):
            load([])  # A run needs its own worker before anything else.
        requests = self._compile(order, call(compiling.compile_all, workload))
        if requests and not self._is_busy():
            load(requests)
        if self._readies_runs and self._await_quiet(order):
            call(compiling.load_compiler).run_ahead()
        if self._await_quiet(order):
            self._in_own_process(call(compiling.load_compiler))

    def _compile(self, order: _WantedBuild, call: Call) -> list[BuildRequest]:
        with self._turn, contextlib.suppress(Error):
            try:
                if not order.settled.is_set():
                    order.begun = True
                    self._builds += 1
                    return list(self._worker.run(call))
            finally:
                order.settled.set()
                if self._builds >= _BUILDS_PER_PROCESS:
                    self._builds = 0
                    self._worker.close()
        return []

    def _in_own_process(self, call: Call) -> None:
        with self._turn:
            if not self._closed.is_set():
                self._worker.run(call)

    def _await_quiet(self, order: _WantedBuild) -> bool:
        """Wait until no run is under way. False if the order is superseded meanwhile."""
        while self._is_busy() and not order.superseded.wait(_POLL_S):
            pass
        return not order.superseded.is_set()
