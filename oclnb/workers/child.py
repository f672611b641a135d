"""The worker process: takes jobs from its parent, and reports back while they run."""

from __future__ import annotations

import contextlib
import ctypes
import os
import pickle
import queue
import sys
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, BinaryIO, Literal

import cloudpickle

from oclnb.child_python import expect_crashes
from oclnb.errors import Error
from oclnb.opencl import Runtime
from oclnb.opencl.context import ALL_LEVELS
from oclnb.workers.forwarding import Forwarder
from oclnb.workers.process import Message, kill_descendants
from oclnb.workloads.errors import StoppedError, WorkerError
from oclnb.workloads.workload import Workload

Stage = Literal["building", "running", "checking", "timing"]

_PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Target:
    """How the worker is to open its own `Runtime`."""

    device: str | None = None
    diagnostics: bool | None = None
    levels: tuple[str, ...] = tuple(ALL_LEVELS)

    @classmethod
    def of(cls, rt: Runtime) -> Target:
        return cls(rt.device.selector, rt.diagnostics, tuple(rt.levels))


@dataclass(frozen=True)
class Order:
    """A job to run as `job(session, *workloads)`. Workloads that the worker holds come as None."""

    job: bytes
    workloads: list[tuple[str, bytes | None]]
    target: Target
    folder: str | None
    environment: dict[str, str]


class Session:
    """What a job has to hand in the worker."""

    def __init__(self, rt: Runtime, link: _Link, forwarder: Forwarder) -> None:
        self.rt = rt
        self._link = link
        self._forwarder = forwarder

    def stage(self, stage: Stage, *, launches: int = 1) -> None:
        """Say what comes next, so that the parent applies the right time limit.

        "timing" returns only once the parent's other workers are idle.
        """
        self._forwarder.flush()
        self._link.send("stage", stage, launches)
        if stage == "timing":
            self._link.receive()

    def checkpoint(self) -> None:
        """Between two steps of a job that nobody waits for: raise if it is no longer wanted."""
        self._link.send("checkpoint")
        if self._link.receive() != ("go",):
            raise StoppedError("the job was superseded")

    def preview(self, outcome: object) -> None:
        """Send the parent what is known so far, while the job goes on."""
        self._link.send("preview", cloudpickle.dumps(outcome))

    def distrust(self) -> None:
        """Note a wrong result, after which a kernel on the CPU may have written anywhere here."""
        if self.rt.device.kind == "cpu":
            self._link.send("retire")


class _Link:
    """The pipes to the parent, moved out of the way of `print`, `input` and kernels' printf."""

    def __init__(self) -> None:
        incoming = os.fdopen(os.dup(0), "rb")
        self._outgoing = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._sending = threading.Lock()
        self._inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
        threading.Thread(target=self._listen, args=[incoming], daemon=True).start()

    def send(self, *message: Any) -> None:
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        with self._sending:
            self._outgoing.write(data)
            self._outgoing.flush()

    def receive(self) -> Message:
        return self._inbox.get()

    def _listen(self, incoming: BinaryIO) -> None:
        """End the process as soon as the parent is gone, even during an endless kernel."""
        try:
            while True:
                self._inbox.put(pickle.load(incoming))
        finally:
            with contextlib.suppress(Exception):
                kill_descendants(os.getpid())
            os._exit(0)


class _Server:
    def __init__(self) -> None:
        self._link = _Link()
        self._runtimes: dict[Target, Runtime] = {}
        self._workloads: dict[str, Workload] = {}
        self._environment: dict[str, str] | None = None

    def run(self) -> None:
        while True:
            (order,) = self._link.receive()
            try:
                reply = "done", cloudpickle.dumps(self._carry_out(order))
            except Exception as error:
                reply = "error", _portable(error)
            sys.stdout.flush()
            self._link.send(*reply)

    def _carry_out(self, order: Order) -> object:
        self._follow_parent(order)
        known = self._workloads
        self._workloads = {}
        self._workloads = {
            token: known[token] if data is None else pickle.loads(data)
            for token, data in order.workloads
        }
        self._link.send("holding", list(self._workloads))
        if order.target not in self._runtimes:
            self._runtimes[order.target] = Runtime(**vars(order.target))
        rt = self._runtimes[order.target]
        self._link.send("device", rt.device.name, f"{rt.device.platform} {rt.device.driver}")
        job: Callable[..., object] = pickle.loads(order.job)
        with Forwarder(rt, self._link.send) as forwarder:
            workloads = (self._workloads[token] for token, _ in order.workloads)
            return job(Session(rt, self._link, forwarder), *workloads)

    def _follow_parent(self, order: Order) -> None:
        """Take on changes to the parent's folder and variables since the last job."""
        with contextlib.suppress(OSError):
            os.chdir(order.folder or os.curdir)
        if self._environment is not None:
            for name in self._environment.keys() - order.environment.keys():
                os.environ.pop(name, None)
            os.environ.update(order.environment.items() - self._environment.items())
        self._environment = order.environment


def _portable(error: Exception) -> bytes:
    """Our own errors as they are, and any other as the text of its traceback."""
    if not isinstance(error, Error):
        text = "".join(traceback.format_exception(error, limit=-3)).strip()
        error = WorkerError(f"the workload raised an exception in the worker:\n{text}")
    return cloudpickle.dumps(error)


def serve() -> None:
    expect_crashes()
    if sys.platform == "linux":  # A daemon that a job starts stays a descendant, and so is found.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    _Server().run()
