"""A child Python that exchanges pickled messages with this one."""

from __future__ import annotations

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from typing import Any

from oclnb.child_python import OUT_OF_CTRL_C, python_command
from oclnb.workloads.errors import WorkerError

Message = tuple[Any, ...]

_MAX_OUTPUT_BYTES = 20_000
_ACCESS_VIOLATION = 0xC0000005  # The exit status that stands for SIGSEGV on Windows.
_MARK = b"\0oclnb: read up to here\0"


class _Printout:
    """A pipe for what a child prints, of which only the end is kept. A file could fill the disk."""

    def __init__(self) -> None:
        reading, writing = os.pipe()
        self.inlet = os.fdopen(writing, "wb", buffering=0)
        self._parts: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        name = "oclnb worker output"
        threading.Thread(target=self._read, args=[reading], name=name, daemon=True).start()

    def take(self) -> str:
        """What has been printed since the last call."""
        self.inlet.write(_MARK)  # When this arrives, so has all that was printed before.
        try:
            return self._parts.get(timeout=30).decode(errors="replace")
        except queue.Empty:  # A job has made the pipe non-blocking, and the mark did not fit.
            return ""

    def _read(self, descriptor: int) -> None:
        kept = b""
        with os.fdopen(descriptor, "rb", buffering=0) as pipe:
            while data := pipe.read(65_536):
                *parts, kept = (kept[-_MAX_OUTPUT_BYTES:] + data).split(_MARK)
                for part in parts:
                    self._parts.put(part[-_MAX_OUTPUT_BYTES:])


def kill_descendants(pid: int) -> None:
    """Kill all that a process has started, whether or not it has left the process group."""
    import psutil  # Only a process that ends needs it.

    with contextlib.suppress(psutil.Error):
        for descendant in psutil.Process(pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                descendant.kill()


class Process:
    """The child exits when its input closes, so it cannot outlive this process."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._output = _Printout()
        self._inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._import_path = list(sys.path)
        try:
            self._child = subprocess.Popen(
                python_command("oclnb.workers.child", "serve"),
                env={**os.environ, **variables},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._output.inlet,
                **OUT_OF_CTRL_C,
            )
        except OSError as error:
            self._output.inlet.close()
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
        return self._output.take()

    def cause_of_death(self) -> str:
        """'SIGSEGV', or 'exit status 1'."""
        try:
            status = self._child.wait(timeout=1)
        except subprocess.TimeoutExpired:
            return "its replies were garbled"
        names = {-number: number.name for number in signal.Signals}
        names[_ACCESS_VIOLATION] = "SIGSEGV"
        return names.get(status, f"exit status {status}")

    def kill(self) -> None:
        """End the child, and whatever it has started."""
        if self._child.poll() is None:
            kill_descendants(self.pid)
        if sys.platform != "win32":  # The children of one that has crashed are still in its group.
            with contextlib.suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)
        self._child.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):  # A driver can hold on to a process.
            self._child.wait(timeout=5)
        with contextlib.suppress(OSError):
            self._to_child.close()
        self._reader.join(timeout=1)
        self._output.inlet.close()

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
