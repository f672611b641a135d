"""A child Python that exchanges pickled messages with this one."""

from __future__ import annotations

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from typing import Any

from oclnb.child_python import python_command
from oclnb.workloads.errors import WorkerError

Message = tuple[Any, ...]

_MAX_OUTPUT_BYTES = 20_000


class Process:
    """The child exits when its input closes, so it cannot outlive this process."""

    def __init__(self, launcher: Sequence[str] = ()) -> None:
        self._output = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._import_path = list(sys.path)
        try:
            self._child = subprocess.Popen(
                [*launcher, *python_command("oclnb.workers.child", "serve")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._output,
                start_new_session=True,  # Ctrl-C is for the parent, which decides what to stop.
            )
        except OSError as error:
            self._output.close()
            raise WorkerError(f"a worker process could not be started: {error}") from None
        assert self._child.stdin and self._child.stdout
        self._to_child, self._from_child = self._child.stdin, self._child.stdout
        self._reader = threading.Thread(target=self._read, name="oclnb worker", daemon=True)
        self._reader.start()

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def usable(self) -> bool:
        """Whether it is alive, and can import whatever this process can."""
        return self._child.poll() is None and set(sys.path) <= set(self._import_path)

    def send(self, *message: Any) -> None:
        with contextlib.suppress(OSError):  # The reader reports a child that has gone.
            pickle.dump(message, self._to_child, pickle.HIGHEST_PROTOCOL)
            self._to_child.flush()

    def receive(self, timeout: float) -> Message | None:
        """The next message; ("exit",) once the child has gone; None after `timeout` seconds."""
        try:
            return self._inbox.get(timeout=timeout)
        except queue.Empty:
            return None

    def take_output(self) -> str:
        """The end of what the child has printed since the last call, kernels' printf included."""
        size = self._output.seek(0, os.SEEK_END)
        self._output.seek(max(0, size - _MAX_OUTPUT_BYTES))
        text = self._output.read(_MAX_OUTPUT_BYTES).decode(errors="replace")
        self._output.seek(0)
        self._output.truncate()
        return text

    def cause_of_death(self) -> str:
        """'SIGSEGV', or 'exit status 1'."""
        try:
            status = self._child.wait(timeout=1)
        except subprocess.TimeoutExpired:
            return "its replies were garbled"
        names = {-number: number.name for number in signal.Signals}
        return names.get(status, f"exit status {status}")

    def kill(self) -> None:
        self._child.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):  # A driver can hold on to a process.
            self._child.wait(timeout=5)
        with contextlib.suppress(OSError):
            self._to_child.close()
        self._reader.join(timeout=1)
        self._output.close()

    def disown(self) -> None:
        """In a forked copy of the parent, let go of the pipe that keeps the child alive."""
        if not self._to_child.closed:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._to_child.fileno())

    def _read(self) -> None:
        # A dying child can leave half a message, and that can fail to load in any way at all.
        with self._from_child, contextlib.suppress(Exception):
            while True:
                self._inbox.put(pickle.load(self._from_child))
        self._inbox.put(("exit",))
