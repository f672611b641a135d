"""The one piece of work that a panel does at a time: its thread, its Stop and its clock."""

from __future__ import annotations

import atexit
import contextvars
import threading
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager
from typing import TypeVar

from oclnb.errors import InputError
from oclnb.workers.worker import watching_stages
from oclnb.workloads import StoppedError

_T = TypeVar("_T")
_TICK_S = 0.2  # A Jupyter server drops messages that come in bursts.
_WORKER_STAGES = {"running": "first launch", "checking": "checking the result"}


class Job:
    """Lets one thread work at a time, be it the notebook's own or one that `start` makes.

    Args:
        changed: called when work has begun, and when it has ended.
        tick: called a few times a second in between, to show `caption` and `share`.

    Attributes:
        stopping: set by `stop`. The work passes it on as `stop=`, or looks at it.
        share: how much is done, from 0 to 1, if the work has said so.
    """

    def __init__(self, changed: Callable[[], object], tick: Callable[[], object]) -> None:
        self._changed, self._tick = changed, tick
        self.stopping = threading.Event()
        self.share: float | None = None
        self._turn = threading.Lock()
        self._worker: threading.Thread | None = None
        self._background: threading.Thread | None = None
        self._activity = self._detail = ""
        self._began = 0.0

    @property
    def running(self) -> bool:
        return self._turn.locked()

    @property
    def is_mine(self) -> bool:
        """Whether the calling thread is the one at work."""
        return self._worker is threading.current_thread()

    @property
    def caption(self) -> str:
        """Such as "Running: building… 3 s"."""
        stage = "Stopping" if self.stopping.is_set() else self._activity + self._detail
        return f"{stage}… {int(time.monotonic() - self._began)} s"

    def stage(self, activity: str) -> None:
        """Say what the work has come to. Call it as often as you like."""
        self._activity, self._detail = activity, ""

    def note_worker_stage(self, stage: str) -> None:
        self._detail = f": {_WORKER_STAGES.get(stage, stage)}"

    def progress(self, done: float, total: float) -> None:
        """Move the bar. Call it as often as you like."""
        self.share = done / total if total else 1.0

    @contextmanager
    def working(self, activity: str, *, queue: bool = False) -> Iterator[Job]:
        """Work on this thread. If another is at work, that raises, or with `queue` waits."""
        if self.is_mine:
            self.stage(activity)
            yield self
        else:
            self._take_turn(activity, queue)
            with self._turn_taken():
                yield self

    def start(self, action: Callable[[], object]) -> None:
        """Run `action()`, which must not raise, on a thread."""

        def work() -> None:
            try:
                with self._turn_taken():
                    action()
            finally:
                atexit.unregister(finish)

        def finish() -> None:  # A driver that is unloaded during a launch may crash.
            self.close()

        self._take_turn("Starting", queue=False)
        atexit.register(finish)
        self._background = threading.Thread(target=work, name="oclnb panel", daemon=True)
        self._background.start()

    def stoppable(self, call: Callable[[], _T]) -> _T:
        """The result of a call that takes no `stop=`, such as a compiler's.

        Stop gives up waiting for it, and leaves it to end unseen. So it must change nothing.
        """
        if threading.current_thread() is not self._background:
            return call()  # Jupyter's Interrupt reaches this thread.
        pending: futures.Future[_T] = futures.Future()

        def work() -> None:
            try:
                pending.set_result(call())
            except BaseException as error:
                pending.set_exception(error)

        context = contextvars.copy_context()
        thread = threading.Thread(target=context.run, args=[work], name="oclnb call", daemon=True)
        thread.start()
        while thread.is_alive():
            self.check()
            thread.join(_TICK_S)
        return pending.result()

    def check(self) -> None:
        """Raise `StoppedError` if the work has been asked to end."""
        if self.stopping.is_set():
            raise StoppedError(f"{self._activity} was stopped")

    def stop(self) -> None:
        """Ask the work to end."""
        if self.running:
            self.stopping.set()

    def wait(self) -> None:
        """Wait until what `start` began has ended, and is on show."""
        thread = self._background
        if thread is not None and thread is not threading.current_thread():
            thread.join()

    def close(self) -> None:
        """Stop the work, and wait for it."""
        self.stop()
        self.wait()

    def _take_turn(self, activity: str, queue: bool) -> None:
        if not self._turn.acquire(blocking=queue):
            raise InputError("The panel is still at work. Wait for it, or press “Stop”.")
        self.stopping.clear()
        self.share, self._began = None, time.monotonic()
        self.stage(activity)

    @contextmanager
    def _turn_taken(self) -> Iterator[None]:
        ended = threading.Event()

        def keep_time() -> None:
            while not ended.wait(_TICK_S):
                self._tick()

        clock = threading.Thread(target=keep_time, name="oclnb clock", daemon=True)
        try:
            self._worker = threading.current_thread()
            clock.start()
            self._changed()
            with watching_stages(self.note_worker_stage):
                yield
        finally:
            ended.set()
            self._worker = None
            self._turn.release()
            clock.join()
            self._changed()
